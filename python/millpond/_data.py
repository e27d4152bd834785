"""From all the forms in which users have rows and keys to the three that the native module takes."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from millpond import _native
from millpond._errors import DataError, UsageError
from millpond._frames import to_frame

Path = str | os.PathLike[str]
OnError = Literal["stop", "skip"]

# A frame, a path, a row or an iterable of rows. Any dataclass is a row, so no narrower type would do.
Data = object
NativeData = _native.Frame | _native.File | list[Any]


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def to_path(path: Path) -> str:
    return os.path.expanduser(path)


def optional_path(path: Path | None) -> str | None:
    return None if path is None else to_path(path)


def skips(on_error: OnError) -> bool:
    if on_error not in ("stop", "skip"):
        raise UsageError(f'on_error is "stop" or "skip", and not {on_error!r}')
    return on_error == "skip"


def to_file(path: Path, *, follow: bool = False, on_error: OnError = "stop") -> _native.File:
    path = to_path(path)
    # A file that is followed stays the same if the program changes its directory.
    return _native.File(os.path.join(os.getcwd(), path) if follow else path, follow, skips(on_error))


def to_rows(data: Any) -> NativeData:
    if isinstance(data, Mapping):
        return _transposed(data) if data and all(map(_is_column, data.values())) else [data]
    if is_path(data):
        return to_file(data)
    if (frame := to_frame(data)) is not None:
        return frame
    if isinstance(data, tuple) and data and not all(isinstance(item, Mapping | tuple) for item in data):
        return [data]
    return list(data) if isinstance(data, Iterable) else [data]


def _is_column(values: object) -> bool:
    return isinstance(values, list | range) or getattr(values, "ndim", 0) == 1


def _transposed(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    lengths = {name: len(values) for name, values in columns.items()}
    if len(set(lengths.values())) > 1:
        raise DataError(f"the columns have different lengths: {lengths}", "Data")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def to_keys(keys: Any, width: int) -> NativeData:
    """As `to_rows`, where text is no path, and a series is a list. `width` is the number of columns in a key."""
    if isinstance(keys, str | bytes):
        return [keys]
    if isinstance(keys, tuple) and width == 1 and not hasattr(keys, "_asdict"):
        return list(keys)
    if hasattr(keys, "to_list") and not hasattr(keys, "columns"):
        return list(keys.to_list())
    if hasattr(keys, "to_pylist") and not hasattr(keys, "schema"):
        return list(keys.to_pylist())
    return to_rows(keys)
