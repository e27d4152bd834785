//! The rows of each key, in a store.

use std::collections::BinaryHeap;
use std::iter::successors;

use foldhash::HashMap;

use super::PAGE;
use super::bitmap::Bitmap;
use super::key_set::KeyNumber;
use super::numbers::{NONE, Numbers};
use super::row_store::{Address, RowStore};
use super::words::Words;
use crate::operators::state::Sorter;
use crate::operators::{Size, add_copies};
use crate::runtime::Diff;
use crate::spill::{Account, Pressure};
use crate::value::{Batch, DataType};

/// In a shorter chain, equal rows are not worth looking for.
const LONG_CHAIN: usize = 8;

/// What is read at once, or read ahead from disk, takes at most this part of the memory for state.
const BUFFER_PARTS: u64 = 16;
const LEAST_BUFFERED_ROWS: usize = 256;

/// What a row takes while it is read, and each of its values if it is read ahead.
const READ_ROW_BYTES: usize = 64;
const FETCHED_VALUE_BYTES: usize = 24;

/// Rows with their copies.
pub(crate) type Found = [(Address, Diff)];

/// A multiset of rows for each key of a `KeySet`. A key's rows are linked from the newest to the oldest.
///
/// A retraction is added like an insertion, so that a write never searches. It cancels when its key is next read, which
/// costs no more than the read does, or when all is compacted.
pub(crate) struct Chains {
    rows: RowStore,
    /// For each key.
    heads: Numbers,
    /// For each row.
    next: Numbers,
    copies: Words,
    /// For each long chain that has been read, its length when equal rows were last merged.
    merged_lens: HashMap<KeyNumber, usize>,
    /// The linked rows, less twice those that are retractions.
    len: isize,
    /// The weight of the rows that a compaction would drop.
    waste: usize,
    found: Vec<(Address, Diff)>,
    /// A longer chain is read in parts.
    most_found: usize,
    /// Room for the hashes of those, each with its position.
    hashes: Vec<(u64, usize)>,
    account: Account,
}

