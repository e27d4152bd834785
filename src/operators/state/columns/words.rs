//! Integers, each in as few bytes as its neighbours allow.

use std::mem::take;

use foldhash::HashMap;

use super::PAGE;
use super::bitmap::Bitmap;
use super::spilled_pages::{Request, SpilledPages};
use super::word_page::WordPage;
use crate::spill::{Account, Pressure};

/// A page on disk is written again once this many of its values have been set.
const MOST_UNWRITTEN: usize = 224;

/// About what a value takes in a hash table.
const HASHED_BYTES: usize = 32;

/// A vector of integers. Equal ones take no room, and those that lie close together take a byte or two.
#[derive(Default)]
pub(crate) struct Words {
    pub(super) pages: Vec<WordPage>,
    len: usize,
    page_bytes: usize,
    /// Whether it stands behind `Numbers`.
    holds_numbers: bool,
    spilled: Option<Box<Spilled>>,
}

struct Spilled {
    account: Account,
    pages: SpilledPages,
    /// Values that have been read ahead of their use.
    fetched: HashMap<u32, i64>,
    /// For each page, the values that have been set since it was written.
    unwritten: Vec<HashMap<u16, i64>>,
    unwritten_len: usize,
}

impl Words {
    pub(super) fn zeros(len: usize) -> Self {
        let mut zeros = Self::default();
        zeros.fill_to(len, 0);
        zeros
    }

