"""Guesses which rows belong to one subject, from the values alone.

The signs are a key, columns that repeat together, and tight clumps.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from pandas_imbx._doubts.order import years_among
from pandas_imbx._doubts.trial import CLEAR_EVIDENCE, Trial
from pandas_imbx._encoding.levels import prior_rows
from pandas_imbx._intake.survey import is_named_like_id
from pandas_imbx._numerics import Array, as_normal
from pandas_imbx._sample.rows import Rows

# These were set on benchmarks/doubts.py.
_MIN_SUBJECTS = 12  # as the inverse of the chance that two rows share one
_MIN_SHARE_OF_ROWS_IN_REPEATED_GROUPS = 0.15  # of the rows
_FEW_ROWS = 30  # With more rows for each value, a column is a category unless others follow it.
# The share of a column's variance that subjects explain.
_MIN_EXPLAINED_VARIANCE, _MIN_EXPLAINED_FEATURES = 0.25, 2
# Times the usual rows of a value, as a 0 or a cap has: such a value is no subject.
_SPIKE_FACTOR = 10
_MIN_AGREEMENT = 0.9  # of a subject's pairs of rows, that agree on a column beyond chance
_COMBINED_COLUMNS, _CLUMPED_COLUMNS, _MAX_EXPLAINED_COLUMNS = 12, 8, 64
_CLUMP_PROBES, _CLUMP_NEIGHBOURS, _CLUMP_GAP = 200, 30, 2.5
_CONTINUOUS_VALUES = 50
_VALUES_FOR_EACH_ROW = 4  # of one value: 40 values of 10 rows are subjects, and of 25 may be shops
# Of the values; by chance, under half have any one number of rows above 1.
_MIN_SHARE_OF_EQUAL_SIZES = 0.75
_MAX_SHARE_IN_TOP_LEVELS = 0.55  # of the rows, in a dozen levels; 25 even subjects have about half


@dataclass(frozen=True)
class Guess:
    columns: list[int]
    sign: Literal["key", "values", "clumps"]
    subjects: Array  # a code for each row
    hidden: int = -1  # a key whose order must not help the trial, since groups= would take it away


def guesses(trial: Trial) -> Iterator[Guess]:
    features = trial.sample.features
    ordered = np.sort(features.x, axis=0)
    n_values = 1 + (np.diff(ordered, axis=0) > 0).sum(axis=0)
    n_values[list(features.terms)] = 0  # The length of a text names no subject.
    repeating = np.flatnonzero(
        (n_values > 0)
        & (n_values <= (1 - _MIN_SHARE_OF_ROWS_IN_REPEATED_GROUPS / 2) * len(ordered))
    )
    most_values_first = repeating[np.argsort(-n_values[repeating], kind="stable")]

    yield from _keys_beyond_the_sample(trial)
    yield from _plain_keys(trial, most_values_first[:_COMBINED_COLUMNS])
    if key := _best_key(trial, most_values_first[n_values[most_values_first] >= _MIN_SUBJECTS]):
        yield key
    together = _repeating_together(trial, most_values_first[:_COMBINED_COLUMNS])
    continuous = np.flatnonzero((n_values >= _CONTINUOUS_VALUES) & ~features.is_nominal)
    for guess in (together, _clumps(trial, continuous[:_CLUMPED_COLUMNS])):
        if guess and _has_subjects_shape(trial, guess.subjects, guess.columns):
            shuffled = trial.rng().permutation(guess.subjects.max() + 1)[guess.subjects]
            if _overdispersion(shuffled, trial.sample.rows)[0] >= CLEAR_EVIDENCE:
                yield _with_its_key(trial, guess, most_values_first[:_COMBINED_COLUMNS])


def _plain_keys(trial: Trial, candidates: Array) -> Iterator[Guess]:
    """Columns with a key's name, or with equally many rows for each value, as no measurement has.

    They need no jumps in the label, which numbers that were handed out class by class lack.
    """
    for feature in candidates.tolist():
        if not _could_be_a_key(trial, feature) or feature in years_among(trial):
            continue
        codes = _codes(trial, feature)
        if is_named_like_id(trial.sample.names[feature]):
            # A product's or a manager's code has such a name too. If most values have only a row or
            # two, the labels must speak for it.
            looks_like_one = _repeats_enough(codes) and float(np.median(np.bincount(codes))) > 2
        else:
            is_even = _are_even(np.bincount(codes))
            looks_like_one = is_even and _has_subjects_shape(trial, codes, [feature])
        if looks_like_one:
            yield Guess([feature], "key", codes, hidden=feature)


def _keys_beyond_the_sample(trial: Trial) -> Iterator[Guess]:
    """The sample may hold one row of each subject, while the estimate counts all their rows."""
    for feature, unsampled in trial.sample.unsampled.items():
        codes = _codes(trial, feature)
        counts = unsampled.until(np.inf).by_code(trial.sample.features.x[:, feature], codes)
        rows = trial.sample.rows
        np.add.at(counts, (codes, rows.y), 1)
        is_thin = np.median(counts.sum(axis=1)[codes]) <= _FEW_ROWS
        if is_thin and prior_rows(counts) <= _FEW_ROWS:
            yield Guess([feature], "key", codes)


def _with_its_key(trial: Trial, guess: Guess, candidates: Array) -> Guess:
    """A key that was handed out class by class shows no jumps, but it matches the subjects."""
    for feature in candidates.tolist():
        codes = _codes(trial, feature)
        if _could_be_a_key(trial, feature) and _same_subjects(guess.subjects, codes):
            return Guess([feature], "key", codes, hidden=feature)
    return guess


def _could_be_a_key(trial: Trial, feature: int) -> bool:
    features = trial.sample.features
    return not (features.x[:, feature] % 1 > 0).any() and feature not in trial.sample.dates


def _codes(trial: Trial, feature: int) -> Array:
    """In the order of the values, or for levels at random. A missing cell is like no other."""
    features = trial.sample.features
    column = features.x[:, feature]
    if features.is_nominal[feature]:
        renamed = trial.rng().permutation(int(column.max()) + 1)[column.astype(int)]
        column = np.where(column < 0, np.nan, renamed)
    return np.unique(column, return_inverse=True, equal_nan=False)[1]


def _best_key(trial: Trial, candidates: Array) -> Guess | None:
    scatter = {}
    for feature in candidates.tolist():
        codes = _codes(trial, feature)
        if _has_subjects_shape(trial, codes, [feature]):
            evidence, excess = _overdispersion(codes, trial.sample.rows)
            if evidence >= CLEAR_EVIDENCE:
                scatter[feature] = excess
    if not scatter:
        return None
    subjects = _codes(trial, max(scatter, key=lambda j: scatter[j]))
    equivalent = [j for j in candidates.tolist() if _same_subjects(subjects, _codes(trial, j))]
    for feature in equivalent:
        if _could_be_a_key(trial, feature):
            return Guess([feature], "key", _codes(trial, feature))
    return Guess(sorted(equivalent), "values", subjects)


def _same_subjects(first: Array, second: Array) -> bool:
    shared = _n_matching_pairs(first * len(first) + second)
    return shared >= _MIN_AGREEMENT * max(_n_matching_pairs(first), _n_matching_pairs(second))


def without_spikes(codes: Array) -> Array:
    """A value that far more rows have than is usual names no subject, so each stands alone."""
    return np.where(_is_ordinary(codes)[codes], codes, codes.max() + 1 + np.arange(len(codes)))


def _is_ordinary(codes: Array) -> Array:
    """For each code, whether its rows are few enough to be one subject's."""
    sizes = np.bincount(codes)
    return np.asarray(sizes <= _SPIKE_FACTOR * max(np.median(sizes[sizes > 0]), 2))


