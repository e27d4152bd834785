"""What logical replication does not say, or says only once."""

import shutil
import signal
import time

import psycopg
import pytest
from conftest import control, eventually
from test_following import ORDERS, REVENUE, same

ALL_ORDERS = "SELECT id, shop, total FROM orders ORDER BY id"


def refusal(pond, database, script):
    pond.write(script)
    finished = pond.command("run", "script.sql", "--postgres", database.url, "--state=state")
    assert finished.returncode
    assert database.slots() + database.publications() == []
    return finished.stderr


def confirmed(database, position):
    query = "SELECT confirmed_flush_lsn >= %s::pg_lsn FROM pg_replication_slots WHERE database = current_database()"
    return database.value(query, [position])


def test_a_kill_during_the_snapshot_starts_it_again_with_a_new_slot(database, pond):
    database.run(ORDERS)
    with database.connect() as blocker:
        blocker.execute("BEGIN; INSERT INTO orders VALUES (2, 'south', 2)")
        pond.serve(REVENUE, "--postgres", database.url, "--follow", "--state=state", wait=False)
        eventually(database.slots)
        pond.kill()
        blocker.execute("COMMIT")
    database.run("UPDATE orders SET total = total + 1")
    pond.follow(database, REVENUE, "--state=state")
    same(pond, database, ALL_ORDERS)
    assert len(database.slots()) == 1


def test_a_state_that_is_older_than_its_slot_is_noticed(database, pond):
    database.run(ORDERS)
    pond.follow(database, REVENUE, "--state=state")
    pond.stop()
    shutil.copytree(pond.folder / "state", pond.folder / "backup")
    pond.follow(database, REVENUE, "--state=state")
    database.run("UPDATE orders SET total = 6")
    position = database.value("SELECT pg_current_wal_lsn()::text")
    eventually(lambda: confirmed(database, position))

    # What the server has been told is durable is so.
    pond.kill()
    pond.follow(database, REVENUE, "--state=state")
    same(pond, database, ALL_ORDERS)
    assert "read again" not in pond.log()
    pond.stop()

    pond.follow(database, REVENUE, "--state=backup")
    pond.says("the slot is ahead of the state")
    same(pond, database, ALL_ORDERS)


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_large_values_outlast_updates_and_changed_keys(database, pond, identity):
    database.run("CREATE TABLE t (id int PRIMARY KEY, n int, body text); ALTER TABLE t ALTER body SET STORAGE EXTERNAL")
    database.run(
        f"ALTER TABLE t REPLICA IDENTITY {identity}; INSERT INTO t VALUES (1, 0, repeat('a', 9000)), (2, 0, 'short')"
    )
    pond.follow(database, "CREATE TABLE t WITH (POSTGRES_TABLE='t');", "--state=state")
    for change in [
        "UPDATE t SET n = 1",
        "INSERT INTO t VALUES (3, 0, repeat('b', 9000)); UPDATE t SET n = 2",
        "UPDATE t SET id = 20 WHERE id = 2",
        "UPDATE t SET id = id + 100",
        "UPDATE t SET n = 3",
        "TRUNCATE t; INSERT INTO t VALUES (1, 4, 'new')",
    ]:
        database.run(change)
        same(pond, database, "SELECT * FROM t ORDER BY id")
    assert ("again" in pond.log()) == (identity == "DEFAULT")


def test_quiet_tables_do_not_pin_the_log(database, pond):
    database.run(ORDERS + "; CREATE TABLE busy (n int)")
    pond.follow(database, REVENUE, "--state=state")
    database.run("INSERT INTO busy SELECT generate_series(1, 10000)")
    position = database.value("SELECT pg_current_wal_lsn()::text")
    eventually(lambda: confirmed(database, position))
    eventually(lambda: (pond.metric("postgres_lag_bytes"), pond.metric("postgres_lag_seconds")) == (0, 0))


def test_the_stream_stays_alive_while_the_engine_is_busy(database, pond):
    database.run(ORDERS + "; INSERT INTO orders SELECT i, 'south', i FROM generate_series(2, 3000) i")
    pond.follow(database, REVENUE)
    sender = "SELECT active_pid FROM pg_replication_slots WHERE database = current_database()"
    first_sender = database.value(sender)
    with pond.connect() as hog, database.connect() as upstream:
        # No step can be taken while this runs, which is for longer than the server's timeout.
        hog.execute("SET statement_timeout = '17s'")
        hog.pgconn.send_query(
            b"CREATE TABLE slow AS SELECT COUNT(*) FROM orders a, orders b, orders c WHERE a.id + b.id = -c.id * a.id"
        )
        for _ in range(30):
            upstream.execute("UPDATE orders SET total = total + 1 WHERE id = 1")
            time.sleep(0.2)
        assert pond.metric("postgres_lag_bytes") > 0
        assert pond.metric("postgres_lag_seconds") > 1
        assert b"timeout" in hog.pgconn.get_result().error_message
        assert hog.pgconn.get_result() is None
    same(pond, database, ALL_ORDERS)
    assert database.value(sender) == first_sender


