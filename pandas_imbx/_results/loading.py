"""Turns a stored dict back into its result."""

import copy
import math
from collections.abc import Mapping
from typing import Any, get_args

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError, quote
from pandas_imbx._results import readers as read
from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.base import Doubt, Interval
from pandas_imbx._results.bound import KappaBound
from pandas_imbx._results.comparison import Comparison
from pandas_imbx._results.curve import Curve
from pandas_imbx._results.exact import rebuild
from pandas_imbx._results.learning_curve import LearningCurve, Trend
from pandas_imbx._results.profile import Profile, Signal
from pandas_imbx._results.readers import Reader
from pandas_imbx._results.report import Report
from pandas_imbx._results.storing import FORMAT
from pandas_imbx._typing import DoubtKind, RowsVerdict, Verdict

AnyResult = AttainableKappa | Comparison | KappaBound | LearningCurve | Report


def from_dict(stored: Mapping[str, Any]) -> AnyResult:
    """Open a result that ``to_dict`` stored, in this release or an earlier one.

    Parameters
    ----------
    stored : dict
        What ``to_dict`` returned, perhaps after a trip through JSON.

    Returns
    -------
    Report, AttainableKappa, KappaBound, Comparison or LearningCurve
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
        result: AnyResult = _result(stored)
    except read.DAMAGE as error:
        where = ".".join(reversed(getattr(error, "__notes__", []))) or "its top level"
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ImbxError(f"The stored result is damaged at {where}: {problem}.") from error
    return result


def _result(stored: Mapping[str, Any], expected: type | None = None) -> Any:
    if not {"format", "type", "exact"} & stored.keys():
        old = expected or _type_in_format_1(stored)
        return old(**_from_format_1(old, read.fields(stored, _FORMAT_1[old])))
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
    readers = _FORMAT_1.get(kind, {}) | _ADDED_IN_2[kind] | _ALWAYS_IN_2
    if stored["format"] >= 3:
        readers |= _ADDED_IN_3.get(kind, {})
    return kind(**read.fields(stored, readers))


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


def _matrix(stored: Any) -> pd.DataFrame:
    labels = read.each(read.label, list)(stored["labels"])
    counts = read.each(read.each(read.number))(stored["counts"])
    return pd.DataFrame(
        np.array(counts), read.index(labels, ["true"]), read.index(labels, ["predicted"])
    )


def _segments(stored: Any) -> pd.DataFrame:
    index = read.index(
        read.each(read.label, list)(stored["keys"]), read.each(read.label, list)(stored["by"])
    )
    columns = {"n_rows": read.count} | read.numbers("kappa low high")
    if "share" in stored["rows"][0]:
        columns["share"] = read.number
    return pd.DataFrame([read.fields(row, columns) for row in stored["rows"]], index)


def _curve(stored: Any) -> Curve:
    readers = {
        "positive": read.label,
        "own_share": read.number,
        "own_point": read.array(1),
        "cuts": read.array(1),
        "flagged": read.array(3, np.float32),
        "chooses": read.array(2, bool),
        "n_effective": read.array(2, np.float32),
        "unlearned": read.number,
    }
    curve = Curve(**read.fields(stored, readers))
    shape = (curve.chooses.shape[1], len(curve.cuts), 2)
    if (curve.flagged.shape, curve.n_effective.shape) != (shape, shape[1:]):
        raise ValueError("its arrays differ in length")
    return curve


def _derived(stored: Any) -> pd.DataFrame:
    columns = {"kind": read.text, "columns": read.each(read.label)}
    lines = [read.fields(row, columns) for row in read.as_list(stored)]
    return pd.DataFrame(lines, columns=list(columns), dtype=object)


def _classes(stored: Any) -> pd.DataFrame:
    classes: pd.DataFrame = read.table(["class"], count=read.count, share=read.number)(stored)
    if len(classes) < 2 or classes["count"].min() < 1:
        raise ValueError("it needs two classes with rows")
    return classes


def _metrics(stored: Any) -> pd.Series:
    counts = "n_rows n_classes n_features n_discriminative "
    measures = "imbalance_ratio adjusted_ir imbalance_degree lrid c1 c2"
    return pd.Series(read.fields(stored, read.numbers(counts + measures)), dtype=float)


def _nested(kind: type) -> Reader:
    return lambda stored: _result(stored, kind)


_INTERVAL = read.record(Interval, low=read.number, high=read.number, confidence_level=read.number)
_ESTIMATE = {
    "kappa": read.number,
    "ci": _INTERVAL,
    "confusion_matrix": _matrix,
    "notes": read.each(read.text),
}
_PAIR = ["class_1", "class_2"]
_FEATURE_TESTS = read.table(
    ["feature"],
    kind=read.text,
    test=read.optional(None, read.text),
    n=read.count,
    **read.numbers("r statistic pvalue pvalue_adjusted"),
    discriminative=read.of_type(bool),
    skipped=read.optional(None, read.text),
)
_SIGNAL = read.record(
    Signal,
    feature=read.label,
    edges=read.array(1),
    levels=read.each(read.text, list),
    votes=read.array(2),
    **dict.fromkeys(["merit", "variance", "sizes"], read.array(1)),
)

_FORMAT_1: dict[type, dict[str, Reader]] = {
    KappaBound: _ESTIMATE
    | {
        "cdr": read.optional(math.inf, read.number),
        "rating": read.text,
        "pairs": read.table(_PAIR, **read.numbers("kl_12 kl_21 cdr kappa")),
        "features": read.each(read.label),
        "n_rows_used": read.count,
    },
    AttainableKappa: _ESTIMATE
    | {"ceiling": read.number, "rating": read.text, "n_rows_used": read.count},
    Comparison: _ESTIMATE
    | {
        "k_bits": read.optional(math.inf, read.number),
        "pairs": read.table(_PAIR, **read.numbers("k_12 k_21", math.inf)),
        "bound": _nested(KappaBound),
        "attainable": _nested(AttainableKappa),
        "headroom": read.number,
        "verdict": read.one_of(Verdict),
    },
    Report: {
        "summary": read.text,
        "classes": _classes,
        "metrics": read.optional(None, _metrics),
        "feature_tests": read.optional(None, _FEATURE_TESTS),
        "bound": read.optional(None, _nested(KappaBound)),
        "attainable": read.optional(None, _nested(AttainableKappa)),
        "notes": read.each(read.text),
    },
}
_ALWAYS_IN_2: dict[str, Reader] = {
    "doubts": read.each(
        read.record(
            Doubt, kind=read.one_of(DoubtKind), columns=read.each(read.label), message=read.text
        )
    ),
    "options": lambda stored: {name: read.label(value) for name, value in stored.items()},
}
_ADDED_IN_2: dict[type, dict[str, Reader]] = {
    KappaBound: {},
    AttainableKappa: {
        "curve": read.optional(None, _curve),
        "segments": read.optional(None, _segments),
        "scores": read.optional(
            None, read.table(["score"], **read.numbers("estimate low high no_skill"))
        ),
    },
    Comparison: {
        "summary": read.text,
        "scores": read.optional(
            None, read.table(["score"], **read.numbers("model attainable headroom low high"))
        ),
        "threshold": read.optional(None, read.number),
    },
    Report: {
        "target": read.label,
        "ranking": read.array(1, np.intp),
        "advice": read.text,
        "answers": read.each(read.text),
        "profile": read.optional(
            None,
            read.record(
                Profile,
                n_unlabelled=read.count,
                repeated_share=read.number,
                rows_per_group=read.number,
                signals=read.optional(None, read.each(_SIGNAL, list)),
            ),
        ),
    },
    LearningCurve: {
        "table": read.table(["rows trained on"], **read.numbers("kappa roc_auc average_precision")),
        "verdict": read.one_of(RowsVerdict),
        "n_rows": read.count,
        "confidence_level": read.number,
        "notes": read.each(read.text),
        "trend": read.record(
            Trend,
            n_rows=read.number,
            **dict.fromkeys(["score", "error", "room", "room_error"], read.array(1)),
        ),
    },
}
_ADDED_IN_3: dict[type, dict[str, Reader]] = {
    AttainableKappa: {
        "learners": read.optional(
            None, read.table(["learner"], **read.numbers("kappa roc_auc weight"))
        ),
        "derived": read.optional(None, _derived),
    },
}
