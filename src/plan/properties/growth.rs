//! Whether a plan's rows pile up for as long as events come.

use std::collections::HashMap;

use super::of_upstream;
use crate::plan::{Definition, JoinTiming, Node, Plan, RelationId, Relations, temporal};

/// Which of the relations upstream of one plan grow.
pub(in crate::plan) struct Growth(HashMap<RelationId, bool>);

impl Growth {
    pub(in crate::plan) fn upstream_of(plan: &Plan, relations: &dyn Relations) -> Self {
        Self(of_upstream(plan, relations, |id, known| match &relations.relation(id).definition {
            Definition::View(plan) => grows(plan, known),
            Definition::Source { .. } => relations.relation(id).is_stream(),
        }))
    }

    /// Whether a part of that plan has a row for every event, or for every window that ever was. The keys of a table
    /// and the groups of an aggregate are taken to be limited.
    pub(in crate::plan) fn of(&self, part: &Plan) -> bool {
        grows(part, &self.0)
    }
}

fn grows(plan: &Plan, known: &HashMap<RelationId, bool>) -> bool {
    let mut pending = vec![plan];
    while let Some(plan) = pending.pop() {
        match &*plan.node {
            _ if plan.is_stream() => return true,
            Node::Get { relation, .. } if known.get(relation) == Some(&true) => return true,
            Node::Aggregate(aggregate) => {
                if aggregate.windowing.as_ref().is_some_and(|windowing| windowing.window.retention.is_none()) {
                    return true;
                }
            }
            Node::Filter { predicate, .. } if temporal::expires(predicate) => {}
            Node::TopN(top) if top.limit.is_some() => {}
            Node::Join(join) if !join.kind.shows_right() || matches!(join.timing, JoinTiming::AsOf { .. }) => {
                pending.push(&join.left);
            }
            _ => pending.extend(plan.inputs()),
        }
    }
    false
}
