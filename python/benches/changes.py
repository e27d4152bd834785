"""Changing a table under a view: one row at a time, and at growing sizes against recomputing."""

import functools
import random
import statistics
from collections.abc import Callable
from pathlib import Path

import duckdb
import polars
from measure import WORKERS, check_equal, header, median_ratio, row, timed

import millpond

QUERY = "SELECT restaurant_id, COUNT(*) AS n, SUM(amount) AS total FROM sales GROUP BY restaurant_id"
UPSERTS = 20_000
SIZES = [1, 100, 1000, 3000, 10_000, 30_000, 100_000, 1_000_000]

Form = Callable[[dict[str, int]], object]
FORMS: dict[str, Form] = {"a dict": dict, "a Polars frame": polars.DataFrame}


def in_polars(sales: polars.DataFrame) -> polars.DataFrame:
    return sales.group_by("restaurant_id").agg(n=polars.len(), total=polars.sum("amount"))


def latency(data: Path) -> None:
    header("One row, as", "Median", "Mean", "99th percentile")
    frame = polars.read_csv(data / "sales.csv")
    for name, form in FORMS.items():
        times = upsert_times(frame, form)
        figures = [statistics.median(times), statistics.mean(times), statistics.quantiles(times, n=100)[-1]]
        row(name, *(f"{figure * 1000:.2f} ms" for figure in figures))


def upsert_times(frame: polars.DataFrame, form: Form) -> list[float]:
    rng = random.Random(1)
    totals = dict(in_polars(frame).select("restaurant_id", "total").rows())
    with millpond.connect(workers=WORKERS) as db:
        sales = db.table("sales", frame, key="order_id")
        view = db.view("totals", QUERY)

        def upsert_and_read(order: object, restaurant: int) -> object:
            sales.upsert(order)
            return view[restaurant]["total"]

        times = []
        for order in frame.sample(UPSERTS, seed=1, shuffle=True).to_dicts():
            restaurant = order["restaurant_id"]
            extra = rng.randrange(1, 100)
            order["amount"] += extra
            totals[restaurant] += extra
            seconds, total = timed(functools.partial(upsert_and_read, form(order), restaurant))
            check_equal(total, totals[restaurant])
            times.append(seconds)
    return times


class Race:
    """The same table in all three. Only millpond is timed while it takes a change in."""

    def __init__(self, db: millpond.Database, frame: polars.DataFrame) -> None:
        self.frame = frame
        self.sales = db.table("sales", frame, key="order_id")
        self.view = db.view("totals", QUERY)
        self.duck = duckdb.connect(config={"threads": WORKERS})

    def turn(self, size: int, seed: int) -> list[float]:
        change = self.frame.sample(size, seed=seed, shuffle=True).with_columns(polars.col("amount") + 1)
        self.frame = self.frame.update(change, on="order_id").rechunk()
        self.duck.register("frame", self.frame)
        self.duck.execute("CREATE OR REPLACE TABLE sales AS FROM frame")

        def maintain() -> polars.DataFrame:
            self.sales.upsert(change)
            return self.view.pl()

        results = [timed(maintain), timed(lambda: self.duck.sql(QUERY).pl()), timed(lambda: in_polars(self.frame))]
        check_equal(*(sorted(answer.rows()) for _, answer in results))
        return [seconds * 1000 for seconds, _ in results]


def crossover(data: Path, turns: int) -> None:
    header("Rows changed", "millpond", "DuckDB", "over millpond", "Polars", "over millpond")
    with millpond.connect(workers=WORKERS) as db:
        race = Race(db, polars.read_csv(data / "sales.csv"))
        for size in SIZES:
            if size <= race.frame.height:
                ours, *peers = zip(*(race.turn(size, seed) for seed in range(turns)), strict=True)
                cells = [f"{statistics.median(peer):.1f} ms | {median_ratio(peer, ours):.2f}" for peer in peers]
                row(f"{size:,}", f"{statistics.median(ours):.1f} ms", *cells)
