//! Rows to users' types.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use crate::value::{DataType, Decimal, Field, Value, find_name};
use crate::{Error, ErrorKind, Result};

impl de::Error for Error {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Error::new(ErrorKind::Type, message.to_string())
    }
}

pub(crate) fn from_row<T: DeserializeOwned>(values: Vec<Value>, columns: &[Field]) -> Result<T> {
    T::deserialize(Record::new(values, columns))
}

/// A row or a struct, read from the left.
struct Record<'a> {
    values: std::vec::IntoIter<Value>,
    fields: &'a [Field],
    /// The names in the user's struct, whose case may differ from the fields'.
    wanted: &'static [&'static str],
}

impl<'a> Record<'a> {
    fn new(values: Vec<Value>, fields: &'a [Field]) -> Self {
        Self { values: values.into_iter(), fields, wanted: &[] }
    }

    fn next_cell<T>(&mut self, read: impl FnOnce(Cell<'a>) -> Result<T>) -> Result<T> {
        let (Some(field), Some(value)) = (self.fields.split_off_first(), self.values.next()) else {
            return Err(de::Error::custom("the row has too few columns"));
        };
        read(Cell(value, &field.data_type)).map_err(|error| error.at(format!("column {}", field.name)))
    }

    fn only_cell<T>(mut self, read: impl FnOnce(Cell<'a>) -> Result<T>) -> Result<T> {
        match self.fields.len() {
            1 => self.next_cell(read),
            len => Err(de::Error::custom(format!("a row of {len} columns needs a struct, a tuple or a map"))),
        }
    }
}

impl<'de> de::SeqAccess<'de> for Record<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.fields.is_empty() {
            return Ok(None);
        }
        self.next_cell(|cell| seed.deserialize(cell)).map(Some)
    }
}

impl<'de> de::MapAccess<'de> for Record<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(Field { name, .. }) = self.fields.first() else { return Ok(None) };
        let key = match find_name(self.wanted.iter().copied(), name) {
            Some(index) => self.wanted[index],
            None => name,
        };
        seed.deserialize(key.into_deserializer()).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.next_cell(|cell| seed.deserialize(cell))
    }
}

macro_rules! forward_to_only_cell {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.only_cell(|cell| cell.$method(visitor))
        }
    )*};
}

impl<'de> Deserializer<'de> for Record<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        wanted: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if is_decimal(name, wanted) {
            return self.only_cell(|cell| cell.deserialize_struct(name, wanted, visitor));
        }
        visitor.visit_map(Self { wanted, ..self })
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.fields {
            [Field { data_type: DataType::Array(_) | DataType::Bytes, .. }] => {
                self.only_cell(|cell| cell.deserialize_seq(visitor))
            }
            _ => visitor.visit_seq(self),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        if len != self.fields.len() {
            return Err(de::Error::custom(format!("a tuple of {len} cannot hold {} columns", self.fields.len())));
        }
        visitor.visit_seq(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &'static str, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.only_cell(|cell| cell.deserialize_enum(name, variants, visitor))
    }

    forward_to_only_cell! {
        deserialize_bool deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 deserialize_u8
        deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 deserialize_f32 deserialize_f64
        deserialize_char deserialize_str deserialize_string deserialize_bytes deserialize_byte_buf deserialize_option
    }

    forward_to_deserialize_any!(unit unit_struct map identifier ignored_any);
}

/// Whether a struct is this crate's `Decimal`.
fn is_decimal(name: &str, fields: &[&str]) -> bool {
    name == "Decimal" && fields == ["units", "scale"]
}

/// One value with its type.
struct Cell<'a>(Value, &'a DataType);

impl Cell<'_> {
    fn integer<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let whole = match self.0 {
            Value::Decimal(decimal) => decimal.rescale(0).filter(|whole| *whole == decimal).map(|whole| whole.units()),
            ref value => value.as_i64().map(i128::from),
        };
        let Some(whole) = whole else { return self.deserialize_any(visitor) };
        match i64::try_from(whole) {
            Ok(narrow) => visitor.visit_i64(narrow),
            Err(_) => visitor.visit_i128(whole),
        }
    }

    fn float<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0.as_f64() {
            Some(x) => visitor.visit_f64(x),
            None => self.deserialize_any(visitor),
        }
    }
}

impl<'de> IntoDeserializer<'de, Error> for Cell<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! forward_numbers {
    ($reader:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.$reader(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match (self.0, self.1) {
            (Value::Null, _) => visitor.visit_none().map_err(|error: Error| error.with_hint("NULL needs an Option")),
            (Value::Boolean(truth), _) => visitor.visit_bool(truth),
            (Value::Int(n), _) => visitor.visit_i64(n),
            (Value::Double(x), _) => visitor.visit_f64(x),
            (Value::Text(text), _) => visitor.visit_string(text),
            (Value::Bytes(bytes), _) => visitor.visit_byte_buf(bytes),
            // The libraries of time want to be told the zone.
            (instant @ Value::Timestamp(_), _) => visitor.visit_string(format!("{instant}Z")),
            (Value::Array(items), DataType::Array(element)) => {
                SeqDeserializer::new(items.into_iter().map(|item| Cell(item, element))).deserialize_any(visitor)
            }
            (Value::Map(entries), DataType::Map(keys, values)) => {
                let entries = entries.into_iter().map(|(key, value)| (Cell(key, keys), Cell(value, values)));
                MapDeserializer::new(entries).deserialize_any(visitor)
            }
            (Value::Struct(values), DataType::Struct(fields)) => visitor.visit_map(Record::new(values, fields)),
            // A decimal is text here, since a double would lose digits.
            (value, _) => visitor.visit_string(value.to_string()),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self {
            Self(Value::Bytes(bytes), _) => SeqDeserializer::new(bytes.into_iter()).deserialize_any(visitor),
            Self(Value::Struct(values), DataType::Struct(fields)) => visitor.visit_seq(Record::new(values, fields)),
            other => other.deserialize_any(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &'static str, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        wanted: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self {
            Self(Value::Struct(values), DataType::Struct(fields)) => {
                visitor.visit_map(Record { wanted, ..Record::new(values, fields) })
            }
            Self(Value::Decimal(decimal), _) if is_decimal(name, wanted) => {
                let parts = [Decimal::new(decimal.units(), 0).into(), Value::Int(decimal.scale().into())];
                SeqDeserializer::new(parts.into_iter().map(|part| Cell(part, self.1))).deserialize_any(visitor)
            }
            other => other.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self {
            Self(Value::Text(variant), _) => visitor.visit_enum(variant.into_deserializer()),
            other => other.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    forward_numbers!(integer: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128);
    forward_numbers!(integer: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);
    forward_numbers!(float: deserialize_f32 deserialize_f64);
    forward_to_deserialize_any!(bool char str string bytes byte_buf unit unit_struct map identifier);
}
