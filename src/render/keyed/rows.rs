//! What a keyed table holds on one worker, which is also its index.

use super::history::{Change, History};
use super::versions::Versions;
use crate::operators::Size;
use crate::operators::state::{Address, Bitmap, KeyNumber, KeySet, NONE, Numbers, RowStore};
use crate::render::saved::StoredRow;
use crate::render::unrecorded::{Unrecorded, save_all};
use crate::runtime::{Diff, Round, Step};
use crate::spill::{Account, Pressure};
use crate::value::{Batch, DataType, Row, RowWriter};

pub(in crate::render) struct KeyedRows {
    pub(super) keys: KeySet,
    pub(super) values: RowStore,
    /// Each key's row, or `NONE`.
    pub(super) current: Numbers,
    /// A deleted key keeps its own.
    pub(super) versions: Option<Versions>,
    pub(super) history: History,
    /// How many keys have rows.
    len: usize,
    /// The weight of the keys and rows that a compaction would drop.
    waste: usize,
    pub(super) unrecorded: Unrecorded,
    pub(super) account: Account,
}

impl KeyedRows {
    pub(super) fn new(key_types: &[DataType], value_types: &[DataType], has_versions: bool, account: &Account) -> Self {
        Self {
            keys: KeySet::new(key_types, account),
            values: RowStore::new(value_types),
            current: Numbers::default(),
            versions: has_versions.then(Versions::default),
            history: History::default(),
            len: 0,
            waste: 0,
            unrecorded: Unrecorded::default(),
            account: account.clone(),
        }
    }

    pub(in crate::render) fn keys(&self) -> &RowStore {
        self.keys.keys()
    }

    pub(in crate::render) fn values(&self) -> &RowStore {
        &self.values
    }

    pub(in crate::render) fn changes_in(&self, round: &Round) -> &[Change] {
        self.history.changes_in(round)
    }

    /// Each key's row after its step, which is of a round that the table has finished.
    pub(in crate::render) fn find(&mut self, keys: &Batch, steps: &[Step]) -> Vec<Address> {
        let mut found = self.keys.find(keys);
        self.current.prefetch(found.iter().copied());
        for (found, &step) in found.iter_mut().zip(steps).filter(|(key, _)| **key != NONE) {
            let later = self.history.first_change_after(*found, step);
            *found = later.map_or_else(|| self.current.get(*found as usize), |change| change.old);
        }
        self.current.forget_fetched();
        found
    }

    pub(super) fn size(&self) -> Size {
        let versions = self.versions.as_ref().map_or(0, Versions::bytes);
        Size { rows: self.len, bytes: self.keys.bytes() + self.values.bytes() + self.current.bytes() + versions }
    }

    pub(super) fn spill(&mut self, pressure: Pressure<'_>) {
        self.keys.spill(pressure);
        self.values.spill(pressure);
        self.current.spill(pressure);
        if let Some(versions) = &mut self.versions {
            versions.spill(pressure);
        }
    }

    /// Numbers some keys that are about to be written, as [`KeySet::number`] does.
    pub(super) fn number(&mut self, keys: &Batch, adds: impl Fn(usize) -> bool) -> Vec<KeyNumber> {
        let numbers = self.keys.number(keys, adds);
        self.current.fill_to(self.keys.len());
        self.unrecorded.note(numbers.iter().copied());
        self.current.forget_fetched();
        self.current.prefetch(numbers.iter().copied());
        if let Some(versions) = &mut self.versions {
            versions.prepare(self.keys.len(), &numbers);
        }
        numbers
    }

    /// For changes that have been made.
    pub(super) fn note(&mut self, changes: &[Change]) {
        self.len += changes.len();
        for change in changes.iter().filter(|change| change.old != NONE) {
            self.len -= if change.new == NONE { 2 } else { 1 };
            self.discard(change.key, change.old, change.new == NONE);
        }
        self.history.note(changes);
    }

