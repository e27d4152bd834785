//! PostgreSQL's binary format: arrays and nested values, around the scalars of [`crate::value::postgres`].

use bytes::{Buf, BufMut};

use super::text::from_text;
use crate::server::failure::{Answer, Failure, state};
use crate::value::postgres::{JSON, JSONB, OID, Oid, UNKNOWN, is_json, oid_of, scalar_of, type_of};
use crate::value::postgres::{JSONB_VERSION, read_binary, write_binary};
use crate::value::{Notation, Spelling, write_text};
use crate::{DataType, Value};

/// The length that stands for NULL.
const NULL_LENGTH: i32 = -1;

/// Writes a value after its length. Rows frame their values so in both formats, and binary arrays their items.
pub(super) fn put_field(out: &mut Vec<u8>, value: &Value, write: impl FnOnce(&mut Vec<u8>)) {
    let length_at = out.len();
    out.put_i32(NULL_LENGTH);
    if value.is_null() {
        return;
    }
    let start = out.len();
    write(out);
    let length = (out.len() - start) as i32;
    out[length_at..start].copy_from_slice(&length.to_be_bytes());
}

pub(super) fn write(value: &Value, data_type: &DataType, out: &mut Vec<u8>) {
    if is_json(data_type) {
        out.put_u8(JSONB_VERSION);
        write_text(value, data_type, Notation::Postgres, out);
    } else if let (Value::Array(items), Some(element)) = (value, data_type.scalar_element()) {
        write_array(items, oid_of(element), out, |item, out| write(item, element, out));
    } else {
        // A time that is out of range goes as infinity, since a row that has begun cannot be refused.
        write_binary(value, data_type, out);
    }
}

pub(super) fn write_oids(value: &Value, out: &mut Vec<u8>) {
    let Value::Array(items) = value else { return };
    write_array(items, OID, out, |item, out| out.put_u32(item.as_i64().unwrap_or_default() as Oid));
}

fn write_array(items: &[Value], element: Oid, out: &mut Vec<u8>, write_item: impl Fn(&Value, &mut Vec<u8>)) {
    let dimensions = if items.is_empty() { 0 } else { 1 };
    let has_nulls = items.iter().any(Value::is_null);
    out.put_i32(dimensions);
    out.put_i32(has_nulls.into());
    out.put_u32(element);
    if dimensions > 0 {
        let first_index = 1;
        out.put_i32(items.len() as i32);
        out.put_i32(first_index);
    }
    for item in items {
        put_field(out, item, |out| write_item(item, out));
    }
}

/// Reads a value of the type `oid`. Text and JSON are parsed as `wanted`.
pub(in crate::server) fn read(bytes: &[u8], oid: Oid, wanted: &DataType, spelling: &Spelling) -> Answer<Value> {
    let value = match type_of(oid) {
        // Its first byte is the version.
        _ if oid == JSONB => return from_text(bytes.get(1..).unwrap_or_default(), wanted, spelling),
        _ if oid == JSON || oid == UNKNOWN => return from_text(bytes, wanted, spelling),
        _ if oid == OID => bytes.try_into().ok().map(|bytes| u32::from_be_bytes(bytes).into()),
        Some(DataType::Varchar) => return from_text(bytes, wanted, spelling),
        Some(DataType::Array(element)) => read_array(bytes, wanted.scalar_element().unwrap_or(&element), spelling),
        Some(data_type) => read_binary(bytes, &data_type),
        None => None,
    };
    value.ok_or_else(|| {
        let name = scalar_of(oid)
            .map_or(oid.to_string(), |(known, is_array)| format!("{}{}", known.name, if is_array { "[]" } else { "" }));
        Failure::new(state::INVALID_BINARY_REPRESENTATION, format!("cannot read this binary value of type {name}"))
    })
}

fn read_array(mut bytes: &[u8], wanted: &DataType, spelling: &Spelling) -> Option<Value> {
    let dimensions = bytes.try_get_i32().ok()?;
    let _has_nulls = bytes.try_get_i32().ok()?;
    let oid = bytes.try_get_u32().ok()?;
    // Arrays of arrays would let a message nest without end.
    if !matches!(dimensions, 0 | 1) || matches!(type_of(oid), Some(DataType::Array(_))) {
        return None;
    }
    let mut items = Vec::new();
    if dimensions > 0 {
        let len = bytes.try_get_i32().ok()?;
        let _first_index = bytes.try_get_i32().ok()?;
        for _ in 0..len {
            items.push(match usize::try_from(bytes.try_get_i32().ok()?) {
                Ok(length) => read(bytes.split_off(..length)?, oid, wanted, spelling).ok()?,
                Err(_) => Value::Null,
            });
        }
    }
    Some(Value::Array(items))
}
