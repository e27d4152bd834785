//! Checkpoints of large state, and queries while a restart loads it.

use std::fs;
use std::ops::Range;
use std::sync::{Arc, RwLock};

use millpond::{DataType, Engine, EngineBuilder, Functions};

use super::{Folder, select};
use crate::waiting::eventually;

const SCRIPT: &str = "
    CREATE TABLE t (s VARCHAR, id BIGINT PRIMARY KEY, g BIGINT);
    CREATE INDEX by_group ON t (g);
    CREATE TABLE totals AS SELECT g, SUM(gated(id)) AS total FROM t GROUP BY g;
";
const QUERIES: [&str; 4] = [
    "SELECT * FROM totals",
    "SELECT * FROM t WHERE id = 4321",
    "SELECT id FROM t WHERE g = 3 ORDER BY id",
    "SELECT COUNT(*) FROM t",
];

/// While it is locked for writing, no view can take a row, and so no state can load.
type Gate = Arc<RwLock<()>>;

fn settings(folder: &Folder, gate: &Gate) -> EngineBuilder {
    let gate = gate.clone();
    let gated = move |arguments: &[millpond::Value]| {
        drop(gate.read());
        Ok(arguments[0].clone())
    };
    let mut functions = Functions::new();
    functions.add_scalar("gated", &[DataType::BigInt], DataType::BigInt, gated).unwrap();
    folder.stored().functions(functions).memory_limit(4 << 20)
}

fn write(engine: &mut Engine, ids: Range<i64>, turn: i64) {
    engine.insert_all("t", ids.map(|id| (format!("{id:0200}"), id, (id + turn) % 50))).unwrap();
    engine.commit().unwrap();
}

fn loaded(settings: EngineBuilder) -> Engine {
    let mut engine = settings.build().unwrap();
    engine.execute(SCRIPT).unwrap();
    (0..5).for_each(|batch| write(&mut engine, batch * 2000..(batch + 1) * 2000, 0));
    engine
}

fn answers(engine: &mut Engine) -> [Vec<String>; 4] {
    QUERIES.map(|query| select(engine, query))
}

/// The bytes of the state directory's files whose names start so.
fn bytes_of(folder: &Folder, prefix: &str) -> u64 {
    let files = fs::read_dir(folder.path("state")).unwrap().flatten();
    let own = files.filter(|file| file.file_name().to_str().unwrap().starts_with(prefix));
    own.flat_map(|file| file.metadata()).map(|file| file.len()).sum()
}

/// As a kill would leave the directory of an engine that is idle.
fn copy_of(folder: &Folder) -> Folder {
    let copy = Folder::with(&[]);
    fs::create_dir(copy.path("state")).unwrap();
    eventually(|| folder.path("state/cache").exists());
    for file in fs::read_dir(folder.path("state")).unwrap().flatten() {
        _ = fs::copy(file.path(), copy.path("state").join(file.file_name()));
    }
    copy
}

#[test]
fn queries_are_answered_before_state_has_loaded_after_a_stop_and_after_a_kill() {
    let stopped = Folder::with(&[]);
    let gate = Gate::default();
    let mut engine = loaded(settings(&stopped, &gate));
    let edits = "CREATE OR REPLACE TABLE totals AS SELECT g, SUM(gated(id + 1)) AS total FROM t GROUP BY g;
                 DELETE FROM t WHERE id % 7 = 0;";
    engine.execute(edits).unwrap();
    let expected = answers(&mut engine);
    let killed = copy_of(&stopped);
    drop(engine);

    for folder in [&stopped, &killed, &stopped] {
        let closed = gate.write().unwrap();
        let mut engine = settings(folder, &gate).build().unwrap();
        let reader = engine.reader();
        assert_eq!(answers(&mut engine), expected);
        drop(closed);

        engine.execute("INSERT INTO t VALUES ('', -1, 3)").unwrap();
        engine.commit().unwrap();
        assert_eq!(reader.snapshot().query("SELECT * FROM t WHERE id = -1", ()).unwrap().len(), 1);
        engine.execute("DELETE FROM t WHERE id = -1").unwrap();
        assert_eq!(answers(&mut engine), expected);
    }
}

#[test]
fn a_live_replay_answers_early_unless_its_files_have_grown() {
    let rows: String = (0..10_000).map(|id| format!("{id:0200},{id},{}\n", id % 50)).collect();
    let folder = Folder::with(&[("t.csv", "s,id,g\n"), ("t.csv", &rows)]);
    let gate = Gate::default();
    let start =
        || folder.replay(SCRIPT).engine(settings(&folder, &gate)).input("t", folder.path("t.csv")).start().unwrap();
    let expected = answers(&mut start().0);

    let closed = gate.write().unwrap();
    let (mut engine, running) = start();
    assert_eq!(answers(&mut engine), expected);
    drop(closed);
    running.finish().unwrap();
    drop(engine);

    folder.append("t.csv", "new,-1,0\n");
    assert_eq!(select(&mut start().0, "SELECT COUNT(*) FROM t"), ["10001"]);
}

#[test]
fn a_cache_that_is_behind_or_damaged_is_passed_over() {
    let folder = Folder::with(&[]);
    let gate = Gate::default();
    drop(loaded(settings(&folder, &gate)));

    // A run with no sessions keeps no cache.
    let script = format!("{SCRIPT} DELETE FROM t WHERE id < 10;");
    folder.replay(&script).engine(settings(&folder, &gate)).run().unwrap();
    let mut engine = settings(&folder, &gate).build().unwrap();
    let expected = answers(&mut engine);
    assert_eq!(expected[3], ["9990"]);
    drop(engine);

    folder.edit("state/cache", |bytes| *bytes.last_mut().unwrap() ^= 1);
    assert_eq!(answers(&mut settings(&folder, &gate).build().unwrap()), expected);
}

#[test]
fn a_checkpoint_writes_what_has_changed_and_dead_state_is_merged_away() {
    let folder = Folder::with(&[]);
    let gate = Gate::default();
    let settings = || settings(&folder, &gate).checkpoint_every(1);
    let mut engine = loaded(settings());
    let whole = bytes_of(&folder, "state-");
    assert!(whole > 2_000_000);

    write(&mut engine, 0..10, 1);
    assert!((whole + 1..whole + 10_000).contains(&bytes_of(&folder, "state-")));
    eventually(|| bytes_of(&folder, "checkpoint") + bytes_of(&folder, "log-") < 10_000);

    (2..12).for_each(|turn| write(&mut engine, 0..10_000, turn));
    let expected = answers(&mut engine);
    drop(engine);
    assert!(bytes_of(&folder, "state-") < 6 * whole);

    let mut engine = settings().build().unwrap();
    engine.commit().unwrap();
    assert_eq!(answers(&mut engine), expected);
}
