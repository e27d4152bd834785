import collections
import dataclasses
import pickle

import duckdb
import numpy
import pandas
import polars
import pyarrow
import pytest
from conftest import ORDERS, REVENUE, totals

import millpond

Order = collections.namedtuple("Order", ["cents", "shop", "id"])


@dataclasses.dataclass
class OrderClass:
    shop: str
    id: int
    cents: int


def csv_of(rows, folder):
    path = folder / f"{len(list(folder.iterdir()))}.csv"
    polars.DataFrame(rows).write_csv(path)
    return path


FORMS = {
    "dicts": lambda rows, _: rows,
    "generator": lambda rows, _: (row for row in rows),
    "columns": lambda rows, _: {name: [row[name] for row in rows] for name in rows[0]},
    "numpy columns": lambda rows, _: {name: numpy.array([row[name] for row in rows]) for name in rows[0]},
    "named tuples": lambda rows, _: [Order(**row) for row in rows],
    "dataclasses": lambda rows, _: [OrderClass(**row) for row in rows],
    "polars": lambda rows, _: polars.DataFrame(rows),
    "lazy polars": lambda rows, _: polars.LazyFrame(rows),
    "pandas": lambda rows, _: pandas.DataFrame(rows),
    "pandas with a key": lambda rows, _: pandas.DataFrame(rows).set_index("id"),
    "pandas reordered": lambda rows, _: pandas.DataFrame(rows, index=[7, 2, 40][: len(rows)]),
    "arrow": lambda rows, _: pyarrow.Table.from_pylist(rows),
    "arrow batch": lambda rows, _: pyarrow.RecordBatch.from_pylist(rows),
    "duckdb": lambda rows, _: duckdb.connect().from_arrow(pyarrow.Table.from_pylist(rows)),
    "path": csv_of,
    "path as text": lambda rows, folder: str(csv_of(rows, folder)),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_data_is_loaded_upserted_and_replaced(db, form, tmp_path):
    orders = db.table("orders", form(ORDERS, tmp_path), key="id")
    revenue = db.view("revenue", REVENUE)
    assert list(orders) == ORDERS

    more = [{"id": 3, "shop": "east", "cents": 1}, {"id": 4, "shop": "east", "cents": 2}]
    assert orders.upsert(form(more, tmp_path)).rows == 2
    assert totals(revenue) == {"north": 1200, "east": 3}

    assert orders.replace(form([ORDERS[0], *more], tmp_path)).rows == 1
    assert totals(revenue) == {"north": 900, "east": 3}


@pytest.mark.parametrize(
    "keys",
    [
        [1, 3],
        (1, 3),
        {1, 3},
        range(1, 4, 2),
        numpy.array([1, 3]),
        polars.Series([1, 3]),
        pandas.Series([1, 3]),
        pandas.Index([1, 3]),
        pyarrow.array([1, 3]),
        pyarrow.chunked_array([[1], [3]]),
        polars.DataFrame({"other_name": [1, 3]}),
        pandas.DataFrame([ORDERS[0], ORDERS[2]]),
        [ORDERS[0], ORDERS[2]],
        {"id": [1, 3]},
    ],
    ids=lambda keys: type(keys).__name__,
)
def test_every_form_of_keys_is_deleted(orders, keys):
    orders.delete(keys)
    assert list(orders) == [ORDERS[1]]


def test_one_key_is_deleted_whether_it_is_a_number_text_or_a_tuple(db, orders):
    shops = db.table("shops", [{"name": "north"}, {"name": "south"}], key="name")
    pairs = db.table("pairs", {"a": [1, 1, 2], "b": ["x", "y", "x"]}, key=["a", "b"])
    orders.delete(numpy.int64(1))
    shops.delete("north")
    pairs.delete((1, "x"))
    pairs.delete(polars.DataFrame({"b": ["x"], "a": [2]}))
    assert (len(orders), list(shops), list(pairs)) == (2, [{"name": "south"}], [{"a": 1, "b": "y"}])


def test_a_table_with_no_key_loses_one_copy(db):
    bag = db.table("bag", {"a": [1, 1, 2], "b": [5, 5, 6]})
    bag.delete({"a": 1, "b": 5})
    bag.delete(polars.DataFrame({"a": [2], "b": [6]}))
    assert list(bag) == [{"a": 1, "b": 5}]
    with pytest.raises(millpond.UsageError, match="has no key"):
        bag[1]


def test_rows_are_found_by_key(db, orders, revenue):
    by_both = db.view("by_both", "SELECT shop, cents, COUNT(*) AS n FROM orders GROUP BY ALL")
    orders.upsert((4, None, 7))
    assert revenue["north"] == {"shop": "north", "total": 1200}
    assert revenue[None]["total"] == by_both[None, 7]["cents"] == 7
    assert by_both["south", 450]["n"] == 1
    assert "east" not in revenue
    assert revenue.get("east") is None
    with pytest.raises(KeyError):
        revenue["east"]
    with pytest.raises(millpond.UsageError, match=r"a tuple of \(shop, cents\)"):
        by_both["south"]


def test_a_write_says_what_it_changed_in_each_view(db, orders, revenue):
    db.view("untouched", "SELECT id FROM orders WHERE cents > 5000")
    db.sql("CREATE STREAM log AS SELECT * FROM orders")
    commit = orders.upsert({"id": 3, "shop": "south", "cents": 500}, changes=True)
    assert list(commit.changes) == ["revenue", "log"]
    assert commit.changes["revenue"].pl().rows() == [("south", 450, -1), ("south", 500, 1)]
    assert commit.changes["log"].added == [{"id": 3, "shop": "south", "cents": 500, "__deleted": False}]

    changed = db.sql("DELETE FROM orders WHERE shop = $1", ["south"], changes=True).commit
    assert (changed.rows, changed.number) == (1, commit.number + 1)
    assert changed.changes["revenue"].removed == [{"shop": "south", "total": 500}]
    with pytest.raises(millpond.UsageError, match="changes=True"):
        _ = orders.delete(1).changes


def test_changes_can_be_applied_to_another_table(db, orders, revenue):
    copy = db.table("copy", revenue, key="shop")
    copy.upsert(orders.upsert([(3, "north", 1)], changes=True).changes["revenue"])
    assert list(copy) == list(revenue) == [{"shop": "north", "total": 1201}]


def test_a_failed_write_keeps_nothing(db, orders, tmp_path):
    def batches():
        yield pyarrow.RecordBatch.from_pylist([{"id": 8, "shop": "east", "cents": 1}])
        raise OSError("the source broke")

    path = tmp_path / "bad.csv"
    path.write_text("id,shop,cents\n8,east,1\n9,east,many\n")
    broken = pyarrow.RecordBatchReader.from_batches(orders.arrow().schema, batches())
    for data, message in [
        ([(8, "east", 1), (9, "east", "many")], "row 2, column cents.*many"),
        (polars.DataFrame({"id": [8, 9], "shop": "east", "cents": ["1", "many"]}), "row 2"),
        (path, "bad.csv:3"),
        (broken, "the source broke"),
        ({"id": 8, "shop": "east", "cnets": 1}, "did you mean cents"),
        ({"id": 8, "shop": object(), "cents": 1}, "type object"),
        ({"id": [8, 9], "shop": ["east"]}, "different lengths"),
    ]:
        with pytest.raises(millpond.DataError, match=message):
            orders.upsert(data)
    assert list(orders) == ORDERS


def test_a_failed_load_leaves_no_table_and_counts_rows_from_the_start(db):
    frame = polars.DataFrame({"n": ["1"] * 300_000 + ["many"]})
    with pytest.raises(millpond.DataError, match="row 300001"):
        db.table("numbers", frame, columns={"n": "INT"})
    assert "numbers" not in db


def test_a_name_that_is_taken_loses_nothing(db, orders, revenue):
    with pytest.raises(millpond.SqlError, match="replace=True"):
        db.table("orders", ORDERS[:1], key="id")
    with pytest.raises(millpond.UsageError, match="is a table"):
        db.view("orders", "SELECT 1")
    for name in ("orders", "revenue"):
        with pytest.raises(millpond.Error):
            db.table(name, columns={"other": "INT"})
        with pytest.raises(millpond.Error):
            db.stream(name, columns={"other": "INT"})
    assert totals(db.view("REVENUE")) == {"north": 1200, "south": 450}

    db.table("orders", ORDERS[:1], key="id", replace=True)
    db.view("revenue", "SELECT shop, MAX(cents) + 1 AS total FROM orders GROUP BY shop")
    assert totals(revenue) == {"north": 901}


@pytest.mark.parametrize("name", ['a"; DROP TABLE orders; --', "it's", "${x}", "select", "größe in €", "a\\"])
def test_names_and_options_stay_text(db, orders, name):
    table = db.table(name, [{name: 1, "nested": {name: 2}}], key=name, null=name)
    assert table.name == name
    assert table[1] == {name: 1, "nested": {name: 2}}
    assert list(db.table("copy", table.arrow())) == list(table)
    table.drop()
    assert list(db) == ["orders", "copy"]


def test_errors_have_a_caret_and_survive_pickling(db, orders):
    with pytest.raises(millpond.SqlError) as caught:
        db.view("broken", "SELECT shop,\n  cnets FROM orders")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.kind, error.hint, error.location) == ("UnknownColumn", "did you mean cents?", "line 2, column 3")
    assert "cnets FROM orders\n" in str(error) and "^^^^^" in str(error)


