use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use millpond::{Engine, EngineBuilder, ErrorKind, OnError, Replay};

use super::workload::{SCRIPT, VIEWS, inputs};
use super::{Folder, printed, select};

const TOTAL: &str = "CREATE STREAM s (n INT) WITH (PATH='s.csv'); CREATE TABLE total AS SELECT SUM(n) AS n FROM s;";

impl Folder {
    pub(super) fn durable(&self, workers: usize) -> EngineBuilder {
        Engine::builder().workers(workers).state(self.path("state"))
    }

    fn totals(&self, script: &str) -> Replay {
        self.replay(script).engine(self.durable(1)).commit_every(1).upserts("total", self.path("total.csv"))
    }

    /// Every file, with those of the state directory.
    pub(super) fn contents(&self) -> BTreeMap<std::path::PathBuf, Vec<u8>> {
        let files = [self.path(""), self.path("state")].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
        let files = files.map(|file| file.unwrap().path()).filter(|path| path.is_file());
        files.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    }

    pub(super) fn edit(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(self.path(name)).unwrap();
        change(&mut bytes);
        fs::write(self.path(name), bytes).unwrap();
    }
}

/// Replays the workload a part at a time, as its files grow.
fn replay_in_parts(engine: impl Fn(&Folder, usize) -> EngineBuilder) -> Vec<String> {
    let folder = Folder::with(&[]);
    for (part, ticks) in [0..40, 40..70, 70..70, 70..120].into_iter().enumerate() {
        inputs(ticks).iter().for_each(|(name, text)| folder.append(name, text));
        let replay = folder.replay(SCRIPT).engine(engine(&folder, part)).on_error(OnError::Skip).commit_every(9);
        let replay = VIEWS.iter().fold(replay, |replay, view| replay.changes(view, folder.path(view)));
        replay.output("pairs", folder.path("events")).rejects(folder.path("rejects")).run().unwrap();
    }
    let outputs = VIEWS.iter().chain(&["events", "rejects"]);
    outputs.map(|name| folder.read(name).replace(folder.path("").to_str().unwrap(), "")).collect()
}

#[test]
fn a_restart_from_a_checkpoint_on_other_workers_equals_one_from_the_log() {
    let from_log = replay_in_parts(|folder, _| folder.durable(1));
    let from_checkpoints = replay_in_parts(|folder, part| folder.durable(part % 3 + 1).checkpoint_every(1));
    assert!(from_log.iter().all(|output| output.lines().count() > 3), "{from_log:?}");
    from_checkpoints.iter().zip(&from_log).for_each(|(found, expected)| assert_eq!(found, expected));
}

#[test]
fn the_same_replay_again_repeats_no_record_and_no_write() {
    let folder = Folder::with(&[("s.csv", "n\n1\n")]);
    let script = format!("{TOTAL} INSERT INTO s VALUES (10); SELECT * FROM total;");
    assert_eq!(printed(folder.totals(&script)), ["-: 11"]);
    assert_eq!(printed(folder.totals(&script)), ["-: 11"]);
    folder.append("s.csv", "2\n");
    assert_eq!(printed(folder.totals(&format!("{script} INSERT INTO s VALUES (100);"))), ["-: 13"]);
    assert_eq!(folder.records("total.csv"), ["10,0,false", "11,1,false", "13,2,false", "113,3,false"]);
}

#[test]
fn a_view_that_is_added_to_the_script_starts_from_its_tables() {
    let folder = Folder::with(&[("t.csv", "id,n\n1,5\n2,6\n")]);
    let script =
        "CREATE TABLE t (id INT PRIMARY KEY, n INT) WITH (PATH='t.csv'); CREATE TABLE ids AS SELECT id FROM t;";
    folder.replay(script).engine(folder.durable(1).checkpoint_every(1)).run().unwrap();
    let script = format!("{script} CREATE TABLE total AS SELECT SUM(n) AS n FROM t;");
    folder.totals(&script).run().unwrap();
    folder.append("t.csv", "1,0\n");
    folder.totals(&script).run().unwrap();
    assert_eq!(folder.records("total.csv"), ["11,1,false", "6,2,false"]);
}

#[test]
fn what_statements_made_survives_a_restart() {
    for checkpoint_every in [1, 1000] {
        let folder = Folder::with(&[]);
        let open = || folder.durable(2).checkpoint_every(checkpoint_every).build().unwrap();
        let mut engine = open();
        let script = "CREATE TYPE place AS STRUCT<town VARCHAR>; CREATE TABLE t (id INT PRIMARY KEY, at place);
            INSERT INTO t VALUES (1, STRUCT(town := 'Ayr')), (2, NULL);
            CREATE TABLE gone AS SELECT id FROM t; SELECT * FROM gone EMIT CHANGES;
            CREATE TABLE towns AS SELECT COUNT(at->town) AS n FROM t; DROP TABLE gone;";
        engine.execute(script).unwrap();
        let last = engine.commit().unwrap().number;
        drop(engine);

        let mut engine = open();
        engine.execute("INSERT INTO t VALUES (3, STRUCT(town := 'Bath'));").unwrap();
        assert_eq!(engine.commit().unwrap().number, last + 1);
        assert_eq!(select(&mut engine, "SELECT * FROM towns"), ["2"]);
        assert_eq!(engine.relations().len(), 2);
    }
}

