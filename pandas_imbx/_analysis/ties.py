"""Finds the key or the dates on which the label depends. Every call follows this one decision.

The plain tests and a random split are valid whenever the labels are independent, whatever the
features do. So one test of the labels' intraclass correlation for each candidate, on a sample,
clears most tables. The search has a fixed seed and sample size, so that no option of a call can
change its answer.

A *tie* is a column that passes. A candidate is *vouched for* if the user names it as a key, indexes
by it or keeps it out of the features, and less evidence is then asked of it. The labels *jump* if
the class shares of neighbouring values are unrelated, as for a key and not for a measurement.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from pandas_imbx._analysis.candidates import Candidate, list_candidates, times_in
from pandas_imbx._cache import Cache, cached
from pandas_imbx._doubts.intraclass import (
    CLEAR_PVALUE,
    MIN_VALUES,
    Likeness,
    centred_within,
    class_indicators,
    effective_number,
    likeness,
    likeness_of_labels,
    likeness_over_time,
    without_spikes,
)
from pandas_imbx._doubts.subjects import FEW_ROWS, MIN_ALIKE_FEATURES, MIN_REPEATED
from pandas_imbx._encoding.design_matrix import plain_columns
from pandas_imbx._intake import dtypes
from pandas_imbx._intake.cells import count_words
from pandas_imbx._intake.classes import factorize_groups
from pandas_imbx._intake.columns import WORDS_IN_A_SENTENCE
from pandas_imbx._intake.dtypes import Family
from pandas_imbx._intake.find_forms import N_EXAMPLES
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.source import cells_at
from pandas_imbx._intake.table import Table
from pandas_imbx._numerics import Array
from pandas_imbx._sample.rows import subsample
from pandas_imbx._sample.sample import NoFeatureError, Sample, build_sample, read_rows

# These bound the search, and are judgements.
MAX_CLASSES = 100  # the most that the feature tests take with groups or time
_MIN_SAMPLE = 10_000  # rows
# If n rows come in pairs, a sample of s holds about s**2 / (2 * n) whole pairs. A sample of this
# factor times the square root of n therefore holds about 500.
_SAMPLE_FACTOR = 32
_MAX_FEATURES = 32  # numeric ones, and as many nominal ones, that are compared within a key

# These were set on the tuning tables of benchmarks/splits.py.
_VOUCHED_PVALUE = 0.01  # the level of the test, shared among the columns that are vouched for
_MIN_REPEATED_IF_VOUCHED = 0.05  # the share of the rows whose value another row must have
# The least intraclass correlations within a candidate's values:
_MIN_CORRELATION = 0.1  # of the labels, unless it is named as a key
_MIN_ALIKE = 0.15  # of another feature, for that to count as following it
_MIN_TREND_IF_NAMED = 0.2  # of labels that do not jump, if it is named as a key
_MIN_TREND = 0.8  # of labels that do not jump, if it is not
# In a panel, this share of the values has the same number of rows. By chance, under half do.
_MIN_SHARE_OF_EQUAL_SIZES = 0.75
# Subjects are at least this many times as numerous as the rows of one: 40 values of 10 rows are
# subjects, and 40 values of 25 rows may be shops.
_VALUES_FOR_EACH_ROW = 4
_TOP_WORDS = 12  # the commonest values, whose share of the rows tells words from subjects' names
_MAX_SHARE_IN_TOP_WORDS = 0.55  # of the rows; among 25 subjects of equal size they have about half

# An ordinary feature that reaches neither does too little harm to be taken for a key. Both are
# judgements.
_MIN_EXPLAINED = 0.15  # of the labels' variance: about the most that kappa could gain from it
_MIN_DESIGN_EFFECT = 1.5  # the most by which it could multiply the variance of a test's statistic

_BELL_PVALUE = 0.001  # the chance that a key's sizes pass for a measurement's; a judgement


@dataclass(frozen=True)
class Tie:
    """A column that ties rows together."""

    candidate: Candidate
    role: Literal["groups", "time"]
    explained: float  # the share of the labels' variance that it gives away


@dataclass(frozen=True)
class Ties:
    """What the search for a key or dates found. By default, it found none."""

    chosen: Tie | None = None  # the key or the dates that explain most of the label
    #: The keys for a trial to try: the best among the features, and the best that is surely no
    #: category, even if dates explain more. The first may be a trait of the subjects, or a category
    #: such as a shop or a product, whose values will come back in use.
    keys: tuple[Candidate, ...] = ()
    dates: tuple[Candidate, ...] = ()  # all that hold dates, whether or not the label follows them


def find_ties(table: Table) -> Ties:
    """The key or the dates that explain most of the label, if it clearly depends on any."""
    if not 2 <= len(table.classes) <= MAX_CLASSES:
        return Ties()
    part = table.excerpt()
    candidates = list_candidates(table, part)
    if not candidates or part.n_rows < 2 * MIN_VALUES:
        return Ties()
    search = _Search(table, part, candidates)

    keys, dates = [], {}
    for candidate in candidates:
        if (cells := search.cells(candidate)) is None:
            continue
        times = times_in(cells, candidate.name)
        # Keys are often numbered from 2001, or have ten digits, and so look like years or seconds.
        if times is not None and not (cells.dtype.kind in "iuf" and candidate.has_name_of_key):
            dates[candidate] = times
        elif key := search.as_key(candidate, cells):
            keys.append(key)

    key = _best_of([found for found in keys if not found.may_be_a_category])
    ties = [Tie(key.candidate, "groups", key.labels.explained)] if key else []
    for candidate, times in dates.items():
        if found := search.over_time(candidate, times, key):
            ties.append(Tie(candidate, "time", found.explained))
    among_features = _best_of([found for found in keys if found.candidate.kept_as == "feature"])
    return Ties(
        chosen=max(ties, key=lambda tie: tie.explained, default=None),
        keys=tuple(dict.fromkeys(found.candidate for found in (among_features, key) if found)),
        dates=tuple(dates),
    )


class _Key(NamedTuple):
    """A candidate that seems to name subjects."""

    candidate: Candidate
    codes: Array  # (sampled rows,): the subject of each
    labels: Likeness  # the intraclass correlation of the labels within subjects
    may_be_a_category: bool  # If so, it can raise a doubt, but the rows are not split by it.


def _best_of(keys: list[_Key]) -> _Key | None:
    """The key that explains most of the label, where one that is named as a key counts double.

    A trait of the subjects, such as their income, can explain as much as their key does.
    """
    return max(
        keys,
        key=lambda key: key.labels.explained * (1 + key.candidate.is_named_as_key),
        default=None,
    )


class _Search:
    """Tests candidates on a sample of an excerpt's rows, which are called the sampled rows here.

    The features of those rows are read only if some candidate gets far enough to need them.
    """

    def __init__(self, table: Table, part: Part, candidates: list[Candidate]) -> None:
        self._table, self._part = table, part
        y = part.y(table.classes)
        size = max(_MIN_SAMPLE, int(_SAMPLE_FACTOR * np.sqrt(len(y))))
        is_data = y >= 0  # An excerpt still has any header or totals, whose labels are no class.
        self._rows = np.flatnonzero(is_data)[subsample(y[is_data], size, np.random.default_rng(0))]
        self._labels = class_indicators(y[self._rows])
        self._n_vouched = sum(candidate.is_vouched_for for candidate in candidates)
        self._n_features = len(table.columns.numeric) + len(table.columns.nominal)
        self.cache = Cache()

    def cells(self, candidate: Candidate) -> pd.Series | None:
        """The candidate's cells in the sampled rows, or None if they are lists."""
        rows = self._part.row_numbers(self._rows)
        return candidate.read(cells_at(self._part.frame, candidate.place, rows))

    def as_key(self, candidate: Candidate, cells: pd.Series) -> _Key | None:
        """The candidate as a key, if it names subjects and the label depends on them; else None.

        ``cells`` are its cells in the sampled rows. The cheapest checks come first.
        """
        # 1. Do many values repeat, and are their labels alike?
        is_ordered = dtypes.family(cells.dtype) <= Family.ORDERED
        codes = _ordered_codes(cells) if is_ordered else dtypes.factorize(cells)[0]
        if codes is None:
            return None
        codes = without_spikes(codes)
        if _number_of_repeated(codes) < MIN_VALUES:
            return None
        labels = likeness_of_labels(codes, self._labels)
        if not self._is_clear(candidate, labels):
            return None

        # 2. Could it be a measurement? Keys that were handed out class by class look like one.
        is_smooth = is_ordered and not labels.jumps_clearly(self._alpha(candidate))
        least = _MIN_TREND_IF_NAMED if candidate.is_named_as_key else _MIN_TREND
        if is_smooth and labels.correlation < least:
            return None

        # 3. Do its values have the sizes of subjects? Only all the rows show those.
        every_code, values = factorize_groups(self._all_cells(candidate))
        sizes = np.bincount(without_spikes(every_code))
        least = _MIN_REPEATED_IF_VOUCHED if candidate.is_vouched_for else MIN_REPEATED
        if sizes[sizes > 1].sum() < least * len(every_code):
            return None
        sizes = np.bincount(every_code + 1)[1:]  # with any spikes, and without the missing cells
        is_even = _are_even(sizes)
        if not (candidate.is_vouched_for or is_even or _could_mislead(labels, every_code)):
            return None
        mean_words = np.mean([count_words(str(value)) for value in values[:N_EXAMPLES]])
        if mean_words >= WORDS_IN_A_SENTENCE:
            return None  # The estimates keep repeated texts together, and still read their words.

        # 4. Unless the user calls it a key, it must also be unlike an ordinary category.
        def n_alike() -> int:
            return self._n_alike_features(candidate, codes, is_ordered)

        if not candidate.is_named_as_key:
            # A designed study has equally many rows of each subject, and no fewer subjects.
            is_designed = is_even and len(sizes) >= np.median(sizes)
            if not is_even and _are_common_words(values, sizes):
                return None
            if is_smooth and not is_designed and n_alike() < MIN_ALIKE_FEATURES:
                return None
            has_many_rows = np.median(sizes[every_code[every_code >= 0]]) > FEW_ROWS
            if has_many_rows and not candidate.is_vouched_for and n_alike() < MIN_ALIKE_FEATURES:
                return None
            # The copies of a row share its label, and every value too.
            distinct = self._distinct_rows()
            labels = likeness_of_labels(codes[distinct], self._labels[:, distinct])
            if not self._is_clear(candidate, labels):
                return None

        # 5. Might it be a category all the same, whose values will come back in use?
        may_be_a_category = False
        if not (candidate.is_vouched_for or is_even):
            # If every subject comes back with the same chance, the sizes are geometric, and their
            # standard deviation is under their mean.
            is_skewed = sizes.std() > sizes.mean()
            is_like_shops = len(sizes) < _VALUES_FOR_EACH_ROW * np.median(sizes)
            is_declared = dtypes.family(cells.dtype) == Family.CATEGORY
            is_like_a_feature = is_like_shops or is_declared or _is_bell_shaped(cells)
            may_be_a_category = is_skewed or (is_like_a_feature and n_alike() == 0)
        if not candidate.is_vouched_for and self._n_features == 1:
            may_be_a_category = True  # Without it, there would be nothing to learn from.
        return _Key(candidate, codes, labels, may_be_a_category)

    def over_time(self, candidate: Candidate, times: Array, key: _Key | None) -> Likeness | None:
        """The intraclass correlation of the labels within periods, or None if it is not clear.

        ``times`` is (sampled rows,), with NaN where missing. What a ``key`` explains is taken out
        first, and the correlation must be clear both with and without the copies of rows. A smooth
        trend counts only if the dates are the index.
        """
        labels = centred_within(key.codes, self._labels) if key else self._labels

        def among(rows: Array) -> Likeness | None:
            rows = rows[~np.isnan(times[rows])]
            is_index = candidate.kept_as == "index"
            return likeness_over_time(times[rows], labels[:, rows], counts_a_trend=is_index)

        return among(np.arange(len(times))) and among(self._distinct_rows())

    def _alpha(self, candidate: Candidate) -> float:
        """The level of a candidate's test. Those vouched for share theirs, by Bonferroni."""
        return _VOUCHED_PVALUE / self._n_vouched if candidate.is_vouched_for else CLEAR_PVALUE

    def _is_clear(self, candidate: Candidate, labels: Likeness) -> bool:
        """Whether the labels' correlation is significant, and large enough for such a candidate."""
        is_large = candidate.is_named_as_key or labels.correlation >= _MIN_CORRELATION
        return is_large and labels.pvalue <= self._alpha(candidate)

    def _all_cells(self, candidate: Candidate) -> pd.Series:
        """The candidate's cells in all the excerpt's labelled rows, sampled or not."""
        return self._part.labelled(cells_at(self._part.frame, candidate.place))

    @cached
    def _sample(self) -> Sample | None:
        """The sampled rows with their first features; None if none of those varies."""
        table, columns = self._table, self._table.columns
        columns = replace(
            columns,
            numeric=columns.numeric[:_MAX_FEATURES],
            nominal=np.setdiff1d(columns.nominal, columns.text)[:_MAX_FEATURES],
            text=columns.text[:0],
            others=columns.others[:0],
        )
        drawn = read_rows(self._part, self._rows, table.classes, columns, first_row=0)
        try:
            return build_sample(drawn, replace(table, columns=columns))
        except NoFeatureError:
            return None

    def _distinct_rows(self) -> Array:
        """The positions among the sampled rows of those that copy no earlier one."""
        sample = self._sample()
        return sample.first_drawn() if sample else np.arange(len(self._rows))

    @cached
    def _scores(self) -> tuple[Array, Array]:
        """The encoded features less their class means, and where each came from.

        The first array is (encoded columns, distinct rows). The second is (encoded columns,), and
        has the position in the frame of the column behind each.
        """
        sample = self._sample()
        if sample is None:
            return np.empty((0, 0)), np.empty(0, np.intp)
        design = plain_columns(sample.features)
        places = self._table.source.candidates.positions[sample.column_positions[design.owner]]
        return centred_within(sample.rows.y, design.scores.T.astype(float)), places

    def _n_alike_features(self, candidate: Candidate, codes: Array, is_ordered: bool) -> int:
        """Counts the other features in which the rows of one value are alike, even within a class.

        ``codes`` is (sampled rows,). If the values are ordered, only jumps count, since any two
        measurements may be correlated.
        """
        codes = codes[self._distinct_rows()]
        alike = set()
        for values, place in zip(*self._scores(), strict=True):
            found = likeness(codes, values)
            size = found.jumps if is_ordered else found.correlation
            if size >= _MIN_ALIKE and found.pvalue <= CLEAR_PVALUE:
                alike.add(place)
        return len(alike - {candidate.place.position})


