"""Turns a target and its weights into classes, and refuses one that is not a set of classes."""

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

MAX_CLASSES = 1_000
_FIRST_ROWS = 20_000
_MAX_CODED_CLASSES = 10  # Up to so many texts such as "1.1" and "1.2" are taken for codes.

_WEIGHTS = (1e-100, 1e100)  # so that their squares can be summed
_MAX_CASES = 2**53  # Up to here float64 counts exactly.


@dataclass(frozen=True)
class Weighing:
    """The weights of one class."""

    total: float
    squares: float
    heaviest: float

    def merge(self, later: "Weighing") -> "Weighing":
        heaviest = max(self.heaviest, later.heaviest)
        return Weighing(self.total + later.total, self.squares + later.squares, heaviest)


@dataclass(frozen=True)
class Classes:
    """The labels that occur, sorted or in their category's own order, and the size of each."""

    labels: list[Any]
    counts: Array  # the cases that were seen: rows, or the sum of their counts
    totals: Array  # the same cases, shared out as the weighted population is
    weighings: list[Weighing]  # empty without weights
    is_ordered: bool

    def __len__(self) -> int:
        return len(self.labels)

    def shares(self) -> Array:
        return np.asarray(self.totals / self.totals.sum())

    def effective_sizes(self) -> Array:
        """The rows of equal weight that would say as much about each class."""
        if not self.weighings:
            return self.counts.astype(float)
        return np.array([effective_size(w.total, w.squares) for w in self.weighings])

    def mean_weight(self) -> float:
        return float(sum(weighing.total for weighing in self.weighings) / self.counts.sum())

    def mean_square_weights(self) -> Array:
        """In each class, if the weights have a mean of 1 over all the rows."""
        return np.asarray(self.totals / self.effective_sizes() * self.totals / self.counts)

    def sorted_codes(self) -> Array:
        """The classes in the order that scikit-learn gives them."""
        return self.codes(in_order(self.labels))

    def in_order_of(self, labels: list[Any]) -> "Classes":
        codes = self.codes(labels)
        weighings = [self.weighings[c] for c in codes] if self.weighings else []
        return Classes(labels, self.counts[codes], self.totals[codes], weighings, self.is_ordered)

    def index(self, name: str) -> pd.Index:
        return label_index(self.labels, name)

    def codes(self, labels: Iterable[Any]) -> Array:
        """The position of each label among the classes, or -1."""
        return find_labels(labels, self.labels).astype(np.int16)

    def positive(self, label: Any) -> int | None:
        """The class that gives a direction: the rarer by default, and none among three or more."""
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
    """Each label's position among the classes, or else that of the one that it respells, or -1."""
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
    """From each label or level to its commonest spelling. A category's are as it gives them."""
    if family(dtype) != Family.TEXT:
        return {label: label for label in counts}
    return commonest_spellings(sorted(in_order(counts), key=lambda label: -counts[label]))


def factorize_labels(series: pd.Series, option: str) -> tuple[Array, list[Any]]:
    """Codes and distinct values. Missing, blank and infinite values get the code -1."""
    try:
        codes, uniques = factorize(series)
    except (TypeError, NotImplementedError) as error:
        raise DataError(f"{option} holds lists or the like; it needs one value a row.") from error
    values = [_plain(value) for value in uniques.tolist()]
    present = np.array([value is not None for value in values], dtype=bool)
    if not present.all():
        codes = np.append(np.where(present, np.cumsum(present) - 1, -1), -1)[codes]
    return codes, [value for value in values if value is not None]


def factorize_groups(series: pd.Series) -> tuple[Array, list[Any]]:
    """As ``factorize_labels``, but two spellings of a key are one group."""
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
        return int(value) if value.is_integer() else value if math.isfinite(value) else None
    return value


def in_order(values: Iterable[Any]) -> list[Any]:
    values = list(values)
    try:
        return sorted(values)
    except TypeError:
        return sorted(values, key=lambda value: (type(value).__name__, str(value)))


def refuse_too_many(labels: Collection[Any], dtype: Any) -> None:
    """The checks that one partition can fail, made before its labels are sent anywhere."""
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
    """Codes and labels. Its first rows are enough to refuse a long column of measurements."""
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
    n_rows = sum(counts.values())
    n_classes = len(counts)
    if n_rows == 0:
        raise DataError(
            "Every label is missing or blank, so no rows are left. Check the target column."
            if n_unlabelled
            else "The frame has no rows. Check the filters that came before."
        )
    if n_classes == n_rows > 2 or (n_classes >= 10 and n_classes > n_rows / 2):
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
    return Classes(labels, sizes, totals, weighed, is_ordered)


def require_two_classes(labels: list[Any]) -> None:
    if len(labels) == 1:
        raise DataError(
            f"The target has only one class, {listing(labels)}, and two or more are needed. "
            "Check the filters that came before."
        )


def read_weights(series: pd.Series, option: str) -> Array:
    """``option`` is "weights" or "counts"."""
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
    elif high > _WEIGHTS[1] or 0 < high < _WEIGHTS[0]:
        raise DataError(
            f"weights reaches {high:.3g}. Divide it by that; its scale changes nothing."
        )
    return values


def _require_cases(counts: Array) -> None:
    fractions = counts[counts != np.floor(counts)]
    if len(fractions):
        raise DataError(
            f"counts must be whole numbers, and one is {quote(fractions[0])}. If a row stands for "
            "a share of a population, pass it as weights=."
        )
    if counts.max() > _MAX_CASES or counts.sum() > _MAX_CASES:
        raise DataError(f"counts may add up to {_MAX_CASES:.0e} at most. Pass it as weights=.")


def weigh(weights: Array, codes: Array, n_labels: int) -> list[Weighing]:
    heaviest = np.zeros(n_labels)
    np.maximum.at(heaviest, codes, weights)
    totals, squares = (np.bincount(codes, w, n_labels) for w in (weights, weights * weights))
    return [Weighing(*sums) for sums in zip(totals, squares, heaviest, strict=True)]


def sorted_keys(keys: list[tuple[Any, ...]], by: list[pd.Series]) -> list[tuple[Any, ...]]:
    """The keys in groupby's order: by categories where there are any, missing values last."""
    ranks = []
    for values, series in zip(zip(*keys, strict=True), by, strict=True):
        declared = getattr(series.dtype, "categories", [])
        order = dict.fromkeys(
            [*map(without_spaces, declared), *in_order(set(values) - {None}), None]
        )
        ranks.append({value: rank for rank, value in enumerate(order)})
    return sorted(keys, key=lambda key: [rank[v] for rank, v in zip(ranks, key, strict=True)])


def segment_index(keys: list[tuple[Any, ...]], by: list[pd.Series]) -> pd.Index:
    levels = [label_index([key[j] for key in keys], series.name) for j, series in enumerate(by)]
    index = pd.MultiIndex.from_arrays(levels)
    return index if index.nlevels > 1 else index.get_level_values(0)


def class_sizes(classes: Classes) -> pd.DataFrame:
    sizes = pd.DataFrame(
        {"count": classes.counts, "share": classes.shares()}, classes.index("class")
    )
    return sizes.assign(effective_rows=classes.effective_sizes()) if classes.weighings else sizes


def labelled_matrix(matrix: Array, classes: Classes) -> pd.DataFrame:
    return pd.DataFrame(matrix, classes.index("true"), classes.index("predicted"))
