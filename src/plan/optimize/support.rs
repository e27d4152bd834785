//! Refuses, by name, what cannot be maintained.

use crate::error::{Error, ErrorKind, Result};
use crate::expr::Expr;
use crate::plan::{Join, JoinKind, JoinTiming, Node, Plan, temporal};

pub(super) fn check(plan: &Plan) -> Result<()> {
    for plan in plan.descendants() {
        match &*plan.node {
            Node::Join(Join { timing: JoinTiming::AsOf { .. }, condition: Some(_), .. }) => {
                let message = "an ASOF JOIN compares its sides only by equalities and by one inequality of times";
                let hint = "move the other conditions to WHERE";
                return Err(Error::new(ErrorKind::Unsupported, message).with_hint(hint));
            }
            Node::Recursive { id, step, .. } => {
                check_step(step, *id)?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// A row of a table is computed again when it is retracted, and must come out the same. So a view can use the clock on
/// it only in a temporal filter.
pub(in crate::plan) fn check_clock(view: &Plan) -> Result<()> {
    let is_iterated = |plan: &Plan| plan.descendants().any(|below| matches!(*below.node, Node::RecursiveRows { .. }));
    let is_in_recursion = |plan: &Plan| {
        let has_own = plan.descendants().any(|below| matches!(*below.node, Node::Recursive { .. }));
        is_iterated(plan) && !has_own
    };
    for plan in view.descendants().filter(|plan| !plan.runs_once()) {
        let is_allowed = match &*plan.node {
            _ if !plan.node.expressions().into_iter().any(Expr::reads_clock) => true,
            Node::Filter { input, predicate } => {
                temporal::split(predicate, input.width()).is_some() && !is_in_recursion(plan)
            }
            _ => false,
        };
        if !is_allowed {
            let error =
                Error::new(ErrorKind::Unsupported, "this use of the clock in a view over a table is not supported");
            return Err(error.with_hint("compare a column with it in WHERE, as in at > NOW() - INTERVAL '1 hour', or read it once for each event in a CREATE STREAM"));
        }
    }
    Ok(())
}

/// Checks the operators that a recursion's rows flow through, and tells whether this is one.
fn check_step(plan: &Plan, id: u32) -> Result<bool> {
    let recursive: Vec<bool> = plan.inputs().into_iter().map(|input| check_step(input, id)).collect::<Result<_>>()?;
    let refused = match &*plan.node {
        Node::RecursiveRows { id: own } => return Ok(*own == id),
        _ if !recursive.contains(&true) => return Ok(false),
        Node::Project { .. }
        | Node::Filter { .. }
        | Node::Explode { .. }
        | Node::Union { .. }
        | Node::Distinct { .. } => {
            return Ok(true);
        }
        Node::Join(join) => match join.kind {
            _ if join.timing != JoinTiming::Always => "a join on time",
            JoinKind::Inner => return Ok(true),
            JoinKind::Right | JoinKind::Full => "a RIGHT or FULL JOIN",
            _ if recursive[1] => "a subquery or the right side of a LEFT JOIN",
            _ if join.condition.is_some() => "a subquery or LEFT JOIN on more than equalities",
            _ => return Ok(true),
        },
        Node::Aggregate(_) => "an aggregate",
        Node::TopN(_) => "LIMIT",
        Node::Over(_) => "a window function",
        Node::SetOperation { .. } => "INTERSECT or EXCEPT",
        Node::Recursive { .. } => "another recursion",
        _ => "a window or a changelog",
    };
    Err(Error::new(ErrorKind::Unsupported, format!("{refused} cannot read the rows of a recursion from inside it"))
        .with_hint("apply it to the result of the WITH RECURSIVE query"))
}
