"""Guesses from the features which rows belong to one subject, where no key says so.

There are three signs: a *trait*, which is one measurement that repeats exactly, as a person's
height would; several columns that repeat together; and tight *clumps* of nearly equal rows. A guess
is kept if the labels of its subjects are alike. ``dependence.py`` then measures whether it matters.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from pandas_imbx._doubts.intraclass import (
    CLEAR_PVALUE,
    MIN_VALUES,
    class_indicators,
    effective_number,
    likeness_of_labels,
    without_spikes,
)
from pandas_imbx._doubts.trial import Trial
from pandas_imbx._numerics import Array

# These were set on benchmarks/doubts.py.
MIN_REPEATED = 0.15  # the share of the rows that must have another row of their subject
FEW_ROWS = 30  # With more rows for each value, a column is a category unless others follow it.
MIN_ALIKE_FEATURES = 2  # the other features that must then follow it
_MIN_EXPLAINED_VARIANCE = 0.25  # the share of such a feature's variance that the subjects explain
_MAX_EXPLAINED_COLUMNS = 64  # of the design matrix, among which such features are sought
_MIN_AGREEMENT = 0.9  # the share of a subject's pairs of rows that agree on a column, beyond chance
_COMBINED_COLUMNS = 12  # that may repeat together: those with the most values
_CONTINUOUS_VALUES = 50  # the distinct values from which a column counts as continuous
_CLUMPED_COLUMNS = 8  # the most continuous columns in which clumps are sought
_CLUMP_PROBES = 200  # rows whose neighbours show whether there are clumps
_CLUMP_NEIGHBOURS = 30  # the most rows in a clump
_CLUMP_GAP = 2.5  # the ratio of the first distance beyond a clump to the last one within it

# These are judgements.
_MIN_CLUMPED_COLUMNS = 3  # In one or two columns, large gaps are common.
_JITTER = 1e-6  # in standard deviations: the noise that breaks ties between rows
_SAME_POINT = 1e-4  # the distance within which rows differ only by that noise


@dataclass(frozen=True)
class Guess:
    """A guess at which of the sample's rows belong to one subject."""

    columns: list[int]  # the features that show it; none for a key that is no feature
    sign: Literal["key", "values", "clumps"]  # as ``Sign`` in dependence.py explains
    subjects: Array  # (rows,): the code of each row's subject
    name: Hashable = None  # of a key that is no feature


def guesses(trial: Trial) -> Iterator[Guess]:
    """Yields the guesses under which a subject's labels are clearly alike, the plainest first."""
    features = trial.sample.features
    labels = class_indicators(trial.sample.rows.y)
    ordered = np.sort(features.x, axis=0)
    n_values = 1 + (np.diff(ordered, axis=0) > 0).sum(axis=0)
    n_values[list(features.terms)] = 0  # The length of a text names no subject.
    most_values = (1 - MIN_REPEATED / 2) * len(ordered)  # if the repeated rows come in pairs
    repeating = np.flatnonzero((n_values > 0) & (n_values <= most_values))
    most_values_first = repeating[np.argsort(-n_values[repeating], kind="stable")]

    traits = most_values_first[n_values[most_values_first] >= MIN_VALUES]
    if trait := _repeated_trait(trial, traits, labels):
        yield trait
    together = _repeating_together(trial, most_values_first[:_COMBINED_COLUMNS])
    continuous = np.flatnonzero((n_values >= _CONTINUOUS_VALUES) & ~features.is_nominal)
    for guess in (together, _clumps(trial, continuous[:_CLUMPED_COLUMNS])):
        if guess and _has_subjects_shape(trial, guess.subjects, guess.columns):
            found = likeness_of_labels(without_spikes(guess.subjects), labels)
            if found.pvalue <= CLEAR_PVALUE:
                yield guess


def key_among_features(trial: Trial, feature: int) -> Guess:
    """The guess that this feature is a key."""
    return Guess([feature], "key", _codes(trial, feature))


