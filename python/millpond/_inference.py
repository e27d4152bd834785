"""The SQL types of rows that are given as Python values."""

from collections.abc import Iterable
from typing import Any

from millpond import _sql
from millpond._errors import DataError, LimitError, UsageError
from millpond._values import MAX_DIGITS, take_apart

_RESERVED = ("__deleted", "__diff", "__commit")
_MAX_DEPTH = 100

# A bool is an int too, so it comes first.
_BUILT_IN = {bool: "boolean", int: "bigint", float: "double", str: "varchar", bytes: "bytes", dict: "dict"}


def columns_of(rows: list[Any]) -> list[tuple[str, str]]:
    tagged = [_tagged(row) for row in rows]
    if not tagged or any(tag != "dict" for tag, _ in tagged):
        raise UsageError("the columns can be inferred only from dicts, and from at least one: give them as columns=")
    members = _members(row for _, row in tagged)
    return [(name, _type_of(values, name, 0)) for name, values in members.items() if name not in _RESERVED]


def _members(dicts: Iterable[dict[Any, Any]]) -> dict[str, list[Any]]:
    members: dict[str, list[Any]] = {}
    for entries in dicts:
        for name, value in entries.items():
            members.setdefault(str(name), []).append(value)
    return members


def _tagged(value: Any) -> tuple[str, Any]:
    if value is None:
        return "null", None
    if isinstance(value, list) or type(value) is tuple:
        return "array", value
    if type(value) is int and not -(2**63) <= value < 2**63:
        return "decimal", (value, 0)
    for built_in, tag in _BUILT_IN.items():
        if isinstance(value, built_in):
            return tag, value
    tag, parts = take_apart(value)
    if tag != "plain":
        return tag, parts
    if hasattr(value, "nanosecond") and parts is not None:
        return _tagged(value.replace(nanosecond=0))
    return _tagged(parts)


def _type_of(values: Iterable[Any], column: str, depth: int) -> str:
    if depth > _MAX_DEPTH:
        raise LimitError(f"column {column}: a value is nested more than {_MAX_DEPTH} deep", "Limit")
    by_tag: dict[str, list[Any]] = {}
    for tag, parts in map(_tagged, values):
        by_tag.setdefault(tag, []).append(parts)
    by_tag.pop("null", None)

    match sorted(by_tag):
        case []:
            return "VARCHAR"
        case ["bigint", "double"]:
            return "DOUBLE"
        case ["decimal"] | ["bigint", "decimal"]:
            return f"DECIMAL({MAX_DIGITS}, {max(scale for _, scale in by_tag['decimal'])})"
        case ["array"]:
            return f"ARRAY<{_type_of((item for items in by_tag['array'] for item in items), column, depth + 1)}>"
        case ["dict"]:
            return _type_of_dicts(by_tag["dict"], column, depth + 1)
        case [tag]:
            return tag.upper()
        case tags:
            message = f"column {column} has values of several types ({', '.join(tags)}): declare it in columns="
            raise DataError(message, "Type")


def _type_of_dicts(dicts: list[dict[Any, Any]], column: str, depth: int) -> str:
    keys = [key for entries in dicts for key in entries]
    if keys and all(isinstance(key, str) for key in keys):
        members = [(name, _type_of(values, column, depth)) for name, values in _members(dicts).items()]
        return f"STRUCT<{', '.join(_sql.fields(members))}>"
    values = (value for entries in dicts for value in entries.values())
    return f"MAP<{_type_of(keys, column, depth)}, {_type_of(values, column, depth)}>"
