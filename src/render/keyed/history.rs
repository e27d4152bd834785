//! A keyed table's changes in the rounds that have not settled, for the joins that look rows up in it.
//!
//! The table may be some rounds ahead of such a join. A key's row as of a step is what its first later change replaced,
//! or if there is none what the table has now.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::operators::state::{Address, KeyNumber};
use crate::runtime::{Round, Step};

#[derive(Default)]
pub(super) struct History {
    /// None is empty.
    rounds: VecDeque<RoundOfChanges>,
    /// Those of the round that the table is in.
    open: Vec<Change>,
    /// Each join holds a clone. With none, nothing is noted.
    readers: Rc<()>,
}

/// Either row may be `NONE`.
#[derive(Clone, Copy)]
pub(in crate::render) struct Change {
    pub(in crate::render) key: KeyNumber,
    pub(in crate::render) step: Step,
    pub(in crate::render) old: Address,
    pub(in crate::render) new: Address,
}

struct RoundOfChanges {
    end: Step,
    /// In order of steps.
    changes: Vec<Change>,
    /// The numbers of each key's changes, once a lookup has needed them.
    by_key: OnceCell<HashMap<KeyNumber, SmallVec<[u32; 2]>>>,
}

impl History {
    /// Changes are noted for as long as what it gives is held.
    pub(super) fn add_reader(&self) -> Rc<()> {
        self.readers.clone()
    }

    pub(super) fn has_readers(&self) -> bool {
        Rc::strong_count(&self.readers) > 1
    }

    pub(super) fn note(&mut self, changes: &[Change]) {
        if self.has_readers() {
            self.open.extend_from_slice(changes);
        }
    }

    pub(super) fn end_round(&mut self, round: &Round) {
        if !self.open.is_empty() {
            let changes = std::mem::take(&mut self.open);
            self.rounds.push_back(RoundOfChanges { end: round.end, changes, by_key: OnceCell::new() });
        }
    }

    /// For a round that has settled.
    pub(super) fn forget(&mut self, round: &Round) {
        self.rounds.retain(|own| own.end > round.end);
    }

    pub(super) fn changes_in(&self, round: &Round) -> &[Change] {
        self.rounds.iter().find(|own| own.end == round.end).map_or(&[], |own| &own.changes)
    }

    /// For renumbering their keys and rows, between rounds.
    pub(super) fn changes_mut(&mut self) -> impl Iterator<Item = &mut Change> {
        self.rounds.iter_mut().flat_map(|round| {
            round.by_key.take();
            &mut round.changes
        })
    }

    #[inline]
    pub(super) fn first_change_after(&self, key: KeyNumber, step: Step) -> Option<&Change> {
        self.rounds.iter().find_map(|round| round.first_change_after(key, step))
    }
}

impl RoundOfChanges {
    #[inline]
    fn first_change_after(&self, key: KeyNumber, step: Step) -> Option<&Change> {
        if self.changes.last()?.step <= step {
            return None;
        }
        let numbers = self.by_key.get_or_init(|| self.index()).get(&key)?;
        let later = numbers.partition_point(|&number| self.changes[number as usize].step <= step);
        Some(&self.changes[*numbers.get(later)? as usize])
    }

    fn index(&self) -> HashMap<KeyNumber, SmallVec<[u32; 2]>> {
        let mut by_key: HashMap<KeyNumber, SmallVec<_>> = HashMap::default();
        by_key.reserve(self.changes.len());
        for (number, change) in (0..).zip(&self.changes) {
            by_key.entry(change.key).or_default().push(number);
        }
        by_key
    }
}
