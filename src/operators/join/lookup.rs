//! The join of a stream with a table.

use std::any::Any;

use super::candidates::Candidates;
use super::condition::{Condition, Outcomes, Probe};
use super::{Joined, Side, Wanted, pair_copies};
use crate::operators::state::{Bag, SpillMap};
use crate::operators::{Data, Emitter, Machine, Moment, Size, Updates};
use crate::runtime::Diff;
use crate::spill::Pressure;

/// Each left event meets the right table as it stands after the event's step, and is not kept. It must run by step.
pub(crate) struct Lookup<K, L, R, C = Bag<R>> {
    table: SpillMap<K, C>,
    wanted: Wanted,
    condition: Option<Condition<K, L, R>>,
    held: Size,
}

impl<K, L, R, C> Lookup<K, L, R, C> {
    pub(crate) fn new(wanted: Wanted, condition: Option<Condition<K, L, R>>) -> Self {
        Self { table: SpillMap::default(), wanted, condition, held: Size::default() }
    }
}

impl<K: Data, L: Data, R: Data, C: Candidates<L, R, ()>> Machine for Lookup<K, L, R, C> {
    type Input = (K, Side<L, R>);
    type Output = (K, Joined<L, R>);

    fn apply(&mut self, _: Moment<'_>, updates: &mut Updates<Self::Input>, output: &mut Emitter<Self::Output>) {
        // Within a step the table changes first, so that events meet it as it is at the step's end.
        for of_step in updates.as_mut_slice().chunk_by_mut(|a, b| a.1 == b.1).filter(|of_step| of_step.len() > 1) {
            of_step.sort_by_key(|((_, side), ..)| matches!(side, Side::Left(_)));
        }
        let hashes = self.table.thaw(updates.as_slice().iter().map(|((key, _), ..)| key), &mut self.held);
        for (index, ((key, side), step, diff)) in updates.enumerate() {
            let hash = self.table.fetch(&hashes, index);
            match side {
                Side::Right(row) => {
                    let entry = self.table.find_or_insert(hash, key, C::default);
                    self.table[entry].update(row, diff, (), &mut self.held);
                    if self.table[entry].is_empty() {
                        self.table.remove(entry);
                    }
                    self.table.relieve(&mut self.held);
                }
                Side::Left(event) => {
                    let mut is_matched = false;
                    if let Some(rows) = self.table.find(hash, &key).map(|entry| &self.table[entry]) {
                        let candidates = |visit: &mut dyn FnMut(&R, Diff)| rows.for_each_candidate(&event, visit);
                        let probe = Probe { key: &key, row: &event, step, diff };
                        let mut outcomes = Outcomes::of_left(self.condition.as_mut(), probe, candidates);
                        rows.for_each_candidate(&event, |row, copies| {
                            let passes = outcomes.next_passes();
                            is_matched |= passes;
                            if passes && let Some(pair) = self.wanted.pair(&event, row) {
                                output.emit((key.clone(), pair), step, pair_copies(diff, copies));
                            }
                        });
                    }
                    if let Some(row) = self.wanted.left(&event, is_matched) {
                        output.emit((key, row), step, diff);
                    }
                }
            }
            if output.is_backed_up() {
                return;
            }
        }
    }

    fn size(&self) -> Size {
        [self.held, self.table.size()].into_iter().sum()
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        self.table.spill(pressure, &mut self.held);
    }

    fn visit_groups(&mut self, visit: &mut dyn FnMut(&dyn Any, usize)) {
        self.table.for_each(&mut self.held, |key, rows, _| visit(key, rows.len()));
    }
}
