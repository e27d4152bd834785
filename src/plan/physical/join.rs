//! Chooses a join's machine, and what it keeps.

use super::{Join, JoinMachine};
use crate::plan::{
    self, Definition, Inequality, JoinKey, JoinKind, JoinTiming, KnownSize, Node, Plan, Relations, Rewrites,
};

/// A side is copied to every worker only if it has at most this many rows, and the other this many times more.
const MOST_BROADCAST_ROWS: u64 = 250_000;
const LEAST_BROADCAST_RATIO: u64 = 8;

impl Join {
    /// `relations` are those that a view reads, and `None` for a plan that runs once.
    pub(super) fn new(logical: &plan::Join, relations: Option<&dyn Relations>, rewrites: Rewrites) -> Self {
        let bounds = if rewrites.narrow_joins { bounds_of(logical, relations) } else { Vec::new() };
        let mut join = join_of(logical, bounds, false);
        let Some(relations) = relations else { return join };
        if rewrites.spread_joins && join.is_on_equal_keys() {
            join.broadcast = small_side(logical, relations, rewrites);
        }
        if rewrites.share_indexes && join.broadcast.is_none() {
            join.use_index(logical, relations);
        }
        join
    }

    /// One that a recursion's own rows pass through.
    pub(super) fn iterated(logical: &plan::Join) -> Self {
        join_of(logical, Vec::new(), true)
    }

    fn use_index(&mut self, logical: &plan::Join, relations: &dyn Relations) {
        let is_plain = matches!(self.machine, JoinMachine::Hash | JoinMachine::Lookup) && self.bounds.is_empty();
        if !is_plain || self.pair_condition.is_some() || self.kind.preserves_right() {
            return;
        }
        let may_be_left = self.kind == JoinKind::Inner && self.machine == JoinMachine::Hash;
        if let Some(keys) = as_table_key(&self.keys, |key| key.right.as_column(), &logical.right, relations) {
            self.keys = keys;
            self.indexed = Some(1);
        } else if may_be_left
            && let Some(keys) = as_table_key(&self.keys, |key| key.left.as_column(), &logical.left, relations)
        {
            self.keys = keys;
            self.indexed = Some(0);
        }
    }
}

/// The side that every worker can hold. None of its rows may be wanted alone, which each worker would decide for itself.
fn small_side(join: &plan::Join, relations: &dyn Relations, rewrites: Rewrites) -> Option<usize> {
    let sides = [&join.left, &join.right];
    let may_be = [join.kind == JoinKind::Inner && join.timing == JoinTiming::Always, !join.kind.preserves_right()];
    let is_small = |side: usize| match (sides[side].most_rows(relations), sides[1 - side].most_rows(relations)) {
        (Some(KnownSize { rows: ..=1, is_final: true }), _) => true,
        (Some(KnownSize { rows: rows @ ..=MOST_BROADCAST_ROWS, is_final: true }), Some(other)) => {
            rewrites.use_sizes && other.rows >= LEAST_BROADCAST_RATIO * rows
        }
        _ => false,
    };
    [1, 0].into_iter().find(|&side| may_be[side] && is_small(side))
}

/// The keys in the order of a source table's own, if `side` only reads such a table, and they are just that key.
fn as_table_key(
    keys: &[JoinKey],
    column_of: fn(&JoinKey) -> Option<usize>,
    side: &Plan,
    relations: &dyn Relations,
) -> Option<Vec<JoinKey>> {
    let Node::Get { relation, columns } = &*side.node else { return None };
    let table = relations.relation(*relation);
    let is_source_table = matches!(table.definition, Definition::Source { .. }) && !table.is_stream();
    let table_key = table.key.as_ref().filter(|key| is_source_table && key.len() == keys.len())?;
    let key_on = |column: &usize| keys.iter().find(|key| column_of(key).is_some_and(|own| columns[own] == *column));
    table_key.iter().map(|column| key_on(column).cloned()).collect()
}

/// Order costs more than a bag, so it is kept only where a key may have many rows on both sides.
fn bounds_of(join: &plan::Join, relations: Option<&dyn Relations>) -> Vec<Inequality> {
    let bounds: Vec<Inequality> = join.inequalities().take(2).collect();
    let has_unique_side = || match relations {
        Some(relations) => join.unique_sides(relations).contains(&true),
        None => !join.keys.is_empty(),
    };
    let pays = match join.timing {
        _ if bounds.is_empty() => false,
        JoinTiming::Always if join.asks_for_extreme() => true,
        JoinTiming::Always | JoinTiming::Lookup => !has_unique_side(),
        JoinTiming::Within(_) | JoinTiming::AsOf { .. } => false,
    };
    if pays { bounds } else { Vec::new() }
}

fn join_of(join: &plan::Join, bounds: Vec<Inequality>, is_iterated: bool) -> Join {
    let (filter, pair_condition) = match join.kind {
        JoinKind::Inner => (join.condition.clone(), None),
        _ => (None, join.condition.clone()),
    };
    let machine = match &join.timing {
        JoinTiming::Always if is_iterated => JoinMachine::Iterated,
        JoinTiming::Always if !bounds.is_empty() && join.asks_for_extreme() => JoinMachine::Extreme,
        JoinTiming::Always if !bounds.is_empty() || pair_condition.is_some() => JoinMachine::Conditional,
        JoinTiming::Always => JoinMachine::Hash,
        JoinTiming::Lookup => JoinMachine::Lookup,
        JoinTiming::Within(interval) => JoinMachine::Interval(interval.clone()),
        JoinTiming::AsOf { left_time, right_time, strict, forward } => JoinMachine::AsOf {
            left_time: left_time.clone(),
            right_time: right_time.clone(),
            strict: *strict,
            forward: *forward,
        },
    };
    Join {
        kind: join.kind,
        keys: join.keys.clone(),
        machine,
        pair_condition,
        filter,
        bounds,
        indexed: None,
        broadcast: None,
    }
}
