//! Integers, each in as few bytes as its neighbours allow.

use super::prefetch;

/// The values in a page.
pub(super) const PAGE: usize = 1 << 13;

const WORD: usize = size_of::<u64>();

/// A vector of integers. Equal ones take no room, and those that lie close together take a byte or two.
#[derive(Default)]
pub(crate) struct Words {
    pages: Vec<Page>,
    len: usize,
    page_bytes: usize,
}

/// Some integers, as distances from a base, all of one width.
#[derive(Default)]
pub(super) struct Page {
    /// With a word's padding, so that any value can be loaded as a word. Empty only if the page is.
    bytes: Vec<u8>,
    base: i64,
    /// The greatest distance that the width holds.
    mask: u64,
    width: u32,
    len: u32,
}

impl Words {
    pub(super) fn zeros(len: usize) -> Self {
        let mut zeros = Self::default();
        zeros.fill_to(len);
        zeros
    }

    pub(crate) fn bytes(&self) -> usize {
        self.page_bytes + self.pages.capacity() * size_of::<Page>()
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> i64 {
        self.pages[index / PAGE].get(index % PAGE)
    }

    #[inline]
    pub(crate) fn set(&mut self, index: usize, value: i64) {
        let page = &mut self.pages[index / PAGE];
        if !page.holds(&[value]) {
            self.page_bytes -= page.bytes();
            page.widen_for(&[value]);
            self.page_bytes += page.bytes();
        }
        page.set(index % PAGE, value);
    }

    /// Starts to load a value, if there is one.
    #[inline(always)]
    pub(crate) fn fetch(&self, index: usize) {
        if let Some(page) = self.pages.get(index / PAGE) {
            prefetch(page.bytes.as_ptr().wrapping_add(index % PAGE * page.width as usize));
        }
    }

    pub(crate) fn extend(&mut self, mut values: &[i64]) {
        while !values.is_empty() {
            if self.len.is_multiple_of(PAGE) {
                self.pages.push(Page::default());
            }
            let (own, rest) = values.split_at(values.len().min(PAGE - self.len % PAGE));
            let page = &mut self.pages[self.len / PAGE];
            self.page_bytes -= page.bytes();
            page.extend(own);
            self.page_bytes += page.bytes();
            self.len += own.len();
            values = rest;
        }
    }

    /// Lengthens it to `len` with zeros, if it is shorter.
    pub(crate) fn fill_to(&mut self, len: usize) {
        static ZEROS: [i64; PAGE] = [0; PAGE];
        while self.len < len {
            self.extend(&ZEROS[..PAGE.min(len - self.len)]);
        }
    }
}

impl Page {
    pub(super) fn bytes(&self) -> usize {
        self.bytes.capacity()
    }

    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> i64 {
        self.base.wrapping_add((self.word(index) & self.mask) as i64)
    }

    #[inline(always)]
    fn word(&self, index: usize) -> u64 {
        let start = index * self.width as usize;
        u64::from_le_bytes(self.bytes[start..start + WORD].try_into().unwrap_or_default())
    }

    #[inline(always)]
    fn set(&mut self, index: usize, value: i64) {
        let word = self.word(index) & !self.mask | value.wrapping_sub(self.base) as u64;
        self.bytes[index * self.width as usize..][..WORD].copy_from_slice(&word.to_le_bytes());
    }

    #[inline(always)]
    fn holds(&self, values: &[i64]) -> bool {
        values.iter().fold(0, |bits, value| bits | value.wrapping_sub(self.base) as u64) <= self.mask
    }

    pub(super) fn extend(&mut self, values: &[i64]) {
        if self.len == 0 || !self.holds(values) {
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
        let old: Vec<i64> = (0..self.len as usize).map(|index| self.get(index)).collect();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_vector_at_every_width() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut words = Words::default();
        let mut expected = Vec::new();
        for bits in (0..=64).chain((0..64).rev()) {
            let centre = if bits % 5 == 0 { random.choice([i64::MIN, 0, i64::MAX]).unwrap() } else { 0 };
            let value = |random: &mut fastrand::Rng| centre.wrapping_add(random.i64(..).unbounded_shr(64 - bits));
            let more: Vec<i64> = (0..random.usize(1..PAGE / 2)).map(|_| value(&mut random)).collect();
            words.extend(&more);
            expected.extend(more);

            let index = random.usize(..expected.len());
            expected[index] = value(&mut random);
            words.set(index, expected[index]);
        }
        assert!((0..expected.len()).map(|index| words.get(index)).eq(expected));
    }

    #[test]
    fn close_values_take_few_bytes() {
        let mut words = Words::zeros(10 * PAGE);
        assert!(words.bytes() < 1000);

        for value in 0..10 * PAGE as i64 {
            words.extend(&[1 << 50 | value]);
        }
        assert!(words.bytes() < 21 * PAGE);
    }
}
