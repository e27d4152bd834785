//! The topic key of a join, by ksqlDB's rules.

use super::from::Marks;
use super::join::{Pair, Side};
use super::scope::{Named, contains};
use crate::error::Result;
use crate::expr::{Expr, ExprKind, Function};
use crate::plan::JoinKind;
use crate::value::same_name;

/// Whether an expression reads the left side, and whether it reads the right.
pub(super) fn sides_read(expr: &Expr, left_width: usize) -> (bool, bool) {
    let reads =
        |left: bool| contains(expr, |node| node.as_column().is_some_and(|column| (column < left_width) == left));
    (reads(true), reads(false))
}

/// A comparison of one side with the other: its function, the left operand, the right, and whether that reverses them.
pub(super) fn across(test: &Expr, left_width: usize) -> Option<(&Function, &Expr, &Expr, bool)> {
    let ExprKind::Call { function, arguments } = &test.kind else { return None };
    let [a, b] = &arguments[..] else { return None };
    match (sides_read(a, left_width), sides_read(b, left_width)) {
        ((true, false), (false, true)) => Some((function, a, b, false)),
        ((false, true), (true, false)) => Some((function, b, a, true)),
        _ => None,
    }
}

/// The expressions of the left side and of the right that a condition equates.
pub(super) fn equalities(condition: &Expr, left_width: usize) -> Vec<(&Expr, &Expr)> {
    let tests = condition.conjuncts().into_iter().filter_map(|test| across(test, left_width));
    tests.filter(|(function, ..)| **function == Function::Equal).map(|(_, left, right, _)| (left, right)).collect()
}

/// Streams are keyed by what they were last joined on. Tables keep the key of the many side.
pub(super) fn join_marks(pair: &Pair, equal: &[(&Expr, &Expr)]) -> Result<Marks> {
    let keyed_by = |key| Ok(Marks { key, ..Marks::default() });
    let (lefts, rights): (Vec<&Expr>, Vec<&Expr>) = equal.iter().copied().unzip();
    let (left_is_one, right_is_one) = (is_key(&pair.left, &lefts), is_key(&pair.right, &rights));
    let are_tables = !pair.left.plan.is_stream() && !pair.right.plan.is_stream();
    if !pair.kind.shows_right() || (equal.is_empty() && !are_tables) {
        return keyed_by(pair.left.key.clone());
    }
    if are_tables && !(left_is_one && right_is_one) {
        return keyed_by(match pair.kind {
            JoinKind::Inner | JoinKind::Left if right_is_one => pair.left.key.clone(),
            JoinKind::Inner | JoinKind::Right if left_is_one => pair.right.key.clone(),
            _ => None,
        });
    }
    let parts: Vec<Vec<Expr>> = equal.iter().map(|(left, right)| key_columns(pair, left, right)).collect();
    match equal {
        _ if parts.iter().all(|part| !part.is_empty()) => keyed_by(Some(parts)),
        [(left, right)] => made_key(pair, left, right),
        _ => keyed_by(None),
    }
}

/// Whether these expressions are exactly the side's key.
fn is_key(side: &Side, exprs: &[&Expr]) -> bool {
    let is_among = |part: &Vec<Expr>| part.iter().any(|key| exprs.iter().any(|expr| stands_for(expr, key)));
    side.key.as_ref().is_some_and(|key| key.len() == exprs.len() && key.iter().all(is_among))
}

/// Either column of a full join equals its merged key, in the rows where it can match anything.
fn stands_for(expr: &Expr, key: &Expr) -> bool {
    let is_merged = matches!(key.kind, ExprKind::Call { function: Function::Coalesce, .. });
    expr == key || (is_merged && key.children().iter().any(|side| stands_for(expr, side)))
}

/// The columns that hold the value of one equality. A full join has none, since either side may be missing.
fn key_columns(pair: &Pair, left: &Expr, right: &Expr) -> Vec<Expr> {
    let equals = |side: &Side, expr: &Expr| {
        let part = side.key.iter().flatten().find(|part| part.contains(expr));
        part.cloned().unwrap_or_else(|| expr.as_column().map(|_| expr.clone()).into_iter().collect())
    };
    let is_table = !pair.left.plan.is_stream() && !pair.right.plan.is_stream();
    match pair.kind {
        JoinKind::Full => Vec::new(),
        // A padded side's NULLs would give many rows of a table one key.
        JoinKind::Left if is_table => key_part(&pair.left, left).to_vec(),
        JoinKind::Right if is_table => key_part(&pair.right, right).to_vec(),

        _ => [equals(&pair.left, left), equals(&pair.right, right)].concat(),
    }
}

/// The part of a side's key that an expression stands for, or else the expression.
fn key_part<'a>(side: &'a Side, expr: &'a Expr) -> &'a [Expr] {
    let part = side.key.iter().flatten().find(|part| part.iter().any(|key| stands_for(expr, key)));
    part.map_or(std::slice::from_ref(expr), Vec::as_slice)
}

/// A key that is no column is called `ROWKEY`, or `ROWKEY_1` and so on if a column is.
fn made_key(pair: &Pair, left: &Expr, right: &Expr) -> Result<Marks> {
    let expr = match pair.kind {
        JoinKind::Full => {
            // After another full join, the whole of its merged key counts.
            let whole =
                |side, expr| key_part(side, expr).iter().find(|key| stands_for(expr, key)).unwrap_or(expr).clone();
            Expr::operator(Function::Coalesce, vec![whole(&pair.left, left), whole(&pair.right, right)])?
        }
        JoinKind::Right => right.clone(),
        _ => left.clone(),
    };
    let is_free =
        |name: &String| pair.scope.columns.iter().all(|column| column.hidden || !same_name(&column.name, name));
    let mut names = (0_usize..).map(|n| if n == 0 { "ROWKEY".to_owned() } else { format!("ROWKEY_{n}") });
    let made_key = names.find(is_free).map(|name| Named::new(None, &name, expr.clone()));
    // The rows that an earlier full join padded match nothing here, so two rows of a table may share this value.
    let is_exact = |side: &Side, expr: &Expr| key_part(side, expr).contains(expr);
    let is_key = pair.left.plan.is_stream() || (is_exact(&pair.left, left) && is_exact(&pair.right, right));
    Ok(Marks { key: is_key.then(|| vec![vec![expr]]), made_key, ..Marks::default() })
}
