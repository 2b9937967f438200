"""Everything about a table, from one reading of it."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, overload

import numpy as np
import pandas as pd

from pandas_imbx._analyses import conclusions, imbalance
from pandas_imbx._analyses.attainable import AttainableKappa, attainable_kappa
from pandas_imbx._analyses.bound import KappaBound, kappa_bound
from pandas_imbx._analyses.result import Result
from pandas_imbx._display import html, outlines
from pandas_imbx._display.blocks import Block
from pandas_imbx._errors import DataError
from pandas_imbx._intake.table import Table
from pandas_imbx._options import Estimation, Testing
from pandas_imbx._typing import Array

T = TypeVar("T")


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
    """

    summary: str
    classes: pd.DataFrame
    metrics: pd.Series | None
    feature_tests: pd.DataFrame | None
    bound: KappaBound | None
    attainable: AttainableKappa | None
    notes: tuple[str, ...]
    _target: Any
    _ranking: Array  # rows of feature_tests, the strongest evidence first
    _advice: str  # why the two estimates differ, if they do

    @overload
    def to_html(self, path: None = None) -> str: ...
    @overload
    def to_html(self, path: str | os.PathLike[str]) -> None: ...
    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Return the report as an HTML fragment, or write it to ``path`` as a whole page."""
        if path is None:
            return self._repr_html_()
        Path(path).write_text(html.page(self._repr_html_()), encoding="utf-8")
        return None

    def _outline(self) -> list[Block]:
        return outlines.report(self)


def report(table: Table, testing: Testing, estimation: Estimation, positive: Any) -> Report:
    notes: list[str] = []

    def attempt(part: Callable[[], T]) -> T | None:
        try:
            return part()
        except DataError as error:
            notes.append(str(error))
            return None

    tests = attempt(lambda: imbalance.feature_tests(table, testing, positive))
    sample = attempt(lambda: table.sample)
    bound = attempt(lambda: kappa_bound(table, estimation)) if sample else None
    attainable = attempt(lambda: attainable_kappa(table, estimation, positive)) if sample else None
    if sample and sample.n_copies:
        notes.append("Copied rows also inflate the feature tests, which count each as evidence.")
    if table.vectors.groups is not None:
        notes.append("The feature tests ignore groups, so their p-values may be too small.")
    advice = conclusions.advice(bound, attainable, table.classes) if bound and attainable else ""
    notes = [*(sample.doubts if sample else []), *notes, *(attainable or table).notes]
    notes += tests.notes if tests else []
    return Report(
        summary=conclusions.opening(table, sample, attainable),
        classes=imbalance.class_sizes(table.classes),
        metrics=imbalance.metrics(table.classes.counts, tests) if tests else None,
        feature_tests=tests.to_frame() if tests else None,
        bound=bound,
        attainable=attainable,
        notes=tuple(dict.fromkeys(filter(None, [*notes, advice]))),
        _target=table.vectors.target.name,
        _ranking=np.argsort(-tests.evidence(len(table.classes)) if tests else [], kind="stable"),
        _advice=advice,
    )
