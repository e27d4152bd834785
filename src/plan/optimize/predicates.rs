//! Predicates as lists of terms that must all be true.
//!
//! A list is in the order of evaluation: a term that can fail may rely on those before it.

use std::collections::HashSet;
use std::ops::Range;

use crate::expr::{Expr, ExprKind, Function};
use crate::plan::Plan;
use crate::plan::scalar::{
    all_of, any_of, arguments_of, as_binary, columns_in, is_free, mirrored, test, truth, without_widening,
};

/// How many filters one list may become.
const MAX_STACKED_FILTERS: usize = 16;

/// Splits a predicate into as many terms as it can.
pub(super) fn terms_of(predicate: Expr) -> Vec<Expr> {
    let mut terms = Vec::new();
    split(predicate, &mut terms);
    terms
}

fn split(predicate: Expr, terms: &mut Vec<Expr>) {
    match predicate.kind {
        ExprKind::Call { function: Function::And, arguments } => {
            for term in arguments {
                split(term, terms);
            }
        }
        ExprKind::Call { function: Function::Or, arguments } => split_alternatives(arguments, terms),
        ExprKind::Call { function: Function::Not, mut arguments } => split_negation(arguments.remove(0), terms),
        // A filter drops NULL as it drops false.
        ExprKind::Call { function: Function::Coalesce, mut arguments } if arguments[1..] == [truth(false)] => {
            split(arguments.remove(0), terms);
        }
        _ if predicate == truth(true) => {}
        _ => terms.push(predicate),
    }
}

fn split_negation(negated: Expr, terms: &mut Vec<Expr>) {
    match negated.kind {
        ExprKind::Call { function: Function::Not, mut arguments } => split(arguments.remove(0), terms),
        ExprKind::Call { function: Function::Or, arguments } => {
            for term in arguments {
                split_negation(term, terms);
            }
        }
        ExprKind::Call { function: Function::NotEqual, arguments } => terms.push(test(Function::Equal, arguments)),
        _ => terms.push(test(Function::Not, vec![negated])),
    }
}

/// Takes out what all alternatives share: `a AND b OR a AND c` is `a AND (b OR c)`.
fn split_alternatives(alternatives: Vec<Expr>, terms: &mut Vec<Expr>) {
    let mut shared: Vec<&Expr> = alternatives[0].conjuncts().into_iter().filter(|term| is_free(term)).collect();
    for alternative in &alternatives[1..] {
        if shared.is_empty() {
            break;
        }
        let present: HashSet<&Expr> = alternative.conjuncts().into_iter().collect();
        shared.retain(|term| present.contains(term) || mirror_image(term).is_some_and(|term| present.contains(&term)));
    }
    if shared.is_empty() {
        terms.extend(any_of(alternatives));
        return;
    }

    let mut taken = HashSet::new();
    for term in shared {
        taken.extend(mirror_image(term));
        taken.insert(term.clone());
        split(term.clone(), terms);
    }
    let mut remainders = Vec::new();
    for alternative in &alternatives {
        let parts = alternative.conjuncts().into_iter().filter(|term| !taken.contains(*term));
        // An alternative with nothing left is true, and then so is the whole `OR`.
        let Some(remainder) = all_of(parts.cloned().collect()) else { return };
        remainders.push(remainder);
    }
    terms.extend(any_of(remainders));
}

/// The same comparison with its sides swapped.
fn mirror_image(term: &Expr) -> Option<Expr> {
    let (function, a, b) = as_binary(term)?;
    Some(test(mirrored(function)?, vec![b.clone(), a.clone()]))
}

/// Filters by the terms. One that can fail gets a filter of its own, because `AND` goes on after a NULL.
pub(super) fn filtered(mut plan: Plan, terms: Vec<Expr>) -> Plan {
    let mut seen = HashSet::new();
    let distinct = terms.into_iter().filter(|term| term.is_volatile() || seen.insert(term.clone()));
    let (fallible, safe): (Vec<Expr>, Vec<Expr>) = distinct.partition(Expr::can_fail);
    let terms_per_filter = fallible.len().div_ceil(MAX_STACKED_FILTERS).max(1);
    let fallible_groups = fallible.chunks(terms_per_filter).map(<[Expr]>::to_vec);
    for group in std::iter::once(safe).chain(fallible_groups) {
        if let Some(predicate) = all_of(group) {
            plan = plan.filter(predicate);
        }
    }
    plan
}

