//! Names for computed columns, so that `explain` and messages never show a position.

use super::build::columns_of;
use super::text::{HAS_MATCH, aggregate_text, as_name, explode_text, over_text, ranking_text};
use super::{JoinKind, Node, Plan};
use crate::value::Field;

/// Names every nameless column after what it holds.
pub(super) fn name_columns(plan: &mut Plan) {
    for input in plan.inputs_mut() {
        name_columns(input);
    }
    if plan.columns.iter().all(|column| !column.name.is_empty()) {
        return;
    }

    let inherited = columns_of(&plan.node);
    let inputs = plan.inputs().first().map_or(&[][..], |input| &input.columns);
    let name = |column: usize| {
        let candidates = [plan.columns.get(column), inherited.get(column)];
        if let Some(named) = candidates.into_iter().flatten().find(|field| !field.name.is_empty()) {
            return named.name.clone();
        }
        match contents(&plan.node, column, inputs) {
            Some(contents) => as_name(&contents),
            None => format!("column{}", column + 1),
        }
    };
    let names: Vec<String> = (0..plan.width()).map(name).collect();
    *plan = plan.take().named(names);
}

/// The name of a column of a plan that has not been optimised, or else what it holds.
pub(super) fn name_of(plan: &Plan, column: usize) -> String {
    let name = &plan.columns[column].name;
    if !name.is_empty() {
        return name.clone();
    }
    let Some(&input) = plan.inputs().first() else { return String::new() };
    if let Node::Project { expressions, .. } = &*plan.node
        && let Some(below) = expressions[column].as_column()
    {
        return name_of(input, below);
    }
    match contents(&plan.node, column, &input.columns) {
        Some(contents) => contents,
        None if column < input.width() => name_of(input, column),
        None => String::new(),
    }
}

/// What a node computes for one of its columns, given the columns of its first input.
fn contents(node: &Node, column: usize, inputs: &[Field]) -> Option<String> {
    let added = column.checked_sub(inputs.len());
    Some(match node {
        Node::Project { expressions, .. } => expressions[column].display(inputs),
        Node::Aggregate(aggregate) => match column.checked_sub(aggregate.key_width()) {
            Some(call) => aggregate_text(&aggregate.calls[call], inputs),
            None => aggregate.group.get(column)?.display(inputs),
        },
        Node::Explode { calls, .. } => explode_text(&calls[added?], inputs),
        Node::Over(over) => over_text(&over.calls[added?], inputs),
        Node::TopN(top) if added.is_some() => ranking_text(top.ranking?).to_owned(),
        Node::Join(join) if join.kind == JoinKind::Mark && added.is_some() => HAS_MATCH.to_owned(),
        _ => return None,
    })
}
