//! Values that hold no others, as text.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::value::swar::{ZERO_DIGITS, first_marked_byte};
use crate::value::time::{
    DATES, Day, MILLIS_PER_HOUR, MILLIS_PER_MINUTE, MILLIS_PER_SECOND, day_of, is_in_calendar, time_of_day,
};
use crate::value::{Dialect, Value};

/// Appends a value. For NULL or a nested value it appends nothing, since those are the caller's to spell.
pub(super) fn write(value: &Value, dialect: Dialect, out: &mut Vec<u8>) {
    match (value, dialect) {
        (Value::Null | Value::Array(_) | Value::Map(_) | Value::Struct(_), _) => {}
        (Value::Boolean(truth), Dialect::Postgres) => out.push(if *truth { b't' } else { b'f' }),
        (Value::Boolean(truth), _) => boolean(*truth, out),
        (Value::Int(n), _) => integer(*n, out),
        (Value::Double(x), Dialect::Ksql) => java_double(*x, out),
        (Value::Double(x), Dialect::Postgres) => {
            double(*x, out);
            drop_suffix(b".0", out);
        }
        (Value::Double(x), _) => double(*x, out),
        (Value::Decimal(number), _) => decimal(number.units(), number.scale(), out),
        (Value::Text(text), _) => out.extend_from_slice(text.as_bytes()),
        (Value::Bytes(bytes), Dialect::Postgres) => {
            out.extend_from_slice(br"\x");
            hex(bytes, out);
        }
        (Value::Bytes(bytes), _) => base64(bytes, out),
        (Value::Date(count) | Value::Time(count) | Value::Timestamp(count), Dialect::Topic) => integer(*count, out),
        (Value::Date(days), _) => date(*days, out),
        (Value::Time(millis), _) => time(*millis, out),
        (Value::Timestamp(millis), Dialect::Postgres) if is_in_calendar(*millis) => {
            date(day_of(*millis), out);
            out.push(b' ');
            time(*millis, out);
        }
        (Value::Timestamp(millis), _) => timestamp(*millis, out),
    }
}

/// What one of the writers appends, as a string.
pub(crate) fn collect(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut text = Vec::new();
    write(&mut text);
    String::from_utf8(text).expect("the writers append only UTF-8")
}

pub(super) fn drop_suffix(suffix: &[u8], out: &mut Vec<u8>) {
    if out.ends_with(suffix) {
        out.truncate(out.len() - suffix.len());
    }
}

#[inline]
pub(crate) fn boolean(truth: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(if truth { b"true" } else { b"false" });
}

#[inline(always)]
pub(crate) fn integer(n: i64, out: &mut Vec<u8>) {
    const EIGHT_DIGITS: u64 = 100_000_000;
    const LAST_BYTE: u64 = 1 << 56;
    let magnitude = n.unsigned_abs();
    if magnitude >= EIGHT_DIGITS * EIGHT_DIGITS {
        out.extend_from_slice(itoa::Buffer::new().format(n).as_bytes());
        return;
    }
    // Bytes are written whether or not they are wanted, since lengths and signs are hard to predict.
    out.push(b'-');
    out.truncate(out.len() - usize::from(n >= 0));

    let leading = digit_bytes(if magnitude < EIGHT_DIGITS { magnitude } else { magnitude / EIGHT_DIGITS });
    // The last digit stays even if it is a zero.
    let zeros = first_marked_byte(leading | LAST_BYTE);
    out.extend_from_slice(&((leading | ZERO_DIGITS) >> (8 * zeros)).to_le_bytes());
    out.truncate(out.len() - zeros);

    if magnitude >= EIGHT_DIGITS {
        out.extend_from_slice(&(digit_bytes(magnitude % EIGHT_DIGITS) | ZERO_DIGITS).to_le_bytes());
    }
}

