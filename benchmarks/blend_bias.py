"""Measures what it does to kappa that a fold's blend is fitted on the other folds' scores.

Those scores come from learners that trained on the fold. The exact alternative, at five times the
cost, fits each blend on folds nested inside its own training rows. Both use the same outer folds.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from problems import PROBLEMS
from studies import studied

from pandas_imbx._encoding.encoded_splits import encode_splits
from pandas_imbx._learners.blend import OutOfFold, blend_scores
from pandas_imbx._learners.cross_validation import ladders
from pandas_imbx._learners.fitting import cross_validate
from pandas_imbx._parallel import estimating
from pandas_imbx._sample.splits import Splitter, from_folds, inner_folds, random_splits
from pandas_imbx._scores.kappa import kappa_rule
from pandas_imbx._scores.uncertainty import count_kappa

ROWS, PREVALENCE = 300, 0.2  # The smaller the table, the more one fold's labels can matter.


def both_kappas(name: str, seed: int) -> tuple[float, float]:
    rng = np.random.default_rng([seed, *name.encode()])
    sample = studied(PROBLEMS[name].table(ROWS, PREVALENCE, rng)).sample

    def out_of_fold(cv: Splitter) -> OutOfFold:
        with estimating("", progress=False) as run:
            encoded = encode_splits(sample, cv.every_split(), rng, run)
            scores = cross_validate(
                [ladder[0] for ladder in ladders(len(sample.rows))], encoded, run
            )
            return blend_scores(scores, sample.rows, cv, rng, run)

    splits = random_splits(sample.rows, rng)
    shared, nested = out_of_fold(Splitter(splits)), []
    for split in splits:
        inner = from_folds(split.train, inner_folds(sample.rows.take(split.train), rng))
        nested.append(out_of_fold(Splitter([split], inner)))
    exact = np.concatenate([kappa_rule(fold) for fold in nested])
    return count_kappa(shared, kappa_rule(shared)).kappa, count_kappa(shared, exact).kappa


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two tables, to see that it runs")
    cases = list(product(PROBLEMS, range(2)))
    if parser.parse_args().quick:
        cases = cases[:2]
    kappas = pd.DataFrame(
        Parallel(-1)(delayed(both_kappas)(*case) for case in cases), columns=["ours", "exact"]
    )
    gap = kappas["ours"] - kappas["exact"]
    print(f"{len(gap)} tables: ours less exact is {gap.mean():+.4f}, give or take {gap.sem():.4f}")


if __name__ == "__main__":
    main()
