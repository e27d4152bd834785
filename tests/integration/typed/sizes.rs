//! `state_bytes` counts what keys, values and accumulators own.

use millpond::typed::{Accumulator, Dataflow, Table};
use serde::{Deserialize, Serialize};

const ROWS: u32 = 200;
const TEXT_BYTES: usize = 10_000;

type Value = (u32, Vec<String>);

/// The values, and for each the number of its copies.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Tally(std::collections::BTreeMap<Value, i64>);

impl Accumulator<Value> for Tally {
    type Output = usize;

    fn add(&mut self, value: &Value, copies: i64) {
        *self.0.entry(value.clone()).or_default() += copies;
    }

    fn merge(&mut self, other: Self) {
        other.0.iter().for_each(|(value, copies)| self.add(value, *copies));
    }

    fn result(&self) -> usize {
        self.0.len()
    }
}

#[test]
fn tuples_count_with_what_they_own_until_they_go() {
    type AddView = fn(Table<'_, u32, Value>);
    // With how many copies of the texts each holds, the source's among them.
    let views: [(AddView, usize); 5] = [
        (|_| (), 1),
        (|rows| _ = rows.distinct(), 2),
        (|rows| _ = rows.join(rows), 3),
        (|rows| _ = rows.group_by(|_, _| ()).reduce(|live| live.len()), 2),
        (|rows| _ = rows.group_by(|key, _| *key).aggregate::<Tally>(), 2),
    ];
    for (number, (view, copies)) in views.into_iter().enumerate() {
        let (mut flow, input) = Dataflow::build(2, |graph| {
            let (input, rows) = graph.table();
            view(rows);
            input
        })
        .unwrap();
        (0..ROWS).for_each(|key| input.upsert(key, (key, vec!["x".repeat(TEXT_BYTES)])));
        let texts = ROWS as usize * TEXT_BYTES;
        let bytes = flow.commit().unwrap().state_bytes;
        assert_eq!(bytes / texts, copies, "view {number} has {bytes}");

        (0..ROWS).for_each(|key| input.delete(key));
        assert!(flow.commit().unwrap().state_bytes < texts / 10, "view {number}");
    }
}
