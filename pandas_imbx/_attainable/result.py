"""The result of ``attainable_kappa``: its fields, their stored form, its wording and its plots."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from pandas_imbx._attainable.curve import FIGURES, KAPPA, Constraint, Curve, figures, read_curve
from pandas_imbx._attainable.estimate import PER_CLASS
from pandas_imbx._display.outline import (
    Block,
    Grid,
    Heading,
    Paragraph,
    matrix_section,
    segments_section,
)
from pandas_imbx._display.plots import BLUE, GREY, POINTS_ON_A_CURVE, VERMILION, mark, new_axes
from pandas_imbx._errors import ImbxError, counted, listing, percent, quote, short_name
from pandas_imbx._options import RAREST_SHARE, Score, SplitKind, require_number
from pandas_imbx._storage import readers as read
from pandas_imbx._storage.readers import Reader
from pandas_imbx._storage.result import (
    KAPPA_FIELDS,
    SPLIT_FIELDS,
    Doubt,
    Interval,
    KappaResult,
    LaterField,
    never_stored,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The words for a kind of derived feature, where its name does not say enough.
_DERIVED_WORDS = {
    "codes": "class shares among the rows with each value",
    "pair": "class shares among the rows with each combination",
    "text": "words",
    "day": "day of the month",
}

# These limit what is shown, and are judgements.
_MAX_DESCRIBED = 3  # derived features that a sentence names
_CLASSES_SHOWN = 12  # in the table of classes
_MAX_NUMBERED_CLASSES = 10  # the most for which a plotted confusion matrix prints its shares
_LONGEST_COLUMN_LABEL = 14  # in characters; with a longer one, that plot numbers its columns

#: The start of the note on an interval that reaches 0. A report finds the note by it.
NOT_CLEAR = "The estimate is not clearly above 0"


def _read_derived(stored: Any) -> pd.DataFrame:
    """Rebuilds the table of derived features from its stored list of records."""
    columns = {"kind": read.text, "columns": read.each(read.label)}
    records = [read.fields(row, columns) for row in read.as_list(stored)]
    return pd.DataFrame(records, columns=list(columns), dtype=object)


@dataclass(frozen=True, repr=False, eq=False)
class AttainableKappa(KappaResult):
    """The best Cohen's kappa at the table's own class shares.

    Attributes
    ----------
    kappa : float
    ci : Interval
    ceiling : float
        A kappa that a model trained on these rows and columns is unlikely to pass. It rests on
        what our learners found.
    rating : str
        Altman's word for kappa.
    confusion_matrix : DataFrame
        The matrix of the best rule, with true classes in rows, scaled to all the scored rows.
    n_rows_used : int
    notes : tuple of str
    doubts : tuple of Doubt
        Reasons why the figures may not hold in use. ``notes`` has their messages too.
    segments : DataFrame or None
        For each value of ``by``, or else each step of ``time``: ``n_rows``, ``kappa``, ``low``,
        ``high``, for two classes the positive class's ``share``, and ``roc_auc``. The segments of
        ``by`` share one threshold, which ``roc_auc`` does not depend on.
    scores : DataFrame
        ``estimate``, ``low``, ``high`` and ``no_skill`` for kappa, ``mcc``, ``f1``,
        ``balanced_accuracy``, ``roc_auc``, ``average_precision`` and ``log_loss``, each at its own
        best rule. More than two classes take macro averages, and if they are an ordered category
        there is ``quadratic_kappa`` too.
    options : dict
        The options of the call. A column is given by its name.
    learners : DataFrame
        For each learner, its ``kappa`` and ``roc_auc`` alone, and its ``weight`` in the blend. The
        weights sum to 1.
    derived : DataFrame
        The features that most splits constructed. ``columns`` names what each is made from, and
        its ``kind`` is "quotient", "difference", "product", "codes" (the class shares of one
        column's values), "pair" (those of two columns' values together), "text", or a part of a
        date: "hour", "weekday", "hour and weekday", "day" or "month".
    per_class : DataFrame
        Each class's ``share``; its ``precision``, ``recall`` and ``f1`` under the rule of the best
        kappa; and its ``roc_auc`` and ``average_precision`` against the rest.
    split : {"random", "groups", "time", "train"}
        How the rows were split. None in a result that was stored before format 5.
    split_by : label or None
        The column that gave the groups or the time, if one did.
    kappa_at_random : float or None
        The kappa of ``split="random"``. None if the call passed ``groups``, ``time`` or ``train``.

    See Also
    --------
    ImbxAccessor.attainable_kappa : The call that makes it.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> y = np.arange(100) % 4 == 0
    >>> df = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    >>> df = df.assign(a=df["a"] + 2 * y, y=y)
    >>> result = df.imbx.attainable_kappa("y")
    >>> float(result.scores.loc["roc_auc", "no_skill"])
    0.5
    >>> result.at_prevalence(0.01) < result.kappa
    True
    >>> result.operating_point(recall=0.8).index.tolist()
    ['precision', 'recall', 'flagged', 'f1', 'kappa', 'specificity', 'npv']
    """

    kappa: float
    ci: Interval
    ceiling: float
    rating: str
    confusion_matrix: pd.DataFrame
    n_rows_used: int
    notes: tuple[str, ...]
    curve: Curve | None  # for operating points; None for more than two classes, or if not stored
    doubts: tuple[Doubt, ...] = ()
    segments: pd.DataFrame | None = None
    scores: LaterField[pd.DataFrame] = LaterField()  # noqa: RUF009  (a descriptor)
    options: dict[str, Any] = field(default_factory=dict)
    learners: LaterField[pd.DataFrame] = LaterField()  # noqa: RUF009
    derived: LaterField[pd.DataFrame] = LaterField()  # noqa: RUF009
    per_class: LaterField[pd.DataFrame] = LaterField()  # noqa: RUF009
    row_noise: LaterField[pd.DataFrame] = LaterField()  # noqa: RUF009  (for rows_to_test)
    split: SplitKind | None = None
    split_by: Any = None
    kappa_at_random: float | None = None

    _stored_fields: ClassVar[dict[str, Reader]] = (
        KAPPA_FIELDS
        | SPLIT_FIELDS
        | {
            "kappa_at_random": read.optional(None, read.score),
            "ceiling": read.share,
            "rating": read.text,
            "n_rows_used": read.count,
            "curve": read.optional(None, read_curve),
            "segments": read.optional(None, read.segments("kappa low high", "share roc_auc")),
            "scores": read.scores("estimate", "low", "high", "no_skill"),
            "learners": read.optional(
                None, read.table(["learner"], **read.numbers("kappa roc_auc weight", read.score))
            ),
            "derived": read.optional(None, _read_derived),
            "per_class": read.optional(
                None, read.table(["class"], **read.numbers(" ".join(PER_CLASS), read.share))
            ),
            "row_noise": read.optional(
                None, read.table(["score"], variance=read.size, step=read.size)
            ),
        }
    )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Precision against recall with its band; for more classes, the confusion matrix."""
        if len(self.confusion_matrix) == 2:
            return plot_precision_and_recall(self, ax)
        return _plot_confusion(self, ax)

    def at_prevalence(self, p: float) -> float:
        """The attainable kappa if the positive class made up the share ``p`` of the rows.

        Each class keeps its own distribution of features. The further ``p`` lies from the table's
        share, the more the answer rests on few rows; ``operating_point`` gives its interval.

        Parameters
        ----------
        p : float
            From one in a million to as near to 1.

        Returns
        -------
        float
        """
        curve = self._two_class_curve()
        require_number("p", p, RAREST_SHARE, 1 - RAREST_SHARE)
        return max(float(figures(curve.best_point(p), p)[KAPPA]), 0.0)

    def operating_point(
        self,
        *,
        recall: float | None = None,
        precision: float | None = None,
        flagged: float | None = None,
        miss_cost: float | None = None,
        prevalence: float | None = None,
    ) -> pd.DataFrame:
        """What a good model of two classes achieves at one threshold.

        At most one of the first four arguments fixes the threshold; with none it is that of the
        best kappa. On new rows the figure that you fix will come out near your value, as its
        interval shows. Rows with tied scores are taken to be flagged at random. With ``time``, only
        the best kappa's threshold is set from earlier rows alone, so another can score higher.

        Parameters
        ----------
        recall : float, optional
            The share of the positive class to find.
        precision : float, optional
            The share of the alarms that must be right.
        flagged : float, optional
            The share of all rows that can be followed up.
        miss_cost : float, optional
            What a miss costs, in false alarms.
        prevalence : float, optional
            The positive class's share, if it is not the table's own.

        Returns
        -------
        DataFrame
            ``estimate``, ``low``, ``high`` and ``no_skill`` for ``precision``, ``recall``,
            ``flagged``, ``f1``, ``kappa``, ``specificity`` and ``npv``, which is the share of the
            unflagged rows that are negative. No skill is flagging as many rows at random.
        """
        curve = self._two_class_curve()
        constraint = one_constraint(recall, precision, flagged, miss_cost)
        share = curve.own_share
        if prevalence is not None:
            require_number("prevalence", prevalence, RAREST_SHARE, 1 - RAREST_SHARE)
            share = prevalence
        if precision is not None:
            curve.require_precision(precision, share)
        estimates = curve.table(constraint, share, self.ci.confidence_level)
        if constraint is None and math.isclose(share, curve.own_share):
            estimates[KAPPA] = self.kappa, self.ci.low, self.ci.high
        table = pd.DataFrame(
            estimates, pd.Index(FIGURES, name="score"), ["estimate", "low", "high"]
        )
        at_random = figures(np.full(2, table["estimate"]["flagged"]), share)
        # Precision and NPV are the class shares, even where nothing is flagged, or everything.
        at_random[[0, -1]] = share, 1 - share
        return table.assign(no_skill=at_random)

    def rows_to_test(self, margin: float, score: Score = "kappa") -> int:
        """The rows that a test set needs, to measure a good model's score to within a margin.

        The test set is taken to have the table's class shares, and any groups or weights like its.

        Parameters
        ----------
        margin : float
            How far the interval may reach to each side, at this result's confidence level.
        score : str
            Any row of ``scores``.

        Returns
        -------
        int
        """
        require_number("margin", margin, 1e-6, 1)
        if not isinstance(score, str) or score not in self.row_noise.index:
            names = self.row_noise.index
            raise ImbxError(
                f"score cannot be {quote(score)}; use {listing(names, most=len(names))}."
            )
        variance, step = self.row_noise.loc[score].to_numpy(float)
        z = NormalDist().inv_cdf((1 + self.ci.confidence_level) / 2)
        # Where errors are rare, the interval is as wide as the few that could have been missed.
        return max(math.ceil(z**2 * max(variance, margin * step) / margin**2), 1)

    def _two_class_curve(self) -> Curve:
        """The ROC curve. Raises an error that says why, if this result has none."""
        if len(self.confusion_matrix) > 2:
            raise needs_two_classes(len(self.confusion_matrix))
        if self.curve is None:
            raise never_stored("AttainableKappa", "curve", "curve of precision and recall")
        return self.curve

    def _outline(self) -> list[Block]:
        """The blocks of the text and HTML forms, without the tables that an old result lacks."""
        claim = self._claim()
        # Read as an attribute, a table that was never stored would raise. vars() gives None.
        return [
            Heading(f"Attainable kappa: {self._with_interval()}, {self.rating}"),
            *self._doubt_blocks(),
            *([Paragraph(claim)] if claim else []),
            Paragraph(
                f"This is the Cohen's kappa that a good model should reach, where 0 is guessing "
                f"and 1 is perfect. It was estimated from {counted(self.n_rows_used, 'row')}. "
                f"{ceiling_of(self)}"
            ),
            *_scores(vars(self)["scores"]),
            *each_class(self),
            *_derived(vars(self)["derived"]),
            *segments_of(self),
            *matrix_section("Confusion matrix at the best kappa", self.confusion_matrix),
            *self._note_blocks(claim),
        ]

    def _claim(self) -> str:
        """The sentence on what a random split would give, or "" unless we chose another split."""
        if self.split == "random" or self.kappa_at_random is None:
            return ""
        return claim_at_random(self.kappa_at_random, self.kappa)

    def _problems(self) -> Iterator[str]:
        yield from super()._problems()
        if self.curve is not None and len(self.confusion_matrix) != 2:
            yield "it has a curve, but more than two classes"


