//! What a join keeps of one side, and that side's rows of a round.

use std::any::Any;

use super::ordered::Ordered;
use super::results::Source;
use crate::operators::join::Wanted;
use crate::operators::state::{Address, Bitmap, Chains, KeyNumber, KeySet, NONE, ROWS_AHEAD, Words};
use crate::operators::{Ended, Moment, Size, add_copies};
use crate::plan::physical::Join;
use crate::render::chunk::{CHUNK_ROWS, Chunk};
use crate::render::exchange::Arrived;
use crate::render::join_side::{Hand, matchless, strict_keys};
use crate::runtime::{Diff, Step};
use crate::spill::{Account, Pressure};
use crate::value::{Batch, DataType};

pub(super) struct Side {
    pub(super) hand: Hand,
    /// They are kept to meet the other side's later changes, if those can revise anything that they gave.
    pub(super) rows: Option<Chains>,
    /// Each key's copies, if they decide whether the other side's rows stand alone.
    pub(super) totals: Option<Words>,
    pub(super) ordered: Option<Ordered>,
    pub(super) arrived: Arrived,
    /// Set once no row need be kept.
    is_fleeting: Ended,
    key_width: usize,
    /// The keys in which NULL matches nothing.
    strict_keys: Vec<usize>,
    /// How many totals are not zero.
    totalled: usize,
    /// The weight of the keys that may have lost their last rows.
    key_waste: usize,
    pub(super) account: Account,
}

/// A side's rows of one round, in order of steps.
pub(super) struct Arrivals {
    /// Their keys, steps and diffs.
    pub(super) rows: Chunk,
    pub(super) values: Batch,
    /// True for each that can match nothing, or empty if none is so.
    pub(super) matchless: Vec<bool>,
    /// `NONE` for such a row too, and for a key that is not kept.
    pub(super) numbers: Vec<KeyNumber>,
    /// The address of the first, in the side's store if it has one and else in `values`.
    pub(super) first: Address,
    /// How many have been taken.
    pub(super) taken: usize,
}

impl Arrivals {
    #[inline(always)]
    pub(super) fn next_step(&self) -> Option<Step> {
        self.rows.steps.get(self.taken).copied()
    }

    /// The key of a row soon after the next, or `NONE`.
    #[inline(always)]
    pub(super) fn key_ahead(&self) -> KeyNumber {
        self.numbers.get(self.taken + ROWS_AHEAD).copied().unwrap_or(NONE)
    }

    /// The keys of the next rows.
    pub(super) fn next_keys(&self, most: usize) -> &[KeyNumber] {
        &self.numbers[self.taken..self.numbers.len().min(self.taken + most)]
    }

    /// Makes `NONE` of what was found for each row that can match nothing.
    pub(super) fn forget_matchless(&self, found: &mut [u32]) {
        for (found, &is_matchless) in found.iter_mut().zip(&self.matchless) {
            *found = if is_matchless { NONE } else { *found };
        }
    }
}

impl Side {
    pub(super) fn new(
        hand: Hand,
        join: &Join,
        types: &[DataType],
        wanted: Wanted,
        is_fleeting: Ended,
        account: &Account,
    ) -> Self {
        let stands_alone = |hand| match hand {
            Hand::Left => wanted.left_alone || wanted.left_matched,
            Hand::Right => wanted.right_alone,
        };
        Self {
            hand,
            rows: (wanted.pairs || stands_alone(hand)).then(|| Chains::new(types, account)),
            totals: stands_alone(hand.other()).then(Words::default),
            ordered: (!join.bounds.is_empty()).then(|| Ordered::new(hand, join, account)),
            arrived: Arrived::default(),
            is_fleeting,
            key_width: join.keys.len(),
            strict_keys: strict_keys(&join.keys),
            totalled: 0,
            key_waste: 0,
            account: account.clone(),
        }
    }

    /// Lets go of the rows, if they need no longer be kept.
    pub(super) fn begin_round(&mut self) {
        if self.is_fleeting.get() {
            self.rows = None;
            self.forget_order();
        }
    }

    /// Takes the round's rows, numbers their keys, and stores them if it keeps rows. They are not linked yet.
    pub(super) fn admit(&mut self, moment: Moment<'_>, keys: &mut KeySet, adds_keys: bool) -> Option<Arrivals> {
        let all = self.arrived.take(moment, part_of(self.hand as usize))?;
        let rows = all.with(all.batch.select(0..self.key_width));
        let values = all.batch.select(self.key_width..all.batch.columns().len());
        let matchless = matchless(self.strict_keys.iter().map(|&key| rows.batch.column(key)));

        let mut numbers = if adds_keys && (self.rows.is_some() || self.totals.is_some()) {
            keys.number(&rows.batch, |row| matchless.get(row) != Some(&true))
        } else {
            keys.find(&rows.batch)
        };
        let first = self.rows.as_mut().map_or(0, |kept| kept.append(&values, &rows.diffs));
        let arrivals = Arrivals { rows, values, matchless, numbers: Vec::new(), first, taken: 0 };
        arrivals.forget_matchless(&mut numbers);

        let retracted = numbers.iter().zip(arrivals.rows.diffs.iter()).filter(|&(&key, &diff)| diff < 0 && key != NONE);
        self.key_waste += retracted.map(|(&key, _)| keys.keys().weight_of(key)).sum::<usize>();
        Some(Arrivals { numbers, ..arrivals })
    }

    /// For a set that now has this many keys.
    pub(super) fn admit_keys(&mut self, count: usize) {
        if let Some(rows) = &mut self.rows {
            rows.admit_keys(count);
        }
        if let Some(totals) = &mut self.totals {
            totals.fill_to(count, 0);
        }
    }

