//! The shapes that Rust's types of time have in serde, besides ISO 8601: `SystemTime`, `Duration`, and the tuples of
//! the `time` and `chrono` crates.

use super::time::{Day, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, NANOS_PER_MICRO, time_of_day};
use super::{DataType, Interval, Value};

const SYSTEM_TIME: [&str; 2] = ["secs_since_epoch", "nanos_since_epoch"];
const DURATION: [&str; 2] = ["secs", "nanos"];
const INTERVAL: [&str; 3] = ["months", "days", "micros"];

/// A tuple or a struct that stands for a value of this type, as text. So it is checked as text would be.
pub(super) fn to_text(value: &Value, to: &DataType) -> Option<String> {
    if !to.is_temporal() && *to != DataType::Interval {
        return None;
    }
    let (names, parts): (Vec<&str>, Vec<i64>) = match value {
        Value::Array(items) => (Vec::new(), items.iter().map(Value::as_i64).collect::<Option<_>>()?),
        Value::Map(entries) => {
            entries.iter().map(|(name, part)| name.as_str().zip(part.as_i64())).collect::<Option<_>>()?
        }
        _ => return None,
    };
    match (to, &parts[..]) {
        (_, &[seconds, nanos]) if names == SYSTEM_TIME => {
            Some(jiff::Timestamp::new(seconds, nanos.try_into().ok()?).ok()?.to_string())
        }
        (DataType::Interval, [months, days, micros]) if names == INTERVAL => {
            Some(format!("{months} mon {days} d {micros} us"))
        }
        (DataType::Interval, [seconds, nanos]) if names.is_empty() || names == DURATION => {
            Some(format!("{seconds} s {nanos} ns"))
        }
        _ if !names.is_empty() => None,
        (DataType::Time, _) => clock_text(&parts),
        (_, &[year, day_of_year, ref rest @ ..]) => {
            let new_year = Day::new(year, 1, 1)?;
            let date = Some(new_year.plus_days(day_of_year.clamp(0, 367) - 1)).filter(|date| date.year() == year)?;
            let date = Value::Date(date.number());
            Some(if rest.is_empty() { date.to_string() } else { format!("{date}T{}", clock_text(rest)?) })
        }
        _ => None,
    }
}

/// An hour, a minute, a second and nanoseconds, and perhaps the three parts of an offset.
fn clock_text(parts: &[i64]) -> Option<String> {
    let [hour, minute, second, nanos, offset @ ..] = parts else { return None };
    let clock = format!("{hour:02}:{minute:02}:{second:02}.{nanos:09}");
    match *offset {
        [] => Some(clock),
        [hours, minutes, seconds] => {
            let sign = if offset.iter().any(|&part| part < 0) { '-' } else { '+' };
            let [hours, minutes, seconds] = [hours, minutes, seconds].map(i64::unsigned_abs);
            Some(format!("{clock}{sign}{hours:02}:{minutes:02}:{seconds:02}"))
        }
        _ => None,
    }
}

/// The tuple that stands for a date, a time or an interval.
pub(super) fn to_tuple(value: &Value, with_offset: bool) -> Option<Value> {
    let date = |date: Day| vec![date.year(), date.of_year()];
    let clock = |time: i64| {
        let (seconds, nanos) = seconds_and_nanos(time % MICROS_PER_MINUTE);
        vec![time / MICROS_PER_HOUR, time / MICROS_PER_MINUTE % 60, seconds, nanos]
    };
    let parts = match *value {
        Value::Date(days) => date(Day::of_number(days)),
        Value::Time(time) => clock(time),
        Value::Timestamp(time) | Value::TimestampTz(time) => {
            let offset = if with_offset { vec![0; 3] } else { Vec::new() };
            [date(Day::of_timestamp(time)), clock(time_of_day(time)), offset].concat()
        }
        Value::Interval(interval) => <[i64; 2]>::from(seconds_and_nanos(interval.fixed_length()?)).to_vec(),
        _ => return None,
    };
    Some(Value::Array(parts.into_iter().map(Value::Int).collect()))
}

/// The fields of a `SystemTime` or a `Duration`.
pub(super) fn to_std_struct(value: &Value) -> Option<Value> {
    let (names, micros) = match *value {
        Value::Timestamp(time) | Value::TimestampTz(time) => (SYSTEM_TIME, time),
        Value::Interval(interval) => (DURATION, interval.fixed_length()?),
        _ => return None,
    };
    Some(fields(names, seconds_and_nanos(micros).into()))
}

/// The fields of an [`Interval`].
pub(super) fn to_own_struct(interval: Interval) -> Value {
    fields(INTERVAL, [interval.months().into(), interval.days().into(), interval.micros()])
}

fn fields<const N: usize>(names: [&str; N], parts: [i64; N]) -> Value {
    Value::Map(names.into_iter().map(Value::from).zip(parts.map(Value::Int)).collect())
}

/// The nanoseconds are never negative.
fn seconds_and_nanos(micros: i64) -> (i64, i64) {
    (micros.div_euclid(MICROS_PER_SECOND), micros.rem_euclid(MICROS_PER_SECOND) * NANOS_PER_MICRO)
}
