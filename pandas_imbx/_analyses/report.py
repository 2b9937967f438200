"""Everything about a table, from one reading of it."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, overload

import numpy as np
import pandas as pd

from pandas_imbx._analyses import imbalance
from pandas_imbx._analyses.attainable import AttainableKappa, attainable_kappa
from pandas_imbx._analyses.bound import RARE_RATIO, KappaBound, kappa_bound
from pandas_imbx._analyses.result import Result
from pandas_imbx._display import html, outlines
from pandas_imbx._display.blocks import Block, percent
from pandas_imbx._errors import DataError, counted, listing, quote
from pandas_imbx._intake.labels import Classes
from pandas_imbx._intake.sample import SMALL_CLASS, Sample
from pandas_imbx._intake.table import Table
from pandas_imbx._options import Estimation, Testing
from pandas_imbx._stats.balance import imbalance_ratio
from pandas_imbx._typing import Array

T = TypeVar("T")

_NOTABLE_GAP = 0.05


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
    advice = _advice(bound, attainable, table.classes) if bound and attainable else ""
    notes = [*(sample.doubts if sample else []), *notes, *(attainable or table).notes]
    notes += tests.notes if tests else []
    sentences = [_imbalance(table.classes), _outlook(attainable), _watch(table, sample)]
    return Report(
        summary=" ".join(filter(None, sentences)),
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


def _imbalance(classes: Classes) -> str:
    ratio, rarest = imbalance_ratio(classes.counts), int(classes.counts.argmin())
    degrees = {1.5: "about balanced", RARE_RATIO: "mildly imbalanced", 20: "imbalanced"}
    degree = next((word for top, word in degrees.items() if ratio < top), "severely imbalanced")
    n_rows, label = classes.counts.sum(), quote(classes.labels[rarest])
    return (
        f"The {len(classes):,} classes are {degree}: the smallest, class {label}, has "
        f"{percent(classes.counts[rarest] / n_rows)} of the {n_rows:,} rows, and the largest "
        f"has {ratio:,.1f} times as many."
    )


def _outlook(attainable: AttainableKappa | None) -> str:
    if attainable is None:
        return "The attainable kappa could not be estimated; the notes say why."
    return (
        f"The best classifier should reach a Cohen's kappa of about {attainable.kappa:.2f} "
        f"({attainable.ci.low:.2f} to {attainable.ci.high:.2f}), which is {attainable.rating}."
    )


def _watch(table: Table, sample: Sample | None) -> str:
    n_skipped = int(pd.notna(table.columns.skipped).sum())
    concerns = {
        f"a possible leak in {listing(sample.leaks if sample else [])}": sample and sample.leaks,
        "rows that are not independent": sample and sample.may_be_dependent,
        "a small class": table.classes.counts.min() < SMALL_CLASS,
        "rows without a label": table.n_unlabelled,
        "labels that look alike": table.classes.twins,
        counted(n_skipped, "skipped column"): n_skipped,
    }
    found = [concern for concern, applies in concerns.items() if applies]
    return f"Watch out for {listing(found, str, len(found))}; see the notes." if found else ""


def _advice(bound: KappaBound, attainable: AttainableKappa, classes: Classes) -> str:
    gap = bound.kappa - attainable.kappa
    if abs(gap) < _NOTABLE_GAP:
        return ""
    if gap < 0 and attainable.kappa > 0.8:
        why = "lower because neighbours understate the distance between classes that hardly overlap"
    elif gap < 0:
        why = "lower because its formula runs low when classes overlap, so a model can beat it"
    elif imbalance_ratio(classes.counts) >= RARE_RATIO:
        why = "higher because its formula ignores class shares, and a rare class costs kappa"
    elif len(classes) > 2:
        why = "higher because it takes the classes in pairs, and a model faces them all at once"
    else:
        why = (
            "higher because it rewards rows that are very easy, which a model gets right only once"
        )
    return f"The Crow-Watts limit is {why}. Plan on the attainable kappa."
