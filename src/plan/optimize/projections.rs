//! Fuses neighbouring projections, and drops those that do nothing.

use super::in_place_of;
use crate::expr::Expr;
use crate::plan::scalar::{has_lambda, is_trivial, substituted};
use crate::plan::{Node, Plan};

/// How deep fusing may make an expression.
const MAX_DEPTH: usize = 32;

pub(super) fn fuse(plan: Plan) -> Plan {
    in_place_of(plan.map_inputs(fuse), |plan| match *plan.node {
        Node::Project { input, expressions } => project(input, expressions),
        _ => plan,
    })
}

fn project(mut input: Plan, expressions: Vec<Expr>) -> Plan {
    if let Node::Project { input: below, expressions: definitions } = &mut *input.node
        && can_fuse(&expressions, definitions)
    {
        return project(below.take(), expressions.into_iter().map(|expr| substituted(expr, definitions)).collect());
    }
    input.project_if_needed(expressions)
}

/// Whether no definition would be computed twice, or inside a lambda.
fn can_fuse(expressions: &[Expr], definitions: &[Expr]) -> bool {
    let mut uses = vec![0; definitions.len()];
    for expr in expressions {
        // A lambda may run many times, so one use beside it counts as several.
        let weight = if has_lambda(expr) { 2 } else { 1 };
        expr.visit(&mut |part| {
            if let Some(column) = part.as_column() {
                uses[column] += weight;
            }
        });
    }
    let repeats_nothing = definitions.iter().zip(uses).all(|(definition, uses)| uses <= 1 || is_trivial(definition));

    let deepest = |expressions: &[Expr]| expressions.iter().map(depth).max().unwrap_or(0);
    let (upper, lower) = (deepest(expressions), deepest(definitions));
    let stays_shallow = upper == 0 || lower == 0 || upper + lower <= MAX_DEPTH;
    repeats_nothing && stays_shallow
}

fn depth(expr: &Expr) -> usize {
    expr.children().iter().map(|child| depth(child) + 1).max().unwrap_or(0)
}
