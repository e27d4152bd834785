//! What a keyed table holds on one worker, which is also its index.

use super::history::{Change, History};
use crate::operators::Size;
use crate::operators::state::{Address, KeyNumber, KeySet, NONE, Paged, RowStore};
use crate::render::chunk::{CHUNK_ROWS, rows_where};
use crate::render::protocol::SavedRows;
use crate::render::saved::StoredRow;
use crate::runtime::{Round, Step};
use crate::value::{Batch, DataType, Row, RowWriter};

pub(in crate::render) struct KeyedRows {
    pub(super) keys: KeySet,
    pub(super) values: RowStore,
    /// Each key's row, or `NONE`.
    pub(super) current: Paged<Address>,
    /// In a table with versions, each key's, or an empty row. A deleted key keeps its own.
    pub(super) versions: Option<Paged<Row>>,
    pub(super) history: History,
    /// How many keys have rows.
    len: usize,
    /// The weight of the keys and rows that a compaction would drop.
    waste: usize,
}

impl KeyedRows {
    pub(super) fn new(key_types: &[DataType], value_types: &[DataType], has_versions: bool) -> Self {
        Self {
            keys: KeySet::new(key_types),
            values: RowStore::new(value_types),
            current: Paged::default(),
            versions: has_versions.then(Paged::default),
            history: History::default(),
            len: 0,
            waste: 0,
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
        for (found, &step) in found.iter_mut().zip(steps).filter(|(key, _)| **key != NONE) {
            let later = self.history.first_change_after(*found, step);
            *found = later.map_or(self.current[*found as usize], |change| change.old);
        }
        found
    }

    pub(super) fn size(&self) -> Size {
        let versions = self.versions.as_ref().map_or(0, Paged::bytes);
        Size { rows: self.len, bytes: self.keys.bytes() + self.values.bytes() + self.current.bytes() + versions }
    }

    /// Numbers some keys, as [`KeySet::number`] does.
    pub(super) fn number(&mut self, keys: &Batch, adds: impl Fn(usize) -> bool) -> Vec<KeyNumber> {
        let numbers = self.keys.number(keys, adds);
        self.current.fill_to(self.keys.len(), NONE);
        if let Some(versions) = &mut self.versions {
            versions.fill_to(self.keys.len(), Row::EMPTY);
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
        self.keys.retain(&[]);
        self.values.retain(&[]);
        self.current = Paged::default();
        self.versions = None;
        self.len = 0;
        self.waste = 0;
    }

    /// Frees what is of no more use, once that is most of it. Numbers and addresses then change.
    pub(super) fn compact(&mut self) {
        if 2 * self.waste <= self.keys().weight() + self.values.weight() {
            return;
        }
        self.waste = 0;

        let mut is_kept: Vec<bool> = (0..self.keys.len()).map(|key| self.is_held(key)).collect();
        for change in self.history.changes_mut() {
            is_kept[change.key as usize] = true;
        }
        let keys = rows_where(is_kept.len(), |key| is_kept[key]);
        let mut addresses = Vec::with_capacity(self.len);
        let mut keep = |address: Address| {
            if address == NONE {
                return NONE;
            }
            addresses.push(address);
            (addresses.len() - 1) as Address
        };
        self.current = keys.iter().map(|&key| keep(self.current[key as usize])).collect();
        if let Some(versions) = &mut self.versions {
            *versions = keys.iter().map(|&key| std::mem::take(&mut versions[key as usize])).collect();
        }

        // The history gets copies of its own, which are waste as soon as its rounds settle.
        for change in self.history.changes_mut() {
            let rows = [change.old, change.new].into_iter().filter(|&row| row != NONE);
            self.waste += self.keys.keys().weight_of(change.key);
            self.waste += rows.map(|row| self.values.weight_of(row)).sum::<usize>();
            change.key = keys.partition_point(|&earlier| earlier < change.key) as KeyNumber;
            change.old = keep(change.old);
            change.new = keep(change.new);
        }
        self.keys.retain(&keys);
        self.values.retain(&addresses);
    }

    fn is_held(&self, key: usize) -> bool {
        self.current[key] != NONE || self.versions.as_ref().is_some_and(|versions| versions[key] != Row::EMPTY)
    }

    /// Each key, with its [`StoredRow`].
    pub(super) fn save(&self) -> SavedRows {
        let mut saved = Vec::with_capacity(self.len);
        let mut writer = RowWriter::default();
        for numbers in rows_where(self.keys.len(), |key| self.is_held(key)).chunks(CHUNK_ROWS) {
            let rows = numbers.iter().map(|&key| self.current[key as usize]).filter(|&row| row != NONE);
            let mut values = self.values.gather(&rows.collect::<Vec<_>>()).pack().into_iter();
            for (key, &number) in self.keys().gather(numbers).pack().into_iter().zip(numbers) {
                let value = if self.current[number as usize] == NONE { None } else { values.next() };
                let stored = match &self.versions {
                    Some(versions) => {
                        let version = Some(versions[number as usize].bytes());
                        let stored = StoredRow { version, value: value.as_ref().map(Row::bytes) };
                        Row::from_bytes(stored.with_version(&mut writer))
                    }
                    None => value.unwrap_or_default(),
                };
                saved.push(((key, stored), 1));
            }
        }
        saved
    }
}
