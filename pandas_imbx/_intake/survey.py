"""The first pass: counts the labels, and gathers the evidence on each column.

``survey_rows`` and ``survey_columns`` each look at one partition, and their results merge in the
order of the partitions. ``columns.py`` then decides what each column is. Much of the evidence is
there to tell an *identifier*, which names or numbers the rows, from a feature.

A column is addressed by its position among the candidates, the columns that may serve as features.
"""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import DataError
from pandas_imbx._intake import dtypes
from pandas_imbx._intake.cells import COUNTED_CHARACTERS, count_words
from pandas_imbx._intake.classes import Weighing, weigh
from pandas_imbx._intake.dtypes import Family
from pandas_imbx._intake.find_forms import examples_of, may_have_a_form
from pandas_imbx._intake.label_checks import SmallFrame
from pandas_imbx._intake.no_data import shows_signs_of_no_data
from pandas_imbx._intake.part import TIME, Part, merge_by_key
from pandas_imbx._numerics import Array

# The limits in this file are judgements, unless a comment derives them.

#: The fewest rows in which an identifier is sought. In fewer, ordinary features are often all
#: distinct.
MIN_ROWS = 50
#: The hashes that are kept, to estimate how many distinct values several partitions have.
_SKETCH_SIZE = 8_192

# Uniform values have their mean in the middle of their range, and a variance of a twelfth of its
# square. These two limits lie three standard errors from that at 50 values. Normal values have
# under half that variance.
_OFF_CENTRE = 0.13  # the furthest that the mean may lie from the middle, as a share of the range
_EVEN_VARIANCE = 0.62  # the least variance, as a share of the uniform distribution's

# Row numbers restart where files were joined.
_SHORTEST_FILE = 25  # rows, on average. Numbers that stay lower are rather a count or a code.
_MAX_THINNING = 25  # A saved index may have lost all but one in this many of its rows to a filter.
_MAX_FILES = 20  # With as many restarts, the column is rather a count within each subject.
_MIN_SHARE_OF_UNIT_STEPS = 0.8  # of the rows, at which the number must go up by exactly 1
#: The last values before a clock restarts: days of a month, weeks of a year, minutes or seconds,
#: and days of a year.
_CLOCK_PEAKS = {28, 29, 30, 31, 51, 52, 53, 59, 60, 364, 365, 366}

# Distinct integers within this range are years, and no row numbers.
_FIRST_YEAR = 1600
_LAST_YEAR = 2040  # Later ones count too if the column's name says "year".

#: The names, in lower case, that pandas and Arrow give to an index that became a column.
_SAVED_INDEX = re.compile(r"unnamed: 0(\.\d+)*|level_0|__index_level_0__")
#: The last words of a name that suggest an identifier.
_NAME_ENDINGS = {"id", "uid", "uuid", "guid", "key", "index", "idx", "identifier", "row"}
#: Whole names, in lower case, that suggest one.
_WHOLE_NAMES = re.compile(
    r"unnamed: \d+.*|level_\d+|__index_level_\d+__|no\.?|#|row[ _.]?names?|"
    r"(row|customer|user|patient|order|account|record|serial|case)[ _]?(id|no|num|number)"
)
#: Every such name contains one of these, so this quick search rules out most names.
_ANY_HINT = re.compile("id|key|index|row|no|num|unnamed|level_|#")

#: The first rows, in which a repeated integer spares most columns a closer look.
_HEAD = 64
#: Beyond about this size, float64 would round an integer's neighbours, so it needs an origin.
_LARGEST_PLAIN_INTEGER = 2.0**50
#: The first levels of a column, by which its words are counted and its kind of text is judged.
_LEVELS_TO_COMPARE = 1_000
#: The most levels among which two spellings of one are sought. More are keys or names, and each
#: would take a look in Python.
MAX_RESPELT_LEVELS = 2_000


def _hashes(values: Array) -> Array:
    """(values,): a 64-bit hash of each, which is the same in every partition."""
    if values.dtype == object:
        return dtypes.hash_levels(values)[:-1]
    return np.asarray(pd.util.hash_array(values, categorize=False))


