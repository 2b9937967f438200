"""The picture of each result."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pandas_imbx._display.blocks import name, percent
from pandas_imbx._display.canvas import BLUE, GREEN, GREY, VERMILION, mark, new_axes
from pandas_imbx._display.outlines import rows_of
from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.base import Interval, draw
from pandas_imbx._results.bound import KappaBound
from pandas_imbx._results.comparison import Comparison
from pandas_imbx._results.learning_curve import FURTHEST, LearningCurve
from pandas_imbx._results.rating import ALTMAN
from pandas_imbx._results.remedies import Remedies

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = 40
_MOST_NUMBERED_CLASSES = 10


def kappa(
    bound: KappaBound,
    ax: Axes | None,
    attainable: AttainableKappa | None = None,
    model: tuple[float, Interval] | None = None,
) -> Axes:
    ax = new_axes(ax)
    right = max(5.0, 1.3 * bound.cdr)
    cdr = np.linspace(0, right, 200)
    ax.plot(cdr, 1 - 2.0**-cdr, color=GREY, label=r"$\kappa = 1 - 2^{-\mathrm{CDR}}$")
    tops = list(ALTMAN.values())
    for band, (bottom, top) in enumerate(zip([0.0, *tops], tops, strict=False)):
        ax.axhspan(bottom, top, color=GREY, alpha=0.14 if band % 2 else 0.04, linewidth=0)
    scale = ax.secondary_yaxis("right")
    scale.set_ticks([top - 0.1 for top in tops], list(ALTMAN))
    scale.tick_params(length=0)
    mark(ax, bound.cdr, bound.kappa, bound.ci, "o", BLUE, "Crow-Watts limit")
    bottom = 0.0
    if attainable:
        mark(ax, bound.cdr, attainable.kappa, attainable.ci, "s", GREEN, "attainable")
    if model:
        mark(ax, bound.cdr, *model, "D", VERMILION, "the model")
        bottom = min(bottom, model[1].low)
    ax.set(xlabel="How far apart the classes lie (CDR, in bits)", ylabel="Cohen's kappa")
    ax.set(xlim=(-0.02 * right, right), ylim=(bottom - 0.02, 1.02), title="The Crow-Watts limit")
    ax.legend(loc="lower right")
    return ax


def prevalence(result: AttainableKappa, ax: Axes | None) -> Axes:
    from matplotlib.ticker import LogLocator

    assert result.curve is not None
    ax, own = new_axes(ax), result.curve.own_share
    shares = np.geomspace(max(min(own / 5, 0.005), 2e-6), max(own, 0.5), _POINTS)
    level = result.ci.confidence_level
    kappas, lows, highs = np.transpose(
        [result.curve.table(None, p, level)[-1] for p in shares]
    ).clip(0)
    ax.plot(shares, kappas, color=GREY, label="at other shares")
    ax.fill_between(shares, lows, highs, color=GREY, alpha=0.2, linewidth=0)
    mark(ax, own, result.kappa, result.ci, "o", BLUE, f"this table, at {percent(own)}")
    ax.set(xscale="log", ylim=(-0.02, 1.02), ylabel="Attainable Cohen's kappa")
    ax.set_title("Attainable kappa against prevalence")
    ax.set_xlabel(f"Share of class {name(result.curve.positive)}", parse_math=False, usetex=False)
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if shares[0] > 5e-4 else (1,)))
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.grid(color=GREY, alpha=0.25)
    ax.legend(loc="best")
    return ax


def precision_and_recall(result: AttainableKappa, ax: Axes | None) -> Axes:
    best, curve = result.operating_point(), result.curve
    assert curve is not None
    ax, level = new_axes(ax), result.ci.confidence_level
    wanted = np.linspace(0.03, 1, _POINTS)
    points = np.array([curve.table(("recall", r), curve.own_share, level) for r in wanted])
    (precision, lows, highs), recall = points[:, 0].T, points[:, 1, 0]
    ax.plot(recall, precision, color=BLUE, label="a good model")
    ax.fill_between(recall, lows, highs, color=BLUE, alpha=0.18, linewidth=0)
    ax.axhline(curve.own_share, color=GREY, linestyle="--", label="guessing")
    if result.ci.low > 0:
        x, y = best["estimate"]["recall"], best["estimate"]["precision"]
        ax.plot(x, y, "o", color=VERMILION, label=f"the attainable kappa, {result.kappa:.2f}")
    ax.set(xlim=(0, 1.02), ylim=(0, 1.02), title="Precision against recall")
    ax.set_ylabel("Precision: the share of alarms that are right")
    label = f"Recall: the share of class {name(curve.positive)} that is found"
    ax.set_xlabel(label, parse_math=False, usetex=False)
    ax.legend(loc="best")
    return ax


def confusion(result: AttainableKappa, ax: Axes | None) -> Axes:
    ax, counts = new_axes(ax), result.confusion_matrix.to_numpy()
    shares, k = counts / counts.sum(axis=1, keepdims=True), len(counts)
    ax.pcolormesh(np.arange(k), np.arange(k), shares, cmap="Blues", vmin=0, vmax=1)
    labels = [name(label) for label in result.confusion_matrix.index]
    size = min(10, 200 / k)
    ax.set_xticks(range(k), labels, parse_math=False, usetex=False, rotation=90, size=size)
    ax.set_yticks(range(k), labels, parse_math=False, usetex=False, size=size)
    if k <= _MOST_NUMBERED_CLASSES:
        for (true, predicted), share in np.ndenumerate(shares):
            colour = "white" if share > 0.5 else "black"
            ax.text(predicted, true, f"{share:.0%}", ha="center", va="center", color=colour)
    ax.set(xlabel="Predicted class", ylabel="True class", ylim=(k - 0.5, -0.5))
    ax.set_title("Where each class's rows go (darker is more)")
    return ax


def learning_curve(result: LearningCurve, ax: Axes | None) -> Axes:
    ax, trend = new_axes(ax), result.trend
    measured = trend.n_rows * result.table.index / result.table.index[-1]
    sizes = np.geomspace(trend.n_rows, FURTHEST * result.n_rows, _POINTS)
    kappas, lows, highs = np.transpose([trend.at(n, result.confidence_level)[0] for n in sizes])
    ax.plot(measured, result.table["kappa"], "o-", color=BLUE, label="measured")
    ax.plot(sizes, kappas, "--", color=BLUE, label="forecast")
    ax.fill_between(sizes, lows, highs, color=BLUE, alpha=0.18, linewidth=0)
    ax.axvline(result.n_rows, color=GREY, label="this table")
    ax.set(
        xscale="log",
        xlabel=f"{rows_of(result).capitalize()} in the table",
        ylabel="Attainable Cohen's kappa",
    )
    ax.set_title(result.verdict.capitalize())
    ax.legend(loc="best")
    return ax


def remedies(result: Remedies, ax: Axes | None) -> Axes:
    ax, table = new_axes(ax, 3.2), result.table
    places = np.arange(len(table))
    ax.hlines(places, table["kappa"], table["tuned_kappa"], color=GREY, zorder=0)
    ax.plot(table["kappa"], places, "o", color=VERMILION, label="as the model predicts")
    ax.plot(table["tuned_kappa"], places, "s", color=BLUE, label="with a tuned threshold")
    ax.axvline(table["tuned_kappa"]["none"], color=BLUE, linestyle=":", linewidth=1)
    ax.set_yticks(places, [*map(name, table.index)], parse_math=False, usetex=False)
    ax.set(xlabel="Cohen's kappa", ylim=(len(table) - 0.5, -0.5))
    ax.set_title(f"Verdict: {result.verdict.replace('_', ' ')}")
    ax.legend(loc="best")
    return ax


def _attainable(result: AttainableKappa, ax: Axes | None) -> Axes:
    is_binary = len(result.confusion_matrix) == 2
    return precision_and_recall(result, ax) if is_binary else confusion(result, ax)


draw.register(AttainableKappa, _attainable)
draw.register(KappaBound, kappa)
draw.register(Comparison, lambda c, ax: kappa(c.bound, ax, c.attainable, (c.kappa, c.ci)))
draw.register(LearningCurve, learning_curve)
draw.register(Remedies, remedies)
