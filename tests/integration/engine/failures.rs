//! A view, a query or an expression that fails takes nothing else with it.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use millpond::{DataType, Engine, ErrorKind, Functions, ProblemKind, Value};

use super::{Folder, engine, next_changes, printed, select, subscription};

/// With `FRAGILE(n)`, which gives `n`, and panics at 13.
fn fragile() -> Functions {
    let mut functions = Functions::default();
    let body = |values: &[Value]| match values[0] {
        Value::Int(13) => panic!("unlucky"),
        _ => Ok(values[0].clone()),
    };
    functions.add_scalar("FRAGILE", &[DataType::Int], DataType::Int, body).unwrap();
    functions
}

const VIEWS: &str = "
    CREATE TABLE t (id INT PRIMARY KEY, n INT) WITH (PATH='t.csv');
    CREATE TABLE weak AS SELECT id, FRAGILE(n) AS n FROM t;
    CREATE TABLE above AS SELECT MAX(n) AS n FROM weak;
    CREATE TABLE sound AS SELECT MAX(n) AS n FROM t;";

#[test]
fn a_view_that_fails_is_marked_with_its_readers_until_it_is_replaced_or_tried_again() {
    let folder = Folder::with(&[]);
    let open = || folder.stored().functions(fragile()).build().unwrap();
    let mut engine = open();
    engine.execute(&VIEWS.replace("WITH (PATH='t.csv')", "")).unwrap();
    let mut changes = engine.subscribe("above").unwrap().skip(1);
    engine.insert("t", &(1, 13)).unwrap();
    assert_eq!(engine.commit().unwrap().problems[0].kind, ProblemKind::FailedView);
    assert!(changes.next().unwrap().unwrap_err().message().contains("unlucky"));

    for _ in 0..2 {
        let error = engine.query("SELECT * FROM above", ()).unwrap_err();
        assert!(error.message().contains("weak has failed") && error.message().contains("unlucky"), "{error}");
        assert_eq!(engine.stats().failed_views, ["weak", "above"]);
        assert!(select(&mut engine, "SHOW TABLES").iter().filter(|line| line.contains("unlucky")).count() == 2);
        assert!(engine.execute("CREATE TABLE more AS SELECT * FROM weak").is_err());
        assert_eq!(select(&mut engine, "SELECT * FROM sound"), ["13"]);
        drop(engine);
        engine = open();
    }
    engine.execute("UPDATE t SET n = 5").unwrap();
    engine.commit().unwrap();
    drop(engine);
    let mut engine = open();
    assert_eq!(select(&mut engine, "SELECT * FROM above"), ["5"]);

    engine.execute("INSERT INTO t VALUES (2, 13); CREATE OR REPLACE TABLE weak AS SELECT id, n FROM t").unwrap();
    assert_eq!(
        (select(&mut engine, "SELECT * FROM above"), engine.stats().failed_views),
        (vec!["13".to_owned()], vec![])
    );
}

#[test]
fn a_statement_that_fails_leaves_no_trace() {
    let folder = Folder::with(&[]);
    let open = || folder.stored().functions(fragile()).max_state(1 << 20).build().unwrap();
    let mut engine = open();
    engine
        .execute("CREATE TABLE t (n INT); CREATE VIEW v AS SELECT MAX(n) AS n FROM t; INSERT INTO t VALUES (13)")
        .unwrap();
    let large = "SELECT REPEAT('x', 2000000 + n) AS n FROM t";
    for (query, kind) in [("SELECT FRAGILE(n) AS n FROM t", ErrorKind::Expression), (large, ErrorKind::Limit)] {
        for statement in ["CREATE VIEW w AS", "CREATE OR REPLACE VIEW v AS", ""]
            .iter()
            .filter(|verb| !verb.is_empty() || query != large)
        {
            assert_eq!(
                engine.execute(&format!("{statement} {query}")).unwrap_err().kind(),
                kind,
                "{statement} {query}"
            );
        }
    }
    engine.execute("INSERT INTO t VALUES (14)").unwrap();
    engine.commit().unwrap();
    drop(engine);
    let mut engine = open();
    assert_eq!(engine.relations().len(), 2);
    assert_eq!(select(&mut engine, "SELECT * FROM v"), ["14"]);
}

#[test]
fn the_outputs_of_a_failed_view_stop_and_later_go_on_with_the_difference() {
    let folder = Folder::with(&[("t.csv", "id,n\n1,5\n")]);
    let run = || {
        let replay = folder.replay(VIEWS).engine(folder.stored().functions(fragile()).checkpoint_every(1));
        replay.changes("above", folder.path("above.csv")).changes("sound", folder.path("sound.csv")).run()
    };
    let rows = |name| -> Vec<String> {
        let without_commit = |record: String| record.split(',').step_by(2).collect::<Vec<_>>().join(" ");
        folder.records(name).into_iter().map(without_commit).collect()
    };
    run().unwrap();
    for more in ["2,13\n", "3,20\n2,7\n"] {
        folder.append("t.csv", more);
        assert!(run().unwrap_err().message().contains("weak has failed"));
        assert_eq!(rows("above.csv"), ["5 1"]);
    }
    assert_eq!(rows("sound.csv"), ["5 1", "5 -1", "13 1", "13 -1", "20 1"]);
    for _ in 0..2 {
        run().unwrap();
        assert_eq!(rows("above.csv"), ["5 1", "5 -1", "20 1"]);
    }
}

