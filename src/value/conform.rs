//! Users' values, checked and converted to the types of their columns.

use serde::Serialize;

use super::serialize::to_untyped;
use crate::expr::cast_value;
use crate::value::{DataType, Decimal, Field, Value, same_name};
use crate::{Error, ErrorKind, Result};

/// One value for each column. A struct or a map gives them by name, and a tuple or a sequence by position.
pub(crate) fn to_values<T: Serialize + ?Sized>(record: &T, columns: &[Field]) -> Result<Vec<Value>> {
    match to_untyped(record)? {
        record @ (Value::Array(_) | Value::Map(_)) => conform_record(record, columns),
        scalar => conform_record(Value::Array(vec![scalar]), columns),
    }
}

/// Gives a value the type, where that keeps its meaning. Text is cast, and a decimal is rounded to the scale.
pub(crate) fn conform(value: Value, data_type: &DataType) -> Result<Value> {
    use DataType as T;
    Ok(match (value, data_type) {
        (value @ Value::Null, _)
        | (value @ Value::Boolean(_), T::Boolean)
        | (value @ Value::Int(_), T::BigInt)
        | (value @ Value::Double(_), T::Double)
        | (value @ Value::Text(_), T::Varchar)
        | (value @ Value::Bytes(_), T::Bytes)
        | (value @ Value::Date(_), T::Date)
        | (value @ Value::Time(0..MILLIS_PER_DAY), T::Time)
        | (value @ Value::Timestamp(_), T::Timestamp) => value,
        (Value::Int(n), T::Int) if i32::try_from(n).is_ok() => Value::Int(n),
        (Value::Int(n), T::Date | T::Time | T::Timestamp) => conform(Value::from_i64(n, data_type), data_type)?,
        (Value::Int(n), T::Double) => Value::Double(n as f64),
        (Value::Int(n), T::Decimal { .. }) => conform(Decimal::new(n.into(), 0).into(), data_type)?,
        (Value::Decimal(decimal), T::Double) => Value::Double(decimal.to_f64()),
        (Value::Decimal(decimal), T::Decimal { precision, scale }) => {
            let fitting = decimal.rescale(*scale).filter(|rescaled| rescaled.fits(*precision));
            fitting.ok_or_else(|| mismatch(&decimal.into(), data_type))?.into()
        }
        (value @ Value::Double(_), T::Decimal { .. }) => cast(value, T::Double, data_type)?,
        (value @ Value::Date(_), T::Timestamp) => cast(value, T::Date, data_type)?,
        (value @ Value::Text(_), T::Boolean | T::Date | T::Time | T::Timestamp) => cast(value, T::Varchar, data_type)?,
        (value @ Value::Text(_), _) if data_type.is_numeric() => cast(value, T::Varchar, data_type)?,
        (Value::Array(items), T::Bytes) => Value::Bytes(items.iter().map(byte).collect::<Result<_>>()?),
        (Value::Array(items), T::Array(element)) => {
            Value::Array(items.into_iter().map(|item| conform(item, element)).collect::<Result<_>>()?)
        }
        (Value::Array(pairs), T::Map(..)) => {
            conform(Value::Map(pairs.into_iter().map(pair).collect::<Result<_>>()?), data_type)?
        }
        (Value::Map(entries), T::Map(keys, values)) => {
            let entries = entries.into_iter().map(|(key, value)| Ok((conform(key, keys)?, conform(value, values)?)));
            Value::map(entries.collect::<Result<_>>()?)
        }
        (record @ (Value::Array(_) | Value::Map(_) | Value::Struct(_)), T::Struct(fields)) => {
            Value::Struct(conform_record(record, fields)?)
        }
        (value, _) => return Err(mismatch(&value, data_type)),
    })
}

const MILLIS_PER_DAY: i64 = 86_400_000;

fn conform_record(record: Value, fields: &[Field]) -> Result<Vec<Value>> {
    let values = match record {
        Value::Map(entries) => match_by_name(entries, fields)?,
        Value::Array(values) | Value::Struct(values) => values,
        scalar => vec![scalar],
    };
    if values.len() != fields.len() {
        let names: Vec<&str> = fields.iter().map(|field| field.name.as_str()).collect();
        let message = format!("{} values were given for the columns ({})", values.len(), names.join(", "));
        return Err(Error::new(ErrorKind::Type, message));
    }
    let typed = |(value, field): (Value, &Field)| {
        conform(value, &field.data_type).map_err(|error| error.at(format!("column {}", field.name)))
    };
    values.into_iter().zip(fields).map(typed).collect()
}

/// A field with no entry is NULL, and an entry with no field is ignored. Both at once look like a misspelling.
fn match_by_name(entries: Vec<(Value, Value)>, fields: &[Field]) -> Result<Vec<Value>> {
    let mut values: Vec<Option<Value>> = vec![None; fields.len()];
    let mut unknown = None;
    for (index, (name, value)) in entries.into_iter().enumerate() {
        let is_named = |field: &Field| name.as_str().is_some_and(|name| same_name(name, &field.name));
        let in_order = fields.get(index).is_some_and(is_named).then_some(index);
        match in_order.or_else(|| fields.iter().position(is_named)) {
            Some(position) => values[position] = Some(value),
            None => unknown = Some(name.to_string()),
        }
    }
    let missing = fields.iter().zip(&values).filter(|(_, value)| value.is_none()).map(|(field, _)| field.name.as_str());
    match unknown {
        Some(name) if values.contains(&None) => {
            Err(Error::new(ErrorKind::UnknownColumn, format!("there is no column called {name}"))
                .suggest(&name, missing))
        }
        _ => Ok(values.into_iter().map(Option::unwrap_or_default).collect()),
    }
}

fn cast(value: Value, from: DataType, to: &DataType) -> Result<Value> {
    cast_value(&value, &from, to).map_err(|message| Error::new(ErrorKind::Expression, message))
}

fn byte(item: &Value) -> Result<u8> {
    item.as_i64().and_then(|n| n.try_into().ok()).ok_or_else(|| mismatch(item, &DataType::Bytes))
}

fn pair(entry: Value) -> Result<(Value, Value)> {
    match entry {
        Value::Array(mut parts) if parts.len() == 2 => Ok((parts.remove(0), parts.remove(0))),
        _ => Err(Error::new(ErrorKind::Type, format!("{entry} is not a key with a value"))),
    }
}

fn mismatch(value: &Value, data_type: &DataType) -> Error {
    let quote = if value.as_str().is_some() { "'" } else { "" };
    Error::new(ErrorKind::Type, format!("{quote}{:.80}{quote} does not fit the type {data_type}", value.to_string()))
}
