//! Values that hold no others, as text.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use uuid::Uuid;

use super::time::{date, interval, postgres_date, postgres_timestamp, time, timestamp, timestamp_tz, trimmed_time};
use crate::value::swar::{ZERO_DIGITS, first_marked_byte};
use crate::value::time::to_millis;
use crate::value::{Notation, Value};

/// Appends a value. For NULL or a nested value it appends nothing, since those are the caller's to spell.
pub(super) fn write(value: &Value, notation: Notation, out: &mut Vec<u8>) {
    match (value, notation) {
        (Value::Null | Value::Array(_) | Value::Map(_) | Value::Struct(_), _) => {}
        (Value::Boolean(truth), Notation::Postgres) => out.push(if *truth { b't' } else { b'f' }),
        (Value::Boolean(truth), _) => boolean(*truth, out),
        (Value::Int(n), _) => integer(*n, out),
        (Value::Double(x), Notation::Ksql) => java_double(*x, out),
        (Value::Double(x), Notation::Standard | Notation::Postgres) => postgres_double(*x, out),
        (Value::Double(x), _) => double(*x, out),
        (Value::Decimal(number), _) => decimal(number.units(), number.scale(), out),
        (Value::Text(text) | Value::Json(text), _) => out.extend_from_slice(text.as_bytes()),
        (Value::Bytes(bytes), Notation::Standard | Notation::Postgres) => {
            out.extend_from_slice(br"\x");
            hex(bytes, out);
        }
        (Value::Bytes(bytes), _) => base64(bytes, out),
        (Value::Uuid(bytes), _) => uuid(bytes, out),
        (Value::Interval(length), _) => interval(*length, out),
        (Value::Date(days), Notation::Topic) => integer(*days, out),
        (Value::Date(days), Notation::Standard | Notation::Postgres) => postgres_date(*days, out),
        (Value::Date(days), _) => date(*days, out),
        (Value::Time(micros) | Value::Timestamp(micros) | Value::TimestampTz(micros), Notation::Topic) => {
            integer(to_millis(*micros), out);
        }
        (Value::Time(micros), Notation::Standard | Notation::Postgres) => trimmed_time(*micros, out),
        (Value::Time(micros), _) => time(*micros, out),
        (Value::Timestamp(micros), Notation::Standard | Notation::Postgres) => {
            postgres_timestamp(*micros, "", out);
        }
        (Value::Timestamp(micros), _) => timestamp(*micros, out),
        (Value::TimestampTz(micros), Notation::Standard | Notation::Postgres) => {
            postgres_timestamp(*micros, "+00", out);
        }
        (Value::TimestampTz(micros), _) => timestamp_tz(*micros, out),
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

/// A double as PostgreSQL writes it: plain from 0.0001 up to 15 digits, and as `1e+15` beyond.
fn postgres_double(x: f64, out: &mut Vec<u8>) {
    if !x.is_finite() || x == 0.0 || (1e-4..1e15).contains(&x.abs()) {
        double(x + 0.0, out);
        drop_suffix(b".0", out);
        return;
    }
    out.extend_from_slice(with_c_exponent(&format!("{x:e}")).as_bytes());
}

/// Gives Rust's `1e5` the exponent that C writes, as in `1e+05`.
pub(crate) fn with_c_exponent(number: &str) -> String {
    match number.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => number.to_owned(),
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

fn uuid(bytes: &[u8; 16], out: &mut Vec<u8>) {
    let mut buffer = Uuid::encode_buffer();
    out.extend_from_slice(Uuid::from_bytes_ref(bytes).hyphenated().encode_lower(&mut buffer).as_bytes());
}
