use std::ops::Range;

use super::packing::{NULL, TEXT, packed_boolean, packed_double, packed_int, packed_short_decimal};
use super::row::INLINE;
use super::scalar::{double_of_rank, double_rank};
use super::{Batch, Column, DataType, Row, RowWriter, Value, Values};

/// Rows are packed this many at a time, which stay in the first-level cache.
const BLOCK: usize = 64;

/// A length that leaves a row to the writer.
const TOO_LONG: usize = DRAFT_BYTES - PADDED_TEXT;

/// The longest text that is packed in one go, and the bytes that it is stored from: a tag, and then those.
const SHORT_TEXT: usize = 16;
const PADDED_TEXT: usize = 1 + SHORT_TEXT;

/// With its length, a draft is the size of a cache line.
const DRAFT_BYTES: usize = 56;

/// A row in the making, with room for the widest store past its end.
#[derive(Clone, Copy)]
struct Draft {
    bytes: [u8; DRAFT_BYTES],
    len: usize,
}

impl Draft {
    const EMPTY: Self = Self { bytes: [0; DRAFT_BYTES], len: 0 };

    /// `padded` is zero after its first `len` bytes.
    #[inline(always)]
    fn push<const N: usize>(&mut self, padded: [u8; N], len: usize) {
        let at = self.len.min(TOO_LONG);
        self.bytes[at..at + N].copy_from_slice(&padded);
        self.len = at + len;
    }
}

/// Some columns as packed rows, for reading in order.
///
/// Short rows are packed a column at a time, which is about twice as fast as [`RowWriter`] is a row at a time.
pub(crate) struct PackedRows<'a> {
    columns: &'a [Column],
    prefix: Option<i64>,
    drafts: [Draft; BLOCK],
    drafted: Range<usize>,
    /// False once most rows have turned out to be long.
    drafts_pay: bool,
    writer: RowWriter,
}

impl<'a> PackedRows<'a> {
    pub(crate) fn new(columns: &'a [Column]) -> Self {
        let drafts_pay = columns.iter().all(|column| !matches!(column.values(), Values::Boxed(_)));
        Self {
            columns,
            prefix: None,
            drafts: [Draft::EMPTY; BLOCK],
            drafted: 0..0,
            drafts_pay,
            writer: RowWriter::default(),
        }
    }

    /// Every row begins with this integer.
    pub(crate) fn after(prefix: i64, columns: &'a [Column]) -> Self {
        Self { prefix: Some(prefix), ..Self::new(columns) }
    }

    #[inline(always)]
    pub(crate) fn get(&mut self, row: usize) -> Row {
        if self.drafted.contains(&row) || self.draft(row) {
            let draft = &self.drafts[row - self.drafted.start];
            if let (Some(bytes), ..=INLINE) = (draft.bytes.first_chunk(), draft.len) {
                return Row::inline(*bytes, draft.len);
            }
        }
        self.long_row(row)
    }

    #[inline(never)]
    fn long_row(&mut self, row: usize) -> Row {
        Row::from_bytes(self.bytes(row))
    }

    /// A row's bytes, which take no allocation however many they are.
    #[inline(always)]
    pub(crate) fn bytes(&mut self, row: usize) -> &[u8] {
        if (self.drafted.contains(&row) || self.draft(row)) && self.drafts[row - self.drafted.start].len < TOO_LONG {
            let draft = &self.drafts[row - self.drafted.start];
            return &draft.bytes[..draft.len];
        }
        self.write(row)
    }

    #[inline(never)]
    fn write(&mut self, row: usize) -> &[u8] {
        self.writer.clear();
        if let Some(prefix) = self.prefix {
            self.writer.int(prefix);
        }
        for column in self.columns {
            self.writer.cell(column, row);
        }
        self.writer.written()
    }

    /// Drafts the block of rows from `first` on, unless that no longer pays.
    #[inline(never)]
    fn draft(&mut self, first: usize) -> bool {
        if !self.drafts_pay {
            return false;
        }
        let end = self.columns.first().map_or(usize::MAX, Column::len).min(first + BLOCK);
        let mut start = Draft::EMPTY;
        if let Some(prefix) = self.prefix {
            let (bytes, len) = packed_int(prefix);
            start.push(bytes, len);
        }
        let drafts = &mut self.drafts[..end - first];
        drafts.fill(start);
        for column in self.columns {
            draft_column(drafts, column, first..end);
        }

        // A long row is packed twice, which outweighs the gain once three rows in four are long.
        let long_rows = drafts.iter().filter(|draft| draft.len >= TOO_LONG).count();
        self.drafts_pay = long_rows * 4 < drafts.len() * 3;
        self.drafted = first..end;
        true
    }
}

