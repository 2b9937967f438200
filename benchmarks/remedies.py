"""How often does remedies name one where none truly helps?

The classes are Gaussians of equal spread. Logistic regression is then the true model, so no remedy
can improve on its tuned threshold. Without signal, no model can be helped.
"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from pandas_imbx import ImbxAccessor, ImbxWarning

# The model, and the distance between the classes.
KINDS = {
    "the true model": (LogisticRegression(), 1.8),
    "a tree on noise": (DecisionTreeClassifier(min_samples_leaf=5, random_state=0), 0),
}
SIZES = [(400, 0.1), (1_500, 0.03), (1_500, 0.2), (5_000, 0.02)]  # rows, and the rare share


def verdict(kind: str, size: tuple[int, float], seed: int) -> str:
    (model, distance), (n_rows, share) = KINDS[kind], size
    rng, y = (
        np.random.default_rng([seed, n_rows, *kind.encode()]),
        np.arange(n_rows) < share * n_rows,
    )
    frame = pd.DataFrame(rng.normal(size=(n_rows, 4)) + distance / 2 * y[:, None])
    with warnings.catch_warnings(action="ignore", category=ImbxWarning):
        return ImbxAccessor(frame).remedies(y, model=model, progress=False).verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one table, to see that it runs")
    cases = list(product(KINDS, SIZES, range(25)))[: 1 if parser.parse_args().quick else None]
    verdicts = pd.Series(Parallel(-1)(delayed(verdict)(*case) for case in cases), name="verdict")
    print(pd.crosstab(pd.Series([kind for kind, *_ in cases], name="tables"), verdicts).to_string())
    named = ~verdicts.isin(["move the threshold", "nothing to do"])
    print(f"A remedy was named on {named.sum()} of {len(named)} tables")


if __name__ == "__main__":
    main()
