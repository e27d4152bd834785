//! A session's DDL, and the files that it names.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Session;
use crate::engine::files::{check_source, file_of, infer_from, read_unread};
use crate::engine::transaction::{Definitions, conflict};
use crate::engine::writer::{Asker, Writer};
use crate::plan::RelationId;
use crate::sequence::Written;
use crate::setting::ALLOW_EXTERNAL;
use crate::sql::{BindOptions, DdlBatch, Entry, Inferred, Issuer, Lacking, Parsed, Planned, Properties};
use crate::value::Dialect;
use crate::{Error, ErrorKind, Result};

impl Session {
    /// Reads the files of sources that have been defined since the last time.
    pub(in crate::engine) fn read_files(&mut self) -> Result<()> {
        if !self.shared.has_unread_files.load(Ordering::Relaxed) || self.shared.store.shows_cached() {
            return Ok(());
        }
        let mut writer = self.shared.writer()?;
        let first_commit = writer.sequencer().open_commit();
        let steps_before = writer.sequencer().steps_taken();
        self.warnings.add(read_unread(&mut writer, self.shared.workers)?);
        self.shared.has_unread_files.store(false, Ordering::Relaxed);

        let has_read = writer.sequencer().steps_taken() > steps_before;
        let next_commit = writer.sequencer().open_commit();
        drop(writer);
        if has_read {
            self.note_write(first_commit);
            self.note_write(next_commit - 1);
        }
        Ok(())
    }

    /// Adds a definition to the open transaction, or else binds it again while no other can come between, and commits it.
    pub(super) fn define(&mut self, parsed: &Parsed) -> Result<Vec<String>> {
        if self.in_transaction() {
            self.define_in_transaction(parsed)?;
            return Ok(Vec::new());
        }
        let shared = self.shared.clone();
        let mut writer = shared.writer()?;
        writer.reap()?;
        let mut batch = DdlBatch::new(writer.views().catalog().clone(), Issuer::Session);
        shared.with_new_ids(&mut batch, |batch| self.bind_into(batch, parsed, self.dialect))?;
        self.check_sources(batch.created(), &batch)?;
        let notices = self.commit_definitions(&batch, Vec::new(), &mut writer)?;
        drop(writer);
        self.wait_for_rows(&followed_in(&batch))?;
        Ok(notices)
    }

    fn define_in_transaction(&mut self, parsed: &Parsed) -> Result<()> {
        self.begin_writing()?;
        let mut writer = self.shared.writer()?;
        writer.reap()?;
        let latest = writer.views().catalog().clone();
        let planner = writer.views().planner();
        drop(writer);
        let earlier = self.transaction.as_mut().and_then(|transaction| transaction.definitions.take());
        let mut own = earlier
            .unwrap_or_else(|| Definitions { batch: DdlBatch::new(latest, Issuer::Session), statements: Vec::new() });

        let first_id = self.shared.with_new_ids(&mut own.batch, |batch| self.bind_into(batch, parsed, self.dialect))?;
        let created: Vec<Arc<Entry>> =
            own.batch.created().filter(|entry| entry.relation.id >= first_id).cloned().collect();
        self.check_sources(&created, &own.batch)?;
        // What the planner refuses is this statement's fault, and not that of the `COMMIT`.
        for entry in &created {
            Planned::new(entry.clone(), own.batch.catalog(), planner)?;
        }
        own.statements.push((parsed.clone(), self.dialect, first_id));
        if let Some(transaction) = &mut self.transaction {
            transaction.note_defined(own.batch.catalog().clone(), created);
            transaction.definitions = Some(own);
        }
        Ok(())
    }