impl Batch {
    pub(crate) fn pack(&self) -> Vec<Row> {
        let mut rows = PackedRows::new(self.columns());
        (0..self.len()).map(|row| rows.get(row)).collect()
    }

    /// Rows that pass on as they came and are later retracted from state must be the same both times.
    pub(crate) fn as_if_packed(&self, types: &[DataType]) -> Self {
        let columns = self.columns().iter().zip(types).map(|(column, data_type)| column.as_if_packed(data_type));
        Self::new(columns.collect(), self.len())
    }
}

impl Column {
    pub(crate) fn pack(&self) -> Vec<Row> {
        Batch::new(vec![self.clone()], self.len()).pack()
    }

    /// A column of this type as it would be read back from packed rows, which have only one zero and one NaN.
    fn as_if_packed(&self, data_type: &DataType) -> Self {
        match self.values() {
            Values::Null(len) => Self::repeat(data_type, &Value::Null, *len),
            Values::Double(values) => {
                let values = values.iter().map(|&x| double_of_rank(double_rank(x))).collect();
                Self::new(DataType::Double, Values::Double(values), self.nulls().to_vec())
            }
            Values::Boxed(_) => Batch::unpack(std::slice::from_ref(data_type), &self.pack()).column(0).clone(),
            _ => self.clone(),
        }
    }
}

#[inline(always)]
fn draft_column(drafts: &mut [Draft], column: &Column, rows: Range<usize>) {
    let nulls = column.nulls().get(rows.clone()).unwrap_or_default();
    match column.values() {
        Values::Int(values) => fill(drafts, nulls, values[rows].iter().map(|n| packed_int(*n))),
        Values::Double(values) => fill(drafts, nulls, values[rows].iter().map(|x| whole(packed_double(*x)))),
        Values::Boolean(values) => {
            fill(drafts, nulls, values[rows].iter().map(|truth| whole([packed_boolean(*truth)])))
        }
        Values::Text(texts) => fill(drafts, nulls, rows.map(|row| packed_text(texts.bytes_from(row)))),
        Values::Decimal(values) => {
            let packed = |units: &i128| packed_short_decimal(*units).unwrap_or(([0; _], TOO_LONG));
            fill(drafts, nulls, values[rows].iter().map(packed));
        }
        // Boxed values are never drafted, so this is a column of NULLs.
        _ => fill(drafts, nulls, rows.map(|_| whole([NULL]))),
    }
}

/// Bytes that have no padding, with their number.
#[inline(always)]
fn whole<const N: usize>(bytes: [u8; N]) -> ([u8; N], usize) {
    (bytes, N)
}

#[inline(always)]
fn fill<const N: usize>(drafts: &mut [Draft], nulls: &[bool], values: impl Iterator<Item = ([u8; N], usize)>) {
    for (row, (draft, (bytes, len))) in drafts.iter_mut().zip(values).enumerate() {
        if nulls.get(row) == Some(&true) { draft.push([NULL], 1) } else { draft.push(bytes, len) }
    }
}

/// Adds one to every byte of a short text at once. No byte of UTF-8 carries into the next.
#[inline(always)]
fn packed_text((bytes, len): (&[u8], usize)) -> ([u8; PADDED_TEXT], usize) {
    const ONES: u128 = u128::MAX / 0xff;
    let mut packed = [TEXT; PADDED_TEXT];
    match bytes.first_chunk() {
        Some(word) if len <= SHORT_TEXT => {
            let mask = !u128::MAX.unbounded_shl(8 * len as u32);
            packed[1..].copy_from_slice(&(u128::from_le_bytes(*word).wrapping_add(ONES) & mask).to_le_bytes());
            // The closing zero is the padding, or else the zero that the draft has next.
            (packed, len + 2)
        }
        _ => (packed, TOO_LONG),
    }
}
