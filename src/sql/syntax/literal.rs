//! Literals, intervals and durations.

use super::Span;
use super::ast::{Expr, ExprKind};
use super::lexer::TokenKind;
use super::parser::Parser;
use crate::error::{ErrorKind, Result};
use crate::value::time::{MILLIS_PER_DAY, MILLIS_PER_HOUR, MILLIS_PER_MINUTE, MILLIS_PER_SECOND};

/// PostgreSQL's protocol counts parameters in 16 bits.
const MAX_PARAMETERS: usize = u16::MAX as usize;

/// Durations stay so far below the largest integer that a few of them and a time can be added.
const MAX_DURATION: i64 = i64::MAX / 8;

/// Each unit, its other spellings, and its milliseconds if they are always the same.
const UNITS: &[(&str, &str, Option<i64>)] = &[
    ("MILLISECOND", "MILLISECONDS MS MSEC", Some(1)),
    ("SECOND", "SECONDS S SEC SECS", Some(MILLIS_PER_SECOND)),
    ("MINUTE", "MINUTES M MIN MINS", Some(MILLIS_PER_MINUTE)),
    ("HOUR", "HOURS H HR HRS", Some(MILLIS_PER_HOUR)),
    ("DAY", "DAYS D", Some(MILLIS_PER_DAY)),
    ("WEEK", "WEEKS W", Some(7 * MILLIS_PER_DAY)),
    ("MONTH", "MONTHS MON MONS", None),
    ("QUARTER", "QUARTERS", None),
    ("YEAR", "YEARS Y YR YRS", None),
];

fn unit_named(word: &str) -> Option<&'static str> {
    let is_named = |unit: &str, others: &str| others.split(' ').chain([unit]).any(|s| s.eq_ignore_ascii_case(word));
    UNITS.iter().find(|(unit, others, _)| is_named(unit, others)).map(|(unit, ..)| *unit)
}

/// The length of a unit, unless the calendar decides it.
pub(crate) fn unit_millis(unit: &str) -> Option<i64> {
    UNITS.iter().find(|(name, ..)| *name == unit)?.2
}

