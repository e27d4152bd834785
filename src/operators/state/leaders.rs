//! The rows that a top-N chooses from.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{KeyMap, Runs, SortedMap, heap_bytes};
use crate::operators::{Data, add_copies, consolidate};
use crate::runtime::Diff;
use crate::spill::Account;

/// One in this many rows stays in order beyond those that are needed, to take their places.
const RESERVE_SHARE: usize = 32;

/// So many more stay, so that a small group is all in order.
const LEAST_RESERVE: usize = 64;

/// A multiset of rows with sort keys `S`, of which only the leading ones are in order.
///
/// Most changes are far from the top, and cost one lookup in a hash table. Rows with equal sort keys are never parted.
pub(crate) struct Leaders<S, V> {
    front: SortedMap<(S, V), Diff>,
    /// What the rows in front own.
    owned_bytes: usize,
    back: Option<Box<Back<S, V>>>,
}

struct Back<S, V> {
    /// The rows that sort after this are here. With none, no rows are.
    bound: Option<S>,
    /// Once some have spilled, these are the changes since.
    rows: KeyMap<(S, V), Diff>,
    spilled: Option<(Runs<(S, V)>, Account)>,
    /// How long the front may get before it is cut again.
    most_in_front: usize,
}

impl<S, V> Default for Leaders<S, V> {
    fn default() -> Self {
        Self { front: SortedMap::default(), owned_bytes: 0, back: None }
    }
}

impl<S: Data, V: Data> Leaders<S, V> {
    /// The leading rows.
    pub(crate) fn front(&self) -> &SortedMap<(S, V), Diff> {
        &self.front
    }

    /// Takes out the last of the leading rows.
    pub(crate) fn pop_leader(&mut self) -> Option<((S, V), Diff)> {
        self.front.pop_last().inspect(|(row, _)| self.owned_bytes -= heap_bytes(row))
    }

    /// How many different rows there are. Once some have spilled, that is an estimate.
    pub(crate) fn len(&self) -> usize {
        let of_back = |back: &Back<S, V>| back.rows.len() + back.runs().map_or(0, Runs::len);
        self.front.len() + self.back.as_deref().map_or(0, of_back)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.front.is_empty() && self.back.as_deref().is_none_or(Back::is_empty)
    }

    pub(crate) fn bytes(&self) -> usize {
        let of_back = |back: &Back<S, V>| size_of_val(back) + back.rows.bytes() + back.runs().map_or(0, Runs::bytes);
        self.front.bytes() + self.owned_bytes + self.back.as_deref().map_or(0, of_back)
    }

    /// Visits updates that add up to the multiset, in no order.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(&(S, V), Diff)) {
        self.front.scan(.., |row, copies| visit(row, *copies));
        if let Some(back) = &self.back {
            back.rows.entries().for_each(|(row, copies)| visit(row, *copies));
            back.runs().into_iter().flat_map(Runs::entries).for_each(|(row, copies)| visit(&row, copies));
        }
    }

    /// Adds or removes copies of a row. The first `needed` sort keys are not moved out of the front.
    pub(crate) fn update(&mut self, row: (S, V), diff: Diff, needed: u64) {
        if let Some(back) = &mut self.back
            && back.bound.as_ref().is_some_and(|bound| row.0 > *bound)
        {
            return back.update(row, diff);
        }
        self.update_front(row, diff);
        if self.front.len() > self.back.as_ref().map_or(2 * LEAST_RESERVE, |back| back.most_in_front) {
            self.cut_front(needed);
        }
    }

    #[inline]
    fn update_front(&mut self, row: (S, V), diff: Diff) {
        let bytes = heap_bytes(&row) as isize;
        self.owned_bytes = self.owned_bytes.saturating_add_signed(self.front.update(row, diff) * bytes);
    }

    #[cold]
    fn cut_front(&mut self, needed: u64) {
        let reserve = self.reserve();
        let mut back = self.back.take().unwrap_or_else(Back::empty);
        if let Some(bound) = key_after(&self.front, needed, reserve) {
            while self.front.iter().next_back().is_some_and(|((key, _), _)| *key > bound)
                && let Some((row, copies)) = self.pop_leader()
            {
                back.update(row, copies);
            }
            back.bound = Some(bound);
        }
        back.most_in_front = 2 * self.front.len();
        self.back = Some(back);
    }

    /// Brings more rows to the front, which at least doubles. False if they are all there.
    pub(crate) fn extend_front(&mut self) -> bool {
        let more = self.front.len() + self.reserve();
        let Some(mut back) = self.back.take_if(|back| !back.is_empty()) else { return false };
        if back.spilled.is_some() {
            self.read_back(&mut back, more);
        } else {
            self.move_forward(&mut back, more);
        }
        back.most_in_front = 2 * self.front.len();
        self.back = Some(back);
        true
    }

    fn move_forward(&mut self, back: &mut Back<S, V>, more: usize) {
        let mut keys: Vec<&S> = back.rows.entries().map(|((key, _), _)| key).collect();
        back.bound = (more < keys.len()).then(|| (*keys.select_nth_unstable(more).1).clone());

        // From the last, because a removal moves the last entry.
        for entry in (0..back.rows.len()).rev() {
            let ((key, _), _) = back.rows.entry_mut(entry);
            if back.bound.as_ref().is_none_or(|bound| key <= bound) {
                let (row, copies) = back.rows.remove(entry);
                self.update_front(row, copies);
            }
        }
    }

    /// Those that have spilled are in order, so few need to be kept ready.
    fn reserve(&self) -> usize {
        let unordered = self.front.len() + self.back.as_ref().map_or(0, |back| back.rows.len());
        unordered / RESERVE_SHARE + LEAST_RESERVE
    }

    pub(crate) fn spill(&mut self, account: &Account) {
        self.front.spill(account, |row, _| heap_bytes(row));
        if let Some(back) = &mut self.back {
            back.spill(account);
        }
    }

    fn read_back(&mut self, back: &mut Back<S, V>, more: usize) {
        let Some(account) = back.spilled.as_ref().map(|(_, account)| account.clone()) else { return };
        back.spill(&account);
        let Some((mut runs, _)) = back.spilled.take() else { return };

        back.bound = runs.entries().nth(more).map(|((key, _), _)| key);
        let is_taken = |(key, _): &(S, V)| back.bound.as_ref().is_none_or(|bound| key <= bound);
        let mut counted = self.bytes();
        for (row, copies) in runs.entries().take_while(|(row, _)| is_taken(row)) {
            self.update_front(row, copies);
            // Any number of rows may share the last sort key.
            if account.lacks_room_for(self.bytes().saturating_sub(counted)) {
                self.spill(&account);
                counted = self.bytes();
            }
        }
        runs.remove_while(is_taken);
        back.spilled = (!runs.is_empty()).then_some((runs, account));
    }
}

