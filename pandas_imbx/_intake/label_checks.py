"""Notices where the classes or their sizes may not be what they seem, and says what to do.

Nothing here changes the data. Each check returns *notes*, sentences that the user gets as warnings.
A *stray* is a label that looks like no class: a total, a repeated header or a missing value. A
*table of counts* has a row for each combination of categories and class, and a column that counts
its cases.
"""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import counted, listing, quote
from pandas_imbx._intake.cells import as_number, is_sentinel_like, kind_of
from pandas_imbx._intake.classes import Classes
from pandas_imbx._intake.dtypes import factorize, usual
from pandas_imbx._intake.spellings import spelling_of
from pandas_imbx._numerics import Array

# The numbers in this file are judgements.

# For labels.
_STRAY_SHARE = 0.02  # A class is rare if it has at most this share of the cases, or only one.
# These can be true classes, so they are strays only when they are rare.
_MAYBE_STRAY = ("total", "subtotal", "grand total", "sum", "none", "nil")
_MIN_BESIDE_A_HEADER = 3  # rows in every other class, for a label of one row to be a header

# For weights.
_HEAVY_SHARE = 0.1  # A row with this share of its class can move the class's recall by as much.
_FEW_EFFECTIVE_ROWS = 100  # Under so many rows, an interval for kappa is typically 0.2 wide.
_FAR_FROM_EVEN = 5  # Either figure must also be so many times worse than equal weights would give.

# For tables of counts.
MAX_ROWS_OF_COUNTS = 5_000  # A frame with more rows is not examined,
MAX_COLUMNS_OF_COUNTS = 10  # nor is one with more columns.
_MIN_ROWS = 4  # those of a two-by-two table
_MIN_DIFFERENT_COUNTS = 3  # A column with fewer values is more likely a flag.
# A column with more levels is more likely a key of subjects that were measured in pairs.
_MAX_LEVELS = 60
# The share of a full table's rows that must be there, since value_counts leaves out the empty ones.
_FILLED = 0.8
_LIKE_SIZES = 0.8  # the least mean size of the classes in such a table, as a share of the largest
_CLASSES_MET = 0.8  # the least share of the classes with which a factor's average level occurs
_KEPT_ROWS = 0.8  # the least share of its numbers that a saved index still has after a filter
# A column that correlates this well with the counts' shares holds those shares. It allows for
# rounding to whole percentages.
_SAME_SHARES = 0.98


def label_notes(
    classes: Classes, n_unlabelled: int, target_name: object, class_of: dict[Any, Any]
) -> list[str]:
    """Writes notes on unlabelled rows, merged spellings, strays, and a header read as a row.

    ``class_of`` maps every spelling of a label to its class, in order of first occurrence.
    """
    in_file = list(dict.fromkeys(class_of.values()))
    notes = []
    if n_unlabelled:
        notes.append(
            f"Dropped {counted(n_unlabelled, 'row')} with a missing or blank label. "
            "To count them as a class, fill in the label."
        )
    if respelt := [label for label, its_class in class_of.items() if label != its_class]:
        named = listing(respelt, lambda label: f"{quote(label)} as {quote(class_of[label])}")
        notes.append(
            f"Read the label {named}. If these are different classes, convert the target with "
            ".astype('category')."
        )
    if strays := _strays(classes, target_name):
        notes.append(
            f"Counted {listing(strays)} as a class, though it looks like a total, a repeated "
            "header or a missing label. If so, drop its rows: it moves every figure."
        )
    if headers := [label for label in _headers(classes, in_file) if label not in strays]:
        notes.append(
            f"Counted {listing(headers)} as a class, though it occurs only once, at the very top. "
            "If that row is the file's header, read the file again with skiprows= or header=: it "
            "moves every figure."
        )
    return notes


