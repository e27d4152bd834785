//! Rows to users' types.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::form::{self, Form, Rejection, plain_number};
use crate::value::{DataType, Decimal, Field, UNTYPED, Value, find_name};
use crate::{Error, ErrorKind, Result};

impl de::Error for Error {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Error::new(ErrorKind::Type, message.to_string())
    }
}

/// Reads the rows of one result. It remembers the forms that the user's type has taken.
pub(crate) struct RowDeserializer<'a> {
    columns: &'a [Field],
    types: Vec<&'a DataType>,
    forms: Vec<Form>,
}

impl<'a> RowDeserializer<'a> {
    pub(crate) fn new(columns: &'a [Field]) -> Self {
        let types = columns.iter().map(|column| &column.data_type).collect();
        Self { columns, types, forms: vec![Form::USUAL; columns.len()] }
    }

    /// `values` gives the row, and may be asked for it again.
    pub(crate) fn read<T: DeserializeOwned>(&mut self, values: impl Fn() -> Vec<Value>) -> Result<T> {
        let columns = self.columns;
        let attempt = |forms: &[Form]| {
            let failed = std::cell::Cell::new(None);
            let record =
                Record { forms: Forms::OfColumns(forms, &failed), ..Record::new(values(), columns, Form::USUAL) };
            T::deserialize(record).map_err(|error| Rejection { error, column: failed.get() })
        };
        attempt(&self.forms).or_else(|_| {
            form::search(&mut self.forms, &self.types, &mut |forms| attempt(forms).map(drop))?;
            attempt(&self.forms).map_err(|rejection| rejection.error)
        })
    }
}

/// A row or a struct, read from the left.
struct Record<'a> {
    values: std::vec::IntoIter<Value>,
    fields: &'a [Field],
    /// The names in the user's struct, whose case may differ from the fields'.
    wanted: &'static [&'static str],
    forms: Forms<'a>,
}

#[derive(Clone, Copy)]
enum Forms<'a> {
    /// Those of a row, and a place for the number of a column that fails.
    OfColumns(&'a [Form], &'a std::cell::Cell<Option<usize>>),
    /// All the fields of a struct have the form of its column.
    Shared(Form),
}

impl<'a> Record<'a> {
    fn new(values: Vec<Value>, fields: &'a [Field], form: Form) -> Self {
        Self { values: values.into_iter(), fields, wanted: &[], forms: Forms::Shared(form) }
    }

    fn next_cell<T>(&mut self, read: impl FnOnce(Cell<'a>) -> Result<T>) -> Result<T> {
        let (Some(field), Some(value)) = (self.fields.split_off_first(), self.values.next()) else {
            return Err(de::Error::custom("the row has too few columns"));
        };
        let outcome = match self.forms {
            Forms::Shared(form) => read(Cell(value, &field.data_type, form)),
            Forms::OfColumns(forms, failed) => {
                let column = forms.len() - self.fields.len() - 1;
                read(Cell(value, &field.data_type, forms[column])).inspect_err(|_| failed.set(Some(column)))
            }
        };
        outcome.map_err(|error| error.at(format!("column {}", field.name)))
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
        if is_decimal(name, wanted) || matches!((name, self.fields), ("SystemTime" | "Duration" | "Interval", [_])) {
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
        if len > 1
            && matches!(self.fields, [only] if only.data_type.is_temporal() || only.data_type == DataType::Interval)
        {
            return self.only_cell(|cell| cell.deserialize_tuple(len, visitor));
        }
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

/// One value, with its type and the form to give it in.
struct Cell<'a>(Value, &'a DataType, Form);

impl Cell<'_> {
    fn integer<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match plain_number(&self.0).as_ref().unwrap_or(&self.0) {
            Value::Int(n) => visitor.visit_i64(*n),
            Value::Double(x) if matches!(self.0, Value::Double(_)) && x.fract() == 0.0 => {
                visit_whole(*x as i128, visitor)
            }
            Value::Decimal(whole) => visit_whole(whole.units(), visitor),
            _ => self.deserialize_any(visitor),
        }
    }

    /// A document is its own text here, and anywhere else what it holds.
    fn text<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Json(text) => visitor.visit_string(text),
            _ => self.deserialize_any(visitor),
        }
    }

    fn float<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0.as_f64() {
            Some(x) => visitor.visit_f64(x),
            None => self.deserialize_any(visitor),
        }
    }
}

