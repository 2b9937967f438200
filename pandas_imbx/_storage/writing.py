"""Turns a result into strict JSON, and spells out the values that JSON has no type for.

Strict JSON has no NaN or infinity, and labels may be dates, intervals or anything else. Such a
value's *spelling* is a list of its type's name and the JSON values from which it can be rebuilt. A
*path* is the list of keys and positions that leads to a value in the stored dict.
"""

import datetime
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

import pandas_imbx
from pandas_imbx._storage.upgrades import FORMAT

# Splits a timestamp's text from an offset that has seconds, such as "+00:19:32".
_OFFSET_WITH_SECONDS = re.compile(r"(.*)([-+]\d\d:\d\d:\d\d)")


def as_dict(result: Any) -> dict[str, Any]:
    """Converts a result to a dict of strict JSON, headed by its format, release and type.

    A value that JSON cannot hold is given as text or None. Unless it is a missing value, its path
    and its spelling are also listed under "exact", from which ``from_dict`` restores it.
    """
    exact: list[Any] = []
    state = result.__getstate__()
    content = {f.name: _to_json(state[f.name], [f.name], exact) for f in fields(result)}
    heading = {"format": FORMAT, "version": pandas_imbx.__version__, "type": type(result).__name__}
    return {**heading, **content, "exact": exact}


def as_stored(label: Any) -> Any:
    """Converts a label or a column's name as ``to_dict`` does, but keeps it hashable.

    Every format agrees on this, so it serves to match a frame's names with stored ones.
    """
    if isinstance(label, tuple):
        return tuple(map(as_stored, label))
    return _to_json(label, path=[], exact=[])


def _to_json(value: Any, path: list[Any], exact: list[Any]) -> Any:
    """Converts a value, and all that it holds, to strict JSON.

    ``path`` is where the value stands. For each value that JSON has no type for, a pair of its path
    and its spelling is appended to ``exact``.
    """
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, list | tuple):
        return [_to_json(item, [*path, position], exact) for position, item in enumerate(value)]
    if isinstance(value, pd.Series | Mapping):
        return {key: _to_json(item, [*path, key], exact) for key, item in value.items()}
    if isinstance(value, pd.DataFrame):
        return _to_json(_table(value, path[-1]), path, exact)
    if type(value).__module__.startswith("pandas_imbx.") and _is_record(value):
        # A report's profile is a part of it, and has never had a format of its own.
        is_whole = hasattr(value, "to_dict") and path != ["profile"]
        return value.to_dict() if is_whole else _to_json(vars(value), path, exact)
    exact.append([path, spell(value)])
    return None if isinstance(value, float) else str(value)


def _is_record(value: Any) -> bool:
    return is_dataclass(value) and not isinstance(value, Foreign)


def _table(table: pd.DataFrame, field: str) -> Any:
    """Lays out the frame in a result's ``field`` for JSON, by default as a dict for each row.

    Labels are stored as values and never as keys, since JSON would merge the key 1 with "1".
    """
    if field == "confusion_matrix":
        return {"labels": table.index.tolist(), "counts": table.to_numpy()}
    if field == "segments":  # The user names its index, and the name may be that of a column.
        rows = table.to_dict("records")
        return {"by": list(table.index.names), "keys": table.index.tolist(), "rows": rows}
    if field == "derived":  # Its index only numbers the rows.
        return table.to_dict("records")
    names = list(table.index.names)
    keys = table.index.tolist() if len(names) > 1 else [(key,) for key in table.index.tolist()]
    keyed_rows = zip(keys, table.to_dict("records"), strict=True)
    return [dict(zip(names, key, strict=True)) | row for key, row in keyed_rows]


@dataclass(frozen=True, repr=False)
class Foreign:
    """Stands in for a label of a type that cannot be rebuilt, and prints as that label did."""

    text: str  # the label's str
    quoted: str  # its repr

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return self.quoted


