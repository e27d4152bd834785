//! Places in a script, and errors that point at them.

use crate::error::{Error, ErrorKind};

/// How many characters of a long line are shown on either side of the caret.
const CONTEXT: usize = 80;

/// A range of bytes in a script.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl Span {
    pub(crate) fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end.max(self.start) }
    }
}

/// A script's text, with its name for errors.
#[derive(Debug)]
pub(crate) struct Source {
    pub(crate) text: String,
    pub(super) origin: Option<String>,
    /// How many lines of the origin come before the text.
    pub(super) lines_before: usize,
}

impl Source {
    pub(crate) fn slice(&self, span: Span) -> &str {
        &self.text[span.start..span.end]
    }

    pub(crate) fn error(&self, kind: ErrorKind, span: Span, message: impl Into<String>) -> Error {
        self.locate(Error::new(kind, message), span)
    }

    /// Gives an error its line, column and caret, unless it has a place already.
    pub(crate) fn locate(&self, error: Error, span: Span) -> Error {
        if error.location().is_some() {
            return error;
        }
        let line_start = self.text[..span.start].rfind('\n').map_or(0, |newline| newline + 1);
        let before = &self.text[line_start..span.start];
        let after = self.text[span.start..].lines().next().unwrap_or_default();
        let line = self.line_of(span.start);
        let column = before.chars().count() + 1;
        let location = match &self.origin {
            Some(origin) => format!("{origin}:{line}:{column}"),
            None => format!("line {line}, column {column}"),
        };
        error.at(location).with_excerpt(excerpt(before, after, self.slice(span).chars().count()))
    }

    pub(super) fn line_of(&self, offset: usize) -> usize {
        self.lines_before + self.text[..offset].matches('\n').count() + 1
    }
}

/// The line, and under it `width` carets from where `after` begins.
fn excerpt(before: &str, after: &str, width: usize) -> String {
    // Control characters would move the caret, or command the terminal.
    let printable = |c: char| if c.is_control() { ' ' } else { c };
    let skipped = before.chars().count().saturating_sub(CONTEXT);
    let mut head = String::from(if skipped > 0 { "…" } else { "" });
    head.extend(before.chars().skip(skipped).map(printable));
    let tail: String = after.chars().take(CONTEXT).map(printable).collect();
    let cut = if after.chars().count() > CONTEXT { "…" } else { "" };
    let carets = "^".repeat(width.min(tail.chars().count()).max(1));
    format!("  {head}{tail}{cut}\n  {}{carets}", " ".repeat(head.chars().count()))
}
