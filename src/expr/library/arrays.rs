//! Arrays. Positions count from 1.

use foldhash::HashSet;
use std::cmp::Ordering;

use super::limits::array;
use crate::expr::eval::{Args, check_size};
use crate::expr::registry::{Body, Definition, computes, expands, rows, scalar, slices, variant};
use crate::expr::{Expr, Outcome};
use crate::value::{DataType, Notation, Value, quoted_text, to_text};

const OF_TWO: &str = "(a ARRAY<T>, b ARRAY<T>) -> ARRAY<T>";
const OF_ONE: &str = "(list ARRAY<T>) -> ARRAY<T>";
const HAS_ITEM: &str = "(list ARRAY<T>, item T) -> BOOLEAN";

pub(super) fn definitions() -> Vec<Definition> {
    const WITH_ITEM: &str = "(list ARRAY<T>, item T) -> ARRAY<T>";
    const TEST: &str = "(a ARRAY<T>, b ARRAY<T>) -> BOOLEAN";
    vec![
        scalar(
            "ARRAY_LENGTH CARDINALITY ARRAY_UPPER",
            "The number of elements or entries. With a dimension, that of the arrays at that depth, or NULL if they are empty.",
        )
        .with("(list ARRAY<T>) -> INT", computes(|args| args.items(0).len() as i64))
        .with("(list ARRAY<T>, dimension BIGINT) -> INT", rows(|args| Ok(length_at_depth(args))).never_failing())
        .with("(map MAP<K, V>) -> INT", computes(|args| args.entries(0).len() as i64)),
        scalar("ARRAY_CONTAINS ARRAYCONTAINS LIST_CONTAINS LIST_HAS ARRAY_HAS", "Whether the array holds the item.")
            .with(HAS_ITEM, has_item()),
        scalar("LIST_HAS_ANY ARRAY_HAS_ANY &&", "Whether the two share an element that is not NULL. The same as `&&`.")
            .with(TEST, computes(|args| not_null(args).any(is_among(args.items(1))))),
        scalar("LIST_HAS_ALL ARRAY_HAS_ALL", "Whether the first has every element of the second that is not NULL.")
            .with(TEST, computes(|args| args.items(1).iter().filter(|item| !item.is_null()).all(is_among(args.items(0))))),
        scalar("ANY?", "").with("(value T, comparison VARCHAR, list ARRAY<T>) -> BOOLEAN", rows(|args| Ok(holds_for_any(args))).seeing_nulls().never_failing()),
        scalar("ARRAY_POSITION LIST_POSITION", "The position of the item's first occurrence, or NULL.")
            .with("(list ARRAY<T>, item T) -> INT", rows(|args| Ok(position(args))).seeing_nulls().never_failing()),
        scalar("ARRAY_POSITIONS", "The positions of all the item's occurrences.")
            .with("(list ARRAY<T>, item T) -> ARRAY<INT>", rows(|args| if args.has(0) { array(positions(args)) } else { Ok(Value::Null) }).seeing_nulls()),
        scalar("ARRAY_MIN LIST_MIN", "The smallest element that is not NULL.")
            .with("(list ARRAY<T>) -> T", rows(|args| Ok(not_null(args).min().cloned())).never_failing()),
        scalar("ARRAY_MAX LIST_MAX", "The largest element that is not NULL.")
            .with("(list ARRAY<T>) -> T", rows(|args| Ok(not_null(args).max().cloned())).never_failing()),
        scalar("ARRAY_SORT LIST_SORT", "The elements in `'ASC'` (the default) or `'DESC'` order, with NULLs last.")
            .with("(list ARRAY<T>, direction VARCHAR?) -> ARRAY<T>", rows(sort)),
        scalar("LIST_REVERSE_SORT ARRAY_REVERSE_SORT", "The elements in descending order, with NULLs last.")
            .with(OF_ONE, expands(|list, functions| functions.call("ARRAY_SORT", [list, vec![Expr::text("DESC")]].concat()))),
        scalar("ARRAY_REVERSE LIST_REVERSE", "The elements from last to first.")
            .with("(list ARRAY<T>) -> ARRAY<T>", rows(|args| array(args.items(0).iter().rev().cloned()))),
        scalar("ARRAY_DISTINCT LIST_DISTINCT", "The first occurrence of each element that is not NULL.")
            .with(OF_ONE, rows(|args| distinct(not_null(args)))),
        scalar("LIST_UNIQUE ARRAY_UNIQUE", "The number of different elements that are not NULL.")
            .with("(list ARRAY<T>) -> INT", computes(|args| not_null(args).collect::<HashSet<_>>().len() as i64)),
        scalar("ARRAY_UNION", "The distinct elements of both, in the order that they first occur.")
            .with(OF_TWO, rows(|args| distinct(args.items(0).iter().chain(args.items(1))))),
        scalar("ARRAY_INTERSECT LIST_INTERSECT", "The distinct elements of the first that are in the second, and not NULL.")
            .with(OF_TWO, rows(|args| intersect(not_null(args), args))),
        scalar("ARRAY_EXCEPT", "The distinct elements of the first that are not in the second.")
            .with(OF_TWO, rows(except)),
        scalar("ARRAY_CONCAT ARRAY_CAT LIST_CONCAT LIST_CAT", "One array after the other. NULL only if both are.")
            .with(OF_TWO, rows(concatenate).seeing_nulls()),
        scalar("ARRAY_APPEND LIST_APPEND", "The array with the item at its end.").with(
            WITH_ITEM,
            rows(|args| array(args.items(0).iter().cloned().chain([args.value(1).into_owned()]))).seeing_nulls(),
        ),
        scalar("ARRAY_PREPEND LIST_PREPEND", "The array with the item at its start.").with(
            "(item T, list ARRAY<T>) -> ARRAY<T>",
            rows(|args| array([args.value(0).into_owned()].into_iter().chain(args.items(1).iter().cloned()))).seeing_nulls(),
        ),
        scalar("ARRAY_REPLACE", "The array with every occurrence of one item replaced by another.")
            .with("(list ARRAY<T>, old T, new T) -> ARRAY<T>", rows(replace).seeing_nulls()),
        scalar("FLATTEN", "The elements of the inner arrays, end to end.")
            .with("(lists ARRAY<ARRAY<T>>) -> ARRAY<T>", rows(flatten)),
        scalar("ARRAY_REMOVE", "The array without any occurrence of the item.")
            .with(WITH_ITEM, rows(remove).seeing_nulls()),
        scalar("ARRAY_JOIN", "The elements as ksqlDB casts them to text, with commas or the separator between them.")
            .with("(list ARRAY<T>, separator VARCHAR?) -> VARCHAR", rows(join_as_java).seeing_nulls()),
        scalar("ARRAY_TO_STRING", "The elements as text, with the separator between them. NULLs are left out, or replaced.")
            .with("(list ARRAY<VARCHAR>, separator VARCHAR, for_null VARCHAR?) -> VARCHAR", rows(join_texts).seeing_nulls())
            .with(
                "(list ARRAY<ANY>, separator VARCHAR, for_null VARCHAR?) -> VARCHAR",
                expands(|mut arguments, functions| {
                    arguments[0] = functions.dialect().cast(arguments[0].clone(), &DataType::array(DataType::Varchar))?;
                    functions.call("ARRAY_TO_STRING", arguments)
                }),
            ),
        scalar("ELT", "The text at a position among the other arguments, or NULL.")
            .with("(position BIGINT, text VARCHAR?...) -> VARCHAR", slices(pick).seeing_nulls()),
        scalar("FIELD", "The position of the first text among the others, or 0.")
            .with("(wanted VARCHAR, text VARCHAR?...) -> INT", computes(field).seeing_nulls()),
    ]
}

