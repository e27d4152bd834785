//! A keyed table's changes as events.

use super::{Data, Emitter, Machine, Moment, Size, Updates, consolidate};
use crate::runtime::{Diff, Step};

/// A keyed table's changes as events: one for each key that a step changed, with its new row, or with its last row
/// and `true` if it was deleted. It must run by step.
///
/// The rows of step 0 are where it starts. Those of a later silent step are a new view's, less any that its
/// predecessor had, and their events come with the step after.
pub(crate) struct Changelog<K, V> {
    /// The changes of the step that is being read.
    pending: Vec<((K, V), Diff)>,
    step: Step,
}

impl<K, V> Default for Changelog<K, V> {
    fn default() -> Self {
        Self { pending: Vec::new(), step: 0 }
    }
}

impl<K: Data, V: Data> Changelog<K, V> {
    fn end_step(&mut self, output: &mut Emitter<(K, V, bool)>) {
        consolidate(&mut self.pending);
        for of_key in self.pending.chunk_by(|a, b| a.0.0 == b.0.0) {
            // An update is a retraction and an insertion, and its event is the insertion.
            if let Some(((key, value), diff)) = of_key.iter().max_by_key(|change| change.1) {
                let is_deleted = *diff < 0;
                output.emit((key.clone(), value.clone(), is_deleted), self.step, 1);
            }
        }
        self.pending.clear();
    }
}

impl<K: Data, V: Data> Machine for Changelog<K, V> {
    type Input = (K, V);
    type Output = (K, V, bool);

    fn begin_round(&mut self, moment: Moment<'_>) {
        self.step = moment.round.start;
    }

    fn apply(&mut self, moment: Moment<'_>, updates: &mut Updates<(K, V)>, output: &mut Emitter<Self::Output>) {
        for (row, step, diff) in updates {
            if step == 0 && moment.is_silent(step) {
                continue;
            }
            if step != self.step {
                self.end_step(output);
                self.step = step;
            }
            self.pending.push((row, diff));
        }
    }

    fn end_round(&mut self, moment: Moment<'_>, output: &mut Emitter<Self::Output>) {
        if !moment.is_silent(self.step) {
            self.end_step(output);
            // Frees the room that a large step took.
            self.pending = Vec::new();
        }
    }

    fn size(&self) -> Size {
        Size::default()
    }
}
