//! What a snapshot shows while the engine goes on.

use std::sync::atomic::{AtomicBool, Ordering};

use millpond::Snapshot;

use super::engine_with;

fn number(snapshot: &Snapshot, sql: &str) -> i64 {
    snapshot.query(sql, ()).unwrap().deserialize::<Option<i64>>().unwrap()[0].unwrap_or(0)
}

#[test]
fn a_snapshot_stays_at_its_commit_and_outlives_the_engine() {
    let mut engine = engine_with("CREATE TABLE t (id INT PRIMARY KEY, n BIGINT); INSERT INTO t VALUES (1, 10);");
    let reader = engine.reader();
    let old = reader.snapshot();
    engine.insert("t", &(1, 20)).unwrap();
    let commit = engine.commit().unwrap().number;
    drop(engine);
    assert!(old.commit() < commit);
    assert_eq!(reader.snapshot().commit(), commit);
    assert_eq!([&old, &reader.snapshot()].map(|snapshot| number(snapshot, "SELECT n FROM t")), [10, 20]);
}

#[test]
fn a_snapshot_keeps_each_of_many_tables_while_others_change_and_go() {
    const TABLES: i64 = 70;
    let create = |table| format!("CREATE TABLE t{table} (n BIGINT); INSERT INTO t{table} VALUES ({table});");
    let mut engine = engine_with(&(0..TABLES).map(create).collect::<String>());
    let before = engine.reader().snapshot();
    for table in 0..TABLES {
        if table < TABLES / 2 {
            engine.execute(&format!("DROP TABLE t{table}")).unwrap();
        } else if table % 2 == 0 {
            engine.insert(&format!("t{table}"), &1000).unwrap();
        }
    }
    engine.commit().unwrap();
    let after = engine.reader().snapshot();

    for table in 0..TABLES {
        let sql = format!("SELECT SUM(n) FROM t{table}");
        assert_eq!(number(&before, &sql), table);
        if table < TABLES / 2 {
            assert!(after.query(&sql, ()).is_err());
        } else {
            assert_eq!(number(&after, &sql), if table % 2 == 0 { table + 1000 } else { table });
        }
    }
}

#[test]
fn readers_never_see_money_in_transit() {
    let engine = engine_with(
        "CREATE TABLE accounts (id INT PRIMARY KEY, cents BIGINT);
         CREATE TABLE credit AS SELECT SUM(cents) AS cents FROM accounts WHERE cents > 0;
         CREATE TABLE debt AS SELECT SUM(cents) AS cents FROM accounts WHERE cents < 0;
         INSERT INTO accounts VALUES (0, 0), (1, 0), (2, 0), (3, 0);",
    );
    let reader = engine.reader();
    let is_done = AtomicBool::new(false);
    let transfer = |seed| {
        let mut session = engine.session();
        let mut rng = fastrand::Rng::with_seed(seed);
        move || {
            for _ in 0..40 {
                let [from, to, cents] = [rng.i32(0..4), rng.i32(0..4), rng.i32(1..1000)];
                let update = |id, cents| format!("UPDATE accounts SET cents = cents + {cents} WHERE id = {id};");
                let transfer = format!("BEGIN; {} {} COMMIT;", update(from, -cents), update(to, cents));
                while let Err(error) = session.execute(&transfer) {
                    assert_eq!(error.kind(), millpond::ErrorKind::Conflict);
                }
            }
        }
    };
    let audit = || {
        while !is_done.load(Ordering::Relaxed) {
            let snapshot = reader.snapshot();
            assert_eq!(number(&snapshot, "SELECT * FROM credit") + number(&snapshot, "SELECT * FROM debt"), 0);
            std::thread::yield_now();
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(audit);
        scope.spawn(audit);
        let writers = [1, 2].map(|seed| scope.spawn(transfer(seed))).map(|writer| writer.join());
        is_done.store(true, Ordering::Relaxed);
        // Only now, so that a writer's panic does not leave the readers running.
        for outcome in writers {
            outcome.unwrap();
        }
    });
    assert!(number(&reader.snapshot(), "SELECT * FROM credit") > 0);
    assert_eq!(number(&reader.snapshot(), "SELECT SUM(cents) FROM accounts"), 0);
}
