//! The bytes of a [`Row`].
//!
//! Each value is a tag and a payload, chosen so that bytes sort as values do and no value is a prefix of another:
//!
//! | Value | Tag | Payload |
//! |---|---|---|
//! | false, true | `02`, `03` | |
//! | integer, date, time, timestamp | `18` ± length | the low bytes, most significant first |
//! | decimal | `40` ± length | the same, of its units |
//! | interval, UUID | as a decimal | one wide integer that sorts as they do |
//! | double | `60` | eight bytes of its rank |
//! | text, JSON | `61` | each byte plus one (UTF-8 has no `ff`), then `00` |
//! | bytes | `62` | `00` as `01 01` and `01` as `01 02`, then `00` |
//! | array, struct, map | `63` | the items (a map's keys and values in turn), then `00` |
//! | NULL | `ff` | |

use serde::{Deserialize, Serialize};

use super::row::INLINE;
use super::scalar::double_rank;
use super::{Column, Row, RowReader, Value, Values};

pub(super) const END: u8 = 0x00;
pub(super) const ESCAPE: u8 = 0x01;
pub(super) const NULL_FIRST: u8 = 0x01;
pub(super) const FALSE: u8 = 0x02;
pub(super) const TRUE: u8 = 0x03;
pub(super) const INT: u8 = 0x18;
pub(super) const DECIMAL: u8 = 0x40;
pub(super) const DOUBLE: u8 = 0x60;
pub(super) const TEXT: u8 = 0x61;
pub(super) const BYTES: u8 = 0x62;
pub(super) const LIST: u8 = 0x63;
pub(super) const NULL: u8 = 0xff;

/// Flipping this bit makes a signed integer sort as a UUID's bytes do.
pub(super) const UUID_SIGN: i128 = i128::MIN;

/// The bytes of a text that one instruction packs.
const TEXT_BLOCK: usize = 16;

/// The direction of one sort key. The default is that of rows: ascending, with NULLs last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SortOrder {
    pub(crate) descending: bool,
    pub(crate) nulls_first: bool,
}

/// An integer's bytes, padded with zeros, and their number.
#[inline(always)]
pub(super) fn packed_int(n: i64) -> ([u8; 9], usize) {
    // A negative number needs a byte even if it is -1, which zero does not.
    let (magnitude, direction) = if n < 0 { (!n | 1, -1) } else { (n, 1) };
    let len = (i64::BITS + 7 - magnitude.leading_zeros()) / 8;
    let tag = INT.wrapping_add_signed(direction * len as i8);
    let mut bytes = [tag; 9];
    bytes[1..].copy_from_slice(&(n as u64).wrapping_shl(i64::BITS - 8 * len).to_be_bytes());
    (bytes, 1 + len as usize)
}

/// The same for a decimal's units, unless they need more than 64 bits.
#[inline(always)]
pub(super) fn packed_short_decimal(units: i128) -> Option<([u8; 9], usize)> {
    let (mut bytes, len) = packed_int(units.try_into().ok()?);
    bytes[0] += DECIMAL - INT;
    Some((bytes, len))
}

#[inline(always)]
pub(super) fn packed_boolean(truth: bool) -> u8 {
    if truth { TRUE } else { FALSE }
}

#[inline(always)]
pub(super) fn packed_double(x: f64) -> [u8; 9] {
    let mut bytes = [DOUBLE; 9];
    bytes[1..].copy_from_slice(&double_rank(x).to_be_bytes());
    bytes
}

/// Packs rows one after another, reusing its buffer.
pub(crate) struct RowWriter(Vec<u8>);

impl Default for RowWriter {
    /// With room for any row that is inline, and its padding.
    fn default() -> Self {
        Self(Vec::with_capacity(2 * INLINE))
    }
}

impl RowWriter {
    /// Returns the row written so far, and starts the next.
    #[inline]
    pub(crate) fn finish(&mut self) -> Row {
        let len = self.0.len();
        // With padding after it, a short row can be copied at a fixed size.
        self.0.extend_from_slice(&[0; INLINE]);
        let row = match self.0.first_chunk() {
            Some(bytes) if len <= INLINE => Row::inline(*bytes, len),
            _ => Row::from_bytes(&self.0[..len]),
        };
        self.0.clear();
        row
    }

