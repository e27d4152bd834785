//! From Arrow arrays to columns.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type, Time32MillisecondType,
    Time64MicrosecondType, Time64NanosecondType, TimestampMicrosecondType, TimestampMillisecondType,
    TimestampNanosecondType, UInt32Type, UInt64Type,
};
use arrow_array::{Array, ArrowPrimitiveType, GenericStringArray, OffsetSizeTrait, StructArray};
use arrow_schema::{DataType as ArrowType, Field as ArrowField, TimeUnit};
use uuid::Uuid;

use super::UUID_METADATA;
use crate::value::{Column, DataType, Decimal, Field, Texts, Value, Values};

const MICROS_PER_MILLI: i64 = 1_000;
const NANOS_PER_MILLI: i64 = 1_000_000;

/// An array as a column of `data_type`, which must be able to hold its values as they are.
///
/// The caller gives the type because a file may say more than Arrow does: that bytes are text or a decimal, or that a
/// field has another name.
pub(crate) fn from_array(array: &dyn Array, field: &ArrowField, data_type: &DataType) -> Result<Column, String> {
    let nulls: Vec<bool> = match array.nulls() {
        Some(validity) if validity.null_count() > 0 => validity.iter().map(|is_valid| !is_valid).collect(),
        _ => Vec::new(),
    };
    let mut values = match data_type {
        DataType::Array(_) | DataType::Map(..) | DataType::Struct(_) => Values::Boxed(cells(array, field, data_type)?),
        _ => flat_values(array, field, data_type)?,
    };
    clear_null_slots(&mut values, &nulls);
    if let Values::Decimal(units) = &values
        && !units.iter().all(|&units| Decimal::new(units, 0).fits(Decimal::MAX_PRECISION))
    {
        return Err(too_many_digits());
    }
    Ok(Column::new(data_type.clone(), values, nulls))
}

fn flat_values(array: &dyn Array, field: &ArrowField, data_type: &DataType) -> Result<Values, String> {
    use TimeUnit::{Microsecond, Millisecond, Nanosecond};
    Ok(match array.data_type() {
        ArrowType::Boolean => Values::Boolean(array.as_boolean().values().iter().collect()),
        ArrowType::Int32 => Values::Int(widened::<Int32Type, _>(array)),
        ArrowType::UInt32 => Values::Int(widened::<UInt32Type, _>(array)),
        ArrowType::Int64 => Values::Int(widened::<Int64Type, _>(array)),
        ArrowType::UInt64 => Values::Decimal(widened::<UInt64Type, _>(array)),
        ArrowType::Float32 => Values::Double(widened::<Float32Type, _>(array)),
        ArrowType::Float64 => Values::Double(widened::<Float64Type, _>(array)),
        ArrowType::Decimal128(..) => Values::Decimal(widened::<Decimal128Type, _>(array)),
        ArrowType::Date32 => Values::Int(widened::<Date32Type, _>(array)),
        ArrowType::Time32(Millisecond) => Values::Int(widened::<Time32MillisecondType, _>(array)),
        ArrowType::Time64(Microsecond) => millis::<Time64MicrosecondType, MICROS_PER_MILLI>(array),
        ArrowType::Time64(Nanosecond) => millis::<Time64NanosecondType, NANOS_PER_MILLI>(array),
        ArrowType::Timestamp(Millisecond, _) => Values::Int(widened::<TimestampMillisecondType, _>(array)),
        ArrowType::Timestamp(Microsecond, _) => millis::<TimestampMicrosecondType, MICROS_PER_MILLI>(array),
        ArrowType::Timestamp(Nanosecond, _) => millis::<TimestampNanosecondType, NANOS_PER_MILLI>(array),
        ArrowType::Utf8 => Values::Text(texts(array.as_string::<i32>())?),
        ArrowType::LargeUtf8 => Values::Text(texts(array.as_string::<i64>())?),
        ArrowType::Dictionary(..) => Values::Text(dictionary_texts(array).ok_or_else(|| unsupported(array))?),
        ArrowType::Binary => binaries(array.as_binary::<i32>().iter(), data_type)?,
        ArrowType::LargeBinary => binaries(array.as_binary::<i64>().iter(), data_type)?,
        ArrowType::FixedSizeBinary(_) if is_uuid(field) => Values::Text(uuids(array)?),
        ArrowType::FixedSizeBinary(_) => binaries(array.as_fixed_size_binary().iter(), data_type)?,
        _ => return Err(unsupported(array)),
    })
}

fn widened<T: ArrowPrimitiveType, Wide: From<T::Native>>(array: &dyn Array) -> Vec<Wide> {
    array.as_primitive::<T>().values().iter().map(|&value| Wide::from(value)).collect()
}

/// The divisor is a constant, which makes the division far cheaper.
fn millis<T: ArrowPrimitiveType<Native = i64>, const PER_MILLI: i64>(array: &dyn Array) -> Values {
    Values::Int(array.as_primitive::<T>().values().iter().map(|count| count.div_euclid(PER_MILLI)).collect())
}

/// Arrow lays strings end to end too, so they are copied in one piece.
fn texts<Offset: OffsetSizeTrait>(array: &GenericStringArray<Offset>) -> Result<Texts, String> {
    let offsets = array.value_offsets();
    let start = offsets[0].as_usize();
    let end = offsets[array.len()].as_usize();
    let ends = offsets[1..].iter().map(|end| end.as_usize() - start).collect();
    Ok(Texts::from_parts(utf8(&array.value_data()[start..end])?.to_owned(), ends))
}

