//! Reading the bytes that [`super::packing`] describes.

use super::packing::{
    BYTES, DECIMAL, DOUBLE, END, ESCAPE, FALSE, INT, LIST, NULL, NULL_FIRST, SortOrder, TEXT, TRUE, UUID_SIGN,
};
use super::scalar::double_of_rank;
use super::swar::{bytes_equal, first_marked_byte};
use super::{Batch, Column, DataType, Decimal, Interval, Pieces, Row, Value, Values, stored_as_int, stored_as_text};

/// Reads a row's values from the left. The caller knows how many there are, and their types.
#[derive(Clone, Copy)]
pub(crate) struct RowReader<'a>(&'a [u8]);

impl<'a> RowReader<'a> {
    #[inline]
    pub(crate) fn new(packed: &'a [u8]) -> Self {
        Self(packed)
    }

    /// The next values, one for each type.
    pub(crate) fn values<'t>(&mut self, types: impl IntoIterator<Item = &'t DataType>) -> Vec<Value> {
        types.into_iter().map(|data_type| self.value(data_type)).collect()
    }

    #[inline]
    fn bytes(&mut self, len: usize) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(len);
        self.0 = rest;
        taken
    }

    /// The next value's tag, unless it is NULL.
    #[inline]
    fn tag(&mut self) -> Option<u8> {
        match self.bytes(1)[0] {
            NULL => None,
            tag => Some(tag),
        }
    }

    #[inline]
    pub(crate) fn is_null(&self) -> bool {
        self.0[0] == NULL
    }

    #[inline]
    pub(crate) fn int(&mut self) -> Option<i64> {
        let tag = self.tag()?;
        let len = u32::from(tag.abs_diff(INT));
        let sign: u64 = if tag < INT { u64::MAX } else { 0 };
        let word = self.0.first_chunk().copied();
        let payload = self.bytes(len as usize);
        Some(match word {
            // One load and a shift. Flipping a negative number around the shift fills it with ones.
            Some(word) => ((u64::from_be_bytes(word) ^ sign).unbounded_shr(64 - 8 * len) ^ sign) as i64,
            None => payload.iter().fold(sign, |n, &byte| n << 8 | u64::from(byte)) as i64,
        })
    }

    /// A decimal's units.
    #[inline]
    pub(crate) fn decimal(&mut self) -> Option<i128> {
        let tag = self.tag()?;
        let sign = if tag < DECIMAL { -1 } else { 0 };
        Some(self.bytes(tag.abs_diff(DECIMAL).into()).iter().fold(sign, |n, &byte| n << 8 | i128::from(byte)))
    }

    #[inline]
    pub(crate) fn double(&mut self) -> Option<f64> {
        self.tag()?;
        let rank = self.bytes(8).first_chunk()?;
        Some(double_of_rank(u64::from_be_bytes(*rank)))
    }

    #[inline]
    pub(crate) fn boolean(&mut self) -> Option<bool> {
        Some(self.tag()? == TRUE)
    }

    /// The payload of a text or of bytes, still encoded.
    #[inline]
    fn terminated(&mut self) -> Option<&'a [u8]> {
        self.tag()?;
        // Most text ends within a word, where a call to a vectorised search costs more than it saves.
        let word = self.0.first_chunk().map_or(u64::MAX, |word| u64::from_le_bytes(*word));
        let len = match bytes_equal(word, END) {
            0 => memchr::memchr(END, self.0)?,
            ends => first_marked_byte(ends),
        };
        Some(&self.bytes(len + 1)[..len])
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self, usize) -> T) -> Option<Vec<T>> {
        self.tag()?;
        let mut items = Vec::new();
        while self.0[0] != END {
            items.push(item(self, items.len()));
        }
        self.bytes(1);
        Some(items)
    }

    /// Passes over the next value, and returns it still packed.
    #[inline]
    pub(crate) fn packed(&mut self) -> &'a [u8] {
        let start = self.0;
        match start[0] {
            TEXT | BYTES => _ = self.terminated(),
            LIST => _ = self.list(|reader, _| _ = reader.packed()),
            DOUBLE => _ = self.bytes(1 + size_of::<f64>()),
            NULL | FALSE | TRUE => _ = self.bytes(1),
            // The tag of an integer or a decimal is its length away from the nearer of the two bases.
            tag => _ = self.bytes(1 + usize::from(tag.abs_diff(INT).min(tag.abs_diff(DECIMAL)))),
        }
        &start[..start.len() - self.0.len()]
    }

    /// Passes over the next `count` values, and returns them still packed.
    #[inline]
    pub(crate) fn packed_values(&mut self, count: usize) -> &'a [u8] {
        let start = self.0;
        for _ in 0..count {
            self.packed();
        }
        &start[..start.len() - self.0.len()]
    }

    /// Passes over a value that is packed to sort in `order`, and returns it so.
    pub(crate) fn sort_key(&mut self, order: SortOrder) -> &'a [u8] {
        match self.0[0] {
            NULL_FIRST | NULL => self.bytes(1),
            _ if order.descending => {
                let plain: Vec<u8> = self.0.iter().map(|byte| !byte).collect();
                self.bytes(RowReader(&plain).packed().len())
            }
            _ => self.packed(),
        }
    }

    /// What has not been read.
    pub(crate) fn rest(&self) -> &'a [u8] {
        self.0
    }

    pub(crate) fn value(&mut self, data_type: &DataType) -> Value {
        let value = match data_type {
            DataType::Null => {
                self.packed();
                None
            }
            DataType::Boolean => self.boolean().map(Value::Boolean),
            stored_as_int!() => self.int().map(|n| Value::from_i64(n, data_type)),
            DataType::Double => self.double().map(Value::Double),
            DataType::Decimal { scale, .. } => self.decimal().map(|units| Decimal::new(units, *scale).into()),
            DataType::Interval => self.decimal().map(|packed| Interval::from_packed(packed).into()),
            DataType::Uuid => self.decimal().map(|packed| Value::Uuid((packed ^ UUID_SIGN).to_be_bytes())),
            stored_as_text!() => {
                self.terminated().map(|text| Value::from_text(utf8(text_bytes(text).collect()), data_type))
            }
            DataType::Bytes => self.terminated().map(|escaped| Value::Bytes(unescape(escaped))),
            DataType::Array(element) => self.list(|reader, _| reader.value(element)).map(Value::Array),
            DataType::Map(key, value) => {
                self.list(|reader, _| (reader.value(key), reader.value(value))).map(Value::Map)
            }
            DataType::Struct(fields) => {
                self.list(|reader, index| reader.value(&fields[index].data_type)).map(Value::Struct)
            }
        };
        value.unwrap_or_default()
    }
}

