"""What the server does beyond plain SQL. Each test also runs against PostgreSQL, which is the judge of what is right."""

import psycopg
import pytest
from psycopg import errors


@pytest.fixture
def connection(url):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(
            "CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, n int DEFAULT 7); INSERT INTO t VALUES (1, 'a', 1)"
        )
        yield connection


def rows(connection, sql, parameters=None):
    return connection.execute(sql, parameters).fetchall()


def value(connection, sql):
    return rows(connection, sql)[0][0]


def refused(connection, error, sql):
    with pytest.raises(error):
        connection.execute(sql)


def test_savepoints_undo_writes_definitions_settings_and_errors(connection):
    refused(connection, errors.NoActiveSqlTransaction, "SAVEPOINT a")
    connection.execute(
        "BEGIN; INSERT INTO t (id) VALUES (2); SAVEPOINT a; DELETE FROM t; SAVEPOINT a; CREATE TABLE u (n int)"
    )
    connection.execute("SET application_name = 'inner'; INSERT INTO u VALUES (1)")
    refused(connection, errors.DivisionByZero, "SELECT n / (n - 1) % (n - 1) FROM u")
    refused(connection, errors.InFailedSqlTransaction, "SELECT 1")
    connection.execute("ROLLBACK TO a")
    assert rows(connection, "SELECT count(*), to_regclass('u'), current_setting('application_name') FROM t") == [
        (0, None, "")
    ]
    connection.execute("RELEASE a; ROLLBACK TO SAVEPOINT A; COMMIT")
    assert rows(connection, "SELECT id FROM t ORDER BY id") == [(1,), (2,)]
    refused(connection, errors.InvalidSavepointSpecification, "BEGIN; RELEASE a")


def test_cursors_see_one_snapshot_and_end_with_their_transaction(connection):
    connection.execute("INSERT INTO t (id) SELECT i FROM generate_series(2, 9) AS numbers (i)")
    refused(connection, errors.NoActiveSqlTransaction, "DECLARE c CURSOR FOR SELECT 1")
    connection.execute(
        "BEGIN; DECLARE c NO SCROLL CURSOR FOR SELECT id FROM t ORDER BY id; DECLARE held CURSOR WITH HOLD FOR SELECT id FROM t ORDER BY id"
    )
    connection.execute("DELETE FROM t")
    assert rows(connection, "FETCH c") + rows(connection, "FETCH 2 FROM c") == [(1,), (2,), (3,)]
    assert connection.execute("MOVE FORWARD 2 IN c").statusmessage == "MOVE 2"
    assert rows(connection, "FETCH ABSOLUTE 7 FROM c") + rows(connection, "FETCH ALL FROM c") == [(7,), (8,), (9,)]
    connection.execute("COMMIT")
    refused(connection, errors.InvalidCursorName, "FETCH c")
    assert rows(connection, "FETCH RELATIVE 3 FROM held") == [(3,)]
    connection.execute("CLOSE held")
    refused(connection, errors.InvalidCursorName, "CLOSE held")


def test_writes_return_their_rows(connection):
    cursor = connection.execute("INSERT INTO t (id) VALUES (3), (2) RETURNING t.*, n + %s AS more", [1])
    assert (cursor.statusmessage, cursor.fetchall()) == ("INSERT 0 2", [(3, None, 7, 8), (2, None, 7, 8)])
    assert rows(connection, "UPDATE t AS x SET id = 9, n = n + 1 WHERE id = 1 RETURNING x.id, n") == [(9, 2)]
    refused(connection, errors.DivisionByZero, "DELETE FROM t RETURNING 1 % (n - 2)")
    cursor = connection.execute("DELETE FROM t WHERE n = 7 RETURNING id")
    assert (cursor.statusmessage, sorted(cursor)) == ("DELETE 2", [(2,), (3,)])


def test_conflicts_are_skipped_or_update_the_row_that_is_there(connection):
    assert rows(
        connection,
        "INSERT INTO t (id, code) VALUES (1, 'x'), (2, 'a'), (3, 'c'), (3, 'd'), (4, NULL), (5, NULL) ON CONFLICT DO NOTHING RETURNING id",
    ) == [(3,), (4,), (5,)]
    upsert = "INSERT INTO t AS old VALUES (6, 'f', 6), (1, 'z', 10), (3, 'z', 0) ON CONFLICT (id) DO UPDATE SET n = old.n + excluded.n WHERE excluded.n > 0 RETURNING *"
    assert rows(connection, upsert) == [(6, "f", 6), (1, "a", 11)]
    assert rows(
        connection,
        "INSERT INTO t (id, code) SELECT 7, 'a' ON CONFLICT ON CONSTRAINT t_code_key DO UPDATE SET id = excluded.id RETURNING *",
    ) == [(7, "a", 11)]
    assert rows(connection, "SELECT id FROM t ORDER BY id") == [(3,), (4,), (5,), (6,), (7,)]
    refused(connection, errors.UniqueViolation, "INSERT INTO t (id) VALUES (3) ON CONFLICT (id) DO UPDATE SET id = 4")
    refused(
        connection, errors.UniqueViolation, "INSERT INTO t (id) VALUES (3) ON CONFLICT (id) DO UPDATE SET code = 'a'"
    )
    refused(connection, psycopg.Error, "INSERT INTO t (id) VALUES (3), (3) ON CONFLICT (id) DO UPDATE SET n = 0")
    refused(connection, psycopg.ProgrammingError, "INSERT INTO t (id) VALUES (3) ON CONFLICT (n) DO NOTHING")


