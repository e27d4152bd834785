//! A sorted multiset on disk, which takes changes without reading anything.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::heap_bytes;
use crate::operators::summed_in;
use crate::runtime::Diff;
use crate::spill::{Account, Block, Place, Portable, decode, encode, encode_into};

/// Runs are merged while the newer ones together have this many times the entries of the one before them.
const MERGE_RATIO: usize = 2;

/// All are merged once one entry in so many is a retraction that may cancel, so at most half of them are dead.
const MOST_RETRACTED_SHARE: usize = 4;

/// A lookup reads one piece of each run, and each piece takes some memory. So they are at least this large, this many
/// times their first entry, and this part of all that comes before them.
const LEAST_PIECE_BYTES: usize = 8 << 10;
const LEAST_PIECE_TO_FIRST: usize = 64;
const MOST_EQUAL_PIECES: usize = 8192;
const UNINDEXED_PIECE_BYTES: usize = 64 << 10;

/// Entries in order, each once, with their copies.
pub(crate) type Entries<'a, T> = Box<dyn Iterator<Item = (T, Diff)> + Send + Sync + 'a>;

/// What runs can hold.
pub(crate) trait Sortable: Ord + Clone + Portable + Send + Sync {}

impl<T: Ord + Clone + Portable + Send + Sync> Sortable for T {}

/// The sum of some sorted runs, from the oldest. Clones share what is on disk.
#[derive(Clone)]
pub(crate) struct Runs<T> {
    runs: Vec<Run<T>>,
    has_index: bool,
}

#[derive(Clone)]
struct Run<T> {
    pieces: VecDeque<Arc<Piece<T>>>,
    len: usize,
    retractions: usize,
    bytes: usize,
}

struct Piece<T> {
    /// If the runs have an index.
    first: Option<T>,
    block: Block,
}

/// Where in a file the pieces of some runs are.
#[derive(Serialize, Deserialize)]
pub(crate) struct RunsLayout<T>(Vec<RunLayout<T>>);

#[derive(Serialize, Deserialize)]
struct RunLayout<T> {
    pieces: Vec<(Option<T>, Place)>,
    len: usize,
    retractions: usize,
}

impl<T> Default for Runs<T> {
    fn default() -> Self {
        Self { runs: Vec::new(), has_index: true }
    }
}

impl<T> Runs<T> {
    /// Ones that can only be read whole.
    pub(crate) fn without_index() -> Self {
        Self { runs: Vec::new(), has_index: false }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// How many runs there are.
    pub(crate) fn count(&self) -> usize {
        self.runs.len()
    }

    /// How many entries there are, if each retraction cancels one.
    pub(crate) fn len(&self) -> usize {
        let sum = |count: fn(&Run<T>) -> usize| self.runs.iter().map(count).sum::<usize>();
        sum(|run| run.len).saturating_sub(2 * sum(|run| run.retractions))
    }

    /// The memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        self.runs.iter().map(|run| run.bytes).sum()
    }

    pub(crate) fn disk_bytes(&self) -> usize {
        self.runs.iter().flat_map(|run| &run.pieces).map(|piece| piece.block.len()).sum()
    }
}

impl<T: Sortable> Runs<T> {
    /// The changes must be in order, and each there once.
    pub(crate) fn add(&mut self, changes: impl Iterator<Item = (T, Diff)>, account: &Account) {
        self.add_unmerged(changes, account);
        self.merge_if_due(account);
    }

    /// The same, but it reads nothing, however many runs that leaves.
    pub(crate) fn add_unmerged(&mut self, changes: impl Iterator<Item = (T, Diff)>, account: &Account) {
        let run = Run::write(changes, self.has_index, account);
        if run.len > 0 {
            self.runs.push(run);
        }
    }

    pub(crate) fn merge_if_due(&mut self, account: &Account) {
        if let Some(first) = self.first_due() {
            let due = Self { runs: self.runs.split_off(first), has_index: self.has_index };
            self.add_unmerged(due.into_entries(), account);
        }
    }

    /// The newest runs, if they are due to be merged. Their sum can later [take their place](Self::replace).
    pub(crate) fn due(&self) -> Option<Self> {
        Some(Self { runs: self.runs[self.first_due()?..].to_vec(), has_index: self.has_index })
    }

