"""Loading a frame, against the quicker of Rust's two ways.

Each load has a process of its own, since a second one would find its memory mapped already.
"""

import multiprocessing
import statistics
import subprocess
import tempfile
from pathlib import Path

import polars
from measure import WORKERS, check_equal, header, median_ratio, row, timed

import millpond

COLUMNS = "order_id BIGINT, restaurant_id BIGINT, user_id BIGINT, amount BIGINT, ts BIGINT, shop VARCHAR"
CHECKSUM = "SELECT CAST(SUM(order_id + amount + LENGTH(shop)) AS BIGINT) FROM sales"
LIBRARIES = ["Polars", "pandas", "pyarrow"]


def from_rust(program: str, path: Path, way: str, key: list[str]) -> tuple[float, int]:
    create = f"CREATE TABLE sales ({COLUMNS}{''.join(f', PRIMARY KEY ({name})' for name in key)})"
    seconds, checksum = subprocess.check_output([program, way, path, str(WORKERS), create, CHECKSUM]).split()
    return float(seconds), int(checksum)


def from_python(library: str, path: Path, key: list[str]) -> tuple[float, int]:
    read = polars.read_parquet(path)
    frame = read if library == "Polars" else read.to_pandas() if library == "pandas" else read.to_arrow()
    with millpond.connect(workers=WORKERS) as db:
        seconds, _ = timed(lambda: db.table("sales", frame, key=key))
        return seconds, db.sql(CHECKSUM).scalar()


def turn(program: str, path: Path, key: list[str]) -> list[float]:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        loads = pool.starmap(from_python, [(library, path, key) for library in LIBRARIES], chunksize=1)
        pool.close()
        pool.join()
    in_rust = [from_rust(program, path, way, key) for way in ("insert", "load")]
    check_equal(*(checksum for _, checksum in in_rust + loads))
    return [seconds for seconds, _ in [min(in_rust), *loads]]


def compare(data: Path, program: str, turns: int) -> None:
    header("Into a table", "From Rust", *(f"From {library}, over that" for library in LIBRARIES))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sales.parquet"
        sales = polars.read_csv(data / "sales.csv")
        sales.with_columns(shop=polars.format("shop {}", "restaurant_id")).write_parquet(path)
        for name, key in [("with a key", ["order_id"]), ("with none", [])]:
            rust, *python = zip(*(turn(program, path, key) for _ in range(turns)), strict=True)
            row(name, f"{statistics.median(rust):.2f} s", *(f"{median_ratio(times, rust):.2f}" for times in python))
