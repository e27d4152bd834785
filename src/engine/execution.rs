//! How a session carries out each kind of statement.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::explain::lines_as_rows;
use super::files::infer_from_path;
use super::transaction::Transaction;
use super::write::Write;
use super::{Amendment, Engine, OperatorStats, Outcome, Rows, Snapshot, explain_text};
use crate::expr::Expr;
use crate::plan::{RelationId, RelationKind};
use crate::sql::{self, BindOptions, Bound, Entry, Parsed, Properties, Query, Setting, Statement};
use crate::value::{DataType, Value};
use crate::{Error, ErrorKind, Result};

impl Engine {
    pub(super) fn bind(&self, parsed: &Parsed, parameters: &[DataType]) -> Result<Bound> {
        let infer = |_: &str, _: RelationKind, properties: &Properties| self.infer(properties);
        let options = BindOptions { endless: true, started: false, infer: Some(&infer), parameters };
        sql::bind(parsed, self.shared.store.snapshot().catalog(), options)
    }

    /// Points an error at its statement, unless it is the failure of the whole engine.
    pub(crate) fn locate(&self, parsed: &Parsed, error: Error) -> Error {
        if self.shared.progress.check().is_err() { error } else { parsed.locate(error) }
    }

    pub(crate) fn carry_out(
        &mut self,
        parsed: &Parsed,
        statement: Statement,
        parameters: Vec<Value>,
    ) -> Result<Outcome> {
        let done = |rows, notices| Outcome::Done { tag: parsed.command(), rows, notices };
        Ok(match statement {
            Statement::Set(Setting::Nothing) => done(None, Vec::new()),
            // Properties are the whole engine's, and every driver sets some of its own when it connects.
            Statement::Set(Setting::Property(..)) if self.is_restricted => done(None, Vec::new()),
            Statement::Define { .. } | Statement::Set(_) => done(None, self.define(parsed)?),
            Statement::Insert { target, rows } => done(Some(self.insert_rows(&target, rows, &parameters)?), Vec::new()),
            Statement::InsertQuery { target, query } => {
                let write = Write::Query { maker: self.maker(&target)?, query: Box::new(query), parameters };
                done(Some(self.write(write)?), Vec::new())
            }
            Statement::Update { target, rows } => {
                let write = Write::Update { maker: self.maker(&target)?, rows, parameters };
                done(Some(self.write(write)?), Vec::new())
            }
            Statement::Delete { target, rows } => {
                let write = Write::Delete { maker: self.maker(&target)?, rows, parameters };
                done(Some(self.write(write)?), Vec::new())
            }
            Statement::Begin => done(None, self.begin()),
            Statement::Commit => done(None, self.end_transaction(true)?),
            Statement::Rollback => done(None, self.end_transaction(false)?),
            Statement::Select(query) => Outcome::Rows(self.select(&query, &parameters)?),
            Statement::Push { view, limit } => self.push(&view, limit, &parameters)?,
            Statement::Explain { views, catalog, analyze } => {
                let operators = if analyze { self.analyze()? } else { Vec::new() };
                Outcome::Rows(lines_as_rows(&explain_text(&views, &catalog, &operators)?))
            }
            Statement::Assert { .. } => {
                let error = Error::new(ErrorKind::Unsupported, "a running engine keeps no past changes to ASSERT on");
                return Err(error.with_hint("run the script with `millpond test`, or with Replay"));
            }
            Statement::CopyIn { target, columns, options } => {
                let columns = columns.iter().map(|&column| target.relation.columns[column].clone()).collect();
                Outcome::CopyIn { table: target.relation.name.clone(), columns, options: options.into() }
            }
            Statement::CopyOut { query, options } => {
                Outcome::CopyOut { of: Box::new(self.carry_out(parsed, *query, parameters)?), options: options.into() }
            }
        })
    }

    /// Binds the statement again now that no other session can change the catalog, and commits it.
    fn define(&mut self, parsed: &Parsed) -> Result<Vec<String>> {
        if self.transaction.as_ref().is_some_and(Transaction::has_writes) {
            let message = format!("{} cannot follow a write in a transaction", parsed.command());
            return Err(Error::new(ErrorKind::Invalid, message).with_hint("COMMIT first"));
        }
        let mut writer = self.shared.writer()?;
        let infer = |_: &str, _: RelationKind, properties: &Properties| self.infer(properties);
        let started = writer.sequencer.has_records();
        let mut amendment = Amendment::new(writer.catalog.clone());
        amendment.bind(parsed, BindOptions { endless: true, started, infer: Some(&infer), parameters: &[] })?;
        if amendment.is_empty() {
            return Ok(Vec::new());
        }
        let created = amendment.created.clone();
        created.iter().try_for_each(|entry| self.check_reach(&entry.properties))?;
        created.iter().filter(|entry| entry.is_source()).try_for_each(|entry| super::files::check(entry))?;
        let notices = created.iter().filter(|_| started).filter_map(|view| writer.missed_events(view)).collect();
        let commit = writer.amend(amendment).map(|()| writer.sequencer.open_commit())?;
        writer.unread_files.extend(created.into_iter().filter(|entry| entry.properties.text("PATH").is_some()));
        self.shared.has_unread_files.store(true, Ordering::Relaxed);
        writer.settle()?;
        drop(writer);
        self.transaction = self.transaction.take().map(|_| Transaction::new(&self.guard));
        self.note_write(commit);
        Ok(notices)
    }

