//! Definitions that change: in a script that is run again, or from a session.

use std::fs;

use millpond::{ErrorKind, Replay};

use super::{Folder, engine, next_changes, printed, select, subscription};

const ORDERS: &str = "CREATE TABLE orders (id INT PRIMARY KEY, shop VARCHAR, n INT) WITH (PATH='orders.csv');";
const EVENTS: &str = "CREATE STREAM e (n INT) WITH (PATH='e.csv');";

fn shop() -> Folder {
    Folder::with(&[("orders.csv", "id,shop,n\n1,a,5\n2,a,7\n3,b,1\n"), ("e.csv", "n\n10\n")])
}

#[track_caller]
fn assert_refused(replay: Replay, name: &str) {
    let error = replay.run().unwrap_err();
    assert!(error.hint().is_some_and(|hint| hint.contains(&format!("EngineBuilder::rebuild({name:?})"))), "{error}");
}

#[test]
fn an_edited_view_over_tables_gives_its_outputs_the_difference_as_one_commit() {
    for checkpoint_every in [1, 1000] {
        let folder = shop();
        let run = |sum: &str| {
            let script = format!(
                "{ORDERS} CREATE TABLE v AS SELECT shop, CAST({sum} AS BIGINT) AS n FROM orders GROUP BY shop;
                 CREATE TABLE twice AS SELECT shop, 2 * n AS n FROM v; CREATE STREAM log AS SELECT * FROM v;"
            );
            let replay = folder.replay(&script).engine(folder.stored().checkpoint_every(checkpoint_every));
            replay.changes("twice", folder.path("twice.csv")).output("log", folder.path("log.csv")).run().unwrap();
        };
        for sum in ["SUM(n)", "sum( n ) /* all */", "MAX(n)", "MAX(n)"] {
            run(sum);
        }
        assert_eq!(folder.records("twice.csv"), ["a,24,0,1", "b,2,0,1", "a,24,1,-1", "a,14,1,1"]);
        assert_eq!(folder.records("log.csv"), ["a,5,false", "a,12,false", "b,1,false", "a,7,false"]);
    }
}

#[test]
fn a_view_and_its_reader_can_be_edited_together() {
    let folder = shop();
    let script = |name: &str| {
        format!(
            "{ORDERS} CREATE TABLE v AS SELECT SUM(n) AS {name} FROM orders; CREATE TABLE w AS SELECT {name} + 1 AS n FROM v;"
        )
    };
    assert_eq!(printed(folder.resumed(&script("a"))), ["w: 14"]);
    assert_eq!(printed(folder.resumed(&script("b"))), ["w: 14"]);
    let error = folder.resumed(&script("b").replace("AS b", "AS c")).run().unwrap_err();
    assert!(error.message().contains("no column called b"), "{error}");
}

#[test]
fn history_is_kept_where_its_operator_is_unchanged_and_else_lost_only_when_asked() {
    let folder = shop();
    let script = |view: &str| {
        format!("DEFINE least = '0'; {EVENTS} CREATE TABLE v AS SELECT {view} FROM e WHERE n > ${{least}};")
    };
    assert_eq!(printed(folder.resumed(&script("SUM(n) total"))), ["v: 10"]);
    folder.append("e.csv", "5\n");
    assert_eq!(printed(folder.resumed(&script("SUM(n) AS total"))), ["v: 15"]);
    assert_eq!(printed(folder.resumed(&script("2 * SUM(n) AS twice, 1 AS one"))), ["v: 30,1"]);

    folder.append("e.csv", "3\n");
    assert_refused(folder.resumed(&script("MAX(n) AS most")), "v");
    assert_refused(folder.resumed(&script("2 * SUM(n) AS twice, 1 AS one").replace("'0'", "'7'")), "v");
    for _ in 0..2 {
        assert_eq!(printed(folder.replay(&script("MAX(n) AS most")).engine(folder.stored().rebuild("v"))), ["v: 3"]);
    }
}

#[test]
fn a_standing_insert_is_replaced_by_its_edit_and_ends_with_its_line() {
    let folder = shop();
    let script = |insert: &str| {
        format!("{EVENTS} CREATE STREAM m (n INT); {insert}; CREATE TABLE v AS SELECT SUM(n) AS n FROM m;")
    };
    let inserts = [
        ("INSERT INTO m SELECT n FROM e", 10),
        ("INSERT INTO m SELECT n AS n FROM e", 11),
        ("INSERT INTO m SELECT 2 * n FROM e", 13),
        ("", 13),
    ];
    for (insert, total) in inserts {
        assert_eq!(printed(folder.resumed(&script(insert))), [format!("v: {total}")], "{insert}");
        folder.append("e.csv", "1\n");
    }
}

