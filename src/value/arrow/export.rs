//! From columns to Arrow arrays.

use std::sync::Arc;

use arrow_array::types::{
    Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type, Time64MicrosecondType, TimestampMicrosecondType,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, FixedSizeBinaryArray, GenericListArray,
    GenericStringArray, IntervalMonthDayNanoArray, LargeBinaryArray, LargeStringArray, MapArray, OffsetSizeTrait,
    PrimitiveArray, RecordBatch, RecordBatchOptions, StructArray, new_null_array,
};
use arrow_buffer::{IntervalMonthDayNano, NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType as ArrowType, FieldRef, Fields, SchemaRef};

use super::types::UUID_BYTES;
use crate::value::time::{INFINITY, NANOS_PER_MICRO, narrow_date, to_millis};
use crate::value::{Batch, Column, DataType, Field, Notation, Texts, Value, Values, to_text};

/// What becomes of the keys of a map.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MapKeys {
    /// They keep their type, and a NULL is an error.
    Typed,
    /// They are written as text, in which NULL is empty.
    #[cfg_attr(not(feature = "avro"), expect(dead_code))]
    Text,
}

/// A batch of `fields` in a schema that [`arrow_fields`](super::arrow_fields) made. The schema may have other names, `VARCHAR` for a UUID,
/// and `BIGINT` for a time, which then counts milliseconds. With [`MapKeys::Text`] it must have `VARCHAR` for each map's keys.
pub(crate) fn to_record_batch(
    batch: &Batch,
    fields: &[Field],
    schema: &SchemaRef,
    keys: MapKeys,
) -> Result<RecordBatch, String> {
    let mut arrays = Vec::with_capacity(fields.len());
    for ((column, field), arrow_field) in batch.columns().iter().zip(fields).zip(schema.fields()) {
        arrays.push(to_array(column, &field.data_type, arrow_field.data_type(), keys)?);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.len()));
    RecordBatch::try_new_with_options(Arc::clone(schema), arrays, &options).map_err(reason)
}

fn to_array(column: &Column, data_type: &DataType, to: &ArrowType, keys: MapKeys) -> Result<ArrayRef, String> {
    let validity = match column.nulls() {
        [] => None,
        nulls => Some(nulls.iter().map(|is_null| !is_null).collect()),
    };
    Ok(match (column.values(), to) {
        (Values::Null(len), _) => new_null_array(to, *len),
        (Values::Boolean(values), _) => Arc::new(BooleanArray::new(values.as_slice().into(), validity)),
        (Values::Int(values), ArrowType::Int32) => {
            primitive::<Int32Type>(narrowed(values, column, |n| n.try_into().ok())?, validity, to)
        }
        (Values::Int(values), ArrowType::Date32) => {
            primitive::<Date32Type>(narrowed(values, column, narrow_date)?, validity, to)
        }
        (Values::Int(values), ArrowType::Time64(_)) => primitive::<Time64MicrosecondType>(values.clone(), validity, to),
        (Values::Int(values), ArrowType::Timestamp(..)) => {
            // DuckDB's minus infinity is the negative of its infinity.
            let micros = values.iter().map(|&micros| micros.max(-INFINITY)).collect();
            primitive::<TimestampMicrosecondType>(micros, validity, to)
        }
        (Values::Int(values), ArrowType::Int64) if data_type.has_clock() => {
            primitive::<Int64Type>(values.iter().map(|&micros| to_millis(micros)).collect(), validity, to)
        }
        (Values::Int(values), ArrowType::Int64) => primitive::<Int64Type>(values.clone(), validity, to),
        (Values::Double(values), ArrowType::Float64) => primitive::<Float64Type>(values.clone(), validity, to),
        (Values::Decimal(units), ArrowType::Decimal128(..)) => primitive::<Decimal128Type>(units.clone(), validity, to),
        (Values::Text(texts), ArrowType::Utf8) => strings::<i32>(texts, validity)?,
        (Values::Text(texts), _) => strings::<i64>(texts, validity)?,
        (Values::Boxed(values), _) => boxed(values, validity, data_type, to, keys)?,
        _ => return Err(mismatch(column.data_type(), to)),
    })
}

fn primitive<T: ArrowPrimitiveType>(values: Vec<T::Native>, validity: Option<NullBuffer>, to: &ArrowType) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(values.into(), validity).with_data_type(to.clone()))
}

/// Both lay their strings end to end, so they are copied in one piece.
fn strings<Offset: OffsetSizeTrait>(texts: &Texts, validity: Option<NullBuffer>) -> Result<ArrayRef, String> {
    let (bytes, ends) = texts.parts();
    let offsets = std::iter::once(&0).chain(ends).map(|&end| Offset::from_usize(end)).collect::<Option<Vec<_>>>();
    let offsets = OffsetBuffer::new(offsets.ok_or("a batch has too much text")?.into());
    Ok(Arc::new(GenericStringArray::try_new(offsets, bytes.into(), validity).map_err(reason)?))
}

fn narrowed(values: &[i64], column: &Column, narrow: impl Fn(i64) -> Option<i32>) -> Result<Vec<i32>, String> {
    let narrowed = values.iter().enumerate().map(|(row, &n)| narrow(n).or(column.is_null(row).then_some(0)));
    narrowed.collect::<Option<_>>().ok_or_else(|| format!("a {} is out of range", column.data_type()))
}

