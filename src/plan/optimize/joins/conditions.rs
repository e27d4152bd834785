//! Takes the condition out of a join in which it decides whether a left row stands alone.
//!
//! An inner join finds the pairs that pass, which it tests a column at a time and can split on an `OR`. A left row then
//! has a match just if some pair has its values.

use super::alternatives::{can_be_copied, union_for};
use crate::plan::optimize::in_place_of;
use crate::plan::scalar::{columns_in, null_of, renumber};
use crate::plan::{Join, JoinKey, JoinKind, JoinTiming, Node, Plan};

/// The plan must have been pruned, so that the copies of a left side stay alike.
pub(in crate::plan::optimize) fn separate(plan: Plan) -> Plan {
    in_place_of(plan.map_inputs(separate), |plan| match &*plan.node {
        Node::Join(join) if gains(join) && can_be_copied(&plan) && plan.is_over_tables() => separated(join),
        _ => plan,
    })
}

/// A join on inequalities has a machine of its own, and an outer join with keys would only keep its rows twice.
fn gains(join: &Join) -> bool {
    let is_fixed = join.condition.as_ref().is_some_and(|condition| !condition.is_volatile());
    let is_narrowed = || match join.kind {
        JoinKind::Inner | JoinKind::Right | JoinKind::Full => false,
        _ if join.keys.is_empty() => union_for(&Join { kind: JoinKind::Inner, ..join.clone() }).is_some(),
        kind => kind != JoinKind::Left,
    };
    is_fixed && join.timing == JoinTiming::Always && join.inequalities().next().is_none() && is_narrowed()
}

fn separated(join: &Join) -> Plan {
    let width = join.left.width();
    let mut deciding = columns_in(&join.condition);
    deciding.split_off(&width);
    deciding.extend(columns_in(join.keys.iter().map(|key| &key.left)));
    let deciding: Vec<usize> = deciding.into_iter().collect();

    let mut inner = Join { kind: JoinKind::Inner, ..join.clone() };
    if join.kind == JoinKind::Left {
        let pairs = Plan::new(Node::Join(inner));
        let alone = by_values(&join.left, JoinKind::Anti, &deciding, pairs.clone().select(deciding.clone()));
        return Plan::union(vec![pairs, alone.extend(join.right.types().iter().map(null_of))]);
    }

    inner.left = inner.left.select(deciding.clone());
    let position = |column: usize| match column.checked_sub(width) {
        Some(of_right) => deciding.len() + of_right,
        None => deciding.partition_point(|&earlier| earlier < column),
    };
    for expr in inner.keys.iter_mut().map(|key| &mut key.left).chain(&mut inner.condition) {
        renumber(expr, position);
    }
    by_values(&join.left, join.kind, &deciding, Plan::new(Node::Join(inner)).select(0..deciding.len()))
}

/// Joins some columns of the left rows to those that the `matched` ones have.
fn by_values(left: &Plan, kind: JoinKind, columns: &[usize], matched: Plan) -> Plan {
    let key = |(own, &column)| JoinKey { left: left.column(column), right: matched.column(own), nulls_match: true };
    let keys = columns.iter().enumerate().map(key).collect();
    let timing = JoinTiming::Always;
    Plan::new(Node::Join(Join { left: left.clone(), right: matched, kind, keys, condition: None, timing }))
}
