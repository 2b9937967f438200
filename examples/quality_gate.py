"""Checks a CSV or Parquet file against limits, and prints the outcome as JSON.

Exit status: 0 if every limit holds, 1 if one is broken, 2 if the file or the call is unusable.
With no limit given, it asks for five rows of each class and one discriminative feature.
--save-baseline stores a report on a file that passes, and --baseline checks against one.
"""

import argparse
import json
import os
import sys
import tempfile
import warnings
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from pandas_imbx import CheckError, ImbxAccessor

LIMITS = {
    "max_ir": float,
    "max_adjusted_ir": float,
    "min_class_size": int,
    "min_discriminative": int,
    "min_kappa": float,
    "max_kappa_drop": float,
}
DEFAULT_LIMITS = {"min_class_size": 5, "min_discriminative": 1}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="a .parquet or .pq file; anything else is CSV")
    parser.add_argument("target", help="the column of class labels")
    for name, kind in LIMITS.items():
        parser.add_argument("--" + name.replace("_", "-"), type=kind)
    parser.add_argument("--baseline", type=Path, help="a stored report to check against")
    parser.add_argument("--save-baseline", type=Path, help="where to store a report if it passes")
    parser.add_argument("--forbid", nargs="+", help="kinds of doubt that fail the file")
    parser.add_argument("--time", help="a column of numbers, or of dates in Parquet")
    parser.add_argument("--correction", help="a method of statsmodels' multipletests")
    parser.add_argument("--groups", help="a column whose rows stay in one fold")
    parser.add_argument("--exclude", nargs="+", help="columns that are not features")
    parser.add_argument("--sep", default=",", help="passed to read_csv")
    parser.add_argument("--decimal", default=".", help="passed to read_csv")
    parser.add_argument("--encoding", help="passed to read_csv")
    return parser.parse_args()


def read(args: argparse.Namespace) -> pd.DataFrame:
    if args.path.suffix.lower() in (".parquet", ".pq"):
        return pd.read_parquet(args.path)
    return pd.read_csv(args.path, sep=args.sep, decimal=args.decimal, encoding=args.encoding)


def save(stored: dict, path: Path) -> None:
    """The file is replaced in one step, so a crash leaves the old baseline or the new one."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with draft.open("w", encoding="utf-8") as file:
            json.dump(stored, file, allow_nan=False)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


def gate(args: argparse.Namespace, limits: dict) -> None:
    names = ["correction", "groups", "time", "exclude"]
    options, baseline = {name: getattr(args, name) for name in names}, None
    if args.baseline:
        baseline = json.loads(args.baseline.read_text(encoding="utf-8"))
    imbx = ImbxAccessor(read(args))
    imbx.check(args.target, baseline=baseline, **limits, **options)
    if args.save_baseline:
        save(imbx.report(args.target, **options).to_dict(), args.save_baseline)


def main() -> int:
    args = parse()
    limits = {name: getattr(args, name) for name in [*LIMITS, "forbid"]}
    limits = {name: limit for name, limit in limits.items() if limit is not None}
    if not limits and not args.baseline:
        limits = DEFAULT_LIMITS
    status, failures, message = 0, [], None
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            gate(args, limits)
        except CheckError as error:
            status, failures = 1, [asdict(failure) for failure in error.failures]
        except json.JSONDecodeError as error:
            status, message = 2, f"The baseline {args.baseline} is not JSON: {error}."
        except UnicodeError as error:
            status, message = 2, f"{error}. Give the file's encoding with --encoding."
        except (OSError, ValueError, LookupError, ImportError) as error:
            status, message = 2, str(error)
    outcome = {
        "passed": status == 0,
        "limits": limits if message is None else None,
        "failures": failures,
        "warnings": [str(warning.message) for warning in caught],
        "error": message,
    }
    print(json.dumps(outcome, indent=2, allow_nan=False))
    return status


if __name__ == "__main__":
    sys.exit(main())
