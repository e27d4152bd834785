//! Changes that are gathered in any order, and given back consolidated, however many they are.

use std::mem::take;

use super::heap_bytes;
use super::runs::{Entries, Runs, Sortable};
use crate::operators::{consolidate_runs, summed};
use crate::runtime::Diff;
use crate::spill::Account;

const MOST_UNWEIGHED_BYTES: usize = 2 << 20;

/// It answers for its own memory, so any thread can have one.
pub(crate) struct Sorter<T> {
    /// They are consolidated each time that they have doubled, which bounds both the memory and the work.
    changes: Vec<(T, Diff)>,
    consolidated_len: usize,
    owned_bytes: usize,
    runs: Runs<T>,
    account: Account,
}

impl<T: Sortable> Sorter<T> {
    /// It spills to the file of `beside`.
    pub(crate) fn new(beside: &Account) -> Self {
        Self {
            changes: Vec::new(),
            consolidated_len: 0,
            owned_bytes: 0,
            runs: Runs::without_index(),
            account: beside.sibling(),
        }
    }

    /// In memory and on disk.
    pub(crate) fn bytes(&self) -> usize {
        size_of_val(self.changes.as_slice()) + self.owned_bytes + self.account.traffic().disk_bytes as usize
    }

    /// It is quickest if they come in sorted runs.
    pub(crate) fn extend(&mut self, changes: impl Iterator<Item = (T, Diff)>) {
        let mut unweighed_bytes = 0;
        for change in changes {
            let owned_bytes = heap_bytes(&change.0);
            self.owned_bytes += owned_bytes;
            unweighed_bytes += size_of_val(&change) + owned_bytes;
            self.changes.push(change);
            if unweighed_bytes > MOST_UNWEIGHED_BYTES {
                self.make_room();
                unweighed_bytes = 0;
            }
        }
        self.make_room();
    }

    fn make_room(&mut self) {
        if self.changes.len() > 2 * self.consolidated_len {
            self.consolidate();
        }
        self.account.memory().watch();
        if self.account.has_outgrown(self.memory_bytes()) {
            self.consolidate();
            self.runs.add(take(&mut self.changes).into_iter(), &self.account);
            self.consolidated_len = 0;
            self.owned_bytes = 0;
        }
        self.account.hold(self.memory_bytes() + self.runs.bytes());
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (T, Diff)> {
        let mut changes = self.changes.clone();
        consolidate_runs(&mut changes);
        summed(self.runs.entries(), changes.into_iter())
    }

    pub(crate) fn into_entries(mut self) -> Entries<'static, T> {
        consolidate_runs(&mut self.changes);
        if self.runs.is_empty() {
            Box::new(self.changes.into_iter())
        } else {
            Box::new(summed(self.runs.into_entries(), self.changes.into_iter()))
        }
    }

    fn consolidate(&mut self) {
        consolidate_runs(&mut self.changes);
        self.consolidated_len = self.changes.len();
        self.owned_bytes = self.changes.iter().map(|(value, _)| heap_bytes(value)).sum();
    }

    /// Sorting takes as much room again.
    fn memory_bytes(&self) -> usize {
        2 * size_of_val(self.changes.as_slice()) + self.owned_bytes
    }
}
