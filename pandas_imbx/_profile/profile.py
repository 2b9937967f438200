"""The result of ``profile``: what a table looked like. A report and a model hold one too."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from pandas_imbx._display.outline import Block, Grid, Heading, Paragraph
from pandas_imbx._errors import counted, format_numbers, listing, percent, quote, short_name
from pandas_imbx._intake.forms import Form
from pandas_imbx._profile.bins import OTHER
from pandas_imbx._profile.description import (
    Description,
    read_description,
)
from pandas_imbx._profile.seasons import Seasons, read_seasons
from pandas_imbx._profile.signals import (
    Link,
    Signal,
    read_link,
    read_signal,
)
from pandas_imbx._storage import readers as read
from pandas_imbx._storage.readers import Reader
from pandas_imbx._storage.result import RESULT_FIELDS, Doubt, Result

_COLUMNS_SHOWN = 200  # in the printed table; a judgement


@dataclass(frozen=True, repr=False, eq=False)
class Profile(Result):
    """What a table looked like. ``check`` takes it, or its dict, as a baseline.

    Attributes
    ----------
    n_rows : int
        The number of rows. With a target, only those that have a label count.
    columns : tuple
        For each column: its ``name``, its ``kind``, the share of its cells that are ``blank``, and
        where its values lay.
    classes : DataFrame or None
        With a target, the ``count`` and ``share`` of each class.
    notes : tuple of str
        Remarks on how the table was read.
    options : dict
        The options of the call. A column is given by its name.

    See Also
    --------
    ImbxAccessor.profile : The call that makes it.
    """

    n_unlabelled: int  # rows without a label, which are not among n_rows
    repeated_share: float  # of the rows, that repeat an earlier one in the label and every feature
    rows_per_group: float  # the mean size of a row's group; 1 without groups
    #: How single columns told the classes apart. None without labels, or if no sample was drawn.
    signals: list[Signal] | None
    columns: tuple[Description, ...] = ()
    n_rows: int = 0
    classes: pd.DataFrame | None = None
    #: The names of the columns that came near to giving the label, or were skipped and so not
    #: tried. A check calls none of them a new leak. None if this was not measured.
    telling: tuple[Any, ...] | None = None
    notes: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    #: The name and form of each column whose numbers or dates were text, or had codes for blanks.
    forms: tuple[tuple[Any, Form], ...] = ()
    repeated_features: float | None = None  # as repeated_share, whatever the label
    links: tuple[Link, ...] = ()  # the pairs of columns that moved together
    #: For each cell that was read as another spelling: its column, the cell and the level.
    spellings: tuple[tuple[Any, str, str], ...] = ()
    seasons: Seasons | None = None  # if it has dates that span several periods
    n_empty: int | None = None  # rows with every cell empty, which are not among n_rows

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
        "seasons": read.optional(None, read_seasons),
        "n_empty": read.optional(None, read.count),
        "spellings": read.each(lambda s: (read.label(s[0]), read.text(s[1]), read.text(s[2]))),
        "forms": read.each(lambda pair: (read.label(pair[0]), read.form(pair[1]))),
    }

    def _spellings_of(self, name: Any) -> dict[str, str]:
        """The level that each other spelling stood for, in the column of this name."""
        return {cell: level for column, cell, level in self.spellings if column == name}

    def _outline(self) -> list[Block]:
        title = (
            f"Profile of {counted(self.n_rows, 'row')} and {counted(len(self.columns), 'column')}"
        )
        blocks: list[Block] = [Heading(title)]
        if self.classes is not None:
            shares = list(self.classes["share"].items())
            named = listing(shares, lambda pair: f"{quote(pair[0])} ({percent(pair[1])})")
            blocks.append(Paragraph(f"The classes are {named}."))
        rows = [
            [short_name(column.name), column.kind, percent(column.blank), _values_of(column)]
            for column in self.columns[:_COLUMNS_SHOWN]
        ]
        blocks.append(Grid(["column", "kind", "blank", "values"], rows, align="<<><"))
        if len(self.columns) > _COLUMNS_SHOWN:
            blocks.append(Paragraph(f"Only the first {_COLUMNS_SHOWN} columns are shown."))
        return blocks + self._note_blocks()

    def _problems(self) -> Iterator[str]:
        if self.n_rows < 1:
            yield "it has no rows"
        n_bins = {c.name: len(c.distribution.shares) for c in self.columns if c.distribution}
        for link in self.links:
            if [n_bins.get(name) for name in link.names] != [len(sides) for sides in link.sides]:
                yield "its links are not those of its columns"
        if self.classes is None:
            return
        has_weights = self.options.get("weights") is not None
        if has_weights != ("effective_rows" in self.classes):
            yield "its classes and its options differ on whether it has weights"
        names = [column.name for column in self.columns]
        if not all(signal.fits(names, len(self.classes)) for signal in self.signals or []):
            yield "its signals are not those of its columns and classes"


def _values_of(column: Description) -> str:
    """A phrase for the printed table that says where a column's values lay."""
    bins = column.distribution
    if column.repeated is not None:
        return f"{percent(column.repeated)} repeat another"
    if bins is None:
        return "only its blanks are watched"
    if bins.levels:
        shown = [short_name(level) for level in bins.levels[:2]]
        if (n_more := len(column.known) - 2) > 0:
            shown.append(f"{n_more:,} more")
        return ", ".join(shown)
    if len(bins.edges) == 0:
        return "mostly 0"
    low, high = format_numbers(*bins.edges[[0, -1]])
    span = f"mostly {low}" if low == high else f"mostly {low} to {high}"
    if column.kind == "text":
        return f"{span} characters"
    if column.scale:
        return f"{span} seconds"
    return f"0 on {percent(bins.shares[OTHER])}, else {span}" if bins.shares[OTHER] else span


def read_profile(stored: Any) -> Profile:
    """A ``Profile`` from the dict that is stored within a report, with each field checked."""
    return Profile(**read.fields(stored, Profile._stored_fields))
