"""Runs of the command with and without a limit on memory, side by side."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

MEGABYTE = 1_000_000
CAP_OVER_LIMIT = 1.25
HEADER = (
    "| Job | No limit | Limit | With it | Ratio | On disk | Read |\n|---|---|---|---|---|---|---|"
)


@dataclass
class Bench:
    millpond: Path
    data: Path
    turns: int
    cgroup: Path | None
    names: list[str]

    def wants(self, name: str) -> bool:
        return not self.names or any(part in name for part in self.names)


@dataclass
class Run:
    seconds: float
    megabytes: float
    stats: dict[str, float]
    digest: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


def capped(cgroup: Path, megabytes: float) -> list[str]:
    """The start of a command that runs in the cgroup, whose cap counts the page cache too."""
    setting = "memory.max" if (cgroup / "memory.max").exists() else "memory.limit_in_bytes"
    (cgroup / setting).write_text(str(int(megabytes * MEGABYTE)))
    return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(cgroup / "cgroup.procs")]


def run(bench: Bench, arguments: list[str], limit: int | None = None) -> Run:
    """Outputs must have relative paths. They are written to a new folder, which the digest is of."""
    command = [str(bench.millpond), *arguments]
    if limit:
        command += ["--memory-limit", f"{limit}MB"]
        if bench.cgroup:
            command = capped(bench.cgroup, CAP_OVER_LIMIT * limit) + command
    with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as stats:
        if arguments[0] == "run":
            command += ["--stats", stats.name]
        started = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL).pid, 0)
        seconds = time.perf_counter() - started
        if status:
            sys.exit(f"failed with status {status}: {' '.join(command)}")
        figures = json.loads(Path(stats.name).read_text() or "{}")
        return Run(seconds, usage.ru_maxrss * 1024 / MEGABYTE, figures, digest_of(Path(folder)))


def digest_of(folder: Path) -> str:
    digests = []
    for path in sorted(folder.iterdir()):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    if not digests:
        sys.exit("a run wrote nothing")
    return " ".join(digests)


def compare(bench: Bench, name: str, arguments: list[str], limit: int) -> float:
    """Prints a row under `HEADER`, of the turn with the median ratio, and gives the seconds with the limit."""
    turns = [(run(bench, arguments), run(bench, arguments, limit)) for _ in range(bench.turns)]
    if any(free.digest != limited.digest for free, limited in turns):
        sys.exit(f"{name} writes other bytes under a limit")
    ratio = median(limited.seconds / free.seconds for free, limited in turns)
    free, limited = min(turns, key=lambda turn: abs(turn[1].seconds / turn[0].seconds - ratio))
    limited.megabytes = max(turn[1].megabytes for turn in turns)
    traffic = [limited.stats.get(figure) for figure in ("disk_bytes", "disk_read_bytes")]
    cells = " | ".join("" if figure is None else f"{figure / MEGABYTE:,.0f} MB" for figure in traffic)
    print(f"| {name} | {free} | {limit} MB | {limited} | {ratio:.1f} | {cells} |", flush=True)
    return limited.seconds
