//! What some state files hold, and how much of that is dead.

use std::collections::BTreeMap;

use super::directory::Directory;
use super::saved::Saver;
use super::state_file::{Extent, StateFrame, for_each_frame};
use crate::Result;
use crate::plan::RelationId;
use crate::runtime::Diff;
use crate::value::Row;

#[derive(Clone, Default)]
pub(super) struct Census {
    /// Since their relations were last cleared.
    pub(super) savers: BTreeMap<Saver, Counts>,
    /// How often each relation has been cleared.
    pub(super) clearings: BTreeMap<RelationId, usize>,
    /// The entries that this took away.
    cleared: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    entries: u64,
    /// Those of them with a diff of 0, and those with a negative one.
    pub(super) forgetting: u64,
    pub(super) retracting: u64,
}

impl Census {
    /// It also checks every frame.
    pub(super) fn of(directory: &Directory, files: &[Extent]) -> Result<Self> {
        let mut census = Self::default();
        for_each_frame(directory, files, |frame| {
            match frame {
                StateFrame::Cleared(relation) => census.clear(relation),
                StateFrame::Changes(state) => census.count((state.relation, state.id), &state.entries),
            }
            Ok(())
        })?;
        Ok(census)
    }

    pub(super) fn has(&self, relation: RelationId) -> bool {
        self.savers.keys().any(|(own, _)| *own == relation)
    }

    pub(super) fn clear(&mut self, relation: RelationId) {
        self.clear_times(relation, 1);
    }

    fn clear_times(&mut self, relation: RelationId, times: usize) {
        *self.clearings.entry(relation).or_default() += times;
        let cleared = self.savers.extract_if(.., |(own, _), _| *own == relation);
        self.cleared += cleared.map(|(_, counts)| counts.entries).sum::<u64>();
    }

    pub(super) fn count(&mut self, saver: Saver, entries: &[((Row, Row), Diff)]) {
        let counts = self.savers.entry(saver).or_default();
        counts.entries += entries.len() as u64;
        counts.forgetting += entries.iter().filter(|(_, diff)| *diff == 0).count() as u64;
        counts.retracting += entries.iter().filter(|(_, diff)| *diff < 0).count() as u64;
    }

    /// Counts entries that a merge has kept. Another would keep them too, so even a negative one kills none.
    pub(super) fn count_live(&mut self, saver: Saver, entries: usize) {
        self.savers.entry(saver).or_default().entries += entries as u64;
    }

    /// Adds what the files after its own hold.
    pub(super) fn followed_by(mut self, later: &Self) -> Self {
        for (&relation, &clearings) in &later.clearings {
            self.clear_times(relation, clearings);
        }
        for (&saver, later) in &later.savers {
            let counts = self.savers.entry(saver).or_default();
            counts.entries += later.entries;
            counts.forgetting += later.forgetting;
            counts.retracting += later.retracting;
        }
        self.cleared += later.cleared;
        self
    }

    /// How much of the entries that have values is dead, if each that forgets or retracts takes one other away.
    pub(super) fn dead_share(&self) -> f64 {
        let sum = |count: fn(&Counts) -> u64| self.savers.values().map(count).sum::<u64>();
        let dead = self.cleared + sum(|counts| counts.forgetting + 2 * counts.retracting);
        dead as f64 / (self.cleared + sum(|counts| counts.entries - counts.forgetting)).max(1) as f64
    }
}
