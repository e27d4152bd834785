//! State that is larger than the limit on memory.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use millpond::{Engine, EngineBuilder, ErrorKind, Outcome, Rows, Sink, SinkCommit, Upsert};

use super::{Folder, lines, next_changes, select, subscription};

const SCRIPT: &str = "
    CREATE TABLE t (id BIGINT PRIMARY KEY, g BIGINT, s VARCHAR);
    CREATE INDEX by_group ON t (g);
    CREATE TABLE most AS SELECT g, MAX(s) AS s, COUNT(DISTINCT s) AS n FROM t GROUP BY g;
    CREATE TABLE pairs AS SELECT COUNT(*) AS n, SUM(b.g) AS total FROM t a JOIN t b ON a.g = b.id;
";

fn limited() -> EngineBuilder {
    Engine::builder().workers(2).memory_limit(2 << 20)
}

fn write(engine: &mut Engine, ids: Range<i64>, turn: i64) {
    for first in ids.clone().step_by(5000) {
        let rows =
            (first..ids.end.min(first + 5000)).map(|id| (id, (id + turn) % 700, format!("{:0100}", id * 7 + turn)));
        engine.insert_all("t", rows).unwrap();
        engine.commit().unwrap();
    }
}

fn loaded(settings: EngineBuilder) -> Engine {
    let mut engine = settings.build().unwrap();
    engine.execute(SCRIPT).unwrap();
    write(&mut engine, 0..20_000, 0);
    engine
}

#[test]
fn queries_writes_and_new_views_give_what_they_do_with_no_limit() {
    let answers = |mut engine: Engine| {
        write(&mut engine, 15_000..25_000, 1);
        let statements = "DELETE FROM t WHERE id % 3 = 0; UPDATE t SET g = 1 WHERE id < 50;
                          CREATE TABLE later AS SELECT s, MIN(id) AS id FROM t GROUP BY s;";
        engine.execute(statements).unwrap();
        let queries = [
            "SELECT * FROM most",
            "SELECT * FROM pairs",
            "SELECT * FROM later",
            "SELECT id FROM t WHERE g = 1 ORDER BY id",
            "SELECT * FROM t WHERE id BETWEEN 14990 AND 15010 ORDER BY id DESC",
        ];
        (queries.map(|query| select(&mut engine, query)), engine.stats())
    };
    let (expected, free) = answers(loaded(Engine::builder().workers(2)));
    let (found, spilled) = answers(loaded(limited()));

    assert!(found == expected && expected.iter().all(|rows| !rows.is_empty()));
    assert_eq!((free.disk_bytes, free.disk_reads), (0, 0));
    assert!(spilled.disk_reads > 0 && spilled.disk_read_bytes > 0);
    assert!(
        spilled.memory_bytes < spilled.memory_limit && spilled.disk_bytes > 4 * spilled.memory_limit,
        "{spilled:?}"
    );
}

#[test]
fn explain_analyze_shows_what_is_on_disk() {
    let Outcome::Rows(rows) = loaded(limited()).execute("EXPLAIN ANALYZE most").unwrap().remove(0) else { panic!() };
    let plan = lines(&rows).join("\n");
    assert!(plan.contains("on disk"), "{plan}");
}

#[test]
fn the_disk_holds_little_that_is_dead() {
    let mut engine = loaded(limited());
    let live = engine.stats().disk_bytes;
    for turn in 1..6 {
        write(&mut engine, 0..20_000, turn);
        assert!(engine.stats().disk_bytes < live * 5 / 2, "{} against {live}", engine.stats().disk_bytes);
    }
    engine.execute("DROP TABLE most; DROP TABLE pairs; DROP TABLE t;").unwrap();
    engine.execute("CREATE TABLE other (id INT); INSERT INTO other VALUES (1);").unwrap();
    engine.commit().unwrap();
    assert!(engine.stats().disk_bytes < live / 100);
}

#[test]
fn the_limit_on_state_counts_what_is_on_disk() {
    let mut engine = limited().max_state(8 << 20).build().unwrap();
    engine.execute("CREATE TABLE t (id BIGINT PRIMARY KEY, s VARCHAR);").unwrap();
    let mut insert = |batch: i64| {
        engine.insert_all("t", (batch * 1000..(batch + 1) * 1000).map(|id| (id, format!("{id:01000}"))))?;
        engine.commit().map(drop)
    };
    assert_eq!((0..10).try_for_each(&mut insert).unwrap_err().kind(), ErrorKind::Limit);
}

