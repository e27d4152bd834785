//! For an inner join with bounds, the rows of its crowded keys in order.
//!
//! Most keys have a few rows, which are quicker to pair and filter than to search. So a key's rows are put in order only
//! once many of them have been read.

use foldhash::HashMap;

use crate::operators::Size;
use crate::operators::state::{Address, Found, KeyNumber, RowStore, Spans, Spill, with_span};
use crate::plan::physical::Join;
use crate::render::join_side::{Hand, SpanPacker};
use crate::runtime::Diff;
use crate::spill::{Account, Debt, Pressure};
use crate::value::{Batch, Row, RowWriter};

/// A key with more rows than this is crowded.
const MOST_UNORDERED: usize = 32;

pub(super) struct Ordered {
    packer: SpanPacker,
    /// Each row is noted with the address of one of its equals.
    keys: HashMap<KeyNumber, Spans<Address>>,
    size: Size,
    debt: Debt,
    account: Account,
}

impl Ordered {
    pub(super) fn new(hand: Hand, join: &Join, account: &Account) -> Self {
        let packer = SpanPacker { hand, bounds: join.bounds.clone() };
        Self {
            packer,
            keys: HashMap::default(),
            size: Size::default(),
            debt: Debt::default(),
            account: account.clone(),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.size.bytes + self.keys.capacity() * size_of::<(KeyNumber, Spans<Address>)>()
    }

    pub(super) fn clear(&mut self) {
        self.keys = HashMap::default();
        self.size = Size::default();
    }

    /// A key that has few rows is simply forgotten.
    pub(super) fn spill(&mut self, pressure: Pressure<'_>) {
        if self.debt.falls_due(pressure, self.bytes(), true) {
            for (_, small) in self.keys.extract_if(|_, spans| !spans.is_large()) {
                self.size -= small.size();
            }
            self.keys.values_mut().for_each(|spans| spans.spill(&self.account, &mut self.size));
            self.keys.shrink_to_fit();
        }
    }

    #[inline]
    pub(super) fn of(&self, key: KeyNumber) -> Option<&Spans<Address>> {
        self.keys.get(&key)
    }

    /// Those of some keys that are not in order.
    pub(super) fn lacking(&self, keys: &[KeyNumber]) -> Vec<KeyNumber> {
        keys.iter().copied().filter(|key| !self.keys.contains_key(key)).collect()
    }

    /// One of the side's rows with its span. Its values end with those for the bounds.
    pub(super) fn spanned(&self, values: &Batch, row: usize) -> Row {
        let columns = values.columns();
        let (own, operands) = columns.split_at(columns.len() - self.packer.bounds.len());
        let mut writer = RowWriter::default();
        let low = self.packer.low(&mut writer, operands, row);
        let high = self.packer.high(&mut writer, operands, row);
        let packed = writer.pack(own, row);
        with_span(&mut writer, &packed, &low, &high)
    }

    /// Adds a row that has just been linked, if its key is in order.
    #[inline]
    pub(super) fn add(&mut self, key: KeyNumber, values: &Batch, row: usize, address: Address, diff: Diff) {
        if self.keys.contains_key(&key) {
            let spanned = self.spanned(values, row);
            self.keys.entry(key).or_default().update(spanned, diff, address, &mut self.size);
            if self.account.is_overloaded() {
                self.keys.values_mut().for_each(|spans| spans.spill(&self.account, &mut self.size));
            }
        }
    }

    /// Puts a key's rows in order as they are read, if they are many.
    #[inline]
    pub(super) fn note_read(&mut self, key: KeyNumber, store: &RowStore, rows: &Found) {
        if rows.len() <= MOST_UNORDERED && !self.keys.contains_key(&key) {
            return;
        }
        let spans = self.keys.entry(key).or_default();
        if self.account.lacks_room_for(spans.len() * size_of::<Row>()) {
            spans.spill(&self.account, &mut self.size);
        }
        let values = store.gather(&rows.iter().map(|(address, _)| *address).collect::<Vec<_>>());
        for (row, &(address, copies)) in rows.iter().enumerate() {
            self.add(key, &values, row, address, copies);
        }
    }
}
