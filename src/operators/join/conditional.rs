//! Outer, semi and anti joins on more than equal keys.

use std::any::Any;

use super::condition::{Condition, Outcomes};
use super::sides::Sides;
use super::{Joined, Side, Wanted, pair_copies};
use crate::operators::{Data, Emitter, Machine, Moment, Size, Updates, add_copies};
use crate::runtime::Diff;

/// A join whose pairs must also pass a condition, where that decides which rows stand alone.
/// Beside each row it notes how many matches the row has.
pub(crate) struct ConditionalJoin<K, L, R> {
    sides: Sides<K, L, R, Diff>,
    wanted: Wanted,
    condition: Condition<K, L, R>,
}

impl<K, L, R> ConditionalJoin<K, L, R> {
    pub(crate) fn new(wanted: Wanted, condition: Condition<K, L, R>) -> Self {
        Self { sides: Sides::default(), wanted, condition }
    }
}

impl<K: Data, L: Data, R: Data> Machine for ConditionalJoin<K, L, R> {
    type Input = (K, Side<L, R>);
    type Output = (K, Joined<L, R>);

    fn apply(&mut self, _: Moment<'_>, updates: &mut Updates<Self::Input>, output: &mut Emitter<Self::Output>) {
        let wanted = self.wanted;
        let hashes = self.sides.rows.hashes(updates.as_slice().iter().map(|((key, _), ..)| key));
        for (index, ((key, side), step, diff)) in updates.enumerate() {
            let hash = self.sides.rows.fetch(&hashes, index);
            let entry = self.sides.rows.find_or_insert(hash, key, Default::default);
            let (key, (lefts, rights)) = self.sides.rows.entry_mut(entry);
            let mut emit = |row: Option<Joined<L, R>>, diff| {
                if let Some(row) = row {
                    output.emit((key.clone(), row), step, diff);
                }
            };
            let mut matches = 0;
            match side {
                Side::Left(left) => {
                    let pairs = rights.iter().map(|(right, copies)| (&left, right, pair_copies(diff, copies)));
                    let mut outcomes = Outcomes::of(pairs, Some(&mut self.condition), key, step);
                    rights.visit(|right, copies, right_matches| {
                        if !outcomes.next_passes() {
                            return;
                        }
                        emit(wanted.pair(&left, right), pair_copies(diff, copies));
                        matches = add_copies(matches, copies);
                        if let Some(is_matched) = count_matches(right_matches, diff) {
                            emit(wanted.right(right, false), if is_matched { -copies } else { copies });
                        }
                    });
                    emit(wanted.left(&left, matches > 0), diff);
                    lefts.update(left, diff, matches, &mut self.sides.held);
                }
                Side::Right(right) => {
                    let pairs = lefts.iter().map(|(left, copies)| (left, &right, pair_copies(diff, copies)));
                    let mut outcomes = Outcomes::of(pairs, Some(&mut self.condition), key, step);
                    lefts.visit(|left, copies, left_matches| {
                        if !outcomes.next_passes() {
                            return;
                        }
                        emit(wanted.pair(left, &right), pair_copies(diff, copies));
                        matches = add_copies(matches, copies);
                        if let Some(is_matched) = count_matches(left_matches, diff) {
                            emit(wanted.left(left, is_matched), copies);
                            emit(wanted.left(left, !is_matched), -copies);
                        }
                    });
                    emit(wanted.right(&right, matches > 0), diff);
                    rights.update(right, diff, matches, &mut self.sides.held);
                }
            }
            self.sides.forget_if_empty(entry);
            if output.is_backed_up() {
                return;
            }
        }
    }

    fn size(&self) -> Size {
        self.sides.size()
    }

    fn visit_groups(&self, visit: &mut dyn FnMut(&dyn Any, usize)) {
        self.sides.visit_groups(visit);
    }
}

/// Adds to a kept row's number of matches. If it has gained its first or lost its last, returns whether it has any now.
#[inline]
fn count_matches(matches: &mut Diff, diff: Diff) -> Option<bool> {
    let was_matched = *matches > 0;
    *matches = add_copies(*matches, diff);
    let is_matched = *matches > 0;
    if is_matched == was_matched { None } else { Some(is_matched) }
}
