//! How many rows a plan can have, where files or tables tell how many it reads.

use crate::plan::{JoinKind, JoinTiming, KnownSize, Node, Plan, Relations};

/// Each join takes a look at all that is below it, so a larger plan is not worked out.
const MAX_NODES: usize = 200;

impl Plan {
    /// It counts on no filter.
    pub(in crate::plan) fn most_rows(&self, relations: &dyn Relations) -> Option<KnownSize> {
        if self.descendants().nth(MAX_NODES).is_some() { None } else { most_rows(self, relations) }
    }

    /// Whether it reads no stream, and so holds nothing that a restart or a new definition could not work out again.
    pub(in crate::plan) fn is_over_tables(&self) -> bool {
        !self.descendants().any(Self::is_stream)
    }
}

fn most_rows(plan: &Plan, relations: &dyn Relations) -> Option<KnownSize> {
    let of = |input| most_rows(input, relations);
    match &*plan.node {
        Node::Get { relation, .. } => relations.size(*relation),
        Node::Values { rows } => Some(KnownSize { rows: rows.len() as u64, is_final: true }),
        Node::Aggregate(aggregate) if aggregate.key_width() == 0 => Some(KnownSize { rows: 1, is_final: true }),
        Node::Project { .. }
        | Node::Filter { .. }
        | Node::Collect { .. }
        | Node::Distinct { .. }
        | Node::SetOperation { .. }
        | Node::Aggregate(_)
        | Node::TopN(_)
        | Node::Over(_) => of(plan.inputs()[0]),
        Node::Union { inputs } => inputs.iter().try_fold(KnownSize { rows: 0, is_final: true }, |sum, input| {
            let own = of(input)?;
            Some(KnownSize { rows: sum.rows.saturating_add(own.rows), is_final: sum.is_final && own.is_final })
        }),
        Node::Join(join) if !join.kind.shows_right() || matches!(join.timing, JoinTiming::AsOf { .. }) => {
            of(&join.left)
        }
        Node::Join(join) => {
            let [left, right] = [of(&join.left)?, of(&join.right)?];
            match (join.kind, join.unique_sides(relations)) {
                (JoinKind::Inner, [true, true]) => Some(if left.rows < right.rows { left } else { right }),
                (JoinKind::Inner | JoinKind::Left, [_, true]) => Some(left),
                (JoinKind::Inner | JoinKind::Right, [true, _]) => Some(right),
                _ => None,
            }
        }
        _ => None,
    }
}
