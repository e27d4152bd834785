//! Whether the added functions that an earlier process bound are still what they were.
//!
//! A stored plan names them, and this process must have added them again.

use super::{BUILT_IN, Functions};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{AggregateCall, Expr, ExprKind, Function};

impl Functions {
    /// A call must still take and give the same types.
    pub(crate) fn check_call(&self, expr: &Expr) -> Result<()> {
        let ExprKind::Call { function: Function::Named(name), arguments } = &expr.kind else { return Ok(()) };
        if BUILT_IN.contains_key(name) || self.bind(self.planned(name)?, arguments)? == *expr {
            return Ok(());
        }
        Err(has_changed(name))
    }

    /// An aggregate must also be kept in the same way, because its saved state depends on that.
    pub(crate) fn check_aggregate(&self, call: &AggregateCall) -> Result<()> {
        let name = &call.function.0;
        if BUILT_IN.contains_key(name) {
            return Ok(());
        }
        self.planned(name)?;
        let now = self.aggregate(name, call.arguments.clone())?;
        if now.arguments == call.arguments && now.data_type == call.data_type && now.strategy == call.strategy {
            return Ok(());
        }
        Err(has_changed(name))
    }
}

fn has_changed(name: &str) -> Error {
    Error::new(ErrorKind::Type, format!("the function {} is not declared as it was", name.to_uppercase()))
}
