import math
import uuid
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import duckdb
import numpy
import pandas
import polars
import pyarrow
import pytest

import millpond

VALUES = {
    "BOOLEAN": [True, False],
    "INT": [-(2**31), 7],
    "BIGINT": [2**63 - 1, 2**53 + 1],
    "DOUBLE": [0.1, -math.inf],
    "DECIMAL(38, 4)": [Decimal("-1234567890123456789012345678901234.5678"), Decimal("0.0001")],
    "VARCHAR": ["", "größe \0 🦆 and more than twelve bytes"],
    "BYTES": [b"", b"\0\xff"],
    "DATE": [date.min, date.max],
    "TIME": [time.min, time.max],
    "TIMESTAMP": [datetime.fromisoformat("1969-12-31T23:59:59.999999"), datetime.fromisoformat("9999-12-31")],
    "TIMESTAMPTZ": [datetime(2024, 3, 4, 5, 6, 7, 8, UTC)],
    "INTERVAL": [timedelta(days=-3, microseconds=1), timedelta(0)],
    "UUID": [uuid.UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")],
    "JSON": ['{"a":  [1]}', '"text"'],
    "JSONB": ['{"a": [1]}'],
    "ARRAY<BIGINT>": [[], [2**53 + 1, None]],
    "ARRAY<INTERVAL>": [[timedelta(seconds=1), None]],
    "MAP<VARCHAR, INT>": [{"a": 1}, {"b": None}],
    'STRUCT<"at" DATE, "tags" ARRAY<VARCHAR>>': [{"at": date(2024, 1, 1), "tags": ["x", None]}],
}

WAYS = {
    "python": list,
    "arrow": lambda table: table.arrow(),
    "polars": lambda table: table.pl(),
    "pandas": lambda table: table.df(),
    "read by polars": polars.DataFrame,
    "read by duckdb": lambda table: duckdb.connect().from_arrow(table),
    "itself": lambda table: table,
}


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize("declared", VALUES)
def test_every_type_makes_the_round_trip(db, declared, way):
    rows = [{"id": number, "value": value} for number, value in enumerate([*VALUES[declared], None])]
    columns = {"id": "BIGINT", "value": declared}
    original = db.table("original", rows, key="id", columns=columns)
    assert list(db.table("copy", way(original), key="id", columns=columns)) == list(original) == rows


@pytest.mark.parametrize("declared", [declared for declared in VALUES if declared != "JSONB"])
def test_arrow_carries_the_type_too(db, declared):
    original = db.table("original", [{"value": value} for value in VALUES[declared]], columns={"value": declared})
    assert db.table("copy", original.arrow()).columns == {"value": declared}


@pytest.mark.parametrize("declared", [declared for declared in VALUES if not declared.startswith(("JSON", "MAP"))])
def test_types_are_inferred_from_python_values(db, declared):
    rows = [{"id": number, "value": value} for number, value in enumerate([None, *VALUES[declared]])]
    table = db.table("inferred", rows, key="id")
    assert table.columns["value"] == ("BIGINT" if declared == "INT" else declared)
    assert list(table) == rows
    assert db.sql("SELECT id FROM inferred WHERE value = $1", [VALUES[declared][0]]).scalar() == 1


def test_values_that_python_has_no_type_for_make_the_round_trip(db):
    row = {"span": millpond.Interval(1, -2, 3), "day": "infinity", "at": "-infinity", "pairs": [([1], 2)]}
    columns = {"span": "INTERVAL", "day": "DATE", "at": "TIMESTAMP", "pairs": "MAP<ARRAY<INT>, INT>"}
    table = db.table("odd", row, columns=columns)
    assert list(table) == list(db.table("copy", table)) == [row]

    spans = db.sql("SELECT span FROM odd")
    assert list(db.table("through_pandas", spans.df())) == list(spans)
    with pytest.raises(millpond.DataError, match="months"):
        spans.pl()


def test_the_values_of_numpy_and_pandas_are_taken(db):
    moment = datetime.fromisoformat("2024-03-04T05:06:07")
    row = {
        "int": numpy.int32(1),
        "bool": numpy.bool(True),
        "nanos": numpy.datetime64(moment, "ns"),
        "stamp": pandas.Timestamp(moment, tz=timezone(timedelta(hours=2))),
        "array": numpy.array([1.5]),
        "missing": pandas.NA,
        "no_time": pandas.NaT,
        "huge": 10**30,
    }
    in_utc = (moment - timedelta(hours=2)).replace(tzinfo=UTC)
    assert [*next(iter(db.table("t", row))).values()] == [1, True, moment, in_utc, [1.5], None, None, 10**30]


def test_frames_of_other_types_are_read(db):
    frame = polars.DataFrame(
        {
            "category": polars.Series(["a", None], dtype=polars.Categorical),
            "choice": polars.Series(["b", "b"], dtype=polars.Enum(["a", "b"])),
            "unsigned": polars.Series([2**64 - 1, 0], dtype=polars.UInt64),
            "wide": polars.Series([2**100, 0], dtype=polars.Int128),
            "nothing": [None, None],
            "nothing inside": [{"list": []}, {"list": [None]}],
            "fixed": polars.Series([[1, 2], [3, 4]], dtype=polars.Array(polars.Int8, 2)),
        }
    )
    assert list(db.table("t", frame[0])) == [frame.row(0, named=True)]
    assert list(db.table("sliced", frame[1:])) == [frame.row(1, named=True)]


def test_a_series_is_one_column(db):
    assert (
        list(db.table("a", polars.Series("n", [1]))) == list(db.table("b", pandas.Series([1], name="n"))) == [{"n": 1}]
    )


def test_an_empty_frame_keeps_its_columns(db, orders):
    empty = db.table("empty", orders.pl().clear(), key="id")
    assert empty.columns == orders.columns
    assert empty.pl().shape == empty.df().shape == empty.arrow().shape == (0, 3)
    assert orders.replace(empty).rows == 3


@pytest.mark.parametrize("form", [list, polars.DataFrame])
def test_rounding_is_warned_of(db, form):
    prices = db.table("prices", [{"price": Decimal("1.5")}])
    with pytest.warns(millpond.ProblemWarning, match="rounded"):
        prices.upsert(form([{"price": Decimal("1.25")}]))


@pytest.mark.parametrize("form", [list, pandas.DataFrame])
def test_lost_nanoseconds_are_warned_of(db, form):
    with pytest.warns(millpond.ProblemWarning, match="finer than a microsecond"):
        times = db.table("times", form([{"at": pandas.Timestamp("2024-03-04 05:06:07.000000001")}]))
    assert times.columns == {"at": "TIMESTAMP"}


def test_what_has_no_one_type_is_refused(db, orders):
    endless = []
    endless.append(endless)
    with pytest.raises(millpond.DataError, match="column a has values of several types"):
        db.table("mixed", [{"a": 1}, {"a": "x"}])
    with pytest.raises(millpond.DataError, match="column a"):
        db.table("mixed", pandas.DataFrame({"a": [1, "x"]}))
    with pytest.raises(millpond.DataError, match="column a.*objects"):
        db.table("objects", polars.DataFrame({"a": polars.Series([object()], dtype=polars.Object)}))
    with pytest.raises(millpond.LimitError):
        db.table("endless", [{"a": endless}])
    with pytest.raises(millpond.LimitError):
        orders.upsert({"id": 1, "shop": endless})
    with pytest.raises(millpond.UsageError, match="columns="):
        db.table("tuples", [(1, 2)])
    with pytest.raises(millpond.DataError, match="column u.*unsupported"):
        db.table("runs", pyarrow.table({"u": pyarrow.RunEndEncodedArray.from_arrays([2], [1])}))


def test_duckdb_reads_a_view_as_it_is_each_time(orders, revenue):
    query = "SELECT SUM(total) FROM revenue"
    assert duckdb.sql(query).fetchall() == [(1650,)]
    orders.upsert(duckdb.sql("SELECT 9 AS id, shop, total AS cents FROM revenue WHERE shop = 'south'"))
    assert duckdb.sql(query).fetchall() == [(2100,)]
