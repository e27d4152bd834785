#!/usr/bin/env python3
"""Measure millpond beyond the six workloads: scaling, text-heavy data against DuckDB, event time, memory and state.

usage: workloads.py --millpond BINARY --data DIR [--small DIR] [--flights FILE] [PART...]

DIR is from generate.py, --small from the same with a tenth of the records, and FILE is a year of flights.
Needs: pip install duckdb. Pinning to cores needs Linux.
"""
import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb

QUERIES = Path(__file__).parent / "queries"
SALES = "CREATE STREAM sales (order_id BIGINT, restaurant_id BIGINT, user_id BIGINT, amount BIGINT, ts BIGINT) WITH (TIMESTAMP='ts');"
USERS = "CREATE TABLE users (user_id BIGINT PRIMARY KEY, tier VARCHAR, region VARCHAR, ts BIGINT) WITH (TIMESTAMP='ts');"
LIFETIME = "RETENTION 20 MINUTES, GRACE PERIOD 1 MINUTE"
EVENT_TIME = {
    "tumbling": f"SELECT restaurant_id, COUNT(*) AS n, SUM(amount) AS total FROM sales WINDOW TUMBLING (SIZE 20 MINUTES, {LIFETIME}) GROUP BY restaurant_id",
    "hopping": f"SELECT restaurant_id, MAX(amount) AS most FROM sales WINDOW HOPPING (SIZE 20 MINUTES, ADVANCE BY 5 MINUTES, {LIFETIME}) GROUP BY restaurant_id",
    "session": f"SELECT restaurant_id, COUNT(*) AS n FROM sales WINDOW SESSION (1 MINUTE, {LIFETIME}) GROUP BY restaurant_id",
    "interval join": "SELECT a.restaurant_id, COUNT(*) AS n FROM sales a JOIN sales b WITHIN 1 MINUTE GRACE PERIOD 1 MINUTE"
    " ON a.user_id = b.user_id WHERE a.order_id < b.order_id GROUP BY a.restaurant_id",
    "lookup": "SELECT u.region, SUM(s.amount) AS total FROM sales s JOIN users u ON s.user_id = u.user_id GROUP BY u.region",
}
FLIGHT_COLUMNS = {
    "year": "INT", "month": "INT", "day": "INT", "dep_time": "INT", "sched_dep_time": "INT", "dep_delay": "DOUBLE",
    "arr_time": "INT", "sched_arr_time": "INT", "arr_delay": "DOUBLE", "carrier": "VARCHAR", "flight": "INT",
    "tailnum": "VARCHAR", "origin": "VARCHAR", "dest": "VARCHAR", "air_time": "DOUBLE", "distance": "DOUBLE",
    "hour": "INT", "minute": "INT", "time_hour": "TIMESTAMP",
}
FLIGHT_QUERIES = {
    "delays by route": "SELECT origin, dest, COUNT(*) AS n, AVG(arr_delay) AS delay, MAX(dep_delay) AS worst FROM flights GROUP BY origin, dest",
    "filter and CASE": "SELECT carrier, SUM(CASE WHEN arr_delay > 15 THEN 1 ELSE 0 END) AS late, SUM(distance * 1.609) AS km"
    " FROM flights WHERE origin <> 'EWR' AND air_time > 60 GROUP BY carrier",
    "by aircraft": "SELECT tailnum, COUNT(DISTINCT dest) AS places, SUM(air_time) AS minutes FROM flights GROUP BY tailnum",
}


@dataclass
class Run:
    seconds: float
    megabytes: float


@dataclass
class Bench:
    binary: str
    scratch: Path
    runs: int

    def once(self, script: str, inputs: dict[str, Path], workers: int, durable: bool) -> Run:
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            folder = Path(name)
            (folder / "script.sql").write_text(script)
            command = [self.binary, "run", str(folder / "script.sql"), "--changes", f"result={folder / 'changes.csv'}"]
            command += [word for source, path in inputs.items() for word in ("--input", f"{source}={path}")]
            command += ["--workers", str(workers), "--commit-every", "10000"]
            command += ["--state", str(folder / "state")] * durable
            cores = sorted(os.sched_getaffinity(0))[:workers]
            started = time.perf_counter()
            process = subprocess.Popen(["taskset", "-c", ",".join(map(str, cores)), *command])
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
            if status:
                sys.exit(f"failed: {' '.join(command)}")
            return Run(seconds, usage.ru_maxrss / 1024)

    def run(self, script: str, data: Path, workers: int = 2, durable: bool = False) -> Run:
        """The median time and memory. `data` is a folder of the sources' files."""
        names = [name for name in ("sales", "orders", "users", "flights") if f" {name} (" in script]
        runs = [self.once(script, {name: data / f"{name}.csv" for name in names}, workers, durable) for _ in range(self.runs)]
        return Run(*(statistics.median(column) for column in zip(*((r.seconds, r.megabytes) for r in runs))))


