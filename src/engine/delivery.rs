//! Commits as a replay's outputs get them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::connect::Marks;
use crate::plan::{Relation, RelationId};
use crate::render::ChangeList;
use crate::runtime::{Problem, Step};
use crate::sql::{Catalog, Entry};
use crate::value::same_name;
use crate::{Error, ErrorKind, Result};

/// Takes every commit, in order, once it is durable.
pub(crate) trait Listen: Send {
    fn receive(&mut self, delivery: Delivery) -> Result<()>;

    /// Makes all that it has received durable, and says how far it has come.
    fn sync(&mut self) -> Result<Marks>;

    /// The bytes that it holds of each lineage's rows, after all that it has received.
    fn held_bytes(&self) -> Result<BTreeMap<RelationId, u64>>;

    fn warn(&mut self, warnings: &[String]) -> Result<()>;
}

pub(super) type Listener = Arc<Mutex<dyn Listen>>;

/// The commits that ended in one round.
#[derive(Default)]
pub(crate) struct Delivery {
    pub(crate) commits: Vec<Committed>,
    /// Records of the commit that is still open. They do not wait for it, so that they never pile up.
    pub(crate) unreadable: Vec<Problem>,
    /// Whether an expression has failed in that commit, unless a later step takes the row back.
    pub(crate) has_open_errors: bool,
    /// The relations that failed in the round, and whose changes are missing from it on.
    pub(crate) failed: Vec<Failed>,
    /// The round's steps. Rounds are recovered just as they were, so these say whether an output has had it.
    pub(crate) steps: Range<Step>,
    /// The number of the first commit that ends in it, or after it.
    pub(crate) first_commit: u64,
    /// False for what a restart repeats. The checkpoint is one commit, whose changes are every table's rows.
    pub(crate) is_new: bool,
}

#[derive(Clone)]
pub(crate) struct Failed {
    pub(crate) relation: Arc<Relation>,
    pub(crate) error: Error,
}

pub(crate) struct Committed {
    pub(crate) number: u64,
    /// In order of lineage.
    pub(crate) changes: Vec<(RelationId, ChangeList)>,
    pub(crate) problems: Vec<Problem>,
    /// The catalog from this commit on, if it has changed, and what was created.
    pub(crate) redefined: Option<(Catalog, Vec<Arc<Entry>>)>,
}

impl Committed {
    pub(crate) fn list_of(&self, relation: &Relation) -> Option<&ChangeList> {
        let index = self.changes.binary_search_by_key(&relation.lineage, |(lineage, _)| *lineage).ok()?;
        Some(&self.changes[index].1)
    }

    /// The definition that this commit gives to a relation's name, if it gives it a new one that has not failed.
    pub(crate) fn successor_of(&self, relation: &Relation) -> Option<&Arc<Entry>> {
        let (catalog, created) = self.redefined.as_ref()?;
        let is_whole = |entry: &&Arc<Entry>| catalog.check_readable(&[entry.relation.id]).is_ok();
        created.iter().filter(is_whole).find(|entry| same_name(&entry.relation.name, &relation.name))
    }
}

/// Locks something that runs a user's sink or callback, which may have panicked.
pub(crate) fn lock<T: ?Sized>(listener: &Mutex<T>) -> Result<MutexGuard<'_, T>> {
    listener.lock().map_err(|_| Error::new(ErrorKind::Worker, "an output panicked"))
}