def claim_at_random(at_random: float, kappa: float) -> str:
    """A sentence on the kappa of a random split, beside that of the split that was chosen."""
    if round(at_random, 2) > round(kappa, 2):
        return f"A random split would have claimed a kappa of {at_random:.2f}."
    return f"A random split gives no more: a kappa of {at_random:.2f}."


def one_constraint(
    recall: float | None, precision: float | None, flagged: float | None, miss_cost: float | None
) -> Constraint:
    """Checks the arguments that can fix an operating point, and returns the one that was given.

    It comes as its name and value, or as None if there is none. Raises ImbxError if several were
    given, or if the value is out of range.
    """
    arguments = {
        "recall": recall,
        "precision": precision,
        "flagged": flagged,
        "miss_cost": miss_cost,
    }
    given = [(name, value) for name, value in arguments.items() if value is not None]
    if len(given) > 1:
        names = listing([name for name, _ in given], str)
        raise ImbxError(f"One argument fixes an operating point, but {names} were given.")
    if not given:
        return None
    name, value = given[0]
    if name == "miss_cost":
        require_number(name, value, RAREST_SHARE**2, RAREST_SHARE**-2)
    elif isinstance(value, bool) or value != 1:  # A share of exactly 1 is allowed too.
        require_number(name, value, 0, 1)
    return name, float(value)


