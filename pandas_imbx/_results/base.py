"""What every result shares: its dict, its text and its HTML."""

from dataclasses import dataclass
from functools import singledispatch
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from pandas_imbx._errors import ImbxError
from pandas_imbx._results import storing
from pandas_imbx._typing import DoubtKind

if TYPE_CHECKING:
    from matplotlib.axes import Axes

T = TypeVar("T")


@dataclass(frozen=True)
class Interval:
    """A confidence interval.

    Attributes
    ----------
    low, high : float
    confidence_level : float
    """

    low: float
    high: float
    confidence_level: float


@dataclass(frozen=True)
class Doubt:
    """A reason why an estimate may not hold in use.

    Attributes
    ----------
    kind : {"order", "subjects", "copies", "leak", "unused"}
    columns : tuple
        The columns that it concerns, if any.
    message : str
        What was found, and the call that settles it.
    """

    kind: DoubtKind
    columns: tuple[Any, ...]
    message: str


# The display package registers how each of these is done, so results need not import it.
@singledispatch
def as_text(result: object) -> str:
    raise NotImplementedError


@singledispatch
def as_html(result: object) -> str:
    raise NotImplementedError


@singledispatch
def as_page(result: object) -> str:
    raise NotImplementedError


@singledispatch
def draw(result: object, ax: "Axes | None") -> "Axes":
    raise NotImplementedError


class Result:
    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON types, which ``pandas_imbx.from_dict`` opens again.

        Missing and infinite numbers become None, and a label that JSON has no type for its text.
        """
        return storing.to_dict(self)


class LaterField(Generic[T]):
    """A field that earlier formats did not store. Asking a result from there for it is an error."""

    def __init__(self, since: int) -> None:
        self._since = since

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, result: object, owner: type) -> T:
        if result is None:
            return cast(T, None)  # the field's default
        if vars(result)[self._name] is None:
            raise never_stored(f"{self._name} table", self._since)
        return cast(T, vars(result)[self._name])

    def __set__(self, result: object, value: T | None) -> None:
        vars(result)[self._name] = value


class PostponedField:
    """A field that may be given a function, which is called when the field is first read."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, result: object, owner: type) -> Any:
        if result is None:
            return self
        value = vars(result)[self._name]
        if callable(value):
            value = vars(result)[self._name] = value()
        return value

    def __set__(self, result: object, value: Any) -> None:
        vars(result)[self._name] = value


def never_stored(what: str, since: int) -> ImbxError:
    earlier = " or ".join(f"format {number}" for number in range(1, since))
    return ImbxError(
        f"This result was stored in {earlier}, which did not keep its {what}. Run the call again."
    )
