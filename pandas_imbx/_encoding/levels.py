"""Finds and encodes the features, and pairs of features, whose levels differ in their class shares.

A *level* is a value of a nominal feature, or a number that repeats, as an integer code does. So is
a part of a date that comes round again: its hour, weekday, day or month.

*Residuals* are those of the model that ``search.py`` has fitted so far, as (rows, axes), where the
axes are uncorrelated directions among the classes. *Evidence* is a z-score. The encoders'
``transform`` methods follow ``DerivedEncoder`` in ``search.py``.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from pandas_imbx._encoding.design_matrix import (
    MAX_INDICATORS,
    CalendarPart,
    DesignColumn,
    DesignMatrix,
    Kind,
    NumberEncoder,
    Views,
)
from pandas_imbx._intake.times import Clock
from pandas_imbx._numerics import Array
from pandas_imbx._sample.rows import ClassCounts, Features, Rows, level_keys

# These were set on the tuning part of benchmarks/accuracy.py and on benchmarks/noise.py.
_MAX_CODED_COLUMNS = 256  # numeric features that are searched for repeated values
_MIN_REPEATED = 0.1  # the share of a numeric feature's values that must repeat an earlier one
MIN_EVIDENCE = 3.5  # the z-score from which a derived column is added
_MAX_ENCODED = 64  # features that are target encoded
_MAX_PAIRED = 12  # features that are tried in pairs
_MAX_PAIRS = 12  # columns that encode pairs
_PRIOR_ROWS = (1, 1_000)  # the fewest and the most rows that a level is shrunk by
_MIN_SPREAD = 0.25  # in log odds; a column that varies less is not scaled up to look important

_HOUR = 3_600  # seconds
_DAY = 86_400  # seconds
#: Each part of a date, with the days in which it comes round.
CYCLES: dict[CalendarPart, int] = {"hour": 1, "weekday": 7, "day": 30, "month": 365}
#: The same for combined parts, which are tried on what the single parts leave unexplained.
JOINT_CYCLES: dict[CalendarPart, int] = {"hour and weekday": 7}
# The cycles that the dates must span, by judgement. In fewer, a part only says how late a row is.
_MIN_CYCLES = 1.5
_THURSDAY = 3  # the weekday of 1 January 1970, where Monday is 0


@dataclass
class TargetEncoder:
    """Cross-fitted target encoding: the shrunk log odds of each class in a row's level.

    With two ``features``, a level is a pair of their values. scikit-learn's encoder draws its own
    folds, which would part the rows of a cluster.

    Attributes
    ----------
    levels_ : pandas.Index
        The hash of each level, from ``level_keys``.
    log_odds_ : (folds + 1, levels + 1, columns)
        The standardised log odds, learned without each fold and then with all of them. The last
        level is for new values. There is a column for each class, or one for two classes.
    """

    features: tuple[int, ...]

    def fit(self, train: Features, rows: Rows, folds: Array, unsampled: ClassCounts | None) -> Self:
        """Learn the log odds from the training rows, which have these (rows,) inner ``folds``.

        ``unsampled`` counts rows outside the sample, from which every fold may learn.
        """
        keys = level_keys(train.x[:, self.features])
        if unsampled:
            keys = np.append(keys, unsampled.levels)
        codes, levels = pd.factorize(keys)
        codes, unsampled_codes = np.split(codes, [len(rows)])
        # The last level and the last fold are empty. Leaving that fold out leaves all the rows.
        shape = (folds.max() + 2, len(levels) + 1, rows.n_classes)
        entries = np.ravel_multi_index((folds, codes, rows.y), shape)
        by_fold = np.bincount(entries, minlength=np.prod(shape)).reshape(shape)
        total = by_fold.sum(axis=0)
        if unsampled:
            np.add.at(total, unsampled_codes, unsampled.counts)

        prior = prior_rows(total)
        log_odds = np.array([_log_odds(total - left_out, prior) for left_out in by_fold])
        of_rows = log_odds[folds, codes]
        log_odds = (log_odds - of_rows.mean(axis=0)) / np.maximum(of_rows.std(axis=0), _MIN_SPREAD)
        self.levels_ = pd.Index(levels)
        self.log_odds_ = log_odds.astype(np.float32)
        return self

    def transform(
        self, features: Features, plain: DesignMatrix, folds: Array | None
    ) -> list[DesignColumn]:
        """Look up each row's log odds: without its fold in training, and else from all folds."""
        codes = self.levels_.get_indexer(pd.Index(level_keys(features.x[:, self.features])))
        encoded = self.log_odds_[-1 if folds is None else folds, codes]
        kind: Kind = "codes" if len(self.features) == 1 else "pair"
        return [DesignColumn(Views(column, column), self.features, kind) for column in encoded.T]


