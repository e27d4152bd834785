"""What all the handles of one database go through."""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from millpond import _native
from millpond._commits import Commit, Recorder
from millpond._errors import UsageError, warn
from millpond._job import Job

Load = Callable[[_native.Session], object]


class OpenTransaction:
    def __init__(self, connection: Connection, session: _native.Session) -> None:
        self.connection = connection
        self.session = session
        # A task that was made within the block may outlive it.
        self.has_ended = False

    def check(self) -> None:
        if not self.session.in_transaction():
            raise UsageError("SQL has ended the transaction of this `with` block")


transactions: ContextVar[tuple[OpenTransaction, ...]] = ContextVar("transactions", default=())


class Connection:
    """It refers to no handle, so that it can be closed when the last of them is collected."""

    def __init__(self, job: Job) -> None:
        self.native = _native.Database(job)
        # A name in lower case, and a URL.
        self.sinks: set[tuple[str, str]] = set()
        self.followers: dict[str, _native.Follower] = {}
        self.servers: list[_native.Server] = []
        self._of_thread = threading.local()
        self._loads: deque[Load] = deque()
        self._loading = threading.RLock()
        warn(self.native.take_warnings())

    def session(self) -> _native.Session:
        """That of the `with` block's transaction, or else this thread's."""
        self.native.check()
        for transaction in transactions.get():
            if transaction.connection is self and not transaction.has_ended:
                transaction.check()
                return transaction.session
        try:
            session: _native.Session = self._of_thread.session
        except AttributeError:
            session = self._of_thread.session = self.native.session()
        return session

    @contextlib.contextmanager
    def call(self, *, defines: bool = False) -> Iterator[_native.Session]:
        """Warnings follow it. Unless it only defines, streams get their waiting events first."""
        session = self.session()
        if self._loads and not defines:
            self._load()
        yield session
        warn(self.native.take_warnings())

    def check_unless_closed(self) -> None:
        """For one who waits, and to whom closing is only the end."""
        try:
            with self.call():
                pass
        except UsageError:
            if not self.native.is_closed():
                raise

    def write(self, write: Callable[[_native.Session], _native.Outcome], *, changes: bool) -> Commit:
        with self.call() as session:
            recorder = self.recorder(session) if changes else None
            outcome = write(session)
            return self.committed(outcome, recorder)

    def recorder(self, session: _native.Session) -> Recorder:
        if session.in_transaction():
            raise UsageError("views change when the transaction commits: give changes=True to db.transaction()")
        return Recorder(session)

    def committed(self, outcome: _native.Outcome, recorder: Recorder | None) -> Commit:
        if self.sinks and outcome.commit is not None:
            self.native.wait_for_sinks()
        return recorder.commit(outcome) if recorder else Commit(outcome)

    def load_later(self, load: Load) -> None:
        self._loads.append(load)

    def _load(self) -> None:
        with self._loading:
            while self._loads:
                # It stays in the queue meanwhile, so that other threads wait for it.
                try:
                    self._loads[0](self.native.session())
                finally:
                    self._loads.popleft()
        if self.sinks:
            self.native.wait_for_sinks()

    def close(self) -> None:
        try:
            if self._loads and not self.native.is_closed():
                self._load()
        finally:
            self.native.close()
        warn(self.native.take_warnings())
