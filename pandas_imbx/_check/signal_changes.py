"""How the columns that told the classes apart have changed, and whether one gives the label.

A *signal* is a stored rule in which each bin of one column gives every class a vote. Its *merit* is
the mean vote that a class's rows give to their own class (see ``_profile/signals.py``). The rule is
tried again on the load, and the share of its merit that is *left* says how well it still works.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._check.changes import Change
from pandas_imbx._check.column_changes import gone
from pandas_imbx._check.expectations import (
    CLEAR_PVALUE,
)
from pandas_imbx._check.load import Load
from pandas_imbx._check.value_changes import are_later_periods
from pandas_imbx._errors import percent, quote
from pandas_imbx._numerics import Array, shares_pvalue
from pandas_imbx._profile.bins import MISSING, bins_of, rows_stood_for, shifts
from pandas_imbx._profile.signals import Signal, skill_alone
from pandas_imbx._storage.writing import as_stored

# These three choose what is said of signals that fail. All the numbers here are judgements.
_REVERSED = -0.25  # With no more of its merit left, a signal is called reversed and not lost.
_LOST = 0.25  # If the median signal has less left, the labels are suspected.
_MIN_LOST_COLUMNS = 3  # signals that it takes to suspect the labels

# A correlation's standard error is 1 / sqrt(n) for normal values. It is multiplied by this, since
# long tails can make it a few times as large.
_TAIL_ALLOWANCE = 2.5
_LEAK_KAPPA = 0.9  # A column that gives this kappa alone is a leak.

_KINDS = {"numeric": "numbers", "nominal": "categories"}  # a message's word for each kind


def signal_changes(load: Load) -> Iterator[Change]:
    """Yields the changes in each column that told the classes apart: whether it still does.

    A column is judged by its signal, or for an older report by its feature test. A last change
    points to the labels, if most signals are lost at once.
    """
    of_signals = []
    for expected in load.expected.signals:
        name, signal = expected.name, expected.signal
        told = f"{quote(name)} told the classes apart"
        if as_stored(name) not in load.positions:
            yield gone(name, f"{told}, and is now gone.", load)
            continue
        position = load.positions[as_stored(name)]
        if position is None:
            continue
        if (skipped := load.table.columns.skipped[position]) is not None:
            yield Change.certain(column=name, words=f"{told}, and is now skipped ({skipped}).")
            continue
        values = load.values(position, as_codes=expected.votes_on_ranks)
        kind = load.table.columns.kinds[position]
        if pd.isna(values).all():
            if expected.n_filled is not None:
                before = (expected.n_filled, load.expected.n_rows)
                pvalue = shares_pvalue(before, (0, load.n_rows), design_effect=1)
                words = f"{told}, and is now empty."
                yield Change("features", was=1, now=0, pvalue=pvalue, words=words, feature=name)
        elif signal and load.has_few_classes and bool(signal.levels) == (values.dtype == object):
            # The rule fits the column's kind of value. But it says nothing of later years, or of
            # one season's narrow range.
            edges = signal.distribution.edges if signal.distribution else signal.edges
            if len(edges) and are_later_periods(values, edges, edges[-1], beyond=1 / 2):
                continue
            if load.allowances().is_seasonal(name):
                continue
            moves = list(_shifts(signal, load, values))
            if expected.watches_values:
                yield from moves
            if load.has_labels_to_compare:
                change = _signal_change(signal, expected.filled_share, load, values)
                of_signals.append(change)
                yield _with_clearest_move(change, moves)
        elif expected.kind not in (None, kind):
            then, now = (_KINDS.get(word, word) for word in (str(expected.kind), kind))
            words = f"{told} when it held {then}, and now holds {now}."
            yield Change.certain(column=name, words=words)
        elif expected.plain_test and len(load.classes) > 1:
            assert load.expected.classes is not None
            test = load.plain_tests().iloc[position]
            yield _strength_change(name, expected.plain_test, test, len(load.expected.classes))
    yield from _change_of_labels(of_signals)


def _shifts(signal: Signal, load: Load, values: Array) -> Iterator[Change]:
    """Yields each shift of the (drawn rows,) values from the signal's histogram, if it has one."""
    if signal.distribution is None:
        return
    weights = rows_stood_for(load.drawn, load.table)
    design_effect, allowance = load.expected.rows_per_group, load.share_that_classes_explain()
    for shift in shifts(
        signal.distribution, values, weights, design_effect=design_effect, allowance=allowance
    ):
        words = f"{quote(signal.feature)} {shift.was}, and now {shift.now}. {shift.meaning}".strip()
        yield Change(
            "features",
            was=0,
            now=shift.size,
            pvalue=shift.pvalue,
            words=words,
            feature=signal.feature,
            size=shift.size,
        )


def _with_clearest_move(change: Change, moves: list[Change]) -> Change:
    """A signal's change, whose message also names the largest clear shift in the column's values.

    The signal is read through the baseline's bins, so values that move can seem to lose it.
    """
    clear = [move for move in moves if move.pvalue < CLEAR_PVALUE]
    if not clear:
        return change
    largest = max(clear, key=lambda move: move.now)
    return replace(change, words=f"{change.words} Its values have moved too: {largest.words}")


