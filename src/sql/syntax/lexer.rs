//! Text to tokens.

use super::{Source, Span};
use crate::error::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TokenKind {
    /// A keyword or a bare name.
    Word,
    /// A name in double quotes or backticks.
    Quoted,
    Number,
    /// `'…'`, `E'…'` with backslash escapes, or `$tag$…$tag$` with none at all.
    Text,
    /// `X'…'`.
    Hex,
    /// `$1`.
    Parameter,
    /// `${name}`, which is replaced before the statement is parsed.
    Variable,
    Symbol,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub(super) kind: TokenKind,
    pub(super) span: Span,
}

/// Each comes before any that it begins with. `>>` is not here, because it also closes two types.
const COMPOUNDS: &[&str] = &[
    "->>", "->", "#>>", "#>", "@>", "?|", "?&", "&&", "!~~*", "!~~", "~~*", "~~", "!~*", "!~", "~*", "=>", ":=", "::",
    "<>", "!=", "==", "<=", ">=", "||", "//", "**", "<<",
];

/// Operators of PostgreSQL that are refused by name.
const UNSUPPORTED: &[&str] = &["<->", "<=>", "@@", "@?", "#-", "^@", "||/", "|/"];
const SINGLES: &str = "()[]{},;.:+-*/%^<>=&|~?";

const BYTE_ORDER_MARK: char = '\u{feff}';

/// A script's tokens, without spaces and comments.
pub(super) struct Lexer<'a> {
    source: &'a Source,
    position: usize,
}

impl Iterator for Lexer<'_> {
    type Item = Result<Token>;

    fn next(&mut self) -> Option<Result<Token>> {
        if let Err(error) = self.skip_blanks() {
            return Some(Err(error));
        }
        let start = self.position;
        let first = self.rest().chars().next()?;
        let (kind, length) = match self.measure(first) {
            Ok(measured) => measured,
            Err(error) => return Some(Err(error)),
        };
        self.position += length;
        Some(Ok(Token { kind, span: Span { start, end: self.position } }))
    }
}

impl<'a> Lexer<'a> {
    pub(super) fn new(source: &'a Source, position: usize) -> Self {
        Self { source, position }
    }

    /// Whether the last error was a quote or a comment that the text ends in.
    #[cfg(feature = "cli")]
    pub(super) fn is_inside_quotes(&self) -> bool {
        let rest = self.rest().trim_start_matches(['e', 'E', 'x', 'X']);
        rest.starts_with(['\'', '"', '`']) || rest.starts_with("/*") || dollar_tag(rest).is_some()
    }

