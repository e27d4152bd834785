//! How Debezium encodes decimals, dates and times.

use num_bigint::BigInt;

use crate::value::read::read_base64;
use crate::value::time::{DATES, INFINITY, MILLIS_PER_DAY, MINUS_INFINITY, NANOS_PER_MICRO, widen_date};
use crate::value::write::scalar;
use crate::value::{DataType, Decimal, Interval, Json, Misfit, Spelling, TimeFormat, UNTYPED, Value};

/// How many of each unit make a millisecond.
const MILLIS: i64 = 1;
const MICROS: i64 = 1_000;
const NANOS: i64 = 1_000_000;

/// What the PostgreSQL connector sends for an infinite timestamp, in any unit.
const POSTGRES_INFINITY: i64 = 9_223_372_036_825_200_000;
const POSTGRES_MINUS_INFINITY: i64 = -9_223_372_036_832_400_000;

/// Bounds on a decimal, far beyond any that a column holds, so that making its text is cheap.
const MAX_DECIMAL_BYTES: usize = 512;
const MAX_SCALE: u64 = 1000;

#[derive(Clone, Copy)]
enum Encoding {
    /// Two's complement, in base64, at this scale.
    Decimal(i64),
    Days,
    /// Since midnight, in this many units to the millisecond.
    Time(i64),
    /// Since 1970, in this many units to the millisecond.
    Timestamp(i64),
    /// In this many units to the millisecond.
    Duration(i64),
}

impl Encoding {
    fn of_schema(schema: Json<'_>) -> Option<Self> {
        let [name, parameters] = schema.pick(["name", "parameters"]);
        let name = name?.text();
        let short = name.strip_prefix("io.debezium.time.").or(name.strip_prefix("org.apache.kafka.connect.data."))?;
        Some(match short {
            "Decimal" => Self::Decimal(parameters?.member("scale")?.as_i64()?),
            "Date" => Self::Days,
            "Time" => Self::Time(MILLIS),
            "MicroTime" => Self::Time(MICROS),
            "NanoTime" => Self::Time(NANOS),
            "Timestamp" => Self::Timestamp(MILLIS),
            "MicroTimestamp" => Self::Timestamp(MICROS),
            "NanoTimestamp" => Self::Timestamp(NANOS),
            "MicroDuration" => Self::Duration(MICROS),
            "NanoDuration" => Self::Duration(NANOS),
            _ => return None,
        })
    }

    /// Without a schema, the size of a count shows its unit, and the column's type gives a decimal's scale.
    fn guess(value: Json<'_>, to: &DataType, spelling: &Spelling) -> Option<Self> {
        let magnitude = || value.raw().parse().ok().map(i64::saturating_abs);
        let has_epoch_unit = matches!(spelling.timestamp_format, Some(TimeFormat::Epoch(_)));
        match *to {
            DataType::Decimal { scale, .. } if value.is_string() && is_base64_decimal(&value.text(), scale) => {
                Some(Self::Decimal(scale.into()))
            }
            DataType::Time => magnitude().map(time_unit).map(Self::Time),
            DataType::Timestamp | DataType::TimestampTz if !has_epoch_unit => {
                magnitude().map(timestamp_unit).map(Self::Timestamp)
            }
            DataType::Interval => Some(Self::Duration(MICROS)),
            _ => None,
        }
    }
}

fn is_base64_decimal(text: &str, scale: u8) -> bool {
    // Digits alone can be both. As text, a decimal with a scale has a point, which base64 never has.
    let is_number = text.parse::<f64>().is_ok() && (scale == 0 || !text.len().is_multiple_of(4));
    !text.is_empty() && !is_number && read_base64(text).is_ok()
}

/// Microseconds are the usual unit, so a small count of whole seconds in them is taken as such.
fn time_unit(count: i64) -> i64 {
    const MICROS_PER_SECOND: i64 = 1_000_000;
    if count >= MILLIS_PER_DAY * MICROS {
        NANOS
    } else if count >= MILLIS_PER_DAY || count % MICROS_PER_SECOND == 0 {
        MICROS
    } else {
        MILLIS
    }
}

/// The coarsest unit in which the count falls before the year 10000, so that 9999-12-31 keeps its unit.
fn timestamp_unit(count: i64) -> i64 {
    let end = (DATES.end() + 1) * MILLIS_PER_DAY;
    [MILLIS, MICROS].into_iter().find(|unit| count < end * unit).unwrap_or(NANOS)
}

