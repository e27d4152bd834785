//! Making arrays, maps and structs, and taking them apart.

use super::{Args, Kernel, kernel};
use crate::expr::Outcome;
use crate::value::{DataType, Value};

pub(super) fn field(at: usize) -> Kernel {
    kernel(move |call| call.values(&mut |args| Ok(args.items(0).get(at).cloned().unwrap_or_default())))
}

pub(super) fn subscript(collection: &DataType) -> Kernel {
    if matches!(collection, DataType::Array(_)) {
        return kernel(|call| call.values(&mut |args| Ok(element(args.items(0), args.int(1)).cloned().into())));
    }
    kernel(|call| {
        call.values(&mut |args| {
            let entries = args.entries(0);
            let wanted = args.value(1);
            Ok(match entries.binary_search_by(|(key, _)| key.cmp(&wanted)) {
                Ok(at) => entries[at].1.clone(),
                Err(_) => Value::Null,
            })
        })
    })
}

/// The item at a position counted from 1, or from the end if it is negative.
fn element<T>(items: &[T], position: i64) -> Option<&T> {
    let at = if position < 0 { items.len() as i64 + position } else { position - 1 };
    items.get(usize::try_from(at).ok()?)
}

pub(super) fn constructor(make: fn(Args) -> Outcome<Value>) -> Kernel {
    kernel(move |call| call.values(&mut |args| make(args))).seeing_nulls()
}

pub(super) fn make_map(args: Args) -> Outcome<Value> {
    let mut values = args.values();
    let mut entries = Vec::new();
    while let Some(key) = values.next()
        && let Some(value) = values.next()
    {
        entries.push((key, value));
    }
    map_of(entries)
}

pub(in crate::expr) fn map_of(entries: Vec<(Value, Value)>) -> Outcome<Value> {
    if entries.iter().any(|(key, _)| key.is_null()) {
        return Err("a map's key cannot be NULL".to_owned());
    }
    Ok(Value::map(entries))
}
