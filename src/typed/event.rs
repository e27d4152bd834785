//! A stream's events, with their order and their times.

use std::fmt::Debug;

use serde::{Deserialize, Serialize};

use crate::operators::Rounds;
use crate::runtime::{NO_TIME, Problem, ProblemKind, Step};
use crate::value::Value;

/// Where an event stands in the order of events, and when it happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Origin {
    /// The number of the record that caused it.
    pub(super) record: u64,
    /// Its place among the events of that record.
    pub(super) index: u64,
    pub(super) time: i64,
}

impl Origin {
    /// That of an event which a step caused, and no one record.
    pub(super) fn of_step(step: Step, time: Option<i64>) -> Self {
        Self { record: step, index: 0, time: time.unwrap_or(NO_TIME) }
    }

    /// That of two joined events: the later in order, with the later time.
    pub(super) fn of_pair(self, other: Self) -> Self {
        Self { time: self.time.max(other.time), ..self.max(other) }
    }
}

pub(super) type Event<K, V> = (K, V, Origin);

pub(super) fn report_late(rounds: &Rounds, event: &dyn Debug, time: i64, step: Step, grace_needed: i64) {
    let message = format!("the event of {} came too late", Value::of_event_time(time));
    let problem = Problem::new(ProblemKind::Late, "dataflow", message, format!("{event:?}"));
    rounds.report(Problem { grace_needed: Some(grace_needed), ..problem }, step, 1);
}