#[test]
fn a_drop_before_a_create_runs_once_also_if_either_is_edited() {
    let folder = Folder::with(&[]);
    let script = |drop: &str, more: &str| {
        format!("{drop}; CREATE TABLE t (id INT PRIMARY KEY{more}); INSERT INTO t (id) VALUES (1); SELECT * FROM t;")
    };
    for (drop, more, row) in [
        ("DROP TABLE IF EXISTS t", "", "-: 1"),
        ("DROP TABLE IF EXISTS t", "", "-: 1"),
        ("DROP TABLE IF EXISTS other, t CASCADE", ", n INT", "-: 1,NULL"),
        ("", ", n INT", "-: 1,NULL"),
    ] {
        assert_eq!(printed(folder.resumed(&script(drop, more))), [row], "{drop}");
    }
}

#[test]
fn a_source_gains_and_widens_columns_by_an_edit_and_keeps_its_rows() {
    let folder = shop();
    let script = |orders: &str| {
        format!(
            "{orders} {EVENTS} CREATE TABLE log AS SELECT * FROM e; CREATE TABLE v AS SELECT * FROM orders WHERE id > 2;"
        )
    };
    folder.resumed(&script(ORDERS)).run().unwrap();
    let wider = script(&ORDERS.replace("n INT", "n DOUBLE, note VARCHAR DEFAULT 'none'"))
        .replace("e (n INT", "e (n BIGINT, more INT");
    folder.append("orders.csv", "4,c,0.5\n");
    folder.append("e.csv", "5000000000\n");
    for _ in 0..2 {
        assert_eq!(
            printed(folder.resumed(&wider)),
            ["log: 10,NULL", "log: 5000000000,NULL", "v: 3,b,1.0,none", "v: 4,c,0.5,none"]
        );
    }

    let narrower = wider.replace("shop VARCHAR, ", "");
    assert_refused(folder.resumed(&narrower), "orders");
    fs::write(folder.path("orders.csv"), "id,n\n9,9\n").unwrap();
    assert_eq!(printed(folder.replay(&narrower).engine(folder.stored().rebuild("orders")))[2..], ["v: 9,9.0,none"]);
}

#[test]
fn an_alter_can_be_added_to_a_script_after_its_writes() {
    let first = "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1);";
    let second = format!("{first} ALTER TABLE t ADD n INT; INSERT INTO t VALUES (2, 2); SELECT * FROM t;");
    let folder = Folder::with(&[]);
    folder.resumed(first).run().unwrap();
    for replay in [folder.resumed(&second), folder.resumed(&second), folder.replay(&second)] {
        assert_eq!(printed(replay), ["-: 1,NULL", "-: 2,2"]);
    }
}

#[test]
fn alter_keeps_rows_versions_constraints_and_history() {
    let mut engine = engine(
        "CREATE TABLE t (id INT PRIMARY KEY, v INT, n INT NOT NULL CHECK (n > 0)) WITH (VERSION='v');
         CREATE STREAM e (n INT); CREATE TABLE total AS SELECT SUM(n) AS n FROM e;
         INSERT INTO t VALUES (1, 5, 1), (2, 5, 2); DELETE FROM t WHERE id = 2; INSERT INTO e VALUES (4);
         ALTER TABLE t ALTER COLUMN n TYPE BIGINT, ADD note VARCHAR; ALTER STREAM e ALTER n TYPE BIGINT;
         INSERT INTO t VALUES (2, 4, 9, 'stale'), (3, 1, 5000000000, 'large'); INSERT INTO e VALUES (5000000000)",
    );
    assert_eq!(select(&mut engine, "SELECT * FROM t"), ["1,5,1,NULL", "3,1,5000000000,large"]);
    assert_eq!(select(&mut engine, "SELECT * FROM total"), ["5000000004"]);
    for (statement, kind) in [
        ("INSERT INTO t VALUES (4, 1, -5000000000, '')", ErrorKind::Check),
        ("ALTER TABLE t ADD more INT NOT NULL", ErrorKind::NotNull),
        ("ALTER TABLE t ALTER n TYPE INT", ErrorKind::Type),
        ("CREATE OR REPLACE TABLE total AS SELECT MAX(n) AS n FROM e", ErrorKind::Invalid),
    ] {
        assert_eq!(engine.execute(statement).unwrap_err().kind(), kind, "{statement}");
    }
}

