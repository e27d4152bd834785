//! Ways through a plan's inputs and expressions.

use super::{
    Aggregate, Apply, ApplyKind, ChangeTime, Changelog, Interval, Join, JoinTiming, Node, Over, OverCall, Plan,
    RelationId, TopN,
};
use crate::expr::Expr;
use crate::value::Value;

/// The body of `inputs` and of `inputs_mut`.
macro_rules! inputs {
    ($node:expr, $iter:ident) => {
        match $node {
            Node::Get { .. } | Node::Values { .. } | Node::RecursiveRows { .. } => Vec::new(),
            Node::Project { input, .. }
            | Node::Filter { input, .. }
            | Node::Explode { input, .. }
            | Node::Collect { input }
            | Node::Distinct { input }
            | Node::AssignWindows { input, .. }
            | Node::Changelog(Changelog { input, .. })
            | Node::Aggregate(Aggregate { input, .. })
            | Node::TopN(TopN { input, .. })
            | Node::Over(Over { input, .. }) => vec![input],
            Node::SetOperation { left, right, .. }
            | Node::Join(Join { left, right, .. })
            | Node::Apply(Apply { left, right, .. })
            | Node::Recursive { base: left, step: right, .. } => vec![left, right],
            Node::Union { inputs } => inputs.$iter().collect(),
        }
    };
}

/// The body of `expressions` and of `expressions_mut`.
macro_rules! expressions {
    ($node:expr, $iter:ident, $of_call:ident, $($borrow:tt)+) => {{
        let mut all = Vec::new();
        match $node {
            Node::Project { expressions, .. } => all.extend(expressions),
            Node::Filter { predicate: expr, .. }
            | Node::AssignWindows { time: expr, .. }
            | Node::Changelog(Changelog { time: ChangeTime::Row(expr), .. })
            | Node::Apply(Apply { kind: ApplyKind::Any(expr), .. }) => all.push(expr),
            Node::Explode { calls, .. } => all.extend(calls.$iter().map(|call| $($borrow)+ call.array)),
            Node::Join(Join { keys, condition, timing, .. }) => {
                all.extend(keys.$iter().flat_map(|key| [$($borrow)+ key.left, $($borrow)+ key.right]));
                all.extend(condition);
                match timing {
                    JoinTiming::Within(within) => all.extend([$($borrow)+ within.left_time, $($borrow)+ within.right_time]),
                    JoinTiming::AsOf { left_time, right_time, .. } => all.extend([left_time, right_time]),
                    JoinTiming::Always | JoinTiming::Lookup => {}
                }
            }
            Node::Aggregate(Aggregate { group, calls, windowing, .. }) => {
                all.extend(group);
                all.extend(calls.$iter().flat_map(|call| call.$of_call()));
                all.extend(windowing.$iter().map(|windowing| $($borrow)+ windowing.time));
            }
            Node::TopN(TopN { group, order, .. }) => all.extend(group.$iter().chain(order.$iter().map(|(expr, _)| expr))),
            Node::Over(Over { partition, order, calls, .. }) => {
                all.extend(partition.$iter().chain(order.$iter().map(|(expr, _)| expr)));
                all.extend(calls.$iter().flat_map(|call| call.$of_call()));
            }
            _ => {}
        }
        all
    }};
}

impl Node {
    pub(crate) fn inputs(&self) -> Vec<&Plan> {
        inputs!(self, iter)
    }

    pub(crate) fn inputs_mut(&mut self) -> Vec<&mut Plan> {
        inputs!(self, iter_mut)
    }

    /// The node's own expressions. Those of a join are over its left side, its right side, or both.
    pub(crate) fn expressions(&self) -> Vec<&Expr> {
        expressions!(self, iter, expressions, &)
    }

    pub(crate) fn expressions_mut(&mut self) -> Vec<&mut Expr> {
        expressions!(self, iter_mut, expressions_mut, &mut)
    }
}

impl Join {
    /// The keys and the times: each an expression over the left side with one over the right.
    pub(super) fn paired_expressions_mut(&mut self) -> impl Iterator<Item = (&mut Expr, &mut Expr)> {
        let times = match &mut self.timing {
            JoinTiming::Within(Interval { left_time, right_time, .. })
            | JoinTiming::AsOf { left_time, right_time, .. } => Some((left_time, right_time)),
            JoinTiming::Always | JoinTiming::Lookup => None,
        };
        self.keys.iter_mut().map(|key| (&mut key.left, &mut key.right)).chain(times)
    }
}

impl OverCall {
    pub(crate) fn expressions(&self) -> Vec<&Expr> {
        match self {
            Self::Shift { value, offset, default } => vec![value, offset, default],
            Self::Nth { value, .. } => vec![value],
            Self::Aggregate { call, .. } => call.expressions().collect(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn expressions_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Shift { value, offset, default } => vec![value, offset, default],
            Self::Nth { value, .. } => vec![value],
            Self::Aggregate { call, .. } => call.expressions_mut().collect(),
            _ => Vec::new(),
        }
    }
}

impl Plan {
    pub(crate) fn inputs(&self) -> Vec<&Plan> {
        self.node.inputs()
    }

    pub(crate) fn inputs_mut(&mut self) -> Vec<&mut Plan> {
        self.node.inputs_mut()
    }

    /// This plan and every plan below it, each before its inputs, left to right. It takes no stack.
    pub(crate) fn descendants(&self) -> impl Iterator<Item = &Plan> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let plan = pending.pop()?;
            pending.extend(plan.inputs().into_iter().rev());
            Some(plan)
        })
    }

    /// Whether its node computes on each of its rows just once, because they are events.
    pub(crate) fn runs_once(&self) -> bool {
        self.is_stream() || matches!(&*self.node, Node::Aggregate(aggregate) if aggregate.input.is_stream())
    }

    /// The relations that the plan reads directly, each once, in the order of their ids.
    pub(crate) fn relations_read(&self) -> Vec<RelationId> {
        let read = self.descendants().filter_map(|plan| match *plan.node {
            Node::Get { relation, .. } => Some(relation),
            _ => None,
        });
        read.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// Changes every node, each before its inputs. It takes no stack.
    pub(crate) fn for_each_mut(&mut self, mut change: impl FnMut(&mut Plan)) {
        let mut pending = vec![self];
        while let Some(plan) = pending.pop() {
            change(plan);
            pending.extend(plan.inputs_mut());
        }
    }

    /// Rewrites every expression of the plan, children first.
    pub(crate) fn rewrite_expressions(&mut self, rewriter: &mut dyn FnMut(&mut Expr)) {
        self.for_each_mut(|plan| {
            for expr in plan.node.expressions_mut() {
                expr.rewrite(rewriter);
            }
        });
    }

    /// Replaces each parameter with its value.
    pub(crate) fn fill_parameters(&mut self, parameters: &[Value]) {
        self.for_each_mut(|plan| {
            for expr in plan.node.expressions_mut() {
                expr.fill_parameters(parameters);
            }
        });
    }

    /// Replaces each input with a plan of the same columns.
    pub(super) fn map_inputs(mut self, mut map: impl FnMut(Plan) -> Plan) -> Self {
        for input in self.inputs_mut() {
            *input = map(input.take());
        }
        self
    }

    /// Moves the plan out, and leaves an empty one.
    pub(super) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::values(Vec::new(), Vec::new()))
    }
}
