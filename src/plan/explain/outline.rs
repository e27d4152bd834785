//! A plan's operators in the order in which they are shown: each before its inputs, and a shared one in full only once.

use std::collections::HashMap;

use super::aggregates::{KeptAggregate, of_operator};
use super::columns::{Columns, Inputs};
use super::state::notes;
use super::title::title;
use crate::Result;
use crate::plan::physical::{OperatorId, OperatorKind};
use crate::plan::{PhysicalPlan, RelationId, Relations, with_stack_for};
use crate::value::Field;

/// One operator, described.
#[derive(Default)]
pub(super) struct Item {
    pub(super) title: String,
    pub(super) notes: Vec<String>,
    pub(super) aggregates: Vec<KeptAggregate>,
    pub(super) depth: usize,
    /// Whether it is the last input of its consumer.
    pub(super) is_last: bool,
    pub(super) has_inputs: bool,
    pub(super) reads: Option<RelationId>,
    /// For a shared operator that is met again, the position of the item that describes it.
    pub(super) repeats: Option<usize>,
}

pub(super) fn outline(plan: &PhysicalPlan, relations: &dyn Relations) -> Result<Vec<Item>> {
    with_stack_for(plan.depth(), || {
        let mut outline = Outline {
            plan,
            relations,
            qualifies: plan.operators.iter().any(|operator| matches!(operator.kind, OperatorKind::Join(_))),
            items: Vec::new(),
            described: HashMap::new(),
            shared: Vec::new(),
        };
        outline.describe(plan.output_id(), 0, true);
        outline.items
    })
}

struct Outline<'a> {
    plan: &'a PhysicalPlan,
    relations: &'a dyn Relations,
    /// Whether columns need the names of their relations to be told apart.
    qualifies: bool,
    items: Vec<Item>,
    /// The position of each operator that has inputs, and its columns as they are shown.
    described: HashMap<OperatorId, (usize, Vec<Field>)>,
    /// The operators that have been met twice. They are numbered from 1 in this order.
    shared: Vec<OperatorId>,
}

impl Outline<'_> {
    /// Adds the items of an operator and its inputs, and returns its columns as the operator above it shows them.
    fn describe(&mut self, id: OperatorId, depth: usize, is_last: bool) -> Vec<Field> {
        if let Some((first, columns)) = self.described.get(&id).cloned() {
            return self.repeat(id, Item { depth, is_last, repeats: Some(first), ..Item::default() }, first, columns);
        }
        let operator = &self.plan.operators[id];
        let reads = match operator.kind {
            OperatorKind::Read { relation, .. } => Some(relation),
            _ => None,
        };
        let read = reads.map(|relation| (self.relations.relation(relation), self.alias(relation)));
        let position = self.items.len();
        self.items.push(Item { depth, is_last, has_inputs: !operator.inputs.is_empty(), reads, ..Item::default() });

        let mut shown = Vec::new();
        for (index, &input) in operator.inputs.iter().enumerate() {
            shown.push(self.describe(input, depth + 1, index + 1 == operator.inputs.len()));
        }
        let inputs = Inputs { plan: self.plan, shown, read, qualifies: self.qualifies };
        let columns = Columns::of(operator, &inputs);
        self.items[position].title = title(operator, &inputs, &columns);
        self.items[position].notes = notes(self.plan, operator, &columns);
        self.items[position].aggregates = of_operator(operator, &columns);

        // A leaf is as short as a reference to it.
        if !operator.inputs.is_empty() {
            self.described.insert(id, (position, columns.shown.clone()));
        }
        columns.shown
    }

    fn repeat(&mut self, id: OperatorId, item: Item, first: usize, mut columns: Vec<Field>) -> Vec<Field> {
        let number = match self.shared.iter().position(|&shared| shared == id) {
            Some(index) => index + 1,
            None => {
                self.shared.push(id);
                self.items[first].notes.push(format!("shared as subplan#{}", self.shared.len()));
                self.shared.len()
            }
        };
        self.items.push(Item { title: format!("Reuse subplan#{number}"), ..item });
        if self.qualifies {
            for column in &mut columns {
                column.name = format!("subplan#{number}.{}", column.name);
            }
        }
        columns
    }

    /// A relation's name, with a number if the plan has read it before.
    fn alias(&self, relation: RelationId) -> String {
        let name = &self.relations.relation(relation).name;
        let earlier = self.items.iter().filter(|item| item.reads == Some(relation)).count();
        if earlier > 0 && self.qualifies { format!("{name}#{}", earlier + 1) } else { name.clone() }
    }
}
