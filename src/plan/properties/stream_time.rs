//! Whose event times drive an operator, and how far it lags behind them.

use std::collections::HashMap;

use super::of_upstream;
use crate::plan::{
    Definition, Interval, JoinKind, JoinTiming, Node, Plan, RelationId, Relations, WindowShape, Windowing,
};
use crate::runtime::StreamTime;

/// The stream times of the relations upstream of one plan.
pub(in crate::plan) struct StreamTimes(HashMap<RelationId, StreamTime>);

impl StreamTimes {
    pub(in crate::plan) fn upstream_of(plan: &Plan, relations: &dyn Relations) -> Self {
        Self(of_upstream(plan, relations, |id, known| {
            let relation = relations.relation(id);
            let own = match &relation.definition {
                Definition::Source { .. } => StreamTime { sources: vec![relation.origin], ..StreamTime::default() },
                Definition::View(plan) => stream_time(vec![plan], known),
            };
            relations.feeders(id).iter().filter_map(|feeder| known.get(feeder)).fold(own, merge)
        }))
    }

    /// Stream time at an operator with these inputs, which are parts of that plan.
    pub(in crate::plan) fn after(&self, inputs: Vec<&Plan>) -> StreamTime {
        stream_time(inputs, &self.0)
    }
}

impl Plan {
    /// Stream time at an operator that reads this plan.
    pub(crate) fn stream_time(&self, relations: &dyn Relations) -> StreamTime {
        StreamTimes::upstream_of(self, relations).after(vec![self])
    }
}

fn stream_time(plans: Vec<&Plan>, known: &HashMap<RelationId, StreamTime>) -> StreamTime {
    let mut time = StreamTime::default();
    let mut pending: Vec<(&Plan, i64)> = plans.into_iter().map(|plan| (plan, 0)).collect();
    while let Some((plan, delay)) = pending.pop() {
        let delay = delay.saturating_add(own_delay(plan));
        match &*plan.node {
            Node::Get { relation, .. } => {
                if let Some(read) = known.get(relation) {
                    time = merge(time, read);
                    time.delay = time.delay.max(read.delay.saturating_add(delay));
                }
            }
            Node::Join(join) if join.timing == JoinTiming::Lookup => pending.push((&join.left, delay)),
            Node::Apply(apply) if apply.left.is_stream() => pending.push((&apply.left, delay)),
            _ => pending.extend(plan.inputs().into_iter().map(|input| (input, delay))),
        }
    }
    time
}

fn merge(mut time: StreamTime, other: &StreamTime) -> StreamTime {
    time.sources.extend(&other.sources);
    time.sources.sort_unstable();
    time.sources.dedup();
    time.delay = time.delay.max(other.delay);
    time
}

/// How far stream time may have passed an event's own time before the step in which this operator emits it.
fn own_delay(plan: &Plan) -> i64 {
    match &*plan.node {
        Node::Aggregate(aggregate) => aggregate.windowing.as_ref().map_or(0, window_delay),
        Node::Join(join) => match &join.timing {
            JoinTiming::Within(interval) => interval_delay(interval, join.kind),
            _ => 0,
        },
        _ => 0,
    }
}

fn window_delay(Windowing { window, emit_final, .. }: &Windowing) -> i64 {
    if !emit_final {
        return 0;
    }
    let gap = if let WindowShape::Session { gap } = window.shape { gap } else { 0 };
    let closes = window.grace.map_or(i64::MAX, |grace| grace.saturating_add(gap));
    closes.min(window.retention.unwrap_or(i64::MAX))
}

fn interval_delay(interval: &Interval, kind: JoinKind) -> i64 {
    // Only an outer join holds events back, until the later bound of its preserved sides has passed.
    let bound = match (kind.preserves_left(), kind.preserves_right()) {
        (true, true) => interval.after.max(interval.before),
        (true, false) => interval.after,
        (false, true) => interval.before,
        (false, false) => return 0,
    };
    interval.grace.map_or(i64::MAX, |grace| bound.saturating_add(grace).max(0))
}
