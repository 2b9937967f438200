"""How often does attainable_kappa find signal in pure noise?"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from pandas_imbx import ImbxAccessor, ImbxWarning

ROWS = 1_200
KINDS = {
    "a column of 400 levels": lambda rng: {"level": pd.Categorical(rng.integers(400, size=ROWS))},
    "integer codes": lambda rng: {
        f"c{top}": rng.integers(top, size=ROWS) for top in (3, 9, 40, 300)
    },
    "200 columns": lambda rng: {f"c{n}": rng.normal(size=ROWS) for n in range(200)},
    "related amounts": lambda rng: dict(
        zip("abcdef", np.exp(2 * rng.normal(size=ROWS) + rng.normal(size=(6, ROWS))), strict=True)
    ),
}


def kappa(kind: str, seed: int) -> float:
    rng = np.random.default_rng([seed, *kind.encode()])
    frame = pd.DataFrame(KINDS[kind](rng) | dict(enumerate(rng.normal(size=(3, ROWS)))))
    with warnings.catch_warnings(action="ignore", category=ImbxWarning):
        y = rng.random(ROWS) < rng.choice([0.5, 0.2, 0.05])
        return ImbxAccessor(frame).attainable_kappa(y, progress=False).kappa


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one table of each kind")
    cases = list(product(KINDS, range(40))) + list(product(list(KINDS)[:1], range(40, 200)))
    if parser.parse_args().quick:
        cases = list(product(KINDS, [0]))
    table = pd.DataFrame(cases, columns=["kind", "seed"])
    table["kappa"] = Parallel(-1)(delayed(kappa)(*case) for case in cases)
    by_kind = table.groupby("kind")["kappa"]
    print(by_kind.agg(tables="size", above=lambda k: (k > 0.05).sum(), largest="max").to_string())


if __name__ == "__main__":
    main()