/// To ksqlDB, NULL is an element like any other, and a NULL array holds nothing.
pub(super) fn variants() -> Vec<Definition> {
    vec![
        variant("ARRAY_CONTAINS").with(HAS_ITEM, has_item().seeing_nulls()),
        variant("ARRAY_DISTINCT").with(OF_ONE, rows(|args| distinct(args.items(0).iter()))),
        variant("ARRAY_INTERSECT").with(OF_TWO, rows(|args| intersect(args.items(0).iter(), args))),
    ]
}

fn has_item() -> Body {
    computes(|args| position(args).is_some())
}

pub(super) fn is_among(items: &[Value]) -> impl Fn(&Value) -> bool {
    let items: HashSet<_> = items.iter().collect();
    move |item| items.contains(item)
}

/// `value = ANY(list)`, or the same with another comparison. It is unknown if only a NULL could make it true.
fn holds_for_any(args: Args) -> Option<bool> {
    let value = args.value(0);
    let comparison = args.text(1);
    let holds = |item: &Value| {
        comparison.contains(match (*value).cmp(item) {
            Ordering::Less => '<',
            Ordering::Equal => '=',
            Ordering::Greater => '>',
        })
    };
    let items = args.optional(2, Args::items)?;
    if !value.is_null() && items.iter().filter(|item| !item.is_null()).any(holds) {
        return Some(true);
    }
    if items.iter().any(|item| item.is_null() || value.is_null()) { None } else { Some(false) }
}