def test_settings_follow_their_transaction(connection):
    def zone():
        assert connection.info.parameter_status("TimeZone") == value(connection, "SHOW TIME ZONE")
        return value(connection, "SELECT current_setting('timezone')")

    connection.execute("SET TIME ZONE 'asia/tokyo'")
    connection.execute("BEGIN; SET LOCAL TIME ZONE 'Europe/Paris'")
    assert zone() == "Europe/Paris"
    connection.execute("COMMIT")
    assert zone() == "Asia/Tokyo"
    connection.execute("BEGIN; SET timezone = 'Europe/Paris'; ROLLBACK")
    assert zone() == "Asia/Tokyo"
    connection.execute(
        "BEGIN; SELECT set_config('app.tenant', 'a', false), set_config('TimeZone', 'Europe/Rome', true)"
    )
    assert zone() == "Europe/Rome"
    connection.execute("COMMIT")
    assert (zone(), value(connection, "SHOW app.tenant")) == ("Asia/Tokyo", "a")
    refused(connection, errors.InvalidParameterValue, "SET TIME ZONE 'Nowhere/Land'")


def test_options_at_the_start_are_what_reset_goes_back_to(url):
    with psycopg.connect(
        url,
        autocommit=True,
        options=r"-c default_transaction_read_only=on --application-name=a\ b -cTimeZone=Asia/Tokyo",
    ) as connection:
        connection.execute("SET TIME ZONE 'UTC'; RESET ALL")
        assert rows(connection, "SELECT current_setting('TimeZone'), current_setting('application_name')") == [
            ("Asia/Tokyo", "a b")
        ]
        for sql in ["DELETE FROM kinds", "DROP VIEW labels", "CREATE TABLE u (n int)", "SELECT 1; TRUNCATE kinds"]:
            refused(connection, errors.ReadOnlySqlTransaction, sql)
        connection.execute("BEGIN READ WRITE; INSERT INTO kinds (id) VALUES (1); SET TRANSACTION READ ONLY")
        refused(connection, errors.ActiveSqlTransaction, "SET TRANSACTION READ WRITE")


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("instant", "2024-03-09 22:30:00.25-05"),
        ("instant::date", "2024-03-09"),
        ("instant::timestamp", "2024-03-09 22:30:00.25"),
        ("instant + interval '1 day'", "2024-03-10 22:30:00.25-04"),
        ("instant + interval '24 hours'", "2024-03-10 23:30:00.25-04"),
        ("instant - interval '5 months 1 hour'", "2023-10-09 21:30:00.25-04"),
        ("date_trunc('day', instant)", "2024-03-09 00:00:00-05"),
        ("extract(hour FROM instant)::int", "22"),
        ("extract(epoch FROM instant)::bigint", "1710041400"),
        ("to_char(instant, 'DD HH24')", "09 22"),
        ("instant = '2024-03-09 22:30:00.25'", "true"),
        ("instant BETWEEN date '2024-03-09' AND timestamp '2024-03-09 23:00'", "true"),
        ("label::timestamptz", "2024-07-01 12:00:00-04"),
        ("coalesce(NULL, wall, instant)", "2024-07-01 12:00:00-04"),
        ("'at ' || instant", "at 2024-03-09 22:30:00.25-05"),
        ("current_date = now()::date", "true"),
        ("'1800-01-01 00:00+00'::timestamptz", "1799-12-31 19:03:58-04:56:02"),
    ],
)
def test_statements_are_in_the_client_s_time_zone(connection, expression, text):
    connection.execute("SET TIME ZONE 'America/New_York'")
    connection.execute(
        "INSERT INTO kinds (id, instant, wall, label) VALUES (1, '2024-03-09 22:30:00.25', '2024-07-01 12:00', '2024-07-01 12:00')"
    )
    assert value(connection, f"SELECT ({expression})::text FROM kinds") == text


