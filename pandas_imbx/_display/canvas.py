"""What every plot shares: its axes, its marks, and Okabe and Ito's colour-blind-safe colours."""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from pandas_imbx._errors import ImbxError
from pandas_imbx._results.base import Interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, VERMILION, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#999999"


class MissingExtraError(ImbxError, ImportError):
    """An optional dependency is not installed."""


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise MissingExtraError(
            "Plots need matplotlib. Install it, or the extra that brings it: pandas-imbx[plot]."
        )


def new_axes(ax: Axes | None, height: float = 4.4) -> Axes:
    if ax is not None:
        return ax
    require_matplotlib()
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(6.8, height), layout="constrained")[1]


def mark(ax: Axes, x: float, y: float, ci: Interval, marker: str, colour: str, label: str) -> None:
    errors = np.maximum([[y - ci.low], [ci.high - y]], 0)
    label = f"{label}: {y:z.2f} ({ci.low:z.2f} to {ci.high:z.2f})"
    ax.errorbar([x], [y], errors, fmt=marker, color=colour, capsize=4, label=label)
