"""Timing, checking and printing."""

import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

WORKERS = 2

Value = TypeVar("Value")


def timed(work: Callable[[], Value]) -> tuple[float, Value]:
    start = time.perf_counter()
    value = work()
    return time.perf_counter() - start, value


def median_ratio(above: Sequence[float], below: Sequence[float]) -> float:
    return statistics.median(one / other for one, other in zip(above, below, strict=True))


def check_equal(*answers: object) -> None:
    if any(answer != answers[0] for answer in answers):
        sys.exit("the answers differ")


def header(*names: str) -> None:
    row(*names)
    print("|---" * len(names) + "|")


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