def test_unnamed_columns_have_postgresql_s_names(connection):
    query = """
        SELECT count(*), max(n)::text, 1 + 1, 1::bigint, CASE WHEN true THEN 1 END, ARRAY[1], EXISTS (SELECT 1), (SELECT min(id) FROM t),
            trim(' a'), current_date, extract(year FROM now()), coalesce(1, 2), count(n), pg_catalog.upper('a'), current_user
        FROM t
    """
    names = "count max ?column? int8 case array exists min btrim current_date extract coalesce count upper current_user"
    assert [column.name for column in connection.execute(query).description] == names.split()
    assert [column.name for column in connection.execute("SELECT a.id, b.id FROM t a, t b").description] == ["id", "id"]
    assert rows(connection, "SELECT count, column2 FROM (SELECT count(*) FROM t) a, (VALUES (1, 2)) b") == [(1, 2)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT public.t.id FROM public.t WHERE code OPERATOR(pg_catalog.~~) 'a%' COLLATE \"C\"", [(1,)]),
        (
            "SELECT 't'::regclass, 'public.\"t\"'::regclass::oid = (SELECT oid FROM pg_class WHERE relname = 't')",
            [("t", True)],
        ),
        (
            "SELECT 'int4'::regtype::text, 1184::regtype, to_regtype('nothing')",
            [("integer", "timestamp with time zone", None)],
        ),
        ("SELECT indkey, indkey[0] FROM pg_index WHERE indexrelid = 'by_day'::regclass", [("8 3", 8)]),
        (
            "SELECT ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum DESC) FROM pg_class c WHERE relname = 't'",
            [(["n", "code", "id"],)],
        ),
        (
            "SELECT indexdef FROM pg_indexes WHERE indexname = 'by_day'",
            [("CREATE INDEX by_day ON public.kinds USING btree (day, big)",)],
        ),
        (
            """SELECT data_type, udt_name, numeric_precision, numeric_scale, is_nullable FROM information_schema.columns
               WHERE table_name = 'kinds' AND column_name IN ('id', 'price', 'words') ORDER BY ordinal_position""",
            [
                ("integer", "int4", 32, 0, "NO"),
                ("numeric", "numeric", 12, 4, "YES"),
                ("ARRAY", "_text", None, None, "YES"),
            ],
        ),
        (
            """SELECT constraint_type, column_name FROM information_schema.table_constraints JOIN information_schema.key_column_usage
               USING (constraint_name, table_name) WHERE table_name = 't' ORDER BY 1""",
            [("PRIMARY KEY", "id"), ("UNIQUE", "code")],
        ),
        # As Grafana lists tables.
        (
            """SELECT quote_ident(table_name) AS table FROM information_schema.tables
               WHERE table_schema IN (
                   SELECT CASE WHEN trim(s[i]) = '"$user"' THEN user ELSE trim(s[i]) END
                   FROM generate_series(array_lower(string_to_array(current_setting('search_path'), ','), 1),
                       array_upper(string_to_array(current_setting('search_path'), ','), 1)) AS i,
                       string_to_array(current_setting('search_path'), ',') s
               ) AND current_setting('server_version_num')::int / 100 > 1000 ORDER BY 1""",
            [("kinds",), ("labels",), ("t",)],
        ),
    ],
)
def test_the_catalog_answers_sql(connection, query, expected):
    assert rows(connection, query) == expected


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"X" + data,
        lambda data: data[:-5],
        lambda data: data[:20] + b"\x09" + data[21:],
        lambda data: data + data,
    ],
)
def test_damaged_binary_data_is_refused_whole(connection, damage):
    with connection.cursor().copy("COPY (SELECT 5, 'e', 5) TO STDOUT (FORMAT binary)") as copy:
        data = b"".join(copy)
    with pytest.raises(errors.DataError), connection.cursor().copy("COPY t FROM STDIN (FORMAT binary)") as copy:
        copy.write(damage(data))
    assert value(connection, "SELECT count(*) FROM t") == 1


def test_the_read_only_password_allows_only_reading(pond):
    (pond.folder / "full").write_text("first\n")
    (pond.folder / "reader").write_text("second\n")
    pond.serve(
        "CREATE TABLE t (id INT PRIMARY KEY); DEFINE verb = 'DROP';",
        "--password-file=full",
        "--read-only-password-file=reader",
    )
    with pond.connect(password="first") as writer, pond.connect(password="second") as reader:
        writer.execute("INSERT INTO t VALUES (1)")
        reader.execute("SET default_transaction_read_only = off")
        for sql in [
            "DROP TABLE t",
            "${verb} TABLE t",
            "DELETE FROM t",
            "COPY t FROM STDIN",
            "DEFINE verb = 'x'",
            "BEGIN READ WRITE; TRUNCATE t",
        ]:
            refused(reader, errors.ReadOnlySqlTransaction, sql)
        reader.execute("ROLLBACK")
        assert rows(reader, "SELECT * FROM t") == [(1,)]
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        pond.connect(password="third")