fn dictionary_texts(array: &dyn Array) -> Option<Texts> {
    let dictionary = array.as_dictionary_opt::<Int32Type>()?.downcast_dict::<GenericStringArray<i32>>()?;
    Some(dictionary.into_iter().map(Option::unwrap_or_default).collect())
}

fn is_uuid(field: &ArrowField) -> bool {
    let (key, mark) = UUID_METADATA;
    field.metadata().get(key).is_some_and(|value| value == mark)
}

fn uuids(array: &dyn Array) -> Result<Texts, String> {
    let mut texts = Texts::default();
    for bytes in array.as_fixed_size_binary() {
        match bytes.map(Uuid::from_slice) {
            Some(Ok(uuid)) => texts.push(uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer())),
            Some(Err(_)) => return Err("a UUID is not 16 bytes long".to_owned()),
            None => texts.push(""),
        }
    }
    Ok(texts)
}

/// Strings of bytes, as the decimals, text or bytes that `data_type` says they are.
fn binaries<'a>(cells: impl Iterator<Item = Option<&'a [u8]>>, data_type: &DataType) -> Result<Values, String> {
    let cells = cells.map(Option::unwrap_or_default);
    Ok(match data_type {
        DataType::Decimal { .. } => Values::Decimal(cells.map(big_endian_units).collect::<Result<_, _>>()?),
        DataType::Varchar => Values::Text(cells.map(utf8).collect::<Result<_, _>>()?),
        _ => Values::Boxed(cells.map(|bytes| Value::Bytes(bytes.to_vec())).collect()),
    })
}

fn utf8(bytes: &[u8]) -> Result<&str, String> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| "a column of text is not UTF-8".to_owned())
}

/// A number in two's complement, of any length.
fn big_endian_units(bytes: &[u8]) -> Result<i128, String> {
    let is_negative = bytes.first().is_some_and(|&first| first >= 0x80);
    let mut units: i128 = if is_negative { -1 } else { 0 };
    for &byte in bytes {
        units = units.checked_mul(256).ok_or_else(too_many_digits)? + i128::from(byte);
    }
    Ok(units)
}

/// Arrow leaves anything in the slot of a NULL, but the readers of files expect zero and false there.
fn clear_null_slots(values: &mut Values, nulls: &[bool]) {
    fn clear<T: Default>(values: &mut [T], nulls: &[bool]) {
        for (value, &is_null) in values.iter_mut().zip(nulls) {
            if is_null {
                *value = T::default();
            }
        }
    }
    match values {
        Values::Boolean(values) => clear(values, nulls),
        Values::Int(values) => clear(values, nulls),
        Values::Double(values) => clear(values, nulls),
        Values::Decimal(values) => clear(values, nulls),
        Values::Boxed(values) => clear(values, nulls),
        Values::Null(_) | Values::Text(_) => {}
    }
}

/// Each cell of an array of any type, as a value.
fn cells(array: &dyn Array, field: &ArrowField, data_type: &DataType) -> Result<Vec<Value>, String> {
    let mut values = match (array.data_type(), data_type) {
        (ArrowType::List(item_field), DataType::Array(item_type)) => {
            let lists = array.as_list::<i32>();
            let items = cells(lists.values(), item_field, item_type)?;
            split(items, lists.value_offsets(), Value::Array)
        }
        (ArrowType::Map(..), DataType::Map(key_type, value_type)) => {
            let maps = array.as_map();
            let fields = maps.entries().fields();
            let keys = cells(maps.keys(), &fields[0], key_type)?;
            let values = cells(maps.values(), &fields[1], value_type)?;
            split(keys.into_iter().zip(values).collect(), maps.value_offsets(), Value::map)
        }
        (ArrowType::Struct(_), DataType::Struct(fields)) => structs(array.as_struct(), fields)?,
        (_, DataType::Array(_) | DataType::Map(..) | DataType::Struct(_)) => return Err(unsupported(array)),
        _ => {
            let column = from_array(array, field, data_type)?;
            return Ok((0..column.len()).map(|row| column.get(row)).collect());
        }
    };
    for (row, value) in values.iter_mut().enumerate() {
        if array.is_null(row) {
            *value = Value::Null;
        }
    }
    Ok(values)
}

/// Makes a value of the items between each offset and the next.
fn split<T: Default>(mut items: Vec<T>, offsets: &[i32], collection: fn(Vec<T>) -> Value) -> Vec<Value> {
    let mut values = Vec::with_capacity(offsets.len());
    for bounds in offsets.windows(2) {
        let own_items = &mut items[bounds[0] as usize..bounds[1] as usize];
        values.push(collection(own_items.iter_mut().map(std::mem::take).collect()));
    }
    values
}

fn structs(array: &StructArray, fields: &[Field]) -> Result<Vec<Value>, String> {
    let mut rows: Vec<Vec<Value>> = (0..array.len()).map(|_| Vec::with_capacity(fields.len())).collect();
    for ((child, child_field), field) in array.columns().iter().zip(array.fields()).zip(fields) {
        for (row, value) in rows.iter_mut().zip(cells(child, child_field, &field.data_type)?) {
            row.push(value);
        }
    }
    Ok(rows.into_iter().map(Value::Struct).collect())
}

fn too_many_digits() -> String {
    format!("a decimal has more than {} digits", Decimal::MAX_PRECISION)
}

fn unsupported(array: &dyn Array) -> String {
    format!("a column has the unsupported type {}", array.data_type())
}
