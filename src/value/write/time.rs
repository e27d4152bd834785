//! Dates, times and intervals, as text.

use super::scalar::{drop_suffix, integer};
use jiff::tz::TimeZone;

use crate::value::time::{
    DATES, Day, MICROS_PER_HOUR, MICROS_PER_MILLI, MICROS_PER_MINUTE, MICROS_PER_SECOND, day_of, is_in_calendar,
    is_infinite, time_of_day, to_local, to_millis,
};
use crate::value::{Interval, Notation};

/// `2024-03-04`, or the bare count for a year of more than four digits.
pub(crate) fn date(days: i64, out: &mut Vec<u8>) {
    if !DATES.contains(&days) {
        return outside_calendar(days, out);
    }
    let date = Day::of_number(days);
    // ISO 8601 gives a year with a sign six digits.
    if date.year() < 0 {
        out.extend_from_slice(b"-00");
    }
    out.extend_from_slice(&padded::<4>(date.year().abs()));
    month_and_day(date, out);
}

/// `13:05:00`, with a fraction if there is one.
pub(crate) fn time(micros: i64, out: &mut Vec<u8>) {
    clock(micros, out);
    if micros % MICROS_PER_SECOND != 0 {
        fraction(micros, out);
    }
}

/// The same, with no zeros at the end of the fraction.
pub(super) fn trimmed_time(micros: i64, out: &mut Vec<u8>) {
    clock(micros, out);
    trimmed_fraction(micros, out);
}

/// `2024-03-04T13:05:00.000`, or the bare count of milliseconds for a year of more than four digits.
pub(crate) fn timestamp(micros: i64, out: &mut Vec<u8>) {
    if !is_in_calendar(micros) {
        return outside_calendar(to_millis(micros), out);
    }
    date(day_of(micros), out);
    out.push(b'T');
    clock(micros, out);
    fraction(micros, out);
}

/// `2024-03-04T13:05:00.000Z`.
pub(crate) fn timestamp_tz(micros: i64, out: &mut Vec<u8>) {
    timestamp(micros, out);
    if is_in_calendar(micros) {
        out.push(b'Z');
    }
}

/// A time or a timestamp with the `nanos` that follow its last microsecond, for an input that has them.
#[cfg(feature = "arrow")]
pub(crate) fn with_nanos(value: &crate::Value, nanos: i64) -> String {
    let text = value.to_string();
    if nanos == 0 {
        return text;
    }
    let micros = value.as_i64().unwrap_or_default().rem_euclid(MICROS_PER_SECOND);
    let whole_seconds = text.split('.').next().unwrap_or_default();
    let offset = if text.ends_with('Z') { "Z" } else { "" };
    format!("{whole_seconds}.{micros:06}{nanos:03}{offset}")
}

/// `2024-03-04`, or `0044-03-15 BC`.
pub(super) fn postgres_date(days: i64, out: &mut Vec<u8>) {
    with_era(days, out, |_| {});
}

/// `2024-03-04 13:05:00`, and then the offset.
pub(super) fn postgres_timestamp(micros: i64, offset: &str, out: &mut Vec<u8>) {
    with_era(day_of(micros), out, |out| {
        out.push(b' ');
        trimmed_time(micros, out);
        out.extend_from_slice(offset.as_bytes());
    });
}

/// An instant as PostgreSQL shows it in a zone: `2024-03-04 18:50:00+05:45`.
pub(crate) fn instant_in_zone(micros: i64, zone: &TimeZone) -> String {
    if is_infinite(micros) {
        return super::to_text(&crate::Value::TimestampTz(micros), &crate::DataType::TimestampTz, Notation::Standard);
    }
    let mut out = Vec::new();
    let local = to_local(micros, zone);
    let seconds = (local - micros) / MICROS_PER_SECOND;
    let parts = [seconds.abs() / 3600, seconds.abs() / 60 % 60, seconds.abs() % 60];
    let shown = parts.iter().rposition(|&part| part != 0).unwrap_or(0) + 1;
    let parts: Vec<String> = parts[..shown].iter().map(|part| format!("{part:02}")).collect();
    let sign = if seconds < 0 { '-' } else { '+' };
    postgres_timestamp(local, &format!("{sign}{}", parts.join(":")), &mut out);
    String::from_utf8_lossy(&out).into_owned()
}