impl Parser<'_> {
    pub(super) fn literal(&mut self) -> Result<Option<Expr>> {
        let start = self.span();
        let kind = match self.kind() {
            TokenKind::Number => ExprKind::Number(self.advance().to_owned()),
            TokenKind::Text => ExprKind::Text(self.string()?),
            TokenKind::Hex => ExprKind::Bytes(self.hex()?),
            TokenKind::Parameter => ExprKind::Parameter(self.parameter()?),
            TokenKind::Word if self.eat("NULL") => ExprKind::Null,
            TokenKind::Word if self.eat("TRUE") => ExprKind::Boolean(true),
            TokenKind::Word if self.eat("FALSE") => ExprKind::Boolean(false),
            TokenKind::Word if self.is_interval() => return self.nested(Self::interval).map(Some),
            TokenKind::Word if self.is_typed_literal() => {
                let to = self.data_type()?;
                let text = self.string()?;
                ExprKind::Cast { value: self.node(start, ExprKind::Text(text)), to, lenient: false }
            }
            _ => return Ok(None),
        };
        Ok(Some(self.node(start, kind)))
    }

    fn is_typed_literal(&self) -> bool {
        let has_zone = self.is_any(0, "TIMESTAMP TIME") && self.is_any(1, "WITH WITHOUT") && self.is(2, "TIME");
        has_zone || (self.peek(1).kind == TokenKind::Text && self.is_plain_type())
    }

    fn hex(&mut self) -> Result<Vec<u8>> {
        let span = self.span();
        let token = self.advance();
        let between_quotes = &token["X'".len()..token.len() - 1];
        let digits: Option<Vec<u32>> = between_quotes.chars().map(|digit| digit.to_digit(16)).collect();
        match digits {
            Some(digits) if digits.len() % 2 == 0 => {
                Ok(digits.chunks(2).map(|pair| (pair[0] * 16 + pair[1]) as u8).collect())
            }
            _ => Err(self.error(ErrorKind::Syntax, span, "expected pairs of hexadecimal digits")),
        }
    }

    fn parameter(&mut self) -> Result<usize> {
        let span = self.span();
        match self.advance()[1..].parse() {
            Ok(number @ 1..=MAX_PARAMETERS) => Ok(number - 1),
            _ => Err(self.error(ErrorKind::Limit, span, format!("parameters go from $1 to ${MAX_PARAMETERS}"))),
        }
    }

    /// Tells an interval from a column called `interval`.
    fn is_interval(&self) -> bool {
        let has_amount = matches!(self.peek(1).kind, TokenKind::Text | TokenKind::Number | TokenKind::Parameter);
        self.at("INTERVAL") && (has_amount || self.is(1, "("))
    }

    /// `INTERVAL '1 day 2 hours'`, `INTERVAL '1' DAY`, `INTERVAL 1 DAY` or `INTERVAL (n) DAY`.
    fn interval(&mut self) -> Result<Expr> {
        let start = self.span();
        self.advance();
        if matches!(self.kind(), TokenKind::Text | TokenKind::Number) {
            let mut words = if self.kind() == TokenKind::Text { self.string()? } else { self.advance().to_owned() };
            if words.trim().parse::<f64>().is_ok() {
                words = format!("{words} {}", self.unit()?);
                // The standard's precision, as in `DAY (3)`, changes nothing.
                if self.at("(") {
                    self.parenthesized(Self::whole_number)?;
                }
            }
            return self.interval_in_words(start, &words);
        }
        let amount = self.primary()?;
        let unit = self.unit()?;
        Ok(self.node(start, ExprKind::Interval(vec![(amount, unit)])))
    }

    pub(super) fn interval_in_words(&self, start: Span, words: &str) -> Result<Expr> {
        let Some(parts) = interval_parts(words) else {
            let error = self.error(ErrorKind::Syntax, self.since(start), "this is not an interval");
            return Err(error.with_hint("write it like INTERVAL '1 day 2 hours'"));
        };
        let number = |amount: i64| self.node(start, ExprKind::Number(amount.to_string()));
        let parts = parts.into_iter().map(|(amount, unit)| (number(amount), unit)).collect();
        Ok(self.node(start, ExprKind::Interval(parts)))
    }

    fn unit(&mut self) -> Result<&'static str> {
        let unit = unit_named(self.text(0)).ok_or_else(|| {
            self.expected_among("a unit of time", "MILLISECONDS SECONDS MINUTES HOURS DAYS WEEKS MONTHS YEARS")
        })?;
        self.advance();
        Ok(unit)
    }

    /// A length of time such as `5 MINUTES`, in milliseconds.
    pub(super) fn duration(&mut self) -> Result<i64> {
        let start = self.span();
        let amount = self.whole_number()?;
        let unit = self.unit()?;
        let Some(millis) = unit_millis(unit) else {
            let error = self.error(ErrorKind::Unsupported, self.since(start), format!("a {unit} has no fixed length"));
            return Err(error.with_hint("give it in DAYS, or group by DATE_TRUNC"));
        };
        match i64::try_from(amount).ok().and_then(|amount| amount.checked_mul(millis)) {
            Some(duration @ ..=MAX_DURATION) => Ok(duration),
            _ => Err(self.error(ErrorKind::Limit, self.since(start), "this length of time is too long")),
        }
    }
}

/// The amounts and units in text such as `1 day 2h` or `01:30:00`.
fn interval_parts(words: &str) -> Option<Vec<(i64, &'static str)>> {
    let mut parts = Vec::new();
    let mut words = words.split_whitespace();
    while let Some(word) = words.next() {
        if word.contains(':') {
            let sign = if word.starts_with('-') { "-" } else { "" };
            let mut amounts = word.trim_start_matches('-').split(':');
            for (unit, amount) in ["HOUR", "MINUTE", "SECOND"].into_iter().zip(&mut amounts) {
                parts.push(whole_units(&format!("{sign}{amount}"), unit)?);
            }
            if amounts.next().is_some() {
                return None;
            }
        } else {
            let (amount, unit) = word.split_at(word.find(char::is_alphabetic).unwrap_or(word.len()));
            let unit = if unit.is_empty() { words.next()? } else { unit };
            parts.push(whole_units(amount, unit_named(unit)?)?);
        }
    }
    // Each part adds a level to the bound expression, so their number needs a limit.
    if parts.is_empty() || parts.len() > UNITS.len() { None } else { Some(parts) }
}

/// A fraction of a unit becomes milliseconds.
fn whole_units(amount: &str, unit: &'static str) -> Option<(i64, &'static str)> {
    if let Ok(whole) = amount.parse() {
        return Some((whole, unit));
    }
    let millis = amount.parse::<f64>().ok()? * unit_millis(unit)? as f64;
    if millis.abs() < MAX_DURATION as f64 { Some((millis.round() as i64, "MILLISECOND")) } else { None }
}