def table(*headings: str) -> None:
    print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def yardstick() -> dict[str, str]:
    return {path.stem: path.read_text() for path in sorted(QUERIES.glob("*.sql"))}


def scaling(bench: Bench, args: argparse.Namespace) -> None:
    table("Workload", "Two cores against one", "Time for ten times the records", "Memory for them")
    gains = []
    for name, script in yardstick().items():
        two, one, small = bench.run(script, args.data), bench.run(script, args.data, workers=1), bench.run(script, args.small)
        gains.append(one.seconds / two.seconds)
        row(name, f"{gains[-1]:.2f}", f"{two.seconds / small.seconds:.1f}", f"{two.megabytes / small.megabytes:.2f}")
    row("geometric mean", f"{statistics.geometric_mean(gains):.2f}", "", "")


def durability(bench: Bench, args: argparse.Namespace) -> None:
    table("Workload", "Without `--state`", "With it", "Ratio")
    ratios = []
    for name, script in yardstick().items():
        plain, durable = bench.run(script, args.data), bench.run(script, args.data, durable=True)
        ratios.append(durable.seconds / plain.seconds)
        row(name, f"{plain.seconds:.2f} s", f"{durable.seconds:.2f} s", f"{ratios[-1]:.2f}")
    row("geometric mean", "", "", f"{statistics.geometric_mean(ratios):.2f}")


def event_time(bench: Bench, args: argparse.Namespace) -> None:
    table("View", "Time", "Peak memory", "With a tenth of the records", "Ratio")
    for name, query in EVENT_TIME.items():
        script = f"{SALES} {USERS * ('users' in query)} CREATE TABLE result AS {query};"
        full, small = bench.run(script, args.data), bench.run(script, args.small)
        row(name, f"{full.seconds:.2f} s", f"{full.megabytes:.0f} MB", f"{small.megabytes:.0f} MB", f"{full.megabytes / small.megabytes:.2f}")


def flights(bench: Bench, args: argparse.Namespace) -> None:
    header, *records = args.flights.read_text().splitlines(keepends=True)
    with (bench.scratch / "flights.csv").open("w") as repeated:
        repeated.write(header)
        repeated.writelines(records[index % len(records)] for index in range(5_000_000))
    columns = ", ".join(f"{name} {kind}" for name, kind in FLIGHT_COLUMNS.items())
    db = duckdb.connect(config={"threads": 2})
    db.execute(f"CREATE VIEW flights AS FROM read_csv('{bench.scratch / 'flights.csv'}', nullstr='NA', types={FLIGHT_COLUMNS})")

    def final_answer(query: str) -> float:
        started = time.perf_counter()
        db.execute(query).fetchall()
        return time.perf_counter() - started

    table("Query", "millpond, every commit", "DuckDB, the last", "Ratio")
    for name, query in FLIGHT_QUERIES.items():
        ours = bench.run(f"CREATE STREAM flights ({columns}) WITH (NULL='NA'); CREATE TABLE result AS {query};", bench.scratch).seconds
        theirs = statistics.median(final_answer(query) for _ in range(bench.runs))
        row(name, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}")


PARTS: dict[str, Callable[[Bench, argparse.Namespace], None]] = {
    "scaling": scaling, "event-time": event_time, "flights": flights, "durability": durability,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--millpond", required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--small", type=Path)
    parser.add_argument("--flights", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    for part, option in (("scaling", "small"), ("event-time", "small"), ("flights", "flights")):
        if part in args.parts and not getattr(args, option):
            parser.error(f"{part} needs --{option}")
    with tempfile.TemporaryDirectory() as scratch:
        for part in args.parts:
            PARTS[part](Bench(args.millpond, Path(scratch), args.runs), args)


if __name__ == "__main__":
    main()
