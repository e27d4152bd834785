//! How a replay adds a sink to an engine that is running.

use std::sync::Arc;

use super::shared::Shared;
use crate::render::ChangeList;
use crate::setting::SINK;
use crate::sql::{Catalog, Entry};
use crate::{Error, ErrorKind, Result};

pub(crate) struct Outlet(pub(super) Arc<Shared>);

/// A relation between two commits.
pub(crate) struct Standpoint<'a> {
    pub(crate) entry: &'a Entry,
    pub(crate) catalog: &'a Catalog,
    /// The number of the earlier commit.
    pub(crate) commit: u64,
    /// None, if it is a stream.
    pub(crate) rows: ChangeList,
}

impl Outlet {
    /// Gives the listener a relation's changes from the standpoint on, unless `open` fails. Writes wait meanwhile.
    pub(crate) fn add_sink(&self, name: &str, open: impl FnOnce(Standpoint<'_>) -> Result<()>) -> Result<()> {
        let mut writer = self.0.writer()?;
        writer.settle()?;
        let tables = self.0.store.snapshot();
        let catalog = tables.catalog();
        let entry = catalog.find(name)?;
        let relation = &entry.relation;
        catalog.check_readable(&[relation.id])?;

        // A restart repeats the log before such a sink could be there again.
        if relation.is_stream() && self.0.is_durable {
            let message = format!("a sink that is added to the stream {} could lose events in a crash", relation.name);
            return Err(Error::new(ErrorKind::Usage, message).with_hint(format!("give it at the start, with {SINK}")));
        }
        if !relation.is_stream() && !entry.is_source() {
            self.0.publisher.watch_keys(relation.id).map_err(|error| error.at(&relation.name))?;
        }
        open(Standpoint { entry, catalog, commit: tables.commit(), rows: tables.as_changes(relation.id)? })?;
        writer.add_sink(relation)
    }
}
