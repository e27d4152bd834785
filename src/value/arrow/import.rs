//! From Arrow arrays to columns.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Date64Type, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DurationMicrosecondType,
    DurationMillisecondType, DurationNanosecondType, DurationSecondType, Float16Type, Float32Type, Float64Type,
    Int8Type, Int16Type, Int32Type, Int64Type, IntervalDayTimeType, IntervalMonthDayNanoType, IntervalYearMonthType,
    Time32MillisecondType, Time32SecondType, Time64MicrosecondType, Time64NanosecondType, TimestampMicrosecondType,
    TimestampMillisecondType, TimestampNanosecondType, TimestampSecondType, UInt8Type, UInt16Type, UInt32Type,
    UInt64Type,
};
use arrow_array::{AnyDictionaryArray, Array, ArrowPrimitiveType, GenericStringArray, OffsetSizeTrait};
use arrow_schema::{DataType as ArrowType, IntervalUnit, TimeUnit};

use super::nested::cells;
use super::types::unsupported;
use crate::value::time::{
    INFINITY, MICROS_PER_MILLI, MICROS_PER_SECOND, MILLIS_PER_DAY, MINUS_INFINITY, NANOS_PER_MICRO, widen_date,
};
use crate::value::{Column, DataType, Decimal, Interval, Spelling, Texts, Value, Values};

/// An array as a column of `data_type`, which must be able to hold its values as they are.
///
/// The caller gives the type because a file may say more than Arrow does: that bytes are text or a decimal, or that a
/// field has another name.
pub(crate) fn from_array(array: &dyn Array, data_type: &DataType) -> Result<Column, String> {
    if *array.data_type() == ArrowType::Null {
        return Ok(Column::repeat(data_type, &Value::Null, array.len()));
    }
    let nulls: Vec<bool> = match array.nulls() {
        Some(validity) if validity.null_count() > 0 => validity.iter().map(|is_valid| !is_valid).collect(),
        _ => Vec::new(),
    };
    if let Some(dictionary) = array.as_any_dictionary_opt() {
        return Ok(looked_up(dictionary, data_type)?.without(&nulls));
    }
    let mut values = match data_type {
        DataType::Array(_) | DataType::Map(..) | DataType::Struct(_) => Values::Boxed(cells(array, data_type)?),
        _ => flat_values(array, data_type)?,
    };
    clear_null_slots(&mut values, &nulls);
    if let Values::Decimal(units) = &values
        && !units.iter().all(|&units| Decimal::new(units, 0).fits(Decimal::MAX_PRECISION))
    {
        return Err(too_many_digits());
    }
    Ok(Column::new(data_type.clone(), values, nulls))
}

fn flat_values(array: &dyn Array, data_type: &DataType) -> Result<Values, String> {
    use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
    Ok(match array.data_type() {
        ArrowType::Boolean => Values::Boolean(array.as_boolean().values().iter().collect()),
        ArrowType::Int8 => Values::Int(widened::<Int8Type, _>(array)),
        ArrowType::UInt8 => Values::Int(widened::<UInt8Type, _>(array)),
        ArrowType::Int16 => Values::Int(widened::<Int16Type, _>(array)),
        ArrowType::UInt16 => Values::Int(widened::<UInt16Type, _>(array)),
        ArrowType::Int32 if *data_type == DataType::Date => counts::<Int32Type>(array, widen_date),
        ArrowType::Int32 => Values::Int(widened::<Int32Type, _>(array)),
        ArrowType::UInt32 => Values::Int(widened::<UInt32Type, _>(array)),
        ArrowType::Int64 => Values::Int(widened::<Int64Type, _>(array)),
        ArrowType::UInt64 => Values::Decimal(widened::<UInt64Type, _>(array)),
        ArrowType::Float16 => Values::Double(widened::<Float16Type, _>(array)),
        ArrowType::Float32 => Values::Double(widened::<Float32Type, _>(array)),
        ArrowType::Float64 => Values::Double(widened::<Float64Type, _>(array)),
        ArrowType::Decimal32(..) => Values::Decimal(widened::<Decimal32Type, _>(array)),
        ArrowType::Decimal64(..) => Values::Decimal(widened::<Decimal64Type, _>(array)),
        ArrowType::Decimal256(..) => {
            let units = array.as_primitive::<Decimal256Type>().iter().map(|units| units.unwrap_or_default().to_i128());
            Values::Decimal(units.collect::<Option<_>>().ok_or_else(too_many_digits)?)
        }
        ArrowType::Decimal128(..) => Values::Decimal(widened::<Decimal128Type, _>(array)),
        ArrowType::Date32 => counts::<Date32Type>(array, widen_date),
        ArrowType::Date64 => counts::<Date64Type>(array, |millis| millis.div_euclid(MILLIS_PER_DAY)),
        ArrowType::Time32(Second) => counts::<Time32SecondType>(array, |seconds| of_seconds(seconds.into())),
        ArrowType::Time32(Millisecond) => counts::<Time32MillisecondType>(array, |millis| of_millis(millis.into())),
        ArrowType::Time64(Microsecond) => counts::<Time64MicrosecondType>(array, of_micros),
        ArrowType::Time64(Nanosecond) => counts::<Time64NanosecondType>(array, of_nanos),
        ArrowType::Timestamp(Second, _) => counts::<TimestampSecondType>(array, of_seconds),
        ArrowType::Timestamp(Millisecond, _) => counts::<TimestampMillisecondType>(array, of_millis),
        ArrowType::Timestamp(Microsecond, _) => counts::<TimestampMicrosecondType>(array, of_micros),
        ArrowType::Timestamp(Nanosecond, _) => counts::<TimestampNanosecondType>(array, of_nanos),
        ArrowType::Duration(_) | ArrowType::Interval(_) => Values::Boxed(intervals(array)?),
        ArrowType::Utf8 if data_type.is_json() => documents(array.as_string::<i32>().iter(), data_type)?,
        ArrowType::LargeUtf8 if data_type.is_json() => documents(array.as_string::<i64>().iter(), data_type)?,
        ArrowType::Utf8View if data_type.is_json() => documents(array.as_string_view().iter(), data_type)?,
        ArrowType::Utf8 => Values::Text(texts(array.as_string::<i32>())?),
        ArrowType::LargeUtf8 => Values::Text(texts(array.as_string::<i64>())?),
        ArrowType::Utf8View => Values::Text(array.as_string_view().iter().map(Option::unwrap_or_default).collect()),
        ArrowType::BinaryView => binaries(array.as_binary_view().iter(), data_type)?,
        ArrowType::Binary => binaries(array.as_binary::<i32>().iter(), data_type)?,
        ArrowType::LargeBinary => binaries(array.as_binary::<i64>().iter(), data_type)?,
        ArrowType::FixedSizeBinary(_) => binaries(array.as_fixed_size_binary().iter(), data_type)?,
        other => return Err(unsupported(other)),
    })
}

