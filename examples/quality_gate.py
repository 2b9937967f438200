"""A data-quality script: is a CSV file fit to train on? It exits with 1 if not."""

import sys

import pandas as pd

from pandas_imbx import CheckError, ImbxAccessor


def main(path: str, target: str) -> int:
    table = ImbxAccessor(pd.read_csv(path))
    try:
        table.check(
            target,
            min_class_size=30,
            max_adjusted_ir=20,
            min_discriminative=1,
            correction="holm",
            forbid=["leak"],
        )
    except CheckError as error:
        print(error)
        return 1
    print(f"Passed, with an imbalance ratio of {table.imbalance_ratio(target):.1f}.")
    return 0


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(f"Usage: python {sys.argv[0]} FILE TARGET")
    sys.exit(main(*sys.argv[1:]))
