//! Users' types to untyped values: a sequence becomes an array, and a struct a map from its fields' names.

use serde::ser::{self, Impossible, Serialize};
use std::any::type_name;

use crate::value::{DataType, Decimal, Notation, Spelling, UNTYPED, Value, to_json};
use crate::{Error, ErrorKind, Result};

impl ser::Error for Error {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Error::new(ErrorKind::Type, message.to_string())
    }
}

/// A map in the result keeps the order that its entries came in.
pub(crate) fn to_untyped<T: Serialize + ?Sized>(source: &T) -> Result<Value> {
    source.serialize(Serializer)
}

/// An item or a field. A string inside a `serde_json::Value` is marked as JSON, since a `JSON` column would otherwise
/// take it for the text of a document. Only the name of its type tells the two apart.
fn to_part<T: Serialize + ?Sized>(source: &T) -> Result<Value> {
    Ok(match to_untyped(source)? {
        text @ Value::Text(_) if type_name::<T>().contains(type_name::<serde_json::Value>()) => {
            Value::Json(to_json(&text, UNTYPED, Notation::File))
        }
        other => other,
    })
}

struct Serializer;

macro_rules! serialize_into {
    ($($method:ident: $source:ty => $through:ty),*) => {$(
        fn $method(self, source: $source) -> Result<Value> {
            Ok(<$through>::from(source).into())
        }
    )*};
}

impl ser::Serializer for Serializer {
    type Ok = Value;
    type Error = Error;
    type SerializeSeq = Items;
    type SerializeTuple = Items;
    type SerializeTupleStruct = Items;
    type SerializeTupleVariant = Impossible<Value, Error>;
    type SerializeMap = Entries;
    type SerializeStruct = Entries;
    type SerializeStructVariant = Impossible<Value, Error>;

    serialize_into!(serialize_bool: bool => bool, serialize_f32: f32 => f64, serialize_f64: f64 => f64);
    serialize_into!(serialize_i8: i8 => i64, serialize_i16: i16 => i64, serialize_i32: i32 => i64);
    serialize_into!(serialize_u8: u8 => i64, serialize_u16: u16 => i64, serialize_u32: u32 => i64);
    serialize_into!(serialize_i64: i64 => i64, serialize_char: char => String, serialize_str: &str => String);
    serialize_into!(serialize_bytes: &[u8] => Vec<u8>);

    fn serialize_u64(self, n: u64) -> Result<Value> {
        self.serialize_i128(n.into())
    }

    fn serialize_u128(self, n: u128) -> Result<Value> {
        let signed = n.try_into().map_err(|_| Error::new(ErrorKind::Type, format!("{n} is too large")))?;
        self.serialize_i128(signed)
    }

    fn serialize_i128(self, n: i128) -> Result<Value> {
        Ok(match i64::try_from(n) {
            Ok(narrow) => Value::Int(narrow),
            Err(_) => Value::Decimal(Decimal::new(n, 0)),
        })
    }

