//! The binary format of scalars.

use bytes::{Buf, BufMut};

use crate::value::time::{MICROS_PER_DAY, MINUS_INFINITY, is_infinite, widen_date};
use crate::value::{DataType, Decimal, Interval, Spelling, Value};

/// PostgreSQL counts from 2000-01-01, in days or microseconds.
const EPOCH_DAYS: i64 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS * MICROS_PER_DAY;

/// The byte before the text of a `jsonb`.
pub(crate) const JSONB_VERSION: u8 = 1;

/// A `numeric` is a header of four 16-bit numbers, and then groups of four decimal digits.
const NUMERIC_HEADER_BYTES: usize = 8;
const GROUP_DIGITS: usize = 4;
const POSITIVE: u16 = 0;
const NEGATIVE: u16 = 0x4000;

/// Appends a value, and says whether it is in PostgreSQL's range. A date or a time that is not is written as the
/// nearer end of that range, which means infinity. NULL and nested values have no such form, and append nothing.
pub(crate) fn write_binary(value: &Value, data_type: &DataType, out: &mut impl BufMut) -> bool {
    match value {
        Value::Null | Value::Array(_) | Value::Map(_) | Value::Struct(_) => {}
        Value::Boolean(truth) => out.put_u8((*truth).into()),
        Value::Int(n) if *data_type == DataType::Int => out.put_i32(*n as i32),
        Value::Int(n) => out.put_i64(*n),
        Value::Double(x) => out.put_f64(*x),
        Value::Decimal(decimal) => write_numeric(*decimal, out),
        Value::Text(text) => out.put_slice(text.as_bytes()),
        Value::Bytes(bytes) => out.put_slice(bytes),
        Value::Date(days) => return write_days(*days, out),
        Value::Time(micros) => out.put_i64(*micros),
        Value::Timestamp(micros) | Value::TimestampTz(micros) => return write_timestamp(*micros, out),
        Value::Interval(interval) => {
            out.put_i64(interval.micros());
            out.put_i32(interval.days());
            out.put_i32(interval.months());
        }
        Value::Uuid(bytes) => out.put_slice(bytes),
        Value::Json(text) => {
            if *data_type == DataType::Jsonb {
                out.put_u8(JSONB_VERSION);
            }
            out.put_slice(text.as_bytes());
        }
    }
    true
}

fn write_days(days: i64, out: &mut impl BufMut) -> bool {
    let count = days.saturating_sub(EPOCH_DAYS);
    let nearest = count.clamp(i32::MIN.into(), i32::MAX.into());
    out.put_i32(nearest as i32);
    nearest == count || is_infinite(days)
}

fn write_timestamp(micros: i64, out: &mut impl BufMut) -> bool {
    let count = if is_infinite(micros) { Some(micros) } else { micros.checked_sub(EPOCH_MICROS) };
    out.put_i64(count.unwrap_or(MINUS_INFINITY));
    count.is_some()
}

fn write_numeric(decimal: Decimal, out: &mut impl BufMut) {
    // Groups are aligned to the point, so the last is filled up with zeros.
    let scale = usize::from(decimal.scale());
    let fraction_groups = scale.div_ceil(GROUP_DIGITS);
    let digits = format!("{}{}", decimal.units().unsigned_abs(), "0".repeat(fraction_groups * GROUP_DIGITS - scale));
    let value_of = |group: &[u8]| group.iter().fold(0, |n, digit| n * 10 + i16::from(digit - b'0'));
    let mut groups: Vec<i16> = digits.as_bytes().rchunks(GROUP_DIGITS).rev().map(value_of).collect();

    // The weight is the power of 10,000 that the first group stands for.
    let weight = groups.len() as i16 - fraction_groups as i16 - 1;
    while groups.last() == Some(&0) {
        groups.pop();
    }
    out.put_i16(groups.len() as i16);
    out.put_i16(if groups.is_empty() { 0 } else { weight });
    out.put_u16(if decimal.units() < 0 { NEGATIVE } else { POSITIVE });
    out.put_u16(decimal.scale().into());
    for group in groups {
        out.put_i16(group);
    }
}

/// Reads a scalar other than text. A `numeric` keeps its own scale, and an `INT` or a `DOUBLE` may be half as wide.
pub(crate) fn read_binary(mut bytes: &[u8], data_type: &DataType) -> Option<Value> {
    Some(match (data_type, bytes.len()) {
        (DataType::Boolean, 1) => Value::Boolean(bytes[0] != 0),
        (DataType::Int, 2) => Value::Int(bytes.get_i16().into()),
        (DataType::Int, 4) => Value::Int(bytes.get_i32().into()),
        (DataType::BigInt, 8) => Value::Int(bytes.get_i64()),
        (DataType::Double, 4) => Value::Double(bytes.get_f32().into()),
        (DataType::Double, 8) => Value::Double(bytes.get_f64()),
        (DataType::Decimal { .. }, NUMERIC_HEADER_BYTES..) => Value::Decimal(read_numeric(bytes)?),
        (DataType::Bytes, _) => Value::Bytes(bytes.to_vec()),
        (DataType::Date, 4) => Value::Date(match widen_date(bytes.get_i32()) {
            days if is_infinite(days) => days,
            days => days + EPOCH_DAYS,
        }),
        (DataType::Time, 8) => Value::Time(bytes.get_i64()),
        (DataType::Timestamp | DataType::TimestampTz, 8) => {
            let count = bytes.get_i64();
            Value::from_i64(if is_infinite(count) { count } else { count.checked_add(EPOCH_MICROS)? }, data_type)
        }
        (DataType::Interval, 16) => {
            let micros = bytes.get_i64();
            let days = bytes.get_i32();
            Value::Interval(Interval::new(bytes.get_i32(), days, micros)?)
        }
        (DataType::Uuid, 16) => Value::Uuid(bytes.try_into().ok()?),
        (DataType::Json | DataType::Jsonb, _) => {
            let text = if *data_type == DataType::Jsonb { bytes.strip_prefix(&[JSONB_VERSION])? } else { bytes };
            Spelling::default().read(str::from_utf8(text).ok()?, data_type).ok()?
        }
        _ => return None,
    })
}

fn read_numeric(mut bytes: &[u8]) -> Option<Decimal> {
    let groups = bytes.get_u16();
    let weight = bytes.get_i16();
    // NaN and the infinities have signs of their own.
    let sign = bytes.get_u16();
    let scale = bytes.get_u16();
    let is_whole = bytes.len() == size_of::<u16>() * usize::from(groups);
    if !is_whole || !matches!(sign, POSITIVE | NEGATIVE) || scale > Decimal::MAX_PRECISION.into() {
        return None;
    }
    let mut units: i128 = 0;
    for position in 0..i32::from(groups) {
        let group = i128::from(bytes.get_u16());
        let power = GROUP_DIGITS as i32 * (i32::from(weight) - position) + i32::from(scale);
        let factor = 10_i128.checked_pow(power.unsigned_abs())?;
        let worth = if power < 0 { group / factor } else { group.checked_mul(factor)? };
        units = units.checked_add(worth)?;
    }
    Some(Decimal::new(if sign == NEGATIVE { -units } else { units }, scale as u8))
}
