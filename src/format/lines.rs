//! Counting the lines of text.

pub(crate) fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

/// The offset after this many lines, or the end of the text.
pub(super) fn line_start(text: &[u8], lines: usize) -> usize {
    let Some(last) = lines.checked_sub(1) else { return 0 };
    memchr::memchr_iter(b'\n', text).nth(last).map_or(text.len(), |newline| newline + 1)
}
