"""Runs the detectors of ``_doubts/`` on a sample, and says what the estimates should split by.

They look for what ``ties.py`` cannot see: subjects without a key, and dates along which only the
link between the features and the label changes.
"""

from itertools import chain

import numpy as np
import pandas as pd

from pandas_imbx._analysis.candidates import Candidate
from pandas_imbx._analysis.structure import all_groups, all_times
from pandas_imbx._analysis.ties import Ties
from pandas_imbx._doubts.dependence import (
    dependence_of_blocks,
    dependence_of_subjects,
    dependence_of_time,
)
from pandas_imbx._doubts.leak import proxies_of_the_weights
from pandas_imbx._doubts.neighbours import changing_file_order
from pandas_imbx._doubts.order import (
    MAX_DATES,
    Order,
    dates_among_features,
    drifting,
    informative_parts_of_time,
)
from pandas_imbx._doubts.resampling import find_copies
from pandas_imbx._doubts.subjects import Guess, guesses, key_among_features
from pandas_imbx._doubts.trial import Trial
from pandas_imbx._doubts.wording import Dependences, Findings
from pandas_imbx._encoding.design_matrix import CalendarPart, plain_columns
from pandas_imbx._intake.table import Table
from pandas_imbx._parallel import estimating
from pandas_imbx._sample.sample import Sample
from pandas_imbx._sample.splits import Splitter


def run_trial(
    table: Table, sample: Sample, cv: Splitter, ties: Ties, rng: np.random.Generator
) -> Findings:
    """Runs the detectors on a sample of this table, and returns all that they find.

    ``cv`` holds the sample's folds. An order in time is sought only if those are random. ``ties``
    gives the keys and dates to try, besides those that the detectors guess. The search for a leak
    is left until the doubts are worded.
    """
    has_groups, has_counts = table.vectors.groups is not None, table.vectors.counts is not None
    other_dates = _dates_beside_the_features(table, sample, ties) if cv.exchangeable else []
    other_keys = [
        _key_beside_the_features(table, sample, key)
        for key in ties.keys
        if key.kept_as != "feature" and not has_groups
    ]
    design = plain_columns(sample.features)
    seed = int(rng.integers(2**63))
    with estimating("doubts", progress=False):
        trial = Trial.of(sample, design, seed)
        copies = find_copies(trial, has_groups)
        proxies = proxies_of_the_weights(sample)

        # Repeats that cross folds would be taken for subjects, and have a doubt already. The
        # counted cases of one row would be taken for subjects too, as would rows with one weight.
        seeks_subjects = not (has_groups or has_counts or copies.cross_splits or proxies)
        # Resampling appends its rows, which would look like a drift. Exact copies are merged.
        trusts_file = not (copies.interpolated or copies.cross_splits or has_counts)
        of_subjects = None
        if seeks_subjects:
            # A key is still among the features only if the rows were not grouped by it: they are
            # split by time or at random, or it may be a category.
            keys = [
                key_among_features(trial, sample.names.index(key.name))
                for key in ties.keys
                if key.name in sample.names
            ]
            of_subjects = dependence_of_subjects(trial, chain(keys, other_keys, guesses(trial)))
        found = Dependences(subjects=of_subjects)
        if cv.exchangeable:
            dates = [*dates_among_features(trial), *other_dates]
            found = _with_order(
                trial,
                found,
                dates,
                has_groups=has_groups,
                seeks_blocks=seeks_subjects,
                trusts_file=trusts_file,
            )
        return Findings(
            trial=trial,
            copies=copies,
            proxies_of_the_weights=proxies,
            dependences=found,
            parts_of_time=_unused_parts_of_time(trial, table),
        )


def _key_beside_the_features(table: Table, sample: Sample, key: Candidate) -> Guess:
    """The guess that a column which is no feature, or a level of the index, names the subjects."""
    subjects = all_groups(table, key).to_numpy()[sample.rows.positions]
    codes = np.unique(subjects, return_inverse=True)[1]
    return Guess(columns=[], sign="key", subjects=codes, name=key.name)


def _with_order(
    trial: Trial,
    found: Dependences,
    dates: list[Order],
    has_groups: bool,
    seeks_blocks: bool,
    trusts_file: bool,
) -> Dependences:
    """Adds what dates and the order of the file show, and chooses what to split by.

    Drift along dates is chosen first, then subjects, and then blocks of neighbours.

    Parameters
    ----------
    trial : Trial
    found : Dependences
        The subjects that were found, if any.
    dates : list of Order
        The order of each column of dates.
    has_groups : bool
        Whether the sample's clusters are groups already.
    seeks_blocks : bool
        Whether blocks of neighbours may stand in for subjects.
    trusts_file : bool
        Whether the order of the file means anything.
    """
    of_subjects = found.subjects
    subjects = of_subjects.rows if of_subjects else None
    if has_groups:
        subjects = trial.sample.rows
    for order in drifting(trial, dates):
        if of_time := dependence_of_time(trial, order, subjects):
            return Dependences(subjects=of_subjects, order=of_time, chosen=of_time)

    # A key gets this far only if it may be a category, and so it stays a doubt.
    chosen = of_subjects if of_subjects and of_subjects.sign != "key" else None
    if not trusts_file:
        return Dependences(subjects=of_subjects, chosen=chosen)
    if seeks_blocks and not of_subjects and (of_blocks := dependence_of_blocks(trial)):
        of_subjects = chosen = of_blocks
        subjects = of_blocks.rows
    # A file in time order looks like a sorted one, so its order is never split by.
    of_file = changing_file_order(trial)
    of_time = dependence_of_time(trial, of_file, subjects) if of_file else None
    return Dependences(subjects=of_subjects, order=of_time, chosen=chosen)


def _dates_beside_the_features(table: Table, sample: Sample, ties: Ties) -> list[Order]:
    """The orders of the sample's rows by the dates that are no features, such as the index."""
    others = [dates for dates in ties.dates if dates.kept_as != "feature"][:MAX_DATES]
    orders = []
    for dates in others:
        times = all_times(table, dates).iloc[sample.rows.positions]
        orders.append(Order(times.rank().to_numpy(float), (dates.name,)))
    return orders


def _unused_parts_of_time(trial: Trial, table: Table) -> list[CalendarPart]:
    """The calendar parts of ``time`` that would help a model; none if it is a feature already."""
    time = table.vectors.time
    if time is None or (time.name is not None and time.name in trial.sample.names):
        return []
    dtype = pd.api.types.pandas_dtype(table.time_form.dtype) if table.time_form else time.dtype
    return informative_parts_of_time(trial, time.name, dtype)
