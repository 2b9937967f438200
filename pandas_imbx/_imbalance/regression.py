"""Least squares of many features on the classes, beyond covariates.

The covariates are partialled out of both the features and the labels (``Projection``), and the two
sets of residuals are then correlated (``Regression``), as the Frisch-Waugh-Lovell theorem allows.

Arrays here are (columns, rows). A *stratum* is a set of rows whose mean is taken out, as a fixed
effect. A *term* is a numeric covariate, or the indicator of one level of a nominal one. A
*contrast* is a combination of the labels' residuals, scaled to a length of 1. ``cases`` counts the
cases that each row stands for, and None means one each.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pandas_imbx._cache import Cache, cached
from pandas_imbx._numerics import Array, dot_products

# These guard the digits of float64, and are judgements. All four are shares of a sum of squares.
_NO_RESIDUAL = 1e-18  # Smaller residuals are rounding error.
_NO_EIGENVALUE = 1e-10  # So is a smaller eigenvalue, which has half the digits of residuals.
_CANCELLATION_LIMIT = 1e-6  # A smaller difference of two sums has lost too many digits.
_PERFECT_R2 = 1 - 1e-13  # A larger squared correlation is 1.

# From so many rows, a loop over the columns costs less than transposing them. A judgement.
_LOOP_FROM_ROWS = 10_000


def weighted(x: Array, weights: Array | None) -> Array:
    """``x`` times the weight of each row. Without weights it is ``x`` itself, and no copy."""
    return x if weights is None else x * weights


def sum_of_squares(x: Array, weights: Array | None = None) -> Array:
    """The weighted sum of squares along the last axis: (columns,) for a (columns, rows) ``x``."""
    return dot_products(weighted(x, weights), x)


class Sums:
    """Adds up the rows that share a code, such as those of one group, stratum or time.

    ``codes`` is (rows,), and runs from 0 without a gap. Each row is multiplied by its weight.
    ``sizes`` is (codes,): the rows that have each code, or the sum of their weights.
    """

    def __init__(self, codes: Array, weights: Array | None) -> None:
        from scipy.sparse import csc_array

        n = len(codes)
        entries = np.ones(n) if weights is None else weights
        starts = np.arange(n + 1, dtype=np.min_scalar_type(-n - 2))  # the narrowest signed type
        self.codes = codes
        self._matrix = csc_array((entries, codes.astype(starts.dtype), starts))
        if (codes[1:] >= codes[:-1]).all():  # Runs are summed twice as fast by row.
            self._matrix = self._matrix.tocsr()
        self.sizes = np.bincount(codes, weights)

    def __call__(self, x: Array) -> Array:
        """The (columns, codes) sums of a (columns, rows) ``x``."""
        if len(x) > 1 and x.shape[1] >= _LOOP_FROM_ROWS:
            return np.array([self._matrix @ column for column in x])
        return np.asarray((self._matrix @ x.T).T)

    def means(self, x: Array) -> Array:
        """The (columns, codes) means of a (columns, rows) ``x``."""
        return np.asarray(self(x) / self.sizes)

    def of_sparse(self, terms: Any) -> Any:
        """The sparse (terms, codes) sums of sparse (terms, rows)."""
        return terms @ self._matrix.T

    def means_of_sparse(self, terms: Any) -> Any:
        """The sparse (terms, codes) means of sparse (terms, rows)."""
        return self.of_sparse(terms).multiply(1 / self.sizes).tocsr()


def _whitening(x: Array, weights: Array | None, squares: Array) -> Array:
    """A (rank, columns) matrix whose product with ``x`` is orthonormal under the weights.

    ``squares`` is (columns,): the sums of squares before anything was partialled out. A direction
    that is only rounding error beside them is dropped.
    """
    return _whitening_of(weighted(x, weights) @ x.T, squares)


def _whitening_of(products: Array, squares: Array) -> Array:
    """The matrix of ``_whitening``, from the (columns, columns) cross-products."""
    scale = np.sqrt(np.where(squares > 0, squares, 1))
    values, vectors = np.linalg.eigh(products / np.outer(scale, scale))
    kept = values > _NO_EIGENVALUE
    return np.asarray((vectors[:, kept] / np.sqrt(values[kept])).T / scale)


class Slopes:
    """Least squares on sparse terms within strata. It never makes a dense array of the terms.

    ``terms`` is a sparse (terms, rows) matrix. Combinations of them that keep under ``least_share``
    of their variance within the strata are not fitted, and ``left_out`` has those. ``rank`` counts
    the combinations that are fitted.
    """

    def __init__(
        self, terms: Any, strata: Sums | None, weights: Array | None, least_share: float = 0.0
    ) -> None:
        row_weights = np.ones(terms.shape[1]) if weights is None else weights
        self._terms, self._weighted = terms, terms.multiply(row_weights).tocsr()

        # The terms' cross-products about their overall means, and about those of the strata.
        squares = (self._weighted @ terms.T).toarray()
        totals = self._weighted.sum(axis=1)
        overall = within = squares - np.outer(totals, totals) / row_weights.sum()
        if strata is not None:
            between = strata.means_of_sparse(terms) @ strata.of_sparse(terms).T
            within = squares - between.toarray()

        # A generalised eigenproblem gives uncorrelated combinations of the terms, and the share of
        # each one's variance that lies within the strata.
        whitening = _whitening_of(overall, squares.diagonal())
        shares, rotation = np.linalg.eigh(whitening @ within @ whitening.T)
        combinations = rotation.T @ whitening
        is_kept = shares > max(least_share, _NO_EIGENVALUE)
        self._whitening = combinations[is_kept] / np.sqrt(shares[is_kept, None])
        self.rank = len(self._whitening)
        self.left_out: Array = combinations[~is_kept]  # (combinations, terms)

    def coefficients(self, centred: Array) -> Array:
        """The (columns, terms) slopes of (columns, rows) values, centred in each stratum."""
        return np.asarray((self._weighted @ centred.T).T @ self._whitening.T @ self._whitening)

    def fitted(self, centred: Array) -> Array:
        """(columns, rows): the terms times their coefficients."""
        return np.ascontiguousarray((self._terms.T @ self.coefficients(centred).T).T)


class Projection:
    """Partials out a mean for each stratum, then any sparse ``indicators``, then the covariates.

    ``covariates`` is (covariates, rows), and ``indicators`` is (levels, rows). Without strata, the
    overall mean is taken out. ``rank`` counts the degrees of freedom that all this takes.
    """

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
        """What weighted least squares leaves of a (columns, rows) ``x``, in the same shape.

        ``means`` are its (columns, strata) means, if they are at hand.
        """
        x = self._without_levels(x, means)
        if len(self._basis):
            x -= (x @ self._weighted_basis.T) @ self._basis
        return x

    def directions(self) -> Array:
        """Orthonormal (directions, rows) that, with the strata, span all that is partialled out.

        This holds only if there are no weights or indicators.
        """
        if self._strata is not None:
            return self._basis
        return np.vstack([self._weights / np.sqrt(self._total), self._basis])

    def _without_levels(self, x: Array, means: Array | None = None) -> Array:
        """``x`` less the means of the strata, and less its fit on the indicators."""
        x = self._centred(x, means)
        if self._levels and len(x):
            x -= self._centred(self._levels.fitted(x))
        return x

    def _centred(self, x: Array, means: Array | None = None) -> Array:
        """``x`` less the mean of each row's stratum, or without strata less the overall mean."""
        if len(x) == 0:
            return x
        if self._strata is None:
            return np.asarray(x - (x @ self._weights)[:, None] / self._total)
        means = self._strata.means(x) if means is None else means
        by_row = means.take(self._strata.codes, axis=1)
        return np.asarray(np.subtract(x, by_row, out=by_row))


