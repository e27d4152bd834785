//! Arrays. Positions count from 1, and NULL is an element like any other.

use foldhash::HashSet;

use super::limits::{array, check_count};
use crate::expr::Outcome;
use crate::expr::convert::text_of;
use crate::expr::eval::{Args, check_size};
use crate::expr::registry::{Definition, computes, rows, scalar, slices};
use crate::value::{DataType, Value, quoted_text};

pub(super) fn definitions() -> Vec<Definition> {
    const OF_TWO: &str = "(a ARRAY<T>, b ARRAY<T>) -> ARRAY<T>";
    const WITH_ITEM: &str = "(list ARRAY<T>, item T) -> ARRAY<T>";
    vec![
        scalar("ARRAY_LENGTH CARDINALITY", "The number of elements or entries.")
            .with("(list ARRAY<T>) -> INT", computes(|args| args.items(0).len() as i64))
            .with("(map MAP<K, V>) -> INT", computes(|args| args.entries(0).len() as i64)),
        scalar(
            "ARRAY_CONTAINS ARRAYCONTAINS LIST_CONTAINS",
            "Whether the array holds the item. False for a NULL array.",
        )
        .with("(list ARRAY<T>, item T) -> BOOLEAN", computes(|args| position(args).is_some()).seeing_nulls()),
        scalar("ARRAY_POSITION LIST_POSITION", "The position of the item's first occurrence, or NULL.")
            .with("(list ARRAY<T>, item T) -> INT", rows(|args| Ok(position(args))).seeing_nulls().never_failing()),
        scalar("ARRAY_MIN LIST_MIN", "The smallest element that is not NULL.")
            .with("(list ARRAY<T>) -> T", rows(|args| Ok(not_null(args).min().cloned())).never_failing()),
        scalar("ARRAY_MAX LIST_MAX", "The largest element that is not NULL.")
            .with("(list ARRAY<T>) -> T", rows(|args| Ok(not_null(args).max().cloned())).never_failing()),
        scalar("ARRAY_SORT LIST_SORT", "The elements in `'ASC'` (the default) or `'DESC'` order, with NULLs last.")
            .with("(list ARRAY<T>, direction VARCHAR?) -> ARRAY<T>", rows(sort)),
        scalar("ARRAY_REVERSE LIST_REVERSE", "The elements from last to first.")
            .with("(list ARRAY<T>) -> ARRAY<T>", rows(|args| array(args.items(0).iter().rev().cloned()))),
        scalar("ARRAY_DISTINCT", "The first occurrence of each element.")
            .with("(list ARRAY<T>) -> ARRAY<T>", rows(|args| distinct(args.items(0).iter()))),
        scalar("ARRAY_UNION", "The distinct elements of both, in the order that they first occur.")
            .with(OF_TWO, rows(|args| distinct(args.items(0).iter().chain(args.items(1))))),
        scalar("ARRAY_INTERSECT", "The distinct elements of the first that are in the second.")
            .with(OF_TWO, rows(intersect)),
        scalar("ARRAY_EXCEPT", "The distinct elements of the first that are not in the second.")
            .with(OF_TWO, rows(except)),
        scalar("ARRAY_CONCAT ARRAY_CAT LIST_CONCAT", "One array after the other. NULL only if both are.")
            .with(OF_TWO, rows(concatenate).seeing_nulls()),
        scalar("ARRAY_APPEND LIST_APPEND", "The array with the item at its end.").with(
            WITH_ITEM,
            rows(|args| array(args.items(0).iter().cloned().chain([args.value(1).into_owned()]))).seeing_nulls(),
        ),
        scalar("FLATTEN", "The elements of the inner arrays, end to end.")
            .with("(lists ARRAY<ARRAY<T>>) -> ARRAY<T>", rows(flatten)),
        scalar("ARRAY_REMOVE", "The array without any occurrence of the item.")
            .with(WITH_ITEM, rows(remove).seeing_nulls()),
        scalar("SLICE", "The elements from one position to another, both included. NULL if they are not in the array.")
            .with("(list ARRAY<T>, from BIGINT, to BIGINT) -> ARRAY<T>", rows(|args| Ok(slice(args))).seeing_nulls()),
        scalar("ARRAY_JOIN", "The elements as text, with commas or the separator between them.")
            .with("(list ARRAY<T>, separator VARCHAR?) -> VARCHAR", rows(|args| join(args, true)).seeing_nulls()),
        scalar("ARRAY_TO_STRING", "The same, but leaving out NULL elements.")
            .with("(list ARRAY<T>, separator VARCHAR) -> VARCHAR", rows(|args| join(args, false))),
        scalar("GENERATE_SERIES", "The numbers from start to end, both included. The default step is 1 or -1.")
            .with("(start INT, end INT, step INT?) -> ARRAY<INT>", rows(series))
            .with("(start BIGINT, end BIGINT, step BIGINT?) -> ARRAY<BIGINT>", rows(series)),
        scalar("RANGE", "The numbers from start, or from 0, up to but not including the end.")
            .with("(end BIGINT) -> ARRAY<BIGINT>", rows(|args| range(0, args.int(0).into(), 1)))
            .with(
                "(start BIGINT, end BIGINT, step BIGINT?) -> ARRAY<BIGINT>",
                rows(|args| {
                    range(args.int(0).into(), args.int(1).into(), args.optional(2, Args::int).unwrap_or(1).into())
                }),
            ),
        scalar("ELT", "The text at a position among the other arguments, or NULL.")
            .with("(position BIGINT, text VARCHAR?...) -> VARCHAR", slices(pick).seeing_nulls()),
        scalar("FIELD", "The position of the first text among the others, or 0.")
            .with("(wanted VARCHAR, text VARCHAR?...) -> INT", computes(field).seeing_nulls()),
    ]
}