def test_a_value_that_spells_a_setting_of_rust_is_quoted_as_it_is(orders):
    with pytest.raises(millpond.DataError, match="Replay::close"):
        orders.upsert({"id": 4, "shop": "east", "cents": "Replay::close"})


def test_problems_are_warned_of_at_the_callers_line(db, orders):
    db.view("shares", "SELECT id, 100 / cents AS share FROM orders")
    with pytest.warns(millpond.ProblemWarning, match="division by zero.*1 more") as caught:
        commit = orders.upsert([(4, "east", 0), (5, "east", 0)])
    assert caught[0].filename == __file__
    assert [problem.kind for problem in commit.problems] == ["expression", "expression"]


def test_sql_takes_parameters_and_scripts(db, orders):
    assert db.sql("SELECT SUM(cents) FROM orders WHERE shop = $1 AND id <> ALL($2)", ["north", [2]]).scalar() == 900
    assert db.sql("SELECT 1").commit is None
    returned = db.sql("UPDATE orders SET cents = $1 WHERE id = 1 RETURNING cents", [None])
    assert (list(returned), returned.commit.problems) == ([{"cents": None}], [])
    assert db.sql("DELETE FROM orders WHERE id = 2; SELECT COUNT(*) FROM orders").scalar() == 2
    with pytest.raises(TypeError):
        db.sql("SELECT $1", "text")
    with pytest.raises(millpond.SqlError, match=r"written \$1"):
        db.sql("SELECT ?", [1])
    with pytest.raises(millpond.UsageError, match="db.subscribe"):
        db.sql("SELECT * FROM orders EMIT CHANGES")


