"""Builds a ``Profile``. That of ``profile``, of a report and of a model differ in their scope."""

from collections.abc import Sequence
from dataclasses import replace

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

# As a kappa. A column that was below this reaches the 0.9 of a leak by chance less than once in
# 10,000 loads.
_NEAR_LEAK_KAPPA = 0.5
_MAX_SHARE_OF_OTHER_LEVELS = 0.75  # of the rows, in a column whose links are sought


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
    """The table's rows and repeats, and what the ``drawn`` rows show of some of its columns.

    Parameters
    ----------
    described : positions
        The columns whose values are described.
    linked : positions
        Those of them among which links are sought, in the order of their claim to a place.
    hashed : positions, optional
        The columns by which a row repeats another; by default, all that are usable.
    rows_per_group : float, optional
        If it is known better than from the drawn rows.
    is_weighted : bool
        Whether shares are the population's, if the table has weights.
    keeps_every_level : bool
        Whether a level that occurs in only one row or group counts as known.
    has_seasons : bool
        Whether to measure how far its periods stray, if it has dates.
    predicted, positive : optional
        A model's (drawn rows,) classes, whose seasons are measured in place of the labels', and the
        code of its positive class.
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
    descriptions = describe_columns(drawn, table, described, cases, keeps_every_level)
    by_position = dict(zip(described, descriptions, strict=True))
    links = _links_among(
        {position: by_position[position] for position in linked}, drawn, table, cases
    )
    profile = replace(
        profile, rows_per_group=rows_per_group, columns=tuple(descriptions), links=links
    )
    if not has_seasons or not (periods := Periods.of(drawn, table, cases.weights)):
        return profile
    with_values = ((own, drawn_values(drawn, table, p)) for p, own in by_position.items())
    y = drawn.y.astype(np.intp)
    moves = periods.moves_of_classes(y if predicted is None else predicted, len(table.classes))
    seasons = find_seasons(periods, with_values, links, moves)
    if predicted is not None:
        seasons = replace(seasons, scores=periods.lost_scores(y, predicted, positive))
    return replace(profile, seasons=seasons)


def _links_among(
    descriptions: dict[int, Description], drawn: Drawn, table: Table, cases: Cases
) -> tuple[Link, ...]:
    """Among the first of these columns, which come by their positions."""
    searched: list[Description] = []
    bins = []
    for position, description in descriptions.items():
        own = description.distribution
        # The few commonest of very many levels come and go, and their link with them.
        has_bins = own and not (own.levels and own.shares[OTHER] > _MAX_SHARE_OF_OTHER_LEVELS)
        if own and has_bins and description.kind != "text" and len(searched) < MAX_COLUMNS:
            searched.append(description)
            values = drawn_values(drawn, table, position)
            bins.append(distribution_bins(values, own.edges, own.levels))
    return find_links(searched, bins, cases) if searched else ()


def profile_of_frame(source: Source) -> Profile:
    """The result of ``profile``, which describes every column."""
    table = read_table(source, will_sample=True, may_have_one_class=not source.vectors.has_target)
    drawing = DrawRows(Estimation(max_rows=DESCRIBED_ROWS))
    table.gather(drawing, HashCells(), HashRows.of(table))
    drawn = table.result(drawing)
    every = range(len(table.columns.names))
    profile = build_profile(table, drawn, described=every, linked=every)

    descriptions = list(profile.columns)
    for position, hashes in table.result(HashCells()).by_key.items():
        if descriptions[position].kind in ("dates", "identifier"):
            repeated = hashes.repeated_share(1)
            descriptions[position] = replace(descriptions[position], repeated=repeated)
    options = {name: value for name, value in named_columns(source).items() if name != "time"}
    profile = replace(
        profile, columns=tuple(descriptions), notes=tuple(table.notes()), options=options
    )
    return _with_labels(profile, table, drawn) if source.vectors.has_target else profile


def _with_labels(profile: Profile, table: Table, drawn: Drawn) -> Profile:
    """With the classes, and how each column tells them apart."""
    ranking = np.flatnonzero([column.kind in ("numbers", "levels") for column in profile.columns])
    telling = signals = None
    if (skills := skill_alone(drawn, table)) is not None:
        ranking = ranking[np.argsort(-skills[ranking].to_numpy(), kind="stable")]
        skipped = np.flatnonzero(pd.notna(table.columns.skipped))
        near_leaks = skills.index[skills >= _NEAR_LEAK_KAPPA]
        telling = tuple(table.columns.names[[*near_leaks, *skipped]].tolist())
    if len(table.classes) <= MAX_KAPPA_CLASSES:
        signals = find_signals(drawn, table, ranking)
    return replace(profile, classes=class_sizes(table.classes), signals=signals, telling=telling)


def profile_for_report(table: Table, estimation: Estimation, ranking: Array) -> Profile:
    """Of the text, and of the features with a signal. ``ranking`` has the strongest first."""
    if len(table.classes) > MAX_KAPPA_CLASSES:
        return build_profile(table, None)
    columns, drawn = table.columns, table.result(DrawRows(estimation))
    # The dates of a later load lie beyond every bin, and that is no fault.
    without_signal = [*columns.dates_among(drawn.numeric), *columns.text]
    usable = np.setdiff1d(np.union1d(columns.numeric, columns.nominal), without_signal)
    signals = find_signals(drawn, table, ranking[np.isin(ranking, usable)])
    return replace(
        build_profile(table, drawn, described=columns.text.tolist(), has_seasons=False),
        signals=signals,
    )