def _overdispersion(codes: Array, rows: Rows) -> tuple[float, float]:
    """How far the class shares jump from one value to the next: a z-score, and the excess.

    Comparing neighbouring values, as in von Neumann's ratio, leaves out any smooth effect.
    """
    k = rows.n_classes
    sizes = np.bincount(codes)
    is_ordinary = _is_ordinary(codes)
    rows = rows.take(is_ordinary[codes])
    codes = (is_ordinary.cumsum() - 1)[codes[is_ordinary[codes]]]
    sizes = sizes[is_ordinary]
    counts = np.bincount(codes * k + rows.y, minlength=len(sizes) * k).reshape(-1, k)
    shares = np.maximum(counts.sum(axis=0), 1) / len(codes)
    jumps = np.diff(counts / sizes[:, None], axis=0) ** 2 / shares
    chi_square = (jumps.sum(axis=1) / (1 / sizes[1:] + 1 / sizes[:-1])).sum()
    df = max((len(sizes) - 1) * (k - 1), 1)
    # Lone rows dilute that, so rows of one value are also held against rows of the next.
    order = np.argsort(codes + np.random.default_rng(0).random(len(codes)))
    centred = rows.one_hot()[order] - shares
    alike = (centred[1:] * centred[:-1]).sum(axis=1)
    is_same_value = np.diff(codes[order]) == 0
    by_pairs = 0.0
    if 0 < is_same_value.sum() < len(is_same_value):
        error = alike.std() * np.sqrt(1 / is_same_value.sum() + 1 / (~is_same_value).sum())
        by_pairs = (alike[is_same_value].mean() - alike[~is_same_value].mean()) / (error + 1e-12)
    # Each jump shares a value with the next, which leaves two thirds of the degrees of freedom.
    by_values = float(as_normal(np.asarray(chi_square * 2 / 3), max(df * 2 // 3, 1)))
    return max(by_values, by_pairs), max(float(chi_square - df), 0)


def _repeats_enough(codes: Array) -> bool:
    """Whether there are enough values to be subjects, and enough rows that share one."""
    sizes = np.bincount(codes)[codes]
    has_enough = len(codes) / sizes.mean() >= _MIN_SUBJECTS
    return bool(has_enough and (sizes > 1).mean() >= _MIN_SHARE_OF_ROWS_IN_REPEATED_GROUPS)


def _has_subjects_shape(trial: Trial, codes: Array, columns: list[int]) -> bool:
    if not _repeats_enough(codes) or _is_a_category(trial, codes, columns):
        return False
    sizes = np.bincount(codes)[codes]
    return (
        bool(np.median(sizes) <= _FEW_ROWS)
        or _n_explained_features(trial, codes, columns) >= _MIN_EXPLAINED_FEATURES
    )


def _is_a_category(trial: Trial, codes: Array, columns: list[int]) -> bool:
    """Words such as titles or trades, of which a few fill most rows. Keys are more even."""
    column = trial.sample.column(columns[0])
    levels = [] if column.is_ordered else column.levels
    if len(columns) > 1 or not levels or any(re.search(r"\d", str(level)) for level in levels):
        return False
    commonest = np.sort(np.bincount(codes))[-_MIN_SUBJECTS:]
    return bool(commonest.sum() > _MAX_SHARE_IN_TOP_LEVELS * len(codes))


def _n_explained_features(
    trial: Trial, codes: Array, columns: list[int], share: float = _MIN_EXPLAINED_VARIANCE
) -> int:
    """The other features of which the subjects explain this share, even within a class."""
    design = trial.design
    y = trial.sample.rows.y
    explained_features = set()
    for column in np.flatnonzero(~np.isin(design.owner, columns))[:_MAX_EXPLAINED_COLUMNS]:
        values = design.scores[:, column]
        values = values - (np.bincount(y, values) / np.bincount(y))[y]
        explained = (np.bincount(codes, values) ** 2 / np.bincount(codes)).sum()
        if explained > share * (values @ values) + 1e-6:
            explained_features.add(design.owner[column])
    return len(explained_features)


def may_be_a_category(trial: Trial, guess: Guess, is_declared: bool) -> bool:
    """Whether a key could as well be a shop or a region, whose values will come back in use.

    Either a few of its values fill many rows, as a few products make most sales. Or its rows are
    alike in nothing but the label, and it has few values or the dtype category.
    """
    sizes = np.bincount(guess.subjects)
    if guess.sign != "key" or _are_even(sizes):
        return False
    features, key = trial.sample.features, guess.columns[0]
    is_filled = (
        features.x[:, key] >= 0 if features.is_nominal[key] else ~np.isnan(features.x[:, key])
    )
    of_values = sizes[np.unique(guess.subjects[is_filled])]
    # Subjects who each come back with one chance have a geometric spread, which is under its mean.
    if of_values.std() > of_values.mean():
        return True
    if not (is_declared or len(sizes) < _VALUES_FOR_EACH_ROW * np.median(sizes)):
        return False
    by_chance = (len(sizes) - 1) / (len(guess.subjects) - 1)
    share = by_chance + _MIN_EXPLAINED_VARIANCE * (1 - by_chance)
    return _n_explained_features(trial, guess.subjects, guess.columns, share) == 0


def _are_even(sizes: Array) -> bool:
    usual = np.bincount(sizes).argmax()
    return bool(usual > 1 and (sizes == usual).mean() >= _MIN_SHARE_OF_EQUAL_SIZES)


def _repeating_together(trial: Trial, candidates: Array) -> Guess | None:
    """Adds columns until rows that agree on them also agree on the next, as a subject's do."""
    codes = {int(j): _codes(trial, j) for j in candidates}
    n_rows = len(trial.sample.rows)
    chance = {j: _n_matching_pairs(column) / (n_rows * (n_rows - 1)) for j, column in codes.items()}

    def agreement(subjects: Array, n_matching_pairs: int, j: int) -> float:
        shared = _n_matching_pairs(subjects * n_rows + codes[j]) / max(n_matching_pairs, 1)
        return (shared - chance[j]) / (1 - chance[j])

    def surprise(pair: tuple[int, int]) -> float:
        expected = chance[pair[0]] * chance[pair[1]] * n_rows * (n_rows - 1)
        observed = _n_matching_pairs(codes[pair[0]] * n_rows + codes[pair[1]])
        return float((observed - expected) / np.sqrt(expected + n_rows))

    # The columns with the most values tell subjects apart soonest.
    start = max(combinations(list(codes)[: _COMBINED_COLUMNS // 2], 2), key=surprise, default=None)
    if start is None:
        return None
    chosen = [start[0]]
    subjects = codes[start[0]]
    following = [start[1]]
    while following:
        for j in following:
            subjects = np.unique(subjects * n_rows + codes[j], return_inverse=True)[1]
        chosen += following
        n_matching_pairs = _n_matching_pairs(subjects)
        if n_matching_pairs < _MIN_SHARE_OF_ROWS_IN_REPEATED_GROUPS * n_rows:
            return None
        others = {j: agreement(subjects, n_matching_pairs, j) for j in codes if j not in chosen}
        determined = [j for j in others if others[j] >= _MIN_AGREEMENT]
        if determined and n_matching_pairs <= _FEW_ROWS * n_rows:
            # If every column agrees, the rows are plain repeats.
            if len(chosen) + len(determined) == len(trial.sample.names):
                return None
            return Guess(sorted(chosen + determined), "values", subjects)
        following = determined or sorted(others, key=lambda j: -others[j])[:1]
    return None


def _n_matching_pairs(codes: Array) -> int:
    """The ordered pairs of rows with one code."""
    sizes = np.unique(codes, return_counts=True)[1]
    return int(sizes @ (sizes - 1))


def _clumps(trial: Trial, continuous: Array) -> Guess | None:
    """Rows whose few nearest neighbours are far nearer than the next, as when measured twice."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    design = trial.design
    rng = trial.rng()
    x = design.values[:, np.isin(design.owner, continuous)].astype(float)
    if len(continuous) < 3 or len(x) <= _CLUMP_NEIGHBOURS:  # On a line, large gaps are common.
        return None
    x += 1e-6 * rng.standard_normal(x.shape)
    tree = KDTree(x)
    distances = tree.query(rng.permutation(x)[:_CLUMP_PROBES], _CLUMP_NEIGHBOURS + 1)[0][:, 1:]
    gaps = np.where(distances[:, :-1] > 1e-4, distances[:, 1:] / distances[:, :-1], 1)
    clumped = np.flatnonzero(gaps.max(axis=1) >= _CLUMP_GAP)
    if len(clumped) < len(distances) / 2:
        return None
    inside = distances[clumped, gaps[clumped].argmax(axis=1)]
    radius = np.median(inside) * np.sqrt(_CLUMP_GAP)
    nearest = tree.query(x, _CLUMP_NEIGHBOURS, distance_upper_bound=radius)[1].astype(np.int32)
    row, rank = np.nonzero(nearest < len(x))
    edges = (row.astype(np.int32), nearest[row, rank])
    graph = coo_array((np.ones(len(row)), edges), shape=(len(x), len(x)))
    return Guess(continuous.tolist(), "clumps", connected_components(graph, directed=False)[1])
