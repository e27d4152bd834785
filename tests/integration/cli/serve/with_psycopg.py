"""Uses the server that PGHOST and PGPORT name, as an application would."""

import datetime as dt
import uuid
from decimal import Decimal

import psycopg
from psycopg.types.json import Jsonb


def values_round_trip(connection):
    connection.execute(
        """CREATE TABLE things (
            id INT PRIMARY KEY, b BOOLEAN, n BIGINT, x DOUBLE, s VARCHAR, raw BYTES, price DECIMAL(38, 5),
            day DATE, clock TIME, at TIMESTAMP, counts ARRAY<INT>, place STRUCT<name VARCHAR, sizes MAP<VARCHAR, INT>>
        )"""
    )
    place = {"name": 'a "pond"', "sizes": {"m": 2}}
    moment = dt.datetime(1969, 12, 31, 23, 59, 59, 250000)
    for price in ["0", "-0.00001", "10000", "12345.6789", "9" * 33 + ".99999"]:
        row = [1, False, 2**40, 0.1, "é\t'", b"\0\\", Decimal(price), moment.date(), moment.time(), moment, [1, None]]
        for placeholder in ["%t", "%b"]:
            connection.execute(f"INSERT INTO things VALUES ({', '.join([placeholder] * 12)})", [*row, Jsonb(place)])
            for binary in [False, True]:
                read = connection.execute("SELECT * FROM things WHERE id = %s", [1], binary=binary).fetchall()
                assert read == [(*row, place)], (placeholder, binary, read)
    in_tokyo = (moment + dt.timedelta(hours=9)).replace(tzinfo=dt.timezone(dt.timedelta(hours=9)))
    for placeholder in ["%t", "%b"]:
        assert connection.execute(f"SELECT id FROM things WHERE at = {placeholder}", [in_tokyo]).fetchall() == [(1,)]
    assert connection.execute("SELECT %s, %s, %s + 1", ["a", Decimal("1.50"), 2]).fetchone() == ("a", Decimal("1.50"), 3)
    connection.commit()


def instants_intervals_and_documents_round_trip(connection):
    connection.execute("CREATE TABLE calls (id UUID PRIMARY KEY, at TIMESTAMPTZ, took INTERVAL, notes JSONB)")
    at = dt.datetime(2024, 3, 10, 2, 30, 0, 123456, dt.timezone(dt.timedelta(hours=-8)))
    row = (uuid.UUID(int=7), at, dt.timedelta(days=2, microseconds=5), {"tags": ["a", None]})
    for placeholder in ["%t", "%b"]:
        connection.execute(f"INSERT INTO calls VALUES ({', '.join([placeholder] * 4)})", [*row[:3], Jsonb(row[3])])
        for binary in [False, True]:
            read = connection.execute("SELECT * FROM calls WHERE id = ANY(%s)", [[row[0]]], binary=binary).fetchall()
            assert read == [row], (placeholder, binary, read)
    connection.commit()


def total(connection):
    return connection.execute("SELECT cents FROM total", prepare=True).fetchone()[0]


def transactions_commit_and_roll_back(connection):
    connection.cursor().executemany("INSERT INTO accounts VALUES (%s, %s)", [(id, 1) for id in range(3, 13)])
    connection.commit()
    assert total(connection) == 40
    assert connection.execute("DELETE FROM accounts WHERE id > %s", [2]).rowcount == 10
    try:
        connection.execute("SELECT * FROM acounts")
        raise AssertionError("the table does not exist")
    except psycopg.errors.UndefinedTable as error:
        assert error.diag.message_hint == "did you mean accounts?"
    connection.rollback()
    assert total(connection) == 40


def copy_loads_rows(connection):
    with connection.cursor().copy("COPY accounts FROM STDIN") as copy:
        for id in range(100, 1100):
            copy.write_row((id, 1))
    connection.commit()
    assert total(connection) == 1040


def a_push_query_streams(connection):
    changes = connection.cursor().stream("SELECT cents FROM total EMIT CHANGES")
    assert next(changes)[::2] == (1040, 1)
    with psycopg.connect(autocommit=True) as other:
        other.execute("DELETE FROM accounts WHERE id >= 100")
    assert [next(changes)[::2] for _ in range(2)] == [(1040, -1), (40, 1)]
    changes.close()
    connection.rollback()
    assert total(connection) == 40


with psycopg.connect() as connection:
    values_round_trip(connection)
    instants_intervals_and_documents_round_trip(connection)
    transactions_commit_and_roll_back(connection)
    copy_loads_rows(connection)
    a_push_query_streams(connection)