#[test]
fn a_view_that_has_passed_the_limit_catches_up_once_that_is_raised() {
    let folder = Folder::with(&[]);
    let mut engine = folder.stored().checkpoint_every(1).max_state(100_000).build().unwrap();
    engine.execute("CREATE STREAM s (n INT); CREATE TABLE counts AS SELECT n, COUNT(*) FROM s GROUP BY n").unwrap();
    for events in [0..10_000, 10_000..10_005] {
        engine.insert_all("s", events).unwrap();
        engine.commit().unwrap();
    }
    let error = engine.query("SELECT * FROM counts", ()).unwrap_err();
    assert!(error.kind() == ErrorKind::Limit && error.message().contains("of counts"), "{error}");
    drop(engine);
    assert_eq!(select(&mut folder.stored().build().unwrap(), "SELECT COUNT(*) FROM counts"), ["10005"]);
}

#[test]
fn the_limit_counts_recursions_and_readers_rows_and_a_full_source_takes_only_deletions() {
    let mut engine = Engine::builder().workers(2).max_state(200_000).build().unwrap();
    let deep = "WITH RECURSIVE r (n) AS (SELECT n FROM t UNION SELECT n + 1 FROM r WHERE n % 100 < 99) SELECT COUNT(*) AS n FROM r";
    engine
        .execute(&format!(
            "CREATE TABLE t (n INT); CREATE VIEW deep AS {deep}; CREATE VIEW wide AS SELECT REPEAT('x', n) AS s FROM t"
        ))
        .unwrap();
    engine.insert_all("t", (0..100).map(|n| n * 100)).unwrap();
    engine.commit().unwrap();
    assert_eq!(engine.stats().failed_views, ["deep", "wide"]);

    engine.insert_all("t", 0..50_000).unwrap();
    engine.commit().unwrap();
    assert_eq!(engine.insert("t", &1).unwrap_err().kind(), ErrorKind::Limit);
    engine.execute("DELETE FROM t; INSERT INTO t VALUES (1)").unwrap();
    assert_eq!(select(&mut engine, "SELECT * FROM t"), ["1"]);
}

#[test]
fn a_push_query_has_its_sessions_limits_and_holds_up_no_writer() {
    let mut engine =
        engine("CREATE TABLE t (n INT PRIMARY KEY); INSERT INTO t SELECT EXPLODE(GENERATE_SERIES(1, 2000))");
    let mut limited = engine.session();
    limited.set_max_query_memory(1 << 20);
    let mut pairs = subscription(&mut limited, "SELECT * FROM t a, t b EMIT CHANGES");
    assert_eq!(pairs.next().unwrap().unwrap_err().kind(), ErrorKind::Limit);

    let (mut patient, is_cancelled) = (engine.session(), Arc::new(AtomicBool::new(false)));
    let flag = is_cancelled.clone();
    patient.cancel_queries_when(move || flag.load(Ordering::Relaxed));
    let mut endless =
        subscription(&mut patient, "SELECT COUNT(*) FROM t a, t b, t c WHERE a.n + b.n < c.n - 5000 EMIT CHANGES");
    let mut count = subscription(&mut engine, "SELECT COUNT(*) FROM t EMIT CHANGES");
    engine.execute("INSERT INTO t VALUES (0)").unwrap();
    engine.commit().unwrap();
    assert_eq!([next_changes(&mut count), next_changes(&mut count)].concat(), ["2000 +1", "2000 -1", "2001 +1"]);
    is_cancelled.store(true, Ordering::Relaxed);
    assert_eq!(endless.next().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn a_failing_expression_can_be_mended_or_corrected() {
    let script = "CREATE TABLE t (id INT PRIMARY KEY, n INT) WITH (PATH='t.csv'); CREATE TABLE v AS SELECT id, 100 / n AS q FROM t;";
    for (cure, last) in [("id,n\n1,100\n2,5\n3,50\n", "3,2,2,1"), ("id,n\n1,100\n2,0\n3,50\n2,5\n", "3,2,0,1")] {
        let folder = Folder::with(&[("t.csv", "id,n\n1,100\n2,0\n3,50\n")]);
        let replay = || folder.resumed(script).commit_every(1).changes("v", folder.path("v.csv"));
        for _ in 0..2 {
            assert_eq!(replay().run().unwrap_err().kind(), ErrorKind::Expression);
        }
        fs::write(folder.path("t.csv"), cure).unwrap();
        replay().run().unwrap();
        assert_eq!((folder.records("v.csv").len(), folder.records("v.csv").pop().unwrap()), (3, last.to_owned()));
        assert_eq!(printed(folder.resumed(script)), ["v: 1,1", "v: 2,20", "v: 3,2"]);
    }
}

#[test]
fn a_key_that_repeats_stops_an_output_by_key_before_it_loses_a_row() {
    let folder = Folder::with(&[]);
    let script =
        "CREATE TABLE a (k INT PRIMARY KEY, region VARCHAR); CREATE TABLE b (k INT PRIMARY KEY, region VARCHAR);
        CREATE TABLE v AS SELECT COALESCE(x.region, y.region) AS region, sales, refunds
          FROM (SELECT region, COUNT(*) AS sales FROM a GROUP BY region) x
          FULL JOIN (SELECT region, COUNT(*) AS refunds FROM b GROUP BY region) y ON x.region = y.region;
        CREATE TABLE n AS SELECT COUNT(*) AS n FROM (SELECT DISTINCT region FROM v);
        INSERT INTO a VALUES (1, NULL); INSERT INTO b VALUES (1, NULL);";
    assert_eq!(printed(folder.replay(script)), ["n: 1"]);
    let error = folder.replay(script).upserts("v", folder.path("v.csv")).run().unwrap_err();
    assert!(error.kind() == ErrorKind::Unique && error.hint().unwrap().contains("IS NOT DISTINCT FROM"), "{error}");
}
