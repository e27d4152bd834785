//! A list of changes that may be more than fits in memory, such as what one commit did to one relation.

use std::borrow::Cow;
use std::mem::take;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::wire::{receive_parts, send_parts};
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
        self.spilled_len() + self.rest.len()
    }

    fn spilled_len(&self) -> usize {
        self.spilled.iter().map(|(_, len)| len).sum()
    }

    /// In memory and on disk. It takes a pass over those in memory.
    pub(crate) fn bytes(&self) -> usize {
        self.spilled.iter().map(|(block, _)| block.len()).sum::<usize>() + self.memory_bytes()
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        bytes_of(&self.rest)
    }

    /// All of them, unless some are on disk.
    pub(crate) fn in_memory(&self) -> Option<&[(T, Diff)]> {
        self.spilled.is_empty().then_some(&self.rest)
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = Cow<'_, [(T, Diff)]>> {
        let spilled = self.spilled.iter().map(|part| Cow::Owned(read(part)));
        spilled.chain([Cow::Borrowed(&self.rest[..])]).filter(|part| !part.is_empty())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (T, Diff)> {
        self.spilled.iter().flat_map(read).chain(self.rest.iter().cloned())
    }

    pub(crate) fn into_changes(self) -> impl Iterator<Item = (T, Diff)> {
        self.spilled.into_iter().flat_map(|part| read(&part)).chain(self.rest)
    }

    /// That of the file which has some of them, if one does.
    pub(crate) fn account(&self) -> Option<&Account> {
        self.spilled.first().map(|(block, _)| block.account())
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        while self.spilled_len() > len
            && let Some(last) = self.spilled.pop()
        {
            self.rest = if self.spilled_len() < len { read(&last) } else { Vec::new() };
        }
        self.rest.truncate(len - self.spilled_len());
        self.counted_len = 0;
        self.counted_bytes = 0;
    }

    pub(crate) fn of(changes: impl IntoIterator<Item = (T, Diff)>, account: &Account) -> Self {
        let mut list = Self::default();
        changes.into_iter().for_each(|change| list.push(change, account));
        list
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
    pub(crate) fn push(&mut self, change: (T, Diff), account: &Account) {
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

fn read<T: Portable>((block, _): &(Arc<Block>, usize)) -> Vec<(T, Diff)> {
    decode(&block.read())
}

impl<T: Clone + Default + Portable> Serialize for ChangeList<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        send_parts(self.parts(), serializer)
    }
}

impl<'de, T: Clone + Default + Portable> Deserialize<'de> for ChangeList<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut list = Self::default();
        receive_parts(deserializer, |part: Vec<_>, account| {
            list.extend(part.into_iter());
            list.spill_if_large(account);
        })?;
        Ok(list)
    }
}

pub(crate) fn bytes_of<T: Serialize + 'static>(changes: &[(T, Diff)]) -> usize {
    size_of_val(changes) + changes.iter().map(|(row, _)| heap_bytes(row)).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_on_disk_is_cut_at_any_length() {
        let change = |number: u32| (number, 1);
        let list = ChangeList::of((0..10_000).map(change), &Account::cramped());
        assert!(list.spilled.len() > 1 && !list.rest.is_empty());
        for len in [0, 1, 4095, 4096, 4097, 8192, 9999, 10_000, 20_000] {
            let mut cut = list.clone();
            cut.truncate(len as usize);
            assert!(cut.into_changes().eq((0..len.min(10_000)).map(change)), "{len}");
        }
    }
}
