"""The database, which makes every other handle."""

import json
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar, Unpack

from millpond import _display, _sql
from millpond._closing import Closing
from millpond._connection import Connection
from millpond._data import Data, OnError, Path, optional_path, to_path
from millpond._display import Plan
from millpond._errors import SqlError, UsageError
from millpond._job import Job, Settings, to_settings
from millpond._loading import Declaration
from millpond._relations import Stream, Table, View
from millpond._results import Result
from millpond._server import Server
from millpond._subscription import Subscription, waits
from millpond._transaction import Transaction

Handle = TypeVar("Handle", Table, View, Stream)


def connect(state: Path | None = None, *, postgres: str | None = None, **settings: Unpack[Settings]) -> "Database":
    """Starts an engine in this process. With a `state` directory every commit is durable, and it goes on from the last.

    `postgres` is the URL of a database whose tables may be followed.
    """
    # Those who know DuckDB or SQLite do not mean a directory by this.
    directory = None if state == ":memory:" else optional_path(state)
    follow = postgres is not None
    job = Job(script="", settings=to_settings(settings), state=directory, postgres=postgres, follow=follow)
    return Database(Connection(job))


class Database(Closing):
    """A running engine, which `connect` gives. Any thread may use it.

    Its threads end when it is closed, or when it and all its handles have been collected.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        weakref.finalize(self, connection.close)

    def table(
        self,
        name: str,
        data: Data | None = None,
        *,
        key: str | Sequence[str] = (),
        columns: Mapping[str, str] | None = None,
        like: Data | None = None,
        follow: bool = False,
        replace: bool = False,
        on_error: OnError = "stop",
        **options: _sql.Option,
    ) -> Table:
        """Makes a table and loads its rows. With only a name, it gives one that exists.

        `data` is a frame of Polars, pandas, Arrow or DuckDB, a path, a dict of columns, a row, or an iterable of rows.
        A row is a dict, a dataclass or a tuple. The columns are those of `columns`, which maps names to SQL types, or
        else those of `like`, or else of `data`. `options` are those of SQL's `WITH`, such as `null="NA"` or
        `postgres_table="orders"`.

        With `follow`, the file goes on being read as it grows. `on_error="skip"` goes on past its unreadable records.
        A table that exists refuses `data`, unless that is followed or `replace` is set. A failed load leaves no table.
        """
        declaration = Declaration(
            name=name,
            is_stream=False,
            data=data,
            key=[key] if isinstance(key, str) else key,
            columns=columns,
            like=like,
            follow=follow,
            replace=replace,
            on_error=on_error,
            options=options,
        )
        if not declaration.is_empty():
            declaration.carry_out(self._connection)
        return self._handle(name, Table)

    def stream(
        self,
        name: str,
        data: Data | None = None,
        *,
        columns: Mapping[str, str] | None = None,
        like: Data | None = None,
        follow: bool = False,
        on_error: OnError = "stop",
        **options: _sql.Option,
    ) -> Stream:
        """Makes a stream, as `table` makes a table. `timestamp="column"` names its event time.

        A stream keeps no events. So those of `data` wait for the next call that reads, writes or waits, and the views
        that `view` has made by then see them all.
        """
        declaration = Declaration(
            name=name,
            is_stream=True,
            data=data,
            columns=columns,
            like=like,
            follow=follow,
            on_error=on_error,
            options=options,
        )
        if not declaration.is_empty():
            declaration.carry_out(self._connection)
        return self._handle(name, Stream)

    def view(self, name: str, query: str | None = None, **options: _sql.Option) -> View:
        """Keeps a query's result current under this name. With only a name, it gives a view that exists.

        It replaces an older view of that name, unless a stream's history would be lost. `strategy="multiset"` keeps its
        aggregates in the dearest way, for comparison.
        """
        if query is not None:
            with self._connection.call(defines=True) as session:
                if name in self:
                    self._handle(name, View)
                statement = f"CREATE OR REPLACE VIEW {_sql.quoted(name)}{_sql.with_options(options)} AS {query}"
                self._connection.committed(session.run(statement, []), None)
        return self._handle(name, View)

    def sql(self, sql: str, parameters: Sequence[Any] = (), *, changes: bool = False) -> Result:
        """Runs a statement with values for `$1`, `$2` and so on, or a script with none. It gives the last one's result.

        What it writes is committed, unless a transaction is open.
        """
        with self._connection.call() as session:
            recorder = self._connection.recorder(session) if changes else None
            values = _listed(parameters)
            outcome = session.run(sql, values) if values else session.run_script(sql)
            if outcome.subscription:
                outcome.subscription.close()
                raise UsageError("a query with EMIT has no end: give it to db.subscribe()")
            is_query = outcome.rows is not None and outcome.commit is None
            return Result(outcome.rows, None if is_query else self._connection.committed(outcome, recorder))

    def subscribe(
        self,
        query: str,
        parameters: Sequence[Any] = (),
        *,
        timeout: float | None = None,
        capacity: int | None = None,
    ) -> Subscription:
        """Runs a query that ends in `EMIT CHANGES` or `EMIT FINAL`, and gives what `Relation.changes` does."""
        with self._connection.call(defines=True) as session:
            subscription = session.run(query, _listed(parameters)).subscription
        if subscription is None:
            raise UsageError("the statement has run, but only a query with EMIT CHANGES or EMIT FINAL goes on")
        return Subscription(self, self._connection, subscription, timeout=timeout, capacity=capacity)

    def transaction(self, *, changes: bool = False) -> Transaction:
        """In a `with` block, makes all that this thread or task does one step. After an exception, none of it is kept.

        Reads in the block see its writes. It takes no lock, and raises `ConflictError` at its end if another writer has
        changed what it used.
        """
        return Transaction(self, self._connection, changes=changes)

    def serve(
        self,
        address: str = "127.0.0.1:5433",
        *,
        password: str | None = None,
        read_only_password: str | None = None,
        tls: tuple[Path, Path] | None = None,
        metrics: str | None = None,
        allow_external: bool = False,
    ) -> Server:
        """Answers PostgreSQL's clients in the background. Port 0 is any free one.

        Any address but loopback needs a password. `tls` is a certificate chain and its key, and `metrics` is an address
        for Prometheus. With `allow_external`, clients' SQL may name this machine's files.
        """
        options = {
            "address": address,
            "password": password,
            "read_only_password": read_only_password,
            "tls": tls and tuple(map(to_path, tls)),
            "metrics": metrics,
            "allow_external": allow_external,
        }
        with self._connection.call():
            server = self._connection.native.serve(options)
            self._connection.servers.append(server)
        return Server(self, server)

    def wait(self, timeout: float | None = None) -> None:
        """Lets following and serving go on for so many seconds, or until Ctrl-C or `close`. It raises their errors."""
        for seconds in waits(timeout):
            self._connection.check_unless_closed()
            if self._connection.native.is_closed():
                return
            time.sleep(seconds)

    def explain(self) -> Plan:
        """The plans of all views. `db.sql("EXPLAIN ANALYZE")` adds what each operator holds."""
        return Plan(self._connection.session().explain(None))

    def explain_dot(self) -> str:
        """The whole dataflow, in Graphviz's language."""
        return self._connection.session().explain_dot()

    def stats(self) -> dict[str, Any]:
        """Counts, timings and each operator's state, as the command's `--stats` writes them."""
        with self._connection.call() as session:
            stats: dict[str, Any] = json.loads(session.stats())
        return stats

    def close(self) -> None:
        """Finishes the sinks, ends its threads and frees the state directory. Open transactions are rolled back."""
        self._connection.close()

    def __getitem__(self, name: str) -> Table | View | Stream:
        """The table, view or stream that has this name, in any letter case."""
        relation = self._connection.session().relation(name)
        kind = View if relation.is_view else Stream if relation.is_stream else Table
        return kind(self, self._connection, relation.name)

    def __contains__(self, name: str) -> bool:
        try:
            self[name]
        except SqlError:
            return False
        return True

    def __iter__(self) -> Iterator[str]:
        """The names, in order of declaration."""
        return (relation.name for relation in self._connection.session().relations())

    def __repr__(self) -> str:
        if self._connection.native.is_closed():
            return "Database(closed)"
        return _display.printable(f"Database({', '.join(self)})")

    def _handle(self, name: str, kind: type[Handle]) -> Handle:
        handle = self[name]
        if not isinstance(handle, kind):
            raise UsageError(f"{name} is a {type(handle).__name__.lower()}, and not a {kind.__name__.lower()}")
        return handle


def _listed(parameters: Sequence[Any]) -> list[Any]:
    if isinstance(parameters, str | bytes | Mapping):
        raise TypeError("the parameters are a list or a tuple, with a value for each of $1, $2 and so on")
    return list(parameters)
