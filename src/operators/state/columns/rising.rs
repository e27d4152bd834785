//! The numbers of integer keys that have each been greater than the last, such as generated ids.

use std::hint::select_unpredictable;

use super::dense::{integers, integers_without_nulls};
use super::numbers::NONE;
use super::row_store::RowStore;
use super::words::Words;
use crate::operators::state::ROWS_AHEAD;
use crate::spill::{Account, Pressure};
use crate::value::Batch;

const GROUP: u64 = u32::BITS as u64;

/// With more places than this for each key, a hash table is smaller.
const MOST_PLACES_PER_KEY: u64 = GROUP;

/// A bit for each integer in a range. A key's number is how many bits are set before its own.
pub(super) struct Rising {
    least: i64,
    /// For each full group of places: their bits in the low half, and the keys before them in the high one.
    groups: Words,
    /// The same for the group of the greatest key.
    last_group: u64,
    /// One past the place of that key.
    end: u64,
    len: u32,
}

impl Rising {
    /// `None` unless the keys are such integers.
    pub(super) fn of(keys: &RowStore, account: &Account) -> Option<Self> {
        let mut rising: Option<Self> = None;
        for page in keys.pages() {
            let values = integers_without_nulls(&page)?;
            let rising = rising.get_or_insert_with(|| Self::starting_at(values[0]));
            for &key in values {
                rising.push(rising.place(key), keys.len())?;
            }
            rising.groups.make_room(0, account);
        }
        rising
    }

    fn starting_at(least: i64) -> Self {
        Self { least, groups: Words::default(), last_group: 0, end: 0, len: 0 }
    }

    pub(super) fn bytes(&self) -> usize {
        self.groups.bytes()
    }

    pub(super) fn spill(&mut self, pressure: Pressure<'_>) {
        self.groups.spill(pressure);
    }

    /// Each row's number, and the rows that gave keys new ones. After `None`, for a key that does not fit, it is void.
    pub(super) fn number(&mut self, keys: &Batch, adds: impl Fn(usize) -> bool) -> Option<(Vec<u32>, Vec<u32>)> {
        let values = integers(keys)?;
        let nulls = keys.column(0).nulls();
        let mut places: Vec<u64> = values.iter().map(|&key| self.place(key)).collect();
        places.iter_mut().zip(nulls).filter(|(_, is_null)| **is_null).for_each(|(place, _)| *place = u64::MAX);

        // Without a branch, since which rows add a key may be hard to predict.
        let mut added = vec![0; places.len() + 1];
        let mut count = 0;
        let mut end = self.end;
        for (row, place) in places.iter_mut().enumerate() {
            let is_new = adds(row) & (*place >= end);
            added[count] = row as u32;
            count += usize::from(is_new);
            end = select_unpredictable(is_new, place.saturating_add(1), end);
            // A row does not see a key that a later one adds.
            *place = select_unpredictable(*place < end, *place, u64::MAX);
        }
        added.truncate(count);
        let most_keys = self.len as usize + places.len();
        added.iter().try_for_each(|&row| self.push(places[row as usize], most_keys))?;

        self.groups.prefetch(places.iter().filter_map(|place| u32::try_from(place / GROUP).ok()));
        let number_of = |(row, &place): (usize, &u64)| {
            if let Some(ahead) = places.get(row + 2 * ROWS_AHEAD) {
                self.groups.fetch((ahead / GROUP) as usize);
            }
            self.find(place)
        };
        let numbers: Vec<u32> = places.iter().enumerate().map(number_of).collect();
        self.groups.forget_fetched();
        let is_left_out = (0..).zip(&numbers).fold(false, |any, (row, &number)| any | (adds(row) & (number == NONE)));
        (!is_left_out).then_some((numbers, added))
    }

    /// Past any end for a key that is below the range.
    #[inline(always)]
    fn place(&self, key: i64) -> u64 {
        if key < self.least { u64::MAX } else { key.abs_diff(self.least) }
    }

    #[inline(always)]
    fn find(&self, place: u64) -> u32 {
        if place >= self.end {
            return NONE;
        }
        let index = (place / GROUP) as usize;
        let group = if index < self.groups.len() { self.groups.get(index) as u64 } else { self.last_group };
        let bit = 1 << (place % GROUP);
        if group & bit == 0 { NONE } else { (group >> GROUP) as u32 + (group & (bit - 1)).count_ones() }
    }

    /// `None` if the key is not the greatest, or is too far on for so many keys.
    #[inline(always)]
    fn push(&mut self, place: u64, most_keys: usize) -> Option<()> {
        if place < self.end || place / MOST_PLACES_PER_KEY > most_keys as u64 {
            return None;
        }
        let index = (place / GROUP) as usize;
        if index > self.groups.len() {
            self.groups.extend(&[self.last_group as i64]);
            self.groups.fill_to(index, 0);
            self.last_group = u64::from(self.len) << GROUP;
        }
        self.last_group |= 1 << (place % GROUP);
        self.end = place + 1;
        self.len += 1;
        Some(())
    }
}