#[cfg(target_os = "linux")]
#[test]
fn spill_files_have_no_name_are_private_and_go_with_the_engine() {
    use std::os::unix::fs::PermissionsExt;

    let folder = Folder::with(&[]);
    let spill = folder.path("spill");
    let open_files = || {
        let descriptors = std::fs::read_dir("/proc/self/fd").unwrap().flatten().map(|entry| entry.path());
        descriptors.filter(|path| path.read_link().is_ok_and(|target| target.starts_with(&spill))).collect::<Vec<_>>()
    };
    let engine = loaded(limited().temp_dir(&spill));

    let modes: Vec<u32> =
        open_files().iter().flat_map(std::fs::metadata).map(|file| file.permissions().mode() & 0o777).collect();
    assert!(!modes.is_empty() && modes.iter().all(|mode| *mode == 0o600), "{modes:?}");
    assert_eq!(std::fs::read_dir(&spill).unwrap().count(), 0);
    drop(engine);
    assert_eq!(open_files().len(), 0);
}

#[test]
fn a_folder_that_cannot_be_used_is_refused_at_the_start() {
    let folder = Folder::with(&[("file", "")]);
    let error = limited().temp_dir(folder.path("file")).build().unwrap_err();
    assert!(error.kind() == ErrorKind::Io && error.message().contains("temporary files"), "{error}");
}

#[test]
fn a_recursion_that_is_too_large_fails_alone() {
    let mut engine = limited().build().unwrap();
    let script = "CREATE TABLE t (id BIGINT PRIMARY KEY, s VARCHAR);
        CREATE TABLE total AS SELECT COUNT(*) AS n FROM t;
        CREATE TABLE reach AS WITH RECURSIVE r (id, s) AS (
            SELECT id, s FROM t UNION SELECT t.id, r.s FROM r JOIN t ON t.id = r.id + 1000000
        ) SELECT COUNT(*) AS n FROM r;";
    engine.execute(script).unwrap();
    for batch in 0..10 {
        engine.insert_all("t", (batch * 200..(batch + 1) * 200).map(|id| (id, format!("{id:020000}")))).unwrap();
        engine.commit().unwrap();
    }

    let error = engine.query("SELECT * FROM reach", ()).unwrap_err();
    assert!(error.kind() == ErrorKind::Limit && error.message().contains("cannot spill"), "{error}");
    assert_eq!(select(&mut engine, "SELECT * FROM total"), ["2000"]);
}

#[test]
fn large_results_of_queries_and_subscriptions_are_those_of_no_limit() {
    let answers = |mut engine: Engine| {
        let mut changes = engine.subscribe("t").unwrap();
        let mut pushed = subscription(&mut engine, "SELECT s, g FROM t EMIT CHANGES");
        engine.execute("UPDATE t SET s = s || 'x'").unwrap();
        let queries = [
            "SELECT s, g FROM t WHERE id % 7 > 0",
            "SELECT s FROM t ORDER BY g DESC, id LIMIT 15000 OFFSET 100",
            "SELECT a.s, b.s FROM t a JOIN t b ON a.g = b.id ORDER BY 2, 1",
        ];
        let results = queries.map(|query| engine.query(query, ()).unwrap());
        let commits = [0, 1].map(|_| [next_changes(&mut changes), next_changes(&mut pushed)]);
        (results.each_ref().map(lines), commits, results.iter().map(Rows::memory_size).max().unwrap())
    };
    let (expected, expected_commits, free_bytes) = answers(loaded(Engine::builder().workers(2)));
    let (found, commits, bytes) = answers(loaded(limited()));

    assert!(found == expected && commits == expected_commits);
    assert_eq!((found[1].len(), commits[1][0].len()), (15_000, 40_000));
    assert!(bytes < free_bytes / 4, "{bytes} against {free_bytes}");
}

