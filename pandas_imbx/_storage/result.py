"""Defines the base class of results, the records that they share, and ``from_dict``.

``to_dict`` hands a result to ``writing.py``. ``from_dict`` upgrades the dict to the present format,
reads each field with the *reader* that the result's class gives for it (see ``readers.py``), and
then checks that the fields fit together.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar, cast

import pandas as pd

from pandas_imbx._display.outline import Block, Bullets, Grid, Heading, as_html, as_text
from pandas_imbx._errors import ImbxError, quote
from pandas_imbx._options import DoubtKind, SplitKind
from pandas_imbx._storage import readers as read
from pandas_imbx._storage.readers import Reader
from pandas_imbx._storage.upgrades import (
    StoredRecord,
    formats_without,
    require_known_format,
    upgraded,
)
from pandas_imbx._storage.writing import as_dict, rebuild

T = TypeVar("T")

SLACK = 1e-6  # allows for rounding where two stored figures are compared; a judgement
# The classes that from_dict can build, by name. Each adds itself when it is defined.
_RESULT_TYPES: "dict[str, type[Result]]" = {}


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


class Result(StoredRecord, ABC):
    """A frozen dataclass that shows as text or HTML, and is stored as a dict.

    A subclass gives a reader for each field in ``_stored_fields``, and an ``_outline``.
    """

    _stored_fields: ClassVar[dict[str, Reader]]
    notes: tuple[str, ...]
    doubts: tuple[Doubt, ...]

    def __init_subclass__(cls) -> None:
        if "_stored_fields" in vars(cls):
            _RESULT_TYPES[cls.__name__] = cls

    def __repr__(self) -> str:
        return as_text(self._outline())

    def _repr_html_(self) -> str:
        return as_html(self._outline())

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON types, which ``pandas_imbx.from_dict`` opens again.

        Missing and infinite numbers become None, and a label that JSON has no type for its text.
        """
        return as_dict(self)

    @abstractmethod
    def _outline(self) -> list[Block]:
        """The blocks that it shows, in order. Every list is cut to a length that can be read."""

    def _problems(self) -> Iterator[str]:
        """Yields each way in which stored fields, each sound alone, do not fit together."""
        yield from ()

    def _doubt_blocks(self) -> list[Block]:
        """The doubts as a list for the outline, or no block if there are none."""
        if not self.doubts:
            return []
        return [Bullets([f"Doubt: {doubt.message}" for doubt in self.doubts])]

    def _note_blocks(self, *shown: str) -> list[Block]:
        """The section of notes for the outline, less those that a doubt or a text ``shown`` has."""
        said = " ".join([*shown, *(doubt.message for doubt in self.doubts)])
        notes = [note for note in self.notes if note not in said]
        return [Heading("Notes"), Bullets(notes)] if notes else []


class KappaResult(Result):
    """A result whose main figure is a kappa."""

    kappa: float
    ci: Interval
    confusion_matrix: pd.DataFrame

    def __float__(self) -> float:
        return self.kappa

    def _problems(self) -> Iterator[str]:
        if not self.ci.low - SLACK <= self.kappa <= self.ci.high + SLACK:
            yield "its kappa lies outside its interval"

    def _with_interval(self) -> str:
        """The kappa as text, such as "0.42 (95% interval 0.35 to 0.49)"."""
        ci = self.ci
        return f"{self.kappa:z.2f} ({_interval_name(ci)} {ci.low:z.2f} to {ci.high:z.2f})"


def _interval_name(ci: Interval) -> str:
    return f"{100 * ci.confidence_level:g}% interval"


def estimates_of(results: dict[str, KappaResult]) -> Grid:
    """Lays out several kappas for display, each with its interval, any rating, and a bar.

    ``results`` has them by the label of their row. One must be "Attainable", whose confidence level
    heads the intervals.
    """
    rows = [
        [label, f"{r.kappa:z.2f}", f"{r.ci.low:z.2f} to {r.ci.high:z.2f}", getattr(r, "rating", "")]
        for label, r in results.items()
    ]
    header = ["", "kappa", _interval_name(results["Attainable"].ci), "rating"]
    alignment = "<>><"
    bars = [max(r.kappa, 0) for r in results.values()]
    return Grid(header, rows, alignment, bars)


