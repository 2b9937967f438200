"""Brings a result or a model of an earlier format up to the present one.

A *format* is a numbered layout of what is stored. Results and models' files are numbered apart.
Each new format adds fields, so an upgrade gives an old record a stand-in for each that it lacks. A
dict is upgraded one format at a time, and a pickle all at once.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from pandas_imbx._errors import ImbxError, quote

FORMAT = 6  # of the dicts that to_dict writes

# Stand-ins for two fields that several types gained together.
_DOUBTS_AND_OPTIONS: dict[str, Any] = {"doubts": [], "options": {}}

# The fields that each format added to each type, with the values that stand in for them.
_ADDED: dict[int, dict[str, dict[str, Any]]] = {
    2: {
        "KappaBound": _DOUBTS_AND_OPTIONS,
        "AttainableKappa": _DOUBTS_AND_OPTIONS | dict.fromkeys(["curve", "segments", "scores"]),
        "Comparison": _DOUBTS_AND_OPTIONS | {"summary": "", "scores": None, "threshold": None},
        "Report": _DOUBTS_AND_OPTIONS
        | {"target": None, "advice": "", "answers": [], "profile": None},
    },
    3: {
        "AttainableKappa": dict.fromkeys(["learners", "derived", "per_class", "row_noise"]),
        "Signal": {"distribution": None},
        "Trend": {"decay": 0.3},
    },
    4: {
        "Comparison": dict.fromkeys(["validation", "calibration", "segments", "roc"]),
        "Profile": _DOUBTS_AND_OPTIONS
        | {"columns": [], "n_rows": 0, "classes": None, "telling": None, "notes": []},
    },
    # Format 5 also gave a report's feature tests two columns, which an older report goes without.
    5: {
        "KappaBound": dict.fromkeys(["split", "split_by"]),
        "AttainableKappa": dict.fromkeys(["split", "split_by", "kappa_at_random"]),
        "Profile": {"forms": [], "repeated_features": None, "links": []},
        "Description": {"common": [], "shares": None, "distinct": None},
    },
    6: {
        "Profile": {"spellings": [], "seasons": None, "n_empty": None},
        "Report": {"contrasts": []},
    },
}
# The same for the components of a model's file, by their names and the formats of that file.
_ADDED_TO_MODELS: dict[int, dict[str, dict[str, Any]]] = {
    2: {"number reader": {"form": None}, "raw reader": {"parsers": []}, "watch": {"promise": None}},
    3: {"level reader": {"merges_spellings": False}},
}
# Format 1 did not name its type, but each type had a key of its own.
_KEYS_IN_FORMAT_1 = {
    "classes": "Report",
    "verdict": "Comparison",
    "cdr": "KappaBound",
    "ceiling": "AttainableKappa",
}


def require_known_format(stored: Mapping[str, Any]) -> None:
    """Raises ImbxError if a result was stored by a later release, in a format unknown here."""
    number = stored.get("format")
    if isinstance(number, int) and number > FORMAT:
        raise ImbxError(
            f"The result was stored in format {number}, and this release reads up to format "
            f"{FORMAT}. Upgrade pandas-imbx."
        )


def upgraded(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a copy of a stored result in the present format.

    A result that is nested in it has its own format, and is upgraded when it is read. A report's
    profile has none, and is upgraded with the report.
    """
    result = deepcopy(dict(stored))
    if not {"format", "type", "exact"} & result.keys():
        _from_format_1(result)
    if result["format"] not in range(2, FORMAT + 1):
        raise ValueError(f"no format is called {quote(result['format'])}")
    if result["format"] == 2:
        _from_format_2(result)
    if result["format"] == 3:
        _from_format_3(result)
    if result["format"] == 4:
        _from_format_4(result)
    if result["format"] == 5:
        _from_format_5(result)
    return result


def _from_format_1(result: dict[str, Any]) -> None:
    """Upgrades a dict to format 2 in place, as each function below does by one format.

    Format 1 stored neither its number nor its type, nor a ranking of a report's features.
    """
    types = [name for key, name in _KEYS_IN_FORMAT_1.items() if key in result]
    if not types:
        raise ValueError("it has the keys of no result")
    result.update(_ADDED[2][types[0]], format=2, type=types[0], exact=[])
    if result["type"] == "Report":
        pvalues = np.array([test["pvalue"] for test in result["feature_tests"] or []], float)
        result["ranking"] = np.argsort(pvalues, kind="stable").tolist()


def _from_format_2(result: dict[str, Any]) -> None:
    result.update(_ADDED[3].get(result["type"], {}), format=3)
    if result["type"] == "LearningCurve":
        result["trend"].update(_ADDED[3]["Trend"])
    if result["type"] == "Report" and result["profile"]:
        for signal in result["profile"]["signals"] or []:
            signal.update(_ADDED[3]["Signal"])


def _from_format_3(result: dict[str, Any]) -> None:
    result.update(_ADDED[4].get(result["type"], {}), format=4)
    if result["type"] == "Report" and result["profile"]:
        result["profile"].update(_ADDED[4]["Profile"])


def _from_format_4(result: dict[str, Any]) -> None:
    result.update(_ADDED[5].get(result["type"], {}), format=5)
    profile = {"Profile": result, "Report": result.get("profile")}.get(result["type"])
    if profile:
        profile.update(_ADDED[5]["Profile"])
        for column in profile["columns"]:
            column.update(_ADDED[5]["Description"])


def _from_format_5(result: dict[str, Any]) -> None:
    result.update(_ADDED[6].get(result["type"], {}), format=6)
    if result["type"] == "Report" and result["profile"]:
        result["profile"].update(_ADDED[6]["Profile"])


class StoredRecord:
    """Base class of a result, or of a part of one, that has gained fields since it was released."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Gives a pickle the fields that came after it, as ``upgraded`` gives them to a dict."""
        for by_type in _ADDED.values():
            for name, value in deepcopy(by_type.get(type(self).__name__, {})).items():
                vars(self)[name] = tuple(value) if isinstance(value, list) else value
        vars(self).update(state)


def formats_without(type_name: str, field: str) -> str:
    """Names the formats in which a type lacked this field, as in "format 1 or format 2"."""
    since = next(number for number in _ADDED if field in _ADDED[number].get(type_name, {}))
    return " or ".join(f"format {number}" for number in range(1, since))


def upgraded_part(name: str, stored: dict[str, Any], model_format: int) -> dict[str, Any]:
    """Adds to one component of a model's file the attributes that later formats gave it.

    ``name`` is the component's name in the file, and ``model_format`` is the file's format.
    """
    for number, by_part in _ADDED_TO_MODELS.items():
        if number > model_format:
            stored = by_part.get(name, {}) | stored
    return stored


def upgraded_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    """Adds to a stored model's parameters those that it lacks.

    A model from before the parameter ``split`` was tuned on a random split.
    """
    return {"split": "random"} | parameters
