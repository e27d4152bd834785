//! For an inner join with bounds, the rows of its crowded keys in order.
//!
//! Most keys have a few rows, which are quicker to pair and filter than to search. So a key's rows are put in order only
//! once many of them have been read.

use foldhash::HashMap;

use crate::operators::Size;
use crate::operators::state::{Address, Chains, KeyNumber, Spans, with_span};
use crate::plan::physical::Join;
use crate::render::join_side::{Hand, SpanPacker};
use crate::runtime::Diff;
use crate::value::{Batch, Row, RowWriter};

/// A key with more rows than this is crowded.
const MOST_UNORDERED: usize = 32;

pub(super) struct Ordered {
    packer: SpanPacker,
    /// Each row is noted with the address of one of its equals.
    keys: HashMap<KeyNumber, Spans<Address>>,
    size: Size,
}

impl Ordered {
    pub(super) fn new(hand: Hand, join: &Join) -> Self {
        let packer = SpanPacker { hand, bounds: join.bounds.clone() };
        Self { packer, keys: HashMap::default(), size: Size::default() }
    }

    pub(super) fn bytes(&self) -> usize {
        self.size.bytes + self.keys.capacity() * size_of::<(KeyNumber, Spans<Address>)>()
    }

    pub(super) fn clear(&mut self) {
        self.keys = HashMap::default();
        self.size = Size::default();
    }

    #[inline]
    pub(super) fn of(&mut self, key: KeyNumber) -> Option<&mut Spans<Address>> {
        self.keys.get_mut(&key)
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
        }
    }

    /// Puts the rows of the key that was read last in order, if they are many.
    #[inline]
    pub(super) fn note_read(&mut self, key: KeyNumber, chains: &Chains) {
        let rows = chains.last_read();
        if rows.len() <= MOST_UNORDERED {
            return;
        }
        self.keys.insert(key, Spans::default());
        let values = chains.rows().gather(&rows.iter().map(|(address, _)| *address).collect::<Vec<_>>());
        for (row, &(address, copies)) in rows.iter().enumerate() {
            self.add(key, &values, row, address, copies);
        }
    }
}
