//! Maps. Their entries are always in the order of their keys.

use super::limits::array;
use crate::expr::Outcome;
use crate::expr::eval::{Args, map_of};
use crate::expr::registry::{Definition, computes, rows, scalar};
use crate::value::Value;

pub(super) fn definitions() -> Vec<Definition> {
    let pairs = |args: Args| map_of(args.items(0).iter().cloned().zip(args.items(1).iter().cloned()).collect());
    let has_key = |args: Args| args.entries(0).binary_search_by(|(key, _)| key.cmp(&args.value(1))).is_ok();
    let entry = |(key, value): &(Value, Value)| Value::Struct(vec![key.clone(), value.clone()]);
    vec![
        scalar("AS_MAP", "Pairs keys with values, as far as both arrays go.")
            .with("(keys ARRAY<K>, values ARRAY<V>) -> MAP<K, V>", rows(pairs)),
        scalar("MAP_KEYS", "The keys.").with(
            "(map MAP<K, V>) -> ARRAY<K>",
            rows(|args| array(args.entries(0).iter().map(|(key, _)| key.clone()))),
        ),
        scalar("MAP_VALUES", "The values.").with(
            "(map MAP<K, V>) -> ARRAY<V>",
            rows(|args| array(args.entries(0).iter().map(|(_, value)| value.clone()))),
        ),
        scalar("MAP_CONTAINS", "Whether the map has the key.")
            .with("(map MAP<K, V>, key K) -> BOOLEAN", computes(has_key)),
        scalar("MAP_UNION", "The entries of both. The second wins where they share a key. NULL only if both are.")
            .with("(a MAP<K, V>, b MAP<K, V>) -> MAP<K, V>", rows(union).seeing_nulls()),
        scalar("ENTRIES", "The entries as structs, sorted by key whatever `sorted` says.").with(
            "(map MAP<K, V>, sorted BOOLEAN?) -> ARRAY<STRUCT<K K, V V>>",
            rows(move |args| array(args.entries(0).iter().map(entry))),
        ),
    ]
}

fn union(args: Args) -> Outcome<Value> {
    if !args.has(0) && !args.has(1) {
        return Ok(Value::Null);
    }
    Ok(Value::map([args.entries(0), args.entries(1)].concat()))
}