/// What follows a well-formed value of this type.
fn after_value<'a>(bytes: &'a [u8], data_type: &DataType) -> Option<&'a [u8]> {
    use DataType as T;
    let (&tag, mut rest) = bytes.split_first()?;
    let terminated = || memchr::memchr(END, rest).map(|len| (&rest[..len], &rest[len + 1..]));
    match (data_type, tag) {
        (_, NULL) | (T::Boolean, FALSE | TRUE) => Some(rest),
        (stored_as_int!(), _) if tag.abs_diff(INT) <= 8 => rest.get(tag.abs_diff(INT).into()..),
        (T::Decimal { .. } | T::Interval | T::Uuid, _) if tag.abs_diff(DECIMAL) <= 16 => {
            rest.get(tag.abs_diff(DECIMAL).into()..)
        }
        (T::Double, DOUBLE) => rest.get(8..),
        (stored_as_text!(), TEXT) => {
            let (text, rest) = terminated()?;
            String::from_utf8(text_bytes(text).collect()).ok()?;
            Some(rest)
        }
        (T::Bytes, BYTES) => Some(terminated()?.1),
        (T::Struct(fields), LIST) => {
            for field in fields.iter() {
                rest = after_value(rest, &field.data_type)?;
            }
            rest.strip_prefix(&[END])
        }
        (T::Array(first) | T::Map(first, _), LIST) => {
            while *rest.first()? != END {
                rest = after_value(rest, first)?;
                if let T::Map(_, value) = data_type {
                    rest = after_value(rest, value)?;
                }
            }
            rest.get(1..)
        }
        _ => None,
    }
}

/// The UTF-8 of a packed text.
#[inline]
fn text_bytes(packed: &[u8]) -> impl Iterator<Item = u8> {
    packed.iter().map(|byte| byte - 1)
}

fn utf8(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).expect("packed text was written from a str")
}

fn unescape(escaped: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(escaped.len());
    let mut is_escaped = false;
    for &byte in escaped {
        if is_escaped {
            bytes.push(byte - 1);
        } else if byte != ESCAPE {
            bytes.push(byte);
        }
        is_escaped = !is_escaped && byte == ESCAPE;
    }
    bytes
}

impl Row {
    #[inline]
    pub(crate) fn reader(&self) -> RowReader<'_> {
        RowReader(self.padded())
    }

    /// Whether it is just one value of each type. A reader takes that on trust, so bytes from a file are asked first.
    pub(crate) fn conforms_to(&self, types: &[DataType]) -> bool {
        types.iter().try_fold(self.bytes(), after_value).is_some_and(<[u8]>::is_empty)
    }

    /// The first values, one for each type.
    pub(crate) fn values<'a>(&self, types: impl IntoIterator<Item = &'a DataType>) -> Vec<Value> {
        self.reader().values(types)
    }
}

impl Batch {
    /// The first values of each row, one for each type.
    pub(crate) fn unpack<'a>(types: &[DataType], rows: impl IntoIterator<Item = &'a Row>) -> Self {
        Self::read(types, rows.into_iter().map(Row::reader).collect())
    }

    /// The same for rows that are held in any way.
    pub(crate) fn read(types: &[DataType], mut readers: Vec<RowReader<'_>>) -> Self {
        Self::new(types.iter().map(|data_type| unpack_column(data_type, &mut readers)).collect(), readers.len())
    }
}

