//! Logical time: steps, commits, and the rounds that carry them to the workers.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A step, known by the number of its first record. Records are numbered from 1 across all sources, and a step with
/// no record takes a number of its own. Step 0 holds the rows that the first views have on empty input.
pub(crate) type Step = u64;

/// How many copies of a row come, or go if negative.
pub(crate) type Diff = i64;

/// Identifies a source of event times.
pub(crate) type SourceId = u32;

/// A run of whole steps that the workers settle together.
///
/// Progress is tracked once a round. A round may hold many small commits or a part of a large one, so the size of
/// commits sets neither the cost of coordination nor the size of buffers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Round {
    /// The first step. It is the previous round's `end`.
    pub(crate) start: Step,
    /// One past the last step. It is greater than `start`.
    pub(crate) end: Step,
    /// One past the last step of each commit that ends in this round. They rise, within `start + 1..=end`.
    pub(crate) commit_ends: Vec<Step>,
    /// The step that is the end of the input, and closes every window.
    pub(crate) closing: Option<Step>,
    /// A step that only sets up state, and so causes no event: the rows on empty input, a restored checkpoint, or the
    /// first rows of new views.
    pub(crate) silent: Option<Step>,
    /// The highest event time before `start`, of each source that has had one.
    pub(crate) times_before: Vec<(SourceId, i64)>,
    /// The event time of every record of the sources whose times some operator reads, in order of steps.
    pub(crate) ticks: Vec<Tick>,
    /// The latest before the round of each set of sources, and then any in it.
    pub(crate) lulls: Vec<Lull>,
    /// The time on the clock, in microseconds.
    pub(crate) now: i64,
    /// What its random values are derived from.
    pub(crate) seed: [u64; 2],
}

/// A time in which some sources had no record. It closes the windows of their last events, as far as the clock allows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lull {
    /// The step that noted it.
    pub(crate) step: Step,
    pub(crate) sources: Vec<SourceId>,
    /// Their highest event time.
    pub(crate) highest: i64,
    /// The time on the clock, in milliseconds.
    pub(crate) until: i64,
}

impl Lull {
    /// How far it takes stream time at an operator.
    pub(crate) fn time_at(&self, stream_time: &StreamTime) -> i64 {
        self.until.saturating_sub(stream_time.delay).min(self.highest.saturating_add(stream_time.reach))
    }
}

/// One record's event time.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Tick {
    pub(crate) step: Step,
    pub(crate) source: SourceId,
    pub(crate) event_time: i64,
}

/// What stream time is at one operator: the highest event time of `sources`, less `delay`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct StreamTime {
    pub(crate) sources: Vec<SourceId>,
    /// The longest that operators on the way hold an event back, in milliseconds. `i64::MAX` is until the end.
    pub(crate) delay: i64,
    /// How far it must pass an event's time to close all that holds the event.
    pub(crate) reach: i64,
}

impl Round {
    /// The steps of this round that are in the same commit as `step`.
    pub(crate) fn commit_steps(&self, step: Step) -> Range<Step> {
        let commit = self.commit_ends.partition_point(|&end| end <= step);
        let start = if commit == 0 { self.start } else { self.commit_ends[commit - 1] };
        let end = self.commit_ends.get(commit).copied().unwrap_or(self.end);
        start..end
    }

    /// The event time of the step's last record.
    pub(crate) fn time_of(&self, step: Step) -> Option<i64> {
        let until = self.ticks.partition_point(|tick| tick.step <= step);
        let last = self.ticks[..until].last().filter(|tick| tick.step == step)?;
        Some(last.event_time)
    }
}
