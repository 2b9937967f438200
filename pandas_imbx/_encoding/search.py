"""Adds to the plain columns what the training rows show to be missing from them.

A plain model is fitted first. Every search then looks at its residuals, so that nothing is added
for what the plain columns already say. Each search is capped.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, Self

import numpy as np

from pandas_imbx._encoding.design_matrix import (
    CalendarPart,
    ColumnEncoder,
    DesignColumn,
    DesignMatrix,
    NumberEncoder,
    block,
)
from pandas_imbx._encoding.levels import (
    CYCLES,
    JOINT_CYCLES,
    MIN_EVIDENCE,
    CalendarEncoder,
    CountEncoder,
    TargetEncoder,
    find_levels,
    has_many,
    informative_pairs,
    informative_parts,
    informative_singles,
)
from pandas_imbx._encoding.screening import Screen, Screened, screen
from pandas_imbx._encoding.words import TextEncoder
from pandas_imbx._numerics import Array, as_normal, fit_logistic
from pandas_imbx._sample.rows import ClassCounts, Features, Rows, subsample
from pandas_imbx._sample.splits import inner_folds

# These were set on the tuning part of benchmarks/accuracy.py.
_PLAIN_COLUMNS, _PLAIN_RIDGE = 64, 10
_RESIDUAL_AXES = 3
# In rows, on average. The sizes of such levels are features too, which is worth 0.05 of kappa on
# the RAND Health Insurance Experiment under a random split.
_SMALL_LEVEL = 30

# These were set on the tuning part of benchmarks/accuracy.py. Evidence is in standard errors.
_MAX_COMPARED_COLUMNS, _MIN_VALUES, _COMPARED_ROWS = 512, 10, 2_000
_RELATED, _MAX_RELATED_PAIRS = 0.6, 150  # by the correlation of normal scores
_BIN_SHARES = np.array([0.02, 0.07, 0.15, 0.26, 0.38, 0.5, 0.62, 0.74, 0.85, 0.93, 0.98])
_SHORTLIST, _MAX_RELATIONS = 48, 16
_MULTIPLIED_COLUMNS, _PRODUCT_EVIDENCE = 32, 4.5
_MAX_PRODUCTS = 4  # of two columns, and as many of three


class Encoder:
    """From features to a design: the plain columns, and those that the search derives."""

    def fit_transform(
        self,
        train: Features,
        rows: Rows,
        unsampled: dict[int, ClassCounts],
        rng: np.random.Generator,
    ) -> Screened:
        self.columns_ = ColumnEncoder().fit(train)
        self.search_ = FeatureSearch()
        plain = self.columns_.transform(train)
        folds = inner_folds(rows, rng)
        return self.search_.fit_transform(train, plain, rows, folds, unsampled, rng)

    def transform(self, features: Features) -> DesignMatrix:
        return self.search_.transform(features, self.columns_.transform(features))


class DerivedEncoder(Protocol):
    def transform(
        self, features: Features, plain: DesignMatrix, folds: Array | None
    ) -> list[DesignColumn]:
        """``folds`` is given for training rows, and each is then encoded without its own fold."""


@dataclass
class FeatureSearch:
    """Learns which features to derive, and how to encode them."""

    max_rows: int = 5_000  # that the plain model, the screen and the numeric searches see

    def fit_transform(
        self,
        train: Features,
        plain: DesignMatrix,
        rows: Rows,
        folds: Array,
        unsampled: dict[int, ClassCounts],
        rng: np.random.Generator,
    ) -> Screened:
        """The training rows' design. No row's columns hold a label of its own fold."""
        fit = subsample(rows.y, self.max_rows, rng)
        levels = find_levels(train, set(unsampled))
        self.encoders_: list[DerivedEncoder] = []

        def add(design: DesignMatrix, encoders: Sequence[DerivedEncoder]) -> Screened:
            self.encoders_ += encoders
            design = design.extended(
                [c for e in encoders for c in e.transform(train, plain, folds)]
            )
            return Screened(design, screen(design, fit, rows.y[fit], rows.n_classes))

        def counts_of(features: list[int]) -> list[CountEncoder]:
            return [CountEncoder(j).fit(train) for j in features]

        many_levels = [j for j in levels if train.is_nominal[j] and has_many(levels[j])]
        texts = [TextEncoder(j).fit(train, rows, folds, rng) for j in train.terms]
        screened = add(plain, [*texts, *counts_of(many_levels)])
        residuals, fit_residuals = _residuals(screened, rows, fit)

        width = 1 if rows.n_classes == 2 else rows.n_classes
        singles, pairable = informative_singles(
            levels, train.is_nominal, set(unsampled), residuals, width
        )

        def calendar(cycles: dict[CalendarPart, int]) -> list[CalendarEncoder]:
            return [
                CalendarEncoder(j, clock, part).fit(train, rows, folds)
                for j, clock in train.clocks.items()
                for part in informative_parts(clock.seconds(train.x[:, j]), residuals, cycles)
            ]

        parts = calendar(CYCLES)
        if singles or parts:
            shares = [
                TargetEncoder((j,)).fit(train, rows, folds, unsampled.get(j)) for j in singles
            ]
            small = [j for j in singles if len(rows) < _SMALL_LEVEL * levels[j].max()]
            sizes = counts_of([j for j in small if not train.is_nominal[j]])
            screened = add(screened.design, [*shares, *sizes, *parts])
            residuals, fit_residuals = _residuals(screened, rows, fit)

        relations = informative_relations(train, plain, fit, fit_residuals)
        products = informative_products(plain, screened.screen, fit, fit_residuals)
        combined: list[DerivedEncoder] = [relation.fit(train, plain) for relation in relations]
        combined += [product.fit(train, plain) for product in products]
        combined += calendar(JOINT_CYCLES)
        for pair in informative_pairs(levels, pairable, residuals, width):
            combined.append(TargetEncoder(pair).fit(train, rows, folds, None))
        return add(screened.design, combined) if combined else screened

    def transform(
        self, features: Features, plain: DesignMatrix, folds: Array | None = None
    ) -> DesignMatrix:
        derived = [encoder.transform(features, plain, folds) for encoder in self.encoders_]
        return plain.extended([column for columns in derived for column in columns])


def _residuals(screened: Screened, rows: Rows, fit: Array) -> tuple[Array, Array]:
    """Of all the rows, and of those that were fitted; each at its own class shares."""
    from scipy.special import softmax

    x = screened.screen.plain_terms(screened.design, _PLAIN_COLUMNS)
    y = rows.y
    logits = fit_logistic(x[fit], y[fit], _PLAIN_RIDGE).logits(x)
    one_hot = rows.one_hot()
    of_fit = one_hot[fit] - softmax(logits[fit], axis=1)
    to_all_rows = np.log(np.bincount(y) / np.bincount(y[fit]))
    of_all = one_hot - softmax(logits + to_all_rows, axis=1)
    _, axes = np.linalg.eigh(of_fit.T @ of_fit)
    leading = axes[:, -min(rows.n_classes - 1, _RESIDUAL_AXES) :]
    return np.asfortranarray(of_all @ leading), np.asfortranarray(of_fit @ leading)


@dataclass
class RelationEncoder:
    """The difference or the quotient of two features."""

    features: tuple[int, int]
    kind: Literal["difference", "quotient"]

    def fit(self, train: Features, plain: DesignMatrix) -> Self:
        self.numbers_ = NumberEncoder.of(self.combine(train.x))
        return self

    def transform(
        self, features: Features, plain: DesignMatrix, folds: Array | None
    ) -> list[DesignColumn]:
        views = self.numbers_.transform(self.combine(features.x))
        return [DesignColumn(view, self.features, self.kind) for view in views[-1:]]

    @np.errstate(all="ignore")
    def combine(self, x: Array) -> Array:
        first, second = (x[:, feature] for feature in self.features)
        values = first / second if self.kind == "quotient" else first - second
        return np.where(np.isfinite(values), values, np.nan)


@dataclass
class ProductEncoder:
    """The product of a few plain columns, each bounded so that no few rows decide."""

    columns: Array

    def fit(self, train: Features, plain: DesignMatrix) -> Self:
        self.numbers_ = NumberEncoder.of(self._product(plain))
        return self

    def transform(
        self, features: Features, plain: DesignMatrix, folds: Array | None
    ) -> list[DesignColumn]:
        sources = tuple(sorted(plain.owner[self.columns].tolist()))
        views = self.numbers_.transform(self._product(plain))
        return [DesignColumn(view, sources, "product") for view in views]

    def _product(self, plain: DesignMatrix) -> Array:
        return np.asarray(np.tanh(plain.scores[:, self.columns].astype(float)).prod(axis=1))


def informative_relations(
    features: Features, plain: DesignMatrix, fit: Array, residuals: Array
) -> list[RelationEncoder]:
    """Each is chosen on what the earlier ones leave unexplained, so that they do not repeat."""
    relations = [
        relation
        for pair in _related_pairs(features, plain)
        for relation in (RelationEncoder(pair, "difference"), RelationEncoder(pair, "quotient"))
    ]
    if not relations:
        return []
    x = features.take(fit).x
    residuals = residuals.copy(order="F")
    bins = np.array([_bins(relation.combine(x)) for relation in relations])
    candidates = np.arange(len(relations))
    chosen: list[RelationEncoder] = []
    while len(candidates) and len(chosen) < _MAX_RELATIONS:
        evidence = _binned_evidence(bins[candidates], residuals)
        order = np.argsort(-evidence, kind="stable")[:_SHORTLIST]
        passed = candidates[order[evidence[order] >= MIN_EVIDENCE]]
        if len(passed) == 0:
            break
        best = int(passed[0])
        candidates = passed[1:]
        chosen.append(relations[best])
        sizes = np.maximum(np.bincount(bins[best]), 1)
        for axis in residuals.T:
            axis -= (np.bincount(bins[best], axis) / sizes)[bins[best]]
    return chosen


def _related_pairs(features: Features, plain: DesignMatrix) -> list[tuple[int, int]]:
    some = np.arange(0, len(features), len(features) // _COMPARED_ROWS + 1)
    numeric = np.flatnonzero(~features.is_nominal)[:_MAX_COMPARED_COLUMNS]
    ordered = np.sort(block(features.x, some, numeric), axis=0)
    numeric = numeric[(ordered[1:] > ordered[:-1]).sum(axis=0) >= _MIN_VALUES]
    scores = block(plain.scores, some, _numbers_of(plain, numeric))
    scores = scores - scores.mean(axis=0)
    scores /= np.linalg.norm(scores, axis=0) + 1e-12
    first, second = np.triu_indices(len(numeric), 1)
    strength = np.abs(scores.T @ scores)[first, second]
    related = np.flatnonzero(strength >= _RELATED)
    best = related[np.argsort(-strength[related], kind="stable")][:_MAX_RELATED_PAIRS]
    return list(zip(numeric[first[best]].tolist(), numeric[second[best]].tolist(), strict=True))


def _numbers_of(plain: DesignMatrix, features: Array) -> Array:
    """A feature's numbers are the last of its plain columns, after any flag for missing cells."""
    return np.searchsorted(plain.owner, features, side="right") - 1


