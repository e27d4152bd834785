"""Following a database: what arrives, and that no kill of either side loses or repeats anything."""

import csv
import random
import re
import threading
import time

import psycopg
import pytest
from conftest import ROOT, control, eventually

ORDERS = "CREATE TABLE orders (id int PRIMARY KEY, shop text, total numeric(10, 2)); INSERT INTO orders VALUES (1, 'north', 5)"
REVENUE = """
CREATE TABLE orders WITH (POSTGRES_TABLE='public.orders');
CREATE TABLE revenue AS SELECT shop, SUM(total) AS total FROM orders GROUP BY shop;
"""


def same(pond, database, sql):
    assert pond.current(sql) == database.run(sql), pond.log()


def test_the_guide_runs(database, pond):
    guide = (ROOT / "docs/postgres.md").read_text()
    upstream, waiting = re.findall(r"```postgresql\n(.*?)```", guide, re.DOTALL)[:2]
    database.run(upstream)
    pond.follow(database, re.search(r"```sql postgres\n(.*?)```", guide, re.DOTALL)[1], "--state=state")
    database.run("INSERT INTO orders (shop, total) VALUES ('east', 7)")
    with pond.connect() as connection:
        cursor = connection.execute(waiting)
        assert cursor.nextset()
        assert cursor.fetchall() == [(7,)]


def test_one_snapshot_needs_no_replication_rights(database, pond):
    database.run(ORDERS + "; CREATE VIEW large AS SELECT * FROM orders WHERE total > 1")
    database.run("CREATE ROLE reader LOGIN PASSWORD 'open-sesame'; GRANT SELECT ON orders, large TO reader")
    pond.write(REVENUE.replace("public.orders", "large"))
    finished = pond.command("run", "script.sql", "--postgres", database.url_of("reader"), "--output=revenue=-")
    assert (finished.stdout, finished.stderr) == ("shop,total\nnorth,5.00\n", "")
    assert database.slots() + database.publications() == []


def test_each_run_with_state_takes_what_has_been_committed_since(database, pond):
    database.run(ORDERS)
    pond.write(REVENUE)
    flags = [
        "run",
        "script.sql",
        "--postgres",
        database.url,
        "--state=state",
        "--commit-every=1",
        "--changes=revenue=out.csv",
    ]
    assert "made the slot and the publication millpond_" in pond.command(*flags).stderr
    database.run("INSERT INTO orders VALUES (2, 'north', 1), (3, 'north', 2)")
    database.run("DELETE FROM orders WHERE id = 1")
    for _ in range(2):
        finished = pond.command(*flags)
        assert (finished.returncode, finished.stderr) == (0, "")
    with open(pond.folder / "out.csv") as changes:
        totals = [row["total"] for row in csv.DictReader(changes) if row["__diff"] == "1"]
    assert totals == ["5.00", "8.00", "3.00"]


KINDS = {
    "bool": ["true", "false"],
    "int2": ["-32768", "7"],
    "int8": ["-9223372036854775808", "9223372036854775807"],
    "float8": ["0.1", "1.7976931348623157e308", "-Infinity", "5e-324"],
    "float4": ["0.1", "3.4e38"],
    "numeric(12, 4)": ["-12345678.9012", "0"],
    "numeric": ["12345678901234567.123456789012345678", "-0.000000000000000001", "1.5"],
    "text": ["", " a\tb\nc\\N\\ 'é' ", "\\N", "NULL"],
    "char(3)": ["a"],
    "bytea": ["\\x00ff5c", ""],
    "date": ["0001-01-01", "2024-02-29"],
    "time": ["23:59:59.999999"],
    "timestamp": ["1969-12-31 23:59:59.000001"],
    "timestamptz": ["2024-03-04 10:30:00.25+05:45", "1800-01-01 00:00+00"],
    "interval": ["-1 year 3 days -04:05:06.000007"],
    "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    "json": ['{"b": 1,  "a": [null]}'],
    "jsonb": ['{"b": "\\n", "a": 1.50}', "null", '"text"'],
    "int[]": ["{1,NULL,3}", "{}"],
    "text[]": ['{"a,b","NULL",NULL," ","\\"\\\\",""}'],
    "timestamptz[]": ['{"2024-03-04 10:30:00+01"}'],
    "bytea[]": ['{"\\\\x00ff"}'],
    "mood": ["so so"],
    "price": ["9.99"],
    "price[]": ["{1.25}"],
    "mood[]": ['{"so so",happy}'],
}
AS_TEXT = {
    "inet": "10.0.0.1/8",
    "int4range": "[1,5)",
    "int[][]": "{{1,2},{3,4}}",
    "timetz": "10:00:00+02",
    "point": "(1,2)",
}


