import asyncio
from concurrent.futures import ThreadPoolExecutor

import polars
import pytest
from conftest import ORDERS, totals

import millpond


def elsewhere(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def test_its_writes_are_one_commit_that_only_it_sees_before(db, orders, revenue):
    with db.transaction(changes=True) as transaction:
        assert orders.delete(3).number is None
        orders.upsert(polars.DataFrame({"id": [4], "shop": ["east"], "cents": [1]}))
        assert totals(revenue) == {"north": 1200, "east": 1}
        assert elsewhere(lambda: totals(revenue)) == {"north": 1200, "south": 450}
    assert transaction.commit.changes["revenue"].pl().rows() == [("south", 450, -1), ("east", 1, 1)]


def test_an_exception_keeps_nothing(db, orders, tmp_path):
    path = tmp_path / "shops.csv"
    path.write_text("shop\nnorth\n")
    with pytest.raises(ZeroDivisionError), db.transaction():
        orders.delete(1)
        assert len(db.table("shops", path)) == 1
        _ = 1 / 0
    assert (list(db), list(orders)) == (["orders"], ORDERS)


def test_a_failed_write_that_is_caught_still_fails_it(db, orders):
    with pytest.raises(millpond.UsageError, match="rolled back"), db.transaction():
        orders.delete(1)
        with pytest.raises(millpond.DataError):
            orders.upsert((9, "east", "many"))
    assert list(orders) == ORDERS


def test_a_conflict_is_an_error(db, orders):
    with pytest.raises(millpond.ConflictError), db.transaction():
        orders.upsert({**orders[1], "shop": "east"})
        elsewhere(lambda: orders.upsert((1, "north", 1)))
    assert orders[1] == {"id": 1, "shop": "north", "cents": 1}


def test_misuse_is_refused(db, orders):
    with pytest.raises(millpond.UsageError, match="has ended the transaction"), db.transaction():
        with pytest.raises(millpond.UsageError, match="do not nest"), db.transaction():
            pass
        with pytest.raises(millpond.UsageError, match="db.transaction"):
            orders.delete(1, changes=True)
        db.sql("ROLLBACK")
        with pytest.raises(millpond.UsageError, match="has ended the transaction"):
            orders.delete(1)
    assert list(orders) == ORDERS


def test_another_task_is_not_part_of_it(db, orders):
    async def undone(began, may_end):
        with pytest.raises(LookupError), db.transaction():
            orders.delete(1)
            began.set()
            await may_end.wait()
            raise LookupError

    async def kept(began, may_end):
        await began.wait()
        orders.delete(2)
        may_end.set()

    async def both():
        events = asyncio.Event(), asyncio.Event()
        await asyncio.gather(undone(*events), kept(*events))

    asyncio.run(both())
    assert [row["id"] for row in orders] == [1, 3]


def test_threads_that_retry_lose_no_update(db):
    counter = db.table("counter", {"id": 1, "count": 0}, key="id")

    def add_one(_):
        while True:
            try:
                with db.transaction():
                    counter.upsert((1, counter[1]["count"] + 1))
                return
            except millpond.ConflictError:
                continue

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(100)))
    assert counter[1]["count"] == 100