#[test]
fn a_torn_last_write_is_recovered() {
    let tears: [fn(&mut Vec<u8>); 3] =
        [|log| log.truncate(log.len() - 3), |log| log.extend([0; 100]), |log| log.extend(b"ab")];
    for tear in tears {
        let folder = Folder::with(&[("s.csv", "n\n1\n")]);
        folder.totals(TOTAL).run().unwrap();
        folder.edit("state/log-0", tear);
        folder.append("total.csv", "half a li");
        for more in ["2\n", "3\n"] {
            folder.append("s.csv", more);
            folder.totals(TOTAL).run().unwrap();
        }
        assert_eq!(folder.records("total.csv"), ["1,0,false", "3,1,false", "6,2,false"]);
    }
}

#[test]
fn what_cannot_be_resumed_is_refused_and_nothing_is_changed() {
    type Harm = fn(&Folder);
    let script = format!("{TOTAL} INSERT INTO s VALUES (5);");
    let cases: [(Harm, String, &str); 8] = [
        (|folder| folder.edit("state/log-0", |log| log[60] ^= 1), script.clone(), "damaged"),
        (|folder| folder.edit("state/checkpoint", |file| file.truncate(file.len() - 1)), script.clone(), "damaged"),
        (|folder| fs::remove_file(folder.path("state/log-0")).unwrap(), script.clone(), "missing"),
        (|folder| fs::remove_file(folder.path("state/checkpoint")).unwrap(), script.clone(), "missing"),
        (|folder| folder.edit("state/checkpoint", |file| file[8] = 3), script.clone(), "format version 3"),
        (|folder| folder.edit("s.csv", |file| file[2] = b'7'), script.clone(), "changed"),
        (|_| {}, script.replace("SUM", "MAX"), "would lose the history"),
        (|_| {}, script.replace("(5)", "(6)"), "already run"),
    ];
    for (harm, next_script, reason) in cases {
        let folder = Folder::with(&[("s.csv", "n\n1\n2\n")]);
        folder.totals(&script).run().unwrap();
        harm(&folder);
        let before = folder.contents();
        let error = folder.totals(&next_script).run().unwrap_err();
        assert!(
            error.kind() == ErrorKind::State && error.message().contains(reason) && error.hint().is_some(),
            "{error}"
        );
        assert_eq!(folder.contents(), before, "{reason}");
    }
}

#[test]
fn nothing_may_follow_once_windows_are_closed() {
    let folder = Folder::with(&[("s.csv", "timestamp\n1\n")]);
    let script = "CREATE STREAM s (timestamp BIGINT) WITH (PATH='s.csv');
        CREATE TABLE total AS SELECT COUNT(*) AS n FROM s WINDOW TUMBLING (SIZE 1 SECOND) EMIT FINAL;";
    for _ in 0..2 {
        let replay = folder.totals(script).engine(folder.durable(1).checkpoint_every(1)).close(true);
        replay.output("total", folder.path("rows.csv")).run().unwrap();
        assert_eq!(folder.records("rows.csv"), ["1,0,1000"]);
        assert_eq!(folder.records("total.csv"), ["1,0,1000,1,false"]);
    }
    folder.append("s.csv", "2\n");
    assert_eq!(folder.totals(script).close(true).run().unwrap_err().kind(), ErrorKind::State);
}

#[test]
fn a_directory_serves_one_engine_at_a_time() {
    let folder = Folder::with(&[]);
    let _first = folder.durable(1).build().unwrap();
    let error = folder.durable(1).build().unwrap_err();
    assert!(error.kind() == ErrorKind::State && error.message().contains("another millpond"), "{error}");
}

/// `format1/workload/state` has a checkpoint and a log of the workload's first 60 ticks, in format 1. It is never regenerated.
#[test]
fn the_first_format_still_opens() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/integration/engine/format1/workload");
    let (old, fresh) = (Folder::with(&[]), Folder::with(&[]));
    fs::create_dir(old.path("state")).unwrap();
    for file in fs::read_dir(fixture.join("state")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), old.path("state").join(file.file_name())).unwrap();
    }
    let tables = |folder: &Folder, parts: &[std::ops::Range<u64>]| {
        for ticks in parts {
            inputs(ticks.clone()).iter().for_each(|(name, text)| folder.append(name, text));
            printed(folder.replay(SCRIPT).engine(folder.durable(2)).on_error(OnError::Skip));
        }
        printed(folder.replay(SCRIPT).engine(folder.durable(1)))
    };
    inputs(0..60).iter().for_each(|(name, text)| old.append(name, text));
    let expected = tables(&fresh, &[0..50, 50..60, 60..80]);
    assert!(expected.len() > 30);
    assert_eq!(tables(&old, &[60..70, 70..80][..]), expected);
}