@dataclass
class CountEncoder:
    """Count encoding: the log size of a row's level, which also says how far to trust its odds."""

    feature: int

    def fit(self, train: Features) -> Self:
        """Count the training rows in each level. The last of ``sizes_`` is 0, for a new level."""
        codes, levels = pd.factorize(level_keys(train.x[:, [self.feature]]))
        self.levels_ = pd.Index(levels)
        self.sizes_ = np.append(np.bincount(codes), 0)
        self.numbers_ = NumberEncoder.of(np.log(self.sizes_[codes]))
        return self

    def transform(
        self, features: Features, plain: DesignMatrix, folds: Array | None
    ) -> list[DesignColumn]:
        """Encode the log size of each row's level. There is no column if all sizes were equal."""
        codes = self.levels_.get_indexer(pd.Index(level_keys(features.x[:, [self.feature]])))
        sizes = self.sizes_[codes]
        if folds is None:  # A training row counted itself, so a new row does too.
            sizes = sizes + 1
        views = self.numbers_.transform(np.log(sizes))
        return [DesignColumn(view, (self.feature,), "count") for view in views]


def find_levels(features: Features, unsampled: set[int]) -> dict[int, Array]:
    """Find the features that have levels, and return each one's (rows,) codes.

    They are the nominal features, the ``unsampled`` ones that were counted outside the sample, and
    the numeric ones whose values repeat. Missing cells are a level too.
    """
    chosen = {*np.flatnonzero(features.is_nominal).tolist(), *unsampled}
    for j in np.flatnonzero(~features.is_nominal)[:_MAX_CODED_COLUMNS].tolist():
        ordered = np.sort(features.x[:, j])
        n_repeats = np.count_nonzero(ordered[1:] == ordered[:-1])
        n_present = np.searchsorted(ordered, np.nan)
        if n_repeats >= _MIN_REPEATED * n_present:
            chosen.add(j)
    chosen -= features.terms.keys()
    return {j: pd.factorize(features.x[:, j], use_na_sentinel=False)[0] for j in sorted(chosen)}


def has_many(codes: Array) -> bool:
    """Say whether these codes, numbered from 0, have too many levels to get a flag each."""
    return bool(codes.max() >= MAX_INDICATORS)


def intraclass_evidence(codes: Array, residuals: Array) -> float:
    """Measure how alike the residuals of two rows of one level are, as a z-score.

    This tests the moment estimate of an intraclass correlation, with each level weighted by its
    rows. The statistic sums the products of residuals over the pairs within each level, and its
    variance is that for independent rows. ``codes`` is (rows,), and ``residuals`` is (rows, axes).
    """
    inverse = 1 / np.maximum(np.bincount(codes), 1)
    products, variance = 0.0, 0.0
    for axis in residuals.T:
        squares = axis * axis
        sums, sums_of_squares = np.bincount(codes, axis), np.bincount(codes, squares)
        products += float((sums**2 - sums_of_squares) @ inverse)
        variance += 2 * float(
            (sums_of_squares**2 - np.bincount(codes, squares * squares)) @ inverse**2
        )
    return float(products / np.sqrt(max(variance, 1e-300)))


