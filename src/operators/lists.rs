//! Concatenating and consolidating lists of updates.

use crate::runtime::Diff;

/// The first list is reused, so that a single one is not copied.
pub(crate) fn concatenated<T>(mut lists: impl Iterator<Item = Vec<T>>) -> Vec<T> {
    let mut all = lists.next().unwrap_or_default();
    for mut more in lists {
        all.append(&mut more);
    }
    all
}

/// Sorts, sums and drops what cancels out. Unlike differential's `consolidate`, it only merges runs that are sorted.
pub(crate) fn consolidate_runs<D: Ord>(changes: &mut Vec<(D, Diff)>) {
    changes.sort_by(|a, b| a.0.cmp(&b.0));
    changes.dedup_by(|later, first| {
        let is_same = later.0 == first.0;
        // Adding zero takes no branch, and whether neighbours are equal is hard to predict.
        first.1 += if is_same { later.1 } else { 0 };
        is_same
    });
    changes.retain(|(_, copies)| *copies != 0);
}