@dataclass(frozen=True)
class Fit:
    """How far some features follow the classes. An array is (features,) unless it says otherwise.

    A nominal feature is fitted alone. It becomes one numeric feature, by giving its levels the
    scores that correlate most with the classes.
    """

    residuals: Array  # (features, rows), beyond the covariates
    #: (features, rows): the contrast along which each feature differs most. If the classes have
    #: only one contrast, it is (1, rows) and serves every feature.
    contrasts: Array
    sign: Array  # of the product of those two
    squares: Array  # the residuals' sum of squares; 0 if the feature does not vary here
    #: The share of ``squares`` that the classes explain: a partial R squared, or NaN if ``squares``
    #: is 0. It is summed over a nominal feature's degrees of freedom.
    explained: Array
    variance: Array  # of the residuals, per row, in the feature's own units
    df_feature: int  # 1, or the number of a nominal feature's independent indicators
    level_scores: Array | None = None  # (1, indicators), only of a nominal feature

    def scored(self, x: Array) -> Array:
        """The (features, rows) features as numbers, from the ``x`` that was fitted."""
        return x if self.level_scores is None else np.asarray(self.level_scores @ x)


class Regression:
    """The labels beyond the covariates, against which any number of features can be fitted.

    Its rows may be the table's rows, or the means of its groups.

    Parameters
    ----------
    labels : (classes - 1, rows) array
        An indicator of each class but the first, or its mean in each group.
    covariates : (covariates, rows) array
    strata : Sums, optional
    indicators : sparse (levels, rows) matrix, optional
        The levels of nominal covariates.
    cases : (rows,) array, optional
    weights : (rows,) array, optional
        Survey weights. They make the variance a sandwich, as in ``moments.as_if_unweighted``.
    pooling : (rows,) array, optional
        For that variance, each squared weight over the mean of those in the row's class.

    Attributes
    ----------
    n : float
        The number of cases.
    df : float
        The degrees of freedom that the strata and covariates leave.
    df_classes : int
        Those of them that the classes take, which is the number of contrasts.
    contrasts : (df_classes, rows) array
    fitting_weights : (rows,) array or None
        The survey weights, or else the cases.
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

        # The contrasts are the labels' residuals, made orthonormal. A lone one keeps its sign.
        residuals = self.projection.residuals(labels)
        self._label_variance = sum_of_squares(residuals, cases).sum() / self.n
        contrasts = weighted(residuals, weights)
        squares = sum_of_squares(weighted(labels, weights), cases)
        whitening = _whitening(contrasts, cases, squares)
        self.contrasts = (np.abs(whitening) if len(labels) == 1 else whitening) @ contrasts
        self._counted_contrasts = weighted(self.contrasts, cases)
        self.df_classes = len(self.contrasts)

    def fit(self, x: Array, sizes: Array, is_nominal: bool, means: Array | None = None) -> Fit:
        """Regresses features on the classes, beyond the covariates.

        Parameters
        ----------
        x : (columns, rows) array
            Numeric features, or the indicators of one nominal feature's levels.
        sizes : (columns,) array
            Their mean squares, beside which a residual may be mere rounding error.
        is_nominal : bool
            Whether ``x`` has indicators.
        means : (columns, strata) array, optional
            The means of ``x`` in the strata, if they are at hand.
        """
        residuals = self.projection.residuals(x, means)
        squares = sum_of_squares(residuals, self._square_weights)
        squares[squares <= _NO_RESIDUAL * self.n * sizes] = 0
        scores = residuals @ self._counted_contrasts.T  # (columns, contrasts)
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
        return Fit(
            residuals=residuals,
            contrasts=contrasts,
            sign=sign,
            squares=squares,
            explained=explained,
            variance=squares / self.n,
            df_feature=1,
        )

    def weight(self, variance: Array) -> Array:
        """This regression's weight beside another, for features of this residual variance.

        It is the largest covariance with the label that such a feature can have here.
        """
        return np.asarray(np.sqrt(variance * self._label_variance))

    @np.errstate(all="ignore")
    def quick_fit(self, x: Array, squares: Array, means: Array | None) -> tuple[Array, Array]:
        """A fit's ``explained`` and ``variance`` from sums alone; NaN where those would cancel.

        ``x`` has numeric features whose sums of squares are ``squares``, and ``means`` is as in
        ``fit``. There may be no weights, counts or indicators.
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
        """(directions, rows): the contrasts, and then the directions that are partialled out."""
        return np.vstack([self.contrasts, self.projection.directions()])

    def _of_levels(self, residuals: Array, squares: Array, scores: Array, totals: Array) -> Fit:
        """The fit of one nominal feature, by its canonical correlations with the classes.

        The arguments are those of its indicators, and ``totals`` has their raw sums of squares.
        Without covariates, ``explained`` is Pearson's phi squared.
        """
        one: Any = np.ones(1)
        whitening = _whitening(residuals, self._square_weights, totals)
        if len(whitening) == 0:  # The covariates explain every level.
            zero = np.zeros(1)
            return Fit(
                residuals=residuals[:1],
                contrasts=self.contrasts[:1],
                sign=one,
                squares=zero,
                explained=zero + np.nan,
                variance=zero,
                df_feature=1,
                level_scores=np.zeros((1, len(residuals))),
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
