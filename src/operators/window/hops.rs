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
const HOUR: i64 = 3_600_000;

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
            (self.steps, self.clock, self.cursor) =
                (round.start..round.end, Clock::new(&round, &self.lifetime.stream_time), 0);
        }
        let (now, mut grace_needed) = (self.clock.before(step, &mut self.cursor), None);
        self.hops.containing(time, |start, end| match self.lifetime.closes_at(end, end) {
            closes_at if now < closes_at || closes_at == i64::MAX => open(start, end),
            _ => grace_needed = grace_needed.max(Some(now.saturating_sub(end).saturating_add(1))),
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
        let zoned = self.zone.as_ref().and_then(|zone| Some((zone, Timestamp::from_millisecond(time).ok()?)));
        let offset = zoned.map_or(0, |(zone, instant)| i64::from(zone.to_offset(instant).seconds()) * 1000);
        let latest = time.saturating_sub(time.saturating_add(offset).rem_euclid(self.advance));
        match zoned {
            Some((zone, _)) if self.advance > HOUR => {
                let mut start = (latest + offset).saturating_add(self.advance);
                loop {
                    let window = (instant_of(zone, start), instant_of(zone, start.saturating_add(self.size)));
                    if window.1 <= time {
                        return;
                    }
                    if window.0 <= time {
                        visit(window.0, window.1);
                    }
                    start = start.saturating_sub(self.advance);
                }
            }
            _ => {
                let mut start = Some(latest);
                while let Some(opens) = start.filter(|start| time.abs_diff(*start) < self.size.unsigned_abs()) {
                    visit(opens, opens.saturating_add(self.size));
                    start = opens.checked_sub(self.advance);
                }
            }
        }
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
