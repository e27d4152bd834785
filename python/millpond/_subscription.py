"""Changes as they come."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from millpond import _native
from millpond._closing import Closing
from millpond._connection import Connection
from millpond._results import Changes

# How soon a wait notices Ctrl-C, a failure or a warning, in seconds.
_LONGEST_WAIT = 0.05


def waits(timeout: float | None) -> Iterator[float]:
    """Short waits that add up to the timeout. There is at least one."""
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    while (left := deadline - time.monotonic()) > _LONGEST_WAIT:
        yield _LONGEST_WAIT
    yield max(left, 0)


class Subscription(Closing):
    """The `Changes` of each commit, for `for` or `async for`.

    The loop ends when the relation is dropped, when this or the database is closed, or when nothing has come within the
    timeout. After a timeout, Ctrl-C or a cancelled task, another loop goes on with nothing lost.
    """

    def __init__(
        self,
        owner: object,
        connection: Connection,
        subscription: _native.Subscription,
        *,
        timeout: float | None,
        capacity: int | None,
    ) -> None:
        # It keeps the database open.
        self._owner = owner
        self._connection = connection
        self._native = subscription
        self._timeout = timeout
        # It starts its thread when it is first used. The loop's own executor has too few for many subscriptions.
        self._waiter = ThreadPoolExecutor(1, "millpond-wait")
        if capacity is not None:
            subscription.set_capacity(capacity)

    def close(self) -> None:
        """Ends it. Any thread may."""
        self._native.close()

    def __iter__(self) -> Self:
        return self

    def __aiter__(self) -> Self:
        return self

    def __next__(self) -> Changes:
        for seconds in waits(self._timeout):
            self._connection.check_unless_closed()
            if self._native.wait(seconds) and (changes := self._take()) is not None:
                return changes
            if self._native.has_ended():
                break
        raise StopIteration

    async def __anext__(self) -> Changes:
        # It takes a while to import, and whoever awaits has done so.
        import asyncio

        loop = asyncio.get_running_loop()
        for seconds in waits(self._timeout):
            self._connection.check_unless_closed()
            has_come = await loop.run_in_executor(self._waiter, self._native.wait, seconds)
            if has_come and (changes := self._take()) is not None:
                return changes
            if self._native.has_ended():
                break
        raise StopAsyncIteration

    def _take(self) -> Changes | None:
        taken = self._native.take()
        return None if taken is None else Changes(*taken)
