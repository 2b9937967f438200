"""How the columns that told the classes apart have changed, and whether one gives the label."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._check.changes import Change
from pandas_imbx._check.column_changes import gone
from pandas_imbx._check.expectations import CLEAR_PVALUE, Baseline, positions_by_name
from pandas_imbx._check.value_changes import are_later_periods
from pandas_imbx._errors import percent, quote
from pandas_imbx._imbalance.feature_tests import plain_tests
from pandas_imbx._numerics import Array, shares_pvalue
from pandas_imbx._profile.bins import MISSING, bins_of, drawn_values, rows_stood_for, shifts
from pandas_imbx._profile.signals import Signal, skill_alone
from pandas_imbx._sample.reading import Reading
from pandas_imbx._sample.sample import Drawn
from pandas_imbx._storage.writing import as_stored

# These only choose the words.
_REVERSED, _LOST, _MIN_LOST_COLUMNS = -0.25, 0.25, 3
# A correlation's error is 1 / root n for normal values, and can be a few times that in long tails.
_TAIL_ALLOWANCE = 2.5
_KINDS = {"numeric": "numbers", "nominal": "categories"}

_LEAK_KAPPA = 0.9  # as a kappa
_STRONG_SIGNAL_SHARE = 0.5  # of the merit of a perfect signal


def signal_changes(baseline: Baseline, load: Reading) -> Iterator[Change]:
    """Whether each column still tells the classes apart. For a report, also what became of it."""
    drawn = load.random_rows()
    has_labels = baseline.has_labels_as(load)
    positions = positions_by_name(load)
    signals = {signal.feature: signal for signal in baseline.signals or []}
    before = {} if baseline.tests is None else baseline.tests.to_dict("index")
    tests = None
    if before and (drawn is None or baseline.signals is None) and len(load.classes) > 1:
        tests = plain_tests(load.table).to_frame()

    links = []
    for name in baseline.clear_features():
        told = f"{quote(name)} told the classes apart"
        if as_stored(name) not in positions:
            yield gone(name, f"{told}, and is now gone.", load)
            continue
        position = positions[as_stored(name)]
        if position is None:
            continue
        signal = signals.get(name)
        skipped = load.table.columns.skipped[position]
        kind = load.table.columns.kinds[position]

        if skipped is not None:
            yield Change("features", 1, 0, 0, f"{told}, and is now skipped ({skipped}).", name)
        elif _is_empty(load, position, tests):
            if before:
                yield _emptied(name, before[name]["n"], baseline, load)
        elif signal and drawn and (values := _read_as(signal, load, drawn, position)) is not None:
            edges = signal.distribution.edges if signal.distribution else signal.edges
            if len(edges) and are_later_periods(values, edges, edges[-1], beyond=1 / 2):
                continue
            moves = list(_shifts(signal, baseline, load, drawn, values))
            if baseline.report:  # A profile has its own description of the column.
                yield from moves
            if has_labels:
                links.append(_signal_change(signal, baseline, load, drawn, values))
                yield _with_clearest_move(links[-1], moves)
        elif before and kind != before[name]["kind"]:
            then, now = (_KINDS.get(word, word) for word in (before[name]["kind"], kind))
            yield Change(
                "features", 1, 0, 0, f"{told} when it held {then}, and now holds {now}.", name
            )
        elif tests is not None and baseline.report and _is_comparable(baseline, before[name]):
            n_classes = len(baseline.report.classes)
            yield _strength_change(name, before[name], tests.iloc[position], n_classes)
    yield from _change_of_labels(links)


def _is_comparable(baseline: Baseline, test: dict[Any, Any]) -> bool:
    """Whether a baseline without signals has a test of the column's values on independent rows."""
    # Only the reports that record adjust_for passed their groups and time on to the tests.
    roles = ("groups", "time", "adjust_for") if "adjust_for" in baseline.options else ()
    is_plain = all(baseline.options.get(role) is None for role in roles)
    return baseline.signals is None and is_plain and test["test"] != "presence"


def _emptied(name: Any, n_filled: int, baseline: Baseline, load: Reading) -> Change:
    assert baseline.classes is not None
    n_before, n_after = int(baseline.classes["count"].sum()), int(load.classes.counts.sum())
    pvalue = shares_pvalue((n_filled, n_before), (0, n_after), 1)
    words = f"{quote(name)} told the classes apart, and is now empty."
    return Change("features", 1, 0, pvalue, words, name)


def _with_clearest_move(link: Change, moves: list[Change]) -> Change:
    """The link is read through the baseline's bins, so values that move can seem to lose it."""
    clear = [move for move in moves if move.pvalue < CLEAR_PVALUE]
    if not clear:
        return link
    largest = max(clear, key=lambda move: move.now)
    return replace(link, words=f"{link.words} Its values have moved too: {largest.words}")


def _change_of_labels(links: list[Change]) -> Iterator[Change]:
    if len(links) < _MIN_LOST_COLUMNS:
        return
    left, pvalue = np.median([(link.now, link.pvalue) for link in links], axis=0)
    if left < _LOST:
        words = (
            "Most columns have lost their link to the class at once, so look at the labels first. "
            "They may have been swapped, or joined to the wrong rows."
        )
        yield Change("features", 1, left, pvalue, words)