    /// The bytes written so far, for one who needs no [`Row`] of them.
    #[inline]
    pub(crate) fn written(&self) -> &[u8] {
        &self.0
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    /// Appends values that are already packed.
    #[inline]
    pub(crate) fn packed(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// A packed row behind a copy of some of its values, by which it then sorts.
    pub(crate) fn behind(&mut self, row: &[u8], columns: &[usize]) -> Row {
        self.selected(row, columns);
        self.packed(row);
        self.finish()
    }

    /// Appends some of a packed row's values, without unpacking them.
    pub(crate) fn selected(&mut self, row: &[u8], columns: &[usize]) {
        let mut reader = RowReader::new(row);
        let mut position = 0;
        for &column in columns {
            if column < position {
                // A reader only goes forward.
                reader = RowReader::new(row);
                position = 0;
            }
            reader.packed_values(column - position);
            self.packed(reader.packed());
            position = column + 1;
        }
    }

    /// Those values as a row of their own.
    pub(crate) fn select(&mut self, row: &[u8], columns: &[usize]) -> Row {
        self.selected(row, columns);
        self.finish()
    }

    #[inline]
    pub(crate) fn null(&mut self) {
        self.0.push(NULL);
    }

    #[inline]
    pub(crate) fn int(&mut self, n: i64) {
        let (bytes, len) = packed_int(n);
        // Writing a whole word and cutting it back is cheaper than a copy of variable length.
        let end = self.0.len() + len;
        self.0.extend_from_slice(&bytes);
        self.0.truncate(end);
    }

    #[inline]
    pub(crate) fn decimal(&mut self, units: i128) {
        let (magnitude, direction) = if units < 0 { (!units | 1, -1) } else { (units, 1) };
        let len = (i128::BITS + 7 - magnitude.leading_zeros()) / 8;
        self.0.push(DECIMAL.wrapping_add_signed(direction * len as i8));
        let end = self.0.len() + len as usize;
        self.0.extend_from_slice(&(units as u128).wrapping_shl(i128::BITS - 8 * len).to_be_bytes());
        self.0.truncate(end);
    }

    #[inline]
    pub(crate) fn double(&mut self, x: f64) {
        self.0.extend_from_slice(&packed_double(x));
    }

    #[inline]
    pub(crate) fn text(&mut self, text: &str) {
        let text = text.as_bytes();
        self.0.reserve(text.len() + 2);
        self.0.push(TEXT);

        // A block at a time. The last overlaps the one before it, so that no byte is left over.
        let shifted = |block: &[u8; TEXT_BLOCK]| block.map(|byte| byte.wrapping_add(1));
        if let Some(last) = text.last_chunk() {
            let last_start = self.0.len() + text.len() - TEXT_BLOCK;
            for block in text.as_chunks().0 {
                self.0.extend_from_slice(&shifted(block));
            }
            self.0.truncate(last_start);
            self.0.extend_from_slice(&shifted(last));
        } else {
            self.0.extend(text.iter().map(|byte| byte + 1));
        }
        self.0.push(END);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.0.push(BYTES);
        for &byte in bytes {
            if byte <= ESCAPE {
                self.0.extend([ESCAPE, byte + 1]);
            } else {
                self.0.push(byte);
            }
        }
        self.0.push(END);
    }

    fn list<'a>(&mut self, items: impl IntoIterator<Item = &'a Value>) {
        self.0.push(LIST);
        for item in items {
            self.value(item);
        }
        self.0.push(END);
    }

    /// Appends a value. A decimal must have the scale of the type that it will be read as.
    pub(crate) fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.null(),
            Value::Boolean(truth) => self.0.push(packed_boolean(*truth)),
            Value::Int(n) | Value::Date(n) | Value::Time(n) | Value::Timestamp(n) | Value::TimestampTz(n) => {
                self.int(*n)
            }
            Value::Interval(interval) => self.decimal(interval.to_packed()),
            Value::Uuid(bytes) => self.decimal(i128::from_be_bytes(*bytes) ^ UUID_SIGN),
            Value::Double(x) => self.double(*x),
            Value::Decimal(decimal) => self.decimal(decimal.units()),
            Value::Text(text) | Value::Json(text) => self.text(text),
            Value::Bytes(bytes) => self.bytes(bytes),
            Value::Array(items) | Value::Struct(items) => self.list(items),
            Value::Map(entries) => self.list(entries.iter().flat_map(|(key, value)| [key, value])),
        }
    }

    /// Appends one value of a column.
    #[inline]
    pub(crate) fn cell(&mut self, column: &Column, row: usize) {
        match column.values() {
            _ if column.nulls().get(row) == Some(&true) => self.null(),
            Values::Int(values) => self.int(values[row]),
            Values::Text(values) => self.text(values.get(row)),
            Values::Double(values) => self.double(values[row]),
            Values::Decimal(values) => self.decimal(values[row]),
            Values::Boolean(values) => self.0.push(packed_boolean(values[row])),
            Values::Boxed(values) => self.value(&values[row]),
            Values::Null(_) => self.null(),
        }
    }

    /// Appends one value of a column so that it sorts in `order`. Only the default order can be read back.
    pub(crate) fn sort_key(&mut self, column: &Column, row: usize, order: SortOrder) {
        if column.is_null(row) {
            self.0.push(if order.nulls_first { NULL_FIRST } else { NULL });
            return;
        }
        let start = self.0.len();
        self.cell(column, row);
        if order.descending {
            for byte in &mut self.0[start..] {
                *byte = !*byte;
            }
        }
    }

    /// Appends the value that [`Self::sort_key`] made `key` of.
    pub(crate) fn sorted_value(&mut self, key: &[u8], order: SortOrder) {
        match key {
            [NULL_FIRST | NULL] => self.null(),
            _ if order.descending => self.0.extend(key.iter().map(|byte| !byte)),
            _ => self.packed(key),
        }
    }

    /// Packs one row of some columns.
    #[inline]
    pub(crate) fn pack(&mut self, columns: &[Column], row: usize) -> Row {
        for column in columns {
            self.cell(column, row);
        }
        self.finish()
    }
}

impl Row {
    pub(crate) fn from_values<'a>(values: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut writer = RowWriter::default();
        for value in values {
            writer.value(value);
        }
        writer.finish()
    }
}