    /// Notes that a stored row is of no more use, if it is one, and with `frees_key` that its key is not either.
    #[inline]
    pub(super) fn discard(&mut self, key: KeyNumber, row: Address, frees_key: bool) {
        if row != NONE {
            self.waste += self.values.weight_of(row);
        }
        if frees_key {
            self.waste += self.keys().weight_of(key);
        }
    }

    /// For a table that nothing will read or change again.
    pub(super) fn clear(&mut self) {
        let empty = Self::new(&self.keys().types(), &self.values.types(), false, &self.account);
        *self = Self { history: std::mem::take(&mut self.history), ..empty };
    }

    /// Frees what is of no more use, once that is most of it. Numbers and addresses then change.
    pub(super) fn compact(&mut self) {
        if let Some(versions) = &mut self.versions {
            versions.compact(&self.account);
        }
        if 2 * self.waste <= self.keys().weight() + self.values.weight() {
            return;
        }
        self.waste = 0;
        self.record_pending(true);

        let mut keys = Bitmap::of(self.keys.len(), |key| self.is_held(key));
        let mut rows = self.current.members(self.values.len());
        // What only the history needs is waste as soon as its rounds settle.
        for change in self.history.changes_mut() {
            if !keys.contains(change.key as usize) {
                keys.insert(change.key as usize);
                self.waste += self.keys.keys().weight_of(change.key);
            }
            for row in [change.old, change.new] {
                if row != NONE && !rows.contains(row as usize) {
                    rows.insert(row as usize);
                    self.waste += self.values.weight_of(row);
                }
            }
        }

        let new_key = keys.ranks();
        let new_row = rows.ranks();
        for change in self.history.changes_mut() {
            change.key = new_key(change.key);
            for row in [&mut change.old, &mut change.new].into_iter().filter(|row| **row != NONE) {
                *row = new_row(*row);
            }
        }
        self.current.retain(&keys, &self.account, &new_row);
        if let Some(versions) = &mut self.versions {
            versions.retain_keys(&keys, &self.account);
        }
        self.values.retain(&rows, &self.account);
        self.keys.retain(&keys);
        self.unrecorded.note_renumbered(&self.keys);
    }

    fn is_held(&self, key: usize) -> bool {
        self.current.get(key) != NONE || self.versions.as_ref().is_some_and(|versions| versions.has(key))
    }

    /// Each key's [`StoredRow`], if it is held.
    fn saved_values(&self, keys: &[KeyNumber]) -> Vec<Option<(Row, Diff)>> {
        let rows = self.current.gather(keys);
        let present: Vec<Address> = rows.iter().copied().filter(|&row| row != NONE).collect();
        let mut values = self.values.gather(&present).pack().into_iter();
        let values = rows.iter().map(|&row| if row == NONE { None } else { values.next() });
        let Some(versions) = &self.versions else { return values.map(|value| Some((value?, 1))).collect() };

        let mut writer = RowWriter::default();
        let with_version = |(value, version): (Option<Row>, Row)| {
            let stored = StoredRow { version: Some(version.bytes()), value: value.as_ref().map(Row::bytes) };
            (value.is_some() || version != Row::EMPTY).then(|| (Row::from_bytes(stored.with_version(&mut writer)), 1))
        };
        values.zip(versions.gather(keys)).map(with_version).collect()
    }

    pub(super) fn save(&self, save: &mut dyn FnMut((Row, Row), Diff)) {
        save_all(&self.keys, &|keys| self.saved_values(keys), save);
    }

    pub(super) fn record_pending(&mut self, all: bool) {
        if !all && !self.unrecorded.is_due(self.keys().mean_weight() + self.values.mean_weight()) {
            return;
        }
        let mut unrecorded = std::mem::take(&mut self.unrecorded);
        unrecorded.record(&self.keys, &|keys| self.saved_values(keys));
        self.unrecorded = unrecorded;
    }
}
