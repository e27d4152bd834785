//! What the server needs of a session, to keep PostgreSQL's rules.

use std::sync::Arc;
use std::time::Duration;

use super::api::Engine;
use super::explain::plan_columns;
use super::outcome::Outcome;
use super::stats::{OperatorStats, Stats};
use super::transaction::Read;
use super::write::Write;
use crate::runtime::Problem;
use crate::sql::{Bound, Client, CopyOptions, Entry, Parsed, Savepoint, Statement};
use crate::store::{Rows, listed_parameters};
use crate::value::{DataType, Dialect, Field, Value};
use crate::{Error, ErrorKind, Result};

/// What a statement takes and gives.
#[derive(Clone, Debug)]
pub(crate) struct Signature {
    pub(crate) parameters: Vec<DataType>,
    /// The columns of its rows or changes. Empty if it gives none.
    pub(crate) columns: Vec<Field>,
    /// For a push query, whether it gives a stream's events and not a table's changes.
    pub(crate) is_stream: Option<bool>,
    /// As in [`Bound`].
    pub(crate) has_oid_arrays: bool,
}

/// What comes of a client's statement, which may be a `COPY`.
pub(crate) enum Executed {
    /// The caller reads the rows, and gives them to [`Engine::insert_values`].
    CopyIn {
        table: String,
        columns: Vec<Field>,
        options: CopyOptions,
    },
    CopyOut {
        of: Outcome,
        options: CopyOptions,
    },
    Other(Outcome),
}

impl Signature {
    fn of(Bound { statement, parameters, has_oid_arrays, .. }: Bound) -> Self {
        let mut is_stream = None;
        let columns = match &statement {
            Statement::Select(query) => query.columns().to_vec(),
            Statement::Push { view, .. } => {
                is_stream = Some(view.relation.is_stream());
                view.relation.visible_columns().to_vec()
            }
            Statement::Returning { returning, .. } => returning.columns.clone(),
            Statement::Explain { .. } => plan_columns(),
            _ => Vec::new(),
        };
        Self { parameters, columns, is_stream, has_oid_arrays }
    }
}

impl Engine {
    /// Says who its statements are from, and whether they may write.
    pub(crate) fn set_client(&mut self, client: Client, forbids_writes: bool) {
        self.0.client = Some(Arc::new(client));
        self.0.forbids_writes = forbids_writes;
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.0.dialect.unwrap_or_else(|| self.0.catalog().functions().dialect())
    }

    /// Does what `SET dialect` does, or with `None` what `RESET dialect` does.
    pub(crate) fn set_dialect(&mut self, dialect: Option<Dialect>) {
        self.0.set_dialect(dialect);
    }

    /// Checks a statement without running it. Parameters that are not `declared`, or are `Null`, get inferred types.
    pub(crate) fn describe(&self, statement: &Parsed, declared: &[DataType]) -> Result<Signature> {
        let (catalog, _) = self.0.with_files_of(statement, self.0.catalog())?;
        self.0.bind(statement, &catalog, declared).map(Signature::of)
    }

    pub(crate) fn run_for_client(&mut self, parsed: &Parsed, values: &[Value]) -> Result<Executed> {
        let parameters = |count| listed_parameters(values, count);
        if parsed.command() != "COPY" {
            return self.0.run(parsed, &parameters).map(Executed::Other);
        }
        self.0.attempt(parsed, |session| match session.bind_to(parsed, &session.catalog(), &parameters)? {
            (Statement::CopyIn { target, columns, options }, _) => {
                let columns = columns.iter().map(|&column| target.relation.columns[column].clone()).collect();
                Ok(Executed::CopyIn { table: target.relation.name.clone(), columns, options })
            }
            (Statement::CopyOut { query, options }, values) => {
                Ok(Executed::CopyOut { of: session.execute(parsed, *query, values, None)?, options })
            }
            (other, values) => session.execute(parsed, other, values, None).map(Executed::Other),
        })
    }

