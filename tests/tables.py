"""Synthetic tables, and the closed forms that give their answers."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from pandas_imbx._encoding.design_matrix import DesignColumn, DesignMatrix, Views
from pandas_imbx._encoding.screening import Screened, screen
from pandas_imbx._learners.blend import OutOfFold, Predicted
from pandas_imbx._sample.rows import Rows
from pandas_imbx._sample.splits import RandomFolds, Split


def of_counts(*counts):
    return pd.DataFrame({"y": np.repeat(np.arange(len(counts)), counts)})


def gaussians(rng, counts, separation, noise=0):
    """Unit Gaussians whose means lie `separation` apart along x0, sorted by class."""
    y = of_counts(*counts)["y"].to_numpy()
    x = rng.normal(size=(len(y), 1 + noise))
    x[:, 0] += separation * y
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def gaussian_bound(separation):
    """Both divergences are separation**2 / 2 nats, so the CDR is half of that."""
    return 1 - np.exp(-(separation**2) / 4)


def gaussian_best_kappa(separation, prevalence):
    """The best kappa over all thresholds, from the normal distribution function."""
    cuts = np.linspace(-5, 10, 5001)
    recall, alarms = norm.sf(cuts - separation), norm.sf(cuts)
    flagged = prevalence * recall + (1 - prevalence) * alarms
    agreement = prevalence * recall + (1 - prevalence) * (1 - alarms)
    chance = prevalence * flagged + (1 - prevalence) * (1 - flagged)
    return ((agreement - chance) / (1 - chance)).max()


def as_rows(y):
    """Independent rows of equal weight."""
    each = np.arange(len(y))
    return Rows(y, np.ones(len(y)), each, each, y.max() + 1)


def as_out_of_fold(y, probabilities):
    """As if the learners had given these probabilities; for two classes, those of class 1."""
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    rows = Predicted(**vars(as_rows(y)), probabilities=probabilities)
    cv = RandomFolds([Split(rows.positions, rows.positions)])
    return OutOfFold(
        **vars(rows), split=np.zeros(len(y), int), calibration=[rows], blends=[], cv=cv
    )


def as_design(x):
    """These very numbers, as both views."""
    return DesignMatrix.of(
        [DesignColumn(Views(c, c), (j,), "plain") for j, c in enumerate(x.T)], len(x)
    )


def as_screened(x, y):
    design = as_design(x)
    return Screened(design, screen(design, np.arange(len(y)), y, y.max() + 1))


def customers(rng, n_rows):
    """Every column tells the classes apart, so misreading any one moves the probabilities."""
    y = rng.random(n_rows) < 0.3

    def leaning(*levels):
        return np.where(rng.random(n_rows) < 0.5 * y, levels[0], rng.choice(levels, n_rows))

    days = pd.to_timedelta(rng.integers(900, size=n_rows) + 200 * y, "D")
    return pd.DataFrame(
        {
            "spend": rng.normal(y).round(2),
            "serial": 2**60 + rng.poisson(2 + 2 * y),
            "member": rng.random(n_rows) < 0.3 + 0.3 * y,
            "plan": leaning("a", "b", "c"),
            "zip": leaning("007", "012", "100"),
            "store": pd.Categorical(leaning(5, 3, 9)),
            "grade": pd.Categorical(leaning("lo", "mid", "hi"), ["lo", "mid", "hi"], ordered=True),
            "joined": pd.Timestamp("2020") + days,
            "wait": pd.to_timedelta(rng.poisson(3 + 2 * y), "h"),
            "y": y,
        }
    )
