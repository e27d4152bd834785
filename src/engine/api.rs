//! The public face of an engine.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::explain::{explain_dot, explain_text};
use super::records::RecordMaker;
use super::session::Session;
use super::shared::Shared;
use super::statement::{Outcome, Signature, Statement};
use super::stats::Stats;
use super::transaction::Read;
use super::write::Write;
use crate::runtime::Problem;
use crate::sequence::Written;
use crate::spill::Reservation;
use crate::sql::{Entry, Parsed};
use crate::store::{
    Reader, RelationInfo, Rows, Subscription, evaluate_constant, listed_parameters, own_types, to_parameters,
};
use crate::value::{DataType, Dialect, Field, Value, to_values};
use crate::{Error, ErrorKind, Result};

/// How often a statement is bound again while other sessions keep replacing what it names.
const MAX_BINDINGS: usize = 100;

/// A session of a running SQL engine.
///
/// Each write is a step of the open commit. Views show it once [`commit`](Self::commit) has returned, or this
/// session has read something. The workers stop when the last session is dropped.
///
/// ```
/// use millpond::Engine;
///
/// #[derive(serde::Serialize)]
/// struct Order { id: i64, restaurant: i64, cents: i64 }
///
/// let mut engine = Engine::builder().workers(2).build()?;
/// engine.execute(
///     "CREATE TABLE orders (id BIGINT PRIMARY KEY, restaurant BIGINT, cents BIGINT);
///      CREATE TABLE revenue AS SELECT restaurant, SUM(cents) AS cents FROM orders GROUP BY restaurant;",
/// )?;
/// engine.insert("orders", &Order { id: 1, restaurant: 5, cents: 900 })?;
/// engine.insert("orders", &Order { id: 2, restaurant: 5, cents: 300 })?;
/// engine.delete("orders", &1)?;
/// assert!(engine.commit()?.problems.is_empty());
///
/// let rows = engine.query("SELECT cents FROM revenue WHERE restaurant = $1", (5,))?;
/// assert_eq!(rows.deserialize::<(i64,)>()?, [(300,)]);
/// # Ok::<(), millpond::Error>(())
/// ```
pub struct Engine(pub(super) Session);

/// A commit that has become visible.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Commit {
    /// Its number, counted from 0.
    pub number: u64,
    /// The problems of the commits that this session has written to since it last asked. Sessions share commits.
    pub problems: Vec<Problem>,
}

impl Engine {
    pub(super) fn new(shared: Arc<Shared>, dialect: Option<Dialect>) -> Self {
        Self(Session::new(shared).starting_in(dialect))
    }

    /// Another session of the same engine, for another thread or client. It has its own transactions.
    pub fn session(&self) -> Self {
        Self(self.0.sibling())
    }

    /// A session whose SQL may name no file, nor a topic that a restart would connect to.
    pub fn restricted_session(&self) -> Self {
        let mut session = self.0.sibling();
        session.is_restricted = true;
        Self(session)
    }

    /// The dialect that this session's SQL is in.
    pub fn dialect(&self) -> Dialect {
        self.0.dialect.unwrap_or_else(|| self.0.catalog().functions().dialect())
    }

    /// Does what `SET dialect` does, or with `None` what `RESET dialect` does.
    ///
    /// Sessions and readers that are made from this one afterwards have the same dialect.
    pub fn set_dialect(&mut self, dialect: Option<Dialect>) {
        self.0.set_dialect(dialect);
    }

    /// Fails a query with [`ErrorKind::Limit`] once it holds about this many bytes. By default there is no limit.
    ///
    /// It applies to what this session runs once, which includes `UPDATE` and `DELETE`, and to its push queries. Sessions and
    /// readers that are made from this one afterwards have the same limit.
    pub fn set_max_query_memory(&mut self, bytes: u64) {
        self.0.guard.max_bytes = Some(bytes);
    }

    /// Fails a query with [`ErrorKind::Cancelled`] once `is_cancelled` says so. It is asked often while one computes.
    ///
    /// It applies to the same queries as [`set_max_query_memory`](Self::set_max_query_memory), and to a new view
    /// while it takes in its first rows.
    ///
    /// ```
    /// use std::time::{Duration, Instant};
    ///
    /// let mut engine = millpond::Engine::builder().build()?;
    /// engine.execute("CREATE TABLE t (n INT); INSERT INTO t SELECT EXPLODE(GENERATE_SERIES(1, 5000));")?;
    /// let deadline = Instant::now() + Duration::from_millis(10);
    /// engine.cancel_queries_when(move || Instant::now() > deadline);
    /// let error = engine.query("SELECT MAX(a.n + b.n + c.n) FROM t a, t b, t c", ()).unwrap_err();
    /// assert_eq!(error.kind(), millpond::ErrorKind::Cancelled);
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn cancel_queries_when(&mut self, is_cancelled: impl Fn() -> bool + Send + Sync + 'static) {
        self.0.guard.is_cancelled = Some(Arc::new(is_cancelled));
    }

