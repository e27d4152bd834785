//! Notes in a physical plan what the logical properties say of each stateful operator's inputs.

use std::cell::LazyCell;

use super::{InputProperties, Lowering, OperatorKind};
use crate::expr::Strategy;
use crate::plan::properties::{Growth, Retractions};
use crate::plan::{JoinKey, JoinTiming, Node, Plan, Relations};

pub(in crate::plan) fn describe_inputs(lowering: &mut Lowering<'_>, optimized: &Plan, relations: &dyn Relations) {
    // Each takes a walk through all the views upstream, which most plans can do without.
    let growth = LazyCell::new(|| Growth::upstream_of(optimized, relations));
    let retractions = LazyCell::new(|| Retractions::upstream_of(optimized, relations));
    let retractor_of = |input: &Plan| retractions.of(input).map(|retractor| retractor.to_string());
    let of_multiset = |input: &Plan| InputProperties {
        grows: growth.of(input),
        retracted_by: retractor_of(input),
        ..InputProperties::default()
    };

    for (operator, origin) in lowering.plan.operators.iter_mut().zip(&lowering.origins) {
        operator.input_properties = match (&operator.kind, &*origin.node) {
            (OperatorKind::Aggregate(aggregate), Node::Aggregate(logical))
                if aggregate.strategy() == Strategy::Multiset =>
            {
                of_multiset(&logical.input)
            }
            (OperatorKind::Aggregate(_), Node::Aggregate(logical)) => {
                InputProperties { retracted_by: retractor_of(&logical.input), ..InputProperties::default() }
            }
            (OperatorKind::Over(_), Node::Over(over)) => of_multiset(&over.input),
            (OperatorKind::TopN(_), Node::TopN(top)) if top.strategy == Strategy::Multiset => of_multiset(&top.input),
            (OperatorKind::Join(_), Node::Join(join)) if join.timing == JoinTiming::Lookup => InputProperties {
                grows: growth.of(&join.right),
                event_sources: join.left.stream_time(relations).sources,
                ..InputProperties::default()
            },
            (
                OperatorKind::Join(_)
                | OperatorKind::Distinct
                | OperatorKind::SetOperation { .. }
                | OperatorKind::Recursive { .. },
                node,
            ) => InputProperties {
                grows: node.inputs().into_iter().any(|input| growth.of(input)),
                ..InputProperties::default()
            },
            _ => continue,
        };
        if let (OperatorKind::Join(physical), Node::Join(join)) = (&operator.kind, &*origin.node) {
            let is_timed = matches!(join.timing, JoinTiming::Within(_) | JoinTiming::AsOf { .. });
            let is_constant = |key: &JoinKey| key.left.as_literal().is_some() || key.right.as_literal().is_some();
            let is_narrowed = is_timed || !physical.bounds.is_empty() || !join.keys.iter().all(is_constant);
            let looks_at_pairs = join.kind.shows_right() || join.condition.is_some();
            operator.input_properties.is_quadratic =
                looks_at_pairs && !is_narrowed && join.unique_sides(relations) == [false, false];
        }
    }
}
