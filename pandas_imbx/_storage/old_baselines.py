"""What a baseline of an earlier format still says about a load, and what it cannot say."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pandas_imbx._numerics import Array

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

_BIN_OF_ZEROS = -2  # in a stored distribution of numbers
_LIMIT_OF_A_FLAG = 1.5  # Format 4 put the limits of a column half its range beyond its ends.


def single_values_in_bins(
    edges: Array, levels: list[str], shares: Array, limits: tuple[float, ...]
) -> tuple[Sequence[Any], Array]:
    """The values whose shares a column's distribution gives, and those shares.

    Format 4 stored no others. Of numbers it knows only the zeros, and so the ones of a flag.
    """
    if levels:
        return levels, shares[: len(levels)]
    if edges.tolist() == [1] and limits[1] <= _LIMIT_OF_A_FLAG:
        return [0.0, 1.0], shares[[_BIN_OF_ZEROS, 0]]
    return [0.0], np.asarray(shares[[_BIN_OF_ZEROS]])


def limits_with_floor(limits: tuple[float, ...]) -> tuple[float, ...]:
    """Format 4 left half the range under a column that started at 0, where no value is usual."""
    if limits and math.isclose(-3 * limits[0], limits[1]):
        return 0.0, limits[1]
    return limits


def tested_independent_rows(options: Mapping[str, Any]) -> bool:
    """Whether the feature tests of a report with these options were the plain ones.

    A report has passed its groups and time on to its tests since it has recorded ``adjust_for``.
    """
    if "adjust_for" not in options:
        return True
    return all(options.get(role) is None for role in ("groups", "time", "adjust_for"))


def votes_on_ranks(levels: list[str], has_distribution: bool) -> bool:
    """Whether a signal may be of an ordered category's codes, as in format 2."""
    return not (levels or has_distribution)
