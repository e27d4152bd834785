//! Aggregates over windows of event time.

mod closed;
mod fixed;
mod hops;
mod session;

pub(crate) use fixed::FixedWindows;
pub(crate) use hops::{Hops, MAX_WINDOWS, windows_per_event};
pub(crate) use session::{Sessions, Span};

use crate::runtime::StreamTime;

/// When windows close, and what becomes of their rows. Durations are in milliseconds.
#[derive(Clone)]
pub(crate) struct Lifetime {
    pub(crate) grace: Option<i64>,
    pub(crate) retention: Option<i64>,
    pub(crate) stream_time: StreamTime,
    /// A row appears only when its window closes.
    pub(crate) emit_final: bool,
    /// The rows of closed windows are kept even with no retention, because checkpoints need them.
    pub(crate) keep_closed: bool,
}

impl Lifetime {
    /// The stream time at which a window closes, if it stops taking events at `over` and ends at `end`.
    pub(crate) fn closes_at(&self, over: i64, end: i64) -> i64 {
        self.grace.map_or(i64::MAX, |grace| over.saturating_add(grace)).min(self.deleted_at(end))
    }

    fn deleted_at(&self, end: i64) -> i64 {
        self.retention.map_or(i64::MAX, |retention| end.saturating_add(retention))
    }
}
