//! Aggregates over tumbling and hopping windows.

use std::any::Any;
use std::collections::BTreeMap;

use super::Lifetime;
use super::closed::ClosedRows;
use crate::operators::group::{Aggregator, Groups, SaveAggregator};
use crate::operators::{Data, Emitter, Machine, Moment, Save, Size, Updates};
use crate::runtime::{Clock, Diff, Step};

/// An aggregate whose keys hold a tumbling or hopping window. Late events have been left out before it.
pub(crate) struct FixedWindows<K, A: Aggregator, F> {
    aggregator: A,
    window_end: F,
    lifetime: Lifetime,
    clock: Clock,
    /// By window end, so that closing a window frees all of its groups at once.
    open: BTreeMap<i64, Groups<K, A>>,
    open_size: Size,
    /// The ends of the windows that have changed since they were last shown.
    touched: Vec<i64>,
    closed: ClosedRows<(K, A::Output)>,
}

impl<K: Data, A: Aggregator, F: Fn(&K) -> i64> FixedWindows<K, A, F> {
    pub(crate) fn new(aggregator: A, window_end: F, lifetime: Lifetime) -> Self {
        Self {
            aggregator,
            window_end,
            lifetime,
            clock: Clock::default(),
            open: BTreeMap::new(),
            open_size: Size::default(),
            touched: Vec::new(),
            closed: ClosedRows::default(),
        }
    }

    fn show(&mut self, step: Step, output: &mut Emitter<(K, A::Output)>) {
        for end in self.touched.drain(..) {
            if let Some(groups) = self.open.get_mut(&end) {
                self.open_size -= groups.size();
                groups.show(&mut self.aggregator, step, output);
                self.open_size += groups.size();
            }
        }
    }

    /// Closes and deletes what is due before the step `before`.
    fn expire(&mut self, moment: Moment<'_>, before: Step, output: &mut Emitter<(K, A::Output)>) {
        while let Some(oldest) = self.open.first_entry()
            && let end = *oldest.key()
            && let Some(step) = self.clock.closes(self.lifetime.closes_at(end, end)).map(|step| moment.of(step))
            && step < before
        {
            let groups = oldest.remove();
            self.open_size -= groups.size();
            for row in groups.close(&mut self.aggregator) {
                self.closed.close(&self.lifetime, end, row, step, output);
            }
        }
        self.closed.delete(&self.lifetime, &self.clock, moment, before, output);
    }
}

impl<K: Data, A: Aggregator, F: Fn(&K) -> i64 + 'static> Machine for FixedWindows<K, A, F> {
    type Input = (K, A::Input);
    type Output = (K, A::Output);

    fn begin_round(&mut self, moment: Moment<'_>) {
        self.clock = Clock::new(moment.round, &self.lifetime.stream_time);
    }

    fn apply(&mut self, moment: Moment<'_>, updates: &mut Updates<Self::Input>, output: &mut Emitter<Self::Output>) {
        let mut current = None;
        for (update, step, diff) in updates {
            if current != Some(step) {
                if let Some(finished) = current {
                    self.show(finished, output);
                }
                current = Some(step);
                self.expire(moment, step, output);
            }
            let end = (self.window_end)(&update.0);
            let groups = self.open.entry(end).or_default();
            if !groups.is_touched() && !self.lifetime.emit_final {
                self.touched.push(end);
            }
            self.open_size -= groups.size();
            groups.add(&mut self.aggregator, update, diff);
            self.open_size += groups.size();
        }
        if let Some(finished) = current {
            self.show(finished, output);
        }
    }

    fn end_round(&mut self, moment: Moment<'_>, output: &mut Emitter<Self::Output>) {
        self.expire(moment, moment.round.end, output);
        self.clock = Clock::default();
    }

    fn size(&self) -> Size {
        [self.open_size, self.closed.size, self.aggregator.size()].into_iter().sum()
    }

    fn visit_groups(&self, visit: &mut dyn FnMut(&dyn Any, usize)) {
        for (key, state) in self.open.values().flat_map(Groups::states) {
            visit(key, self.aggregator.rows(state));
        }
    }
}

impl<K: Data, A: SaveAggregator, F: Fn(&K) -> i64 + 'static> Save for FixedWindows<K, A, F> {
    fn save(&self, save: &mut dyn FnMut(Self::Input, Diff)) {
        for groups in self.open.values() {
            groups.save(&self.aggregator, save);
        }
        for (key, output) in self.closed.iter() {
            save((key.clone(), self.aggregator.save_output(output)), 1);
        }
    }
}
