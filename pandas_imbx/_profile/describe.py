"""Builds a ``Profile`` from a table and its drawn rows.

``build_profile`` does what all profiles share. ``profile_of_frame`` covers every column, and
``profile_for_report`` only the text and the features with a signal. A model calls ``build_profile``
for the columns that it reads. A *signal* is a rule by which one column tells the classes apart, and
a *link* is a pair of columns that move together. Columns go by their position in ``table.columns``.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._intake.classes import class_sizes
from pandas_imbx._intake.settle import read_table
from pandas_imbx._intake.source import Source, named_columns
from pandas_imbx._intake.table import Table
from pandas_imbx._numerics import Array
from pandas_imbx._options import Estimation
from pandas_imbx._profile.bins import OTHER, distribution_bins, drawn_values, mean_group_size
from pandas_imbx._profile.description import DESCRIBED_ROWS, Cases, Description, describe_columns
from pandas_imbx._profile.periods import Periods
from pandas_imbx._profile.profile import Profile
from pandas_imbx._profile.repeats import HashCells, HashRows
from pandas_imbx._profile.seasons import find_seasons
from pandas_imbx._profile.signals import MAX_COLUMNS, Link, find_links, find_signals, skill_alone
from pandas_imbx._sample.drawing import MAX_KAPPA_CLASSES, DrawRows
from pandas_imbx._sample.sample import Drawn

# The kappa of one column alone, from which it is noted as near to a leak. A column that was below
# this reaches the 0.9 of a leak by chance less than once in 10,000 loads.
_NEAR_LEAK_KAPPA = 0.5
# No links are sought for a column with more of its rows on levels that have no bin. The few
# commonest of very many levels come and go, and their link with them. The share is a judgement.
_MAX_SHARE_OF_OTHER_LEVELS = 0.75


def build_profile(
    table: Table,
    drawn: Drawn | None,
    *,
    described: Sequence[int] = (),
    linked: Sequence[int] = (),
    hashed: Array | None = None,
    rows_per_group: float | None = None,
    is_weighted: bool = True,
    keeps_every_level: bool = False,
    has_seasons: bool = True,
    predicted: Array | None = None,
    positive: int | None = None,
) -> Profile:
    """Profiles the table's rows and repeats, and some of its columns, without signals or classes.

    Parameters
    ----------
    table : Table
    drawn : Drawn or None
        The rows from which columns are described. With None, no column is.
    described : positions
        The columns whose values are described.
    linked : positions
        Those of them among which links are sought. If they are too many, the first are taken.
    hashed : positions, optional
        The columns by which a row repeats another; by default, all that are usable.
    rows_per_group : float, optional
        The mean size of a row's group, if it is known better than from the drawn rows.
    is_weighted : bool
        Whether shares are the population's, if the table has weights.
    keeps_every_level : bool
        Whether a level that occurs in only one row or group counts as known.
    has_seasons : bool
        Whether to measure how far its periods stray, if it has dates.
    predicted : (drawn rows,) array, optional
        The codes of a model's predictions, whose seasons are measured in place of the labels'.
    positive : int, optional
        The code of that model's positive class.
    """
    n_rows = int(table.classes.counts.sum())
    repeats = table.result(HashRows.of(table, hashed))
    profile = Profile(
        n_unlabelled=table.survey.n_unlabelled,
        repeated_share=repeats.with_labels.repeated_share(n_rows),
        repeated_features=repeats.of_features.repeated_share(n_rows),
        rows_per_group=1.0,
        signals=None,
        n_rows=n_rows,
        n_empty=table.survey.n_empty,
        forms=tuple(table.forms_by_name().items()),
        spellings=tuple(
            (table.columns.names[position], cell, level)
            for position, respelt in sorted(table.columns.respelt.items())
            for cell, level in sorted(respelt.items())
        ),
    )
    if drawn is None:
        return profile
    rows_per_group = rows_per_group or mean_group_size(drawn, n_rows)
    cases = Cases.of(drawn, table, rows_per_group, is_weighted)
    descriptions = describe_columns(
        drawn, table, positions=described, cases=cases, keeps_every_level=keeps_every_level
    )
    by_position = dict(zip(described, descriptions, strict=True))
    links = _links_among(
        {position: by_position[position] for position in linked}, drawn, table, cases
    )
    profile = replace(
        profile, rows_per_group=rows_per_group, columns=tuple(descriptions), links=links
    )
    if not has_seasons or not (periods := Periods.of(drawn, table, cases.weights)):
        return profile
    with_values = (
        (description, drawn_values(drawn, table, position))
        for position, description in by_position.items()
    )
    y = drawn.y.astype(np.intp)
    class_codes = y if predicted is None else predicted
    class_strays = periods.moves_of_classes(class_codes, len(table.classes))
    seasons = find_seasons(periods, with_values, links, class_strays)
    if predicted is not None:
        seasons = replace(seasons, scores=periods.lost_scores(y, predicted, positive))
    return replace(profile, seasons=seasons)


def _links_among(
    descriptions: dict[int, Description], drawn: Drawn, table: Table, cases: Cases
) -> tuple[Link, ...]:
    """The links among the first ``MAX_COLUMNS`` suitable columns, which are keyed by position."""
    searched: list[Description] = []
    bins = []
    for position, description in descriptions.items():
        histogram = description.distribution
        if histogram is None or description.kind == "text":
            continue
        if histogram.levels and histogram.shares[OTHER] > _MAX_SHARE_OF_OTHER_LEVELS:
            continue
        if len(searched) < MAX_COLUMNS:
            searched.append(description)
            values = drawn_values(drawn, table, position)
            bins.append(distribution_bins(values, histogram.edges, histogram.levels))
    return find_links(searched, bins, cases) if searched else ()


def profile_of_frame(source: Source) -> Profile:
    """Reads a frame and describes every column. This is the result of ``df.imbx.profile``."""
    table = read_table(source, will_sample=True, may_have_one_class=not source.vectors.has_target)
    drawing = DrawRows(Estimation(max_rows=DESCRIBED_ROWS))
    table.gather(drawing, HashCells(), HashRows.of(table))
    drawn = table.result(drawing)
    every = range(len(table.columns.names))
    profile = build_profile(table, drawn, described=every, linked=every)

    descriptions = list(profile.columns)
    for position, hashes in table.result(HashCells()).by_key.items():
        if descriptions[position].kind in ("dates", "identifier"):
            repeated = hashes.repeated_share(n_rows=1)  # The size matters only with among=.
            descriptions[position] = replace(descriptions[position], repeated=repeated)
    options = {name: value for name, value in named_columns(source).items() if name != "time"}
    profile = replace(
        profile, columns=tuple(descriptions), notes=tuple(table.notes()), options=options
    )
    return _with_labels(profile, table, drawn) if source.vectors.has_target else profile


def _with_labels(profile: Profile, table: Table, drawn: Drawn) -> Profile:
    """The profile with its classes, its signals, and the columns that may be leaks already."""
    ranking = np.flatnonzero([column.kind in ("numbers", "levels") for column in profile.columns])
    telling = signals = None
    if (skills := skill_alone(drawn, table)) is not None:
        ranking = ranking[np.argsort(-skills[ranking].to_numpy(), kind="stable")]
        telling = possible_leaks(table, skills)
    if len(table.classes) <= MAX_KAPPA_CLASSES:
        signals = find_signals(drawn, table, ranking)
    return replace(profile, classes=class_sizes(table.classes), signals=signals, telling=telling)


def possible_leaks(table: Table, skills: pd.Series) -> tuple[Any, ...]:
    """The names of the columns that may give the label already, and so are no news if they do.

    ``skills`` are from ``skill_alone``. A skipped column was not measured, so it counts too.
    """
    skipped = np.flatnonzero(pd.notna(table.columns.skipped))
    near_leaks = skills.index[skills >= _NEAR_LEAK_KAPPA]
    return tuple(table.columns.names[[*near_leaks, *skipped]].tolist())


def profile_for_report(table: Table, estimation: Estimation, ranking: Array) -> Profile:
    """The profile that a report keeps: of its free text, and of the features with a signal.

    ``ranking`` has the positions of the candidates for a signal, the strongest first. With too many
    classes to draw a sample, only the rows and their repeats are counted.
    """
    if len(table.classes) > MAX_KAPPA_CLASSES:
        return build_profile(table, None)
    columns, drawn = table.columns, table.result(DrawRows(estimation))
    # The dates of a later load lie beyond every bin, and that is no fault.
    without_signal = [*columns.dates_among(drawn.numeric), *columns.text]
    usable = np.setdiff1d(columns.usable(), without_signal)
    signals = find_signals(drawn, table, ranking[np.isin(ranking, usable)])
    return replace(
        build_profile(table, drawn, described=columns.text.tolist(), has_seasons=False),
        signals=signals,
    )
