//! A list of changes that may be more than fits in memory, such as what one commit did to one relation.

use std::borrow::Cow;
use std::mem::take;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::operators::state::heap_bytes;
use crate::runtime::Diff;
use crate::spill::{Account, Block, Portable, decode, encode};
use crate::value::Row;

/// About how much of a list that has spilled is read at a time.
const PART_BYTES: usize = 1 << 20;

const WEIGHED_AT_ONCE: usize = 4096;

/// Changes in order. Clones share those that are on disk.
#[derive(Clone, Default)]
pub(crate) struct ChangeList<T = Row> {
    /// The first of them, each part with its length.
    spilled: Vec<(Arc<Block>, usize)>,
    rest: Vec<(T, Diff)>,
    /// How many of those have been counted, and what they take.
    counted_len: usize,
    counted_bytes: usize,
}

impl<T: Default> From<Vec<(T, Diff)>> for ChangeList<T> {
    fn from(rest: Vec<(T, Diff)>) -> Self {
        Self { rest, ..Self::default() }
    }
}

impl<T: Clone + Default + Portable> ChangeList<T> {
    pub(crate) fn is_empty(&self) -> bool {
        self.spilled.is_empty() && self.rest.is_empty()
    }

    pub(crate) fn len(&self) -> usize {
        self.spilled.iter().map(|(_, len)| len).sum::<usize>() + self.rest.len()
    }

    /// In memory and on disk. It takes a pass over those in memory.
    pub(crate) fn bytes(&self) -> usize {
        self.spilled.iter().map(|(block, _)| block.len()).sum::<usize>() + bytes_of(&self.rest)
    }

    /// All of them, unless some are on disk.
    pub(crate) fn in_memory(&self) -> Option<&[(T, Diff)]> {
        self.spilled.is_empty().then_some(&self.rest)
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = Cow<'_, [(T, Diff)]>> {
        let spilled = self.spilled.iter().map(|(block, _)| Cow::Owned(decode(&block.read())));
        spilled.chain([Cow::Borrowed(&self.rest[..])]).filter(|part| !part.is_empty())
    }

    /// For a reader that cannot take them in parts.
    pub(crate) fn whole(&self) -> Cow<'_, [(T, Diff)]> {
        self.in_memory().map_or_else(|| self.parts().flat_map(Cow::into_owned).collect(), Cow::Borrowed)
    }

    pub(crate) fn into_whole(self) -> Vec<(T, Diff)> {
        if self.spilled.is_empty() { self.rest } else { self.whole().into_owned() }
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        if len < self.len() {
            *self = self.parts().flat_map(Cow::into_owned).take(len).collect::<Vec<_>>().into();
        }
    }

    /// A table's changes, which are sorted by row, with the retractions first.
    pub(crate) fn of_sorted(changes: impl Iterator<Item = (T, Diff)>, account: &Account) -> Self {
        let mut lists = [Self::default(), Self::default()];
        for change in changes {
            lists[usize::from(change.1 > 0)].push(change, account);
        }
        let [mut all, insertions] = lists;
        if !insertions.spilled.is_empty() {
            all.spill(account);
        }
        all.spilled.extend(insertions.spilled);
        if all.rest.is_empty() {
            all.rest = insertions.rest
        } else {
            all.rest.extend(insertions.rest)
        }
        all
    }

    #[inline]
    pub(super) fn push(&mut self, change: (T, Diff), account: &Account) {
        self.rest.push(change);
        if self.rest.len() >= self.counted_len + WEIGHED_AT_ONCE {
            self.spill_if_large(account);
        }
    }

    pub(super) fn reserve(&mut self, more: usize) {
        self.rest.reserve(more);
    }

    #[inline]
    pub(super) fn extend(&mut self, changes: impl Iterator<Item = (T, Diff)>) {
        self.rest.extend(changes);
    }

    pub(super) fn spill_if_large(&mut self, account: &Account) {
        self.counted_bytes += bytes_of(&self.rest[self.counted_len..]);
        self.counted_len = self.rest.len();
        // A vector may have as much room again to spare.
        if account.has_outgrown(2 * self.counted_bytes) {
            self.spill(account);
        }
    }

    fn spill(&mut self, account: &Account) {
        let changes = take(&mut self.rest);
        let part_len = changes.len().div_ceil(bytes_of(&changes).div_ceil(PART_BYTES).max(1)).max(1);
        let write = |part: &[(T, Diff)]| (Arc::new(Block::write(account, &encode(part))), part.len());
        self.spilled.extend(changes.chunks(part_len).map(write));
        self.counted_len = 0;
        self.counted_bytes = 0;
    }
}

/// Between the processes of a cluster it is a plain list.
impl<T: Clone + Default + Portable> Serialize for ChangeList<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.whole().serialize(serializer)
    }
}

impl<'de, T: Default + Portable> Deserialize<'de> for ChangeList<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::from)
    }
}

pub(crate) fn bytes_of<T: 'static>(changes: &[(T, Diff)]) -> usize {
    size_of_val(changes) + changes.iter().map(|(row, _)| heap_bytes(row)).sum::<usize>()
}
