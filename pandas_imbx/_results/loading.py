"""Turns a stored dict back into its result."""

import copy
from collections.abc import Mapping
from functools import partial
from typing import Any, get_args

import numpy as np

from pandas_imbx._errors import ImbxError, quote
from pandas_imbx._results import readers as read
from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.bound import KappaBound
from pandas_imbx._results.comparison import Comparison
from pandas_imbx._results.consistency import consistent
from pandas_imbx._results.exact import rebuild
from pandas_imbx._results.formats import FORMATS
from pandas_imbx._results.learning_curve import LearningCurve
from pandas_imbx._results.readers import Reader
from pandas_imbx._results.remedies import Remedies
from pandas_imbx._results.report import Report
from pandas_imbx._results.storing import FORMAT

AnyResult = AttainableKappa | Comparison | KappaBound | LearningCurve | Remedies | Report


def from_dict(stored: Mapping[str, Any]) -> AnyResult:
    """Open a result that ``to_dict`` stored, in this release or an earlier one.

    Parameters
    ----------
    stored : dict
        What ``to_dict`` returned, perhaps after a trip through JSON.

    Returns
    -------
    Report, AttainableKappa, KappaBound, Comparison, LearningCurve or Remedies
        It prints, plots and answers as the first did. Format 1 has no ``doubts`` apart from its
        notes, and asking it for anything else that it never stored is an error.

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
    version = stored.get("format", 1)
    if isinstance(version, int) and version > FORMAT:
        raise ImbxError(
            f"The result was stored in format {version}, and this release reads up to format "
            f"{FORMAT}. Upgrade pandas-imbx."
        )
    try:
        read.require_shallow(stored)
        result: AnyResult = _result(stored)
    except read.DAMAGE as error:
        where = ".".join(reversed(getattr(error, "__notes__", []))) or "its top level"
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ImbxError(f"The stored result is damaged at {where}: {problem}.") from error
    return result


def _result(stored: Mapping[str, Any], expected: type | None = None) -> Any:
    if not {"format", "type", "exact"} & stored.keys():
        old = expected or _type_in_format_1(stored)
        return consistent(old(**_from_format_1(old, read.fields(stored, _readers(old, 1)))))
    if stored["format"] not in range(2, FORMAT + 1):
        raise ValueError(f"no format is called {quote(stored['format'])}")
    allowed = [expected] if expected else get_args(AnyResult)
    kind = {kind.__name__: kind for kind in allowed}.get(stored["type"])
    if kind is None:
        raise ValueError(f"no result here can be of type {quote(stored['type'])}")
    if stored["exact"]:
        stored = copy.deepcopy(dict(stored))
    for (*path, last), spelling in stored["exact"]:
        holder: Any = stored
        for step in path:
            holder = holder[step]
        holder[last] = rebuild(spelling)
    return consistent(kind(**read.fields(stored, _readers(kind, int(stored["format"])))))


def _readers(kind: type, version: int) -> dict[str, Reader]:
    readers: dict[str, Reader] = {}
    for added in FORMATS[:version]:
        readers |= added.get(kind, {})
    if kind in (Comparison, Report):
        for name, inner in [("bound", KappaBound), ("attainable", AttainableKappa)]:
            nested = partial(_result, expected=inner)
            readers[name] = read.optional(None, nested) if kind is Report else nested
    return readers


def _type_in_format_1(stored: Mapping[str, Any]) -> type:
    marks = {
        "classes": Report,
        "verdict": Comparison,
        "cdr": KappaBound,
        "ceiling": AttainableKappa,
    }
    for mark, kind in marks.items():
        if mark in stored:
            return kind
    raise ValueError("it has the keys of no result")


def _from_format_1(kind: type, values: dict[str, Any]) -> dict[str, Any]:
    if kind is AttainableKappa:
        return values | {"curve": None}
    if kind is Report:
        tests = values["feature_tests"]
        ranking = np.argsort([] if tests is None else tests["pvalue"].to_numpy(), kind="stable")
        return values | {"target": None, "ranking": ranking, "advice": ""}
    return values
