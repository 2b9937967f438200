"""The first pass: counts the labels, and gathers the evidence on each column."""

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

MIN_ROWS = 50  # Below this, ordinary features are often all distinct.
_SKETCH_SIZE = 8_192
# Even numbers have a mean of half their range and a variance of a twelfth of its square. These
# limits lie three standard errors from that at 50 values, and normal values have under half.
_OFF_CENTRE, _EVEN_VARIANCE = 0.13, 0.62
_SHORTEST_FILE, _MAX_FILES, _MIN_SHARE_OF_UNIT_STEPS = 25, 20, 0.8
_FIRST_YEAR = 1600  # Distinct integers from here to the next are years, and no row numbers.
_LAST_YEAR = 2040
_CLOCK_PEAKS = {28, 29, 30, 31, 51, 52, 53, 59, 60, 364, 365, 366}
_SAVED_INDEX = re.compile(r"unnamed: 0(\.\d+)*|level_0|__index_level_0__")
_NAME_ENDINGS = {"id", "uid", "uuid", "guid", "key", "index", "idx", "identifier", "row"}
_WHOLE_NAMES = re.compile(
    r"unnamed: \d+.*|level_\d+|__index_level_\d+__|no\.?|#|row[ _.]?names?|"
    r"(row|customer|user|patient|order|account|record|serial|case)[ _]?(id|no|num|number)"
)
_ANY_HINT = re.compile("id|key|index|row|no|num|unnamed|level_|#")  # spares most names the rest

_HEAD = 64  # rows, which spare most columns a closer look
_LARGEST_PLAIN_INTEGER = 2.0**50  # Beyond about this, float64 would round its neighbours.
_LEVELS_TO_COMPARE = 1_000
MAX_RESPELT_LEVELS = 2_000  # More are keys or names, and each would take a look in Python.


def _hashes(values: Array) -> Array:
    if values.dtype == object:
        return dtypes.hash_levels(values)[:-1]
    return np.asarray(pd.util.hash_array(values, categorize=False))


@dataclass(frozen=True)
class Distinct:
    """The number of distinct values: exact for one partition, and sampled between several."""

    total: int  # summed over the partitions
    sketch: Array  # the smallest hashes of each partition's distinct values, repeats kept

    @classmethod
    def of(cls, uniques: Array, will_merge: bool) -> "Distinct":
        hashes = _hashes(uniques) if will_merge else np.empty(0)
        return cls(len(uniques), np.sort(hashes)[:_SKETCH_SIZE])

    def merge(self, other: "Distinct") -> "Distinct":
        hashes = np.sort(np.concatenate([self.sketch, other.sketch]))
        return Distinct(self.total + other.total, hashes[:_SKETCH_SIZE])

    @property
    def count(self) -> float:
        if len(self.sketch) == 0:
            return self.total
        return self.total * len(np.unique(self.sketch)) / len(self.sketch)


@dataclass(frozen=True)
class DistinctIntegers:
    """A column of integers in which no partition repeats a value."""

    distinct: Distinct
    low: int
    high: int
    rising: bool
    falling: bool
    mean: float
    variance: float

    @classmethod
    def of(cls, values: Array, will_merge: bool) -> "DistinctIntegers | None":
        rising, falling = (values[1:] > values[:-1]).all(), (values[1:] < values[:-1]).all()
        if not (rising or falling) and len(pd.unique(values)) < len(values):
            return None
        distinct = Distinct.of(values, will_merge)
        return cls(
            distinct,
            int(values.min()),
            int(values.max()),
            bool(rising),
            bool(falling),
            float(values.astype(float).mean()),
            float(values.astype(float).var()),
        )

    def merge(self, later: "DistinctIntegers") -> "DistinctIntegers":
        share = later.distinct.total / (self.distinct.total + later.distinct.total)
        step = later.mean - self.mean
        return DistinctIntegers(
            self.distinct.merge(later.distinct),
            min(self.low, later.low),
            max(self.high, later.high),
            self.rising and later.rising and self.high < later.low,
            self.falling and later.falling and self.low > later.high,
            self.mean + share * step,
            (1 - share) * (self.variance + share * step**2) + share * later.variance,
        )

    def is_identifier(self, name: Hashable) -> bool:
        n = self.distinct.total
        dense = 2 * n > self.high - self.low
        is_sorted = self.rising or self.falling
        are_years = self.low >= _FIRST_YEAR and (
            self.high <= _LAST_YEAR or "year" in str(name).lower()
        )
        has_the_shape = not are_years and (dense or (is_sorted and self._is_even()))
        suspect = has_the_shape or is_named_like_id(name)
        return suspect and self.distinct.count == n and 2 * n >= MIN_ROWS

    def _is_even(self) -> bool:
        """Numbers that were handed out spread evenly over their range, and measurements bunch."""
        width = max(self.high - self.low, 1)
        off_centre = abs((self.mean - self.low) / width - 0.5)
        return off_centre < _OFF_CENTRE and 12 * self.variance / width**2 > _EVEN_VARIANCE


