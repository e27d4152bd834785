//! Expressions that read no row, and the parameters in them.

use crate::expr::{Evaluator, Expr, ExprKind, Functions};
use crate::runtime::contain;
use crate::value::{Batch, Column, DataType, Value};
use crate::{Error, ErrorKind, Result};

/// Whether the expression has one value for a whole run of its query.
pub(super) fn is_constant(expr: &Expr) -> bool {
    let mut reads_row = false;
    expr.visit(&mut |node| reads_row |= matches!(node.kind, ExprKind::Column(_) | ExprKind::Outer { .. }));
    !reads_row && !expr.is_volatile()
}

/// The value of an expression that reads no row.
pub(crate) fn evaluate(expr: &Expr, parameters: &[Value], functions: &Functions) -> Result<Value> {
    match &expr.kind {
        ExprKind::Literal(value) => Ok(value.clone()),
        ExprKind::Parameter(index) => Ok(parameters.get(*index).cloned().unwrap_or_default()),
        _ => {
            let mut expr = expr.clone();
            expr.fill_parameters(parameters);
            let value = contain(|| evaluate_all(&Evaluator::new(&expr, functions), &Batch::new(Vec::new(), 1)));
            Ok(value??.get(0))
        }
    }
}

/// A column for each of some expressions that read rows of these types.
pub(crate) fn evaluate_over(
    exprs: &[Expr],
    rows: &[Vec<Value>],
    types: &[DataType],
    parameters: &[Value],
    functions: &Functions,
) -> Result<Batch> {
    let batch = Batch::from_values(types, rows);
    let column = |expr: &Expr| {
        let mut expr = expr.clone();
        expr.fill_parameters(parameters);
        contain(|| evaluate_all(&Evaluator::new(&expr, functions), &batch))?
    };
    Ok(Batch::new(exprs.iter().map(column).collect::<Result<_>>()?, rows.len()))
}

/// A query has no commit to report problems with, so its first failure is an error.
pub(super) fn evaluate_all(evaluator: &Evaluator, batch: &Batch) -> Result<Column> {
    let mut failures = Vec::new();
    let column = evaluator.eval(batch, &mut failures);
    match failures.into_iter().min_by_key(|failure| failure.row) {
        Some(failure) => Err(Error::new(ErrorKind::Expression, failure.message)),
        None => Ok(column),
    }
}