    /// Runs a script's statements in order, and stops at the first that fails.
    ///
    /// A source's `PATH` is read before the next statement that reads, or else at the end of the script.
    pub fn execute(&mut self, script: &str) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        for statement in Statement::parse(script)? {
            outcomes.push(self.run(&statement, &[])?);
        }
        self.read_files()?;
        Ok(outcomes)
    }

    /// Runs one statement, with values for `$1`, `$2` and so on. One that fails changes nothing.
    ///
    /// If it is a write or a definition, its failure also aborts the open transaction. A `COMMIT` returns once the
    /// transaction is visible and durable, or fails with [`ErrorKind::Conflict`] if another session has changed what it
    /// read or wrote.
    pub fn run(&mut self, statement: &Statement, parameters: &[Value]) -> Result<Outcome> {
        let run = |session: &mut Session| run_in(session, &statement.0, parameters);
        if !self.in_transaction() {
            // A statement alone is bound again if another session has replaced what it names meanwhile.
            let is_settled = |outcome: &Result<Outcome>| {
                outcome.as_ref().err().is_none_or(|error| error.kind() != ErrorKind::Conflict)
            };
            let mut attempt = || self.0.aborting(run);
            return (0..MAX_BINDINGS).map(|_| attempt()).find(is_settled).unwrap_or_else(attempt);
        }
        match statement.command() {
            "COMMIT" | "ROLLBACK" => run(&mut self.0),
            _ if statement.is_read() => self.0.check_not_aborted().and_then(|()| run(&mut self.0)),
            _ => self.0.aborting(run),
        }
    }

    /// Reads the files that new sources name in their `PATH`, and commits their records.
    ///
    /// [`run`](Self::run) leaves that until a statement reads, so that views which are created first see all of a file.
    /// Call this when a series of such statements is over.
    pub fn read_files(&mut self) -> Result<()> {
        self.0.read_files()
    }

    /// Checks a statement without running it. Parameters that are not `declared`, or are `Null`, get inferred types.
    pub fn describe(&self, statement: &Statement, declared: &[DataType]) -> Result<Signature> {
        self.0.bind(&statement.0, declared).map(Signature::of)
    }

    /// Answers a pull query, after committing this session's writes. Parameters are a tuple or a sequence.
    pub fn query(&mut self, sql: &str, parameters: impl Serialize) -> Result<Rows> {
        let tables = self.0.tables(&[])?;
        if !self.in_transaction() {
            return tables.query(sql, parameters);
        }
        let prepared = tables.prepare(sql)?;
        let values = listed_parameters(&parameters, prepared.parameters().len())?;
        self.0.read(Read::Prepared(prepared, values), tables)
    }

    /// Adds an event to a stream, or a row to a table. A struct or a map gives columns by name, a tuple by position.
    pub fn insert<T: Serialize + ?Sized>(&mut self, source: &str, record: &T) -> Result<()> {
        self.insert_all(source, [record]).map(drop)
    }

    /// Adds several records as one step, and gives their number.
    pub fn insert_all(&mut self, source: &str, records: impl IntoIterator<Item: Serialize>) -> Result<u64> {
        self.write_rows(source, |_, maker, reservation| {
            let insertion = |record| {
                let values = to_values(&record, maker.relation.visible_columns())?;
                maker.insertion(maker.whole_row(values.into_iter().enumerate())?)
            };
            maker.gathered(records.into_iter().map(insertion), reservation)
        })
    }

    /// Adds rows of these columns, or of all if none is named, as one step. Text is cast to the column's type.
    pub fn insert_values(&mut self, source: &str, columns: &[&str], rows: Vec<Vec<Value>>) -> Result<u64> {
        self.write_rows(source, |entry, maker, reservation| {
            let positions: Vec<usize> = match columns {
                [] => (0..entry.relation.visible).collect(),
                _ => columns.iter().map(|name| position(entry, name)).collect::<Result<_>>()?,
            };
            let insertion = |values: Vec<Value>| {
                if values.len() != positions.len() {
                    let message = format!("a row has {} values for {} columns", values.len(), positions.len());
                    return Err(Error::new(ErrorKind::Data, message));
                }
                maker.insertion(maker.whole_row(positions.iter().copied().zip(values.into_iter().map(Some)))?)
            };
            maker.gathered(rows.into_iter().map(insertion), reservation)
        })
    }

    /// Deletes a key from a table. From a table with no key, it removes one copy of a row.
    pub fn delete<T: Serialize + ?Sized>(&mut self, table: &str, key: &T) -> Result<()> {
        self.delete_all(table, [key]).map(drop)
    }

    /// Deletes several keys as one step, and gives their number.
    pub fn delete_all(&mut self, table: &str, keys: impl IntoIterator<Item: Serialize>) -> Result<u64> {
        self.write_rows(table, |entry, maker, reservation| {
            let columns = entry.relation.visible_columns();
            let positions = entry.relation.key.clone().unwrap_or_else(|| (0..columns.len()).collect());
            let key_columns: Vec<Field> = positions.iter().map(|&column| columns[column].clone()).collect();
            let deletion = |key| {
                let values = to_values(&key, &key_columns)?;
                maker.deletion(maker.whole_row(positions.iter().copied().zip(values))?, 1)
            };
            maker.gathered(keys.into_iter().map(deletion), reservation)
        })
    }

    /// Ends the open commit, and waits until it is visible, and durable if there is a state directory.
    ///
    /// The writes of a transaction that is still open are not part of it.
    pub fn commit(&mut self) -> Result<Commit> {
        let number = self.0.shared.commit()?;
        Ok(Commit { number, problems: self.0.take_problems() })
    }

    /// Whether `BEGIN` has been run, and neither `COMMIT` nor `ROLLBACK` since.
    pub fn in_transaction(&self) -> bool {
        self.0.in_transaction()
    }

    /// Discards the open transaction, if there is one.
    pub fn rollback(&mut self) {
        self.0.rollback();
    }

    /// Follows a stream's events, or a table: first its rows, and then each commit's changes.
    pub fn subscribe(&self, name: &str) -> Result<Subscription> {
        self.0.shared.writer()?.subscribe(name)
    }

    /// A handle for reading from any thread, which never waits for a writer.
    pub fn reader(&self) -> Reader {
        self.0.shared.store.reader(&self.0.guard, self.0.speaker())
    }

    /// The streams and tables, in order of declaration.
    pub fn relations(&self) -> Vec<RelationInfo> {
        RelationInfo::all_of(&self.0.catalog())
    }

    /// The plan that one stream or table runs, or those of all views.
    pub fn explain(&self, view: Option<&str>) -> Result<String> {
        let catalog = self.0.catalog();
        let entries = match view {
            Some(name) => vec![catalog.find(name)?.clone()],
            None => catalog.entries().filter(|entry| !entry.is_source()).cloned().collect(),
        };
        explain_text(&self.0.plans(&entries, &catalog)?, &catalog, &[])
    }

    /// The whole dataflow, in Graphviz's language.
    pub fn explain_dot(&self) -> Result<String> {
        let catalog = self.0.catalog();
        let entries: Vec<_> = catalog.entries().cloned().collect();
        explain_dot(&self.0.plans(&entries, &catalog)?, &catalog)
    }

    /// Counts, timings, and the state of each operator.
    pub fn stats(&self) -> Stats {
        self.0.shared.stats()
    }

    fn write_rows(
        &mut self,
        name: &str,
        rows: impl FnOnce(&Entry, &RecordMaker, &mut Reservation) -> Result<Written>,
    ) -> Result<u64> {
        self.0.aborting(|session| {
            let (entry, maker) = writable(session, name)?;
            let written = rows(&entry, &maker, &mut session.reservation)?;
            session.write(Write::Rows(written), None)
        })
    }
}

