"""Should I resample, weight the classes, or only move the threshold?"""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._analyses import resampling
from pandas_imbx._analyses.contest import COLUMNS, Entry, Training, enter, gain, thinning_notes
from pandas_imbx._analyses.doubts import find_doubts, notes_on_sample
from pandas_imbx._analyses.own_fits import raw_features, unweighted
from pandas_imbx._analyses.reading import Reading
from pandas_imbx._analyses.sampling import draw_sample, split_sample
from pandas_imbx._errors import ImbxError, listing
from pandas_imbx._model.estimators import cloned, weight_parameter
from pandas_imbx._model.rows import Rows
from pandas_imbx._results.remedies import Remedies
from pandas_imbx._typing import RemedyVerdict

_WORTH_HAVING = 0.02  # of kappa
_NOTABLY_WORSE = 1.05  # times the log loss
_MOST_CATEGORIES = 255  # that scikit-learn's boosted trees take
_REMEDIES: dict[RemedyVerdict, Callable[..., Training]] = {
    "class_weights": resampling.class_weights,
    "undersample": resampling.undersample,
    "oversample": resampling.oversample,
    "smote": resampling.smote,
}
_ADVICE = {
    "class_weights": "Weight the classes equally",
    "undersample": "Undersample the training rows",
    "oversample": "Oversample the training rows",
    "smote": "Use SMOTE on the training rows",
}


def remedies(reading: Reading, model: Any) -> Remedies:
    if model is None:
        name = "boosted trees"
        estimator, x, notes = _default_model(reading)
    else:
        name = type(model).__name__
        estimator, x = cloned({name: model}, "model")[name], raw_features(reading)
        notes = unweighted(reading, {name: estimator})
    entries = {"none": enter(reading, name, estimator, x)}
    seed = int(reading.estimation.stream("resample").integers(2**31))
    for remedy, prepare in _REMEDIES.items():
        try:
            _require_what_it_needs(remedy, estimator)
            entries[remedy] = enter(reading, name, estimator, x, partial(prepare, seed=seed))
        except ImbxError as error:
            notes.append(f"Left out {remedy}. {error}")

    rows = draw_sample(reading).sample.drawn_for(split_sample(reading).scored())
    level, plain = reading.estimation.confidence_level, entries["none"]
    lines = [
        [*e.figures, *gain(e.tuned_kappa, plain.tuned_kappa, rows, level)] for e in entries.values()
    ]
    table = pd.DataFrame(lines, pd.Index(entries, name="remedy"), [*COLUMNS, "gain", "low", "high"])
    table.loc["none", ["low", "high"]] = 0.0
    verdict = _verdict(entries, rows, level)
    return Remedies(
        table=table,
        verdict=verdict,
        summary=f"{_what_to_do(verdict, table)} {_on_probabilities(verdict, table)}",
        notes=(*notes_on_sample(reading), *notes, *thinning_notes(reading), *reading.notes()),
        doubts=find_doubts(reading),
        options=reading.options(positive=reading.estimation.positive, model=name),
    )


def _default_model(reading: Reading) -> tuple[Any, pd.DataFrame, list[str]]:
    """scikit-learn's boosted trees, the drawn rows as they can take them, and any note."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    sample = draw_sample(reading).sample
    columns: dict[int, Any] = {}
    for j, values in enumerate(sample.features.x[sample.stand_in].T):
        columns[j] = values
        if sample.features.is_nominal[j]:  # The rarest levels are taken as missing.
            codes, _ = pd.factorize(values)
            by_size = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes]
            levels = pd.RangeIndex(min(codes.max() + 1, _MOST_CATEGORIES))
            columns[j] = pd.Categorical.from_codes(
                np.where(by_size < len(levels), by_size, -1), levels
            )
    notes = []
    if texts := [sample.schema.names[j] for j in sample.features.terms]:
        notes.append(
            f"The default model sees only the length of {listing(texts)}. To use the words, pass "
            "a Pipeline with a TfidfVectorizer as model=."
        )
    model = HistGradientBoostingClassifier(categorical_features="from_dtype", random_state=0)
    return model, pd.DataFrame(columns).add_prefix("x"), notes


def _require_what_it_needs(remedy: str, estimator: Any) -> None:
    if remedy == "class_weights" and weight_parameter(estimator) is None:
        raise ImbxError("The model cannot take sample_weight.")
    if remedy != "class_weights" and find_spec("imblearn") is None:
        raise ImbxError("It needs imbalanced-learn. Install that, or pandas-imbx[resample].")


def _verdict(entries: dict[str, Entry], rows: Rows, level: float) -> RemedyVerdict:
    """Bonferroni's correction keeps the luckiest of the remedies from being named."""
    plain, helpful = entries["none"], {}
    corrected = 1 - (1 - level) / max(len(entries) - 1, 1)
    for remedy in [remedy for remedy in _REMEDIES if remedy in entries]:
        change, low, _ = gain(entries[remedy].tuned_kappa, plain.tuned_kappa, rows, corrected)
        if change >= _WORTH_HAVING and low > 0:
            helpful[remedy] = change
    if helpful:
        return max(helpful, key=lambda remedy: helpful[remedy])
    change, low, _ = gain(plain.tuned_kappa, plain.kappa, rows, level)
    return "move the threshold" if change >= _WORTH_HAVING and low > 0 else "nothing to do"


def _what_to_do(verdict: str, table: pd.DataFrame) -> str:
    """Two sentences: what to do, and how much it gains."""
    plain, tuned = table.loc["none", ["kappa", "tuned_kappa"]]
    if verdict in _ADVICE:
        best = table.loc[verdict]
        return (
            f"{_ADVICE[verdict]}, and then tune the threshold. That lifts kappa from {tuned:z.2f} "
            f"with a tuned threshold alone to {best['tuned_kappa']:z.2f}, a gain of "
            f"{best['gain']:.2f} ({best['low']:.2f} to {best['high']:.2f})."
        )
    others = (
        "no other remedy could be tried" if len(table) == 1 else "no remedy clearly adds to that"
    )
    if verdict == "move the threshold":
        return (
            "Leave the training rows as they are, and tune the model's threshold. That lifts "
            f"kappa from {plain:z.2f} to {tuned:z.2f}, and {others}."
        )
    return (
        f"Leave the model as it is. Its kappa is {plain:z.2f}, and {tuned:z.2f} with a tuned "
        f"threshold, which is no clear gain; {others}."
    )


def _on_probabilities(verdict: str, table: pd.DataFrame) -> str:
    plain, losses = table["log_loss"]["none"], table["log_loss"].drop("none")
    if verdict in _ADVICE:
        losses = losses[[verdict]]
    if losses.empty or np.isnan(plain):
        return "What resampling does to the probabilities could not be measured."
    subject = "It makes" if verdict in _ADVICE else "Resampling or class weights make"
    low, high = f"{losses.min():.3f}", f"{losses.max():.3f}"
    change = f"their log loss goes from {plain:.3f} to " + (
        low if low == high else f"between {low} and {high}"
    )
    if losses.min() > _NOTABLY_WORSE * plain:
        return (
            f"{subject} the probabilities worse, so that they would need recalibrating: {change}."
        )
    if losses.max() > _NOTABLY_WORSE * plain:
        return f"Some remedies make the probabilities worse: {change}, where lower is better."
    return f"{subject} the probabilities no worse: {change}, where lower is better."
