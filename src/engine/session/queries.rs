//! A session's pull queries, push queries and `EXPLAIN`.

use std::sync::Arc;

use super::Session;
use crate::engine::explain::{explain_text, lines_as_rows};
use crate::engine::files::read_unread;
use crate::engine::outcome::Outcome;
use crate::engine::transaction::{Read, Transaction};
use crate::plan::{Definition, RelationId};
use crate::sql::{Catalog, Entry, Planned, Query};
use crate::store::{Guard, Rows, Snapshot};
use crate::value::Value;
use crate::{Error, ErrorKind, Result};

impl Session {
    /// The tables that a statement of this session sees, which have its own writes, if it reads these.
    pub(in crate::engine) fn tables(&mut self, reads: &[RelationId]) -> Result<Snapshot> {
        self.check_not_aborted()?;
        let is_script = self.is_script;
        let needs_pin = |own: &Transaction| !own.is_pinned() && (own.repeatable_read || is_script);
        if self.transaction.as_ref().is_some_and(needs_pin) {
            self.pin()?;
        }
        let Some(draft) = self.transaction.as_mut().and_then(Transaction::draft) else { return self.latest() };
        if let Some(entry) = draft.stale_behind(reads).filter(|entry| draft.is_new(entry)) {
            let message =
                format!("{} has no rows until the transaction that defines it has committed", entry.relation.name);
            return Err(Error::new(ErrorKind::Usage, message).with_hint("COMMIT first"));
        }
        Ok(draft.tables().clone().guarded(&self.guard).spoken_by(self.speaker()))
    }

    /// Whether a statement that reads these would miss something that its transaction has done.
    #[cfg(feature = "server")]
    pub(in crate::engine) fn would_be_stale(&mut self, reads: &[RelationId]) -> bool {
        self.transaction.as_mut().and_then(Transaction::draft).is_some_and(|draft| draft.stale_behind(reads).is_some())
    }

    pub(super) fn pin(&mut self) -> Result<()> {
        if self.shared.store.shows_cached() {
            // A transaction may write, and needs the tables that it would write to.
            drop(self.shared.writer()?);
        }
        let tables = self.latest()?;
        if let Some(transaction) = &mut self.transaction {
            transaction.pin(tables);
        }
        Ok(())
    }

    /// The latest commit, which has this session's earlier writes.
    fn latest(&mut self) -> Result<Snapshot> {
        self.read_files()?;
        self.shared.progress.check()?;
        if self.unreported.as_ref().is_some_and(|commits| *commits.end() >= self.shared.progress.commits()) {
            self.shared.commit()?;
        }
        Ok(self.shared.store.shown().guarded(&self.guard).spoken_by(self.speaker()))
    }

    /// Answers a query that has been planned against [`Self::tables`].
    pub(in crate::engine) fn read(&mut self, read: Read, tables: Snapshot) -> Result<Rows> {
        let is_pinned = self.transaction.as_ref().is_some_and(Transaction::is_pinned);
        let tables = if is_pinned { self.tables(&read.tables())? } else { tables };
        match &mut self.transaction {
            Some(transaction) => transaction.read(read, &tables),
            None => read.run(&tables),
        }
    }

    /// The plans that these relations run, or would get.
    pub(in crate::engine) fn plans(&self, entries: &[Arc<Entry>], catalog: &Catalog) -> Result<Vec<Planned>> {
        let writer = self.shared.writer()?;
        entries.iter().map(|entry| writer.views().plan_of(entry, catalog)).collect()
    }

    pub(super) fn select(&mut self, query: Query, parameters: Vec<Value>) -> Result<Rows> {
        let tables = self.tables(&[])?;
        // Only a script's query has its view installed before the events come.
        if let Some(history) = &query.history
            && tables.catalog().by_id(history.relation.id).is_none_or(|entry| entry.text != history.text)
        {
            let error = Error::new(ErrorKind::Unsupported, "a running engine does not keep a stream's past events");
            return Err(error.with_hint("add EMIT CHANGES to see new ones, or keep them with CREATE TABLE … AS SELECT"));
        }
        self.read(Read::Bound(Box::new(query), parameters), tables)
    }

    pub(super) fn push(&mut self, view: &Entry, limit: Option<u64>, parameters: &[Value]) -> Result<Outcome> {
        let mut view = view.clone();
        if let Definition::View(plan) = &mut Arc::make_mut(&mut view.relation).definition {
            plan.fill_parameters(parameters);
        }
        let max_bytes = self.guard.max_bytes.into_iter().chain(self.shared.max_state).min();
        let mut writer = self.shared.writer()?;
        let mut subscription = writer.push_query(view, Guard { max_bytes, ..self.guard.clone() })?;
        self.warnings.add(read_unread(&mut writer, self.shared.workers)?);
        drop(writer);

        let shared = Arc::downgrade(&self.shared);
        subscription.on_drop(move || {
            if let Some(shared) = shared.upgrade() {
                shared.drop_unheard_if_idle();
            }
        });
        Ok(Outcome::Subscription(match limit {
            Some(limit) => subscription.limited(limit),
            None => subscription,
        }))
    }

    pub(super) fn explain(&mut self, views: &[Arc<Entry>], catalog: &Catalog, analyze: bool) -> Result<Rows> {
        let mut operators = Vec::new();
        if analyze {
            self.read_files()?;
            let mut writer = self.shared.writer()?;
            writer.find_largest_groups()?;
            operators = self.shared.operators();
        }
        Ok(lines_as_rows(&explain_text(&self.plans(views, catalog)?, catalog, &operators)?))
    }
}
