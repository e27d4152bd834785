//! One session's state, and how it carries out each kind of statement.

mod definitions;
mod named_files;
mod queries;
mod running;
mod transactions;
mod upstream;
mod writes;

use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;

use super::outcome::Outcome;
use super::records::RecordMaker;
use super::shared::Shared;
use super::transaction::Transaction;
use super::warnings::Warnings;
use super::writer::Mark;
use crate::connect::file::FileInput;
use crate::plan::RelationId;
use crate::setting::TEST;
use crate::spill::Reservation;
use crate::sql::{self, BindOptions, Bound, Catalog, Client, Lacking, Parsed, Properties, Setting, Statement};
use crate::store::{Guard, Speaker, evaluate_constant};
use crate::value::{DataType, Dialect, Value};
use crate::{Error, ErrorKind, Result};

pub(super) use running::Parameters;

pub(super) struct Session {
    pub(super) shared: Arc<Shared>,
    /// Bounds the queries that it runs once.
    pub(super) guard: Guard,
    /// Whether its SQL may name no file, nor a topic that a restart would connect to.
    pub(super) is_restricted: bool,
    /// Whether it runs a script, whose statements have no rivals and whose commits are counted in steps.
    pub(super) is_script: bool,
    /// What `SET dialect` has chosen, and what `RESET dialect` goes back to. `None` is the engine's.
    pub(super) dialect: Option<Dialect>,
    first_dialect: Option<Dialect>,
    /// The server's client that it is for, whether that may only read for now, and what `set_config` has asked of it.
    pub(super) client: Option<Arc<Client>>,
    pub(super) forbids_writes: bool,
    pub(super) setting_changes: Vec<[Value; 3]>,
    pub(super) transaction: Option<Transaction>,
    /// For the rows of the transaction, or else of the statement.
    pub(super) reservation: Reservation,
    /// The commits that hold writes of this session, until `commit` has reported their problems.
    unreported: Option<RangeInclusive<u64>>,
    makers: HashMap<RelationId, Arc<RecordMaker>>,
    pub(super) warnings: Warnings,
    /// The file that the statement in hand takes columns from, in place of a `PATH`.
    pub(super) sample: Option<FileInput>,
}

impl Session {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self {
            reservation: Reservation::new(shared.store.snapshot().memory()),
            shared,
            guard: Guard::default(),
            is_restricted: false,
            is_script: false,
            dialect: None,
            first_dialect: None,
            client: None,
            forbids_writes: false,
            setting_changes: Vec::new(),
            transaction: None,
            unreported: None,
            makers: HashMap::default(),
            warnings: Warnings::default(),
            sample: None,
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

    pub(super) fn take_warnings(&mut self) -> Vec<String> {
        for maker in self.makers.values() {
            self.warnings.add_standing(maker.warnings());
        }
        self.warnings.take()
    }

    pub(super) fn has_unreported_writes(&self) -> bool {
        self.unreported.is_some()
    }

    pub(super) fn speaker(&self) -> Speaker {
        Speaker { dialect: self.dialect, client: self.client.clone() }
    }

    /// As its transaction sees it, or else as readers do. A definition is visible by the time that it has committed.
    pub(super) fn catalog(&self) -> Catalog {
        match self.transaction.as_ref().and_then(Transaction::catalog) {
            Some(catalog) => catalog.clone(),
            None => self.shared.store.shown().catalog().clone(),
        }
    }

    pub(super) fn bind(&self, parsed: &Parsed, catalog: &Catalog, parameters: &[DataType]) -> Result<Bound> {
        let infer = |name: &str, lacking: Lacking, properties: &Properties| self.infer(name, lacking, properties);
        let options = BindOptions {
            endless: true,
            infer: Some(&infer),
            parameters,
            client: self.client.as_deref(),
            dialect: self.dialect,
            ..BindOptions::default()
        };
        sql::bind(parsed, catalog, options)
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
        if self.forbids_writes && statement.is_write() {
            return Err(writes::read_only());
        }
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

            Statement::Insert { .. }
            | Statement::InsertQuery { .. }
            | Statement::Update { .. }
            | Statement::Delete { .. }
            | Statement::Upsert { .. } => {
                let write = self.write_of(statement, parameters)?;
                wrote(self.write(write, bookmark)?)
            }
            Statement::Returning { write, returning } => {
                let write = self.write_of(*write, parameters.clone())?;
                Outcome::Rows(self.write_returning(write, returning, &parameters, bookmark)?)
            }

            Statement::Savepoint(action, name) => {
                self.savepoint(action, &name)?;
                done(Vec::new())
            }
            Statement::Begin { .. } if self.in_transaction() => {
                done(vec!["there is already a transaction in progress".to_owned()])
            }
            Statement::Commit | Statement::Rollback if !self.in_transaction() => {
                done(vec!["there is no transaction in progress".to_owned()])
            }
            Statement::Begin { read_only, repeatable_read } => {
                self.begin(read_only, repeatable_read);
                done(Vec::new())
            }
            Statement::Commit => {
                self.check_may_end_transaction()?;
                done(self.commit_transaction(bookmark)?)
            }
            Statement::Rollback => {
                self.check_may_end_transaction()?;
                self.rollback();
                done(Vec::new())
            }

            Statement::Wait(position) => {
                let functions = self.catalog().functions().clone();
                let position = position.map(|expr| evaluate_constant(&expr, &parameters, &functions)).transpose()?;
                self.wait_for_position(position.map(|text| text.as_str().unwrap_or_default().to_owned()))?;
                done(Vec::new())
            }

            Statement::Select(query) => Outcome::Rows(self.select(query, parameters)?),
            Statement::Push { view, limit } => self.push(&view, limit, &parameters)?,
            Statement::Explain { views, catalog, analyze } => Outcome::Rows(self.explain(&views, &catalog, analyze)?),
            Statement::Assert { .. } => {
                let error = Error::new(ErrorKind::Unsupported, "a running engine keeps no past changes to ASSERT on");
                return Err(error.with_hint(format!("run the script with {TEST}")));
            }
            Statement::CopyIn { .. } | Statement::CopyOut { .. } => {
                return Err(Error::new(ErrorKind::Unsupported, "COPY is for a server's clients"));
            }
        })
    }
}
