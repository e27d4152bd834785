//! Which tumbling or hopping windows an event is in.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::Lifetime;
use crate::operators::Rounds;
use crate::runtime::{Clock, Step};

/// The most hopping windows that one event may fall in.
pub(crate) const MAX_WINDOWS: u64 = 100_000;

/// The most hopping windows that hold one instant. Both lengths are positive.
pub(crate) fn windows_per_event(size: i64, advance: i64) -> u64 {
    size.unsigned_abs().div_ceil(advance.unsigned_abs())
}

/// Clocks change by an hour at most, so shorter hops keep their length and stay aligned.
const LONGEST_CLOCK_CHANGE: i64 = HOUR;

const SECOND: i64 = 1000;
const HOUR: i64 = 3600 * SECOND;

/// Tumbling or hopping windows, in milliseconds. Both lengths are positive.
#[derive(Clone)]
pub(crate) struct Hops {
    pub(crate) size: i64,
    pub(crate) advance: i64,
    /// With a zone, longer windows begin and end by its clock, so that a day may have 23 or 25 hours.
    pub(crate) zone: Option<TimeZone>,
}

/// Puts events in those of their windows that are still open.
pub(crate) struct Assigner {
    hops: Hops,
    lifetime: Lifetime,
    rounds: Rounds,
    /// The steps of the round that the clock is for.
    steps: std::ops::Range<Step>,
    clock: Clock,
    cursor: usize,
}

impl Assigner {
    /// Calls `open` with each open window of an event. If any has closed, returns the grace that would have kept all.
    #[inline]
    pub(crate) fn assign(&mut self, time: i64, step: Step, mut open: impl FnMut(i64, i64)) -> Option<i64> {
        if !self.steps.contains(&step) {
            let round = self.rounds.at(step).unwrap_or_default();
            self.steps = round.start..round.end;
            self.clock = Clock::new(&round, &self.lifetime.stream_time);
            self.cursor = 0;
        }
        let now = self.clock.before(step, &mut self.cursor);
        let mut grace_needed = None;
        self.hops.containing(time, |start, end| {
            let closes_at = self.lifetime.closes_at(end, end);
            if now < closes_at || closes_at == i64::MAX {
                open(start, end);
            } else {
                grace_needed = grace_needed.max(Some(now.saturating_sub(end).saturating_add(1)));
            }
        });
        grace_needed
    }
}

impl Hops {
    pub(crate) fn assigner(self, lifetime: Lifetime, rounds: Rounds) -> Assigner {
        Assigner { hops: self, lifetime, rounds, steps: 0..0, clock: Clock::default(), cursor: 0 }
    }

    /// Calls `visit` with the start and the end of each window that holds `time`.
    #[inline]
    fn containing(&self, time: i64, mut visit: impl FnMut(i64, i64)) {
        let mut offset = 0;
        if let Some(zone) = &self.zone
            && let Ok(instant) = Timestamp::from_millisecond(time)
        {
            offset = i64::from(zone.to_offset(instant).seconds()) * SECOND;
            if self.advance > LONGEST_CLOCK_CHANGE {
                self.containing_by_clock(zone, time, offset, visit);
                return;
            }
        }
        let mut start = self.latest_start(time, offset);
        while time.abs_diff(start) < self.size.unsigned_abs() {
            visit(start, start.saturating_add(self.size));
            let Some(earlier) = start.checked_sub(self.advance) else { return };
            start = earlier;
        }
    }

    /// The same, for windows that begin and end by a zone's clock, which is `offset` ahead of UTC at `time`.
    fn containing_by_clock(&self, zone: &TimeZone, time: i64, offset: i64, mut visit: impl FnMut(i64, i64)) {
        // From one hop later, which has begun already if the clock has been put back.
        let mut local_start = (self.latest_start(time, offset) + offset).saturating_add(self.advance);
        loop {
            let start = instant_of(zone, local_start);
            let end = instant_of(zone, local_start.saturating_add(self.size));
            if end <= time {
                return;
            }
            if start <= time {
                visit(start, end);
            }
            local_start = local_start.saturating_sub(self.advance);
        }
    }

    /// The last start at or before `time`, of windows that are aligned to a clock `offset` ahead of UTC.
    #[inline]
    fn latest_start(&self, time: i64, offset: i64) -> i64 {
        time.saturating_sub(time.saturating_add(offset).rem_euclid(self.advance))
    }
}

/// The first instant at which the zone's clock shows `local`, in milliseconds since it showed 1970.
fn instant_of(zone: &TimeZone, local: i64) -> i64 {
    let instant =
        Timestamp::from_millisecond(local).and_then(|clock| zone.to_timestamp(Offset::UTC.to_datetime(clock)));
    instant.map_or(local, Timestamp::as_millisecond)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hours_of_windows(hours: i64, time: &str) -> Vec<i64> {
        let hops = Hops { size: hours * HOUR, advance: hours * HOUR, zone: TimeZone::get("America/New_York").ok() };
        let mut lengths = Vec::new();
        hops.containing(time.parse::<Timestamp>().unwrap().as_millisecond(), |start, end| {
            lengths.push((end - start) / HOUR)
        });
        lengths
    }

    #[test]
    fn days_follow_the_clock_and_hours_keep_their_length() {
        assert_eq!(hours_of_windows(24, "2024-03-10T12:00Z"), [23]);
        assert_eq!(hours_of_windows(24, "2024-11-04T04:59Z"), [25]);
        assert_eq!(hours_of_windows(1, "2024-11-03T06:30Z"), [1]);
    }
}