def test_a_slot_that_has_lost_its_log_is_replaced(database, cluster, pond):
    database.run(ORDERS)
    pond.follow(database, REVENUE, "--state=state")
    pond.stop()
    cluster.run("ALTER SYSTEM SET max_slot_wal_keep_size = 0")
    cluster.run("SELECT pg_reload_conf()")
    for _ in range(3):
        database.run("UPDATE orders SET total = total + 1; SELECT pg_switch_wal()")
        database.run("CHECKPOINT")
    cluster.run("ALTER SYSTEM RESET max_slot_wal_keep_size")
    cluster.run("SELECT pg_reload_conf()")
    pond.follow(database, REVENUE, "--state=state")
    pond.says("the slot has lost its log")
    same(pond, database, ALL_ORDERS)


def test_a_slot_that_a_dead_connection_holds_is_waited_for(database, pond):
    database.run(ORDERS)
    pond.follow(database, REVENUE, "--state=state")
    frozen = pond.process
    frozen.send_signal(signal.SIGSTOP)
    try:
        shutil.copytree(pond.folder / "state", pond.folder / "elsewhere")
        database.run("UPDATE orders SET total = 6")
        pond.follow(database, REVENUE, "--state=elsewhere")
    finally:
        frozen.kill()
        frozen.wait()
    pond.says("is held by the server's process")
    same(pond, database, ALL_ORDERS)


def test_a_lost_connection_is_retried(database, pond):
    database.run(ORDERS)
    pond.follow(database, REVENUE, "--state=state")
    control("crash")
    database.run("UPDATE orders SET total = 6")
    same(pond, database, ALL_ORDERS)
    pond.says("lost postgres://localhost")
    assert pond.metric("postgres_connected") == 1
    assert "read again" not in pond.log()


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE orders ADD COLUMN note text DEFAULT random()",
        "ALTER TABLE orders ALTER total TYPE numeric(10, 2) USING total * 2",
        "ALTER TABLE orders ALTER id TYPE bigint",
        "ALTER TABLE orders DROP shop; ALTER TABLE orders ADD shop text DEFAULT 'west'",
        "DROP TABLE orders; CREATE TABLE orders (total numeric(10, 2), id int PRIMARY KEY, shop text)",
    ],
)
def test_changed_definitions_are_followed(database, pond, change):
    database.run(ORDERS)
    pond.follow(database, REVENUE, "--state=state")
    database.run(f"{change}; INSERT INTO orders (id, shop, total) VALUES (2, 'south', 3)")
    same(pond, database, ALL_ORDERS)


def test_a_renamed_label_reaches_old_rows(database, pond):
    database.run(
        "CREATE TYPE mood AS ENUM ('glad'); CREATE TABLE t (id int PRIMARY KEY, m mood); INSERT INTO t VALUES (1, 'glad')"
    )
    pond.follow(database, "CREATE TABLE t WITH (POSTGRES_TABLE='t');")
    database.run("ALTER TYPE mood RENAME VALUE 'glad' TO 'happy'")
    assert pond.current("SELECT m FROM t") == [("happy",)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("ALTER TABLE orders DROP total", "public.orders has no column total"),
        ("ALTER TABLE orders ALTER total TYPE date USING NULL", "has the type date"),
        ("DROP TABLE orders", "the database has no table public.orders"),
        ("ALTER TABLE orders REPLICA IDENTITY NOTHING", "has no replica identity"),
        ("INSERT INTO orders VALUES (2, 'south', 'NaN')", "column total: cannot read .NaN."),
    ],
)
def test_a_change_that_cannot_be_followed_fails_only_that_source_s_views(database, pond, change, message):
    database.run(ORDERS + "; CREATE TABLE shops (id int PRIMARY KEY)")
    pond.follow(database, REVENUE + "CREATE TABLE shops WITH (POSTGRES_TABLE='shops');", "--state=state")
    database.run(f"{change}; INSERT INTO shops VALUES (1)")
    assert pond.current("SELECT * FROM shops") == [(1,)]
    for relation in ["orders", "revenue"]:
        with pytest.raises(psycopg.Error, match=message):
            pond.run(f"SELECT * FROM {relation}")
    pond.says(message)
    eventually(lambda: database.run("SELECT tablename FROM pg_publication_tables") == [("shops",)])


