//! Enough rows to reach the paths that only size opens. Each test names the thresholds that its sizes pass.

mod folding;
mod growth;
mod pause;
mod ranking;
mod types;

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use millpond::{Engine, Value};

use super::domain::{Cell, Domain};
use super::{rows_of, sorted};

#[derive(Clone, Copy)]
struct Row {
    id: i64,
    key: Cell,
    value: Cell,
}

/// A stream or a table with the columns `id`, `k` and `v`, and the rows that the engine has been given for it.
struct Source {
    name: &'static str,
    keys: Domain,
    values: Domain,
    rows: BTreeMap<i64, Row>,
}

impl Source {
    /// A table whose primary key is `id`.
    fn table(engine: &mut Engine, name: &'static str, keys: &Domain, values: &Domain) -> Self {
        let columns = format!("id BIGINT PRIMARY KEY, k {}, v {}", keys.type_name(), values.type_name());
        engine.execute(&format!("CREATE TABLE {name} ({columns})")).unwrap();
        Self { name, keys: keys.clone(), values: values.clone(), rows: BTreeMap::new() }
    }

    /// A stream whose event time is `id`. No id may be written twice.
    fn stream(engine: &mut Engine, name: &'static str, keys: &Domain, values: &Domain) -> Self {
        let columns = format!("id BIGINT, k {}, v {}", keys.type_name(), values.type_name());
        engine.execute(&format!("CREATE STREAM {name} ({columns}) WITH (TIMESTAMP='id')")).unwrap();
        Self { name, keys: keys.clone(), values: values.clone(), rows: BTreeMap::new() }
    }

    /// Writes rows as one step.
    fn write(&mut self, engine: &mut Engine, rows: &[Row], rng: &mut Rng) {
        let mut records = Vec::new();
        for row in rows {
            records.push(vec![Value::Int(row.id), self.keys.input(row.key, rng), self.values.input(row.value, rng)]);
            self.rows.insert(row.id, *row);
        }
        engine.insert_all(self.name, records).unwrap();
    }

    /// Rows with these ids, the keys that `key` draws, and any values.
    fn draw(&self, ids: Range<i64>, rng: &mut Rng, mut key: impl FnMut(&mut Rng) -> Cell) -> Vec<Row> {
        ids.map(|id| Row { id, key: key(rng), value: self.values.draw(rng) }).collect()
    }

    /// Deletes rows as one step.
    fn delete_where(&mut self, engine: &mut Engine, mut goes: impl FnMut(&Row) -> bool) {
        let ids: Vec<i64> = self.rows.extract_if(.., |_, row| goes(row)).map(|(id, _)| id).collect();
        engine.delete_all(self.name, ids).unwrap();
    }

    fn rows(&self) -> impl Iterator<Item = Row> {
        self.rows.values().copied()
    }

    /// The rows of each key.
    fn groups(&self) -> BTreeMap<Cell, Vec<Row>> {
        let mut groups = BTreeMap::<Cell, Vec<Row>>::new();
        for row in self.rows() {
            groups.entry(row.key).or_default().push(row);
        }
        groups
    }
}

fn values(rows: &[Row]) -> impl Iterator<Item = Cell> {
    rows.iter().map(|row| row.value)
}

fn count<T>(items: &[T]) -> Cell {
    Some(items.len() as i64)
}

fn commit(engine: &mut Engine) {
    assert_eq!(engine.commit().unwrap().problems, []);
}

/// Names only the first difference, since there may be thousands of rows.
#[track_caller]
fn assert_rows(rows: &[Vec<Cell>], expected: &[Vec<Cell>], what: &str) {
    for position in 0..rows.len().max(expected.len()) {
        assert_eq!(rows.get(position), expected.get(position), "row {position} of {what}");
    }
}

/// `case` says how to run it again.
#[track_caller]
fn assert_view(engine: &mut Engine, view: &str, columns: &[&Domain], expected: Vec<Vec<Cell>>, case: &str) {
    assert_rows(&rows_of(engine, view, columns), &sorted(expected), &format!("{view}, {case}"));
}
