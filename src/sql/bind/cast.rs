//! `CAST`, `::` and typed literals.

use super::Binder;
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Expr, Function};
use crate::sql::syntax::ast::{self, Type};
use crate::value::time::MICROS_PER_SECOND;
use crate::value::{DataType, Interval, Spelling, Value, cast_failure};

impl<'a> Binder<'a> {
    pub(super) fn cast(&mut self, tree: &'a ast::Expr, written: &Type, lenient: bool) -> Result<Expr> {
        if let Some(oid) = self.reference(tree, written)? {
            return Ok(oid);
        }
        let to = self.data_type(written)?;
        if let Type::Array(element) = written {
            self.casts_to_oids |= matches!(&**element, Type::Named(name) if name.is("oid"));
            if matches!(**element, Type::Numeric) && !self.options.is_format_1 {
                return self.expr_like(tree, &to)?.cast_to_numerics(lenient);
            }
        }
        if matches!(written, Type::Numeric) && !self.options.is_format_1 {
            return self.expr_like(tree, &to)?.cast_to_numeric(lenient);
        }
        let mut value = self.expr_like(tree, &to)?;
        if to == DataType::Varchar {
            value = self.as_shown(tree, value)?;
        }
        let value = if lenient { self.localized_or_null(value, &to)? } else { self.localized(value, &to)? };
        // An interval is mostly wanted as a constant, so a mistake in one is reported at once.
        if to == DataType::Interval
            && !lenient
            && let Some(text) = value.as_text()
            && let Err(misfit) = Spelling::of(self.functions.dialect().notation()).read(text, &to)
        {
            return Err(Error::new(ErrorKind::Type, format!("{}{misfit}", cast_failure(&text.into(), &to))));
        }
        let cast = self.in_dialect(value, |functions, value| {
            if lenient { functions.dialect().try_cast(value, &to) } else { functions.dialect().cast(value, &to) }
        })?;
        match written {
            Type::Coarse(_, digits) if !self.options.is_format_1 => self.rounded_time(cast, *digits),
            _ => Ok(cast),
        }
    }

    /// A time with only so many digits in its fraction.
    fn rounded_time(&self, time: Expr, digits: u32) -> Result<Expr> {
        let interval = |micros| Expr::literal(Interval::of_micros(micros), DataType::Interval);
        let step = MICROS_PER_SECOND / 10_i64.pow(digits);
        let data_type = time.data_type.clone();
        let mut later = Expr::operator(Function::Add, vec![time, interval(step / 2)])?;
        if data_type == DataType::Time {
            later = Expr::operator(Function::Add, vec![Expr::literal(Value::Date(0), DataType::Date), later])?;
        }
        self.functions.built_in().call("TIME_BUCKET", vec![interval(step), later])?.cast(&data_type)
    }
}
