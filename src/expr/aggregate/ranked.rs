//! A multiset of packed values that gives the one of a rank, and is quick when that is near the last.

use std::mem::take;
use std::ops::Bound::{Excluded, Included, Unbounded};

use super::fold::save_one;
use super::sorted::Sorted;
use crate::operators::state::Runs;
use crate::operators::{Size, consolidate, summed};
use crate::runtime::Diff;
use crate::spill::Account;
use crate::value::{Row, RowWriter};

/// How many ranks are read back on each side of one that is asked for.
const REACH: Diff = 256;

#[derive(Default)]
pub(super) struct Ranked {
    /// All the values, or once they have spilled, a copy of those in a band of them.
    near: Sorted,
    /// The last result.
    cursor: Mark,
    spilled: Option<Box<Spilled>>,
}

/// A value, which need not be live, and the copies of those that are less.
#[derive(Clone, Default)]
struct Mark {
    value: Row,
    below: Diff,
}

/// All the values. A change reads nothing.
struct Spilled {
    runs: Runs<Row>,
    recent: Vec<(Row, Diff)>,
    recent_bytes: usize,
    copies: Diff,
    /// The first value of the band, and its last unless it is empty.
    first: Mark,
    last: Option<Row>,
    account: Account,
}

impl Ranked {
    pub(super) fn copies(&self) -> Diff {
        self.spilled.as_ref().map_or(self.near.copies(), |spilled| spilled.copies)
    }

    pub(super) fn update(&mut self, value: Row, diff: Diff) {
        self.cursor.note(&value, diff);
        if let Some(spilled) = &mut self.spilled {
            spilled.update(value.clone(), diff);
            if value < spilled.first.value || Some(&value) > spilled.last.as_ref() {
                return;
            }
        }
        self.near.update(value, diff);
    }

    /// The value with this many before it. No count may be negative, as holds between steps.
    pub(super) fn at(&mut self, rank: Diff) -> Option<&Row> {
        self.seek(rank)?;
        Some(&self.cursor.value)
    }

    /// The same, with the value of the next rank if there is one.
    pub(super) fn at_and_after(&mut self, rank: Diff) -> Option<(&Row, Option<&Row>)> {
        self.seek(rank)?;
        let mut values = self.near.range((Included(&self.cursor.value), Unbounded));
        let (value, copies) = values.next()?;
        let next =
            if rank + 1 < self.cursor.below + copies { Some(value) } else { values.next().map(|(next, _)| next) };
        Some((value, next))
    }

    fn seek(&mut self, rank: Diff) -> Option<()> {
        if let Some(spilled) = &mut self.spilled {
            let band = spilled.first.below..spilled.first.below + self.near.copies();
            if !band.contains(&rank) || !band.contains(&(rank + 1).min(spilled.copies - 1)) {
                self.near = spilled.read_around(rank)?;
                self.cursor = spilled.first.clone();
            }
        }
        let Mark { value, below } = &self.cursor;
        let (value, below) = if rank < *below {
            find_backwards(self.near.range((Unbounded, Excluded(value))).rev(), *below, rank)?
        } else {
            find_forwards(self.near.range((Included(value), Unbounded)), *below, rank)?
        };
        self.cursor = Mark { value: value.clone(), below };
        Some(())
    }

    pub(super) fn save(&self, writer: &mut RowWriter) {
        let Some(spilled) = &self.spilled else { return self.near.save(writer) };
        let mut recent = spilled.recent.clone();
        consolidate(&mut recent);
        summed(spilled.runs.entries(), recent.into_iter()).for_each(|(value, copies)| save_one(&value, copies, writer));
        writer.null();
    }

    pub(super) fn size(&self) -> Size {
        let near = self.near.size();
        let Some(spilled) = &self.spilled else { return near };
        let recent_bytes = spilled.recent.capacity() * size_of::<(Row, Diff)>() + spilled.recent_bytes;
        Size {
            rows: spilled.runs.len() + spilled.recent.len(),
            bytes: near.bytes + spilled.runs.bytes() + recent_bytes,
        }
    }

    pub(super) fn spill(&mut self, account: &Account) {
        let near = take(&mut self.near);
        let spilled = self.spilled.get_or_insert_with(|| Spilled::of(&near, self.cursor.clone(), account));
        spilled.write_recent();
        spilled.last = None;
    }
}