fn unpack_column<'a>(data_type: &DataType, readers: &mut [RowReader<'a>]) -> Column {
    // Unlike `any`, a fold has no branch for each row.
    let has_nulls = readers.iter().fold(false, |any, reader| any | reader.is_null());
    let nulls = if has_nulls { readers.iter().map(RowReader::is_null).collect() } else { Vec::new() };
    let each = readers.iter_mut();
    let values = match data_type {
        DataType::Null => return Column::unread(each.map(RowReader::packed).count()),
        DataType::Boolean => Values::Boolean(each.map(|reader| reader.boolean().unwrap_or_default()).collect()),
        stored_as_int!() => Values::Int(each.map(|reader| reader.int().unwrap_or_default()).collect()),
        DataType::Double => Values::Double(each.map(|reader| reader.double().unwrap_or_default()).collect()),
        DataType::Decimal { .. } => Values::Decimal(each.map(|reader| reader.decimal().unwrap_or_default()).collect()),
        stored_as_text!() => {
            let piece = |reader: &mut RowReader<'a>| {
                let rest = &reader.rest()[1..];
                (rest, reader.terminated().map_or(0, <[u8]>::len))
            };
            let mut pieces = Pieces::of(&each.map(piece).collect::<Vec<_>>());
            for byte in &mut pieces.bytes {
                *byte -= 1;
            }
            Values::Text(pieces.into_texts())
        }
        DataType::Bytes
        | DataType::Interval
        | DataType::Uuid
        | DataType::Array(_)
        | DataType::Map(..)
        | DataType::Struct(_) => Values::Boxed(each.map(|reader| reader.value(data_type)).collect()),
    };
    Column::new(data_type.clone(), values, nulls)
}

/// A packed row without its first values.
pub(crate) fn after_values(row: &[u8], count: usize) -> &[u8] {
    &row[RowReader::new(row).packed_values(count).len()..]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Field;

    fn random_value(rng: &mut fastrand::Rng, data_type: &DataType) -> Value {
        let items = 0..rng.usize(..4);
        match data_type {
            _ if rng.u8(..8) == 0 => Value::Null,
            DataType::Boolean => rng.bool().into(),
            DataType::BigInt => (rng.i64(..) >> rng.u8(..64)).into(),
            DataType::Double => rng.choice([0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, -1.5, 1e-310]).into(),
            DataType::Decimal { scale, .. } => Decimal::new(rng.i128(..) >> rng.u8(..128), *scale).into(),
            DataType::Varchar => items.filter_map(|_| rng.choice(['\0', 'a', '\u{10ffff}'])).collect::<String>().into(),
            DataType::Bytes => Value::Bytes(items.filter_map(|_| rng.choice([0, 1, 2, 255])).collect()),
            DataType::Interval => Interval::new(rng.i32(-2..3), rng.i32(-40..40), rng.i64(..) >> rng.u8(1..64)).into(),
            DataType::Uuid => Value::Uuid((rng.u128(..) >> rng.u8(..3)).to_be_bytes()),
            DataType::Array(element) => Value::Array(items.map(|_| random_value(rng, element)).collect()),
            DataType::Map(key, value) => {
                Value::map(items.map(|_| (random_value(rng, key), random_value(rng, value))).collect())
            }
            DataType::Struct(fields) => {
                Value::Struct(fields.iter().map(|field| random_value(rng, &field.data_type)).collect())
            }
            _ => Value::Null,
        }
    }

    #[test]
    fn rows_read_back_and_sort_as_their_values() {
        let mut rng = fastrand::Rng::with_seed(1);
        let pair = [Field::new("a", DataType::Bytes), Field::new("b", DataType::array(DataType::BigInt))];
        let mut types = vec![
            DataType::Boolean,
            DataType::BigInt,
            DataType::Double,
            DataType::Decimal { precision: 38, scale: 2 },
            DataType::Varchar,
            DataType::Interval,
            DataType::Uuid,
            DataType::map(DataType::Varchar, DataType::Struct(pair.into())),
        ];
        for _ in 0..100 {
            rng.shuffle(&mut types);
            let types = &types[..rng.usize(1..4)];
            let mut values: Vec<Vec<Value>> =
                (0..60).map(|_| types.iter().map(|data_type| random_value(&mut rng, data_type)).collect()).collect();
            let mut rows = Batch::from_values(types, &values).pack();
            values.sort();
            rows.sort();
            let batch = Batch::unpack(types, &rows);
            for (index, (row, values)) in rows.iter().zip(&values).enumerate() {
                assert_eq!(&row.values(types), values);
                assert_eq!(&batch.row_values(index), values);
                assert_eq!(row.reader().packed_values(types.len()), row.bytes());
                assert!(row.conforms_to(types));
                assert!(!Row::from_bytes(&row.bytes()[..row.bytes().len() - 1]).conforms_to(types));
            }
        }
    }
}
