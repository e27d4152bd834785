//! Joins that look at more than equal keys.

use std::any::Any;

use super::candidates::Candidates;
use super::condition::{Condition, Outcomes, Probe};
use super::sides::{Both, Sides};
use super::{Joined, Side, Wanted, pair_copies};
use crate::operators::{Emitter, Ended, Machine, Moment, Size, Updates, add_copies};
use crate::runtime::Diff;
use crate::spill::Pressure;
use crate::value::Row;

/// A join whose pairs must also be among each other's candidates in `C`, and pass any condition. Beside each row it
/// notes how many matches the row has, which decides whether it stands alone.
pub(crate) struct ConditionalJoin<C> {
    sides: Sides<Row, C, C>,
    wanted: Wanted,
    condition: Option<Condition<Row, Row, Row>>,
}

impl<C: Candidates<Row, Row, Diff>> ConditionalJoin<C> {
    pub(crate) fn new(wanted: Wanted, condition: Option<Condition<Row, Row, Row>>, ends: Both<Ended>) -> Self {
        Self { sides: Sides::new(ends, Both::default()), wanted, condition }
    }
}

impl<C: Candidates<Row, Row, Diff>> Machine for ConditionalJoin<C> {
    type Input = (Row, Side<Row, Row>);
    type Output = (Row, Joined<Row, Row>);

    fn begin_round(&mut self, _: Moment<'_>) {
        self.sides.note_ends();
    }

    fn apply(&mut self, _: Moment<'_>, updates: &mut Updates<Self::Input>, output: &mut Emitter<Self::Output>) {
        let wanted = self.wanted;
        let keeps = self.sides.keeps;
        let hashes = self.sides.thaw(updates.as_slice().iter().map(|((key, _), ..)| key));
        for (index, ((key, side), step, diff)) in updates.enumerate() {
            let hash = self.sides.rows.fetch(&hashes, index);
            let emit_alone = |result| output.emit(result, step, diff);
            let Some(entry) = self.sides.entry_or_alone(hash, key, &side, wanted, emit_alone) else { continue };
            let (key, (lefts, rights)) = self.sides.rows.entry_mut(entry);
            let mut emit = |row: Option<Joined<Row, Row>>, diff| {
                if let Some(row) = row {
                    output.emit((key.clone(), row), step, diff);
                }
            };
            let mut matches = 0;
            match side {
                Side::Left(left) => {
                    let candidates = |visit: &mut dyn FnMut(&Row, Diff)| rights.for_each_candidate(&left, visit);
                    let probe = Probe { key, row: &left, step, diff };
                    let mut outcomes = Outcomes::of_left(self.condition.as_mut(), probe, candidates);
                    rights.visit_candidates(&left, |right, copies, right_matches| {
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
                    if keeps.left {
                        lefts.update(left, diff, matches, &mut self.sides.held);
                    }
                }
                Side::Right(right) => {
                    let candidates = |visit: &mut dyn FnMut(&Row, Diff)| lefts.for_each_candidate(&right, visit);
                    let probe = Probe { key, row: &right, step, diff };
                    let mut outcomes = Outcomes::of_right(self.condition.as_mut(), probe, candidates);
                    lefts.visit_candidates(&right, |left, copies, left_matches| {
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
                    if keeps.right {
                        rights.update(right, diff, matches, &mut self.sides.held);
                    }
                }
            }
            self.sides.release(entry);
            if output.is_backed_up() {
                return;
            }
        }
    }

    fn size(&self) -> Size {
        self.sides.size()
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        self.sides.spill(pressure);
    }

    fn visit_groups(&mut self, visit: &mut dyn FnMut(&dyn Any, usize)) {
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
