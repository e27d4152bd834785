//! Strings of bytes, with no allocation for each.

use std::borrow::Cow;
use std::mem::take;
use std::ops::Range;

use foldhash::HashMap;

use super::PAGE;
use super::bitmap::Bitmap;
use super::spilled_pages::{Request, SpilledPages};
use super::words::Words;
use crate::spill::{Account, Pressure};
use crate::value::Pieces;

/// With strings shorter than this on average, a dictionary saves too little to be worth making.
const LEAST_MEAN_BYTES: usize = 4;

/// About how much is copied at a time.
const BATCH_BYTES: usize = 1 << 20;

/// A vector of strings that only grows. A full page with few different ones holds each only once.
#[derive(Default)]
pub(crate) struct Strings {
    pages: Vec<Page>,
    /// Where in its page each string ends, or its number in the page's dictionary.
    words: Words,
    page_bytes: usize,
    /// The sum of the strings' lengths.
    total: usize,
    spilled: Option<Box<Spilled>>,
}

#[derive(Default)]
struct Page {
    /// How many of its bytes are on disk. The others follow them.
    written: usize,
    bytes: Vec<u8>,
    /// Empty unless it is one. Where each string starts, and then where the last ends.
    dictionary: Box<[usize]>,
}

#[derive(Default)]
struct Spilled {
    pages: SpilledPages,
    /// Strings that have been read ahead of their use.
    fetched: HashMap<u32, Box<[u8]>>,
    fetched_bytes: usize,
}

impl Strings {
    pub(crate) fn len(&self) -> usize {
        self.words.len()
    }

    pub(crate) fn total(&self) -> usize {
        self.total
    }

    pub(crate) fn mean_len(&self) -> usize {
        self.total / self.len().max(1)
    }

    pub(crate) fn bytes(&self) -> usize {
        let of_spilled = self.spilled.as_ref().map_or(0, |spilled| spilled.pages.bytes() + spilled.fetched_bytes);
        self.page_bytes + self.pages.capacity() * size_of::<Page>() + self.words.bytes() + of_spilled
    }

    /// A string's length, or the usual one if finding out might take a read.
    #[inline]
    pub(crate) fn likely_len(&self, index: usize) -> usize {
        if self.words.is_on_disk(index / PAGE) { self.mean_len() } else { self.place(index).len() }
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> Cow<'_, [u8]> {
        let place = self.place(index);
        match self.pages[index / PAGE].get(&place) {
            Some((rest, len)) => Cow::Borrowed(&rest[..len]),
            None => self.get_from_disk(index, place),
        }
    }

    pub(crate) fn gather(&self, indexes: &[u32]) -> Pieces {
        if let Some(spilled) = &self.spilled {
            return self.gather_from_disk(spilled, indexes);
        }
        let piece = |&index: &u32| self.pages[index as usize / PAGE].get(&self.place(index as usize));
        Pieces::of(&indexes.iter().map(|index| piece(index).unwrap_or_default()).collect::<Vec<_>>())
    }

    /// Where in its page a string is.
    #[inline(always)]
    fn place(&self, index: usize) -> Range<usize> {
        let before = || if index.is_multiple_of(PAGE) { 0 } else { self.words.get(index - 1) };
        self.pages[index / PAGE].place(self.words.get(index), before)
    }

    /// Adds strings that are laid end to end.
    pub(crate) fn extend(&mut self, bytes: &[u8], mut ends: &[usize]) {
        let mut start = 0;
        while !ends.is_empty() {
            let number = self.len() / PAGE;
            if self.len().is_multiple_of(PAGE) {
                // It is likely to be about as large as the last.
                let room = self.pages.last().map_or(0, |last| last.bytes.len() * 9 / 8);
                self.pages.push(Page { bytes: Vec::with_capacity(room), ..Page::default() });
                self.page_bytes += room;
            }
            let (own, rest) = ends.split_at(ends.len().min(PAGE - self.len() % PAGE));
            let end = own[own.len() - 1];

            let page = &mut self.pages[number];
            let first = page.written + page.bytes.len();
            self.words.extend(&own.iter().map(|end| (first + end - start) as i64).collect::<Vec<_>>());
            if let Some(spilled) = &mut self.spilled
                && page.bytes.is_empty()
                && spilled.pages.knows(number)
            {
                spilled.pages.requeue(number);
            }
            self.change_page(number, |page| page.extend(&bytes[start..end]));
            if self.len().is_multiple_of(PAGE) {
                self.close(number);
            }
            start = end;
            ends = rest;
        }
        self.total += start;
    }

