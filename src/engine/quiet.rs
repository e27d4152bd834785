//! Which sources have gone quiet, so that the clock may close their windows.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::runtime::{Lull, NO_TIME, SourceId, StreamTime};
use crate::sequence::Sequencer;
use crate::value::time::MICROS_PER_MILLI;

#[derive(Default)]
pub(super) struct Quiet {
    /// Whether the inputs have records that have not been sequenced yet.
    pub(super) is_behind: bool,
    /// Whether a later look may find a lull, with no more input.
    pub(super) may_close: bool,
    /// For each set of sources that closes windows, its count of arrivals, and since when it has had neither a record
    /// nor a lull.
    seen: BTreeMap<Vec<SourceId>, (u64, Instant)>,
}

impl Quiet {
    /// One for each set of quiet sources whose windows the clock can still close.
    pub(super) fn due_lulls(
        &mut self,
        times: impl Iterator<Item = StreamTime>,
        timeout: Duration,
        sequencer: &mut Sequencer,
    ) -> Vec<Lull> {
        let until = sequencer.read_clock() / MICROS_PER_MILLI;
        let mut lulls: Vec<Lull> = Vec::new();
        self.may_close = false;
        for time in times {
            let (highest, arrivals) = sequencer.times().of(&time.sources);
            let (seen, since) = self.seen.entry(time.sources.clone()).or_insert((arrivals, Instant::now()));
            if *seen != arrivals {
                *seen = arrivals;
                *since = Instant::now();
                self.may_close = true;
                continue;
            }
            let lull = Lull { step: 0, sources: time.sources.clone(), highest, until };
            let reached = sequencer.latest_lull(&time.sources).map_or(NO_TIME, |latest| latest.time_at(&time));
            let closes_more = highest != NO_TIME && lull.time_at(&time) > reached;
            self.may_close |= closes_more;
            if closes_more && since.elapsed() >= timeout && !self.is_behind {
                *since = Instant::now();
                lulls.push(lull);
            }
        }
        lulls
    }
}
