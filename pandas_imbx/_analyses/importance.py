"""Which columns does the limit rest on?"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._analyses.study import Study
from pandas_imbx._errors import ImbxError, listing, quote
from pandas_imbx._intake.step1_roles import mask
from pandas_imbx._model.alone import alone
from pandas_imbx._model.learners import Learner, Task, learner_scores, light_learners, prepare_tasks
from pandas_imbx._model.out_of_fold import blend_scores
from pandas_imbx._parallel import Runner, in_sequence
from pandas_imbx._scores.table import OF_PROBABILITIES, measure, no_skill, sign
from pandas_imbx._scores.uncertainty import Measured, kappa_step, paired_interval
from pandas_imbx._typing import Array, Score

_MOST_REFITTED = 30  # features
_COLUMNS = ["alone", "loss", "low", "high"]


@dataclass(frozen=True)
class _Refitter:
    """Scores the light learners on some of the features, always with the same splits and seeds."""

    study: Study
    score: Score
    positive: int | None
    tasks: list[Task]
    learners: list[Learner]

    def on(self, features: Array, run: Runner = in_sequence) -> Measured:
        study, rows = self.study, self.study.sample.rows
        tasks = [task.restricted(features) for task in self.tasks]
        if not all(len(task.screened.ranking) for task in tasks):
            return Measured(self.no_skill, np.zeros(len(study.scored_rows)))
        scores, rng = learner_scores(tasks, self.learners, run), study.estimation.stream("refit")
        oof = study.on_scored_rows(blend_scores(scores, rows, study.scheme, rng, run))
        return measure(self.score, oof, self.positive)

    @property
    def no_skill(self) -> float:
        return no_skill(self.score, self.study.scored_rows, self.positive)

    def at_least_no_skill(self, values: list[float]) -> float:
        return max([self.no_skill, *values], key=lambda value: sign(self.score) * value)

    def alone(self, feature: int) -> float:
        counted = alone(self.study.sample, self.study.scheme, feature)
        return self.at_least_no_skill(
            [measure(self.score, c, self.positive).value for c in counted]
        )

    def loss(self, whole: Measured, dropped: list[int]) -> list[float]:
        rows, level = self.study.scored_rows, self.study.estimation.confidence_level
        without = self.on(np.setdiff1d(range(self.study.sample.encoded.n_features), dropped))
        better, worse = (whole, without)[:: sign(self.score)]
        step = 0 if self.score in OF_PROBABILITIES else kappa_step(rows)
        return [better.value - worse.value, *paired_interval(better, worse, rows, level, step)]


def find_sets(names: pd.Index, sets: Mapping[Hashable, Any]) -> dict[Hashable, Array]:
    """Each set's places among the candidates."""
    if not isinstance(sets, Mapping) or not sets:
        raise ImbxError(f"sets must map names to lists of columns, not {quote(sets)}.")
    places = {name: np.flatnonzero(mask(names, sets[name], "a feature in sets")) for name in sets}
    if empty := [name for name in places if len(places[name]) == 0]:
        raise ImbxError(f"The set {listing(empty)} names no column.")
    return places


def feature_importance(
    study: Study, score: Score, sets: dict[Hashable, Array] | None, positive: Any
) -> pd.DataFrame:
    direction, sample, scheme = study.classes.positive(positive), study.sample, study.scheme
    study.warn_of_doubts()
    with study.learning("feature_importance") as run:
        rng, every = study.estimation.stream("attainable"), scheme.warm_up + scheme.splits
        tasks = prepare_tasks(sample.encoded, sample.rows, every, rng, run)
        refitter = _Refitter(study, score, direction, tasks, light_learners())
        whole = refitter.on(np.arange(sample.encoded.n_features), run)
        table = _by_set(refitter, whole, sets, run) if sets else _by_feature(refitter, whole, run)
    return table.sort_values(["loss", "alone"], ascending=[False, score == "log_loss"])


def _by_feature(refitter: _Refitter, whole: Measured, run: Runner) -> pd.DataFrame:
    features, columns = refitter.study.sample.features, refitter.study.table.columns
    strongest = _strongest(refitter.tasks, len(features.names))[:_MOST_REFITTED].tolist()
    lines = np.full((len(columns.names), len(_COLUMNS)), np.nan)
    lines[:, 0], lines[:, 1:] = refitter.no_skill, 0  # for a constant column
    lines[features.places, 0] = [refitter.alone(j) for j in range(len(features.names))]
    lines[features.places, 1:] = np.nan
    lines[features.places[strongest], 1:] = run(
        [partial(refitter.loss, whole, [j]) for j in strongest]
    )
    table = pd.DataFrame(lines, columns.names.to_flat_index().rename("feature"), _COLUMNS)
    return table.iloc[np.union1d(columns.numeric, columns.nominal)]


def _strongest(tasks: list[Task], n_features: int) -> Array:
    """By the best rank of any column that a feature goes into, summed over the splits."""
    totals = np.zeros(n_features)
    for task in tasks:
        ranks = np.full(n_features, len(task.screened.ranking))
        sources = task.design.sources[task.screened.ranking]
        np.minimum.at(ranks, sources, np.arange(len(sources))[:, None])
        totals += ranks
    return np.argsort(totals, kind="stable")


def _by_set(
    refitter: _Refitter, whole: Measured, sets: dict[Hashable, Array], run: Runner
) -> pd.DataFrame:
    def line(places: Array) -> list[float]:
        members = np.flatnonzero(np.isin(refitter.study.sample.features.places, places))
        on_its_own = refitter.at_least_no_skill([refitter.on(members).value])
        return [on_its_own, *refitter.loss(whole, members.tolist())]

    lines = run([partial(line, places) for places in sets.values()])
    return pd.DataFrame(lines, pd.Index(list(sets), name="set", tupleize_cols=False), _COLUMNS)
