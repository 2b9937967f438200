"""What a check reports: changes from a baseline, and the failures that they amount to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pandas_imbx._errors import ImbxError, listing, percent
from pandas_imbx._numerics import Tally, shares_pvalue
from pandas_imbx._profile.seasons import Measure

_MIN_ALIKE, _MAX_NAMED = 3, 20  # columns that fail for one cause
GONE = "are gone."


@dataclass(frozen=True)
class Failure:
    """A broken limit.

    Attributes
    ----------
    name : str
        The argument of ``check``, such as ``"max_ir"``. Against a baseline: ``"classes"``,
        ``"class_shares"``, ``"unlabelled"``, ``"features"``, ``"repeated_rows"``,
        ``"predictions"``, ``"kappa"``, or the figure that a model was asked for, such as
        ``"recall"``.
    limit : float
        The limit, or what the baseline had.
    value : float or None
        What the table gave; None if the limit could not be evaluated.
    reason : str or None
        What changed and where, or why the limit could not be evaluated.
    column : label or None
        The column at fault; None if no one column is, as when several fail in the same way.
    """

    name: str
    limit: float
    value: float | None
    reason: str | None = None
    column: Any = None

    def __str__(self) -> str:
        if self.value is None:
            return _unevaluated([self])
        if self.reason is not None:
            return f"{self.name}: {self.reason}"
        return f"{self.name}={self.limit:.10g}, but the table has {self.value:.7g}."


class CheckError(ImbxError):
    """The table broke limits of ``check``; ``failures`` holds a ``Failure`` for each."""

    __module__ = "pandas_imbx"

    def __init__(self, failures: Sequence[Failure]) -> None:
        self.failures = tuple(failures)
        super().__init__(self.failures)

    def __str__(self) -> str:
        return "\n- ".join(["The table failed its check:", *lines_of(self.failures)])


def lines_of(failures: Sequence[Failure]) -> list[str]:
    """One for each, except that limits which one cause kept from being evaluated share theirs."""
    lines = []
    for failure in failures:
        alike = [
            other for other in failures if (other.value, other.reason) == (None, failure.reason)
        ]
        lines.append(_unevaluated(alike) if failure.value is None else str(failure))
    return list(dict.fromkeys(lines))


def _unevaluated(failures: list[Failure]) -> str:
    def named(failure: Failure) -> str:
        is_limit = failure.name.startswith(("max", "min"))
        return f"{failure.name}={failure.limit:.10g}" if is_limit else failure.name

    return f"{listing(failures, named, len(failures))} could not be evaluated. {failures[0].reason}"


@dataclass(frozen=True)
class Change:
    """One way in which a load may differ from what was expected. It fails if clear and large."""

    name: str
    was: float
    now: float
    pvalue: float  # of so large a change between two sound loads
    words: str
    feature: Any = None  # Of one feature's changes, only the first that fails is named.
    # How far it has moved and how far it may, where that is not tolerance times ``was``.
    size: float | None = None
    allowed: float | None = None  # None for the tolerance itself
    shared: str = ""  # the words for several columns to which the same has happened
    partner: Any = None  # a second column, whose own failure would explain this one
    stray: tuple[Measure, float] | None = None  # in what, and how far, for a baseline's seasons

    @classmethod
    def certain(cls, *, column: Any, words: str, shared: str = "") -> "Change":
        """A change in one column that chance cannot explain, and that always fails."""
        return cls("features", was=1, now=0, pvalue=0, words=words, feature=column, shared=shared)

    def exceeds(self, tolerance: float) -> bool:
        if self.size is None:
            return abs(self.now - self.was) > tolerance * abs(self.was) or self.now == 0
        return self.size > tolerance if self.allowed is None else self.size >= self.allowed

    def if_higher(self) -> "Change":
        return self if self.now > self.was else replace(self, pvalue=1)


def as_failures(changes: list[Change], n_columns: int) -> list[Failure]:
    """One for each column, or one for several columns that fail in the same way."""
    firsts: dict[Any, Change] = {}
    for position, change in enumerate(changes):
        if change.partner is None or (change.partner,) not in firsts:
            firsts.setdefault(position if change.feature is None else (change.feature,), change)

    by_cause = defaultdict(list)
    for change in firsts.values():
        by_cause[change.shared].append(change)

    failures = []
    for change in firsts.values():
        alike = by_cause[change.shared] if change.shared else []
        words, column = change.words, change.feature
        if len(alike) >= max(min(_MIN_ALIKE, n_columns), 2):
            if change is not alike[0]:
                continue
            column = None
            words = (
                f"{listing([other.feature for other in alike], most=_MAX_NAMED)} {change.shared}"
            )
            if not change.shared.startswith(GONE):
                words += f" For example, {change.words}"
        failures.append(Failure(change.name, float(change.was), float(change.now), words, column))
    return failures


def share_change(name: str, what: str, before: Tally, after: Tally, design_effect: float) -> Change:
    """``what`` has two pairs of braces at its end, for the two shares."""
    was, now = before[0] / before[1], after[0] / after[1]
    opening, middle, end = what.rsplit("{}", 2)
    words = f"{opening}{percent(was)}{middle}{percent(now)}{end}"
    return Change(name, was, now, shares_pvalue(before, after, design_effect), words)
