//! `transaction`, `commit`, `write` and `replace`.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use millpond::{Error, ErrorKind, ProblemKind, Result};

use super::{Folder, engine, lines, next_changes, select};
use crate::seeds::for_seeds;

const ACCOUNTS: &str = "
    CREATE TABLE accounts (id INT PRIMARY KEY, cents BIGINT NOT NULL);
    CREATE TABLE total AS SELECT SUM(cents) AS cents, 1000 / MIN(cents) AS ratio FROM accounts;
    INSERT INTO accounts VALUES (1, 50), (2, 50);";

#[test]
fn a_transaction_is_visible_when_it_returns_with_its_value_and_problems() {
    let mut engine = engine(ACCOUNTS);
    let (seen, commit) = engine
        .transaction(|tx| {
            assert_eq!(tx.write("UPDATE accounts SET cents = cents - $1 WHERE id = $2", (50, 1))?, 1);
            tx.insert("accounts", &(3, 50))?;
            tx.query("SELECT COUNT(*) FROM accounts", ())?.deserialize::<i64>()
        })
        .unwrap();
    let snapshot = engine.reader().snapshot();
    assert_eq!((seen, commit.number), (vec![3], snapshot.commit()));
    assert_eq!(commit.problems.iter().map(|problem| problem.kind).collect::<Vec<_>>(), [ProblemKind::Expression]);
    assert_eq!(lines(&snapshot.query("SELECT cents FROM total", ()).unwrap()), ["100"]);
}

#[test]
fn nothing_of_a_transaction_is_kept_unless_all_went_well() {
    let mut engine = engine(ACCOUNTS);
    let endings: [fn(&mut millpond::Engine) -> Result<()>; 6] = [
        |_| Err(Error::new(ErrorKind::Data, "refused")),
        |tx| Ok(_ = tx.insert("accounts", &(3, None::<i64>))),
        |tx| Ok(_ = tx.write("UPDATE accounts SET", ())),
        |tx| tx.commit().map(drop),
        |tx| tx.execute("COMMIT").map(drop),
        |tx| tx.transaction(|_| Ok(())).map(drop),
    ];
    for ending in endings {
        assert!(engine.transaction(|tx| tx.delete("accounts", &1).and_then(|()| ending(tx))).is_err());
    }
    let panicking = || engine.transaction(|tx| tx.delete("accounts", &1).map(|()| panic!("half way")));
    assert!(catch_unwind(AssertUnwindSafe(panicking)).is_err());
    assert!(!engine.in_transaction());
    assert_eq!(select(&mut engine, "SELECT * FROM accounts"), ["1,50", "2,50"]);
}

#[test]
fn commit_commits_what_rollback_would_roll_back() {
    let mut engine = engine(ACCOUNTS);
    engine.execute("BEGIN; DELETE FROM accounts WHERE id = 1").unwrap();
    engine.commit().unwrap();
    assert!(!engine.in_transaction());
    assert_eq!(lines(&engine.reader().snapshot().query("SELECT * FROM accounts", ()).unwrap()), ["2,50"]);
}

#[test]
fn write_takes_one_writing_statement_and_all_its_parameters() {
    let mut engine = engine(ACCOUNTS);
    for sql in
        ["SELECT 1", "DROP TABLE total", "DELETE FROM accounts; DELETE FROM accounts", "UPDATE accounts SET cents = $1"]
    {
        assert_eq!(engine.write(sql, ()).unwrap_err().kind(), ErrorKind::Usage, "{sql}");
    }
    assert_eq!(engine.write("DELETE FROM accounts WHERE id = ANY($1) RETURNING id", ([2, 3],)).unwrap(), 1);
    assert_eq!(select(&mut engine, "SELECT cents FROM total"), ["50"]);
}

