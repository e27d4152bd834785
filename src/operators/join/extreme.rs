//! Whether a row has a match under one inequality, which only the most extreme row of the other side decides.

use std::any::Any;
use std::ops::Bound::{Excluded, Included, Unbounded};

use serde::{Deserialize, Serialize};

use super::candidates::Held;
use super::sides::{Both, Sides};
use super::{Joined, Side, Wanted};
use crate::operators::state::{MOST_FROZEN_ROWS, SortedMap, Spill, heap_bytes};
use crate::operators::{Emitter, Ended, Machine, Moment, Size, Update, Updates};
use crate::runtime::{Diff, Step};
use crate::spill::{Account, Portable, Pressure};
use crate::value::Row;

/// A key, a bound, and a row, which for the right side is not looked at.
type Input = (Row, (Row, Side<Row, Row>));
type Output = (Row, Joined<Row, Row>);

/// A semi, anti or mark join in which a left row matches the right rows whose bounds are no less than its own.
///
/// When the greatest of those moves, only the left rows between its old place and its new one change.
pub(crate) struct ExtremeJoin {
    sides: Sides<Row, Counts<(Row, Row)>, Rights>,
    wanted: Wanted,
}

#[derive(Default, Serialize, Deserialize)]
struct Counts<V: Ord>(SortedMap<V, Diff>);

#[derive(Default, Serialize, Deserialize)]
struct Rights {
    bounds: Counts<Row>,
    /// That which the left rows' results were given for.
    greatest: Option<Row>,
}

impl ExtremeJoin {
    pub(crate) fn new(wanted: Wanted, ends: Both<Ended>) -> Self {
        Self { sides: Sides::new(ends, Both { left: false, right: true }), wanted }
    }

    /// Takes the right rows of one step together, so that a bound which is replaced moves only once.
    fn apply_rights(&mut self, updates: &[Update<Input>], step: Step, output: &mut Emitter<Output>) {
        let rights = || updates.iter().filter(|((_, (_, side)), ..)| matches!(side, Side::Right(_)));
        let hashes = self.sides.rows.hashes(rights().map(|((key, _), ..)| key));
        let mut touched = Vec::with_capacity(hashes.len());
        for (index, ((key, (bound, side)), _, diff)) in rights().enumerate() {
            let hash = self.sides.rows.fetch(&hashes, index);
            if let Ok(entry) = self.sides.entry_for(hash, key.clone(), side) {
                self.sides.rows[entry].1.bounds.update(bound.clone(), *diff, &mut self.sides.held);
                touched.push(entry);
                self.sides.rows.relieve(&mut self.sides.held);
            }
        }
        // From the last, since removing an entry moves a later one.
        touched.sort_unstable();
        touched.dedup();
        for entry in touched.into_iter().rev() {
            self.revise(entry, step, output);
            self.sides.release(entry);
        }
    }

    fn revise(&mut self, entry: usize, step: Step, output: &mut Emitter<Output>) {
        let (key, (lefts, rights)) = self.sides.rows.entry_mut(entry);
        let greatest = rights.bounds.0.iter().next_back().map(|(bound, _)| bound.clone());
        let old = std::mem::replace(&mut rights.greatest, greatest);
        if old == rights.greatest || lefts.is_empty() {
            return;
        }
        let is_matched = rights.greatest > old;
        let (lower, higher) = if is_matched { (&old, &rights.greatest) } else { (&rights.greatest, &old) };
        let Some(higher) = higher else { return };

        let after = |bound: &Row| (Row::from_bytes(&[bound.bytes(), &[0]].concat()), Row::EMPTY);
        let start = lower.as_ref().map_or(Unbounded, |lower| Included(after(lower)));
        lefts.0.scan((start, Excluded(after(higher))), |(_, left), &copies| {
            for (is_matched, diff) in [(is_matched, copies), (!is_matched, -copies)] {
                if let Some(row) = self.wanted.left(left, is_matched) {
                    output.emit((key.clone(), row), step, diff);
                }
            }
        });
    }

    fn apply_left(&mut self, ((key, (bound, side)), step, diff): Update<Input>, output: &mut Emitter<Output>) {
        let Side::Left(left) = &side else { return };
        let entry = self.sides.entry_for(self.sides.rows.hash(&key), key.clone(), &side).ok();
        let greatest = entry.and_then(|entry| self.sides.rows[entry].1.greatest.as_ref());
        if let Some(row) = self.wanted.left(left, greatest.is_some_and(|greatest| bound <= *greatest)) {
            output.emit((key, row), step, diff);
        }
        if let Some(entry) = entry
            && self.sides.keeps.left
        {
            self.sides.rows[entry].0.update((bound, left.clone()), diff, &mut self.sides.held);
            self.sides.release(entry);
        }
    }
}

impl Machine for ExtremeJoin {
    type Input = Input;
    type Output = Output;

    fn begin_round(&mut self, _: Moment<'_>) {
        self.sides.note_ends();
    }

    fn apply(&mut self, _: Moment<'_>, updates: &mut Updates<Input>, output: &mut Emitter<Output>) {
        if self.sides.rows.has_spilled() {
            self.sides.thaw(updates.as_slice().iter().map(|((key, _), ..)| key));
        }
        while let Some(&(_, step, _)) = updates.as_slice().first() {
            let len = updates.as_slice().partition_point(|update| update.1 == step);
            self.apply_rights(&updates.as_slice()[..len], step, output);
            for update in updates.by_ref().take(len) {
                self.apply_left(update, output);
            }
            if output.is_backed_up() {
                return;
            }
        }
    }

    fn size(&self) -> Size {
        self.sides.size()
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        self.sides.spill(pressure);
    }

    fn visit_groups(&mut self, visit: &mut dyn FnMut(&dyn Any, usize)) {
        self.sides.visit_groups(visit);
    }
}

impl<V: Ord + Portable> Counts<V> {
    fn update(&mut self, value: V, diff: Diff, size: &mut Size) {
        let owned = Size { rows: 1, bytes: heap_bytes(&value) };
        let before = self.0.bytes();
        match self.0.update(value, diff) {
            1 => *size += owned,
            -1 => *size -= owned,
            _ => {}
        }
        if self.0.is_empty() {
            self.0 = SortedMap::default();
        }
        size.bytes = size.bytes + self.0.bytes() - before;
    }
}

impl<V: Ord + Default + Portable> Held for Counts<V> {
    fn len(&self) -> usize {
        self.0.len()
    }
}

impl<V: Ord + Portable> Spill for Counts<V> {
    fn size(&self) -> Size {
        let mut size = Size { rows: self.0.len(), bytes: self.0.bytes() };
        self.0.scan(.., |value, _| size.bytes += heap_bytes(value));
        size
    }

    fn is_large(&self) -> bool {
        self.0.len() > MOST_FROZEN_ROWS
    }

    fn spill(&mut self, account: &Account, _: &mut Size) {
        self.0.spill(account, |value, _| heap_bytes(value));
    }
}

impl Held for Rights {
    fn len(&self) -> usize {
        self.bounds.len()
    }
}

impl Spill for Rights {
    fn size(&self) -> Size {
        self.bounds.size()
    }

    fn is_large(&self) -> bool {
        self.bounds.is_large()
    }

    fn spill(&mut self, account: &Account, held: &mut Size) {
        self.bounds.spill(account, held);
    }
}
