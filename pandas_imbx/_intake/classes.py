"""Turns a target and its weights into classes, and refuses one that is not a set of classes.

A *label* is a value of the target, and a class's *code* is its position in ``Classes.labels``. A
*case* is one observation: a row is one case, or with ``counts=`` as many as it says. The file also
factorizes ``groups=``, and builds the indexes of tables by class and by *segment*, which is a
combination of values of the ``by=`` columns.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import DataError, ImbxError, listing, quote
from pandas_imbx._intake.cells import Lookup, is_fraction, subject_of, without_spaces
from pandas_imbx._intake.dtypes import Family, factorize, factorize_objects, family, label_index
from pandas_imbx._intake.find_forms import as_read
from pandas_imbx._intake.spellings import Spellings, commonest_spellings
from pandas_imbx._numerics import Array, effective_size

# These are judgements.
MAX_CLASSES = 1_000  # A target with more labels is refused.
_FIRST_ROWS = 20_000  # of a long target, which are checked before the rest is factorized
_MAX_CODED_CLASSES = 10  # Up to so many texts such as "1.1" and "1.2" are codes, not measurements.
_MANY_CLASSES = 10  # From so many on, classes must average two cases each.

# Squared weights must be summed in float64, with neither underflow nor overflow.
_LIGHTEST = 1e-100  # the least that the largest weight may be
_HEAVIEST = 1e100  # the most that it may be
_MAX_CASES = 2**53  # Up to here float64 counts exactly.


@dataclass(frozen=True)
class Weighing:
    """A summary of the weights of one class's rows."""

    total: float  # the sum of the weights
    squares: float  # the sum of their squares
    heaviest: float  # the largest of them

    def merge(self, later: "Weighing") -> "Weighing":
        """Combines the summaries of one class in two parts of a frame."""
        heaviest = max(self.heaviest, later.heaviest)
        return Weighing(self.total + later.total, self.squares + later.squares, heaviest)


@dataclass(frozen=True)
class Classes:
    """The labels that occur, sorted or in their category's own order, and the size of each."""

    labels: list[Any]
    counts: Array  # (classes,): the cases that were seen, which are rows or the sum of their counts
    totals: Array  # (classes,): the sums of the weights, scaled to add up to as much as the counts
    weighings: list[Weighing]  # one for each class; empty without weights
    is_ordered: bool  # whether the target is an ordered category

    def __len__(self) -> int:
        return len(self.labels)

    def shares(self) -> Array:
        """(classes,): each class's share of the cases, weighted if there are weights."""
        return np.asarray(self.totals / self.totals.sum())

    def effective_sizes(self) -> Array:
        """(classes,): Kish's effective sample size of each class, or without weights its count.

        That is the number of rows of equal weight that would say as much about it.
        """
        if not self.weighings:
            return self.counts.astype(float)
        return np.array([effective_size(w.total, w.squares) for w in self.weighings])

    def mean_weight(self) -> float:
        """The mean weight over all rows. Without weights it is 0."""
        return float(sum(weighing.total for weighing in self.weighings) / self.counts.sum())

    def mean_square_weights(self) -> Array:
        """(classes,): the mean squared weight in each class, with weights scaled to average 1."""
        return np.asarray(self.totals / self.effective_sizes() * self.totals / self.counts)

    def sorted_codes(self) -> Array:
        """(classes,): the codes in the order of sorted labels, which is scikit-learn's order."""
        return self.codes(in_order(self.labels))

    def in_order_of(self, labels: list[Any]) -> "Classes":
        """The same classes, reordered and spelt as ``labels``, each of which must name one."""
        codes = self.codes(labels)
        weighings = [self.weighings[c] for c in codes] if self.weighings else []
        return Classes(
            labels=labels,
            counts=self.counts[codes],
            totals=self.totals[codes],
            weighings=weighings,
            is_ordered=self.is_ordered,
        )

    def index(self, name: str) -> pd.Index:
        """The labels as an index of this name, for a table with a row or column for each class."""
        return label_index(self.labels, name)

    def codes(self, labels: Iterable[Any]) -> Array:
        """(labels,): the code of the class that each label names, or -1 if it names none."""
        return find_labels(labels, self.labels).astype(np.int16)

    def positive(self, label: Any) -> int | None:
        """Returns the code of the positive class, given the user's ``positive=`` as ``label``.

        If ``label`` is None, it is the rarer of two classes, or at a tie the one that sorts last.
        Among three or more there is none, and naming one is an error.
        """
        if label is None and len(self) != 2:
            return None
        if label is None:
            first, second = self.sorted_codes().tolist()
            return int(second if self.totals[second] <= self.totals[first] else first)
        if len(self) > 2:
            raise ImbxError(
                f"positive applies to two classes, and the target has {len(self)}. To set one "
                "class against the rest, pass target=df[name] == label."
            )
        if not pd.api.types.is_hashable(label) or self.codes([label])[0] < 0:
            raise ImbxError(f"positive={quote(label)} is not a class: use {listing(self.labels)}.")
        return int(self.codes([label])[0])


