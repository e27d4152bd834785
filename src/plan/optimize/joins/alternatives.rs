//! Splits a join on an `OR` of equalities into one with keys for each alternative.

use super::keys;
use crate::expr::{Expr, Function};
use crate::plan::optimize::in_place_of;
use crate::plan::scalar::{all_of, arguments_of, coalesce, is_free, test, truth};
use crate::plan::{Join, JoinKind, JoinTiming, Node, Plan};

const MAX_ALTERNATIVES: usize = 8;

/// Each alternative has a copy of the inputs until they are shared, and splits within splits multiply them.
const MAX_COPIED_NODES: usize = 512;

/// The plan must have been pruned, so that the copies stay alike.
pub(in crate::plan::optimize) fn split(plan: Plan) -> Plan {
    in_place_of(plan.map_inputs(split), |plan| match &*plan.node {
        Node::Join(join) if is_keyless(join) && can_be_copied(&plan) => union_for(join).unwrap_or(plan),
        _ => plan,
    })
}

fn is_keyless(join: &Join) -> bool {
    join.kind == JoinKind::Inner
        && join.keys.is_empty()
        && matches!(join.timing, JoinTiming::Always | JoinTiming::Lookup)
}

pub(super) fn can_be_copied(plan: &Plan) -> bool {
    let is_repeatable = |plan: &Plan| {
        !matches!(*plan.node, Node::RecursiveRows { .. }) && !plan.node.expressions().into_iter().any(Expr::is_random)
    };
    plan.descendants().nth(MAX_COPIED_NODES / MAX_ALTERNATIVES).is_none() && plan.descendants().all(is_repeatable)
}

pub(super) fn union_for(join: &Join) -> Option<Plan> {
    let terms = join.condition.as_ref()?.conjuncts();
    terms.iter().find_map(|&term| {
        let alternatives =
            arguments_of(term, &Function::Or).filter(|all| all.len() <= MAX_ALTERNATIVES && is_free(term))?;
        let others: Vec<&Expr> = terms.iter().copied().filter(|&other| other != term).collect();
        let branches = (0..alternatives.len()).map(|last| branch(join, &alternatives[..=last], &others));
        Some(Plan::union(branches.collect::<Option<_>>()?))
    })
}

/// The pairs that pass the last of these alternatives and no earlier one. `None` if that has no key.
fn branch(join: &Join, alternatives: &[Expr], others: &[&Expr]) -> Option<Plan> {
    let (own, earlier) = alternatives.split_last()?;
    let mut join = join.clone();
    let mut terms = keys::extract(&mut join, own.conjuncts().into_iter().cloned().collect());
    terms.extend(earlier.iter().map(|other| test(Function::Not, vec![coalesce(other.clone(), truth(false))])));
    terms.extend(others.iter().copied().cloned());
    join.condition = all_of(terms);
    if join.keys.is_empty() { None } else { Some(Plan::new(Node::Join(join))) }
}
