//! Aggregates over tumbling and hopping windows.

use std::any::Any;
use std::collections::BTreeMap;

use super::Lifetime;
use super::closed::ClosedRows;
use crate::operators::group::{Aggregator, Groups, Inputs, SaveAggregator, SaveOutput};
use crate::operators::state::{Deadlines, Freezer, SpillMap};
use crate::operators::{Data, Emitter, MOST_PENDING, Machine, Moment, Recorder, Save, Size, Update, Updates};
use crate::runtime::{Clock, Diff, Step};
use crate::spill::{Account, Pressure, decode, encode_into};

/// How many windows that are about to close are thawed at a time.
const CLOSED_AT_ONCE: usize = 256;

/// An aggregate whose keys hold a tumbling or hopping window. Late events have been left out before it.
pub(crate) struct FixedWindows<K, A: Aggregator, F> {
    window_end: F,
    lifetime: Lifetime,
    clock: Clock,
    /// By window end, so that closing a window frees all of its groups at once.
    open: SpillMap<i64, Groups<K, A>>,
    ends: Deadlines<i64>,
    held: Held<A>,
    /// The ends of the windows that have changed since they were last shown.
    touched: Vec<i64>,
    closed: ClosedRows<K, A::Output>,
    recorder: Recorder<(K, A::Input), K>,
    unrecorded: Inputs<K, A>,
    save_output: Option<SaveOutput<A>>,
}

/// What the open windows in memory hold.
struct Held<A> {
    aggregator: A,
    /// Without what that counts.
    size: Size,
}

impl<K: Data, A: Aggregator, F: Fn(&K) -> i64> FixedWindows<K, A, F> {
    pub(crate) fn new(aggregator: A, window_end: F, lifetime: Lifetime) -> Self {
        Self {
            window_end,
            lifetime,
            clock: Clock::default(),
            open: SpillMap::default(),
            ends: Deadlines::new(|_| 0),
            held: Held { aggregator, size: Size::default() },
            touched: Vec::new(),
            closed: ClosedRows::default(),
            recorder: Recorder::default(),
            unrecorded: Vec::new(),
            save_output: None,
        }
    }

    /// Thaws the windows of some updates, and their groups in those that are large.
    fn thaw(&mut self, updates: &[Update<(K, A::Input)>]) {
        let mut keys: BTreeMap<i64, Vec<&K>> = BTreeMap::new();
        for ((key, _), ..) in updates {
            keys.entry((self.window_end)(key)).or_default().push(key);
        }
        let hashes = self.open.thaw(keys.keys(), &mut self.held);
        for ((end, keys), hash) in keys.into_iter().zip(hashes) {
            if let Some(entry) = self.open.find(hash, &end).filter(|&entry| self.open[entry].has_spilled()) {
                self.held.change(&mut self.open[entry], |groups, aggregator| groups.thaw(aggregator, keys.into_iter()));
            }
        }
    }

    fn show(&mut self, step: Step, output: &mut Emitter<(K, A::Output)>) {
        for end in self.touched.drain(..) {
            if let Some(entry) = self.open.find(self.open.hash(&end), &end) {
                self.held.change(&mut self.open[entry], |groups, aggregator| groups.show(aggregator, step, output));
            }
        }
    }

    /// Closes and deletes what is due before the step `before`.
    fn expire(&mut self, moment: Moment<'_>, before: Step, output: &mut Emitter<(K, A::Output)>) {
        let due = |end: i64| {
            let step = self.clock.closes(self.lifetime.closes_at(end, end));
            step.map(|step| moment.of(step)).filter(|step| *step < before)
        };
        while let Some(first) = self.ends.pop_if(|end| due(*end).is_some()) {
            let more = std::iter::from_fn(|| self.ends.pop_if(|end| due(*end).is_some()));
            let ends: Vec<i64> = [first].into_iter().chain(more).take(CLOSED_AT_ONCE).collect();
            let hashes = self.open.thaw(ends.iter(), &mut self.held);
            for (end, hash) in ends.into_iter().zip(hashes) {
                let Some((entry, step)) = self.open.find(hash, &end).zip(due(end)) else { continue };
                let (_, groups) = self.open.remove(entry);
                self.held.size -= groups.size();
                groups.close(&mut self.held.aggregator, |(key, result)| {
                    if let Some(save_output) = self.save_output {
                        self.recorder.replace(key.clone(), (key.clone(), save_output(&result)));
                    }
                    self.closed.close(&self.lifetime, end, (key, result), step, output);
                });
            }
        }
        self.closed.delete(&self.lifetime, &self.clock, moment, before, &mut self.recorder, output);
    }
}

