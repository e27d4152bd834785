//! Intervals. They have no type, so each form that holds one is rewritten to a form on times.

use super::Binder;
use crate::error::{Error, Result};
use crate::expr::{Expr, Function};
use crate::sql::syntax::ast::{self, ExprKind as Tree};
use crate::sql::syntax::{Span, unit_millis};
use crate::value::DataType;
use crate::value::time::MILLIS_PER_SECOND;

impl<'a> Binder<'a> {
    /// An operator with an interval on one side. `a - b < interval` becomes `a < b + interval`.
    pub(super) fn with_interval(
        &mut self,
        function: &Function,
        left: &'a ast::Expr,
        right: &'a ast::Expr,
    ) -> Result<Expr> {
        use Function::{Add, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual, Subtract};
        let is_on_right = is_interval(right);
        let (other, interval) = if is_on_right { (left, right) } else { (right, left) };
        match (function, difference(other)) {
            (Add, _) => self.shift(other, interval, function),
            (Subtract, _) if is_on_right => self.shift(other, interval, function),
            (Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual, Some([later, earlier])) => {
                let later = self.expr(later)?;
                let bound = self.shift(earlier, interval, &Add)?;
                Expr::operator(function.clone(), if is_on_right { vec![later, bound] } else { vec![bound, later] })
            }
            _ => Err(self.stray_interval(interval.span)),
        }
    }

    /// The calls that take an interval, or a difference of times that would be one.
    pub(super) fn call_with_interval(&mut self, name: &str, arguments: &'a [ast::Expr]) -> Result<Option<Expr>> {
        let is_epoch = |unit: &ast::Expr| matches!(&*unit.kind, Tree::Text(unit) if unit.eq_ignore_ascii_case("EPOCH"));
        let call = match (name.to_uppercase().as_str(), arguments) {
            ("DATE_ADD", [time, by]) if is_interval(by) => self.shift(time, by, &Function::Add),
            ("DATE_SUB", [time, by]) if is_interval(by) => self.shift(time, by, &Function::Subtract),
            ("TIME_BUCKET", [width, time]) if is_interval(width) => self.in_steps("TIME_BUCKET", width, &[time]),
            ("GENERATE_SERIES", [start, end, step]) if is_interval(step) => {
                self.in_steps("TIMESTAMP_SERIES", step, &[start, end])
            }
            ("EPOCH", [span]) if let Some(ends) = difference(span) => self.seconds_between(ends),
            ("DATE_PART", [unit, span])
                if is_epoch(unit)
                    && let Some(ends) = difference(span) =>
            {
                self.seconds_between(ends)
            }
            _ => return Ok(None),
        };
        call.map(Some)
    }

    /// Calls a function that takes a unit, an amount and some times.
    fn in_steps(&mut self, function: &str, step: &'a ast::Expr, times: &[&'a ast::Expr]) -> Result<Expr> {
        let (amount, unit) = match <[_; 1]>::try_from(self.interval(step)?) {
            Ok([only]) => only,
            Err(_) => (self.interval_millis(step)?, "MILLISECOND"),
        };
        let mut arguments = vec![Expr::text(unit), amount];
        for time in times {
            arguments.push(self.expr_like(time, &DataType::Timestamp)?);
        }
        self.catalog.functions.call(function, arguments)
    }

    fn seconds_between(&mut self, [later, earlier]: [&'a ast::Expr; 2]) -> Result<Expr> {
        let ends = self.alike(&[later, earlier])?;
        let is_time = |end: &Expr| matches!(end.data_type, DataType::Timestamp | DataType::Date | DataType::Time);
        if !ends.iter().all(is_time) {
            return self.catalog.functions.call("EPOCH", vec![Expr::operator(Function::Subtract, ends)?]);
        }
        // Subtracting whole milliseconds first keeps the fraction exact.
        let mut arguments = vec![Expr::text("MILLISECOND")];
        arguments.extend(ends.into_iter().rev());
        let millis = self.catalog.functions.call("DATE_DIFF", arguments)?;
        Expr::operator(Function::Divide, vec![millis, Expr::literal(MILLIS_PER_SECOND as f64, DataType::Double)])
    }

    /// A time plus or minus an interval.
    fn shift(&mut self, time: &'a ast::Expr, by: &'a ast::Expr, direction: &Function) -> Result<Expr> {
        let mut time = match *time.kind {
            Tree::Text(_) => self.expr(time)?.coerce(&DataType::Timestamp)?,
            _ => self.expr_like(time, &DataType::Timestamp)?,
        };
        for (mut amount, unit) in self.interval(by)? {
            if *direction == Function::Subtract {
                amount = Expr::operator(Function::Negate, vec![amount])?.fold_constants(&self.catalog.functions);
            }
            time = time.add_interval(amount, unit, &self.catalog.functions)?;
        }
        Ok(time)
    }

    /// The amounts and units of something that `is_interval`.
    fn interval(&mut self, tree: &'a ast::Expr) -> Result<Vec<(Expr, &'static str)>> {
        let (interval, factor) = match &*tree.kind {
            Tree::Interval(parts) => {
                return parts.iter().map(|(n, unit)| Ok((self.expr_like(n, &DataType::BigInt)?, *unit))).collect();
            }
            Tree::Operator(Function::Negate, operands) => (&operands[0], Expr::integer(-1)),
            Tree::Operator(Function::Multiply, operands) => {
                let (interval, factor) =
                    if is_interval(&operands[1]) { (&operands[1], &operands[0]) } else { (&operands[0], &operands[1]) };
                (interval, self.expr_like(factor, &DataType::BigInt)?)
            }
            _ => return Err(self.invalid(tree.span, "expected an interval")),
        };
        let mut parts = self.interval(interval)?;
        for (amount, _) in &mut parts {
            *amount = Expr::operator(Function::Multiply, vec![amount.clone(), self.copy(&factor, tree.span)?])?;
        }
        Ok(parts)
    }

    /// The length of a constant interval that the calendar does not change.
    pub(super) fn interval_millis(&mut self, tree: &'a ast::Expr) -> Result<Expr> {
        let parts = self.interval(tree)?;
        let misfit = || self.invalid(tree.span, "this is not a whole number of milliseconds that fits");
        let mut total = 0_i64;
        for (amount, unit) in parts {
            let Some(unit_length) = unit_millis(unit) else {
                return Err(self.invalid(tree.span, format!("a {unit} has no fixed length")));
            };
            let amount = self.constant(&amount, tree.span)?.as_i64();
            let millis = amount.and_then(|amount| amount.checked_mul(unit_length));
            total = millis.and_then(|millis| total.checked_add(millis)).ok_or_else(misfit)?;
        }
        Ok(Expr::literal(total, DataType::BigInt))
    }

    pub(super) fn stray_interval(&self, span: Span) -> Error {
        self.invalid(span, "an interval can only move a time, or be compared with the difference of two")
    }
}

pub(super) fn is_interval(tree: &ast::Expr) -> bool {
    match &*tree.kind {
        Tree::Operator(Function::Negate | Function::Multiply, operands) => operands.iter().any(is_interval),
        kind => matches!(kind, Tree::Interval(_)),
    }
}

/// The operands of `a - b`, unless that moves a time.
fn difference(tree: &ast::Expr) -> Option<[&ast::Expr; 2]> {
    match &*tree.kind {
        Tree::Operator(Function::Subtract, operands) if !is_interval(&operands[1]) => {
            Some([&operands[0], &operands[1]])
        }
        _ => None,
    }
}
