"""Tells rows that were copied from rows that are equal by chance."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pandas_imbx._numerics import Array, batches
from pandas_imbx._sample.rows import Features

_MAX_DISCRETE_VALUES = 20
_MIN_TERMS_IN_A_UNIQUE_TEXT = 15  # eight words or marks, and their seven pairs
# A repeat is a copy if a row expects fewer chance duplicates than this.
_MAX_EXPECTED_DUPLICATES = 1e-3
_NATURAL_FROM_EXPECTED = 0.5  # Rows that expect more are not copies, however many repeat.
_MAX_EXPECTED_IF_DISCRETE = 1e-6
# Set on NASA's software-defect table kc1, whose small modules repeat.
_MIN_LABEL_CONFLICTS, _MIN_CONFLICT_SHARE = 3, 0.05  # rows; a share of the repeated rows
_MAX_NATURAL = 0.25  # of a class's distinct rows; oversampling and joins repeat more
# Two texts are one if they share this much of their distinctive terms, and as many as six words
# have pairs.
_SHARED_TERMS, _MIN_SHARED, _COMPARED_TERMS, _MAX_IN_A_FAMILY = 0.55, 5, 64, 50
_NOTABLE_SHARE = 0.05  # of a class
# A class has too many repeats beyond this times chance, plus this.
_EXCESS_FACTOR, _EXCESS_ROWS = 3, 5


@dataclass(frozen=True)
class Repeats:
    copies: Array  # for each row, the first of its copies, which may be itself
    natural_duplicates: Array  # the same for ordinary rows that happen to be equal
    is_unlikely: Array  # a later repeat of an all-discrete row that chance hardly explains
    # A repeat that no correlation among the columns explains, and whose rows share one label.
    is_unmistakable: Array


def find_repeats(features: Features, y: Array) -> Repeats:
    """Which rows are copies.

    The chance that another row equals a given one is taken as the product over columns of the
    chance of its value. That is too small when columns are correlated, as discrete ones often are,
    so only a continuous value can make a repeat a copy. Zero cannot: rows share it for a reason.
    """
    x, is_nominal = _with_fingerprints(features)
    n = len(features)
    first, which, times = _distinct_rows(x)
    if len(first) == n:
        return Repeats(np.arange(n), np.arange(n), np.zeros(n, bool), np.zeros(n, bool))

    distinct = x[first]
    continuous = np.zeros(x.shape[1], bool)
    duplicates = np.full(len(first), float(n))
    has_own_value = np.zeros(len(first), bool)
    for j, column in enumerate(distinct.T):
        values, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        values = values[~np.isnan(values)]
        continuous[j] = not is_nominal[j] and len(values) > _MAX_DISCRETE_VALUES
        if continuous[j]:
            duplicates *= np.maximum((counts - 1) / len(first), _grid_chance(values))[codes]
            has_own_value |= counts[codes] == 1
        else:
            duplicates *= (counts / len(first))[codes]
    has_continuous = (np.abs(distinct[:, continuous]) > 0).any(axis=1)
    is_copy = has_continuous & (duplicates < _MAX_EXPECTED_DUPLICATES) & (times > 1)
    # Where no one repeat rules out chance, their number in a class still can.
    seldom = has_continuous & (duplicates < _NATURAL_FROM_EXPECTED)
    observed, expected = (np.bincount(y[first], seldom * part) for part in (times > 1, duplicates))
    if (observed > _EXCESS_FACTOR * expected + _EXCESS_ROWS).any():
        is_copy = seldom & (times > 1)
    if is_copy.any() and not is_notable(is_copy[which], y):
        # A few repeats may well be chance among correlated columns. They are, it seems, where
        # rows that differ elsewhere have the very same continuous values.
        _, alike, n_alike = _distinct_rows(distinct[:, continuous])
        is_copy &= n_alike[alike] == 1
    is_natural = is_copy & _are_natural(is_copy & ~has_own_value, which, y)
    is_copy &= ~is_natural
    unlikely = ~has_continuous & (duplicates < _MAX_EXPECTED_IF_DISCRETE) & (times > 1)
    has_two_labels = np.bincount(which, y != y[first][which]) > 0
    is_unmistakable = (has_own_value | (duplicates < _MAX_EXPECTED_IF_DISCRETE)) & ~has_two_labels
    is_later = first[which] != np.arange(n)
    return Repeats(
        copies=np.where(is_copy[which], first[which], np.arange(n)),
        natural_duplicates=np.where(is_natural[which], first[which], np.arange(n)),
        is_unlikely=unlikely[which] & is_later,
        is_unmistakable=is_unmistakable[which],
    )


def of_counted_cases(repeats: Repeats, y: Array) -> Repeats:
    """The cases of one row are separate, unless they have a record's own values and one label.

    Cases that were really counted by their features often differ in their class.
    """
    each = np.arange(len(y))
    is_mixed = np.isin(repeats.copies, repeats.copies[y != y[repeats.copies]])
    are_cells = is_mixed[y == np.bincount(y).argmin()].mean() >= _MIN_CONFLICT_SHARE
    return Repeats(
        copies=each if are_cells else repeats.copies,
        natural_duplicates=each,
        is_unlikely=np.zeros(len(y), bool),
        is_unmistakable=repeats.is_unmistakable,
    )


def _with_fingerprints(features: Features) -> tuple[Array, Array]:
    """A text counts as a level. A long one hardly repeats by chance, so it is continuous too."""
    columns = [features.x]
    is_nominal = list(features.is_nominal)
    for feature, counts in features.terms.items():
        fingerprint = counts @ np.random.default_rng(0).random(counts.shape[1])
        is_long = features.x[:, feature] >= _MIN_TERMS_IN_A_UNIQUE_TEXT
        columns += [fingerprint, fingerprint * is_long]
        is_nominal += [True, False]
    return np.column_stack(columns) if features.terms else features.x, np.array(is_nominal)


def _are_natural(suspects: Array, which: Array, y: Array) -> Array:
    """The distinct rows whose repeats are many cases that look the same, and not copies of one.

    Copying never changes a label, so repeats that disagree on it arose by themselves. ``suspects``
    are repeats made only of values that other rows have too, which are judged together.
    """
    counts = np.zeros((len(suspects), y.max() + 1), np.intp)
    np.add.at(counts, (which, y), 1)
    dissent = counts.sum(axis=1) - counts.max(axis=1)
    is_natural = dissent >= _MIN_LABEL_CONFLICTS
    are_visits_of_subjects = counts[is_natural].sum() > _MAX_NATURAL * len(y)
    if are_visits_of_subjects:
        is_natural[:] = False
    repeated_share = (counts > 1).sum(axis=0) / np.maximum((counts > 0).sum(axis=0), 1)
    is_disputed = (dissent[suspects] > 0).sum() >= max(
        _MIN_LABEL_CONFLICTS, _MIN_CONFLICT_SHARE * suspects.sum()
    )
    if is_disputed and repeated_share.max() < _MAX_NATURAL:
        is_natural |= suspects
    return np.asarray(is_natural)


def is_notable(repeated: Array, y: Array) -> bool:
    """Whether repeated rows are a large enough share of some class to move an estimate."""
    return bool((np.bincount(y, repeated) > _NOTABLE_SHARE * np.bincount(y)).any())


def _distinct_rows(x: Array) -> tuple[Array, Array, Array]:
    packed = np.add(x, 0.0, order="C")  # Adding zero gives -0.0 the bytes of 0.0.
    as_bytes = packed.view(np.dtype((np.void, packed.shape[1] * packed.itemsize))).ravel()
    return np.unique(as_bytes, return_index=True, return_inverse=True, return_counts=True)[1:]


def _grid_chance(values: Array) -> float:
    """Roughly the chance of hitting one given value of a rounded column; 0 if it is not rounded."""
    steps = np.sort(np.diff(values))
    if steps[1] > steps[0] * 1.001:
        return 0.0
    return float(steps[0] / (values[3 * len(values) // 4] - values[len(values) // 4]) / 2)


def families_of_text(counts: Any) -> Array:
    """The same code for rows with nearly the same text, as when only a ticket number differs.

    Such rows share most of their distinctive terms, which are those that few rows have. A text
    that comes back more often than that is a category, and will come back in use too.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    has = (counts > 0).astype(np.int32)
    n_rows = np.bincount(has.indices, minlength=has.shape[1])
    has = has[:, np.flatnonzero((n_rows > 0) & (n_rows <= _MAX_IN_A_FAMILY))]
    # Terms are in the order of their hashes, so a row's first ones are a fair sample of them.
    has.sort_indices()
    ranks = np.arange(has.nnz) - np.repeat(has.indptr[:-1], np.diff(has.indptr))
    has.data[ranks >= _COMPARED_TERMS] = 0
    has.eliminate_zeros()
    sizes = np.diff(has.indptr)
    by_term = has.T.tocsr()
    edges = []
    for rows in batches(len(sizes), _COMPARED_TERMS * _MAX_IN_A_FAMILY):
        shared = (has[rows] @ by_term).tocoo()
        pairs = np.array([shared.row + rows.start, shared.col], np.int32)
        needed = np.maximum(_SHARED_TERMS * sizes[pairs].max(axis=0, initial=0), _MIN_SHARED)
        edges.append(pairs[:, shared.data >= needed])
    first, second = np.hstack(edges)
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(len(sizes),) * 2)
    families = connected_components(graph, directed=False)[1]
    return np.where(np.bincount(families)[families] <= _MAX_IN_A_FAMILY, families, -1)