    /// Makes a dictionary of a full page, unless it has more different strings than a byte can number.
    fn close(&mut self, number: usize) {
        if self.pages[number].written > 0 || self.pages[number].bytes.len() < LEAST_MEAN_BYTES * PAGE {
            return;
        }
        let mut known: HashMap<&[u8], u8> = HashMap::default();
        let mut codes = Vec::with_capacity(PAGE);
        let mut bytes = Vec::new();
        let mut starts = vec![0];
        for index in number * PAGE..(number + 1) * PAGE {
            let string = &self.pages[number].bytes[self.place(index)];
            let code = match known.get(string) {
                Some(&code) => code,
                None => {
                    let Ok(code) = u8::try_from(known.len()) else { return };
                    known.insert(string, code);
                    bytes.extend_from_slice(string);
                    starts.push(bytes.len());
                    code
                }
            };
            codes.push(code.into());
        }
        self.words.replace_last_page(&codes);
        self.change_page(number, |page| *page = Page { written: 0, bytes, dictionary: starts.into() });
    }

    /// Keeps only some, in their order. It frees the others as it goes.
    pub(crate) fn retain(&mut self, kept: &Bitmap, account: &Account) {
        let mut old = take(self);
        let counted = old.bytes();
        for number in 0..old.pages.len() {
            for indexes in kept.within(number * PAGE..old.len().min((number + 1) * PAGE)).chunks(old.batch_len()) {
                let Pieces { bytes, ends } = old.gather(indexes);
                self.extend(&bytes, &ends);
                self.make_room(counted.saturating_sub(old.bytes()), account);
            }
            old.words.free_page(number);
            old.change_page(number, |page| *page = Page::default());
            old.spilled.iter_mut().for_each(|spilled| spilled.pages.free(number));
        }
        account.grow(self.bytes().saturating_sub(counted));
    }

    /// How many to copy at a time.
    pub(crate) fn batch_len(&self) -> usize {
        (BATCH_BYTES / self.mean_len().max(1)).clamp(1, PAGE)
    }

    #[inline(always)]
    fn change_page(&mut self, number: usize, change: impl FnOnce(&mut Page)) {
        let page = &mut self.pages[number];
        self.page_bytes -= page.bytes();
        change(page);
        self.page_bytes += page.bytes();
    }
}

/// Pages on disk.
impl Strings {
    /// As [`Words::prefetch`], for indexes that are all within it.
    pub(crate) fn prefetch(&mut self, indexes: &[u32]) {
        if self.spilled.is_none() {
            return;
        }
        self.words.prefetch(indexes.iter().flat_map(|&index| with_earlier(index)));
        let is_on_disk = |index: &u32| self.pages[*index as usize / PAGE].written > 0;
        let indexes: Vec<u32> = indexes.iter().copied().filter(is_on_disk).collect();
        let strings = self.gather(&indexes);
        if let Some(spilled) = &mut self.spilled {
            spilled.fetched.extend(indexes.iter().copied().zip(strings.iter().map(Box::from)));
            spilled.fetched_bytes += strings.bytes.len() + indexes.len() * size_of::<(u32, Box<[u8]>)>();
        }
    }

    pub(crate) fn forget_fetched(&mut self) {
        self.words.forget_fetched();
        if let Some(spilled) = &mut self.spilled {
            spilled.fetched = HashMap::default();
            spilled.fetched_bytes = 0;
        }
    }

    pub(crate) fn spill(&mut self, pressure: Pressure<'_>) {
        if self.len() == 0 || (pressure.is_none() && self.spilled.is_none()) {
            return;
        }
        self.forget_fetched();
        self.words.spill(pressure);
        let spilled = self.spilled.get_or_insert_default();
        let numbers = if pressure.is_none() {
            spilled.pages.wanted(pressure)
        } else {
            spilled.pages.due(self.pages.len(), pressure)
        };
        for number in numbers {
            let page = &mut self.pages[number];
            self.page_bytes -= page.bytes();
            if pressure.is_none() {
                let rest = std::mem::replace(&mut page.bytes, spilled.pages.take(number));
                page.extend(&rest);
                page.written = 0;
            } else if !page.bytes.is_empty() {
                spilled.pages.write(number, &page.bytes, pressure.account);
                page.written += take(&mut page.bytes).len();
            }
            self.page_bytes += page.bytes();
        }
    }

    /// As [`Words::make_room`].
    pub(crate) fn make_room(&mut self, counted: usize, account: &Account) {
        if account.lacks_room_for(self.bytes().saturating_sub(counted)) {
            self.spill(Pressure::total(account));
        }
    }