def test_state_is_there_again(tmp_path):
    with millpond.connect(tmp_path) as db:
        db.table("orders", polars.DataFrame(ORDERS), key="id").delete(2)
        db.view("revenue", REVENUE)
        with pytest.raises(millpond.StorageError):
            millpond.connect(tmp_path)
    with millpond.connect(tmp_path) as db:
        db.table("orders").upsert((4, "south", 1))
        assert totals(db.view("revenue", REVENUE)) == {"north": 900, "south": 451}


def test_settings_are_checked():
    with pytest.raises(TypeError, match="wrokers"):
        millpond.connect(wrokers=2)
    for wrong in ({"workers": 0}, {"workers": -1}, {"memory_limit": "1GB"}):
        with pytest.raises(millpond.UsageError):
            millpond.connect(**wrong)


def test_a_home_is_expanded_and_memory_is_no_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("n\n1\n")
    with millpond.connect(":memory:"), millpond.connect("~/state") as db:
        assert list(db.table("t", "~/t.csv")) == [{"n": 1}]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["state", "t.csv"]


def test_a_query_or_a_type_cannot_bring_a_second_statement(db, orders):
    with pytest.raises(millpond.UsageError, match="script"):
        db.view("v", "SELECT 1; DROP TABLE orders")
    with pytest.raises(millpond.UsageError, match="script"):
        db.table("t", columns={"n": "INT); DROP TABLE orders; --"})
    assert list(db) == ["orders"]
