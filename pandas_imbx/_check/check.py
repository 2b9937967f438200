"""Runs ``check``: reads the frame once, and finds every way in which it fails.

``find_failures`` is the way in. A frame can break a fixed limit, such as ``max_ir``, or differ from
a baseline. For the second, ``_baseline_failures`` gathers the changes and decides which fail.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist
from typing import Any

from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._analysis.structure import for_feature_tests
from pandas_imbx._attainable.attainable import attainable_kappa
from pandas_imbx._attainable.result import AttainableKappa
from pandas_imbx._check.changes import Failure, as_failures
from pandas_imbx._check.column_changes import column_changes, unit_changes
from pandas_imbx._check.expectations import (
    Expectations,
    ExpectedKappa,
)
from pandas_imbx._check.load import Load, with_known_columns
from pandas_imbx._check.model_changes import kappa_failures, prediction_changes, scored_batch
from pandas_imbx._check.row_changes import class_changes, row_changes
from pandas_imbx._check.signal_changes import new_leaks, signal_changes
from pandas_imbx._errors import DataError, ImbxError, listing, quote, warn
from pandas_imbx._imbalance import zhu
from pandas_imbx._imbalance.feature_tests import feature_test_jobs, run_feature_tests
from pandas_imbx._intake.classes import require_two_classes
from pandas_imbx._intake.settle import read_table
from pandas_imbx._intake.source import Source
from pandas_imbx._options import DoubtKind, Estimation, Testing, require_choice, require_number
from pandas_imbx._profile.description import DESCRIBED_ROWS
from pandas_imbx._sample.drawing import drawing_jobs

#: The chance that a sound load may fail: this much for all of a baseline's comparisons together,
#: and as much again for its kappa. It is a judgement.
FALSE_ALARMS = 0.005
# The fields of Limits that are numbers, by the side from which they bound.
_UPPER_LIMITS = ("max_ir", "max_adjusted_ir", "max_kappa_drop")
_LOWER_LIMITS = ("min_rows", "min_class_size", "min_discriminative", "min_kappa")


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The arguments of ``check``, with any baseline already turned into its expectations."""

    max_ir: float | None
    max_adjusted_ir: float | None
    min_rows: int | None
    min_class_size: int | None
    min_discriminative: int | None
    min_kappa: float | None
    max_kappa_drop: float | None
    baseline: Expectations | None
    forbid: list[str]  # the kinds of doubt that fail
    tolerance: float  # how large a change from the baseline may be; see Change.exceeds
    lam: float  # the weight of the discriminative features in the adjusted imbalance ratio

    def __post_init__(self) -> None:
        if not (self.numbers or self.baseline or self.forbid):
            choices = [name for name in vars(self) if name not in ("tolerance", "lam")]
            names = listing(choices, str, most=len(choices))
            raise ImbxError(f"check needs at least one limit among {names}.")
        for name, limit in (self.numbers | {"lam": self.lam}).items():
            require_number(name, limit)
        for kind in self.forbid:
            require_choice("A kind in forbid", kind, DoubtKind)
        has_kappa = self.baseline and (self.baseline.compares_estimates or self.baseline.model)
        if self.max_kappa_drop is not None:
            require_number("max_kappa_drop", self.max_kappa_drop)
            if not has_kappa:
                raise ImbxError(
                    "max_kappa_drop needs a baseline to drop from. Pass a report or a model."
                )
        if self.baseline:
            require_number("tolerance", self.tolerance)
            if self.tolerance < 0:
                raise ImbxError(f"tolerance cannot be negative, as {self.tolerance} is.")

    def require_no_labels(self) -> None:
        """Raises ImbxError if any limit needs labels. It is for a call without a target."""
        names = [name for name in self.numbers if name != "min_rows"]
        if self.forbid:
            names.append("forbid")
        if names:
            raise ImbxError(
                f"{listing(names, str)} cannot be checked without labels. Pass the target."
            )

    @property
    def numbers(self) -> dict[str, Any]:
        """The numeric limits that were given, by name."""
        named = {name: v for name, v in vars(self).items() if name in _UPPER_LIMITS + _LOWER_LIMITS}
        if self.baseline and self.baseline.model:  # It is then part of the baseline's check.
            del named["max_kappa_drop"]
        return {name: limit for name, limit in named.items() if limit is not None}

    @property
    def need_tests(self) -> bool:
        """Whether the feature tests must run, for a limit or for an older baseline."""
        if self.baseline and any(expected.plain_test for expected in self.baseline.signals):
            return True
        return self.max_adjusted_ir is not None or self.min_discriminative is not None

    @property
    def need_kappa(self) -> bool:
        """Whether the attainable kappa must be estimated."""
        return self.min_kappa is not None or "max_kappa_drop" in self.numbers

    @property
    def need_features(self) -> bool:
        """Whether anything but the labels must be read."""
        return bool(self.need_tests or self.need_kappa or self.forbid or self.baseline)