    /// Binds a transaction's definitions to the catalog as it is now, in which they must come out the same.
    pub(super) fn rebased(&self, own: &Definitions, writer: &mut Writer) -> Result<DdlBatch> {
        writer.reap()?;
        let latest = writer.views().catalog();
        let mut batch = DdlBatch::new(latest.clone(), Issuer::Session);
        let bound = own.statements.iter().try_for_each(|(parsed, dialect, first_id)| {
            batch.reuse_ids_from(*first_id);
            self.bind_into(&mut batch, parsed, *dialect)
        });
        let is_same = batch.created().map(|entry| &entry.relation).eq(own.batch.created().map(|entry| &entry.relation));
        if bound.is_err() || !is_same || batch.dropped() != own.batch.dropped() {
            return Err(conflict("changes definitions that another session has changed since"));
        }
        batch.skip_ids_before(latest.generation());
        Ok(batch)
    }

    /// Makes definitions and writes one step, and waits until that is visible.
    pub(super) fn commit_definitions(
        &mut self,
        batch: &DdlBatch,
        writes: Vec<Written>,
        writer: &mut Writer,
    ) -> Result<Vec<String>> {
        let (notices, commit) = match batch.plan(writer.views().planner(), &|table| writer.views().size_of(table))? {
            Some(change) => writer.define(&change, Asker::Session(&self.guard, writes))?,
            None if writes.is_empty() => return Ok(Vec::new()),
            None => (Vec::new(), writer.write(writes, None, None)?),
        };
        self.shared.has_unread_files.store(true, Ordering::Relaxed);
        writer.settle()?;
        self.note_write(commit);
        Ok(notices)
    }

    fn bind_into(&self, batch: &mut DdlBatch, parsed: &Parsed, dialect: Option<Dialect>) -> Result<()> {
        let infer = |name: &str, lacking: Lacking, properties: &Properties| self.infer(name, lacking, properties);
        self.declare_files(batch, parsed)?;
        batch
            .bind(parsed, BindOptions { endless: true, infer: Some(&infer), dialect, ..BindOptions::default() })
            .map(drop)
    }

    fn check_sources<'a>(&self, created: impl IntoIterator<Item = &'a Arc<Entry>>, batch: &DdlBatch) -> Result<()> {
        for entry in created {
            if entry.postgres_table().is_some() {
                self.upstream()?.check(entry, batch.catalog())?;
            }
            // What the server's own script has connected stays connected.
            let old = entry.replaces.and_then(|id| self.shared.store.snapshot().catalog().by_id(id).cloned());
            let has_same_records = |old: &Entry| !entry.is_source() || old.relation.origin == entry.relation.origin;
            if old.is_some_and(|old| old.has_input_of(entry) && has_same_records(&old)) {
                continue;
            }
            self.check_reach(&entry.properties)?;
            if entry.is_source() {
                check_source(entry, batch.catalog())?;
            }
        }
        Ok(())
    }

    pub(super) fn infer(&self, source: &str, lacking: Lacking, properties: &Properties) -> Result<Option<Inferred>> {
        self.check_reach(properties)?;
        match properties.postgres_table() {
            Some(table) => self.upstream()?.infer(table, lacking).map(Some),
            None => {
                let file = self.sample.clone().or_else(|| file_of(properties));
                file.map(|file| infer_from(&file, source, properties).map(Inferred::from)).transpose()
            }
        }
    }

    fn check_reach(&self, properties: &Properties) -> Result<()> {
        // A topic is connected only when a replay starts, which a session's definitions see only if they are durable.
        let topic = self.shared.is_durable.then_some("KAFKA_TOPIC");
        let mut options = ["PATH", "POSTGRES_TABLE"].into_iter().chain(topic);
        options.find(|name| properties.text(name).is_some()).map_or(Ok(()), |name| self.check_may_use(name))
    }

    /// `what` reaches outside the engine.
    pub(in crate::engine) fn check_may_use(&self, what: &str) -> Result<()> {
        if !self.is_restricted {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Unsupported, format!("this session may not use {what}"))
            .with_hint(format!("declare the source in the server's own script, or start that with {ALLOW_EXTERNAL}")))
    }
}

/// The new sources that take their rows from a database.
pub(super) fn followed_in(batch: &DdlBatch) -> Vec<RelationId> {
    batch.created().filter(|entry| entry.postgres_table().is_some()).map(|entry| entry.relation.id).collect()
}
