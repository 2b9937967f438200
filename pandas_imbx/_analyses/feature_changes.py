"""What has become of the features that clearly told the baseline's classes apart?"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._analyses.changes import Change, shares_pvalue
from pandas_imbx._analyses.profile import bins_of, drawn_values
from pandas_imbx._analyses.reading import Reading
from pandas_imbx._errors import quote
from pandas_imbx._intake.step5_draw import Drawn
from pandas_imbx._options import Testing
from pandas_imbx._results.profile import Signal
from pandas_imbx._results.report import Report
from pandas_imbx._results.storing import as_stored
from pandas_imbx._typing import Array
from pandas_imbx._univariate.feature_tests import run_tests

_CLEAR_PVALUE = 1e-6
_REVERSED, _ONE_BIN = -0.25, 0.95  # These only choose the words.
# A correlation's error is 1 / root n for normal values, and can be a few times that in long tails.
_TAIL_ALLOWANCE = 2.5
PLAIN_TESTING = Testing()


def has_signals(report: Report) -> bool:
    return report.profile is not None and report.profile.signals is not None


def clear_features(report: Report) -> list[Any]:
    tests = report.feature_tests
    names = [] if tests is None else tests.index[tests["pvalue"] < _CLEAR_PVALUE].tolist()
    signals = report.profile.signals if report.profile else None
    return list(dict.fromkeys([signal.feature for signal in signals or []] + names))


def feature_changes(report: Report, load: Reading) -> Iterator[Change]:
    if report.feature_tests is None:
        return
    columns, profile = load.table.columns, report.profile
    places = {as_stored(name): place for place, name in enumerate(columns.names)}
    excluded = set(map(as_stored, load.table.source.candidates.excluded))
    signals = {signal.feature: signal for signal in (profile.signals or [] if profile else [])}
    before = report.feature_tests.to_dict("index")
    n_before, n_after = int(report.classes["count"].sum()), int(load.classes.counts.sum())
    drawn, tests = load.random_rows(), None
    if (drawn is None or not has_signals(report)) and len(load.classes) > 1:
        tests = run_tests(columns, load.summaries(PLAIN_TESTING)[()], PLAIN_TESTING).to_frame()

    for name in clear_features(report):
        if as_stored(name) in excluded:
            continue
        place, was, told = (
            places.get(as_stored(name)),
            before[name],
            f"{quote(name)} told the classes apart",
        )
        if place is None:
            yield Change("features", 1, 0, 0, f"{told}, and is now gone.")
        elif columns.skipped[place] is not None:
            yield Change(
                "features", 1, 0, 0, f"{told}, and is now skipped ({columns.skipped[place]})."
            )
        elif _is_empty(load, place, tests):
            pvalue = shares_pvalue((was["n"], n_before), (0, n_after), 1)
            yield Change("features", 1, 0, pvalue, f"{told}, and is now empty.")
        elif columns.kinds[place] != was["kind"]:
            words = f"{told} as a {was['kind']} column, and is now {columns.kinds[place]}."
            yield Change("features", 1, 0, _kind_pvalue(signals.get(name), n_after), words)
        elif name in signals and drawn is not None:
            yield _signal_change(signals[name], report, load, drawn, place)
        elif tests is not None and not has_signals(report):
            yield _strength_change(name, was, tests.iloc[place], len(report.classes))


def _is_empty(load: Reading, place: int, tests: pd.DataFrame | None) -> bool:
    if drawn := load.random_rows():
        return bool(pd.isna(drawn_values(drawn, load.table.columns, place)).all())
    return tests is not None and tests["n"].iloc[place] == 0


def _kind_pvalue(signal: Signal | None, n_rows: int) -> float:
    """A small load of levels such as 1, 2 and "3+" may lack the one that is no number."""
    if signal is None or not signal.levels:
        return 0.0
    is_number = pd.to_numeric(pd.Series(signal.levels), errors="coerce").notna()
    if is_number.all() or not is_number.any():
        return 0.0
    return float((1 - 1 / signal.sizes.sum()) ** n_rows)  # if that level were as rare as can be


def _signal_change(
    signal: Signal, report: Report, load: Reading, drawn: Drawn, place: int
) -> Change:
    """The p-value is Bernstein's bound, which holds however few rows a class has."""
    codes = {as_stored(label): code for code, label in enumerate(report.classes.index)}
    y: Array = np.array([codes.get(as_stored(c), -1) for c in load.classes.index("class")])[drawn.y]
    bins = bins_of(drawn_values(drawn, load.table.columns, place), signal.edges, signal.levels)
    bins, y = bins[y >= 0], y[y >= 0]
    sizes = np.bincount(y, minlength=len(codes))
    present, was = np.flatnonzero(sizes), signal.merit.sum()
    merit = np.bincount(y, signal.votes[bins, y], len(codes))[present] / sizes[present]
    drop = float((signal.merit[present] - merit).sum())

    pvalue = 1.0
    if drop > 0:
        together = report.profile.rows_per_group if report.profile else 1
        per_row = together * (1 / sizes[present] + 1 / signal.sizes[present])
        variance = signal.variance[present] @ per_row
        largest = (np.ptp(signal.votes, axis=0)[present] * per_row).max()
        pvalue = float(np.exp(-(drop**2) / 2 / (variance + largest * drop / 3 + 1e-300)))
    left = 1 - drop / was
    fate = "has lost its signal" if left > _REVERSED else "has reversed its signal"
    if np.bincount(bins % len(signal.votes)).max(initial=0) >= _ONE_BIN * len(bins):
        fate = "has lost its signal, or has another sign, unit or set of levels"
    words = f"{quote(signal.feature)} {fate}: taking the baseline's as 1, it is now {left:z.2f}."
    return Change("features", 1, left, pvalue, words)


def _strength_change(name: Any, was: dict[Any, Any], now: pd.Series, n_classes: int) -> Change:
    """From the feature tests alone, for a baseline that has no more."""
    from scipy.special import ndtr

    before, after = _strength(was, n_classes), _strength(now.to_dict(), n_classes)
    error = _TAIL_ALLOWANCE * np.sqrt(1 / was["n"] + 1 / max(now["n"], 1))
    # A sparse table's statistic is mostly its number of levels, which format 1 never stored.
    pvalue = 1.0 if was["test"] == "chi2_simulated" else float(ndtr((after - before) / error))
    words = (
        f"{quote(name)} has lost its signal: its correlation was {before:.2f}, and is {after:.2f}."
    )
    return Change("features", before, after, pvalue, words)


def _strength(test: dict[Any, Any], n_classes: int) -> float:
    if pd.isna(test["pvalue"]):
        return 0.0
    if test["test"] == "pearson":
        return float(abs(test["r"]))
    if test["test"] == "anova":
        explained = test["statistic"] * (n_classes - 1)
        return float(np.sqrt(explained / (explained + test["n"]))) if explained < np.inf else 1.0
    return float(np.sqrt(test["statistic"] / test["n"]))
