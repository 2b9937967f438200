"""Draws results with matplotlib, in Okabe and Ito's colour-blind-safe colours."""

from __future__ import annotations

from collections.abc import Iterable
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pandas_imbx._display.blocks import name, percent
from pandas_imbx._errors import ImbxError
from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.base import Interval
from pandas_imbx._results.bound import KappaBound
from pandas_imbx._results.rating import ALTMAN
from pandas_imbx._typing import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLUE, _VERMILION, _GREY = "#0072B2", "#D55E00", "#999999"
_MOST_BARS = 24


class MissingExtraError(ImbxError, ImportError):
    """An optional dependency is not installed."""


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise MissingExtraError(
            "Plots need matplotlib. Install it, or the extra that brings it: pandas-imbx[plot]."
        )


def classes(sizes: pd.DataFrame, ax: Axes | None) -> Axes:
    ordered, title = sizes.sort_values("count", ascending=False, kind="stable"), "Class sizes"
    if len(ordered) > _MOST_BARS:
        half = _MOST_BARS // 2
        ordered = pd.concat([ordered.head(half), ordered.tail(half)])
        title = f"The {half} largest and {half} smallest of {len(sizes):,} classes"
    ax = _bar_axes(ax, ordered.index)
    bars = ax.barh(range(len(ordered)), ordered["count"], color=_BLUE)
    texts = [f"{count:,} ({percent(share)})" for count, share in ordered.itertuples(index=False)]
    ax.bar_label(bars, texts, padding=3, fontsize="small")
    ax.set(xlabel="Rows", ylabel="Class", title=title, xlim=(0, 1.3 * ordered["count"].max()))
    return ax


def features(names: pd.Index, evidence: Array, passed: Array, cut: float, ax: Axes | None) -> Axes:
    n_tested = int((~np.isnan(evidence)).sum())
    shown = np.argsort(-evidence, kind="stable")[: min(n_tested, _MOST_BARS)]
    ax = _bar_axes(ax, names[shown])
    for chosen, colour, label in [
        (passed[shown], _BLUE, "discriminative"),
        (~passed[shown], _GREY, "not discriminative"),
    ]:
        if chosen.any():
            ax.barh(np.flatnonzero(chosen), evidence[shown][chosen], color=colour, label=label)
    ax.axvline(cut, color=_VERMILION, linestyle="--", label="cut-off")
    title = f"{passed.sum():,} of {n_tested:,} features are discriminative"
    if n_tested > len(shown):
        title += f"\n(the strongest {len(shown)} are shown)"
    ax.set(xlabel="Evidence (the p-value as a z-score)", ylabel="Feature", title=title)
    ax.set_xlim(left=0)
    ax.legend(loc="best")
    return ax


def kappa(bound: KappaBound, model: tuple[float, Interval] | None, ax: Axes | None) -> Axes:
    ax = _axes(ax)
    right = max(5.0, 1.3 * bound.cdr)
    cdr = np.linspace(0, right, 200)
    ax.plot(cdr, 1 - 2.0**-cdr, color=_GREY, label=r"$\kappa = 1 - 2^{-\mathrm{CDR}}$")
    tops = list(ALTMAN.values())
    for band, (bottom, top) in enumerate(zip([0.0, *tops], tops, strict=False)):
        ax.axhspan(bottom, top, color=_GREY, alpha=0.14 if band % 2 else 0.04, linewidth=0)
    scale = ax.secondary_yaxis("right")
    scale.set_ticks([top - 0.1 for top in tops], list(ALTMAN))
    scale.tick_params(length=0)
    _point(ax, bound.cdr, bound.kappa, bound.ci, "o", _BLUE, "this table's limit")
    bottom = 0.0
    if model:
        _point(ax, bound.cdr, *model, "D", _VERMILION, "the model")
        bottom = min(bottom, model[1].low)
    ax.set(xlabel="Class distance resistance, CDR (bits)", ylabel="Cohen's kappa")
    ax.set(xlim=(-0.02 * right, right), ylim=(bottom - 0.02, 1.02), title="The Crow-Watts limit")
    ax.legend(loc="lower right")
    return ax


def prevalence(result: AttainableKappa, ax: Axes | None) -> Axes:
    from matplotlib.ticker import LogLocator

    assert result.curve is not None
    ax, own = _axes(ax), result.curve.own_share
    shares = np.geomspace(max(min(own / 5, 0.005), 2e-6), max(own, 0.5), 200)
    ax.plot(shares, [result.at_prevalence(p) for p in shares], color=_GREY, label="at other shares")
    _point(ax, own, result.kappa, result.ci, "o", _BLUE, f"this table, at {percent(own)}")
    ax.set(xscale="log", ylim=(-0.02, 1.02), ylabel="Attainable Cohen's kappa")
    ax.set_title("Attainable kappa against prevalence")
    ax.set_xlabel(f"Share of class {name(result.curve.positive)}", parse_math=False, usetex=False)
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if shares[0] > 5e-4 else (1,)))
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.grid(color=_GREY, alpha=0.25)
    ax.legend(loc="best")
    return ax


def _axes(ax: Axes | None, height: float = 4.4) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(6.8, height), layout="constrained")[1]


def _bar_axes(ax: Axes | None, labels: Iterable[object]) -> Axes:
    texts = [name(label) for label in labels]
    ax = _axes(ax, 1.8 + 0.22 * len(texts))
    ax.set_yticks(range(len(texts)), texts, parse_math=False, usetex=False)
    ax.set_ylim(max(len(texts), 1) - 0.4, -0.6)
    return ax


def _point(
    ax: Axes, x: float, y: float, ci: Interval, marker: str, colour: str, label: str
) -> None:
    errors = np.maximum([[y - ci.low], [ci.high - y]], 0)
    label = f"{label}: {y:z.2f} ({ci.low:z.2f} to {ci.high:z.2f})"
    ax.errorbar([x], [y], errors, fmt=marker, color=colour, capsize=4, label=label)