/// The eight digits of a number, one to a byte. It halves them three times, dividing all the parts at once.
#[inline]
fn digit_bytes(n: u64) -> u64 {
    let fours = (n / 10_000) | ((n % 10_000) << 32);
    // For parts this small, the product and shift divide by 100 exactly, and the next pair by 10.
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let twos = hundreds | ((fours - 100 * hundreds) << 16);
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | ((twos - 10 * tens) << 8)
}

/// The shortest text that reads back as `x`.
#[inline]
pub(crate) fn double(x: f64, out: &mut Vec<u8>) {
    match x {
        f64::INFINITY => out.extend_from_slice(b"Infinity"),
        f64::NEG_INFINITY => out.extend_from_slice(b"-Infinity"),
        _ => out.extend_from_slice(ryu::Buffer::new().format(x).as_bytes()),
    }
}

/// A double as Java writes it: plain from 0.001 to ten million, and as `1.0E7` beyond.
fn java_double(x: f64, out: &mut Vec<u8>) {
    if !x.is_finite() || x == 0.0 || (1e-3..1e7).contains(&x.abs()) {
        // Adding zero drops the sign of `-0.0`.
        double(x + 0.0, out);
        return;
    }
    let mut text = format!("{x:E}");
    if !text.contains('.') {
        text = text.replace('E', ".0E");
    }
    out.extend_from_slice(text.as_bytes());
}

pub(crate) fn decimal(units: i128, scale: u8, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    with_point(units < 0, buffer.format(units.unsigned_abs()), scale.into(), out);
}

/// Appends `digits` with a point before the last `scale` of them.
#[inline]
pub(crate) fn with_point(is_negative: bool, digits: &str, scale: usize, out: &mut Vec<u8>) {
    let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale));
    if is_negative {
        out.push(b'-');
    }
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

pub(crate) fn base64(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(STANDARD.encode(bytes).as_bytes());
}

/// Two small hexadecimal digits for each byte.
pub(crate) fn hex(bytes: &[u8], out: &mut Vec<u8>) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    out.reserve(2 * bytes.len());
    for byte in bytes {
        out.extend([DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 0xf)]]);
    }
}

/// `2024-03-04`, or the bare count for a year of more than four digits.
pub(crate) fn date(days: i64, out: &mut Vec<u8>) {
    if !DATES.contains(&days) {
        integer(days, out);
        return;
    }
    let date = Day::of_number(days);
    // ISO 8601 gives a year with a sign six digits.
    if date.year() < 0 {
        out.extend_from_slice(b"-00");
    }
    let [y0, y1, y2, y3] = padded(date.year().abs());
    let [m0, m1] = padded(date.month());
    let [d0, d1] = padded(date.of_month());
    out.extend_from_slice(&[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1]);
}

/// `13:05:00`, with a fraction if there is one.
pub(crate) fn time(millis: i64, out: &mut Vec<u8>) {
    clock(millis, out);
    if millis % MILLIS_PER_SECOND != 0 {
        fraction(millis, out);
    }
}

/// `2024-03-04T13:05:00.000`, or the bare count for a year of more than four digits.
pub(crate) fn timestamp(millis: i64, out: &mut Vec<u8>) {
    if !is_in_calendar(millis) {
        integer(millis, out);
        return;
    }
    date(day_of(millis), out);
    out.push(b'T');
    clock(millis, out);
    fraction(millis, out);
}

#[inline]
fn clock(millis: i64, out: &mut Vec<u8>) {
    let time = time_of_day(millis);
    let [h0, h1] = padded(time / MILLIS_PER_HOUR);
    let [m0, m1] = padded(time / MILLIS_PER_MINUTE % 60);
    let [s0, s1] = padded(time / MILLIS_PER_SECOND % 60);
    out.extend_from_slice(&[h0, h1, b':', m0, m1, b':', s0, s1]);
}

#[inline]
fn fraction(millis: i64, out: &mut Vec<u8>) {
    let [f0, f1, f2] = padded(millis.rem_euclid(MILLIS_PER_SECOND));
    out.extend_from_slice(&[b'.', f0, f1, f2]);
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
