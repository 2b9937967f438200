"""Pearson's test and one-way ANOVA of many columns, from moments that merge across partitions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from pandas_imbx._imbalance import zhu
from pandas_imbx._numerics import CACHED_CELLS, Array, dot_products, membership

_MAX_OUTPUTS_UNDER_GIL = 500  # NumPy's threshold, in NPY_BEGIN_THREADS_THRESHOLDED
_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Moments:
    """Moments of ``(x - origin) / scale`` over the finite cells of each column.

    The origin keeps a large offset out of the sums, and the scale, a power of two, keeps their
    powers in range. Neither changes a correlation or an F statistic.
    """

    count: Array  # (classes, columns)
    mean: Array  # (classes, columns); 0 where the count is
    within: Array  # squared deviations from the class means, summed over all classes
    third: Array  # cubed deviations from the grand mean, summed; NaN unless asked for
    fourth: Array  # the same for their fourth powers
    origin: Array
    scale: Array

    @property
    def n(self) -> Array:
        return np.asarray(self.count.sum(axis=0))

    @property
    def grand_mean(self) -> Array:
        return _ratio((self.count * self.mean).sum(axis=0), self.n)

    @property
    def between(self) -> Array:
        return np.asarray((self.count * (self.mean - self.grand_mean) ** 2).sum(axis=0))

    def spread_and_size(self) -> tuple[Array, Array]:
        """The standard deviation and the absolute mean, in the columns' own units."""
        deviation = np.sqrt(_ratio(self.within + self.between, self.n))
        return deviation * self.scale, np.abs(
            self.origin / self.scale + self.grand_mean
        ) * self.scale

    def shape(self) -> tuple[Array, Array]:
        """The skewness and the excess kurtosis."""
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
        return Moments(count, mean, within, third, fourth, origin, scale)

    def rebase(self, origin: Array, scale: Array) -> "Moments":
        factor = self.scale / scale
        mean = self.mean * factor + (self.origin / scale - origin / scale)
        mean = np.where(self.count > 0, mean, 0.0)
        square = factor**2
        powers = self.within * square, self.third * square * factor, self.fourth * square**2
        return Moments(self.count, mean, *powers, origin, scale)

    def _powers_about(self, centre: Array) -> tuple[Array, Array]:
        squares = self.within + self.between
        return _shifted(self.grand_mean - centre, self.n, 0, squares, self.third, self.fourth)


def _shifted(
    shift: Array, n: Array, total: Array | int, squares: Array, cubes: Array, fourth_powers: Array
) -> tuple[Array, Array]:
    """From the sums of the powers of x, those of the third and fourth powers of ``x + shift``."""
    third = cubes + shift * (3 * squares + shift * (3 * total + shift * n))
    rest = 4 * cubes + shift * (6 * squares + shift * (4 * total + shift * n))
    return third, fourth_powers + shift * rest


def _within(moments: Moments) -> Array:
    """The within-class sum of squares, with what is only rounding of the means set to zero."""
    return np.where(moments.within > 1e-30 * moments.between, moments.within, 0.0)


def pearson(moments: Moments, negative: int, positive: int) -> tuple[Array, Array]:
    """t and the two-sided p-value of each column against a label of two classes."""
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
    """F and its p-value for each column, over the classes in which it has values."""
    from scipy.special import fdtrc

    classes = (moments.count > 0).sum(axis=0)
    df_between, df_within = classes - 1, moments.n - classes
    with np.errstate(all="ignore"):
        f = (moments.between / df_between) / (_within(moments) / df_within)
    return f, fdtrc(df_between, df_within, f)


def correlation_ratio(moments: Moments) -> Array:
    """Of two classes, the absolute r."""
    with np.errstate(all="ignore"):
        return np.asarray(np.sqrt(moments.between / (moments.between + _within(moments))))