def find_labels(labels: Iterable[Any], classes: list[Any]) -> Array:
    """Finds each label among the classes, and returns (labels,) positions, with -1 for no class.

    A label is sought as an equal value, then by its meaning ("1" is 1), and then as another
    spelling ("Yes " is "yes").
    """
    positions = {label: position for position, label in enumerate(classes)}
    labels = list(labels)
    codes = np.array([positions.get(label, -1) for label in labels], int)
    if (codes < 0).any():
        codes = np.where(codes < 0, Lookup(classes).positions(labels), codes)
    if (codes < 0).any():
        spellings = Spellings(classes)
        codes[codes < 0] = [spellings.position(labels[j]) for j in np.flatnonzero(codes < 0)]
    return codes


def class_of_each(counts: Mapping[Any, int], dtype: Any) -> dict[Any, Any]:
    """Maps each label or level to its commonest spelling, given how often each occurs.

    Only text is merged. A category's values, like numbers, stay as the column gives them.
    """
    if family(dtype) != Family.TEXT:
        return {label: label for label in counts}
    return commonest_spellings(sorted(in_order(counts), key=lambda label: -counts[label]))


def factorize_labels(series: pd.Series, option: str) -> tuple[Array, list[Any]]:
    """Factorizes a column into (rows,) codes and the distinct values that they number.

    The values are plain Python ones. Missing, blank and infinite cells get the code -1. ``option``
    names the column in an error.
    """
    try:
        codes, uniques = factorize(series)
    except (TypeError, NotImplementedError) as error:
        raise DataError(f"{option} holds lists or the like; it needs one value a row.") from error
    values = [_plain(value) for value in uniques.tolist()]
    present = np.array([value is not None for value in values], dtype=bool)
    if not present.all():
        renumbered = np.where(present, np.cumsum(present) - 1, -1)
        codes = np.append(renumbered, -1)[codes]  # The code -1 picks the -1 at the end.
    return codes, [value for value in values if value is not None]


def factorize_groups(series: pd.Series) -> tuple[Array, list[Any]]:
    """Factorizes the ``groups=`` column into (rows,) codes and the subjects that they number.

    Two spellings of a subject's name are one group. A missing cell gets the code -1.
    """
    if family(series.dtype) == Family.INTEGER:  # They have one spelling.
        codes, uniques = factorize(series)
        return codes, np.asarray(uniques).tolist()
    codes, keys = factorize_labels(series, "groups")
    merged, subjects = factorize_objects(np.fromiter(map(subject_of, keys), object, len(keys)))
    return np.append(merged, -1)[codes], subjects.tolist()


def _plain(value: Any) -> Any:
    """A label as the same Python value whichever dtype held it, or None if it is no label."""
    if isinstance(value, np.generic):
        value = float(value) if isinstance(value, np.floating) else value.item()
    if isinstance(value, str):
        return value if value.strip() else None
    if isinstance(value, float):
        if value.is_integer():
            return int(value)
        return value if math.isfinite(value) else None
    return value


