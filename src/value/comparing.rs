//! Hashing and comparing rows a column at a time. Two rows are equal just if their packed bytes are.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use foldhash::fast::FixedState;

use super::scalar::double_rank;
use super::{Batch, Column, Values, compare_doubles};

/// Odd numbers whose bits have no pattern.
const MULTIPLIER: u64 = 0xa076_1d64_78bd_642f;
const NULL_WORD: u64 = 0xe703_7ed1_a0b4_28db;

/// Two to the 64th over the golden ratio. Multiplying by it carries every bit into the upper ones.
pub(crate) const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

impl Batch {
    /// A hash of each row. Those under two seeds are unrelated.
    pub(crate) fn hashes(&self, seed: u64) -> Vec<u32> {
        let mut hashes = vec![seed; self.len()];
        for column in self.columns() {
            hash_column(&mut hashes, column, seed);
        }
        hashes.iter().map(|hash| (hash.wrapping_mul(GOLDEN_RATIO) >> 32) as u32).collect()
    }

    /// How some rows compare with as many of another batch, from its row `first` on.
    pub(crate) fn compare(&self, rows: Range<usize>, other: &Self, first: usize) -> Vec<Ordering> {
        let mut orders = vec![Ordering::Equal; rows.len()];
        for (own, other) in self.columns().iter().zip(other.columns()) {
            Comparison { orders: &mut orders, columns: [own, other], starts: [rows.start, first] }.run();
        }
        orders
    }

    /// How each row compares with the next.
    pub(crate) fn compare_neighbours(&self) -> Vec<Ordering> {
        if self.is_empty() { Vec::new() } else { self.compare(0..self.len() - 1, self, 1) }
    }
}

fn hash_column(hashes: &mut [u64], column: &Column, seed: u64) {
    let nulls = column.nulls();
    let state = FixedState::with_seed(seed);
    let of_bytes = |bytes: &[u8]| {
        let mut hasher = state.build_hasher();
        hasher.write(bytes);
        hasher.finish()
    };
    match column.values() {
        Values::Null(_) => mix_all(hashes, nulls, std::iter::repeat(NULL_WORD)),
        Values::Boolean(values) => mix_all(hashes, nulls, values.iter().map(|&truth| truth.into())),
        Values::Int(values) => mix_all(hashes, nulls, values.iter().map(|&n| n as u64)),
        Values::Double(values) => mix_all(hashes, nulls, values.iter().map(|&x| double_rank(x))),
        Values::Decimal(values) => {
            mix_all(hashes, nulls, values.iter().map(|&units| units as u64 ^ mix(seed, (units >> 64) as u64)));
        }
        Values::Text(texts) => mix_all(hashes, nulls, (0..texts.len()).map(|row| of_bytes(texts.bytes(row)))),
        Values::Boxed(_) => mix_all(hashes, nulls, column.pack().iter().map(|value| of_bytes(value.bytes()))),
    }
}

#[inline(always)]
fn mix_all(hashes: &mut [u64], nulls: &[bool], words: impl Iterator<Item = u64>) {
    for (row, (hash, word)) in hashes.iter_mut().zip(words).enumerate() {
        *hash = mix(*hash, if nulls.get(row) == Some(&true) { NULL_WORD } else { word });
    }
}

#[inline(always)]
fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word) * u128::from(MULTIPLIER);
    product as u64 ^ (product >> 64) as u64
}

/// Breaks the ties among `orders` by one more column.
struct Comparison<'a> {
    orders: &'a mut [Ordering],
    columns: [&'a Column; 2],
    starts: [usize; 2],
}

impl Comparison<'_> {
    fn run(self) {
        let [own, other] = self.columns;
        match (own.values(), other.values()) {
            (Values::Boolean(a), Values::Boolean(b)) => self.by_values(a, b, bool::cmp),
            (Values::Int(a), Values::Int(b)) => self.by_values(a, b, i64::cmp),
            (Values::Decimal(a), Values::Decimal(b)) => self.by_values(a, b, i128::cmp),
            (Values::Double(a), Values::Double(b)) => self.by_values(a, b, |a, b| compare_doubles(*a, *b)),
            (Values::Text(a), Values::Text(b)) => self.by_rows(|own, other| a.bytes(own).cmp(b.bytes(other))),
            _ => self.by_values(&own.pack(), &other.pack(), Ord::cmp),
        }
    }

    #[inline(always)]
    fn by_values<T>(self, own: &[T], other: &[T], compare: impl Fn(&T, &T) -> Ordering) {
        if self.columns.iter().any(|column| column.has_nulls()) {
            return self.by_rows(|a, b| compare(&own[a], &other[b]));
        }
        // Without a branch, since where the ties are is hard to predict.
        for (order, (a, b)) in self.orders.iter_mut().zip(own[self.starts[0]..].iter().zip(&other[self.starts[1]..])) {
            *order = order.then(compare(a, b));
        }
    }

    #[inline(always)]
    fn by_rows(self, compare: impl Fn(usize, usize) -> Ordering) {
        for (offset, order) in self.orders.iter_mut().enumerate().filter(|(_, order)| order.is_eq()) {
            let [own, other] = self.starts.map(|start| start + offset);
            *order = match (self.columns[0].is_null(own), self.columns[1].is_null(other)) {
                (false, false) => compare(own, other),
                (own_is_null, other_is_null) => own_is_null.cmp(&other_is_null),
            };
        }
    }
}
