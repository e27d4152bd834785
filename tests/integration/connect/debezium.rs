//! What Debezium's events do to a table, across runs.

use serde_json::{Value, json};

use super::support::Job;

const UNAVAILABLE: &str = "__debezium_unavailable_value";

const RESUMED: &[&str] = &["--state=state", "--output=shown=-", "--format=jsonl"];

fn job(columns: &str, options: &str) -> Job {
    Job::new(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY, {columns}) WITH (PATH = 'events.jsonl', ENVELOPE = 'debezium'{options});
         CREATE TABLE shown AS SELECT * FROM t;"
    ))
}

/// Appends an event, and gives the table's rows after it.
fn apply(job: &Job, event: Value) -> Vec<Value> {
    job.append("events.jsonl", &format!("{event}\n"));
    job.succeeds(RESUMED).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_placeholder_keeps_the_old_value() {
    let job = job(
        "n INT, body VARCHAR NOT NULL, blob BYTES, tags ARRAY<VARCHAR>, sizes ARRAY<INT>, owners ARRAY<UUID>, \
         notes MAP<VARCHAR, VARCHAR>",
        "",
    );
    let mut row = json!({
        "id": 1, "n": 0, "body": "long", "blob": "AQI=", "tags": ["a"], "sizes": [1, 2],
        "owners": ["00000000-0000-0000-0000-000000000001"], "notes": {"k": "v"},
    });
    apply(&job, json!({"op": "c", "after": row}));
    for n in 1..=2 {
        let update = json!({
            "id": 1, "n": n, "body": UNAVAILABLE, "blob": "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",
            "tags": [UNAVAILABLE], "sizes": UNAVAILABLE.as_bytes(), "owners": ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"],
            "notes": json!({UNAVAILABLE: UNAVAILABLE}).to_string(),
        });
        row["n"] = n.into();
        assert_eq!(apply(&job, json!({"op": "u", "after": update})), [row.clone()]);
    }
}

#[test]
fn a_placeholder_keeps_the_old_value_where_no_view_reads_the_event_time() {
    let job = job("at BIGINT, body VARCHAR", ", TIMESTAMP = 'at'");
    apply(&job, json!({"op": "c", "after": {"id": 1, "at": 1, "body": "long"}}));
    let update = json!({"op": "u", "after": {"id": 1, "at": 2, "body": UNAVAILABLE}});
    assert_eq!(apply(&job, update), [json!({"id": 1, "at": 2, "body": "long"})]);
}

#[test]
fn a_placeholder_with_no_old_value_is_an_error() {
    let job = job("body VARCHAR", "");
    job.append("events.jsonl", &format!("{}\n", json!({"op": "u", "after": {"id": 1, "body": UNAVAILABLE}})));
    job.fails(RESUMED, "REPLICA IDENTITY FULL");
}

#[test]
fn a_delete_applies_whatever_its_version() {
    let job = job("version INT NOT NULL", ", VERSION = 'version'");
    assert_eq!(apply(&job, json!({"op": "c", "after": {"id": 1, "version": 5}})).len(), 1);
    assert!(apply(&job, json!({"op": "d", "before": {"id": 1, "version": 0}})).is_empty());
}

#[test]
fn a_later_run_knows_the_encodings() {
    let job = job("price DECIMAL(9, 0), at TIMESTAMP", "");
    apply(&job, json!({"op": "c", "after": {"id": 1, "price": "5", "at": 1_709_557_500_000_000_i64}}));
    let rows = apply(&job, json!({"op": "u", "after": {"id": 1, "price": "1234", "at": 170_856_000_000_000_i64}}));
    assert_eq!(rows, [json!({"id": 1, "price": 1234, "at": "1975-06-01T12:00:00.000"})]);
}