def _bins(values: Array) -> Array:
    """The last bin is that of missing values."""
    ordered = np.sort(values)
    edges = ordered[(_BIN_SHARES * np.searchsorted(ordered, np.nan)).astype(int)]
    bins = (values > edges[:, None]).sum(axis=0, dtype=np.uint8)
    bins[np.isnan(values)] = len(_BIN_SHARES) + 1
    return np.asarray(bins)


def _binned_evidence(bins: Array, residuals: Array) -> Array:
    n_bins = len(_BIN_SHARES) + 2
    chi_square, df = np.zeros((2, len(bins)))
    for axis in residuals.T:
        squares = axis * axis
        for position, codes in enumerate(bins):
            codes = codes.astype(np.intp)
            variances = np.bincount(codes, squares, n_bins)
            chi_square[position] += (
                np.bincount(codes, axis, n_bins) ** 2 / (variances + 1e-12)
            ).sum()
            df[position] += np.count_nonzero(variances)
    return as_normal(chi_square, np.maximum(df, 1))


def informative_products(
    plain: DesignMatrix, screen: Screen, fit: Array, residuals: Array
) -> list[ProductEncoder]:
    """Products of three columns, and of two at which neither hints alone. Trees miss both."""
    ranking = screen.ranking
    leading = list(dict.fromkeys(plain.owner[ranking[ranking < len(plain.owner)]]))
    chosen = _numbers_of(plain, np.array(leading[:_MULTIPLIED_COLUMNS], np.intp))
    z = np.tanh(block(plain.scores, fit, chosen))
    unhinted = z * ~np.isin(chosen, screen.shifted)
    of_two, of_three = np.zeros((len(chosen),) * 2), np.zeros((len(chosen),) * 3)
    for axis in residuals.astype(np.float32).T:
        of_two += _pairs_chi_square(unhinted, axis)
        for a in range(len(chosen) - 2):
            of_three[a, a + 1 :, a + 1 :] += _pairs_chi_square(z[:, a + 1 :], axis * z[:, a])

    products = []
    for chi_square in (of_two, of_three):
        evidence = as_normal(chi_square, residuals.shape[1]).ravel()
        passed = np.flatnonzero(evidence >= _PRODUCT_EVIDENCE)
        for cell in passed[np.argsort(-evidence[passed], kind="stable")][:_MAX_PRODUCTS]:
            products.append(ProductEncoder(chosen[list(np.unravel_index(cell, chi_square.shape))]))
    return products


def _pairs_chi_square(z: Array, weights: Array) -> Array:
    """For each pair of columns, the score statistic of their product against the weights."""
    weighted = z * weights[:, None]
    sums, variances = weighted.T @ z, (weighted**2).T @ z**2
    return np.asarray(np.triu(sums**2 / (variances + 1e-12), 1))
