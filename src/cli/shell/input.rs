//! What typed text amounts to, before it is run.

use crate::sql::is_complete;

/// Whether the text is a whole statement or a command of the shell's own.
pub(super) fn is_whole(text: &str) -> bool {
    let text = text.trim();
    text.is_empty() || text.starts_with('\\') || is_word(text, &["help"]) || is_quit(text) || is_complete(text)
}

pub(super) fn is_quit(text: &str) -> bool {
    is_word(text, &[r"\q", "quit", "exit"])
}

/// Whether the text is one of the words, in any case, and with or without a semicolon.
pub(super) fn is_word(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.trim().trim_end_matches(';').eq_ignore_ascii_case(word))
}
