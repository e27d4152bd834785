//! Writes into operators what follows from the properties of their inputs.

use super::Options;
use crate::expr::{AggregateCall, Strategy};
use crate::plan::properties::{Retractions, StreamTimes};
use crate::plan::{Aggregate, Join, JoinTiming, Node, OverCall, Plan, Relations};
use crate::runtime::StreamTime;

/// This comes before any rewrite, so that none can change what is late.
pub(super) fn set_stream_times(plan: &mut Plan, relations: &dyn Relations) {
    let mut is_timed = false;
    plan.for_each_mut(|plan| is_timed |= stream_time_of(&mut plan.node).is_some());
    if !is_timed {
        return;
    }
    let times = StreamTimes::upstream_of(plan, relations);
    plan.for_each_mut(|plan| {
        if stream_time_of(&mut plan.node).is_some() {
            let time = times.after(plan.inputs());
            if let Some(own) = stream_time_of(&mut plan.node) {
                *own = time;
            }
        }
    });
}

fn stream_time_of(node: &mut Node) -> Option<&mut StreamTime> {
    match node {
        Node::AssignWindows { window, .. } => Some(&mut window.stream_time),
        Node::Aggregate(Aggregate { windowing: Some(windowing), .. }) => Some(&mut windowing.window.stream_time),
        Node::Join(Join { timing: JoinTiming::Within(interval), .. }) => Some(&mut interval.stream_time),
        _ => None,
    }
}

/// Gives each aggregate and top-N the cheapest strategy that its input allows.
pub(super) fn set_strategies(plan: &mut Plan, relations: &dyn Relations, options: Options) {
    let retractions = Retractions::upstream_of(plan, relations);
    let choose = |call: &mut AggregateCall, append_only: bool| {
        call.strategy = if options.force_multiset { Strategy::Multiset } else { call.cheapest_strategy(append_only) };
    };
    plan.for_each_mut(|plan| match &mut *plan.node {
        Node::Aggregate(aggregate) => {
            let append_only = retractions.of(&aggregate.input).is_none();
            for call in &mut aggregate.calls {
                choose(call, append_only);
            }
        }
        Node::TopN(top) => {
            let may_forget = !options.force_multiset && top.limit.is_some() && retractions.of(&top.input).is_none();
            top.strategy = if may_forget { Strategy::AppendOnly } else { Strategy::Multiset };
        }
        // A frame gives its values in its own order, and rows leave it even if they never leave the input.
        Node::Over(over) => {
            for call in &mut over.calls {
                let OverCall::Aggregate { call, .. } = call else { continue };
                if call.order.is_empty() && call.follows_event_order() {
                    call.order.clone_from(&over.order);
                }
                choose(call, false);
            }
        }
        _ => {}
    });
}