def needs_two_classes(n_classes: int) -> ImbxError:
    """The error for a question about a threshold or a prevalence, put to more than two classes."""
    return ImbxError(
        f"A prevalence or an operating point needs two classes, and the target has {n_classes}. "
        "To set one class against the rest, pass target=df[name] == label."
    )


def describe(derived: pd.DataFrame) -> str:
    """The first few derived features, in words."""
    phrases = [
        f"the {_DERIVED_WORDS.get(kind, kind)} of {listing(columns)}"
        for kind, columns in zip(derived["kind"], derived["columns"], strict=True)
    ]
    return listing(phrases, str, _MAX_DESCRIBED)


def _scores(scores: pd.DataFrame | None) -> list[Block]:
    """The section with the table of scores; empty if the result has none."""
    if scores is None:
        return []
    rows = [
        [score, f"{estimate:z.2f}", f"{low:z.2f} to {high:z.2f}", f"{floor:z.2f}"]
        for score, estimate, low, high, floor in scores.itertuples()
    ]
    header = ["score", "estimate", "interval", "by guessing"]
    return [Heading("Scores, each at the threshold that suits it"), Grid(header, rows, "<>>>")]


def each_class(result: AttainableKappa) -> list[Block]:
    """The section with each class's scores, or those of the hardest classes if there are many.

    It is empty for two classes, where the table of scores says it all.
    """
    table = vars(result)["per_class"]
    if table is None or len(table) == 2:
        return []
    title = "Each class"
    if len(table) > _CLASSES_SHOWN:
        title = f"The hardest {_CLASSES_SHOWN} of {len(table)} classes"
        table = table.iloc[sorted(table["f1"].argsort(kind="stable")[:_CLASSES_SHOWN])]
    rows = [
        [short_name(label), percent(share), *(f"{score:.2f}" for score in scores)]
        for label, share, *scores in table.itertuples(name=None)
    ]
    return [Heading(title), Grid(["class", *table.columns], rows, "<>>>>>>")]