fn visit_whole<'de, V: Visitor<'de>>(n: i128, visitor: V) -> Result<V::Value> {
    match (i64::try_from(n), u64::try_from(n)) {
        (Ok(signed), _) => visitor.visit_i64(signed),
        (_, Ok(unsigned)) => visitor.visit_u64(unsigned),
        _ => visitor.visit_i128(n),
    }
}

fn parse_document(text: &str) -> Result<serde_json::Value> {
    serde_json::from_str(text).map_err(de::Error::custom)
}

impl<'de> IntoDeserializer<'de, Error> for Cell<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! forward_to {
    ($reader:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.$reader(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let Self(value, data_type, form) = self;
        match (form.of(&value).unwrap_or(value), data_type) {
            (Value::Null, _) => visitor.visit_none().map_err(|error: Error| error.with_hint("NULL needs an Option")),
            (Value::Boolean(truth), _) => visitor.visit_bool(truth),
            (Value::Int(n), _) => visitor.visit_i64(n),
            (Value::Double(x), _) => visitor.visit_f64(x),
            (Value::Decimal(whole), _) if form == Form::Plain => visit_whole(whole.units(), visitor),
            (Value::Text(text), _) => visitor.visit_string(text),
            (Value::Bytes(bytes), _) => visitor.visit_byte_buf(bytes),
            (Value::Json(text), _) => parse_document(&text)?.deserialize_any(visitor).map_err(de::Error::custom),
            (Value::Array(items), _) => {
                let items = items.into_iter().map(|item| Cell(item, data_type.element(), form));
                SeqDeserializer::new(items).deserialize_any(visitor)
            }
            (Value::Map(entries), _) => {
                let (keys, values) = data_type.entry();
                let entries =
                    entries.into_iter().map(|(key, value)| (Cell(key, keys, form), Cell(value, values, form)));
                MapDeserializer::new(entries).deserialize_any(visitor)
            }
            (Value::Struct(values), DataType::Struct(fields)) => visitor.visit_map(Record::new(values, fields, form)),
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
            Self(Value::Bytes(bytes), ..) => SeqDeserializer::new(bytes.into_iter()).deserialize_any(visitor),
            Self(Value::Struct(values), DataType::Struct(fields), form) => {
                visitor.visit_seq(Record::new(values, fields, form))
            }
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
            Self(Value::Struct(values), DataType::Struct(fields), form) => {
                visitor.visit_map(Record { wanted, ..Record::new(values, fields, form) })
            }
            Self(Value::Decimal(decimal), ..) if is_decimal(name, wanted) => {
                let parts = [Decimal::new(decimal.units(), 0).into(), Value::Int(decimal.scale().into())];
                SeqDeserializer::new(parts.into_iter().map(|part| Cell(part, UNTYPED, Form::Plain)))
                    .deserialize_any(visitor)
            }
            other => other.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self {
            Self(Value::Text(variant), ..) => visitor.visit_enum(variant.into_deserializer()),
            Self(Value::Json(text), ..) => {
                parse_document(&text)?.deserialize_enum(name, variants, visitor).map_err(de::Error::custom)
            }
            other => other.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    forward_to!(integer: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128);
    forward_to!(integer: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);
    forward_to!(float: deserialize_f32 deserialize_f64);
    forward_to!(text: deserialize_str deserialize_string);
    forward_to_deserialize_any!(bool char bytes byte_buf unit unit_struct map identifier);
}
