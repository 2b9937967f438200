"""Spells out the values that JSON has no type for, so that they come back as they were."""

import datetime
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

_OFFSET_WITH_SECONDS = re.compile(r"(.*)([-+]\d\d:\d\d:\d\d)")


@dataclass(frozen=True, repr=False)
class Foreign:
    """Stands in for a label of a type that cannot be rebuilt, and prints as that label did."""

    text: str
    quoted: str

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return self.quoted


def spell(value: Any) -> list[Any]:
    """The name of a type, and strict JSON from which ``rebuild`` makes the value."""
    if isinstance(value, np.generic):
        value = value.item()
    match value:
        case float():
            return ["float", repr(value)]
        case int():
            return ["int", str(int(value))]
        case pd.Timestamp():
            offset = value.utcoffset() or datetime.timedelta(0)
            is_garbled = value.nanosecond and offset.seconds % 60  # by isoformat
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
    """Of zoneinfo or pytz. Any other zone is kept as the offset in the text."""
    return getattr(value.tz, "key", None) or getattr(value.tz, "zone", None)


def _timestamp(text: str, zone: str | None, unit: Any) -> pd.Timestamp:
    """Old time zones have offsets with seconds, which pandas writes and cannot read."""
    if parts := _OFFSET_WITH_SECONDS.fullmatch(text):
        offset = datetime.time.fromisoformat(f"00:00{parts[2]}").tzinfo
        assert offset is not None
        in_utc = pd.Timestamp(parts[1]).as_unit(unit) - offset.utcoffset(None)  # type: ignore[operator]
        value: pd.Timestamp = in_utc.as_unit(unit).tz_localize("UTC").tz_convert(offset)
    else:
        value = pd.Timestamp(text).as_unit(unit)
    return value.tz_convert(zone) if zone else value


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
    return _BUILDERS[spelling[0]](*spelling[1:])
