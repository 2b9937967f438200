"""What check reports."""

from collections.abc import Sequence
from dataclasses import dataclass

from pandas_imbx._errors import ImbxError


@dataclass(frozen=True)
class Failure:
    """A broken limit.

    Attributes
    ----------
    name : str
        The argument of ``check``, such as ``"max_ir"``. Against a baseline: ``"classes"``,
        ``"class_shares"``, ``"unlabelled"``, ``"features"`` or ``"repeated_rows"``.
    limit : float
        The limit, or what the baseline had.
    value : float or None
        What the table gave; None if the limit could not be evaluated.
    reason : str or None
        What changed and where, or why the limit could not be evaluated.
    """

    name: str
    limit: float
    value: float | None
    reason: str | None = None

    def __str__(self) -> str:
        if self.value is None:
            limit = f"={self.limit:.10g}" if self.name.startswith(("max", "min")) else ""
            return f"{self.name}{limit} could not be evaluated. {self.reason}"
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
        return "\n- ".join(["The table failed its check:", *map(str, self.failures)])
