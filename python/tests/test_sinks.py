import contextlib
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import ORDERS, REVENUE, totals

import millpond

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, two SQLites share their locks")


def sunk(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        return dict(connection.execute("SELECT * FROM revenue"))


def test_a_sink_has_each_write_when_it_returns_and_catches_up_after_a_restart(tmp_path):
    target = tmp_path / "sales.db"
    with millpond.connect(tmp_path / "state") as db:
        orders = db.table("orders", ORDERS, key="id")
        db.view("revenue", REVENUE).sink(f"sqlite:{target}")
        assert sunk(target) == {"north": 1200, "south": 450}
        orders.delete(2)
        assert sunk(target) == {"north": 900, "south": 450}
    with millpond.connect(tmp_path / "state") as db:
        db["orders"].delete(3)
        db["revenue"].sink(f"sqlite:{target}")
        assert sunk(target) == totals(db["revenue"]) == {"north": 900}


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_pythons_own_connection_stays_current_while_sinks_come_and_go(journal, tmp_path):
    target = tmp_path / "sales.db"
    with contextlib.closing(sqlite3.connect(target)) as own:
        own.execute(f"PRAGMA journal_mode = {journal}")
        own.execute("CREATE TABLE notes (turn INT)")
        for turn in range(4):
            with millpond.connect(tmp_path / "state") as db:
                orders = db.table("orders", ORDERS, key="id", replace=True)
                orders.sink(f"sqlite:{target}")
                db.view("revenue", REVENUE).sink(f"sqlite:{target}")
                with own:
                    own.execute("INSERT INTO notes VALUES (?)", [turn])
                orders.upsert((4, "east", turn))
                assert dict(own.execute("SELECT * FROM revenue"))["east"] == turn
        assert own.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert own.execute("SELECT COUNT(*) FROM notes").fetchall() == [(4,)]
    assert list(tmp_path.glob("sales.db-*")) == []


def test_python_reads_whole_commits_while_a_sink_writes(db, orders, revenue, tmp_path):
    target = tmp_path / "sales.db"
    revenue.sink(f"sqlite:{target}")

    def move_an_order():
        for shop in range(200):
            orders.upsert((3, str(shop), 450))

    with ThreadPoolExecutor(1) as pool:
        moving = pool.submit(move_an_order)
        while not moving.done():
            assert sum(sunk(target).values()) == 1650
        moving.result()
    assert sunk(target) == {"north": 1200, "199": 450}


def test_a_sink_follows_its_views_name(db, orders, revenue, tmp_path):
    target = tmp_path / "sales.db"
    revenue.sink(f"sqlite:{target}")
    db.view("revenue", "SELECT shop, COUNT(*) AS n FROM orders GROUP BY shop").sink(f"sqlite:{target}")
    orders.delete(3)
    assert sunk(target) == {"north": 2}


def test_a_durable_stream_refuses_a_sink_and_says_where_to_give_it(tmp_path):
    with millpond.connect(tmp_path / "state") as db:
        db.stream("clicks", columns={"page": "VARCHAR"})
        with pytest.raises(millpond.UsageError) as refusal:
            db.view("pages", "SELECT page FROM clicks").sink(f"sqlite:{tmp_path / 'pages.db'}")
    assert refusal.value.hint == "give it at the start, with run(sinks=…)"
