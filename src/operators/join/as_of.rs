//! The join of each row with the newest that is not after it.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use super::{Joined, Side};
use crate::operators::state::{MOST_FROZEN_ROWS, SortedMap, Spill, SpillMap, heap_bytes};
use crate::operators::{Data, Emitter, Machine, Moment, Size, Update, Updates};
use crate::runtime::{Diff, Step};
use crate::spill::{Account, Pressure};

/// Rows by time, and then by value.
type Timeline<T, V> = SortedMap<T, SortedMap<V, Diff>>;

type Timelines<T, L, R> = (Timeline<T, L>, Timeline<T, R>);

/// Each left row with the newest right row at or before its time `T`, whatever the order of arrival.
/// Of right rows with the same time, the greatest counts.
pub(crate) struct AsOfJoin<K, T, L, R> {
    rows: SpillMap<K, Timelines<T, L, R>>,
    /// Only right rows before the left row's time count.
    strict: bool,
    keep_unmatched: bool,
    held: Size,
}

impl<K: Data, T: Data, L: Data, R: Data> AsOfJoin<K, T, L, R> {
    pub(crate) fn new(strict: bool, keep_unmatched: bool) -> Self {
        Self { rows: SpillMap::default(), strict, keep_unmatched, held: Size::default() }
    }

    /// Applies one key's updates of one step together. One at a time, a series of new right rows would revise all
    /// later left rows again and again.
    fn apply_key(&mut self, updates: &[Update<<Self as Machine>::Input>], output: &mut Emitter<(K, Joined<L, R>)>) {
        let ((key, _), step, _) = &updates[0];
        let hash = self.rows.hash(key);
        let entry = self.rows.find_or_insert(hash, key.clone(), Default::default);
        let account = self.rows.account().cloned();
        let (lefts, rights) = &mut self.rows[entry];
        let mut emit = |left: &L, right: Option<&R>, step: Step, diff: Diff| match right {
            Some(right) => output.emit((key.clone(), Joined::Pair(left.clone(), right.clone())), step, diff),
            None if self.keep_unmatched => output.emit((key.clone(), Joined::LeftAlone(left.clone())), step, diff),
            None => {}
        };
        let right_changes = || {
            updates.iter().filter_map(|((_, (time, side)), _, diff)| match side {
                Side::Right(right) => Some((time, right, *diff)),
                Side::Left(_) => None,
            })
        };

        // No right row lies within a span that the changes can reach, so its left rows all have one match.
        let spans = affected(rights, right_changes().map(|(time, ..)| time), self.strict);
        let match_of = |(from, _): &(Bound<T>, Bound<T>)| match from {
            Included(time) | Excluded(time) => newest(rights, time, false).cloned(),
            Unbounded => None,
        };
        let old_matches: Vec<Option<R>> = spans.iter().map(match_of).collect();

        // Makes those changes, and revises the left rows whose match is now another.
        for (time, right, diff) in right_changes() {
            update(rights, time, right, diff, &mut self.held);
            relieve(rights, account.as_ref(), &mut self.held);
        }
        for (span, old) in spans.into_iter().zip(old_matches) {
            lefts.scan(span, |time, rows| {
                let new = newest(rights, time, self.strict);
                if new != old.as_ref() {
                    for (left, &copies) in rows.iter() {
                        emit(left, new, *step, copies);
                        emit(left, old.as_ref(), *step, -copies);
                    }
                }
            });
        }

        // The left changes meet the right rows as they are at the end of the step.
        for ((_, (time, side)), _, diff) in updates {
            if let Side::Left(left) = side {
                emit(left, newest(rights, time, self.strict), *step, *diff);
                update(lefts, time, left, *diff, &mut self.held);
                if relieve(lefts, account.as_ref(), &mut self.held) {
                    account.iter().for_each(|account| Spill::spill(rights, account, &mut self.held));
                }
            }
        }
        if lefts.is_empty() && rights.is_empty() {
            self.held.bytes -= lefts.bytes() + rights.bytes();
            self.rows.remove(entry);
        }
    }
}

/// As [`SpillMap::relieve`], for one timeline.
#[inline]
fn relieve<T: Data, V: Data>(timeline: &mut Timeline<T, V>, account: Option<&Account>, held: &mut Size) -> bool {
    let overloaded = account.filter(|account| account.is_overloaded());
    overloaded.inspect(|account| Spill::spill(timeline, account, held)).is_some()
}

