//! Text as a CSV field.

/// Appends a field, in quotes if a reader could take it for NULL, padding, a byte-order mark or structure.
#[inline]
pub(crate) fn write_field(text: &[u8], delimiter: u8, out: &mut Vec<u8>) {
    let has_odd_edge = matches!(text, [] | [b' ', ..] | [.., b' '] | [0xef, 0xbb, 0xbf, ..]);
    let is_structure = |byte: u8| (byte == delimiter) | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
    // Unlike `any`, a fold looks at many bytes at once.
    if has_odd_edge || text.iter().fold(false, |any, &byte| any | is_structure(byte)) {
        write_quoted(text, out);
    } else {
        out.extend_from_slice(text);
    }
}

pub(crate) fn write_quoted(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for part in text.split_inclusive(|&byte| byte == b'"') {
        out.extend_from_slice(part);
        if part.ends_with(b"\"") {
            out.push(b'"');
        }
    }
    out.push(b'"');
}
