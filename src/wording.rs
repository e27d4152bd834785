//! Numbers, durations and texts, as messages and SQL show them.

use jiff::SignedDuration;

/// A number with its noun.
pub(crate) fn count(number: u64, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// A number of bytes as people read it.
pub(crate) fn size_text(bytes: u64) -> String {
    let units = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    match units.into_iter().find(|&(_, unit)| bytes >= unit) {
        Some((name, unit)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => format!("{bytes} bytes"),
    }
}

/// The text, cut off after `longest` characters.
pub(crate) fn abridged(text: &str, longest: usize) -> String {
    match text.char_indices().nth(longest) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A span of time as SQL writes it, in the largest unit that is exact.
pub(crate) fn duration_text(millis: i64) -> String {
    let units = [
        ("DAY", SignedDuration::from_hours(24)),
        ("HOUR", SignedDuration::from_hours(1)),
        ("MINUTE", SignedDuration::from_mins(1)),
        ("SECOND", SignedDuration::from_secs(1)),
    ];
    let mut units = units.into_iter().map(|(name, length)| (name, length.as_millis() as i64));
    let exact = units.find(|(_, length)| millis != 0 && millis % length == 0);
    let (name, length) = exact.unwrap_or(("MILLISECOND", 1));
    let plural = if millis == length { "" } else { "S" };
    format!("{} {name}{plural}", millis / length)
}

/// A text as a SQL literal.
pub(crate) fn quote_text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// A name as SQL that stands for it, whatever it holds.
pub(crate) fn quote_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