/// `2024-03-04T13:05:00`, and then the offset, as PostgreSQL has it in JSON.
pub(super) fn json_timestamp(micros: i64, offset: &str, out: &mut Vec<u8>) {
    with_era(day_of(micros), out, |out| {
        out.push(b'T');
        trimmed_time(micros, out);
        out.extend_from_slice(offset.as_bytes());
    });
}

/// A date, what `rest` appends, and `BC` before the year 1.
fn with_era(days: i64, out: &mut Vec<u8>, rest: impl FnOnce(&mut Vec<u8>)) {
    if is_infinite(days) {
        return outside_calendar(days, out);
    }
    let date = Day::of_number(days);
    match date.year().max(1 - date.year()) {
        year @ ..=9999 => out.extend_from_slice(&padded::<4>(year)),
        year => integer(year, out),
    }
    month_and_day(date, out);
    rest(out);
    if date.year() < 1 {
        out.extend_from_slice(b" BC");
    }
}

/// `1 year 2 mons 3 days 04:05:06.5`, as PostgreSQL has it.
pub(super) fn interval(interval: Interval, out: &mut Vec<u8>) {
    let start = out.len();
    let mut follows_negative = false;
    for (amount, unit) in [(interval.months() / 12, "year"), (interval.months() % 12, "mon"), (interval.days(), "day")]
    {
        if amount != 0 {
            let sign = if follows_negative && amount > 0 { "+" } else { "" };
            let plural = if amount == 1 { "" } else { "s" };
            out.extend_from_slice(format!("{sign}{amount} {unit}{plural} ").as_bytes());
            follows_negative = amount < 0;
        }
    }
    if interval.micros() == 0 && out.len() > start {
        return drop_suffix(b" ", out);
    }
    if interval.micros() < 0 {
        out.push(b'-');
    } else if follows_negative {
        out.push(b'+');
    }
    let hours = (interval.micros() / MICROS_PER_HOUR).abs();
    let within_hour = (interval.micros() % MICROS_PER_HOUR).abs();
    let minutes = within_hour / MICROS_PER_MINUTE;
    let seconds = within_hour / MICROS_PER_SECOND % 60;
    out.extend_from_slice(format!("{hours:02}:{minutes:02}:{seconds:02}").as_bytes());
    trimmed_fraction(within_hour, out);
}

#[cold]
fn outside_calendar(count: i64, out: &mut Vec<u8>) {
    if !is_infinite(count) {
        return integer(count, out);
    }
    out.extend_from_slice(if count < 0 { b"-infinity" } else { b"infinity" });
}

#[inline]
fn month_and_day(date: Day, out: &mut Vec<u8>) {
    let [m0, m1] = padded(date.month());
    let [d0, d1] = padded(date.of_month());
    out.extend_from_slice(&[b'-', m0, m1, b'-', d0, d1]);
}

#[inline]
fn clock(micros: i64, out: &mut Vec<u8>) {
    let time = time_of_day(micros);
    let [h0, h1] = padded(time / MICROS_PER_HOUR);
    let [m0, m1] = padded(time / MICROS_PER_MINUTE % 60);
    let [s0, s1] = padded(time / MICROS_PER_SECOND % 60);
    out.extend_from_slice(&[h0, h1, b':', m0, m1, b':', s0, s1]);
}

/// Three digits, or six if the rest are not zero.
#[inline]
fn fraction(micros: i64, out: &mut Vec<u8>) {
    let fraction = micros.rem_euclid(MICROS_PER_SECOND);
    let [f0, f1, f2] = padded(fraction / MICROS_PER_MILLI);
    out.extend_from_slice(&[b'.', f0, f1, f2]);
    if fraction % MICROS_PER_MILLI != 0 {
        out.extend_from_slice(&padded::<3>(fraction));
    }
}

fn trimmed_fraction(micros: i64, out: &mut Vec<u8>) {
    if micros % MICROS_PER_SECOND != 0 {
        fraction(micros, out);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

/// The last `N` digits of a small number that is not negative.
#[inline(always)]
fn padded<const N: usize>(number: i64) -> [u8; N] {
    let mut rest = number as u32;
    let mut digits = [0; N];
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (rest % 10) as u8;
        rest /= 10;
    }
    digits
}
