//! Which casts SQL has. A [`Dialect`] converts the values.

use super::Outcome;
use super::numbers::digits_of;
use crate::value::time::to_millis;
use crate::value::{DataType, Dialect, Spelling, Value, find_field, fit_untyped};

/// Whether `CAST` converts between these types.
pub(super) fn can_cast(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        _ if from == to || (from.is_numeric() && to.is_numeric()) => true,
        (Null, _) | (_, Varchar) => true,
        (_, Json | Jsonb) => true,
        (Varchar | Json | Jsonb, _) => *to != Null,
        (Boolean, other) | (other, Boolean) => other.is_numeric(),
        (Timestamp | TimestampTz, Date | Time | BigInt) | (Time, Interval) | (Interval, Time) => true,
        (Date | Int | BigInt | Timestamp | TimestampTz, Timestamp | TimestampTz) => true,
        (Array(from), Array(to)) => can_cast(from, to),
        (Map(from_key, from), Map(to_key, to)) => can_cast(from_key, to_key) && can_cast(from, to),
        (Struct(from), Struct(to)) => to.iter().all(|field| {
            find_field(from, &field.name).is_none_or(|at| can_cast(&from[at].data_type, &field.data_type))
        }),
        _ => false,
    }
}

/// Whether the cast succeeds on every value.
pub(super) fn cast_is_safe(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        _ if from == to => true,
        (Null, _) | (_, Double | Boolean) if *from != Varchar && !from.is_json() => true,
        (_, Varchar) | (Int, BigInt) | (Date | Timestamp | TimestampTz, Date | Timestamp | TimestampTz) => true,
        (_, Decimal { precision, scale }) => digits_of(from).is_some_and(|(from_precision, from_scale)| {
            from_scale <= *scale && from_precision - from_scale <= precision - scale
        }),
        _ => false,
    }
}

/// The milliseconds of the instant that some text names. A time may be cut short, as in `'2024'`.
pub(crate) fn parse_event_time(text: &str) -> Option<i64> {
    let read = |dialect: Dialect| Spelling::of(dialect.notation()).read_timestamp(text, &DataType::TimestampTz).ok();
    read(Dialect::Ksqldb).or_else(|| read(Dialect::Standard)).map(to_millis)
}

/// Fits what a user's function returned to its declared type.
pub(super) fn conform(value: Value, to: &DataType) -> Outcome<Value> {
    let fitted = fit_untyped(value, to, &Spelling::default()).map_err(|refusal| {
        format!("the function returned {}, which is not of its type {to}{}", refusal.found, refusal.misfit)
    })?;
    if has_null_key(&fitted) {
        return Err("a map's key cannot be NULL".to_owned());
    }
    Ok(fitted)
}

fn has_null_key(value: &Value) -> bool {
    match value {
        Value::Array(items) | Value::Struct(items) => items.iter().any(has_null_key),
        Value::Map(entries) => {
            entries.iter().any(|(key, value)| key.is_null() || has_null_key(key) || has_null_key(value))
        }
        _ => false,
    }
}
