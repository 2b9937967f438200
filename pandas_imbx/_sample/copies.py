"""Tells rows that were copied from rows that are equal by chance.

Copies must stay on one side of each split, or a learner would be scored on rows that it has seen.

- A *repeat* is a row whose features all equal those of another row.
- A *copy* is a repeat that chance does not explain, as after oversampling or a join.
- A *natural duplicate* looks like a copy, but the labels show it to be a separate case.
- A *family* is a set of rows whose free text is nearly the same.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pandas_imbx._numerics import Array, batches
from pandas_imbx._sample.rows import Features

# These limits are judgements, unless they name a source.
_MAX_DISCRETE_VALUES = 20  # A numeric column with more distinct values is continuous.
_MIN_TERMS_IN_A_UNIQUE_TEXT = 15  # eight words or marks, and their seven pairs
_STEP_TOLERANCE = 1.001  # Two gaps between values are equal if their ratio is at most this.
_NOTABLE_SHARE = 0.05  # of a class's rows; fewer repeats hardly move an estimate

# Limits on the number of duplicates that a row expects by chance.
_MAX_EXPECTED_DUPLICATES = 1e-3  # Under this, a repeat with a continuous value is a copy.
_MAX_EXPECTED_IF_MANY = 0.5  # the same, if a class has too many such repeats
_MAX_EXPECTED_IF_DISCRETE = 1e-6  # stricter, to allow for correlated columns

# A class has too many repeats if they exceed a multiple of the expected number, plus a margin.
_EXCESS_FACTOR = 3  # the multiple
_EXCESS_ROWS = 5  # the margin, in distinct rows

# Repeats are natural if enough of them disagree on the label. The first two limits were set on
# NASA's software-defect table kc1, whose small modules repeat.
_MIN_LABEL_CONFLICTS = 3  # rows
_MIN_CONFLICT_SHARE = 0.05  # of the repeated rows
_MAX_NATURAL = 0.25  # of a class's distinct rows, or all rows; oversampling and joins repeat more

# Two texts are of one family if they share enough of their distinctive terms.
_SHARED_TERMS = 0.55  # of the compared terms of the text that has more
_MIN_SHARED = 5  # terms; as many as six words have pairs
_COMPARED_TERMS = 64  # the most that are compared of one text
_MAX_IN_A_FAMILY = 50  # rows; a term that more rows have is not distinctive


@dataclass(frozen=True)
class Repeats:
    """Which rows repeat others, and of what kind each repeat is. Each array is (rows,)."""

    copies: Array  # the index of the first of the row's copies, which may be its own index
    natural_duplicates: Array  # the same for separate cases that happen to be equal
    is_unlikely: Array  # a later repeat of an all-discrete row that chance hardly explains
    # Whether no correlation among the columns would explain a repeat of this row, and all the rows
    # that equal it share one label. It means something only for a row that does repeat.
    is_unmistakable: Array


def find_repeats(features: Features, y: Array) -> Repeats:
    """Find the rows that repeat others, and judge which of them are copies.

    The chance that another row equals a given one is taken as the product over columns of the
    chance of its value, as if the columns were independent. That is too small when columns are
    correlated, as discrete ones often are, so only a continuous value can make a repeat a copy.
    Zero cannot: rows share it for a reason. ``y`` holds the (rows,) class codes.
    """
    x, is_nominal = _with_fingerprints(features)
    n = len(features)
    first, which, times = _distinct_rows(x)
    if len(first) == n:
        return Repeats(
            copies=np.arange(n),
            natural_duplicates=np.arange(n),
            is_unlikely=np.zeros(n, bool),
            is_unmistakable=np.zeros(n, bool),
        )

    # From here on there is one entry for each distinct row, until ``which`` maps them back.
    distinct = x[first]
    is_repeated = times > 1
    continuous = np.zeros(x.shape[1], bool)
    duplicates = np.full(len(first), float(n))  # expected by chance
    has_unique_value = np.zeros(len(first), bool)  # a continuous one, in no other distinct row
    for j, column in enumerate(distinct.T):
        values, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        values = values[~np.isnan(values)]
        continuous[j] = not is_nominal[j] and len(values) > _MAX_DISCRETE_VALUES
        if continuous[j]:
            # The row's own value is no evidence that the value recurs, so it is left out. In a
            # discrete column it stays in, which errs towards chance.
            duplicates *= np.maximum((counts - 1) / len(first), _grid_chance(values))[codes]
            has_unique_value |= counts[codes] == 1
        else:
            duplicates *= (counts / len(first))[codes]
    has_continuous = (np.abs(distinct[:, continuous]) > 0).any(axis=1)
    is_copy = has_continuous & (duplicates < _MAX_EXPECTED_DUPLICATES) & is_repeated

    # Where no one repeat rules out chance, their number in a class still can.
    seldom_repeats = has_continuous & (duplicates < _MAX_EXPECTED_IF_MANY)
    observed = np.bincount(y[first], seldom_repeats * is_repeated)
    expected = np.bincount(y[first], seldom_repeats * duplicates)
    if (observed > _EXCESS_FACTOR * expected + _EXCESS_ROWS).any():
        is_copy = seldom_repeats & is_repeated
    if is_copy.any() and not is_notable(is_copy[which], y):
        # A few repeats may well be chance among correlated columns. They are taken for that if a
        # row that differs elsewhere has the very same continuous values.
        _, alike, n_alike = _distinct_rows(distinct[:, continuous])
        is_copy &= n_alike[alike] == 1
    # Separate cases hardly share a value that no other row has, so such repeats are not suspects.
    is_natural = is_copy & _are_natural(is_copy & ~has_unique_value, which, y)
    is_copy &= ~is_natural

    is_beyond_chance = duplicates < _MAX_EXPECTED_IF_DISCRETE
    unlikely = ~has_continuous & is_beyond_chance & is_repeated
    has_two_labels = np.bincount(which, y != y[first][which]) > 0
    is_unmistakable = (has_unique_value | is_beyond_chance) & ~has_two_labels
    is_later = first[which] != np.arange(n)
    return Repeats(
        copies=np.where(is_copy[which], first[which], np.arange(n)),
        natural_duplicates=np.where(is_natural[which], first[which], np.arange(n)),
        is_unlikely=unlikely[which] & is_later,
        is_unmistakable=is_unmistakable[which],
    )


def of_counted_cases(repeats: Repeats, y: Array) -> Repeats:
    """Judge the repeats again for a table with ``counts=``, whose rows each stand for many cases.

    Such a table may count separate cases by their features, or merely count the copies of each
    record. Separate cases with the same features often differ in their class. So if enough of the
    rarest class's rows have a supposed copy in another class, no row is taken for a copy.
    """
    each = np.arange(len(y))
    is_mixed = np.isin(repeats.copies, repeats.copies[y != y[repeats.copies]])
    is_rarest = y == np.bincount(y).argmin()
    are_separate_cases = is_mixed[is_rarest].mean() >= _MIN_CONFLICT_SHARE
    return Repeats(
        copies=each if are_separate_cases else repeats.copies,
        natural_duplicates=each,
        is_unlikely=np.zeros(len(y), bool),
        is_unmistakable=repeats.is_unmistakable,
    )


def _with_fingerprints(features: Features) -> tuple[Array, Array]:
    """Return (rows, columns) numbers by which to compare rows, and which columns are nominal.

    Each text feature adds a fingerprint: a random projection of its term counts, which counts as a
    level. A long text hardly repeats by chance, so its fingerprint is a continuous value too.
    """
    columns = [features.x]
    is_nominal = list(features.is_nominal)
    for feature, counts in features.terms.items():
        fingerprint = counts @ np.random.default_rng(0).random(counts.shape[1])
        is_long = features.x[:, feature] >= _MIN_TERMS_IN_A_UNIQUE_TEXT
        columns += [fingerprint, fingerprint * is_long]
        is_nominal += [True, False]
    return np.column_stack(columns) if features.terms else features.x, np.array(is_nominal)


def _are_natural(suspects: Array, which: Array, y: Array) -> Array:
    """Mark the distinct rows whose repeats are separate cases that look the same, and not copies.

    Copying never changes a label, so repeats that disagree on it arose by themselves.

    Parameters
    ----------
    suspects : (distinct rows,) of bool
        The seeming copies that are made only of values that other rows have too. They are judged
        together: if enough of them disagree on the label, all are natural.
    which : (rows,)
        The distinct row that each row equals.
    y : (rows,)
        The class codes.
    """
    counts = np.zeros((len(suspects), y.max() + 1), np.intp)
    np.add.at(counts, (which, y), 1)
    dissent = counts.sum(axis=1) - counts.max(axis=1)  # repeats outside the commonest class
    is_natural = dissent >= _MIN_LABEL_CONFLICTS
    # If such rows fill much of the table, they are more likely subjects whose labels vary.
    are_visits_of_subjects = counts[is_natural].sum() > _MAX_NATURAL * len(y)
    if are_visits_of_subjects:
        is_natural[:] = False
    repeated_share = (counts > 1).sum(axis=0) / np.maximum((counts > 0).sum(axis=0), 1)
    conflicts_needed = max(_MIN_LABEL_CONFLICTS, _MIN_CONFLICT_SHARE * suspects.sum())
    is_disputed = (dissent[suspects] > 0).sum() >= conflicts_needed
    if is_disputed and repeated_share.max() < _MAX_NATURAL:
        is_natural |= suspects
    return np.asarray(is_natural)


def is_notable(repeated: Array, y: Array) -> bool:
    """Say whether the rows that a (rows,) mask marks fill enough of a class to move an estimate."""
    return bool((np.bincount(y, repeated) > _NOTABLE_SHARE * np.bincount(y)).any())


def _distinct_rows(x: Array) -> tuple[Array, Array, Array]:
    """Find the distinct rows of ``x`` by their bytes, so that NaN equals NaN.

    Returns the index at which each first occurs, the distinct row that each row equals, and the
    number of times that each occurs.
    """
    packed = np.add(x, 0.0, order="C")  # Adding zero gives -0.0 the bytes of 0.0.
    as_bytes = packed.view(np.dtype((np.void, packed.shape[1] * packed.itemsize))).ravel()
    return np.unique(as_bytes, return_index=True, return_inverse=True, return_counts=True)[1:]


def _grid_chance(values: Array) -> float:
    """Estimate the chance of hitting one given value of a rounded column; 0 if it is not rounded.

    ``values`` are the column's distinct values, sorted. It is taken as rounded if its two smallest
    gaps are equal. The chance is then that gap over twice the interquartile range.
    """
    steps = np.sort(np.diff(values))
    if steps[1] > steps[0] * _STEP_TOLERANCE:
        return 0.0
    interquartile_range = values[3 * len(values) // 4] - values[len(values) // 4]
    return float(steps[0] / interquartile_range / 2)


def families_of_text(counts: Any) -> Array:
    """Give one code to rows with nearly the same text, as when only a ticket number differs.

    ``counts`` is a sparse (rows, terms) matrix. Two rows are linked if they share most of their
    distinctive terms, which are those that few rows have. The families are the connected components
    of those links.

    Returns (rows,) codes, with -1 in a family of over ``_MAX_IN_A_FAMILY`` rows. A text that comes
    back so often is a category, and will come back in use too.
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
