"""Python's drivers and data frames. Each test runs against PostgreSQL itself too."""

import asyncio
import datetime as dt
import io
import json
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import adbc_driver_postgresql.dbapi
import asyncpg
import pandas as pd
import polars as pl
import polars.testing
import psycopg
import psycopg2
import psycopg2.extras
import psycopg2.pool
import psycopg_pool
import pytest
import sqlalchemy as sa
import sqlalchemy.orm
from psycopg.types.json import Json, Jsonb
from sqlalchemy.dialects import postgresql

ZONE = "Asia/Kathmandu"
ROW = {
    "id": 1,
    "flag": True,
    "big": -(2**62),
    "ratio": 0.1,
    "price": Decimal("12345678.9012"),
    "label": "it's \\ é\t",
    "blob": b"\x00\xff\\",
    "day": dt.date(2024, 3, 4),
    "clock": dt.time(23, 59, 59, 999999),
    "wall": dt.datetime.fromisoformat("2024-03-10 02:30:00.000001"),
    "instant": dt.datetime(2024, 3, 4, 23, 30, 0, 5, ZoneInfo("America/St_Johns")),
    "took": dt.timedelta(days=-3, seconds=5, microseconds=7),
    "token": UUID(int=2**100 + 7),
    "doc": {"a": [1, None, "é"]},
    "raw": {"b": 1.5},
    "numbers": [1, None, 3],
    "words": ["a,b", "NULL", None, '"\\', ""],
}
VALUES = tuple(ROW.values())
INSERT = f"INSERT INTO kinds VALUES ({', '.join(['%s'] * len(ROW))})"
TABLES = "SELECT table_name FROM information_schema.tables WHERE table_schema = current_schema() ORDER BY 1"
COLUMNS = "SELECT column_name FROM information_schema.columns WHERE table_name = 'kinds' ORDER BY ordinal_position"


@pytest.mark.parametrize("binary", [False, True])
def test_psycopg(url, binary):
    with (
        psycopg_pool.ConnectionPool(url, min_size=2, check=psycopg_pool.ConnectionPool.check_connection) as pool,
        pool.connection() as connection,
    ):
        connection.execute(f"SET TIME ZONE '{ZONE}'")
        cursor = connection.cursor(binary=binary)
        assert cursor.execute(TABLES).fetchall() == [("kinds",), ("labels",)]
        assert [name for (name,) in cursor.execute(COLUMNS)] == list(ROW)

        values = {**ROW, "doc": Jsonb(ROW["doc"]), "raw": Json(ROW["raw"])}
        insert = INSERT.replace("%s", "%b" if binary else "%t")
        assert cursor.execute(f"{insert} RETURNING *", list(values.values())).fetchall() == [VALUES]
        found = cursor.execute(
            "SELECT instant FROM kinds WHERE id = ANY(%s) AND instant < now() - %s", [[1, 2], dt.timedelta(1)]
        )
        assert found.fetchone()[0].utcoffset() == dt.timedelta(hours=5, minutes=45)

        with pytest.raises(psycopg.errors.CheckViolation), connection.transaction():
            cursor.execute("DELETE FROM kinds")
            cursor.execute("INSERT INTO kinds (id, price) VALUES (2, -1)")
        cursor.executemany("INSERT INTO kinds (id, numbers) VALUES (%s, %s)", [(2, []), (3, [4])])

        with connection.cursor("pages", binary=binary) as pages:
            pages.execute("SELECT id FROM kinds WHERE id > %s ORDER BY id", [0])
            assert (pages.fetchone(), pages.fetchmany(5), pages.fetchall()) == ((1,), [(2,), (3,)], [])

        options = "(FORMAT BINARY)" if binary else ""
        with cursor.copy(f"COPY (SELECT * FROM kinds WHERE id = 1) TO STDOUT {options}") as copy:
            data = b"".join(copy)
        cursor.execute("DELETE FROM kinds")
        with cursor.copy(f"COPY kinds FROM STDIN {options}") as copy:
            copy.write(data)
        assert cursor.execute("SELECT * FROM public.kinds").fetchall() == [VALUES]


