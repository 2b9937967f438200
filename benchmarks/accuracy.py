"""Scores both kappa estimates on problems with known answers, beside a plain kNN estimator."""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from problems import HELD_OUT, PROBLEMS, TUNING
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

from pandas_imbx import ImbxAccessor  # by name, so that joblib's workers import it too

PREVALENCES = [0.5, 0.1, 0.03]
ROWS = 3_000


def plain_knn(frame: pd.DataFrame) -> float:
    """The poster's formula, from first neighbours over every standardised column."""
    x = np.nan_to_num(scale(pd.get_dummies(frame.drop(columns="y")).to_numpy(float)))
    parts, divergences = [x[frame["y"]], x[~frame["y"]]], []
    for own, other in (parts, parts[::-1]):
        rho = NearestNeighbors(n_neighbors=1).fit(own).kneighbors()[0]
        nu = NearestNeighbors(n_neighbors=1).fit(other).kneighbors(own)[0]
        divergences.append(
            x.shape[1] * np.log(nu / rho).mean() + np.log(len(other) / (len(own) - 1))
        )
    return 1 - np.exp(-np.prod(divergences) / sum(divergences)) if min(divergences) > 0 else 0.0


def make_table(name: str, prevalence: float, seed: int, rows: int) -> pd.DataFrame:
    rng = np.random.default_rng([seed, round(1 / prevalence), *name.encode()])
    return PROBLEMS[name].table(rows, prevalence, rng)


def score(name: str, prevalence: float, seed: int, rows: int) -> dict:
    problem = PROBLEMS[name]
    frame = make_table(name, prevalence, seed, rows)
    report = ImbxAccessor(frame).report("y", progress=False)
    bound, attainable = report.bound, report.attainable
    limit, best = problem.limit(), problem.best_kappa(prevalence)
    precision = attainable.scores["estimate"]["average_precision"]
    return {
        "problem": name,
        "prevalence": prevalence,
        "plain kNN": abs(plain_knn(frame) - limit),
        "kappa_bound": abs(bound.kappa - limit),
        "bound covers": bound.ci.low <= limit <= bound.ci.high,
        "bound width": bound.ci.high - bound.ci.low,
        "bound as best": abs(bound.kappa - best),
        "attainable_kappa": abs(attainable.kappa - best),
        "attainable covers": attainable.ci.low - 1e-9 <= best <= attainable.ci.high,
        "width": attainable.ci.high - attainable.ci.low,
        "ceiling holds": attainable.ceiling >= best,
        "average precision": abs(precision - problem.best_average_precision(prevalence)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two small tables, to see it run")
    parser.add_argument("--tuning", action="store_true", help="the problems that set the constants")
    parser.add_argument("--seeds", type=int, default=4, help="tables of each problem and share")
    args = parser.parse_args()
    cases = product(TUNING if args.tuning else HELD_OUT, PREVALENCES, range(args.seeds), [ROWS])
    if args.quick:
        cases = product(list(HELD_OUT)[:2], [0.5], [0], [200])
    scores = pd.DataFrame(Parallel(-1)(delayed(score)(*case) for case in cases))

    errors = ["plain kNN", "kappa_bound", "bound as best", "attainable_kappa"]
    by_problem = scores.groupby("problem", sort=False)[errors].mean()
    by_problem.loc["mean"], by_problem.loc["worst table"] = (
        scores[errors].mean(),
        scores[errors].max(),
    )
    by_prevalence = scores.drop(columns="problem").groupby("prevalence", sort=False).mean()
    by_prevalence.loc["all"] = by_prevalence.mean()
    print(
        "Absolute errors: the first two against the exact limit, the others against the best kappa"
    )
    print(by_problem.round(3).to_string(), by_prevalence.round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
