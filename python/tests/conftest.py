import pathlib
import time

import pytest

import millpond

ROOT = pathlib.Path(__file__).resolve().parents[2]

ORDERS = [
    {"id": 1, "shop": "north", "cents": 900},
    {"id": 2, "shop": "north", "cents": 300},
    {"id": 3, "shop": "south", "cents": 450},
]
REVENUE = "SELECT shop, SUM(cents) AS total FROM orders GROUP BY shop"


@pytest.fixture
def db():
    with millpond.connect(workers=2) as db:
        yield db


@pytest.fixture
def orders(db):
    return db.table("orders", ORDERS, key="id")


@pytest.fixture
def revenue(db, orders):
    return db.view("revenue", REVENUE)


def totals(view):
    return {row["shop"]: row["total"] for row in view}


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def append(path, text):
    with path.open("a") as file:
        file.write(text)