fn boxed(
    values: &[Value],
    validity: Option<NullBuffer>,
    data_type: &DataType,
    to: &ArrowType,
    keys: MapKeys,
) -> Result<ArrayRef, String> {
    let is_valid = |row| validity.as_ref().is_none_or(|validity| validity.is_valid(row));
    // The slot of a NULL may hold any value, whose parts must stay out of the child arrays.
    let values: Vec<&Value> =
        values.iter().enumerate().map(|(row, value)| if is_valid(row) { value } else { &Value::Null }).collect();
    match (data_type, to) {
        (DataType::Bytes, ArrowType::Binary) => Ok(Arc::new(values.into_iter().map(bytes_of).collect::<BinaryArray>())),
        (DataType::Bytes, _) => Ok(Arc::new(values.into_iter().map(bytes_of).collect::<LargeBinaryArray>())),
        (DataType::Uuid, ArrowType::FixedSizeBinary(_)) => {
            let uuids =
                FixedSizeBinaryArray::try_from_sparse_iter_with_size(values.into_iter().map(bytes_of), UUID_BYTES);
            Ok(Arc::new(uuids.map_err(reason)?))
        }
        (DataType::Interval, ArrowType::Interval(_)) => {
            Ok(Arc::new(values.into_iter().map(interval_of).collect::<Result<IntervalMonthDayNanoArray, _>>()?))
        }
        (DataType::Uuid | DataType::Interval, _) => {
            let text = |value: &Value| if value.is_null() { None } else { Some(value.to_string()) };
            Ok(Arc::new(values.into_iter().map(text).collect::<LargeStringArray>()))
        }
        (DataType::Array(item_type), ArrowType::List(item)) => lists::<i32>(&values, validity, item_type, item, keys),
        (DataType::Array(item_type), ArrowType::LargeList(item)) => {
            lists::<i64>(&values, validity, item_type, item, keys)
        }
        (DataType::Map(key, value), ArrowType::Map(entry, _)) => maps(&values, validity, (key, value), entry, keys),
        (DataType::Struct(fields), ArrowType::Struct(to)) => structs(&values, validity, fields, to, keys),
        _ => Err(mismatch(data_type, to)),
    }
}

fn bytes_of(value: &Value) -> Option<&[u8]> {
    match value {
        Value::Bytes(bytes) => Some(bytes),
        Value::Uuid(bytes) => Some(bytes),
        _ => None,
    }
}

fn interval_of(value: &Value) -> Result<Option<IntervalMonthDayNano>, String> {
    let Value::Interval(interval) = value else { return Ok(None) };
    let nanos = interval.micros().checked_mul(NANOS_PER_MICRO).ok_or("an interval has more hours than Arrow's can")?;
    Ok(Some(IntervalMonthDayNano::new(interval.months(), interval.days(), nanos)))
}

fn items_of(value: &Value) -> &[Value] {
    if let Value::Array(items) | Value::Struct(items) = value { items } else { &[] }
}

fn entries_of(value: &Value) -> &[(Value, Value)] {
    if let Value::Map(entries) = value { entries } else { &[] }
}

fn lists<Offset: OffsetSizeTrait>(
    values: &[&Value],
    validity: Option<NullBuffer>,
    item_type: &DataType,
    item_field: &FieldRef,
    keys: MapKeys,
) -> Result<ArrayRef, String> {
    let offsets = OffsetBuffer::from_lengths(values.iter().map(|value| items_of(value).len()));
    let items = Column::from_values(item_type, values.iter().flat_map(|value| items_of(value)).cloned());
    let items = to_array(&items, item_type, item_field.data_type(), keys)?;
    Ok(Arc::new(GenericListArray::<Offset>::try_new(Arc::clone(item_field), offsets, items, validity).map_err(reason)?))
}

fn maps(
    values: &[&Value],
    validity: Option<NullBuffer>,
    (key_type, value_type): (&DataType, &DataType),
    entry_field: &FieldRef,
    keys: MapKeys,
) -> Result<ArrayRef, String> {
    let ArrowType::Struct(pair) = entry_field.data_type() else {
        return Err(mismatch(key_type, entry_field.data_type()));
    };
    let entries = || values.iter().flat_map(|value| entries_of(value));
    let key_column = match keys {
        MapKeys::Text => Column::from_values(
            &DataType::Varchar,
            entries().map(|(key, _)| to_text(key, key_type, Notation::File).into()),
        ),
        MapKeys::Typed if entries().any(|(key, _)| key.is_null()) => return Err("a map has a NULL key".to_owned()),
        MapKeys::Typed => Column::from_values(key_type, entries().map(|(key, _)| key.clone())),
    };
    let value_column = Column::from_values(value_type, entries().map(|(_, value)| value.clone()));
    let children = vec![
        to_array(&key_column, key_column.data_type(), pair[0].data_type(), keys)?,
        to_array(&value_column, value_type, pair[1].data_type(), keys)?,
    ];

    let entries = StructArray::try_new(pair.clone(), children, None).map_err(reason)?;
    let offsets = OffsetBuffer::from_lengths(values.iter().map(|value| entries_of(value).len()));
    Ok(Arc::new(MapArray::try_new(Arc::clone(entry_field), offsets, entries, validity, false).map_err(reason)?))
}

fn structs(
    values: &[&Value],
    validity: Option<NullBuffer>,
    fields: &[Field],
    to: &Fields,
    keys: MapKeys,
) -> Result<ArrayRef, String> {
    let mut children = Vec::with_capacity(fields.len());
    for (index, (field, arrow_field)) in fields.iter().zip(to).enumerate() {
        let members = values.iter().map(|value| items_of(value).get(index).cloned().unwrap_or_default());
        let column = Column::from_values(&field.data_type, members);
        children.push(to_array(&column, &field.data_type, arrow_field.data_type(), keys)?);
    }
    Ok(Arc::new(StructArray::try_new_with_length(to.clone(), children, validity, values.len()).map_err(reason)?))
}

fn reason(error: ArrowError) -> String {
    error.to_string()
}

fn mismatch(data_type: &DataType, to: &ArrowType) -> String {
    format!("a column of {data_type} does not match the type {to}")
}
