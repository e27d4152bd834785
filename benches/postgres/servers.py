"""The database, and a millpond that follows it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg

CONTROL = Path(__file__).parents[2] / "scripts/postgres.sh"
# Debian keeps some of the programs off the path.
PATH = os.pathsep.join([os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))])

Client = psycopg.Connection[tuple[Any, ...]]


@dataclass
class Database:
    url: str
    client: Client

    def value(self, query: str) -> object:
        return self.client.execute(query).fetchall()[0][0]

    def tool(self, *command: str) -> str:
        done = subprocess.run(command, env={**os.environ, "PATH": PATH}, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stderr)
        return done.stdout


@dataclass
class Follower:
    """Its view `result` has the query."""

    db: Database
    query: str
    process: subprocess.Popen[str]
    client: Client

    def catch_up(self) -> None:
        self.client.execute("WAIT FOR POSTGRES")

    def check(self) -> None:
        if sorted(self.client.execute("SELECT * FROM result")) != sorted(self.db.client.execute(self.query)):
            sys.exit("the view differs from the database's answer")


@contextmanager
def database() -> Iterator[Database]:
    subprocess.run([CONTROL, "start"], check=True)
    try:
        url = subprocess.check_output([CONTROL, "url"], text=True).strip()
        with Client.connect(url, autocommit=True) as client:
            yield Database(url, client)
    finally:
        subprocess.run([CONTROL, "stop"], check=True)


@contextmanager
def follower(millpond: Path, db: Database, tables: list[str], query: str, flags: list[str]) -> Iterator[Follower]:
    """It has taken its snapshot."""
    script = [f"CREATE TABLE {table} WITH (POSTGRES_TABLE='{table}');" for table in tables]
    script.append(f"CREATE TABLE result AS {query};")
    command = [str(millpond), "serve", "script.sql", "--postgres", db.url, "--follow", "--listen=127.0.0.1:0", *flags]
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "script.sql").write_text("\n".join(script))
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
            try:
                with Client.connect(host="127.0.0.1", port=port_of(process), autocommit=True) as client:
                    pond = Follower(db, query, process, client)
                    pond.catch_up()
                    yield pond
            finally:
                process.kill()
        subprocess.run([millpond, "detach", "--postgres", db.url, *flags], cwd=folder, capture_output=True, check=True)


def port_of(process: subprocess.Popen[str]) -> str:
    said = ""
    for line in process.stderr or []:
        if "listening on" in line:
            return line.rsplit(":")[-1].strip()
        said += line
    sys.exit(said)
