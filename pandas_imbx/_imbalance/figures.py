"""What a test gives for each column, and why a column can have none."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pandas_imbx._numerics import Array


@dataclass(frozen=True)
class Figures:
    """The outcome of one test for each of some columns. Every field is a (columns,) array.

    The arrays are filled in place. An untested column has NaN for its figures.
    """

    test: Array  # its name: "pearson", "anova", "chi2", "chi2_simulated" or "presence"
    n: Array  # the rows that were tested, with a row counted once for each of its cases
    r: Array  # of Pearson's test only; positive if the class with the later code has higher values
    statistic: Array  # t, F or chi-square
    pvalue: Array
    usual_pvalue: Array  # before tails.py raises it; only from the moments of independent rows
    effect: Array  # from 0 to 1: the absolute r, the correlation ratio or Cramer's V
    skipped: Array  # the reason why there is no test, or None
    level: Array  # of a column with two levels, the one that counts as 1

    @classmethod
    def blank(cls, size: int) -> "Figures":
        """The figures of ``size`` columns that have not been tested yet."""
        test, skipped, level = np.full((3, size), None)
        r, statistic, pvalue, usual_pvalue, effect = np.full((5, size), np.nan)
        n = np.zeros(size, np.int64)
        return cls(
            test=test,
            n=n,
            r=r,
            statistic=statistic,
            pvalue=pvalue,
            usual_pvalue=usual_pvalue,
            effect=effect,
            skipped=skipped,
            level=level,
        )

    def put(self, positions: Any, other: "Figures") -> None:
        """Overwrites the columns at ``positions`` (indices or a mask) with those of ``other``."""
        for name, array in vars(self).items():
            array[positions] = getattr(other, name)

    def take(self, positions: Array) -> "Figures":
        """A copy with only the columns at these positions."""
        return Figures(*(array[positions] for array in vars(self).values()))


class Tested(NamedTuple):
    """The tests of each candidate column on one set of rows."""

    values: Figures  # of the values in the filled cells
    presence: Figures  # of whether a cell is filled, for the columns that have blanks
    classes: Array  # the table's codes of the classes that occur in these rows


def why_untestable(
    n: Array, n_classes: Array, is_constant: Array, n_rows: float
) -> tuple[Array, Array]:
    """Which columns can be tested, and for each of the others the first reason why not.

    ``n`` counts each column's filled cells among the ``n_rows``, and ``n_classes`` the classes that
    have any. ``is_constant`` says whether those cells are all alike. Every array is (columns,).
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
