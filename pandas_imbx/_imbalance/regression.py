"""Least squares of many features on the classes, beyond covariates.

Arrays here are (columns, rows). ``cases`` counts the cases that a row stands for, and None means
one each.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pandas_imbx._cache import Cache, cached
from pandas_imbx._numerics import Array, dot_products

# Shares of a sum of squares under which what is left is rounding error. Eigenvalues have half the
# digits that residuals have.
_NO_RESIDUAL, _NO_EIGENVALUE = 1e-18, 1e-10
_CANCELLATION_LIMIT = 1e-6  # of a sum of squares: a smaller difference has lost too many digits
# Rows, from which a loop over the columns costs less than transposing them.
_LOOP_FROM_ROWS = 10_000
_PERFECT_R2 = 1 - 1e-13  # a squared correlation


def weighted(x: Array, weights: Array | None) -> Array:
    return x if weights is None else x * weights


def sum_of_squares(x: Array, weights: Array | None = None) -> Array:
    return dot_products(weighted(x, weights), x)


class Sums:
    """Adds up the rows that share a code. The codes run from 0 without a gap."""

    def __init__(self, codes: Array, weights: Array | None) -> None:
        from scipy.sparse import csc_array

        n = len(codes)
        entries = np.ones(n) if weights is None else weights
        starts = np.arange(n + 1, dtype=np.min_scalar_type(-n - 2))
        self.codes = codes
        self._matrix = csc_array((entries, codes.astype(starts.dtype), starts))
        if (codes[1:] >= codes[:-1]).all():  # Runs are summed twice as fast by row.
            self._matrix = self._matrix.tocsr()
        self.sizes = np.bincount(codes, weights)

    def __call__(self, x: Array) -> Array:
        if len(x) > 1 and x.shape[1] >= _LOOP_FROM_ROWS:
            return np.array([self._matrix @ column for column in x])
        return np.asarray((self._matrix @ x.T).T)

    def means(self, x: Array) -> Array:
        return np.asarray(self(x) / self.sizes)

    def of_sparse(self, terms: Any) -> Any:
        """The sparse (terms, codes) sums of sparse (terms, rows)."""
        return terms @ self._matrix.T

    def means_of_sparse(self, terms: Any) -> Any:
        """The same for their means."""
        from scipy.sparse import diags_array

        return self.of_sparse(terms) @ diags_array(1 / self.sizes)


def _whitening(x: Array, weights: Array | None, squares: Array) -> Array:
    """The matrix that makes x orthonormal, without what is negligible beside ``squares``."""
    return _whitening_of(weighted(x, weights) @ x.T, squares)


def _whitening_of(products: Array, squares: Array) -> Array:
    scale = np.sqrt(np.where(squares > 0, squares, 1))
    values, vectors = np.linalg.eigh(products / np.outer(scale, scale))
    kept = values > _NO_EIGENVALUE
    return np.asarray((vectors[:, kept] / np.sqrt(values[kept])).T / scale)


class Slopes:
    """Least squares on sparse terms within strata. It never makes a dense array of the terms.

    ``terms`` is a sparse (terms, rows) matrix. Combinations of them that keep under ``least_share``
    of their variance within the strata are left out.
    """

    def __init__(
        self, terms: Any, strata: Sums | None, weights: Array | None, least_share: float = 0.0
    ) -> None:
        from scipy.sparse import diags_array

        row_weights = np.ones(terms.shape[1]) if weights is None else weights
        self._terms, self._weighted = terms, terms @ diags_array(row_weights)
        squares = (self._weighted @ terms.T).toarray()
        totals = self._weighted.sum(axis=1)
        overall = within = squares - np.outer(totals, totals) / row_weights.sum()
        if strata is not None:
            sums = strata.of_sparse(terms)
            within = squares - (sums @ diags_array(1 / strata.sizes) @ sums.T).toarray()
        whitening = _whitening_of(overall, squares.diagonal())
        shares, rotation = np.linalg.eigh(whitening @ within @ whitening.T)
        combinations = rotation.T @ whitening
        is_kept = shares > max(least_share, _NO_EIGENVALUE)
        self._whitening = combinations[is_kept] / np.sqrt(shares[is_kept, None])
        self.rank = len(self._whitening)
        self.left_out: Array = combinations[~is_kept]  # (combinations, terms)

    def coefficients(self, centred: Array) -> Array:
        """(columns, terms), for (columns, rows) from which the strata's means have been taken."""
        return np.asarray((self._weighted @ centred.T).T @ self._whitening.T @ self._whitening)

    def fitted(self, centred: Array) -> Array:
        """(columns, rows): the terms times their coefficients."""
        return np.ascontiguousarray((self._terms.T @ self.coefficients(centred).T).T)