def spell(value: Any) -> list[Any]:
    """Spells a value as its type's name and the strict JSON from which ``rebuild`` makes it.

    A value of any other type is spelt as a ``Foreign``, which keeps only how it prints.
    """
    if isinstance(value, np.generic):
        value = value.item()
    match value:
        case float():
            return ["float", repr(float(value))]
        case int():
            return ["int", str(int(value))]
        case pd.Timestamp():
            offset = value.utcoffset() or datetime.timedelta(0)
            # isoformat garbles a time that has both nanoseconds and an offset with seconds.
            is_garbled = value.nanosecond and offset.seconds % 60
            text = (value.tz_convert("UTC") if is_garbled else value).isoformat()
            return ["Timestamp", text, _zone_name(value), value.unit]
        case pd.Timedelta():
            return ["Timedelta", int(value.asm8.view("i8")), value.unit]
        case pd.Period():
            return ["Period", value.ordinal, value.freqstr]
        case pd.Interval():
            return ["Interval", spell(value.left), spell(value.right), value.closed]
        case datetime.datetime():
            return ["datetime", value.isoformat(), value.fold]
        case datetime.date():
            return ["date", value.isoformat()]
        case datetime.time():
            return ["time", value.isoformat(), value.fold]
        case datetime.timedelta():
            return ["timedelta", value.days, value.seconds, value.microseconds]
        case Decimal():
            return ["Decimal", str(value)]
        case bytes():
            return ["bytes", value.hex()]
    return ["Foreign", str(value), repr(value)]


def _zone_name(value: pd.Timestamp) -> str | None:
    """The name of a timestamp's zone in zoneinfo or pytz, or None.

    Any other zone is kept only as the offset in the timestamp's text.
    """
    return getattr(value.tz, "key", None) or getattr(value.tz, "zone", None)


def _timestamp(text: str, zone: str | None, unit: Any) -> pd.Timestamp:
    """Rebuilds a timestamp from its ISO text, its zone's name and its unit.

    Historical time zones have offsets with seconds, which pandas writes but cannot read.
    """
    if parts := _OFFSET_WITH_SECONDS.fullmatch(text):
        offset = datetime.time.fromisoformat(f"00:00{parts[2]}").tzinfo
        assert offset is not None
        in_utc = pd.Timestamp(parts[1]).as_unit(unit) - offset.utcoffset(None)  # type: ignore[operator]
        value: pd.Timestamp = in_utc.as_unit(unit).tz_localize("UTC").tz_convert(offset)
    else:
        value = pd.Timestamp(text).as_unit(unit)
    return value.tz_convert(zone) if zone else value


# For each type's name in a spelling, what builds the value from the rest of that spelling.
_BUILDERS: dict[str, Any] = {
    "float": float,
    "int": int,
    "Timestamp": _timestamp,
    "Timedelta": lambda ticks, unit: pd.Timedelta(np.timedelta64(ticks, unit)),
    "Period": lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    "Interval": lambda left, right, closed: pd.Interval(rebuild(left), rebuild(right), closed),
    "datetime": lambda text, fold: datetime.datetime.fromisoformat(text).replace(fold=fold),
    "date": datetime.date.fromisoformat,
    "time": lambda text, fold: datetime.time.fromisoformat(text).replace(fold=fold),
    "timedelta": datetime.timedelta,
    "Decimal": Decimal,
    "bytes": bytes.fromhex,
    "Foreign": Foreign,
}


def rebuild(spelling: list[Any]) -> Any:
    """Makes the value that ``spell`` gave this spelling for. Only ``_BUILDERS`` can be called."""
    return _BUILDERS[spelling[0]](*spelling[1:])


def as_storable(value: Any) -> Any:
    """Returns the value, or if its type cannot be rebuilt, a stand-in that prints as it does."""
    # A subclass of int, such as an IntEnum, would come back as a plain int and print otherwise.
    if type(value) in (str, int, float, bool) or spell(value)[0] not in ("Foreign", "int"):
        return value
    return Foreign(str(value), repr(value))
