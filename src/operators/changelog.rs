//! A keyed table's changes as events.

use super::state::Sorter;
use super::{Data, Emitter, Machine, Moment, Size, Updates, consolidate};
use crate::runtime::{Diff, Step};
use crate::spill::Account;

/// A step with more changes than this has them sorted as they come.
const MOST_LISTED: usize = 1 << 14;

/// A keyed table's changes as events: one for each key that a step changed, with its new row, or with its last row
/// and `true` if it was deleted. It must run by step.
///
/// The rows of the silent steps from step 0 on are where it starts. Those of later silent steps are a new view's,
/// less any that its predecessor had, and their events come with the step after.
pub(crate) struct Changelog<K, V> {
    /// The changes of the step that is being read.
    pending: Vec<((K, V), Diff)>,
    /// Those of them that were too many to hold.
    overflow: Option<Sorter<(K, V)>>,
    /// `None` if they may not spill.
    account: Option<Account>,
    step: Step,
    is_starting: bool,
}

impl<K: Data, V: Data> Changelog<K, V> {
    pub(crate) fn new(account: Option<Account>) -> Self {
        Self { pending: Vec::new(), overflow: None, account, step: 0, is_starting: false }
    }

    fn end_step(&mut self, output: &mut Emitter<(K, V, bool)>) {
        match self.overflow.take() {
            Some(mut sorter) => {
                sorter.extend(self.pending.drain(..));
                emit_events(sorter.into_entries(), self.step, output);
            }
            None => {
                consolidate(&mut self.pending);
                emit_events(self.pending.drain(..), self.step, output);
            }
        }
    }
}

/// An update is a retraction and an insertion, and its event is the insertion.
fn emit_events<K: Data, V: Data>(
    sorted: impl Iterator<Item = ((K, V), Diff)>,
    step: Step,
    output: &mut Emitter<(K, V, bool)>,
) {
    let mut sorted = sorted.peekable();
    while let Some(mut chosen) = sorted.next() {
        while let Some(other) = sorted.next_if(|((key, _), _)| *key == chosen.0.0) {
            chosen = std::cmp::max_by_key(chosen, other, |(_, diff)| *diff);
        }
        let ((key, value), diff) = chosen;
        output.emit((key, value, diff < 0), step, 1);
    }
}

impl<K: Data, V: Data> Machine for Changelog<K, V> {
    type Input = (K, V);
    type Output = (K, V, bool);

    fn begin_round(&mut self, moment: Moment<'_>) {
        self.is_starting = moment.is_silent(moment.round.start) && (self.is_starting || moment.round.start == 0);
        self.step = moment.round.start;
    }

    fn apply(&mut self, moment: Moment<'_>, updates: &mut Updates<(K, V)>, output: &mut Emitter<Self::Output>) {
        for (row, step, diff) in updates {
            if self.is_starting && moment.is_silent(step) {
                continue;
            }
            if step != self.step {
                self.end_step(output);
                self.step = step;
            }
            self.pending.push((row, diff));
            if let Some(account) = &self.account
                && self.pending.len() == MOST_LISTED
            {
                self.overflow.get_or_insert_with(|| Sorter::new(account)).extend(self.pending.drain(..));
            }
        }
    }

    fn end_round(&mut self, moment: Moment<'_>, output: &mut Emitter<Self::Output>) {
        if !moment.is_silent(self.step) {
            self.end_step(output);
            // Frees the room that a large step took.
            self.pending = Vec::new();
            self.is_starting = false;
        }
    }

    fn size(&self) -> Size {
        Size::default()
    }
}