fn widened<T: ArrowPrimitiveType, Wide: From<T::Native>>(array: &dyn Array) -> Vec<Wide> {
    array.as_primitive::<T>().values().iter().map(|&value| Wide::from(value)).collect()
}

fn counts<T: ArrowPrimitiveType>(array: &dyn Array, convert: impl Fn(T::Native) -> i64) -> Values {
    Values::Int(array.as_primitive::<T>().values().iter().map(|&count| convert(count)).collect())
}

/// In each unit, DuckDB writes the infinities as the greatest count and its negative.
fn of_seconds(seconds: i64) -> i64 {
    seconds.saturating_mul(MICROS_PER_SECOND)
}

fn of_millis(millis: i64) -> i64 {
    millis.saturating_mul(MICROS_PER_MILLI)
}

fn of_micros(micros: i64) -> i64 {
    if micros == -INFINITY { MINUS_INFINITY } else { micros }
}

fn of_nanos(nanos: i64) -> i64 {
    if is_finite(nanos) { nanos.div_euclid(NANOS_PER_MICRO) } else { of_micros(nanos) }
}

fn is_finite(count: i64) -> bool {
    count.unsigned_abs() < INFINITY.unsigned_abs()
}

/// For each cell of an array that counts nanoseconds, those that [`from_array`] drops. `None` if it drops none.
pub(crate) fn dropped_nanos(array: &dyn Array) -> Option<Vec<i64>> {
    let counts = match array.data_type() {
        ArrowType::Time64(TimeUnit::Nanosecond) => array.as_primitive::<Time64NanosecondType>().values(),
        ArrowType::Timestamp(TimeUnit::Nanosecond, _) => array.as_primitive::<TimestampNanosecondType>().values(),
        _ => return None,
    };
    let dropped = |(row, &count): (usize, &i64)| {
        if is_finite(count) && array.is_valid(row) { count.rem_euclid(NANOS_PER_MICRO) } else { 0 }
    };
    let all = counts.iter().enumerate().map(dropped);
    all.clone().any(|nanos| nanos != 0).then(|| all.collect())
}

/// Whether [`from_array`] drops nanoseconds at any depth.
pub(crate) fn drops_nanos(array: &dyn Array) -> bool {
    match array.data_type() {
        ArrowType::List(_) => drops_nanos(array.as_list::<i32>().values()),
        ArrowType::Map(..) => drops_nanos(array.as_map().entries()),
        ArrowType::Struct(_) => array.as_struct().columns().iter().any(|child| drops_nanos(child)),
        _ => dropped_nanos(array).is_some(),
    }
}

fn documents<'a>(texts: impl Iterator<Item = Option<&'a str>>, data_type: &DataType) -> Result<Values, String> {
    let mut documents = Texts::default();
    for text in texts {
        let document = Spelling::default().read(text.unwrap_or("null"), data_type).unwrap_or_default();
        documents.push(document.as_str().ok_or("a column of JSON has text that is not JSON")?);
    }
    Ok(Values::Text(documents))
}