    fn serialize_none(self) -> Result<Value> {
        Ok(Value::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, inner: &T) -> Result<Value> {
        to_untyped(inner)
    }

    fn serialize_unit(self) -> Result<Value> {
        Ok(Value::Null)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<Value> {
        Ok(Value::Null)
    }

    fn serialize_unit_variant(self, name: &'static str, _: u32, variant: &'static str) -> Result<Value> {
        Ok(if (name, variant) == ("Value", "Null") { Value::Null } else { variant.into() })
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, inner: &T) -> Result<Value> {
        to_untyped(inner)
    }

    /// Only [`Value`] has a place in a column among enums that carry data.
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        inner: &T,
    ) -> Result<Value> {
        let fitted =
            |inner, to| Spelling::default().fit(inner, UNTYPED, to).map_err(|_| variant_with_data(name, variant));
        Ok(match (name, variant, to_untyped(inner)?) {
            ("Value", "Date", Value::Int(days)) => Value::Date(days),
            ("Value", "Time", Value::Int(micros)) => Value::Time(micros),
            ("Value", "Timestamp", Value::Int(micros)) => Value::Timestamp(micros),
            ("Value", "TimestampTz", Value::Int(micros)) => Value::TimestampTz(micros),
            ("Value", "Interval", parts) => fitted(parts, &DataType::Interval)?,
            ("Value", "Uuid", bytes) => fitted(fitted(bytes, &DataType::Bytes)?, &DataType::Uuid)?,
            ("Value", "Json", Value::Text(text)) => Value::Json(text),
            ("Value", "Map", Value::Array(pairs)) => Value::Map(pairs.into_iter().filter_map(into_pair).collect()),
            ("Value", _, inner) => inner,
            _ => return Err(variant_with_data(name, variant)),
        })
    }

    fn serialize_seq(self, len: Option<usize>) -> Result<Items> {
        Ok(Items(Vec::with_capacity(len.unwrap_or(0))))
    }

    fn serialize_tuple(self, len: usize) -> Result<Items> {
        self.serialize_seq(Some(len))
    }

    fn serialize_tuple_struct(self, _: &'static str, len: usize) -> Result<Items> {
        self.serialize_seq(Some(len))
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Entries> {
        self.serialize_struct("", len.unwrap_or(0))
    }

    fn serialize_struct(self, name: &'static str, len: usize) -> Result<Entries> {
        Ok(Entries { name, entries: Vec::with_capacity(len) })
    }

    fn serialize_tuple_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self::SerializeTupleVariant> {
        Err(variant_with_data(name, variant))
    }

    fn serialize_struct_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self::SerializeStructVariant> {
        Err(variant_with_data(name, variant))
    }
}

fn into_pair(entry: Value) -> Option<(Value, Value)> {
    let Value::Array(parts) = entry else { return None };
    <[Value; 2]>::try_from(parts).ok().map(Into::into)
}

fn variant_with_data(name: &str, variant: &str) -> Error {
    Error::new(ErrorKind::Type, format!("{name}::{variant} carries data, and no SQL type holds that"))
        .with_hint("mark the enum #[serde(untagged)] or #[serde(tag = \"…\")]")
}

struct Items(Vec<Value>);

macro_rules! collect_items {
    ($($collection:ident::$method:ident),*) => {$(
        impl ser::$collection for Items {
            type Ok = Value;
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<()> {
                self.0.push(to_part(item)?);
                Ok(())
            }

            fn end(self) -> Result<Value> {
                Ok(Value::Array(self.0))
            }
        }
    )*};
}

collect_items!(
    SerializeSeq::serialize_element,
    SerializeTuple::serialize_element,
    SerializeTupleStruct::serialize_field
);

struct Entries {
    name: &'static str,
    entries: Vec<(Value, Value)>,
}

impl Entries {
    /// The number, if this struct is a [`Decimal`].
    fn as_decimal(&self) -> Option<Decimal> {
        let [(first_name, units), (_, Value::Int(scale))] = &self.entries[..] else { return None };
        if self.name != "Decimal" || first_name.as_str() != Some("units") {
            return None;
        }
        let units = match units {
            Value::Decimal(wide) => wide.units(),
            narrow => narrow.as_i64()?.into(),
        };
        Some(Decimal::new(units, u8::try_from(*scale).ok()?))
    }
}

impl ser::SerializeMap for Entries {
    type Ok = Value;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.entries.push((to_untyped(key)?, Value::Null));
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        if let Some(entry) = self.entries.last_mut() {
            entry.1 = to_part(value)?;
        }
        Ok(())
    }

    fn end(self) -> Result<Value> {
        Ok(Value::Map(self.entries))
    }
}

impl ser::SerializeStruct for Entries {
    type Ok = Value;
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
        self.entries.push((name.into(), to_part(value)?));
        Ok(())
    }

    fn end(self) -> Result<Value> {
        Ok(self.as_decimal().map_or(Value::Map(self.entries), Value::Decimal))
    }
}
