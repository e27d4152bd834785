//! Machines that count the copies of each row.

use std::convert::Infallible;

use super::state::{Plain, SpillMap};
use super::write::{Write, negative_diffs_first};
use super::{Data, Division, Emitter, Machine, Moment, Recorder, Save, Size, Updates, add_copies};
use crate::runtime::{Diff, Step, TOMBSTONE};
use crate::spill::Pressure;

/// Rows with their copies, which are never zero.
struct Counts<D>(SpillMap<D, Diff>);

impl<D> Default for Counts<D> {
    fn default() -> Self {
        Self(SpillMap::default())
    }
}

impl<D: Data> Counts<D> {
    /// Returns the copies that the row had before.
    #[inline]
    fn update(&mut self, hash: u32, row: &D, diff: Diff) -> Diff {
        match self.0.find(hash, row) {
            Some(entry) if self.0[entry] == -diff => self.0.remove(entry).1,
            Some(entry) => {
                let before = self.0[entry];
                self.0[entry] = add_copies(before, diff);
                before
            }
            None if diff == 0 => 0,
            None => {
                self.0.insert(hash, row.clone(), diff);
                0
            }
        }
    }

    fn size(&self) -> Size {
        size_of_counts(&self.0)
    }
}

fn size_of_counts<D: Data, C>(counts: &SpillMap<D, C>) -> Size {
    Size { rows: counts.total_len(), ..counts.size() }
}

/// One copy of each row that has any.
pub(crate) struct Distinct<D> {
    counts: Counts<D>,
}

impl<D> Default for Distinct<D> {
    fn default() -> Self {
        Self { counts: Counts::default() }
    }
}

impl<D: Data> Machine for Distinct<D> {
    type Input = D;
    type Output = D;

    fn apply(&mut self, _: Moment<'_>, updates: &mut Updates<D>, output: &mut Emitter<D>) {
        let hashes = self.counts.0.hashes(updates.as_slice().iter().map(|update| &update.0));
        for (index, (row, step, diff)) in updates.enumerate() {
            let hash = self.counts.0.fetch(&hashes, index);
            let before = self.counts.update(hash, &row, diff);
            let change = (before + diff).clamp(0, 1) - before.clamp(0, 1);
            if change != 0 {
                output.emit(row, step, change);
            }
        }
    }

    fn size(&self) -> Size {
        self.counts.size()
    }
}

/// A multiset table's input. It leaves out a record that removes more copies than there are, and hands it to `reject`
/// with its origin `O`, its step, its diff and the copies that there were.
pub(crate) struct CountGuard<D, O, F> {
    counts: Counts<D>,
    reject: F,
    recorder: Recorder<Write<D, O>>,
}

impl<D, O, F: FnMut(&D, O, Step, Diff, Diff)> CountGuard<D, O, F> {
    pub(crate) fn new(reject: F) -> Self {
        Self { counts: Counts::default(), reject, recorder: Recorder::default() }
    }
}

impl<D: Data, O: Data + Default, F: FnMut(&D, O, Step, Diff, Diff) + 'static> Machine for CountGuard<D, O, F> {
    type Input = Write<D, O>;
    type Output = D;

    // A clearing is for all keys.
    const DIVISION: Division = Division::ByStep;

    fn apply(&mut self, _: Moment<'_>, updates: &mut Updates<Write<D, O>>, output: &mut Emitter<D>) {
        negative_diffs_first(updates.as_mut_slice());
        if self.counts.0.has_spilled() {
            self.counts.0.thaw(updates.as_slice().iter().filter_map(|(write, ..)| write.key()), &mut Plain);
        }
        let hashes = Write::hashes(updates.as_slice(), &self.counts.0);
        for (index, (write, step, diff)) in updates.enumerate() {
            let Write::Row((row, origin)) = write else {
                self.counts.0.take_all(&mut Plain, |row, copies, _| {
                    self.recorder.add(|| Write::Row((row.clone(), O::default())), -copies);
                    output.emit(row, step, -copies);
                });
                continue;
            };
            let diff = if diff == TOMBSTONE { -1 } else { diff };
            let hash = self.counts.0.fetch(&hashes, index);
            let copies = self.counts.0.find(hash, &row).map_or(0, |entry| self.counts.0[entry]);
            if copies.checked_add(diff).is_none_or(|copies| copies < 0) {
                (self.reject)(&row, origin, step, diff, copies);
            } else {
                self.counts.update(hash, &row, diff);
                self.recorder.add(|| Write::Row((row.clone(), O::default())), diff);
                output.emit(row, step, diff);
            }
        }
    }

    fn size(&self) -> Size {
        self.counts.size()
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        self.counts.0.spill(pressure, &mut Plain);
    }
}

impl<D: Data, O: Data + Default, F: FnMut(&D, O, Step, Diff, Diff) + 'static> Save for CountGuard<D, O, F> {
    type Slot = Infallible;

    fn save(&mut self, save: &mut dyn FnMut(Write<D, O>, Diff)) {
        self.counts.0.for_each(&mut Plain, |row, copies, _| save(Write::Row((row.clone(), O::default())), *copies));
    }

    fn record_to(&mut self, recorder: Recorder<Self::Input>) {
        self.recorder = recorder;
    }
}

/// Gives each row as many copies as a function of its copies on two sides says. The input's flag marks the right side.
pub(crate) struct SetOperation<D> {
    counts: SpillMap<D, [Diff; 2]>,
    copies: fn(Diff, Diff) -> Diff,
}

impl<D> SetOperation<D> {
    pub(crate) fn new(copies: fn(Diff, Diff) -> Diff) -> Self {
        Self { counts: SpillMap::default(), copies }
    }
}

impl<D: Data> Machine for SetOperation<D> {
    type Input = (D, bool);
    type Output = D;

    fn apply(&mut self, _: Moment<'_>, updates: &mut Updates<(D, bool)>, output: &mut Emitter<D>) {
        let hashes = self.counts.thaw(updates.as_slice().iter().map(|((row, _), ..)| row), &mut Plain);
        for (index, ((row, is_right), step, diff)) in updates.enumerate() {
            let hash = self.counts.fetch(&hashes, index);
            let entry = self.counts.find_or_insert(hash, row, Default::default);
            let (row, counts) = self.counts.entry_mut(entry);
            let before = (self.copies)(counts[0], counts[1]);
            let count = &mut counts[usize::from(is_right)];
            *count = add_copies(*count, diff);
            let change = (self.copies)(counts[0], counts[1]) - before;
            if change != 0 {
                output.emit(row.clone(), step, change);
            }
            if *counts == [0, 0] {
                self.counts.remove(entry);
            }
        }
    }

    fn size(&self) -> Size {
        size_of_counts(&self.counts)
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        self.counts.spill(pressure, &mut Plain);
    }
}
