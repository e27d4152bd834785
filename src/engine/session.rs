//! One session's state, and how it carries out each kind of statement.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use foldhash::HashMap;

use super::explain::{explain_text, lines_as_rows};
use super::files::{check_source, infer_from_path, read_unread};
use super::records::RecordMaker;
use super::shared::Shared;
use super::statement::Outcome;
use super::transaction::Transaction;
use super::write::Write;
use super::writer::Mark;
use crate::expr::Expr;
use crate::plan::{Definition, RelationId, RelationKind};
use crate::runtime::Problem;
use crate::sql::{
    self, BindOptions, Bound, Catalog, DdlBatch, Entry, Issuer, Parsed, Planned, Properties, Query, Setting, Statement,
};
use crate::store::{Guard, Rows, Snapshot, evaluate_constant};
use crate::value::{DataType, Dialect, Field, Value};
use crate::{Error, ErrorKind, Result};

pub(super) struct Session {
    pub(super) shared: Arc<Shared>,
    /// Bounds the queries that it runs once.
    pub(super) guard: Guard,
    /// Whether its SQL may name no file, nor a topic that a restart would connect to.
    pub(super) is_restricted: bool,
    /// What `SET dialect` has chosen, and what `RESET dialect` goes back to. `None` is the engine's.
    pub(super) dialect: Option<Dialect>,
    first_dialect: Option<Dialect>,
    transaction: Option<Transaction>,
    /// The commits that hold writes of this session, until `commit` has reported their problems.
    unreported: Option<RangeInclusive<u64>>,
    makers: HashMap<RelationId, Arc<RecordMaker>>,
}

impl Session {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            guard: Guard::default(),
            is_restricted: false,
            dialect: None,
            first_dialect: None,
            transaction: None,
            unreported: None,
            makers: HashMap::default(),
        }
    }

    /// Another session with the same limits and dialect.
    pub(super) fn sibling(&self) -> Self {
        let sibling = Self::new(self.shared.clone()).starting_in(self.dialect);
        Self { is_restricted: self.is_restricted, guard: self.guard.clone(), ..sibling }
    }

    pub(super) fn starting_in(self, dialect: Option<Dialect>) -> Self {
        Self { dialect, first_dialect: dialect, ..self }
    }

    pub(super) fn set_dialect(&mut self, dialect: Option<Dialect>) {
        self.dialect = dialect.or(self.first_dialect);
    }

    /// As readers see it. A definition is visible by the time that its statement returns.
    pub(super) fn catalog(&self) -> Catalog {
        self.shared.store.snapshot().catalog().clone()
    }

    pub(super) fn bind(&self, parsed: &Parsed, parameters: &[DataType]) -> Result<Bound> {
        let infer = |_: &str, _: RelationKind, properties: &Properties| self.infer(properties);
        let options = BindOptions {
            endless: true,
            infer: Some(&infer),
            parameters,
            dialect: self.dialect,
            ..BindOptions::default()
        };
        sql::bind(parsed, self.shared.store.snapshot().catalog(), options)
    }

    /// Carries out a bound statement. If that makes a step, the `bookmark` is durable exactly if the step is.
    pub(super) fn execute(
        &mut self,
        parsed: &Parsed,
        statement: Statement,
        parameters: Vec<Value>,
        bookmark: Option<Mark>,
    ) -> Result<Outcome> {
        self.dispatch(parsed, statement, parameters, bookmark).map_err(|error| {
            // The failure of the whole engine is not this statement's.
            if self.shared.progress.check().is_err() { error } else { parsed.locate(error) }
        })
    }

    fn dispatch(
        &mut self,
        parsed: &Parsed,
        statement: Statement,
        parameters: Vec<Value>,
        bookmark: Option<Mark>,
    ) -> Result<Outcome> {
        let done = |notices| Outcome::Done { tag: parsed.command(), rows: None, notices };
        let wrote = |rows| Outcome::Done { tag: parsed.command(), rows: Some(rows), notices: Vec::new() };
        Ok(match statement {
            Statement::Set(Setting::Nothing) => done(Vec::new()),
            Statement::Set(Setting::Dialect(dialect)) => {
                self.set_dialect(dialect);
                done(Vec::new())
            }
            // Properties are the whole engine's, and every driver sets some of its own when it connects.
            Statement::Set(Setting::Property(..)) if self.is_restricted => done(Vec::new()),
            Statement::Define { .. } | Statement::Set(_) => done(self.define(parsed)?),

            Statement::Insert { target, rows } => {
                let write = self.constant_rows(&target, &rows, &parameters)?;
                wrote(self.write(write, bookmark)?)
            }
            Statement::InsertQuery { target, query } => {
                let write = Write::Query { maker: self.maker(&target)?, query: Box::new(query), parameters };
                wrote(self.write(write, bookmark)?)
            }
            Statement::Update { target, rows } => {
                let write = Write::Update { maker: self.maker(&target)?, rows, parameters };
                wrote(self.write(write, bookmark)?)
            }
            Statement::Delete { target, rows } => {
                let write = Write::Delete { maker: self.maker(&target)?, rows, parameters };
                wrote(self.write(write, bookmark)?)
            }

            Statement::Begin if self.in_transaction() => {
                done(vec!["there is already a transaction in progress".to_owned()])
            }
            Statement::Commit | Statement::Rollback if !self.in_transaction() => {
                done(vec!["there is no transaction in progress".to_owned()])
            }
            Statement::Begin => {
                self.transaction = Some(Transaction::new(&self.guard));
                done(Vec::new())
            }
            Statement::Commit => {
                self.commit_transaction(bookmark)?;
                done(Vec::new())
            }
            Statement::Rollback => {
                self.rollback();
                done(Vec::new())
            }

            Statement::Select(query) => Outcome::Rows(self.select(&query, &parameters)?),
            Statement::Push { view, limit } => self.push(&view, limit, &parameters)?,
            Statement::Explain { views, catalog, analyze } => Outcome::Rows(self.explain(&views, &catalog, analyze)?),
            Statement::Assert { .. } => {
                let error = Error::new(ErrorKind::Unsupported, "a running engine keeps no past changes to ASSERT on");
                return Err(error.with_hint("run the script with `millpond test`, or with Replay"));
            }
            Statement::CopyIn { target, columns, options } => {
                let columns = columns.iter().map(|&column| target.relation.columns[column].clone()).collect();
                Outcome::CopyIn { table: target.relation.name.clone(), columns, options: options.into() }
            }
            Statement::CopyOut { query, options } => Outcome::CopyOut {
                of: Box::new(self.dispatch(parsed, *query, parameters, None)?),
                options: options.into(),
            },
        })
    }
}

