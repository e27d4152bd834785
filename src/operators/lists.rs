//! Concatenating and consolidating lists of updates.

use std::cmp::Ordering;

use serde::Serialize;

use super::Update;
use crate::runtime::{Diff, abort};
use crate::{Error, ErrorKind};

/// The first list is reused, so that a single one is not copied.
pub(crate) fn concatenated<T>(mut lists: impl Iterator<Item = Vec<T>>) -> Vec<T> {
    let mut all = lists.next().unwrap_or_default();
    for mut more in lists {
        all.append(&mut more);
    }
    all
}

/// The sum of two counts of rows. It aborts the dataflow if that overflows.
#[inline(always)]
pub(crate) fn add_copies(a: Diff, b: Diff) -> Diff {
    #[cold]
    fn overflow() -> ! {
        abort(Error::new(ErrorKind::Limit, format!("a count of rows is more than {}", Diff::MAX)))
    }
    a.checked_add(b).unwrap_or_else(|| overflow())
}

/// Sorts, sums and drops what cancels out. Differential's would wrap around.
pub(crate) fn consolidate<D: Ord>(changes: &mut Vec<(D, Diff)>) {
    changes.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    sum_neighbours(changes);
}

/// As [`consolidate`], for a list that is made of sorted runs.
pub(crate) fn consolidate_runs<D: Ord>(changes: &mut Vec<(D, Diff)>) {
    changes.sort_by(|a, b| a.0.cmp(&b.0));
    sum_neighbours(changes);
}

/// Merges two sorted series. The copies of equal entries are added, and left out if that leaves none.
pub(crate) fn summed<D: Ord>(
    first: impl Iterator<Item = (D, Diff)>,
    second: impl Iterator<Item = (D, Diff)>,
) -> impl Iterator<Item = (D, Diff)> {
    summed_in(first, second, |order| order)
}

/// The same for series that run in a `direction`, which keeps an order or reverses it.
pub(crate) fn summed_in<D: Ord>(
    first: impl Iterator<Item = (D, Diff)>,
    second: impl Iterator<Item = (D, Diff)>,
    direction: impl Fn(Ordering) -> Ordering,
) -> impl Iterator<Item = (D, Diff)> {
    let mut first = first.peekable();
    let mut second = second.peekable();
    let next = move || match (first.peek(), second.peek()) {
        (_, None) => first.next(),
        (None, _) => second.next(),
        (Some(a), Some(b)) => match direction(a.0.cmp(&b.0)) {
            Ordering::Less => first.next(),
            Ordering::Greater => second.next(),
            Ordering::Equal => first.next().zip(second.next()).map(|(a, b)| (a.0, add_copies(a.1, b.1))),
        },
    };
    std::iter::from_fn(next).filter(|(_, copies)| *copies != 0)
}

fn sum_neighbours<D: Eq>(changes: &mut Vec<(D, Diff)>) {
    changes.dedup_by(|later, first| {
        let is_same = later.0 == first.0;
        // Adding zero takes no branch, and whether neighbours are equal is hard to predict.
        first.1 = add_copies(first.1, if is_same { later.1 } else { 0 });
        is_same
    });
    changes.retain(|(_, copies)| *copies != 0);
}

/// About how many bytes some updates hold. It takes a pass over them.
pub(crate) fn weight<D: Serialize>(updates: &[Update<D>]) -> usize {
    size_of_val(updates).max(bincode::serialized_size(updates).unwrap_or(0) as usize)
}

/// The items, so many at a time.
pub(crate) fn in_batches<T>(mut items: impl Iterator<Item = T>, len: usize) -> impl Iterator<Item = Vec<T>> {
    std::iter::from_fn(move || Some(items.by_ref().take(len).collect::<Vec<_>>()).filter(|batch| !batch.is_empty()))
}

/// The same, where a batch also ends with the item that takes it to `max_bytes`.
pub(crate) fn in_weighed_batches<T>(
    mut items: impl Iterator<Item = T>,
    len: usize,
    max_bytes: usize,
    weigh: impl Fn(&T) -> usize,
) -> impl Iterator<Item = Vec<T>> {
    std::iter::from_fn(move || {
        let mut batch = Vec::new();
        let mut bytes = 0;
        while batch.len() < len
            && bytes < max_bytes
            && let Some(item) = items.next()
        {
            bytes += weigh(&item);
            batch.push(item);
        }
        (!batch.is_empty()).then_some(batch)
    })
}