def _ordered_codes(cells: pd.Series) -> Array | None:
    """(rows,) codes in the order of the values, and -1 where a cell is missing.

    Returns None for flags, fractions and times, which are no keys.
    """
    family = dtypes.family(cells.dtype)
    if family == Family.ORDERED:
        return np.asarray(cells.cat.codes, np.intp)
    if family == Family.TIME or cells.dtype.kind == "b":
        return None
    codes, values = pd.factorize(cells, sort=True)
    if family == Family.FLOAT and (np.floor(numbers := values.to_numpy(float)) < numbers).any():
        return None
    return codes


def _number_of_repeated(codes: Array) -> float:
    """The effective number of the values that have several rows."""
    return effective_number(codes[np.bincount(codes)[codes] > 1])


def _could_mislead(labels: Likeness, codes: Array) -> bool:
    """Whether ignoring this key could flatter an estimate or a test.

    ``codes`` has every row's subject, since a sample would understate their sizes.
    """
    sizes = np.bincount(without_spikes(codes))
    explained = labels.correlation * (1 - np.count_nonzero(sizes) / len(codes))
    design_effect = 1 + labels.correlation * (sizes @ sizes / len(codes) - 1)  # Kish (1965)
    return bool(explained >= _MIN_EXPLAINED or design_effect >= _MIN_DESIGN_EFFECT)


