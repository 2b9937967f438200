"""Measures whether a random split flatters a table, under each guess at what ties its rows.

``subjects.py`` and ``order.py`` make the guesses. They only keep the trials few: a dependence is
found if one quick learner clearly loses when the rows are split by it.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pandas_imbx._doubts.order import (
    Order,
    blocks_of_neighbours,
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
    """A way in which rows belong together, and what the quick learner loses under it."""

    sign: Sign
    columns: list[int]  # positions among the table's candidates
    rows: Rows  # the sample's, with the clusters or times that keep dependent rows together
    at_random: float  # the quick learner's kappa
    apart: float
    guess: Guess | None = None  # behind the subjects

    @property
    def role(self) -> Literal["groups", "time"]:
        return "time" if self.sign == "order" else "groups"


def dependence_of_subjects(trial: Trial) -> Dependence | None:
    """The first guess at subjects under which the learner clearly loses, if there is one."""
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
    columns = trial.sample.column_positions[guess.columns].tolist()
    found = _if_lower(trial, guess.sign, columns, separated, at_random, apart)
    return replace(found, guess=guess) if found else None


def dependence_of_blocks(trial: Trial) -> Dependence | None:
    """The same for blocks of rows that are neighbours in the file."""
    blocks = blocks_of_neighbours(trial)
    if blocks is None:
        return None
    separated = replace(trial.sample.rows, clusters=blocks)
    return _if_lower(trial, "neighbours", [], separated, trial.at_random(), trial.kappa(separated))


def dependence_of_time(
    trial: Trial, order: Order, of_subjects: Dependence | None
) -> Dependence | None:
    """The same for scoring later rows from earlier ones, unless subjects explain the loss."""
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