impl<A: Aggregator> Held<A> {
    #[inline(always)]
    fn change<K: Data, T>(
        &mut self,
        groups: &mut Groups<K, A>,
        change: impl FnOnce(&mut Groups<K, A>, &mut A) -> T,
    ) -> T {
        self.size -= groups.size();
        let outcome = change(groups, &mut self.aggregator);
        self.size += groups.size();
        outcome
    }
}

impl<K: Data, A: Aggregator> Freezer<Groups<K, A>> for Held<A> {
    fn spill_if_large(&mut self, groups: &mut Groups<K, A>, account: &Account) -> bool {
        self.change(groups, |groups, aggregator| groups.spill_if_large(aggregator, account))
    }

    fn freeze(&mut self, groups: &Groups<K, A>, bytes: &mut Vec<u8>) {
        encode_into(&groups.frozen(&self.aggregator), bytes);
    }

    fn thaw(&mut self, bytes: &[u8]) -> Groups<K, A> {
        let groups = Groups::of_frozen(decode(bytes), &mut self.aggregator);
        self.size += groups.size();
        groups
    }

    fn discard(&mut self, groups: Groups<K, A>) {
        self.size -= groups.size();
        groups.discard(&mut self.aggregator);
    }

    fn shrink<'a>(&mut self, windows: impl Iterator<Item = &'a mut Groups<K, A>>) {
        self.aggregator.shrink(windows.flat_map(Groups::states_mut).collect());
    }

    fn rows(&self) -> usize {
        self.size.rows + self.aggregator.size().rows
    }
}

impl<K: Data, A: Aggregator, F: Fn(&K) -> i64 + 'static> Machine for FixedWindows<K, A, F> {
    type Input = (K, A::Input);
    type Output = (K, A::Output);

    fn begin_round(&mut self, moment: Moment<'_>) {
        self.clock = Clock::new(moment.round, &self.lifetime.stream_time);
    }

    fn apply(&mut self, moment: Moment<'_>, updates: &mut Updates<Self::Input>, output: &mut Emitter<Self::Output>) {
        if self.open.has_spilled() {
            self.thaw(updates.as_slice());
        }
        if self.recorder.is_on() {
            self.unrecorded.extend(updates.as_slice().iter().map(|(input, _, diff)| (input.clone(), *diff)));
        }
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
            let hash = self.open.hash(&end);
            let entry = self.open.find_or_insert(hash, end, || {
                self.ends.push(end);
                Groups::default()
            });
            if !self.open[entry].is_touched() && !self.lifetime.emit_final {
                self.touched.push(end);
            }
            self.held.change(&mut self.open[entry], |groups, aggregator| groups.add(aggregator, update, diff));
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
        let ends = Size { rows: 0, bytes: self.ends.bytes() };
        [self.open.size(), ends, self.held.size, self.held.aggregator.size(), self.closed.size()].into_iter().sum()
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        self.open.spill(pressure, &mut self.held);
        for (_, groups) in self.open.entries_mut().filter(|(_, groups)| groups.has_spilled()) {
            self.held.change(groups, |groups, _| groups.spill_frozen(pressure));
        }
        self.ends.spill(pressure);
        self.closed.spill(pressure);
    }

    fn visit_groups(&mut self, visit: &mut dyn FnMut(&dyn Any, usize)) {
        self.open.for_each(&mut self.held, |_, groups, held| {
            groups.for_each(&mut held.aggregator, |key, state, aggregator| visit(key, aggregator.rows(state)));
        });
    }
}

impl<K: Data, A: SaveAggregator, F: Fn(&K) -> i64 + 'static> Save for FixedWindows<K, A, F> {
    type Slot = K;

    fn save(&mut self, save: &mut dyn FnMut(Self::Input, Diff)) {
        self.open.for_each(&mut self.held, |_, groups, held| groups.save(&mut held.aggregator, save));
        for (key, output) in self.closed.rows() {
            save((key, A::save_output(&output)), 1);
        }
    }

    fn record_to(&mut self, recorder: Recorder<Self::Input, Self::Slot>) {
        self.recorder = recorder;
        self.save_output = Some(A::save_output);
    }

    fn record_pending(&mut self, all: bool) {
        if !all && self.unrecorded.len() < MOST_PENDING {
            return;
        }
        let mut by_end: BTreeMap<i64, Inputs<K, A>> = BTreeMap::new();
        for input in std::mem::take(&mut self.unrecorded) {
            by_end.entry((self.window_end)(&input.0.0)).or_default().push(input);
        }
        let hashes = self.open.thaw(by_end.keys(), &mut self.held);
        for ((end, inputs), hash) in by_end.into_iter().zip(hashes) {
            // One that has closed was recorded then.
            if let Some(entry) = self.open.find(hash, &end) {
                self.held.change(&mut self.open[entry], |groups, aggregator| {
                    groups.record(aggregator, inputs, &mut self.recorder)
                });
            }
        }
    }
}
