//! Building arrays within the limit on a result's size.

use crate::expr::Outcome;
use crate::expr::eval::check_size;
use crate::value::Value;

/// Refuses an array of this many elements, if they would take more room than a record may.
pub(super) fn check_count(count: usize) -> Outcome<()> {
    check_size(count.saturating_mul(size_of::<Value>()))
}

/// An array of `items`. It stops taking them once it is too large.
pub(super) fn array<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Outcome<Value> {
    let mut values = Vec::new();
    for item in items {
        check_count(values.len())?;
        values.push(item.into());
    }
    Ok(Value::Array(values))
}
