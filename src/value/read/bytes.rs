use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

use crate::value::Misfit;

/// Base64, with or without its padding.
pub(crate) fn read_base64(text: &str) -> Result<Vec<u8>, Misfit> {
    STANDARD.decode(text).or_else(|_| STANDARD_NO_PAD.decode(text)).map_err(|_| Misfit::because("it is not base64"))
}

/// Two hexadecimal digits for each byte.
pub(crate) fn read_hex(digits: &str) -> Option<Vec<u8>> {
    let (pairs, []) = digits.as_bytes().as_chunks() else { return None };
    let nibble = |digit: u8| char::from(digit).to_digit(16);
    pairs.iter().map(|&[high, low]| Some((nibble(high)? << 4 | nibble(low)?) as u8)).collect()
}

/// PostgreSQL's `bytea`: `\x` and hexadecimal digits, or text with no escapes in it.
pub(super) fn read_bytea(text: &str) -> Option<Vec<u8>> {
    match text.strip_prefix(r"\x") {
        Some(digits) => read_hex(digits),
        None if text.contains('\\') => None,
        None => Some(text.into()),
    }
}
