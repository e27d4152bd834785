//! A comparison of each row's value with the clock. When that moves, only the rows that it passes are touched.

use std::cell::Cell;
use std::convert::Infallible;
use std::ops::Bound;
use std::rc::Rc;

use super::state::{SortedMap, heap_bytes};
use super::{Emitter, Machine, Moment, Recorder, Save, Size, Updates};
use crate::runtime::{Diff, Step};
use crate::spill::{Debt, Pressure};
use crate::value::Row;
use crate::value::time::{MICROS_PER_DAY, MICROS_PER_MILLI, MICROS_PER_SECOND};

/// When a machine next needs a round, in microseconds on the clock.
pub(crate) type Alarm = Rc<Cell<Option<i64>>>;

/// Divides the values into low ones and high ones.
pub(crate) struct Cut {
    /// The least packed value that is high at some time. `None` if the comparison is NULL then.
    pub(crate) at: Box<dyn Fn(i64) -> Option<Row>>,
    /// It never falls below where it was this long ago. `None` if it may move in any way.
    pub(crate) lag: Option<i64>,
    /// Whether the comparison holds for the high values, and not for the low.
    pub(crate) holds_above: bool,
}

/// Takes rows after their packed value, which is empty for NULL. Gives them with the comparison's truth.
pub(crate) struct Temporal {
    cut: Cut,
    /// Whether only the rows for which it is true are given.
    filters: bool,
    rows: SortedMap<(Row, Row), Diff>,
    heap_bytes: usize,
    debt: Debt,
    recorder: Recorder<(Row, Row)>,
    /// The time that the output stands at, and the cut then.
    now: Option<i64>,
    least_high: Option<Row>,
    /// Lower values can never be given again, and are not kept.
    least_kept: Row,
    alarm: Alarm,
    /// The value that the alarm is set for.
    awaited: Option<Row>,
}

impl Temporal {
    pub(crate) fn new(cut: Cut, filters: bool, alarm: Alarm) -> Self {
        Self {
            cut,
            filters,
            rows: SortedMap::default(),
            heap_bytes: 0,
            debt: Debt::default(),
            recorder: Recorder::default(),
            now: None,
            least_high: None,
            least_kept: Row::EMPTY,
            alarm,
            awaited: None,
        }
    }

    fn truth(&self, value: &Row, least_high: Option<&Row>) -> Option<bool> {
        if *value == Row::EMPTY {
            return None;
        }
        Some((value >= least_high?) == self.cut.holds_above)
    }

    fn give(&self, row: &Row, truth: Option<bool>, step: Step, diff: Diff, output: &mut Emitter<(Row, Option<bool>)>) {
        if !self.filters || truth == Some(true) {
            output.emit((row.clone(), truth), step, diff);
        }
    }

    /// Brings the output to the round's time, at its first step.
    fn advance(&mut self, moment: Moment<'_>, output: &mut Emitter<(Row, Option<bool>)>) {
        let now = moment.round.now;
        if self.now.replace(now) == Some(now) {
            return;
        }
        let old = std::mem::replace(&mut self.least_high, (self.cut.at)(now));
        let passed = match (&old, &self.least_high) {
            (Some(old), Some(new)) => {
                let start = |value: &Row| (value.clone(), Row::EMPTY);
                (Bound::Included(start(old.min(new))), Bound::Excluded(start(old.max(new))))
            }
            (None, None) => return,
            _ => (Bound::Unbounded, Bound::Unbounded),
        };
        let step = moment.of(moment.round.start);
        self.rows.scan(passed, |(value, row), &copies| {
            self.give(row, self.truth(value, old.as_ref()), step, -copies, output);
            self.give(row, self.truth(value, self.least_high.as_ref()), step, copies, output);
        });
        self.forget(now);
    }

    fn forget(&mut self, now: i64) {
        if !(self.filters && self.cut.holds_above) {
            return;
        }
        let Some(floor) = self.cut.lag.and_then(|lag| (self.cut.at)(now - lag)) else { return };
        self.least_kept = floor.max(self.least_kept.clone());
        while self.rows.first_key().is_some_and(|(value, _)| *value < self.least_kept)
            && let Some((entry, copies)) = self.rows.pop_first()
        {
            self.heap_bytes -= heap_bytes(&entry);
            self.recorder.add(|| entry, -copies);
        }
    }

    /// The first time at which the cut passes a value, or else a time at which to look again.
    fn next_change(&self, now: i64, value: Option<&Row>) -> Option<i64> {
        // A cut that can fall is not searched, but looked at now and then.
        let mut high = now
            + match self.cut.lag {
                _ if self.rows.is_empty() => return None,
                Some(0) if value.is_none() => return None,
                Some(0) => 366 * MICROS_PER_DAY,
                Some(_) => 60 * MICROS_PER_SECOND,
                None => MICROS_PER_SECOND,
            };
        let has_passed = |time| (self.cut.at)(time).zip(value).is_some_and(|(least_high, value)| *value < least_high);
        let mut low = now;
        while high - low > MICROS_PER_MILLI {
            let middle = low.midpoint(high);
            if has_passed(middle) {
                high = middle;
            } else {
                low = middle;
            }
        }
        Some(high)
    }
}

impl Machine for Temporal {
    type Input = (Row, Row);
    type Output = (Row, Option<bool>);

    fn apply(&mut self, moment: Moment<'_>, updates: &mut Updates<Self::Input>, output: &mut Emitter<Self::Output>) {
        self.advance(moment, output);
        for ((value, row), step, diff) in updates {
            if value < self.least_kept {
                continue;
            }
            self.give(&row, self.truth(&value, self.least_high.as_ref()), step, diff, output);
            let entry = (value, row);
            self.recorder.add(|| entry.clone(), diff);
            let bytes = heap_bytes(&entry) as isize;
            self.heap_bytes = self.heap_bytes.saturating_add_signed(self.rows.update(entry, diff) * bytes);
        }
    }

    fn end_round(&mut self, moment: Moment<'_>, output: &mut Emitter<Self::Output>) {
        self.advance(moment, output);
        let now = moment.round.now;
        let high_rows = self.least_high.iter().flat_map(|least| self.rows.range((least.clone(), Row::EMPTY)..));
        let next = high_rows.map(|((value, _), _)| value.clone()).next();
        if next != self.awaited || self.alarm.get().is_none_or(|due| due <= now) {
            self.alarm.set(self.next_change(now, next.as_ref()));
            self.awaited = next;
        }
    }

    fn size(&self) -> Size {
        Size { rows: self.rows.len(), bytes: self.rows.bytes() + self.heap_bytes }
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        if self.debt.falls_due(pressure, pressure.account.resident(), false) {
            self.rows.spill(pressure.account, |entry, _| heap_bytes(entry));
        }
    }
}

impl Save for Temporal {
    type Slot = Infallible;

    fn save(&mut self, save: &mut dyn FnMut(Self::Input, Diff)) {
        self.rows.scan(.., |entry, &copies| save(entry.clone(), copies));
    }

    fn record_to(&mut self, recorder: Recorder<Self::Input>) {
        self.recorder = recorder;
    }
}
