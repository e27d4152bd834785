"""A PostgreSQL server of these tests' own, which they may crash, and the real binary."""

import itertools
import os
import re
import signal
import subprocess
import time
import urllib.request
from pathlib import Path

import psycopg
import pytest

ROOT = Path(__file__).parents[2]
BINARY = os.environ.get("MILLPOND", str(ROOT / "target/debug/millpond"))
PORT = "15433"
NUMBERS = itertools.count()


def control(command):
    environment = {**os.environ, "MILLPOND_POSTGRES_PORT": PORT}
    script = [ROOT / "scripts/postgres.sh", command]
    return subprocess.run(script, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return outcome


class Endpoint:
    """Something that speaks PostgreSQL's protocol."""

    url = None

    def connect(self, **options):
        return psycopg.connect(self.url, autocommit=True, **options)

    def run(self, sql, parameters=None):
        with self.connect() as connection:
            cursor = connection.execute(sql, parameters)
            return cursor.fetchall() if cursor.description else None

    def value(self, sql, parameters=None):
        return self.run(sql, parameters)[0][0]


class Database(Endpoint):
    def __init__(self, url):
        self.url = url
        self.name = url.rsplit("/", 1)[1]

    def slots(self):
        return [
            name for (name,) in self.run("SELECT slot_name FROM pg_replication_slots WHERE database = %s", [self.name])
        ]

    def publications(self):
        return [name for (name,) in self.run("SELECT pubname FROM pg_publication")]

    def url_of(self, role):
        return self.url.replace("//millpond:", f"//{role}:")


class Millpond(Endpoint):
    """A folder with a script, and a server that may be running in it."""

    def __init__(self, folder):
        self.folder = folder
        self.process = None

    def write(self, script):
        (self.folder / "script.sql").write_text(script)

    def command(self, *arguments):
        return subprocess.run(
            [BINARY, *arguments], cwd=self.folder, capture_output=True, text=True, timeout=120, check=False
        )

    def serve(self, script, *flags, wait=True):
        self.write(script)
        arguments = [
            BINARY,
            "serve",
            "script.sql",
            "--workers=2",
            "--listen=127.0.0.1:0",
            "--metrics=127.0.0.1:0",
            *flags,
        ]
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(arguments, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=log)
        if wait:
            address = self.says(r"listening on (.+)\n")[1]
            self.url = f"postgres://tester@{address}/pond"

    def follow(self, database, script, *flags):
        self.serve(script, "--postgres", database.url, "--follow", *flags)

    def log(self):
        return (self.folder / "log").read_text()

    def says(self, pattern):
        def found():
            has_ended = self.process.poll() is not None
            match = re.search(pattern, self.log())
            assert match or not has_ended, self.log()
            return match

        return eventually(found)

    def metric(self, name):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            self.says(r"metrics on (.+)")[1]
        ) as response:
            return float(re.search(rf"^millpond_{name} (.+)", response.read().decode(), re.MULTILINE)[1])

    def current(self, sql):
        """The answer, once it has all that the database has committed."""
        with self.connect() as connection:
            connection.execute("SET statement_timeout = '60s'")
            connection.execute("WAIT FOR POSTGRES")
            return connection.execute(sql).fetchall()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)


@pytest.fixture(scope="session")
def cluster():
    control("start")
    yield Database(control("url"))
    control("stop")


@pytest.fixture
def database(cluster):
    name = f"test_{next(NUMBERS)}"
    cluster.run(f"CREATE DATABASE {name}")
    yield Database(f"{cluster.url.rsplit('/', 1)[0]}/{name}")
    cluster.run(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE NOT active AND NOT temporary"
    )


@pytest.fixture
def pond(tmp_path):
    millpond = Millpond(tmp_path)
    yield millpond
    millpond.kill()


@pytest.fixture(params=["postgres", "millpond"])
def url(request):
    """That of either kind of server, with the tables that the clients' tests use."""
    if request.param == "postgres":
        server = request.getfixturevalue("database")
    else:
        server = request.getfixturevalue("pond")
        server.serve("")
    server.run((ROOT / "tests/postgres/clients/kinds.sql").read_text())
    return server.url