@dataclass(frozen=True)
class Distinct:
    """The number of distinct values: exact for one partition, and estimated between several.

    The estimate comes from a bottom-k sketch. A value has one hash in every partition, so the
    smallest hashes are a random sample of the values, with each of their repeats.
    """

    total: int  # the distinct values of each partition, summed
    sketch: Array  # the smallest hashes of each partition's distinct values, repeats kept

    @classmethod
    def of(cls, uniques: Array, will_merge: bool) -> "Distinct":
        """Counts one partition's distinct values, and hashes them only if others will be merged."""
        hashes = _hashes(uniques) if will_merge else np.empty(0)
        return cls(len(uniques), np.sort(hashes)[:_SKETCH_SIZE])

    def merge(self, other: "Distinct") -> "Distinct":
        hashes = np.sort(np.concatenate([self.sketch, other.sketch]))
        return Distinct(self.total + other.total, hashes[:_SKETCH_SIZE])

    @property
    def count(self) -> float:
        """The partitions' total, times the share of the sketch that is no repeat between them."""
        if len(self.sketch) == 0:
            return self.total
        return self.total * len(np.unique(self.sketch)) / len(self.sketch)


@dataclass(frozen=True)
class DistinctIntegers:
    """A summary of a column of integers in which no partition repeats a value."""

    distinct: Distinct
    low: int
    high: int
    rising: bool  # strictly, from each row to the next
    falling: bool  # likewise
    mean: float
    variance: float

    @classmethod
    def of(cls, values: Array, will_merge: bool) -> "DistinctIntegers | None":
        """Summarises one partition's (filled cells,) integers, or gives None if one is repeated."""
        rising, falling = (values[1:] > values[:-1]).all(), (values[1:] < values[:-1]).all()
        if not (rising or falling) and len(pd.unique(values)) < len(values):
            return None
        distinct = Distinct.of(values, will_merge)
        return cls(
            distinct=distinct,
            low=int(values.min()),
            high=int(values.max()),
            rising=bool(rising),
            falling=bool(falling),
            mean=float(values.astype(float).mean()),
            variance=float(values.astype(float).var()),
        )

    def merge(self, later: "DistinctIntegers") -> "DistinctIntegers":
        """Joins two stretches of rows, and pools their variances by the law of total variance."""
        share = later.distinct.total / (self.distinct.total + later.distinct.total)
        step = later.mean - self.mean
        return DistinctIntegers(
            distinct=self.distinct.merge(later.distinct),
            low=min(self.low, later.low),
            high=max(self.high, later.high),
            rising=self.rising and later.rising and self.high < later.low,
            falling=self.falling and later.falling and self.low > later.high,
            mean=self.mean + share * step,
            variance=(1 - share) * (self.variance + share * step**2) + share * later.variance,
        )

    def is_identifier(self, name: Hashable) -> bool:
        """Whether the column, which has this name, identifies the rows and measures nothing.

        Its values must be distinct across the partitions too, and not very few. Then either its
        name suggests an identifier, or its values look handed out: they fill over half of their
        range, or are sorted and evenly spread. Years look so too, and do not count.
        """
        n_values = self.distinct.total
        is_dense = 2 * n_values > self.high - self.low
        is_sorted = self.rising or self.falling
        are_years = self.low >= _FIRST_YEAR and (
            self.high <= _LAST_YEAR or "year" in str(name).lower()
        )
        look_handed_out = not are_years and (is_dense or (is_sorted and self._is_even()))
        is_suspect = look_handed_out or is_named_like_id(name)
        return is_suspect and self.distinct.count == n_values and 2 * n_values >= MIN_ROWS

    def _is_even(self) -> bool:
        """Whether the mean and the variance are near those of a uniform distribution.

        Numbers that were handed out spread evenly over their range, while measurements bunch.
        """
        width = max(self.high - self.low, 1)
        off_centre = abs((self.mean - self.low) / width - 0.5)
        return off_centre < _OFF_CENTRE and 12 * self.variance / width**2 > _EVEN_VARIANCE