def test_psycopg2(url):
    psycopg2.extras.register_uuid()
    pool = psycopg2.pool.SimpleConnectionPool(1, 2, url, options=f"-c TimeZone={ZONE}")
    connection = pool.getconn()
    with connection, connection.cursor() as cursor:
        cursor.execute(TABLES)
        assert cursor.fetchall() == [("kinds",), ("labels",)]
        values = {**ROW, "doc": psycopg2.extras.Json(ROW["doc"]), "raw": psycopg2.extras.Json(ROW["raw"])}
        cursor.execute(INSERT, list(values.values()))
        psycopg2.extras.execute_values(cursor, "INSERT INTO kinds (id, numbers) VALUES %s", [(2, []), (3, [4])])
        cursor.copy_from(io.StringIO("4\t2024-03-04 12:00\n"), "kinds", columns=["id", "instant"])
        cursor.execute("SELECT instant FROM kinds WHERE id IN %s", [(4, 5)])
        assert cursor.fetchone() == (dt.datetime(2024, 3, 4, 12, tzinfo=ZoneInfo(ZONE)),)
    with connection, connection.cursor("pages") as pages:
        pages.execute("SELECT * FROM kinds ORDER BY id")
        first, *others = pages
        assert (tuple(bytes(value) if isinstance(value, memoryview) else value for value in first), len(others)) == (
            VALUES,
            3,
        )
    connection.set_session(readonly=True, isolation_level="SERIALIZABLE")
    with pytest.raises(psycopg2.errors.ReadOnlySqlTransaction), connection, connection.cursor() as cursor:
        cursor.execute("DELETE FROM kinds")
    connection.reset()
    pool.putconn(connection)
    pool.closeall()


def test_asyncpg(url):
    async def main():
        values = {**ROW, "doc": json.dumps(ROW["doc"], ensure_ascii=False), "raw": json.dumps(ROW["raw"])}
        async with asyncpg.create_pool(url, min_size=2, max_size=2, server_settings={"TimeZone": ZONE}) as pool:
            assert [row[0] for row in await pool.fetch(TABLES)] == ["kinds", "labels"]
            assert [row[0] for row in await pool.fetch(COLUMNS)] == list(ROW)
            places = ", ".join(f"${number + 1}" for number in range(len(ROW)))
            await pool.execute(f"INSERT INTO kinds VALUES ({places})", *values.values())
            assert dict(await pool.fetchrow("SELECT * FROM kinds WHERE id = ANY($1)", [1, 2])) == values
            assert await pool.fetchval("SELECT current_setting('TimeZone')") == ZONE
            for number in [Decimal("1.23456"), Decimal(123456789012345678901), None]:
                assert await pool.fetchval("SELECT $1::numeric", number) == number
                assert await pool.fetchval("SELECT $1::numeric ARRAY", [number]) == [number]
            assert await pool.fetchval("SELECT $1::interval + took FROM kinds", dt.timedelta(3)) == dt.timedelta(
                0, 5, 7
            )

            async with pool.acquire() as connection, connection.transaction(isolation="repeatable_read"):
                await connection.execute("DELETE FROM kinds")
                await connection.copy_records_to_table("kinds", records=[tuple(values.values())])
                with pytest.raises(asyncpg.NotNullViolationError):
                    async with connection.transaction():
                        await connection.executemany(
                            "INSERT INTO kinds (id, label) VALUES ($1, $2)", [(2, "b"), (3, None)]
                        )
                await connection.set_type_codec("jsonb", encoder=json.dumps, decoder=json.loads, schema="pg_catalog")
                assert [dict(row) async for row in connection.cursor("SELECT * FROM kinds")] == [
                    {**values, "doc": ROW["doc"]}
                ]

    asyncio.run(main())


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_sqlalchemy(url, driver):
    engine = sa.create_engine(
        url.replace("postgres:", f"postgresql+{driver}:"),
        pool_pre_ping=True,
        connect_args={"options": f"-c TimeZone={ZONE}"},
    )
    inspector = sa.inspect(engine)
    assert inspector.get_schema_names() == ["information_schema", "public"]
    assert (inspector.get_table_names(), inspector.get_view_names()) == (["kinds"], ["labels"])
    assert inspector.get_pk_constraint("kinds")["constrained_columns"] == ["id"]
    assert [(found["name"], found["column_names"]) for found in inspector.get_unique_constraints("kinds")] == [
        ("one_token", ["token"])
    ]
    assert [found["name"] for found in inspector.get_check_constraints("kinds")] == ["fair_price"]
    indexes = [(found["name"], found["column_names"], found["unique"]) for found in inspector.get_indexes("kinds")]
    assert indexes == [("by_day", ["day", "big"], False), ("one_token", ["token"], True)]
    assert "GROUP BY" in inspector.get_view_definition("labels")
    assert not inspector.has_table("nothing")

    metadata = sa.MetaData()
    metadata.reflect(engine, views=True)
    kinds = metadata.tables["kinds"]
    assert [column.name for column in kinds.c if not column.nullable] == ["id", "label"]
    assert [column.type.compile(engine.dialect) for column in kinds.c] == [
        *[
            "INTEGER",
            "BOOLEAN",
            "BIGINT",
            "DOUBLE PRECISION",
            "NUMERIC(12, 4)",
            "TEXT",
            "BYTEA",
            "DATE",
            "TIME WITHOUT TIME ZONE",
        ],
        *[
            "TIMESTAMP WITHOUT TIME ZONE",
            "TIMESTAMP WITH TIME ZONE",
            "INTERVAL",
            "UUID",
            "JSONB",
            "JSON",
            "INTEGER[]",
            "TEXT[]",
        ],
    ]
    with engine.begin() as connection:
        connection.execute(kinds.insert(), [ROW])
        assert connection.execute(kinds.select().where(kinds.c.token == ROW["token"])).one()._asdict() == ROW
        insert = postgresql.insert(kinds).values(id=1, big=5)
        upsert = insert.on_conflict_do_update(index_elements=["id"], set_={"big": kinds.c.big + insert.excluded.big})
        assert connection.execute(upsert.returning(kinds.c.big)).scalar() == ROW["big"] + 5

    class Base(sa.orm.DeclarativeBase):
        pass

    class Shop(Base):
        __tablename__ = "shops"
        name: sa.orm.Mapped[str] = sa.orm.mapped_column(sa.String(20), primary_key=True)
        staff: sa.orm.Mapped[int] = sa.orm.mapped_column(server_default="1", index=True)

    Base.metadata.create_all(engine)
    with sa.orm.Session(engine) as session:
        session.add_all([Shop(name="north"), Shop(name="south")])
        session.commit()
        session.get(Shop, "north").staff += 2
        savepoint = session.begin_nested()
        session.delete(session.get(Shop, "south"))
        session.flush()
        savepoint.rollback()
        session.commit()
        assert session.scalar(sa.select(sa.func.sum(Shop.staff))) == 4
    Base.metadata.drop_all(engine)
    engine.dispose()