def _headers(classes: Classes, in_file: list[Any]) -> list[Any]:
    """Finds words that open the target and never return, where every other class is common.

    ``in_file`` has the labels in the order in which they first occur.
    """
    sizes = dict(zip(classes.labels, classes.counts, strict=True))
    leading = list(takewhile(lambda label: sizes[label] == 1 and isinstance(label, str), in_file))
    others = [sizes[label] for label in in_file[len(leading) :]]
    if len(others) < 2 or min(others) < _MIN_BESIDE_A_HEADER:
        return []
    return [label for label in leading if as_number(spelling_of(label)) is None]


def weight_notes(classes: Classes) -> list[str]:
    """Writes notes on classes whose weight sits in one row, or in a few. Without weights, none.

    The second is judged by Kish's effective sample size.
    """
    heavy, thin = [], []
    for label, weighing, n_rows, n_effective in zip(
        classes.labels, classes.weighings, classes.counts, classes.effective_sizes(), strict=False
    ):
        share = weighing.heaviest / weighing.total
        if share >= max(_HEAVY_SHARE, _FAR_FROM_EVEN / n_rows):
            heavy.append(f"{share:.0%} of the weight of class {quote(label)}")
        elif n_effective < min(_FEW_EFFECTIVE_ROWS, n_rows / _FAR_FROM_EVEN):
            thin.append(f"the {n_rows:,} rows of class {quote(label)} count as {n_effective:.0f}")
    findings = []
    if heavy:
        findings.append(f"One very heavy row holds {listing(heavy, str)}.")
    if thin:
        findings.append(f"Most of the weight sits in a few rows: {listing(thin, str)}.")
    remedy = "The figures then turn on a few rows. Check the weights, or cap them with .clip()."
    return [f"{finding} {remedy}" for finding in findings]


def _strays(classes: Classes, target_name: object) -> list[Any]:
    """Finds the labels that look like a total, a repeated header or a missing value.

    Of only two classes, neither is a stray. "None", as Python prints it, is one however common it
    is, but "none" only if it is rare.
    """
    if len(classes) == 2:
        return []
    few = max(1, _STRAY_SHARE * classes.counts.sum())
    spellings = [spelling_of(label) for label in classes.labels]
    numbers = [number for number in map(as_number, spellings) if number is not None]
    strays = []
    for label, spelling, size in zip(classes.labels, spellings, classes.counts, strict=True):
        if (number := as_number(spelling)) is not None:
            is_stray = _is_sentinel(number, numbers, size <= few)
        elif spelling in (*_MAYBE_STRAY, spelling_of(target_name)) and label != "None":
            is_stray = size <= few
        else:
            is_stray = kind_of(spelling) == "placeholder"
        if is_stray:
            strays.append(label)
    return strays


def _is_sentinel(number: float, numbers: list[float], is_rare: bool) -> bool:
    """Whether a numeric label looks like a code for "missing", among all the numeric labels.

    It does if it is the only negative one, or if it is all nines and far larger than the others.
    """
    others = [other for other in numbers if other != number]
    if not others:  # It is the only number among words.
        return is_sentinel_like(number)
    if number < 0 <= min(others):
        return is_rare or number != -max(others)  # -1, 0 and 1 make a scale.
    return is_sentinel_like(number) and abs(number) > 2 * max(map(abs, others))


@dataclass(frozen=True)
class SmallFrame:
    """The labelled rows of a frame that is small enough to be a table of counts."""

    frame: pd.DataFrame
    labels: list[Any]  # one for each row

    @staticmethod
    def joined(first: "SmallFrame | None", later: "SmallFrame | None") -> "SmallFrame | None":
        """Joins two parts of a frame, or returns None if either, or the whole, is too large."""
        if first is None or later is None or len(first.labels + later.labels) > MAX_ROWS_OF_COUNTS:
            return None
        frames = [small.frame for small in (first, later) if small.labels] or [first.frame]
        return SmallFrame(pd.concat(frames), first.labels + later.labels)