def informative_singles(
    levels: dict[int, Array], is_nominal: Array, unsampled: set[int], residuals: Array, width: int
) -> tuple[list[int], list[int]]:
    """Choose the features to target encode, and those to try in pairs.

    Parameters
    ----------
    levels : dict
        The (rows,) codes of each feature that has levels.
    is_nominal : (features,) of bool
    unsampled : set
        The features that were counted outside the sample.
    residuals : (rows, axes)
    width : int
        The columns that one encoding takes. Too many columns would bury the plain ones. Numeric
        features give way first, since they have a plain column too.

    Returns
    -------
    encoded : list of int
        The features to encode, the strongest first.
    pairable : list of int
        The features to try in pairs, sorted.
    """
    evidence = {j: intraclass_evidence(codes, residuals) for j, codes in levels.items()}
    informative, pairable = [], []
    for j in sorted(evidence, key=lambda j: -evidence[j]):
        has_indicators = is_nominal[j] and not has_many(levels[j])
        # The sample has too few rows of each level to judge a column that was counted outside it.
        is_informative = j in unsampled or (evidence[j] >= MIN_EVIDENCE and not has_indicators)
        if is_informative:
            informative.append(j)
        if is_informative or is_nominal[j] or not has_many(levels[j]):
            pairable.append(j)
    numbers = [j for j in informative if not is_nominal[j] and j not in unsampled]
    surplus = numbers[max(_MAX_ENCODED // width**2, 1) :]
    encoded = [j for j in informative if j not in surplus]
    return encoded[:_MAX_ENCODED], sorted(pairable[:_MAX_PAIRED])


def informative_pairs(
    levels: dict[int, Array], pairable: list[int], residuals: Array, width: int
) -> list[tuple[int, int]]:
    """Choose the pairs of ``pairable`` features to target encode, the strongest first.

    The other arguments are those of ``informative_singles``.
    """
    evidence = {}
    for a, b in combinations(pairable, 2):
        codes = levels[a] * (levels[b].max() + 1) + levels[b]
        if codes.max() > len(codes):  # Most pairs of levels do not occur.
            codes = pd.factorize(codes)[0]
        evidence[a, b] = intraclass_evidence(codes, residuals)
    strongest_first = sorted(evidence, key=lambda pair: -evidence[pair])
    most = max(_MAX_PAIRS // width, 1)
    return [pair for pair in strongest_first[:most] if evidence[pair] >= MIN_EVIDENCE]


def prior_rows(counts: Array) -> float:
    """Estimate how many rows at the overall class shares to add to each level, to shrink it.

    ``counts`` is (levels, classes). This is the beta-binomial's moment estimate, 1 / rho - 1, where
    the intraclass correlation rho follows from the excess of Pearson's chi-square.
    """
    sizes = counts.sum(axis=1)
    shares = counts.sum(axis=0) / counts.sum()
    counts, sizes = counts[sizes > 0], sizes[sizes > 0]
    expected = np.outer(sizes, shares)
    chi_square = ((counts - expected) ** 2 / expected).sum() / (len(shares) - 1)
    correlation = (chi_square - (len(sizes) - 1)) / max((sizes - 1).sum(), 1)
    return float(np.clip(1 / max(correlation, 1e-9) - 1, *_PRIOR_ROWS))


def _log_odds(counts: Array, prior: float) -> Array:
    """Turn (levels, classes) counts into each level's log odds ratio against the overall odds.

    Each level is shrunk by ``prior`` rows. Two classes give one column, that of the second.
    """
    shares = counts.sum(axis=0) / counts.sum()
    smoothed = (counts + prior * shares) / (counts.sum(axis=1, keepdims=True) + prior)
    if len(shares) == 2:
        smoothed, shares = smoothed[:, 1:], shares[1:]
    return np.asarray(np.log(smoothed / (1 - smoothed) * ((1 - shares) / shares)))


def calendar_part(seconds: Array, part: CalendarPart) -> Array:
    """Number a part of each date from 0, given its seconds since 1970. A missing date gives NaN."""
    is_missing = np.isnan(seconds)
    whole = np.floor(np.where(is_missing, 0, seconds)).astype(np.int64)
    days = whole // _DAY
    if part in ("day", "month"):  # Finding the month takes most of the time.
        months = days.view("M8[D]").astype("M8[M]")
        day = days - months.astype("M8[D]").view(np.int64)
        parts = {"day": day, "month": months.view(np.int64) % 12}
    else:
        hour, weekday = whole // _HOUR % 24, (days + _THURSDAY) % 7
        parts = {"hour": hour, "weekday": weekday, "hour and weekday": 24 * weekday + hour}
    return np.where(is_missing, np.nan, parts[part])


def informative_parts(
    seconds: Array, residuals: Array, cycles: dict[CalendarPart, int]
) -> dict[CalendarPart, Array]:
    """Find the parts of a date within which the residuals are clearly alike.

    ``seconds`` is (rows,), since 1970, and ``cycles`` lists the parts to try. Returns the (rows,)
    codes of each part that was found.
    """
    n_days = (np.fmax.reduce(seconds) - np.fmin.reduce(seconds)) / _DAY
    found = {}
    for part, length in cycles.items():
        if n_days >= _MIN_CYCLES * length:
            codes = pd.factorize(calendar_part(seconds, part), use_na_sentinel=False)[0]
            if intraclass_evidence(codes, residuals) >= MIN_EVIDENCE:
                found[part] = codes
    return found


@dataclass
class CalendarEncoder:
    """Target encodes one part of a date, such as its weekday."""

    feature: int
    clock: Clock
    cycle: CalendarPart

    def fit(self, train: Features, rows: Rows, folds: Array) -> Self:
        """Learn the log odds in each level of the part, as ``TargetEncoder.fit`` does."""
        self.shares_ = TargetEncoder((0,)).fit(self._levels(train), rows, folds, None)
        return self

    def transform(
        self, features: Features, plain: DesignMatrix, folds: Array | None
    ) -> list[DesignColumn]:
        """Look up each row's log odds, in columns whose kind is the part's name."""
        columns = self.shares_.transform(self._levels(features), plain, folds)
        return [DesignColumn(column.views, (self.feature,), self.cycle) for column in columns]

    def _levels(self, features: Features) -> Features:
        """Make the part into a single nominal feature, which a ``TargetEncoder`` can take."""
        seconds = self.clock.seconds(features.x[:, self.feature])
        return Features(calendar_part(seconds, self.cycle)[:, None], np.ones(1, bool))
