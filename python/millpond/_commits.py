"""What a write did."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator

from millpond import _native
from millpond._errors import Error, UsageError
from millpond._results import Changes


@dataclasses.dataclass(frozen=True)
class Problem:
    """A record that was not fully used. `kind` is "unreadable", "expression", "late" or "failed view"."""

    kind: str
    location: str
    message: str
    record: str


class Commit:
    """What a write did.

    `number` counts the commits, and is `None` within a transaction. `rows` is how many rows or keys were written, or
    for `replace` how many differed. `problems` are those that the commit met, which are warned of too.
    """

    def __init__(self, outcome: _native.Outcome, changes: dict[str, Changes] | None = None) -> None:
        self.number = outcome.commit
        self.rows = outcome.count or 0
        self.problems = [Problem(*parts) for parts in outcome.problems]
        self._changes = changes

    @property
    def changes(self) -> dict[str, Changes]:
        """By name, the changes of each view that has changed. They include those of other writers at the same time."""
        if self._changes is None:
            raise UsageError("the changes were not kept: write with changes=True")
        return self._changes

    def __repr__(self) -> str:
        changed = "" if self._changes is None else f", changed={list(self._changes)}"
        return f"Commit(number={self.number}, rows={self.rows}, problems={len(self.problems)}{changed})"


class Recorder:
    """Hears what happens to every view from now on. A view that fails is left out, and is warned of elsewhere."""

    def __init__(self, session: _native.Session) -> None:
        self._subscriptions: dict[str, _native.Subscription] = {}
        for relation in session.relations():
            if relation.is_view:
                with contextlib.suppress(Error):
                    subscription = session.subscribe(relation.name)
                    self._subscriptions[relation.name] = _later_changes(subscription, is_stream=relation.is_stream)

    def commit(self, outcome: _native.Outcome) -> Commit:
        changes = {}
        last = -1 if outcome.commit is None else outcome.commit
        for name, subscription in self._subscriptions.items():
            heard = None
            for rows in _until(subscription, last):
                heard = heard.followed_by(rows) if heard else rows
            if heard:
                changes[name] = Changes(last, heard)
        return Commit(outcome, changes)


def _later_changes(subscription: _native.Subscription, *, is_stream: bool) -> _native.Subscription:
    subscription.set_capacity(sys.maxsize)
    # A table's begins with the rows that it has.
    if not is_stream and subscription.wait(0):
        subscription.take()
    return subscription


def _until(subscription: _native.Subscription, last: int) -> Iterator[_native.Rows]:
    with contextlib.suppress(Error):
        while subscription.wait(0) and (taken := subscription.take()) and taken[0] <= last:
            yield taken[1]
