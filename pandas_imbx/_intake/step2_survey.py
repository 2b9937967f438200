"""The first pass: counts the labels and gathers what decides each column's kind."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pandas_imbx._errors import DataError
from pandas_imbx._intake import dtypes
from pandas_imbx._intake.count_tables import SmallFrame
from pandas_imbx._intake.dtypes import Family
from pandas_imbx._intake.identifiers import Climb, Distinct, Run
from pandas_imbx._intake.label_checks import by_case_and_spaces, lookalike_sets
from pandas_imbx._intake.merging import merge_by_key
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.prose import count_words
from pandas_imbx._intake.weights import Weighing, weigh
from pandas_imbx._typing import Array

_HEAD = 64
_LARGEST_PLAIN_INTEGER = 2.0**50  # Beyond about this, float64 would round its neighbours.
_LEVELS_TO_COMPARE = 1_000


@dataclass(frozen=True)
class TextProfile:
    forms: Counter[str]  # non-blank cells by their form
    level_forms: Counter[str]  # distinct cells by their form, summed over partitions
    examples: dict[str, str]
    distinct: Distinct
    has_strings: bool  # The levels of a category may be numbers or dates instead.
    mean_words: float  # in a level
    twins: list[Any]  # levels that differ only by case

    def merge(self, later: "TextProfile") -> "TextProfile":
        n_levels = [self.distinct.total, later.distinct.total]
        return TextProfile(
            self.forms + later.forms,
            self.level_forms + later.level_forms,
            later.examples | self.examples,
            self.distinct.merge(later.distinct),
            self.has_strings or later.has_strings,
            float(np.average([self.mean_words, later.mean_words], weights=n_levels)),
            self.twins or later.twins,
        )


@dataclass
class Survey:
    counts: list[Counter[Any]]  # cases by label, for each partition; a row is one, or its count
    lengths: list[int]  # all rows, labelled or not, of each partition
    n_rows: int  # that have a label, and a weight above 0
    n_unlabelled: int
    weighings: dict[Any, Weighing]  # by label, if there are weights
    class_order: list[Any]  # if the target is an ordered category
    small: SmallFrame | None
    text: dict[int, TextProfile] = field(default_factory=dict)
    runs: dict[int, Run] = field(default_factory=dict)
    not_runs: set[int] = field(default_factory=set)  # a partition repeats an integer, or has none
    climbs: dict[int, Climb] = field(default_factory=dict)
    unreadable: set[int] = field(default_factory=set)
    origins: dict[int, int] = field(default_factory=dict)
    orders: dict[int, list[Any]] = field(default_factory=dict)
    time_scales: dict[int, str] = field(default_factory=dict)  # of object columns

    def merge(self, later: "Survey") -> "Survey":
        if any(self.orders.get(column, order) != order for column, order in later.orders.items()):
            raise DataError(
                "An ordered categorical column has different categories in different partitions, "
                "so it has no one order. Give it one with .astype(pd.CategoricalDtype(...))."
            )
        return Survey(
            self.counts + later.counts,
            self.lengths + later.lengths,
            self.n_rows + later.n_rows,
            self.n_unlabelled + later.n_unlabelled,
            merge_by_key(self.weighings, later.weighings),
            max(self.class_order, later.class_order, key=len),
            SmallFrame.joined(self.small, later.small),
            merge_by_key(self.text, later.text),
            merge_by_key(self.runs, later.runs),
            self.not_runs | later.not_runs,
            merge_by_key(self.climbs, later.climbs),
            self.unreadable | later.unreadable,
            later.origins | self.origins,
            self.orders | later.orders,
            self.time_scales | later.time_scales,
        )


def survey(part: Part, columns: Array, named_like_ids: list[int]) -> Survey:
    surveyed = _survey_labels(part)
    if part.n_rows == 0 or len(columns) == 0:
        return surveyed
    families = part.families[columns]
    _survey_integers(part, columns[families == Family.INTEGER], named_like_ids, surveyed)
    for column in columns[families == Family.FLOAT].tolist():
        values = part.series(column).dropna().to_numpy(float)
        if (np.abs(values) < _LARGEST_PLAIN_INTEGER).all() and (values == values.round()).all():
            _note_run(values.astype(np.int64), part, column, surveyed)
        else:
            surveyed.not_runs.add(column)
    for column in columns[families > Family.INTEGER].tolist():
        if part.families[column] == Family.TIME:
            _note_origin(part, column, surveyed)
        elif part.families[column] == Family.ORDERED:
            surveyed.orders[column] = list(part.series(column).cat.categories)
        else:
            _survey_text(part, column, surveyed)
    return surveyed


def _survey_labels(part: Part) -> Survey:
    weighings, target = {}, part.vectors.target
    if part.weights is not None:
        by_code = weigh(part.weights, part.label_codes, len(part.labels))
        weighings = dict(zip(part.labels, by_code, strict=True))
    is_ordered = dtypes.family(target.dtype) == Family.ORDERED
    return Survey(
        counts=[Counter(dict(zip(part.labels, part.label_sizes.tolist(), strict=True)))],
        lengths=[part.n_all_rows],
        n_rows=part.n_rows,
        n_unlabelled=part.n_unlabelled,
        weighings=weighings,
        class_order=target.cat.categories.tolist() if is_ordered else [],
        small=part.if_small() if part.weights is None and part.counts is None else None,
    )


def _survey_integers(part: Part, columns: Array, named: list[int], surveyed: Survey) -> None:
    """Most integer columns repeat a value in their first rows, and need no closer look."""
    head = np.sort(part.reader(columns, {})(slice(_HEAD)).astype(float), axis=0)
    maybe_large = ~(np.fmin.reduce(np.abs(head), axis=0) < _LARGEST_PLAIN_INTEGER)
    repeats = (head[1:] == head[:-1]).any(axis=0) & ~maybe_large & ~np.isin(columns, named)
    surveyed.not_runs.update(columns[repeats].tolist())
    for column in columns[maybe_large].tolist():
        _note_origin(part, column, surveyed)
    for column in columns[~repeats].tolist():
        _note_run(np.array(part.series(column).dropna().array.to_numpy()), part, column, surveyed)


def _note_origin(part: Part, column: int, surveyed: Survey) -> None:
    origin = dtypes.origin_of(part.series(column))
    if origin is not None:
        surveyed.origins[column] = origin


def _note_run(values: Array, part: Part, column: int, surveyed: Survey) -> None:
    if len(values) == 0:
        return
    surveyed.climbs[column] = Climb.of(values)
    if run := Run.of(values, part.is_partition):
        surveyed.runs[column] = run
    else:
        surveyed.not_runs.add(column)


def _survey_text(part: Part, column: int, surveyed: Survey) -> None:
    cells = part.cells(column)
    if cells is None:
        surveyed.unreadable.add(column)
        return
    if not cells.levels:
        return
    if cells.time_scale:
        surveyed.time_scales[column] = cells.time_scale
    if part.families[column] == Family.CATEGORY:  # The user has said that these are levels.
        forms, level_forms = Counter(word=int(cells.sizes(part.counts).sum())), Counter[str]()
        examples: dict[str, str] = {}
    else:
        forms, level_forms, examples = cells.forms(part.counts)
    if set(forms) == {"integer"} and len(cells.levels) == forms.total():
        _note_run(np.array([int(cell) for cell in cells.levels], object), part, column, surveyed)
    else:
        surveyed.not_runs.add(column)
    some = cells.levels[:_LEVELS_TO_COMPARE]
    surveyed.text[column] = TextProfile(
        forms,
        level_forms,
        examples,
        Distinct.of(np.fromiter(map(str, cells.levels), object), part.is_partition),
        has_strings=any(isinstance(cell, str) for cell in some),
        mean_words=sum(count_words(cell) for cell in some if isinstance(cell, str)) / len(some),
        twins=next(iter(lookalike_sets(some, by_case_and_spaces)), []),
    )
