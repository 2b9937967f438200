"""Does the table keep within a script's limits?"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from pandas_imbx._attainable.attainable import attainable_kappa
from pandas_imbx._attainable.result import AttainableKappa
from pandas_imbx._cache import cached
from pandas_imbx._check.changes import Failure, as_failures
from pandas_imbx._check.column_changes import column_changes, unit_changes
from pandas_imbx._check.expectations import Baseline
from pandas_imbx._check.row_changes import (
    class_changes,
    kappa_failures,
    prediction_changes,
    raw_jobs,
    row_changes,
    scored_batch,
    shared_columns,
)
from pandas_imbx._check.signal_changes import new_leaks, signal_changes
from pandas_imbx._doubts.split import with_chosen_split
from pandas_imbx._doubts.wording import find_doubts, warn_of_doubts
from pandas_imbx._errors import DataError, ImbxError, listing, quote, warn
from pandas_imbx._imbalance import zhu
from pandas_imbx._imbalance.feature_tests import feature_test_jobs, run_feature_tests
from pandas_imbx._intake.classes import require_two_classes
from pandas_imbx._intake.roles import name_of
from pandas_imbx._intake.table import Jobs, Source, read_table
from pandas_imbx._options import DoubtKind, Estimation, Testing, require_choice, require_number
from pandas_imbx._profile.description import DESCRIBED_ROWS
from pandas_imbx._profile.profile import watched_rows, watching_jobs
from pandas_imbx._profile.repeats import hashing_jobs
from pandas_imbx._sample.reading import Reading
from pandas_imbx._storage.upgrades import formats_without
from pandas_imbx._storage.writing import as_stored

FALSE_ALARMS = 0.005  # for all of a baseline's comparisons, and as much again for its kappa
_UPPER_LIMITS = ("max_ir", "max_adjusted_ir", "max_kappa_drop")
_LOWER_LIMITS = ("min_rows", "min_class_size", "min_discriminative", "min_kappa")


@dataclass(frozen=True, kw_only=True)
class Limits:
    max_ir: float | None
    max_adjusted_ir: float | None
    min_rows: int | None
    min_class_size: int | None
    min_discriminative: int | None
    min_kappa: float | None
    max_kappa_drop: float | None
    baseline: Baseline | None
    forbid: list[str]
    tolerance: float
    lam: float

    def __post_init__(self) -> None:
        if not (self.numbers or self.baseline or self.forbid):
            names = listing(
                [name for name in vars(self) if name not in ("tolerance", "lam")],
                str,
                len(vars(self)),
            )
            raise ImbxError(f"check needs at least one limit among {names}.")
        for name, limit in (self.numbers | {"lam": self.lam}).items():
            require_number(name, limit)
        for kind in self.forbid:
            require_choice("A kind in forbid", kind, DoubtKind)
        has_kappa = self.baseline and (self.baseline.report or self.baseline.model)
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
        names = [name for name in self.numbers if name != "min_rows"]
        if names := names + ["forbid"] * bool(self.forbid):
            raise ImbxError(
                f"{listing(names, str)} cannot be checked without labels. Pass the target."
            )

    @property
    def numbers(self) -> dict[str, Any]:
        named = {name: v for name, v in vars(self).items() if name in _UPPER_LIMITS + _LOWER_LIMITS}
        if self.baseline and self.baseline.model:  # It is then part of the baseline's check.
            del named["max_kappa_drop"]
        return {name: limit for name, limit in named.items() if limit is not None}

    @property
    def need_tests(self) -> bool:
        if self.baseline and self.baseline.report and self.baseline.signals is None:
            return True
        return self.max_adjusted_ir is not None or self.min_discriminative is not None

    @property
    def need_kappa(self) -> bool:
        return self.min_kappa is not None or "max_kappa_drop" in self.numbers

    @property
    def need_features(self) -> bool:
        return bool(self.need_tests or self.need_kappa or self.forbid or self.baseline)


def find_failures(
    source: Source, limits: Limits, testing: Testing, estimation: Estimation
) -> list[Failure]:
    given = {name: float(limit) for name, limit in limits.numbers.items()}
    if limits.forbid:
        given["forbid"] = 0
    if limits.baseline and not limits.baseline.model:
        _require_same_weighting(limits.baseline, source)
    if limits.baseline and "max_kappa_drop" in given:
        _require_same_splits(limits.baseline, source)
    try:
        load = _read(source, limits, testing, estimation)
    except DataError as error:
        return _unreadable(error, given, limits.baseline)

    counts, totals = load.classes.counts, load.classes.totals
    n_discriminative = partial(_n_discriminative, load, testing)
    attainable = partial(_attainable, load, tuple(limits.forbid))
    measures: dict[str, Callable[[], float]] = {
        "max_ir": lambda: zhu.imbalance_ratio(totals),
        "max_adjusted_ir": lambda: zhu.adjusted_ir(
            zhu.imbalance_ratio(totals), n_discriminative(), float(limits.lam)
        ),
        "min_rows": lambda: int(counts.sum()) + load.table.survey.n_unlabelled,
        "min_class_size": lambda: int(counts.min()),
        "min_discriminative": n_discriminative,
        "min_kappa": lambda: attainable().kappa,
    }
    broken = _baseline_failures(limits.baseline, load, limits) if limits.baseline else []
    for name, limit in given.items():
        try:
            if name != "min_rows":
                require_two_classes(load.classes.labels)
            if name == "forbid":
                broken += [
                    Failure(name, 0, 1, d.message)
                    for d in find_doubts(load)
                    if d.kind in limits.forbid
                ]
            elif name == "max_kappa_drop" and limits.baseline:
                broken += _kappa_drop(limits.baseline, attainable, limit)
            elif _breaks(name, value := measures[name](), limit):
                broken.append(Failure(name, limit, value))
        except DataError as error:
            broken.append(Failure(name, limit, None, str(error)))
    return broken


def _unreadable(
    error: DataError, given: dict[str, float], baseline: Baseline | None
) -> list[Failure]:
    """Beside a baseline or a least size, a load that cannot be read is one failure."""
    if "min_rows" in given:
        given = {"min_rows": given["min_rows"]}
    elif baseline and baseline.classes is not None:
        given = {"classes": len(baseline.classes)}
    elif baseline:
        given = {"features": len(baseline.columns)}
    return [Failure(name, limit, None, str(error)) for name, limit in given.items()]


def _baseline_failures(baseline: Baseline, load: Reading, limits: Limits) -> list[Failure]:
    changes = list(class_changes(baseline, load)) if baseline.has_labels_as(load) else []
    changes += unit_changes(baseline, load)
    changes += column_changes(baseline, load)
    changes += signal_changes(baseline, load)
    changes += new_leaks(baseline, load)

    of_model, unscored = [], []
    if baseline.model:
        try:
            batch = scored_batch(baseline, load)
            changes += prediction_changes(baseline, batch)
            of_model = kappa_failures(baseline, load, batch, limits.max_kappa_drop, FALSE_ALARMS)
        except ImbxError as error:
            unscored.append(Failure("predictions", 0, None, str(error)))
    elif load.table.vectors.has_target and baseline.classes is None:
        warn(
            "The baseline was made without a target, so it cannot say whether these labels still "
            "follow from the columns. Store one that has the target."
        )
    if baseline.profile:
        changes += row_changes(baseline, load)
    else:
        warn(
            f"The baseline was stored in {formats_without('Report', 'profile')}, so unlabelled "
            "rows, repeated rows and the direction of each feature's signal are not compared. "
            "Store a new report."
        )

    failing = []
    for change in changes:  # with Bonferroni's correction
        is_real = change.pvalue * len(changes) <= FALSE_ALARMS
        if is_real and (change.name == "classes" or change.exceeds(limits.tolerance)):
            failing.append(change)
        elif change.name == "classes" and change.was == 0:
            warn(f"{change.words} That is too few to fail: the baseline may have missed it.")
    n_watched = len({*baseline.clear_features(), *(column.name for column in baseline.columns)})
    return (as_failures(failing, n_watched) or unscored) + of_model


def _breaks(name: str, value: float, limit: float) -> bool:
    return not (value <= limit if name in _UPPER_LIMITS else value >= limit)


def _read(source: Source, limits: Limits, testing: Testing, estimation: Estimation) -> Reading:
    baseline = limits.baseline
    trains = limits.need_kappa or bool(limits.forbid)
    if not trains:
        estimation = replace(estimation, max_rows=min(estimation.max_rows, DESCRIBED_ROWS))
    if baseline:
        candidates = source.candidates
        known = set(map(as_stored, baseline.known_features()))
        is_known = np.array([as_stored(name) in known for name in candidates.names], bool)
        stored = {as_stored(name): form for name, form in baseline.forms().items()}
        names = [*candidates.names, name_of(source.vectors.time)]
        forms = {name: stored[as_stored(name)] for name in names if as_stored(name) in stored}
        trusted = candidates.trusted | is_known
        source = source.with_candidates(replace(candidates, trusted=trusted, known_forms=forms))
    # A small load may lack the rare class.
    may_have_one_class = bool(baseline) or limits.min_rows is not None
    table = read_table(source, trains or bool(baseline), may_have_one_class)
    load = Reading(table, source, estimation)

    jobs = Jobs()
    if limits.need_tests and len(table.classes) > 1:
        jobs |= feature_test_jobs(table, testing, only_decisions=True)
    if baseline:
        jobs |= watching_jobs(load)
        jobs |= hashing_jobs(table, shared_columns(baseline, load)[0])
        if baseline.model:
            jobs |= raw_jobs(load)
    elif trains:
        jobs |= load.drawing_jobs()
    table.gather_once(jobs)
    if baseline:
        watched_rows(load)
    return load


@cached
def _n_discriminative(load: Reading, testing: Testing) -> int:
    return run_feature_tests(load.table, testing, only_decisions=True).n_discriminative


@cached
def _attainable(load: Reading, forbidden: tuple[str, ...]) -> AttainableKappa:
    load = with_chosen_split(load)
    warn_of_doubts(load, but_not=forbidden)
    return attainable_kappa(load)


def _require_same_weighting(baseline: Baseline, source: Source) -> None:
    was = baseline.options.get("weights")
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


def _require_same_splits(baseline: Baseline, source: Source) -> None:
    for role in ("groups", "time"):
        was = baseline.options.get(role)
        vector = getattr(source.vectors, role)
        if role in baseline.options and (was is None) != (vector is None):
            raise ImbxError(
                f"The baseline was made with {role}={quote(was)}. Its kappa can be compared only "
                "with one that is split the same way."
            )


def _kappa_drop(
    baseline: Baseline, attainable: Callable[[], AttainableKappa], limit: float
) -> list[Failure]:
    before = baseline.report.attainable if baseline.report else None
    if before is None:
        raise DataError("The baseline has no attainable kappa; its notes say why.")
    after = attainable()
    normal = NormalDist()
    errors = [
        (before.kappa - before.ci.low) / normal.inv_cdf((1 + before.ci.confidence_level) / 2),
        (after.ci.high - after.kappa) / normal.inv_cdf((1 + after.ci.confidence_level) / 2),
    ]
    was, now, how = before.kappa, after.kappa, ""
    # A split that was chosen for only one of the two would pass for a change.
    if before.split != after.split and after.kappa_at_random is not None:
        was = before.kappa if before.kappa_at_random is None else before.kappa_at_random
        now, how = after.kappa_at_random, "Split at random, "
    drop = was - now
    if drop <= max(limit, normal.inv_cdf(1 - FALSE_ALARMS) * math.hypot(*errors)):
        return []
    words = f"{how}the attainable kappa was {was:.2f}, and is now {now:.2f}.".capitalize()
    return [Failure("max_kappa_drop", limit, drop, words)]
