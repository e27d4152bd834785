"""What a database or a replay is started with."""

import dataclasses
import pathlib
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, TypedDict

from millpond import _native
from millpond._data import Data, Path, is_path, optional_path, to_path
from millpond._errors import UsageError
from millpond._frames import to_frame


class Settings(TypedDict, total=False):
    """The keywords that `connect`, `run` and `study` share. Each does what the command's flag of its name does.

    Sizes are in bytes, and `idle_timeout` is in seconds.
    """

    workers: int
    memory_limit: int
    max_state: int
    temp_dir: Path
    dialect: Literal["standard", "ksqldb"]
    now: datetime
    idle_timeout: float
    rebuild: Sequence[str]


@dataclasses.dataclass(kw_only=True)
class Job:
    script: str | pathlib.Path
    settings: dict[str, Any]
    state: Path | None = None
    inputs: Sequence[tuple[str, _native.Frame | Path]] = ()
    postgres: str | None = None
    outputs: Sequence[tuple[str, Path]] = ()
    changes: Sequence[tuple[str, Path]] = ()
    sinks: Sequence[tuple[str, str]] = ()
    rejects: Path | None = None
    commit_every: int | None = None
    follow: bool = False
    close: bool = False
    skip_errors: bool = False


def to_script(script: Path) -> str | pathlib.Path:
    """Text is SQL, and a path object is its file."""
    return script if isinstance(script, str) else pathlib.Path(to_path(script))


def to_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    known: dict[str, Any] = dict.fromkeys(Settings.__annotations__)
    if unknown := settings.keys() - known.keys():
        raise TypeError(f"there is no setting called {min(unknown)!r}; the settings are {', '.join(known)}")
    known.update(settings, temp_dir=optional_path(settings.get("temp_dir")))
    for name, unit in [("workers", "threads"), ("memory_limit", "bytes"), ("max_state", "bytes")]:
        if known[name] is not None and not (isinstance(known[name], int) and known[name] >= 0):
            raise UsageError(f"{name}= is a whole number of {unit}, and not {known[name]!r}")
    if isinstance(known["now"], datetime) and known["now"].utcoffset() is None:
        raise UsageError("now= needs a time zone, such as datetime.UTC")
    return known


def to_inputs(inputs: Mapping[str, Data] | None) -> list[tuple[str, _native.Frame | Path]]:
    return [(name, _to_input(name, data)) for name, data in pairs(inputs)]


def _to_input(name: str, data: Any) -> _native.Frame | Path:
    if is_path(data):
        return to_path(data)
    if (frame := to_frame(data)) is None:
        raise UsageError(f"the input of {name} must be a path or a frame")
    return frame


def to_outputs(outputs: Mapping[str, Path] | None) -> list[tuple[str, str]]:
    return [(name, to_path(path)) for name, path in pairs(outputs)]


def pairs(mapping: Mapping[str, Any] | None) -> list[tuple[str, Any]]:
    return list(mapping.items()) if mapping else []
