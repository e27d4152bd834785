//! `ASSERT VALUES`: each statement takes its relation's next change, and compares it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::script::Script;
use crate::engine::Committed;
use crate::plan::{Relation, RelationId};
use crate::render::{unpack_changes, upserts};
use crate::sql::{Entry, Statement};
use crate::value::Value;
use crate::wording::quote_text;
use crate::{Error, ErrorKind, Result};

/// The changes that assertions have still to take.
pub(super) struct Assertions(BTreeMap<RelationId, Queue>);

struct Queue {
    relation: Arc<Relation>,
    changes: VecDeque<Change>,
    /// How many more changes some assertion could take. Later ones are not kept.
    wanted: usize,
}

struct Change {
    values: Vec<Value>,
    deleted: bool,
}

impl Assertions {
    pub(super) fn of(script: &Script) -> Self {
        let mut queues = BTreeMap::new();
        for action in &script.actions {
            if let Statement::Assert { target, .. } = &action.statement {
                let new = || Queue { relation: target.relation.clone(), changes: VecDeque::new(), wanted: 0 };
                queues.entry(target.relation.id).or_insert_with(new).wanted += 1;
            }
        }
        Self(queues)
    }

    pub(super) fn receive(&mut self, commits: &[Committed]) {
        for queue in self.0.values_mut() {
            for commit in commits {
                queue.add(commit);
            }
        }
    }

    /// `expected` has values for some columns. With `tombstone`, the change must delete the key that has them.
    pub(super) fn check(&mut self, target: &Entry, expected: &[(usize, Value)], tombstone: bool) -> Result<()> {
        let relation = &target.relation;
        let wanted = describe(relation, expected, tombstone);
        let Some(change) = self.0.get_mut(&relation.id).and_then(|queue| queue.changes.pop_front()) else {
            let message = format!("{} has no further change\n  expected: {wanted}", relation.name);
            return Err(Error::new(ErrorKind::Assertion, message));
        };

        let mut found = Vec::new();
        let mut differing = Vec::new();
        for (column, value) in expected {
            // A table's rows have no one time to compare.
            let Some(actual) = change.values.get(*column) else { continue };
            if actual != value {
                differing.push(relation.columns[*column].name.as_str());
            }
            found.push((*column, actual.clone()));
        }

        let difference = match (change.deleted, tombstone) {
            (true, false) => "is a deletion".to_owned(),
            (false, true) => "is not a deletion".to_owned(),
            _ if differing.is_empty() => return Ok(()),
            _ => format!("differs in {}", differing.join(", ")),
        };
        let found = describe(relation, &found, change.deleted);
        let message =
            format!("the next change of {} {difference}\n  expected: {wanted}\n     found: {found}", relation.name);
        Err(Error::new(ErrorKind::Assertion, message))
    }
}

impl Queue {
    fn add(&mut self, commit: &Committed) {
        if self.wanted == 0 {
            return;
        }
        let Some(changes) = commit.list_of(&self.relation) else { return };
        let changes: Vec<_> = match &self.relation.key {
            Some(key) if !self.relation.is_stream() => upserts(changes, key).into_changes().take(self.wanted).collect(),
            _ => changes.iter().take(self.wanted).collect(),
        };
        self.wanted -= changes.len();

        let batch = unpack_changes(&self.relation, &changes);
        for (row, (_, diff)) in changes.iter().enumerate() {
            self.changes.push_back(Change { values: batch.row_values(row), deleted: *diff < 0 });
        }
    }
}

fn describe(relation: &Relation, values: &[(usize, Value)], is_deletion: bool) -> String {
    let assignment = |(column, value): &(usize, Value)| {
        let literal = value.as_str().map_or_else(|| value.to_string(), quote_text);
        format!("{} = {literal}", relation.columns[*column].name)
    };
    let assignments: Vec<String> = values.iter().map(assignment).collect();
    let prefix = if is_deletion { "the deletion of " } else { "" };
    format!("{prefix}{}", assignments.join(", "))
}
