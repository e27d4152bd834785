"""A server with a gigabyte of durable state: commits while checkpoints are taken, large statements, and restarts."""

import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import psycopg
from runs import CAP_OVER_LIMIT, MEGABYTE, Bench, capped

ROWS = 5_000_000
ROW_BYTES = 200
COMMIT_ROWS = 1000
SCRIPT = """CREATE TABLE t (id BIGINT PRIMARY KEY, g BIGINT, v BIGINT, s VARCHAR);
CREATE TABLE totals AS SELECT g, COUNT(*) AS n, SUM(v) AS total FROM t GROUP BY g;"""
LARGE_STATEMENTS = {
    "a new view": "CREATE TABLE latest AS SELECT s, MAX(id) AS id FROM t WHERE id % 4 = 0 GROUP BY s",
    "a query that sorts half the table": "SELECT s FROM t WHERE id % 2 = 0 ORDER BY s DESC",
    "an UPDATE of 100,000 rows": "UPDATE t SET s = s || '.' WHERE id % 50 = 1",
    "ALTER TABLE": "ALTER TABLE t ADD COLUMN more INT",
}

Client = psycopg.Connection[tuple[int, ...]]


@contextmanager
def server(bench: Bench, folder: Path, limit: int | None, stop: signal.Signals) -> Iterator[tuple[Client, int]]:
    """Gives a client, and the server's process id."""
    command = [str(bench.millpond), "serve", "script.sql", "--state", "state", "--listen", "127.0.0.1:0"]
    if limit:
        command += ["--memory-limit", f"{limit}MB"]
        if bench.cgroup:
            command = capped(bench.cgroup, CAP_OVER_LIMIT * limit) + command
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            line = process.stderr.readline()
            if "listening on" not in line:
                sys.exit(line)
            with Client.connect(host="127.0.0.1", port=line.rsplit(":")[-1].strip(), autocommit=True) as client:
                yield client, process.pid
        finally:
            process.send_signal(stop)


def peak_megabytes(process: int) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / MEGABYTE


def write_all(client: Client, value: int) -> list[float]:
    """Gives every row this `v`, and returns the seconds of each commit."""
    seconds = []
    for first in range(0, ROWS, COMMIT_ROWS):
        rows = "".join(f"{id}\t{id % 1000}\t{value}\t{id:0{ROW_BYTES}}\n" for id in range(first, first + COMMIT_ROWS))
        started = time.perf_counter()
        with client.cursor().copy("COPY t FROM STDIN") as copy:
            copy.write(rows)
        seconds.append(time.perf_counter() - started)
    return seconds


def expect(client: Client, query: str, value: int) -> None:
    if (row := client.execute(query).fetchone()) != (value,):
        sys.exit(f"{query} gives {row}, not {value}")


def restart(bench: Bench, folder: Path, limit: int | None, stop: signal.Signals, after: str) -> None:
    started = time.perf_counter()
    with server(bench, folder, limit, stop) as (client, process):
        expect(client, f"SELECT v FROM t WHERE id = {ROWS // 3}", 2)
        expect(client, "SELECT total FROM totals WHERE g = 7", 2 * ROWS // 1000)
        answered = time.perf_counter() - started
        client.execute("INSERT INTO t VALUES (-1, -1, 0, '', NULL)")
        written = time.perf_counter() - started
        print(f"| restart after {after}: first query, first write | {answered:.2f} s, {written:.1f} s", end="")
        print(f" | {peak_megabytes(process):.0f} MB |", flush=True)


def measure(bench: Bench, limit: int | None) -> None:
    print(f"\n| With a limit of {f'{limit} MB' if limit else 'none'} | Time | Peak memory |\n|---|---|---|")
    with tempfile.TemporaryDirectory(dir=bench.data) as name:
        folder = Path(name)
        (folder / "script.sql").write_text(SCRIPT)
        with server(bench, folder, limit, signal.SIGKILL) as (client, process):
            write_all(client, 1)
            # This takes dozens of checkpoints. Its first commit is left out, because that builds the table's index.
            seconds = sorted(write_all(client, 2)[1:])
            figures = [median(seconds), seconds[len(seconds) * 99 // 100], seconds[-1]]
            milliseconds = ", ".join(f"{figure * 1000:.0f}" for figure in figures)
            print(f"| commits: median, 99%, slowest | {milliseconds} ms | {peak_megabytes(process):.0f} MB |")

            for job, statement in LARGE_STATEMENTS.items():
                started = time.perf_counter()
                client.execute(statement)
                seconds_taken = time.perf_counter() - started
                print(f"| {job} | {seconds_taken:.1f} s | {peak_megabytes(process):.0f} MB |", flush=True)
            expect(client, "SELECT COUNT(*) FROM latest", ROWS // 4)
        restart(bench, folder, limit, signal.SIGTERM, "a kill")
        restart(bench, folder, limit, signal.SIGKILL, "a stop")


def serving(bench: Bench) -> None:
    for name, limit in {"unlimited": None, "256": 256}.items():
        if bench.wants(name):
            measure(bench, limit)
