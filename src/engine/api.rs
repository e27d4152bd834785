//! The public face of an engine.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::explain::{explain_dot, explain_text};
use super::outcome::Outcome;
use super::session::{Parameters, Session};
use super::shared::Shared;
use super::stats::Stats;
use super::transaction::Read;
use crate::setting::EXECUTE;
use crate::sql::{Parsed, parse};
use crate::store::{Reader, RelationInfo, Rows, Subscription, listed_parameters};
use crate::value::Dialect;
use crate::{Error, ErrorKind, Result};

/// A session of a running SQL engine. The workers stop when the last session is dropped.
///
/// A write takes effect whole or not at all, and once it has returned it cannot be taken back. It is visible and
/// durable when [`commit`](Self::commit) returns. To make several writes stand or fall together, use
/// [`transaction`](Self::transaction).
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
        for statement in parse(script, None)? {
            outcomes.push(self.run_parsed(&statement)?);
        }
        self.0.read_files()?;
        Ok(outcomes)
    }

    /// Runs one statement of any kind, with `parameters` for `$1`, `$2` and so on. One that fails changes nothing.
    ///
    /// ```
    /// use millpond::{Engine, Outcome};
    ///
    /// let mut engine = Engine::builder().workers(1).build()?;
    /// engine.execute("CREATE TABLE seats (seat INT PRIMARY KEY, guest VARCHAR);")?;
    /// let outcome = engine.run("INSERT INTO seats VALUES ($1, UPPER($2)) RETURNING guest", (7, "first"))?;
    /// let Outcome::Rows(rows) = outcome else { unreachable!() };
    /// assert_eq!(rows.deserialize::<String>()?, ["FIRST"]);
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn run(&mut self, sql: &str, parameters: impl Serialize) -> Result<Outcome> {
        self.run_one(sql, |_| Ok(()), &|count| listed_parameters(&parameters, count))
    }

    /// `check` may refuse the statement before it is bound.
    pub(super) fn run_one(
        &mut self,
        sql: &str,
        check: fn(&Parsed) -> Result<()>,
        parameters: Parameters<'_>,
    ) -> Result<Outcome> {
        let parsed = match only_statement(sql).and_then(|parsed| check(&parsed).map(|()| parsed)) {
            Ok(parsed) => parsed,
            // It may have been meant to write.
            Err(error) => return self.0.aborting(|_| Err(error)),
        };
        let outcome = self.0.run(&parsed, parameters)?;
        self.0.read_files()?;
        Ok(outcome)
    }

    /// It leaves new sources' files unread, so that the views which follow see all of them.
    pub(crate) fn run_parsed(&mut self, statement: &Parsed) -> Result<Outcome> {
        self.0.run(statement, &|count| listed_parameters(&(), count))
    }

    /// Answers a pull query, after committing this session's writes. Parameters are a tuple or a sequence.
    ///
    /// It changes nothing and opens no file, whatever the text is.
    pub fn query(&mut self, sql: &str, parameters: impl Serialize) -> Result<Rows> {
        let tables = self.0.tables(&[])?;
        if !self.in_transaction() {
            return tables.query(sql, parameters);
        }
        let prepared = tables.prepare(sql)?;
        let values = listed_parameters(&parameters, prepared.parameters().len())?;
        self.0.read(Read::Prepared(prepared, values), tables)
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

    /// The stream or table that has this name, in any letter case.
    pub fn relation(&self, name: &str) -> Result<RelationInfo> {
        self.0.catalog().find(name).map(|entry| RelationInfo::of(entry))
    }

    /// What the user should know of this session's files, values and transactions, and has not been told yet: such as
    /// that some decimals were rounded.
    pub fn take_warnings(&mut self) -> Vec<String> {
        self.0.take_warnings()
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
}

fn only_statement(sql: &str) -> Result<Parsed> {
    let statements = parse(sql, None)?;
    let count = statements.len();
    let [only] = statements.try_into().map_err(|_| {
        Error::new(ErrorKind::Usage, format!("expected one statement, but there are {count}"))
            .with_hint(format!("{EXECUTE} runs a script"))
    })?;
    Ok(only)
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").field("in_transaction", &self.in_transaction()).finish_non_exhaustive()
    }
}