def test_a_failed_source_comes_back_once_it_fits_again(database, pond):
    database.run(ORDERS + "; ALTER TABLE orders ADD note text")
    pond.follow(database, REVENUE, "--state=state")
    database.run("ALTER TABLE orders DROP note; UPDATE orders SET total = 6")
    pond.says("orders has failed")
    pond.stop()
    assert "--rebuild orders" in pond.command("run", "script.sql", "--postgres", database.url, "--state=state").stderr
    pond.follow(database, REVENUE, "--state=state", "--rebuild=orders")
    assert pond.run("SELECT total FROM revenue") == [(6,)]


@pytest.mark.parametrize(
    "statement",
    ["ALTER PUBLICATION {} DROP TABLE orders", "DROP PUBLICATION {}", "ALTER PUBLICATION {} SET (publish = 'insert')"],
)
def test_a_table_that_leaves_the_publication_is_noticed(database, pond, statement):
    database.run(ORDERS)
    pond.follow(database, REVENUE, "--state=state")
    database.run(statement.format(*database.publications()))
    database.run("UPDATE orders SET total = 6")
    same(pond, database, ALL_ORDERS)


def test_a_restore_is_noticed(database, pond):
    database.run(ORDERS)
    pond.follow(database, REVENUE, "--state=state")
    pond.stop()
    control("backup")
    pond.follow(database, REVENUE, "--state=state")
    database.run("UPDATE orders SET total = 6")
    same(pond, database, ALL_ORDERS)
    pond.stop()
    control("restore")
    database.run("INSERT INTO orders SELECT i, 'south', 0 FROM generate_series(2, 500) i")
    pond.follow(database, REVENUE, "--state=state")
    pond.says("the database has been restored")
    same(pond, database, ALL_ORDERS)


def test_another_database_is_refused(database, cluster, pond):
    database.run(ORDERS)
    cluster.run(ORDERS)
    pond.write(REVENUE)
    assert pond.command("run", "script.sql", "--postgres", database.url, "--state=state").returncode == 0
    assert (
        "not the database that the state"
        in pond.command("run", "script.sql", "--postgres", cluster.url, "--state=state").stderr
    )


def test_generated_columns_are_left_out_and_never_null(database, pond):
    database.run(
        "CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id) STORED); INSERT INTO t VALUES (1)"
    )
    assert "is generated" in refusal(pond, database, "CREATE TABLE t (id INT, twice INT) WITH (POSTGRES_TABLE='t');")
    pond.follow(database, "CREATE TABLE t WITH (POSTGRES_TABLE='t');")
    pond.says("t lacks the column twice")
    assert pond.run("SELECT * FROM t") == [(1,)]


@pytest.mark.parametrize("flags", [[], ["--state=state"]])
def test_partitions_may_come_and_go(database, pond, flags):
    database.run("""
        CREATE TABLE t (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
        CREATE TABLE high (note text, id int NOT NULL);
        ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
        CREATE TABLE later (id int NOT NULL, note text);
        INSERT INTO t VALUES (1, 'a'), (2, 'b'), (11, 'c');
        INSERT INTO later VALUES (21, 'd');
    """)
    pond.follow(
        database, "CREATE TABLE t WITH (POSTGRES_TABLE='t'); CREATE TABLE high WITH (POSTGRES_TABLE='high');", *flags
    )
    for change in [
        "UPDATE t SET id = 12 WHERE id = 2",
        "ALTER TABLE t ATTACH PARTITION later FOR VALUES FROM (20) TO (30)",
        "TRUNCATE high; INSERT INTO t VALUES (13, 'e')",
        "ALTER TABLE t DETACH PARTITION low",
        "TRUNCATE t; INSERT INTO t VALUES (22, 'f')",
    ]:
        database.run(change)
        same(pond, database, "SELECT id, note FROM t UNION ALL SELECT id, note FROM high ORDER BY id")


def test_an_inherited_table_is_refused(database, pond):
    database.run(ORDERS + "; CREATE TABLE old_orders () INHERITS (orders)")
    assert "other tables inherit from it" in refusal(pond, database, REVENUE)


def test_a_table_with_no_replica_identity_is_refused_before_it_is_published(database, pond):
    database.run("CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
    assert "ALTER TABLE t REPLICA IDENTITY FULL;" in refusal(
        pond, database, "CREATE TABLE t WITH (POSTGRES_TABLE='t');"
    )
    database.run("UPDATE t SET n = 2")
