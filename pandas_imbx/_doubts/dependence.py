"""Measures whether a split flatters a table, under each guess at what ties its rows.

``subjects.py``, ``neighbours.py`` and ``order.py`` make the guesses. They only keep the trials few:
a dependence is found if one quick learner clearly loses when the rows are split by it.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pandas_imbx._doubts.intraclass import without_spikes
from pandas_imbx._doubts.neighbours import blocks_of_neighbours, changing_file_order
from pandas_imbx._doubts.order import Order
from pandas_imbx._doubts.subjects import Guess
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
    names: tuple[Hashable, ...]  # of the columns that show it
    rows: Rows  # the sample's, with the clusters or times that keep dependent rows together
    at_first: float  # the quick learner's kappa under the sample's own split
    apart: float
    is_in_time: bool = False  # as an order is, and blocks are if the labels change along the file


def dependence_of_subjects(trial: Trial, guesses: Iterable[Guess]) -> Dependence | None:
    """The first guess at subjects under which the learner clearly loses, if there is one."""
    sample = trial.sample
    # Natural repeats share every value, and so would pass for subjects. Both sides hold them out.
    natural_duplicates = np.empty(len(sample.rows), np.intp)
    natural_duplicates[sample.inverse_index] = sample.repeats.natural_duplicates
    rows = sample.rows
    if rows.times is None and (np.bincount(natural_duplicates) > 1).any():
        rows = replace(rows, clusters=link_clusters(rows.clusters, natural_duplicates))
    for guess in guesses:
        if found := _of_guess(trial, rows, guess):
            return found
    return None


def _of_guess(trial: Trial, rows: Rows, guess: Guess) -> Dependence | None:
    subjects = guess.subjects
    key = guess.columns[0] if guess.sign == "key" and guess.columns else -1
    if key not in trial.sample.unsampled:
        subjects = without_spikes(subjects)
    names = tuple(trial.sample.names[j] for j in guess.columns) or (guess.name,)
    # A learner can tell whose row it has only from the features.
    seen = trial.kappa(rows, key=subjects if guess.columns else None, key_feature=key)
    if rows.times is not None:  # Each step would lose all the subjects that it scores.
        return _if_lower(trial, guess.sign, names, rows, seen, trial.kappa(rows, unseen=subjects))
    separated = replace(rows, clusters=link_clusters(rows.clusters, subjects))
    apart = trial.kappa(separated, without=key)  # groups= would take a key away.
    return _if_lower(trial, guess.sign, names, separated, seen, apart)


def dependence_of_blocks(trial: Trial) -> Dependence | None:
    """The same for blocks of rows that are neighbours in the file."""
    blocks = blocks_of_neighbours(trial)
    if blocks is None:
        return None
    separated = replace(trial.sample.rows, clusters=blocks)
    found = _if_lower(trial, "neighbours", (), separated, trial.at_random(), trial.kappa(separated))
    return found and replace(found, is_in_time=changing_file_order(trial) is not None)


def dependence_of_time(trial: Trial, order: Order, subjects: Rows | None) -> Dependence | None:
    """The same for scoring later rows from earlier ones.

    If the clusters of some rows are ``subjects``, it must also lose to a split by those, although
    going forward it knows each subject's earlier rows.
    """
    rows = trial.sample.rows
    in_order = replace(rows, times=order.times)
    if subjects is None:
        forward = trial.kappa(in_order, without=order.feature)
        return _if_lower(trial, "order", order.names, in_order, trial.at_random(), forward)
    in_order = replace(in_order, clusters=np.arange(len(rows)))
    forward = trial.kappa(in_order, without=order.feature, key=subjects.clusters)
    apart = trial.kappa(subjects)
    if forward is None or apart is None or not trial.matters(apart - forward, subjects):
        return None
    return _if_lower(trial, "order", order.names, in_order, trial.at_random(), forward)


def _if_lower(
    trial: Trial,
    sign: Sign,
    names: tuple[Hashable, ...],
    rows: Rows,
    at_first: float | None,
    apart: float | None,
) -> Dependence | None:
    if at_first is None or apart is None or not trial.matters(at_first - apart):
        return None
    return Dependence(sign, names, rows, at_first, apart, is_in_time=sign == "order")
