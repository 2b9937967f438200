"""Adds to the plain columns what the training rows show to be missing from them.

The *plain* columns encode one feature each, without a label. A logistic regression is fitted first.
Every search then looks at its residuals, so that no *derived* column is added for what the earlier
columns already say. Each search is capped.

A *relation* is the difference or the quotient of two features. *Evidence* is a z-score. ``fit``, as
an array, holds the indices of the training rows on which the regression is fitted.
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
_PLAIN_COLUMNS = 64  # the most columns in the logistic regression, and the most squares
_PLAIN_RIDGE = 10  # its penalty
_RESIDUAL_AXES = 3  # the most principal axes of its residuals that are searched
# In rows, on average. The sizes of smaller levels are features too, since they can carry signal,
# as in the RAND Health Insurance Experiment under a random split.
_SMALL_LEVEL = 30

# The searches for relations and products. These were set on the same tables.
_MAX_COMPARED_COLUMNS = 512  # numeric features, among which related pairs are sought
_MIN_VALUES = 10  # A feature needs more distinct values than this to be in a relation.
_COMPARED_ROWS = 2_000  # the most on which the features are correlated
_RELATED = 0.6  # the absolute correlation of normal scores from which a pair is related
_MAX_RELATED_PAIRS = 150  # whose difference and quotient are tested
# The quantiles at which a relation's values are cut into bins.
_BIN_SHARES = np.array([0.02, 0.07, 0.15, 0.26, 0.38, 0.5, 0.62, 0.74, 0.85, 0.93, 0.98])
_SHORTLIST = 48  # the strongest relations, which alone stay candidates after the first round
_MAX_RELATIONS = 16  # that are added
_MULTIPLIED_COLUMNS = 32  # the leading features, whose products are tested
_PRODUCT_EVIDENCE = 4.5  # the z-score from which a product is added
_MAX_PRODUCTS = 4  # that are added of two columns, and as many of three


class Encoder:
    """Turns features into a design matrix: the plain columns, and those that the search derives."""

    def fit_transform(
        self,
        train: Features,
        rows: Rows,
        unsampled: dict[int, ClassCounts],
        rng: np.random.Generator,
    ) -> Screened:
        """Learn the encoding from the training rows, and return their design and its screen.

        The design is cross-fitted, so it differs from what ``transform`` gives for the same rows.
        ``unsampled`` has, by feature, the class counts of rows outside the sample.
        """
        self.columns_ = ColumnEncoder().fit(train)
        self.search_ = FeatureSearch()
        plain = self.columns_.transform(train)
        folds = inner_folds(rows, rng)
        return self.search_.fit_transform(
            train, plain, rows, folds=folds, unsampled=unsampled, rng=rng
        )

    def transform(self, features: Features) -> DesignMatrix:
        """Encode rows that the encoder was not fitted on."""
        return self.search_.transform(features, self.columns_.transform(features))


class DerivedEncoder(Protocol):
    """A fitted encoder that adds columns to the plain ones."""

    def transform(
        self, features: Features, plain: DesignMatrix, folds: Array | None
    ) -> list[DesignColumn]:
        """Derive columns for some rows, from their features and their ``plain`` columns.

        ``folds`` is None for new rows. For training rows it holds their (rows,) inner folds, and
        an encoder that uses labels then encodes each row without those of its fold.
        """


@dataclass
class FeatureSearch:
    """Learns which columns to derive, and keeps their fitted encoders in ``encoders_``."""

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
        """Search in three rounds, and return the training rows' design and its screen.

        ``plain`` has those rows' plain columns, and ``folds`` their (rows,) inner folds. No row is
        encoded with a label of its fold. ``unsampled`` is as in ``Encoder.fit_transform``.
        """
        fit = subsample(rows.y, self.max_rows, rng)
        levels = find_levels(train, set(unsampled))
        self.encoders_: list[DerivedEncoder] = []

        def add(design: DesignMatrix, encoders: Sequence[DerivedEncoder]) -> Screened:
            """Keep these encoders, add their columns to the design, and screen it again."""
            self.encoders_ += encoders
            design = design.extended(
                [c for e in encoders for c in e.transform(train, plain, folds)]
            )
            return Screened(design, screen(design, fit, rows.y[fit], rows.n_classes))

        def counts_of(features: list[int]) -> list[CountEncoder]:
            return [CountEncoder(j).fit(train) for j in features]

        # First round, without a test: free text, and the level sizes of features with many levels.
        many_levels = [j for j in levels if train.is_nominal[j] and has_many(levels[j])]
        texts = [TextEncoder(j).fit(train, rows, folds, rng) for j in train.terms]
        screened = add(plain, [*texts, *counts_of(many_levels)])
        residuals, fit_residuals = _residuals(screened, rows, fit)

        # Second round: target encodings of single features, and of the parts of dates.
        width = 1 if rows.n_classes == 2 else rows.n_classes
        singles, pairable = informative_singles(
            levels, train.is_nominal, set(unsampled), residuals, width
        )

        def calendar(cycles: dict[CalendarPart, int]) -> list[CalendarEncoder]:
            """Fit an encoder to each of these parts of a date that explains the residuals."""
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

        # Third round: combinations of features.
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
        """Return these rows' ``plain`` columns, followed by every derived column."""
        derived = [encoder.transform(features, plain, folds) for encoder in self.encoders_]
        return plain.extended([column for columns in derived for column in columns])


