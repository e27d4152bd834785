//! A keyed table's changes as events.

use super::{Data, Emitter, Machine, Moment, Size, Updates, consolidate};
use crate::runtime::Diff;

/// A keyed table's changes as events: one for each key that a step changed, with its new row, or with its last row
/// and `true` if it was deleted. It must run by step.
pub(crate) struct Changelog<K, V> {
    /// The changes of the step that is being read.
    pending: Vec<((K, V), Diff)>,
}

impl<K, V> Default for Changelog<K, V> {
    fn default() -> Self {
        Self { pending: Vec::new() }
    }
}

impl<K: Data, V: Data> Machine for Changelog<K, V> {
    type Input = (K, V);
    type Output = (K, V, bool);

    fn apply(&mut self, moment: Moment<'_>, updates: &mut Updates<(K, V)>, output: &mut Emitter<Self::Output>) {
        let mut updates = updates.filter(|update| !moment.is_silent(update.1)).peekable();
        while let Some((row, step, diff)) = updates.next() {
            self.pending.push((row, diff));
            if updates.peek().is_some_and(|next| next.1 == step) {
                continue;
            }
            consolidate(&mut self.pending);
            for of_key in self.pending.chunk_by(|a, b| a.0.0 == b.0.0) {
                // An update is a retraction and an insertion, and its event is the insertion.
                if let Some(((key, value), diff)) = of_key.iter().max_by_key(|change| change.1) {
                    let is_deleted = *diff < 0;
                    output.emit((key.clone(), value.clone(), is_deleted), step, 1);
                }
            }
            self.pending.clear();
        }
    }

    fn end_round(&mut self, _: Moment<'_>, _: &mut Emitter<Self::Output>) {
        // Frees the room that a large step took.
        self.pending = Vec::new();
    }

    fn size(&self) -> Size {
        Size::default()
    }
}
