//! The join on equal keys alone.

use std::any::Any;

use super::sides::{Both, Sides};
use super::{Joined, Side, Wanted, pair_copies};
use crate::operators::state::Bag;
use crate::operators::{Data, Emitter, Ended, Machine, Moment, Size, Updates};

/// The join on equal keys, of any kind. Both sides are kept, and a change to either revises the result.
pub(crate) struct HashJoin<K, L, R> {
    sides: Sides<K, Bag<L>, Bag<R>>,
    wanted: Wanted,
}

impl<K: Data, L: Data, R: Data> HashJoin<K, L, R> {
    pub(crate) fn new(wanted: Wanted, ends: Both<Ended>) -> Self {
        let decides = Both { left: wanted.right_alone, right: wanted.left_alone || wanted.left_matched };
        Self { sides: Sides::new(ends, decides), wanted }
    }
}

impl<K: Data, L: Data, R: Data> Machine for HashJoin<K, L, R> {
    type Input = (K, Side<L, R>);
    type Output = (K, Joined<L, R>);

    fn begin_round(&mut self, _: Moment<'_>) {
        self.sides.note_ends();
    }

    fn apply(&mut self, _: Moment<'_>, updates: &mut Updates<Self::Input>, output: &mut Emitter<Self::Output>) {
        let wanted = self.wanted;
        let keeps = self.sides.keeps;
        let hashes = self.sides.thaw(updates.as_slice().iter().map(|((key, _), ..)| key));
        for (index, ((key, side), step, diff)) in updates.enumerate() {
            if let Some((lefts, rights)) = self.sides.rows.upcoming(&hashes, index) {
                lefts.fetch();
                rights.fetch();
            }
            let hash = self.sides.rows.fetch(&hashes, index);
            let emit_alone = |result| output.emit(result, step, diff);
            let Some(entry) = self.sides.entry_or_alone(hash, key, &side, wanted, emit_alone) else { continue };
            let (key, (lefts, rights)) = self.sides.rows.entry_mut(entry);
            let mut emit = |row: Joined<L, R>, diff| output.emit((key.clone(), row), step, diff);
            match side {
                Side::Left(left) => {
                    if wanted.pairs {
                        rights.for_each(|right, copies| {
                            emit(Joined::Pair(left.clone(), right.clone()), pair_copies(diff, copies))
                        });
                    }
                    if let Some(row) = wanted.left(&left, !rights.is_empty()) {
                        emit(row, diff);
                    }
                    // A key's first left row matches all its right rows, and they are alone again after its last.
                    let was_matched = !lefts.is_empty();
                    if keeps.left {
                        lefts.update(left, diff, (), &mut self.sides.held);
                    }
                    let is_matched = !lefts.is_empty();
                    if wanted.right_alone && is_matched != was_matched {
                        let sign = if was_matched { 1 } else { -1 };
                        rights.for_each(|right, copies| emit(Joined::RightAlone(right.clone()), sign * copies));
                    }
                }
                Side::Right(right) => {
                    if wanted.pairs {
                        lefts.for_each(|left, copies| {
                            emit(Joined::Pair(left.clone(), right.clone()), pair_copies(diff, copies))
                        });
                    }
                    if let Some(row) = wanted.right(&right, !lefts.is_empty()) {
                        emit(row, diff);
                    }
                    let was_matched = !rights.is_empty();
                    if keeps.right {
                        rights.update(right, diff, (), &mut self.sides.held);
                    }
                    let is_matched = !rights.is_empty();
                    if (wanted.left_alone || wanted.left_matched) && is_matched != was_matched {
                        lefts.for_each(|left, copies| {
                            if let Some(new) = wanted.left(left, is_matched) {
                                emit(new, copies);
                            }
                            if let Some(old) = wanted.left(left, was_matched) {
                                emit(old, -copies);
                            }
                        });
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

    fn visit_groups(&mut self, visit: &mut dyn FnMut(&dyn Any, usize)) {
        self.sides.visit_groups(visit);
    }
}