def find_failures(
    source: Source, limits: Limits, testing: Testing, estimation: Estimation
) -> list[Failure]:
    """Every failure of the frame: first those against the baseline, then those of each limit.

    Only what the limits need is computed. A limit that the data leave no way to evaluate fails,
    with a value of None. A call that does not fit its baseline raises ImbxError instead.
    """
    expected = limits.baseline
    given = {name: float(limit) for name, limit in limits.numbers.items()}
    if limits.forbid:
        given["forbid"] = 0
    if expected and expected.is_weighted:
        _require_same_weighting(expected, source)
    if expected and "max_kappa_drop" in given:
        _require_same_splits(expected, source)
    try:
        analysis, load = _read(source, limits, testing, estimation)
    except DataError as error:
        return _unreadable(error, given, expected)
    table = analysis.first_table
    counts, totals = table.classes.counts, table.classes.totals

    @cache
    def n_discriminative() -> int:
        structure = for_feature_tests(table, estimation.split)
        return run_feature_tests(structure, testing, only_decisions=True).n_discriminative

    @cache
    def attainable() -> AttainableKappa:
        analysis.warn_of_doubts(but_not=limits.forbid)
        return attainable_kappa(analysis)

    measures: dict[str, Callable[[], float]] = {
        "max_ir": lambda: zhu.imbalance_ratio(totals),
        "max_adjusted_ir": lambda: zhu.adjusted_ir(
            zhu.imbalance_ratio(totals), n_discriminative(), float(limits.lam)
        ),
        "min_rows": lambda: int(counts.sum()) + table.survey.n_unlabelled,
        "min_class_size": lambda: int(counts.min()),
        "min_discriminative": n_discriminative,
        "min_kappa": lambda: attainable().kappa,
    }
    broken = _baseline_failures(load, limits) if load else []
    for name, limit in given.items():
        try:
            if name != "min_rows":
                require_two_classes(table.classes.labels)
            if name == "forbid":
                broken += _forbidden(analysis, limits.forbid)
            elif name == "max_kappa_drop" and expected:
                if expected.kappa is None:
                    raise DataError("The baseline has no attainable kappa; its notes say why.")
                broken += _kappa_drop(expected.kappa, attainable(), limit)
            elif _breaks(name, value := measures[name](), limit):
                broken.append(Failure(name, limit, value))
        except DataError as error:
            broken.append(Failure(name, limit, value=None, reason=str(error)))
    return broken


def _forbidden(analysis: Analysis, kinds: list[str]) -> list[Failure]:
    """A failure for each doubt that is of one of the forbidden kinds."""
    failures = []
    # If the target came as bare values, a column that gives it was left out, and raised no doubt.
    left_out = analysis.first_source.candidates.gave_the_target if "leak" in kinds else ()
    for name in left_out:
        words = (
            f"Possible leak: {quote(name)} gives every label. If it is the target's own column, or "
            "would not be known at prediction time, name it in exclude=."
        )
        failures.append(Failure("forbid", limit=0, value=1, reason=words, column=name))
    for doubt in analysis.doubts():
        if doubt.kind in kinds:
            column = doubt.columns[0] if len(doubt.columns) == 1 else None
            failures.append(
                Failure("forbid", limit=0, value=1, reason=doubt.message, column=column)
            )
    return failures


def _read(
    source: Source, limits: Limits, testing: Testing, estimation: Estimation
) -> tuple[Analysis, Load | None]:
    """Settles the frame, and gathers in one pass what all the limits need.

    Returns the frame's analysis, and the frame as a load if there is a baseline.
    """
    expected = limits.baseline
    trains = limits.need_kappa or bool(limits.forbid)
    if not trains:
        estimation = replace(estimation, max_rows=min(estimation.max_rows, DESCRIBED_ROWS))
    table = read_table(
        with_known_columns(source, expected) if expected else source,
        will_sample=trains or bool(expected),
        may_have_one_class=bool(expected) or limits.min_rows is not None,  # as a small load may
    )
    jobs = drawing_jobs(table, estimation) if trains else []
    if limits.need_tests and len(table.classes) > 1:
        jobs += feature_test_jobs(table, testing, only_decisions=True)
    analysis = Analysis(table, estimation)
    if expected:
        return analysis, Load(table, expected, estimation, jobs)
    table.gather(*jobs)
    return analysis, None