@dataclass(frozen=True)
class RisingIntegers:
    """How a column of integers steps from row to row, which shows row numbers that restart."""

    n_rows: int  # that have a value
    first: int
    last: int
    low: int
    high: int
    n_ones: int  # steps that go up by exactly 1
    drops: list[tuple[int, int]]  # (from, to) for the first few steps that do not go up
    n_drops: int  # all the steps that do not go up

    @classmethod
    def of(cls, values: Array) -> "RisingIntegers":
        """Summarises one partition's (filled cells,) integers, in the order of their rows."""
        before, after = values[:-1], values[1:]
        positions = np.flatnonzero(after <= before)
        drops = [(int(before[j]), int(after[j])) for j in positions[:_MAX_FILES]]
        return cls(
            n_rows=len(values),
            first=int(values[0]),
            last=int(values[-1]),
            low=int(values.min()),
            high=int(values.max()),
            n_ones=int((after - before == 1).sum()),
            drops=drops,
            n_drops=len(positions),
        )

    def merge(self, later: "RisingIntegers") -> "RisingIntegers":
        """Joins two stretches of rows, and counts the step from the one to the other too."""
        between = [(self.last, later.first)] if later.first <= self.last else []
        return RisingIntegers(
            n_rows=self.n_rows + later.n_rows,
            first=self.first,
            last=later.last,
            low=min(self.low, later.low),
            high=max(self.high, later.high),
            n_ones=self.n_ones + later.n_ones + (later.first == self.last + 1),
            drops=(self.drops + between + later.drops)[:_MAX_FILES],
            n_drops=self.n_drops + len(between) + later.n_drops,
        )

    def is_row_number(self, name: Hashable) -> bool:
        """Whether the column, which has this name, is a saved index or numbers several files' rows.

        Such numbers start at 0 or 1, mostly go up by 1, and restart with each file. Those that
        never restart are left to ``DistinctIntegers.is_identifier``.
        """
        if self.low < 0 or self.high < _SHORTEST_FILE:
            return False
        if _SAVED_INDEX.fullmatch(str(name).lower()):
            # It may be in any order and have gaps, as after a shuffle or a filter.
            return self.high < _MAX_THINNING * self.n_rows
        if self.n_drops == 0 or self.n_rows < _SHORTEST_FILE * (self.n_drops + 1):
            return False
        restarts = self.first <= 1 and all(to <= 1 for _, to in self.drops)
        if not restarts or self.n_ones < _MIN_SHARE_OF_UNIT_STEPS * self.n_rows:
            return False
        # A clock restarts at one height, and a count within each subject restarts often.
        peaks = [peak for peak, _ in self.drops]
        is_clock = max(peaks) - min(peaks) <= 1 and (len(peaks) > 1 or peaks[0] in _CLOCK_PEAKS)
        return is_named_like_id(name) or not (is_clock or self.n_drops >= _MAX_FILES)


def named_like_ids(names: Sequence[Hashable]) -> list[int]:
    """The positions of the names that suggest an identifier."""
    if not _ANY_HINT.search(" ".join(map(str, names)).lower()):
        return []
    hinted = (
        position for position, name in enumerate(names) if _ANY_HINT.search(str(name).lower())
    )
    return [position for position in hinted if is_named_like_id(names[position])]


def is_named_like_id(name: Hashable) -> bool:
    """Whether a column's name suggests an identifier. A tuple is judged by its last item.

    >>> [is_named_like_id(name) for name in ["PassengerId", "row_id", "Unnamed: 0", "paid"]]
    [True, True, True, False]
    """
    text = str(name[-1] if isinstance(name, tuple) and name else name).strip()
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)]
    by_word = bool(words) and (words[-1] in _NAME_ENDINGS or words[0] == "id")
    return by_word or _WHOLE_NAMES.fullmatch(text.lower()) is not None


