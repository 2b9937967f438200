"""Matches a Series to the frame's rows by its index, and notices when that index is an accident."""

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError, warn
from pandas_imbx._intake.dtypes import factorize

_BY_POSITION = "To match rows by position, pass its .to_numpy()."
_COMPARED_ROWS, _BINS = 20_000, 8
_CLEARLY_BETTER = 20  # in Pearson's statistic, beyond twice the other's


def align(series: pd.Series, index: pd.Index, option: str) -> pd.Series:
    if series.index.equals(index):
        return series
    if series.index.has_duplicates:
        raise ImbxError(
            f"The {option} Series has a duplicated index unlike the frame's. {_BY_POSITION}"
        )
    absent = int((~index.isin(series.index)).sum())
    if absent:
        raise ImbxError(
            f"The index of the {option} Series lacks {absent:,} of the frame's {len(index):,} "
            f"rows. {_BY_POSITION} To use only the rows they share, select those first."
        )
    return series.reindex(index)


def question_alignment(
    given: pd.Series, aligned: pd.Series, option: str, target: pd.Series | None
) -> None:
    """A Series that is numbered from 0 may wrap an array. A model's output shows if it does."""
    if given.index.equals(aligned.index) or not given.index.equals(pd.RangeIndex(len(aligned))):
        return
    finding = f"The {option} Series is numbered from 0, and the frame's rows are in another order."
    if target is not None:
        by_position, by_index = _association(given, target), _association(aligned, target)
        if by_position > 2 * by_index + _CLEARLY_BETTER:
            raise ImbxError(
                f"{finding} It fits the labels by position, and not by index. Give it the "
                "frame's index, with .set_axis(df.index)."
            )
    if not isinstance(given.name, str):
        warn(
            f"{finding} They were matched by index. {_BY_POSITION} If the index is right, give "
            "the Series a name."
        )


def _association(outputs: pd.Series, target: pd.Series) -> float:
    """Pearson's chi-square statistic, with scores cut into a few bins."""
    outputs, target = outputs.iloc[:_COMPARED_ROWS], target.iloc[:_COMPARED_ROWS]
    if outputs.dtype.kind == "f":
        outputs = (outputs.rank(pct=True) * _BINS) // 1
    try:
        cells = pd.DataFrame({"output": factorize(outputs)[0], "y": factorize(target)[0]})
    except (TypeError, NotImplementedError):  # The intake will name the lists in it.
        return 0.0
    sizes = [
        cells.groupby(keys)["y"].transform("size") for keys in (["output", "y"], "output", "y")
    ]
    return float(len(cells) * (np.sum(sizes[0] / sizes[1] / sizes[2]) - 1))