    pub(super) fn for_numbers() -> Self {
        Self { holds_numbers: true, ..Self::default() }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn bytes(&self) -> usize {
        let of_spilled = self.spilled.as_ref().map_or(0, |spilled| spilled.bytes());
        self.page_bytes + self.pages.capacity() * size_of::<WordPage>() + of_spilled
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> i64 {
        self.pages[index / PAGE].get(index % PAGE).unwrap_or_else(|| self.get_from_disk(index))
    }

    #[inline]
    pub(crate) fn set(&mut self, index: usize, value: i64) {
        if !self.pages[index / PAGE].set(index % PAGE, value) {
            self.set_slowly(index, value);
        }
    }

    /// Starts to load a value into the processor's cache, if there is one.
    #[inline(always)]
    pub(crate) fn fetch(&self, index: usize) {
        if let Some(page) = self.pages.get(index / PAGE) {
            page.fetch(index % PAGE);
        }
    }

    #[inline(always)]
    pub(crate) fn gather<T>(&self, indexes: &[u32], value: impl Fn(i64) -> T) -> Vec<T> {
        match &self.spilled {
            None => indexes.iter().map(|&index| value(self.get(index as usize))).collect(),
            Some(spilled) => self.gather_from_disk(spilled, indexes).into_iter().map(value).collect(),
        }
    }

    pub(crate) fn extend(&mut self, mut values: &[i64]) {
        while !values.is_empty() {
            let number = self.len / PAGE;
            if self.len.is_multiple_of(PAGE) {
                self.pages.push(if self.holds_numbers { WordPage::for_numbers() } else { WordPage::default() });
            } else if self.is_on_disk(number) {
                self.bring_back(number);
            }
            let (own, rest) = values.split_at(values.len().min(PAGE - self.len % PAGE));
            self.change_page(number, |page| page.extend(own));
            self.len += own.len();
            values = rest;
        }
    }

    /// Lengthens it to `len`, if it is shorter.
    pub(crate) fn fill_to(&mut self, len: usize, value: i64) {
        let values = vec![value; len.saturating_sub(self.len).min(PAGE)];
        while self.len < len {
            self.extend(&values[..values.len().min(len - self.len)]);
        }
    }

    /// For a last page that is full, and in memory.
    pub(super) fn replace_last_page(&mut self, values: &[i64]) {
        self.change_page(self.pages.len() - 1, |page| {
            *page = WordPage::default();
            page.extend(values);
        });
    }

    /// Keeps only some values, in their order, each as `convert` makes it. It frees the others as it goes.
    pub(crate) fn retain(&mut self, kept: &Bitmap, account: &Account, convert: impl Fn(i64) -> i64) {
        let mut old = std::mem::replace(self, Self { holds_numbers: self.holds_numbers, ..Self::default() });
        let counted = old.bytes();
        for number in 0..old.pages.len() {
            self.extend(&old.gather(&kept.within(number * PAGE..old.len.min((number + 1) * PAGE)), &convert));
            old.free_page(number);
            self.make_room(counted.saturating_sub(old.bytes()), account);
        }
        account.grow(self.bytes().saturating_sub(counted));
    }

    /// For a page that is never read again.
    pub(super) fn free_page(&mut self, number: usize) {
        self.change_page(number, |page| page.bytes = Vec::new());
        if let Some(spilled) = &mut self.spilled {
            spilled.pages.free(number);
        }
    }

    #[inline(always)]
    fn change_page(&mut self, number: usize, change: impl FnOnce(&mut WordPage)) {
        let page = &mut self.pages[number];
        self.page_bytes -= page.bytes.capacity();
        change(page);
        self.page_bytes += page.bytes.capacity();
    }
}

/// Pages on disk.
impl Words {
    /// Reads those of some values that are on disk, so that using them soon takes no read. It passes over any index
    /// that is past the end.
    #[inline]
    pub(crate) fn prefetch(&mut self, indexes: impl IntoIterator<Item = u32>) {
        if self.spilled.is_some() {
            let is_on_disk = |index: &u32| (*index as usize) < self.len && self.is_on_disk(*index as usize / PAGE);
            let indexes: Vec<u32> = indexes.into_iter().filter(is_on_disk).collect();
            self.remember(&indexes, &self.gather(&indexes, |word| word));
        }
    }

    /// The same, for values that have been read.
    pub(super) fn remember(&mut self, indexes: &[u32], values: &[i64]) {
        let Some(spilled) = &mut self.spilled else { return };
        let is_on_disk = |(index, _): &(u32, i64)| self.pages[*index as usize / PAGE].bytes.is_empty();
        spilled.fetched.reserve(indexes.len());
        spilled.fetched.extend(indexes.iter().copied().zip(values.iter().copied()).filter(is_on_disk));
    }

    pub(crate) fn forget_fetched(&mut self) {
        if let Some(spilled) = &mut self.spilled {
            spilled.fetched = HashMap::default();
        }
    }

    pub(crate) fn spill(&mut self, pressure: Pressure<'_>) {
        self.forget_fetched();
        if pressure.is_none() {
            let wanted = self.spilled.as_mut().map(|spilled| spilled.pages.wanted(pressure));
            wanted.into_iter().flatten().for_each(|number| self.bring_back(number));
        } else if self.len > 0 {
            let spilled = self.spilled.get_or_insert_with(|| Spilled::new(pressure.account));
            spilled.unwritten.resize_with(self.pages.len(), HashMap::default);
            for number in spilled.pages.due(self.pages.len(), pressure) {
                self.write_out(number);
            }
        }
    }

    /// For one that is being built, of which only so many bytes are `counted`.
    pub(crate) fn make_room(&mut self, counted: usize, account: &Account) {
        if account.lacks_room_for(self.page_bytes.saturating_sub(counted)) {
            self.spill(Pressure::total(account));
        }
    }

    #[inline]
    pub(super) fn is_on_disk(&self, page: usize) -> bool {
        self.pages[page].bytes.is_empty()
    }

    #[cold]
    #[inline(never)]
    pub(super) fn get_from_disk(&self, index: usize) -> i64 {
        let spilled = self.spilled.as_ref().expect("the index is within the vector");
        let page = &self.pages[index / PAGE];
        let read = || spilled.pages.read(index / PAGE, page.place(index % PAGE), |word| page.value(word));
        spilled.known(index).unwrap_or_else(read)
    }

    #[inline(never)]
    fn gather_from_disk(&self, spilled: &Spilled, indexes: &[u32]) -> Vec<i64> {
        let mut values = vec![0; indexes.len()];
        let mut requests = Vec::new();
        for (position, index) in indexes.iter().map(|&index| index as usize).enumerate() {
            let page = &self.pages[index / PAGE];
            match page.get(index % PAGE).or_else(|| spilled.known(index)) {
                Some(value) => values[position] = value,
                None => requests.push(Request { page: index / PAGE, range: page.place(index % PAGE), position }),
            }
        }
        spilled.pages.read_all(requests, &mut |position, word| {
            values[position] = self.pages[indexes[position] as usize / PAGE].value(word);
        });
        values
    }

    /// For a page that is too narrow, or on disk.
    #[cold]
    #[inline(never)]
    pub(super) fn set_slowly(&mut self, index: usize, value: i64) {
        let number = index / PAGE;
        let Some(spilled) = self.spilled.as_mut().filter(|spilled| spilled.pages.has(number)) else {
            return self.change_page(number, |page| page.widen_and_set(index % PAGE, value));
        };
        if let Some(fetched) = spilled.fetched.get_mut(&(index as u32)) {
            *fetched = value;
        }
        let unwritten = &mut spilled.unwritten[number];
        if unwritten.is_empty() {
            spilled.pages.requeue(number);
        }
        spilled.unwritten_len += usize::from(unwritten.insert((index % PAGE) as u16, value).is_none());
        if unwritten.len() == MOST_UNWRITTEN {
            self.write_out(number);
        }
    }

    fn bring_back(&mut self, number: usize) {
        if let Some(spilled) = &mut self.spilled {
            // They would not see what is set from now on.
            spilled.fetched = HashMap::default();
            let bytes = spilled.pages.take(number);
            self.restore(number, bytes);
        }
    }

    /// Gives a page its bytes, and sets the values that they lack.
    fn restore(&mut self, number: usize, bytes: Vec<u8>) {
        let Some(spilled) = &mut self.spilled else { return };
        let unwritten = take(&mut spilled.unwritten[number]);
        spilled.unwritten_len -= unwritten.len();
        self.change_page(number, |page| {
            page.bytes = bytes;
            unwritten.into_iter().for_each(|(index, value)| page.widen_and_set(index.into(), value));
        });
    }

    fn write_out(&mut self, number: usize) {
        let Some(spilled) = &mut self.spilled else { return };
        if !spilled.unwritten[number].is_empty() {
            let bytes = spilled.pages.read_and_free(number);
            self.restore(number, bytes);
        }

        let page = &mut self.pages[number];
        let Some(spilled) = &mut self.spilled else { return };
        if page.is_constant() {
            // It takes no room until one of its values is set.
            spilled.pages.requeue(number);
        } else if !page.bytes.is_empty() {
            spilled.pages.write(number, &page.bytes, &spilled.account);
            self.page_bytes -= take(&mut page.bytes).capacity();
        }
    }
}

impl Spilled {
    fn new(account: &Account) -> Box<Self> {
        Box::new(Self {
            account: account.clone(),
            pages: SpilledPages::default(),
            fetched: HashMap::default(),
            unwritten: Vec::new(),
            unwritten_len: 0,
        })
    }

    fn bytes(&self) -> usize {
        let hashed = (self.fetched.len() + self.unwritten_len) * HASHED_BYTES;
        self.pages.bytes() + size_of_val(self.unwritten.as_slice()) + hashed
    }

    /// A value of a page on disk, if that takes no read.
    #[inline]
    fn known(&self, index: usize) -> Option<i64> {
        let unwritten = || self.unwritten[index / PAGE].get(&((index % PAGE) as u16));
        self.fetched.get(&(index as u32)).or_else(unwritten).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeds::for_seeds;
    use crate::spill::Memory;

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

    #[test]
    fn agrees_with_a_vector_while_pages_come_and_go() {
        for_seeds(10, |rng| {
            let account = Account::open(&Memory::limited_to(1 << 30));
            let mut words = Words::default();
            let mut expected = Vec::new();
            for _ in 0..100 {
                let bits = rng.u32(..40);
                let more: Vec<i64> = (0..rng.usize(1..PAGE / 4)).map(|_| rng.i64(..) >> (63 - bits)).collect();
                words.extend(&more);
                expected.extend(more);

                let indexes: Vec<u32> = (0..rng.usize(..400)).map(|_| rng.u32(..expected.len() as u32)).collect();
                words.prefetch(indexes.iter().copied().step_by(2));
                for &index in indexes.iter().step_by(3) {
                    expected[index as usize] = rng.i64(..) >> (63 - bits);
                    words.set(index as usize, expected[index as usize]);
                }
                let values: Vec<i64> = indexes.iter().map(|&index| expected[index as usize]).collect();
                assert_eq!(words.gather(&indexes, |word| word), values);
                assert!(indexes.iter().map(|&index| words.get(index as usize)).eq(values));
                words.spill(Pressure { account: &account, share: rng.choice([0.0, 0.0, 0.3, 1.0]).unwrap() });
            }

            let kept = Bitmap::of(expected.len(), |_| rng.bool());
            words.retain(&kept, &account, |word| word + 1);
            let kept = kept.within(0..expected.len()).into_iter().map(|index| expected[index as usize] + 1);
            assert!((0..words.len()).map(|index| words.get(index)).eq(kept));
            drop(words);
            assert_eq!(account.traffic().disk_bytes, 0);
        });
    }

    #[test]
    fn a_batch_reads_each_page_once() {
        let account = Account::cramped();
        let mut words = Words::default();
        words.extend(&(0..20 * PAGE as i64).collect::<Vec<_>>());
        words.spill(Pressure::total(&account));
        assert!(words.bytes() < 5000);

        let mut indexes: Vec<u32> = (0..20 * PAGE as u32).step_by(50).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut indexes);
        words.prefetch(indexes.iter().copied());
        assert!(indexes.iter().all(|&index| words.get(index as usize) == i64::from(index)));
        assert_eq!(account.traffic().reads, 20);
    }
}
