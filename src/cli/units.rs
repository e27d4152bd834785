//! The values of flags.

use std::str::FromStr;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

/// `NAME=VALUE`.
pub(super) fn named(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() && !value.is_empty() && !name.contains("://") => {
            Ok((name.to_owned(), value.to_owned()))
        }
        _ => Err("expected the name of a stream or table, then =, then the place"),
    }
}

/// One of the library's names, such as a format's.
pub(super) fn parsed<T: FromStr<Err = crate::Error>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: crate::Error| error.to_string())
}

/// A time with its unit. A bare number is in milliseconds.
pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    let units = [("", 1e-3), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("min", 60.0), ("h", 3600.0)];
    let seconds = measure(text, &units).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("expected a time such as 250ms or 2s")
}

/// A date, or a date and a time. Without an offset it is in UTC.
pub(super) fn instant(text: &str) -> Result<SystemTime, &'static str> {
    let in_utc = |_| Offset::UTC.to_timestamp(text.parse::<DateTime>()?);
    text.parse::<Timestamp>()
        .or_else(in_utc)
        .map(SystemTime::from)
        .map_err(|_| "expected a time such as 2025-06-01T12:00:00Z")
}

/// Bytes. `KB` and its like are powers of 1000, and `K` and `KiB` of 1024.
pub(super) fn size(text: &str) -> Result<u64, &'static str> {
    let mut units = vec![(String::new(), 1.0), ("b".to_owned(), 1.0)];
    for (prefix, power) in ["k", "m", "g", "t"].into_iter().zip(1..) {
        let decimal = 1000_f64.powi(power);
        let binary = 1024_f64.powi(power);
        units.extend([(format!("{prefix}b"), decimal), (format!("{prefix}ib"), binary), (prefix.to_owned(), binary)]);
    }
    measure(text, &units).map(|bytes| bytes as u64).ok_or("expected a size such as 500MB or 2GiB")
}

/// A number times the factor of the unit that follows it.
fn measure(text: &str, units: &[(impl AsRef<str>, f64)]) -> Option<f64> {
    let unit_start = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, unit) = text.split_at(unit_start);
    let (_, factor) = units.iter().find(|(name, _)| name.as_ref().eq_ignore_ascii_case(unit.trim()))?;
    Some(number.parse::<f64>().ok()? * factor)
}
