"""Measures whether a split flatters a table, under each guess at what ties its rows together.

``subjects.py``, ``neighbours.py`` and ``order.py`` make the guesses, which only keep the trials
few. A *dependence* is found if the quick learner of ``trial.py`` clearly loses kappa once the split
respects the guess: by keeping each subject on one side, or by training on earlier rows alone.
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

#: The sign that rows belong together:
#:
#: - "key": they share a value of a column that names subjects;
#: - "values": they share their values in some other columns;
#: - "clumps": they nearly do;
#: - "neighbours": they lie next to each other in the file;
#: - "order": the table changes along a column of dates, or along the file.
Sign = Literal["key", "values", "clumps", "neighbours", "order"]


@dataclass(frozen=True)
class Dependence:
    """A way in which rows belong together, and what the quick learner loses under it."""

    sign: Sign
    names: tuple[Hashable, ...]  # of the columns that show it
    rows: Rows  # the sample's, with the clusters or times that keep dependent rows together
    at_first: float  # the quick learner's kappa under the sample's original split
    apart: float  # its kappa under a split that respects the dependence
    # Whether time is the likely cause: always for an order, and for blocks of neighbours if the
    # labels change along the file.
    is_in_time: bool = False


def dependence_of_subjects(trial: Trial, guesses: Iterable[Guess]) -> Dependence | None:
    """The dependence of the first guess under which the learner clearly loses, or None."""
    sample = trial.sample
    # Rows that are equal by chance share every value, and so would pass for subjects. They are
    # therefore kept in one fold under both of the splits that are compared.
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
    """Compares the learner's kappa on subjects that it has seen with its kappa on new ones."""
    subjects = guess.subjects
    key_feature = guess.columns[0] if guess.sign == "key" and guess.columns else -1
    if key_feature not in trial.sample.unsampled:
        subjects = without_spikes(subjects)
    names = tuple(trial.sample.names[j] for j in guess.columns) or (guess.name,)
    # A learner can recognise a row's subject only if the features show it.
    seen = trial.kappa(rows, key=subjects if guess.columns else None, key_feature=key_feature)
    if rows.times is not None:
        # With subjects as clusters, each step forward would lose all the subjects that it scores.
        apart = trial.kappa(rows, unseen=subjects)
        return _if_lower(trial, guess.sign, names, rows, at_first=seen, apart=apart)
    separated = replace(rows, clusters=link_clusters(rows.clusters, subjects))
    apart = trial.kappa(separated, without=key_feature)  # Under groups=, a key is no feature.
    return _if_lower(trial, guess.sign, names, separated, at_first=seen, apart=apart)


def dependence_of_blocks(trial: Trial) -> Dependence | None:
    """The dependence of neighbours in the file, if the learner clearly loses on new blocks."""
    blocks = blocks_of_neighbours(trial)
    if blocks is None:
        return None
    separated = replace(trial.sample.rows, clusters=blocks)
    at_random, apart = trial.at_random(), trial.kappa(separated)
    found = _if_lower(
        trial, "neighbours", names=(), rows=separated, at_first=at_random, apart=apart
    )
    if found is None:
        return None
    return replace(found, is_in_time=changing_file_order(trial) is not None)


def dependence_of_time(trial: Trial, order: Order, subjects: Rows | None) -> Dependence | None:
    """The dependence on this order, if the learner clearly loses by training on earlier rows alone.

    If the table has subjects, ``subjects`` is the sample's rows with those as their clusters. Going
    forward in time must then also lose to a split by subjects, even though the learner is told
    each subject's earlier labels.
    """
    rows = trial.sample.rows
    in_order = replace(rows, times=order.times)
    if subjects is None:
        forward = trial.kappa(in_order, without=order.feature)
    else:
        in_order = replace(in_order, clusters=np.arange(len(rows)))
        forward = trial.kappa(in_order, without=order.feature, key=subjects.clusters)
        apart = trial.kappa(subjects)
        if forward is None or apart is None or not trial.matters(apart - forward, subjects):
            return None
    at_random = trial.at_random()
    return _if_lower(trial, "order", order.names, in_order, at_first=at_random, apart=forward)


def _if_lower(
    trial: Trial,
    sign: Sign,
    names: tuple[Hashable, ...],
    rows: Rows,
    at_first: float | None,
    apart: float | None,
) -> Dependence | None:
    """A dependence with these fields, if both kappas exist and ``apart`` is clearly the lower."""
    if at_first is None or apart is None or not trial.matters(at_first - apart):
        return None
    return Dependence(sign, names, rows, at_first, apart, is_in_time=sign == "order")
