"""The SQL that the package writes. Names and options stay text in it, whatever they hold."""

import functools
from collections.abc import Iterable, Mapping, Sequence

from millpond._errors import UsageError

Option = str | int | bool


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def fields(columns: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{quoted(name)} {declared}" for name, declared in columns]


def source(name: str, columns: Iterable[tuple[str, str]], key: Sequence[str], options: Mapping[str, Option]) -> str:
    """What follows `CREATE TABLE` or `CREATE STREAM`."""
    parts = fields(columns)
    if key:
        parts.append(f"PRIMARY KEY ({', '.join(map(quoted, key))})")
    listed = f" ({', '.join(parts)})" if parts else ""
    return quoted(name) + listed + with_options(options)


def with_options(options: Mapping[str, Option]) -> str:
    if not options:
        return ""
    return f" WITH ({', '.join(_option(name, value) for name, value in options.items())})"


def _option(name: str, value: Option) -> str:
    if not name.isidentifier():
        raise UsageError(f"there is no option called {name!r}")
    literal = str(value) if isinstance(value, int) else "'" + str(value).replace("'", "''") + "'"
    return f"{name.upper()}={literal}"


@functools.lru_cache(maxsize=1024)
def lookup(name: str, key: tuple[str, ...], nulls: tuple[bool, ...]) -> str:
    """It has a parameter for each part of the key that is not NULL."""
    conditions = []
    parameters = 0
    for column, is_null in zip(key, nulls, strict=True):
        if is_null:
            conditions.append(f"{quoted(column)} IS NULL")
        else:
            parameters += 1
            conditions.append(f"{quoted(column)} = ${parameters}")
    return f"SELECT * FROM {quoted(name)} WHERE {' AND '.join(conditions)}"
