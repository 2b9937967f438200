"""Crow and Watts' relations between divergences, confusion matrices and kappa. All in bits."""

import numpy as np

from pandas_imbx._model.rows import Rows
from pandas_imbx._typing import Array

_BUCKETS = 200
_DRAWS = (20, 100)  # batches, and draws in each
# A row also serves as a neighbour, which adds about as much variance as its own term shows.
_NEIGHBOUR_NOISE = np.sqrt(2)
# Neighbours cannot follow a density far into its tail, so divergences come out low, the more so for
# a small class. The estimate is raised by the usual share, the upper end by more, and the lower end
# not at all. A small class can also hide a weak signal whole, which no share would make up for.
# All four were set on the tuning problems, and benchmarks/allowances.py measures them there.
_USUAL_SHORTFALL = 1.5  # over the root of the smaller class
_SHORTFALL, _SMALL_CLASS_SHORTFALL = 0.05, 2.5
_HIDDEN_BITS = 1.5  # over the root of the smallest class, as the last share is
_SMALLEST_MEASURED = 90  # A smaller class gets no larger correction.
_MOST_BITS = 50.0  # Keeps 1 - 2**-cdr below 1 in float64, so that it can be inverted.


def resistor_average(divergences: Array) -> Array:
    """The CDR of each pair of classes, from D(i||j) in the last two axes."""
    forward = np.maximum(divergences, 0)
    backward = np.swapaxes(forward, -1, -2)
    parallel = forward * backward / np.maximum(forward + backward, 1e-300)
    return np.asarray(np.minimum(parallel, _MOST_BITS))


def confusion(cdr: Array, counts: Array) -> Array:
    """The predicted matrix: class i loses ``N_i * N_j / N * 2**-cdr`` rows to class j."""
    lost = np.outer(counts, counts / counts.sum()) * 2.0**-cdr
    np.fill_diagonal(lost, 0)
    return np.asarray(lost + np.diag(counts - lost.sum(axis=1)))


def limit(cdr: Array, counts: Array) -> Array:
    """The kappa of the predicted matrix; for two classes, ``1 - 2**-cdr``."""
    weights = np.triu(np.outer(counts, counts / counts.sum()), 1)
    return np.asarray((weights * (1 - 2.0**-cdr)).sum(axis=(-1, -2)) / weights.sum())


def error_exponents(matrix: Array) -> Array:
    """The inverse of ``confusion``: K_ij of a real classifier, infinite where it makes no error."""
    counts = matrix.sum(axis=1)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log2(np.outer(counts, counts / counts.sum()) / matrix))


def in_bits(kappa: float) -> float:
    return float(np.log2(1 / (1 - kappa))) if kappa < 1 else np.inf


def corrected(bits: Array, rows: Rows, class_sizes: Array) -> Array:
    """The terms, raised by the share that neighbours usually miss at these sizes."""
    smaller = np.minimum.outer(class_sizes, class_sizes).clip(_SMALLEST_MEASURED)
    return np.asarray(bits * (1 + _USUAL_SHORTFALL / np.sqrt(smaller))[rows.y])


def mean_terms(bits: Array, rows: Rows) -> Array:
    """D(i||j) for each pair of classes: the mean over class i of its rows' terms for class j."""
    sums = np.zeros((rows.n_classes, rows.n_classes))
    np.add.at(sums, rows.y, bits * rows.weights[:, None])
    return np.asarray(sums / rows.totals()[:, None])


def limit_interval(
    bits: Array, rows: Rows, level: float, rng: np.random.Generator
) -> tuple[float, float]:
    """A multiplier bootstrap of the terms. The rows of a unit or a time block move together."""
    divergences, totals = mean_terms(bits, rows), rows.totals()
    deviations = (bits - divergences[rows.y]) * (rows.weights / totals[rows.y])[:, None]
    buckets = np.zeros((_BUCKETS, *divergences.shape))
    bucket = rng.permutation(rows.units.max() + 1)[rows.units] % _BUCKETS
    np.add.at(buckets, (bucket, rows.y), deviations)
    if rows.time_blocks is not None:
        by_block = np.zeros_like(buckets)
        np.add.at(by_block, (rows.time_blocks, rows.y), deviations)
        buckets = max(buckets, by_block, key=lambda sums: (sums**2).sum())
    root = np.sqrt(rows.effective_sizes().min())
    shortfall, hidden = _SHORTFALL + _SMALL_CLASS_SHORTFALL / root, _HIDDEN_BITS / root
    lows, highs = [], []
    for multipliers in rng.standard_normal((*_DRAWS, _BUCKETS)):
        cdr = resistor_average(
            divergences + _NEIGHBOUR_NOISE * np.tensordot(multipliers, buckets, 1)
        )
        lows.append(limit(cdr, totals))
        highs.append(limit(cdr * (1 + shortfall) + hidden, totals))
    return float(np.quantile(lows, (1 - level) / 2)), float(np.quantile(highs, (1 + level) / 2))