    #[cold]
    #[inline(never)]
    fn get_from_disk(&self, index: usize, place: Range<usize>) -> Cow<'_, [u8]> {
        let spilled = self.spilled.as_ref().expect("the index is within the vector");
        match spilled.fetched.get(&(index as u32)) {
            Some(string) => Cow::Borrowed(string),
            None => Cow::Owned(spilled.pages.read(index / PAGE, place, <[u8]>::to_vec)),
        }
    }

    #[inline(never)]
    fn gather_from_disk(&self, spilled: &Spilled, indexes: &[u32]) -> Pieces {
        let pairs: Vec<u32> = indexes.iter().flat_map(|&index| with_earlier(index)).collect();
        let words = self.words.gather(&pairs, |word| word);

        let mut pieces = Pieces { bytes: Vec::new(), ends: Vec::with_capacity(indexes.len()) };
        let mut requests = Vec::new();
        for (&index, &[before, word]) in indexes.iter().zip(words.as_chunks().0) {
            let number = index as usize / PAGE;
            let page = &self.pages[number];
            let place = page.place(word, || if (index as usize).is_multiple_of(PAGE) { 0 } else { before });
            let position = pieces.bytes.len();
            let in_memory = page.get(&place).map(|(rest, len)| &rest[..len]);
            match in_memory.or_else(|| spilled.fetched.get(&index).map(Box::as_ref)) {
                Some(string) => pieces.bytes.extend_from_slice(string),
                None => {
                    pieces.bytes.resize(position + place.len(), 0);
                    requests.push(Request { page: number, range: place, position });
                }
            }
            pieces.ends.push(pieces.bytes.len());
        }
        let mut fill =
            |position: usize, string: &[u8]| pieces.bytes[position..][..string.len()].copy_from_slice(string);
        spilled.pages.read_all(requests, &mut fill);
        pieces
    }
}

/// The words that say where a string is. The first of a page needs only its own.
fn with_earlier(index: u32) -> [u32; 2] {
    [index - u32::from(!(index as usize).is_multiple_of(PAGE)), index]
}

impl Page {
    fn bytes(&self) -> usize {
        self.bytes.capacity() + size_of_val(&*self.dictionary)
    }

    /// From a string's word, and that of the one `before` it.
    #[inline(always)]
    fn place(&self, word: i64, before: impl FnOnce() -> i64) -> Range<usize> {
        match self.dictionary.get(word as usize..word as usize + 2) {
            Some(&[start, end]) => start..end,
            _ => before() as usize..word as usize,
        }
    }

    /// Some bytes that begin with a string, and its length. `None` if it is on disk.
    #[inline(always)]
    fn get(&self, place: &Range<usize>) -> Option<(&[u8], usize)> {
        let rest = self.bytes.get(place.start.wrapping_sub(self.written)..);
        rest.or(if place.is_empty() { Some(&[]) } else { None }).map(|rest| (rest, place.end - place.start))
    }

    /// A quarter more room each time, since doubling would leave much of a page of long strings unused.
    fn extend(&mut self, more: &[u8]) {
        if self.bytes.len() + more.len() > self.bytes.capacity() {
            self.bytes.reserve_exact(more.len().max(self.bytes.len() / 4));
        }
        self.bytes.extend_from_slice(more);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeds::for_seeds;
    use crate::spill::Memory;

    #[test]
    fn agrees_with_a_vector_while_pages_come_and_go() {
        for_seeds(6, |rng| {
            let account = Account::open(&Memory::limited_to(1 << 30));
            let kinds = rng.choice([20, 100_000]).unwrap();
            let mut strings = Strings::default();
            let mut expected: Vec<Vec<u8>> = Vec::new();
            for _ in 0..30 {
                let string = |kind: usize| kind.to_string().repeat(kind % 9).into_bytes();
                let more: Vec<_> = (0..rng.usize(1..PAGE / 2)).map(|_| string(rng.usize(..kinds))).collect();
                let Pieces { bytes, ends } = more.iter().map(Vec::as_slice).collect();
                strings.extend(&bytes, &ends);
                expected.extend(more);

                let indexes: Vec<u32> = (0..rng.usize(..300)).map(|_| rng.u32(..expected.len() as u32)).collect();
                strings.prefetch(&indexes[..indexes.len() / 2]);
                let wanted = || indexes.iter().map(|&index| &expected[index as usize][..]);
                assert!(strings.gather(&indexes).iter().eq(wanted()));
                assert!(indexes.iter().map(|&index| strings.get(index as usize)).eq(wanted()));
                strings.spill(Pressure { account: &account, share: rng.choice([0.0, 0.0, 0.0, 0.3, 1.0]).unwrap() });
            }

            let kept = Bitmap::of(expected.len(), |_| rng.bool());
            strings.retain(&kept, &account);
            let kept = kept.within(0..expected.len()).into_iter().map(|index| &expected[index as usize][..]);
            assert!((0..strings.len()).map(|index| strings.get(index)).eq(kept));
        });
    }
}
