use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use triomphe::ThinArc;

/// The longest row that needs no allocation.
pub(super) const INLINE: usize = 23;

/// Values packed into bytes that compare as the values do, column by column. See [`super::RowWriter`].
///
/// The first values of a row are a prefix of its bytes, and rows concatenate as bytes.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Row(Storage);

const _: () = assert!(size_of::<Option<Row>>() == INLINE + 1);

#[derive(Clone, PartialEq, Eq)]
enum Storage {
    Inline(Inline),
    Heap(Heap),
}

/// Clones share the bytes. A thin pointer leaves room for a copy of the first, which settle most comparisons without
/// a cache miss.
#[derive(Clone, PartialEq, Eq)]
struct Heap {
    first_word: u64,
    bytes: ThinArc<(), u8>,
}

/// Three aligned words, which are copied, compared and hashed whole. The bytes past `len` are zero.
#[derive(Clone, Copy, Eq)]
#[repr(C, align(8))]
struct Inline {
    bytes: [u8; INLINE],
    len: Len,
}

macro_rules! lengths {
    ($($name:ident)*) => {
        /// A length up to `INLINE`. As an enum it leaves values free for the tags of `Storage` and of `Option`.
        #[derive(Clone, Copy, PartialEq, Eq)]
        #[repr(u8)]
        enum Len { $($name),* }

        const LENGTHS: [Len; INLINE + 1] = [$(Len::$name),*];
    };
}

lengths!(L0 L1 L2 L3 L4 L5 L6 L7 L8 L9 L10 L11 L12 L13 L14 L15 L16 L17 L18 L19 L20 L21 L22 L23);

impl Inline {
    /// The bytes and then the length, first byte lowest.
    #[inline(always)]
    fn words(&self) -> [u64; 3] {
        let word = |start: usize| u64::from_le_bytes(std::array::from_fn(|index| self.bytes[start + index]));
        // Only seven bytes are left for the last word, so it is loaded a byte early and shifted.
        let last = word(INLINE - 8) >> 8 | (self.len as u64) << 56;
        [word(0), word(8), last]
    }
}

impl PartialEq for Inline {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let [a, b, c] = self.words();
        let [x, y, z] = other.words();
        // One branch for all three words.
        (a ^ x) | (b ^ y) | (c ^ z) == 0
    }
}

impl Row {
    pub(crate) const EMPTY: Self = Self(Storage::Inline(Inline { bytes: [0; INLINE], len: Len::L0 }));

    pub(crate) fn from_bytes(packed: &[u8]) -> Self {
        if let Some(first) = packed.first_chunk()
            && packed.len() > INLINE
        {
            let bytes = ThinArc::from_header_and_slice((), packed);
            return Self(Storage::Heap(Heap { first_word: u64::from_be_bytes(*first), bytes }));
        }
        let mut bytes = [0; INLINE];
        bytes[..packed.len()].copy_from_slice(packed);
        Self::inline(bytes, packed.len())
    }

    #[inline(always)]
    pub(super) fn inline(bytes: [u8; INLINE], len: usize) -> Self {
        Self(Storage::Inline(Inline { bytes, len: LENGTHS[len] }))
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        match &self.0 {
            Storage::Inline(row) => &row.bytes[..row.len as usize],
            Storage::Heap(row) => &row.bytes.slice,
        }
    }

    /// The bytes and any padding after them, which lets a reader load whole words.
    #[inline]
    pub(super) fn padded(&self) -> &[u8] {
        match &self.0 {
            Storage::Inline(row) => &row.bytes,
            Storage::Heap(row) => &row.bytes.slice,
        }
    }

    /// Whether this row's first values are those of `prefix`.
    pub(crate) fn starts_with(&self, prefix: &Row) -> bool {
        self.bytes().starts_with(prefix.bytes())
    }

    /// Undoes [`RowWriter::behind`](super::RowWriter::behind) with so many columns.
    pub(crate) fn without_first(self, count: usize) -> Self {
        if count == 0 { self } else { Self::from_bytes(super::after_values(self.bytes(), count)) }
    }

    /// The bytes that the row owns beyond its own size.
    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        if let Storage::Heap(row) = &self.0 { row.bytes.slice.len() } else { 0 }
    }

    /// The first bytes and any padding, as a number that compares as they do.
    #[inline(always)]
    fn first_word(&self) -> u64 {
        match &self.0 {
            Storage::Inline(row) => row.words()[0].swap_bytes(),
            Storage::Heap(row) => row.first_word,
        }
    }
}

impl Default for Row {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl Ord for Row {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        let (Storage::Inline(row), Storage::Inline(other_row)) = (&self.0, &other.0) else {
            return self.first_word().cmp(&other.first_word()).then_with(|| self.bytes().cmp(other.bytes()));
        };
        // With the first byte highest, words compare as their bytes do. The length breaks a tie with the padding.
        let [a, b, c] = row.words().map(u64::swap_bytes);
        let [x, y, z] = other_row.words().map(u64::swap_bytes);
        if a != x { a.cmp(&x) } else { (b, c).cmp(&(y, z)) }
    }
}

impl PartialOrd for Row {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Row {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.0 {
            Storage::Inline(row) => {
                for word in row.words() {
                    state.write_u64(word);
                }
            }
            Storage::Heap(row) => state.write(&row.bytes.slice),
        }
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Row({:02x?})", self.bytes())
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.bytes())
    }
}

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;
        impl de::Visitor<'_> for Bytes {
            type Value = Row;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a packed row")
            }

            fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Row, E> {
                Ok(Row::from_bytes(bytes))
            }
        }
        deserializer.deserialize_bytes(Bytes)
    }
}
