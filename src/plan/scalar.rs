//! What rewrites need to know of expressions, and do to them.

use std::collections::BTreeSet;

use crate::expr::{Expr, ExprKind, Function};
use crate::value::{DataType, Value};

/// The size up to which an expression may grow by taking in copies of others.
const INLINING_LIMIT: usize = 100;

/// Positions of columns.
pub(super) type Columns = BTreeSet<usize>;

/// The arguments, if `expr` is a call of `function`.
pub(super) fn arguments_of<'a>(expr: &'a Expr, function: &Function) -> Option<&'a [Expr]> {
    match &expr.kind {
        ExprKind::Call { function: called, arguments } if called == function => Some(arguments),
        _ => None,
    }
}

/// The function and both arguments of a call that has two.
pub(super) fn as_binary(expr: &Expr) -> Option<(&Function, &Expr, &Expr)> {
    match &expr.kind {
        ExprKind::Call { function, arguments } if arguments.len() == 2 => {
            Some((function, &arguments[0], &arguments[1]))
        }
        _ => None,
    }
}

/// The columns that these expressions read.
pub(super) fn columns_in<'a>(expressions: impl IntoIterator<Item = &'a Expr>) -> Columns {
    let mut columns = Columns::new();
    for expr in expressions {
        expr.visit(&mut |part| columns.extend(part.as_column()));
    }
    columns
}

/// Looks through casts that keep different values apart.
pub(super) fn without_widening(expr: &Expr) -> &Expr {
    let ExprKind::Call { function: Function::Cast(_), arguments } = &expr.kind else { return expr };
    let inner = &arguments[0];
    if inner.data_type.widens_to(&expr.data_type) { without_widening(inner) } else { expr }
}

/// A call that gives a `BOOLEAN`.
pub(super) fn test(function: Function, arguments: Vec<Expr>) -> Expr {
    Expr::call(function, arguments, DataType::Boolean)
}

pub(super) fn truth(value: bool) -> Expr {
    Expr::literal(value, DataType::Boolean)
}

pub(super) fn null_of(data_type: &DataType) -> Expr {
    Expr::literal(Value::Null, data_type.clone())
}

pub(super) fn equal(a: Expr, b: Expr, nulls_match: bool) -> Expr {
    test(if nulls_match { Function::Same } else { Function::Equal }, vec![a, b])
}

/// Both sides of an equality, and whether NULL matches NULL in it.
pub(super) fn as_equality(expr: &Expr) -> Option<(&Expr, &Expr, bool)> {
    let (function, a, b) = as_binary(expr)?;
    let is_equality = matches!(function, Function::Equal | Function::Same) && a.data_type == b.data_type;
    is_equality.then_some((a, b, *function == Function::Same))
}

/// The comparison that means the same with its sides swapped.
pub(super) fn mirrored(function: &Function) -> Option<Function> {
    match function {
        Function::Equal | Function::NotEqual => Some(function.clone()),
        Function::Less => Some(Function::Greater),
        Function::LessOrEqual => Some(Function::GreaterOrEqual),
        Function::Greater => Some(Function::Less),
        Function::GreaterOrEqual => Some(Function::LessOrEqual),
        _ => None,
    }
}

/// The `AND` of the terms, if there are any.
pub(super) fn all_of(mut terms: Vec<Expr>) -> Option<Expr> {
    if terms.len() > 1 { Some(test(Function::And, terms)) } else { terms.pop() }
}

/// The `OR` of the terms, if there are any.
pub(super) fn any_of(mut terms: Vec<Expr>) -> Option<Expr> {
    if terms.len() > 1 { Some(test(Function::Or, terms)) } else { terms.pop() }
}

/// `value` where `condition` holds, and NULL elsewhere. It is evaluated only there.
pub(super) fn only_if(condition: Expr, value: Expr) -> Expr {
    if condition == truth(true) {
        return value;
    }
    let data_type = value.data_type.clone();
    Expr::call(Function::Case, vec![condition, value, null_of(&data_type)], data_type)
}

pub(super) fn coalesce(first: Expr, second: Expr) -> Expr {
    let data_type = first.data_type.clone();
    Expr::call(Function::Coalesce, vec![first, second], data_type)
}

