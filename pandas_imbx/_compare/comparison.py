"""Holds a model's predictions against the attainable scores, and words the verdict.

"The model" is the user's, and "ours" is the blend behind ``attainable_kappa``. The *headroom* of
a score is how much better ours is, so it is positive where there is room to improve. ``scores`` is
always the table that ``Comparison.scores`` holds, with a row for each score.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._attainable.attainable import attainable_kappa, kappa_at_random
from pandas_imbx._attainable.result import AttainableKappa
from pandas_imbx._compare.model_outputs import ModelKappa, ModelOutputs, model_kappa, model_outputs
from pandas_imbx._compare.result import SCORE_COLUMNS, Comparison, Verdict
from pandas_imbx._compare.train import warn_of_unlike_columns
from pandas_imbx._compare.validation import (
    ScoredRows,
    calibration,
    on_calibration,
    on_segments,
    roc_points,
    segments,
    validation,
)
from pandas_imbx._errors import listing, percent, quote, warn
from pandas_imbx._intake.classes import Classes
from pandas_imbx._intake.dtypes import label_index
from pandas_imbx._learners.blend import OutOfFold
from pandas_imbx._limit import crow_watts
from pandas_imbx._limit.bound import LimitInputs, by_pair, kappa_bound
from pandas_imbx._numerics import Array
from pandas_imbx._options import Neighbours
from pandas_imbx._sample.sample import NoFeatureError
from pandas_imbx._scores.kappa import chance_disagreement
from pandas_imbx._scores.scores import OF_PROBABILITIES, measure, scores_of, sign
from pandas_imbx._scores.uncertainty import kappa_step, paired_difference

_MIN_GAIN = 0.005  # in a score. A smaller gain would be printed as 0.00.


def compare(analysis: Analysis) -> Comparison:
    """Scores the call's predictions, and holds them against our estimates on the same rows.

    If the frame has no feature to learn from, the result has the model's figures alone, and no
    verdict.
    """
    if not _has_features(analysis):
        analysis = analysis.as_called()
        outputs = model_outputs(analysis, is_paired=False)
        return _of_the_model(
            analysis, outputs, model_kappa(outputs, analysis.estimation.confidence_level)
        )

    confidence_level = analysis.estimation.confidence_level
    outputs = model_outputs(analysis)
    model = model_kappa(outputs, confidence_level)
    unlike = warn_of_unlike_columns(analysis)
    attainable = attainable_kappa(analysis)
    scores = _paired_scores(
        outputs, analysis.out_of_fold, attainable, analysis.positive, confidence_level
    )
    verdict = _verdict(model, attainable, scores, analysis)
    explanation = _explain(verdict, model, scores, analysis)
    return replace(
        _of_the_model(analysis, outputs, model, explanation),
        # The limit is estimated when it is first read: see PostponedField.
        bound=partial(kappa_bound, LimitInputs.of(analysis), Neighbours()),  # type: ignore[arg-type]
        attainable=attainable,
        headroom=attainable.kappa - model.kappa,
        verdict=verdict,
        notes=(*unlike, *_note_on_absent(outputs.absent), *attainable.notes),
        doubts=attainable.doubts,
        scores=scores,
    )


def _has_features(analysis: Analysis) -> bool:
    """Whether the frame has any feature to learn from, beside the columns of ``by``.

    Those may be in the frame only to define the segments.
    """
    table = analysis.first_table
    columns = table.columns
    by = [key.name for key in analysis.first_source.vectors.by]
    if all(name in by for name in columns.names[columns.learned()]):
        return False
    try:
        return any(name not in by for name in analysis.draw_from(table).sample.names)
    except NoFeatureError:
        return False


def _of_the_model(
    analysis: Analysis, outputs: ModelOutputs, model: ModelKappa, explanation: str | None = None
) -> Comparison:
    """A comparison with only the figures that need no estimate of ours.

    ``explanation`` opens the summary, and the caller then adds the scores and the notes. None
    means that the frame has no features. The result is then complete, with a stand-in for the
    explanation, the notes on the table, and the model's column of the scores.
    """
    exponents = crow_watts.exponents_of_matrix(model.matrix[: len(analysis.classes)])
    scored = ScoredRows.of(outputs, analysis.estimation.confidence_level)
    by = analysis.source.vectors.by
    notes: list[str] = []
    scores = None
    if explanation is None:
        notes = [*_note_on_absent(outputs.absent, has_ours=False), *analysis.notes_on_table()]
        measured = {score: outputs.measure(score) for score in scores_of(analysis.classes)}
        on_every_row = pd.Series({score: pair[0] for score, pair in measured.items() if pair})
        scores = pd.DataFrame({"model": on_every_row}, columns=SCORE_COLUMNS, dtype=float)
        scores = scores.rename_axis("score")
        explanation = (
            f"{_against_guessing(model)} The frame has no feature to learn from, so there is no "
            f"verdict on how much better a model could do. {_threshold(model, scores, analysis)}"
        ).strip()
    findings = [explanation, on_segments(scored, outputs.segments), on_calibration(scored)]
    return Comparison(
        kappa=model.kappa,
        ci=model.ci,
        confusion_matrix=_labelled(model.matrix, analysis.classes, outputs.absent),
        k_bits=crow_watts.exponent_of(model.kappa),
        pairs=by_pair(analysis.classes, k_12=exponents, k_21=exponents.T),
        bound=None,
        attainable=None,
        headroom=math.nan,
        verdict=None,
        notes=tuple(notes),
        summary=" ".join(filter(None, findings)),
        scores=scores,
        threshold=model.threshold,
        options=analysis.options(
            positive=analysis.estimation.positive,
            train=analysis.train is not None,
            by=tuple(key.name for key in by) or None,
        ),
        validation=validation(scored),
        calibration=calibration(scored),
        segments=segments(scored, outputs.segments, by),
        roc=roc_points(scored),
    )


def _against_guessing(model: ModelKappa) -> str:
    """Sentences that rate the kappa on Altman's scale, and set the accuracy against guessing."""
    shares = model.matrix / model.matrix.sum()
    by_chance = 1 - chance_disagreement(model.matrix)
    return (
        f"On Altman's scale that is {crow_watts.rating(model.kappa)}. The model's accuracy is "
        f"{percent(shares.trace())}, against {percent(by_chance)} for guessing at its own rates, "
        f"and {percent(shares.sum(axis=1).max())} for always guessing the largest class."
    )