def _repeated_trait(trial: Trial, candidates: Array, labels: Array) -> Guess | None:
    """The guess that subjects share a trait: the candidate whose values explain most of the label.

    The class shares must jump between its values. ``labels`` is from ``class_indicators``. Levels
    and whole numbers are left to the search for keys, which can tell those from categories.
    """
    explained = {}
    for feature in candidates.tolist():
        is_date = feature in trial.sample.dates
        if not (is_date or (trial.sample.features.x[:, feature] % 1 > 0).any()):
            continue
        codes = _codes(trial, feature)
        found = likeness_of_labels(without_spikes(codes), labels)
        if found.jumps_clearly() and _has_subjects_shape(trial, codes, [feature]):
            explained[feature] = found.explained
    if not explained:
        return None
    subjects = _codes(trial, max(explained, key=explained.__getitem__))
    equivalent = [j for j in candidates.tolist() if _same_subjects(subjects, _codes(trial, j))]
    return Guess(sorted(equivalent), "values", subjects)


def _codes(trial: Trial, feature: int) -> Array:
    """(rows,) codes of a feature's values, in their order. Each missing cell gets its own code.

    Later tests compare the labels of neighbouring codes. Levels have no order, so they are numbered
    at random, lest the order in which they were met should pass for a trend in the label.
    """
    features = trial.sample.features
    column = features.x[:, feature]
    if features.is_nominal[feature]:
        renamed = trial.rng().permutation(int(column.max()) + 1)[column.astype(int)]
        column = np.where(column < 0, np.nan, renamed)
    return np.unique(column, return_inverse=True, equal_nan=False)[1]


def _same_subjects(first: Array, second: Array) -> bool:
    """Whether two (rows,) arrays of codes put nearly the same pairs of rows together."""
    shared = _n_matching_pairs(first * len(first) + second)
    return shared >= _MIN_AGREEMENT * max(_n_matching_pairs(first), _n_matching_pairs(second))


def _repeats_enough(codes: Array) -> bool:
    """Whether there are enough values to be subjects, and enough rows that share one."""
    sizes = np.bincount(codes)[codes]
    has_enough = effective_number(codes) >= MIN_VALUES
    return bool(has_enough and (sizes > 1).mean() >= MIN_REPEATED)


def _has_subjects_shape(trial: Trial, codes: Array, columns: list[int]) -> bool:
    """Whether (rows,) ``codes``, made from these features, look like subjects and not categories.

    Enough of them must repeat, and either each has few rows or other features follow them.
    """
    if not _repeats_enough(codes):
        return False
    sizes = np.bincount(codes)[codes]
    return (
        bool(np.median(sizes) <= FEW_ROWS)
        or _n_explained_features(trial, codes, columns) >= MIN_ALIKE_FEATURES
    )


def _n_explained_features(trial: Trial, codes: Array, columns: list[int]) -> int:
    """Counts the features outside ``columns`` whose variance the subjects explain a good share of.

    That share is the correlation ratio (eta squared), after the class means are taken out.
    """
    design = trial.design
    y = trial.sample.rows.y
    explained_features = set()
    for column in np.flatnonzero(~np.isin(design.owner, columns))[:_MAX_EXPLAINED_COLUMNS]:
        values = design.scores[:, column]
        values = values - (np.bincount(y, values) / np.bincount(y))[y]
        explained = (np.bincount(codes, values) ** 2 / np.bincount(codes)).sum()
        if explained > _MIN_EXPLAINED_VARIANCE * (values @ values) + 1e-6:
            explained_features.add(design.owner[column])
    return len(explained_features)