    fn rest(&self) -> &'a str {
        &self.source.text[self.position..]
    }

    fn error(&self, length: usize, message: &str) -> Error {
        self.source.error(ErrorKind::Syntax, Span { start: self.position, end: self.position + length }, message)
    }

    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            self.position += prefix_length(self.rest(), |c| c.is_whitespace() || c == BYTE_ORDER_MARK);
            if self.rest().starts_with("--") {
                self.position += prefix_length(self.rest(), |c| c != '\n' && c != '\r');
            } else if let Some(comment) = self.rest().strip_prefix("/*") {
                let length =
                    comment.find("*/").ok_or_else(|| self.error("/*".len(), "this comment is never closed"))?;
                self.position += "/*".len() + length + "*/".len();
            } else {
                return Ok(());
            }
        }
    }

    /// The kind and length of the token that begins with `first`.
    fn measure(&self, first: char) -> Result<(TokenKind, usize)> {
        let rest = self.rest();
        let second = rest[first.len_utf8()..].chars().next().unwrap_or(' ');
        Ok(match (first, second) {
            ('\'', _) => (TokenKind::Text, self.quoted(0, false)?),
            ('e' | 'E', '\'') => (TokenKind::Text, self.quoted(1, true)?),
            ('x' | 'X', '\'') => (TokenKind::Hex, self.quoted(1, false)?),
            ('"' | '`', _) => (TokenKind::Quoted, self.quoted(0, false)?),
            ('0'..='9', _) | ('.', '0'..='9') => self.number()?,
            ('$', '0'..='9') => (TokenKind::Parameter, 1 + prefix_length(&rest[1..], |c| c.is_ascii_digit())),
            ('$', '{') => {
                let length = 2 + prefix_length(&rest[2..], is_word_character);
                if !rest[length..].starts_with('}') {
                    return Err(self.error(length, "expected } after the variable's name"));
                }
                (TokenKind::Variable, length + 1)
            }
            ('$', _) if let Some(tag) = dollar_tag(rest) => {
                let inside =
                    rest[tag.len()..].find(tag).ok_or_else(|| self.error(tag.len(), "this quote is never closed"))?;
                (TokenKind::Text, inside + 2 * tag.len())
            }
            _ if let Some(operator) = UNSUPPORTED.iter().find(|operator| rest.starts_with(*operator)) => {
                let span = Span { start: self.position, end: self.position + operator.len() };
                return Err(self.source.error(
                    ErrorKind::Unsupported,
                    span,
                    format!("the operator {operator} is not supported"),
                ));
            }
            _ if let Some(symbol) = COMPOUNDS.iter().find(|symbol| rest.starts_with(*symbol)) => {
                (TokenKind::Symbol, symbol.len())
            }
            // In ksqlDB a name may begin with `@`.
            ('<', '@') if !rest[2..].starts_with(is_word_character) => (TokenKind::Symbol, 2),
            _ if is_word_character(first) => {
                let length = prefix_length(rest, is_word_character);
                (TokenKind::Word, if rest.as_bytes()[length - 1..].starts_with(b"@>") { length - 1 } else { length })
            }
            _ if SINGLES.contains(first) => (TokenKind::Symbol, 1),
            _ => return Err(self.error(first.len_utf8(), &format!("unexpected character {first:?}"))),
        })
    }

    /// The length of a token whose opening quote is at `open`. A doubled quote stands for itself.
    fn quoted(&self, open: usize, backslashes: bool) -> Result<usize> {
        let bytes = self.rest().as_bytes();
        let quote = bytes[open];
        let mut at = open + 1;
        while let Some(&byte) = bytes.get(at) {
            let is_escape = backslashes && byte == b'\\';
            let is_doubled_quote = byte == quote && bytes.get(at + 1) == Some(&quote);
            if is_escape || is_doubled_quote {
                at += 2;
            } else if byte == quote {
                return Ok(at + 1);
            } else {
                at += 1;
            }
        }
        Err(self.error(open + 1, "this quote is never closed"))
    }

    /// A number, or a name that begins with digits, as ksqlDB allows.
    fn number(&self) -> Result<(TokenKind, usize)> {
        let rest = self.rest();
        let end_of_digits = |at: usize| at + prefix_length(&rest[at..], |c| c.is_ascii_digit());
        let whole = end_of_digits(0);
        let mut length = if rest[whole..].starts_with('.') { end_of_digits(whole + 1) } else { whole };
        if let Some(exponent) = rest[length..].strip_prefix(['e', 'E']) {
            let sign_length = usize::from(exponent.starts_with(['+', '-']));
            let first_digit = length + 1 + sign_length;
            if end_of_digits(first_digit) > first_digit {
                length = end_of_digits(first_digit);
            }
        }
        match prefix_length(&rest[length..], is_word_character) {
            0 => Ok((TokenKind::Number, length)),
            letters if length == whole => Ok((TokenKind::Word, length + letters)),
            letters => Err(self.error(length + letters, "this is not a number")),
        }
    }
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '@'
}

/// The `$$` or `$tag$` that the text starts with.
pub(super) fn dollar_tag(text: &str) -> Option<&str> {
    let name = text.strip_prefix('$').filter(|name| !name.starts_with(|c: char| c.is_ascii_digit()))?;
    let length = prefix_length(name, |c| c.is_alphanumeric() || c == '_');
    name[length..].starts_with('$').then(|| &text[..length + 2])
}

fn prefix_length(text: &str, belongs: impl Fn(char) -> bool) -> usize {
    text.find(|c| !belongs(c)).unwrap_or(text.len())
}

/// What a `Text` or `Quoted` token stands for. `None` if it has an escape that stands for no character.
pub(super) fn unquote(token: &str) -> Option<String> {
    if let Some(tag) = dollar_tag(token) {
        return Some(token[tag.len()..token.len() - tag.len()].to_owned());
    }
    let Some(quoted) = token.strip_prefix(['e', 'E']) else {
        let quote = &token[..1];
        return Some(token[1..token.len() - 1].replace(&quote.repeat(2), quote));
    };
    let mut text = String::new();
    let mut rest = &quoted[1..quoted.len() - 1];
    while let Some(special) = rest.find(['\\', '\'']) {
        text.push_str(&rest[..special]);
        let (character, length) = escaped(&rest[special + 1..])?;
        text.push(character);
        rest = &rest[special + 1 + length..];
    }
    Some(text + rest)
}

/// The character that follows a backslash, and the bytes that it takes.
fn escaped(text: &str) -> Option<(char, usize)> {
    let code = |skip: usize, max_digits: usize, radix: u32| {
        let end = skip + prefix_length(&text[skip..], |c| c.is_digit(radix)).min(max_digits);
        let code_point = u32::from_str_radix(&text[skip..end], radix).ok()?;
        Some((char::from_u32(code_point)?, end))
    };
    match text.chars().next()? {
        'n' => Some(('\n', 1)),
        'r' => Some(('\r', 1)),
        't' => Some(('\t', 1)),
        'b' => Some(('\u{8}', 1)),
        'f' => Some(('\u{c}', 1)),
        'x' => code(1, 2, 16),
        'u' => code(1, 4, 16),
        'U' => code(1, 8, 16),
        '0'..='7' => code(0, 3, 8),
        other => Some((other, other.len_utf8())),
    }
}
