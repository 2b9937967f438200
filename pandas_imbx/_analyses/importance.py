"""Which columns does the limit rest on?"""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._analyses.doubts import warn_of_doubts
from pandas_imbx._analyses.reading import Reading
from pandas_imbx._analyses.refitting import Refitter, refitting
from pandas_imbx._errors import ImbxError, listing, quote
from pandas_imbx._intake.step1_roles import mask
from pandas_imbx._labels import label_index
from pandas_imbx._model.alone import alone
from pandas_imbx._model.levels import find_levels
from pandas_imbx._model.pipeline import EncodedSplit
from pandas_imbx._parallel import Runner
from pandas_imbx._scores.table import measure, scores_of, sign
from pandas_imbx._scores.uncertainty import Measured
from pandas_imbx._typing import Array, Score

_MOST_REFITTED = 30  # features
_COLUMNS = ["alone", "loss", "low", "high"]


def feature_importance(
    reading: Reading, score: Score, sets: Mapping[Hashable, Any] | None
) -> pd.DataFrame:
    if score not in scores_of(reading.classes):
        raise ImbxError(
            f"score={score!r} needs three classes or more, in an order. Convert the target with "
            "pd.Categorical(target, categories, ordered=True)."
        )
    places = None if sets is None else _find_sets(reading.table.columns.names, sets)
    warn_of_doubts(reading)
    with refitting(reading, score, "feature_importance") as (refitter, run):
        whole = refitter.whole(run)
        table = (
            _by_set(refitter, whole, places, run) if places else _by_feature(refitter, whole, run)
        )
    return table.sort_values(["loss", "alone"], ascending=[False, score == "log_loss"])


def _find_sets(names: pd.Index, sets: Mapping[Hashable, Any]) -> dict[Hashable, Array]:
    """Each set's places among the candidates."""
    if not isinstance(sets, Mapping) or not sets:
        raise ImbxError(f"sets must map names to lists of columns, not {quote(sets)}.")
    places = {name: np.flatnonzero(mask(names, sets[name], "a feature in sets")) for name in sets}
    if empty := [name for name in places if len(places[name]) == 0]:
        raise ImbxError(f"The set {listing(empty)} names no column.")
    return places


def _by_feature(refitter: Refitter, whole: Measured, run: Runner) -> pd.DataFrame:
    sample = refitter.sample
    columns = refitter.reading.table.columns
    positive = refitter.reading.positive()
    levels, places = find_levels(sample.features, set(sample.unsampled)), sample.schema.places

    def on_its_own(feature: int) -> float:
        if feature in sample.features.terms:
            others = np.delete(np.arange(len(places)), feature)
            return _best(refitter, [refitter.without_features(others).value])
        counted = alone(sample, refitter.cv, feature, levels.get(feature))
        return _best(refitter, [measure(refitter.score, oof, positive).value for oof in counted])

    def loss(feature: int) -> list[float]:
        return refitter.loss(whole, refitter.without_features([feature]))

    strongest = _strongest(refitter.splits, len(places))[:_MOST_REFITTED].tolist()
    lines = np.full((len(columns.names), len(_COLUMNS)), np.nan)
    lines[:, 0], lines[:, 1:] = refitter.no_skill(), 0  # for a constant column
    lines[places, 0] = [on_its_own(feature) for feature in range(len(places))]
    lines[places, 1:] = np.nan
    lines[places[strongest], 1:] = run([partial(loss, feature) for feature in strongest])
    table = pd.DataFrame(lines, columns.names.to_flat_index().rename("feature"), _COLUMNS)
    return table.iloc[columns.learned()]


def _strongest(splits: list[EncodedSplit], n_features: int) -> Array:
    """By the best rank of any column that a feature goes into, summed over the splits."""
    totals = np.zeros(n_features)
    for design, screen in (split.train for split in splits):
        ranks, sources = np.full(n_features, len(screen.ranking)), design.sources[screen.ranking]
        np.minimum.at(ranks, sources, np.arange(len(sources))[:, None])
        totals += ranks
    return np.argsort(totals, kind="stable")


def _by_set(
    refitter: Refitter, whole: Measured, sets: dict[Hashable, Array], run: Runner
) -> pd.DataFrame:
    def line(places: Array) -> list[float]:
        is_member = np.isin(refitter.sample.schema.places, places)
        on_its_own = refitter.without_features(np.flatnonzero(~is_member))
        others = refitter.without_features(np.flatnonzero(is_member))
        return [_best(refitter, [on_its_own.value]), *refitter.loss(whole, others)]

    lines = run([partial(line, places) for places in sets.values()])
    return pd.DataFrame(lines, label_index(list(sets), "set"), _COLUMNS)


def _best(refitter: Refitter, values: list[float]) -> float:
    """And never worse than no skill."""
    return max([refitter.no_skill(), *values], key=lambda value: sign(refitter.score) * value)
