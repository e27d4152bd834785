//! Semi-join reduction: an aggregate leaves out the groups that a join above it would drop.
//!
//! The semi join keeps the aggregate's input, so this pays only where it spares many groups of few rows each.

use super::estimate::share_kept;
use crate::plan::scalar::is_free;
use crate::plan::{Aggregate, Join, JoinKey, JoinKind, JoinTiming, Node, Plan, Relations};

/// Of the table that says which groups matter: its fewest rows, and the greatest share that its filters may pass.
const LEAST_ROWS: u64 = 10_000;
const MOST_SHARE: f64 = 0.2;

/// The most rows of the aggregate's input for each row of that table.
const MOST_ROWS_PER_KEY: u64 = 1000;

/// Gives whether the plan has changed.
pub(in crate::plan::optimize) fn reduce(plan: &mut Plan, relations: &dyn Relations) -> bool {
    let mut has_changed = false;
    plan.for_each_mut(|plan| {
        let Node::Join(Join { left, right, kind, keys, timing: JoinTiming::Always, .. }) = &mut *plan.node else {
            return;
        };
        let columns = |key: &JoinKey| key.left.as_column().zip(key.right.as_column());
        for (of_left, of_right) in keys.iter().filter(|key| !key.nulls_match).filter_map(columns) {
            if !kind.preserves_right() {
                has_changed |= reduce_side(right, of_right, || wanted_keys(left, of_left, relations), relations);
            }
            if matches!(kind, JoinKind::Inner | JoinKind::Semi | JoinKind::Right) {
                has_changed |= reduce_side(left, of_left, || wanted_keys(right, of_right, relations), relations);
            }
        }
    });
    has_changed
}

/// If a column is what an aggregate groups by, keeps only the groups whose values are `wanted`.
fn reduce_side(side: &mut Plan, column: usize, wanted: impl Fn() -> Option<Plan>, relations: &dyn Relations) -> bool {
    match &mut *side.node {
        Node::Filter { input, .. } => reduce_side(input, column, wanted, relations),
        Node::Project { input, expressions } => {
            expressions[column].as_column().is_some_and(|below| reduce_side(input, below, wanted, relations))
        }
        Node::Aggregate(Aggregate { input, group, windowing: None, .. }) => {
            let Some(key) = group.get(column).filter(|key| is_free(key) && input.is_over_tables()) else {
                return false;
            };
            let Some(wanted) = wanted().filter(|wanted| pays(input, wanted, relations)) else { return false };
            let keys = vec![JoinKey { left: key.clone(), right: wanted.column(0), nulls_match: false }];
            let timing = JoinTiming::Always;
            let join = Join { left: input.take(), right: wanted, kind: JoinKind::Semi, keys, condition: None, timing };
            *input = Plan::new(Node::Join(join));
            true
        }
        _ => false,
    }
}

fn pays(input: &Plan, wanted: &Plan, relations: &dyn Relations) -> bool {
    let sizes = input.most_rows(relations).zip(wanted.most_rows(relations));
    sizes.is_some_and(|(input, keys)| keys.rows >= LEAST_ROWS && input.rows / keys.rows <= MOST_ROWS_PER_KEY)
}

/// The key of a well filtered table, among whose values are all that a column has.
fn wanted_keys(plan: &Plan, column: usize, relations: &dyn Relations) -> Option<Plan> {
    let is_plain = |part: &Plan| {
        matches!(*part.node, Node::Get { .. } | Node::Filter { .. } | Node::Project { .. })
            && !part.is_stream()
            && part.node.expressions().into_iter().all(is_free)
    };
    if plan.descendants().all(is_plain) {
        let is_wanted = share_kept(plan) <= MOST_SHARE && plan.is_unique_on(&[column], relations);
        return is_wanted.then(|| plan.clone().select([column]));
    }

    match &*plan.node {
        Node::Filter { input, .. } => wanted_keys(input, column, relations),
        Node::Project { input, expressions } => wanted_keys(input, expressions[column].as_column()?, relations),
        Node::Join(join) if join.timing == JoinTiming::Always && !join.kind.preserves_right() => {
            let mut keys = join.keys.iter().filter(|key| !key.nulls_match);
            match column.checked_sub(join.left.width()) {
                None if matches!(join.kind, JoinKind::Inner | JoinKind::Semi) => {
                    wanted_keys(&join.left, column, relations).or_else(|| {
                        let equal = keys.find(|key| key.left.as_column() == Some(column))?;
                        wanted_keys(&join.right, equal.right.as_column()?, relations)
                    })
                }
                None => wanted_keys(&join.left, column, relations),
                Some(column) if join.kind == JoinKind::Inner => {
                    wanted_keys(&join.right, column, relations).or_else(|| {
                        let equal = keys.find(|key| key.right.as_column() == Some(column))?;
                        wanted_keys(&join.left, equal.left.as_column()?, relations)
                    })
                }
                Some(_) => None,
            }
        }
        _ => None,
    }
}
