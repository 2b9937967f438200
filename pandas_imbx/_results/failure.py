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
