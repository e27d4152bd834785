//! The rows of each key, in a store.

use foldhash::HashMap;

use super::key_set::KeyNumber;
use super::paged::Paged;
use super::row_store::{Address, NONE, RowStore};
use super::words::Words;
use crate::operators::{Size, add_copies};
use crate::runtime::Diff;
use crate::value::{Batch, DataType};

/// In a shorter chain, equal rows are not worth looking for.
const LONG_CHAIN: usize = 8;

/// A multiset of rows for each key of a `KeySet`. A key's rows are linked from the newest to the oldest.
///
/// A retraction is added like an insertion, so that a write never searches. It cancels when its key is next read, which
/// costs no more than the read does, or when all is compacted.
pub(crate) struct Chains {
    rows: RowStore,
    /// For each key.
    heads: Paged<Address>,
    /// For each row.
    next: Paged<Address>,
    copies: Words,
    /// For each long chain that has been read, its length when equal rows were last merged.
    merged_lens: HashMap<KeyNumber, usize>,
    /// The linked rows, less twice those that are retractions.
    len: isize,
    /// The weight of the rows that a compaction would drop.
    waste: usize,
    found: Vec<(Address, Diff)>,
    /// Room for the hashes of those, each with its position.
    hashes: Vec<(u64, usize)>,
}

impl Chains {
    pub(crate) fn new(types: &[DataType]) -> Self {
        Self {
            rows: RowStore::new(types),
            heads: Paged::default(),
            next: Paged::default(),
            copies: Words::default(),
            merged_lens: HashMap::default(),
            len: 0,
            waste: 0,
            found: Vec::new(),
            hashes: Vec::new(),
        }
    }

    pub(crate) fn rows(&self) -> &RowStore {
        &self.rows
    }

    pub(crate) fn waste(&self) -> usize {
        self.waste
    }

    pub(crate) fn size(&self) -> Size {
        let links = self.heads.bytes() + self.next.bytes() + self.copies.bytes();
        let lens = self.merged_lens.capacity() * size_of::<(KeyNumber, usize)>();
        Size { rows: self.len.max(0) as usize, bytes: self.rows.bytes() + links + lens }
    }

    /// For a set that now has this many keys.
    pub(crate) fn admit_keys(&mut self, count: usize) {
        self.heads.fill_to(count, NONE);
    }

    /// Stores rows that are then each [linked](Self::link), and gives the address of the first.
    pub(crate) fn append(&mut self, rows: &Batch, diffs: &[Diff]) -> Address {
        let first = self.rows.append(rows);
        self.next.fill_to(self.rows.len(), NONE);
        self.copies.extend(diffs);
        first
    }

    #[inline(always)]
    pub(crate) fn fetch(&self, key: KeyNumber) {
        self.heads.fetch(key as usize);
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self, key: KeyNumber) -> bool {
        self.heads[key as usize] == NONE
    }

    /// Makes a stored row one of its key's, or with no key drops it.
    #[inline(always)]
    pub(crate) fn link(&mut self, key: KeyNumber, address: Address, diff: Diff) {
        if key == NONE {
            self.waste += self.rows.weight_of(address);
        } else if self.rows.width() == 0 && !self.is_empty(key) {
            self.add_to_only_row(key, diff);
        } else {
            self.next[address as usize] = std::mem::replace(&mut self.heads[key as usize], address);
            self.len += diff.signum() as isize;
            if diff < 0 {
                self.waste += 2 * self.rows.weight_of(address);
            }
        }
    }

    /// Rows with no columns are all the same.
    fn add_to_only_row(&mut self, key: KeyNumber, diff: Diff) {
        let only = self.heads[key as usize];
        let before = self.copies.get(only as usize);
        let after = add_copies(before, diff);
        self.copies.set(only as usize, after);
        self.len += (after.signum() - before.signum()) as isize;
        self.waste += self.rows.weight_of(only);
        if after == 0 {
            self.heads[key as usize] = NONE;
            self.waste += self.rows.weight_of(only);
        }
    }

    /// A key's rows with their copies. Equal rows may stand apart, but none cancels another.
    #[inline(always)]
    pub(crate) fn read(&mut self, key: KeyNumber) -> &[(Address, Diff)] {
        let has_retractions = self.walk(key);
        if (has_retractions && self.found.len() > 1) || (self.found.len() >= LONG_CHAIN && self.has_doubled(key)) {
            self.merge_found(key);
        }
        &self.found
    }

