"""The result of ``compare``: what it stores, shows and plots."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias

import numpy as np
import pandas as pd

from pandas_imbx._attainable.curve import figures
from pandas_imbx._attainable.result import AttainableKappa, ceiling_of
from pandas_imbx._compare.validation import (
    MEASURES,
    RATES,
)
from pandas_imbx._display.outline import (
    Block,
    Grid,
    Heading,
    Paragraph,
    matrix_section,
    segments_section,
)
from pandas_imbx._display.plots import BLUE, GREEN, GREY, VERMILION, bar_axes, new_axes
from pandas_imbx._errors import ImbxError
from pandas_imbx._intake.classes import find_labels
from pandas_imbx._limit.bound import PAIR, KappaBound
from pandas_imbx._numerics import Array
from pandas_imbx._options import require_choice
from pandas_imbx._storage import readers as read
from pandas_imbx._storage.readers import Reader
from pandas_imbx._storage.result import (
    KAPPA_FIELDS,
    Doubt,
    Interval,
    KappaResult,
    LaterField,
    estimates_of,
    nested,
)
from pandas_imbx._storage.upgrades import formats_without

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: What ``Comparison.plot`` can draw.
PlotKind = Literal["kappa", "roc", "precision_recall", "calibration"]

_UNIT = (-0.02, 1.02)  # the limits of an axis from 0 to 1, with a margin
_NEAR_ZERO = 1e-9  # Stands in for a rate of 0, where precision is not defined.

#: How the model stands against ours. ``_verdict`` in ``comparison.py`` decides it.
Verdict: TypeAlias = Literal["above the ceiling", "room to improve", "no clear gap"]

#: The columns of ``Comparison.scores``. The last two are the ends of the headroom's interval.
SCORE_COLUMNS = ["model", "attainable", "headroom", "low", "high"]
_OF_CURVES = ("roc_auc", "average_precision")  # the scores that the curves' legends quote

# Each of these reads and checks the stored field of that name.
_VALIDATION = read.checked(
    read.table(["score"], **read.numbers("estimate low high")),
    lambda table: table.index.tolist() in (RATES, [*RATES, "roc_auc"], MEASURES),
    "its scores are not the known ones",
)
_CALIBRATION = read.checked(
    read.table(
        ["bin"],
        n_rows=read.count,
        **dict.fromkeys(["predicted", "observed", "low", "high"], read.share),
    ),
    lambda bins: len(bins) and bins["observed"].between(bins["low"], bins["high"]).all(),
    "it needs bins that lie in their intervals",
)
# The points are (points, 2), and each is a pair of rates.
_ROC = read.checked(read.array_between(0, 1, 2), lambda roc: roc.shape[1] == 2, "it needs pairs")


class PostponedField:
    """A field that may be given a function, which is called when the field is first read."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, result: object, owner: type) -> Any:
        if result is None:
            return self
        value = vars(result)[self._name]
        if callable(value):
            value = vars(result)[self._name] = value()
        return value

    def __set__(self, result: object, value: Any) -> None:
        vars(result)[self._name] = value


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(KappaResult):
    """A model's out-of-sample predictions against both limits.

    Attributes
    ----------
    kappa : float
        The model's Cohen's kappa, over all rows, or with ``time`` over the later half.
    ci : Interval
    confusion_matrix : DataFrame
        The model's, with true classes in rows.
    k_bits : float
        Crow and Watts' K, ``-log2(1 - kappa)``.
    pairs : DataFrame
        Their ``k_12`` and ``k_21`` for each pair of classes, in bits.
    bound : KappaBound or None
        The verdict does not need it, so it is estimated when it is first read, plotted or stored.
        Until then the result holds the sample.
    attainable : AttainableKappa or None
        Both are None if the frame has no feature, or none beside ``by``.
    headroom : float
        The attainable kappa less the model's.
    verdict : {"above the ceiling", "room to improve", "no clear gap"} or None
        None without features, or if the model beats what a single one allows.
    notes : tuple of str
    doubts : tuple of Doubt
        Reasons why the figures may not hold in use. ``notes`` has their messages too.
    summary : str
        The verdict, explained, and any clear fault in the calibration or in a segment.
    scores : DataFrame
        A row for each score that the input allows: ``model``, ``attainable``, ``headroom``, and
        ``low`` and ``high`` for the headroom, paired on the same rows. Positive headroom is room
        to improve.
    threshold : float or None
        For probabilities of two classes, the cut on the positive one with the best kappa.
    options : dict
        The options of the call. A column is given by its name.
    validation : DataFrame or None
        For two classes, the ``estimate``, ``low`` and ``high`` of the model's ``recall``,
        ``specificity``, ``precision``, ``npv`` and ``flagged``. With any scores, also of its
        ``roc_auc``; with probabilities, of ``brier``, ``calibration_slope`` and
        ``observed_over_expected``, of which the last two should be 1.
        A figure that is not defined is NaN.
    calibration : DataFrame or None
        With probabilities, up to ten bins of them: ``n_rows``, the mean ``predicted``, and the
        ``observed`` share with its ``low`` and ``high``. It is that of the positive class, or among
        more classes of the likeliest.
    segments : DataFrame or None
        For each value of ``by``: ``n_rows``, the positive class's ``share``, and the model's
        ``kappa``, ``recall``, ``precision``, ``flagged`` and ``roc_auc``, as far as they are
        defined; and the ``low`` and ``high`` of that kappa.

    See Also
    --------
    ImbxAccessor.compare : The call that makes it.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> y = np.arange(100) % 4 == 0
    >>> df = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    >>> df = df.assign(a=df["a"] + 2 * y, y=y)
    >>> df.imbx.compare("y", predicted=y).kappa
    1.0
    """

    kappa: float
    ci: Interval
    confusion_matrix: pd.DataFrame
    k_bits: float
    pairs: pd.DataFrame
    bound: KappaBound | None
    attainable: AttainableKappa | None
    headroom: float
    verdict: Verdict | None
    notes: tuple[str, ...]
    doubts: tuple[Doubt, ...] = ()
    summary: str = ""
    scores: LaterField[pd.DataFrame] = LaterField()  # noqa: RUF009  (a descriptor)
    threshold: float | None = None
    options: dict[str, Any] = field(default_factory=dict)
    validation: pd.DataFrame | None = None
    calibration: pd.DataFrame | None = None
    segments: pd.DataFrame | None = None
    # (points, 2): the recall and false alarm rate along the model's ROC curve, for the plots.
    roc: Array | None = None

    _stored_fields: ClassVar[dict[str, Reader]] = KAPPA_FIELDS | {
        "confusion_matrix": partial(read.confusion_matrix, may_end_empty=True),
        "k_bits": read.optional(math.inf, read.number),
        "pairs": read.table(PAIR, **read.numbers("k_12 k_21", missing=math.inf)),
        "bound": read.optional(None, nested(KappaBound)),
        "attainable": read.optional(None, nested(AttainableKappa)),
        "headroom": read.optional(math.nan, read.between(-2, 2, read.number)),
        "verdict": read.optional(None, read.one_of(Verdict)),
        "summary": read.text,
        "scores": read.scores(*SCORE_COLUMNS),
        "threshold": read.optional(None, read.number),
        "validation": read.optional(None, _VALIDATION),
        "calibration": read.optional(None, _CALIBRATION),
        "segments": read.optional(
            None, read.segments("kappa", "share recall precision flagged roc_auc", "low high")
        ),
        "roc": read.optional(None, _ROC),
    }

    def __getstate__(self) -> dict[str, Any]:
        # Reading the bound estimates it, so that a pickle holds the result and not the sample.
        return vars(self) | {"bound": self.bound}

    def plot(self, ax: Axes | None = None, *, kind: PlotKind = "kappa") -> Axes:
        """The model beside both limits, or one of its curves.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.
        kind : {"kappa", "roc", "precision_recall", "calibration"}
            The last three need probabilities, and "roc" and "precision_recall" two classes.

        Returns
        -------
        Axes
        """
        return _plot(self, kind, ax)

    def _outline(self) -> list[Block]:
        """What is printed: the verdict, the model beside ours, and then its own figures."""
        formats = formats_without("Comparison", "summary")
        no_summary = f"The result was stored in {formats}, which kept no explanation."
        against_ours: list[Block] = []
        if self.attainable:
            against_ours = [
                estimates_of({"Your model": self, "Attainable": self.attainable}),
                Paragraph(ceiling_of(self.attainable)),
                *_paired(vars(self)["scores"]),  # self.scores would raise if none were stored.
            ]
        title = f"Verdict: {self.verdict}"
        if self.verdict is None:
            title = f"Your model's kappa: {self._with_interval()}"
        return [
            Heading(title),
            Paragraph(self.summary or no_summary),
            *self._doubt_blocks(),
            *against_ours,
            *_validation(self.validation),
            *([] if self.segments is None else segments_section(self.segments)),
            *matrix_section("The model's confusion matrix", self.confusion_matrix),
            *self._note_blocks(),
        ]

    def _problems(self) -> Iterator[str]:
        yield from super()._problems()
        if len(self.pairs) != math.comb(int(self.confusion_matrix.any(axis=1).sum()), 2):
            yield "its pairs are not those of its classes"
        if (self.attainable is None) != (self.bound is None):
            yield "it has only one of the two estimates"
        has_curve = self.attainable is None or self.attainable.curve is not None
        has_curve = has_curve and vars(self)["scores"] is not None
        if self.roc is not None and not (has_curve and set(_OF_CURVES) <= set(self.scores.index)):
            yield "its curve does not fit its scores"


