"""A data-quality script: is a CSV file fit to train on? It exits with 1 if not.

With a second file that you trust, it also holds the first against that. A change in one of the
columns that may drift is printed, and fails nothing.
"""

import sys

import pandas as pd

from pandas_imbx import CheckError, ImbxAccessor

MAY_DRIFT = {"campaign", "price"}


def main(path: str, target: str, trusted: str | None = None) -> int:
    table = ImbxAccessor(pd.read_csv(path))
    baseline = ImbxAccessor(pd.read_csv(trusted)).profile(target) if trusted else None
    try:
        table.check(
            target,
            min_class_size=30,
            max_adjusted_ir=20,
            min_discriminative=1,
            correction="holm",
            forbid=["leak"],
            baseline=baseline,
        )
    except CheckError as error:
        print(error)
        if any(failure.column not in MAY_DRIFT for failure in error.failures):
            return 1
        print("Only columns that may drift have changed.")
    print(f"Passed, with an imbalance ratio of {table.imbalance_ratio(target):.1f}.")
    return 0


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(f"Usage: python {sys.argv[0]} FILE TARGET [TRUSTED_FILE]")
    sys.exit(main(*sys.argv[1:]))
