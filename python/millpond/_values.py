"""The values that the native module does not know itself: it takes and gives them as a tag and some parts."""

import dataclasses
import enum
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from millpond._errors import DataError

MAX_DIGITS = 38

_EPOCH = datetime.min.replace(year=1970)
_MICROSECOND = timedelta(microseconds=1)
_INFINITIES = {2**63 - 1: "infinity", -(2**63): "-infinity"}


@dataclasses.dataclass(frozen=True)
class Interval:
    """An `INTERVAL` that has months. Any other is a `timedelta`."""

    months: int = 0
    days: int = 0
    microseconds: int = 0


def take_apart(value: Any) -> tuple[str, Any]:
    """The tag "plain" is for another value that stands for it."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return "plain", None
    if isinstance(value, datetime):
        return _take_apart_timestamp(value)
    if isinstance(value, date):
        return "date", (value - _EPOCH.date()).days
    if isinstance(value, time):
        if value.utcoffset():
            raise DataError(f"the time {value} has an offset, and no SQL type here holds that", "Type")
        return "time", (datetime.combine(_EPOCH, value, None) - _EPOCH) // _MICROSECOND
    if isinstance(value, timedelta):
        return "interval", (0, 0, value // _MICROSECOND)
    if isinstance(value, Interval):
        return "interval", dataclasses.astuple(value)
    if isinstance(value, Decimal):
        return _take_apart_decimal(value)
    if isinstance(value, UUID):
        return "uuid", value.bytes
    return "plain", _simplified(value)


def _take_apart_timestamp(value: datetime) -> tuple[str, Any]:
    # As text, pandas' nanoseconds are dropped with a warning, or refused in a key.
    if getattr(value, "nanosecond", 0):
        return "plain", value.isoformat()
    if value.utcoffset() is None:
        return "timestamp", (value.replace(tzinfo=None) - _EPOCH) // _MICROSECOND
    return "timestamptz", (value - _EPOCH.replace(tzinfo=UTC)) // _MICROSECOND


def _take_apart_decimal(value: Decimal) -> tuple[str, Any]:
    sign, digits, exponent = value.as_tuple()
    if not isinstance(exponent, int) or max(len(digits), len(digits) + exponent, -exponent) > MAX_DIGITS:
        return "plain", str(value)
    return "decimal", (int(Decimal((sign, digits, max(exponent, 0)))), max(-exponent, 0))


def _simplified(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, tuple | set | frozenset):
        return list(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if type(value).__module__ == "numpy":
        # In nanoseconds, times would become bare integers.
        is_in_nanos = value.dtype.str.endswith("[ns]")
        return (value.astype(value.dtype.str.replace("[ns]", "[us]")) if is_in_nanos else value).tolist()
    raise DataError(f"no SQL type holds a value of the type {type(value).__name__}", "Type")


def build(tag: str, parts: Any) -> Any:
    match tag:
        case "decimal":
            return Decimal(parts)
        case "uuid":
            return UUID(bytes=parts)
        case "map":
            has_nested_keys = any(isinstance(key, list | dict) for key, _ in parts)
            return parts if has_nested_keys else dict(parts)
        case "interval":
            months, days, microseconds = parts
            is_duration = months == 0 and abs(days) < timedelta.max.days // 2
            return timedelta(days=days, microseconds=microseconds) if is_duration else Interval(*parts)
    try:
        return _INFINITIES.get(parts) or _build_time(tag, parts)
    except OverflowError:
        raise DataError(f"a {tag.upper()} is outside Python's years: cast it to VARCHAR", "Data") from None


def _build_time(tag: str, count: int) -> date | time:
    if tag == "date":
        return _EPOCH.date() + timedelta(days=count)
    moment = _EPOCH + timedelta(microseconds=count)
    if tag == "time":
        return moment.time()
    return moment.replace(tzinfo=UTC) if tag == "timestamptz" else moment
