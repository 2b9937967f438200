"""Refuses a stored result whose parts, each sound alone, do not fit together."""

from collections.abc import Iterator
from functools import singledispatch
from typing import TypeVar

import numpy as np

from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.bound import KappaBound
from pandas_imbx._results.comparison import Comparison
from pandas_imbx._results.learning_curve import LearningCurve
from pandas_imbx._results.report import Report

T = TypeVar("T")
_SLACK = 1e-6  # for rounding


def consistent(result: T) -> T:
    for problem in _problems(result):
        raise ValueError(problem)
    return result


@singledispatch
def _problems(result: object) -> Iterator[str]:
    yield from ()


@_problems.register
def _of_estimate(result: AttainableKappa | KappaBound | Comparison) -> Iterator[str]:
    if not result.ci.low - _SLACK <= result.kappa <= result.ci.high + _SLACK:
        yield "its kappa lies outside its interval"
    k = len(result.confusion_matrix)
    if isinstance(result, AttainableKappa):
        if result.curve is not None and k != 2:
            yield "it has a curve, but more than two classes"
    elif len(result.pairs) != k * (k - 1) // 2:
        yield "its pairs are not those of its classes"


@_problems.register
def _of_report(result: Report) -> Iterator[str]:
    tests, k = result.feature_tests, len(result.classes)
    names = [] if tests is None else tests.index.tolist()
    if sorted(result.ranking) != list(range(len(names))):
        yield "its ranking and its feature_tests differ in length"
    if len(set(names)) < len(names):
        yield "feature_tests has a feature twice"
    if tests is not None and (tests["pvalue"].notna() & (tests["n"] == 0)).any():
        yield "feature_tests has a test on no rows"
    if tests is not None and (tests["n"] > result.classes["count"].sum()).any():
        yield "feature_tests has more rows than the classes"
    if (result.options.get("weights") is not None) != ("effective_rows" in result.classes):
        yield "its classes and its options differ on whether it has weights"
    for estimate in (result.bound, result.attainable):
        if estimate is not None and len(estimate.confusion_matrix) != k:
            yield "its parts differ in their classes"
    for signal in (result.profile and result.profile.signals) or []:
        lengths = {
            len(part) for part in (signal.votes.T, signal.merit, signal.variance, signal.sizes)
        }
        if signal.feature not in names or lengths != {k}:
            yield "its profile is not that of its features and classes"


@_problems.register
def _of_curve(result: LearningCurve) -> Iterator[str]:
    sizes, trend = result.table.index, result.trend
    if len(sizes) == 0 or sizes.dtype.kind != "i" or sizes.min() < 1:
        yield "its table needs numbers of rows"
    elif not sizes.is_monotonic_increasing:
        yield "its table is out of order"
    if trend.n_rows > result.n_rows * (1 + _SLACK):
        yield "its trend is of more rows than its table"
    lengths = {len(v) for v in vars(trend).values() if isinstance(v, np.ndarray)}
    if lengths != {result.table.shape[1]}:
        yield "its arrays differ in length"
