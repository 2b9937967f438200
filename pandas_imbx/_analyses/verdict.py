"""The verdict on a model, and the sentences that explain it."""

import pandas as pd

from pandas_imbx._analyses.doubts import find_doubts
from pandas_imbx._analyses.model_outputs import Standing
from pandas_imbx._analyses.reading import Reading
from pandas_imbx._errors import listing, quote
from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._typing import Verdict

_WORTH_HAVING = 0.005  # A smaller gain in a score rounds to nothing in the text.


def decide(model: Standing, attainable: AttainableKappa, scores: pd.DataFrame) -> Verdict:
    if model.ci.low > attainable.ceiling:
        return "above the ceiling"
    has_room = attainable.ci.low > 0 and scores["headroom"]["kappa"] > _WORTH_HAVING
    if has_room and (scores["low"]["kappa"] > 0 or _ranks_worse(scores)):
        return "room to improve"
    return "no clear gap"


def _ranks_worse(scores: pd.DataFrame) -> bool:
    if "roc_auc" not in scores.index:
        return False
    return bool(scores["low"]["roc_auc"] > 0 and scores["headroom"]["roc_auc"] > _WORTH_HAVING)


def explain(verdict: Verdict, model: Standing, scores: pd.DataFrame, reading: Reading) -> str:
    if verdict == "above the ceiling":
        opening = "The model scores higher than these rows and columns seem to allow."
        sentences = [opening, _causes(reading)]
    elif verdict == "room to improve":
        opening = "Our models do clearly better on the same rows."
        if scores["low"]["kappa"] <= 0:
            opening = "The gap in kappa could be due to chance, but that in ROC AUC is clear."
        sentences = [opening, _fault(model, scores, reading)]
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
    causes.append("it found a pattern that our models missed")
    causes.append("there is a leak, such as predictions made on its own training rows")
    numbered = "; ".join(f"({place}) {cause}" for place, cause in enumerate(causes, 1))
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
    rule, positive = "the best thresholds on its probabilities", reading.positive()
    if positive is not None:
        label = quote(reading.classes.labels[positive])
        cut = f"{model.threshold} on the probability of class {label}"
        rule = f"its best threshold on these rows, {cut}"
    if reading.source.vectors.predicted is None:
        return f"The model's kappa is at {rule}."
    gain, headroom = model.best_kappa - model.kappa, scores["headroom"]["kappa"]
    if gain <= _WORTH_HAVING:
        return f"It would gain nothing from {rule}."
    sentence = f"At {rule}, its kappa would be {model.kappa + gain:.2f}"
    if headroom <= _WORTH_HAVING:
        return f"{sentence}."
    closed = "all" if gain >= headroom - _WORTH_HAVING else f"about {gain / headroom:.0%}"
    return f"{sentence}, which closes {closed} of the gap."
