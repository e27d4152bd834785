"""Under random changes, every view is what DuckDB computes afresh, and so is the sum of its changes."""

import random
from collections import Counter

import duckdb
import polars
import pytest

import millpond

SCHEMA = {"id": polars.Int64, "shop": polars.String, "cents": polars.Int64}
SHOPS = polars.DataFrame({"shop": list("abcd"), "town": list("xxyz")})
VIEWS = {
    "sums": "SELECT shop, COUNT(*) AS n, SUM(cents) AS total, MAX(cents) AS most FROM orders GROUP BY shop",
    "towns": "SELECT town, COUNT(DISTINCT cents) AS prices FROM orders LEFT JOIN shops USING (shop) GROUP BY town",
    "best": "SELECT id, cents FROM orders QUALIFY ROW_NUMBER() OVER (PARTITION BY shop ORDER BY cents, id) <= 2",
    "dear": "SELECT shop FROM orders WHERE cents > (SELECT AVG(cents) FROM orders)",
}


def random_rows(rng, most):
    rows = [
        {"id": rng.randrange(30), "shop": rng.choice([*"abcde", None]), "cents": rng.choice([*range(9), None])}
        for _ in range(rng.randrange(most))
    ]
    return {row["id"]: row for row in rows}


def in_any_form(rng, rows):
    frame = polars.DataFrame(list(rows.values()), schema=SCHEMA)
    return rng.choice([frame, frame.to_arrow(), list(rows.values()), frame.rows()])


def change(rng, db, model, **keywords):
    match rng.randrange(8):
        case 0:
            rows = {key: row for key, row in model.items() if rng.random() < 0.8} | random_rows(rng, 4)
            model.clear()
            model.update(rows)
            return db["orders"].replace(in_any_form(rng, rows), **keywords)
        case 1 | 2:
            keys = rng.sample(range(30), 4)
            for key in keys:
                model.pop(key, None)
            return db["orders"].delete(rng.choice([keys, polars.DataFrame({"id": keys})]), **keywords)
        case 3:
            shop = rng.choice("abcde")
            model.update({key: {**row, "cents": 1} for key, row in model.items() if row["shop"] == shop})
            return db.sql("UPDATE orders SET cents = 1 WHERE shop = $1", [shop], **keywords).commit
    rows = random_rows(rng, 8)
    model.update(rows)
    return db["orders"].upsert(in_any_form(rng, rows), **keywords)


def commit(rng, db, model):
    if rng.random() < 0.7:
        return change(rng, db, model, changes=True)
    with db.transaction(changes=True) as transaction:
        for _ in range(3):
            change(rng, db, model)
    return transaction.commit


@pytest.mark.parametrize("seed", range(4))
def test_views_equal_recomputation(seed):
    rng = random.Random(seed)
    model = {}
    oracle = duckdb.connect()
    oracle.register("shops", SHOPS)
    with millpond.connect(workers=1 + seed % 3) as db:
        db.table("orders", polars.DataFrame(schema=SCHEMA), key="id")
        db.table("shops", SHOPS, key="shop")
        views = {name: db.view(name, query) for name, query in VIEWS.items()}
        summed = {name: Counter() for name in VIEWS}

        for step in range(60):
            for name, changes in commit(rng, db, model).changes.items():
                for row, diff in changes:
                    summed[name][tuple(row.values())] += diff
            oracle.register("orders", polars.DataFrame(list(model.values()), schema=SCHEMA))
            for name, query in VIEWS.items():
                expected = Counter(oracle.sql(query).fetchall())
                assert Counter(views[name].pl().rows()) == summed[name] == expected, (step, name)
