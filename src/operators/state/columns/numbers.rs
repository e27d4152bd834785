//! The numbers of rows or keys.

use super::PAGE;
use super::bitmap::Bitmap;
use super::words::Words;
use crate::operators::state::prefetch;
use crate::spill::{Account, Pressure};

/// Stands for no row, and for no key.
pub(crate) const NONE: u32 = u32::MAX;

const WIDTH: usize = size_of::<u32>();

/// [`Words`] of one width, which are quicker to set.
pub(crate) struct Numbers(Words);

impl Default for Numbers {
    fn default() -> Self {
        Self(Words::for_numbers())
    }
}

impl Numbers {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.bytes()
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> u32 {
        let start = index % PAGE * WIDTH;
        match self.0.pages[index / PAGE].bytes.get(start..start + WIDTH) {
            Some(bytes) => u32::from_le_bytes(bytes.try_into().unwrap_or_default()),
            None => self.0.get_from_disk(index) as u32,
        }
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, index: usize, number: u32) {
        let start = index % PAGE * WIDTH;
        match self.0.pages[index / PAGE].bytes.get_mut(start..start + WIDTH) {
            Some(bytes) => bytes.copy_from_slice(&number.to_le_bytes()),
            None => self.0.set_slowly(index, number.into()),
        }
    }

    /// Sets one to what `change` makes of it, and gives it as it was.
    #[inline(always)]
    pub(crate) fn update(&mut self, index: usize, change: impl FnOnce(u32) -> u32) -> u32 {
        let start = index % PAGE * WIDTH;
        if let Some(bytes) = self.0.pages[index / PAGE].bytes.get_mut(start..start + WIDTH) {
            let old = u32::from_le_bytes((&*bytes).try_into().unwrap_or_default());
            bytes.copy_from_slice(&change(old).to_le_bytes());
            return old;
        }
        let old = self.0.get_from_disk(index) as u32;
        let new = change(old);
        if new != old {
            self.0.set_slowly(index, new.into());
        }
        old
    }

    /// Starts to load one into the processor's cache, if there is one.
    #[inline(always)]
    pub(crate) fn fetch(&self, index: usize) {
        if let Some(page) = self.0.pages.get(index / PAGE) {
            prefetch(page.bytes.as_ptr().wrapping_add(index % PAGE * WIDTH));
        }
    }

    pub(crate) fn gather(&self, indexes: &[u32]) -> Vec<u32> {
        self.0.gather(indexes, |word| word as u32)
    }

    /// The set of them, which are all `NONE` or below `limit`.
    pub(crate) fn members(&self, limit: usize) -> Bitmap {
        let mut members = Bitmap::empty(limit);
        let numbers = (0..self.len()).map(|index| self.get(index));
        numbers.filter(|&number| number != NONE).for_each(|number| members.insert(number as usize));
        members
    }

    /// Lengthens it to `len` with [`NONE`], if it is shorter.
    pub(crate) fn fill_to(&mut self, len: usize) {
        self.0.fill_to(len, NONE.into());
    }

    /// The same, for what may be a great many.
    pub(crate) fn fill_far_to(&mut self, len: usize, account: &Account) {
        let counted = self.bytes();
        while self.len() < len {
            self.fill_to(len.min(self.len() + PAGE));
            self.0.make_room(counted, account);
        }
    }

    /// As [`Words::retain`]. A [`NONE`] stays one.
    pub(crate) fn retain(&mut self, kept: &Bitmap, account: &Account, renumber: impl Fn(u32) -> u32) {
        self.0.retain(kept, account, |word| if word == i64::from(NONE) { word } else { renumber(word as u32).into() });
    }

    /// As [`Words::prefetch`].
    pub(crate) fn prefetch(&mut self, indexes: impl IntoIterator<Item = u32>) {
        self.0.prefetch(indexes);
    }

    /// The same for one, where they are asked for in order.
    pub(super) fn get_and_remember(&mut self, index: u32) -> u32 {
        let number = self.get(index as usize);
        if self.0.is_on_disk(index as usize / PAGE) {
            self.0.remember(&[index], &[number.into()]);
        }
        number
    }

    pub(crate) fn forget_fetched(&mut self) {
        self.0.forget_fetched();
    }

    pub(crate) fn spill(&mut self, pressure: Pressure<'_>) {
        self.0.spill(pressure);
    }

    /// As [`Words::make_room`].
    pub(super) fn make_room(&mut self, counted: usize, account: &Account) {
        self.0.make_room(counted, account);
    }
}
