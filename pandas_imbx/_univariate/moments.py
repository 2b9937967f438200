"""Per-class moments of many columns, which merge across chunks and partitions."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from pandas_imbx._typing import Array

_TILE_CELLS = 2**18  # A tile stays in the processor's cache.
_MOST_DENSE_CLASSES = 16
_MOST_OUTPUTS_UNDER_GIL = 500  # NumPy's threshold, in NPY_BEGIN_THREADS_THRESHOLDED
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

    def merge(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows, by the updates of Chan et al. and of Pebay."""
        origin = np.where(self.n > 0, self.origin, other.origin)
        scale = np.maximum(self.scale, other.scale)
        a, b = self.rebase(origin, scale), other.rebase(origin, scale)
        count = a.count + b.count
        step, share = b.mean - a.mean, _ratio(b.count, count)
        within = a.within + b.within + (step**2 * a.count * share).sum(axis=0)
        mean = a.mean + step * share
        centre = _ratio((count * mean).sum(axis=0), count.sum(axis=0))
        third = a._cubes_about(centre) + b._cubes_about(centre)
        return Moments(count, mean, within, third, origin, scale)

    def rebase(self, origin: Array, scale: Array) -> "Moments":
        factor = self.scale / scale
        mean = self.mean * factor + (self.origin / scale - origin / scale)
        mean = np.where(self.count > 0, mean, 0.0)
        within, third = self.within * factor**2, self.third * factor**3
        return Moments(self.count, mean, within, third, origin, scale)

    def _cubes_about(self, centre: Array) -> Array:
        shift = self.grand_mean - centre
        return np.asarray(
            self.third + shift * (3 * (self.within + self.between) + self.n * shift**2)
        )


def side_by_side(blocks: Sequence[Moments]) -> Moments:
    """The moments of several blocks of columns over the same rows."""
    names = [field.name for field in fields(Moments)]
    return Moments(*(np.concatenate([getattr(b, name) for b in blocks], axis=-1) for name in names))


def of_indicators(zeros: Array, ones: Array) -> Moments:
    """The moments of 0/1 columns, from the (classes, columns) counts of each value."""
    count = (zeros + ones).astype(float)
    mean, n = _ratio(ones, count), count.sum(axis=0)
    share = _ratio(ones.sum(axis=0), n)
    within, third = (ones * (1 - mean)).sum(axis=0), n * share * (1 - share) * (1 - 2 * share)
    return Moments(count, mean, within, third, np.zeros_like(n), np.ones_like(n))


