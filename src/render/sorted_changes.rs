//! A round's changes to a relation, as one worker gives them to the driver.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::operators::state::{Entries, Sorter};
use crate::operators::{concatenated, consolidate_runs, summed};
use crate::runtime::{Diff, Step};
use crate::value::Row;

/// How many of those that have spilled are taken at a time.
const BATCH_LEN: usize = 8192;

pub(super) type Change = ((Step, Row), Diff);

/// They are in order of steps, and then of rows.
pub(super) enum SortedChanges {
    Listed(Vec<Change>),
    Spilled(Box<Sorter<(Step, Row)>>),
}

impl Default for SortedChanges {
    fn default() -> Self {
        Self::Listed(Vec::new())
    }
}

impl SortedChanges {
    /// Merges the workers' changes, and adds up those of one row. With `whole_steps`, no batch ends within a step.
    pub(super) fn merged(parts: Vec<Self>, whole_steps: bool) -> impl Iterator<Item = Vec<Change>> {
        let mut lists = Vec::new();
        let mut spilled: Option<Entries<'_, _>> = None;
        for part in parts {
            match part {
                Self::Listed(changes) => lists.extend(Some(changes).filter(|changes| !changes.is_empty())),
                Self::Spilled(sorter) => {
                    let more = sorter.into_entries();
                    spilled = Some(if let Some(others) = spilled { Box::new(summed(others, more)) } else { more });
                }
            }
        }
        let has_several = lists.len() > 1;
        let mut listed = concatenated(lists.into_iter());
        if has_several {
            consolidate_runs(&mut listed);
        }

        let mut spilled = spilled.map(|spilled| summed(spilled, std::mem::take(&mut listed).into_iter()).peekable());
        let next_batch = move || {
            let changes = spilled.as_mut()?;
            let mut batch: Vec<Change> = changes.take(BATCH_LEN).collect();
            let ((last, _), _) = *batch.last()?;
            batch.extend(std::iter::from_fn(|| changes.next_if(|((step, _), _)| whole_steps && *step == last)));
            Some(batch)
        };
        std::iter::once(listed).chain(std::iter::from_fn(next_batch))
    }
}

/// Between the processes of a cluster they are a list.
impl Serialize for SortedChanges {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Listed(changes) => changes.serialize(serializer),
            Self::Spilled(sorter) => sorter.to_vec().serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for SortedChanges {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::Listed)
    }
}
