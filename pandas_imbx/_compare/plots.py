"""The plots of a ``Comparison``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from pandas_imbx._attainable.curve import figures
from pandas_imbx._display.plots import BLUE, GREEN, GREY, VERMILION, bar_axes, new_axes
from pandas_imbx._errors import ImbxError
from pandas_imbx._intake.classes import find_labels
from pandas_imbx._numerics import Array
from pandas_imbx._options import require_choice
from pandas_imbx._storage.result import KappaResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pandas_imbx._compare.comparison import Comparison

PlotKind = Literal["kappa", "roc", "precision_recall", "calibration"]

_UNIT = (-0.02, 1.02)


def plot_comparison(result: Comparison, kind: PlotKind, ax: Axes | None) -> Axes:
    require_choice("kind", kind, PlotKind)
    if kind == "kappa":
        return _kappas(result, ax)
    if result.calibration is None and (result.roc is None or kind == "calibration"):
        raise ImbxError(
            f"kind={kind!r} needs the model's probabilities, which this result does not hold. Run "
            "compare again with probabilities=."
        )
    if result.calibration is not None and kind == "calibration":
        return _calibration(result.calibration, result.validation is not None, ax)
    if result.roc is None or result.validation is None:
        raise ImbxError(
            f"kind={kind!r} needs two classes. To set one against the rest, pass "
            "target=df[name] == label, and that class's probabilities."
        )
    return _trade_off(result, result.roc, result.validation["estimate"], kind, ax)


def _kappas(result: Comparison, ax: Axes | None) -> Axes:
    lines: dict[str, tuple[KappaResult, str]] = {"Your model": (result, VERMILION)}
    if result.attainable and result.bound:
        lines |= {
            "Attainable": (result.attainable, GREEN),
            "Crow-Watts limit": (result.bound, BLUE),
        }
    ax = bar_axes(ax, lines)
    for position, (found, colour) in enumerate(lines.values()):
        errors = np.maximum([[found.kappa - found.ci.low], [found.ci.high - found.kappa]], 0)
        ax.errorbar([found.kappa], [position], xerr=errors, fmt="o", color=colour, capsize=4)
        at = found.kappa, position
        ax.annotate(f"{found.kappa:z.2f}", at, (0, 6), textcoords="offset points", ha="center")
    title = f"Verdict: {result.verdict}" if result.verdict else "Your model's kappa"
    ax.set(xlim=(min(result.ci.low, 0) - 0.04, 1.04), title=title)
    ax.set_xlabel(f"Cohen's kappa, with its {100 * result.ci.confidence_level:g}% interval")
    return ax


def _trade_off(result: Comparison, roc: Array, own: pd.Series, kind: str, ax: Axes | None) -> Axes:
    curve = result.attainable.curve if result.attainable else None
    share = curve.own_share if curve else _positive_share(result)

    def placed(rates: Array) -> tuple[Array, Array]:
        recall, alarms = rates.T
        return (alarms, recall) if kind == "roc" else (recall, figures(rates, share)[0])

    ax = new_axes(ax)
    score = "roc_auc" if kind == "roc" else "average_precision"
    name = "ROC AUC" if kind == "roc" else "average precision"
    theirs, ours = result.scores.loc[score, ["model", "attainable"]].to_numpy(float)
    ax.plot(*placed(roc), color=VERMILION, label=f"your model: {name} {theirs:.2f}")
    if curve:
        ax.plot(*placed(curve.rates()), "--", color=GREEN, label=f"attainable: {ours:.2f}")
    ax.plot(*placed(np.array([[1e-9, 1e-9], [1, 1]])), ":", color=GREY, label="guessing")
    point = placed(np.array([own["recall"], 1 - own["specificity"]]))
    ax.plot(*point, "o", color=VERMILION, label="your model's predictions")
    recall = "Recall: the share of the positive class that is found"
    if kind == "roc":
        ax.set(xlabel="False alarms: 1 less the specificity", ylabel=recall, title="ROC curve")
    else:
        ax.set(xlabel=recall, ylabel="Precision: the share of alarms that are right")
        ax.set_title("Precision against recall")
    ax.set(xlim=_UNIT, ylim=_UNIT)
    ax.legend(loc="lower right" if kind == "roc" else "best")
    return ax


def _positive_share(result: Comparison) -> float:
    sizes = result.confusion_matrix.sum(axis=1).iloc[:2]
    (code,) = find_labels([result.options["positive"]], sizes.index.tolist())
    return float((sizes.min() if code < 0 else sizes.iloc[code]) / sizes.sum())


def _calibration(bins: pd.DataFrame, has_two_classes: bool, ax: Axes | None) -> Axes:
    ax = new_axes(ax)
    top = min(1.05 * max(bins["predicted"].max(), bins["high"].max()), 1)
    errors = [bins["observed"] - bins["low"], bins["high"] - bins["observed"]]
    ax.plot([0, top], [0, top], ":", color=GREY, label="calibrated")
    ax.errorbar(
        bins["predicted"], bins["observed"], errors, fmt="o-", color=VERMILION, label="your model"
    )
    judged = "positive" if has_two_classes else "likeliest"
    ax.set(xlabel=f"Predicted probability of the {judged} class", ylabel="Observed share")
    ax.set(xlim=np.multiply(_UNIT, top), ylim=np.multiply(_UNIT, top), title="Calibration")
    ax.legend(loc="upper left")
    return ax