/// A column's value. `schema` is that column's, if the event has one.
pub(super) fn read(
    value: Json<'_>,
    schema: Option<Json<'_>>,
    to: &DataType,
    spelling: &Spelling,
) -> Result<Value, Misfit> {
    // A decimal whose column has no fixed scale brings its own.
    if to.is_numeric()
        && let [Some(scale), Some(base64)] = value.pick(["scale", "value"])
    {
        return read_decimal(base64, scale.as_i64().ok_or_else(Misfit::default)?, to, spelling);
    }
    let encoding = match schema {
        Some(schema) => Encoding::of_schema(schema),
        None => Encoding::guess(value, to, spelling),
    };
    let (from, found) = match (encoding, value.raw().parse::<i64>()) {
        (Some(Encoding::Decimal(scale)), _) if value.is_string() => return read_decimal(value, scale, to, spelling),
        (Some(Encoding::Days), Ok(days)) => (DataType::Date, Value::Date(days.try_into().map_or(days, widen_date))),
        (Some(Encoding::Time(unit)), Ok(count)) => (UNTYPED.clone(), Value::Time(micros(count, unit, spelling)?)),
        (Some(Encoding::Timestamp(unit)), Ok(count)) => {
            (DataType::Timestamp, Value::Timestamp(micros(count, unit, spelling)?))
        }
        (Some(Encoding::Duration(unit)), Ok(count)) if *to == DataType::Interval => {
            return Ok(Interval::of_micros(micros(count, unit, spelling)?).into());
        }
        // A document travels as a string that holds it.
        _ if to.is_json() && value.is_string() => return spelling.read(&value.text(), to),
        _ => return spelling.read_json(value, to),
    };
    spelling.fit(found, &from, to)
}

fn micros(count: i64, unit: i64, spelling: &Spelling) -> Result<i64, Misfit> {
    match (count, unit) {
        (POSTGRES_INFINITY, _) => Ok(INFINITY),
        (POSTGRES_MINUS_INFINITY, _) => Ok(MINUS_INFINITY),
        (_, NANOS) => {
            spelling.note_finer_digits(count % NANOS_PER_MICRO != 0)?;
            Ok(count.div_euclid(NANOS_PER_MICRO))
        }
        _ => count.checked_mul(MICROS / unit).ok_or_else(Misfit::out_of_range),
    }
}

fn read_decimal(base64: Json<'_>, scale: i64, to: &DataType, spelling: &Spelling) -> Result<Value, Misfit> {
    let text = decimal_text(&read_base64(&base64.text())?, scale).ok_or_else(Misfit::out_of_range)?;
    if to.is_numeric() { spelling.read_plain_number(&text, to) } else { spelling.read(&text, to) }
}

/// The number whose units are `bytes`, in big-endian two's complement. `None` if it is absurdly long.
///
/// It is text because it may have more digits than a `DECIMAL`, and still fit its column once it is rounded.
pub(in crate::format) fn decimal_text(bytes: &[u8], scale: i64) -> Option<String> {
    if bytes.len() > MAX_DECIMAL_BYTES || scale.unsigned_abs() > MAX_SCALE {
        return None;
    }
    let units = BigInt::from_signed_bytes_be(bytes);
    let Ok(places) = usize::try_from(scale) else { return Some(format!("{units}e{}", -scale)) };
    Some(scalar::collect(|out| scalar::with_point(units < BigInt::ZERO, &units.magnitude().to_string(), places, out)))
}

/// The type of a column, from its schema. `None` where the values must show it.
pub(in crate::format) fn column_type(schema: Json<'_>) -> Option<DataType> {
    let [kind, name] = schema.pick(["type", "name"]);
    let name = name.map(Json::text).unwrap_or_default();
    Some(match (Encoding::of_schema(schema), kind?.text().as_ref()) {
        (Some(Encoding::Decimal(scale)), _) => {
            let precision = Decimal::MAX_PRECISION;
            DataType::Decimal { precision, scale: scale.clamp(0, precision.into()) as u8 }
        }
        (Some(Encoding::Days), _) => DataType::Date,
        (Some(Encoding::Time(_)), _) => DataType::Time,
        (Some(Encoding::Timestamp(_)), _) => DataType::Timestamp,
        (Some(Encoding::Duration(_)), _) => DataType::Interval,
        _ if name == "io.debezium.time.Interval" => DataType::Interval,
        _ if name == "io.debezium.time.ZonedTimestamp" => DataType::TimestampTz,
        _ if name == "io.debezium.data.Json" => DataType::Json,
        _ if name == "io.debezium.data.Uuid" => DataType::Uuid,
        _ if name == "io.debezium.time.ZonedTime" => DataType::Time,
        _ if name == "io.debezium.data.VariableScaleDecimal" => DataType::Double,
        (_, "boolean") => DataType::Boolean,
        (_, "int8" | "int16" | "int32") => DataType::Int,
        (_, "int64") => DataType::BigInt,
        (_, "float" | "double" | "float32" | "float64") => DataType::Double,
        (_, "string") => DataType::Varchar,
        (_, "bytes") => DataType::Bytes,
        _ => return None,
    })
}