@dataclass(frozen=True)
class TextProfile:
    """What shows whether a column of text or categories is nominal, free text or an identifier."""

    n_cells: int  # the filled cells, or the sum of their rows' counts
    distinct: Distinct  # the number of levels
    has_strings: bool  # The levels of a category may be numbers or dates instead.
    mean_words: float  # the mean number of words in a level
    sizes: Counter[Any] | None  # the cells of each level; None above MAX_RESPELT_LEVELS levels
    first_levels: list[str]  # the first characters of the levels that came first

    def merge(self, later: "TextProfile") -> "TextProfile":
        n_levels = [self.distinct.total, later.distinct.total]
        first_levels = list(dict.fromkeys(self.first_levels + later.first_levels))
        return TextProfile(
            n_cells=self.n_cells + later.n_cells,
            distinct=self.distinct.merge(later.distinct),
            has_strings=self.has_strings or later.has_strings,
            mean_words=float(np.average([self.mean_words, later.mean_words], weights=n_levels)),
            sizes=_if_few(self.sizes and later.sizes and self.sizes + later.sizes),
            first_levels=first_levels[:_LEVELS_TO_COMPARE],
        )


def _if_few(sizes: Counter[Any] | None) -> Counter[Any] | None:
    """The sizes of the levels, or None if there are too many to seek two spellings among them."""
    return sizes if sizes and len(sizes) <= MAX_RESPELT_LEVELS else None


@dataclass(frozen=True)
class RowSurvey:
    """How many rows the frame has, and with which labels."""

    #: For each partition, the cases of each label. A row is one case, or as many as its count.
    counts: list[Counter[Any]]
    lengths: list[int]  # all rows, labelled or not, of each partition
    n_rows: int  # rows that have a label, and no weight or count of 0
    n_unlabelled: int  # rows whose label is missing or blank
    n_empty: int  # rows in which every cell is missing; they are not among the unlabelled
    n_set_aside: int  # rows that are no data; they are among neither of the last two
    may_have_header: bool  # whether some row may repeat the header
    may_end_in_totals: bool  # whether the last labelled row may hold the totals of the others
    weighings: dict[Any, Weighing]  # the sums of each label's weights; empty without weights
    class_order: list[Any]  # the target's categories if they are ordered; else empty
    small: SmallFrame | None  # the labelled rows, if unweighted and few enough to be counts

    def with_labels(self, class_of: dict[Any, Any]) -> "RowSurvey":
        """The same survey, with each label counted towards the class that ``class_of`` gives it."""
        counts = [Counter[Any]() for _ in self.counts]
        for merged, by_label in zip(counts, self.counts, strict=True):
            for label, size in by_label.items():
                merged[class_of[label]] += size
        weighings: dict[Any, Weighing] = {}
        for label, weighing in self.weighings.items():
            weighings = merge_by_key(weighings, {class_of[label]: weighing})
        return replace(self, counts=counts, weighings=weighings)

    def merge(self, later: "RowSurvey") -> "RowSurvey":
        return RowSurvey(
            counts=self.counts + later.counts,
            lengths=self.lengths + later.lengths,
            n_rows=self.n_rows + later.n_rows,
            n_unlabelled=self.n_unlabelled + later.n_unlabelled,
            n_empty=self.n_empty + later.n_empty,
            n_set_aside=self.n_set_aside + later.n_set_aside,
            may_have_header=self.may_have_header or later.may_have_header,
            may_end_in_totals=(later if later.n_rows else self).may_end_in_totals,
            weighings=merge_by_key(self.weighings, later.weighings),
            class_order=max(self.class_order, later.class_order, key=len),
            small=SmallFrame.joined(self.small, later.small),
        )