def test_every_type_arrives_whole_whatever_the_database_s_settings(database, pond):
    database.run("CREATE TYPE mood AS ENUM ('happy', 'so so'); CREATE DOMAIN price AS numeric(6, 2) CHECK (VALUE > 0)")
    kinds = {**KINDS, **{kind: [text] for kind, text in AS_TEXT.items()}}
    columns = ", ".join(f"c{number} {kind}" for number, kind in enumerate(kinds))
    database.run(f"CREATE TABLE kinds (id serial PRIMARY KEY, {columns})")

    def insert():
        for row in range(5):
            values = [texts[row] if row < len(texts) else None for texts in kinds.values()]
            database.run(f"INSERT INTO kinds VALUES (DEFAULT{', %s' * len(values)})", values)

    settings = ["DateStyle = 'SQL, DMY'", "TimeZone = 'Asia/Kathmandu'", "IntervalStyle = sql_standard"]
    for setting in [*settings, "bytea_output = escape", "extra_float_digits = -10"]:
        database.run(f"ALTER DATABASE {database.name} SET {setting}")
    insert()
    pond.follow(database, "CREATE TABLE kinds WITH (POSTGRES_TABLE='kinds');")
    insert()
    arrived = pond.current("SELECT * FROM kinds ORDER BY id")

    database.run(f"ALTER DATABASE {database.name} RESET ALL")
    casts = {"price[]": "::numeric[]", "mood[]": "::text[]", **dict.fromkeys(AS_TEXT, "::text")}
    items = ", ".join(f"c{number}{casts.get(kind, '')}" for number, kind in enumerate(kinds))
    assert arrived == database.run(f"SELECT id, {items} FROM kinds ORDER BY id")


def test_a_numeric_with_no_scale_gets_room_for_its_values(database, pond):
    database.run("CREATE TABLE t (id int PRIMARY KEY, fine numeric, large numeric, odd numeric)")
    database.run("INSERT INTO t VALUES (1, 1 / 3::numeric, 1e30, 'NaN')")
    pond.follow(database, "CREATE TABLE t WITH (POSTGRES_TABLE='t');")
    same(pond, database, "SELECT fine, large, odd::text FROM t")


def test_infinities_and_dates_before_the_common_era_arrive(database, pond):
    database.run("CREATE TABLE t (id int PRIMARY KEY, day date, at timestamptz)")
    pond.follow(database, "CREATE TABLE t WITH (POSTGRES_TABLE='t');")
    database.run("INSERT INTO t VALUES (1, 'infinity', '-infinity'), (2, '0044-03-15 BC', '9999-12-31 23:00+00')")
    same(
        pond,
        database,
        "SELECT id, day = 'infinity', at = '-infinity', day < '0001-01-01', at > '9999-01-01' FROM t ORDER BY id",
    )


def test_columns_and_the_key_may_be_declared(database, pond):
    database.run(ORDERS)
    pond.follow(database, "CREATE TABLE o (id BIGINT, total DOUBLE) WITH (POSTGRES_TABLE='orders');")
    database.run(
        "UPDATE orders SET total = 6.5; INSERT INTO orders VALUES (2, 'south', 1); DELETE FROM orders WHERE id = 2"
    )
    assert pond.current("SELECT * FROM o") == [(1, 6.5)]
    with pytest.raises(psycopg.Error, match="o follows a database, so it is read-only"):
        pond.run("DELETE FROM o")


