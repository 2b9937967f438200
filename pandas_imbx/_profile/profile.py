"""The result of ``profile``: what a table looked like. A report and a model hold one too."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pandas_imbx._display.outline import Block, Grid, Heading, Paragraph
from pandas_imbx._errors import counted, listing, percent, quote, short_name
from pandas_imbx._intake.classes import class_sizes
from pandas_imbx._intake.forms import Form
from pandas_imbx._intake.survey import named_like_ids
from pandas_imbx._intake.table import Jobs, Source, Table, read_table
from pandas_imbx._numerics import Array
from pandas_imbx._options import Estimation
from pandas_imbx._profile.bins import OTHER, distribution_bins, drawn_values, mean_group_size
from pandas_imbx._profile.description import (
    DESCRIBED_ROWS,
    Cases,
    Description,
    describe_columns,
    read_description,
)
from pandas_imbx._profile.repeats import cell_hashes, cell_hashing_jobs, hashing_jobs, row_hashes
from pandas_imbx._profile.signals import (
    MAX_COLUMNS,
    Link,
    Signal,
    find_links,
    find_signals,
    read_link,
    read_signal,
    skill_alone,
)
from pandas_imbx._sample.reading import MAX_KAPPA_CLASSES, Reading, drawing_of
from pandas_imbx._sample.sample import Drawn
from pandas_imbx._storage import readers as read
from pandas_imbx._storage.readers import Reader
from pandas_imbx._storage.result import RESULT_FIELDS, Doubt, Result

# As a kappa. A column that was below this reaches the 0.9 of a leak by chance less than once in
# 10,000 loads.
_NEAR_LEAK_KAPPA = 0.5
_COLUMNS_SHOWN = 200
_OPTIONS = ("target", "groups", "weights", "counts", "features", "exclude", "include")


@dataclass(frozen=True, repr=False, eq=False)
class Profile(Result):
    """What a table looked like. ``check`` takes it, or its dict, as a baseline.

    Attributes
    ----------
    n_rows : int
    columns : tuple
        For each column: its ``name``, its ``kind``, the share of its cells that are ``blank``, and
        where its values lay.
    classes : DataFrame or None
        With a target, the ``count`` and ``share`` of each class.
    notes : tuple of str
    options : dict
        The options of the call. A column is given by its name.

    See Also
    --------
    ImbxAccessor.profile : The call that makes it.
    """

    n_unlabelled: int
    repeated_share: float  # of the rows, that repeat an earlier one in the label and every feature
    rows_per_group: float  # 1 without groups
    signals: list[Signal] | None  # None without labels, or if no sample was drawn
    columns: tuple[Description, ...] = ()
    n_rows: int = 0
    classes: pd.DataFrame | None = None
    telling: tuple[Any, ...] | None = None  # the columns that came near to the label, if measured
    notes: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    forms: tuple[tuple[Any, Form], ...] = ()  # by name, of the columns that were text or had codes
    repeated_features: float | None = None  # as repeated_share, whatever the label
    links: tuple[Link, ...] = ()

    _stored_fields: ClassVar[dict[str, Reader]] = RESULT_FIELDS | {
        "n_unlabelled": read.count,
        "repeated_share": read.share,
        "rows_per_group": read.at_least_one,
        "signals": read.optional(None, read.each(read_signal, list)),
        "columns": read.each(read_description),
        "n_rows": read.count,
        "classes": read.optional(None, read.classes_table),
        "telling": read.optional(None, read.each(read.label)),
        "repeated_features": read.optional(None, read.share),
        "links": read.each(read_link),
        "forms": read.each(lambda pair: (read.label(pair[0]), read.form(pair[1]))),
    }

    def _outline(self) -> list[Block]:
        title = (
            f"Profile of {counted(self.n_rows, 'row')} and {counted(len(self.columns), 'column')}"
        )
        blocks: list[Block] = [Heading(title)]
        if self.classes is not None:
            shares = list(self.classes["share"].items())
            named = listing(shares, lambda line: f"{quote(line[0])} ({percent(line[1])})")
            blocks.append(Paragraph(f"The classes are {named}."))
        rows = [
            [short_name(column.name), column.kind, percent(column.blank), _values_of(column)]
            for column in self.columns[:_COLUMNS_SHOWN]
        ]
        blocks.append(Grid(["column", "kind", "blank", "values"], rows, "<<><"))
        if len(self.columns) > _COLUMNS_SHOWN:
            blocks.append(Paragraph(f"Only the first {_COLUMNS_SHOWN} columns are shown."))
        return blocks + self._note_blocks()

    def _problems(self) -> Iterator[str]:
        if self.n_rows < 1:
            yield "it has no rows"
        bins = {c.name: len(c.distribution.shares) for c in self.columns if c.distribution}
        for link in self.links:
            if [*map(bins.get, link.names)] != [*map(len, link.sides)]:
                yield "its links are not those of its columns"
        if self.classes is None:
            return
        if (self.options.get("weights") is not None) != ("effective_rows" in self.classes):
            yield "its classes and its options differ on whether it has weights"
        names = [column.name for column in self.columns]
        if not all(signal.fits(names, len(self.classes)) for signal in self.signals or []):
            yield "its signals are not those of its columns and classes"


def _values_of(column: Description) -> str:
    bins = column.distribution
    if column.repeated is not None:
        return f"{percent(column.repeated)} repeat another"
    if bins is None:
        return "only its blanks are watched"
    if bins.levels:
        more = len(column.known) - 2
        return ", ".join([*map(short_name, bins.levels[:2]), *[f"{more:,} more"] * (more > 0)])
    if len(bins.edges) == 0:
        return "mostly 0"
    low, high = (f"{edge:.4g}" for edge in bins.edges[[0, -1]])
    span = f"mostly {low}" if low == high else f"mostly {low} to {high}"
    if column.kind == "text":
        return f"{span} characters"
    if column.scale:
        return f"{span} seconds"
    return f"0 on {percent(bins.shares[OTHER])}, else {span}" if bins.shares[OTHER] else span


def read_profile(stored: Any) -> Profile:
    """The profile within a report."""
    return Profile(**read.fields(stored, Profile._stored_fields))


def profile_of_table(source: Source, estimation: Estimation) -> Profile:
    table = read_table(source, will_sample=True, may_have_one_class=not source.vectors.has_target)
    reading = Reading(table, source, replace(estimation, max_rows=DESCRIBED_ROWS))
    table.gather_once(watching_jobs(reading) | hashing_jobs(table))
    drawn = watched_rows(reading)
    n_rows = int(table.classes.counts.sum())
    rows_per_group = mean_group_size(drawn, n_rows)

    cases = Cases.of(drawn, table, rows_per_group, is_weighted=True)
    positions = range(len(table.columns.names))
    columns = [
        with_repeats(column, table, position)
        for position, column in enumerate(describe_columns(drawn, table, positions, cases))
    ]
    profile = Profile(
        n_unlabelled=table.survey.n_unlabelled,
        repeated_share=row_hashes(table).with_labels.repeated_share(n_rows),
        repeated_features=row_hashes(table).of_features.repeated_share(n_rows),
        links=links_among(list(enumerate(columns)), drawn, table, cases),
        rows_per_group=rows_per_group,
        signals=None,
        columns=tuple(columns),
        n_rows=n_rows,
        notes=tuple(reading.notes()),
        options={name: v for name, v in reading.options().items() if name in _OPTIONS},
        forms=tuple(table.forms_by_name().items()),
    )
    if not source.vectors.has_target:
        return profile

    skills = skill_alone(drawn, table)
    ranking = np.array([p for p in positions if columns[p].kind in ("numbers", "levels")], np.intp)
    telling = None
    if skills is not None:
        ranking = ranking[np.argsort(-skills[ranking].to_numpy(), kind="stable")]
        skipped = np.flatnonzero(pd.notna(table.columns.skipped))
        telling = tuple(
            table.columns.names[[*skills.index[skills >= _NEAR_LEAK_KAPPA], *skipped]].tolist()
        )
    signals = (
        find_signals(drawn, table, ranking) if len(table.classes) <= MAX_KAPPA_CLASSES else None
    )
    return replace(profile, classes=class_sizes(table.classes), signals=signals, telling=telling)


def links_among(
    columns: list[tuple[int, Description]], drawn: Drawn, table: Table, cases: Cases
) -> tuple[Link, ...]:
    """Among the first of these, each of which comes with its position."""
    searched: list[Description] = []
    bins = []
    for position, column in columns:
        own = column.distribution
        if own and column.kind != "text" and len(searched) < MAX_COLUMNS:
            searched.append(column)
            values = drawn_values(drawn, table, position)
            bins.append(distribution_bins(values, own.edges, own.levels))
    return find_links(searched, bins, cases)


def watching_jobs(reading: Reading) -> Jobs:
    """For the one pass that draws rows, and counts the repeats of what may be a key or a date."""
    table = reading.table
    columns = table.columns
    maybe_keys = {*columns.others.tolist(), *columns.dates, *named_like_ids(columns.names.tolist())}
    drawing = {"watched": drawing_of(table, reading.estimation)}
    return Jobs(drawing) | cell_hashing_jobs(sorted(maybe_keys))


def watched_rows(reading: Reading) -> Drawn:
    """As ``random_rows``, but for any number of classes."""
    drawn: Drawn = reading.table.gather_once(watching_jobs(reading))["watched"]
    if len(reading.classes) <= MAX_KAPPA_CLASSES:
        reading.cache.setdefault("drawn", drawn)
    return drawn


def with_repeats(column: Description, table: Table, position: int) -> Description:
    hashes = cell_hashes(table, position)
    if column.kind not in ("dates", "identifier") or hashes is None:
        return column
    return replace(column, repeated=hashes.repeated_share(1))


def profile_in_report(reading: Reading, ranking: Array) -> Profile:
    """Only what a report watches. ``ranking`` lists the candidates, the strongest first."""
    table = reading.table
    drawn = reading.random_rows()
    n_rows = int(reading.classes.counts.sum())
    repeated_share = row_hashes(table).with_labels.repeated_share(n_rows)
    forms = tuple(table.forms_by_name().items())
    bare = Profile(table.survey.n_unlabelled, repeated_share, 1.0, None, n_rows=n_rows, forms=forms)
    bare = replace(bare, repeated_features=row_hashes(table).of_features.repeated_share(n_rows))
    if drawn is None:
        return bare

    # The dates of a later load lie beyond every bin, and that is no fault.
    dates = list(table.columns.dates_among(drawn.numeric))
    usable = np.setdiff1d(np.union1d(table.columns.numeric, table.columns.nominal), dates)
    usable = np.setdiff1d(usable, table.columns.text)
    signals = find_signals(drawn, table, ranking[np.isin(ranking, usable)])
    rows_per_group = mean_group_size(drawn, n_rows)
    cases = Cases.of(drawn, table, rows_per_group, is_weighted=True)
    texts = tuple(describe_columns(drawn, table, table.columns.text.tolist(), cases))
    return replace(bare, rows_per_group=rows_per_group, signals=signals, columns=texts)
