//! The tables that a cache holds at one commit.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::listing::{Listed, Listing};
use super::tail::{TailFrame, for_each_frame};
use crate::Result;
use crate::durable::directory::Directory;
use crate::operators::state::{Runs, RunsLayout, Sorter};
use crate::plan::RelationId;
use crate::runtime::Diff;
use crate::spill::Account;
use crate::value::{Row, RowWriter};

/// `R` is the runs of a table, or where they are.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Contents<R = Runs<Row>> {
    /// `None` until it has one.
    pub(super) commit: Option<u64>,
    pub(super) listing: Listing,
    /// By lineage, each with its count of rows.
    pub(super) tables: BTreeMap<RelationId, (R, Diff)>,
}

impl<R> Contents<R> {
    fn map<T>(self, convert: impl Fn(R) -> T) -> Contents<T> {
        let tables = self.tables.into_iter().map(|(lineage, (runs, len))| (lineage, (convert(runs), len)));
        Contents { commit: self.commit, listing: self.listing, tables: tables.collect() }
    }
}

impl Contents {
    pub(super) fn layout(&self) -> Contents<RunsLayout<Row>> {
        self.clone().map(|runs| runs.layout())
    }

    pub(super) fn laid_out(layout: Contents<RunsLayout<Row>>, account: &Account) -> Self {
        layout.map(|runs| Runs::laid_out(runs, account))
    }

    /// Takes in the commits of some tails. `add` gets each table's runs with its changes, which `scratch` helps to sort.
    ///
    /// `check` is called now and then, and may give the work up.
    pub(super) fn take_in(
        &mut self,
        directory: &Directory,
        tails: Range<u64>,
        scratch: &Account,
        check: impl Fn() -> Result<()>,
        add: impl Fn(&mut Runs<Row>, Sorter<Row>),
    ) -> Result<()> {
        let mut sorters: BTreeMap<RelationId, Sorter<Row>> = BTreeMap::new();
        let mut writer = RowWriter::default();
        for number in tails {
            for_each_frame(directory, number, |frame| {
                match frame {
                    TailFrame::Commit(commit) => self.commit = Some(commit),
                    TailFrame::Listing(listing) => {
                        self.tables.retain(|&lineage, _| listing.has_lineage(lineage));
                        sorters.retain(|&lineage, _| listing.has_lineage(lineage));
                        self.listing = listing;
                    }
                    TailFrame::Changes(id, changes) => {
                        let Some(Listed { lineage, sorted_by }) = self.listing.tables.get(&id) else { return Ok(()) };
                        let (_, len) = self.tables.entry(*lineage).or_default();
                        *len = changes.iter().fold(*len, |len, (_, diff)| len.saturating_add(*diff));
                        let stored =
                            changes.into_iter().map(|(row, diff)| (writer.behind(row.bytes(), sorted_by), diff));
                        sorters.entry(*lineage).or_insert_with(|| Sorter::new(scratch)).extend(stored);
                    }
                }
                check()
            })?;
        }
        for (lineage, sorter) in sorters {
            add(&mut self.tables.entry(lineage).or_default().0, sorter);
            check()?;
        }
        Ok(())
    }
}
