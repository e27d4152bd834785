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

/// PostgreSQL's `bytea`: `\x` and hexadecimal digits, or text with escapes such as `\\` and `\377`. Text that is no
/// such thing may have DuckDB's, such as `\xff`.
pub(crate) fn read_bytea(text: &str) -> Option<Vec<u8>> {
    if let Some(bytes) = text.strip_prefix(r"\x").and_then(read_hex) {
        return Some(bytes);
    }
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        let (byte, len) = match escape.as_bytes() {
            [b'\\', ..] => (b'\\', 1),
            [b'x', ..] => (read_hex(escape.get(1..3)?)?[0], 3),
            [b'0'..=b'3', ..] => (u8::from_str_radix(escape.get(..3)?, 8).ok()?, 3),
            _ => return None,
        };
        bytes.extend_from_slice(plain.as_bytes());
        bytes.push(byte);
        rest = &escape[len..];
    }
    bytes.extend_from_slice(rest.as_bytes());
    Some(bytes)
}

/// 32 hexadecimal digits, perhaps in braces, with hyphens anywhere between them.
pub(crate) fn read_uuid(text: &str) -> Option<[u8; 16]> {
    if let Ok(uuid) = uuid::Uuid::try_parse(text) {
        return Some(uuid.into_bytes());
    }
    let digits = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(text);
    read_hex(&digits.replace('-', ""))?.try_into().ok()
}
