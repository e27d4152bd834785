"""Two workloads of the yardstick, against Pathway. Imports are not timed."""

import functools
import os
import statistics
import subprocess
import tempfile
from collections import deque
from collections.abc import Callable
from pathlib import Path

import polars
from measure import WORKERS, check_equal, header, median_ratio, row, timed

import millpond

HERE = Path(__file__).parent
QUERIES = HERE.parents[1] / "benches/yardstick/queries"
SOURCES = {"stream_sum": "sales", "table_sum": "orders"}
COMMIT_EVERY = 10_000

# The seconds, and the view's last rows.
Run = tuple[float, list[tuple[int, ...]]]


def summed(changes: Path, diff: str) -> list[tuple[int, ...]]:
    copies = polars.read_csv(changes).group_by("restaurant_id", "n", "total").agg(copies=polars.sum(diff))
    left = copies.filter(polars.col("copies") != 0)
    check_equal([1], left["copies"].unique().to_list())
    return sorted(left.drop("copies").rows())


def as_replay(workload: str, source: Path, changes: Path) -> Run:
    script = QUERIES / f"{workload}.sql"
    run = functools.partial(millpond.run, changes={"result": changes}, commit_every=COMMIT_EVERY, workers=WORKERS)
    seconds, _ = timed(lambda: run(script, {source.stem: source}))
    return seconds, summed(changes, "__diff")


def as_database(workload: str, fill: Callable[[millpond.Table | millpond.Stream], object]) -> Run:
    def work() -> polars.DataFrame:
        with millpond.connect(workers=WORKERS) as db:
            db.sql((QUERIES / f"{workload}.sql").read_text())
            relation = db[SOURCES[workload]]
            assert not isinstance(relation, millpond.View)
            fill(relation)
            return db.view("result").pl()

    seconds, result = timed(work)
    return seconds, sorted(result.rows())


def in_one_write(workload: str, source: Path) -> Run:
    return as_database(workload, lambda to: to.upsert(source) if isinstance(to, millpond.Table) else to.append(source))


def stepped(workload: str, source: Path) -> Run:
    return as_database(workload, lambda to: deque(to.replay(source, commit_every=COMMIT_EVERY), maxlen=0))


def in_pathway(python: str, threads: int, workload: str, source: Path, changes: Path) -> Run:
    command = [python, str(HERE / "in_pathway.py"), workload, str(source), str(changes)]
    printed = subprocess.check_output(command, env={**os.environ, "PATHWAY_THREADS": str(threads)})
    return float(printed), summed(changes, "diff")


def turn(python: str, workload: str, source: Path) -> list[float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        runs = [in_pathway(python, threads, workload, source, folder / f"{threads}.csv") for threads in (1, WORKERS)]
        runs.append(as_replay(workload, source, folder / "ours.csv"))
    runs += [in_one_write(workload, source), stepped(workload, source)]
    check_equal(*(answer for _, answer in runs))
    on_one, on_all, *ours = (seconds for seconds, _ in runs)
    return [min(on_one, on_all), *ours]


def compare(data: Path, python: str, turns: int) -> None:
    header("Workload", "Pathway", "`millpond.run`", "One write of the file", "Stepping with `replay`")
    for workload, source in SOURCES.items():
        theirs, *ours = zip(*(turn(python, workload, data / f"{source}.csv") for _ in range(turns)), strict=True)
        cells = [f"{statistics.median(times):.2f} s, {median_ratio(theirs, times):.1f} times" for times in ours]
        row(workload, f"{statistics.median(theirs):.1f} s", *cells)
