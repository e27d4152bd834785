//! The rows that a top-N chooses from.

use std::hash::Hash;

use super::{KeyMap, SortedMap};
use crate::operators::add_copies;
use crate::runtime::Diff;

/// One in this many rows stays in order beyond those that are needed, to take their places.
const RESERVE_SHARE: usize = 32;

/// So many more stay, so that a small group is all in order.
const LEAST_RESERVE: usize = 64;

/// A multiset of rows with sort keys `S`, of which only the leading ones are in order.
///
/// Most changes are far from the top, and cost one lookup in a hash table. Rows with equal sort keys are never parted.
pub(crate) struct Leaders<S, V> {
    front: SortedMap<(S, V), Diff>,
    back: Option<Box<Back<S, V>>>,
}

struct Back<S, V> {
    /// The rows that sort after this are here. With none, no rows are.
    bound: Option<S>,
    rows: KeyMap<(S, V), Diff>,
    /// How long the front may get before it is cut again.
    most_in_front: usize,
}

impl<S, V> Default for Leaders<S, V> {
    fn default() -> Self {
        Self { front: SortedMap::default(), back: None }
    }
}

impl<S: Clone + Ord + Hash + 'static, V: Ord + Hash + 'static> Leaders<S, V> {
    /// The leading rows.
    pub(crate) fn front(&self) -> &SortedMap<(S, V), Diff> {
        &self.front
    }

    /// Forgets the last of the leading rows.
    pub(crate) fn pop_leader(&mut self) -> Option<(S, V)> {
        self.front.pop_last().map(|(row, _)| row)
    }

    pub(crate) fn len(&self) -> usize {
        self.front.len() + self.back.as_ref().map_or(0, |back| back.rows.len())
    }

    /// Everything but what the rows own.
    pub(crate) fn bytes(&self) -> usize {
        self.front.bytes() + self.back.as_ref().map_or(0, |back| size_of_val(&**back) + back.rows.table_bytes())
    }

    /// Every row, in no order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&(S, V), Diff)> {
        let back = self.back.iter().flat_map(|back| back.rows.entries()).map(|(row, copies)| (row, copies));
        self.front.iter().chain(back).map(|(row, copies)| (row, *copies))
    }

    /// Adds or removes copies of a row. Returns by how much the number of entries changed.
    ///
    /// The first `needed` sort keys are not moved out of the front.
    pub(crate) fn update(&mut self, row: (S, V), diff: Diff, needed: u64) -> isize {
        if let Some(back) = &mut self.back
            && back.bound.as_ref().is_some_and(|bound| row.0 > *bound)
        {
            return back.update(row, diff);
        }
        let added = self.front.update(row, diff);
        if self.front.len() > self.back.as_ref().map_or(2 * LEAST_RESERVE, |back| back.most_in_front) {
            self.cut_front(needed);
        }
        added
    }

    #[cold]
    fn cut_front(&mut self, needed: u64) {
        let reserve = self.reserve();
        let back = self.back.get_or_insert_with(Back::empty);
        if let Some(bound) = key_after(&self.front, needed, reserve) {
            while self.front.iter().next_back().is_some_and(|((key, _), _)| *key > bound)
                && let Some((row, copies)) = self.front.pop_last()
            {
                back.update(row, copies);
            }
            back.bound = Some(bound);
        }
        back.most_in_front = 2 * self.front.len();
    }

    /// Brings more rows to the front, which at least doubles. False if they are all there.
    pub(crate) fn extend_front(&mut self) -> bool {
        let more = self.front.len() + self.reserve();
        let Some(back) = self.back.as_mut().filter(|back| back.rows.len() > 0) else { return false };
        let mut keys: Vec<&S> = back.rows.entries().map(|((key, _), _)| key).collect();
        back.bound = (more < keys.len()).then(|| (*keys.select_nth_unstable(more).1).clone());

        // From the last, because a removal moves the last entry.
        for entry in (0..back.rows.len()).rev() {
            let ((key, _), _) = back.rows.entry_mut(entry);
            if back.bound.as_ref().is_none_or(|bound| key <= bound) {
                let (row, copies) = back.rows.remove(entry);
                self.front.update(row, copies);
            }
        }
        back.most_in_front = 2 * self.front.len();
        true
    }

    fn reserve(&self) -> usize {
        self.len() / RESERVE_SHARE + LEAST_RESERVE
    }
}

impl<S: Hash + Eq + 'static, V: Hash + Eq + 'static> Back<S, V> {
    fn empty() -> Box<Self> {
        Box::new(Self { bound: None, rows: KeyMap::default(), most_in_front: 0 })
    }

    fn update(&mut self, row: (S, V), diff: Diff) -> isize {
        let before = self.rows.len();
        let entry = self.rows.find_or_insert(self.rows.hash(&row), row, || 0);
        self.rows[entry] = add_copies(self.rows[entry], diff);
        if self.rows[entry] == 0 {
            self.rows.remove(entry);
        }
        self.rows.len() as isize - before as isize
    }
}

/// The sort key of the row that comes `rows` after all those of the first `keys` sort keys.
fn key_after<S: Clone + Ord, V: Ord>(sorted: &SortedMap<(S, V), Diff>, keys: u64, rows: usize) -> Option<S> {
    let mut seen = 0;
    let mut previous = None;
    let mut later = sorted.iter().map(|((key, _), _)| key).skip_while(|&key| {
        seen += u64::from(previous.replace(key) != Some(key));
        seen <= keys
    });
    later.nth(rows).cloned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_front_is_the_start_of_the_sorted_rows_and_parts_no_ties() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut leaders = Leaders::default();
        let mut live: Vec<(u32, u32)> = Vec::new();
        let mut extensions = 0;
        for turn in 0..12_000 {
            if turn / 3_000 % 2 == 0 {
                let row = (rng.u32(..500), turn);
                live.insert(live.partition_point(|other| *other < row), row);
                assert_eq!(leaders.update(row, 1, 5), 1);
            } else {
                let position = if rng.bool() { 0 } else { rng.usize(..live.len()) };
                assert_eq!(leaders.update(live.remove(position), -1, 5), -1);
            }
            while leaders.front().len() < 5 && leaders.extend_front() {
                extensions += 1;
            }

            let front = leaders.front().len();
            assert!(leaders.front().iter().map(|(row, _)| row).eq(&live[..front]));
            assert!(front == live.len() || (front >= 5 && live[front - 1].0 < live[front].0));
            assert!(front < 500);
            assert_eq!(leaders.len(), live.len());
        }
        assert!((2..100).contains(&extensions));
    }
}