def test_a_table_with_no_key_keeps_the_order_within_a_transaction(database, pond):
    database.run(
        "CREATE TABLE t (a int, b text); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 'x'), (1, 'x')"
    )
    pond.follow(database, "CREATE TABLE t WITH (POSTGRES_TABLE='t');")
    database.run("INSERT INTO t VALUES (2, NULL); UPDATE t SET a = 3 WHERE a = 2; DELETE FROM t WHERE ctid = '(0,1)'")
    same(pond, database, "SELECT * FROM t ORDER BY a")
    database.run("TRUNCATE t; INSERT INTO t VALUES (4, 'y'), (5, 'z'); DELETE FROM t WHERE a = 4")
    same(pond, database, "SELECT * FROM t")


def test_keys_that_are_unique_only_at_commit_are_no_keys(database, pond):
    database.run(
        "CREATE TABLE t (id int PRIMARY KEY DEFERRABLE); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1), (2)"
    )
    pond.follow(database, "CREATE TABLE t WITH (POSTGRES_TABLE='t');")
    database.run("UPDATE t SET id = id + 1")
    same(pond, database, "SELECT * FROM t ORDER BY id")


@pytest.mark.parametrize("flags", [[], ["--memory-limit=16MB"]])
def test_a_large_snapshot_and_a_large_transaction_are_one_commit_each(database, pond, flags):
    for table in "ab":
        database.run(f"CREATE TABLE {table} (id int PRIMARY KEY, n int, pad text)")
        database.run(f"INSERT INTO {table} SELECT i, 0, repeat('x', 100) FROM generate_series(1, 40000) i")
    script = """
        CREATE TABLE a WITH (POSTGRES_TABLE='a'); CREATE TABLE b WITH (POSTGRES_TABLE='b');
        CREATE TABLE sums AS SELECT COUNT(*) AS rows, SUM(n) AS n FROM (SELECT n FROM a UNION ALL SELECT n FROM b) t;
    """
    pond.write(script)
    command = [
        "run",
        "script.sql",
        "--postgres",
        database.url,
        "--state=state",
        "--commit-every=1",
        "--changes=sums=out.csv",
        *flags,
    ]
    assert pond.command(*command).returncode == 0
    database.run("UPDATE a SET n = 5 WHERE id = 1")
    database.run("UPDATE a SET n = n + 1; UPDATE b SET n = n - 1; DELETE FROM b WHERE id = 1")
    database.run("UPDATE b SET n = 0 WHERE id = 2")
    assert pond.command(*command).returncode == 0
    with open(pond.folder / "out.csv") as changes:
        sums = [(row["rows"], row["n"]) for row in csv.DictReader(changes) if row["__diff"] == "1"]
    assert sums == [("80000", "0"), ("80000", "5"), ("79999", "6"), ("79999", "7")]


def test_a_client_can_wait_for_its_own_write(database, pond):
    database.run(ORDERS)
    pond.follow(database, REVENUE)
    with database.connect() as upstream, pond.connect() as views:
        for total in range(30):
            upstream.execute("UPDATE orders SET total = %s", [total])
            views.execute("WAIT FOR LSN %s", upstream.execute("SELECT pg_current_wal_lsn()::text").fetchone())
            assert views.execute("SELECT total FROM revenue").fetchone() == (total,)
        # Left alone, the database would flush the end of its log only after up to 15 seconds.
        views.execute("SET statement_timeout = '5s'")
        for _ in range(3):
            upstream.execute("BEGIN; UPDATE orders SET total = 0")
            views.execute("WAIT FOR LSN %s", upstream.execute("SELECT pg_current_wal_insert_lsn()::text").fetchone())
            upstream.execute("ROLLBACK")
        views.execute("SET statement_timeout = 100")
        with pytest.raises(psycopg.errors.QueryCanceled):
            views.execute("WAIT FOR LSN 'FFFF/0'")


