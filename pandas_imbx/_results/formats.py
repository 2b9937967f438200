"""What each stored format added, as a reader for each field."""

import math
from typing import Any, get_args

import numpy as np
import pandas as pd

from pandas_imbx._results import readers as read
from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.base import Doubt, Interval
from pandas_imbx._results.bound import KappaBound
from pandas_imbx._results.comparison import Comparison
from pandas_imbx._results.curve import Curve
from pandas_imbx._results.learning_curve import LearningCurve, Trend
from pandas_imbx._results.profile import Distribution, Profile, Signal
from pandas_imbx._results.readers import LARGEST, Reader
from pandas_imbx._results.remedies import Remedies
from pandas_imbx._results.report import Report
from pandas_imbx._typing import DoubtKind, RemedyVerdict, RowsVerdict, Score, Verdict

_OPEN_SHARE = read.checked(read.share, lambda share: 0 < share < 1, "it must lie inside 0 to 1")
_AT_LEAST_ONE = read.between(1, LARGEST, read.number)
_TEXTS = read.each(read.text)


def _within(low: float, high: float, dimensions: int = 1, dtype: Any = float) -> Reader:
    return read.between(low, high, read.array(dimensions, dtype))


def _matrix(stored: Any) -> pd.DataFrame:
    labels = read.each(read.label, list)(stored["labels"])
    counts = np.array(read.each(read.each(read.size))(stored["counts"]))
    if len(labels) < 2 or counts.sum(axis=1).min() <= 0:
        raise ValueError("it needs two classes with rows")
    return pd.DataFrame(counts, read.index(labels, ["true"]), read.index(labels, ["predicted"]))


def _segments(stored: Any) -> pd.DataFrame:
    keys, names = (read.each(read.label, list)(stored[part]) for part in ("keys", "by"))
    columns = {"n_rows": read.count} | read.numbers("kappa low high", read.score)
    if "share" in stored["rows"][0]:
        columns["share"] = read.share
    lines = [read.fields(row, columns) for row in stored["rows"]]
    if len(lines) != len(keys):
        raise ValueError("its keys and its rows differ in length")
    return pd.DataFrame(lines, read.index(keys, names))


def _curve(stored: Any) -> Curve:
    readers = {
        "positive": read.label,
        "own_share": _OPEN_SHARE,
        "own_point": _within(0, 1),
        "cuts": _within(-1e4, 1e4),
        "flagged": _within(0, LARGEST, 3, np.float32),
        "chooses": read.array(2, bool),
        "n_effective": _within(1e-3, LARGEST, 2, np.float32),
        "unlearned": read.share,
    }
    curve = Curve(**read.fields(stored, readers))
    shape = (curve.chooses.shape[1], len(curve.cuts), 2)
    found = curve.flagged.shape, curve.n_effective.shape, len(curve.own_point)
    if found != (shape, shape[1:], 2):
        raise ValueError("its arrays differ in length")
    flagged = curve.flagged[: len(curve.chooses)].sum(axis=0, dtype=float)
    rises = (np.diff(flagged, axis=0) >= -1e-5 * flagged[-1]).all() and (flagged[-1] > 0).all()
    if not rises or flagged[0].any() or (np.diff(curve.cuts) > 0).any():
        raise ValueError("a lower cut must flag more rows, from none to all")
    return curve


def _derived(stored: Any) -> pd.DataFrame:
    columns = {"kind": read.text, "columns": read.each(read.label)}
    lines = [read.fields(row, columns) for row in read.as_list(stored)]
    return pd.DataFrame(lines, columns=list(columns), dtype=object)


def _classes(stored: Any) -> pd.DataFrame:
    columns = {"count": read.count, "share": read.share}
    if stored and "effective_rows" in stored[0]:
        columns["effective_rows"] = _AT_LEAST_ONE
    classes: pd.DataFrame = read.table(["class"], **columns)(stored)
    if len(classes) < 2 or classes["count"].min() < 1:
        raise ValueError("it needs two classes with rows")
    if not math.isclose(classes["share"].sum(), 1):
        raise ValueError("its shares do not add up to 1")
    return classes


