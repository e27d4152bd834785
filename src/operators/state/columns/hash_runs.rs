//! The index of a hash table, as it spills: sorted runs, with a filter each so that a new key needs no read.

use super::PAGE;
use super::words::Words;
use crate::operators::state::runs::first_to_merge;
use crate::spill::{Account, Pressure};
use crate::value::GOLDEN_RATIO;

/// Each bucket has a word of filter. With so many entries and bits, about one absent hash in a hundred passes.
const ENTRIES_PER_BUCKET: usize = 5;
const BITS_PER_ENTRY: u32 = 5;

/// A hash, and the number of what has it.
pub(crate) type Hashed = (u32, u32);

#[derive(Default)]
pub(crate) struct HashRuns(Vec<Run>);

/// A bucket is a range of hashes.
#[derive(Default)]
struct Run {
    entries: Words,
    filter: Words,
    /// Where each bucket's entries start, and then where the last one's end.
    starts: Words,
}

impl HashRuns {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.iter().map(Run::bytes).sum()
    }

    pub(crate) fn add(&mut self, mut entries: Vec<Hashed>, account: &Account) {
        if entries.is_empty() {
            return;
        }
        entries.sort_unstable();
        let mut len = entries.len();
        let mut merged: Box<dyn Iterator<Item = Hashed>> = Box::new(entries.into_iter());
        let lens: Vec<usize> = self.0.iter().map(|run| run.entries.len()).collect();
        for older in self.0.drain(first_to_merge(&lens, len)..).rev() {
            len += older.entries.len();
            merged = Box::new(merge(merged, older.into_entries()));
        }
        self.0.push(Run::new(merged, len, account));
    }

    /// Gives each entry the number that `renumber` does, or drops it. That leaves `len`, and must keep their order.
    pub(crate) fn renumber(&mut self, len: usize, renumber: impl Fn(u32) -> Option<u32>, account: &Account) {
        let mut merged: Box<dyn Iterator<Item = Hashed>> = Box::new(std::iter::empty());
        for run in self.0.drain(..).rev() {
            merged = Box::new(merge(merged, run.into_entries()));
        }
        if len > 0 {
            self.0.push(Run::new(merged.filter_map(|(hash, number)| Some((hash, renumber(number)?))), len, account));
        }
    }

    /// The entries that have any of some hashes.
    pub(crate) fn find(&self, mut hashes: Vec<u32>) -> Vec<Hashed> {
        hashes.sort_unstable();
        hashes.dedup();
        self.0.iter().flat_map(|run| run.find(&hashes)).collect()
    }

    pub(crate) fn spill(&mut self, pressure: Pressure<'_>) {
        self.0.iter_mut().flat_map(Run::parts).for_each(|part| part.spill(pressure));
    }
}

impl Run {
    fn new(sorted: impl Iterator<Item = Hashed>, len: usize, account: &Account) -> Self {
        let buckets = len.div_ceil(ENTRIES_PER_BUCKET);
        let mut sorted = sorted.peekable();
        let mut run = Self::default();
        for first in (0..buckets).step_by(PAGE) {
            let mut entries = Vec::new();
            let mut filter = Vec::new();
            let mut starts = Vec::new();
            for bucket in first..buckets.min(first + PAGE) {
                starts.push((run.entries.len() + entries.len()) as i64);
                let mut bits = 0;
                while let Some((hash, number)) = sorted.next_if(|(hash, _)| bucket_of(*hash, buckets) == bucket as u32)
                {
                    bits |= bits_of(hash);
                    entries.push(i64::from(hash) << 32 | i64::from(number));
                }
                filter.push(bits);
            }
            for (part, words) in run.parts().into_iter().zip([entries, filter, starts]) {
                part.extend(&words);
                part.make_room(0, account);
            }
        }
        run.starts.extend(&[run.entries.len() as i64]);
        run
    }

    fn parts(&mut self) -> [&mut Words; 3] {
        [&mut self.entries, &mut self.filter, &mut self.starts]
    }

    fn bytes(&self) -> usize {
        self.entries.bytes() + self.filter.bytes() + self.starts.bytes()
    }

    fn find(&self, hashes: &[u32]) -> Vec<Hashed> {
        let bucket = |hash: &u32| bucket_of(*hash, self.filter.len());
        let filters = self.filter.gather(&hashes.iter().map(bucket).collect::<Vec<_>>(), |bits| bits);
        let passes = |(hash, bits): &(&u32, i64)| bits & bits_of(**hash) == bits_of(**hash);
        let hashes: Vec<u32> = hashes.iter().zip(filters).filter(passes).map(|(hash, _)| *hash).collect();

        let edges: Vec<u32> = hashes.iter().flat_map(|hash| [bucket(hash), bucket(hash) + 1]).collect();
        let edges = self.starts.gather(&edges, |start| start as u32);
        let buckets = || hashes.iter().zip(edges.as_chunks().0).map(|(hash, &[start, end])| (*hash, start..end));
        let entries = self.entries.gather(&buckets().flat_map(|(_, places)| places).collect::<Vec<_>>(), unpack);
        let wanted = buckets().flat_map(|(hash, places)| places.map(move |_| hash));
        entries.into_iter().zip(wanted).filter(|((own, _), wanted)| own == wanted).map(|(entry, _)| entry).collect()
    }

    /// It frees them as it goes.
    fn into_entries(self) -> impl Iterator<Item = Hashed> {
        let mut entries = self.entries;
        (0..entries.len()).step_by(PAGE).flat_map(move |first| {
            let page =
                entries.gather(&(first as u32..entries.len().min(first + PAGE) as u32).collect::<Vec<_>>(), unpack);
            entries.free_page(first / PAGE);
            page
        })
    }
}

fn unpack(word: i64) -> Hashed {
    ((word >> 32) as u32, word as u32)
}

fn bucket_of(hash: u32, buckets: usize) -> u32 {
    ((u64::from(hash) * buckets as u64) >> 32) as u32
}

fn bits_of(hash: u32) -> i64 {
    let spread = u64::from(hash).wrapping_mul(GOLDEN_RATIO);
    (1..=BITS_PER_ENTRY).fold(0, |bits, nth| bits | 1 << (spread >> (64 - 6 * nth) & 63))
}

fn merge(first: impl Iterator<Item = Hashed>, second: impl Iterator<Item = Hashed>) -> impl Iterator<Item = Hashed> {
    let mut first = first.peekable();
    let mut second = second.peekable();
    std::iter::from_fn(move || match (first.peek(), second.peek()) {
        (Some(own), Some(other)) if other < own => second.next(),
        (Some(_), _) => first.next(),
        (None, _) => second.next(),
    })
}