class Projection:
    """Takes out a mean for each stratum, then any sparse ``indicators``, then the covariates."""

    def __init__(
        self, covariates: Array, strata: Sums | None, weights: Array | None, indicators: Any = None
    ) -> None:
        self._strata = strata
        self._weights = np.ones(covariates.shape[1]) if weights is None else weights
        self._total = self._weights.sum()
        self.n_strata = 1 if strata is None else len(strata.sizes)
        self._levels = None if indicators is None else Slopes(indicators, strata, weights)
        centred = self._without_levels(covariates)
        self._basis = _whitening(centred, weights, sum_of_squares(covariates, weights)) @ centred
        self._weighted_basis = weighted(self._basis, weights)
        self.rank = self.n_strata + len(self._basis) + (self._levels.rank if self._levels else 0)

    def residuals(self, x: Array, means: Array | None = None) -> Array:
        """``means`` are those of the strata, if they are at hand."""
        x = self._without_levels(x, means)
        if len(self._basis):
            x -= (x @ self._weighted_basis.T) @ self._basis
        return x

    def directions(self) -> Array:
        """Orthonormal, without weights or indicators. With the strata, they span what goes."""
        if self._strata is not None:
            return self._basis
        return np.vstack([self._weights / np.sqrt(self._total), self._basis])

    def _without_levels(self, x: Array, means: Array | None = None) -> Array:
        x = self._centred(x, means)
        if self._levels and len(x):
            x -= self._centred(self._levels.fitted(x))
        return x

    def _centred(self, x: Array, means: Array | None = None) -> Array:
        if len(x) == 0:
            return x
        if self._strata is None:
            return np.asarray(x - (x @ self._weights)[:, None] / self._total)
        means = self._strata.means(x) if means is None else means
        by_row = means.take(self._strata.codes, axis=1)
        return np.asarray(np.subtract(x, by_row, out=by_row))


@dataclass(frozen=True)
class Fit:
    """An entry for each feature. A nominal one is scored to correlate most with the classes."""

    residuals: Array
    contrasts: Array  # of the classes, along which each differs; of length 1, and maybe one for all
    sign: Array  # of the product of those two
    squares: Array  # of the residuals; 0 if the feature does not vary here
    explained: Array  # the share of those, summed over a nominal feature's degrees of freedom
    variance: Array  # per row, in the feature's own units
    df_feature: int
    level_scores: Array | None = None  # of a nominal feature

    def scored(self, x: Array) -> Array:
        """The features as numbers, from the columns that were fitted."""
        return x if self.level_scores is None else np.asarray(self.level_scores @ x)


