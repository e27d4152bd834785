//! A column's strings.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A piece of up to this many bytes is copied at that fixed size, which takes no call.
const SHORT_PIECE: usize = 16;

/// Strings laid end to end.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Texts {
    text: String,
    ends: Vec<usize>,
}

/// Strings of bytes laid end to end.
#[derive(Default)]
pub(crate) struct Pieces {
    pub(crate) bytes: Vec<u8>,
    pub(crate) ends: Vec<usize>,
}

impl Texts {
    /// `ends` must rise, and fall on character boundaries of `text`.
    pub(crate) fn from_parts(text: String, ends: Vec<usize>) -> Self {
        Self { text, ends }
    }

    /// The bytes of all the strings, and where each ends.
    pub(crate) fn parts(&self) -> (&[u8], &[usize]) {
        (self.text.as_bytes(), &self.ends)
    }

    #[inline]
    pub(crate) fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.ends.push(self.text.len());
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> &str {
        &self.text[self.start(row)..self.ends[row]]
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|row| self.get(row))
    }

    #[inline]
    pub(super) fn bytes(&self, row: usize) -> &[u8] {
        &self.text.as_bytes()[self.start(row)..self.ends[row]]
    }

    /// The bytes from the start of a string to the end of all, and the string's length.
    #[inline]
    pub(super) fn bytes_from(&self, row: usize) -> (&[u8], usize) {
        (&self.text.as_bytes()[self.start(row)..], self.ends[row] - self.start(row))
    }

    #[inline]
    fn start(&self, row: usize) -> usize {
        if row == 0 { 0 } else { self.ends[row - 1] }
    }

    pub(super) fn reserve_for(&mut self, others: impl Iterator<Item = usize>, rows: usize) {
        self.text.reserve_exact(others.sum());
        self.ends.reserve_exact(rows);
    }

    pub(super) fn extend_from(&mut self, other: &Self, rows: Range<usize>) {
        let from = other.start(rows.start);
        let base = self.text.len();
        self.text.push_str(&other.text[from..other.start(rows.end)]);
        self.ends.extend(other.ends[rows].iter().map(|end| end - from + base));
    }

    pub(super) fn take(&self, rows: &[u32]) -> Self {
        let pieces: Vec<_> = rows.iter().map(|&row| self.bytes_from(row as usize)).collect();
        Pieces::of(&pieces).into_texts()
    }
}

impl<S: AsRef<str>> FromIterator<S> for Texts {
    fn from_iter<I: IntoIterator<Item = S>>(items: I) -> Self {
        let items = items.into_iter();
        let mut texts = Self { text: String::new(), ends: Vec::with_capacity(items.size_hint().0) };
        for item in items {
            texts.push(item.as_ref());
        }
        texts
    }
}

impl<'a> FromIterator<&'a [u8]> for Pieces {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(pieces: I) -> Self {
        Self::of(&pieces.into_iter().map(|piece| (piece, piece.len())).collect::<Vec<_>>())
    }
}

impl Pieces {
    /// Each is given as some bytes that begin with it, and its length.
    pub(crate) fn of(pieces: &[(&[u8], usize)]) -> Self {
        let total: usize = pieces.iter().map(|(_, len)| len).sum();
        let mut bytes = Vec::with_capacity(total + SHORT_PIECE);
        let append = |&(rest, len): &(&[u8], usize)| {
            let end = bytes.len() + len;
            match rest.first_chunk::<SHORT_PIECE>() {
                Some(padded) if len <= SHORT_PIECE => bytes.extend_from_slice(padded),
                _ => bytes.extend_from_slice(&rest[..len]),
            }
            bytes.truncate(end);
            end
        };
        let ends = pieces.iter().map(append).collect();
        Self { bytes, ends }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let starts = std::iter::once(&0).chain(&self.ends);
        starts.zip(&self.ends).map(|(&start, &end)| &self.bytes[start..end])
    }

    /// For pieces that each came from a string.
    pub(crate) fn into_texts(self) -> Texts {
        Texts { text: String::from_utf8(self.bytes).expect("the pieces were strings"), ends: self.ends }
    }
}