def of_block(
    x: Array, y: Array, n_classes: int, skewness: bool, weights: Array | None = None
) -> list[Moments]:
    """The moments of a (rows, columns) block, in one pass for all but ill-conditioned columns.

    There is one result for each row of ``weights``, or one in all.
    """
    with np.errstate(all="ignore"):
        low, high = _range(x[:: len(x) // 8 + 1])
        origin = np.where(np.isfinite(low) & (np.abs(low) > 8 * (high - low)), low, 0.0)
        by_weighting: list[Moments] = []
        for count, total, squares, cubes in _power_sums(x, origin, y, n_classes, skewness, weights):
            mean, n = _ratio(total, count), count.sum(axis=0)
            within = squares - (total * mean).sum(axis=0)
            centre = _ratio(total.sum(axis=0), n)
            third = cubes - centre * (3 * squares - 2 * n * centre**2)
            moments = Moments(count, mean, within, third, origin.copy(), np.ones_like(origin))

            # Redo a column if the subtraction cost four digits, or its cubes could leave the range.
            unsafe = ~((within > 1e-4 * squares) & (squares > 1e-120) & (squares < 1e120))
            if unsafe.any():
                own = None if weights is None else weights[[len(by_weighting)]]
                careful = _in_two_passes(x[:, unsafe], y, n_classes, skewness, own)
                for field in fields(Moments):
                    getattr(moments, field.name)[..., unsafe] = getattr(careful, field.name)
            by_weighting.append(moments)
    return by_weighting


def _in_two_passes(
    x: Array, y: Array, n_classes: int, skewness: bool, weights: Array | None
) -> Moments:
    x = x.astype(float)
    x[np.isinf(x)] = np.nan
    low, high = _range(x)
    origin = np.where(np.isfinite(low), low, 0.0)
    size = np.maximum(np.maximum(-low, high), _TINY)
    scale = np.ldexp(0.5, np.frexp(size)[1])
    x /= scale
    x -= origin / scale

    def sums_about(centre: Array, skewness: bool) -> _Sums:
        return _power_sums(x, centre, y, n_classes, skewness, weights)[0]

    zero = np.zeros_like(origin)
    count, total, _, _ = sums_about(zero, False)
    mean, centre = _ratio(total, count), _ratio(total.sum(axis=0), count.sum(axis=0))
    third = sums_about(centre, True).cubes if skewness else zero + np.nan
    x -= mean[y]
    _, residue, squares, _ = sums_about(zero, False)
    correction = _ratio(residue, count)
    within = np.maximum(squares - (residue * correction).sum(axis=0), 0)
    return Moments(count, mean + correction, within, third, origin, scale)


class _Sums(NamedTuple):
    sizes: Array  # by class
    totals: Array  # by class
    squares: Array
    cubes: Array


def _power_sums(
    x: Array, origin: Array, y: Array, n_classes: int, skewness: bool, weights: Array | None
) -> list[_Sums]:
    """Of the finite ``x - origin``, for each weighting."""
    (n_rows, n_columns), n_weightings = x.shape, 1 if weights is None else len(weights)
    height = max(_TILE_CELLS // max(n_columns, 1) // min(n_weightings, 2), n_classes)
    count, total = np.zeros((2, n_weightings * n_classes, n_columns))
    squares = np.zeros((n_weightings, n_columns))
    cubes = squares + (0.0 if skewness else np.nan)
    buffer, scratch = (np.empty_like(x[:height], dtype=float) for _ in range(2))
    has_gaps, is_ready = False, x.dtype == float and not origin.any()
    for start in range(0, n_rows, height):
        tile = x[start : start + height]
        own = None if weights is None else weights[:, start : start + height]
        members = membership(y[start : start + height], n_classes, own)
        d = tile if is_ready else np.subtract(tile, origin, out=buffer[: len(tile)], dtype=float)
        if not has_gaps:
            tile_squares = _powers(d, 2, own, scratch)
            has_gaps = not np.isfinite(tile_squares).all()
        if has_gaps:
            finite = np.isfinite(tile)
            # Multiplying the bits zeroes the NaNs without the branch that a mask would take.
            bits = np.multiply(d.view(np.int64), finite, out=buffer[: len(tile)].view(np.int64))
            d = bits.view(float)
            count += members @ finite.astype(float)
            tile_squares = _powers(d, 2, own, scratch)
        else:
            count += members.sum(axis=1)[:, None]
        total += _sums_of_two(members, d) if members.shape[0] == 2 else members @ d
        squares += tile_squares
        if skewness:
            cubes += _powers(d, 3, own, scratch)
    by_class = (sums.reshape(n_weightings, n_classes, n_columns) for sums in (count, total))
    return [_Sums(*sums) for sums in zip(*by_class, squares, cubes, strict=True)]


def _powers(tile: Array, power: int, weights: Array | None, scratch: Array) -> Any:
    """Each column's sum of squares or cubes."""
    if weights is None:
        return np.einsum(",".join(["ij"] * power) + "->j", *[tile] * power)
    squares = np.square(tile, out=scratch[: len(tile)])
    return weights @ (squares if power == 2 else squares * tile)


def _sums_of_two(members: Array, tile: Array) -> Array:
    """``members @ tile`` for two classes, in a form that lets other threads run.

    A matrix product first repacks the tile, which can cost more than reading it once for each
    class. The rows are cut into blocks, so that there are enough outputs to release the GIL.
    """
    n_rows, n_columns = tile.shape
    n_blocks = _MOST_OUTPUTS_UNDER_GIL // (2 * max(n_columns, 1)) + 1
    height = n_rows // n_blocks
    end = n_blocks * height
    blocks = tile[:end].reshape(n_blocks, height, n_columns)
    weights = members[:, :end].reshape(2, n_blocks, 1, height)
    return np.asarray((weights @ blocks).sum(axis=(1, 2)) + members[:, end:] @ tile[end:])


def membership(y: Array, n_classes: int, weights: Array | None = None) -> Any:
    """A (classes, rows) indicator matrix, whose product with a block sums it by class.

    With (weightings, rows) ``weights``, it has the classes of one weighting after another.
    """
    if n_classes <= _MOST_DENSE_CLASSES:
        is_member = y == np.arange(n_classes)[:, None]
        if weights is None:
            return is_member.astype(float)
        return (weights[:, None] * is_member).reshape(-1, len(y))
    from scipy.sparse import csc_array

    weights = np.ones((1, len(y))) if weights is None else weights
    rows = (y[:, None] + n_classes * np.arange(len(weights))).ravel()
    starts, shape = len(weights) * np.arange(len(y) + 1), (len(weights) * n_classes, len(y))
    return csc_array((weights.T.ravel(), rows, starts), shape=shape)


def _range(x: Array) -> tuple[Array, Array]:
    """The least and greatest value of each column, NaN aside."""
    low = np.fmin.reduce(x, axis=0, dtype=float, initial=np.inf)
    return low, np.fmax.reduce(x, axis=0, dtype=float, initial=-np.inf)


def _ratio(total: Array, count: Array) -> Array:
    return np.asarray(total / np.where(count > 0, count, 1))