def _residuals(screened: Screened, rows: Rows, fit: Array) -> tuple[Array, Array]:
    """Fit a logistic regression to the screened columns, and return its residuals.

    A residual is the one-hot label less the probabilities, projected on the leading principal axes.
    Returns those of all the rows, as (rows, axes), and those of the fitted rows, as
    (fitted rows, axes). The two differ in their class shares, and each is taken at its own.
    """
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
        """Learn how to scale the relation's values. No label is used."""
        self.numbers_ = NumberEncoder.of(self.combine(train.x))
        return self

    def transform(
        self, features: Features, plain: DesignMatrix, folds: Array | None
    ) -> list[DesignColumn]:
        """Return one column: the relation's numbers, without a flag for missing values."""
        views = self.numbers_.transform(self.combine(features.x))
        return [DesignColumn(view, self.features, self.kind) for view in views[-1:]]

    @np.errstate(all="ignore")
    def combine(self, x: Array) -> Array:
        """Compute the relation from (rows, features) numbers, with NaN where it is not finite."""
        first, second = (x[:, feature] for feature in self.features)
        values = first / second if self.kind == "quotient" else first - second
        return np.where(np.isfinite(values), values, np.nan)


@dataclass
class ProductEncoder:
    """The product of a few plain columns, each bounded so that no few rows decide."""

    columns: Array  # two or three indices into the plain columns

    def fit(self, train: Features, plain: DesignMatrix) -> Self:
        """Learn how to scale the product. No label is used."""
        self.numbers_ = NumberEncoder.of(self._product(plain))
        return self

    def transform(
        self, features: Features, plain: DesignMatrix, folds: Array | None
    ) -> list[DesignColumn]:
        """Return the product as one column, or none if it was constant in training."""
        sources = tuple(sorted(plain.owner[self.columns].tolist()))
        views = self.numbers_.transform(self._product(plain))
        return [DesignColumn(view, sources, "product") for view in views]

    def _product(self, plain: DesignMatrix) -> Array:
        return np.asarray(np.tanh(plain.scores[:, self.columns].astype(float)).prod(axis=1))


def informative_relations(
    features: Features, plain: DesignMatrix, fit: Array, residuals: Array
) -> list[RelationEncoder]:
    """Choose the relations that explain the (fitted rows, axes) residuals. They are not fitted.

    This is forward selection. Each relation is chosen on what the earlier ones leave unexplained,
    so that they do not repeat each other.
    """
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
        for axis in residuals.T:  # Take out each bin's mean, in place.
            axis -= (np.bincount(bins[best], axis) / sizes)[bins[best]]
    return chosen


def _related_pairs(features: Features, plain: DesignMatrix) -> list[tuple[int, int]]:
    """List the pairs of numeric features whose normal scores correlate, the strongest first."""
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
    """Return the index of each feature's last plain column, which holds its numbers if it has any.

    Its flags come before that.
    """
    return np.searchsorted(plain.owner, features, side="right") - 1


def _bins(values: Array) -> Array:
    """Cut (rows,) values at their quantiles, and return each one's bin. NaN is in the last bin."""
    ordered = np.sort(values)
    edges = ordered[(_BIN_SHARES * np.searchsorted(ordered, np.nan)).astype(int)]
    bins = (values > edges[:, None]).sum(axis=0, dtype=np.uint8)
    bins[np.isnan(values)] = len(_BIN_SHARES) + 1
    return np.asarray(bins)


def _binned_evidence(bins: Array, residuals: Array) -> Array:
    """Test whether the residuals have a mean of 0 in every bin, for each of several relations.

    ``bins`` is (relations, rows), and ``residuals`` is (rows, axes). Each bin and axis adds a score
    statistic with a sandwich variance to a chi-square. Returns (relations,) evidence.
    """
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
    """Choose the products that explain the (fitted rows, axes) residuals, and return them unfitted.

    They are products of three columns, and of two of which neither has a shifted mean. Trees miss
    both kinds, since no first split shows a gain.
    """
    ranking = screen.ranking
    leading = list(dict.fromkeys(plain.owner[ranking[ranking < len(plain.owner)]]))
    chosen = _numbers_of(plain, np.array(leading[:_MULTIPLIED_COLUMNS], np.intp))
    z = np.tanh(block(plain.scores, fit, chosen))
    unshifted = z * ~np.isin(chosen, screen.shifted)
    of_two, of_three = np.zeros((len(chosen),) * 2), np.zeros((len(chosen),) * 3)
    for axis in residuals.astype(np.float32).T:
        of_two += _pairs_chi_square(unshifted, axis)
        for a in range(len(chosen) - 2):
            of_three[a, a + 1 :, a + 1 :] += _pairs_chi_square(z[:, a + 1 :], axis * z[:, a])

    products = []
    for chi_square in (of_two, of_three):
        evidence = as_normal(chi_square, residuals.shape[1]).ravel()
        passed = np.flatnonzero(evidence >= _PRODUCT_EVIDENCE)
        for entry in passed[np.argsort(-evidence[passed], kind="stable")][:_MAX_PRODUCTS]:
            factors = list(np.unravel_index(entry, chi_square.shape))
            products.append(ProductEncoder(chosen[factors]))
    return products


def _pairs_chi_square(z: Array, weights: Array) -> Array:
    """Test the product of each pair of columns of ``z`` against the (rows,) ``weights``.

    The weights are residuals, perhaps times a third column. Returns score statistics with a
    sandwich variance, as (columns, columns), with zeros on and below the diagonal.
    """
    weighted = z * weights[:, None]
    sums, variances = weighted.T @ z, (weighted**2).T @ z**2
    return np.asarray(np.triu(sums**2 / (variances + 1e-12), 1))