def _repeating_together(trial: Trial, candidates: Array) -> Guess | None:
    """The guess that rows which agree on several of the ``candidates`` belong to one subject.

    It starts from the two features that agree together most often beyond chance. More are added
    until the rows that agree on all of them also agree on a further one, as a subject's rows do.
    Returns None if the repeats run out first.
    """
    codes = {int(j): _codes(trial, j) for j in candidates}
    n_rows = len(trial.sample.rows)
    # For each feature, the chance that two rows agree on it.
    chance = {j: _n_matching_pairs(column) / (n_rows * (n_rows - 1)) for j, column in codes.items()}

    def agreement(subjects: Array, n_matching_pairs: int, j: int) -> float:
        """How often a subject's rows agree on feature j: 0 if by chance, and 1 if always."""
        shared = _n_matching_pairs(subjects * n_rows + codes[j]) / max(n_matching_pairs, 1)
        return (shared - chance[j]) / (1 - chance[j])

    def surprise(pair: tuple[int, int]) -> float:
        """Roughly a z-score of the pairs of rows that agree on both features.

        The rows are added to the variance, so that a few pairs where none is expected do not win.
        """
        expected = chance[pair[0]] * chance[pair[1]] * n_rows * (n_rows - 1)
        observed = _n_matching_pairs(codes[pair[0]] * n_rows + codes[pair[1]])
        return float((observed - expected) / np.sqrt(expected + n_rows))

    # The columns with the most values tell subjects apart soonest, and half of them keeps the
    # pairs to try few.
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
        # Ordered pairs over rows is the number of other rows that a row's subject has, on average.
        if n_matching_pairs < MIN_REPEATED * n_rows:
            return None
        others = {j: agreement(subjects, n_matching_pairs, j) for j in codes if j not in chosen}
        determined = [j for j in others if others[j] >= _MIN_AGREEMENT]
        if determined and n_matching_pairs <= FEW_ROWS * n_rows:
            # If every column agrees, the rows are plain repeats.
            if len(chosen) + len(determined) == len(trial.sample.names):
                return None
            return Guess(sorted(chosen + determined), "values", subjects)
        following = determined or sorted(others, key=lambda j: -others[j])[:1]
    return None


def _n_matching_pairs(codes: Array) -> int:
    """The number of ordered pairs of rows that share a code."""
    sizes = np.unique(codes, return_counts=True)[1]
    return int(sizes @ (sizes - 1))


def _clumps(trial: Trial, continuous: Array) -> Guess | None:
    """The guess that each tight clump of rows is a subject, as when one was measured several times.

    A row is in a clump if its few nearest neighbours in the ``continuous`` features are far nearer
    than the next. If most rows are, single-linkage clustering at a radius within that gap gives the
    subjects. Otherwise the result is None.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    design = trial.design
    rng = trial.rng()
    x = design.values[:, np.isin(design.owner, continuous)].astype(float)
    if len(continuous) < _MIN_CLUMPED_COLUMNS or len(x) <= _CLUMP_NEIGHBOURS:
        return None
    x += _JITTER * rng.standard_normal(x.shape)
    tree = KDTree(x)
    probes = rng.permutation(x)[:_CLUMP_PROBES]
    distances = tree.query(probes, _CLUMP_NEIGHBOURS + 1)[0][:, 1:]  # The nearest is the probe.
    gaps = np.where(distances[:, :-1] > _SAME_POINT, distances[:, 1:] / distances[:, :-1], 1)
    clumped = np.flatnonzero(gaps.max(axis=1) >= _CLUMP_GAP)
    if len(clumped) < len(distances) / 2:
        return None
    inside = distances[clumped, gaps[clumped].argmax(axis=1)]  # the last before the widest gap
    radius = np.median(inside) * np.sqrt(_CLUMP_GAP)
    nearest = tree.query(x, _CLUMP_NEIGHBOURS, distance_upper_bound=radius)[1].astype(np.int32)
    row, rank = np.nonzero(nearest < len(x))  # scipy gives len(x) where there is no neighbour.
    edges = (row.astype(np.int32), nearest[row, rank])
    graph = coo_array((np.ones(len(row)), edges), shape=(len(x), len(x)))
    return Guess(continuous.tolist(), "clumps", connected_components(graph, directed=False)[1])