impl Mark {
    fn note(&mut self, value: &Row, diff: Diff) {
        if *value < self.value {
            self.below += diff;
        }
    }
}

impl Spilled {
    fn of(values: &Sorted, first: Mark, account: &Account) -> Box<Self> {
        let mut runs = Runs::default();
        runs.add(values.iter().map(|(value, copies)| (value.clone(), copies)), account);
        let copies = values.copies();
        Box::new(Self {
            runs,
            recent: Vec::new(),
            recent_bytes: 0,
            copies,
            first,
            last: None,
            account: account.clone(),
        })
    }

    fn update(&mut self, value: Row, diff: Diff) {
        self.first.note(&value, diff);
        self.copies += diff;
        self.recent_bytes += value.heap_bytes();
        self.recent.push((value, diff));
    }

    fn write_recent(&mut self) {
        consolidate(&mut self.recent);
        self.runs.add(take(&mut self.recent).into_iter(), &self.account);
        self.recent_bytes = 0;
    }

    /// Moves the band to a rank, and gives its values. `None` if no value has that rank.
    fn read_around(&mut self, rank: Diff) -> Option<Sorted> {
        if !(0..self.copies).contains(&rank) {
            return None;
        }
        self.write_recent();
        let least = (rank - REACH).max(0);
        let Mark { value, below } = &self.first;
        let (value, below) = if least < *below {
            find_backwards(self.runs.between(&Row::EMPTY, Some(value), true), *below, least)?
        } else {
            find_forwards(self.runs.between(value, None, false), *below, least)?
        };

        let mut band = Sorted::default();
        for (value, copies) in self.runs.between(&value, None, false) {
            band.update(value, copies);
            if below + band.copies() > rank + REACH {
                break;
            }
        }
        self.first = Mark { value, below };
        self.last = band.iter().next_back().map(|(last, _)| last.clone());
        Some(band)
    }
}

/// The value of a rank and the copies below it, among falling values of which there are `below` copies in all.
fn find_backwards<V>(mut values: impl Iterator<Item = (V, Diff)>, mut below: Diff, rank: Diff) -> Option<(V, Diff)> {
    values.find_map(|(value, copies)| {
        below -= copies;
        (below <= rank).then_some((value, below))
    })
}

/// The same among rising values that have `below` copies before them.
fn find_forwards<V>(mut values: impl Iterator<Item = (V, Diff)>, mut below: Diff, rank: Diff) -> Option<(V, Diff)> {
    values.find_map(|(value, copies)| {
        below += copies;
        (below > rank).then_some((value, below - copies))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeds::for_seeds;
    use crate::value::Value;

    fn row(value: i64) -> Row {
        Row::from_values([&Value::Int(value)])
    }

    #[test]
    fn agrees_with_a_sorted_vector_through_values_that_have_spilled() {
        for_seeds(4, |rng| {
            let account = Account::cramped();
            let spread = rng.choice([5, 500, 1 << 40]).unwrap();
            let mut ranked = Ranked::default();
            let mut live: Vec<Row> = Vec::new();
            for turn in 0..12_000 {
                if turn / 3000 % 2 == 0 {
                    let value = row(rng.i64(0..spread) + if rng.bool() { turn } else { 0 });
                    live.insert(live.partition_point(|other| *other < value), value.clone());
                    ranked.update(value, 1);
                } else {
                    ranked.update(live.remove(rng.usize(..live.len())), -1);
                }
                if rng.u32(..400) == 0 {
                    ranked.spill(&account);
                }
                let rank = if rng.u32(..300) == 0 { rng.usize(..=live.len()) } else { live.len() / 2 };
                assert_eq!(ranked.at_and_after(rank as Diff), live.get(rank).map(|value| (value, live.get(rank + 1))));
            }
        });
    }

    #[test]
    fn changes_that_leave_the_rank_near_read_nothing() {
        let account = Account::cramped();
        let mut ranked = Ranked::default();
        (0..100_000).for_each(|value| ranked.update(row(value), 1));
        ranked.spill(&account);
        assert_eq!(ranked.at(50_000), Some(&row(50_000)));

        let reads = account.traffic().reads;
        for distance in (1000..50_000).step_by(10) {
            ranked.update(row(50_000 - distance), -1);
            ranked.update(row(50_000 + distance), -1);
            assert_eq!(ranked.at(ranked.copies() / 2), Some(&row(50_000)));
        }
        assert_eq!(account.traffic().reads, reads);
    }
}
