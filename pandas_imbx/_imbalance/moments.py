"""Pearson's test and one-way ANOVA of many columns, from moments that merge across partitions.

A *block* is a (rows, columns) array of values, in which NaN and infinity are missing. It is read a
*tile* at a time: as many rows as stay in the processor's cache. A *weighting* is one way to weigh
the rows, and one pass can take the moments under several.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from pandas_imbx._imbalance import zhu
from pandas_imbx._numerics import CACHED_ELEMENTS, Array, dot_products, membership

# NumPy holds the GIL through a product with up to so many outputs: NPY_BEGIN_THREADS_THRESHOLDED.
_MAX_OUTPUTS_UNDER_GIL = 500
# On a whole tile OpenBLAS would start threads that compete with ours: see benchmarks/speed.py.
_MIN_RUNS = 2
_TINY = np.finfo(float).tiny

# These guard the digits of float64, and are judgements.
_ROUNDING_OF_MEANS = 1e-30  # A within-class sum of squares under this share of the between is 0.
_CANCELLATION_LIMIT = 1e-4  # of a sum of squares: a smaller difference has lost four digits
_MIN_SAFE_SQUARES = 1e-120  # Under this sum of squares, fourth powers could underflow.
_MAX_SAFE_SQUARES = 1e120  # Over this one, they could overflow.
_OFFSET_ROWS = 8  # the most rows that ``large_offset`` looks at
_OFFSET_RANGES = 8  # An offset is large if it is over so many times the range of those rows.


@dataclass(frozen=True)
class Moments:
    """Moments of ``(x - origin) / scale`` over the finite cells of each column.

    The origin keeps a large offset out of the sums, and the scale, a power of two, keeps their
    powers in range. Neither changes a correlation or an F statistic. An array is
    (columns,) unless it says otherwise.
    """

    count: Array  # (classes, columns): the finite cells, or the sum of their weights
    mean: Array  # (classes, columns); 0 where the count is 0
    within: Array  # squared deviations from the class means, summed over all classes
    third: Array  # cubed deviations from the grand mean, summed; NaN unless asked for
    fourth: Array  # the same for their fourth powers
    origin: Array
    scale: Array

    @property
    def n(self) -> Array:
        """The count over all the classes."""
        return np.asarray(self.count.sum(axis=0))

    @property
    def grand_mean(self) -> Array:
        """The mean over all the classes."""
        return _ratio((self.count * self.mean).sum(axis=0), self.n)

    @property
    def between(self) -> Array:
        """The between-class sum of squares."""
        return np.asarray((self.count * (self.mean - self.grand_mean) ** 2).sum(axis=0))

    def spread_and_size(self) -> tuple[Array, Array]:
        """The standard deviation and the absolute mean, in the columns' own units."""
        deviation = np.sqrt(_ratio(self.within + self.between, self.n))
        size = np.abs(self.origin / self.scale + self.grand_mean)
        return deviation * self.scale, size * self.scale

    def shape(self) -> tuple[Array, Array]:
        """The skewness and the excess kurtosis of each column, over all the classes together."""
        n = self.n
        with np.errstate(all="ignore"):
            variance = (self.within + self.between) / n
            return self.third / n / variance**1.5, self.fourth / n / variance**2 - 3

    def merge(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows, by the updates of Chan et al. and of Pebay."""
        origin = np.where(self.n > 0, self.origin, other.origin)
        scale = np.maximum(self.scale, other.scale)
        a, b = self.rebase(origin, scale), other.rebase(origin, scale)
        count = a.count + b.count
        step = b.mean - a.mean
        share = _ratio(b.count, count)
        within = a.within + b.within + (step**2 * a.count * share).sum(axis=0)
        mean = a.mean + step * share
        centre = _ratio((count * mean).sum(axis=0), count.sum(axis=0))
        third, fourth = np.add(a._powers_about(centre), b._powers_about(centre))
        return Moments(
            count=count,
            mean=mean,
            within=within,
            third=third,
            fourth=fourth,
            origin=origin,
            scale=scale,
        )

    def rebase(self, origin: Array, scale: Array) -> "Moments":
        """The moments of the same cells, about another origin and on another scale."""
        factor = self.scale / scale
        mean = self.mean * factor + (self.origin / scale - origin / scale)
        mean = np.where(self.count > 0, mean, 0.0)
        square = factor**2
        return Moments(
            count=self.count,
            mean=mean,
            within=self.within * square,
            third=self.third * square * factor,
            fourth=self.fourth * square**2,
            origin=origin,
            scale=scale,
        )

    def _powers_about(self, centre: Array) -> tuple[Array, Array]:
        """The sums of the third and fourth powers of the deviations from ``centre``."""
        squares = self.within + self.between
        return _shifted(
            shift=self.grand_mean - centre,
            n=self.n,
            total=0,
            squares=squares,
            cubes=self.third,
            fourth_powers=self.fourth,
        )


def _shifted(
    shift: Array, n: Array, total: Array | int, squares: Array, cubes: Array, fourth_powers: Array
) -> tuple[Array, Array]:
    """The sums of the third and fourth powers of ``x + shift``, by the binomial theorem.

    The other arguments are the sums of the powers of x, from the zeroth to the fourth.
    """
    third = cubes + shift * (3 * squares + shift * (3 * total + shift * n))
    rest = 4 * cubes + shift * (6 * squares + shift * (4 * total + shift * n))
    return third, fourth_powers + shift * rest


def _within(moments: Moments) -> Array:
    """The within-class sum of squares, with what is only rounding of the means set to zero."""
    return np.where(moments.within > _ROUNDING_OF_MEANS * moments.between, moments.within, 0.0)


def pearson(moments: Moments, negative: int, positive: int) -> tuple[Array, Array]:
    """Student's t and the two-sided p-value of each column's correlation with two classes.

    ``negative`` and ``positive`` are their codes. t is positive if the latter has the higher mean.
    """
    sign = np.sign(moments.mean[positive] - moments.mean[negative])
    between = moments.between
    within = _within(moments)
    df = moments.n - 2
    with np.errstate(all="ignore"):
        # This is Zhu's Equation 2, with 1 - r**2 as within / (between + within): taking r**2 from
        # 1 would lose its digits as r nears 1.
        t = sign * np.sqrt(df * between / within)
    return t, zhu.pvalues(t, moments.n)


def anova(moments: Moments) -> tuple[Array, Array]:
    """One-way ANOVA: each column's F and p-value, over the classes in which it has values."""
    from scipy.special import fdtrc

    classes = (moments.count > 0).sum(axis=0)
    df_between, df_within = classes - 1, moments.n - classes
    with np.errstate(all="ignore"):
        f = (moments.between / df_between) / (_within(moments) / df_within)
    return f, fdtrc(df_between, df_within, f)


def correlation_ratio(moments: Moments) -> Array:
    """Each column's eta: the root of the share of its variance that lies between the classes.

    With two classes it is the absolute value of Pearson's r.
    """
    with np.errstate(all="ignore"):
        return np.asarray(np.sqrt(moments.between / (moments.between + _within(moments))))


def as_if_unweighted(seen: Moments, population: Moments, design: Moments, sizes: Array) -> Moments:
    """Made-up moments on which ``pearson`` and ``anova`` give the survey-weighted score test.

    That test holds the population's class means against their sandwich variance under no
    difference. The variance is pooled over the classes, as it must be if a class is small. With
    equal weights in each class, the tests are the usual ones.

    Parameters
    ----------
    seen : Moments
        With each row counted once.
    population : Moments
        With each row counted by its weight.
    design : Moments
        With each row counted by its squared weight, over the mean of those in its class.
    sizes : (classes, columns) array
        The effective sample sizes.
    """
    design = design.rebase(population.origin, population.scale)
    with np.errstate(all="ignore"):
        # The share of the variance that the classes explain, by the score test.
        centre = (sizes * population.mean).sum(axis=0) / sizes.sum(axis=0)
        between = (sizes * (population.mean - centre) ** 2).sum(axis=0)
        total = design.within + (design.count * (design.mean - centre) ** 2).sum(axis=0)
        explained = np.minimum(between / (total * seen.n / design.n), 1)

        # Give the rows seen the within-class sum of squares at which they explain that share.
        equivalent = replace(population, count=seen.count)
        total = np.where(explained > 0, equivalent.between / explained, 1)
        return replace(equivalent, within=total * (1 - explained))


def side_by_side(blocks: Sequence[Moments]) -> Moments:
    """The moments of several blocks of columns over the same rows."""
    names = [field.name for field in fields(Moments)]
    return Moments(*(np.concatenate([getattr(b, name) for b in blocks], axis=-1) for name in names))


def moments_of_indicators(zeros: Array, ones: Array) -> Moments:
    """The moments of 0/1 columns, from the (classes, columns) counts of each value."""
    count = (zeros + ones).astype(float)
    mean = _ratio(ones, count)
    n = count.sum(axis=0)
    share = _ratio(ones.sum(axis=0), n)
    within = (ones * (1 - mean)).sum(axis=0)
    third = n * share * (1 - share) * (1 - 2 * share)
    fourth = n * share * (1 - share) * (1 - 3 * share * (1 - share))
    return Moments(
        count=count,
        mean=mean,
        within=within,
        third=third,
        fourth=fourth,
        origin=np.zeros_like(n),
        scale=np.ones_like(n),
    )


def moments_of_block(
    x: Array,
    y: Array,
    n_classes: int,
    shapes: bool,
    weights: Array | None = None,
    visit: Callable[[Array], None] | None = None,
) -> list[Moments]:
    """The moments of a block, in one pass for all but ill-conditioned columns.

    Parameters
    ----------
    x : (rows, columns) array
    y : (rows,) array
        Class codes, under ``n_classes``.
    n_classes : int
    shapes : bool
        Whether to take the third and fourth moments too.
    weights : (weightings, rows) array, optional
    visit : callable, optional
        It is shown each tile of ``x`` while that is in the cache.

    Returns
    -------
    list of Moments
        One for each weighting, or one in all without weights.
    """
    with np.errstate(all="ignore"):
        origin = large_offset(x)
        by_weighting: list[Moments] = []
        sums = _power_sums(x, origin, y, n_classes, shapes=shapes, weights=weights, visit=visit)
        for weighting, (count, total, squares, third, fourth) in enumerate(sums):
            mean = _ratio(total, count)
            n = count.sum(axis=0)
            within = squares - (total * mean).sum(axis=0)
            centre = _ratio(total.sum(axis=0), n)
            if shapes:  # Move these sums from the origin to the grand mean.
                third, fourth = _shifted(
                    shift=-centre,
                    n=n,
                    total=n * centre,
                    squares=squares,
                    cubes=third,
                    fourth_powers=fourth,
                )
            moments = Moments(
                count=count,
                mean=mean,
                within=within,
                third=third,
                fourth=fourth,
                origin=origin.copy(),
                scale=np.ones_like(origin),
            )

            # Redo a column if the subtraction cost too many digits, or its powers could overflow.
            kept_digits = within > _CANCELLATION_LIMIT * squares
            in_range = (squares > _MIN_SAFE_SQUARES) & (squares < _MAX_SAFE_SQUARES)
            unsafe = ~(kept_digits & in_range)
            if unsafe.any():
                row_weights = None if weights is None else weights[[weighting]]
                careful = _in_two_passes(
                    x[:, unsafe], y, n_classes, shapes=shapes, weights=row_weights
                )
                for field in fields(Moments):
                    getattr(moments, field.name)[..., unsafe] = getattr(careful, field.name)
            by_weighting.append(moments)
    return by_weighting


def large_offset(x: Array) -> Array:
    """(columns,): what to subtract from each column of a block, so that its squares keep digits.

    That is one of its values if it lies far from 0 beside its spread, and otherwise 0. A few evenly
    spaced rows decide.
    """
    low, high = _range(x[:: len(x) // _OFFSET_ROWS + 1])
    return np.where(np.isfinite(low) & (np.abs(low) > _OFFSET_RANGES * (high - low)), low, 0.0)


def _in_two_passes(
    x: Array, y: Array, n_classes: int, shapes: bool, weights: Array | None
) -> Moments:
    """The moments of ill-conditioned columns in one weighting, by the corrected two-pass method.

    The columns are first scaled, so that no power overflows. The arguments are as in
    ``moments_of_block``.
    """
    x = x.astype(float)
    x[np.isinf(x)] = np.nan
    low, high = _range(x)
    origin = np.where(np.isfinite(low), low, 0.0)
    size = np.maximum(np.maximum(-low, high), _TINY)
    scale = np.ldexp(0.5, np.frexp(size)[1])  # a power of two, so that dividing is exact
    x /= scale
    x -= origin / scale

    def sums_about(centre: Array, shapes: bool) -> _Sums:
        return _power_sums(x, centre, y, n_classes, shapes=shapes, weights=weights)[0]

    zero = np.zeros_like(origin)
    count, total, *_ = sums_about(zero, shapes=False)
    mean, centre = _ratio(total, count), _ratio(total.sum(axis=0), count.sum(axis=0))
    if shapes:
        *_, third, fourth = sums_about(centre, shapes=True)
    else:
        third = fourth = zero + np.nan

    # The deviations from the class means would sum to 0 but for rounding. Their sum corrects it.
    x -= mean[y]
    _, residue, squares, *_ = sums_about(zero, shapes=False)
    correction = _ratio(residue, count)
    within = np.maximum(squares - (residue * correction).sum(axis=0), 0)
    return Moments(
        count=count,
        mean=mean + correction,
        within=within,
        third=third,
        fourth=fourth,
        origin=origin,
        scale=scale,
    )


class _Sums(NamedTuple):
    """The sums of the zeroth to fourth powers of each column's finite cells, in one weighting."""

    sizes: Array  # (classes, columns)
    totals: Array  # (classes, columns)
    squares: Array  # (columns,)
    cubes: Array  # (columns,); NaN unless asked for
    fourth_powers: Array  # likewise


def _power_sums(
    x: Array,
    origin: Array,
    y: Array,
    n_classes: int,
    shapes: bool,
    weights: Array | None,
    visit: Callable[[Array], None] | None = None,
) -> list[_Sums]:
    """The sums of the powers of ``x - origin``, for each weighting, taken a tile at a time.

    ``origin`` is (columns,). The other arguments are as in ``moments_of_block``.
    """
    (n_rows, n_columns) = x.shape
    n_weightings = 1 if weights is None else len(weights)
    needs_copies = shapes or weights is not None
    # A tile is smaller where its copies must share the cache with it.
    n_elements = CACHED_ELEMENTS // min(n_weightings, 2) if needs_copies else 2 * CACHED_ELEMENTS
    height = max(n_elements // max(n_columns, 1), n_classes)
    count, total = np.zeros((2, n_weightings * n_classes, n_columns))
    squares = np.zeros((n_weightings, n_columns))
    cubes, fourth_powers = np.full((2, *squares.shape), 0.0 if shapes else np.nan)
    buffer = np.empty_like(x[:height], dtype=float)
    scratch = np.empty_like(buffer if needs_copies else buffer[:0])
    has_gaps = False  # Missing cells are sought only once a sum of squares has shown one.
    is_ready = x.dtype == float and not origin.any()  # so a tile needs no conversion
    for start in range(0, n_rows, height):
        tile = x[start : start + height]
        tile_weights = None if weights is None else weights[:, start : start + height]
        members = membership(y[start : start + height], n_classes, tile_weights)
        if is_ready:
            deviations = tile
        else:
            deviations = np.subtract(tile, origin, out=buffer[: len(tile)], dtype=float)
        if not has_gaps:
            tile_squares = _squares(deviations, tile_weights, scratch)
            has_gaps = not np.isfinite(tile_squares).all()
        if has_gaps:
            finite = np.isfinite(tile)
            # Multiplying the bits zeroes the NaNs without the branch that a mask would take.
            bits = np.multiply(
                deviations.view(np.int64), finite, out=buffer[: len(tile)].view(np.int64)
            )
            deviations = bits.view(float)
            count += members @ finite.astype(float)
            tile_squares = _squares(deviations, tile_weights, scratch)
        else:
            count += members.sum(axis=1)[:, None]
        total += (
            _sums_of_two(members, deviations) if members.shape[0] == 2 else members @ deviations
        )
        squares += tile_squares
        if visit:
            visit(tile)
        if shapes:
            squared = np.square(deviations, out=scratch[: len(deviations)])
            cubes += _sums_of_products(squared, deviations, tile_weights)
            fourth_powers += _sums_of_products(squared, squared, tile_weights)
    by_class = (sums.reshape(n_weightings, n_classes, n_columns) for sums in (count, total))
    return [_Sums(*sums) for sums in zip(*by_class, squares, cubes, fourth_powers, strict=True)]


def _squares(tile: Array, weights: Array | None, scratch: Array) -> Any:
    """Each column's sum of squares: (columns,), or with weights (weightings, columns).

    ``scratch`` is space for the squares, and is overwritten.
    """
    if weights is not None:
        return weights @ np.square(tile, out=scratch[: len(tile)])
    n_rows, n_columns = tile.shape
    n_runs = _MAX_OUTPUTS_UNDER_GIL // max(n_columns, 1) + 1  # enough to release the GIL
    end = n_rows - n_rows % n_runs
    is_stored_by_column = tile.strides[0] == tile.itemsize
    if not is_stored_by_column or end == 0:
        return np.einsum("ij,ij->j", tile, tile)
    runs = tile[:end].T.reshape(n_columns, n_runs, -1)  # Dot products are twice as fast.
    return dot_products(runs, runs).sum(axis=1) + np.square(tile[end:]).sum(axis=0)


def _sums_of_products(a: Array, b: Array, weights: Array | None) -> Any:
    """Each column's sum of ``a * b``: (columns,), or with weights (weightings, columns)."""
    return np.einsum("ij,ij->j", a, b) if weights is None else weights @ (a * b)


def _sums_of_two(members: Array, tile: Array) -> Array:
    """``members @ tile`` for two classes, in a form that lets other threads run.

    A matrix product first repacks the tile, which can cost more than reading it once for each
    class. The rows are cut into runs, so that there are enough outputs to release the GIL.
    """
    n_rows, n_columns = tile.shape
    n_runs = max(_MAX_OUTPUTS_UNDER_GIL // (2 * max(n_columns, 1)) + 1, _MIN_RUNS)
    height = n_rows // n_runs
    end = n_runs * height
    runs = tile[:end].reshape(n_runs, height, n_columns)
    weights = members[:, :end].reshape(2, n_runs, 1, height)
    return np.asarray((weights @ runs).sum(axis=(1, 2)) + members[:, end:] @ tile[end:])


def _range(x: Array) -> tuple[Array, Array]:
    """The least and greatest value of each column, NaN aside."""
    low = np.fmin.reduce(x, axis=0, dtype=float, initial=np.inf)
    return low, np.fmax.reduce(x, axis=0, dtype=float, initial=-np.inf)


def _ratio(total: Array, count: Array) -> Array:
    """``total / count``, where an empty sum over a count of 0 gives 0."""
    return np.asarray(total / np.where(count > 0, count, 1))