@pytest.mark.parametrize("flags", [[], ["--state=state"]])
def test_a_client_can_add_tables_and_columns_to_a_running_pipeline(database, pond, flags):
    database.run(
        ORDERS + "; CREATE TABLE shops (name text PRIMARY KEY, town text); INSERT INTO shops VALUES ('north', 'Leeds')"
    )
    pond.follow(database, REVENUE, "--allow-external", *flags)
    pond.run("CREATE TABLE shops WITH (POSTGRES_TABLE='shops')")
    assert pond.run("SELECT town, total FROM shops JOIN revenue ON name = shop") == [("Leeds", 5)]

    database.run(
        "ALTER TABLE orders ADD COLUMN note text DEFAULT 'old'; INSERT INTO orders VALUES (2, 'north', 1, 'new')"
    )
    assert pond.current("SELECT total FROM revenue") == [(6,)]
    pond.says("orders lacks the column note of public.orders")
    pond.run("ALTER TABLE orders ADD COLUMN note VARCHAR")
    assert pond.run("SELECT note FROM orders ORDER BY id") == [("old",), ("new",)]

    pond.run("DROP TABLE shops")
    database.run("DELETE FROM orders WHERE id = 1; UPDATE shops SET town = 'York'")
    assert pond.current("SELECT total FROM revenue") == [(1,)]
    assert database.run("SELECT tablename FROM pg_publication_tables") == [("orders",)]


def test_clients_may_not_read_other_tables_by_default(database, pond):
    database.run(ORDERS + "; CREATE TABLE secrets (id int PRIMARY KEY)")
    pond.follow(database, REVENUE)
    for sql in [
        "CREATE TABLE s WITH (POSTGRES_TABLE='secrets')",
        "CREATE TABLE s (id INT PRIMARY KEY) WITH (POSTGRES_TABLE='secrets')",
    ]:
        with pytest.raises(psycopg.Error, match="this session may not use POSTGRES_TABLE"):
            pond.run(sql)


def test_a_table_added_to_the_script_is_the_only_one_that_is_read(database, pond):
    database.run(ORDERS + "; CREATE TABLE shops (name text PRIMARY KEY); INSERT INTO shops VALUES ('north')")
    database.run("INSERT INTO orders SELECT i, 'south', 0 FROM generate_series(2, 1000) i")
    pond.follow(database, REVENUE, "--state=state")
    assert pond.stop() == 0
    database.run("UPDATE orders SET total = 6 WHERE id = 1; INSERT INTO shops VALUES ('west')")
    pond.follow(database, REVENUE + "CREATE TABLE shops WITH (POSTGRES_TABLE='shops');", "--state=state")
    same(pond, database, "SELECT name, total FROM shops LEFT JOIN orders ON name = shop ORDER BY 1")
    assert pond.metric("records_total") < 10


def test_views_can_be_written_back_into_the_same_database(database, pond):
    database.run(ORDERS)
    pond.follow(database, REVENUE, "--state=state", f"--sink=revenue={database.url}")
    database.run("INSERT INTO orders VALUES (2, 'north', 2)")
    eventually(lambda: database.run("SELECT * FROM revenue") == [("north", 7)])


def test_a_run_with_no_state_leaves_nothing_behind(database, pond):
    database.run(ORDERS + "; CREATE PUBLICATION others FOR TABLE orders")
    pond.follow(database, REVENUE)
    assert database.run("SELECT temporary FROM pg_replication_slots WHERE database = current_database()") == [(True,)]
    assert pond.command("detach", "--postgres", database.url).stdout == "there is nothing to remove\n"
    assert pond.stop() == 0
    assert database.publications() == ["others"]

    pond.follow(database, REVENUE)
    pond.kill()
    eventually(lambda: not database.slots())
    assert "removed the publication millpond_temporary_" in pond.command("detach", "--postgres", database.url).stdout
    assert database.publications() == ["others"]


def test_detach_removes_the_slot_and_the_state_stays_usable(database, pond):
    database.run(ORDERS)
    pond.follow(database, REVENUE, "--state=state")
    assert pond.stop() == 0
    assert "removed the slot millpond_" in pond.command("detach", "--postgres", database.url, "--state=state").stdout
    assert database.slots() + database.publications() == []
    database.run("UPDATE orders SET total = 9")
    pond.follow(database, REVENUE, "--state=state")
    assert pond.run("SELECT total FROM revenue") == [(9,)]