def in_order(values: Iterable[Any]) -> list[Any]:
    """Sorts values. If they cannot be compared, it is by their type's name and their text."""
    values = list(values)
    try:
        return sorted(values)
    except TypeError:
        return sorted(values, key=lambda value: (type(value).__name__, str(value)))


def refuse_too_many(labels: Collection[Any], dtype: Any) -> None:
    """Raises DataError if the distinct labels look continuous, or are too many to be classes.

    One partition can fail these checks alone, so they are made before its labels are sent anywhere.
    ``dtype`` is the target's: a category may have fractions for classes.
    """
    is_categorical = family(dtype) in (Family.CATEGORY, Family.ORDERED)
    fractions: list[Any] = [v for v in labels if isinstance(v, float | Decimal) and v != int(v)]
    as_text = [v for v in labels if isinstance(v, str) and is_fraction(v)]
    if len(as_text) > max(_MAX_CODED_CLASSES, len(labels) / 2):
        fractions += as_text
    if fractions and len(labels) > 2 and not is_categorical:
        raise DataError(
            f"The target looks continuous: it has values such as "
            f"{listing(fractions[:2])}. Bin its numbers with pd.cut, or if these are classes, "
            "convert it with .astype('category')."
        )
    if len(labels) > MAX_CLASSES:
        raise DataError(
            f"The target has {len(labels):,} classes or more, and the limit is {MAX_CLASSES:,}. "
            "Check that it is not an identifier or a measurement, or merge its classes."
        )


def factorize_target(target: pd.Series) -> tuple[Array, list[Any]]:
    """Factorizes the target as ``factorize_labels`` does, and refuses one that is no classes.

    The first rows are tried alone, since they are enough to refuse a long column of measurements.
    """
    if len(target) > _FIRST_ROWS:
        factorize_target(target.iloc[:_FIRST_ROWS])
    codes, labels = factorize_labels(target, "The target")
    refuse_too_many(labels, target.dtype)
    return codes, labels


def find_classes(
    counts: Mapping[Any, int],
    n_unlabelled: int,
    weighings: Mapping[Any, Weighing],
    order: list[Any],
) -> Classes:
    """Builds the classes of a whole frame, and refuses a target that is empty or an identifier.

    Parameters
    ----------
    counts : mapping
        The cases of each label, with its spellings merged.
    n_unlabelled : int
        The rows without a label, which only decide the words of an error.
    weighings : mapping
        The weights of each label. It is empty without weights.
    order : list
        The target's categories if they are ordered, and otherwise empty.
    """
    n_rows = sum(counts.values())
    n_classes = len(counts)
    if n_rows == 0:
        raise DataError(
            "Every label is missing or blank, so no rows are left. Check the target column."
            if n_unlabelled
            else "The frame has no rows. Check the filters that came before."
        )
    are_all_different = n_classes == n_rows and n_rows > 2
    are_mostly_different = n_classes >= _MANY_CLASSES and n_classes > n_rows / 2
    if are_all_different or are_mostly_different:
        raise DataError(
            f"The target has a different label on nearly every row ({n_classes:,} labels on "
            f"{n_rows:,} rows), like an identifier or a measurement. Name the class column."
        )
    labels = in_order(counts)
    positions = {_plain(label): position for position, label in enumerate(order)}
    if is_ordered := all(label in positions for label in labels):
        labels.sort(key=lambda label: positions[label])
    sizes = totals = np.array([counts[label] for label in labels], dtype=np.int64)
    weighed = [weighings[label] for label in labels] if weighings else []
    if weighed:
        totals = np.array([weighing.total for weighing in weighed])
        totals = totals * (n_rows / totals.sum())
    return Classes(labels, counts=sizes, totals=totals, weighings=weighed, is_ordered=is_ordered)


def require_two_classes(labels: list[Any]) -> None:
    """Raises DataError if the target has only one class."""
    if len(labels) == 1:
        raise DataError(
            f"The target has only one class, {listing(labels)}, and two or more are needed. "
            "Check the filters that came before."
        )


