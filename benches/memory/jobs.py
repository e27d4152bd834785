"""Each kind of state, far larger than the limit."""

import json
import subprocess
import sys
from collections.abc import Container
from pathlib import Path
from statistics import median

from runs import HEADER, Bench, compare, run

LIMIT = 256
ROWS = 4_000_000
YARDSTICK = Path(__file__).parents[1] / "yardstick"
YARDSTICK_RECORDS = 20_000_000

COLUMNS = "g BIGINT, other BIGINT, v BIGINT, s VARCHAR, ts BIGINT"
TABLE = f"CREATE TABLE t (id BIGINT PRIMARY KEY, {COLUMNS});"
STREAM = f"CREATE STREAM t (id BIGINT, {COLUMNS}) WITH (TIMESTAMP='ts');"
TOTAL = "SELECT COUNT(*) AS n, SUM(x) AS total FROM"
LONG = "GRACE PERIOD 1 DAY"

# `g` is one of a million groups, `other` is another row's `id`, and `v` and `s` seldom come again.
VIEWS = {
    "text keys": (
        f"CREATE TABLE t (id BIGINT, {COLUMNS}, PRIMARY KEY (s));",
        "SELECT COUNT(*) AS n, SUM(v) AS total FROM t",
    ),
    "groups": (STREAM, f"{TOTAL} (SELECT s, SUM(v) AS x FROM t GROUP BY s)"),
    "DISTINCT": (TABLE, f"{TOTAL} (SELECT LENGTH(s) AS x FROM (SELECT DISTINCT s FROM t))"),
    "one group: MEDIAN, MAX": (TABLE, "SELECT MEDIAN(v) AS middle, MAX(s) AS most FROM t"),
    "top-N by group": (
        TABLE,
        f"{TOTAL} (SELECT v AS x FROM t QUALIFY ROW_NUMBER() OVER (PARTITION BY g ORDER BY s) <= 2)",
    ),
    "one group: top-N": (TABLE, "SELECT id, s FROM t ORDER BY s LIMIT 10"),
    "window function": (TABLE, f"{TOTAL} (SELECT v - LAG(v) OVER (PARTITION BY g ORDER BY s) AS x FROM t)"),
    "one group: window function": (TABLE, f"{TOTAL} (SELECT v - LAG(v) OVER (ORDER BY id) AS x FROM t)"),
    "join on text": (TABLE, f"{TOTAL} (SELECT a.v + b.g AS x FROM t a JOIN t b ON a.s = b.s)"),
    "join on one key": (TABLE, f"{TOTAL} (SELECT LENGTH(a.s || b.s) AS x FROM t a JOIN t b ON a.v / 2000000000 = b.id)"),
    "join with a condition": (
        TABLE,
        f"{TOTAL} (SELECT v AS x FROM t a WHERE NOT EXISTS (SELECT 1 FROM t b WHERE b.g = a.g AND b.s > a.s))",
    ),
    "as-of join": (TABLE, f"{TOTAL} (SELECT b.v AS x FROM t a ASOF JOIN t b ON a.g = b.g AND a.v > b.v)"),
    "fixed windows": (
        STREAM,
        f"{TOTAL} (SELECT s, SUM(v) AS x FROM t WINDOW TUMBLING (SIZE 10 MINUTES, {LONG}) GROUP BY s)",
    ),
    "sessions": (STREAM, f"{TOTAL} (SELECT g, SUM(v) AS x FROM t WINDOW SESSION (1 MINUTE, {LONG}) GROUP BY g)"),
    "interval join": (STREAM, f"{TOTAL} (SELECT b.v AS x FROM t a JOIN t b WITHIN 1 DAY {LONG} ON a.other = b.id)"),
}


def write_rows(path: Path) -> None:
    """A fifth of the records replace earlier rows."""
    query = f"""SELECT CASE WHEN i % 5 = 4 THEN hash(i, 0) % i ELSE i END::BIGINT AS id, hash(i, 1) % 1000000 AS g,
        hash(i, 2) % {ROWS} AS other, hash(i, 3) % 1000000000 AS v, md5(i::VARCHAR) || md5((-i)::VARCHAR) AS s, i AS ts
        FROM range({ROWS}) t(i) ORDER BY i"""
    # In another process, since a child's peak memory starts at its parent's.
    program = "import duckdb, sys; duckdb.sql(sys.argv[1]).write_csv(sys.argv[2])"
    subprocess.run([sys.executable, "-c", program, query, path], check=True, stdout=subprocess.DEVNULL)


