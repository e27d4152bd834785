"""Several writes as one."""

from types import TracebackType
from typing import Self

from millpond._commits import Commit, Recorder
from millpond._connection import Connection, OpenTransaction, transactions
from millpond._errors import UsageError


class Transaction:
    """See `Database.transaction`."""

    def __init__(self, owner: object, connection: Connection, *, changes: bool) -> None:
        # It keeps the database open.
        self._owner = owner
        self._connection = connection
        self._keeps_changes = changes
        self._commit: Commit | None = None

    @property
    def commit(self) -> Commit:
        """What it did, once its block has ended."""
        if self._commit is None:
            raise UsageError("the transaction has not been committed")
        return self._commit

    def __enter__(self) -> Self:
        with self._connection.call() as outer:
            if outer.in_transaction():
                raise UsageError("transactions do not nest: a SAVEPOINT lets a part of one be undone")
            session = outer.sibling()
        session.run("BEGIN", [])
        self._open = OpenTransaction(self._connection, session)
        self._token = transactions.set((*transactions.get(), self._open))
        return self

    def __exit__(self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None) -> None:
        self._open.has_ended = True
        try:
            if kind is None:
                self._open.check()
                with self._connection.call() as outer:
                    recorder = Recorder(outer) if self._keeps_changes else None
                    self._commit = self._connection.committed(self._open.session.run("COMMIT", []), recorder)
        finally:
            self._open.session.close()
            transactions.reset(self._token)