def count_table_notes(small: SmallFrame | None, classes: Classes) -> list[str]:
    """Writes a note if the frame looks like a table of counts that was passed without ``counts=``.

    Its classes would then seem balanced, whatever they are. ``small`` is None for a frame that is
    too large to be one, or has weights or counts already.
    """
    counts = classes.counts
    if small is None or len(counts) < 2 or counts.sum() < _MIN_ROWS:
        return []
    if counts.mean() < _LIKE_SIZES * counts.max():
        return []
    columns: dict[Any, pd.Series] = dict(enumerate(usual(c) for _, c in small.frame.items()))
    if not any(map(_could_count, columns.values())):
        return []

    # Code every column, and drop those that say nothing of what a row counts.
    y = classes.codes(small.labels)
    try:
        codes = pd.DataFrame({j: factorize(column)[0] for j, column in columns.items()})
    except (TypeError, NotImplementedError):  # A column holds lists.
        return []
    codes = codes.loc[:, codes.groupby(y).nunique().max() > 1]  # without the target itself
    codes = codes.drop(columns=[j for j in codes if _is_row_number(columns[j])])
    n_values = codes.nunique()
    is_category = {j: _meets_every_class(level_codes, y) for j, level_codes in codes.items()}

    # Try each column as the counts. The others, less any shares of those counts, are then factors,
    # and each combination of their levels must have one row in nearly every class.
    for j in n_values.index[n_values >= _MIN_DIFFERENT_COUNTS]:
        if not _could_count(columns[j]):
            continue
        factors = codes.drop(columns=j)
        groupings = [np.zeros(len(y)), y, *(factors[k] for k in factors if is_category[k])]
        shares = [k for k in factors if _is_share(columns[k], columns[j], groupings)]
        factors = factors.drop(columns=shares)
        if factors.empty or factors.nunique().max() > _MAX_LEVELS:
            continue
        is_filled = len(factors) >= _FILLED * len(classes) * len(factors.drop_duplicates())
        if is_filled and not factors.assign(y=y).duplicated().any():
            name = quote(columns[j].name)
            return [
                f"This looks like a table of counts: each combination of the categories has one "
                f"row for each class, beside the whole numbers in {name}. Taken row by row, its "
                f"classes seem balanced. If {name} counts cases, pass counts={name}."
            ]
    return []


def _is_row_number(column: pd.Series) -> bool:
    """Whether a column looks like a saved index, even one that was sorted or has lost some rows."""
    if not (_could_count(column) and column.is_unique):
        return False
    return str(column.name).startswith("Unnamed: ") or bool(
        column.max() < len(column) / _KEPT_ROWS + 1
    )


def _meets_every_class(codes: pd.Series, y: Array) -> bool:
    """Whether a column's average level occurs with nearly every class. Both are (rows,) codes."""
    return bool(pd.Series(y).groupby(codes).nunique().mean() >= _CLASSES_MET * (y.max() + 1))


def _is_share(column: pd.Series, counts: pd.Series, groupings: list[Any]) -> bool:
    """Whether ``column`` holds ``counts`` as shares of some total, such as percentages of a class.

    ``groupings`` has the (rows,) codes within which a total may be taken: a constant for the whole
    table, then the classes, and then each category. All the categories together are tried too.
    """
    values = pd.to_numeric(column.astype(str).str.rstrip(" %"), errors="coerce").to_numpy(float)
    if not np.isfinite(values).all() or np.ptp(values) == 0:
        return False
    cases = pd.Series(counts.to_numpy(float))
    whole_table, _, *categories = groupings
    for by in [*groupings, categories or whole_table]:
        shares = (cases / cases.groupby(by).transform("sum")).fillna(0).to_numpy()
        if np.ptp(shares) and np.corrcoef(shares, values)[0, 1] >= _SAME_SHARES:
            return True
    return False


def _could_count(column: pd.Series) -> bool:
    """Whether every cell is a whole number of 0 or more, in a numeric dtype."""
    if column.dtype.kind not in "iuf":
        return False
    values = column.to_numpy(float, na_value=np.nan)
    return bool((np.isfinite(values) & (values >= 0) & (values == np.floor(values))).all())