    #[inline(always)]
    pub(super) fn fetch(&self, key: KeyNumber) {
        if let Some(rows) = &self.rows {
            rows.fetch(key);
        }
        if let Some(totals) = &self.totals {
            totals.fetch(key as usize);
        }
    }

    /// Of how many keys it can read the rows ahead.
    pub(super) fn keys_to_prefetch(&self) -> usize {
        self.rows.as_ref().map_or(u32::MAX as usize, Chains::keys_to_prefetch)
    }

    /// Reads what it has on disk of the keys that it is about to be `given` rows of, and of those that are `sought` in it.
    pub(super) fn prefetch(&mut self, given: &[KeyNumber], sought: &[KeyNumber]) {
        if let Some(rows) = &mut self.rows {
            rows.forget_fetched();
            rows.prefetch_heads(given);
            match &self.ordered {
                Some(ordered) => rows.prefetch_rows(&ordered.lacking(sought)),
                None => rows.prefetch_rows(sought),
            }
        }
        if let Some(totals) = &mut self.totals {
            totals.forget_fetched();
            totals.prefetch(given.iter().chain(sought).copied());
        }
    }

    /// Adds to a key's total. If it has gained its first row or lost its last, gives whether it has any now.
    #[inline(always)]
    pub(super) fn add_to_total(&mut self, key: KeyNumber, diff: Diff) -> Option<bool> {
        let totals = self.totals.as_mut()?;
        let before = totals.get(key as usize);
        let after = add_copies(before, diff);
        totals.set(key as usize, after);
        self.totalled = self.totalled + usize::from(after != 0) - usize::from(before != 0);
        ((before > 0) != (after > 0)).then_some(after > 0)
    }

    /// Where the values of its rows are, in a round with these arrivals.
    pub(super) fn source<'a>(&'a self, arrivals: Option<&'a Arrivals>, nothing: &'a Batch) -> Source<'a> {
        match &self.rows {
            Some(kept) => Source::Store(kept.rows()),
            None => Source::Batch(arrivals.map_or(nothing, |arrivals| &arrivals.values)),
        }
    }

    fn size(&self) -> Size {
        let mut size = self.rows.as_ref().map_or(Size { rows: self.totalled, bytes: 0 }, Chains::size);
        size.bytes += self.totals.as_ref().map_or(0, Words::bytes) + self.ordered.as_ref().map_or(0, Ordered::bytes);
        size
    }

    pub(super) fn forget_totals(&mut self) {
        self.totals = None;
        self.totalled = 0;
    }

    fn forget_order(&mut self) {
        if let Some(ordered) = &mut self.ordered {
            ordered.clear();
        }
    }

    fn total(&self, key: KeyNumber) -> Diff {
        self.totals.as_ref().map_or(0, |totals| totals.get(key as usize))
    }

    fn holds(&self, key: KeyNumber) -> bool {
        self.total(key) != 0 || self.rows.as_ref().is_some_and(|rows| !rows.is_empty(key))
    }

    fn retain_keys(&mut self, keys: &Bitmap) {
        if let Some(rows) = &mut self.rows {
            rows.retain_keys(keys);
        }
        if let Some(totals) = &mut self.totals {
            totals.retain(keys, &self.account, |total| total);
        }
        self.key_waste = 0;
    }
}

/// Within a step, the right side goes first.
pub(super) fn part_of(input: usize) -> u64 {
    u64::from(input == Hand::Left as usize)
}

pub(super) fn spill(keys: &mut KeySet, sides: &mut [Side], pressure: Pressure<'_>) {
    keys.spill(pressure);
    for side in sides {
        side.rows.iter_mut().for_each(|rows| rows.spill(pressure));
        side.totals.iter_mut().for_each(|totals| totals.spill(pressure));
        side.ordered.iter_mut().for_each(|ordered| ordered.spill(pressure));
    }
}

/// Frees what is of no more use, once that is most of it. Numbers and addresses then change.
pub(super) fn compact(keys: &mut KeySet, sides: &mut [Side]) {
    let kept = || sides.iter().filter_map(|side| side.rows.as_ref());
    let waste = kept().map(Chains::waste).chain(sides.iter().map(|side| side.key_waste)).sum::<usize>();
    let weight = keys.keys().weight() + kept().map(|kept| kept.rows().weight()).sum::<usize>();
    let holds_only_keys = keys.len() > 0 && sides.iter().all(|side| side.rows.is_none() && side.totalled == 0);
    if 3 * waste <= 2 * weight && !holds_only_keys {
        return;
    }

    for side in sides.iter_mut() {
        side.rows.iter_mut().for_each(Chains::compact);
        side.forget_order();
    }
    let held = Bitmap::of(keys.len(), |key| sides.iter().any(|side| side.holds(key as KeyNumber)));
    keys.retain(&held);
    for side in sides {
        side.retain_keys(&held);
    }
}

pub(super) fn size(keys: &KeySet, sides: &[Side]) -> Size {
    sides.iter().map(Side::size).chain([Size { rows: 0, bytes: keys.bytes() }]).sum()
}

pub(super) fn visit_groups(keys: &KeySet, sides: &[Side], visit: &mut dyn FnMut(&dyn Any, usize)) {
    let count = |side: &Side, key| side.rows.as_ref().map_or(side.total(key).max(0) as usize, |rows| rows.count(key));
    for start in (0..keys.len()).step_by(CHUNK_ROWS) {
        let numbers: Vec<KeyNumber> = (start as KeyNumber..keys.len().min(start + CHUNK_ROWS) as KeyNumber).collect();
        for (key, &number) in keys.keys().gather(&numbers).pack().iter().zip(&numbers) {
            match sides.iter().map(|side| count(side, number)).sum() {
                0 => {}
                rows => visit(key, rows),
            }
        }
    }
}