def _labelled(matrix: Array, classes: Classes, absent: list[Any]) -> pd.DataFrame:
    """The confusion matrix as a frame, with the true classes in its rows.

    The ``absent`` classes, which the model predicts and no row has, share the last row and column.
    """
    if len(absent) > 1:
        absent = [" or ".join(map(str, absent))]
    labels = classes.labels + absent
    return pd.DataFrame(matrix, label_index(labels, "true"), label_index(labels, "predicted"))


def _note_on_absent(absent: list[Any], has_ours: bool = True) -> list[str]:
    """Warns if the model predicts classes that no row has, and returns the warning as a note.

    ``has_ours`` says that the result will hold our estimates too.
    """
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
    """The model's scores beside ours, with a confidence interval for each headroom.

    The table has ``SCORE_COLUMNS``, and a row for each score that the model's outputs allow. The
    interval is that of a paired difference, on the rows of ``oof``, which both sides have scored.
    """
    by_score = {}
    for score in attainable.scores.index:
        measured = model.measure(score)
        if measured is None:
            continue
        on_every_row, theirs = measured
        ours = measure(score, oof, positive)
        step = 0 if score in OF_PROBABILITIES else kappa_step(oof)
        gap = paired_difference(ours, theirs, oof, confidence_level, step=step)
        ends = sign(score) * gap.low, sign(score) * gap.high
        # The figures shown are not quite the paired ones: ours is smoothed, and the model's may be
        # counted on more rows. So the interval is stretched, if need be, to hold their difference.
        estimate = attainable.scores["estimate"][score]
        headroom = sign(score) * (estimate - on_every_row)
        low, high = min(*ends, headroom), max(*ends, headroom)
        by_score[score] = [on_every_row, estimate, headroom, low, high]
    return pd.DataFrame(list(by_score.values()), pd.Index(by_score, name="score"), SCORE_COLUMNS)


