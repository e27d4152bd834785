"""Signals, threads, forks and the command. Most run in a process of their own."""

import os
import pathlib
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import append, totals

import millpond

PRELUDE = """
import gc, itertools, os, signal, sys, threading, time
import millpond
db = millpond.connect(workers=2)
numbers = db.table("numbers", {"n": range(5000)}, key="n")
ENDLESS = "SELECT MAX(a.n + b.n + c.n + d.n) FROM numbers a, numbers b, numbers c, numbers d"
"""


def run(code, folder):
    script = PRELUDE + textwrap.dedent(code)
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, timeout=120, check=False)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    return done.stdout.decode().split()


@pytest.mark.parametrize(
    "work",
    [
        "db.sql(ENDLESS)",
        "db.view('made', ENDLESS)",
        "db.table('made', endless_frame())",
        "numbers.upsert(endless_frame())",
        "db.table('made', endless_file())",
        "list(numbers.changes())",
        "db.wait()",
        "millpond.run('SELECT COUNT(*) FROM t', {'t': endless_file()})",
    ],
)
def test_ctrl_c_stops_it_and_the_database_goes_on(work, tmp_path):
    # The timer is a thread, so it would never fire if the work kept the GIL.
    code = f"""
        import pyarrow
        def endless_frame():
            batch = pyarrow.record_batch({{"n": range(10_000, 10_100)}})
            slowly = (time.sleep(0.001) or batch for _ in itertools.count())
            return pyarrow.RecordBatchReader.from_batches(batch.schema, slowly)
        def endless_file():
            os.mkfifo("pipe.csv")
            open_for_ever = os.open("pipe.csv", os.O_RDWR)
            os.write(open_for_ever, b"n\\n1\\n2\\n3\\n")
            return "pipe.csv"
        threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {work}
        except KeyboardInterrupt:
            numbers.delete(0)
            print(len(numbers), *db)
    """
    assert run(code, tmp_path) == ["4999", "numbers"]


def test_a_signals_handler_may_close_the_database_during_a_query(tmp_path):
    code = """
        signal.signal(signal.SIGALRM, lambda *_: db.close())
        signal.alarm(1)
        try:
            db.sql(ENDLESS)
        except millpond.Error as error:
            print(error.kind)
    """
    assert run(code, tmp_path) == ["Cancelled"]


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
@pytest.mark.parametrize("end", ["db.close()", "del db, numbers, followed, server, pushed; gc.collect()"])
def test_its_threads_end(end, tmp_path):
    (tmp_path / "followed.csv").write_text("n\n1\n")
    code = f"""
        followed = db.table("followed", "followed.csv", key="n", follow=True)
        followed.sink("sqlite:sink.db")
        server = db.serve("127.0.0.1:0")
        pushed = db.subscribe("SELECT COUNT(*) FROM numbers EMIT CHANGES")
        {end}
        while len(os.listdir("/proc/self/task")) > 1:
            time.sleep(0.01)
        print("alone")
    """
    assert run(code, tmp_path) == ["alone"]


def test_a_handle_keeps_its_database_open(tmp_path):
    assert run("del db; gc.collect(); print(len(numbers))", tmp_path) == ["5000"]


def test_a_forks_child_gets_errors_and_can_connect_anew(tmp_path):
    code = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        changes = numbers.changes()
        result = db.sql("SELECT 1")
        if os.fork() == 0:
            for use in (lambda: numbers[1], lambda: numbers.delete(1), lambda: next(changes), lambda: list(result)):
                try:
                    use()
                except millpond.UsageError as error:
                    print("fork" in str(error))
            print(millpond.connect().sql("SELECT 7").scalar())
            sys.exit()
        print(os.wait()[1], len(numbers))
    """
    assert run(code, tmp_path) == ["True"] * 4 + ["7", "0", "5000"]


def test_threads_write_and_read_at_once(orders, revenue):
    def work(number):
        orders.upsert((100 + number, "east", 1))
        assert orders[100 + number]["cents"] == 1
        assert revenue.pl().height == 3

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(400)))
    assert totals(revenue)["east"] == 400


def test_a_closed_database_refuses_use_but_its_results_stay(db, orders):
    result = db.sql("SELECT * FROM orders")
    db.close()
    with pytest.raises(millpond.UsageError, match="closed"):
        orders.delete(1)
    assert result.pl().height == 3


def test_the_command_comes_with_the_package(tmp_path):
    command = pathlib.Path(sys.executable).with_name("millpond")
    path = tmp_path / "t.csv"
    path.write_text("n\n1\n2\n")
    query = f"SELECT SUM(n) AS total FROM '{path}'"
    assert subprocess.check_output([command, "run", "--format", "csv", "-c", query]) == b"total\n3\n"
    assert subprocess.run([command, "run", "--no-such-flag"], capture_output=True, check=False).returncode == 2

    with subprocess.Popen([command, "run", "--follow", "--format", "csv", "-c", query], stdout=subprocess.PIPE) as live:
        append(path, "4\n")
        next(line for line in live.stdout if line.startswith(b"7,"))
        os.kill(live.pid, signal.SIGINT)
        assert live.wait(60) == 0