def _derived(derived: pd.DataFrame | None) -> list[Block]:
    """The section on derived features; empty if there are none."""
    if derived is None or derived.empty:
        return []
    return [Heading("Derived features"), Paragraph(f"Our models also used {describe(derived)}.")]


def ceiling_of(result: AttainableKappa) -> str:
    """The sentence that states the ceiling, which reports and comparisons use too."""
    return (
        f"Going by the patterns that our models found, a model trained on these rows and columns "
        f"is unlikely to pass a kappa of {result.ceiling:z.2f}."
    )


def segments_of(result: AttainableKappa) -> list[Block]:
    """The section with the kappa of each segment; empty if there are none."""
    segments = result.segments
    if segments is None:
        return []
    blocks = segments_section(segments)
    if "roc_auc" in segments and result.options.get("by"):
        blocks.append(
            Paragraph(
                "The segments share one threshold, so one where a class is rare can score a far "
                "lower kappa than with a threshold of its own. Its ROC AUC does not depend on that."
            )
        )
    return blocks


def plot_prevalence(result: AttainableKappa, ax: Axes | None) -> Axes:
    """Plots the attainable kappa of two classes against the positive class's share, with a band."""
    from matplotlib.ticker import LogLocator

    assert result.curve is not None
    ax = new_axes(ax)
    table_share = result.curve.own_share
    # The axis runs from well under the table's share to even classes.
    rarest = max(min(table_share / 5, 0.005), 2e-6)
    shares = np.geomspace(rarest, max(table_share, 0.5), POINTS_ON_A_CURVE)
    confidence_level = result.ci.confidence_level
    kappas, lows, highs = np.transpose(
        [result.curve.table(None, p, confidence_level)[KAPPA] for p in shares]
    ).clip(0)
    ax.plot(shares, kappas, color=GREY, label="at other shares")
    ax.fill_between(shares, lows, highs, color=GREY, alpha=0.2, linewidth=0)
    label = f"this table, at {percent(table_share)}"
    mark(ax, table_share, result.kappa, result.ci, marker="o", colour=BLUE, label=label)
    ax.set(xscale="log", ylim=(-0.02, 1.02), ylabel="Attainable Cohen's kappa")
    ax.set_title("Attainable kappa against prevalence")
    ax.set_xlabel(
        f"Share of class {short_name(result.curve.positive)}", parse_math=False, usetex=False
    )
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if shares[0] > 5e-4 else (1,)))
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.grid(color=GREY, alpha=0.25)
    ax.legend(loc="best")
    return ax


