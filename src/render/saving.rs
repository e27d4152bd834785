//! A machine's state on its way to a checkpoint.

use std::cell::RefCell;
use std::rc::Rc;

use super::change_list::ChangeList;
use super::saved::{SavedInput, SavedSlot};
use crate::operators::{Recorded, Recorder, Save};
use crate::runtime::Diff;
use crate::spill::Account;
use crate::value::Row;

/// Fewer changes than this wait for more, or for a checkpoint.
const LEAST_TAKEN: usize = 1024;

/// For a machine that makes its own keys and values, and replaces all of a key's at once.
pub(super) type RowRecorder = Recorder<(Row, Row), Row>;

/// A machine's state as keys and values. Its methods are those of [`Save`].
pub(super) trait SaveRows {
    fn save(&mut self, save: &mut dyn FnMut((Row, Row), Diff));

    fn record_to(&mut self, changes: StateChanges);

    fn record_pending(&mut self, all: bool);
}

impl<M: Save<Input: SavedInput, Slot: SavedSlot + 'static>> SaveRows for M {
    fn save(&mut self, save: &mut dyn FnMut((Row, Row), Diff)) {
        Save::save(self, &mut |input, diff| save(input.store(), diff));
    }

    fn record_to(&mut self, changes: StateChanges) {
        Save::record_to(self, changes.recorder());
    }

    fn record_pending(&mut self, all: bool) {
        Save::record_pending(self, all);
    }
}

/// What a machine has recorded, until the worker takes it. An entry with a diff of 0 is a slot that is forgotten.
#[derive(Clone)]
pub(super) struct StateChanges {
    list: Rc<RefCell<ChangeList<(Row, Row)>>>,
    account: Account,
}

impl StateChanges {
    pub(super) fn new(account: Account) -> Self {
        Self { list: Rc::default(), account }
    }

    pub(super) fn recorder<I: SavedInput, S: SavedSlot>(self) -> Recorder<I, S> {
        Recorder::new(move |recorded: Recorded<I, S>| match recorded {
            Recorded::Add(_, 0) => {}
            Recorded::Add(input, diff) => self.list.borrow_mut().push((input.store(), diff), &self.account),
            Recorded::Forget(slot) => self.list.borrow_mut().push((slot.store(), 0), &self.account),
        })
    }

    /// `None` if there are none, or too few to be worth taking unless `all` are needed.
    pub(super) fn take(&self, all: bool) -> Option<ChangeList<(Row, Row)>> {
        let len = self.list.borrow().len();
        (len >= if all { 1 } else { LEAST_TAKEN }).then(|| self.list.take())
    }
}