def read_weights(series: pd.Series, option: str) -> Array:
    """Converts the labelled rows' weights or counts to (rows,) floats, and checks them.

    ``option`` is "weights" or "counts". Either must be finite and not negative, and counts must be
    whole.
    """
    if family(series.dtype) == Family.TEXT:
        series = as_read(series)
    try:
        if series.dtype.kind in "mMc":
            raise TypeError(series.dtype)
        values = series.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise DataError(f"{option} must hold numbers. Convert it with pd.to_numeric.") from error
    if len(values) == 0:
        return values
    low = values.min()
    high = values.max()
    if np.isnan(low):
        raise DataError(
            f"{option} is missing on a row with a label. Fill it in; 0 leaves a row out."
        )
    if low < 0:
        raise DataError(
            f"{option} has a negative value, {quote(low)}. Mend it; 0 leaves a row out."
        )
    if np.isinf(high):
        raise DataError(f"{option} has an infinite value, as a division by 0 gives. Mend it.")
    if option == "counts":
        _require_cases(values)
    elif high > _HEAVIEST or 0 < high < _LIGHTEST:
        raise DataError(
            f"weights reaches {high:.3g}. Divide it by that; its scale changes nothing."
        )
    return values


def _require_cases(counts: Array) -> None:
    """Refuses (rows,) counts that are not whole, or too large to be added up exactly."""
    fractions = counts[counts != np.floor(counts)]
    if len(fractions):
        raise DataError(
            f"counts must be whole numbers, and one is {quote(fractions[0])}. If a row stands for "
            "a share of a population, pass it as weights=."
        )
    if counts.max() > _MAX_CASES or counts.sum() > _MAX_CASES:
        raise DataError(f"counts may add up to {_MAX_CASES:.0e} at most. Pass it as weights=.")


def weigh(weights: Array, codes: Array, n_labels: int) -> list[Weighing]:
    """Summarises the weights of each label, from (rows,) weights and (rows,) codes of labels."""
    heaviest = np.zeros(n_labels)
    np.maximum.at(heaviest, codes, weights)
    totals, squares = (np.bincount(codes, w, n_labels) for w in (weights, weights * weights))
    return [Weighing(*sums) for sums in zip(totals, squares, heaviest, strict=True)]


def sorted_keys(keys: list[tuple[Any, ...]], by: list[pd.Series]) -> list[tuple[Any, ...]]:
    """Sorts segments in groupby's order: by categories where there are any, missing values last.

    Each of ``keys`` is a segment's tuple, with one value or None for each column of ``by``.
    """
    ranks = []
    for values, series in zip(zip(*keys, strict=True), by, strict=True):
        declared = getattr(series.dtype, "categories", [])
        order = dict.fromkeys(
            [*map(without_spaces, declared), *in_order(set(values) - {None}), None]
        )
        ranks.append({value: rank for rank, value in enumerate(order)})
    return sorted(keys, key=lambda key: [rank[v] for rank, v in zip(ranks, key, strict=True)])


def segment_index(keys: list[tuple[Any, ...]], by: list[pd.Series]) -> pd.Index:
    """Builds the index that groupby would give these segments: a MultiIndex for several columns."""
    arrays = [label_index([key[j] for key in keys], series.name) for j, series in enumerate(by)]
    index = pd.MultiIndex.from_arrays(arrays)
    return index if index.nlevels > 1 else index.get_level_values(0)


def class_sizes(classes: Classes) -> pd.DataFrame:
    """Tabulates each class's count and share, and with weights its effective number of rows."""
    sizes = pd.DataFrame(
        {"count": classes.counts, "share": classes.shares()}, classes.index("class")
    )
    return sizes.assign(effective_rows=classes.effective_sizes()) if classes.weighings else sizes


def labelled_matrix(matrix: Array, classes: Classes) -> pd.DataFrame:
    """Labels a (classes, classes) confusion matrix, whose rows are the true classes."""
    return pd.DataFrame(matrix, classes.index("true"), classes.index("predicted"))
