//! Commits as a replay's outputs get them.

use std::sync::{Arc, Mutex, MutexGuard};

use crate::plan::RelationId;
use crate::runtime::{Diff, Problem, Step};
use crate::sequence::Marks;
use crate::value::Row;
use crate::{Error, ErrorKind, Result};

/// Takes every commit, in order, once it is durable.
pub(crate) trait Listen: Send {
    fn receive(&mut self, delivery: Delivery) -> Result<()>;

    /// Makes all that it has received durable, and says how far it has come.
    fn sync(&mut self) -> Result<Marks>;
}

pub(super) type Listener = Arc<Mutex<dyn Listen>>;

/// The commits that ended in one round.
pub(crate) struct Delivery {
    pub(crate) commits: Vec<Committed>,
    /// Records of the commit that is still open. They do not wait for it, so that they never pile up.
    pub(crate) unreadable: Vec<Problem>,
    /// The round's end. Rounds are recovered just as they were, so this says whether an output has had it.
    pub(crate) end: Step,
    /// False for what a restart repeats. The checkpoint is one commit, whose changes are every table's rows.
    pub(crate) is_new: bool,
}

pub(crate) struct Committed {
    pub(crate) number: u64,
    /// In order of relation.
    pub(crate) changes: Vec<(RelationId, Vec<(Row, Diff)>)>,
    pub(crate) problems: Vec<Problem>,
}

impl Committed {
    pub(crate) fn changes_of(&self, relation: RelationId) -> &[(Row, Diff)] {
        match self.changes.binary_search_by_key(&relation, |(id, _)| *id) {
            Ok(index) => &self.changes[index].1,
            Err(_) => &[],
        }
    }
}

/// Locks something that runs a user's sink or callback, which may have panicked.
pub(crate) fn lock<T: ?Sized>(listener: &Mutex<T>) -> Result<MutexGuard<'_, T>> {
    listener.lock().map_err(|_| Error::new(ErrorKind::Worker, "an output panicked"))
}
