"""The other measures of imbalance, the table of all the measures, and the plot of class sizes.

``counts`` is always (classes,): the rows in each class, or the sums of their weights. None is 0.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pandas_imbx._display.plots import BLUE, MAX_BARS, bar_axes
from pandas_imbx._errors import DataError, counted, percent, warn
from pandas_imbx._imbalance import zhu
from pandas_imbx._imbalance.feature_tests import Tests, feature_test_jobs, run_by_segment
from pandas_imbx._imbalance.summary import Summarise
from pandas_imbx._intake.classes import segment_index, sorted_keys
from pandas_imbx._intake.table import Table
from pandas_imbx._numerics import Array
from pandas_imbx._options import DISTANCE, Distance, Testing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROUNDING = 1e-9  # Sums of weights within this share of their total are tied. A judgement.

# The names of the figures that ``_measure`` gives, in its order.
_MEASURES = [
    "n_rows",
    "n_classes",
    "n_features",
    "n_discriminative",
    "imbalance_ratio",
    "adjusted_ir",
    "imbalance_degree",
    "lrid",
    "c1",
    "c2",
]


def _kl(p: Array, q: Array) -> float:
    """The Kullback-Leibler divergence of p from q, in nats."""
    present = p > 0
    return float(p[present] @ np.log(p[present] / q[present]))


# Each takes the class shares p and the even shares e. Constant factors are left out, because the
# imbalance degree is a ratio of two distances.
_DISTANCES: dict[Distance, Callable[[Array, Array], float]] = {
    "euclidean": math.dist,
    "chebyshev": lambda p, e: np.abs(p - e).max(),
    "kl": _kl,
    "hellinger": lambda p, e: math.dist(np.sqrt(p), np.sqrt(e)),
    "total_variation": lambda p, e: np.abs(p - e).sum(),
    "chi_square": lambda p, e: ((p - e) ** 2 / e).sum(),
}


def imbalance_degree(counts: Array, distance: Distance) -> float:
    """The imbalance degree of Ortigosa-Hernandez, Inza and Lozano (2017).

    With m classes under an even share, it lies between m - 1 and m. The fraction is the shares'
    distance from even ones, over that of the most uneven shares with m such classes.
    """
    k = len(counts)
    # Ties are exact in integers. Sums of weights tie to within their rounding.
    slack = 0 if counts.dtype.kind == "i" else _ROUNDING * counts.sum()
    minorities = int((counts * k < counts.sum() - slack).sum())
    if minorities == 0:
        return 0.0
    even = np.full(k, 1 / k)
    # The minorities are empty, one class takes all their rows, and the others keep an even share.
    extreme = np.r_[np.zeros(minorities), even[minorities + 1 :], (minorities + 1) / k]
    between = _DISTANCES[distance]
    unevenness = between(counts / counts.sum(), even) / between(extreme, even)
    return float(unevenness) + minorities - 1


def lrid(counts: Array, normalize: bool = False) -> float:
    """The likelihood-ratio imbalance degree (Zhu et al. 2018): the G statistic for equal classes.

    With ``normalize`` it is divided by the number of rows.
    """
    statistic = 2 * _kl(counts, np.full(len(counts), counts.mean()))
    return statistic / float(counts.sum()) if normalize else statistic


def c1(counts: Array) -> float:
    """One less the entropy of the class shares, in units of its maximum."""
    return lrid(counts, normalize=True) / (2 * math.log(len(counts)))


def c2(counts: Array) -> float:
    """The multi-class imbalance ratio of the ECoL package, rescaled to run from 0 to 1."""
    odds = (len(counts) - 1) * counts / (counts.sum() - counts)
    return float(1 - 1 / odds.mean())


def metrics(counts: Array, tests: Tests, lam: float) -> pd.Series:
    """Every measure of one table, by name. ``lam`` is the lambda of the adjusted ratio."""
    return pd.Series(_measure(counts, tests, lam), _MEASURES, dtype=float)


def metrics_by(table: Table, testing: Testing, lam: float) -> pd.DataFrame:
    """Every measure, with a row for each segment: the rows that share their values of ``by``.

    It runs the feature tests, and warns of the segments in which they cannot be run.
    """
    sizing = Summarise(only_sizes=True)
    table.gather(*feature_test_jobs(table, testing, only_decisions=True), sizing)
    sizes = table.result(sizing).by_key
    by_segment, notes = run_by_segment(table, testing, only_decisions=True)
    keys = sorted_keys(list(sizes), table.vectors.by)
    rows, problems = [], []
    for key in keys:
        counts = sizes[key].counts
        if table.classes.weighings:  # Take the weighted shares, but keep the number of rows.
            totals = sizes[key].weight_powers[0]
            counts = totals * (counts.sum() / totals.sum())
        counts = counts[counts > 0]
        tests = by_segment[key]
        if len(counts) < 2:  # Only n_rows and n_classes are defined.
            rows.append([round(counts.sum()), 1] + [np.nan] * (len(_MEASURES) - 2))
        elif isinstance(tests, DataError):
            rows.append(_measure(counts, None, lam))
            problems.append(str(tests))
        else:
            rows.append(_measure(counts, tests, lam))
    for note in notes:
        warn(note)
    if problems:
        warn(
            f"The features of {counted(len(problems), 'segment')} could not be tested, so the "
            f"adjusted ratio is NaN there. In the first: {problems[0]}"
        )
    return pd.DataFrame(rows, segment_index(keys, table.vectors.by), _MEASURES)


def _measure(counts: Array, tests: Tests | None, lam: float) -> list[float]:
    """The figures that ``_MEASURES`` names. Without ``tests``, those that need them are NaN."""
    ratio = zhu.imbalance_ratio(counts)
    return [
        round(counts.sum()),
        len(counts),
        tests.n_tested if tests else np.nan,
        tests.n_discriminative if tests else np.nan,
        ratio,
        zhu.adjusted_ir(ratio, tests.n_discriminative, lam) if tests else np.nan,
        imbalance_degree(counts, DISTANCE),
        lrid(counts),
        c1(counts),
        c2(counts),
    ]


def plot_classes(sizes: pd.DataFrame, is_ordered: bool, ax: Axes | None) -> Axes:
    """Draws a bar for each class, the largest first unless the classes have an order.

    ``sizes`` is the table of ``class_sizes``. Of very many classes, the middle ones are left out.
    """
    shown = sizes.reset_index(drop=True).sort_values("share", ascending=False, kind="stable")
    title = "Class sizes"
    if len(shown) > MAX_BARS:
        half = MAX_BARS // 2
        shown = pd.concat([shown.head(half), shown.tail(half)])
        title = f"The {half} largest and {half} smallest of {len(sizes):,} classes"
    if is_ordered:
        shown = shown.sort_index()
    pairs = list(zip(shown["count"], map(percent, shown["share"]), strict=True))
    if "effective_rows" in sizes:  # The rows have weights.
        lengths = shown["share"]
        unit = "Share of the weighted population"
        texts = [f"{share} ({n:,} rows)" for n, share in pairs]
    else:
        lengths = shown["count"]
        unit = "Rows"
        texts = [f"{n:,} ({share})" for n, share in pairs]
    ax = bar_axes(ax, sizes.index[shown.index])
    bars = ax.barh(range(len(shown)), lengths, color=BLUE)
    ax.bar_label(bars, texts, padding=3, fontsize="small")
    right = 1.4 * lengths.max()  # leaves room for the longest bar's text
    ax.set(xlabel=unit, ylabel="Class", title=title, xlim=(0, right))
    return ax