impl<T: Data, V: Data> Spill for Timeline<T, V> {
    fn size(&self) -> Size {
        let mut size = Size { rows: 0, bytes: self.bytes() };
        self.scan(.., |_, rows| size += size_of_rows(rows));
        size
    }

    fn is_large(&self) -> bool {
        self.len() > MOST_FROZEN_ROWS
    }

    fn spill(&mut self, account: &Account, _: &mut Size) {
        self.spill(account, |_, rows| size_of_rows(rows).bytes);
    }
}

/// It goes by their number, since rows that have been on disk come back with another capacity.
fn size_of_rows<V: Data>(rows: &SortedMap<V, Diff>) -> Size {
    rows.iter().map(|(row, _)| size_of_row(row)).sum()
}

fn size_of_row<V: Data>(row: &V) -> Size {
    Size { rows: 1, bytes: size_of::<(V, Diff)>() + heap_bytes(row) }
}

fn newest<'a, T: Data, R: Data>(rights: &'a Timeline<T, R>, time: &T, strict: bool) -> Option<&'a R> {
    let until = if strict { Excluded(time) } else { Included(time) };
    let (_, rows) = rights.range((Unbounded, until)).next_back()?;
    rows.iter().next_back().map(|(row, _)| row)
}

/// The times of the left rows that changes at the rising `times` can affect, as spans that do not overlap.
fn affected<'a, T: Data, R: Data>(
    rights: &Timeline<T, R>,
    times: impl Iterator<Item = &'a T>,
    strict: bool,
) -> Vec<(Bound<T>, Bound<T>)> {
    // Each span runs from a change to the next right row, if there is one.
    let mut spans: Vec<(&T, Option<&T>)> = Vec::new();
    for time in times {
        let is_covered = spans.last().is_some_and(|(_, until)| until.is_none_or(|until| time < until));
        if !is_covered {
            let until = rights.range((Excluded(time), Unbounded)).next().map(|(next, _)| next);
            spans.push((time, until));
        }
    }
    let bounds = |(from, until): (&T, Option<&T>)| {
        if strict {
            (Excluded(from.clone()), until.cloned().map_or(Unbounded, Included))
        } else {
            (Included(from.clone()), until.cloned().map_or(Unbounded, Excluded))
        }
    };
    spans.into_iter().map(bounds).collect()
}

/// Adds or removes copies of a row, and keeps `size` current.
fn update<T: Data, V: Data>(timeline: &mut Timeline<T, V>, time: &T, value: &V, diff: Diff, size: &mut Size) {
    size.bytes -= timeline.bytes();
    let rows = timeline.get_or_insert(time.clone(), SortedMap::default);
    match rows.update(value.clone(), diff) {
        1 => *size += size_of_row(value),
        -1 => *size -= size_of_row(value),
        _ => {}
    }
    if rows.is_empty() {
        timeline.remove(time);
    }
    size.bytes += timeline.bytes();
}

impl<K: Data, T: Data, L: Data, R: Data> Machine for AsOfJoin<K, T, L, R> {
    type Input = (K, (T, Side<L, R>));
    type Output = (K, Joined<L, R>);

    fn apply(&mut self, _: Moment<'_>, updates: &mut Updates<Self::Input>, output: &mut Emitter<Self::Output>) {
        if self.rows.has_spilled() {
            self.rows.thaw(updates.as_slice().iter().map(|((key, _), ..)| key), &mut self.held);
        }
        let mut updates: Vec<_> = std::mem::take(updates).collect();
        updates.sort_by(|((a_key, (a_time, _)), a_step, _), ((b_key, (b_time, _)), b_step, _)| {
            (a_step, a_key, a_time).cmp(&(b_step, b_key, b_time))
        });
        for of_step_and_key in updates.chunk_by(|a, b| a.1 == b.1 && a.0.0 == b.0.0) {
            self.apply_key(of_step_and_key, output);
        }
    }

    fn size(&self) -> Size {
        [self.held, self.rows.size()].into_iter().sum()
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        self.rows.spill(pressure, &mut self.held);
    }
}