#[test]
fn subscribers_and_push_queries_follow_a_replaced_view() {
    let mut engine = engine(
        "CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE v AS SELECT id, id AS n FROM t; INSERT INTO t VALUES (0), (1)",
    );
    engine.commit().unwrap();
    let mut followers = [engine.subscribe("v").unwrap(), subscription(&mut engine, "SELECT * FROM v EMIT CHANGES")];
    engine.execute("CREATE OR REPLACE TABLE v AS SELECT id, 2 * id AS n FROM t; INSERT INTO t VALUES (2)").unwrap();
    engine.execute("CREATE OR REPLACE TABLE v AS SELECT id FROM t").unwrap();
    for follower in &mut followers {
        let commits: Vec<_> = (0..3).map(|_| next_changes(follower).join("; ")).collect();
        assert_eq!(commits, ["0,0 +1; 1,1 +1", "1,1 -1; 1,2 +1", "2,4 +1"]);
        assert!(follower.next().unwrap().unwrap_err().message().contains("has been replaced"));
    }
}

#[test]
fn a_session_cannot_take_away_what_inputs_and_files_rest_on() {
    let folder = shop();
    let replay = folder.resumed(&format!("{EVENTS} {ORDERS} CREATE TABLE v AS SELECT id FROM orders;"));
    let (mut engine, running) = replay.follow(true).changes("v", folder.path("v.csv")).start().unwrap();
    for statement in
        ["DROP STREAM e", "ALTER STREAM e ADD z INT", "CREATE OR REPLACE TABLE v AS SELECT shop FROM orders"]
    {
        assert_eq!(engine.execute(statement).unwrap_err().kind(), ErrorKind::Usage, "{statement}");
    }
    running.finish().unwrap();
}

#[test]
fn an_output_is_the_file_that_its_path_leads_to_and_lies_outside_the_state() {
    let folder = shop();
    let script = format!("{EVENTS} CREATE STREAM v AS SELECT * FROM e;");
    fs::create_dir(folder.path("sub")).unwrap();
    for path in ["v.csv", "sub/../v.csv", "./v.csv"] {
        folder.resumed(&script).changes("v", folder.path(path)).run().unwrap();
        folder.append("e.csv", "1\n");
    }
    assert_eq!(folder.records("v.csv"), ["10,0,1", "1,1,1", "1,2,1"]);
    let error = folder.resumed(&script).output("v", folder.path("sub/../state/checkpoint")).run().unwrap_err();
    assert!(error.message().contains("in the state directory"), "{error}");
}

#[cfg(unix)]
#[test]
fn state_is_its_owners_alone_and_an_output_is_like_any_new_file() {
    use std::os::unix::fs::PermissionsExt;

    let folder = shop();
    let script = format!("{EVENTS} CREATE STREAM v AS SELECT * FROM e;");
    let (_engine, running) = folder.resumed(&script).output("v", folder.path("v.csv")).start().unwrap();
    // A kill now would leave nothing behind.
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 3);
    running.finish().unwrap();

    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let files = fs::read_dir(folder.path("state")).unwrap().map(|file| file.unwrap().path());
    assert_eq!(
        files.map(mode).chain([mode(folder.path("state"))]).collect::<Vec<_>>(),
        [0o600, 0o600, 0o600, 0o600, 0o700]
    );
    assert_eq!(mode(folder.path("v.csv")), mode(folder.path("e.csv")));
}

#[cfg(unix)]
#[test]
fn other_files_in_a_state_directory_keep_their_permissions() {
    use std::os::unix::fs::PermissionsExt;

    let folder = shop();
    let other = folder.path("state/events-2025.csv");
    fs::create_dir(folder.path("state")).unwrap();
    fs::write(&other, "n\n").unwrap();
    fs::set_permissions(&other, PermissionsExt::from_mode(0o644)).unwrap();
    drop(folder.stored().build().unwrap());
    assert_eq!(fs::metadata(&other).unwrap().permissions().mode() & 0o777, 0o644);
}
