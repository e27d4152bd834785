//! Table functions, which give any number of rows for each row.

use super::limits::{array, check_count};
use crate::expr::Outcome;
use crate::expr::eval::{Args, check_size, record_size};
use crate::expr::registry::{Definition, expands, rows, table};
use crate::value::{DataType, Value};

pub(super) fn definitions() -> Vec<Definition> {
    vec![
        table("EXPLODE UNNEST", "A row for each element.")
            .with("(list ARRAY<T>) -> T", expands(|mut arguments, _| Ok(arguments.remove(0)))),
        table("CUBE_EXPLODE", "A row for each way of replacing some of the elements by NULL.").with(
            "(list ARRAY<T>) -> ARRAY<T>",
            rows(cube).returning(|list| DataType::array(list[0].data_type.clone())),
        ),
    ]
}

/// Counts in binary over the elements that are not NULL, with the first as the highest bit.
fn cube(args: Args) -> Outcome<Value> {
    let items = args.items(0);
    let known = items.iter().filter(|item| !item.is_null()).count();
    let combinations = 2_usize.saturating_pow(known.try_into().unwrap_or(u32::MAX));
    check_count(combinations.saturating_mul(items.len()))?;
    check_size(combinations.saturating_mul(record_size(&args.value(0))))?;
    array((0..combinations).map(|chosen| {
        let mut bit = combinations;
        let pick = |item: &Value| {
            if !item.is_null() {
                bit >>= 1;
            }
            if chosen & bit == 0 { Value::Null } else { item.clone() }
        };
        Value::Array(items.iter().map(pick).collect())
    }))
}