/// Definitions.
impl Session {
    /// Reads the files of sources that have been defined since the last time.
    pub(super) fn read_files(&mut self) -> Result<()> {
        if !self.shared.has_unread_files.load(Ordering::Relaxed) {
            return Ok(());
        }
        let mut writer = self.shared.writer()?;
        let first_commit = writer.sequencer().open_commit();
        let steps_before = writer.sequencer().steps_taken();
        read_unread(&mut writer, self.shared.workers)?;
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

    /// Binds the statement again now that no other session can change the catalog, and commits it.
    fn define(&mut self, parsed: &Parsed) -> Result<Vec<String>> {
        if self.transaction.as_ref().is_some_and(Transaction::has_writes) {
            let message = format!("{} cannot follow a write in a transaction", parsed.command());
            return Err(Error::new(ErrorKind::Invalid, message).with_hint("COMMIT first"));
        }
        let mut writer = self.shared.writer()?;
        let infer = |_: &str, _: RelationKind, properties: &Properties| self.infer(properties);
        let started = writer.sequencer().has_records();
        let mut batch = DdlBatch::new(writer.views().catalog().clone(), Issuer::Session);
        let options = BindOptions {
            endless: true,
            started,
            infer: Some(&infer),
            dialect: self.dialect,
            ..BindOptions::default()
        };
        batch.bind(parsed, options)?;
        let Some(change) = batch.plan(writer.views().planner())? else { return Ok(Vec::new()) };

        let created = || change.created.iter().map(|planned| &planned.entry);
        for entry in created() {
            self.check_reach(&entry.properties)?;
            if entry.is_source() {
                check_source(entry, batch.catalog())?;
            }
        }
        let notices = writer.define(&change)?;
        let commit = writer.sequencer().open_commit();
        writer.read_files_later(created());
        self.shared.has_unread_files.store(true, Ordering::Relaxed);
        writer.settle()?;
        drop(writer);

        // What the transaction has read may be gone.
        if self.in_transaction() {
            self.transaction = Some(Transaction::new(&self.guard));
        }
        self.note_write(commit);
        Ok(notices)
    }

    fn infer(&self, properties: &Properties) -> Result<Option<Vec<Field>>> {
        self.check_reach(properties)?;
        infer_from_path(properties)
    }

    fn check_reach(&self, properties: &Properties) -> Result<()> {
        if !self.is_restricted {
            return Ok(());
        }
        // A topic is connected only when a replay starts, which a session's definitions see only if they are durable.
        let forbidden: &[&str] = if self.shared.is_durable { &["PATH", "KAFKA_TOPIC"] } else { &["PATH"] };
        match forbidden.iter().find(|name| properties.text(name).is_some()) {
            Some(name) => Err(Error::new(ErrorKind::Unsupported, format!("this session may not use {name}"))
                .with_hint("declare the source in the server's own script")),
            None => Ok(()),
        }
    }
}

/// Writes.
impl Session {
    pub(super) fn maker(&mut self, entry: &Entry) -> Result<Arc<RecordMaker>> {
        let id = entry.relation.id;
        let snapshot = self.shared.store.snapshot();
        if !self.makers.get(&id).is_some_and(|maker| maker.is_current(entry, snapshot.catalog())) {
            self.makers.insert(id, Arc::new(RecordMaker::new(entry, snapshot.catalog())?));
        }
        Ok(self.makers[&id].clone())
    }

