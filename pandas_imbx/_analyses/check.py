"""Does the table keep within a script's limits?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from pandas_imbx._analyses.attainable import attainable_kappa
from pandas_imbx._analyses.imbalance import feature_tests
from pandas_imbx._errors import DataError, ImbxError, listing
from pandas_imbx._intake.table import Source, Table, read
from pandas_imbx._options import LAM, Estimation, Testing, require_number
from pandas_imbx._stats import balance


@dataclass(frozen=True)
class Failure:
    """A broken limit.

    Attributes
    ----------
    name : str
        The argument of ``check``, such as ``"max_ir"``.
    limit : float
    value : float or None
        What the table gave; None if the limit could not be evaluated.
    reason : str or None
        Why it could not be evaluated.
    """

    name: str
    limit: float
    value: float | None
    reason: str | None = None

    def __str__(self) -> str:
        if self.value is None:
            return f"{self.name}={self.limit:.10g} could not be evaluated. {self.reason}"
        return f"{self.name}={self.limit:.10g}, but the table has {self.value:.7g}."


class CheckError(ImbxError):
    """The table broke limits of ``check``; ``failures`` holds a ``Failure`` for each."""

    __module__ = "pandas_imbx"

    def __init__(self, failures: Sequence[Failure]) -> None:
        self.failures = tuple(failures)
        super().__init__(self.failures)

    def __str__(self) -> str:
        return "\n- ".join(["The table failed its check:", *map(str, self.failures)])


@dataclass(frozen=True)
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


def failures(
    source: Source, limits: Limits, testing: Testing, estimation: Estimation
) -> list[Failure]:
    given = {name: float(limit) for name, limit in limits.given.items()}
    try:
        table = read(
            source,
            testing if limits.need_tests else None,
            estimation if limits.need_kappa else None,
        )
    except DataError as error:
        return [Failure(name, limit, None, str(error)) for name, limit in given.items()]

    counts = table.classes.counts
    n_discriminative = cache(lambda: feature_tests(table, testing).n_discriminative)
    measures: dict[str, Callable[[], float]] = {
        "max_ir": lambda: balance.imbalance_ratio(counts),
        "max_adjusted_ir": lambda: balance.adjusted_ir(counts, n_discriminative(), LAM),
        "min_class_size": lambda: int(counts.min()),
        "min_discriminative": n_discriminative,
        "min_kappa": lambda: _kappa(table, estimation),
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


def _kappa(table: Table, estimation: Estimation) -> float:
    table.sample.warn_of_doubts()
    return attainable_kappa(table, estimation).kappa
