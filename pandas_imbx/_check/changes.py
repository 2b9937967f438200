"""What a check reports: changes from a baseline, and the failures that they amount to.

A ``Change`` is one comparison of a load with its baseline, whatever its outcome. It fails if it is
both *clear*, by its p-value, and *large*, by ``exceeds``. A ``Failure`` is what the user sees.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pandas_imbx._errors import ImbxError, listing, percent
from pandas_imbx._numerics import Tally, shares_pvalue
from pandas_imbx._profile.seasons import Measure

# These are judgements.
_MIN_ALIKE = 3  # columns that must fail in the same way, to be reported as one failure
_MAX_NAMED = 20  # columns that such a failure names

#: How ``Change.shared`` starts for columns that the load lacks. Their failure needs no example.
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
    """A line of text for each failure. Limits left unevaluated for one reason share a line."""
    lines = []
    for failure in failures:
        if failure.value is not None:
            lines.append(str(failure))
            continue
        alike = [
            other for other in failures if other.value is None and other.reason == failure.reason
        ]
        lines.append(_unevaluated(alike))
    return list(dict.fromkeys(lines))


def _unevaluated(failures: list[Failure]) -> str:
    """One sentence for limits that could not be evaluated, followed by the reason they share."""

    def named(failure: Failure) -> str:
        is_limit = failure.name.startswith(("max", "min"))
        return f"{failure.name}={failure.limit:.10g}" if is_limit else failure.name

    names = listing(failures, named, most=len(failures))
    return f"{names} could not be evaluated. {failures[0].reason}"


@dataclass(frozen=True)
class Change:
    """One way in which a load may differ from what was expected. It fails if clear and large.

    A check yields one for every comparison that it makes, passed or not, since their number sets
    Bonferroni's correction. It sets ``stray`` if a season could explain the change. It may look
    only at the ``Expectations`` and the ``Load``; a fact that baselines lack takes a new format.
    """

    name: str  # the kind of change, as in Failure.name
    was: float  # the figure in the baseline
    now: float  # the figure in the load
    pvalue: float  # of so large a change between two sound loads
    words: str  # the message, if it fails
    feature: Any = None  # the column's name. Of its changes, only the first that fails is reported.
    #: How far it has moved. With None, it is judged by the relative change from ``was`` to ``now``.
    size: float | None = None
    #: The size from which it is large. With None, the user's tolerance decides. A change that is
    #: large whenever it is clear has ``size=1, allowed=0``.
    allowed: float | None = None
    shared: str = ""  # the words that follow a list of columns, if the same has happened to several
    partner: Any = None  # a second column, whose own failure would explain this one
    #: The measure and the amount by which to compare it with the baseline's seasons.
    stray: tuple[Measure, float] | None = None

    @classmethod
    def certain(cls, *, column: Any, words: str, shared: str = "") -> "Change":
        """A change in one column that chance cannot explain, and that always fails.

        Its name is "features", as is that of every change in a column.
        """
        return cls("features", was=1, now=0, pvalue=0, words=words, feature=column, shared=shared)

    def exceeds(self, tolerance: float) -> bool:
        """Whether the change is large enough to fail, whatever its p-value."""
        if self.size is None:
            return abs(self.now - self.was) > tolerance * abs(self.was) or self.now == 0
        if self.allowed is None:
            return self.size > tolerance
        return self.size >= self.allowed

    def if_higher(self) -> "Change":
        """The same change, but unable to fail unless the figure has risen."""
        return self if self.now > self.was else replace(self, pvalue=1)


def as_failures(changes: list[Change], n_columns: int) -> list[Failure]:
    """Turns the changes that fail into failures, with at most one for each column.

    A change is dropped if its partner has failed before it. Several columns that fail in the same
    way share one failure. Two suffice for that if ``n_columns``, the number watched, is only two.
    """
    # A change of no column goes by its position. Names are put in tuples, as they may be integers.
    firsts: dict[Any, Change] = {}
    for position, change in enumerate(changes):
        is_explained = change.partner is not None and (change.partner,) in firsts
        if not is_explained:
            firsts.setdefault(position if change.feature is None else (change.feature,), change)

    by_cause = defaultdict(list)
    for change in firsts.values():
        by_cause[change.shared].append(change)

    fewest_alike = max(min(_MIN_ALIKE, n_columns), 2)
    failures = []
    for change in firsts.values():
        alike = by_cause[change.shared] if change.shared else []
        words, column = change.words, change.feature
        if len(alike) >= fewest_alike:
            if change is not alike[0]:
                continue
            column = None
            names = listing([other.feature for other in alike], most=_MAX_NAMED)
            words = f"{names} {change.shared}"
            if not change.shared.startswith(GONE):
                words += f" For example, {change.words}"
        failures.append(
            Failure(
                change.name,
                limit=float(change.was),
                value=float(change.now),
                reason=words,
                column=column,
            )
        )
    return failures


def share_change(name: str, what: str, before: Tally, after: Tally, design_effect: float) -> Change:
    """The change in a share, with the p-value of Fisher's exact test.

    Parameters
    ----------
    name : str
        As in ``Change``.
    what : str
        The message. Its last two ``{}`` take the shares; earlier braces may be part of a label.
    before, after : pairs
        The rows that count and all the rows, in the baseline and in the load.
    design_effect : float
        How many rows count as one independent row.
    """
    was, now = before[0] / before[1], after[0] / after[1]
    opening, middle, end = what.rsplit("{}", 2)
    words = f"{opening}{percent(was)}{middle}{percent(now)}{end}"
    pvalue = shares_pvalue(before, after, design_effect)
    return Change(name, was=was, now=now, pvalue=pvalue, words=words)
