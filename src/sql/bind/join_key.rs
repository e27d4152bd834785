//! The topic key of a join, by ksqlDB's rules.

use super::input::Marks;
use super::pair::{Pair, Side};
use super::scope::NamedColumn;
use crate::error::Result;
use crate::expr::{Expr, ExprKind, Function};
use crate::plan::JoinKind;
use crate::value::same_name;

pub(super) fn reads_left_side(expr: &Expr, left_width: usize) -> bool {
    expr.contains(|node| node.as_column().is_some_and(|column| column < left_width))
}

pub(super) fn reads_right_side(expr: &Expr, left_width: usize) -> bool {
    expr.contains(|node| node.as_column().is_some_and(|column| column >= left_width))
}

/// A comparison of one side of a join with the other.
pub(super) struct Across<'a> {
    pub(super) function: &'a Function,
    pub(super) left: &'a Expr,
    pub(super) right: &'a Expr,
    /// Whether the right side's operand is written first.
    pub(super) is_reversed: bool,
}

impl<'a> Across<'a> {
    pub(super) fn of(test: &'a Expr, left_width: usize) -> Option<Self> {
        let ExprKind::Call { function, arguments } = &test.kind else { return None };
        let [a, b] = &arguments[..] else { return None };
        let is_left = |expr| reads_left_side(expr, left_width) && !reads_right_side(expr, left_width);
        let is_right = |expr| reads_right_side(expr, left_width) && !reads_left_side(expr, left_width);
        if is_left(a) && is_right(b) {
            Some(Self { function, left: a, right: b, is_reversed: false })
        } else if is_right(a) && is_left(b) {
            Some(Self { function, left: b, right: a, is_reversed: true })
        } else {
            None
        }
    }
}

/// The expressions of the left side and of the right that a condition equates.
pub(super) fn equalities(condition: &Expr, left_width: usize) -> Vec<(&Expr, &Expr)> {
    let tests = condition.conjuncts().into_iter().filter_map(|test| Across::of(test, left_width));
    tests.filter(|test| *test.function == Function::Equal).map(|test| (test.left, test.right)).collect()
}

/// Streams are keyed by what they were last joined on. Tables keep the key of the many side.
pub(super) fn join_marks(pair: &Pair, equal: &[(&Expr, &Expr)]) -> Result<Marks> {
    let keyed_by = |key| Ok(Marks { key, ..Marks::default() });
    let (lefts, rights): (Vec<&Expr>, Vec<&Expr>) = equal.iter().copied().unzip();
    let left_is_one = is_key(&pair.left, &lefts);
    let right_is_one = is_key(&pair.right, &rights);
    let are_tables = pair.are_tables();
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
    if parts.iter().all(|part| !part.is_empty()) {
        return keyed_by(Some(parts));
    }
    match equal {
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
    match pair.kind {
        JoinKind::Full => Vec::new(),
        // A padded side's NULLs would give many rows of a table one key.
        JoinKind::Left if pair.are_tables() => key_part(&pair.left, left).to_vec(),
        JoinKind::Right if pair.are_tables() => key_part(&pair.right, right).to_vec(),
        _ => [equal_columns(&pair.left, left), equal_columns(&pair.right, right)].concat(),
    }
}

/// The part of a side's key that has this expression, or else the expression if it is a column.
fn equal_columns(side: &Side, expr: &Expr) -> Vec<Expr> {
    match side.key.iter().flatten().find(|part| part.contains(expr)) {
        Some(part) => part.clone(),
        None if expr.as_column().is_some() => vec![expr.clone()],
        None => Vec::new(),
    }
}

/// The part of a side's key that an expression stands for, or else the expression.
fn key_part<'a>(side: &'a Side, expr: &'a Expr) -> &'a [Expr] {
    let part = side.key.iter().flatten().find(|part| part.iter().any(|key| stands_for(expr, key)));
    part.map_or(std::slice::from_ref(expr), Vec::as_slice)
}

/// The key of a join on one equality whose value is in no column.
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
    let made_key = Some(NamedColumn::new(None, &free_key_name(pair), expr.clone()));
    // The rows that an earlier full join padded match nothing here, so two rows of a table may share this value.
    let is_exact = |side: &Side, expr: &Expr| key_part(side, expr).contains(expr);
    let is_key = pair.left.plan.is_stream() || (is_exact(&pair.left, left) && is_exact(&pair.right, right));
    let key = if is_key { Some(vec![vec![expr]]) } else { None };
    Ok(Marks { key, made_key, ..Marks::default() })
}

/// `ROWKEY`, or `ROWKEY_1` and so on if a column has that name.
fn free_key_name(pair: &Pair) -> String {
    let is_taken = |name: &str| pair.scope.columns.iter().any(|column| !column.hidden && same_name(&column.name, name));
    let mut name = "ROWKEY".to_owned();
    let mut number = 0;
    while is_taken(&name) {
        number += 1;
        name = format!("ROWKEY_{number}");
    }
    name
}
