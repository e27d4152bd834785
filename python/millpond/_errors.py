"""Exceptions and warnings."""

import inspect
import warnings
from collections.abc import Iterable


class Error(Exception):
    """Any failure of millpond. Its text has the place, the line of SQL with a caret, and what would cure it.

    `kind` is a finer class, such as `"UnknownColumn"`. `location` and `hint` may be `None`.
    """

    __module__ = "millpond"

    def __init__(self, text: str, kind: str = "Usage", location: str | None = None, hint: str | None = None) -> None:
        super().__init__(text)
        self.kind = kind
        self.location = location
        self.hint = hint


class SqlError(Error):
    """A statement is wrong, or names what does not exist."""

    __module__ = "millpond"


class DataError(Error):
    """A value does not fit, a record cannot be read, or a row breaks a constraint."""

    __module__ = "millpond"


class ConflictError(Error):
    """Another writer has changed what a transaction used. It was undone, and can be run again."""

    __module__ = "millpond"


class LimitError(Error):
    """A limit was passed, or a subscriber fell too far behind."""

    __module__ = "millpond"


class StorageError(Error):
    """A file, a connection or the state directory cannot be used."""

    __module__ = "millpond"


class UsageError(Error):
    """The arguments or the order of calls make no sense, as after `close` or a fork."""

    __module__ = "millpond"


class ProblemWarning(UserWarning):
    """The results may be other than expected: an expression has failed, a record was late, a value was rounded."""

    __module__ = "millpond"


def warn(texts: Iterable[str]) -> None:
    for text in texts:
        warnings.warn(text, ProblemWarning, stacklevel=_level_of_caller())


def _level_of_caller() -> int:
    """That of the nearest frame which is the user's."""
    level = 0
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("millpond", "contextlib"):
        frame = frame.f_back
        level += 1
    return level
