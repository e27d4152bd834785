//! Comparisons, `IS NULL` and `IN`.

use std::borrow::Cow;
use std::cmp::Ordering;

use foldhash::HashSet;

use super::operand::{Operand, drop_marked, mark_all};
use super::{Call, Kernel, kernel};
use crate::expr::{Expr, Function};
use crate::value::{Column, DataType, Value, Values, compare_doubles, stored_as_int};

/// Up to this many constants, `IN` compares with each in turn, which beats hashing.
const SHORT_LIST: usize = 6;

pub(super) fn comparison(function: &Function) -> Kernel {
    fn ordered(test: impl Fn(Ordering) -> bool + Copy + Send + Sync + 'static) -> Kernel {
        kernel(move |call| call.finish(compare(&call.arguments[0], &call.arguments[1], call.len(), test)))
    }
    match function {
        Function::Less => ordered(Ordering::is_lt),
        Function::LessOrEqual => ordered(Ordering::is_le),
        Function::Greater => ordered(Ordering::is_gt),
        Function::GreaterOrEqual => ordered(Ordering::is_ge),
        _ => {
            let negated = *function == Function::NotEqual;
            kernel(move |call| {
                let mut equal = equal(&call.arguments[0], &call.arguments[1], call.len());
                for equal in &mut equal {
                    *equal ^= negated;
                }
                call.finish(equal)
            })
        }
    }
}

#[inline]
fn compare(left: &Operand, right: &Operand, len: usize, test: impl Fn(Ordering) -> bool) -> Vec<bool> {
    match (left.column.values(), right.column.values()) {
        (Values::Int(_), _) => left.lane::<i64>().zip(right.lane(), len, |a, b| test(a.cmp(&b))),
        (Values::Decimal(_), _) => left.lane::<i128>().zip(right.lane(), len, |a, b| test(a.cmp(&b))),
        (Values::Double(_), _) => left.lane().zip(right.lane(), len, |a, b| test(compare_doubles(a, b))),
        (Values::Text(a), Values::Text(b)) => {
            (0..len).map(|row| test(a.get(row & left.mask).cmp(b.get(row & right.mask)))).collect()
        }
        _ => (0..len).map(|row| test(left.value(row).cmp(&right.value(row)))).collect(),
    }
}

fn equal(left: &Operand, right: &Operand, len: usize) -> Vec<bool> {
    match (left.column.values(), right.column.values()) {
        (Values::Text(texts), Values::Text(one)) if right.is_constant() && !left.is_constant() => {
            let wanted = one.get(0);
            texts.iter().map(|text| same_text(text, wanted)).collect()
        }
        (Values::Text(a), Values::Text(b)) => {
            (0..len).map(|row| same_text(a.get(row & left.mask), b.get(row & right.mask))).collect()
        }
        _ => compare(left, right, len, Ordering::is_eq),
    }
}

/// Most texts differ in their length or first byte, which spares a call of `memcmp`.
#[inline]
fn same_text(a: &str, b: &str) -> bool {
    a.len() == b.len() && a.as_bytes().first() == b.as_bytes().first() && a == b
}

/// `IS NOT DISTINCT FROM`.
pub(super) fn same() -> Kernel {
    let run = |call: &mut Call| {
        let (left, right) = (&call.arguments[0], &call.arguments[1]);
        let mut same = equal(left, right, call.len());
        if left.column.has_nulls() || right.column.has_nulls() {
            for (row, same) in same.iter_mut().enumerate() {
                let left_is_null = left.is_null(row);
                let right_is_null = right.is_null(row);
                *same = (left_is_null & right_is_null) | (*same & !left_is_null & !right_is_null);
            }
        }
        booleans(same, Vec::new())
    };
    kernel(run).seeing_nulls()
}

pub(super) fn is_null() -> Kernel {
    let run = |call: &mut Call| {
        let mut nulls = call.arguments[0].nulls(call.len()).into_owned();
        nulls.resize(call.len(), false);
        booleans(nulls, Vec::new())
    };
    kernel(run).seeing_nulls()
}

pub(in crate::expr) fn null_if(call: &mut Call) -> Column {
    let value = &call.arguments[0];
    let unwanted = &call.arguments[1];
    let len = call.len();
    let mut nulls = equal(value, unwanted, len);
    drop_marked(&mut nulls, &unwanted.nulls(len));
    mark_all(&mut nulls, &value.nulls(len));
    let kept = Operand { column: Cow::Borrowed(&*value.column), mask: value.mask }.into_column(call.result, len);
    Column::new(call.result.clone(), kept.values().clone(), nulls)
}

/// The kernel of `IN`, and the arguments that it still needs.
pub(super) fn membership(arguments: &[Expr]) -> (Kernel, &[Expr]) {
    let list: Option<Vec<&Value>> = arguments[1..].iter().map(Expr::as_literal).collect();
    let Some(list) = list.filter(|list| list.len() > SHORT_LIST) else {
        return (kernel(compare_each).seeing_nulls(), arguments);
    };
    let has_null = list.iter().any(|value| value.is_null());
    let values = list.into_iter();
    let lookup = match arguments[0].data_type {
        DataType::Varchar => {
            let set: HashSet<String> = values.filter_map(Value::as_str).map(str::to_owned).collect();
            kernel(move |call| {
                let found = (0..call.len()).map(|row| set.contains(call.arguments[0].text(row))).collect();
                found_or_unknown(call, found, has_null)
            })
        }
        stored_as_int!() => {
            let set: HashSet<i64> = values.filter_map(Value::as_i64).collect();
            kernel(move |call| {
                found_or_unknown(call, call.arguments[0].lane().map(call.len(), |n| set.contains(&n)), has_null)
            })
        }
        _ => {
            let set: HashSet<Value> = values.cloned().collect();
            kernel(move |call| {
                let found = (0..call.len()).map(|row| set.contains(&*call.arguments[0].value(row))).collect();
                found_or_unknown(call, found, has_null)
            })
        }
    };
    (lookup, &arguments[..1])
}

/// A value that is not in a list with a NULL may be that NULL, so the answer is unknown.
fn found_or_unknown(call: &Call, found: Vec<bool>, list_has_null: bool) -> Column {
    let mut nulls = if list_has_null { found.iter().map(|found| !found).collect() } else { Vec::new() };
    mark_all(&mut nulls, call.arguments[0].column.nulls());
    booleans(found, nulls)
}

fn compare_each(call: &mut Call) -> Column {
    let value = &call.arguments[0];
    let len = call.len();
    let mut found = vec![false; len];
    let mut unknown = Vec::new();
    for item in &call.arguments[1..] {
        let mut equal = equal(value, item, len);
        let nulls = item.nulls(len);
        drop_marked(&mut equal, &nulls);
        mark_all(&mut found, &equal);
        mark_all(&mut unknown, &nulls);
    }
    drop_marked(&mut unknown, &found);
    mark_all(&mut unknown, &value.nulls(len));
    booleans(found, unknown)
}

fn booleans(values: Vec<bool>, nulls: Vec<bool>) -> Column {
    Column::new(DataType::Boolean, Values::Boolean(values), nulls)
}