@dataclass
class ColumnSurvey:
    """The evidence on each candidate, by its position. It is dropped once the kinds are decided."""

    #: The columns of text or of unordered categories.
    text: dict[int, TextProfile] = field(default_factory=dict)
    #: The columns of integers, as seen in the partitions that repeat none of them.
    distinct_integers: dict[int, DistinctIntegers] = field(default_factory=dict)
    #: The columns in which some partition repeats an integer, or has floats that are no integers.
    repeating_integers: set[int] = field(default_factory=set)
    #: The steps from row to row, in every column of integers that got a closer look.
    rising_integers: dict[int, RisingIntegers] = field(default_factory=dict)
    #: The columns that hold lists, complex numbers or the like.
    unreadable: set[int] = field(default_factory=set)
    #: For times and vast integers, a value to subtract before float64 can round them.
    origins: dict[int, int] = field(default_factory=dict)
    #: The levels of each ordered categorical, in their order.
    orders: dict[int, list[Any]] = field(default_factory=dict)
    #: The columns of objects that are read as numbers: the scale of times, or None for flags.
    time_scales: dict[int, str | None] = field(default_factory=dict)
    #: The columns of dates that have a time zone.
    zoned: set[int] = field(default_factory=set)
    #: Some distinct cells of each column of text, from which ``find_forms.py`` proposes forms.
    examples: dict[int, list[str]] = field(default_factory=dict)
    #: The columns of text that may be numbers or dates, and are surveyed once that is decided.
    unsurveyed: set[int] = field(default_factory=set)

    def merge(self, later: "ColumnSurvey") -> "ColumnSurvey":
        """Joins the evidence of two stretches of rows. A column keeps the earlier one's origin."""
        if any(self.orders.get(column, order) != order for column, order in later.orders.items()):
            raise DataError(
                "An ordered categorical column has different categories in different partitions, "
                "so it has no one order. Give it one with .astype(pd.CategoricalDtype(...))."
            )
        examples = self.examples.copy()
        for column, cells in later.examples.items():
            examples[column] = examples_of(
                pd.Series(examples.get(column, []) + cells, dtype=object)
            )
        return ColumnSurvey(
            text=merge_by_key(self.text, later.text),
            distinct_integers=merge_by_key(self.distinct_integers, later.distinct_integers),
            repeating_integers=self.repeating_integers | later.repeating_integers,
            rising_integers=merge_by_key(self.rising_integers, later.rising_integers),
            unreadable=self.unreadable | later.unreadable,
            origins=later.origins | self.origins,
            orders=self.orders | later.orders,
            time_scales=self.time_scales | later.time_scales,
            zoned=self.zoned | later.zoned,
            examples=examples,
            unsurveyed=self.unsurveyed | later.unsurveyed,
        )


def survey_columns(
    part: Part, columns: Array, named_like_ids: list[int], knows_forms: bool
) -> ColumnSurvey:
    """Gathers the evidence on some columns of one partition.

    Parameters
    ----------
    part
        The partition.
    columns
        The positions of the candidates to look at.
    named_like_ids
        The positions of those whose names suggest an identifier. They always get a close look.
    knows_forms
        Whether it has been decided which text is numbers or dates. Until then, text that may be
        gives only examples, and is listed as ``unsurveyed``.
    """
    surveyed = ColumnSurvey()
    if part.n_rows == 0:
        return surveyed
    if not knows_forms:
        for column in part.text_among([*columns.tolist(), TIME]):
            surveyed.examples[column] = examples_of(part.distinct(column)[1])
            if may_have_a_form(surveyed.examples[column]):
                surveyed.unsurveyed.add(column)
    columns = np.setdiff1d(columns, list(surveyed.unsurveyed)).astype(np.intp)
    if len(columns) == 0:
        return surveyed
    families = part.families[columns]
    _survey_integers(part, columns[families == Family.INTEGER], named_like_ids, surveyed)
    # An identifier may be stored as floats, as it is once a cell is missing.
    for column in columns[families == Family.FLOAT].tolist():
        values = part.series(column).dropna().to_numpy(float)
        if (np.abs(values) < _LARGEST_PLAIN_INTEGER).all() and (values == values.round()).all():
            _note_integers(values.astype(np.int64), part, column, surveyed)
        else:
            surveyed.repeating_integers.add(column)
    for column in columns[families > Family.INTEGER].tolist():
        if part.families[column] == Family.TIME:
            _note_origin(part, column, surveyed)
        elif part.families[column] == Family.ORDERED:
            surveyed.orders[column] = list(part.series(column).cat.categories)
        else:
            _survey_text(part, column, surveyed)
    return surveyed


