"""Does the table keep within a script's limits?"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from pandas_imbx._analyses.attainable import attainable_kappa
from pandas_imbx._analyses.imbalance import feature_tests
from pandas_imbx._analyses.study import Study, study
from pandas_imbx._errors import DataError, ImbxError, listing
from pandas_imbx._intake.table import Source
from pandas_imbx._options import LAM, Estimation, Testing, require_number
from pandas_imbx._results.failure import Failure
from pandas_imbx._univariate import balance


@dataclass(frozen=True, kw_only=True)
class Limits:
    max_ir: float | None
    max_adjusted_ir: float | None
    min_class_size: int | None
    min_discriminative: int | None
    min_kappa: float | None

    def __post_init__(self) -> None:
        if not self.given:
            raise ImbxError(f"check needs at least one limit among {listing(vars(self), str)}.")
        for name, limit in self.given.items():
            require_number(name, limit)

    @property
    def given(self) -> dict[str, Any]:
        return {name: limit for name, limit in vars(self).items() if limit is not None}

    @property
    def need_tests(self) -> bool:
        return self.max_adjusted_ir is not None or self.min_discriminative is not None

    @property
    def need_kappa(self) -> bool:
        return self.min_kappa is not None

    @property
    def need_features(self) -> bool:
        return self.need_tests or self.need_kappa


def find_failures(
    source: Source, limits: Limits, testing: Testing, estimation: Estimation
) -> list[Failure]:
    given = {name: float(limit) for name, limit in limits.given.items()}
    try:
        load = study(
            source,
            testing=testing if limits.need_tests else None,
            estimation=estimation if limits.need_kappa else None,
        )
    except DataError as error:
        return [Failure(name, limit, None, str(error)) for name, limit in given.items()]

    counts = load.classes.counts
    n_discriminative = cache(lambda: feature_tests(load, testing).n_discriminative)
    measures: dict[str, Callable[[], float]] = {
        "max_ir": lambda: balance.imbalance_ratio(counts),
        "max_adjusted_ir": lambda: balance.adjusted_ir(counts, n_discriminative(), LAM),
        "min_class_size": lambda: int(counts.min()),
        "min_discriminative": n_discriminative,
        "min_kappa": lambda: _kappa(load),
    }
    broken = []
    for name, limit in given.items():
        try:
            value = measures[name]()
        except DataError as error:
            broken.append(Failure(name, limit, None, str(error)))
            continue
        if not (value <= limit if name.startswith("max") else value >= limit):
            broken.append(Failure(name, limit, value))
    return broken


def _kappa(load: Study) -> float:
    load.warn_of_doubts()
    return attainable_kappa(load).kappa