def script_file(bench: Bench, text: str) -> str:
    path = bench.data / "script.sql"
    path.write_text(text)
    return str(path)


def yardstick(bench: Bench) -> None:
    if not (bench.data / "users.csv").exists():
        subprocess.run([sys.executable, YARDSTICK / "generate.py", bench.data, str(YARDSTICK_RECORDS)], check=True)
    print(HEADER)
    for name in filter(bench.wants, ["table_sum", "table_max", "table_join"]):
        arguments = ["run", str(YARDSTICK / "queries" / f"{name}.sql"), "--commit-every", "10000"]
        for source in ["orders", "users"] if name == "table_join" else ["orders"]:
            arguments += ["--input", f"{source}={bench.data / source}.csv"]
        compare(bench, name, [*arguments, "--changes", "result=changes.csv"], LIMIT)


def operators(bench: Bench) -> None:
    rows = bench.data / "rows.csv"
    if not rows.exists():
        write_rows(rows)
    print(HEADER)
    for name, (source, query) in VIEWS.items():
        if bench.wants(name):
            script = script_file(bench, f"{source} CREATE TABLE result AS {query};")
            flags = ["--input", f"t={rows}", "--changes", "result=changes.csv", "--commit-every", "10000"]
            compare(bench, name, ["run", script, *flags], LIMIT)

    whole_tables = {
        "sorted --output": (TABLE, ["--output", "t=rows.csv"]),
        "one commit": (TABLE, ["--changes", "t=changes.csv", "--commit-every", str(ROWS)]),
        "--upserts of one commit": (TABLE, ["--upserts", "t=upserts.csv", "--commit-every", str(ROWS * 3 // 4)]),
        "readers' table": (f"{TABLE} SELECT * FROM t WHERE id = -1;", ["--changes", "t=changes.csv"]),
    }
    for name, (text, flags) in whole_tables.items():
        if bench.wants(name):
            compare(bench, name, ["run", script_file(bench, text), "--input", f"t={rows}", *flags], LIMIT)

    if bench.wants("compact"):
        compare(bench, "compact", ["compact", str(rows), "--key", "id", "--output", "rows.csv"], LIMIT)
    if bench.wants("diff"):
        compare(bench, "diff", ["diff", str(rows), str(rows), "--key", "s", "--output", "changes.csv"], LIMIT)


def tpch(bench: Bench) -> None:
    """The workload is that of `cargo bench --bench tpch -- replay`, which checks its answers against DuckDB's."""
    path = bench.data / "workload.json"
    if not path.exists():
        path.write_bytes(subprocess.check_output(["cargo", "bench", "--bench", "tpch", "--", "workload"]))
    workload = json.loads(path.read_text())

    def replay(numbers: Container[int], scale: int) -> list[str]:
        folder = bench.data / f"tpch-{scale}"
        if not folder.exists():
            subprocess.run(["tpchgen-cli", "parquet", "-s", str(scale), "--quiet", "--output-dir", folder], check=True)
        queries = [query for query in workload["queries"] if query["number"] in numbers]
        sources = [
            f"CREATE TABLE {table} (PRIMARY KEY ({key})) WITH (PATH='{folder / table}.parquet');"
            for table, key in workload["keys"]
            if any(table in query["tables"] for query in queries)
        ]
        script = script_file(bench, "\n".join(sources + [query["view"] for query in queries]))
        outputs = [f"--changes=q{query['number']}=q{query['number']}.csv" for query in queries]
        return ["run", script, "--commit-every", "10000", *outputs]

    print(HEADER)
    if bench.wants("together"):
        compare(bench, "TPC-H, all together", replay(range(1, 23), 1), 500)
    growths = []
    for number in (number for number in (3, 9, 18) if bench.wants(f"q{number}")):
        small = median(run(bench, replay([number], 1)).seconds for _ in range(3))
        large = compare(bench, f"TPC-H {number}, scale 10", replay([number], 10), 1000)
        growths.append(f"{number}: {large / small:.0f}")
    print(f"\nTimes as long as at scale 1: {', '.join(growths)}")
