//! One record at a time, for headers, samples and inputs that come in small pieces.

use std::borrow::Cow;

use super::scan::{Index, first_record};

/// The text of a cell, unless it is empty and unquoted. `padded` drops the spaces before an unquoted one.
#[inline]
pub(crate) fn unquote(cell: &str, padded: bool) -> Option<Cow<'_, str>> {
    match cell.trim_matches(' ').strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if inner.as_bytes().contains(&b'"') => Some(Cow::Owned(inner.replace("\"\"", "\""))),
        Some(inner) => Some(Cow::Borrowed(inner)),
        None => {
            let text = if padded { cell.trim_start_matches(' ') } else { cell };
            if text.is_empty() { None } else { Some(Cow::Borrowed(text)) }
        }
    }
}

/// The cells of one record, with their quotes. `None` if the text is not one well-formed record.
pub(crate) fn split(record: &str, delimiter: u8) -> Option<Vec<&str>> {
    split_first(record, delimiter, usize::MAX)
}

/// Only the first `most` cells of [`split`].
pub(crate) fn split_first(record: &str, delimiter: u8, most: usize) -> Option<Vec<&str>> {
    let record = without_line_end(record);
    if record.is_empty() {
        return Some(vec![""]);
    }
    let index = Index::new(record.as_bytes(), delimiter);
    // Many programs write tab-separated text as it is, so `"Yes" he said` is a value there.
    let has_stray_quote = delimiter != b'\t' && !index.stray_quotes.is_empty();
    if index.records > 1 || index.open_quote.is_some() || has_stray_quote {
        return None;
    }
    Some(index.starts.windows(2).take(most).map(|pair| &record[pair[0] as usize..pair[1] as usize - 1]).collect())
}

/// The records of a text, with their line ends.
pub(in crate::format) fn records(mut text: &str, delimiter: u8) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        if text.is_empty() {
            return None;
        }
        let (record, rest) = text.split_at(first_record(text.as_bytes(), delimiter));
        text = rest;
        Some(record)
    })
}

pub(super) fn without_line_end(record: &str) -> &str {
    record.strip_suffix('\n').unwrap_or(record).trim_end_matches('\r')
}
