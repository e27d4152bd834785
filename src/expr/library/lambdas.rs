//! Functions that take lambdas. A lambda runs once for the elements of all the batch's rows together.

use crate::error::Result;
use crate::expr::eval::{Args, Call, map_of, marked};
use crate::expr::registry::{Definition, columns, expands, scalar};
use crate::expr::{Expr, Function, Functions, OPEN_END};
use crate::value::{Column, Value};

pub(super) fn definitions() -> Vec<Definition> {
    vec![
        scalar(
            "TRANSFORM LIST_TRANSFORM ARRAY_TRANSFORM LIST_APPLY",
            "Replaces each element, or each key and value. It fails if two keys become one.",
        )
        .with("(list ARRAY<T>, f (T) => U) -> ARRAY<U>", columns(transform_array))
        .with("(map MAP<K, V>, key (K, V) => L, value (K, V) => W) -> MAP<L, W>", columns(transform_map)),
        scalar("FILTER LIST_FILTER ARRAY_FILTER", "Keeps the elements or entries for which the lambda is true.")
            .with("(list ARRAY<T>, keep (T) => BOOLEAN) -> ARRAY<T>", columns(filter))
            .with("(map MAP<K, V>, keep (K, V) => BOOLEAN) -> MAP<K, V>", columns(filter)),
        scalar("REDUCE", "Folds the elements or entries into a state, in order. NULL if the first state is.")
            .with("(list ARRAY<T>, state S, step (S, T) => S) -> S", columns(reduce).seeing_nulls())
            .with("(map MAP<K, V>, state S, step (S, K, V) => S) -> S", columns(reduce).seeing_nulls()),
        scalar("LIST_REDUCE ARRAY_REDUCE", "Folds the later elements into the first. NULL if there are none.")
            .with("(list ARRAY<T>, step (T, T) => T) -> T", expands(reduce_from_first)),
    ]
}

fn reduce_from_first(mut arguments: Vec<Expr>, functions: &Functions) -> Result<Expr> {
    let list = arguments.remove(0);
    let first = Expr::operator(Function::Subscript, vec![list.clone(), Expr::integer(1)])?;
    let rest = functions.call("LIST_SLICE", vec![list, Expr::integer(2), Expr::integer(OPEN_END)])?;
    functions.call("REDUCE", [vec![rest, first], arguments].concat())
}

/// The size of the collection that is the first argument.
fn length(args: Args) -> usize {
    args.items(0).len() + args.entries(0).len()
}

/// Elements or entries, as the rows that they come from and a list for each of the lambda's parameters.
#[derive(Default)]
struct Members {
    rows: Vec<u32>,
    elements_or_keys: Vec<Value>,
    values: Vec<Value>,
}

impl Members {
    fn push(&mut self, args: Args, at: usize) {
        self.rows.push(args.row as u32);
        if let Some(element) = args.items(0).get(at) {
            self.elements_or_keys.push(element.clone());
        }
        if let Some((key, value)) = args.entries(0).get(at) {
            self.elements_or_keys.push(key.clone());
            self.values.push(value.clone());
        }
    }
}

/// A lambda's results for every member of every wanted row, in order.
fn apply_to_all(call: &mut Call, lambda: usize) -> std::vec::IntoIter<Value> {
    let mut members = Members::default();
    for args in marked(call.wanted()).map(|row| call.args(row)) {
        for at in 0..length(args) {
            members.push(args, at);
        }
    }
    call.apply(lambda, &members.rows, vec![members.elements_or_keys, members.values]).into_iter()
}

fn transform_array(call: &mut Call) -> Column {
    let mut results = apply_to_all(call, 0);
    call.values(&mut |args| Ok(Value::Array(results.by_ref().take(length(args)).collect())))
}

fn transform_map(call: &mut Call) -> Column {
    let mut entries = apply_to_all(call, 0).zip(apply_to_all(call, 1));
    call.values(&mut |args| match map_of(entries.by_ref().take(length(args)).collect())? {
        Value::Map(merged) if merged.len() < length(args) => Err("TRANSFORM gave two entries the same key".to_owned()),
        map => Ok(map),
    })
}

fn filter(call: &mut Call) -> Column {
    let mut verdicts = apply_to_all(call, 0);
    call.values(&mut |args| {
        Ok(match &*args.value(0) {
            Value::Map(entries) => Value::Map(kept(entries, &mut verdicts)),
            _ => Value::Array(kept(args.items(0), &mut verdicts)),
        })
    })
}

/// The members for which the next verdicts are true.
fn kept<T: Clone>(members: &[T], verdicts: &mut impl Iterator<Item = Value>) -> Vec<T> {
    let judged = members.iter().zip(verdicts);
    judged.filter(|(_, verdict)| verdict.as_bool() == Some(true)).map(|(member, _)| member.clone()).collect()
}

/// Takes the first member of every row together, then the second, and so on.
fn reduce(call: &mut Call) -> Column {
    let mut states: Vec<_> = (0..call.len()).map(|row| call.args(row).value(1).into_owned()).collect();
    let mut unfinished: Vec<_> = marked(call.wanted()).filter(|&row| !states[row].is_null()).collect();
    for at in 0.. {
        unfinished.retain(|&row| at < length(call.args(row)));
        if unfinished.is_empty() {
            break;
        }
        let mut members = Members::default();
        for &row in &unfinished {
            members.push(call.args(row), at);
        }
        let before = unfinished.iter().map(|&row| std::mem::take(&mut states[row])).collect();
        let after = call.apply(0, &members.rows, vec![before, members.elements_or_keys, members.values]);
        for (&row, state) in unfinished.iter().zip(after) {
            states[row] = state;
        }
    }
    call.values(&mut |args| Ok(std::mem::take(&mut states[args.row])))
}
