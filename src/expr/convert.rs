//! Which casts SQL has, and the rules that they follow. [`CastRules`] converts the values.

use super::Outcome;
use super::numbers::digits_of;
use crate::value::{self, CastRules, DataType, Spelling, Value, find_field, fit_untyped, to_text};

/// The rules of every cast, and of every function that turns a value into text.
pub(super) const CASTS: CastRules = CastRules::Ksql;

/// Whether `CAST` converts between these types.
pub(super) fn can_cast(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        _ if from == to || (from.is_numeric() && to.is_numeric()) => true,
        (Null, _) | (_, Varchar) => true,
        (Varchar, _) => *to != Null && !to.is_nested(),
        (Boolean, other) | (other, Boolean) => other.is_numeric(),
        (Timestamp, Date | Time | BigInt) | (Date | Int | BigInt, Timestamp) => true,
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
        (Null, _) | (_, Double | Boolean) if *from != Varchar => true,
        (_, Varchar) | (Int, BigInt) | (Date, Timestamp) | (Timestamp, Date | Time | BigInt) => true,
        (_, Decimal { precision, scale }) => digits_of(from).is_some_and(|(from_precision, from_scale)| {
            from_scale <= *scale && from_precision - from_scale <= precision - scale
        }),
        _ => false,
    }
}

/// Converts a value as `CAST` does.
pub(super) fn cast_value(value: &Value, from: &DataType, to: &DataType) -> Outcome<Value> {
    CASTS.cast(value, from, to)
}

/// A value cast to `VARCHAR`, in which NULL is a word too.
pub(super) fn text_of(value: &Value, data_type: &DataType) -> String {
    to_text(value, data_type, CASTS.dialect())
}

/// The timestamp that a cast makes of some text.
pub(crate) fn parse_timestamp(text: &str) -> Option<i64> {
    Spelling::of(CASTS.dialect()).read_timestamp(text).ok()
}

/// A literal that stands where a boolean must. Unlike in a cast, text that is no boolean is refused.
pub(super) fn read_boolean(text: &str) -> Option<bool> {
    value::read::read_boolean(text, CASTS.dialect())
}

/// Fits what a user's function returned to its declared type.
pub(super) fn conform(value: Value, to: &DataType) -> Outcome<Value> {
    let fitted = fit_untyped(value, to).map_err(|refusal| {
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
