"""With weights, do the feature tests keep their level, and the intervals their coverage?"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from problems import HELD_OUT

from pandas_imbx import ImbxAccessor, ImbxWarning

ROWS, SHARE = 2_000, 0.2
PROBLEMS = ["one weak column", "Student tails", "waiting times", "a blob on each side"]
# How to draw the weights, and the rare class's share of the population.
WEIGHTS = {
    "equal": (lambda rng, y: np.ones(len(y)), SHARE),
    "lognormal": (lambda rng, y: rng.lognormal(0, 1, len(y)), SHARE),
    "by class": (lambda rng, y: np.where(y, 1, 4.75), 0.05),
}


def levels(kind: str, seed: int) -> dict:
    """The share of features without signal that pass at 0.05."""
    rng, shape = np.random.default_rng([seed, *kind.encode()]), (ROWS, 100)
    y = rng.random(ROWS) < SHARE
    features = {
        "normal": rng.normal(size=shape),
        "lognormal": rng.lognormal(size=shape),
        "flags": rng.random(shape) < 0.05,
        "four levels": rng.choice(list("abcd"), shape),
    }
    weights = WEIGHTS[kind][0](rng, y)
    with warnings.catch_warnings(action="ignore", category=ImbxWarning):
        return {"weights": kind} | {
            name: ImbxAccessor(pd.DataFrame(x))
            .feature_tests(y, weights=weights)["discriminative"]
            .mean()
            for name, x in features.items()
        }


def coverage(kind: str, name: str, seed: int) -> dict:
    rng, problem = np.random.default_rng([seed, *(kind + name).encode()]), HELD_OUT[name]
    frame, (draw, share) = problem.table(ROWS, SHARE, rng), WEIGHTS[kind]
    with warnings.catch_warnings(action="ignore", category=ImbxWarning):
        study = ImbxAccessor(frame).study("y", weights=draw(rng, frame["y"]), progress=False)
        found, bound = study.attainable_kappa(), study.kappa_bound()
    best, limit = problem.best_kappa(share), problem.limit()
    return {
        "weights": kind,
        "error": abs(found.kappa - best),
        "covers": found.ci.low <= best <= found.ci.high,
        "width": found.ci.high - found.ci.low,
        "bound's error": abs(bound.kappa - limit),
        "bound covers": bound.ci.low <= limit <= bound.ci.high,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one table, to see that it runs")
    quick = parser.parse_args().quick
    for title, job, cases in [
        ("Level", levels, list(product(WEIGHTS, range(30)))),
        ("Coverage", coverage, list(product(WEIGHTS, PROBLEMS, range(10)))),
    ]:
        lines = Parallel(-1)(delayed(job)(*case) for case in cases[: 1 if quick else None])
        by_kind = pd.DataFrame(lines).groupby("weights", sort=False).mean()
        print(f"{title}, over {len(lines)} tables", by_kind.round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