def _are_even(sizes: Array) -> bool:
    """Whether most values have one number of rows, as in a panel and in no measurement."""
    usual = np.bincount(sizes).argmax()
    return bool(usual > 1 and (sizes == usual).mean() >= _MIN_SHARE_OF_EQUAL_SIZES)


def _is_bell_shaped(cells: pd.Series) -> bool:
    """Whether the cells are numbers that are clearly commoner in the middle than at the ends.

    A measurement's are. A key's number says nothing of its rows, or only that old keys have more.
    """
    from scipy.stats import kendalltau

    if cells.dtype.kind not in "iuf":
        return False
    sizes = cells.value_counts().sort_index().to_numpy(float)
    ranks = np.arange(len(sizes))
    depth = np.minimum(ranks, ranks[::-1])  # how many values lie between each and the nearer end
    return bool(kendalltau(depth, sizes, alternative="greater").pvalue <= _BELL_PVALUE)


def _are_common_words(values: list[object], sizes: Array) -> bool:
    """Whether the values are words such as titles or trades, of which a few fill most rows.

    ``sizes`` is (values,): the rows of each.
    """
    if any(re.search(r"\d", str(value)) for value in values):
        return False
    return bool(np.sort(sizes)[-_TOP_WORDS:].sum() > _MAX_SHARE_IN_TOP_WORDS * sizes.sum())