@dataclass(frozen=True)
class RisingIntegers:
    """A column of integers that mostly goes up, as row numbers do even if they restart."""

    n_rows: int
    first: int
    last: int
    low: int
    high: int
    n_ones: int  # steps up by one
    drops: list[tuple[int, int]]  # from and to, for the first few steps that do not go up
    n_drops: int

    @classmethod
    def of(cls, values: Array) -> "RisingIntegers":
        before, after = values[:-1], values[1:]
        positions = np.flatnonzero(after <= before)
        drops = [(int(before[j]), int(after[j])) for j in positions[:_MAX_FILES]]
        ends = map(int, (values[0], values[-1], values.min(), values.max()))
        first, last, low, high = ends
        return cls(
            len(values),
            first,
            last,
            low,
            high,
            int((after - before == 1).sum()),
            drops,
            len(positions),
        )

    def merge(self, later: "RisingIntegers") -> "RisingIntegers":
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
        if self.low < 0 or self.high < _SHORTEST_FILE:
            return False
        if _SAVED_INDEX.fullmatch(str(name).lower()):  # in any order, as after a shuffle
            return self.high < _SHORTEST_FILE * self.n_rows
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
    """
    >>> [is_named_like_id(name) for name in ["PassengerId", "row_id", "Unnamed: 0", "paid"]]
    [True, True, True, False]
    """
    text = str(name[-1] if isinstance(name, tuple) and name else name).strip()
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)]
    by_word = bool(words) and (words[-1] in _NAME_ENDINGS or words[0] == "id")
    return by_word or _WHOLE_NAMES.fullmatch(text.lower()) is not None


@dataclass(frozen=True)
class TextProfile:
    n_cells: int  # that are filled
    distinct: Distinct
    has_strings: bool  # The levels of a category may be numbers or dates instead.
    mean_words: float  # in a level
    sizes: Counter[Any] | None  # of its levels; None if they are too many to be respelt
    first_levels: list[str]  # the starts of those that came first

    def merge(self, later: "TextProfile") -> "TextProfile":
        n_levels = [self.distinct.total, later.distinct.total]
        return TextProfile(
            self.n_cells + later.n_cells,
            self.distinct.merge(later.distinct),
            self.has_strings or later.has_strings,
            float(np.average([self.mean_words, later.mean_words], weights=n_levels)),
            _if_few(self.sizes and later.sizes and self.sizes + later.sizes),
            list(dict.fromkeys(self.first_levels + later.first_levels))[:_LEVELS_TO_COMPARE],
        )


def _if_few(sizes: Counter[Any] | None) -> Counter[Any] | None:
    return sizes if sizes and len(sizes) <= MAX_RESPELT_LEVELS else None


