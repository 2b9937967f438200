"""Synthetic tables, and the closed forms that give their answers."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from pandas_imbx._model.design import Column, Design, Views
from pandas_imbx._model.out_of_fold import OutOfFold, Predicted
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.screening import Screened, screen
from pandas_imbx._model.splits import Split
from pandas_imbx._model.splitters import RandomFolds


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
    return Design.of([Column(Views(c, c), (j,), "plain") for j, c in enumerate(x.T)], len(x))


def as_screened(x, y):
    design = as_design(x)
    return Screened(design, screen(design, np.arange(len(y)), y, y.max() + 1))
