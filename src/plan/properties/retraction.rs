//! Whether a plan only ever adds rows, and if not, why.

use std::collections::HashMap;
use std::fmt;

use super::of_upstream;
use crate::plan::{Aggregate, Definition, JoinKind, JoinTiming, Node, Plan, RelationId, Relations, SetOperator};

/// The nearest source or operator that takes rows back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Retractor {
    /// A source table, by name.
    Table(String),
    /// An operator, with the name of its view if that is not the one asked about.
    Operator { operator: &'static str, view: Option<String> },
}

impl fmt::Display for Retractor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Table(name) => write!(f, "table {name}"),
            Self::Operator { operator, view: Some(view) } => write!(f, "the {operator} in {view}"),
            Self::Operator { operator, view: None } => write!(f, "the {operator} below"),
        }
    }
}

/// What retracts in the relations upstream of one plan.
pub(in crate::plan) struct Retractions(HashMap<RelationId, Option<Retractor>>);

impl Retractions {
    pub(in crate::plan) fn upstream_of(plan: &Plan, relations: &dyn Relations) -> Self {
        Self(of_upstream(plan, relations, |id, known| {
            let relation = relations.relation(id);
            match &relation.definition {
                _ if relation.is_stream() => None,
                Definition::Source { .. } => Some(Retractor::Table(relation.name.clone())),
                Definition::View(plan) => retractor(plan, known, Some(&relation.name)),
            }
        }))
    }

    /// What retracts in any part of that plan, or `None` if the part is append-only.
    pub(in crate::plan) fn of(&self, part: &Plan) -> Option<Retractor> {
        retractor(part, &self.0, None)
    }
}

/// What an operator does about retractions.
enum Effect {
    Passes,
    Stops,
    Causes(&'static str),
}

fn retractor(plan: &Plan, known: &HashMap<RelationId, Option<Retractor>>, view: Option<&str>) -> Option<Retractor> {
    let mut pending = vec![plan];
    while let Some(plan) = pending.pop() {
        if let Node::Get { relation, .. } = &*plan.node
            && let Some(Some(cause)) = known.get(relation)
        {
            return Some(cause.clone());
        }
        match effect(plan) {
            Effect::Passes => pending.extend(plan.inputs().into_iter().rev()),
            Effect::Stops => {}
            Effect::Causes(operator) => return Some(Retractor::Operator { operator, view: view.map(str::to_owned) }),
        }
    }
    None
}

fn effect(plan: &Plan) -> Effect {
    match &*plan.node {
        _ if plan.is_stream() => Effect::Stops,
        Node::Join(join) => match (join.kind, &join.timing) {
            (_, JoinTiming::AsOf { .. }) => Effect::Causes("ASOF join"),
            (JoinKind::Inner | JoinKind::Semi, _) => Effect::Passes,
            (JoinKind::Anti | JoinKind::Mark, _) => Effect::Causes("subquery"),
            (JoinKind::Left | JoinKind::Right | JoinKind::Full, _) => Effect::Causes("outer join"),
        },
        Node::Aggregate(aggregate) => effect_of_aggregate(aggregate),
        Node::Filter { predicate, .. } if predicate.reads_clock() => Effect::Causes("clock"),
        Node::Apply(_) => Effect::Causes("subquery"),
        Node::SetOperation { operator: SetOperator::Except, .. } => Effect::Causes("EXCEPT"),
        Node::TopN(_) => Effect::Causes("top-N"),
        Node::Over(_) => Effect::Causes("window function"),
        Node::Recursive { .. } | Node::RecursiveRows { .. } => Effect::Causes("recursion"),
        _ => Effect::Passes,
    }
}

fn effect_of_aggregate(aggregate: &Aggregate) -> Effect {
    match &aggregate.windowing {
        Some(windowing) if windowing.window.retention.is_some() => Effect::Causes("window retention"),
        Some(windowing) if windowing.emit_final => Effect::Stops,
        _ if aggregate.calls.is_empty() && !aggregate.has_sessions() => Effect::Passes,
        _ => Effect::Causes("aggregate"),
    }
}
