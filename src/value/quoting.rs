//! Input as messages show it: cut short, quoted, and with no control characters.

use super::Value;
use crate::wording::abridged;

/// How many characters are shown.
const LONGEST: usize = 80;

/// A value, in SQL's quotes if it is text.
pub(crate) fn quoted(value: &Value) -> String {
    match value {
        Value::Text(text) => quoted_text(text),
        other => abridged(&other.to_string(), LONGEST),
    }
}

/// Text in SQL's quotes.
pub(crate) fn quoted_text(text: &str) -> String {
    format!("'{}'", abridged(text, LONGEST).replace(char::is_control, "\u{fffd}"))
}

/// Text from a file, in double quotes. Invisible characters are escaped, since they may be what is wrong with it.
pub(crate) fn excerpt(text: &str) -> String {
    let mut shown = String::from('"');
    for character in abridged(text, LONGEST).chars() {
        match character {
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown.push('"');
    shown
}
