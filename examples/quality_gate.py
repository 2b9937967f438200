"""Checks a CSV or Parquet file against limits, and prints the outcome as JSON.

Exit status: 0 if every limit holds, 1 if one is broken, 2 if the file or the call is unusable.
With no limit given, it asks for five rows of each class and one discriminative feature.
--save-baseline stores a report on a file that passes, and --baseline checks against one.
The imbx command does all this and more.
"""

import argparse
import json
import sys
from pathlib import Path

from pandas_imbx import ImbxAccessor
from pandas_imbx._command import commands as command

LIMITS = [name for name in command.LIMITS if name not in ("min_rows", "tolerance")]
DEFAULT_LIMITS = {"min_class_size": 5, "min_discriminative": 1}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="a .parquet or .pq file; anything else is CSV")
    parser.add_argument("target", help="the column of class labels")
    for name in LIMITS:
        parser.add_argument("--" + name.replace("_", "-"), type=command.LIMITS[name][0])
    for name in ("--baseline", "--save-baseline"):
        parser.add_argument(name, type=Path)
    for name in ("--forbid", "--exclude"):
        parser.add_argument(name, nargs="+")
    for name in ("--time", "--correction", "--groups"):
        parser.add_argument(name)
    command.add_reading_flags(parser)
    return parser.parse_args()


def main() -> int:
    args = parse()
    limits = {name: getattr(args, name) for name in [*LIMITS, "forbid"]}
    limits = {name: limit for name, limit in limits.items() if limit is not None}
    if not limits and not args.baseline:
        limits = DEFAULT_LIMITS
    options = {name: getattr(args, name) for name in ["correction", "groups", "time", "exclude"]}

    def gate() -> None:
        baseline = args.baseline and command.read_baseline(args.baseline)
        imbx = ImbxAccessor(command.open_file(args.path, args)[0])
        imbx.check(args.target, baseline=baseline, **limits, **options)
        if args.save_baseline:
            command.store(imbx.report(args.target, **options), args.save_baseline)

    outcome = command.attempt(gate)
    opening = {"passed": None, "limits": limits if outcome.error is None else None}
    print(json.dumps(opening | outcome.to_dict(), indent=2, allow_nan=False))
    return outcome.status


if __name__ == "__main__":
    sys.exit(main())