def _is_empty(load: Reading, position: int, tests: pd.DataFrame | None) -> bool:
    if drawn := load.random_rows():
        return bool(pd.isna(drawn_values(drawn, load.table, position)).all())
    return tests is not None and tests["n"].iloc[position] == 0


def _read_as(signal: Signal, load: Reading, drawn: Drawn, position: int) -> Array | None:
    """The load's values as levels or as numbers, whichever the baseline had; None if they are not.

    Numbers may come as a category, and a small load of 1, 2 and "3+" may have only numbers.
    """
    # A signal with neither levels nor a distribution has the codes of an ordered category.
    values = drawn_values(
        drawn, load.table, position, as_codes=not (signal.distribution or signal.levels)
    )
    if signal.levels:
        if values.dtype == object or (bins_of(values, signal.edges, signal.levels) >= 0).any():
            return values
        return None
    if values.dtype != object:
        return values
    numbers = np.asarray(pd.to_numeric(pd.Series(values, dtype=object), errors="coerce"), float)
    return numbers if (pd.isna(numbers) == pd.isna(values)).all() else None


def _shifts(
    signal: Signal, baseline: Baseline, load: Reading, drawn: Drawn, values: Array
) -> Iterator[Change]:
    if signal.distribution is None:
        return
    weights = rows_stood_for(drawn, load.table)
    design_effect, allowance = baseline.rows_per_group, baseline.allowance(load)
    for shift in shifts(signal.distribution, values, weights, design_effect, allowance):
        words = f"{quote(signal.feature)} {shift.was}, and now {shift.now}. {shift.meaning}".strip()
        yield Change("features", 0, shift.size, shift.pvalue, words, signal.feature, shift.size)


def _signal_change(
    signal: Signal, baseline: Baseline, load: Reading, drawn: Drawn, values: Array
) -> Change:
    """The p-value is Bernstein's bound, which holds however few rows a class has."""
    y = baseline.codes_of(load.classes)[drawn.y]
    n_classes = len(signal.merit)
    bins, y = bins_of(values, signal.edges, signal.levels)[y >= 0], y[y >= 0]
    sizes = np.bincount(y, minlength=n_classes)
    present = np.flatnonzero(sizes)
    was = signal.merit.sum()
    merit = np.bincount(y, signal.votes[bins, y], n_classes)[present] / sizes[present]
    drop = float((signal.merit[present] - merit).sum())

    pvalue = 1.0
    if drop > 0:
        per_row = baseline.rows_per_group * (1 / sizes[present] + 1 / signal.sizes[present])
        variance = signal.variance[present] @ per_row
        largest = (np.ptp(signal.votes, axis=0)[present] * per_row).max()
        pvalue = float(np.exp(-(drop**2) / 2 / (variance + largest * drop / 3 + 1e-300)))
    left = 1 - drop / was
    fate = "has lost its signal" if left > _REVERSED else "has reversed its signal"
    was_present = 1.0
    if signal.distribution:
        was_present = 1 - signal.distribution.shares[MISSING]
    elif baseline.tests is not None and baseline.classes is not None:
        n_filled = dict(baseline.tests["n"].items())[signal.feature]
        was_present = n_filled / baseline.classes["count"].sum()
    missing = np.bincount(y, bins == MISSING, n_classes)[present] / sizes[present]
    if missing.max(initial=0) - (1 - was_present) > (1 - left) / 2 > 0:
        fate = f"is now missing on {percent(missing.max())} of one class's rows"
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
    # A sparse table's statistic is mostly its number of levels, which the baseline lacks.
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


def new_leaks(baseline: Baseline, load: Reading) -> Iterator[Change]:
    drawn = load.random_rows()
    skills = None if drawn is None else skill_alone(drawn, load.table)
    if skills is None or (baseline.report and baseline.tests is None):
        return
    innocent = set(map(as_stored, _possible_earlier_leaks(baseline)))
    for name, skill in zip(load.table.columns.names[skills.index], skills, strict=True):
        if skill >= _LEAK_KAPPA and as_stored(name) not in innocent:
            words = (
                f"{quote(name)} alone almost gives the label, as it did not in the baseline. If "
                "it would not be known at prediction time, name it in exclude=."
            )
            yield Change("features", 0, float(skill), 0, words)


def _possible_earlier_leaks(baseline: Baseline) -> list[Any]:
    """The baseline's columns that may always have come near to the label."""
    report, tests, signals = baseline.report, baseline.tests, baseline.signals
    if report is None or tests is None:
        telling = baseline.profile.telling if baseline.profile else None
        names = [column.name for column in baseline.columns] if telling is None else telling
        return [*names, *(baseline.options.get("exclude") or ())]
    untested = list(baseline.options.get("adjust_for") or ())
    if report.attainable and report.attainable.split_by is not None:
        untested.append(report.attainable.split_by)
    if signals is None or report.attainable is None or report.doubts:
        return [*tests.index, *untested]
    perfect = len(report.classes) - 1
    names = [
        signal.feature for signal in signals if signal.merit.sum() >= _STRONG_SIGNAL_SHARE * perfect
    ]
    names += untested
    # Dates get no signal, and nor does a feature of a small baseline.
    measured = [signal.feature for signal in signals]
    return names + [name for name in tests.index[tests["discriminative"]] if name not in measured]
