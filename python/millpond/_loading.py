"""Making a table or a stream, and giving it its first rows."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from millpond import _native, _sql
from millpond._connection import Connection, Load
from millpond._data import Data, NativeData, OnError, is_path, to_file, to_rows
from millpond._errors import Error, SqlError, UsageError
from millpond._inference import columns_of


@dataclasses.dataclass(kw_only=True)
class Declaration:
    """The arguments of `Database.table` and `Database.stream`."""

    name: str
    is_stream: bool
    data: Any
    key: Sequence[str] = ()
    columns: Mapping[str, str] | None
    like: Data | None
    follow: bool
    replace: bool = False
    on_error: OnError
    options: Mapping[str, _sql.Option]

    def is_empty(self) -> bool:
        return self.data is None and self.like is None and not (self.columns or self.key or self.options or self.follow)

    def carry_out(self, connection: Connection) -> None:
        rows = self._rows()
        with connection.call(defines=True) as session:
            old = self._existing(session)
            existed = old is not None
            if old:
                self._check_kind(old)
            if old and self._goes_on():
                self._check_key(old)
            elif existed and rows is not None and not self.replace:
                raise self._taken()
            else:
                self._create(session, "CREATE OR REPLACE" if existed else "CREATE", rows)

            if rows is None:
                return
            try:
                self._fill(connection, session, rows, existed=existed)
            except BaseException:
                if not existed:
                    self._drop(session)
                raise

    def _rows(self) -> NativeData | None:
        if is_path(self.data):
            return to_file(self.data, follow=self.follow, on_error=self.on_error)
        if self.follow:
            raise UsageError("only a path can be followed")
        return None if self.data is None else to_rows(self.data)

    def _kind(self) -> str:
        return "STREAM" if self.is_stream else "TABLE"

    def _existing(self, session: _native.Session) -> _native.Description | None:
        try:
            return session.relation(self.name)
        except SqlError:
            return None

    def _goes_on(self) -> bool:
        """Whether its input has a position, from which nothing is read twice."""
        return self.follow or "postgres_table" in map(str.lower, self.options)

    def _check_kind(self, old: _native.Description) -> None:
        if old.is_view or old.is_stream != self.is_stream:
            raise SqlError(f"{self.name} exists already, and is no {self._kind().lower()}", "AlreadyExists")

    def _check_key(self, old: _native.Description) -> None:
        if self.key and [*map(str.lower, self.key)] != [*map(str.lower, old.key)]:
            raise SqlError(f"{self.name} exists already, with another key", "AlreadyExists")

    def _taken(self) -> Error:
        hint = f"db[{self.name!r}] gives it" + ("" if self.is_stream else ", and replace=True replaces its rows")
        return SqlError(f"{self.name} exists already\nhint: {hint}", "AlreadyExists", hint=hint)

    def _create(self, session: _native.Session, verb: str, rows: NativeData | None) -> None:
        sample = rows if self.like is None else to_rows(self.like)
        columns: Sequence[tuple[str, str]] = ()
        if self.columns:
            columns = list(self.columns.items())
        elif isinstance(sample, _native.Frame):
            columns = sample.columns()
        elif isinstance(sample, list):
            columns = columns_of(sample)

        statement = f"{verb} {self._kind()} {_sql.source(self.name, columns, self.key, self.options)}"
        if isinstance(sample, _native.File):
            session.create_like(statement, sample)
        else:
            session.run(statement, [])

    def _fill(self, connection: Connection, session: _native.Session, rows: NativeData, *, existed: bool) -> None:
        if existed and not self.follow:
            connection.committed(session.write("replace", self.name, rows), None)
        elif session.in_transaction() and not self.follow:
            session.write("insert", self.name, rows)
        elif isinstance(rows, _native.File):
            feed = session.feed(self.name, rows)
            self._now_or_later(connection, session, lambda _: read_file(connection, self.name, feed, self.follow))
        elif isinstance(rows, _native.Frame):
            frame = rows.buffered() if self.is_stream else rows
            self._now_or_later(connection, session, lambda session: session.load(self.name, frame))
        else:
            self._now_or_later(connection, session, lambda session: session.write("insert", self.name, rows))

    def _now_or_later(self, connection: Connection, session: _native.Session, load: Load) -> None:
        """A stream keeps no events, so they wait for the views that are about to be made."""
        if self.is_stream:
            connection.load_later(load)
        else:
            load(session)

    def _drop(self, session: _native.Session) -> None:
        # The error of the load is the one to tell.
        with contextlib.suppress(Error):
            session.run(f"DROP {self._kind()} {_sql.quoted(self.name)}", [])


def read_file(connection: Connection, name: str, feed: _native.Feed, follow: bool) -> None:
    """Reads what there is, and then what comes if it is to be followed."""
    try:
        feed.read(None)
        if follow:
            connection.followers[name.lower()] = feed.follow()
    finally:
        feed.close()