/// Arrow lays strings end to end too, so they are copied in one piece.
fn texts<Offset: OffsetSizeTrait>(array: &GenericStringArray<Offset>) -> Result<Texts, String> {
    let offsets = array.value_offsets();
    let start = offsets[0].as_usize();
    let end = offsets[array.len()].as_usize();
    let ends = offsets[1..].iter().map(|end| end.as_usize() - start).collect();
    Ok(Texts::from_parts(utf8(&array.value_data()[start..end])?.to_owned(), ends))
}

/// The value of each key. That of a NULL key is arbitrary.
fn looked_up(dictionary: &dyn AnyDictionaryArray, data_type: &DataType) -> Result<Column, String> {
    if dictionary.values().is_empty() {
        return Ok(Column::repeat(data_type, &Value::Null, dictionary.len()));
    }
    let keys: Vec<u32> = dictionary.normalized_keys().into_iter().map(|key| key as u32).collect();
    Ok(from_array(dictionary.values(), data_type)?.take(&keys))
}

fn intervals(array: &dyn Array) -> Result<Vec<Value>, String> {
    fn each<T: ArrowPrimitiveType>(
        array: &dyn Array,
        convert: fn(T::Native) -> Option<Interval>,
    ) -> Option<Vec<Value>> {
        let value = |cell: Option<T::Native>| cell.map_or(Some(Value::Null), |cell| convert(cell).map(Value::Interval));
        array.as_primitive::<T>().iter().map(value).collect()
    }
    let values = match array.data_type() {
        ArrowType::Duration(TimeUnit::Second) => {
            each::<DurationSecondType>(array, |seconds| Interval::new(0, 0, seconds.checked_mul(MICROS_PER_SECOND)?))
        }
        ArrowType::Duration(TimeUnit::Millisecond) => {
            each::<DurationMillisecondType>(array, |millis| Interval::new(0, 0, millis.checked_mul(MICROS_PER_MILLI)?))
        }
        ArrowType::Duration(TimeUnit::Microsecond) => {
            each::<DurationMicrosecondType>(array, |micros| Interval::new(0, 0, micros))
        }
        ArrowType::Duration(TimeUnit::Nanosecond) => {
            each::<DurationNanosecondType>(array, |nanos| Interval::new(0, 0, nanos / NANOS_PER_MICRO))
        }
        ArrowType::Interval(IntervalUnit::YearMonth) => {
            each::<IntervalYearMonthType>(array, |months| Interval::new(months, 0, 0))
        }
        ArrowType::Interval(IntervalUnit::DayTime) => each::<IntervalDayTimeType>(array, |span| {
            Interval::new(0, span.days, i64::from(span.milliseconds) * MICROS_PER_MILLI)
        }),
        _ => each::<IntervalMonthDayNanoType>(array, |span| {
            Interval::new(span.months, span.days, span.nanoseconds / NANOS_PER_MICRO)
        }),
    };
    values.ok_or_else(|| "an interval is out of range".to_owned())
}

/// Strings of bytes, as what `data_type` says they are.
fn binaries<'a>(cells: impl Iterator<Item = Option<&'a [u8]>>, data_type: &DataType) -> Result<Values, String> {
    let cells = cells.map(Option::unwrap_or_default);
    Ok(match data_type {
        DataType::Decimal { .. } => Values::Decimal(cells.map(big_endian_units).collect::<Result<_, _>>()?),
        DataType::Varchar => Values::Text(cells.map(utf8).collect::<Result<_, _>>()?),
        DataType::Uuid => Values::Boxed(cells.map(uuid).collect::<Result<_, _>>()?),
        DataType::Interval => Values::Boxed(cells.map(interval).collect::<Result<_, _>>()?),
        _ => Values::Boxed(cells.map(|bytes| Value::Bytes(bytes.to_vec())).collect()),
    })
}

/// No bytes stand in the place of a NULL.
fn uuid(bytes: &[u8]) -> Result<Value, String> {
    if bytes.is_empty() {
        return Ok(Value::Null);
    }
    bytes.try_into().map(Value::Uuid).map_err(|_| "a UUID is not 16 bytes long".to_owned())
}

/// Months, days and milliseconds, as Parquet and Avro have them.
pub(crate) fn interval(bytes: &[u8]) -> Result<Value, String> {
    let interval = match bytes.as_chunks() {
        ([], _) => return Ok(Value::Null),
        (&[months, days, millis], []) => {
            let micros = i64::from(u32::from_le_bytes(millis)) * MICROS_PER_MILLI;
            Interval::new(i32::from_le_bytes(months), i32::from_le_bytes(days), micros)
        }
        _ => None,
    };
    interval.map(Value::Interval).ok_or_else(|| "an interval is out of range".to_owned())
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

fn too_many_digits() -> String {
    format!("a decimal has more than {} digits", Decimal::MAX_PRECISION)
}
