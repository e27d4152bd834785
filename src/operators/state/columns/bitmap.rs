//! Which of some numbered things are kept.

use std::ops::Range;

const BITS: usize = u64::BITS as usize;

/// A set of numbers below a length.
#[derive(Default)]
pub(crate) struct Bitmap {
    words: Vec<u64>,
    count: usize,
}

impl Bitmap {
    pub(crate) fn empty(len: usize) -> Self {
        Self { words: vec![0; len.div_ceil(BITS)], count: 0 }
    }

    /// Those below `len` that pass a test, which is asked in order.
    pub(crate) fn of(len: usize, mut passes: impl FnMut(usize) -> bool) -> Self {
        let mut bitmap = Self::empty(len);
        (0..len).filter(|&number| passes(number)).for_each(|number| bitmap.insert(number));
        bitmap
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    pub(crate) fn bytes(&self) -> usize {
        self.words.capacity() * size_of::<u64>()
    }

    #[inline]
    pub(crate) fn contains(&self, number: usize) -> bool {
        self.words.get(number / BITS).is_some_and(|word| word >> (number % BITS) & 1 == 1)
    }

    #[inline]
    pub(crate) fn insert(&mut self, number: usize) {
        if number / BITS >= self.words.len() {
            self.words.resize(number / BITS + 1, 0);
        }
        self.count += usize::from(!self.contains(number));
        self.words[number / BITS] |= 1 << (number % BITS);
    }

    /// It must be there.
    pub(crate) fn remove(&mut self, number: usize) {
        self.count -= 1;
        self.words[number / BITS] &= !(1 << (number % BITS));
    }

    /// Those in a range, in order.
    pub(crate) fn within(&self, range: Range<usize>) -> Vec<u32> {
        let mut members = Vec::new();
        for word in range.start / BITS..range.end.div_ceil(BITS).min(self.words.len()) {
            let mut bits = self.words[word];
            while bits != 0 {
                let number = word * BITS + bits.trailing_zeros() as usize;
                members.extend(range.contains(&number).then_some(number as u32));
                bits &= bits - 1;
            }
        }
        members
    }

    /// Gives each member's position among them all, which is its number once the others have gone.
    pub(crate) fn ranks(&self) -> impl Fn(u32) -> u32 {
        let count_before = |count: &mut u32, word: &u64| Some(std::mem::replace(count, *count + word.count_ones()));
        let before: Vec<u32> = self.words.iter().scan(0, count_before).collect();
        move |number| {
            let word = number as usize / BITS;
            before[word] + (self.words[word] & !(u64::MAX << (number as usize % BITS))).count_ones()
        }
    }
}
