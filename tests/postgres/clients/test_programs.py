"""Clients in other languages. Each runs against PostgreSQL itself too, and is built under target/."""

import os
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

HERE = Path(__file__).parent
BUILT = HERE.parents[2] / "target/clients"


def run(command, folder, **variables):
    environment = {**os.environ, "TZ": "America/St_Johns", **variables}
    finished = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def built(name, *command):
    folder = BUILT / name
    shutil.copytree(HERE / name, folder, dirs_exist_ok=True)
    run(command, folder)
    return folder


@pytest.fixture(scope="session")
def jdbc():
    return built("jdbc", "mvn", "--quiet", "--batch-mode", "dependency:copy-dependencies", "-DoutputDirectory=jars")


@pytest.fixture(scope="session")
def node():
    return built("node", "npm", "install", "--no-audit", "--no-fund")


@pytest.fixture(scope="session")
def pgx():
    return built("pgx", "go", "build", "-buildvcs=false", "-o", "check")


def test_psql(url):
    printed = run(["psql", "--no-psqlrc", "--quiet", "--file=psql.sql", url], HERE)
    # PostgreSQL shows a default with a cast, and millpond as it was written.
    assert printed.replace("'::text", "'") == (HERE / "psql.out").read_text()


def test_pgjdbc(url, jdbc):
    parts = urlsplit(url)
    address = (
        f"jdbc:postgresql://{parts.hostname}:{parts.port}{parts.path}?user={parts.username}&password={parts.password}"
    )
    run(["java", "-Dfile.encoding=UTF-8", "-cp", "jars/*", "Check.java", address], jdbc)


def test_node_postgres(url, node):
    secure = "?sslmode=no-verify" if urlsplit(url).password else ""
    run(["node", "check.js"], node, DATABASE_URL=url + secure)


def test_pgx(url, pgx):
    run(["./check"], pgx, DATABASE_URL=url)