def _metrics(stored: Any) -> pd.Series:
    readers = dict.fromkeys(["n_rows", "n_classes", "n_features", "n_discriminative"], read.size)
    readers |= {"imbalance_ratio": _AT_LEAST_ONE, "adjusted_ir": read.number}
    readers |= read.numbers("imbalance_degree lrid c1 c2")
    return pd.Series(read.fields(stored, readers), dtype=float)


def _feature_tests(stored: Any) -> pd.DataFrame:
    columns = {
        "kind": read.text,
        "test": read.optional(None, read.text),
        "n": read.count,
        **read.numbers("r", read.score),
        **read.numbers("statistic"),
        **read.numbers("pvalue pvalue_adjusted", read.share),
        "discriminative": read.of_type(bool),
        "skipped": read.optional(None, read.text),
    }
    if not stored or "effect" in stored[0]:  # since format 3
        columns |= read.numbers("effect", read.share)
    tests: pd.DataFrame = read.table(["feature"], **columns)(stored)
    return tests.astype({"discriminative": bool})


def _distribution(stored: Any) -> Distribution:
    readers = _BINS | {"shares": _within(0, 1), "n_rows": _AT_LEAST_ONE}
    distribution = Distribution(**read.fields(stored, readers))
    _require_bins(distribution, len(distribution.shares))
    return distribution


def _signal(stored: Any) -> Signal:
    readers = _BINS | {
        "feature": read.label,
        "votes": _within(-1, 1, 2),
        "merit": read.checked(_within(-1, 1), lambda merit: merit.sum() > 0, "it has no merit"),
        "variance": _within(0, 1),
        "sizes": _within(1, LARGEST),
    }
    if "distribution" in stored:
        readers["distribution"] = read.optional(None, _distribution)
    signal = Signal(**read.fields(stored, readers))
    _require_bins(signal, len(signal.votes))
    return signal


def _require_bins(binned: Signal | Distribution, n_bins: int) -> None:
    if n_bins != max(len(binned.edges) + 1, len(binned.levels)) + 2:
        raise ValueError("its arrays differ in length")
    if (binned.edges[1:] <= binned.edges[:-1]).any():
        raise ValueError("its edges are out of order")


def _trend(stored: Any) -> Trend:
    readers = {"n_rows": _AT_LEAST_ONE, "score": _within(0, 1)}
    readers |= dict.fromkeys(["error", "room", "room_error"], _within(0, LARGEST))
    if "decay" in stored:  # since format 3
        readers["decay"] = _OPEN_SHARE
    return Trend(**read.fields(stored, readers))


def _scores(*columns: str) -> Reader:
    figure = read.between(-1e3, 1e3, read.number)
    table = read.table(["score"], **read.numbers(" ".join(columns), figure))
    return read.optional(None, read.checked(table, _has_known_scores, "a score is unknown"))


def _has_known_scores(table: pd.DataFrame) -> bool:
    return {"kappa"} <= set(table.index) <= set(get_args(Score))


_BINS = {"edges": read.array(1), "levels": read.each(read.text, list)}
_INTERVAL = read.checked(
    read.record(Interval, low=read.score, high=read.score, confidence_level=_OPEN_SHARE),
    lambda ci: ci.low <= ci.high,
    "its ends are the wrong way round",
)
_ESTIMATE = {"kappa": read.score, "ci": _INTERVAL, "confusion_matrix": _matrix, "notes": _TEXTS}
_PER_CLASS = read.numbers("share precision recall f1 roc_auc average_precision", read.share)
_PAIR = ["class_1", "class_2"]
_DOUBT = read.record(
    Doubt, kind=read.one_of(DoubtKind), columns=read.each(read.label), message=read.text
)
_CONTEXT: dict[str, Reader] = {
    "doubts": read.each(_DOUBT),
    "options": lambda stored: {name: read.label(value) for name, value in stored.items()},
}