    /// Adds rows of these columns as one step.
    pub(crate) fn insert_values(&mut self, source: &str, columns: &[&str], rows: Vec<Vec<Value>>) -> Result<u64> {
        self.0.write_to(source, |entry, maker, reservation| {
            let positions: Vec<usize> = columns.iter().map(|name| position(entry, name)).collect::<Result<_>>()?;
            let insertion = |values: Vec<Value>| {
                if values.len() != positions.len() {
                    let message = format!("a row has {} values for {} columns", values.len(), positions.len());
                    return Err(Error::new(ErrorKind::Data, message));
                }
                maker.insertion(maker.whole_row(positions.iter().copied().zip(values.into_iter().map(Some)))?)
            };
            maker.gathered(rows.into_iter().map(insertion), reservation).map(Write::Rows)
        })
    }

    /// Reads the files that new sources name in their `PATH`, and commits their records.
    pub(crate) fn read_files(&mut self) -> Result<()> {
        self.0.read_files()
    }

    /// For each call of `set_config` since the last time: the name, the value, and whether it is local.
    pub(crate) fn take_setting_changes(&mut self) -> Vec<[Value; 3]> {
        std::mem::take(&mut self.0.setting_changes)
    }

    /// Gives the number of savepoints that there are afterwards.
    pub(crate) fn savepoint(&mut self, action: Savepoint, name: &str) -> Result<usize> {
        self.0.savepoint(action, name)
    }

    pub(crate) fn begin(&mut self, read_only: bool, repeatable_read: bool) {
        self.0.begin(read_only, repeatable_read);
    }

    /// Begins a transaction for one statement that adds rows in pieces, and that nothing can conflict with.
    pub(crate) fn begin_loading(&mut self) {
        self.0.begin(false, false);
        if let Some(transaction) = &mut self.0.transaction {
            transaction.is_unchecked = true;
        }
    }

    /// With the `earlier` operators, if the workers are too busy to say in time.
    pub(crate) fn stats_within(&self, wait: Duration, earlier: Vec<OperatorStats>) -> Stats {
        self.0.shared.stats_within(wait, earlier)
    }

    pub(crate) fn has_uncommitted_effects(&self) -> bool {
        self.0.transaction.as_ref().is_some_and(|transaction| transaction.has_effects())
    }

    /// Those of the commits that this session has written to since it last asked.
    pub(crate) fn take_problems(&mut self) -> Vec<Problem> {
        self.0.take_problems()
    }

    /// Gives what the user should know of its definitions.
    pub(crate) fn commit_transaction(&mut self) -> Result<Vec<String>> {
        self.0.commit_transaction(None)
    }

    /// Answers a pull query through the cache of plans. `None` for any statement that a snapshot cannot answer.
    pub(crate) fn query_typed(&mut self, sql: &str, declared: &[DataType], values: &[Value]) -> Result<Option<Rows>> {
        let tables = self.0.tables(&[])?;
        let Ok(prepared) = tables.prepare_typed(sql, declared) else { return Ok(None) };
        self.0.read(Read::Prepared(prepared, values.to_vec()), tables).map(Some)
    }

    /// Whether a statement would miss something that the open transaction has done, until that has committed.
    pub(crate) fn needs_commit(&mut self, statement: &Parsed, declared: &[DataType]) -> bool {
        // Most statements of a long request read nothing, and need not be bound twice.
        let may_read = || {
            statement.is_read()
                || ["UPDATE", "DELETE"].contains(&statement.command())
                || ["SELECT", "CONFLICT"].iter().any(|word| statement.mentions(word))
        };
        if !self.has_uncommitted_effects() || !may_read() {
            return false;
        }
        let Ok(bound) = self.0.bind(statement, &self.0.catalog(), declared) else { return false };
        bound.statement.is_of_workers() || self.0.would_be_stale(&bound.statement.tables_read())
    }
}

fn position(entry: &Entry, column: &str) -> Result<usize> {
    entry.column_named(column).ok_or_else(|| {
        Error::new(ErrorKind::UnknownColumn, format!("{} has no column called {column}", entry.relation.name))
            .suggest(column, entry.relation.visible_columns().iter().map(|field| field.name.as_str()))
    })
}
