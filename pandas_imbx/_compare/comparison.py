"""How does a model stand against the limits? The result of ``compare``, and its verdict."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias

import numpy as np
import pandas as pd

from pandas_imbx._attainable.attainable import attainable_kappa, kappa_at_random
from pandas_imbx._attainable.result import AttainableKappa, ceiling_of
from pandas_imbx._compare.outputs import ModelOutputs, Standing, model_outputs, standing
from pandas_imbx._compare.plots import PlotKind, plot_comparison
from pandas_imbx._compare.train import warn_of_unlike_columns
from pandas_imbx._compare.validation import (
    MEASURES,
    RATES,
    ScoredLines,
    calibration,
    on_calibration,
    on_segments,
    roc_points,
    segments,
    validation,
)
from pandas_imbx._display.outline import (
    Block,
    Grid,
    Heading,
    Paragraph,
    matrix_section,
    segments_section,
)
from pandas_imbx._doubts.find import find_doubts
from pandas_imbx._doubts.split import with_honest_split
from pandas_imbx._errors import listing, quote, warn
from pandas_imbx._intake.classes import Classes
from pandas_imbx._intake.dtypes import label_index
from pandas_imbx._learners.blend import OutOfFold
from pandas_imbx._learners.cross_validation import cross_validate_blend
from pandas_imbx._limit import crow_watts
from pandas_imbx._limit.bound import PAIR, KappaBound, by_pair, kappa_bound, prepare
from pandas_imbx._numerics import Array
from pandas_imbx._options import Neighbours
from pandas_imbx._sample.reading import Reading, draw_sample
from pandas_imbx._sample.sample import NoFeatureError
from pandas_imbx._scores.scores import OF_PROBABILITIES, measure, scores_of, sign
from pandas_imbx._scores.uncertainty import kappa_step, paired_interval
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

Verdict: TypeAlias = Literal["above the ceiling", "room to improve", "no clear gap"]

_SCORE_COLUMNS = ["model", "attainable", "headroom", "low", "high"]
_OF_CURVES = ("roc_auc", "average_precision")
_WORTH_HAVING = 0.005  # A smaller gain in a score rounds to nothing in the text.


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
    roc: Array | None = None  # points of the model's curve, for the plots

    _stored_fields: ClassVar[dict[str, Reader]] = KAPPA_FIELDS | {
        "confusion_matrix": partial(read.confusion_matrix, may_end_empty=True),
        "k_bits": read.optional(math.inf, read.number),
        "pairs": read.table(PAIR, **read.numbers("k_12 k_21", missing=math.inf)),
        "bound": read.optional(None, nested(KappaBound)),
        "attainable": read.optional(None, nested(AttainableKappa)),
        "headroom": read.optional(math.nan, read.between(-2, 2, read.number)),
        "verdict": read.optional(None, read.one_of(Verdict)),
        "summary": read.text,
        "scores": read.scores(*_SCORE_COLUMNS),
        "threshold": read.optional(None, read.number),
        "validation": read.optional(None, _VALIDATION),
        "calibration": read.optional(None, _CALIBRATION),
        "segments": read.optional(
            None, read.segments("kappa", "share recall precision flagged roc_auc", "low high")
        ),
        "roc": read.optional(None, _ROC),
    }

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"bound": self.bound}

    def plot(self, ax: "Axes | None" = None, *, kind: PlotKind = "kappa") -> "Axes":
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
        return plot_comparison(self, kind, ax)

    def _outline(self) -> list[Block]:
        formats = formats_without("Comparison", "summary")
        no_summary = f"The result was stored in {formats}, which kept no explanation."
        against_ours: list[Block] = []
        if self.attainable:
            against_ours = [
                estimates_of({"Your model": self, "Attainable": self.attainable}),
                Paragraph(ceiling_of(self.attainable)),
                *_paired(vars(self)["scores"]),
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


# Set in the class's body, it would be taken for a default.
Comparison.bound = PostponedField("bound")  # type: ignore[assignment]


def compare(reading: Reading) -> Comparison:
    """``reading`` is as it was called; the split is chosen here, if there is anything to learn."""
    if not _has_features(reading):
        outputs = model_outputs(reading, is_paired=False)
        return _of_the_model(
            reading, outputs, standing(outputs, reading.estimation.confidence_level)
        )

    reading = with_honest_split(reading)
    confidence_level = reading.estimation.confidence_level
    outputs = model_outputs(reading)
    model = standing(outputs, confidence_level)
    unlike = warn_of_unlike_columns(reading)
    attainable = attainable_kappa(reading)
    scores = _paired_scores(
        outputs, cross_validate_blend(reading).oof, attainable, reading.positive(), confidence_level
    )
    verdict = _verdict(model, attainable, scores, reading)
    own = _of_the_model(reading, outputs, model, _explain(verdict, model, scores, reading))
    return replace(
        own,
        bound=partial(kappa_bound, prepare(reading), Neighbours()),  # type: ignore[arg-type]
        attainable=attainable,
        headroom=attainable.kappa - model.kappa,
        verdict=verdict,
        notes=(*unlike, *_note_on_absent(outputs.absent), *attainable.notes),
        doubts=attainable.doubts,
        scores=scores,
    )


def _has_features(reading: Reading) -> bool:
    """Beside those of ``by``, which are in the frame for the segments' sake."""
    columns = reading.table.columns
    by = [key.name for key in reading.source.vectors.by]
    if all(name in by for name in columns.names[columns.learned()]):
        return False
    try:
        return any(name not in by for name in draw_sample(reading).sample.schema.names)
    except NoFeatureError:
        return False


