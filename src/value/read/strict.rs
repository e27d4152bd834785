//! The spellings that programs write, read without allocating. `None` means only that the full reader must look.

use crate::value::swar::{ZERO_DIGITS, non_digits};
use crate::value::time::{MICROS_PER_DAY, clock_micros, days_since_epoch};

/// What a word of eight digits is worth, beside the word after it.
const EIGHT_DIGITS: i64 = 100_000_000;

/// The most digits that always fit an `i64`.
const SAFE_DIGITS: usize = 18;

/// The integer in `text[start..end]`. It reads whole words, which may begin before `start`.
#[inline(always)]
pub(crate) fn integer(text: &[u8], start: usize, end: usize) -> Option<i64> {
    let is_negative = *text.get(start)? == b'-';
    let digits = (end - start).wrapping_sub(usize::from(is_negative));
    let magnitude = match digits {
        1..=8 => last_digits(text, end, digits)?,
        9..=16 => last_digits(text, end - 8, digits - 8)? * EIGHT_DIGITS + last_digits(text, end, 8)?,
        17..=19 => {
            let upper = last_digits(text, end - 16, digits - 16)? * EIGHT_DIGITS + last_digits(text, end - 8, 8)?;
            upper.checked_mul(EIGHT_DIGITS)?.checked_add(last_digits(text, end, 8)?)?
        }
        _ => return None,
    };
    Some(if is_negative { -magnitude } else { magnitude })
}

/// The number in the `count` bytes before `end`, where `count` is from 1 to 8.
#[inline(always)]
fn last_digits(text: &[u8], end: usize, count: usize) -> Option<i64> {
    let word = u64::from_le_bytes(*text.get(..end)?.last_chunk()?);
    let digits = (word ^ ZERO_DIGITS) & (u64::MAX << (64 - 8 * count));
    if non_digits(digits) != 0 {
        return None;
    }
    // Neighbours are joined into pairs, then fours, then the whole.
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64)
}

#[inline(always)]
pub(crate) fn double(text: &[u8]) -> Option<f64> {
    fast_float2::parse(text).ok().filter(|x: &f64| x.is_finite())
}

#[inline(always)]
pub(crate) fn boolean(text: &[u8]) -> Option<bool> {
    match text {
        b"false" => Some(false),
        b"true" => Some(true),
        _ => None,
    }
}

/// The units of a short decimal that needs no rounding.
#[inline]
pub(crate) fn decimal(text: &[u8], scale: u8) -> Option<i128> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let is_negative = digits.len() < text.len();
    if digits.len() > SAFE_DIGITS || !digits.last()?.is_ascii_digit() {
        return None;
    }
    let mut units: i64 = 0;
    let mut places = None;
    for (index, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => units = units * 10 + i64::from(byte - b'0'),
            b'.' if places.is_none() => places = Some(digits.len() - index - 1),
            _ => return None,
        }
    }
    let missing_places = u32::from(scale).checked_sub(places.unwrap_or(0) as u32)?;
    let units = i128::from(units) * i128::from(10_i64.checked_pow(missing_places)?);
    Some(if is_negative { -units } else { units })
}

/// `2024-03-04`, in days.
#[inline]
pub(crate) fn date(text: &[u8]) -> Option<i64> {
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = text else { return None };
    let year = two_digits(y0, y1)? * 100 + two_digits(y2, y3)?;
    days_since_epoch(year, two_digits(m0, m1)?, two_digits(d0, d1)?)
}

/// `10:30:00` with any fraction that is no finer than that, in microseconds.
#[inline]
pub(crate) fn time(text: &[u8]) -> Option<i64> {
    let &[h0, h1, b':', m0, m1, b':', s0, s1, ref fraction @ ..] = text else { return None };
    let hour = two_digits(h0, h1)?;
    let minute = two_digits(m0, m1)?;
    let second = two_digits(s0, s1)?;
    let micros = match fraction {
        [] => 0,
        [b'.', digits @ ..] if !is_finer(digits) => fraction_micros(digits)?,
        _ => return None,
    };
    if hour < 24 && minute < 60 && second < 60 { Some(clock_micros(hour, minute, second) + micros) } else { None }
}

/// `2024-03-04T10:30:00`, with such a fraction and perhaps a `Z`, in microseconds.
#[inline]
pub(crate) fn timestamp(text: &[u8]) -> Option<i64> {
    let (day, [b'T' | b' ', clock @ ..]) = text.split_at_checked("yyyy-MM-dd".len())? else { return None };
    Some(date(day)? * MICROS_PER_DAY + time(clock.strip_suffix(b"Z").unwrap_or(clock))?)
}

/// What each digit after a point is worth, in microseconds.
const FRACTION_DIGITS: [i64; 6] = [100_000, 10_000, 1000, 100, 10, 1];

/// The whole microseconds in the digits after a point.
#[inline]
pub(super) fn fraction_micros(digits: &[u8]) -> Option<i64> {
    if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    Some(digits.iter().zip(FRACTION_DIGITS).map(|(digit, worth)| i64::from(digit - b'0') * worth).sum())
}

/// Whether the digits after a point hold a part of a microsecond.
#[inline]
pub(super) fn is_finer(digits: &[u8]) -> bool {
    digits.iter().skip(FRACTION_DIGITS.len()).any(|&digit| digit != b'0')
}

#[inline(always)]
fn two_digits(tens: u8, units: u8) -> Option<i64> {
    let tens = tens.wrapping_sub(b'0');
    let units = units.wrapping_sub(b'0');
    if tens < 10 && units < 10 { Some(i64::from(tens * 10 + units)) } else { None }
}
