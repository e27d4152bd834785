import subprocess
import uuid

import psycopg
import pytest
from conftest import REVENUE, ROOT, totals, until

import millpond


def test_clients_read_and_write_through_the_server(db, revenue):
    with db.serve("127.0.0.1:0", password="open sesame") as server:
        with pytest.raises(psycopg.OperationalError, match="password"):
            psycopg.connect(server.url, password="guess")
        with psycopg.connect(server.url, password="open sesame", autocommit=True) as client:
            client.execute("DELETE FROM orders WHERE id = %s", [2])
            assert dict(client.execute("SELECT * FROM revenue")) == totals(revenue) == {"north": 900, "south": 450}
    with pytest.raises(psycopg.OperationalError):
        psycopg.connect(server.url, password="open sesame")


def test_a_clients_problems_are_warned_of(db, orders):
    db.view("shares", "SELECT id, 1 / cents FROM orders")
    with psycopg.connect(db.serve("127.0.0.1:0").url, autocommit=True) as client:
        client.execute("UPDATE orders SET cents = 0 WHERE id = 1")
    with pytest.warns(millpond.ProblemWarning, match="division by zero"):
        db.wait(0)


@pytest.mark.needs_postgres
def test_a_postgresql_table_is_followed_and_a_view_goes_back_there():
    url = subprocess.check_output([ROOT / "scripts/postgres.sh", "url"], text=True).strip()
    source, view = (f"{name}_{uuid.uuid4().hex}" for name in ("orders", "revenue"))
    with psycopg.connect(url, autocommit=True) as upstream, millpond.connect(postgres=url) as db:
        upstream.execute(f"CREATE TABLE {source} (id int PRIMARY KEY, shop text, cents int)")
        upstream.execute(f"INSERT INTO {source} VALUES (1, 'north', 900)")
        with pytest.warns(millpond.ProblemWarning, match="made a temporary slot"):
            assert db.table("orders", postgres_table=source).key == ("id",)
        revenue = db.view(view, REVENUE)
        revenue.sink(url)

        upstream.execute(f"INSERT INTO {source} VALUES (2, 'north', 300)")
        db.sql("WAIT FOR POSTGRES")
        assert totals(revenue) == {"north": 1200}
        until(lambda: upstream.execute(f"SELECT * FROM {view}").fetchall() == [("north", 1200)])
