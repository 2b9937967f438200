"""The result of report."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, overload

import pandas as pd

from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.base import UNSTORED, Doubt, Result, as_page
from pandas_imbx._results.bound import KappaBound
from pandas_imbx._typing import Array


@dataclass(frozen=True, repr=False, eq=False)
class Report(Result):
    """A table's imbalance, features and kappa estimates.

    A part that the data cannot support is None, and a note says why.

    Attributes
    ----------
    summary : str
        The opening sentences.
    classes : DataFrame
        ``count`` and ``share`` of each class.
    metrics : Series or None
    feature_tests : DataFrame or None
    bound : KappaBound or None
    attainable : AttainableKappa or None
    notes : tuple of str
    doubts : tuple of Doubt
        Reasons why the figures may not hold in use. ``notes`` has their messages too.
    """

    summary: str
    classes: pd.DataFrame
    metrics: pd.Series | None
    feature_tests: pd.DataFrame | None
    bound: KappaBound | None
    attainable: AttainableKappa | None
    notes: tuple[str, ...]
    target: Any = field(metadata=UNSTORED)
    ranking: Array = field(metadata=UNSTORED)  # rows of feature_tests, the strongest evidence first
    advice: str = field(metadata=UNSTORED)  # why the two estimates differ, if they do
    doubts: tuple[Doubt, ...] = ()

    @overload
    def to_html(self, path: None = None) -> str: ...
    @overload
    def to_html(self, path: str | os.PathLike[str]) -> None: ...
    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Return the report as an HTML fragment, or write it to ``path`` as a whole page."""
        if path is None:
            return self._repr_html_()
        Path(path).write_text(as_page(self), encoding="utf-8")
        return None
