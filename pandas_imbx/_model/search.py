"""Adds to the plain columns what the training rows show to be missing from them.

A plain model is fitted first. Every search then looks at its residuals, so that nothing is added
for what the plain columns already say. Each search is capped.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pandas_imbx._model.combinations import informative_products, informative_relations
from pandas_imbx._model.design import Column, Design
from pandas_imbx._model.features import Features
from pandas_imbx._model.levels import (
    ClassCounts,
    CountEncoder,
    TargetEncoder,
    find_levels,
    has_many,
    informative_pairs,
    informative_singles,
)
from pandas_imbx._model.logistic import fit_logistic
from pandas_imbx._model.rows import Rows, subsample
from pandas_imbx._model.screening import Screened, screen
from pandas_imbx._model.words import TextEncoder
from pandas_imbx._typing import Array

# These were set on the tuning part of benchmarks/accuracy.py.
_PLAIN_COLUMNS, _PLAIN_RIDGE = 64, 10
_RESIDUAL_AXES = 3
_SMALL_LEVEL = 30  # rows, on average


class DerivedEncoder(Protocol):
    def transform(self, features: Features, plain: Design, folds: Array | None) -> list[Column]:
        """``folds`` is given for training rows, and each is then encoded without its own fold."""


@dataclass
class FeatureSearch:
    """Learns which features to derive, and how to encode them."""

    max_rows: int = 5_000  # that the plain model, the screen and the numeric searches see
    count_levels: bool = True

    def fit_transform(
        self,
        train: Features,
        plain: Design,
        rows: Rows,
        folds: Array,
        unsampled: dict[int, ClassCounts],
        rng: np.random.Generator,
    ) -> Screened:
        """The training rows' design. No row's columns hold a label of its own fold."""
        fit = subsample(rows.y, self.max_rows, rng)
        levels = find_levels(train, set(unsampled))
        self.encoders_: list[DerivedEncoder] = []

        def add(design: Design, encoders: Sequence[DerivedEncoder]) -> Screened:
            self.encoders_ += encoders
            design = design.extended(
                [c for e in encoders for c in e.transform(train, plain, folds)]
            )
            return Screened(design, screen(design, fit, rows.y[fit], rows.n_classes))

        def counts_of(features: list[int]) -> list[CountEncoder]:
            return [CountEncoder(j).fit(train) for j in features if self.count_levels]

        nominal = [j for j in levels if train.is_nominal[j]]
        texts = [TextEncoder(j).fit(train, rows, folds, rng) for j in train.terms]
        screened = add(plain, [*texts, *counts_of([j for j in nominal if has_many(levels[j])])])
        residuals, fit_residuals = _residuals(screened, rows, fit)

        width = 1 if rows.n_classes == 2 else rows.n_classes
        singles, pairable = informative_singles(
            levels, train.is_nominal, set(unsampled), residuals, width
        )
        if singles:
            shares = [
                TargetEncoder((j,)).fit(train, rows, folds, unsampled.get(j)) for j in singles
            ]
            small = [j for j in singles if len(rows) < _SMALL_LEVEL * levels[j].max()]
            sizes = counts_of([j for j in small if not train.is_nominal[j]])
            screened = add(screened.design, [*shares, *sizes])
            residuals, fit_residuals = _residuals(screened, rows, fit)

        relations = informative_relations(train, plain, fit, fit_residuals)
        products = informative_products(plain, screened.screen, fit, fit_residuals)
        combined: list[DerivedEncoder] = [relation.fit(train, plain) for relation in relations]
        combined += [product.fit(train, plain) for product in products]
        for pair in informative_pairs(levels, pairable, residuals, width):
            combined.append(TargetEncoder(pair).fit(train, rows, folds, None))
        return add(screened.design, combined) if combined else screened

    def transform(self, features: Features, plain: Design, folds: Array | None = None) -> Design:
        derived = [encoder.transform(features, plain, folds) for encoder in self.encoders_]
        return plain.extended([column for columns in derived for column in columns])


def _residuals(screened: Screened, rows: Rows, fit: Array) -> tuple[Array, Array]:
    """Of all the rows, and of those that were fitted; each at its own class shares."""
    from scipy.special import softmax

    x, y = screened.screen.plain_terms(screened.design, _PLAIN_COLUMNS), rows.y
    logits = fit_logistic(x[fit], y[fit], _PLAIN_RIDGE).logits(x)
    one_hot = rows.one_hot()
    of_fit = one_hot[fit] - softmax(logits[fit], axis=1)
    to_all_rows = np.log(np.bincount(y) / np.bincount(y[fit]))
    of_all = one_hot - softmax(logits + to_all_rows, axis=1)
    _, axes = np.linalg.eigh(of_fit.T @ of_fit)
    leading = axes[:, -min(rows.n_classes - 1, _RESIDUAL_AXES) :]
    return np.asfortranarray(of_all @ leading), np.asfortranarray(of_fit @ leading)
