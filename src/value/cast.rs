//! What `CAST` does to one value. Unlike fitting, it may cut off a fraction or a time of day.

use super::time::{day_of, is_in_calendar, midnight_of, time_of_day};
use super::{DataType, Decimal, Dialect, Field, Spelling, Value, decimal_of_double, find_field, quoted, to_text};

/// Whose casts SQL follows. Everything in which they can differ is a `match` on this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CastRules {
    Ksql,
}

impl CastRules {
    /// How values are spelled, in a cast to or from text.
    #[inline]
    pub(crate) fn dialect(self) -> Dialect {
        match self {
            Self::Ksql => Dialect::Ksql,
        }
    }

    #[inline]
    pub(crate) fn double_to_integer(self, x: f64) -> Option<i64> {
        match self {
            Self::Ksql => truncate_double(x),
        }
    }

    fn decimal_to_integer(self, decimal: Decimal) -> Option<i64> {
        match self {
            Self::Ksql => (decimal.units() / Decimal::power_of_ten(decimal.scale())).try_into().ok(),
        }
    }

    /// The error is a whole message.
    pub(crate) fn cast(self, value: &Value, from: &DataType, to: &DataType) -> Result<Value, String> {
        match (value, from, to) {
            _ if value.is_null() || from == to => Ok(value.clone()),
            (_, _, DataType::Varchar) => Ok(Value::Text(to_text(value, from, self.dialect()))),
            (Value::Array(items), DataType::Array(from), DataType::Array(to)) => {
                items.iter().map(|item| self.cast(item, from, to)).collect::<Result<_, _>>().map(Value::Array)
            }
            (Value::Map(entries), DataType::Map(from_key, from_value), DataType::Map(to_key, to_value)) => {
                let cast_entry = |(key, value): &(Value, Value)| {
                    Ok((self.cast(key, from_key, to_key)?, self.cast(value, from_value, to_value)?))
                };
                entries.iter().map(cast_entry).collect::<Result<_, _>>().map(Value::map)
            }
            (Value::Struct(values), DataType::Struct(from), DataType::Struct(to)) => {
                let cast_field = |field: &Field| match find_field(from, &field.name) {
                    Some(index) => self.cast(&values[index], &from[index].data_type, &field.data_type),
                    None => Ok(Value::Null),
                };
                to.iter().map(cast_field).collect::<Result<_, _>>().map(Value::Struct)
            }
            _ => self.cast_scalar(value, to).ok_or_else(|| cast_failure(value, to)),
        }
    }

    fn cast_scalar(self, value: &Value, to: &DataType) -> Option<Value> {
        match (value, to) {
            (Value::Text(text), _) => Spelling::of(self.dialect()).read(text, to).ok(),
            (Value::Boolean(truth), _) => self.cast_scalar(&Value::Int((*truth).into()), to),
            (Value::Timestamp(millis), DataType::Date) => Some(Value::Date(day_of(*millis))),
            (Value::Timestamp(millis), DataType::Time) => Some(Value::Time(time_of_day(*millis))),
            (Value::Date(days), DataType::Timestamp) => Some(Value::Timestamp(midnight_of(*days))),
            (Value::Int(millis), DataType::Timestamp) if is_in_calendar(*millis) => Some(Value::Timestamp(*millis)),
            (_, DataType::Boolean) => Some(Value::Boolean(value.as_f64()? != 0.0)),
            (_, DataType::Double) => value.as_f64().map(Value::Double),
            (_, DataType::Int) => i32::try_from(self.integer(value)?).ok().map(Value::from),
            (_, DataType::BigInt) => self.integer(value).map(Value::Int),
            (_, &DataType::Decimal { precision, scale }) => {
                let exact = match value {
                    Value::Decimal(decimal) => *decimal,
                    Value::Double(x) => decimal_of_double(*x)?,
                    _ => Decimal::from_integer(value.as_i64()?),
                };
                exact.rounded_to(precision, scale).map(Value::Decimal)
            }
            _ => None,
        }
    }

    fn integer(self, number: &Value) -> Option<i64> {
        match number {
            Value::Double(x) => self.double_to_integer(*x),
            Value::Decimal(decimal) => self.decimal_to_integer(*decimal),
            _ => number.as_i64(),
        }
    }
}

pub(crate) fn cast_failure(value: &Value, to: &DataType) -> String {
    format!("cannot cast {} to {to}", quoted(value))
}

/// The whole part of a double, if a `BIGINT` holds it.
#[inline]
pub(crate) fn truncate_double(x: f64) -> Option<i64> {
    if (i64::MIN as f64..i64::MAX as f64).contains(&x) { Some(x as i64) } else { None }
}