def test_pandas(url):
    engine = sa.create_engine(
        url.replace("postgres:", "postgresql+psycopg2:"), connect_args={"options": f"-c TimeZone={ZONE}"}
    )
    instants = pd.to_datetime(["2024-03-04 10:00:00.25+02:00", None], utc=True).as_unit("us")
    frame = pd.DataFrame(
        {"n": [1, 2], "Ratio": [0.5, None], "name": ["é", None], "flag": [True, False], "at": instants}
    )
    frame["wall"] = instants.tz_localize(None)
    for mode in ["fail", "replace"]:
        frame.to_sql("frame", engine, if_exists=mode)
    pd.testing.assert_frame_equal(
        pd.read_sql("frame", engine).sort_values("n").drop(columns="index"), frame, check_dtype=False
    )
    frame.to_sql("frame", engine, if_exists="append", method="multi")
    assert pd.read_sql("SELECT count(*), sum(n), 1 + 1 FROM frame", engine).to_dict("list") == {
        "count": [4],
        "sum": [6],
        "?column?": [2],
    }
    engine.dispose()


SCALARS = ["id", "flag", "big", "ratio", "label", "blob", "day", "clock", "wall", "instant"]


@pytest.mark.parametrize("engine", ["connectorx", "adbc"])
def test_polars(url, engine):
    url = url.replace("postgres:", "postgresql:")
    with psycopg.connect(url) as connection:
        connection.execute(INSERT, list({**ROW, "doc": Jsonb(ROW["doc"]), "raw": Json(ROW["raw"])}.values()))
    url += f"?options=-c%20TimeZone%3D{ZONE}"
    # Neither way takes an interval to polars, from PostgreSQL either.
    frame = pl.read_database_uri(
        f"SELECT {', '.join(name for name in ROW if name != 'took')} FROM kinds", url, engine=engine
    )
    row = frame.row(0, named=True)
    for name in [*SCALARS, "numbers", "words"]:
        assert row[name] == ROW[name]
    assert Decimal(row["price"]) == ROW["price"]

    written = frame.select(SCALARS).drop("clock")
    written.write_database("copied", url, engine="adbc")
    written.write_database("copied", url, engine="adbc", if_table_exists="append")
    polars.testing.assert_frame_equal(
        pl.read_database_uri("SELECT * FROM copied", url, engine=engine), pl.concat([written] * 2)
    )


def test_adbc_lists_tables_and_columns(url):
    with adbc_driver_postgresql.dbapi.connect(url.replace("postgres:", "postgresql:")) as connection:
        assert connection.adbc_get_table_schema("kinds").names == list(ROW)
        catalogs = connection.adbc_get_objects(db_schema_filter="public").read_all().to_pylist()
        tables = [
            table
            for catalog in catalogs
            for schema in catalog["catalog_db_schemas"]
            for table in schema["db_schema_tables"]
        ]
        assert {table["table_name"]: len(table["table_columns"]) for table in tables} == {
            "kinds": len(ROW),
            "labels": 2,
        }