    /// It does nothing unless it still has the `old` runs.
    pub(crate) fn replace(&mut self, old: &Self, new: &Self) {
        let is_same = |(own, other): (&Run<T>, &Run<T>)| Arc::ptr_eq(&own.pieces[0], &other.pieces[0]);
        if let Some(first) = self.runs.windows(old.count()).position(|own| own.iter().zip(&old.runs).all(is_same)) {
            self.runs.splice(first..first + old.count(), new.runs.iter().cloned());
        }
    }

    fn first_due(&self) -> Option<usize> {
        let (newest, older) = self.runs.split_last()?;
        let lens: Vec<usize> = older.iter().map(|run| run.len).collect();
        let retractions = self.runs.iter().skip(1).map(|run| run.retractions).sum::<usize>();
        let is_stale = retractions * MOST_RETRACTED_SHARE > lens.iter().sum::<usize>() + newest.len;
        let first = if is_stale { 0 } else { first_to_merge(&lens, newest.len) };
        (first < older.len()).then_some(first)
    }

    /// For runs with an index, which are all in one file.
    pub(crate) fn layout(&self) -> RunsLayout<T> {
        let of_piece = |piece: &Arc<Piece<T>>| (piece.first.clone(), piece.block.place().clone());
        let of_run = |run: &Run<T>| RunLayout {
            pieces: run.pieces.iter().map(of_piece).collect(),
            len: run.len,
            retractions: run.retractions,
        };
        RunsLayout(self.runs.iter().map(of_run).collect())
    }

    /// Those that an earlier process has left in the account's file.
    pub(crate) fn laid_out(layout: RunsLayout<T>, account: &Account) -> Self {
        let piece = |(first, place)| Arc::new(Piece { first, block: Block::at(account, place) });
        let run = |RunLayout { pieces, len, retractions }| {
            let pieces: VecDeque<_> = pieces.into_iter().map(piece).collect();
            Run { bytes: pieces.iter().map(|piece| piece.bytes()).sum(), pieces, len, retractions }
        };
        Self { runs: layout.0.into_iter().map(run).collect(), has_index: true }
    }

    pub(crate) fn entries(&self) -> Entries<'_, T> {
        sum(self.runs.iter().map(|run| run.pieces.iter().flat_map(|piece| piece.read())), |order| order)
    }

    /// It frees them as it goes.
    pub(crate) fn into_entries(self) -> Entries<'static, T> {
        sum(self.runs.into_iter().map(|run| run.pieces.into_iter().flat_map(|piece| piece.read())), |order| order)
    }

    /// Those that are at least `start`, and less than any `end`.
    pub(crate) fn between(&self, start: &T, end: Option<&T>, is_backwards: bool) -> Entries<'_, T> {
        let within = self.runs.iter().map(|Run { pieces, .. }| {
            let first = pieces.partition_point(|piece| piece.first.as_ref() <= Some(start)).saturating_sub(1);
            let after_last = pieces.partition_point(|piece| end.is_none_or(|end| piece.first.as_ref() < Some(end)));
            let start = start.clone();
            let end = end.cloned();
            let is_within = move |(entry, _): &(T, Diff)| *entry >= start && end.as_ref().is_none_or(|end| entry < end);
            pieces.range(first..after_last.max(first)).flat_map(|piece| piece.read()).filter(is_within)
        });
        if is_backwards { sum(within.map(Iterator::rev), Ordering::reverse) } else { sum(within, |order| order) }
    }

    /// Takes out the first entries, which are those that pass a test.
    pub(crate) fn remove_while(&mut self, passes: impl Fn(&T) -> bool) {
        for run in &mut self.runs {
            run.remove_while(&passes);
        }
        self.runs.retain(|run| run.len > 0);
    }
}

impl<T: Sortable> Run<T> {
    fn write(entries: impl Iterator<Item = (T, Diff)>, has_index: bool, account: &Account) -> Self {
        let mut run = Self { pieces: VecDeque::new(), len: 0, retractions: 0, bytes: 0 };
        let mut entries = entries.peekable();
        let mut bytes = Vec::new();
        let mut written = 0;
        while let Some((first, _)) = entries.peek() {
            let first = has_index.then(|| first.clone());
            let least = first.as_ref().map_or(UNINDEXED_PIECE_BYTES, |first| LEAST_PIECE_TO_FIRST * heap_bytes(first));
            let room = least.max(LEAST_PIECE_BYTES).max(written / MOST_EQUAL_PIECES);
            let mut count: usize = 0;
            bytes.clear();
            while bytes.len() < room
                && let Some(entry) = entries.next()
            {
                encode_into(&entry, &mut bytes);
                run.retractions += usize::from(entry.1 < 0);
                count += 1;
            }
            // A list is encoded as its length and then its items.
            let piece = Piece { first, block: Block::write(account, &[&encode(&count)[..], &bytes].concat()) };
            written += bytes.len();
            run.len += count;
            run.bytes += piece.bytes();
            run.pieces.push_back(Arc::new(piece));
        }
        run
    }

