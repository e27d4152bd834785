//! How an aggregate is split into stages, so that a hot key leaves no worker idle.
//!
//! Each call gets its inputs through one first stage. The last stage has a worker for each group, and merges what the
//! first stages send.

use serde::{Deserialize, Serialize};

use super::StateId;
use crate::expr::aggregate::Upkeep;
use crate::expr::{AggregateCall, Expr, Strategy};
use crate::plan::{self, WindowShape, Windowing};
use crate::value::SortOrder;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Aggregate {
    pub(crate) group: Vec<Expr>,
    pub(crate) calls: Vec<AggregateCall>,
    /// Left out if the spread stages have every call, and one of them sees every group.
    pub(crate) direct: Option<DirectStage>,
    pub(crate) spread: Vec<SpreadStage>,
    /// The last stage.
    pub(crate) machine: AggregateMachine,
}

/// The first stage of the calls whose inputs go straight to their group's worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DirectStage {
    pub(crate) calls: Vec<usize>,
    /// Whether a commit's rows are folded into one state for each group before they are exchanged.
    pub(crate) folds: bool,
}

/// The first stage of one call whose live values are spread over all workers by value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SpreadStage {
    pub(crate) call: usize,
    pub(crate) machine: SpreadMachine,
    pub(crate) saved: Option<StateId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum SpreadMachine {
    /// Makes the inputs distinct, and folds them for this call, which is the same without `DISTINCT`.
    DistinctValues(AggregateCall),
    /// Each worker passes on the last of its own values in this order.
    LiveValues(SortOrder),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum AggregateMachine {
    Groups,
    /// The window's end is the last of the grouping columns.
    FixedWindows(Windowing),
    Sessions {
        gap: i64,
        windowing: Windowing,
    },
}

impl Aggregate {
    /// Chooses the stages. None of them is saved yet.
    pub(super) fn new(logical: &plan::Aggregate, may_spread: bool) -> Self {
        let machine = AggregateMachine::of(logical.windowing.clone());
        // A window's state is freed as a whole, so it stays on one worker.
        let may_spread = may_spread && machine == AggregateMachine::Groups;

        let mut direct = Vec::new();
        let mut spread = Vec::new();
        for (index, call) in logical.calls.iter().enumerate() {
            let machine = match call.upkeep() {
                Upkeep::AfterDistinct(plain) if may_spread => SpreadMachine::DistinctValues(plain),
                Upkeep::Last(order) if may_spread => SpreadMachine::LiveValues(order),
                _ => {
                    direct.push(index);
                    continue;
                }
            };
            spread.push(SpreadStage { call: index, machine, saved: None });
        }

        // A filter may leave a stage without any row of a group, which must be there all the same.
        let spread_sees_every_group = spread.iter().any(|stage| logical.calls[stage.call].filter.is_none());
        let direct = if direct.is_empty() && spread_sees_every_group {
            None
        } else {
            // An event's session is not known before the exchange.
            let has_sessions = matches!(machine, AggregateMachine::Sessions { .. });
            let all_combine = direct.iter().all(|&call| matches!(logical.calls[call].upkeep(), Upkeep::Combined));
            Some(DirectStage { calls: direct, folds: all_combine && !has_sessions })
        };
        Self { group: logical.group.clone(), calls: logical.calls.clone(), direct, spread, machine }
    }

    /// The calls of the direct stage, by position.
    pub(crate) fn direct_calls(&self) -> &[usize] {
        self.direct.as_ref().map_or(&[], |stage| &stage.calls)
    }

    /// The calls as the last stage runs them. A spread stage has applied its call's filter and `DISTINCT` already.
    pub(crate) fn merging_calls(&self) -> Vec<AggregateCall> {
        let mut calls = self.calls.clone();
        for stage in &self.spread {
            match &stage.machine {
                SpreadMachine::DistinctValues(plain) => calls[stage.call] = plain.clone(),
                SpreadMachine::LiveValues(_) => calls[stage.call].filter = None,
            }
        }
        calls
    }

    /// The dearest strategy of its calls.
    pub(crate) fn strategy(&self) -> Strategy {
        let is_used = |strategy: &Strategy| self.calls.iter().any(|call| call.strategy == *strategy);
        [Strategy::Multiset, Strategy::AppendOnly].into_iter().find(is_used).unwrap_or(Strategy::Invertible)
    }
}

impl AggregateMachine {
    fn of(windowing: Option<Windowing>) -> Self {
        let Some(windowing) = windowing else { return Self::Groups };
        match windowing.window.shape {
            WindowShape::Hopping { .. } => Self::FixedWindows(windowing),
            WindowShape::Session { gap } => Self::Sessions { gap, windowing },
        }
    }

    pub(crate) fn windowing(&self) -> Option<&Windowing> {
        match self {
            Self::Groups => None,
            Self::FixedWindows(windowing) | Self::Sessions { windowing, .. } => Some(windowing),
        }
    }
}