def _of_the_model(
    reading: Reading, outputs: ModelOutputs, model: Standing, explanation: str | None = None
) -> Comparison:
    """All that needs no estimate of ours."""
    exponents = crow_watts.k_of_matrix(model.matrix[: len(reading.classes)])
    scored = ScoredLines.of(outputs, reading.estimation.confidence_level)
    by = reading.source.vectors.by
    notes: list[str] = []
    scores = None
    if explanation is None:
        notes = [*_note_on_absent(outputs.absent, has_ours=False), *reading.notes()]
        measured = {score: outputs.measure(score) for score in scores_of(reading.classes)}
        own = pd.Series({score: pair[0] for score, pair in measured.items() if pair})
        scores = pd.DataFrame({"model": own}, columns=_SCORE_COLUMNS, dtype=float).rename_axis(
            "score"
        )
        explanation = (
            "The frame has no feature to learn from, so there is no verdict on how much better a "
            f"model could do. {_threshold(model, scores, reading)}"
        ).strip()
    findings = [explanation, on_segments(scored, outputs.segments), on_calibration(scored)]
    return Comparison(
        kappa=model.kappa,
        ci=model.ci,
        confusion_matrix=_labelled(model.matrix, reading.classes, outputs.absent),
        k_bits=crow_watts.k_of(model.kappa),
        pairs=by_pair(reading.classes, k_12=exponents, k_21=exponents.T),
        bound=None,
        attainable=None,
        headroom=math.nan,
        verdict=None,
        notes=tuple(notes),
        summary=" ".join(filter(None, findings)),
        scores=scores,
        threshold=model.threshold,
        options=reading.options(
            positive=reading.estimation.positive,
            train=reading.train is not None,
            by=tuple(key.name for key in by) or None,
        ),
        validation=validation(scored),
        calibration=calibration(scored),
        segments=segments(scored, outputs.segments, by),
        roc=roc_points(scored),
    )


def _labelled(matrix: Array, classes: Classes, absent: list[Any]) -> pd.DataFrame:
    labels = classes.labels + ([" or ".join(map(str, absent))] if len(absent) > 1 else absent)
    return pd.DataFrame(matrix, label_index(labels, "true"), label_index(labels, "predicted"))


def _note_on_absent(absent: list[Any], has_ours: bool = True) -> list[str]:
    if not absent:
        return []
    note = (
        f"The model predicts {listing(absent)}, which no row here has, so those predictions count "
        "as errors."
    )
    if has_ours:
        note += " Our models have one class less to choose from."
    warn(note)
    return [note]


def _paired_scores(
    model: ModelOutputs,
    oof: OutOfFold,
    attainable: AttainableKappa,
    positive: int | None,
    confidence_level: float,
) -> pd.DataFrame:
    lines = {}
    for score in attainable.scores.index:
        measured = model.measure(score)
        if measured is None:
            continue
        (shown, theirs) = measured
        ours = measure(score, oof, positive)
        step = 0 if score in OF_PROBABILITIES else kappa_step(oof)
        ends = sign(score) * np.array(paired_interval(ours, theirs, oof, confidence_level, step))
        # The figures shown are smoothed, or counted on more rows, so the interval takes them in.
        estimate = attainable.scores["estimate"][score]
        headroom = sign(score) * (estimate - shown)
        lines[score] = [shown, estimate, headroom, min(*ends, headroom), max(*ends, headroom)]
    return pd.DataFrame(list(lines.values()), pd.Index(lines, name="score"), _SCORE_COLUMNS)


def _verdict(
    model: Standing, attainable: AttainableKappa, scores: pd.DataFrame, reading: Reading
) -> Verdict | None:
    # The user may have split at random, and a split that we chose does not make that a leak.
    at_random = kappa_at_random(reading)
    if model.ci.low > max(attainable.ceiling, at_random.ceiling if at_random else 0):
        # A frame with one feature is seldom all that a model had.
        return "above the ceiling" if len(draw_sample(reading).sample.schema.names) > 1 else None
    has_room = attainable.ci.low > 0 and scores["headroom"]["kappa"] > _WORTH_HAVING
    if has_room and (scores["low"]["kappa"] > 0 or _ranks_worse(scores)):
        return "room to improve"
    return "no clear gap"