/// Moves each column that the expression reads to its new position.
pub(super) fn renumber(expr: &mut Expr, position: impl Fn(usize) -> usize) {
    expr.rewrite(&mut |part| {
        if let ExprKind::Column(column) = &mut part.kind {
            *column = position(*column);
        }
    });
}

pub(super) fn renumbered(mut expr: Expr, position: impl Fn(usize) -> usize) -> Expr {
    renumber(&mut expr, position);
    expr
}

/// `expr` with each column replaced by its definition.
pub(super) fn substituted(mut expr: Expr, definitions: &[Expr]) -> Expr {
    expr.rewrite(&mut |part| {
        if let Some(column) = part.as_column() {
            *part = definitions[column].clone();
        }
    });
    expr
}

/// The same, if the definitions that it reads are small, and may be evaluated once more and elsewhere.
pub(super) fn inlined(expr: &Expr, definitions: &[Expr]) -> Option<Expr> {
    let has_own_lambda = has_lambda(expr);
    let mut growth = 0;
    let mut is_allowed = true;
    expr.visit(&mut |part| {
        let Some(column) = part.as_column() else { return };
        let definition = &definitions[column];
        if !is_allowed || is_trivial(definition) {
            return;
        }
        // A lambda numbers its parameters from the outermost, so one cannot be moved into another.
        let nests_lambdas = has_own_lambda && has_lambda(definition);
        growth += size(definition);
        is_allowed = growth <= INLINING_LIMIT && is_free(definition) && !nests_lambdas;
    });
    let is_small = growth == 0 || growth + size(expr) <= INLINING_LIMIT;
    if is_allowed && is_small { Some(substituted(expr.clone(), definitions)) } else { None }
}

pub(super) fn contains(expr: &Expr, wanted: &impl Fn(&Expr) -> bool) -> bool {
    wanted(expr) || expr.children().iter().any(|child| contains(child, wanted))
}

/// How many nodes the expression has.
pub(super) fn size(expr: &Expr) -> usize {
    1 + expr.children().iter().map(size).sum::<usize>()
}

/// Whether copying it costs nothing.
pub(super) fn is_trivial(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Column(_) | ExprKind::Literal(_))
}

pub(super) fn has_lambda(expr: &Expr) -> bool {
    contains(expr, &|part| matches!(part.kind, ExprKind::Lambda { .. }))
}

/// Whether it reads a column of an enclosing query.
pub(super) fn has_outer(expr: &Expr) -> bool {
    contains(expr, &|part| matches!(part.kind, ExprKind::Outer { .. }))
}

/// Whether it may be evaluated on any rows, any number of times, with no difference that anyone could see.
pub(super) fn is_free(expr: &Expr) -> bool {
    !expr.can_fail() && !expr.is_volatile() && !has_outer(expr)
}

/// Whether it can fail on ordinary values, as a division or a cast of text can, and not only by overflowing.
///
/// Queries guard such expressions with other conditions. One that can only overflow may serve as a join key, or be
/// summed for groups that a subquery never asks about, because the alternative is quadratic work.
pub(super) fn needs_guard(expr: &Expr) -> bool {
    let ExprKind::Call { function, arguments } = &expr.kind else { return expr.children().iter().any(needs_guard) };
    let only_overflows = match function {
        Function::Add | Function::Subtract | Function::Multiply | Function::Negate => true,
        Function::Cast(_) => {
            let from = &arguments[0].data_type;
            matches!(expr.data_type, DataType::Decimal { .. }) && from.is_numeric() && *from != DataType::Double
        }
        _ => false,
    };
    // Columns stand in for the calls among the arguments, to tell whether this call can fail by itself.
    let opaque = |argument: &Expr| match argument.kind {
        ExprKind::Call { .. } => Expr::column(0, argument.data_type.clone()),
        _ => argument.clone(),
    };
    let alone = || Expr::call(function.clone(), arguments.iter().map(opaque).collect(), expr.data_type.clone());
    (!only_overflows && alone().can_fail()) || arguments.iter().any(needs_guard)
}
