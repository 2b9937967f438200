"""What a report keeps so that a later load can be held against it."""

from dataclasses import dataclass
from typing import Any

from pandas_imbx._typing import Array


@dataclass(frozen=True, eq=False)
class Distribution:
    """Where a feature's values lie, whatever the class."""

    edges: Array  # between the bins of a numeric feature
    levels: list[str]  # the commonest of a nominal one
    shares: Array  # of each bin; the last two are zeros or other levels, and missing cells
    n_rows: float  # the independent rows that would fix those shares as well


@dataclass(frozen=True, eq=False)
class Signal:
    """How one feature told the classes apart: a vote for each of its bins, and how that fared."""

    feature: Any
    edges: Array  # between the bins of a numeric feature
    levels: list[str]  # the commonest of a nominal one
    votes: Array  # (bins, classes); the last two bins are other levels, and missing cells
    merit: Array  # for each class, the mean vote that its rows gave it, on rows held out
    variance: Array  # of one row's vote
    sizes: Array  # the rows held out
    distribution: Distribution | None = None  # since format 3


@dataclass(frozen=True, eq=False)
class Profile:
    n_unlabelled: int
    repeated_share: float  # of the rows, that repeat an earlier one in the label and every feature
    rows_per_group: float  # 1 without groups
    signals: list[Signal] | None  # None if the report drew no sample
