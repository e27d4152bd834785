//! Sorted rows at one commit, in memory or on disk.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use super::tree::{Entry, Tree};
use crate::operators::state::Runs;
use crate::operators::{summed, summed_in};
use crate::runtime::Diff;
use crate::spill::Account;
use crate::value::Row;

/// A larger commit goes straight into the main tree, to save packing it twice.
const MOST_RECENT: usize = 8192;

/// A merge of this much is left to another thread, unless that has fallen so many runs behind.
const LEAST_DEFERRED_BYTES: usize = 8 << 20;
const MOST_RUNS: usize = 32;

/// A packed row with its copies. One that was on disk is a copy.
pub(super) type Found<'a> = (Cow<'a, [u8]>, Diff);

/// The sum of three parts, so that a change never has to read the disk. A clone costs nothing, and does not see later
/// changes.
#[derive(Clone, Default)]
pub(super) struct StoredRows {
    /// A commit is visible once it is here, before the large tree has been changed.
    recent: Tree,
    main: Tree,
    spilled: Option<Arc<Runs<Row>>>,
}

impl StoredRows {
    pub(super) fn on_disk(runs: Runs<Row>) -> Self {
        Self { spilled: Some(Arc::new(runs)), ..Self::default() }
    }

    pub(super) fn tree_bytes(&self) -> usize {
        self.main.bytes() + self.recent.bytes()
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.tree_bytes() + self.spilled.as_deref().map_or(0, Runs::bytes)
    }

    pub(super) fn disk_bytes(&self) -> usize {
        self.spilled.as_deref().map_or(0, Runs::disk_bytes)
    }

    pub(super) fn apply(&mut self, changes: &[(Row, Diff)]) {
        let mut entries: Vec<Entry<'_>> = changes.iter().map(|(row, diff)| (row.bytes(), *diff)).collect();
        // A stable sort makes use of the two runs that a commit's changes come in.
        entries.sort_by_key(|(bytes, _)| *bytes);
        let tree = if entries.len() <= MOST_RECENT { &mut self.recent } else { &mut self.main };
        tree.apply(&entries);
    }

    pub(super) fn has_recent(&self) -> bool {
        !self.recent.is_empty()
    }

    /// Moves the recent changes into the main tree, which changes nothing that can be seen.
    pub(super) fn absorb_recent(&mut self) {
        let recent = std::mem::take(&mut self.recent);
        self.main.apply(&recent.with_prefix(Row::EMPTY).collect::<Vec<_>>());
    }

    /// Moves all to disk, which changes nothing that can be seen either.
    pub(super) fn spill(&mut self, account: &Account) {
        let Self { recent, main, spilled } = std::mem::take(self);
        let mut runs = spilled.map(Arc::unwrap_or_clone).unwrap_or_default();
        let in_memory = summed(main.with_prefix(Row::EMPTY), recent.with_prefix(Row::EMPTY));
        runs.add_unmerged(in_memory.map(|(bytes, diff)| (Row::from_bytes(bytes), diff)), account);
        if runs.count() > MOST_RUNS || runs.due().is_some_and(|due| due.disk_bytes() < LEAST_DEFERRED_BYTES) {
            runs.merge_if_due(account);
        }
        self.spilled = (!runs.is_empty()).then(|| Arc::new(runs));
    }

    /// The runs whose merge [`Self::spill`] has put off.
    pub(super) fn due_runs(&self) -> Option<Runs<Row>> {
        self.spilled.as_ref()?.due()
    }

    /// As [`Runs::replace`].
    pub(super) fn replace_runs(&mut self, old: &Runs<Row>, new: &Runs<Row>) {
        if let Some(runs) = &mut self.spilled {
            Arc::make_mut(runs).replace(old, new);
        }
    }

    /// Those that start with `prefix`, in order.
    pub(super) fn with_prefix(&self, prefix: Row) -> impl Iterator<Item = Found<'_>> + Send {
        let on_disk = self.spilled.as_ref().map(|runs| runs.between(&prefix, after_all_with(&prefix).as_ref(), false));
        let in_memory = summed(self.main.with_prefix(prefix.clone()), self.recent.with_prefix(prefix));
        summed(in_memory.map(borrowed), on_disk.into_iter().flatten().map(owned))
    }

    /// Those that are at least `start`, and less than any `end`.
    pub(super) fn between(
        &self,
        start: Row,
        end: Option<Row>,
        is_backwards: bool,
    ) -> Box<dyn Iterator<Item = Found<'_>> + '_> {
        let on_disk = self.spilled.as_ref().map(|runs| runs.between(&start, end.as_ref(), is_backwards));
        let on_disk = on_disk.into_iter().flatten().map(owned);
        if is_backwards {
            let entries = summed_in(self.main.backwards(end.clone()), self.recent.backwards(end), Ordering::reverse);
            let in_memory = entries.take_while(move |(bytes, _)| *bytes >= start.bytes());
            return Box::new(summed_in(in_memory.map(borrowed), on_disk, Ordering::reverse));
        }
        let entries = summed(self.main.onwards(&start, Row::EMPTY), self.recent.onwards(&start, Row::EMPTY));
        let in_memory = entries.take_while(move |(bytes, _)| end.as_ref().is_none_or(|end| *bytes < end.bytes()));
        Box::new(summed(in_memory.map(borrowed), on_disk))
    }

    pub(super) fn into_rows(mut self) -> impl Iterator<Item = (Row, Diff)> + Send + Sync {
        self.absorb_recent();
        let on_disk = self.spilled.map(|runs| Arc::unwrap_or_clone(runs).into_entries());
        summed(
            self.main.into_entries(|(bytes, copies)| (Row::from_bytes(bytes), copies)),
            on_disk.into_iter().flatten(),
        )
    }
}

#[inline]
fn borrowed((bytes, copies): Entry<'_>) -> Found<'_> {
    (Cow::Borrowed(bytes), copies)
}

pub(super) fn owned<'a>((row, copies): (Row, Diff)) -> Found<'a> {
    (Cow::Owned(row.bytes().to_vec()), copies)
}

/// The least bytes that are greater than all which start with `prefix`, if there are any.
pub(super) fn after_all_with(prefix: &Row) -> Option<Row> {
    let last = prefix.bytes().iter().rposition(|&byte| byte < u8::MAX)?;
    let mut bytes = prefix.bytes()[..=last].to_vec();
    bytes[last] += 1;
    Some(Row::from_bytes(&bytes))
}
