"""Live SQL views over data frames.

>>> import millpond
>>> db = millpond.connect()
>>> orders = db.table("orders", [{"id": 1, "shop": "north", "cents": 900}], key="id")
>>> revenue = db.view("revenue", "SELECT shop, SUM(cents) AS total FROM orders GROUP BY shop")
>>> commit = orders.upsert({"id": 2, "shop": "north", "cents": 300})
>>> revenue["north"]
{'shop': 'north', 'total': 1200}
"""

from millpond._commits import Commit, Problem
from millpond._database import Database, connect
from millpond._display import Plan
from millpond._errors import (
    ConflictError,
    DataError,
    Error,
    LimitError,
    ProblemWarning,
    SqlError,
    StorageError,
    UsageError,
)
from millpond._job import Settings
from millpond._native import VERSION as __version__
from millpond._relations import Relation, Stream, Table, View
from millpond._replays import Report, Study, run, study
from millpond._results import Changes, Result
from millpond._server import Server
from millpond._subscription import Subscription
from millpond._transaction import Transaction
from millpond._values import Interval

__all__ = [
    "Changes",
    "Commit",
    "ConflictError",
    "DataError",
    "Database",
    "Error",
    "Interval",
    "LimitError",
    "Plan",
    "Problem",
    "ProblemWarning",
    "Relation",
    "Report",
    "Result",
    "Server",
    "Settings",
    "SqlError",
    "StorageError",
    "Stream",
    "Study",
    "Subscription",
    "Table",
    "Transaction",
    "UsageError",
    "View",
    "__version__",
    "connect",
    "run",
    "study",
]
