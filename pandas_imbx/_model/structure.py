"""Adds to a design what a split's training rows show to be missing from it.

A plain model is fitted first. Every search then looks at its residuals, so that nothing is added
for what the plain columns already say. Each search is capped.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pandas_imbx._model.combinations import Relations, telling_relations, telling_triples
from pandas_imbx._model.encoding import Column, Design, build_design
from pandas_imbx._model.levels import (
    Key,
    Levels,
    Unsampled,
    class_share_columns,
    size_columns,
    telling_pairs,
    telling_singles,
)
from pandas_imbx._model.logistic import fit_logistic
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.screening import Screen, screen
from pandas_imbx._model.splits import Split
from pandas_imbx._typing import Array

# These were set on the tuning part of benchmarks/accuracy.py.
_SEARCHED_ROWS = 5_000
_PLAIN_COLUMNS, _PLAIN_RIDGE = 64, 10
_RESIDUAL_AXES = 3
_BLUR = 0.15  # in standard deviations


@dataclass(frozen=True)
class Encoded:
    """All that can be made of the features without a label."""

    design: Design
    levels: Levels
    relations: Relations
    n_features: int

    @classmethod
    @np.errstate(over="ignore", under="ignore")  # Extreme values are clipped.
    def of(cls, x: Array, is_nominal: Array, unsampled: dict[int, Unsampled]) -> "Encoded":
        design = _with_a_column(build_design(x, is_nominal))
        return cls(
            design, Levels.of(x, is_nominal, unsampled), Relations.of(x, is_nominal), x.shape[1]
        )


@dataclass(frozen=True)
class Structure:
    design: Design
    screened: Screen


def find_structure(
    encoded: Encoded,
    rows: Rows,
    split: Split,
    inner: Sequence[Split],
    rng: np.random.Generator,
    *,
    for_densities: bool = False,
) -> Structure:
    """``for_densities`` suits nearest neighbours, which cannot cope with many small heaps of rows.

    Test rows are then encoded as noisily as training rows, class shares are blurred a little, and
    the sizes of levels are left out.
    """
    design, levels, train = encoded.design, encoded.levels, split.train
    fit = rows.thin(train, _SEARCHED_ROWS, rng)
    among_train = np.searchsorted(train, fit)

    folds = [(fold.test, fold.test) for fold in inner]
    if for_densities:
        turns = rng.integers(len(inner), size=len(split.test))
        folds = [(own, np.append(own, split.test[turns == n])) for n, (_, own) in enumerate(inner)]
        is_size = np.array([levels.is_nominal[j] and levels.has_many(j) for j in design.owner])
        design = _with_a_column(design.take(np.flatnonzero(~is_size)))

    def screen_of(design: Design) -> Screen:
        return screen(design, fit, rows.y[fit], rows.n_classes)

    def with_shares(design: Design, keys: list[Key]) -> Design:
        columns = [c for key in keys for c in class_share_columns(levels, key, rows, split, folds)]
        if for_densities:
            blurred = [c.score + _BLUR * rng.standard_normal(len(rows)) for c in columns]
            columns = [Column(b, b, c.features) for b, c in zip(blurred, columns, strict=True)]
        else:
            columns += [column for key in keys for column in size_columns(levels, key)]
        return design.extended(columns)

    screened = screen_of(design)
    of_train, of_fit = _residuals(design, screened, rows, train, among_train)
    singles, pairable = telling_singles(levels, train, of_train)
    if singles:
        design = with_shares(design, singles)
        screened = screen_of(design)
        of_train, of_fit = _residuals(design, screened, rows, train, among_train)

    pairs = telling_pairs(levels, pairable, train, of_train)
    combined = telling_relations(encoded.relations, fit, of_fit)
    combined += telling_triples(design, screened.ranking, fit, of_fit)
    if pairs or combined:
        design = with_shares(design.extended(combined), pairs)
        screened = screen_of(design)
    return Structure(design, screened)


def _with_a_column(design: Design) -> Design:
    """Nominal columns of many levels can leave nothing to encode without a label."""
    if len(design.owner):
        return design
    zeros = np.zeros(len(design.scores))
    return design.extended([Column(zeros, zeros, (0,))])


def _residuals(
    design: Design, screened: Screen, rows: Rows, train: Array, fit: Array
) -> tuple[Array, Array]:
    """Of all training rows, and of those that were fitted; each at its own class shares."""
    from scipy.special import softmax

    x, y = screened.plain_terms(design, train, _PLAIN_COLUMNS), rows.y[train]
    logits = fit_logistic(x[fit], y[fit], _PLAIN_RIDGE).logits(x)
    one_hot = np.eye(rows.n_classes)[y]
    of_fit = one_hot[fit] - softmax(logits[fit], axis=1)
    unthinned = np.log(np.bincount(y) / np.bincount(y[fit]))
    of_train = one_hot - softmax(logits + unthinned, axis=1)
    _, axes = np.linalg.eigh(of_fit.T @ of_fit)
    leading = axes[:, -min(rows.n_classes - 1, _RESIDUAL_AXES) :]
    return np.asfortranarray(of_train @ leading), np.asfortranarray(of_fit @ leading)
