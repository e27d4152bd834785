//! A round's changes to a relation, as one worker gives them to the driver.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::wire::{receive_parts, send_parts};
use crate::operators::state::{Entries, Sorter};
use crate::operators::{concatenated, consolidate_runs, in_batches, summed};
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

impl Serialize for SortedChanges {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Listed(changes) => send_parts(std::iter::once(changes), serializer),
            Self::Spilled(sorter) => send_parts(in_batches(sorter.entries(), BATCH_LEN), serializer),
        }
    }
}

impl<'de> Deserialize<'de> for SortedChanges {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut all = Self::default();
        receive_parts(deserializer, |part: Vec<Change>, account| match &mut all {
            Self::Listed(first) if first.is_empty() => *first = part,
            Self::Listed(first) => {
                let mut sorter = Sorter::new(account);
                sorter.extend(first.drain(..).chain(part));
                all = Self::Spilled(Box::new(sorter));
            }
            Self::Spilled(sorter) => sorter.extend(part.into_iter()),
        })?;
        Ok(all)
    }
}