# In the class's body, dataclass would take this descriptor for the field's default.
Comparison.bound = PostponedField("bound")  # type: ignore[assignment]


def _paired(scores: pd.DataFrame | None) -> list[Block]:
    """The printed section for ``Comparison.scores``, if the result has them."""
    if scores is None:
        return []
    rows = [
        [score, f"{model:z.3f}", f"{ours:z.3f}", f"{room:z.3f}", f"{low:z.3f} to {high:z.3f}"]
        for score, model, ours, room, low, high in scores.itertuples()
    ]
    header = ["score", "your model", "attainable", "room to improve", "its interval"]
    return [Heading("On the same rows"), Grid(header, rows, "<>>>>")]


def _validation(table: pd.DataFrame | None) -> list[Block]:
    """The printed section for ``Comparison.validation``, without its undefined figures."""
    if table is None:
        return []
    rows = [
        [score, f"{estimate:z.3f}", f"{low:z.3f} to {high:z.3f}"]
        for score, estimate, low, high in table.dropna().itertuples()
    ]
    return [Heading("Your model's own figures"), Grid(["", "estimate", "interval"], rows, "<>>")]


def _plot(result: Comparison, kind: PlotKind, ax: Axes | None) -> Axes:
    """Draws the plot of this kind, or raises an error that says what the result lacks for it."""
    require_choice("kind", kind, PlotKind)
    if kind == "kappa":
        return _kappas(result, ax)
    if result.calibration is None and (result.roc is None or kind == "calibration"):
        raise ImbxError(
            f"kind={kind!r} needs the model's probabilities, which this result does not hold. Run "
            "compare again with probabilities=."
        )
    if result.calibration is not None and kind == "calibration":
        return _calibration(
            result.calibration, has_two_classes=result.validation is not None, ax=ax
        )
    if result.roc is None or result.validation is None:
        raise ImbxError(
            f"kind={kind!r} needs two classes. To set one against the rest, pass "
            "target=df[name] == label, and that class's probabilities."
        )
    return _trade_off(result, result.roc, result.validation["estimate"], kind=kind, ax=ax)


