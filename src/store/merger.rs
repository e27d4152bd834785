//! The thread that merges large runs of tables that have spilled, so that no commit waits for that.

use std::thread::{self, JoinHandle};

use super::version::Version;
use crate::Result;
use crate::operators::state::Runs;
use crate::plan::RelationId;
use crate::runtime::{Cancellation, contain};
use crate::spill::Account;
use crate::value::Row;

/// Some runs of a table, and then their sum.
pub(super) struct Merge {
    table: RelationId,
    old: Runs<Row>,
    new: Runs<Row>,
    account: Account,
}

/// The thread ends when no merge is due.
#[derive(Default)]
pub(super) struct Merger {
    thread: Option<JoinHandle<()>>,
    cancellation: Cancellation,
}

impl Merge {
    pub(super) fn due_in(version: &Version) -> Option<Self> {
        if !version.account.has_spilled() {
            return None;
        }
        let (table, old) = version.tables.iter().find_map(|(id, table)| Some((id, table.due_runs()?)))?;
        Some(Self { table, old, new: Runs::default(), account: version.account.clone() })
    }

    pub(super) fn apply_to(self, version: &mut Version) {
        version.count(self.table, |table| table.replace_runs(&self.old, &self.new));
    }

    /// A failure of the disk stays with the account, where the next commit finds it.
    fn run(&mut self, cancellation: &Cancellation) -> Result<()> {
        let entries = self.old.entries().take_while(|_| cancellation.check().is_ok());
        contain(|| self.new.add_unmerged(entries, &self.account))?;
        cancellation.check()
    }
}

impl Merger {
    pub(super) fn is_idle(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// `finish` takes each merge that is done, and gives the next.
    pub(super) fn start(&mut self, first: Merge, finish: impl Fn(Merge) -> Option<Merge> + Send + 'static) {
        let cancellation = self.cancellation.clone();
        let run = move || {
            let mut next = Some(first);
            while let Some(mut merge) = next.take()
                && merge.run(&cancellation).is_ok()
            {
                next = finish(merge);
            }
        };
        // With no thread, a table merges its own runs once they are many.
        self.thread = thread::Builder::new().name("merger".to_owned()).spawn(run).ok();
    }

    pub(super) fn stop(&mut self) {
        self.cancellation.cancel();
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }
}