impl<S: Data, V: Data> Back<S, V> {
    fn empty() -> Box<Self> {
        Box::new(Self { bound: None, rows: KeyMap::default(), spilled: None, most_in_front: 0 })
    }

    fn runs(&self) -> Option<&Runs<(S, V)>> {
        self.spilled.as_ref().map(|(runs, _)| runs)
    }

    fn is_empty(&self) -> bool {
        self.rows.len() == 0 && self.spilled.is_none()
    }

    fn update(&mut self, row: (S, V), diff: Diff) {
        let entry = self.rows.find_or_insert(self.rows.hash(&row), row, || 0);
        self.rows[entry] = add_copies(self.rows[entry], diff);
        if self.rows[entry] == 0 {
            self.rows.remove(entry);
        }
    }

    fn spill(&mut self, account: &Account) {
        if self.rows.len() > 0 {
            let (runs, _) = self.spilled.get_or_insert_with(|| (Runs::default(), account.clone()));
            let mut rows = Vec::with_capacity(self.rows.len());
            rows.extend(self.rows.drain());
            rows.sort_unstable();
            runs.add(rows.into_iter(), account);
        }
    }
}

/// They come back all in front.
impl<S: Data, V: Data> Serialize for Leaders<S, V> {
    fn serialize<T: Serializer>(&self, serializer: T) -> Result<T::Ok, T::Error> {
        let mut rows = Vec::new();
        self.for_each(|row, copies| rows.push((row.clone(), copies)));
        consolidate(&mut rows);
        rows.serialize(serializer)
    }
}

impl<'de, S: Data, V: Data> Deserialize<'de> for Leaders<S, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let front: SortedMap<(S, V), Diff> = Deserialize::deserialize(deserializer)?;
        Ok(Self { owned_bytes: front.iter().map(|(row, _)| heap_bytes(row)).sum(), front, back: None })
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
        let account = Account::cramped();
        for turn in 0..12_000 {
            if turn / 3_000 % 2 == 0 {
                let row = (rng.u32(..500), turn);
                live.insert(live.partition_point(|other| *other < row), row);
                leaders.update(row, 1, 5);
            } else {
                let position = if rng.bool() { 0 } else { rng.usize(..live.len()) };
                leaders.update(live.remove(position), -1, 5);
            }
            while leaders.front().len() < 5 && leaders.extend_front() {
                extensions += 1;
            }

            let front = leaders.front().len();
            assert!(leaders.front().iter().map(|(row, _)| row).eq(&live[..front]));
            assert!(front == live.len() || (front >= 5 && live[front - 1].0 < live[front].0));
            assert!(front < 500);
            if turn < 6_000 {
                assert_eq!(leaders.len(), live.len());
            } else if turn % 400 == 0 {
                leaders.spill(&account);
            }
        }
        assert!(leaders.is_empty() && (2..100).contains(&extensions));
    }
}
