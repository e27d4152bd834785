import asyncio
import threading

import pytest

import millpond


def test_changes_begin_with_the_rows_and_go_on_after_a_timeout(orders, revenue):
    changes = revenue.changes(timeout=0)
    number = orders.delete(3).number
    first, second = changes
    assert first.added == [{"shop": "north", "total": 1200}, {"shop": "south", "total": 450}]
    assert (second.commit, list(second)) == (number, [({"shop": "south", "total": 450}, -1)])

    orders.delete(2)
    assert [len(commit) for commit in changes] == [2]


@pytest.mark.parametrize("end", ["database", "subscription", "view"])
def test_a_waiting_loop_ends_from_another_thread(db, revenue, end):
    changes = revenue.changes()
    next(changes)
    threading.Timer(0.1, {"database": db.close, "subscription": changes.close, "view": revenue.drop}[end]).start()
    assert list(changes) == []


def test_async_for_leaves_the_loop_free_and_loses_nothing_when_cancelled(orders, revenue):
    async def main():
        changes = revenue.changes()
        await anext(changes)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(changes), 0.01)
        asyncio.get_running_loop().call_soon(orders.delete, 3)
        async for commit in changes:
            return commit.removed

    assert asyncio.run(main()) == [{"shop": "south", "total": 450}]


def test_a_subscriber_that_falls_behind_is_told(orders, revenue):
    changes = revenue.changes(capacity=0, timeout=0)
    orders.delete(1)
    orders.delete(2)
    with pytest.raises(millpond.LimitError, match="behind"):
        list(changes)


def test_a_push_query_takes_parameters_and_warns_of_its_problems(db, orders):
    changes = db.subscribe("SELECT id, 10 / cents AS n FROM orders WHERE shop = $1 EMIT CHANGES", ["east"], timeout=1)
    orders.upsert((4, "east", 0))
    with pytest.warns(millpond.ProblemWarning, match="division by zero"):
        assert [row for commit in changes for row in commit.added] == [{"id": 4, "n": None}]


def test_a_streams_first_events_wait_for_its_views(db):
    clicks = db.stream("clicks", {"page": ["a", "b", "a"], "at": [1000, 2000, 61_000]}, timestamp="at")
    query = "SELECT page, COUNT(*) AS n FROM clicks WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 0 SECONDS) GROUP BY 1"
    minutes = db.view("minutes", query)
    pages = db.view("pages", "SELECT page, COUNT(*) AS n FROM clicks GROUP BY page")
    events = clicks.changes(timeout=0)
    assert (len(minutes), pages["a"]["n"]) == (3, 2)
    assert [row["page"] for commit in events for row in commit.added] == ["a", "b", "a"]

    with pytest.warns(millpond.ProblemWarning, match="late|had closed"):
        assert clicks.append({"page": "a", "at": 5}).problems[0].kind == "late"
    with pytest.warns(millpond.ProblemWarning, match="from now on"):
        db.view("later", "SELECT COUNT(*) FROM clicks")


def test_closing_reads_the_events_that_still_wait(tmp_path):
    with millpond.connect(tmp_path) as db:
        db.stream("clicks", {"page": ["a", "a"]})
        db.view("pages", "SELECT page, COUNT(*) AS n FROM clicks GROUP BY page")
    with millpond.connect(tmp_path) as db:
        assert db["pages"]["a"]["n"] == 2