def as_if_unweighted(seen: Moments, population: Moments, design: Moments, sizes: Array) -> Moments:
    """Moments of the rows seen, on which the usual tests give the weighted score test.

    That holds the population's class means against their sandwich variance under no difference.
    ``design`` is weighted by the squared weights over their mean in each class. So the variance is
    pooled over the classes, as it must be if a class is small. ``sizes`` are the classes' effective
    ones. With equal weights in each class, the tests are the usual ones.
    """
    design = design.rebase(population.origin, population.scale)
    with np.errstate(all="ignore"):
        centre = (sizes * population.mean).sum(axis=0) / sizes.sum(axis=0)
        between = (sizes * (population.mean - centre) ** 2).sum(axis=0)
        total = design.within + (design.count * (design.mean - centre) ** 2).sum(axis=0)
        explained = np.minimum(between / (total * seen.n / design.n), 1)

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
    return Moments(count, mean, within, third, fourth, np.zeros_like(n), np.ones_like(n))


def moments_of_block(
    x: Array,
    y: Array,
    n_classes: int,
    shapes: bool,
    weights: Array | None = None,
    visit: Callable[[Array], None] | None = None,
) -> list[Moments]:
    """The moments of a (rows, columns) block, in one pass for all but ill-conditioned columns.

    There is one result for each row of ``weights``, or one in all. ``shapes`` asks for the third
    and fourth moments too. ``visit`` is shown each few rows while they are in the cache.
    """
    with np.errstate(all="ignore"):
        origin = large_offset(x)
        by_weighting: list[Moments] = []
        sums = _power_sums(x, origin, y, n_classes, shapes, weights, visit)
        for count, total, squares, *higher in sums:
            mean = _ratio(total, count)
            n = count.sum(axis=0)
            within = squares - (total * mean).sum(axis=0)
            centre = _ratio(total.sum(axis=0), n)
            if shapes:
                higher = [*_shifted(-centre, n, n * centre, squares, *higher)]
            third, fourth = higher
            scale = np.ones_like(origin)
            moments = Moments(count, mean, within, third, fourth, origin.copy(), scale)

            # Redo a column if the subtraction cost four digits, or its powers could overflow.
            unsafe = ~((within > 1e-4 * squares) & (squares > 1e-120) & (squares < 1e120))
            if unsafe.any():
                own = None if weights is None else weights[[len(by_weighting)]]
                careful = _in_two_passes(x[:, unsafe], y, n_classes, shapes, own)
                for field in fields(Moments):
                    getattr(moments, field.name)[..., unsafe] = getattr(careful, field.name)
            by_weighting.append(moments)
    return by_weighting


