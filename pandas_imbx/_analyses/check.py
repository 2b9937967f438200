"""Does the table keep within a script's limits?"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np

from pandas_imbx._analyses.attainable import attainable_kappa
from pandas_imbx._analyses.baseline import FALSE_ALARMS, Baseline
from pandas_imbx._analyses.doubts import find_doubts, warn_of_doubts
from pandas_imbx._analyses.feature_changes import clear_features, has_signals
from pandas_imbx._analyses.imbalance import feature_tests
from pandas_imbx._analyses.reading import Reading, read
from pandas_imbx._errors import DataError, ImbxError, listing, quote
from pandas_imbx._intake.step3_classes import require_two_classes
from pandas_imbx._intake.table import Source
from pandas_imbx._options import LAM, Estimation, Testing, require_choice, require_number
from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.failure import Failure
from pandas_imbx._typing import DoubtKind
from pandas_imbx._univariate import balance

_COMPARED_ROWS = 10_000  # They show a change in a signal of a few parts in a hundred.
_UPPER_LIMITS = ("max_ir", "max_adjusted_ir", "max_kappa_drop")
_LOWER_LIMITS = ("min_class_size", "min_discriminative", "min_kappa")


@dataclass(frozen=True, kw_only=True)
class Limits:
    max_ir: float | None
    max_adjusted_ir: float | None
    min_class_size: int | None
    min_discriminative: int | None
    min_kappa: float | None
    max_kappa_drop: float | None
    baseline: Baseline | None
    forbid: list[str]

    def __post_init__(self) -> None:
        if not (self.numbers or self.baseline or self.forbid):
            names = listing(vars(self), str, len(vars(self)))
            raise ImbxError(f"check needs at least one limit among {names}.")
        for name, limit in self.numbers.items():
            require_number(name, limit)
        for kind in self.forbid:
            require_choice("A kind in forbid", kind, DoubtKind)
        if self.max_kappa_drop is not None and self.baseline is None:
            raise ImbxError("max_kappa_drop needs a baseline to drop from. Pass baseline=.")

    @property
    def numbers(self) -> dict[str, Any]:
        named = {name: v for name, v in vars(self).items() if name in _UPPER_LIMITS + _LOWER_LIMITS}
        return {name: limit for name, limit in named.items() if limit is not None}

    @property
    def need_tests(self) -> bool:
        if self.baseline and not has_signals(self.baseline.report):
            return True
        return self.max_adjusted_ir is not None or self.min_discriminative is not None

    @property
    def need_kappa(self) -> bool:
        return self.min_kappa is not None or self.max_kappa_drop is not None

    @property
    def need_features(self) -> bool:
        return bool(self.need_tests or self.need_kappa or self.forbid or self.baseline)


def find_failures(
    source: Source, limits: Limits, testing: Testing, estimation: Estimation
) -> list[Failure]:
    given = {name: float(limit) for name, limit in limits.numbers.items()}
    if limits.forbid:
        given["forbid"] = 0
    if limits.baseline:
        _require_same_weighting(limits.baseline, source)
    if limits.baseline and limits.max_kappa_drop is not None:
        _require_same_splits(limits.baseline, source)
    try:
        load = _read(source, limits, testing, estimation)
    except DataError as error:
        if limits.baseline:
            given["classes"] = len(limits.baseline.report.classes)
        return [Failure(name, limit, None, str(error)) for name, limit in given.items()]

    counts, totals = load.classes.counts, load.classes.totals
    n_discriminative = cache(lambda: feature_tests(load, testing).n_discriminative)
    attainable = cache(lambda: _attainable(load, limits.forbid))
    measures: dict[str, Callable[[], float]] = {
        "max_ir": lambda: balance.imbalance_ratio(totals),
        "max_adjusted_ir": lambda: balance.adjusted_ir(totals, n_discriminative(), LAM),
        "min_class_size": lambda: int(counts.min()),
        "min_discriminative": n_discriminative,
        "min_kappa": lambda: attainable().kappa,
    }
    broken = limits.baseline.failures(load) if limits.baseline else []
    for name, limit in given.items():
        try:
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


def _breaks(name: str, value: float, limit: float) -> bool:
    return not (value <= limit if name in _UPPER_LIMITS else value >= limit)


def _read(source: Source, limits: Limits, testing: Testing, estimation: Estimation) -> Reading:
    sampling: Estimation | None = estimation
    if not (limits.need_kappa or limits.forbid):
        compared = replace(estimation, max_rows=min(estimation.max_rows, _COMPARED_ROWS))
        sampling = compared if limits.baseline else None
    if limits.baseline:  # In a small load, a feature of many levels would look like an identifier.
        candidates = source.candidates
        is_known = candidates.names.isin(clear_features(limits.baseline.report))
        trusted = np.logical_or(candidates.trusted, is_known)
        source = source.with_candidates(replace(candidates, trusted=trusted))
    has_baseline = limits.baseline is not None
    # A small load may lack the rare class.
    load = read(source, sampling, may_have_one_class=has_baseline)
    load.gather(
        testing=testing if limits.need_tests else None, draw=bool(sampling), hashes=has_baseline
    )
    return load


def _attainable(load: Reading, forbidden: list[str]) -> AttainableKappa:
    warn_of_doubts(load, but_not=forbidden)
    return attainable_kappa(load)


def _require_same_weighting(baseline: Baseline, source: Source) -> None:
    was, is_weighted = baseline.report.options.get("weights"), source.vectors.weights is not None
    if was is None and is_weighted:
        raise ImbxError(
            "This load has weights, and the baseline was made without. One would give the "
            "population's shares and the other the rows', so they cannot be compared. Store a "
            "report that was made with weights=, or leave it out here."
        )
    if was is not None and not is_weighted:
        raise ImbxError(
            f"The baseline was made with weights={quote(was)}, so its shares are the population's "
            "and cannot be compared with those of rows. Pass weights= here too."
        )


def _require_same_splits(baseline: Baseline, source: Source) -> None:
    for role in ("groups", "time"):
        was, vector = baseline.report.options.get(role), getattr(source.vectors, role)
        if role in baseline.report.options and (was is None) != (vector is None):
            raise ImbxError(
                f"The baseline was made with {role}={quote(was)}. Its kappa can be compared only "
                "with one that is split the same way."
            )


def _kappa_drop(
    baseline: Baseline, attainable: Callable[[], AttainableKappa], limit: float
) -> list[Failure]:
    before = baseline.report.attainable
    if before is None:
        raise DataError("The baseline has no attainable kappa; its notes say why.")
    after, normal = attainable(), NormalDist()
    errors = [
        (before.kappa - before.ci.low) / normal.inv_cdf((1 + before.ci.confidence_level) / 2),
        (after.ci.high - after.kappa) / normal.inv_cdf((1 + after.ci.confidence_level) / 2),
    ]
    drop = before.kappa - after.kappa
    if drop <= max(limit, normal.inv_cdf(1 - FALSE_ALARMS) * math.hypot(*errors)):
        return []
    words = f"The attainable kappa was {before.kappa:.2f}, and is now {after.kappa:.2f}."
    return [Failure("max_kappa_drop", limit, drop, words)]