def _verdict(
    model: ModelKappa, attainable: AttainableKappa, scores: pd.DataFrame, analysis: Analysis
) -> Verdict | None:
    """Decides whether the model is suspiciously good, clearly worse than ours, or neither.

    It is above the ceiling if its kappa's whole interval is. It has room to improve if our kappa
    is clearly above 0 and higher than the model's, and the gap in kappa or in ROC AUC is beyond
    chance. There is no verdict on a model that passes the ceiling of a single feature.
    """
    # The user may have split at random, and a split that we chose does not make that a leak.
    at_random = kappa_at_random(analysis)
    if model.ci.low > max(attainable.ceiling, at_random.ceiling if at_random else 0):
        # A frame with one feature is seldom all that a model had.
        return "above the ceiling" if len(analysis.sample.names) > 1 else None
    has_room = attainable.ci.low > 0 and scores["headroom"]["kappa"] > _MIN_GAIN
    if has_room and (scores["low"]["kappa"] > 0 or _ranks_worse(scores)):
        return "room to improve"
    return "no clear gap"


def _ranks_worse(scores: pd.DataFrame) -> bool:
    """Whether the model's ROC AUC is known, and is below ours by more than chance."""
    if "roc_auc" not in scores.index:
        return False
    return bool(scores["low"]["roc_auc"] > 0 and scores["headroom"]["roc_auc"] > _MIN_GAIN)


def _explain(
    verdict: Verdict | None, model: ModelKappa, scores: pd.DataFrame, analysis: Analysis
) -> str:
    """The sentences that explain the verdict, followed by any on the best threshold."""
    if verdict is None:
        sentences = [
            "The model scores higher than this frame's one feature allows, so it seems to have "
            "used others. For a verdict, add those to the frame."
        ]
    elif verdict == "above the ceiling":
        opening = "The model scores higher than these rows and columns seem to allow."
        sentences = [opening, _causes(analysis)]
    elif verdict == "room to improve":
        opening = "Our models do clearly better on the same rows."
        if scores["low"]["kappa"] <= 0:
            opening = "The gap in kappa could be due to chance, but that in ROC AUC is clear."
        sentences = [opening, _fault(model, scores, analysis)]
    elif (
        scores["high"]["kappa"] < 0
        and (chosen := analysis.structure.chosen)
        and (at_random := kappa_at_random(analysis))
    ):
        sentences = [
            f"The model scores higher than ours, but ours were split by {chosen.role}; "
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
    return " ".join(filter(None, [*sentences, _threshold(model, scores, analysis)]))


def _causes(analysis: Analysis) -> str:
    """A sentence that lists the ways in which a model may have passed the ceiling."""
    causes = []
    if analysis.train is None:
        causes.append("it was trained on more rows (pass that frame as train=)")
    unused = [name for d in analysis.doubts() if d.kind == "unused" for name in d.columns]
    left_out = unused or analysis.source.candidates.excluded
    if left_out:
        causes.append(f"it used a column that we left out ({listing(left_out)})")
    else:
        causes.append("it used a column that this frame lacks")
    causes.append("it found a pattern that our models missed")
    causes.append("there is a leak, such as predictions made on its own training rows")
    numbered = "; ".join(f"({position}) {cause}" for position, cause in enumerate(causes, 1))
    return f"Check these causes in turn: {numbered}."


def _fault(model: ModelKappa, scores: pd.DataFrame, analysis: Analysis) -> str:
    """A sentence on why a model has room to improve: its ranking of the rows, or its threshold.

    The threshold is blamed if the best one would close at least half of the gap in kappa.
    """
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


def _threshold(model: ModelKappa, scores: pd.DataFrame, analysis: Analysis) -> str:
    """A sentence on the model's best threshold, and on what it would gain over the given labels.

    It is empty if the call gave no probabilities.
    """
    if model.best_kappa is None:
        return ""
    rule = "the best thresholds on its probabilities"
    positive = analysis.positive
    if positive is not None:
        label = quote(analysis.classes.labels[positive])
        cut = f"{model.threshold} on the {model.output} of class {label}"
        rule = f"its best threshold on these rows, {cut}"
    if analysis.source.vectors.predicted is None:
        return f"The model's kappa is at {rule}."
    gain = model.best_kappa - model.kappa
    headroom = scores["headroom"]["kappa"]
    if gain <= _MIN_GAIN:
        return f"It would gain nothing from {rule}."
    sentence = f"At {rule}, its kappa would be {model.kappa + gain:.2f}"
    if not headroom > _MIN_GAIN:  # It is NaN without an estimate.
        return f"{sentence}."
    closed = "all" if gain >= headroom - _MIN_GAIN else f"about {gain / headroom:.0%}"
    return f"{sentence}, which closes {closed} of the gap."