def _kappas(result: Comparison, ax: Axes | None) -> Axes:
    """Draws the model's kappa and both estimates of the limit, each with its interval."""
    bars: dict[str, tuple[KappaResult, str]] = {"Your model": (result, VERMILION)}
    if result.attainable and result.bound:
        bars |= {
            "Attainable": (result.attainable, GREEN),
            "Crow-Watts limit": (result.bound, BLUE),
        }
    ax = bar_axes(ax, bars)
    for position, (found, colour) in enumerate(bars.values()):
        errors = np.maximum([[found.kappa - found.ci.low], [found.ci.high - found.kappa]], 0)
        ax.errorbar([found.kappa], [position], xerr=errors, fmt="o", color=colour, capsize=4)
        at = found.kappa, position
        ax.annotate(f"{found.kappa:z.2f}", at, (0, 6), textcoords="offset points", ha="center")
    title = f"Verdict: {result.verdict}" if result.verdict else "Your model's kappa"
    ax.set(xlim=(min(result.ci.low, 0) - 0.04, 1.04), title=title)
    ax.set_xlabel(f"Cohen's kappa, with its {100 * result.ci.confidence_level:g}% interval")
    return ax


def _trade_off(
    result: Comparison, roc: Array, estimates: pd.Series, kind: str, ax: Axes | None
) -> Axes:
    """Draws the model's ROC or precision-recall curve, beside ours and that of guessing.

    ``roc`` is the result's (points, 2) curve. ``estimates`` is that column of its ``validation``,
    which places the model's predicted labels as a point.
    """
    curve = result.attainable.curve if result.attainable else None
    share = curve.own_share if curve else _positive_share(result)

    def placed(rates: Array) -> tuple[Array, Array]:
        """The plot's x and y, from recall and the false alarm rate in the last axis."""
        recall, alarms = rates.T
        if kind == "roc":
            return alarms, recall
        precision = figures(rates, share)[0]
        return recall, precision

    ax = new_axes(ax)
    score = "roc_auc" if kind == "roc" else "average_precision"
    name = "ROC AUC" if kind == "roc" else "average precision"
    theirs, ours = result.scores.loc[score, ["model", "attainable"]].to_numpy(float)
    ax.plot(*placed(roc), color=VERMILION, label=f"your model: {name} {theirs:.2f}")
    if curve:
        ax.plot(*placed(curve.rates()), "--", color=GREEN, label=f"attainable: {ours:.2f}")
    ax.plot(
        *placed(np.array([[_NEAR_ZERO, _NEAR_ZERO], [1, 1]])), ":", color=GREY, label="guessing"
    )
    point = placed(np.array([estimates["recall"], 1 - estimates["specificity"]]))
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
    """The positive class's share of the rows, from the confusion matrix.

    If the call named no positive class, it is the rarer one.
    """
    sizes = result.confusion_matrix.sum(axis=1).iloc[:2]
    (code,) = find_labels([result.options["positive"]], sizes.index.tolist())
    return float((sizes.min() if code < 0 else sizes.iloc[code]) / sizes.sum())


def _calibration(bins: pd.DataFrame, has_two_classes: bool, ax: Axes | None) -> Axes:
    """Draws the reliability diagram: each bin's observed share against its mean probability."""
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
