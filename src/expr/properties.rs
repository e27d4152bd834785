//! What the planner may assume about an expression, and what it can compute ahead of time.

use super::convert::cast_is_safe;
use super::registry::Functions;
use super::{Evaluator, Expr, ExprKind, Function};
use crate::error::{Error, ErrorKind, Result};
use crate::value::{DataType, Decimal, Value};

impl Expr {
    /// Whether some row could make it fail.
    pub(crate) fn can_fail(&self) -> bool {
        self.call_can_fail() || self.children().iter().any(Self::can_fail)
    }

    /// Whether it reads the clock or draws a random number.
    pub(crate) fn is_volatile(&self) -> bool {
        self.call_is_volatile() || self.children().iter().any(Self::is_volatile)
    }

    /// Computes the parts that read no column. A part that fails stays, to fail on the rows that reach it.
    pub(crate) fn fold_constants(mut self, functions: &Functions) -> Self {
        self.rewrite(&mut |expr| {
            expr.prune_branches();
            let is_call = matches!(expr.kind, ExprKind::Call { .. });
            let is_constant = expr.children().iter().all(|child| child.as_literal().is_some());
            if is_call
                && is_constant
                && !expr.call_is_volatile()
                && let Ok(value) = Evaluator::unfolded(expr, functions).eval_once()
            {
                expr.kind = ExprKind::Literal(value);
            }
        });
        self
    }

    /// The value of an expression that reads no column.
    pub(crate) fn evaluate_constant(&self, functions: &Functions) -> Result<Value> {
        if let Some(value) = self.as_literal() {
            return Ok(value.clone());
        }
        let reads_input =
            |expr: &Expr| matches!(expr.kind, ExprKind::Column(_) | ExprKind::Outer { .. } | ExprKind::Parameter(_));
        if self.contains(reads_input) {
            return Err(Error::new(ErrorKind::Invalid, "expected a constant"));
        }
        Evaluator::new(self, functions).eval_once().map_err(|message| Error::new(ErrorKind::Expression, message))
    }

    /// Drops the arguments of `AND`, `OR` and `CASE` that literals make pointless.
    fn prune_branches(&mut self) {
        let ExprKind::Call { function, arguments } = &mut self.kind else { return };
        match function {
            Function::And => prune_logic(arguments, false),
            Function::Or => prune_logic(arguments, true),
            Function::Case => prune_case(arguments),
            _ => return,
        }
        if arguments.len() == 1 {
            *self = arguments.remove(0);
        }
    }

    fn call_is_volatile(&self) -> bool {
        match &self.kind {
            ExprKind::Call { function: Function::Named(name), .. } => Functions::is_volatile(name),
            ExprKind::Call { function, .. } => *function == Function::Draw,
            _ => false,
        }
    }

    fn call_can_fail(&self) -> bool {
        let ExprKind::Call { function, arguments } = &self.kind else { return false };
        let may_overflow = match self.data_type {
            DataType::Double => false,
            DataType::Decimal { precision, .. } => precision == Decimal::MAX_PRECISION,
            _ => true,
        };
        match function {
            Function::Add | Function::Subtract | Function::Multiply | Function::Negate => may_overflow,
            Function::Divide | Function::Remainder => {
                // The lowest integer overflows when it is divided by -1.
                let divisor = arguments[1].as_literal().and_then(Value::as_f64);
                divisor.is_none_or(|divisor| divisor == 0.0 || divisor == -1.0)
            }
            Function::Cast(_) => !cast_is_safe(&arguments[0].data_type, &self.data_type),
            // Only an escape character can make a pattern malformed, and constants have been checked.
            Function::Like => arguments.len() > 2 && arguments[1..].iter().any(|text| text.as_literal().is_none()),
            Function::Fail | Function::Fit | Function::MakeMap => true,
            Function::Named(name) => Functions::can_fail(name),
            _ => false,
        }
    }
}

fn truth(expr: &Expr) -> Option<bool> {
    expr.as_literal()?.as_bool()
}

/// `decisive` is the value of one argument that settles the result: true for `OR`, and false for `AND`.
fn prune_logic(arguments: &mut Vec<Expr>, decisive: bool) {
    arguments.retain(|argument| truth(argument) != Some(!decisive));
    let Some(at) = arguments.iter().position(|argument| truth(argument) == Some(decisive)) else { return };
    arguments.truncate(at + 1);
    // Those before it no longer matter to the result, but their failures must still be reported.
    if !arguments.iter().any(Expr::can_fail) {
        arguments.drain(..at);
    }
}

/// Settles the leading branches whose conditions are literals.
fn prune_case(arguments: &mut Vec<Expr>) {
    while arguments.len() > 1 && arguments[0].as_literal().is_some() {
        if truth(&arguments[0]) == Some(true) {
            *arguments = vec![arguments.swap_remove(1)];
        } else {
            arguments.drain(..2);
        }
    }
}
