//! Text that is not UTF-8, in a file that does not name its encoding.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::value::Notes;

pub(super) const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";

pub(super) const NOT_UTF8: &str =
    "the record is not UTF-8; name the file's encoding, as in WITH (ENCODING='windows-1252') or 'shift_jis'";

/// UTF-16, if a byte-order mark or the zeros in the first two characters show it.
pub(crate) fn wide_encoding(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, 1..=0x7f, 0, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, 0, 1..=0x7f, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// Whether a file that starts like this may be Windows-1252: nothing in it is UTF-8 beyond ASCII.
pub(super) fn may_be_western(head: &[u8]) -> bool {
    let mut chunks = head.utf8_chunks().peekable();
    let is_utf8 = chunks.peek().is_none_or(|chunk| chunk.invalid().is_empty());
    // By chance, two letters of Windows-1252 can be a character of UTF-8, but most of its letters will not be.
    let mut valid = 0;
    let mut invalid = 0;
    for chunk in chunks {
        valid += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        invalid += chunk.invalid().len();
    }
    valid == 0 || (!is_utf8 && invalid > 4 * valid)
}

/// A record as text: UTF-8, or else Windows-1252 if `western` and it reads like a language of western Europe.
pub(super) fn decode<'a>(record: &'a [u8], western: bool, notes: &Notes) -> Option<Cow<'a, str>> {
    if let Ok(text) = str::from_utf8(record) {
        return Some(Cow::Borrowed(text));
    }
    let has_unused_byte = record.iter().any(|byte| matches!(byte, 0 | 0x81 | 0x8d | 0x8f | 0x90 | 0x9d | 0xff));
    let has_other_script = record.windows(4).any(|four| four.iter().all(|&byte| byte >= 0x80))
        || record.split(u8::is_ascii).any(|run| run.len() == 3 && run.iter().all(|&byte| byte >= 0xc0));
    if !western || has_unused_byte || has_other_script {
        return None;
    }
    notes.warn("encoding", || {
        "text that is not UTF-8 was read as Windows-1252; WITH (ENCODING='…') names the encoding".to_owned()
    });
    Some(WINDOWS_1252.decode_without_bom_handling(record).0)
}

/// The start of a file as text, for finding its layout. It has the same lines.
pub(super) fn decode_head(head: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(head) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) if may_be_western(head) => WINDOWS_1252.decode_without_bom_handling(head).0,
        Err(_) => String::from_utf8_lossy(head),
    }
}
