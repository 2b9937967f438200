"""Does a random split flatter the table? One quick learner is scored under each candidate split.

``subjects.py`` and ``order.py`` propose the candidates. They only keep the trials few: a split is
found if the learner clearly loses under it.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pandas_imbx._doubts.order import (
    Order,
    blocks_of_neighbours,
    is_sorted,
    suspect_dates,
    suspect_file_order,
)
from pandas_imbx._doubts.subjects import Guess, guesses, without_spikes
from pandas_imbx._doubts.trial import Trial
from pandas_imbx._sample.rows import Rows
from pandas_imbx._sample.sample import link_clusters

#: What holds rows together: a column of keys, columns whose values repeat or nearly do, their
#: places in the file, or a column of dates or else the order of the file.
Sign = Literal["key", "values", "clumps", "neighbours", "order"]


@dataclass(frozen=True)
class Dependence:
    sign: Sign
    columns: list[int]  # positions among the table's candidates
    rows: Rows  # the sample's, with the clusters or times that keep dependent rows together
    at_random: float  # the quick learner's kappa
    apart: float
    guess: Guess | None = None  # behind the subjects

    @property
    def role(self) -> Literal["groups", "time"]:
        return "time" if self.sign == "order" else "groups"


@dataclass(frozen=True)
class Dependences:
    subjects: Dependence | None
    order: Dependence | None
    chosen: Dependence | None  # One of those, or blocks of neighbours that do for the order.


def find_dependence(trial: Trial, *, subjects: bool, order: bool, file_order: bool) -> Dependences:
    """The flags say what is sought."""
    of_subjects = _of_subjects(trial) if subjects else None
    if not order:
        return Dependences(of_subjects, None, of_subjects)

    of_dates = (_of_time(trial, dates, of_subjects) for dates in suspect_dates(trial))
    if of_time := next(filter(None, of_dates), None):
        return Dependences(of_subjects, of_time, of_time)
    if not file_order:
        return Dependences(of_subjects, None, of_subjects)

    of_blocks = _of_blocks(trial) if subjects and not of_subjects else None
    # In a file that is sorted by a column, later rows differ anyway. That says nothing of time
    # unless neighbours give each other away too.
    if (of_file := suspect_file_order(trial)) and (of_blocks or not is_sorted(trial)):
        of_time = _of_time(trial, of_file, of_subjects)
    # The order of a file is not always that of time, so blocks serve unless they flatter it too.
    if of_blocks and not (
        of_time and trial.matters(of_blocks.apart - of_time.apart, of_blocks.rows)
    ):
        return Dependences(None if of_time else of_blocks, of_time, of_blocks)
    return Dependences(of_subjects, of_time, of_time or of_subjects)


def _of_subjects(trial: Trial) -> Dependence | None:
    sample = trial.sample
    # Natural repeats share every value, and so would pass for subjects. Both sides hold them out.
    natural_duplicates = np.empty(len(sample.rows), np.intp)
    natural_duplicates[sample.inverse_index] = sample.repeats.natural_duplicates
    rows = sample.rows
    if (np.bincount(natural_duplicates) > 1).any():
        rows = replace(rows, clusters=link_clusters(rows.clusters, natural_duplicates))
    for guess in guesses(trial):
        if found := _of_guess(trial, rows, guess):
            return found
    return None


def _of_guess(trial: Trial, rows: Rows, guess: Guess) -> Dependence | None:
    subjects = guess.subjects
    key = guess.columns[0] if guess.sign == "key" else -1
    if key not in trial.sample.unsampled:
        subjects = without_spikes(subjects)
    separated = replace(rows, clusters=link_clusters(rows.clusters, subjects))
    at_random = trial.kappa(rows, key=subjects, key_feature=key)
    apart = trial.kappa(separated, without=guess.hidden)
    columns = trial.sample.schema.column_positions[guess.columns].tolist()
    found = _if_lower(trial, guess.sign, columns, separated, at_random, apart)
    return replace(found, guess=guess) if found else None


def _of_blocks(trial: Trial) -> Dependence | None:
    blocks = blocks_of_neighbours(trial)
    if blocks is None:
        return None
    separated = replace(trial.sample.rows, clusters=blocks)
    return _if_lower(trial, "neighbours", [], separated, trial.at_random(), trial.kappa(separated))


def _of_time(trial: Trial, order: Order, of_subjects: Dependence | None) -> Dependence | None:
    in_order = replace(trial.sample.rows, times=order.times)
    forward = trial.kappa(in_order, without=order.feature)
    if of_subjects and (
        forward is None or not trial.matters(of_subjects.apart - forward, of_subjects.rows)
    ):
        return None  # The subjects explain it.
    return _if_lower(trial, "order", order.columns, in_order, trial.at_random(), forward)


def _if_lower(
    trial: Trial,
    sign: Sign,
    columns: list[int],
    rows: Rows,
    at_random: float | None,
    apart: float | None,
) -> Dependence | None:
    if at_random is None or apart is None or not trial.matters(at_random - apart):
        return None
    return Dependence(sign, columns, rows, at_random, apart)
