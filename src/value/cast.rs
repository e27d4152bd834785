//! What `CAST` does to one value. Unlike fitting, it may lose a fraction or a time of day.

use super::time::{day_of, from_millis, is_in_calendar, is_infinite, midnight_of, time_of_day, to_millis};
use super::{
    DataType, Decimal, Dialect, Field, Interval, Json, Notation, Spelling, Value, decimal_of_double, find_field,
    parse_decimal, quoted, to_json, to_text,
};

impl Dialect {
    /// How values are spelled, in a cast to or from text.
    #[inline]
    pub(crate) fn notation(self) -> Notation {
        match self {
            Self::Standard => Notation::Standard,
            Self::Ksqldb => Notation::Ksql,
        }
    }

    #[inline]
    pub(crate) fn double_to_integer(self, x: f64) -> Option<i64> {
        match self {
            Self::Standard => truncate_double(x.round_ties_even()),
            Self::Ksqldb => truncate_double(x),
        }
    }

    fn decimal_to_integer(self, decimal: Decimal) -> Option<i64> {
        let whole = match self {
            Self::Standard => decimal.rescale(0)?.units(),
            Self::Ksqldb => decimal.units() / Decimal::power_of_ten(decimal.scale()),
        };
        whole.try_into().ok()
    }

    /// This dialect, or the standard one if they cast these types alike. So equal casts are equal expressions.
    pub(crate) fn for_cast(self, from: &DataType, to: &DataType) -> Self {
        if casts_differ(from, to) { self } else { Self::Standard }
    }

    /// The error is a whole message.
    pub(crate) fn cast_value(self, value: &Value, from: &DataType, to: &DataType) -> Result<Value, String> {
        match (value, from, to) {
            _ if value.is_null() || from == to => Ok(value.clone()),
            (_, _, DataType::Varchar) => Ok(Value::Text(to_text(value, from, self.notation()))),
            (Value::Array(items), DataType::Array(from), DataType::Array(to)) => {
                items.iter().map(|item| self.cast_value(item, from, to)).collect::<Result<_, _>>().map(Value::Array)
            }
            (Value::Map(entries), DataType::Map(from_key, from_value), DataType::Map(to_key, to_value)) => {
                let cast_entry = |(key, value): &(Value, Value)| {
                    Ok((self.cast_value(key, from_key, to_key)?, self.cast_value(value, from_value, to_value)?))
                };
                entries.iter().map(cast_entry).collect::<Result<_, _>>().map(Value::map)
            }
            (Value::Struct(values), DataType::Struct(from), DataType::Struct(to)) => {
                let cast_field = |field: &Field| match find_field(from, &field.name) {
                    Some(index) => self.cast_value(&values[index], &from[index].data_type, &field.data_type),
                    None => Ok(Value::Null),
                };
                to.iter().map(cast_field).collect::<Result<_, _>>().map(Value::Struct)
            }
            _ => self.cast_scalar(value, from, to).ok_or_else(|| cast_failure(value, to)),
        }
    }

    fn cast_scalar(self, value: &Value, from: &DataType, to: &DataType) -> Option<Value> {
        match (value, to) {
            (Value::Text(text), _) => Spelling::of(self.notation()).read(text, to).ok(),
            (_, DataType::Json | DataType::Jsonb) => {
                Spelling::default().read(&to_json(value, from, Notation::Standard), to).ok()
            }
            (Value::Json(text), _) => cast_json(Json::checked(text.trim_ascii()), to),
            (Value::Boolean(truth), _) => self.cast_number(&Value::Int((*truth).into()), to),
            (Value::Timestamp(time) | Value::TimestampTz(time), _) => cast_timestamp(*time, to),
            (Value::Date(days), _) => cast_timestamp(midnight_of(*days), to),
            (Value::Time(micros), DataType::Interval) => Some(Value::Interval(Interval::of_micros(*micros))),
            (Value::Interval(interval), DataType::Time) => Some(Value::Time(time_of_day(interval.micros()))),
            (Value::Int(millis), _) if to.is_timestamp() => {
                cast_timestamp(from_millis(*millis).filter(|&time| is_in_calendar(time))?, to)
            }
            _ => self.cast_number(value, to),
        }
    }

    fn cast_number(self, number: &Value, to: &DataType) -> Option<Value> {
        match *to {
            DataType::Boolean => Some(Value::Boolean(number.as_f64()? != 0.0)),
            DataType::Double => number.as_f64().map(Value::Double),
            DataType::Int => i32::try_from(self.integer(number)?).ok().map(Value::from),
            DataType::BigInt => self.integer(number).map(Value::Int),
            DataType::Decimal { precision, scale } => {
                let exact = match number {
                    Value::Decimal(decimal) => *decimal,
                    Value::Double(x) => decimal_of_double(*x)?,
                    _ => Decimal::from_integer(number.as_i64()?),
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

/// Whether the dialects give different results for some value.
fn casts_differ(from: &DataType, to: &DataType) -> bool {
    use DataType as T;
    match (from, to) {
        _ if from == to => false,
        (T::Double | T::Decimal { scale: 1.., .. }, T::Int | T::BigInt) => true,
        (T::Double | T::Bytes | T::Time | T::Timestamp | T::TimestampTz, T::Varchar) => true,
        (T::Varchar, T::Boolean | T::Bytes | T::Date | T::Time | T::Timestamp | T::TimestampTz) => true,
        (T::Array(from), T::Array(to)) => casts_differ(from, to),
        (T::Map(from_key, from), T::Map(to_key, to)) => casts_differ(from_key, to_key) || casts_differ(from, to),
        (T::Struct(from), T::Struct(to)) => to.iter().any(|field| {
            find_field(from, &field.name).is_some_and(|at| casts_differ(&from[at].data_type, &field.data_type))
        }),
        (_, T::Varchar) => from.is_nested(),
        _ => false,
    }
}

fn cast_timestamp(time: i64, to: &DataType) -> Option<Value> {
    match to {
        DataType::Timestamp | DataType::TimestampTz => Some(Value::from_i64(time, to)),
        DataType::Date => Some(Value::Date(day_of(time))),
        _ if is_infinite(time) => None,
        DataType::Time => Some(Value::Time(time_of_day(time))),
        DataType::BigInt => Some(Value::Int(to_millis(time))),
        _ => None,
    }
}

/// A number is rounded as a decimal would be. Anything else is read as in a file.
fn cast_json(json: Json<'_>, to: &DataType) -> Option<Value> {
    if to.is_integer()
        && let Some(number) = parse_decimal(json.raw())
    {
        return Dialect::Standard.cast_number(&Value::Decimal(number), to);
    }
    Spelling::default().read_json(json, to).ok()
}

pub(crate) fn cast_failure(value: &Value, to: &DataType) -> String {
    format!("cannot cast {} to {to}", quoted(value))
}

/// The whole part of a double, if a `BIGINT` holds it.
#[inline]
pub(crate) fn truncate_double(x: f64) -> Option<i64> {
    if (i64::MIN as f64..i64::MAX as f64).contains(&x) { Some(x as i64) } else { None }
}