class Regression:
    """``labels`` has an indicator of each class but the first, or its mean in each group.

    With survey weights the variance is a sandwich, as in ``as_if_unweighted``: ``pooling`` has the
    squared weights over their mean in the row's class.
    """

    def __init__(
        self,
        labels: Array,
        covariates: Array,
        strata: Sums | None = None,
        *,
        indicators: Any = None,
        cases: Array | None = None,
        weights: Array | None = None,
        pooling: Array | None = None,
    ) -> None:
        self.cache = Cache()
        self.strata, self.cases, self.weights = strata, cases, weights
        self.fitting_weights = cases if weights is None else weights
        self._square_weights = cases if pooling is None else pooling / pooling.mean()
        self.projection = Projection(covariates, strata, self.fitting_weights, indicators)
        self.n = labels.shape[1] if cases is None else float(cases.sum())
        self.df = self.n - self.projection.rank

        residuals = self.projection.residuals(labels)
        self._label_variance = sum_of_squares(residuals, cases).sum() / self.n
        contrasts = weighted(residuals, weights)
        squares = sum_of_squares(weighted(labels, weights), cases)
        whitening = _whitening(contrasts, cases, squares)
        self.contrasts = (np.abs(whitening) if len(labels) == 1 else whitening) @ contrasts
        self._counted_contrasts = weighted(self.contrasts, cases)
        self.df_classes = len(self.contrasts)

    def fit(self, x: Array, sizes: Array, is_nominal: bool, means: Array | None = None) -> Fit:
        """x has numeric features, or the indicators of one nominal feature's levels.

        ``sizes`` are their mean squares, beside which a residual may be mere rounding error.
        """
        residuals = self.projection.residuals(x, means)
        squares = sum_of_squares(residuals, self._square_weights)
        squares[squares <= _NO_RESIDUAL * self.n * sizes] = 0
        scores = residuals @ self._counted_contrasts.T
        if is_nominal:
            return self._of_levels(residuals, squares, scores, self.n * sizes)

        length = np.linalg.norm(scores, axis=1)
        with np.errstate(all="ignore"):
            explained = np.where(squares > 0, length**2 / squares, np.nan)
            explained[explained > _PERFECT_R2] = 1
            if self.df_classes == 1:
                contrasts = self.contrasts
                sign = np.sign(scores[:, 0])
            else:
                contrasts = np.nan_to_num(scores / length[:, None]) @ self.contrasts
                sign = np.ones(len(x))
        return Fit(residuals, contrasts, sign, squares, explained, squares / self.n, 1)

    def weight(self, variance: Array) -> Array:
        """The largest covariance with the label that a feature of this variance can have here."""
        return np.asarray(np.sqrt(variance * self._label_variance))

    @np.errstate(all="ignore")
    def quick_fit(self, x: Array, squares: Array, means: Array | None) -> tuple[Array, Array]:
        """A fit's ``explained`` and ``variance`` from sums alone; NaN where those would cancel.

        x is numeric, with these sums of ``squares``, and the rows have no weights or counts.
        """
        products = x @ self._directions().T  # One product reads x once.
        residual = squares - sum_of_squares(products[:, self.df_classes :])
        if self.strata is not None:
            means = self.strata.means(x) if means is None else means
            residual -= sum_of_squares(means, self.strata.sizes)
        residual[residual <= _CANCELLATION_LIMIT * squares] = np.nan
        return sum_of_squares(products[:, : self.df_classes]) / residual, residual / self.n

    @cached
    def _directions(self) -> Array:
        return np.vstack([self.contrasts, self.projection.directions()])

    def _of_levels(self, residuals: Array, squares: Array, scores: Array, totals: Array) -> Fit:
        """By canonical correlation. Without covariates, ``explained`` is Pearson's phi squared."""
        one: Any = np.ones(1)
        whitening = _whitening(residuals, self._square_weights, totals)
        if len(whitening) == 0:
            zero, no_scores = np.zeros(1), np.zeros((1, len(residuals)))
            return Fit(
                residuals[:1], self.contrasts[:1], one, zero, zero + np.nan, zero, 1, no_scores
            )
        left, correlations, right = np.linalg.svd(whitening @ scores, full_matrices=False)
        level_scores = left[:, :1].T @ whitening
        if right[0, 0] < 0:  # so that two classes have one contrast for every feature
            level_scores, right = -level_scores, -right
        return Fit(
            residuals=level_scores @ residuals,
            contrasts=right[:1] @ self.contrasts,
            sign=one,
            squares=one,
            explained=one * (correlations @ correlations),
            variance=one * squares.sum() / self.n,
            df_feature=len(whitening),
            level_scores=level_scores,
        )
