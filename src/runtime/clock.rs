//! Stream time, step by step.

use super::{Round, Step, StreamTime};

/// How stream time moves at one operator during one round.
#[derive(Default)]
pub(crate) struct Clock {
    start: Step,
    /// Stream time before the round.
    initial: i64,
    rises: Vec<Rise>,
    closing: Option<Step>,
}

/// A step that raised stream time.
struct Rise {
    step: Step,
    /// Stream time after the step.
    time: i64,
}

impl Clock {
    pub(crate) fn new(round: &Round, stream_time: &StreamTime) -> Self {
        let is_watched = |source| stream_time.delay != i64::MAX && stream_time.sources.contains(source);
        let delayed = |time: i64| time.saturating_sub(stream_time.delay);
        let before = round.times_before.iter().filter(|(source, _)| is_watched(source));
        let mut initial = before.map(|&(_, time)| delayed(time)).max().unwrap_or(i64::MIN);

        let mut rises = Vec::new();
        let lulls = round.lulls.iter().filter(|lull| lull.sources == stream_time.sources);
        for lull in lulls.filter(|_| stream_time.delay != i64::MAX) {
            let time = lull.time_at(stream_time);
            if !(round.start..round.end).contains(&lull.step) {
                initial = initial.max(time);
            } else if time > initial {
                // The round of a lull has no record.
                rises.push(Rise { step: lull.step, time });
            }
        }
        if !stream_time.sources.is_empty() {
            let mut now = initial;
            for tick in round.ticks.iter().filter(|tick| is_watched(&tick.source)) {
                if delayed(tick.event_time) > now {
                    now = delayed(tick.event_time);
                    rises.push(Rise { step: tick.step, time: now });
                }
            }
        }
        Self { start: round.start, initial, rises, closing: round.closing }
    }

    /// Stream time before `step`. `cursor` makes a series of rising steps cheap: start it at zero.
    #[inline]
    pub(crate) fn before(&self, step: Step, cursor: &mut usize) -> i64 {
        let is_earlier = |index: usize| self.rises.get(index).is_some_and(|rise| rise.step < step);
        // The cursor counts the rises before `step`. It is usually right, or short by one.
        *cursor += usize::from(is_earlier(*cursor));
        let is_misplaced = is_earlier(*cursor) || (*cursor > 0 && !is_earlier(*cursor - 1));
        if is_misplaced {
            *cursor = self.rises.partition_point(|rise| rise.step < step);
        }
        if *cursor == 0 { self.initial } else { self.rises[*cursor - 1].time }
    }

    /// The first step of the round after which stream time is at least `time`. `i64::MAX` is never reached.
    pub(crate) fn reaches(&self, time: i64) -> Option<Step> {
        if time == i64::MAX {
            return None;
        }
        if self.initial >= time {
            return Some(self.start);
        }
        // Most times that are asked about lie beyond the round, and need no search.
        if self.rises.last()?.time < time {
            return None;
        }
        let first = self.rises.partition_point(|rise| rise.time < time);
        Some(self.rises[first].step)
    }

    /// The step that closes what is due at `time`: the one that reaches it, or else the end of the input.
    pub(crate) fn closes(&self, time: i64) -> Option<Step> {
        self.reaches(time).or(self.closing)
    }
}