impl Chains {
    pub(crate) fn new(types: &[DataType], account: &Account) -> Self {
        Self {
            rows: RowStore::new(types),
            heads: Numbers::default(),
            next: Numbers::default(),
            copies: Words::default(),
            merged_lens: HashMap::default(),
            len: 0,
            waste: 0,
            found: Vec::new(),
            most_found: buffered_rows(READ_ROW_BYTES, account),
            hashes: Vec::new(),
            account: account.clone(),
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
        Size { rows: self.len.max(0) as usize, bytes: self.rows.bytes() + links + self.merged_lens_bytes() }
    }

    fn merged_lens_bytes(&self) -> usize {
        self.merged_lens.capacity() * size_of::<(KeyNumber, usize)>()
    }

    /// For a set that now has this many keys.
    pub(crate) fn admit_keys(&mut self, count: usize) {
        self.heads.fill_far_to(count, &self.account);
    }

    /// Stores rows that are then each [linked](Self::link), and gives the address of the first.
    pub(crate) fn append(&mut self, rows: &Batch, diffs: &[Diff]) -> Address {
        let first = self.rows.append(rows);
        self.next.fill_to(self.rows.len());
        self.copies.extend(diffs);
        first
    }

    #[inline(always)]
    pub(crate) fn fetch(&self, key: KeyNumber) {
        self.heads.fetch(key as usize);
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self, key: KeyNumber) -> bool {
        self.heads.get(key as usize) == NONE
    }

    /// Makes a stored row one of its key's, or with no key drops it.
    #[inline(always)]
    pub(crate) fn link(&mut self, key: KeyNumber, address: Address, diff: Diff) {
        if key == NONE {
            self.waste += self.rows.weight_of(address);
        } else if self.rows.width() == 0 && !self.is_empty(key) {
            self.add_to_only_row(key, diff);
        } else {
            self.next.set(address as usize, self.heads.update(key as usize, |_| address));
            self.len += diff.signum() as isize;
            if diff < 0 {
                self.waste += 2 * self.rows.weight_of(address);
            }
        }
    }

    /// Rows with no columns are all the same.
    fn add_to_only_row(&mut self, key: KeyNumber, diff: Diff) {
        let only = self.heads.get(key as usize);
        let before = self.copies.get(only as usize);
        let after = add_copies(before, diff);
        self.copies.set(only as usize, after);
        self.len += (after.signum() - before.signum()) as isize;
        self.waste += self.rows.weight_of(only);
        if after == 0 {
            self.heads.set(key as usize, NONE);
            self.waste += self.rows.weight_of(only);
        }
    }

    /// Visits a key's rows, in one part unless they are very many. Equal rows may stand apart, but none cancels another.
    #[inline(always)]
    pub(crate) fn read(&mut self, key: KeyNumber, mut visit: impl FnMut(&RowStore, &Found)) {
        let mut rest = self.find(key, true);
        loop {
            visit(&self.rows, &self.found);
            if rest == NONE {
                return;
            }
            (rest, _) = self.walk(rest);
        }
    }

    /// Puts the first of a key's rows in `found`, and gives where the rest begin. It cancels any retractions, and if it
    /// `merges` also adds up equal rows now and then.
    #[inline(always)]
    fn find(&mut self, key: KeyNumber, merges: bool) -> Address {
        let (rest, has_retractions) = self.walk(self.heads.get(key as usize));
        if rest != NONE {
            return self.find_in_parts(key, merges);
        }
        let len = self.found.len();
        if (has_retractions && len > 1) || (merges && len >= LONG_CHAIN && self.has_doubled(key, len)) {
            self.merge_found(key);
        }
        NONE
    }

    /// Puts rows in `found`, from `address` on. Gives where it stopped, and whether any is a retraction.
    #[inline(always)]
    fn walk(&mut self, mut address: Address) -> (Address, bool) {
        self.found.clear();
        let mut has_retractions = false;
        while address != NONE && self.found.len() < self.most_found {
            self.rows.fetch(address);
            let copies = self.copies.get(address as usize);
            has_retractions |= copies < 0;
            self.found.push((address, copies));
            address = self.next.get(address as usize);
        }
        (address, has_retractions)
    }

    /// A chain that is read only once gains nothing from being merged.
    fn has_doubled(&mut self, key: KeyNumber, len: usize) -> bool {
        let Some(merged_len) = self.merged_lens.get(&key) else {
            self.merged_lens.insert(key, 0);
            return false;
        };
        len >= 2 * merged_len
    }

    /// Adds up the equal rows among those that were found, and makes what is left the key's chain.
    #[inline(never)]
    fn merge_found(&mut self, key: KeyNumber) {
        self.len -= self.found_len();
        self.merge_equal();
        self.len += self.found_len();

        // They keep their order, so that a chain never leads to a later address.
        let mut head = NONE;
        for &(address, copies) in self.found.iter().rev() {
            if self.copies.get(address as usize) != copies {
                self.copies.set(address as usize, copies);
            }
            self.next.update(address as usize, |_| head);
            head = address;
        }
        self.heads.set(key as usize, head);
        self.merged_lens.entry(key).and_modify(|len| *len = self.found.len());
    }

    fn found_len(&self) -> isize {
        self.found.iter().map(|(_, copies)| copies.signum() as isize).sum()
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
        let mut new = Self::new(&self.rows.types(), &self.account);
        new.admit_keys(self.heads.len());
        let mut kept = Vec::new();
        let mut fetched_until = 0;
        for key in 0..self.heads.len() as KeyNumber {
            if key == fetched_until {
                fetched_until = self.heads.len().min(key as usize + self.keys_to_prefetch()) as KeyNumber;
                if self.account.has_spilled() {
                    new.copy(&self.rows, &mut kept);
                    self.forget_fetched();
                    self.prefetch_rows(&(key..fetched_until).collect::<Vec<_>>());
                }
            }
            let mut rest = self.find(key, false);
            loop {
                kept.extend(self.found.iter().map(|&(address, copies)| (key, address, copies)));
                if kept.len() >= PAGE {
                    new.copy(&self.rows, &mut kept);
                }
                if rest == NONE {
                    break;
                }
                (rest, _) = self.walk(rest);
            }
        }
        new.copy(&self.rows, &mut kept);
        *self = Self { waste: 0, ..new };
    }

    /// Takes some keys' rows from another store, and empties the list of them.
    fn copy(&mut self, store: &RowStore, rows: &mut Vec<(KeyNumber, Address, Diff)>) {
        for rows in rows.chunks(PAGE) {
            let addresses: Vec<Address> = rows.iter().map(|(_, address, _)| *address).collect();
            let diffs: Vec<Diff> = rows.iter().map(|(.., copies)| *copies).collect();
            self.add(&store.gather(&addresses), &diffs, rows.iter().map(|(key, ..)| *key), 0);
        }
        rows.clear();
    }

    /// Stores and links rows of these keys, in a long piece of work that began with so many bytes `counted`.
    fn add(&mut self, rows: &Batch, diffs: &[Diff], keys: impl Iterator<Item = KeyNumber>, counted: usize) {
        let first = self.append(rows, diffs);
        for ((key, address), &diff) in keys.zip(first..).zip(diffs) {
            self.link(key, address, diff);
        }
        if self.account.lacks_room_for(self.size().bytes.saturating_sub(counted)) {
            self.spill(Pressure::total(&self.account.clone()));
        }
    }

    /// As `KeySet::retain`, which must not drop a key that has rows.
    pub(crate) fn retain_keys(&mut self, kept: &Bitmap) {
        self.heads.retain(kept, &self.account, |address| address);
        self.merged_lens = HashMap::default();
    }

    /// How many rows a key has, for the statistics.
    pub(crate) fn count(&self, key: KeyNumber) -> usize {
        self.copies_of(key).map(Diff::signum).sum::<Diff>().max(0) as usize
    }

    /// Those of each of its rows.
    fn copies_of(&self, key: KeyNumber) -> impl Iterator<Item = Diff> {
        let present = |address: Address| (address != NONE).then_some(address as usize);
        let chain = successors(present(self.heads.get(key as usize)), move |&address| present(self.next.get(address)));
        chain.map(|address| self.copies.get(address))
    }
}

/// More than fits in memory.
impl Chains {
    pub(crate) fn spill(&mut self, pressure: Pressure<'_>) {
        self.rows.spill(pressure);
        self.heads.spill(pressure);
        self.next.spill(pressure);
        self.copies.spill(pressure);
        if self.merged_lens_bytes() > pressure.account.memory().part(4 * BUFFER_PARTS) {
            self.merged_lens = HashMap::default();
        }
    }

