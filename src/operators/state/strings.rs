//! Strings of bytes, with no allocation for each.

use foldhash::HashMap;

use super::words::{self, PAGE};
use crate::value::Pieces;

/// With strings shorter than this on average, a dictionary saves too little to be worth making.
const LEAST_MEAN_BYTES: usize = 4;

/// A vector of strings that only grows. A full page with few different ones holds each only once.
#[derive(Default)]
pub(super) struct Strings {
    pages: Vec<Page>,
    len: usize,
    page_bytes: usize,
    /// The sum of the strings' lengths.
    pub(super) total: usize,
}

struct Page {
    bytes: Vec<u8>,
    /// Where each string starts, and then where the last ends.
    offsets: words::Page,
    /// If the strings are a dictionary, the number of each row's. Otherwise empty.
    codes: Box<[u8]>,
}

impl Strings {
    pub(super) fn bytes(&self) -> usize {
        self.page_bytes + self.pages.capacity() * size_of::<Page>()
    }

    /// Some bytes that begin with a string, and its length.
    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> (&[u8], usize) {
        self.pages[index / PAGE].get(index % PAGE)
    }

    pub(super) fn gather(&self, indexes: &[u32]) -> Pieces {
        Pieces::of(&indexes.iter().map(|&index| self.get(index as usize)).collect::<Vec<_>>())
    }

    /// Adds strings that are laid end to end.
    pub(super) fn extend(&mut self, bytes: &[u8], mut ends: &[usize]) {
        let mut start = 0;
        while !ends.is_empty() {
            if self.len.is_multiple_of(PAGE) {
                // It is likely to be about as large as the last.
                let page = Page::with_capacity(self.pages.last().map_or(0, |last| last.bytes.len() * 9 / 8));
                self.page_bytes += page.bytes();
                self.pages.push(page);
            }
            let (own, rest) = ends.split_at(ends.len().min(PAGE - self.len % PAGE));
            let page = &mut self.pages[self.len / PAGE];
            self.page_bytes -= page.bytes();
            page.extend(bytes, start, own);
            self.len += own.len();
            if self.len.is_multiple_of(PAGE) {
                page.close();
            }
            self.page_bytes += page.bytes();
            start = own[own.len() - 1];
            ends = rest;
        }
        self.total += start;
    }
}

impl Page {
    fn with_capacity(bytes: usize) -> Self {
        let mut offsets = words::Page::default();
        offsets.extend(&[0]);
        Self { bytes: Vec::with_capacity(bytes), offsets, codes: Box::default() }
    }

    fn bytes(&self) -> usize {
        self.bytes.capacity() + self.offsets.bytes() + self.codes.len()
    }

    #[inline(always)]
    fn get(&self, row: usize) -> (&[u8], usize) {
        let index = self.codes.get(row).map_or(row, |&code| code.into());
        let start = self.offsets.get(index) as usize;
        (&self.bytes[start..], self.offsets.get(index + 1) as usize - start)
    }

    /// Adds the strings from `start` on.
    fn extend(&mut self, bytes: &[u8], start: usize, ends: &[usize]) {
        let offsets: Vec<i64> = ends.iter().map(|end| (self.bytes.len() + end - start) as i64).collect();
        self.offsets.extend(&offsets);

        // A quarter more room each time, since doubling would leave much of a page of long strings unused.
        let more = &bytes[start..ends[ends.len() - 1]];
        if self.bytes.len() + more.len() > self.bytes.capacity() {
            self.bytes.reserve_exact(more.len().max(self.bytes.len() / 4));
        }
        self.bytes.extend_from_slice(more);
    }

    fn close(&mut self) {
        if self.bytes.len() >= LEAST_MEAN_BYTES * PAGE
            && let Some(dictionary) = self.as_dictionary()
        {
            *self = dictionary;
        }
    }

    /// `None` if there are more different strings than a byte can number.
    fn as_dictionary(&self) -> Option<Self> {
        let mut dictionary = Self::with_capacity(0);
        let mut known: HashMap<&[u8], u8> = HashMap::default();
        let mut codes = Vec::with_capacity(PAGE);
        for row in 0..PAGE {
            let (rest, len) = self.get(row);
            let code = match known.get(&rest[..len]) {
                Some(&code) => code,
                None => {
                    let code = u8::try_from(known.len()).ok()?;
                    known.insert(&rest[..len], code);
                    dictionary.extend(rest, 0, &[len]);
                    code
                }
            };
            codes.push(code);
        }
        Some(Self { codes: codes.into(), ..dictionary })
    }
}