class LaterField(Generic[T]):
    """A descriptor for a result's table that an earlier release did not store.

    Upgrading such a result sets the field to None. Asking for it then raises a clear error.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, result: object, owner: type) -> T:
        if result is None:
            return cast(T, None)  # the field's default
        if vars(result)[self._name] is None:
            raise never_stored(owner.__name__, self._name, f"{self._name} table")
        return cast(T, vars(result)[self._name])

    def __set__(self, result: object, value: T | None) -> None:
        vars(result)[self._name] = value


def never_stored(type_name: str, field: str, description: str) -> ImbxError:
    """Builds the error for asking an old result for a field that its format lacked.

    ``type_name`` is the result's class, and ``description`` is what the message calls the field.
    """
    return ImbxError(
        f"This result was stored in {formats_without(type_name, field)}, which did not keep its "
        f"{description}. Run the call again."
    )


def from_dict(stored: Mapping[str, Any]) -> Any:
    """Open a result that ``to_dict`` stored, in this release or an earlier one.

    Parameters
    ----------
    stored : dict
        What ``to_dict`` returned, perhaps after a trip through JSON.

    Returns
    -------
    Report, AttainableKappa, KappaBound, Comparison, LearningCurve, Remedies or Profile
        It prints, plots and answers as the first did. Asking it for something that an earlier
        release never stored is an error.

    Raises
    ------
    ImbxError
        If the dict is damaged, or of a later format.

    See Also
    --------
    ImbxAccessor.check : Holds a new frame against a stored report.

    Examples
    --------
    >>> import json, pandas as pd, pandas_imbx
    >>> text = json.dumps(pd.DataFrame({"y": list("aaab")}).imbx.report("y").to_dict())
    >>> pandas_imbx.from_dict(json.loads(text)).classes["count"].tolist()
    [3, 1]
    """
    if not isinstance(stored, Mapping):
        raise ImbxError(
            f"from_dict takes what to_dict returned, not {type(stored).__name__}. Read a file "
            "with json.load first."
        )
    require_known_format(stored)
    try:
        read.require_shallow(stored)
        return _read_result(stored)
    except read.DAMAGE as error:
        where = ".".join(reversed(getattr(error, "__notes__", []))) or "its top level"
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ImbxError(f"The stored result is damaged at {where}: {problem}.") from error


def _read_result(stored: Mapping[str, Any], expected: type[Result] | None = None) -> Result:
    """Upgrades, reads and checks one stored result, which must be of the ``expected`` class if any.

    Damage raises one of ``read.DAMAGE``, which ``from_dict`` words for the user.
    """
    current = upgraded(stored)
    kind = _RESULT_TYPES.get(current["type"])
    if kind is None or expected not in (None, kind):
        raise ValueError(f"no result here can be of type {quote(current['type'])}")
    # Put back the values that JSON has no type for, each at its path.
    for (*path, last), spelling in current["exact"]:
        holder: Any = current
        for step in path:
            holder = holder[step]
        holder[last] = rebuild(spelling)
    result = kind(**read.fields(current, kind._stored_fields))
    for problem in result._problems():
        raise ValueError(problem)
    return result


def nested(kind: type[Result]) -> Reader:
    """Makes the reader of a result of this class that is a field of another result."""
    return partial(_read_result, expected=kind)


def _read_options(stored: Any) -> dict[str, Any]:
    """Reads the options of the call that made a result: each a label, or a list of columns."""
    names = read.optional(None, read.each(read.label))
    return read.fields(stored, {key: names if key in _LISTS else read.label for key in stored})


_LISTS = ("features", "exclude", "include", "adjust_for")  # the options that list columns
_INTERVAL = read.checked(
    read.record(Interval, low=read.score, high=read.score, confidence_level=read.open_share),
    lambda ci: ci.low <= ci.high,
    "its ends are the wrong way round",
)
_DOUBT = read.record(
    Doubt, kind=read.one_of(DoubtKind), columns=read.each(read.label), message=read.text
)
#: The readers of the fields that every result has.
RESULT_FIELDS: dict[str, Reader] = {
    "notes": read.texts,
    "doubts": read.each(_DOUBT),
    "options": _read_options,
}
#: The readers of the fields that say how the rows were split, and by which column.
SPLIT_FIELDS = {"split": read.optional(None, read.one_of(SplitKind)), "split_by": read.label}
#: The readers of the fields that every KappaResult has.
KAPPA_FIELDS = RESULT_FIELDS | {
    "kappa": read.score,
    "ci": _INTERVAL,
    "confusion_matrix": read.confusion_matrix,
}
