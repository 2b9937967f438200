"""How often is each kind of doubt raised when it should be, and when it should not?

Each troubled table is built so that its trouble moves kappa by well over 0.03. It also counts as a
sound table for the other kinds, as do the sound tables that come nearest to each trouble, the
problems with known answers and the real tables, shuffled.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from problems import PROBLEMS
from real_tables import REAL_TABLES, load
from situations import SITUATIONS
from studies import studied
from tqdm import tqdm

from pandas_imbx import ImbxWarning
from pandas_imbx._options import Testing
from pandas_imbx._report.report import build_report

KINDS = ["order", "subjects", "copies", "leak", "unused"]


def cases(seeds: range, quick: bool):
    for seed in seeds:
        for name, (kind, make) in SITUATIONS.items():
            rng = np.random.default_rng([seed, *name.encode()])
            yield name, kind, make(rng, 600 if quick else int(rng.choice([1_000, 2_500, 6_000])))
    if quick:
        return
    rng = np.random.default_rng(seeds.start)
    for name, problem in PROBLEMS.items():
        for prevalence in (0.5, 0.05):
            yield name, None, problem.table(3_000, prevalence, rng)
    for name in REAL_TABLES:
        yield name, None, load(name).drop_duplicates()


def added_time(frame: pd.DataFrame) -> float:
    """The time spent on doubts, as a share of the rest of the report."""
    start = time.perf_counter()
    table = studied(frame)
    table.folds_of(table.table)  # The sample and its folds are no part of the doubts.
    before = time.perf_counter()
    table.doubts()
    on_doubts = time.perf_counter() - before
    build_report(table, Testing(), lam=1)
    return on_doubts / (time.perf_counter() - start - on_doubts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one small table of each kind")
    parser.add_argument("--tuning", action="store_true", help="the seeds that set the constants")
    args = parser.parse_args()
    seeds = range(1) if args.quick else range(4) if args.tuning else range(100, 110)
    warnings.simplefilter("ignore", ImbxWarning)
    lines, timed = [], {}
    for name, kind, frame in tqdm(cases(seeds, args.quick)):
        raised = {doubt.kind for doubt in studied(frame).doubts()}
        lines += [(name, k, k == kind, k in raised) for k in KINDS]
        timed.setdefault(name, frame)
    table = pd.DataFrame(lines, columns=["table", "kind", "due", "raised"])
    print(table.groupby(["due", "kind"])["raised"].agg(["mean", "size"]).round(3).to_string())
    wrong = table[table["due"] != table["raised"]]
    print("\nMistakes", wrong.groupby(["due", "kind", "table"]).size().to_string(), sep="\n")
    if not args.tuning:
        names = list(SITUATIONS)[: 1 if args.quick else None]
        shares = pd.Series({name: added_time(timed[name]) for name in names})
        print(f"\nTime added to a report: median {shares.median():.0%}, most {shares.max():.0%}")


if __name__ == "__main__":
    main()
