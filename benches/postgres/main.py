"""Time the following of a PostgreSQL database against that database's own tools, and check the views against it.

It starts a server on loopback, with scripts/postgres.sh, and needs: pip install 'psycopg[binary]'
"""

import argparse
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from servers import Database, Follower, database, follower

ORDERS = """
CREATE TABLE orders (id bigint PRIMARY KEY, shop text, total numeric(10, 2), placed timestamptz, token uuid, note text);
INSERT INTO orders SELECT i, 'shop ' || i % 1000, i % 9973 / 100.0, '2024-01-01'::timestamptz + i * interval '1.5 s',
    gen_random_uuid(), md5(i::text) FROM generate_series(1, 3000000) i
"""
REVENUE = "SELECT shop, COUNT(*) AS n, SUM(total) AS total FROM orders GROUP BY shop"
BALANCES = """SELECT bid, accounts, bbalance FROM pgbench_branches
JOIN (SELECT bid, SUM(abalance) AS accounts FROM pgbench_accounts GROUP BY bid) AS sums USING (bid)"""
PGBENCH_TABLES = ["pgbench_accounts", "pgbench_branches", "pgbench_tellers", "pgbench_history"]
DURABLE = "`--follow --state`"
MODES = {"`--follow`": [], DURABLE: ["--state", "state"]}
LATENCY_COMMITS = 500


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def report(job: str, mode: str, pairs: list[tuple[float, float]]) -> None:
    """Each pair has the seconds of PostgreSQL's tool, and ours."""
    theirs = median(pair[0] for pair in pairs)
    ours = median(pair[1] for pair in pairs)
    share = median(pair[0] / pair[1] for pair in pairs)
    print(f"| {job} | {mode} | {theirs:.2f} s | {ours:.2f} s | {share:.2f} of its rate |", flush=True)


def pgbench(db: Database, *arguments: str) -> str:
    # It goes fastest when it does not wait for the disk.
    return db.tool("pgbench", *arguments, db.url + "?options=-csynchronous_commit%3Doff")


def fill_pgbench_tables(db: Database) -> None:
    pgbench(db, "--initialize", "--scale=10", "--quiet")
    db.client.execute("ALTER TABLE pgbench_history REPLICA IDENTITY FULL")


def snapshot(db: Database, millpond: Path, turns: int) -> None:
    db.client.execute(ORDERS)
    db.client.execute("VACUUM FREEZE orders")
    for mode, flags in MODES.items():
        pairs = []
        for _ in range(turns):
            theirs = seconds_of(lambda: db.tool("psql", "-c", "COPY orders TO STDOUT", "-o", "/dev/null", db.url))
            started = time.perf_counter()
            with follower(millpond, db, ["orders"], REVENUE, flags) as pond:
                pairs.append((theirs, time.perf_counter() - started))
                pond.check()
        report("a snapshot, against `COPY`", mode, pairs)


def live(db: Database, millpond: Path, turns: int) -> None:
    fill_pgbench_tables(db)
    for mode, flags in MODES.items():
        with follower(millpond, db, PGBENCH_TABLES, BALANCES, flags) as pond:
            rates = []
            waits = []
            for _ in range(turns):
                output = pgbench(db, "--no-vacuum", "--client=4", "--protocol=prepared", "--time=10")
                rates.append(float(output.split("tps = ")[1].split()[0]))
                # A commit that waits for the disk takes pgbench's last ones there.
                db.client.execute("UPDATE pgbench_tellers SET tbalance = 0 WHERE tid = 1")
                waits.append(seconds_of(pond.catch_up))
                pond.check()
        print(
            f"| pgbench | {mode} | {median(rates):.0f} a second | {median(waits) * 1000:.0f} ms behind at its end | |"
        )


def race(db: Database, pond: Follower, write: Callable[[], object]) -> tuple[float, float]:
    """Both take the changes that `write` makes while they are away, from slots that are alike."""
    publication = db.value("SELECT pubname FROM pg_publication")
    # A slot moves up to a checkpoint once that is acknowledged. Until then each reader decodes earlier changes again.
    start = db.value("SELECT pg_current_wal_lsn()")
    while not db.value(f"SELECT restart_lsn >= '{start}' FROM pg_replication_slots"):
        db.client.execute("CHECKPOINT")
        time.sleep(1)
    pond.process.send_signal(signal.SIGSTOP)
    db.client.execute("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_replication")
    db.client.execute("SELECT pg_copy_logical_replication_slot(slot_name, 'rival') FROM pg_replication_slots")
    write()
    db.client.execute("CHECKPOINT")
    arguments = ["--start", "--slot=rival", "--file=/dev/null", "--fsync-interval=0", "--option=proto_version=1"]
    arguments += [f"--option=publication_names={publication}", f"--endpos={db.value('SELECT pg_current_wal_lsn()')}"]
    theirs = seconds_of(lambda: db.tool("pg_recvlogical", *arguments, "--dbname", db.url))
    pond.process.send_signal(signal.SIGCONT)
    ours = seconds_of(pond.catch_up)
    pond.check()
    db.client.execute("SELECT pg_drop_replication_slot('rival')")
    return theirs, ours


def backlog(db: Database, millpond: Path, turns: int) -> None:
    fill_pgbench_tables(db)
    writes: dict[str, Callable[[], object]] = {
        "100,000 of pgbench's transactions": lambda: pgbench(
            db, "--no-vacuum", "--client=4", "--protocol=prepared", "--transactions=25000"
        ),
        "one update of 1,000,000 rows": lambda: db.client.execute(
            "UPDATE pgbench_accounts SET abalance = abalance + 1"
        ),
    }
    # With no state there is no slot to hold a backlog.
    with follower(millpond, db, PGBENCH_TABLES, BALANCES, MODES[DURABLE]) as pond:
        for job, write in writes.items():
            report(f"{job}, against `pg_recvlogical`", DURABLE, [race(db, pond, write) for _ in range(turns)])


def seconds_to_view(pond: Follower) -> list[float]:
    """From before each write is sent there until a push query has its effect, which includes the commit itself."""
    changes = pond.client.cursor().stream("SELECT accounts FROM result WHERE bid = 1 EMIT CHANGES")
    total = next(changes)[0]
    seconds = []
    for _ in range(LATENCY_COMMITS):
        time.sleep(0.01)
        started = time.perf_counter()
        pond.db.client.execute("UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = 1")
        rows = [next(changes), next(changes)]
        seconds.append(time.perf_counter() - started)
        total += 1
        if total not in (row[0] for row in rows):
            sys.exit(f"the view has {rows}, not {total}")
    return seconds


def latency(db: Database, millpond: Path, _turns: int) -> None:
    fill_pgbench_tables(db)
    for mode, flags in MODES.items():
        with follower(millpond, db, PGBENCH_TABLES, BALANCES, flags) as pond:
            seconds = sorted(seconds_to_view(pond))
        slow = seconds[len(seconds) * 99 // 100]
        print(f"| commit to view | {mode} | | {median(seconds) * 1000:.1f} ms | 99% within {slow * 1000:.1f} ms |")


PARTS = {part.__name__: part for part in (snapshot, live, backlog, latency)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("millpond", type=Path, help="a release build")
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}")
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args()
    for name in args.parts or PARTS:
        with database() as db:
            PARTS[name](db, args.millpond.resolve(), args.turns)


if __name__ == "__main__":
    main()