def plot_precision_and_recall(result: AttainableKappa, ax: Axes | None) -> Axes:
    """Plots precision against recall with a band, and marks the best kappa if it is clear of 0."""
    best = result.operating_point()
    curve = result.curve
    assert curve is not None
    ax = new_axes(ax)
    confidence_level = result.ci.confidence_level
    wanted = np.linspace(0.03, 1, POINTS_ON_A_CURVE)
    points = np.array(
        [curve.table(("recall", r), curve.own_share, confidence_level) for r in wanted]
    )
    # points is (recalls, FIGURES, 3), where the last axis has the estimate and its two ends.
    precision, lows, highs = points[:, FIGURES.index("precision")].T
    recall = points[:, FIGURES.index("recall"), 0]
    ax.plot(recall, precision, color=BLUE, label="a good model")
    ax.fill_between(recall, lows, highs, color=BLUE, alpha=0.18, linewidth=0)
    ax.axhline(curve.own_share, color=GREY, linestyle="--", label="guessing")
    if result.ci.low > 0:
        x, y = best["estimate"]["recall"], best["estimate"]["precision"]
        ax.plot(x, y, "o", color=VERMILION, label=f"the attainable kappa, {result.kappa:.2f}")
    ax.set(xlim=(0, 1.02), ylim=(0, 1.02), title="Precision against recall")
    ax.set_ylabel("Precision: the share of alarms that are right")
    label = f"Recall: the share of class {short_name(curve.positive)} that is found"
    ax.set_xlabel(label, parse_math=False, usetex=False)
    ax.legend(loc="best")
    return ax


def _plot_confusion(result: AttainableKappa, ax: Axes | None) -> Axes:
    """Plots the confusion matrix as a heat map, with each true class scaled to sum to 1."""
    counts = result.confusion_matrix.to_numpy()
    ax = new_axes(ax, max(4.4, 1.5 + 0.13 * len(counts)))
    shares = counts / counts.sum(axis=1, keepdims=True)
    k = len(counts)
    ax.pcolormesh(np.arange(k), np.arange(k), shares, cmap="Blues", vmin=0, vmax=1)
    labels = [short_name(label) for label in result.confusion_matrix.index]
    size = max(min(10, 200 / k), 6)
    columns = labels
    if max(map(len, labels)) > _LONGEST_COLUMN_LABEL:  # They would leave no room for the matrix.
        columns = [str(number + 1) for number in range(k)]
        labels = [f"{label} ({number})" for label, number in zip(labels, columns, strict=True)]
    ax.set_xticks(range(k), columns, parse_math=False, usetex=False, rotation=90, size=size)
    ax.set_yticks(range(k), labels, parse_math=False, usetex=False, size=size)
    if k <= _MAX_NUMBERED_CLASSES:
        for (true, predicted), share in np.ndenumerate(shares):
            colour = "white" if share > 0.5 else "black"
            ax.text(predicted, true, f"{share:.0%}", ha="center", va="center", color=colour)
    ax.set(xlabel="Predicted class", ylabel="True class", ylim=(k - 0.5, -0.5))
    ax.set_title("Where each class's rows go\n(darker is more)")
    return ax
