//! How far each source has come in event time.

use std::collections::{BTreeMap, BTreeSet};

use crate::plan::Relation;
use crate::runtime::{NO_TIME, SourceId, Step, Tick};
use crate::value::Value;
use crate::value::time::{MICROS_PER_DAY, MICROS_PER_MILLI};

/// Kept for every source, so that what is late for one view does not depend on which others there have been.
#[derive(Default)]
pub(crate) struct SourceTimes {
    sources: BTreeMap<SourceId, SourceTime>,
    /// The sources that have had a record.
    begun: BTreeSet<SourceId>,
    /// A day ahead of the clock, in milliseconds.
    horizon: i64,
}

struct SourceTime {
    highest: i64,
    /// How many times it has had records in this process.
    arrivals: u64,
    /// Whether some operator reads its event times, and whether that one has a grace period.
    is_carried: bool,
    has_grace: bool,
    allows_future: bool,
}

impl Default for SourceTime {
    fn default() -> Self {
        Self { highest: NO_TIME, arrivals: 0, is_carried: false, has_grace: false, allows_future: false }
    }
}

impl SourceTimes {
    /// Says which sources' times the operators read, which of those close windows, and which may lie in the future.
    pub(crate) fn set_uses(
        &mut self,
        carried: &BTreeSet<SourceId>,
        with_grace: &BTreeSet<SourceId>,
        future: &BTreeSet<SourceId>,
    ) {
        for &id in carried.iter().chain(future) {
            self.sources.entry(id).or_default();
        }
        for (id, source) in &mut self.sources {
            source.is_carried = carried.contains(id);
            source.has_grace = with_grace.contains(id);
            source.allows_future = future.contains(id);
        }
    }

    /// The highest event time of some sources, and a number that changes whenever one of them has a record.
    pub(crate) fn of(&self, sources: &[SourceId]) -> (i64, u64) {
        let known = || sources.iter().filter_map(|id| self.sources.get(id));
        (known().map(|source| source.highest).max().unwrap_or(NO_TIME), known().map(|source| source.arrivals).sum())
    }

    /// The latest event time that is no bad record of this source.
    pub(crate) fn limit(&self, source: SourceId) -> i64 {
        let is_guarded = self.sources.get(&source).is_some_and(|source| source.has_grace && !source.allows_future);
        if is_guarded { self.horizon } else { i64::MAX }
    }

    /// Forgets the sources that are gone.
    pub(crate) fn retain(&mut self, sources: &BTreeSet<SourceId>) {
        self.sources.retain(|id, _| sources.contains(id));
        self.begun.retain(|id| sources.contains(id));
    }

    pub(super) fn set_clock(&mut self, now: i64) {
        self.horizon = now.saturating_add(MICROS_PER_DAY) / MICROS_PER_MILLI;
    }

    /// Notes some records of a source, and adds their times to `ticks` if anything reads them.
    #[inline]
    pub(super) fn note(&mut self, id: SourceId, times: impl Iterator<Item = (Step, i64)>, ticks: &mut Vec<Tick>) {
        let source = self.sources.entry(id).or_default();
        if source.arrivals == 0 {
            self.begun.insert(id);
        }
        source.arrivals += 1;
        // A time that a later view would have refused must not make that view's events late.
        let horizon = if source.allows_future { i64::MAX } else { self.horizon };
        for (step, event_time) in times.filter(|&(_, time)| time != NO_TIME) {
            if event_time <= horizon {
                source.highest = event_time.max(source.highest);
            }
            if source.is_carried {
                ticks.push(Tick { step, source: id, event_time });
            }
        }
    }

    pub(super) fn highest(&self) -> Vec<(SourceId, i64)> {
        self.sources.iter().map(|(id, source)| (*id, source.highest)).filter(|(_, time)| *time != NO_TIME).collect()
    }

    pub(super) fn begun(&self) -> Vec<SourceId> {
        self.begun.iter().copied().collect()
    }

    pub(super) fn resume(&mut self, highest: &[(SourceId, i64)], begun: &[SourceId]) {
        for &(id, time) in highest {
            self.sources.entry(id).or_default().highest = time;
        }
        self.begun.extend(begun);
    }
}

/// Why a record that is past its source's [`SourceTimes::limit`] is refused.
pub(crate) fn too_far_ahead(source: &Relation, time: i64) -> String {
    format!(
        "the event time {} is more than a day ahead of the clock, and would make later events late; \
         if it is right, declare {} WITH (ALLOW_FUTURE=true)",
        time_text(time),
        source.name
    )
}

/// Of an event time.
pub(crate) fn time_text(millis: i64) -> String {
    Value::Timestamp(millis.saturating_mul(MICROS_PER_MILLI)).to_string()
}
