"""The result of report."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, overload

import pandas as pd

from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.base import Doubt, Result, as_page
from pandas_imbx._results.bound import KappaBound
from pandas_imbx._results.profile import Profile
from pandas_imbx._typing import Array


@dataclass(frozen=True, repr=False, eq=False)
class Report(Result):
    """A table's imbalance, features and kappa estimates.

    A part that the data cannot support is None, and a note says why.

    Attributes
    ----------
    summary : str
        The opening sentences: any doubts, the imbalance, what a good model would do, what next.
    classes : DataFrame
        ``count`` and ``share`` of each class. With weights, the count is of rows and the share is
        the population's; ``effective_rows`` of equal weight would say as much as those rows.
    metrics : Series or None
        As from ``df.imbx.metrics``.
    feature_tests : DataFrame or None
        As from ``df.imbx.feature_tests``.
    bound : KappaBound or None
    attainable : AttainableKappa or None
    notes : tuple of str
    doubts : tuple of Doubt
        Reasons why the figures may not hold in use. ``notes`` has their messages too.
    options : dict
        The options of the call. A column is given by its name.

    See Also
    --------
    ImbxAccessor.report : The call that makes it.
    from_dict : Opens a stored one.

    Examples
    --------
    >>> import pandas as pd
    >>> pd.DataFrame({"y": list("aaab")}).imbx.report("y").classes["share"].tolist()
    [0.75, 0.25]
    """

    summary: str
    classes: pd.DataFrame
    metrics: pd.Series | None
    feature_tests: pd.DataFrame | None
    bound: KappaBound | None
    attainable: AttainableKappa | None
    notes: tuple[str, ...]
    target: Any
    ranking: Array  # rows of feature_tests, the largest effect first; before format 3, by evidence
    advice: str  # why the two estimates differ, if they do
    doubts: tuple[Doubt, ...] = ()
    answers: tuple[str, ...] = ()  # the summary's four parts: trust, rarity, outlook, next call
    profile: Profile | None = None
    options: dict[str, Any] = field(default_factory=dict)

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