def large_offset(x: Array) -> Array:
    """For each column, a value of its own if it lies far from 0 beside its spread; else 0."""
    low, high = _range(x[:: len(x) // 8 + 1])
    return np.where(np.isfinite(low) & (np.abs(low) > 8 * (high - low)), low, 0.0)


def _in_two_passes(
    x: Array, y: Array, n_classes: int, shapes: bool, weights: Array | None
) -> Moments:
    x = x.astype(float)
    x[np.isinf(x)] = np.nan
    low, high = _range(x)
    origin = np.where(np.isfinite(low), low, 0.0)
    size = np.maximum(np.maximum(-low, high), _TINY)
    scale = np.ldexp(0.5, np.frexp(size)[1])
    x /= scale
    x -= origin / scale

    def sums_about(centre: Array, shapes: bool) -> _Sums:
        return _power_sums(x, centre, y, n_classes, shapes, weights)[0]

    zero = np.zeros_like(origin)
    count, total, *_ = sums_about(zero, False)
    mean, centre = _ratio(total, count), _ratio(total.sum(axis=0), count.sum(axis=0))
    *_, third, fourth = sums_about(centre, True) if shapes else [zero + np.nan] * 2
    x -= mean[y]
    _, residue, squares, *_ = sums_about(zero, False)
    correction = _ratio(residue, count)
    within = np.maximum(squares - (residue * correction).sum(axis=0), 0)
    return Moments(count, mean + correction, within, third, fourth, origin, scale)


class _Sums(NamedTuple):
    sizes: Array  # by class
    totals: Array  # by class
    squares: Array
    cubes: Array
    fourth_powers: Array


def _power_sums(
    x: Array,
    origin: Array,
    y: Array,
    n_classes: int,
    shapes: bool,
    weights: Array | None,
    visit: Callable[[Array], None] | None = None,
) -> list[_Sums]:
    """Of the finite ``x - origin``, for each weighting."""
    (n_rows, n_columns) = x.shape
    n_weightings = 1 if weights is None else len(weights)
    needs_copies = shapes or weights is not None
    n_cells = CACHED_CELLS // min(n_weightings, 2) if needs_copies else 2 * CACHED_CELLS
    height = max(n_cells // max(n_columns, 1), n_classes)
    count, total = np.zeros((2, n_weightings * n_classes, n_columns))
    squares = np.zeros((n_weightings, n_columns))
    cubes, fourth_powers = np.full((2, *squares.shape), 0.0 if shapes else np.nan)
    buffer = np.empty_like(x[:height], dtype=float)
    scratch = np.empty_like(buffer if needs_copies else buffer[:0])
    has_gaps = False
    is_ready = x.dtype == float and not origin.any()
    for start in range(0, n_rows, height):
        tile = x[start : start + height]
        own = None if weights is None else weights[:, start : start + height]
        members = membership(y[start : start + height], n_classes, own)
        d = tile if is_ready else np.subtract(tile, origin, out=buffer[: len(tile)], dtype=float)
        if not has_gaps:
            tile_squares = _squares(d, own, scratch)
            has_gaps = not np.isfinite(tile_squares).all()
        if has_gaps:
            finite = np.isfinite(tile)
            # Multiplying the bits zeroes the NaNs without the branch that a mask would take.
            bits = np.multiply(d.view(np.int64), finite, out=buffer[: len(tile)].view(np.int64))
            d = bits.view(float)
            count += members @ finite.astype(float)
            tile_squares = _squares(d, own, scratch)
        else:
            count += members.sum(axis=1)[:, None]
        total += _sums_of_two(members, d) if members.shape[0] == 2 else members @ d
        squares += tile_squares
        if visit:
            visit(tile)
        if shapes:
            squared = np.square(d, out=scratch[: len(d)])
            cubes += _sums_of_products(squared, d, own)
            fourth_powers += _sums_of_products(squared, squared, own)
    by_class = (sums.reshape(n_weightings, n_classes, n_columns) for sums in (count, total))
    return [_Sums(*sums) for sums in zip(*by_class, squares, cubes, fourth_powers, strict=True)]


def _squares(tile: Array, weights: Array | None, scratch: Array) -> Any:
    """Each column's sum of squares."""
    if weights is not None:
        return weights @ np.square(tile, out=scratch[: len(tile)])
    n_rows, n_columns = tile.shape
    n_blocks = _MAX_OUTPUTS_UNDER_GIL // max(n_columns, 1) + 1  # as in _sums_of_two
    end = n_rows - n_rows % n_blocks
    if tile.strides[0] != tile.itemsize or end == 0:
        return np.einsum("ij,ij->j", tile, tile)
    blocks = tile[:end].T.reshape(n_columns, n_blocks, -1)  # Dot products are twice as fast.
    return dot_products(blocks, blocks).sum(axis=1) + np.square(tile[end:]).sum(axis=0)


def _sums_of_products(a: Array, b: Array, weights: Array | None) -> Any:
    return np.einsum("ij,ij->j", a, b) if weights is None else weights @ (a * b)


def _sums_of_two(members: Array, tile: Array) -> Array:
    """``members @ tile`` for two classes, in a form that lets other threads run.

    A matrix product first repacks the tile, which can cost more than reading it once for each
    class. The rows are cut into blocks, so that there are enough outputs to release the GIL.
    """
    n_rows, n_columns = tile.shape
    n_blocks = _MAX_OUTPUTS_UNDER_GIL // (2 * max(n_columns, 1)) + 1
    height = n_rows // n_blocks
    end = n_blocks * height
    blocks = tile[:end].reshape(n_blocks, height, n_columns)
    weights = members[:, :end].reshape(2, n_blocks, 1, height)
    return np.asarray((weights @ blocks).sum(axis=(1, 2)) + members[:, end:] @ tile[end:])


def _range(x: Array) -> tuple[Array, Array]:
    """The least and greatest value of each column, NaN aside."""
    low = np.fmin.reduce(x, axis=0, dtype=float, initial=np.inf)
    return low, np.fmax.reduce(x, axis=0, dtype=float, initial=-np.inf)


def _ratio(total: Array, count: Array) -> Array:
    return np.asarray(total / np.where(count > 0, count, 1))