_IN_1: dict[type, dict[str, Reader]] = {
    KappaBound: _ESTIMATE
    | {
        "cdr": read.optional(math.inf, read.between(-1, 1e3, read.number)),
        "rating": read.text,
        "pairs": read.table(_PAIR, **read.numbers("kl_12 kl_21 cdr"), kappa=read.share),
        "features": read.each(read.label),
        "n_rows_used": read.count,
    },
    AttainableKappa: _ESTIMATE
    | {"ceiling": read.share, "rating": read.text, "n_rows_used": read.count},
    Comparison: _ESTIMATE
    | {
        "k_bits": read.optional(math.inf, read.number),
        "pairs": read.table(_PAIR, **read.numbers("k_12 k_21", missing=math.inf)),
        "headroom": read.between(-2, 2, read.number),
        "verdict": read.one_of(Verdict),
    },
    Report: {
        "summary": read.text,
        "classes": _classes,
        "metrics": read.optional(None, _metrics),
        "feature_tests": read.optional(None, _feature_tests),
        "notes": _TEXTS,
    },
}
_ADDED_IN_2: dict[type, dict[str, Reader]] = {
    KappaBound: _CONTEXT,
    AttainableKappa: _CONTEXT
    | {
        "curve": read.optional(None, _curve),
        "segments": read.optional(None, _segments),
        "scores": _scores("estimate", "low", "high", "no_skill"),
    },
    Comparison: _CONTEXT
    | {
        "summary": read.text,
        "scores": _scores("model", "attainable", "headroom", "low", "high"),
        "threshold": read.optional(None, read.share),
    },
    Report: _CONTEXT
    | {
        "target": read.label,
        "ranking": read.array(1, np.intp),
        "advice": read.text,
        "answers": read.checked(_TEXTS, lambda answers: len(answers) in (0, 4), "it needs four"),
        "profile": read.optional(
            None,
            read.record(
                Profile,
                n_unlabelled=read.count,
                repeated_share=read.share,
                rows_per_group=_AT_LEAST_ONE,
                signals=read.optional(None, read.each(_signal, list)),
            ),
        ),
    },
    LearningCurve: _CONTEXT
    | {
        "table": read.table(
            ["rows trained on"], **read.numbers("kappa roc_auc average_precision", read.share)
        ),
        "verdict": read.one_of(RowsVerdict),
        "n_rows": read.between(1, LARGEST, read.count),
        "confidence_level": _OPEN_SHARE,
        "notes": _TEXTS,
        "trend": _trend,
    },
}
_REMEDY_TABLE = read.table(
    ["remedy"],
    **dict.fromkeys(["kappa", "tuned_kappa", "roc_auc", "average_precision"], read.score),
    **read.numbers("log_loss", read.size),
    **dict.fromkeys(["gain", "low", "high"], read.between(-1e3, 1e3, read.number)),
)
_ADDED_IN_3: dict[type, dict[str, Reader]] = {
    Remedies: _CONTEXT
    | {
        "table": read.checked(_REMEDY_TABLE, lambda table: "none" in table.index, "it lacks none"),
        "verdict": read.one_of(RemedyVerdict),
        "summary": read.text,
        "notes": _TEXTS,
    },
    AttainableKappa: {
        "learners": read.optional(
            None, read.table(["learner"], **read.numbers("kappa roc_auc weight", read.score))
        ),
        "derived": read.optional(None, _derived),
        "row_noise": read.optional(None, read.table(["score"], variance=read.size, step=read.size)),
        "per_class": read.optional(None, read.table(["class"], **_PER_CLASS)),
    },
}
FORMATS = [_IN_1, _ADDED_IN_2, _ADDED_IN_3]
