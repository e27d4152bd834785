//! An operator's largest groups, for `EXPLAIN ANALYZE`.

use std::any::Any;
use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::rc::Rc;

use super::protocol::LargestGroups;
use crate::operators::Machine;
use crate::value::{DataType, Row, Value};

const SHOWN: usize = 3;

/// Each worker names more than are shown, because a group may be spread over all of them.
const CANDIDATES: usize = 32;

type Visit = dyn Fn(&mut dyn FnMut(&dyn Any, usize));

/// A way to look at one worker's groups.
pub(super) struct Groups {
    visit: Box<Visit>,
    key_types: Vec<DataType>,
}

impl Groups {
    pub(super) fn of(machine: Rc<RefCell<impl Machine>>, key_types: Vec<DataType>) -> Self {
        Self { visit: Box::new(move |visit| machine.borrow_mut().visit_groups(visit)), key_types }
    }

    pub(super) fn largest(&self) -> LargestGroups {
        if self.key_types.is_empty() {
            return Vec::new();
        }
        let mut largest = BinaryHeap::new();
        (self.visit)(&mut |key, rows| {
            if let Some(key) = key.downcast_ref::<Row>() {
                largest.push((Reverse(rows), key.clone()));
            }
            if largest.len() > CANDIDATES {
                largest.pop();
            }
        });
        largest.into_iter().map(|(Reverse(rows), key)| (self.key_text(&key), rows)).collect()
    }

    fn key_text(&self, key: &Row) -> String {
        let values: Vec<String> = key.values(&self.key_types).iter().map(Value::to_string).collect();
        values.join(", ")
    }
}

/// The largest groups over all workers.
pub(super) fn largest_overall(candidates: impl Iterator<Item = (String, usize)>) -> LargestGroups {
    let mut totals = BTreeMap::<String, usize>::new();
    for (key, rows) in candidates {
        *totals.entry(key).or_default() += rows;
    }
    let mut largest: LargestGroups = totals.into_iter().collect();
    largest.sort_by_key(|(_, rows)| Reverse(*rows));
    largest.truncate(SHOWN);
    largest
}
