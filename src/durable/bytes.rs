//! Numbers, strings and lists as bytes. Reading gives `None` for anything that was not written so.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::runtime::Diff;
use crate::value::Row;

/// Seven bits a byte, the lowest first, with the top bit set on all but the last.
pub(super) fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// Zigzag: small numbers of either sign become small.
pub(super) fn put_signed(out: &mut Vec<u8>, number: i64) {
    put_number(out, ((number << 1) ^ (number >> 63)) as u64);
}

pub(super) fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_number(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

pub(super) fn put_json(out: &mut Vec<u8>, value: &impl Serialize) {
    put_bytes(out, serde_json::json!(value).to_string().as_bytes());
}

/// The count, the least, a width, and each one's distance from the least in that many bytes.
pub(super) fn put_list(out: &mut Vec<u8>, numbers: impl ExactSizeIterator<Item = i64> + Clone) {
    let count = numbers.len();
    put_number(out, count as u64);
    if count == 0 {
        return;
    }
    let (least, most) = numbers.clone().fold((i64::MAX, i64::MIN), |(least, most), n| (least.min(n), most.max(n)));
    let width = 8 - most.abs_diff(least).leading_zeros() as usize / 8;
    put_signed(out, least);
    out.push(width as u8);
    if width > 0 {
        // Whole words are stored, each over the spare bytes of the last.
        let start = out.len();
        out.resize(start + count * width + 8, 0);
        for (number, at) in numbers.zip((start..).step_by(width)) {
            out[at..at + 8].copy_from_slice(&number.abs_diff(least).to_le_bytes());
        }
        out.truncate(start + count * width);
    }
}

/// For numbers that are close to their neighbours: the count, the first, and a list of the differences.
pub(super) fn put_series<T>(out: &mut Vec<u8>, items: &[T], number: impl Fn(&T) -> i64 + Copy) {
    put_number(out, items.len() as u64);
    if let Some(first) = items.first() {
        put_signed(out, number(first));
        put_list(out, items.windows(2).map(move |pair| number(&pair[1]).wrapping_sub(number(&pair[0]))));
    }
}

pub(super) fn encode_changes<'a>(changes: impl Iterator<Item = &'a (Row, Diff)>) -> Vec<u8> {
    let mut out = Vec::new();
    for (row, diff) in changes {
        put_bytes(&mut out, row.bytes());
        put_signed(&mut out, *diff);
    }
    out
}

pub(super) fn decode_changes(bytes: &[u8]) -> Option<Vec<(Row, Diff)>> {
    let mut bytes = Cursor(bytes);
    let mut changes = Vec::new();
    while !bytes.is_empty() {
        changes.push((bytes.row()?, bytes.signed()?));
    }
    Some(changes)
}

/// The bytes that are still to be read.
pub(super) struct Cursor<'a>(pub(super) &'a [u8]);

impl<'a> Cursor<'a> {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    pub(super) fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = *self.0.split_off_first()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return number.try_into().ok();
            }
        }
        None
    }

    pub(super) fn signed(&mut self) -> Option<i64> {
        let zigzag: u64 = self.number()?;
        Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    pub(super) fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?;
        self.take(length)
    }

    pub(super) fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }

    pub(super) fn row(&mut self) -> Option<Row> {
        self.bytes().map(Row::from_bytes)
    }

    pub(super) fn json<T: DeserializeOwned>(&mut self) -> Option<T> {
        serde_json::from_slice(self.bytes()?).ok()
    }

    /// A list of equal numbers takes no bytes, so the caller says how many there can be.
    pub(super) fn list(&mut self, most: usize) -> Option<Vec<i64>> {
        let count: usize = self.number().filter(|&count| count <= most)?;
        if count == 0 {
            return Some(Vec::new());
        }
        let least = self.signed()?;
        let width: usize = self.number().filter(|&width| width <= size_of::<u64>())?;
        if width == 0 {
            return Some(vec![least; count]);
        }
        let distance = |bytes: &[u8]| bytes.iter().rev().fold(0, |distance, &byte| distance << 8 | u64::from(byte));
        let distances = self.take(count.checked_mul(width)?)?.chunks_exact(width).map(distance);
        Some(distances.map(|distance| least.wrapping_add_unsigned(distance)).collect())
    }

    pub(super) fn series(&mut self, most: usize) -> Option<Vec<i64>> {
        let count: usize = self.number().filter(|&count| count <= most)?;
        if count == 0 {
            return Some(Vec::new());
        }
        let mut last = self.signed()?;
        let mut series = vec![last];
        for difference in self.list(most)? {
            last = last.wrapping_add(difference);
            series.push(last);
        }
        (series.len() == count).then_some(series)
    }

    /// A count, and then that many items.
    pub(super) fn each<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.number::<usize>()?).map(|_| item(self)).collect()
    }
}