def test_each_missing_right_comes_with_its_cure(database, pond):
    database.run("CREATE SCHEMA shop; CREATE TABLE shop.t (n int); INSERT INTO shop.t VALUES (1)")
    database.run("ALTER TABLE shop.t ENABLE ROW LEVEL SECURITY; CREATE ROLE app LOGIN PASSWORD 'open-sesame'")
    pond.write("CREATE TABLE t WITH (POSTGRES_TABLE='shop.t');")
    cures = []
    while (
        finished := pond.command("run", "script.sql", "--postgres", database.url_of("app"), "--state=s", "--output=t=-")
    ).returncode:
        assert "open-sesame" not in finished.stderr
        cure = re.search(r"hint: in the database, run: (.+)", finished.stderr)
        assert cure and cure[1] not in cures, finished.stderr
        cures.append(cure[1])
        database.run(cure[1])
    assert (finished.stdout, len(cures)) == ("n\n1\n", 7)


def test_tls_and_passwords_are_checked(database, pond):
    database.run(ORDERS)
    pond.write(REVENUE)

    def errors(url):
        return pond.command("run", "script.sql", "--postgres", url).stderr

    assert errors(f"{database.url}?sslmode=verify-full&sslrootcert={control('ca')}&channel_binding=require") == ""
    assert "certificate" in errors(f"{database.url}?sslmode=verify-full")
    assert "password authentication failed" in errors(database.url.replace("open-sesame", "wrong"))


BANK = """
CREATE TABLE savings WITH (POSTGRES_TABLE='savings');
CREATE TABLE wallets WITH (POSTGRES_TABLE='wallets');
CREATE TABLE transfers WITH (POSTGRES_TABLE='transfers');
CREATE TABLE total AS SELECT SUM(cents) AS cents FROM (SELECT cents FROM savings UNION ALL SELECT cents FROM wallets) t;
"""


@pytest.mark.parametrize("flags", [[], ["--state=state", "--checkpoint-every=50"]])
def test_transfers_never_show_a_wrong_total_while_both_sides_are_killed(database, pond, flags):
    for table in ["savings", "wallets"]:
        database.run(f"CREATE TABLE {table} (id int PRIMARY KEY, cents bigint)")
        database.run(f"INSERT INTO {table} SELECT i, 100 FROM generate_series(1, 500) i")
    # It has no key, so a change that came twice would show.
    database.run("CREATE TABLE transfers (cents int); ALTER TABLE transfers REPLICA IDENTITY FULL")
    is_over = threading.Event()
    totals = []

    def keep_at(endpoint, work):
        while not is_over.is_set():
            try:
                with endpoint.connect() as connection:
                    while not is_over.is_set():
                        work(connection)
            except psycopg.OperationalError:
                time.sleep(0.02)

    def transfer(connection):
        cents = rng.randint(-50, 50)
        with connection.transaction():
            connection.execute("UPDATE savings SET cents = cents - %s WHERE id = %s", [cents, rng.randint(1, 500)])
            connection.execute("UPDATE wallets SET cents = cents + %s WHERE id = %s", [cents, rng.randint(1, 500)])
            connection.execute("INSERT INTO transfers VALUES (%s)", [cents])

    def look(connection):
        totals.append(connection.execute("SELECT cents FROM total").fetchone()[0])
        time.sleep(0.002)

    rng = random.Random(20)
    kills = random.Random(7)
    flags = ["--postgres", database.url, "--follow", "--commit-every=1", "--changes=total=totals.csv", *flags]
    pond.serve(BANK, *flags)
    threads = [
        threading.Thread(target=keep_at, args=task)
        for task in [(database, transfer), (database, transfer), (pond, look)]
    ]
    for thread in threads:
        thread.start()
    try:
        for turn in range(9):
            time.sleep(kills.uniform(0.1, 1.2))
            if turn % 3 == 1:
                control("crash")
                continue
            pond.kill()
            pond.serve(BANK, *flags, wait=False)
            time.sleep(kills.uniform(0, 0.4))
            pond.kill()
            pond.serve(BANK, *flags)
    finally:
        is_over.set()
        for thread in threads:
            thread.join()

    assert set(totals) == {100_000}
    assert database.value("SELECT count(*) FROM transfers") > 500
    for sql in [
        "SELECT * FROM savings ORDER BY id",
        "SELECT * FROM wallets ORDER BY id",
        "SELECT * FROM transfers ORDER BY cents",
    ]:
        same(pond, database, sql)
    assert pond.stop() == 0
    with open(pond.folder / "totals.csv") as changes:
        assert {row["cents"] for row in csv.DictReader(changes)} - {""} == {"100000"}
