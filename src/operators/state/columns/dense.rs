//! The numbers of integer keys that lie close together.

use super::PAGE;
use super::numbers::{NONE, Numbers};
use super::row_store::RowStore;
use crate::operators::state::ROWS_AHEAD;
use crate::spill::{Account, Pressure};
use crate::value::{Batch, Values};

/// With more places than this for each key, a hash table is smaller.
const MOST_PLACES_PER_KEY: u64 = 5;

/// A place for each integer in a range, so a key is found with no hash and no comparison.
pub(super) struct Dense {
    least: i64,
    numbers: Numbers,
}

impl Dense {
    /// `None` unless the keys are such integers.
    pub(super) fn of(keys: &RowStore, account: &Account) -> Option<Self> {
        let mut least = i64::MAX;
        let mut most = i64::MIN;
        for page in keys.pages() {
            let values = integers_without_nulls(&page)?;
            least = values.iter().copied().fold(least, i64::min);
            most = values.iter().copied().fold(most, i64::max);
        }

        let mut dense = Self { least, numbers: Numbers::default() };
        if !dense.reach(most, keys.len(), account) {
            return None;
        }
        for (page, first) in keys.pages().zip((0..).step_by(PAGE)) {
            for (&key, number) in integers(&page)?.iter().zip(first..) {
                dense.numbers.set(dense.place(key), number);
            }
            dense.numbers.make_room(0, account);
        }
        Some(dense)
    }

    pub(super) fn bytes(&self) -> usize {
        self.numbers.bytes()
    }

    pub(super) fn spill(&mut self, pressure: Pressure<'_>) {
        self.numbers.spill(pressure);
    }

    /// Each row's number, and the rows that gave keys the numbers from `count` on. `None` if one would not fit.
    pub(super) fn number(
        &mut self,
        keys: &Batch,
        adds: impl Fn(usize) -> bool,
        count: usize,
        account: &Account,
    ) -> Option<(Vec<u32>, Vec<u32>)> {
        let values = integers(keys)?;
        let nulls = keys.column(0).nulls();
        let is_null = |row: usize| nulls.get(row) == Some(&true);
        let mut most = self.least;
        let mut fits = true;
        for (row, &key) in values.iter().enumerate() {
            most = most.max(if adds(row) { key } else { most });
            fits &= !adds(row) | ((key >= self.least) & !is_null(row));
        }
        if !fits || !self.reach(most, count + values.len(), account) {
            return None;
        }
        let least = self.least;
        self.numbers.prefetch(values.iter().filter_map(|key| u32::try_from(key.checked_sub(least)?).ok()));

        let mut numbers = vec![NONE; values.len()];
        let mut added = vec![0; values.len() + 1];
        let mut new = 0;
        for (row, (&key, number)) in values.iter().zip(&mut numbers).enumerate() {
            if let Some(&ahead) = values.get(row + ROWS_AHEAD) {
                self.numbers.fetch(self.place(ahead));
            }
            let place = self.place(key);
            if place < self.numbers.len() && !is_null(row) {
                // Without a branch, since which rows add a key may be hard to predict.
                let next = if adds(row) { (count + new) as u32 } else { NONE };
                let held = self.numbers.update(place, |held| if held == NONE { next } else { held });
                let is_new = (held == NONE) & adds(row);
                *number = if is_new { next } else { held };
                added[new] = row as u32;
                new += usize::from(is_new);
            }
        }
        self.numbers.forget_fetched();
        added.truncate(new);
        Some((numbers, added))
    }

    /// Past the end for a key that is below the range.
    #[inline(always)]
    fn place(&self, key: i64) -> usize {
        if key < self.least { usize::MAX } else { key.abs_diff(self.least) as usize }
    }

    /// Makes room up to a key, unless that is too much for so many keys.
    fn reach(&mut self, most: i64, keys: usize, account: &Account) -> bool {
        let last = self.place(most);
        let most_places = (MOST_PLACES_PER_KEY * keys as u64).min(NONE.into());
        let fits = last < self.numbers.len() || (last as u64) < most_places;
        if fits {
            self.numbers.fill_far_to(last + 1, account);
        }
        fits
    }
}

pub(super) fn integers(keys: &Batch) -> Option<&[i64]> {
    let [column] = keys.columns() else { return None };
    if let Values::Int(values) = column.values() { Some(values) } else { None }
}

pub(super) fn integers_without_nulls(keys: &Batch) -> Option<&[i64]> {
    let values = integers(keys)?;
    if keys.column(0).nulls().contains(&true) { None } else { Some(values) }
}
