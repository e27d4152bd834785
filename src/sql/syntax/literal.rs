//! Literals, intervals and durations.

use super::Span;
use super::ast::{Expr, ExprKind, Type};
use super::lexer::TokenKind;
use super::parser::Parser;
use crate::error::{ErrorKind, Result};
use crate::expr::Function;
use crate::value::DataType;
use crate::value::time::{MICROS_PER_MILLI, Unit};

/// PostgreSQL's protocol counts parameters in 16 bits.
const MAX_PARAMETERS: usize = u16::MAX as usize;

/// Durations stay so far below the largest integer that a few of them and a time can be added.
const MAX_DURATION: i64 = i64::MAX / 8;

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
        if !matches!(self.kind(), TokenKind::Text | TokenKind::Number) {
            let amount = self.primary()?;
            let one = format!("1 {}", self.unit()?.0);
            return Ok(self.operator(start, Function::Multiply, vec![self.interval_of(start, one), amount]));
        }
        let is_text = self.kind() == TokenKind::Text;
        let mut words = if is_text { self.string()? } else { self.advance().to_owned() };
        let has_unit = !is_text || Unit::named(self.text(0)).is_ok();
        if has_unit && self.is(1, "TO") {
            return Err(self
                .unsupported("an interval with a range of fields")
                .with_hint("write it like INTERVAL '1 day 02:30'"));
        }
        if has_unit && words.trim().parse::<f64>().is_ok() {
            words = format!("{words} {}", self.unit()?.0);
            // The standard's precision, as in `DAY (3)`, changes nothing.
            if self.at("(") {
                self.parenthesized(Self::whole_number)?;
            }
        }
        Ok(self.interval_of(start, words))
    }

    fn interval_of(&self, start: Span, words: String) -> Expr {
        let value = self.node(start, ExprKind::Text(words));
        self.node(start, ExprKind::Cast { value, to: Type::Plain(DataType::Interval), lenient: false })
    }

    /// A unit of time, with its name as it was written.
    fn unit(&mut self) -> Result<(String, Unit)> {
        let unit = Unit::named(self.text(0)).map_err(|_| {
            self.expected_among("a unit of time", "MILLISECONDS SECONDS MINUTES HOURS DAYS WEEKS MONTHS YEARS")
        })?;
        Ok((self.advance().to_owned(), unit))
    }

    /// A length of time such as `5 MINUTES`, in milliseconds.
    pub(super) fn duration(&mut self) -> Result<i64> {
        let start = self.span();
        let amount = self.whole_number()?;
        let (name, unit) = self.unit()?;
        let unsupported = |message| self.error(ErrorKind::Unsupported, self.since(start), message);
        let millis = match unit.length().unwrap_or(0) / MICROS_PER_MILLI {
            _ if matches!(unit, Unit::Months(_)) => {
                let message = format!("a {} has no fixed length", name.to_uppercase().trim_end_matches('S'));
                return Err(unsupported(message).with_hint("give it in DAYS, or group by DATE_TRUNC"));
            }
            0 => return Err(unsupported("event times count milliseconds, and nothing finer".to_owned())),
            millis => millis,
        };
        match i64::try_from(amount).ok().and_then(|amount| amount.checked_mul(millis)) {
            Some(duration @ ..=MAX_DURATION) => Ok(duration),
            _ => Err(self.error(ErrorKind::Limit, self.since(start), "this length of time is too long")),
        }
    }
}