    /// Adds a write to the open transaction, or else makes it a step. Gives the number of rows that it affects.
    pub(super) fn write(&mut self, write: Write, bookmark: Option<Mark>) -> Result<u64> {
        if write.reads().is_some() {
            self.read_files()?;
        }
        let mut writer = self.shared.writer()?;
        if let Some(transaction) = &mut self.transaction {
            return transaction.add(write, &mut writer);
        }
        let mut transaction = Transaction::new(&self.guard);
        let count = transaction.add(write, &mut writer)?;
        let commit = transaction.commit(&mut writer, bookmark)?;
        drop(writer);
        self.note_write(commit);
        Ok(count)
    }

    pub(super) fn in_transaction(&self) -> bool {
        self.transaction.is_some()
    }

    pub(super) fn rollback(&mut self) {
        self.transaction = None;
    }

    /// The problems of the commits that this session has written to since it last asked.
    pub(super) fn take_problems(&mut self) -> Vec<Problem> {
        self.unreported.take().map_or_else(Vec::new, |commits| self.shared.progress.problems(commits))
    }

    fn commit_transaction(&mut self, bookmark: Option<Mark>) -> Result<()> {
        if let Some(transaction) = self.transaction.take().filter(Transaction::has_writes) {
            let commit = transaction.commit(&mut *self.shared.writer()?, bookmark)?;
            self.note_write(commit);
        }
        Ok(())
    }

    fn constant_rows(&mut self, target: &Entry, rows: &[Vec<Expr>], parameters: &[Value]) -> Result<Write> {
        let maker = self.maker(target)?;
        let snapshot = self.shared.store.snapshot();
        let mut records = Vec::with_capacity(rows.len());
        for row in rows {
            let values = row.iter().map(|expr| evaluate_constant(expr, parameters, snapshot.catalog().functions()));
            records.push(maker.timed_insertion(values.collect::<Result<_>>()?)?);
        }
        Ok(Write::Rows(maker.written(records)?))
    }

    fn note_write(&mut self, commit: u64) {
        let first = self.unreported.as_ref().map_or(commit, |commits| *commits.start());
        self.unreported = Some(first..=commit);
    }
}

/// Queries.
impl Session {
    /// The tables that a query of this session sees, which has its own writes.
    pub(super) fn tables(&mut self, reads: &[RelationId]) -> Result<Snapshot> {
        self.read_files()?;
        self.shared.progress.check()?;
        if self.unreported.as_ref().is_some_and(|commits| *commits.end() >= self.shared.progress.commits()) {
            self.shared.commit()?;
        }
        match &mut self.transaction {
            Some(transaction) if transaction.has_writes() => transaction.tables(reads, &mut *self.shared.writer()?),
            _ => Ok(self.shared.store.snapshot().guarded(&self.guard)),
        }
    }

    /// The plans that these relations run, or would get.
    pub(super) fn plans(&self, entries: &[Arc<Entry>], catalog: &Catalog) -> Result<Vec<Planned>> {
        let writer = self.shared.writer()?;
        entries.iter().map(|entry| writer.views().plan_of(entry, catalog)).collect()
    }

    fn select(&mut self, query: &Query, parameters: &[Value]) -> Result<Rows> {
        let tables = self.tables(&query.plan.relations_read())?;
        // Only a script's query has its view installed before the events come.
        if let Some(history) = &query.history
            && tables.catalog().by_id(history.relation.id).is_none_or(|entry| entry.text != history.text)
        {
            let error = Error::new(ErrorKind::Unsupported, "a running engine does not keep a stream's past events");
            return Err(error.with_hint("add EMIT CHANGES to see new ones, or keep them with CREATE TABLE … AS SELECT"));
        }
        tables.select(query, parameters)
    }

    fn push(&mut self, view: &Entry, limit: Option<u64>, parameters: &[Value]) -> Result<Outcome> {
        let mut view = view.clone();
        if let Definition::View(plan) = &mut Arc::make_mut(&mut view.relation).definition {
            plan.fill_parameters(parameters);
        }
        let mut writer = self.shared.writer()?;
        let mut subscription = writer.push_query(view)?;
        read_unread(&mut writer, self.shared.workers)?;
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

    fn explain(&mut self, views: &[Arc<Entry>], catalog: &Catalog, analyze: bool) -> Result<Rows> {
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