    fn remove_while(&mut self, passes: &impl Fn(&T) -> bool) {
        while let Some(piece) = self.pieces.pop_front_if(|piece| piece.first.as_ref().is_some_and(passes)) {
            let mut entries = piece.read();
            let rest = entries.split_off(entries.partition_point(|(entry, _)| passes(entry)));
            self.len -= entries.len();
            self.retractions -= entries.iter().filter(|(_, diff)| *diff < 0).count();
            self.bytes -= piece.bytes();
            if let Some((first, _)) = rest.first() {
                let piece =
                    Piece { first: Some(first.clone()), block: Block::write(piece.block.account(), &encode(&rest)) };
                self.bytes += piece.bytes();
                self.pieces.push_front(Arc::new(piece));
            }
        }
    }
}

impl<T: Sortable> Piece<T> {
    fn read(&self) -> Vec<(T, Diff)> {
        decode(&self.block.read())
    }

    /// With its pointer, and the two counts that stand before it.
    fn bytes(&self) -> usize {
        3 * size_of::<usize>() + size_of::<T>() + self.first.as_ref().map_or(0, heap_bytes) + self.block.bytes()
    }
}

/// The oldest run is the largest, so it is joined last, and its entries pass through the fewest merges.
fn sum<'a, T: Sortable, I: Iterator<Item = (T, Diff)> + Send + Sync + 'a>(
    runs: impl DoubleEndedIterator<Item = I>,
    direction: fn(Ordering) -> Ordering,
) -> Entries<'a, T> {
    let runs = runs.rev().map(|run| Box::new(run) as Entries<'a, T>);
    let sum = runs.reduce(|newer, older| Box::new(summed_in(older, newer, direction)));
    sum.unwrap_or_else(|| Box::new(std::iter::empty()))
}

/// The first of the runs with these lengths that is merged with a new one, or their count if none is.
pub(super) fn first_to_merge(lens: &[usize], new_len: usize) -> usize {
    let mut first = lens.len();
    let mut newer = new_len;
    for (position, &len) in lens.iter().enumerate().rev() {
        if newer >= MERGE_RATIO * len {
            first = position;
        }
        newer += len;
    }
    first
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::operators::consolidate;
    use crate::seeds::for_seeds;

    #[test]
    fn agrees_with_a_map_in_few_runs_that_are_mostly_live() {
        for_seeds(5, |rng| {
            let account = Account::cramped();
            let mut runs = Runs::default();
            let mut expected: BTreeMap<u32, Diff> = BTreeMap::new();
            for turn in 0..60 {
                let mut changes: Vec<(u32, Diff)> = if turn % 20 < 12 {
                    (0..rng.usize(..1500)).map(|_| (rng.u32(..), rng.i64(1..3))).collect()
                } else {
                    let mut retractions = Vec::new();
                    for (entry, copies) in &expected {
                        if rng.u8(..5) == 0 {
                            retractions.push((*entry, -copies));
                        }
                    }
                    retractions
                };
                consolidate(&mut changes);
                changes.iter().for_each(|(entry, diff)| *expected.entry(*entry).or_default() += diff);
                expected.retain(|_, copies| *copies != 0);
                runs.add(changes.into_iter(), &account);
                assert!(
                    runs.runs.len() <= 10 && runs.runs.iter().map(|run| run.len).sum::<usize>() <= 2 * expected.len()
                );

                let start = rng.u32(..u32::MAX / 2);
                let end = start + rng.u32(..u32::MAX / 4);
                let within = || expected.range(start..end).map(|(entry, copies)| (*entry, *copies));
                assert!(runs.between(&start, Some(&end), false).eq(within()));
                assert!(runs.between(&start, Some(&end), true).eq(within().rev()));
                if turn == 45 {
                    runs.remove_while(|entry| *entry < start);
                    expected = expected.split_off(&start);
                }
            }
            assert!(runs.into_entries().eq(expected));
            assert_eq!(account.traffic().disk_bytes, 0);
        });
    }
}
