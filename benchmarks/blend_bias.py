"""Measures what it does to kappa that a fold's blend is fitted on the other folds' scores.

Those scores come from learners that trained on the fold. The exact alternative, at five times the
cost, fits each blend on folds nested inside its own training rows. Both use the same outer folds.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from problems import PROBLEMS
from tqdm import tqdm

from pandas_imbx._analyses.study import study
from pandas_imbx._intake.table import FrameSource
from pandas_imbx._model.out_of_fold import out_of_fold
from pandas_imbx._model.splits import Scheme, inner_splits, random_splits
from pandas_imbx._options import Estimation, Roles
from pandas_imbx._parallel import estimating
from pandas_imbx._scores.estimate import count_kappa
from pandas_imbx._scores.rules import kappa_rule

ROWS, PREVALENCE = 300, 0.2  # The smaller the table, the more one fold's labels can matter.


def both_kappas(name: str, seed: int) -> tuple[float, float]:
    rng = np.random.default_rng([seed, *name.encode()])
    source = FrameSource(PROBLEMS[name].table(ROWS, PREVALENCE, rng), Roles(target="y"))
    estimation = Estimation(max_rows=ROWS, confidence_level=0.95, rng=0, progress=False)
    sample = study(source, estimation=estimation).sample
    design, rows = sample.design, sample.rows
    splits = random_splits(rows, rng)
    with estimating("", progress=False) as run:
        shared = out_of_fold(design, rows, Scheme(splits), rng, run)
        nested = [
            out_of_fold(
                design, rows, Scheme([split], inner_splits(rows, split.train, rng)), rng, run
            )
            for split in splits
        ]
    exact = np.concatenate([kappa_rule(fold) for fold in nested])
    return count_kappa(shared, kappa_rule(shared)).kappa, count_kappa(shared, exact).kappa


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two tables, to see that it runs")
    cases = list(product(PROBLEMS, range(4)))
    if parser.parse_args().quick:
        cases = cases[:2]
    kappas = pd.DataFrame([both_kappas(*case) for case in tqdm(cases)], columns=["ours", "exact"])
    gap = kappas["ours"] - kappas["exact"]
    print(f"{len(gap)} tables: ours less exact is {gap.mean():+.4f}, give or take {gap.sem():.4f}")


if __name__ == "__main__":
    main()
