//! Money moves between accounts, and no commit shows a total other than zero.

use std::fmt::Write;

use millpond::{Engine, Value};

use super::{Folder, engine, select};

const VIEWS: &str = "
    CREATE TABLE credits AS SELECT COALESCE(SUM(cents), 0) AS cents FROM accounts WHERE cents > 0;
    CREATE TABLE debits AS SELECT COALESCE(SUM(cents), 0) AS cents FROM accounts WHERE cents < 0;
    CREATE TABLE total AS SELECT c.cents AS credits, c.cents + d.cents AS total FROM credits c, debits d;";

#[test]
fn transfers_in_a_file_sum_to_zero_at_every_commit() {
    let (mut random, mut balances) = (fastrand::Rng::with_seed(1), [0_i64; 12]);
    let mut log = "id,cents,__commit\n".to_owned();
    for transfer in 0..400 {
        let cents = random.i64(1..500);
        for (account, change) in [(random.usize(..12), -cents), (random.usize(..12), cents)] {
            balances[account] += change;
            writeln!(log, "{account},{},{transfer}", balances[account]).unwrap();
        }
    }
    let folder = Folder::with(&[("log.csv", &log)]);
    let script = format!("CREATE TABLE accounts (id INT PRIMARY KEY, cents BIGINT) WITH (PATH='log.csv'); {VIEWS}");
    for (workers, commit_every) in [(1, 1), (3, 1), (2, 7)] {
        let replay = folder.replay(&script).engine(Engine::builder().workers(workers)).commit_every(commit_every);
        replay.changes("total", folder.path("total.csv")).run().unwrap();
        let changes = folder.records("total.csv");
        assert!(changes.len() > 400 / commit_every as usize);
        assert!(changes.iter().all(|change| change.split(',').nth(1) == Some("0")), "{changes:?}");
    }
}

#[test]
fn transfers_from_several_sessions_sum_to_zero_at_every_commit() {
    let mut engine = engine(&format!("CREATE TABLE accounts (id INT PRIMARY KEY, cents BIGINT); {VIEWS}"));
    engine.insert_all("accounts", (0..5).map(|id| (id, 0))).unwrap();
    let totals = engine.subscribe("total").unwrap();
    std::thread::scope(|scope| {
        for payer in 1..5 {
            let mut session = engine.session();
            scope.spawn(move || {
                let transfer = format!(
                    "BEGIN;
                     UPDATE accounts SET cents = cents - 3 WHERE id = {payer};
                     UPDATE accounts SET cents = cents + 3 WHERE id = 0;
                     COMMIT;"
                );
                for _ in 0..25 {
                    while let Err(error) = session.execute(&transfer) {
                        assert_eq!(error.kind(), millpond::ErrorKind::Conflict);
                    }
                }
            });
        }
    });
    assert_eq!(select(&mut engine, "SELECT * FROM total"), ["300,0"]);
    drop(engine);
    let totals: Vec<Value> =
        totals.flat_map(|changes| changes.unwrap().iter().map(|(row, _)| row[1].clone()).collect::<Vec<_>>()).collect();
    assert!(totals.len() >= 50 && totals.iter().all(|total| *total == Value::Int(0)), "{totals:?}");
}
