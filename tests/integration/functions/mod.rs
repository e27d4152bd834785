//! Functions and operators, through SQL.
//!
//! Each line of `examples/*.txt` is a `SELECT` list, an arrow, and either the row that it gives or a part of its error.

mod added;
#[cfg(all(feature = "cli", feature = "postgres"))]
mod postgres;

use millpond::{Dialect, Engine, Rows};

const READINGS: &str = "
    CREATE TABLE t (id INT PRIMARY KEY, n INT, x DOUBLE, s VARCHAR);
    INSERT INTO t VALUES
        (1, 4, 1.5, 'b'), (2, 0, 2.5, 'a'), (3, NULL, NULL, NULL), (4, 4, 8.0, 'c'), (5, 1, -2.0, 'a');";

/// Values between `|`, and rows between `;`.
fn show(rows: &Rows) -> String {
    let row = |row: Vec<_>| row.iter().map(ToString::to_string).collect::<Vec<_>>().join(" | ");
    rows.iter().map(row).collect::<Vec<_>>().join("; ")
}

fn check(examples: &str, dialect: Dialect) {
    let mut engine = Engine::builder().workers(1).dialect(dialect).build().unwrap();
    engine.execute(READINGS).unwrap();
    engine.commit().unwrap();
    let mut wrong = Vec::new();
    for line in examples.lines().filter(|line| !line.is_empty() && !line.starts_with("--")) {
        let (list, expected) = line.split_once(" → ").unwrap();
        let found = engine.query(&format!("SELECT {list}"), ()).map(|rows| show(&rows));
        let is_right = match (&found, expected.strip_prefix("error: ")) {
            (Ok(rows), None) => rows == expected,
            (Err(error), Some(part)) => {
                error.message().contains(part) || error.hint().is_some_and(|hint| hint.contains(part))
            }
            _ => false,
        };
        if !is_right {
            wrong.push(format!("{line}\n    gave {}", found.unwrap_or_else(|error| error.to_string())));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

macro_rules! examples {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            check(include_str!(concat!("examples/", stringify!($name), ".txt")), Dialect::Standard);
        }
    )*};
}

examples!(operators, casts, numbers, text, formats, times, collections, aggregates, intervals, documents);

#[test]
fn ksqldb() {
    check(include_str!("examples/ksqldb.txt"), Dialect::Ksqldb);
}

#[test]
fn the_manual_s_differences_between_dialects_are_real() {
    let manual = include_str!("../../../docs/functions.md");
    let table = manual.split_once("## Dialects").unwrap().1.split("\n## ").next().unwrap();
    let rows: Vec<&str> = table.lines().filter_map(|line| line.strip_prefix("| `")).collect();
    assert!(rows.len() > 20);
    for row in rows {
        let row = row.replace("a failure", "error: ");
        let cells: Vec<&str> =
            row.split(" | ").map(|cell| cell.trim_matches('`').trim_start_matches("empty text")).collect();
        check(&format!("{} → {}", cells[0], cells[1]), Dialect::Standard);
        check(&format!("{} → {}", cells[0], cells[2]), Dialect::Ksqldb);
    }
}

#[test]
fn aggregates_over_a_stream_follow_its_events() {
    let mut engine = Engine::builder().workers(2).build().unwrap();
    engine
        .execute(
            "CREATE STREAM events (s VARCHAR);
             CREATE TABLE seen AS SELECT EARLIEST_BY_OFFSET(s), LATEST_BY_OFFSET(s), LATEST_BY_OFFSET(s, false),
                 EARLIEST_BY_OFFSET(s, 2), LATEST_BY_OFFSET(s, 3, false), COLLECT_LIST(s), COLLECT_SET(s),
                 STRING_AGG(DISTINCT s, '') FROM events;
             INSERT INTO events VALUES ('c'); INSERT INTO events VALUES ('a'); INSERT INTO events VALUES ('c');
             INSERT INTO events VALUES ('b'); INSERT INTO events VALUES (NULL);",
        )
        .unwrap();
    engine.commit().unwrap();
    assert_eq!(
        show(&engine.query("SELECT * FROM seen", ()).unwrap()),
        "c | b | NULL | [c, a] | [c, b, NULL] | [c, a, c, b, NULL] | [c, a, b, NULL] | cab"
    );
}

#[test]
fn a_failure_gives_null_for_its_own_part_and_is_reported() {
    let mut engine = Engine::builder().workers(1).build().unwrap();
    engine.execute(READINGS).unwrap();
    engine.commit().unwrap();
    engine
        .execute("CREATE TABLE shares AS SELECT id, TRANSFORM(ARRAY[n, 2], d => 8 / d) AS parts FROM t WHERE id > 5")
        .unwrap();
    engine.execute("INSERT INTO t (id, n) VALUES (6, 4), (7, 0), (8, NULL)").unwrap();
    let commit = engine.commit().unwrap();
    assert_eq!(commit.problems.len(), 1);
    assert!(commit.problems[0].to_string().contains("division by zero"));
    let parts = engine.query("SELECT parts FROM shares ORDER BY id", ()).unwrap();
    assert_eq!(show(&parts), "[2, 4]; [NULL, 4]; [NULL, 4]");
}