@dataclass(frozen=True)
class RowSurvey:
    """How many rows the frame has, and with which labels."""

    counts: list[Counter[Any]]  # cases by label, for each partition; a row is one, or its count
    lengths: list[int]  # all rows, labelled or not, of each partition
    n_rows: int  # that have a label, and a weight above 0
    n_unlabelled: int
    n_empty: int  # rows, which are not among the unlabelled
    n_set_aside: int  # rows that are no data, which are among neither
    may_have_header: bool  # among its rows
    may_end_in_totals: bool
    weighings: dict[Any, Weighing]  # by label, if there are weights
    class_order: list[Any]  # if the target is an ordered category
    small: SmallFrame | None

    def with_labels(self, class_of: dict[Any, Any]) -> "RowSurvey":
        """With each spelling counted towards its class."""
        counts = [Counter[Any]() for _ in self.counts]
        for merged, own in zip(counts, self.counts, strict=True):
            for label, size in own.items():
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

    text: dict[int, TextProfile] = field(default_factory=dict)
    distinct_integers: dict[int, DistinctIntegers] = field(default_factory=dict)
    # Some partition repeats an integer in these, or has none.
    repeating_integers: set[int] = field(default_factory=set)
    rising_integers: dict[int, RisingIntegers] = field(default_factory=dict)
    unreadable: set[int] = field(default_factory=set)
    origins: dict[int, int] = field(default_factory=dict)
    orders: dict[int, list[Any]] = field(default_factory=dict)
    time_scales: dict[int, str | None] = field(default_factory=dict)  # of objects that are numbers
    zoned: set[int] = field(default_factory=set)  # the dates that have a time zone
    examples: dict[int, list[str]] = field(default_factory=dict)  # of text, for find_forms.py
    unsurveyed: set[int] = field(default_factory=set)  # the text that may be numbers or dates

    def merge(self, later: "ColumnSurvey") -> "ColumnSurvey":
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
    """Until the forms are known, it takes only examples of text that may be numbers or dates."""
    surveyed = ColumnSurvey()
    if part.n_rows == 0:
        return surveyed
    for column in [] if knows_forms else part.text_among([*columns.tolist(), TIME]):
        surveyed.examples[column] = examples_of(part.distinct(column)[1])
        if may_have_a_form(surveyed.examples[column]):
            surveyed.unsurveyed.add(column)
    columns = np.setdiff1d(columns, list(surveyed.unsurveyed)).astype(np.intp)
    if len(columns) == 0:
        return surveyed
    families = part.families[columns]
    _survey_integers(part, columns[families == Family.INTEGER], named_like_ids, surveyed)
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
    """Most integer columns repeat a value in their first rows, and need no closer look."""
    head = np.sort(part.reader(columns, {})(slice(_HEAD)).astype(float), axis=0)
    maybe_large = ~(np.fmin.reduce(np.abs(head), axis=0) < _LARGEST_PLAIN_INTEGER)
    repeats = (head[1:] == head[:-1]).any(axis=0) & ~maybe_large & ~np.isin(columns, named)
    surveyed.repeating_integers.update(columns[repeats].tolist())
    for column in columns[maybe_large].tolist():
        _note_origin(part, column, surveyed)
    for column in columns[~repeats].tolist():
        _note_integers(
            np.array(part.series(column).dropna().array.to_numpy()), part, column, surveyed
        )


def _note_origin(part: Part, column: int, surveyed: ColumnSurvey) -> None:
    series = part.series(column)
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        surveyed.zoned.add(column)
    origin = dtypes.origin_of(series)
    if origin is not None:
        surveyed.origins[column] = origin


def _note_integers(values: Array, part: Part, column: int, surveyed: ColumnSurvey) -> None:
    if len(values) == 0:
        return
    surveyed.rising_integers[column] = RisingIntegers.of(values)
    if integers := DistinctIntegers.of(values, part.is_partition):
        surveyed.distinct_integers[column] = integers
    else:
        surveyed.repeating_integers.add(column)


def _survey_text(part: Part, column: int, surveyed: ColumnSurvey) -> None:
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
        int(is_filled.sum() if part.counts is None else part.counts @ is_filled),
        Distinct.of(np.fromiter(map(str, cells.levels), object), part.is_partition),
        has_strings=any(isinstance(cell, str) for cell in some),
        mean_words=sum(count_words(cell) for cell in some if isinstance(cell, str)) / len(some),
        sizes=sizes,
        first_levels=[cell[:COUNTED_CHARACTERS] for cell in some if isinstance(cell, str)],
    )