def _ranks_worse(scores: pd.DataFrame) -> bool:
    if "roc_auc" not in scores.index:
        return False
    return bool(scores["low"]["roc_auc"] > 0 and scores["headroom"]["roc_auc"] > _WORTH_HAVING)


def _explain(
    verdict: Verdict | None, model: Standing, scores: pd.DataFrame, reading: Reading
) -> str:
    if verdict is None:
        sentences = [
            "The model scores higher than this frame's one feature allows, so it seems to have "
            "used others. For a verdict, add those to the frame."
        ]
    elif verdict == "above the ceiling":
        opening = "The model scores higher than these rows and columns seem to allow."
        sentences = [opening, _causes(reading)]
    elif verdict == "room to improve":
        opening = "Our models do clearly better on the same rows."
        if scores["low"]["kappa"] <= 0:
            opening = "The gap in kappa could be due to chance, but that in ROC AUC is clear."
        sentences = [opening, _fault(model, scores, reading)]
    elif scores["high"]["kappa"] < 0 and reading.choice and (at_random := kappa_at_random(reading)):
        sentences = [
            f"The model scores higher than ours, but ours were split by {reading.choice.role}; "
            f"split at random they reach {at_random.kappa:.2f}. If its predictions come from a "
            "random split, they are flattered in the same way. To compare like with like, pass "
            "split='random', or give the model itself to compare_models."
        ]
    elif scores["high"]["kappa"] < 0:
        sentences = [
            "The model is clearly better than our estimate, though not by enough to be "
            "suspicious. We see no room to improve it."
        ]
    else:
        sentences = ["On the same rows, the gap between the model and ours could be due to chance."]
    return " ".join(filter(None, [*sentences, _threshold(model, scores, reading)]))


def _causes(reading: Reading) -> str:
    causes = []
    if reading.train is None:
        causes.append("it was trained on more rows (pass that frame as train=)")
    unused = [name for d in find_doubts(reading) if d.kind == "unused" for name in d.columns]
    left_out = unused or reading.source.candidates.excluded
    if left_out:
        causes.append(f"it used a column that we left out ({listing(left_out)})")
    else:
        causes.append("it used a column that this frame lacks")
    causes.append("it found a pattern that our models missed")
    causes.append("there is a leak, such as predictions made on its own training rows")
    numbered = "; ".join(f"({position}) {cause}" for position, cause in enumerate(causes, 1))
    return f"Check these causes in turn: {numbered}."


def _fault(model: Standing, scores: pd.DataFrame, reading: Reading) -> str:
    if model.best_kappa is None:
        return "Pass probabilities= to learn whether a better threshold would be enough."
    if _ranks_worse(scores):
        theirs, ours = scores["model"]["roc_auc"], scores["attainable"]["roc_auc"]
        return (
            f"Your model ranks the rows less well, with a ROC AUC of {theirs:.3f} against "
            f"{ours:.3f}, so try another model, or more of the columns."
        )
    if model.best_kappa - model.kappa >= scores["headroom"]["kappa"] / 2:
        return "Your model does not rank the rows clearly worse, so start with its threshold."
    return "Your model's ROC AUC is not clearly lower, so the gap lies near the threshold."


def _threshold(model: Standing, scores: pd.DataFrame, reading: Reading) -> str:
    if model.best_kappa is None:
        return ""
    rule = "the best thresholds on its probabilities"
    positive = reading.positive()
    if positive is not None:
        label = quote(reading.classes.labels[positive])
        cut = f"{model.threshold} on the {model.output} of class {label}"
        rule = f"its best threshold on these rows, {cut}"
    if reading.source.vectors.predicted is None:
        return f"The model's kappa is at {rule}."
    gain = model.best_kappa - model.kappa
    headroom = scores["headroom"]["kappa"]
    if gain <= _WORTH_HAVING:
        return f"It would gain nothing from {rule}."
    sentence = f"At {rule}, its kappa would be {model.kappa + gain:.2f}"
    if not headroom > _WORTH_HAVING:  # It is NaN without an estimate.
        return f"{sentence}."
    closed = "all" if gain >= headroom - _WORTH_HAVING else f"about {gain / headroom:.0%}"
    return f"{sentence}, which closes {closed} of the gap."


def _paired(scores: pd.DataFrame | None) -> list[Block]:
    if scores is None:
        return []
    rows = [
        [score, f"{model:z.3f}", f"{ours:z.3f}", f"{room:z.3f}", f"{low:z.3f} to {high:z.3f}"]
        for score, model, ours, room, low, high in scores.itertuples()
    ]
    header = ["score", "your model", "attainable", "room to improve", "its interval"]
    return [Heading("On the same rows"), Grid(header, rows, "<>>>>")]


def _validation(table: pd.DataFrame | None) -> list[Block]:
    if table is None:
        return []
    rows = [
        [score, f"{estimate:z.3f}", f"{low:z.3f} to {high:z.3f}"]
        for score, estimate, low, high in table.dropna().itertuples()
    ]
    return [Heading("Your model's own figures"), Grid(["", "estimate", "interval"], rows, "<>>")]
