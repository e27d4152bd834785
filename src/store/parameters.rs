//! The values of `$1`, `$2` and so on.

use serde::Serialize;

use crate::expr::common_type;
use crate::value::{DataType, Decimal, Spelling, Value, conform, parse_decimal, to_untyped};
use crate::{Error, ErrorKind, Result};

/// The values as they were given, of which there must be `count`.
pub(crate) fn listed<T: Serialize + ?Sized>(parameters: &T, count: usize) -> Result<Vec<Value>> {
    let values = match to_untyped(parameters)? {
        Value::Array(values) => values,
        // `()` is no value, and `None` is one.
        Value::Null if count == 0 || size_of_val(parameters) == 0 => Vec::new(),
        single => vec![single],
    };
    if values.len() != count {
        let message = format!("the statement has {count} parameters, but was given {}", values.len());
        return Err(Error::new(ErrorKind::Usage, message));
    }
    Ok(values)
}

/// The values fitted to their types.
pub(crate) fn typed(values: Vec<Value>, types: &[DataType]) -> Result<Vec<Value>> {
    let fit = |(index, (value, data_type)): (usize, (Value, &DataType))| {
        conform(value, data_type, &Spelling::default()).map_err(|error| error.at(format!("parameter ${}", index + 1)))
    };
    values.into_iter().zip(types).enumerate().map(fit).collect()
}

/// The types to bind again with, if an inferred type cannot hold its value. A parameter then means what the same
/// value means as a literal: in `price > $1`, 1.005 is not rounded to the cents of `price`.
pub(crate) fn own_types(values: &[Value], inferred: &[DataType]) -> Option<Vec<DataType>> {
    let pairs = || values.iter().zip(inferred);
    if pairs().all(|(value, inferred)| own_type(value, inferred).is_none()) {
        return None;
    }
    Some(pairs().map(|(value, inferred)| own_type(value, inferred).unwrap_or_else(|| inferred.clone())).collect())
}

/// The type that a value has as a literal, unless `inferred` holds it as it is.
fn own_type(value: &Value, inferred: &DataType) -> Option<DataType> {
    use DataType as T;
    let fits = |data_type| conform(value.clone(), data_type, &Spelling::default()).is_ok();
    Some(match (value, inferred) {
        (Value::Int(n), T::Int) if i32::try_from(*n).is_err() => T::BigInt,
        (Value::Int(n), T::Decimal { .. }) if !holds(inferred, Decimal::from_integer(*n)) => T::BigInt,
        (Value::Int(_), T::Varchar) => T::BigInt,
        (Value::Double(_), T::Int | T::BigInt | T::Decimal { .. } | T::Varchar) => T::Double,
        (Value::Decimal(decimal), T::Int | T::BigInt | T::Decimal { .. } | T::Varchar)
            if !holds(inferred, *decimal) =>
        {
            let digits = decimal.units().unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1;
            let scale = decimal.scale().min(Decimal::MAX_PRECISION);
            T::Decimal { precision: digits.clamp(scale, Decimal::MAX_PRECISION), scale }
        }
        // The decimals of other crates come as text.
        (Value::Text(text), T::Int | T::BigInt | T::Decimal { .. }) => match text.trim().parse() {
            Ok(n) => own_type(&Value::Int(n), inferred)?,
            Err(_) => own_type(&parse_decimal(text.trim())?.into(), inferred)?,
        },
        (Value::Array(items), T::Array(element)) => {
            let own = items.iter().filter_map(|item| own_type(item, element));
            let widest = own.reduce(|a, b| common_type(&a, &b).unwrap_or(a))?;
            T::array(common_type(&widest, element).unwrap_or(widest))
        }
        (Value::Boolean(_), T::Varchar) => T::Boolean,
        (Value::Date(_), T::Varchar) => T::Date,
        (Value::Time(_), T::Varchar) => T::Time,
        (Value::Interval(_), T::Varchar) => T::Interval,
        (Value::Timestamp(_), T::Date | T::Varchar) => T::Timestamp,
        (Value::TimestampTz(_), T::Date | T::Varchar) => T::TimestampTz,
        (Value::Text(_) | Value::Array(_) | Value::Map(_), T::Date) if !fits(inferred) && fits(&T::Timestamp) => {
            T::Timestamp
        }
        _ => return None,
    })
}

fn holds(data_type: &DataType, decimal: Decimal) -> bool {
    let DataType::Decimal { precision, scale } = *data_type else { return false };
    decimal.rounded_to(precision, scale) == Some(decimal)
}
