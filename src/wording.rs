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

/// The words that no SQL takes for names.
const RESERVED: &str = "all and any array as asc case cast check column constraint create default desc distinct else end \
    except false fetch for from full group having in inner intersect into is join left like limit not null offset on or \
    order outer primary right select table then to true union unique user using when where window with";

/// A name as SQL, in quotes unless it is a plain word in small letters.
pub(crate) fn quote_name_if_needed(name: &str) -> String {
    let is_plain = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit() || character == '_';
    let is_word = name.starts_with(|first: char| !first.is_ascii_digit()) && name.chars().all(is_plain);
    if is_word && !RESERVED.split(' ').any(|word| word == name) { name.to_owned() } else { quote_name(name) }
}

/// A name as SQL that stands for it, whatever it holds.
pub(crate) fn quote_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
