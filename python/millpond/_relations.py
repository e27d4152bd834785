"""Handles of tables, views and streams. A handle is only a name, so it follows whatever has that name now."""

from collections.abc import Iterator
from typing import Any

from millpond import _display, _native, _sql
from millpond._commits import Commit
from millpond._connection import Connection
from millpond._data import Data, NativeData, OnError, Path, to_file, to_keys, to_rows
from millpond._display import Plan
from millpond._errors import UsageError
from millpond._loading import read_file
from millpond._results import Frame, Row, each
from millpond._subscription import Subscription


class Relation:
    """A table, a view or a stream."""

    def __init__(self, owner: object, connection: Connection, name: str) -> None:
        # It keeps the database open.
        self._owner = owner
        self._connection = connection
        self.name = name

    @property
    def columns(self) -> dict[str, str]:
        """Each column's name and SQL type."""
        return dict(self._connection.session().relation(self.name).columns)

    @property
    def key(self) -> tuple[str, ...]:
        """The names of its key's columns, if it has any."""
        return tuple(self._connection.session().relation(self.name).key)

    @property
    def is_stream(self) -> bool:
        """Whether it has events, which are not kept, in place of rows."""
        return self._connection.session().relation(self.name).is_stream

    def changes(self, *, timeout: float | None = None, capacity: int | None = None) -> Subscription:
        """A table's rows as they are now, and then each commit that changes it. Of a stream, the later events.

        A loop over it ends once nothing has come for `timeout` seconds. The engine never waits for a subscriber: one
        that falls `capacity` bytes behind, by default 16 MiB, gets a `LimitError`.
        """
        with self._connection.call(defines=True) as session:
            subscription = session.subscribe(self.name)
        return Subscription(self._owner, self._connection, subscription, timeout=timeout, capacity=capacity)

    def explain(self) -> Plan:
        """The plan that it runs."""
        return Plan(self._connection.session().explain(self.name))

    def drop(self) -> None:
        """Removes it, and frees its state. It fails while a view reads it, or while it follows a file."""
        with self._connection.call() as session:
            session.run(f"DROP {'STREAM' if self.is_stream else 'TABLE'} {_sql.quoted(self.name)}", [])

    def __repr__(self) -> str:
        columns = ", ".join(f"{name} {declared}" for name, declared in self.columns.items())
        return _display.printable(f"{self.name}: a stream of ({columns})")


class _Readable(Frame, Relation):
    def __getitem__(self, key: Any) -> Row:
        """The row that has this key, which is a tuple if it has several columns."""
        if (row := self.get(key)) is None:
            raise KeyError(key)
        return row

    def get(self, key: Any) -> Row | None:
        """The row that has this key, or `None`."""
        with self._connection.call() as session:
            columns = session.relation(self.name).key
            if not columns:
                raise UsageError(f"{self.name} has no key: iterate over its rows, or query it")
            parts = key if len(columns) > 1 else (key,)
            if not isinstance(parts, tuple) or len(parts) != len(columns):
                raise UsageError(f"a key of {self.name} is a tuple of ({', '.join(columns)})")

            query = _sql.lookup(self.name, tuple(columns), tuple(part is None for part in parts))
            rows = session.look_up(query, [part for part in parts if part is not None]).first(1)
        return rows[0] if rows else None

    def sink(self, url: str) -> None:
        """Keeps a table of this name equal to it, in the database at `sqlite:FILE` or `postgres://…`.

        From then on a write returns when the sink has it too. It lasts until the database is closed.
        """
        with self._connection.call(defines=True):
            # A notebook's cell may be run again.
            if (sink := (self.name.lower(), url)) not in self._connection.sinks:
                self._connection.native.add_sink(self.name, url)
                self._connection.sinks.add(sink)

    def __contains__(self, key: Any) -> bool:
        return self.get(key) is not None

    def __iter__(self) -> Iterator[Row]:
        """Each row as a dict, as of one commit."""
        return each(self._rows())

    def __repr__(self) -> str:
        return Relation.__repr__(self) if self.is_stream else Frame.__repr__(self)

    def _repr_html_(self) -> str:
        return _display.preformatted(repr(self)) if self.is_stream else super()._repr_html_()

    def _rows(self) -> _native.Rows:
        with self._connection.call() as session:
            return session.look_up(f"SELECT * FROM {_sql.quoted(self.name)}", [])

    def _title(self) -> str:
        return self.name


class _Source(Relation):
    def replay(self, path: Path, *, commit_every: int = 1, on_error: OnError = "stop") -> Iterator[Commit]:
        """Reads a file one commit at a time, of so many records each, and gives each with the views' changes.

        Nothing is read ahead of the loop, so the views stand still while its body runs.
        """
        with self._connection.call() as session:
            feed = session.feed(self.name, to_file(path, on_error=on_error))
        return self._commits(feed, commit_every)

    def follow(self, path: Path, *, on_error: OnError = "stop") -> None:
        """Reads a file, a glob or a folder, and goes on reading it in the background as it grows.

        With a state directory, it goes on from where it was left. If it fails later, the next call raises the error.
        """
        with self._connection.call() as session:
            feed = session.feed(self.name, to_file(path, follow=True, on_error=on_error))
            read_file(self._connection, self.name, feed, follow=True)

    def unfollow(self) -> None:
        """Stops following its file, if it does."""
        with self._connection.call():
            if follower := self._connection.followers.pop(self.name.lower(), None):
                follower.close()

    def _commits(self, feed: _native.Feed, steps: int) -> Iterator[Commit]:
        try:
            while True:
                with self._connection.call() as session:
                    recorder = self._connection.recorder(session)
                    if (outcome := feed.read(steps)) is None:
                        return
                    commit = self._connection.committed(outcome, recorder)
                yield commit
        finally:
            feed.close()

    def _write(self, how: str, data: NativeData, changes: bool) -> Commit:
        return self._connection.write(lambda session: session.write(how, self.name, data), changes=changes)


class View(_Readable):
    """A query that is kept current. Read it by key, by iterating, as a frame, or through its changes."""


class Table(_Readable, _Source):
    """Rows that can be written, and read as a view's are.

    A write is kept whole or not at all, and commits unless a transaction is open. With `changes=True`, its `Commit`
    says what it changed in each view.
    """

    def upsert(self, data: Data, *, changes: bool = False) -> Commit:
        """Adds rows, each of which replaces the whole row that has its key. It takes what `Database.table` does."""
        return self._write("insert", to_rows(data), changes)

    def delete(self, keys: Data, *, changes: bool = False) -> Commit:
        """Deletes one key, several, or those of a frame. From a table with no key, it removes a copy of each row."""
        return self._write("delete", to_keys(keys, len(self.key or self.columns)), changes)

    def replace(self, data: Data, *, changes: bool = False) -> Commit:
        """Makes these its rows. Only the difference reaches the views."""
        return self._write("replace", to_rows(data), changes)


class Stream(_Source):
    """Events, which reach the views that exist when they come, and are not kept."""

    def append(self, data: Data, *, changes: bool = False) -> Commit:
        """Adds events, as `Table.upsert` adds rows."""
        return self._write("insert", to_rows(data), changes)