def survey_rows(part: Part) -> RowSurvey:
    """Counts the rows and the labels of one partition."""
    weighings = {}
    target = part.vectors.target
    if part.weights is not None:
        by_code = weigh(part.weights, part.label_codes, len(part.labels))
        weighings = dict(zip(part.labels, by_code, strict=True))
    has_header, has_totals = shows_signs_of_no_data(part) if part.n_rows else (False, False)
    is_ordered = dtypes.family(target.dtype) == Family.ORDERED
    return RowSurvey(
        counts=[Counter(dict(zip(part.labels, part.label_sizes.tolist(), strict=True)))],
        lengths=[part.n_all_rows],
        n_rows=part.n_rows,
        n_unlabelled=part.n_unlabelled,
        n_empty=part.n_empty,
        n_set_aside=part.n_set_aside,
        may_have_header=has_header,
        may_end_in_totals=has_totals,
        weighings=weighings,
        class_order=target.cat.categories.tolist() if is_ordered else [],
        small=part.if_small() if part.weights is None and part.counts is None else None,
    )


def _survey_integers(part: Part, columns: Array, named: list[int], surveyed: ColumnSurvey) -> None:
    """Adds the evidence on these columns of integers to ``surveyed``.

    Most repeat a value in their first rows, and need no closer look. Those that are ``named`` like
    identifiers, or may be too large for float64, get one all the same.
    """
    head = np.sort(part.reader(columns, {})(slice(_HEAD)).astype(float), axis=0)
    # The comparison is negated so that a column whose head is all missing may be large too.
    maybe_large = ~(np.fmin.reduce(np.abs(head), axis=0) < _LARGEST_PLAIN_INTEGER)
    repeats = (head[1:] == head[:-1]).any(axis=0) & ~maybe_large & ~np.isin(columns, named)
    surveyed.repeating_integers.update(columns[repeats].tolist())
    for column in columns[maybe_large].tolist():
        _note_origin(part, column, surveyed)
    for column in columns[~repeats].tolist():
        values = np.array(part.series(column).dropna().array.to_numpy())
        _note_integers(values, part, column, surveyed)


def _note_origin(part: Part, column: int, surveyed: ColumnSurvey) -> None:
    """Records the origin of a column of times or vast integers, and whether it has a time zone."""
    series = part.series(column)
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        surveyed.zoned.add(column)
    origin = dtypes.origin_of(series)
    if origin is not None:
        surveyed.origins[column] = origin


def _note_integers(values: Array, part: Part, column: int, surveyed: ColumnSurvey) -> None:
    """Records how a column's (filled cells,) integers step, and whether they are distinct."""
    if len(values) == 0:
        return
    surveyed.rising_integers[column] = RisingIntegers.of(values)
    if integers := DistinctIntegers.of(values, part.is_partition):
        surveyed.distinct_integers[column] = integers
    else:
        surveyed.repeating_integers.add(column)


def _survey_text(part: Part, column: int, surveyed: ColumnSurvey) -> None:
    """Adds the evidence on a column of text, objects or unordered categories to ``surveyed``.

    It gets a ``TextProfile`` unless it is unreadable, all blank, or Python's flags or times.
    """
    cells = part.cells(column)
    if cells is None:
        surveyed.unreadable.add(column)
        return
    if cells.are_numbers:
        surveyed.time_scales[column] = cells.time_scale
    if cells.has_zone:
        surveyed.zoned.add(column)
    if cells.are_numbers or not cells.levels:
        return
    some = cells.levels[:_LEVELS_TO_COMPARE]
    is_filled = cells.codes >= 0
    sizes = None
    if len(cells.levels) <= MAX_RESPELT_LEVELS:
        counts = np.bincount(cells.codes.astype(np.intp) + 1, part.counts)[1:]
        sizes = Counter(dict(zip(cells.levels, counts.astype(int).tolist(), strict=True)))
    surveyed.text[column] = TextProfile(
        n_cells=int(is_filled.sum() if part.counts is None else part.counts @ is_filled),
        distinct=Distinct.of(np.fromiter(map(str, cells.levels), object), part.is_partition),
        has_strings=any(isinstance(cell, str) for cell in some),
        mean_words=sum(count_words(cell) for cell in some if isinstance(cell, str)) / len(some),
        sizes=sizes,
        first_levels=[cell[:COUNTED_CHARACTERS] for cell in some if isinstance(cell, str)],
    )