fn length_at_depth(args: Args) -> Option<i64> {
    let mut items = args.items(0);
    for _ in 0..usize::try_from(args.int(1).checked_sub(1)?).ok()? {
        let Value::Array(inner) = items.first()? else { return None };
        items = inner;
    }
    if items.is_empty() { None } else { Some(items.len() as i64) }
}

fn not_null(args: Args<'_>) -> impl Iterator<Item = &Value> {
    args.items(0).iter().filter(|item| !item.is_null())
}

fn position(args: Args) -> Option<i64> {
    positions(args).next()
}

fn positions(args: Args<'_>) -> impl Iterator<Item = i64> {
    let wanted = args.value(1);
    args.items(0).iter().zip(1..).filter(move |(item, _)| **item == *wanted).map(|(_, position)| position)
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

fn intersect<'a>(first: impl Iterator<Item = &'a Value>, args: Args) -> Outcome<Value> {
    let is_in_second = is_among(args.items(1));
    distinct(first.filter(|item| is_in_second(item)))
}

fn except(args: Args) -> Outcome<Value> {
    let is_in_second = is_among(args.items(1));
    distinct(args.items(0).iter().filter(|item| !is_in_second(item)))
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

fn replace(args: Args) -> Outcome<Value> {
    let Some(items) = args.optional(0, Args::items) else { return Ok(Value::Null) };
    let old = args.value(1);
    array(items.iter().map(|item| if *item == *old { args.value(2).into_owned() } else { item.clone() }))
}

fn join_as_java(args: Args) -> Outcome<Option<String>> {
    let Some(items) = args.optional(0, Args::items) else { return Ok(None) };
    let separator = if args.len() > 1 { args.optional(1, Args::text).unwrap_or_default() } else { "," };
    join(items.iter().map(|item| to_text(item, args.data_type(0).element(), Notation::Ksql)), separator)
}

fn join_texts(args: Args) -> Outcome<Option<String>> {
    let (Some(items), Some(separator)) = (args.optional(0, Args::items), args.optional(1, Args::text)) else {
        return Ok(None);
    };
    join(items.iter().filter_map(|item| item.as_str().or(args.optional(2, Args::text))), separator)
}

fn join(texts: impl Iterator<Item = impl AsRef<str>>, separator: &str) -> Outcome<Option<String>> {
    let mut joined = String::new();
    for (at, text) in texts.enumerate() {
        joined.extend([if at > 0 { separator } else { "" }, text.as_ref()]);
        check_size(joined.len())?;
    }
    Ok(Some(joined))
}

fn pick(args: Args<'_>) -> Option<&str> {
    let at = usize::try_from(args.optional(0, Args::int)?).ok().filter(|&at| at > 0)?;
    args.optional(at, Args::text)
}

fn field(args: Args) -> i64 {
    let is_wanted = |&at: &usize| args.has(0) && args.optional(at, Args::text) == Some(args.text(0));
    (1..args.len()).find(is_wanted).unwrap_or(0) as i64
}
