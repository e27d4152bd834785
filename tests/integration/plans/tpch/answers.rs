//! The views against SQLite, which runs each query afresh on the same rows.

use std::collections::{BTreeSet, HashSet};

use millpond::{Decimal, Engine, Value};
use rusqlite::types::Value as Peer;
use tpchgen::distribution::Distributions;
use tpchgen::text::TextPool;

use super::sqlite::Sqlite;
use super::workload::{QUERIES, TABLES, Table};
use super::{all_columns, engine_with_views, query};

const SCALE: f64 = 0.001;
const TEXT_POOL_BYTES: i32 = 1 << 16;
/// Each change deletes one row in so many, and puts back those that the change before it deleted. The large ones
/// reach the answers that only a few rows make.
const CHANGES: [u8; 4] = [30, 2, 2, 250];

/// How far apart two computations in doubles may end, relative to their result.
const ROUNDING: f64 = 1e-14;

type Answer = Vec<Vec<Value>>;

/// The table's rows. At this scale a part's four suppliers are not always different, so some keys come twice.
fn generate(table: &Table, text: &TextPool) -> Vec<String> {
    let key_columns = table.key_columns();
    let mut keys = HashSet::new();
    let is_new = |row: &String| {
        let fields: Vec<&str> = row.split('|').collect();
        keys.insert(key_columns.iter().map(|&column| fields[column].to_owned()).collect::<Vec<_>>())
    };
    table.generate(SCALE, text).filter(is_new).collect()
}

/// SQLite has no decimals, but at this scale its doubles have digits to spare. So it must give a decimal to the last
/// place.
fn agrees(value: &Value, peer: &Peer) -> bool {
    match (value, peer) {
        (Value::Null, Peer::Null) => true,
        (Value::Int(number), Peer::Integer(other)) => number == other,
        (Value::Decimal(whole), Peer::Integer(other)) => *whole == Decimal::new((*other).into(), 0),
        (Value::Text(text), Peer::Text(other)) => text == other,
        (Value::Date(_), Peer::Text(other)) => value.to_string() == *other,
        (Value::Double(x), Peer::Real(other)) => (x - other).abs() <= ROUNDING * other.abs(),
        (Value::Decimal(decimal), Peer::Real(other)) => {
            decimal.units() == (other * 10_f64.powi(decimal.scale().into())).round() as i128
        }
        _ => false,
    }
}

/// Checks that the view has SQLite's rows, in any order, and returns them.
fn check_answer(engine: &mut Engine, sqlite: &Sqlite, number: usize, when: &str) -> Answer {
    let mut expected = sqlite.answer(&query(number));
    let rows: Answer = engine.query(&format!("SELECT * FROM q{number}"), ()).unwrap().iter().collect();
    for row in &rows {
        let is_same = |peer: &Vec<Peer>| peer.len() == row.len() && row.iter().zip(peer).all(|(a, b)| agrees(a, b));
        let Some(position) = expected.iter().position(is_same) else {
            panic!("query {number} {when}: {row:?} is not among {expected:?}");
        };
        expected.swap_remove(position);
    }
    assert!(expected.is_empty(), "query {number} {when} lacks {expected:?}");
    rows
}

/// Checks every view, and returns their rows.
fn check_answers(engine: &mut Engine, sqlite: &Sqlite, when: &str) -> Vec<Answer> {
    assert_eq!(engine.commit().unwrap().problems, []);
    QUERIES.map(|number| check_answer(engine, sqlite, number, when)).collect()
}

/// The NULLs of an aggregate over no rows are no answer either.
fn assert_answered(answers: &[Answer], when: &str) {
    for (number, rows) in QUERIES.zip(answers) {
        assert!(rows.iter().flatten().any(|value| !value.is_null()), "query {number} has no answer {when}");
    }
}

#[test]
fn tpch_views_match_sqlite_before_and_after_deletes_and_inserts() {
    let text = TextPool::new(TEXT_POOL_BYTES, Distributions::static_default());
    let mut engine = engine_with_views(3);
    let sqlite = Sqlite::new();
    let mut live = TABLES.each_ref().map(|table| generate(table, &text));
    for (table, rows) in TABLES.iter().zip(&live) {
        table.insertion(&all_columns(table), rows)(&mut engine).unwrap();
        sqlite.insert(table, rows);
    }
    let mut answers = check_answers(&mut engine, &sqlite, "at first");
    assert_answered(&answers, "at first");

    let mut rng = fastrand::Rng::with_seed(1);
    let mut deleted: [Vec<String>; TABLES.len()] = Default::default();
    let mut unchanged = BTreeSet::from_iter(QUERIES);
    for (change, one_in) in (1..).zip(CHANGES) {
        for ((table, live), deleted) in TABLES.iter().zip(&mut live).zip(&mut deleted) {
            table.insertion(&all_columns(table), deleted)(&mut engine).unwrap();
            sqlite.insert(table, deleted);
            live.append(deleted);

            deleted.extend(live.extract_if(.., |_| rng.u8(..one_in) == 0));
            table.deletion(deleted)(&mut engine).unwrap();
            sqlite.delete(table, deleted);
        }
        let new_answers = check_answers(&mut engine, &sqlite, &format!("after change {change}"));
        unchanged.retain(|number| new_answers[number - 1] == answers[number - 1]);
        answers = new_answers;
    }
    assert_answered(&answers, "at last");
    assert!(unchanged.is_empty(), "no change reached the answers of {unchanged:?}");
}