fn not_null(args: Args<'_>) -> impl Iterator<Item = &Value> {
    args.items(0).iter().filter(|item| !item.is_null())
}

fn position(args: Args) -> Option<i64> {
    let wanted = args.value(1);
    args.items(0).iter().position(|item| *item == *wanted).map(|at| at as i64 + 1)
}

fn sort(args: Args) -> Outcome<Value> {
    let mut items = args.items(0).to_vec();
    items.sort();
    match args.optional(1, Args::text).unwrap_or("ASC").to_ascii_uppercase().as_str() {
        "ASC" | "ASCENDING" => {}
        "DESC" | "DESCENDING" => items[..not_null(args).count()].reverse(),
        other => return Err(format!("an array sorts 'ASC' or 'DESC', not {}", quoted_text(other))),
    }
    Ok(Value::Array(items))
}

fn distinct<'a>(items: impl Iterator<Item = &'a Value>) -> Outcome<Value> {
    let mut seen = HashSet::default();
    array(items.filter(|item| seen.insert(*item)).cloned())
}

fn intersect(args: Args) -> Outcome<Value> {
    let second: HashSet<_> = args.items(1).iter().collect();
    distinct(args.items(0).iter().filter(|item| second.contains(item)))
}

fn except(args: Args) -> Outcome<Value> {
    let second: HashSet<_> = args.items(1).iter().collect();
    distinct(args.items(0).iter().filter(|item| !second.contains(item)))
}

fn concatenate(args: Args) -> Outcome<Value> {
    if !args.has(0) && !args.has(1) {
        return Ok(Value::Null);
    }
    array(args.items(0).iter().chain(args.items(1)).cloned())
}

fn flatten(args: Args) -> Outcome<Value> {
    let inner = args.items(0).iter().filter_map(|list| if let Value::Array(items) = list { Some(items) } else { None });
    array(inner.flatten().cloned())
}

fn remove(args: Args) -> Outcome<Value> {
    let Some(items) = args.optional(0, Args::items) else { return Ok(Value::Null) };
    let unwanted = args.value(1);
    array(items.iter().filter(|item| **item != *unwanted).cloned())
}

/// A NULL position stands for that end of the array.
fn slice(args: Args) -> Option<Value> {
    let items = args.optional(0, Args::items)?;
    let start = usize::try_from(args.optional(1, Args::int).unwrap_or(1).checked_sub(1)?).ok()?;
    let end = usize::try_from(args.optional(2, Args::int).unwrap_or(items.len() as i64)).ok()?;
    Some(Value::Array(items.get(start..end)?.to_vec()))
}

fn join(args: Args, shows_nulls: bool) -> Outcome<Option<String>> {
    let DataType::Array(element) = args.data_type(0) else { return Ok(None) };
    if !args.has(0) {
        return Ok(None);
    }
    let separator = if args.len() > 1 { args.optional(1, Args::text).unwrap_or_default() } else { "," };
    check_size(separator.len().saturating_mul(args.items(0).len().saturating_sub(1)))?;
    let shown = args.items(0).iter().filter(|item| shows_nulls || !item.is_null());
    Ok(Some(shown.map(|item| text_of(item, element)).collect::<Vec<_>>().join(separator)))
}

fn series(args: Args) -> Outcome<Value> {
    let start = i128::from(args.int(0));
    let end = i128::from(args.int(1));
    let default_step = if end < start { -1 } else { 1 };
    let step = i128::from(args.optional(2, Args::int).unwrap_or(default_step));
    if step == 0 || (end - start).signum() == -step.signum() {
        return Err(format!("steps of {step} do not lead from {start} to {end}"));
    }
    range(start, end + step.signum(), step)
}

/// The numbers are wide, so that no sum of two arguments overflows.
fn range(start: i128, end: i128, step: i128) -> Outcome<Value> {
    // The division rounds up. A step of zero, or one that leads away from the end, gives nothing.
    let count = (end - start + step - step.signum()).checked_div(step).unwrap_or(0).max(0);
    check_count(count.try_into().unwrap_or(usize::MAX))?;
    array((0..count).map(|taken| (start + taken * step) as i64))
}

fn pick(args: Args<'_>) -> Option<&str> {
    let at = usize::try_from(args.optional(0, Args::int)?).ok().filter(|&at| at > 0)?;
    args.optional(at, Args::text)
}

fn field(args: Args) -> i64 {
    let is_wanted = |&at: &usize| args.has(0) && args.optional(at, Args::text) == Some(args.text(0));
    (1..args.len()).find(is_wanted).unwrap_or(0) as i64
}
