//! Concatenating and consolidating lists of updates.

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

/// Changes that come in sorted runs. They are consolidated each time that they have doubled, which bounds both the
/// memory and the work.
pub(crate) struct Accumulated<D> {
    pub(crate) changes: Vec<(D, Diff)>,
    consolidated_len: usize,
}

impl<D> Default for Accumulated<D> {
    fn default() -> Self {
        Self { changes: Vec::new(), consolidated_len: 0 }
    }
}

impl<D: Ord> Accumulated<D> {
    /// Gives whether it has consolidated them.
    pub(crate) fn extend(&mut self, changes: impl Iterator<Item = (D, Diff)>) -> bool {
        self.changes.extend(changes);
        let has_doubled = self.changes.len() > 2 * self.consolidated_len;
        if has_doubled {
            self.consolidate();
        }
        has_doubled
    }

    pub(crate) fn consolidate(&mut self) {
        consolidate_runs(&mut self.changes);
        self.consolidated_len = self.changes.len();
    }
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
