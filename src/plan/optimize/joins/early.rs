//! Aggregates one side of a join before the join does, where each key has many rows on both sides.

use super::pairs::Pairs;
use crate::expr::{AggregateCall, Expr, Functions};
use crate::plan::scalar::{coalesce, columns_in, is_free, renumber};
use crate::plan::{Aggregate, Join, Node, Plan, Relations};
use crate::value::{DataType, Decimal};

/// No sum of decimals with this many digits can overflow.
const SAFE_PRECISION: u8 = 19;

impl Pairs {
    /// For an aggregate whose calls all read only the left side.
    pub(super) fn aggregated_early(&self, relations: &dyn Relations, functions: &Functions) -> Option<Plan> {
        let Node::Aggregate(Aggregate { group, calls, .. }) = &self.reader else { return None };
        let Join { left, right, .. } = &self.join;
        let inputs = || calls.iter().flat_map(AggregateCall::expressions);
        let reads_left = columns_in(inputs()).last().is_some_and(|&last| last < left.width());
        if !reads_left || !inputs().all(is_free) || !left.is_over_tables() || !right.is_over_tables() {
            return None;
        }

        let mut needed = columns_in(group.iter().chain(&self.join.condition));
        needed.split_off(&left.width());
        needed.extend(columns_in(self.join.keys.iter().map(|key| &key.left)));
        let kept: Vec<usize> = needed.into_iter().collect();
        // With no group there would be a row even for no input.
        if kept.is_empty() || self.join.unique_sides(relations).contains(&true) || left.is_unique_on(&kept, relations) {
            return None;
        }

        let partial_calls = calls.iter().map(|call| partial(call, functions)).collect::<Option<_>>()?;
        let partials = left.clone().aggregate(kept.iter().map(|&column| left.column(column)).collect(), partial_calls);
        let position = |column: usize| match column.checked_sub(left.width()) {
            Some(of_right) => partials.width() + of_right,
            None => kept.partition_point(|&earlier| earlier < column),
        };
        let mut join = self.join.clone();
        let mut group = group.clone();
        for expr in group.iter_mut().chain(&mut join.condition).chain(join.keys.iter_mut().map(|key| &mut key.left)) {
            renumber(expr, position);
        }

        let merging = |(call, column): (&AggregateCall, usize)| {
            let name = if call.function.0 == "COUNT" { "SUM" } else { &call.function.0 };
            functions.aggregate(name, vec![partials.column(column)]).ok()
        };
        let merging_calls = calls.iter().zip(kept.len()..).map(merging).collect::<Option<_>>()?;
        let key_width = group.len();
        let merged = Plan::new(Node::Join(Join { left: partials, ..join })).aggregate(group, merging_calls);

        let mut columns: Vec<Expr> = (0..key_width).map(|column| merged.column(column)).collect();
        for (call, column) in calls.iter().zip(key_width..) {
            let result = merged.column(column).cast(&call.data_type).ok()?;
            let is_count = call.function.0 == "COUNT";
            columns.push(if is_count { coalesce(result, Expr::literal(0, DataType::BigInt)) } else { result });
        }
        Some(merged.project(columns))
    }
}

/// The call whose results for some parts of a group give this one's exactly, and which cannot fail.
fn partial(call: &AggregateCall, functions: &Functions) -> Option<AggregateCall> {
    match (call.function.0.as_str(), call.arguments.as_slice()) {
        ("MIN" | "MAX", _) => Some(call.clone()),
        _ if call.distinct => None,
        ("COUNT", _) => Some(call.clone()),
        ("SUM", [argument]) => {
            let argument = match argument.data_type {
                DataType::Decimal { precision: ..=SAFE_PRECISION, .. } => argument.clone(),
                DataType::Int | DataType::BigInt => {
                    argument.clone().cast(&DataType::Decimal { precision: Decimal::MAX_PRECISION, scale: 0 }).ok()?
                }
                _ => return None,
            };
            Some(AggregateCall { filter: call.filter.clone(), ..functions.aggregate("SUM", vec![argument]).ok()? })
        }
        _ => None,
    }
}
