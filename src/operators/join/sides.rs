//! The state of a join that keeps both of its sides.

use std::any::Any;

use super::candidates::Held;
use super::{Joined, Side, Wanted};
use crate::operators::state::SpillMap;
use crate::operators::{Data, Ended, Size};
use crate::spill::Pressure;

/// Something of the left side, and the same of the right.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Both<T> {
    pub(crate) left: T,
    pub(crate) right: T,
}

/// The rows of both sides by key.
///
/// A side's rows are kept to meet the other's later changes. So once that has ended, it keeps none, or only those that
/// decide whether the other's rows have a match.
pub(super) struct Sides<K, L, R> {
    pub(super) rows: SpillMap<K, (L, R)>,
    /// What the keys' rows take.
    pub(super) held: Size,
    pub(super) keeps: Both<bool>,
    ends: Both<Ended>,
    has_ended: Both<bool>,
    /// Whether the side's rows decide anything about the other's, even once that has ended.
    decides: Both<bool>,
}

impl<K: Data, L: Held, R: Held> Sides<K, L, R> {
    pub(super) fn new(ends: Both<Ended>, decides: Both<bool>) -> Self {
        let keeps = Both { left: true, right: true };
        Self { rows: SpillMap::default(), held: Size::default(), keeps, ends, has_ended: Both::default(), decides }
    }

    /// Lets go of what the end of a side has made needless. What is frozen stays, and is never met.
    pub(super) fn note_ends(&mut self) {
        let has_ended = Both { left: self.ends.left.get(), right: self.ends.right.get() };
        if has_ended == self.has_ended {
            return;
        }
        self.has_ended = has_ended;
        self.keeps = Both { left: !has_ended.right || self.decides.left, right: !has_ended.left || self.decides.right };
        self.held = Size::default();
        if has_ended.left && has_ended.right {
            self.rows = SpillMap::default();
        }
        self.rows.retain(|(lefts, rights)| {
            if (has_ended.left && lefts.is_empty()) || (has_ended.right && rights.is_empty()) {
                return false;
            }
            if !self.keeps.left {
                *lefts = L::default();
            }
            if !self.keeps.right {
                *rights = R::default();
            }
            self.held += lefts.size();
            self.held += rights.size();
            true
        });
    }

    /// As [`SpillMap::thaw`].
    #[inline]
    pub(super) fn thaw<'a>(&mut self, keys: impl Iterator<Item = &'a K>) -> Vec<u32> {
        self.rows.thaw(keys, &mut self.held)
    }

    /// The entry for a row's key. It gives the key back if the other side has ended with no row for it.
    #[inline(always)]
    pub(super) fn entry_for<A, B>(&mut self, hash: u32, key: K, row: &Side<A, B>) -> Result<usize, K> {
        if let Some(entry) = self.rows.find(hash, &key) {
            return Ok(entry);
        }
        let can_never_match = match row {
            Side::Left(_) => self.has_ended.right,
            Side::Right(_) => self.has_ended.left,
        };
        if can_never_match { Err(key) } else { Ok(self.rows.insert(hash, key, Default::default())) }
    }

    /// The same, but a row that can never match gives its result at once, if it has one.
    #[inline(always)]
    pub(super) fn entry_or_alone<A: Clone, B: Clone>(
        &mut self,
        hash: u32,
        key: K,
        row: &Side<A, B>,
        wanted: Wanted,
        emit: impl FnOnce((K, Joined<A, B>)),
    ) -> Option<usize> {
        match self.entry_for(hash, key, row) {
            Ok(entry) => Some(entry),
            Err(key) => {
                if let Some(alone) = wanted.alone(row) {
                    emit((key, alone));
                }
                None
            }
        }
    }

    /// Ends the work on an entry.
    #[inline]
    pub(super) fn release(&mut self, entry: usize) {
        let (lefts, rights) = &self.rows[entry];
        if lefts.is_empty() && rights.is_empty() {
            self.rows.remove(entry);
        }
        self.rows.relieve(&mut self.held);
    }

    pub(super) fn size(&self) -> Size {
        [self.held, self.rows.size()].into_iter().sum()
    }

    pub(super) fn spill(&mut self, pressure: Pressure<'_>) {
        self.rows.spill(pressure, &mut self.held);
    }

    pub(super) fn visit_groups(&mut self, visit: &mut dyn FnMut(&dyn Any, usize)) {
        self.rows.for_each(&mut self.held, |key, (lefts, rights), _| visit(key, lefts.len() + rights.len()));
    }
}
