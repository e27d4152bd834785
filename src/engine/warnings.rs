//! What a session's user should know, until it is asked for.

use std::collections::BTreeSet;

/// A caller may never ask.
const MAX_PENDING: usize = 1000;

#[derive(Default)]
pub(super) struct Warnings {
    pending: Vec<String>,
    /// Those that their source repeats whenever it is asked.
    standing: BTreeSet<String>,
}

impl Warnings {
    pub(super) fn add(&mut self, warnings: Vec<String>) {
        self.pending.extend(warnings);
        self.pending.truncate(MAX_PENDING);
    }

    /// Adds those that it has not had before.
    pub(super) fn add_standing(&mut self, mut warnings: Vec<String>) {
        warnings.retain(|warning| self.standing.insert(warning.clone()));
        self.add(warnings);
    }

    pub(super) fn take(&mut self) -> Vec<String> {
        std::mem::take(&mut self.pending)
    }
}