/// Whether the term reads no column outside this range.
pub(super) fn reads_only(term: &Expr, columns: &Range<usize>) -> bool {
    columns_in([term]).iter().all(|column| columns.contains(column))
}

/// What a term with alternatives demands of these columns alone: from `a = 1 AND b = 2 OR a = 3`, `a = 1 OR a = 3`.
pub(super) fn implied_for(term: &Expr, columns: &Range<usize>) -> Option<Expr> {
    let mut demands = Vec::new();
    for alternative in arguments_of(term, &Function::Or)? {
        let own = alternative.conjuncts().into_iter().filter(|part| reads_only(part, columns) && is_free(part));
        // If one alternative demands nothing of the columns, neither does the term.
        demands.push(all_of(own.cloned().collect())?);
    }
    any_of(demands)
}

/// If the term compares `subject` with constants, the same demand of an expression that equals it.
pub(super) fn transferred(term: &Expr, subject: &Expr, to: &Expr) -> Option<Expr> {
    let ExprKind::Call { function, arguments } = &term.kind else { return None };
    let compares = *function == Function::In || mirrored(function).is_some();
    let position = arguments.iter().position(|argument| argument.as_literal().is_none())?;
    let rest_is_constant = arguments[position + 1..].iter().all(|argument| argument.as_literal().is_some());
    if !compares || !rest_is_constant || arguments[position] != *subject || !is_free(to) {
        return None;
    }
    let mut arguments = arguments.clone();
    arguments[position] = to.clone();
    Some(test(function.clone(), arguments))
}

/// The function and the constant, if the term compares this column with an integer. The column is taken as the left.
pub(super) fn bound_on(term: &Expr, column: usize) -> Option<(Function, i64)> {
    let (function, a, b) = as_binary(term)?;
    let (function, bound) = match (without_widening(a).as_column(), without_widening(b).as_column()) {
        (Some(subject), None) if subject == column => (function.clone(), b),
        (None, Some(subject)) if subject == column => (mirrored(function)?, a),
        _ => return None,
    };
    Some((function, bound.as_literal()?.as_i64()?))
}

/// Whether the term cannot be true of a row in which all these columns are NULL.
pub(super) fn rejects_nulls(term: &Expr, columns: &Range<usize>) -> bool {
    match &term.kind {
        ExprKind::Call { function: Function::And, arguments } => {
            arguments.iter().any(|term| rejects_nulls(term, columns))
        }
        ExprKind::Call { function: Function::Or, arguments } => {
            arguments.iter().all(|term| rejects_nulls(term, columns))
        }
        ExprKind::Call { function: Function::Not, arguments } => match arguments_of(&arguments[0], &Function::IsNull) {
            Some(tested) => becomes_null(&tested[0], columns),
            None => becomes_null(&arguments[0], columns),
        },
        _ => becomes_null(term, columns),
    }
}

/// Whether the expression is NULL in a row in which all these columns are.
fn becomes_null(expr: &Expr, columns: &Range<usize>) -> bool {
    let ExprKind::Call { function, arguments } = &expr.kind else {
        return expr.as_column().is_some_and(|column| columns.contains(&column));
    };
    // The arguments whose NULL makes the call NULL.
    let strict = match function {
        Function::Not | Function::Cast(_) | Function::In | Function::Like | Function::Field(_) => &arguments[..1],
        Function::Add | Function::Subtract | Function::Multiply | Function::Divide if expr.data_type.is_numeric() => {
            arguments
        }
        _ if mirrored(function).is_some() => arguments,
        _ => &[],
    };
    strict.iter().any(|argument| becomes_null(argument, columns))
}