fn run_in(session: &mut Session, parsed: &Parsed, parameters: &[Value]) -> Result<Outcome> {
    let mut bound = session.bind(parsed, &[])?;
    if let Some(types) = own_types(parameters, &bound.parameters) {
        bound = session.bind(parsed, &types)?;
    }
    let parameters = to_parameters(parameters, &bound.parameters)?;
    for [name, value, is_local] in &bound.setting_changes {
        let evaluate = |expr| evaluate_constant(expr, &parameters, session.catalog().functions());
        let change = [evaluate(name)?, evaluate(value)?, evaluate(is_local)?];
        session.setting_changes.push(change);
    }
    session.execute(parsed, bound.statement, parameters, None)
}

fn writable(session: &mut Session, name: &str) -> Result<(Arc<Entry>, Arc<RecordMaker>)> {
    let entry = session.catalog().find(name)?.clone();
    if !entry.is_source() || entry.read_only {
        let what = if entry.read_only { "a read-only source" } else { "a view" };
        return Err(Error::new(ErrorKind::Invalid, format!("{name} is {what}, and cannot be written to")));
    }
    let maker = session.maker(&entry)?;
    Ok((entry, maker))
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").field("in_transaction", &self.in_transaction()).finish_non_exhaustive()
    }
}

fn position(entry: &Entry, column: &str) -> Result<usize> {
    entry.column_named(column).ok_or_else(|| {
        Error::new(ErrorKind::UnknownColumn, format!("{} has no column called {column}", entry.relation.name))
            .suggest(column, entry.relation.visible_columns().iter().map(|field| field.name.as_str()))
    })
}
