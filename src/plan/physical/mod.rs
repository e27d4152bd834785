//! The physical plan: every operator that runs, and every decision about it.
//!
//! It says which machine carries out each operator, how an aggregate is split into stages, which subplans are shared,
//! which operators keep steps apart, and which save their state under what id. `render` builds exactly this, `explain`
//! prints it, and a state directory stores it. Saved state therefore depends on the plan that it was saved under, and
//! not on what the planner would choose today.

mod aggregate;
mod ends;
mod fingerprint;
mod inputs;
mod join;
mod lower;
mod operator;
mod provenance;
mod source;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub(crate) use aggregate::{Aggregate, AggregateMachine, DirectStage, SpreadMachine, SpreadStage};
pub(crate) use fingerprint::SavedOperator;
pub(super) use inputs::describe_inputs;
pub(super) use lower::Lowering;
pub(crate) use operator::*;
pub(crate) use provenance::{Carried, Meanings, Provenance};
pub(super) use source::source_plan;
pub(crate) use source::wanted_rows;

use super::{ChangeTime, RelationId, Window, WindowShape};
use crate::expr::Strategy;
use crate::operators::window::windows_per_event;
use crate::runtime::SourceId;

/// The operators of one relation's dataflow.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PhysicalPlan {
    /// Each stands after its inputs, and the last gives the relation's rows. One that several read is shared.
    pub(crate) operators: Vec<Operator>,
}

impl PhysicalPlan {
    pub(crate) fn output_id(&self) -> OperatorId {
        self.operators.len() - 1
    }

    pub(crate) fn output(&self) -> &Operator {
        &self.operators[self.output_id()]
    }

    /// One of an operator's inputs.
    pub(crate) fn input(&self, operator: &Operator, index: usize) -> &Operator {
        &self.operators[operator.inputs[index]]
    }

    /// Each read of a relation, with the columns that it takes.
    pub(crate) fn reads(&self) -> impl Iterator<Item = (RelationId, &[usize])> {
        self.operators.iter().filter_map(|operator| match &operator.kind {
            OperatorKind::Read { relation, columns } => Some((*relation, columns.as_slice())),
            _ => None,
        })
    }

    /// The relations that are read by an operator or by any below it.
    pub(crate) fn relations_below(&self, top: OperatorId) -> BTreeSet<RelationId> {
        let mut relations = BTreeSet::new();
        let mut pending = BTreeSet::from([top]);
        while let Some(id) = pending.pop_last() {
            let operator = &self.operators[id];
            if let OperatorKind::Read { relation, .. } = operator.kind {
                relations.insert(relation);
            }
            pending.extend(&operator.inputs);
        }
        relations
    }

    /// Whether anything in it rests on events, which cannot be read a second time.
    pub(crate) fn reads_streams(&self) -> bool {
        self.operators.iter().any(|operator| operator.is_stream && matches!(operator.kind, OperatorKind::Read { .. }))
    }

    pub(crate) fn has_operator(&self, test: impl Fn(&OperatorKind) -> bool) -> bool {
        self.operators.iter().any(|operator| test(&operator.kind))
    }

    /// Whether it has a temporal filter.
    pub(crate) fn follows_clock(&self) -> bool {
        self.has_operator(|kind| matches!(kind, OperatorKind::Clock(_)))
    }

    /// Whether it would give wrong rows if a table that it reads took rows back.
    pub(crate) fn assumes_growth(&self) -> bool {
        self.has_operator(|kind| match kind {
            OperatorKind::Aggregate(aggregate) => {
                aggregate.calls.iter().any(|call| call.strategy == Strategy::AppendOnly)
            }
            OperatorKind::TopN(top) => top.strategy == Strategy::AppendOnly,
            _ => false,
        })
    }

    /// Whether a commit's result could change if one of its steps were cut in two.
    pub(crate) fn sees_steps(&self) -> bool {
        use OperatorKind as Kind;
        self.operators.iter().any(|operator| match &operator.kind {
            Kind::Records { .. } | Kind::Sift { .. } | Kind::Upsert { .. } | Kind::CountCopies { .. } => false,
            Kind::Read { .. } | Kind::Project { .. } | Kind::Filter { .. } | Kind::Explode { .. } => false,
            Kind::Union | Kind::Collect | Kind::History => false,
            Kind::Unique { .. } => true,
            Kind::Aggregate(aggregate) if aggregate.machine != AggregateMachine::Groups => true,
            _ => operator.by_step,
        })
    }

    /// The plan of the table that this is the changelog of, if it is one.
    pub(crate) fn logged_table(&self) -> Option<Self> {
        let changelog =
            self.operators.iter().find(|operator| matches!(operator.kind, OperatorKind::Changelog { .. }))?;
        Some(Self { operators: self.operators[..=changelog.inputs[0]].to_vec() })
    }

    /// The sources whose event times its operators need with each round.
    pub(crate) fn timed_sources(&self) -> BTreeSet<SourceId> {
        let mut sources = BTreeSet::new();
        for operator in &self.operators {
            if let Some(time) = operator.closing_time() {
                sources.extend(time.sources);
            } else if let OperatorKind::Changelog { time: ChangeTime::Step(changers), .. } = &operator.kind {
                sources.extend(changers);
            }
        }
        sources
    }

    /// The most windows that it puts one event in.
    pub(crate) fn fan_out(&self) -> u64 {
        let windows = self.operators.iter().filter_map(|operator| match operator.window()? {
            Window { shape: WindowShape::Hopping { size, advance, .. }, .. } => {
                Some(windows_per_event(*size, *advance))
            }
            Window { shape: WindowShape::Session { .. }, .. } => None,
        });
        windows.max().unwrap_or(1)
    }

    /// The number of operators on the longest path to a leaf.
    pub(crate) fn depth(&self) -> usize {
        let mut depths: Vec<usize> = Vec::with_capacity(self.operators.len());
        for operator in &self.operators {
            let below = operator.inputs.iter().map(|&input| depths[input]).max();
            depths.push(below.unwrap_or(0) + 1);
        }
        depths.last().copied().unwrap_or(0)
    }

    fn push(&mut self, operator: Operator) -> OperatorId {
        self.operators.push(operator);
        self.output_id()
    }
}
