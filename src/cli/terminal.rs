//! The standard streams, and small files.
//!
//! Nothing here panics on a closed stream, or lets users' text command a terminal.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use crate::{Error, Result};

/// Writes lines to standard output. On a terminal, control characters in them are made visible.
pub(super) fn print(text: impl Display) -> Result<()> {
    let text = text.to_string();
    if io::stdout().is_terminal() { write(harmless_lines(&text) + "\n") } else { write(text + "\n") }
}

/// Writes to standard output exactly as given.
pub(super) fn write(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()).map_err(|cause| Error::io("write the output", cause))
}

/// Writes lines to standard error. If that fails there is nowhere left to say so.
pub(super) fn tell(text: impl Display) {
    _ = writeln!(io::stderr().lock(), "{}", harmless_lines(&text.to_string()));
}

/// The height of the terminal that standard output goes to.
pub(super) fn lines() -> usize {
    console::Term::stdout().size().0.into()
}

pub(super) fn warn(text: impl Display) {
    tell(format_args!("warning: {text}"));
}

pub(super) fn read_file(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).map_err(|cause| Error::io(format_args!("read {}", path.display()), cause))
}

/// A file's first line, or else a variable. A secret is never a flag, which other users of the machine could read.
pub(super) fn read_secret(file: Option<&Path>, variable: &str) -> Result<Option<String>> {
    Ok(match file {
        Some(path) => Some(read_file(path)?.lines().next().unwrap_or_default().to_owned()),
        None => std::env::var_os(variable).map(|secret| secret.to_string_lossy().into_owned()),
    })
}

/// One line of text, with escapes in place of whatever would move the cursor or reorder the line.
pub(super) fn harmless(text: &str) -> Cow<'_, str> {
    if !text.contains(is_terminal_control) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_terminal_control(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// Control characters, Unicode's line separators, and the marks that change the direction of text.
fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn harmless_lines(text: &str) -> String {
    let keeping_tabs = |line: &str| line.split('\t').map(harmless).collect::<Vec<_>>().join("\t");
    text.split('\n').map(keeping_tabs).collect::<Vec<_>>().join("\n")
}

/// `1 row` or `1,024 rows`.
pub(super) fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}