def _change_of_labels(of_signals: list[Change]) -> Iterator[Change]:
    """Yields a change that points to the labels, if most signals have little merit left."""
    if len(of_signals) < _MIN_LOST_COLUMNS:
        return
    left, pvalue = np.median([(change.now, change.pvalue) for change in of_signals], axis=0)
    if left < _LOST:
        words = (
            "Most columns have lost their link to the class at once, so look at the labels first. "
            "They may have been swapped, or joined to the wrong rows."
        )
        yield Change("features", was=1, now=left, pvalue=pvalue, words=words)


def _signal_change(signal: Signal, filled_share: float, load: Load, values: Array) -> Change:
    """Tries a signal on the load's (drawn rows,) values. ``now`` is the share of its merit left.

    ``filled_share`` is the share of the column's cells that were filled in the baseline. The
    p-value is Bernstein's bound, which holds however few rows a class has.
    """
    y = load.class_codes()[load.drawn.y]
    n_classes = len(signal.merit)
    is_known_class = y >= 0
    bins, y = bins_of(values, signal.edges, signal.levels)[is_known_class], y[is_known_class]
    sizes = np.bincount(y, minlength=n_classes)
    present = np.flatnonzero(sizes)
    was = signal.merit.sum()
    merit = np.bincount(y, signal.votes[bins, y], n_classes)[present] / sizes[present]
    drop = float((signal.merit[present] - merit).sum())

    pvalue = 1.0
    if drop > 0:
        per_row = load.expected.rows_per_group * (1 / sizes[present] + 1 / signal.sizes[present])
        variance = signal.variance[present] @ per_row
        # The most that one row, or one group, can move the drop.
        largest = (np.ptp(signal.votes, axis=0)[present] * per_row).max()
        pvalue = float(np.exp(-(drop**2) / 2 / (variance + largest * drop / 3 + 1e-300)))
    left = 1 - drop / was
    fate = "has lost its signal" if left > _REVERSED else "has reversed its signal"
    missing = np.bincount(y, bins == MISSING, n_classes)[present] / sizes[present]
    more_missing = missing.max(initial=0) - (1 - filled_share)
    if more_missing > (1 - left) / 2 > 0:  # New blanks explain over half of the loss.
        fate = f"is now missing on {percent(missing.max())} of one class's rows"
    strength = f"a rule from the baseline works {max(left, 0):.0%} as well as it did"
    if left <= _REVERSED:
        strength = "a rule from the baseline now points to the wrong class"
    words = f"{quote(signal.feature)} {fate}: {strength}."
    return Change("features", was=1, now=left, pvalue=pvalue, words=words, feature=signal.feature)


def _strength_change(name: Any, was: dict[Any, Any], now: pd.Series, n_classes: int) -> Change:
    """The change in a feature's correlation with the class, for a baseline that has no signals.

    ``was`` and ``now`` are its rows of ``feature_tests``. The p-value is a one-sided z-test's.
    """
    from scipy.special import ndtr

    before, after = _strength(was, n_classes), _strength(now.to_dict(), n_classes)
    error = _TAIL_ALLOWANCE * np.sqrt(1 / was["n"] + 1 / max(now["n"], 1))
    # A sparse table's statistic is mostly its number of levels, which the baseline lacks.
    pvalue = 1.0 if was["test"] == "chi2_simulated" else float(ndtr((after - before) / error))
    words = (
        f"{quote(name)} has lost its signal: its correlation was {before:.2f}, and is {after:.2f}."
    )
    return Change("features", was=before, now=after, pvalue=pvalue, words=words, feature=name)


def _strength(test: dict[Any, Any], n_classes: int) -> float:
    """A feature test's effect size, on the scale of a correlation; 0 if it was not tested.

    It is the size of Pearson's r, about the correlation ratio for ANOVA, and phi for chi-square.
    """
    if pd.isna(test["pvalue"]):
        return 0.0
    if test["test"] == "pearson":
        return float(abs(test["r"]))
    if test["test"] == "anova":
        explained = test["statistic"] * (n_classes - 1)
        return float(np.sqrt(explained / (explained + test["n"]))) if explained < np.inf else 1.0
    return float(np.sqrt(test["statistic"] / test["n"]))


def new_leaks(load: Load) -> Iterator[Change]:
    """Yields a change for each column that alone almost gives the label, and did not before."""
    if load.expected.possible_leaks is None or not load.has_few_classes:
        return
    not_new = set(map(as_stored, load.expected.possible_leaks))
    by_name = {}
    if (skills := skill_alone(load.drawn, load.table)) is not None:
        by_name = dict(zip(load.table.columns.names[skills.index], skills, strict=True))
    # If the target came as bare values, a column that gives it was left out, and so not measured.
    for name in load.table.source.candidates.gave_the_target:
        if name not in load.expected.names:
            by_name[name] = 1
    for name, skill in by_name.items():
        if skill >= _LEAK_KAPPA and as_stored(name) not in not_new:
            words = (
                f"{quote(name)} alone almost gives the label, as it did not in the baseline. If "
                "it would not be known at prediction time, name it in exclude=."
            )
            yield Change("features", was=0, now=float(skill), pvalue=0, words=words, feature=name)
