//! Which parts of a file are free.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub(super) struct Space {
    /// Where the last extent that is in use ends.
    end: u64,
    /// The length of the gap at each start. No two touch.
    gaps: BTreeMap<u64, u64>,
    by_length: BTreeSet<(u64, u64)>,
    /// Where the last extent that was taken ends.
    cursor: u64,
    used: u64,
}

impl Space {
    pub(super) fn end(&self) -> u64 {
        self.end
    }

    pub(super) fn used(&self) -> u64 {
        self.used
    }

    pub(super) fn gaps(&self) -> impl Iterator<Item = Range<u64>> {
        self.gaps.iter().map(|(&start, &len)| start..start + len)
    }

    /// The start of a new extent. What is written together is read together, so it follows the last one if it can.
    pub(super) fn take(&mut self, len: u64) -> u64 {
        let following = self.gaps.get(&self.cursor).filter(|room| **room >= len).map(|room| (*room, self.cursor));
        let start = match following.or_else(|| self.by_length.range((len, 0)..).next().copied()) {
            Some((room, start)) => {
                self.remove_gap(start, room);
                self.add_gap(start + len, room - len);
                start
            }
            None => {
                self.end += len;
                self.end - len
            }
        };
        self.cursor = start + len;
        self.used += len;
        start
    }

    pub(super) fn free(&mut self, Range { mut start, mut end }: Range<u64>) {
        self.used -= end - start;
        if let Some((&before, &len)) = self.gaps.range(..start).next_back()
            && before + len == start
        {
            self.remove_gap(before, len);
            start = before;
        }
        if let Some(&len) = self.gaps.get(&end) {
            self.remove_gap(end, len);
            end += len;
        }
        if end == self.end { self.end = start } else { self.add_gap(start, end - start) }
    }

    fn add_gap(&mut self, start: u64, len: u64) {
        if len > 0 {
            self.gaps.insert(start, len);
            self.by_length.insert((len, start));
        }
    }

    fn remove_gap(&mut self, start: u64, len: u64) {
        self.gaps.remove(&start);
        self.by_length.remove(&(len, start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeds::for_seeds;

    #[test]
    fn extents_never_overlap_and_all_room_comes_back() {
        for_seeds(20, |rng| {
            let mut space = Space::default();
            let mut taken: Vec<Range<u64>> = Vec::new();
            for _ in 0..500 {
                if rng.u8(..5) < 3 || taken.is_empty() {
                    let len = rng.u64(1..100);
                    let start = space.take(len);
                    assert!(taken.iter().all(|other| other.end <= start || start + len <= other.start));
                    taken.push(start..start + len);
                } else {
                    space.free(taken.swap_remove(rng.usize(..taken.len())));
                }
                assert_eq!(space.used() + space.gaps().map(|gap| gap.end - gap.start).sum::<u64>(), space.end());
            }
            taken.into_iter().for_each(|extent| space.free(extent));
            assert_eq!((space.end(), space.gaps().count()), (0, 0));
        });
    }
}