def _baseline_failures(load: Load, limits: Limits) -> list[Failure]:
    """Compares the load with its baseline in every way, and keeps the clear and large changes.

    It warns of what could not be compared. The order of the changes matters, since only the first
    to fail is reported for each column.
    """
    expected = load.expected
    changes = list(class_changes(load)) if load.has_labels_to_compare else []
    every_row = load.on_every_row()
    changes += [*unit_changes(every_row), *column_changes(every_row)]
    changes += [*signal_changes(load), *new_leaks(load)]
    of_model, unscored = [], []
    if model := expected.model:
        try:
            batch = scored_batch(model, every_row)
            changes += prediction_changes(model, batch, every_row.allowances())
            of_model = kappa_failures(
                model, load, batch, drop=limits.max_kappa_drop, false_alarms=FALSE_ALARMS
            )
        except ImbxError as error:
            unscored.append(Failure("predictions", limit=0, value=None, reason=str(error)))
    elif load.table.vectors.has_target and expected.classes is None:
        warn(
            "The baseline was made without a target, so it cannot say whether these labels still "
            "follow from the columns. Store one that has the target."
        )
    changes += row_changes(load)
    for caveat in expected.caveats:
        warn(caveat)

    failing = []
    for change in changes:
        is_clear = change.pvalue * len(changes) <= FALSE_ALARMS  # Bonferroni's correction
        # A class that appears or vanishes is a large change, however small its share.
        if is_clear and (change.name == "classes" or change.exceeds(limits.tolerance)):
            failing.append(change)
        elif change.name == "classes" and change.was == 0:
            warn(f"{change.words} That is too few to fail: the baseline may have missed it.")
    watched = {*expected.features(), *(column.description.name for column in expected.columns)}
    # That the model refuses the load is reported only if no change explains it.
    return (as_failures(failing, len(watched)) or unscored) + of_model


def _unreadable(
    error: DataError, given: dict[str, float], baseline: Expectations | None
) -> list[Failure]:
    """The failures of a frame that cannot be read. ``given`` has each limit by name.

    With a baseline or ``min_rows`` there is one failure, and otherwise one for each limit.
    """
    if "min_rows" in given:
        given = {"min_rows": given["min_rows"]}
    elif baseline and baseline.classes is not None:
        given = {"classes": len(baseline.classes)}
    elif baseline:
        given = {"features": len(baseline.columns)}
    return [Failure(name, limit, value=None, reason=str(error)) for name, limit in given.items()]


def _breaks(name: str, value: float, limit: float) -> bool:
    """Whether a value is on the wrong side of the limit of this name. NaN always is."""
    return not (value <= limit if name in _UPPER_LIMITS else value >= limit)


def _require_same_weighting(expected: Expectations, source: Source) -> None:
    """Raises ImbxError if only one of the baseline and the load has weights."""
    was = expected.weights
    is_weighted = source.vectors.weights is not None
    if was is None and is_weighted:
        raise ImbxError(
            "This load has weights, and the baseline was made without. One would give the "
            "population's shares and the other the rows', so they cannot be compared. Store a "
            "baseline that was made with weights=, or leave it out here."
        )
    if was is not None and not is_weighted:
        raise ImbxError(
            f"The baseline was made with weights={quote(was)}, so its shares are the population's "
            "and cannot be compared with those of rows. Pass weights= here too."
        )


def _require_same_splits(expected: Expectations, source: Source) -> None:
    """Raises ImbxError if only one of the baseline and the load has groups, or has a time."""
    for role, was in expected.split_by.items():
        if (was is None) != (getattr(source.vectors, role) is None):
            raise ImbxError(
                f"The baseline was made with {role}={quote(was)}. Its kappa can be compared only "
                "with one that is split the same way."
            )


def _kappa_drop(before: ExpectedKappa, after: AttainableKappa, limit: float) -> list[Failure]:
    """A failure if the attainable kappa has dropped by more than ``limit``, and beyond chance.

    The test is a one-sided z-test. Each standard error comes from the half of the estimate's
    interval that faces the other estimate.
    """
    normal = NormalDist()
    z = normal.inv_cdf((1 + after.ci.confidence_level) / 2)
    standard_error = math.hypot(before.standard_error, (after.ci.high - after.kappa) / z)
    was, now, how = before.kappa, after.kappa, ""
    # A split that was chosen for only one of the two would pass for a change.
    if before.split != after.split and after.kappa_at_random is not None:
        was, now, how = before.at_random, after.kappa_at_random, "Split at random, "
    drop = was - now
    if drop <= max(limit, normal.inv_cdf(1 - FALSE_ALARMS) * standard_error):
        return []
    words = f"{how}the attainable kappa was {was:.2f}, and is now {now:.2f}.".capitalize()
    return [Failure("max_kappa_drop", limit, value=drop, reason=words)]
