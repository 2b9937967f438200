"""Says what a baseline of an earlier format can still tell of a load, and what it cannot.

A *baseline* is the stored profile, report or model that ``check`` holds a later frame, the *load*,
against. The formats' numbers are those of ``upgrades.py``.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pandas_imbx._numerics import Array

# What the user is told when a baseline lacks something. A model's *promise* is the confusion
# matrix, and so the kappa, that it expects on new rows.
NO_PROFILE_IN_REPORT = (
    "The baseline was stored in format 1, so unlabelled rows, repeated rows and the direction of "
    "each feature's signal are not compared. Store a new report."
)
NO_PROFILE_IN_MODEL = (
    "This model was fitted by pandas-imbx 0.2.0, which kept no profile of its rows. Fit it again, "
    "or pass a profile of them as the baseline."
)
NO_PROMISE_TO_CHECK = (
    "The model could not be scored: an earlier pandas-imbx fitted it, and stored no promise of its "
    "kappa. Fit it again."
)
NO_PROMISE_TO_ESTIMATE_FROM = (
    "This model was fitted by an earlier pandas-imbx, which kept too little to estimate its score "
    "without labels. Pass y, or fit the model again."
)

_BIN_OF_ZEROS = -2  # its position in a stored distribution of numbers; the last is of missing cells
# The upper limit of a column of 0 and 1. Format 4 put limits half the range beyond a column's ends.
_LIMIT_OF_A_FLAG = 1.5


def single_values_in_bins(
    edges: Array, levels: list[str], shares: Array, limits: tuple[float, ...]
) -> tuple[Sequence[Any], Array]:
    """Recovers the shares of single values from a column's histogram, as format 4 stored no others.

    Of levels, those are the commonest. Of numbers, only the zeros have a bin to themselves, which
    for a flag also gives the share of its ones.

    Parameters
    ----------
    edges : array
        The edges between the bins of a numeric column.
    levels : list of str
        The commonest levels of a nominal column; empty for numbers.
    shares : (bins,) array
        The share of the rows in each bin.
    limits : tuple of float
        The low and the high limit, beyond which a number is far from the baseline's.

    Returns
    -------
    values : sequence
    shares : (values,) array
    """
    if levels:
        return levels, shares[: len(levels)]
    if edges.tolist() == [1] and limits[1] <= _LIMIT_OF_A_FLAG:
        return [0.0, 1.0], shares[[_BIN_OF_ZEROS, 0]]
    return [0.0], np.asarray(shares[[_BIN_OF_ZEROS]])


def limits_with_floor(limits: tuple[float, ...]) -> tuple[float, ...]:
    """Raises the lower limit to 0 for a column whose values started at 0.

    Format 4 put limits half the range beyond each end, though a negative value is strange in such a
    column. One from 0 to h is known by its limits, which are -h/2 and 3h/2.
    """
    if limits and math.isclose(-3 * limits[0], limits[1]):
        return 0.0, limits[1]
    return limits


def tested_independent_rows(options: Mapping[str, Any]) -> bool:
    """Whether a report with these options tested its features as if rows were independent.

    It did if it had no groups, time or covariates. It also did if its options lack the entry
    ``adjust_for``, since the releases without that gave neither groups nor time to the tests.
    """
    if "adjust_for" not in options:
        return True
    return all(options.get(role) is None for role in ("groups", "time", "adjust_for"))


def votes_on_ranks(levels: list[str], has_distribution: bool) -> bool:
    """Whether a stored signal may read an ordered category by its codes, and not by its levels.

    A signal is the rule by which one feature tells the classes apart. Those of format 2 did so, and
    are known by having neither levels nor a distribution.
    """
    return not (levels or has_distribution)
