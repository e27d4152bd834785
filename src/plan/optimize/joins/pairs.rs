//! Inner joins whose readers need less than every pair.

use crate::plan::optimize::{Context, in_place_of};
use crate::plan::scalar::{renumber, substituted};
use crate::plan::{Aggregate, Join, JoinKind, JoinTiming, Node, Plan};

/// Rewrites each projection or aggregate over such a join. The plan must have been pruned. Gives whether it has changed.
pub(in crate::plan::optimize) fn spare(plan: &mut Plan, context: Context<'_>) -> bool {
    let mut has_changed = false;
    plan.for_each_mut(|plan| {
        let Some(pairs) = Pairs::below(plan, context) else { return };
        if let Some(rewritten) = pairs.spared(context).or_else(|| pairs.swapped().spared(context)) {
            *plan = in_place_of(plan.take(), |_| rewritten);
            has_changed = true;
        }
    });
    has_changed
}

/// An inner join, and the node that reads it.
pub(super) struct Pairs {
    pub(super) join: Join,
    /// Its input has been taken out.
    pub(super) reader: Node,
}

impl Pairs {
    /// A plan for the reader's rows that is led by the left side.
    fn spared(&self, Context { relations, functions, rewrites }: Context<'_>) -> Option<Plan> {
        if rewrites.narrow_joins
            && self.join.only_inequality().is_some()
            && let Some(narrowed) = self.as_filter(relations).or_else(|| self.as_running_aggregate(relations))
        {
            return Some(narrowed);
        }
        if rewrites.aggregate_early { self.aggregated_early(relations, functions) } else { None }
    }

    fn below(plan: &Plan, context: Context<'_>) -> Option<Self> {
        let (Node::Project { input, .. } | Node::Aggregate(Aggregate { input, windowing: None, .. })) = &*plan.node
        else {
            return None;
        };
        let (joined, selected) = match &*input.node {
            Node::Project { input, expressions } if expressions.iter().all(|expr| expr.as_column().is_some()) => {
                (input, Some(expressions))
            }
            _ => (input, None),
        };
        let Node::Join(join) = &*joined.node else { return None };
        let is_aggregate = matches!(*plan.node, Node::Aggregate(_));
        if join.only_inequality().is_none() && !(is_aggregate && context.rewrites.aggregate_early) {
            return None;
        }

        let is_iterated = joined.descendants().any(|below| matches!(*below.node, Node::RecursiveRows { .. }));
        if join.kind != JoinKind::Inner || join.timing != JoinTiming::Always || joined.is_stream() || is_iterated {
            return None;
        }

        let mut reader = Node::clone(&plan.node);
        reader.inputs_mut()[0].take();
        if let Some(selected) = selected {
            for expr in reader.expressions_mut() {
                *expr = substituted(expr.clone(), selected);
            }
        }
        Some(Self { join: join.clone(), reader })
    }

    fn swapped(mut self) -> Self {
        let Join { left, right, keys, condition, .. } = &mut self.join;
        let position = |column: usize| column.checked_sub(left.width()).unwrap_or(column + right.width());
        for expr in self.reader.expressions_mut().into_iter().chain(condition) {
            renumber(expr, position);
        }
        for key in keys {
            std::mem::swap(&mut key.left, &mut key.right);
        }
        std::mem::swap(left, right);
        self
    }
}