#[test]
fn outputs_that_net_a_large_commit_get_what_they_do_with_no_limit() {
    #[derive(Clone, Default)]
    struct Upserts(Arc<Mutex<Vec<Upsert>>>);

    impl Sink for Upserts {
        fn write(&mut self, commit: &SinkCommit) -> millpond::Result<()> {
            self.0.lock().unwrap().extend(commit.upserts().unwrap());
            Ok(())
        }
    }

    let records = (0..60_000).map(|n: i64| format!("{:050},{},{}\n", n, n * 7 % 40_000, n % 5 == 4));
    let folder = Folder::with(&[("t.csv", &format!("s,id,__deleted\n{}", records.collect::<String>()))]);
    let outputs = |settings: EngineBuilder| {
        let sink = Upserts::default();
        let replay = folder.replay("CREATE TABLE t (s VARCHAR, id BIGINT PRIMARY KEY) WITH (PATH='t.csv');");
        let replay = replay.engine(settings).commit_every(30_000).upserts("t", folder.path("upserts.csv"));
        replay.sink("t", sink.clone()).run().unwrap();
        (folder.records("upserts.csv"), sink.0.lock().unwrap().clone())
    };
    let (file, sunk) = outputs(limited());
    assert!(file.len() == 48_000 && sunk.len() == 48_000);
    assert!((file, sunk) == outputs(Engine::builder().workers(2)));
}

#[test]
fn new_definitions_take_over_state_of_many_parts() {
    let mut engine = loaded(limited());
    let sessions = "CREATE OR REPLACE TABLE visits AS SELECT who, COUNT(*) AS n FROM clicks
        WINDOW SESSION (10 SECONDS, GRACE PERIOD 20 SECONDS) GROUP BY who";
    engine.execute("CREATE STREAM clicks (who VARCHAR, ts BIGINT) WITH (TIMESTAMP='ts')").unwrap();
    engine.execute(sessions).unwrap();
    engine.insert_all("clicks", (0..50_000).map(|n| (format!("{n:0100}"), n))).unwrap();

    engine.execute(&format!("{sessions} HAVING COUNT(*) > 0; ALTER TABLE t ADD COLUMN more INT DEFAULT 2;")).unwrap();
    engine.insert("clicks", &(format!("{:0100}", 45_000), 50_000)).unwrap();
    assert_eq!(select(&mut engine, "SELECT COUNT(*), SUM(n) FROM visits"), ["50000,50001"]);
    assert_eq!(select(&mut engine, "SELECT COUNT(*), SUM(more) FROM t"), ["20000,40000"]);
}

#[test]
fn a_transaction_that_is_too_large_fails_alone() {
    let mut engine = limited().build().unwrap();
    engine.execute("CREATE TABLE t (id BIGINT PRIMARY KEY, s VARCHAR); BEGIN;").unwrap();
    let megabyte = "x".repeat(1 << 20);
    let error = (0..100).try_for_each(|id| engine.insert("t", &(id, &megabyte))).unwrap_err();
    assert!(error.kind() == ErrorKind::Limit && error.message().contains("the transaction holds"), "{error}");

    let mut other = engine.session();
    other.insert("t", &(-1, "small")).unwrap();
    engine.execute("ROLLBACK").unwrap();
    other.insert_all("t", (0..3).map(|id| (id, &megabyte))).unwrap();
    assert_eq!(select(&mut other, "SELECT COUNT(*) FROM t"), ["4"]);
    let error = other.execute("INSERT INTO t SELECT a.id + 10 * n, a.s FROM t a, UNNEST(GENERATE_SERIES(1, 40)) u(n)");
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn large_runs_of_a_table_are_merged_behind_its_commits() {
    let mut engine = limited().build().unwrap();
    engine.execute("CREATE TABLE t (id BIGINT PRIMARY KEY, s VARCHAR)").unwrap();
    let mut rewrite = |turn: i64| {
        for batch in 0..10 {
            engine.insert_all("t", (batch * 100..(batch + 1) * 100).map(|id| (id, format!("{turn:010000}")))).unwrap();
            engine.commit().unwrap();
        }
        assert_eq!(
            select(&mut engine, "SELECT COUNT(*), SUM(CAST(s AS INT)) FROM t"),
            [format!("1000,{}", 1000 * turn)]
        );
        engine.stats().disk_bytes
    };
    let live = rewrite(0);
    let least = (1..8).map(rewrite).skip(3).min().unwrap();
    assert!(least < 3 * live, "{least} against {live}");
}
