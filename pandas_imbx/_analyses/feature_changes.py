"""What has become of the features that clearly told the baseline's classes apart?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._analyses.changes import Change, baseline_codes, shares_pvalue
from pandas_imbx._analyses.distributions import (
    MISSING,
    bins_of,
    class_weights,
    drawn_values,
    shifts,
)
from pandas_imbx._analyses.reading import Reading
from pandas_imbx._display.blocks import percent
from pandas_imbx._errors import quote
from pandas_imbx._intake.step5_draw import Drawn
from pandas_imbx._options import Testing
from pandas_imbx._results.profile import Signal
from pandas_imbx._results.report import Report
from pandas_imbx._results.storing import as_stored
from pandas_imbx._typing import Array
from pandas_imbx._univariate.feature_tests import run_tests

_CLEAR_PVALUE = 1e-6
_REVERSED, _LOST, _ONE_BIN, _SEVERAL = -0.25, 0.25, 0.95, 3  # These only choose the words.
# A correlation's error is 1 / root n for normal values, and can be a few times that in long tails.
_TAIL_ALLOWANCE = 2.5
_KINDS = {"numeric": "numbers", "nominal": "categories"}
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

    links = []
    for name in clear_features(report):
        if as_stored(name) in excluded:
            continue
        place = places.get(as_stored(name))
        was = before[name]
        told = f"{quote(name)} told the classes apart"
        if place is None:
            yield Change("features", 1, 0, 0, f"{told}, and is now gone.")
        elif columns.skipped[place] is not None:
            yield Change(
                "features", 1, 0, 0, f"{told}, and is now skipped ({columns.skipped[place]})."
            )
        elif _is_empty(load, place, tests):
            pvalue = shares_pvalue((was["n"], n_before), (0, n_after), 1)
            yield Change("features", 1, 0, pvalue, f"{told}, and is now empty.")
        elif name in signals and drawn and _can_be_read_as(signals[name], load, drawn, place):
            values = _read_as(signals[name], load, drawn, place)
            moves = list(_shifts(signals[name], report, load, drawn, values))
            link = _signal_change(signals[name], report, load, drawn, values, was["n"] / n_before)
            yield from moves
            yield _with_clearest_move(link, moves)
            links.append(link)
        elif columns.kinds[place] != was["kind"]:
            then, now = (_KINDS.get(kind, kind) for kind in (was["kind"], columns.kinds[place]))
            words = f"{told} when it held {then}, and now holds {now}."
            yield Change("features", 1, 0, 0, words)
        elif tests is not None and not has_signals(report):
            yield _strength_change(name, was, tests.iloc[place], len(report.classes))
    yield from _change_of_labels(links)


def _with_clearest_move(link: Change, moves: list[Change]) -> Change:
    """The link is read through the baseline's bins, so values that move can seem to lose it."""
    clear = [move for move in moves if move.pvalue < _CLEAR_PVALUE]
    if not clear:
        return link
    largest = max(clear, key=lambda move: move.now)
    return replace(link, words=f"{link.words} Its values have moved too: {largest.words}")


def _change_of_labels(links: list[Change]) -> Iterator[Change]:
    if len(links) < _SEVERAL:
        return
    left, pvalue = np.median([(link.now, link.pvalue) for link in links], axis=0)
    if left < _LOST:
        words = (
            "Most columns have lost their link to the class at once, so look at the labels first. "
            "They may have been swapped, or joined to the wrong rows."
        )
        yield Change("features", 1, left, pvalue, words)


def _is_empty(load: Reading, place: int, tests: pd.DataFrame | None) -> bool:
    if drawn := load.random_rows():
        return bool(pd.isna(drawn_values(drawn, load.table, place)).all())
    return tests is not None and tests["n"].iloc[place] == 0


def _read_as(signal: Signal, load: Reading, drawn: Drawn, place: int) -> Array:
    """The load's values as levels or as numbers, whichever the baseline had."""
    # Format 2 kept the codes of an ordered category.
    values = drawn_values(
        drawn, load.table, place, as_codes=not (signal.distribution or signal.levels)
    )
    if signal.levels or values.dtype != object:
        return values
    return np.asarray(pd.to_numeric(pd.Series(values, dtype=object), errors="coerce"), float)


def _can_be_read_as(signal: Signal, load: Reading, drawn: Drawn, place: int) -> bool:
    """Numbers may come as a category, and a small load of 1, 2 and "3+" may have only numbers."""
    values = _read_as(signal, load, drawn, place)
    if signal.levels:
        is_known = bins_of(values, signal.edges, signal.levels) >= 0
        return bool(values.dtype == object or is_known.any())
    return bool((pd.isna(values) == pd.isna(drawn_values(drawn, load.table, place))).all())


def _shifts(
    signal: Signal, report: Report, load: Reading, drawn: Drawn, values: Array
) -> Iterator[Change]:
    if signal.distribution is None or report.profile is None:
        return
    codes, counts = baseline_codes(report, load.classes), load.classes.counts
    before = np.append(report.classes["count"] / report.classes["count"].sum(), 0)[codes]
    allowance = np.maximum(counts / counts.sum() - before, 0).sum()
    weights, together = class_weights(drawn, load.table), report.profile.rows_per_group
    for shift in shifts(signal.distribution, values, weights, together, allowance):
        words = f"{quote(signal.feature)} {shift.was}, and now {shift.now}. {shift.meaning}".strip()
        yield Change("features", 0, shift.size, shift.pvalue, words, signal.feature, is_share=True)


def _signal_change(
    signal: Signal, report: Report, load: Reading, drawn: Drawn, values: Array, was_present: float
) -> Change:
    """The p-value is Bernstein's bound, which holds however few rows a class has."""
    y, n_classes = baseline_codes(report, load.classes)[drawn.y], len(report.classes)
    bins, y = bins_of(values, signal.edges, signal.levels)[y >= 0], y[y >= 0]
    sizes = np.bincount(y, minlength=n_classes)
    present, was = np.flatnonzero(sizes), signal.merit.sum()
    merit = np.bincount(y, signal.votes[bins, y], n_classes)[present] / sizes[present]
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
    if signal.distribution:
        was_present = 1 - signal.distribution.shares[MISSING]
    missing = np.bincount(y, bins == MISSING, n_classes)[present] / sizes[present]
    if missing.max(initial=0) - (1 - was_present) > (1 - left) / 2 > 0:
        fate = f"is now missing on {percent(missing.max())} of one class's rows"
    elif np.bincount(bins % len(signal.votes)).max(initial=0) >= _ONE_BIN * len(bins):
        fate = "has lost its signal, or has another sign, unit or spelling"
    strength = f"a rule from the baseline works {max(left, 0):.0%} as well as it did"
    if left <= _REVERSED:
        strength = "a rule from the baseline now points to the wrong class"
    words = f"{quote(signal.feature)} {fate}: {strength}."
    return Change("features", 1, left, pvalue, words, signal.feature)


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
