//! Some integers, as distances from a base, all of one width.

use std::ops::Range;

use super::PAGE;
use crate::operators::state::prefetch;

pub(super) const WORD: usize = size_of::<u64>();

#[derive(Default)]
pub(super) struct WordPage {
    /// With a word's padding, so that any value can be loaded as a word. Empty if the page is, or is on disk.
    pub(super) bytes: Vec<u8>,
    base: i64,
    /// The greatest distance that the width holds.
    mask: u64,
    width: u32,
    len: u32,
}

impl WordPage {
    /// For values that are each a `u32`, and are laid out as one.
    pub(super) fn for_numbers() -> Self {
        Self { mask: u32::MAX.into(), width: size_of::<u32>() as u32, ..Self::default() }
    }

    /// Whether its values are all the same, and take no room.
    pub(super) fn is_constant(&self) -> bool {
        self.width == 0
    }

    /// Where the word of a value is.
    #[inline(always)]
    pub(super) fn place(&self, index: usize) -> Range<usize> {
        let start = index * self.width as usize;
        start..start + WORD
    }

    /// The value that the bytes at its place stand for.
    #[inline(always)]
    pub(super) fn value(&self, word: &[u8]) -> i64 {
        self.base.wrapping_add((load(word) & self.mask) as i64)
    }

    /// `None` if the page is on disk.
    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> Option<i64> {
        self.bytes.get(self.place(index)).map(|word| self.value(word))
    }

    /// False if the page is on disk, or too narrow for the value.
    #[inline(always)]
    pub(super) fn set(&mut self, index: usize, value: i64) -> bool {
        let place = self.place(index);
        let distance = value.wrapping_sub(self.base) as u64;
        match self.bytes.get_mut(place) {
            Some(word) if distance <= self.mask => {
                word.copy_from_slice(&(load(word) & !self.mask | distance).to_le_bytes());
                true
            }
            _ => false,
        }
    }

    /// For a page that is in memory.
    pub(super) fn widen_and_set(&mut self, index: usize, value: i64) {
        if !self.set(index, value) {
            self.widen_for(&[value]);
            self.set(index, value);
        }
    }

    #[inline(always)]
    pub(super) fn fetch(&self, index: usize) {
        prefetch(self.bytes.as_ptr().wrapping_add(index * self.width as usize));
    }

    pub(super) fn extend(&mut self, values: &[i64]) {
        let distances = values.iter().fold(0, |bits, value| bits | value.wrapping_sub(self.base) as u64);
        if distances > self.mask {
            self.widen_for(values);
        }
        self.append(values);
    }

    /// For values that it holds.
    fn append(&mut self, values: &[i64]) {
        let width = self.width as usize;
        let start = self.len as usize * width;
        let end = start + values.len() * width + WORD;
        if end > self.bytes.capacity() {
            self.bytes.reserve_exact((2 * start).min(PAGE * width + WORD).max(end) - self.bytes.len());
        }
        self.bytes.resize(end, 0);
        self.len += values.len() as u32;
        if width == 0 {
            return;
        }

        // Each word's spare bytes are overwritten by the next.
        let base = self.base;
        let bytes = &mut self.bytes[start..];
        for (index, value) in values.iter().enumerate() {
            bytes[index * width..][..WORD].copy_from_slice(&value.wrapping_sub(base).to_le_bytes());
        }
    }

    /// Takes the least width that holds these values too, with as much room below them all as above.
    #[inline(never)]
    fn widen_for(&mut self, values: &[i64]) {
        let old: Vec<i64> = (0..self.len as usize).map(|index| self.value(&self.bytes[self.place(index)])).collect();
        let bounds = |(least, most): (i64, i64), &value: &i64| (least.min(value), most.max(value));
        let (least, most) = old.iter().chain(values).fold((i64::MAX, i64::MIN), bounds);
        let span = most.abs_diff(least);

        let width = (u64::BITS - span.leading_zeros()).div_ceil(8);
        let mask = !u64::MAX.unbounded_shl(8 * width);
        *self = Self { bytes: Vec::new(), base: least.wrapping_sub_unsigned((mask - span) / 2), mask, width, len: 0 };
        if !old.is_empty() {
            self.append(&old);
        }
    }
}

#[inline(always)]
fn load(word: &[u8]) -> u64 {
    u64::from_le_bytes(word.try_into().unwrap_or_default())
}
