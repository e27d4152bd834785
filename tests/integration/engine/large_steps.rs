//! Transactions and snapshots in files, which are too large for the limit on memory.

use std::fmt::Write;

use millpond::{Engine, EngineBuilder, ErrorKind, OnError, Replay};

use super::Folder;

const ROWS: usize = 2500;
const TABLE: &str = "CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT, s VARCHAR) WITH (PATH='t.csv');";
const VIEW: &str = "CREATE TABLE v AS SELECT n, COUNT(*) AS rows, SUM(LENGTH(s)) AS total FROM t GROUP BY n;";

fn free() -> EngineBuilder {
    Engine::builder().workers(2)
}

fn limited() -> EngineBuilder {
    free().memory_limit(64 << 20)
}

/// Two large commits between small ones. Each ends by retracting keys that it has just written, which so stay.
fn changelog(odd_line: &str) -> Folder {
    let wide = "x".repeat(20_000);
    let mut text = "id,n,s,__commit,__diff\n0,0,first,0,1\n-1,0,gone,0,1\n".to_owned();
    for commit in [1, 2] {
        (0..ROWS).for_each(|id| writeln!(text, "{id},{},{wide},{commit},1", id % (commit + 2)).unwrap());
        text += odd_line;
        (-1..10).for_each(|id| writeln!(text, "{id},0,,{commit},-1").unwrap());
    }
    Folder::with(&[("t.csv", &(text + "5,9,last,3,1\n"))])
}

fn replay(folder: &Folder, script: &str, settings: EngineBuilder) -> Replay {
    folder.replay(script).engine(settings).commit_every(1).changes("v", folder.path("v.csv"))
}

#[test]
fn tables_change_as_they_do_with_no_limit_and_a_restart_goes_on() {
    let folder = changelog("bad,0,,,1\n");
    let script = format!("{TABLE} {VIEW}");
    let run = |settings| {
        replay(&folder, &script, settings).on_error(OnError::Skip).rejects(folder.path("rejects.jsonl")).run().unwrap();
        (folder.records("v.csv"), folder.read("rejects.jsonl").lines().count())
    };
    let durable = || limited().state(folder.path("state"));
    let found = run(durable());
    assert_eq!(run(durable()), found);
    assert_eq!(run(free()), found);
    assert!(found.0.contains(&"9,1,4,3,1".to_owned()) && found.1 == 2, "{found:?}");
}

#[test]
fn a_bad_record_stops_the_run_before_any_of_its_transaction() {
    let folder = changelog("bad,0,,,1\n");
    let error = replay(&folder, &format!("{TABLE} {VIEW}"), limited()).run().unwrap_err();
    assert!(error.to_string().contains(&format!("t.csv:{}", ROWS + 4)), "{error}");
    assert_eq!(folder.records("v.csv"), ["0,2,9,0,1"]);
}

#[test]
fn a_view_that_sees_steps_has_it_refused() {
    let folder = changelog("");
    let error =
        replay(&folder, &format!("{TABLE} CREATE STREAM v AS SELECT id, s FROM t;"), limited()).run().unwrap_err();
    assert!(error.kind() == ErrorKind::Limit && error.hint().is_some_and(|hint| hint.contains("v must")), "{error}");
}

#[test]
#[cfg(feature = "cli")]
fn compacting_gives_what_it_does_with_no_limit() {
    let folder = changelog("");
    let compacted = |limit| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_millpond"));
        command.arg("compact").arg(folder.path("t.csv")).args(["--key", "id", "--memory-limit", limit]);
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    };
    let found = compacted("128MiB");
    assert!(found.lines().count() == ROWS + 2 && found == compacted("1TiB"));
}

#[test]
fn a_snapshot_passes_on_only_its_difference() {
    let folder = Folder::with(&[]);
    let script = format!("{} {VIEW}", TABLE.replace("'t.csv'", "'t.csv', SNAPSHOT=true"));
    for first in [0, 1] {
        let rows = (first..ROWS).map(|id| format!("{id},{},{}\n", id % 2, "x".repeat(20_000)));
        std::fs::write(folder.path("t.csv"), format!("id,n,s\n{}", rows.collect::<String>())).unwrap();
        replay(&folder, &script, limited().state(folder.path("state"))).run().unwrap();
    }
    let changes = ["0,1250,25000000,0,1", "1,1250,25000000,0,1", "0,1250,25000000,1,-1", "0,1249,24980000,1,1"];
    assert_eq!(folder.records("v.csv"), changes);
}