    /// Of about how many keys the rows can be read ahead.
    pub(crate) fn keys_to_prefetch(&self) -> usize {
        (self.most_fetched() / self.rows.len().div_ceil(self.heads.len().max(1)).max(1)).max(1)
    }

    fn most_fetched(&self) -> usize {
        let values = (self.rows.width() + 2) * FETCHED_VALUE_BYTES;
        buffered_rows(values + self.rows.mean_weight(), &self.account)
    }

    /// Reads ahead what it takes to link rows to these keys, of which any may be `NONE`.
    pub(crate) fn prefetch_heads(&mut self, keys: &[KeyNumber]) {
        if self.rows.width() == 0 {
            self.prefetch_rows(keys);
        } else {
            self.heads.prefetch(keys.iter().copied());
        }
    }

    /// The same for reading their rows. All the chains are followed together, in one pass from the newest row.
    pub(crate) fn prefetch_rows(&mut self, keys: &[KeyNumber]) {
        self.heads.prefetch(keys.iter().copied());
        let heads = keys.iter().filter(|&&key| key != NONE).map(|&key| self.heads.get(key as usize));
        let mut frontier: BinaryHeap<Address> = heads.filter(|&head| head != NONE).collect();
        let mut addresses = Vec::new();
        let most = self.most_fetched();
        while addresses.len() < most
            && let Some(address) = frontier.pop()
        {
            if addresses.last() != Some(&address) {
                addresses.push(address);
                frontier.extend(Some(self.next.get_and_remember(address)).filter(|&next| next != NONE));
            }
        }
        addresses.reverse();
        self.copies.prefetch(addresses.iter().copied());
        self.rows.prefetch(&addresses);
    }

    pub(crate) fn forget_fetched(&mut self) {
        self.rows.forget_fetched();
        self.heads.forget_fetched();
        self.next.forget_fetched();
        self.copies.forget_fetched();
    }

    /// As [`Self::find`], for a chain that is too long to hold at once.
    #[cold]
    fn find_in_parts(&mut self, key: KeyNumber, merges: bool) -> Address {
        let (len, least) = self.copies_of(key).fold((0, 0), |(len, least), copies| (len + 1, copies.min(least)));
        if least < 0 || (merges && self.has_doubled(key, len)) {
            self.merge_by_sorting(key);
        }
        self.walk(self.heads.get(key as usize)).0
    }

    /// Gives a key new rows, which are its old ones added up.
    fn merge_by_sorting(&mut self, key: KeyNumber) {
        let mut sorter = Sorter::new(&self.account);
        let mut rest = self.heads.update(key as usize, |_| NONE);
        while rest != NONE {
            (rest, _) = self.walk(rest);
            self.len -= self.found_len();
            for part in self.found.chunks(PAGE) {
                let addresses: Vec<Address> = part.iter().map(|(address, _)| *address).collect();
                self.waste += addresses.iter().map(|&address| self.rows.weight_of(address)).sum::<usize>();
                sorter.extend(
                    self.rows.gather(&addresses).pack().into_iter().zip(part.iter().map(|(_, copies)| *copies)),
                );
            }
        }

        let types = self.rows.types();
        let counted = self.size().bytes;
        let mut sorted = sorter.into_entries().peekable();
        let mut len = 0;
        while sorted.peek().is_some() {
            let (rows, diffs): (Vec<_>, Vec<_>) = sorted.by_ref().take(PAGE).unzip();
            self.add(&Batch::unpack(&types, &rows), &diffs, std::iter::repeat(key), counted);
            len += rows.len();
        }
        self.merged_lens.insert(key, len);
    }
}

fn buffered_rows(row_bytes: usize, account: &Account) -> usize {
    (account.memory().part(BUFFER_PARTS) / row_bytes).max(LEAST_BUFFERED_ROWS)
}
