"""Bar charts of the classes and the features."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pandas_imbx._display.blocks import name, percent
from pandas_imbx._display.canvas import BLUE, GREY, VERMILION, new_axes
from pandas_imbx._typing import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 24


def classes(sizes: pd.DataFrame, is_ordered: bool, ax: Axes | None) -> Axes:
    shown = sizes.reset_index(drop=True).sort_values("share", ascending=False, kind="stable")
    title = "Class sizes"
    if len(shown) > _MOST_BARS:
        half = _MOST_BARS // 2
        shown = pd.concat([shown.head(half), shown.tail(half)])
        title = f"The {half} largest and {half} smallest of {len(sizes):,} classes"
    if is_ordered:
        shown = shown.sort_index()
    pairs = list(zip(shown["count"], map(percent, shown["share"]), strict=True))
    if "effective_rows" in sizes:
        lengths, unit = shown["share"], "Share of the weighted population"
        texts = [f"{share} ({n:,} rows)" for n, share in pairs]
    else:
        lengths, unit = shown["count"], "Rows"
        texts = [f"{n:,} ({share})" for n, share in pairs]
    ax = _bar_axes(ax, sizes.index[shown.index])
    bars = ax.barh(range(len(shown)), lengths, color=BLUE)
    ax.bar_label(bars, texts, padding=3, fontsize="small")
    ax.set(xlabel=unit, ylabel="Class", title=title, xlim=(0, 1.4 * lengths.max()))
    return ax


def features(names: pd.Index, evidence: Array, passed: Array, cut: float, ax: Axes | None) -> Axes:
    n_tested = int((~np.isnan(evidence)).sum())
    shown = np.argsort(-evidence, kind="stable")[: min(n_tested, _MOST_BARS)]
    ax = _bar_axes(ax, names[shown])
    for chosen, colour, label in [
        (passed[shown], BLUE, "discriminative"),
        (~passed[shown], GREY, "not discriminative"),
    ]:
        if chosen.any():
            ax.barh(np.flatnonzero(chosen), evidence[shown][chosen], color=colour, label=label)
    ax.axvline(cut, color=VERMILION, linestyle="--", label="cut-off")
    title = f"{passed.sum():,} of {n_tested:,} features are discriminative"
    if n_tested > len(shown):
        title += f"\n(the strongest {len(shown)} are shown)"
    ax.set(xlabel="Evidence (the p-value as a z-score)", ylabel="Feature", title=title)
    ax.set_xlim(left=0)
    ax.legend(loc="best")
    return ax


def _bar_axes(ax: Axes | None, labels: Iterable[object]) -> Axes:
    texts = [name(label) for label in labels]
    ax = new_axes(ax, 1.8 + 0.22 * len(texts))
    ax.set_yticks(range(len(texts)), texts, parse_math=False, usetex=False)
    ax.set_ylim(max(len(texts), 1) - 0.4, -0.6)
    return ax