    fn infer(&self, properties: &Properties) -> Result<Option<Vec<crate::Field>>> {
        self.check_reach(properties)?;
        infer_from_path(properties)
    }

    fn check_reach(&self, properties: &Properties) -> Result<()> {
        // A topic is connected only when a replay starts, which a session's definitions see only if they are durable.
        let mut options = std::iter::once("PATH").chain(self.shared.is_durable.then_some("KAFKA_TOPIC"));
        match options.find(|name| self.is_restricted && properties.text(name).is_some()) {
            Some(name) => Err(Error::new(ErrorKind::Unsupported, format!("this session may not use {name}"))
                .with_hint("declare the source in the server's own script")),
            None => Ok(()),
        }
    }

    fn insert_rows(&mut self, target: &Entry, rows: Vec<Vec<Expr>>, parameters: &[Value]) -> Result<u64> {
        let (maker, snapshot) = (self.maker(target)?, self.shared.store.snapshot());
        let value = |expr: Expr| crate::store::evaluate_constant(&expr, parameters, snapshot.catalog().functions());
        let row = |row: Vec<Expr>| maker.timed_insertion(row.into_iter().map(value).collect::<Result<_>>()?);
        self.write(Write::Rows(maker.written(rows.into_iter().map(row).collect::<Result<_>>()?)))
    }

    pub(super) fn write(&mut self, write: Write) -> Result<u64> {
        if write.reads().is_some() {
            self.read_files()?;
        }
        let mut writer = self.shared.writer()?;
        if let Some(transaction) = &mut self.transaction {
            return transaction.add(write, &mut writer);
        }
        let mut transaction = Transaction::new(&self.guard);
        let count = transaction.add(write, &mut writer)?;
        let commit = transaction.commit(&mut writer, self.bookmark.take())?;
        drop(writer);
        self.note_write(commit);
        Ok(count)
    }

    fn begin(&mut self) -> Vec<String> {
        let notice = self.in_transaction().then(|| "there is already a transaction in progress".to_owned());
        self.transaction.get_or_insert_with(|| Transaction::new(&self.guard));
        Vec::from_iter(notice)
    }

    fn end_transaction(&mut self, keep: bool) -> Result<Vec<String>> {
        match self.transaction.take() {
            None => return Ok(vec!["there is no transaction in progress".to_owned()]),
            Some(transaction) if keep && transaction.has_writes() => {
                let commit = transaction.commit(&mut *self.shared.writer()?, self.bookmark.take())?;
                self.note_write(commit);
            }
            Some(_) => {}
        }
        Ok(Vec::new())
    }

    /// The tables that a query of this session sees.
    pub(super) fn tables(&mut self, reads: &[RelationId]) -> Result<Snapshot> {
        self.see_own_writes()?;
        match self.transaction.as_mut().filter(|transaction| transaction.has_writes()) {
            Some(transaction) => transaction.tables(reads, &mut *self.shared.writer()?),
            None => Ok(self.shared.store.snapshot().guarded(&self.guard)),
        }
    }

    fn select(&mut self, query: &Query, parameters: &[Value]) -> Result<Rows> {
        let tables = self.tables(&query.plan.relations_read())?;
        if let Some(history) = &query.history
            && tables.catalog().by_id(history.relation.id).is_none_or(|entry| entry.text != history.text)
        {
            let error = Error::new(ErrorKind::Unsupported, "a running engine does not keep a stream's past events");
            return Err(error.with_hint("add EMIT CHANGES to see new ones, or keep them with CREATE TABLE … AS SELECT"));
        }
        tables.select(query, parameters)
    }

    fn push(&mut self, view: &Entry, limit: Option<u64>, parameters: &[Value]) -> Result<Outcome> {
        let mut writer = self.shared.writer()?;
        writer.catalog.check_has(&view.reads)?;
        let mut subscription = writer.push_query(with_parameters(view, parameters))?;
        writer.read_files()?;
        drop(writer);
        let shared = Arc::downgrade(&self.shared);
        subscription.on_drop(move || _ = shared.upgrade().map(|shared| shared.tidy()));
        Ok(Outcome::Subscription(match limit {
            Some(limit) => subscription.limited(limit),
            None => subscription,
        }))
    }

    fn analyze(&mut self) -> Result<Vec<OperatorStats>> {
        self.read_files()?;
        let mut writer = self.shared.writer()?;
        writer.find_largest_groups().map(|()| self.shared.operators())
    }

    fn see_own_writes(&mut self) -> Result<()> {
        self.read_files()?;
        self.shared.progress.check()?;
        match self.unreported {
            Some((_, last)) if self.shared.progress.commits() <= last => self.shared.commit().map(drop),
            _ => Ok(()),
        }
    }

    pub(super) fn note_write(&mut self, commit: u64) {
        self.unreported = Some((self.unreported.map_or(commit, |(first, _)| first), commit));
    }
}

fn with_parameters(view: &Entry, parameters: &[Value]) -> Entry {
    let mut view = view.clone();
    if let crate::plan::Definition::View(plan) = &mut Arc::make_mut(&mut view.relation).definition {
        plan.fill_parameters(parameters);
    }
    view
}
