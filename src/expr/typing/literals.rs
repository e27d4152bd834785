//! Literals, and the types that they have.

use crate::error::{Error, ErrorKind, Result};
use crate::expr::numbers::decimal_type;
use crate::expr::{Expr, Function};
use crate::value::{DataType, Decimal, Value, parse_decimal};

impl Expr {
    pub(crate) fn null() -> Self {
        Self::literal(Value::Null, DataType::Null)
    }

    pub(crate) fn boolean(truth: bool) -> Self {
        Self::literal(truth, DataType::Boolean)
    }

    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self::literal(text.into(), DataType::Varchar)
    }

    /// An `INT` if it fits one, else a `BIGINT`.
    pub(crate) fn integer(n: i64) -> Self {
        Self::literal(n, if i32::try_from(n).is_ok() { DataType::Int } else { DataType::BigInt })
    }

    /// A number as SQL writes it. It is exact unless it has an exponent or more than 38 digits.
    pub(crate) fn number(text: &str) -> Result<Self> {
        if let Ok(n) = text.parse() {
            return Ok(Self::integer(n));
        }
        let written_scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let is_exact = |decimal: &Decimal| !text.contains(['e', 'E']) && usize::from(decimal.scale()) == written_scale;
        if let Some(decimal) = parse_decimal(text).filter(is_exact) {
            return Ok(Self::decimal(decimal));
        }
        match text.parse::<f64>() {
            Ok(x) if x.is_finite() => Ok(Self::literal(x, DataType::Double)),
            _ => Err(Error::new(ErrorKind::Invalid, format!("{text} is not a number that a DOUBLE can hold"))),
        }
    }

    /// A decimal of the narrowest type that holds it.
    pub(in crate::expr) fn decimal(number: Decimal) -> Self {
        let digits = number.units().unsigned_abs().checked_ilog10().map_or(1, |log| log as u8 + 1);
        Self::literal(number, decimal_type(digits.saturating_sub(number.scale()), number.scale()))
    }

    /// An expression that fails on each row that reaches it, for a branch of a `CASE`.
    pub(crate) fn fail(message: &str, data_type: DataType) -> Self {
        Self::call(Function::Fail, vec![Self::text(message)], data_type)
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Value::Text(text) = self.as_literal()? { Some(text) } else { None }
    }
}
