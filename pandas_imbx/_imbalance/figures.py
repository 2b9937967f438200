"""What a test gives for each column, and why a column can have none."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pandas_imbx._numerics import Array


@dataclass(frozen=True)
class Figures:
    """Arrays with an entry for each column. r is positive if the later class has higher values."""

    test: Array
    n: Array
    r: Array
    statistic: Array
    pvalue: Array
    usual_pvalue: Array  # before its tail is corrected
    effect: Array
    skipped: Array  # the reason, or None
    level: Array  # the one of two levels that counts as 1

    @classmethod
    def blank(cls, size: int) -> "Figures":
        test, skipped, level = np.full((3, size), None)
        r, statistic, pvalue, usual_pvalue, effect = np.full((5, size), np.nan)
        n = np.zeros(size, np.int64)
        return cls(test, n, r, statistic, pvalue, usual_pvalue, effect, skipped, level)

    def put(self, positions: Any, other: "Figures") -> None:
        for name, array in vars(self).items():
            array[positions] = getattr(other, name)

    def take(self, positions: Array) -> "Figures":
        return Figures(*(array[positions] for array in vars(self).values()))


class Tested(NamedTuple):
    """The tests of each candidate column on one set of rows."""

    values: Figures
    presence: Figures  # of whether a cell is filled, for the columns that have blanks
    classes: Array  # the codes of those that occur


def why_untestable(
    n: Array, n_classes: Array, is_constant: Array, n_rows: float
) -> tuple[Array, Array]:
    """Which columns can be tested, and for the others why not.

    ``n`` counts each column's filled cells, and ``n_classes`` the classes that have any.
    """
    faults = [
        (n == 0, "empty"),
        (is_constant & (n == n_rows), "constant"),
        (n_classes < 2, "has values in one class only"),
        (is_constant, "constant apart from missing cells"),
        (n <= n_classes, "too few values"),
    ]
    usable = np.ones(len(n), bool)
    reasons = np.full(len(n), None)
    for applies, reason in faults:
        reasons[usable & applies] = reason
        usable &= ~applies
    return usable, reasons