#[test]
fn a_replaced_table_equals_its_snapshot_after_a_step_of_just_the_difference() {
    for_seeds(6, |rng| {
        let is_keyed = rng.bool();
        let mut engine =
            engine(&format!("CREATE TABLE t (id INT {}, n INT);", if is_keyed { "PRIMARY KEY" } else { "" }));
        let mut before: BTreeMap<(i32, i32), i64> = BTreeMap::new();
        for _ in 0..20 {
            let rows: Vec<(i32, i32)> = (0..rng.usize(..10)).map(|_| (rng.i32(0..5), rng.i32(0..2))).collect();
            let standing =
                if is_keyed { BTreeMap::from_iter(rows.clone()).into_iter().collect() } else { rows.clone() };
            let mut after = BTreeMap::new();
            standing.iter().for_each(|row| *after.entry(*row).or_default() += 1);
            let copies = |table: &BTreeMap<_, i64>, row| table.get(row).copied().unwrap_or(0);
            let mut changes: BTreeMap<_, u64> = BTreeMap::new();
            for row in before.keys().chain(after.keys()).filter(|row| copies(&before, *row) != copies(&after, *row)) {
                changes.insert(
                    (row.0, if is_keyed { 0 } else { row.1 }),
                    copies(&before, row).abs_diff(copies(&after, row)),
                );
            }

            let records = engine.stats().records;
            let changed = engine.replace("t", &rows).unwrap();
            let mut found: Vec<(i32, i32)> = engine.query("SELECT * FROM t", ()).unwrap().deserialize().unwrap();
            let mut expected = standing;
            found.sort();
            expected.sort();
            assert_eq!((found, changed), (expected, changes.values().sum()));
            assert!(engine.stats().records - records <= changed);
            before = after;
        }
    });
}

#[test]
fn a_replacement_is_one_step_and_part_of_its_transaction() {
    let mut engine = engine(&format!("{ACCOUNTS} CREATE STREAM sums AS SELECT cents FROM total;"));
    engine.commit().unwrap();
    let mut sums = engine.subscribe("sums").unwrap();
    let mut other = engine.session();
    let conflicting = engine.transaction(|tx| {
        tx.replace("accounts", [(1, 7)])?;
        assert_eq!(select(tx, "SELECT * FROM accounts"), ["1,7"]);
        other.insert("accounts", &(3, 1))
    });
    assert_eq!(conflicting.unwrap_err().kind(), ErrorKind::Conflict);
    engine.replace("accounts", [(2, 1), (4, 1), (5, 1)]).unwrap();
    engine.commit().unwrap();
    assert_eq!([next_changes(&mut sums), next_changes(&mut sums)], [["101,false +1"], ["3,false +1"]]);
}

#[test]
fn a_stream_or_a_versioned_table_cannot_be_replaced() {
    let mut engine = engine("CREATE STREAM s (n INT); CREATE TABLE t (n INT PRIMARY KEY) WITH (VERSION='n');");
    for name in ["s", "t"] {
        assert_eq!(engine.replace(name, [1]).unwrap_err().kind(), ErrorKind::Invalid);
    }
}

#[test]
fn a_write_that_is_taken_in_portions_keeps_its_order_and_survives_a_restart() {
    let folder = Folder::with(&[]);
    let mut engine = folder.stored().build().unwrap();
    engine
        .execute("CREATE TABLE t (id INT PRIMARY KEY, n INT); CREATE TABLE v AS SELECT COUNT(*), MIN(n) FROM t")
        .unwrap();
    let mut changes = engine.subscribe("v").unwrap();
    engine.insert_all("t", (0..100_000).map(|n| (n % 1000, n))).unwrap();
    engine.commit().unwrap();
    assert_eq!(
        changes.nth(1).unwrap().unwrap().deserialize::<(i64, Option<i32>)>().unwrap()[1],
        ((1000, Some(99_000)), 1)
    );
    drop(engine);
    assert_eq!(select(&mut folder.stored().build().unwrap(), "SELECT * FROM v"), ["1000,99000"]);
}

#[test]
fn a_write_of_several_rows_names_the_one_that_does_not_fit() {
    let mut engine = engine("CREATE TABLE t (id INT PRIMARY KEY);");
    let inserted = engine.insert_all("t", ["1", "two"]).unwrap_err();
    let deleted = engine.delete_all("t", ["1", "two"]).unwrap_err();
    assert_eq!([inserted.location(), deleted.location()], [Some("row 2, column id"); 2]);
    assert_eq!(engine.insert("t", &"two").unwrap_err().location(), Some("column id"));
}