    #[inline]
    pub(crate) fn last_read(&self) -> &[(Address, Diff)] {
        &self.found
    }

    /// Puts a key's rows in `found`, and gives whether any is a retraction.
    #[inline(always)]
    fn walk(&mut self, key: KeyNumber) -> bool {
        self.found.clear();
        let mut has_retractions = false;
        let mut address = self.heads[key as usize];
        while address != NONE {
            self.rows.fetch(address);
            let copies = self.copies.get(address as usize);
            has_retractions |= copies < 0;
            self.found.push((address, copies));
            address = self.next[address as usize];
        }
        has_retractions
    }

    /// A chain that is read only once gains nothing from being merged.
    fn has_doubled(&mut self, key: KeyNumber) -> bool {
        let Some(merged_len) = self.merged_lens.get(&key) else {
            self.merged_lens.insert(key, 0);
            return false;
        };
        self.found.len() >= 2 * merged_len
    }

    /// Adds up the equal rows among those that were found, and makes what is left the key's chain.
    #[inline(never)]
    fn merge_found(&mut self, key: KeyNumber) {
        self.len -= self.found.iter().map(|(_, copies)| copies.signum() as isize).sum::<isize>();
        self.merge_equal();

        let mut head = NONE;
        for &(address, copies) in &self.found {
            self.copies.set(address as usize, copies);
            self.next[address as usize] = std::mem::replace(&mut head, address);
            self.len += copies.signum() as isize;
        }
        self.heads[key as usize] = head;
        if let Some(merged_len) = self.merged_lens.get_mut(&key) {
            *merged_len = self.found.len();
        }
    }

    /// Gives the first of equal rows the copies of all, and drops those that are left with none.
    fn merge_equal(&mut self) {
        let Self { rows, found, hashes, merged_lens, .. } = self;
        hashes.clear();
        hashes.extend(found.iter().map(|&(address, _)| rows.hash_of(address, merged_lens.hasher())).zip(0..));
        hashes.sort_unstable();
        for alike in hashes.chunk_by(|(a, _), (b, _)| a == b) {
            for (count, &(_, later)) in alike.iter().enumerate().skip(1) {
                let is_equal = |&&(_, first): &&(u64, usize)| rows.are_equal(found[first].0, found[later].0);
                if let Some(&(_, first)) = alike[..count].iter().find(is_equal) {
                    let more = std::mem::take(&mut found[later].1);
                    found[first].1 = add_copies(found[first].1, more);
                }
            }
        }
        found.retain(|(_, copies)| *copies != 0);
    }

    /// Drops the rows that cancel, and lays each key's rows side by side. Every address changes.
    pub(crate) fn compact(&mut self) {
        let mut kept = Vec::new();
        let mut copies = Vec::new();
        let mut next = Paged::default();
        for key in 0..self.heads.len() {
            if self.walk(key as KeyNumber) {
                self.merge_found(key as KeyNumber);
            }
            let mut head = NONE;
            for &(address, own_copies) in &self.found {
                next.push(std::mem::replace(&mut head, kept.len() as Address));
                kept.push(address);
                copies.push(own_copies);
            }
            self.heads[key] = head;
        }

        self.next = next;
        self.copies = Words::default();
        self.copies.extend(&copies);
        drop(copies);
        self.rows.retain(&kept);
        self.found = Vec::new();
        self.hashes = Vec::new();
        self.waste = 0;
    }

    /// As `KeySet::retain`, which must not drop a key that has rows.
    pub(crate) fn retain_keys(&mut self, keys: &[KeyNumber]) {
        self.heads = keys.iter().map(|&key| self.heads[key as usize]).collect();
        self.merged_lens = HashMap::default();
    }

    /// How many rows a key has, for the statistics.
    pub(crate) fn count(&self, key: KeyNumber) -> usize {
        let present = |address: Address| (address != NONE).then_some(address as usize);
        let chain = std::iter::successors(present(self.heads[key as usize]), |&address| present(self.next[address]));
        chain.map(|address| self.copies.get(address).signum()).sum::<Diff>().max(0) as usize
    }
}
