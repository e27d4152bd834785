//! The transactions that keep a table equal to a view, exactly once.
//!
//! Each one also writes its run and commit to a ledger table. That tells a resumed run where to go on, and tells a
//! retry whether the attempt whose reply was lost took effect.

use super::table::{Dialect, MARK, Table, quote};
use crate::connect::retry::{Attempt, FIRST_CONTACT, OUTAGE, retry};
use crate::connect::sink::Part;
use crate::connect::{Sink, SinkCommit, SinkView};
use crate::value::Batch;
use crate::{Error, ErrorKind, Result};

const LEDGER: &str = "millpond_sinks";

pub(super) trait Database: Send {
    type Connection: Connection;
    const DIALECT: Dialect;

    /// Names the database in messages.
    fn describe(&self) -> String;

    fn connect(&self) -> Attempt<Self::Connection>;
}

/// Dropping a connection rolls its transaction back.
pub(super) trait Connection: Send {
    /// Starts a transaction that keeps other sinks off the table, and with `creating` from creating any table.
    fn begin(&mut self, table: &str, creating: bool) -> Attempt<()>;

    /// Runs a statement whose parameters and result columns are text. Gives its first row.
    fn run(&mut self, sql: &str, parameters: &[&str]) -> Attempt<Option<Vec<String>>>;

    /// Runs such a statement for its effect alone.
    fn run_for_effect(&mut self, sql: &str, parameters: &[&str]) -> Attempt<()> {
        self.run(sql, parameters)?;
        Ok(())
    }

    /// Whether what has this name bears the [`MARK`]. `None` if the name is free.
    fn is_marked(&mut self, name: &str) -> Attempt<Option<bool>>;

    /// Makes a table take updates and deletes in a database that publishes its changes.
    fn allow_publishing(&mut self, _table: &Table) -> Attempt<()> {
        Ok(())
    }

    /// Deletes the keys of some rows.
    fn delete(&mut self, table: &Table, batch: &Batch, rows: &[usize]) -> Attempt<()>;

    /// Inserts some rows. With `replacing`, their keys may be there already.
    fn insert(&mut self, table: &Table, batch: &Batch, rows: &[usize], replacing: bool) -> Attempt<()>;
}

pub(super) struct Mirror<D: Database> {
    database: D,
    connection: Option<D::Connection>,
    /// The last commit of this run that the table is known to hold.
    last_commit: Option<u64>,
    table: Option<Table>,
}

/// What the ledger says of a table that exists.
struct Entry {
    definition: String,
    run: String,
    last_commit: Option<u64>,
}

impl Entry {
    /// The last commit that the table holds, if this run wrote it.
    fn last_commit_of(&self, view: &SinkView, table: &Table) -> Option<u64> {
        let is_this_run = self.run == view.run() && self.definition == table.definition;
        if is_this_run { self.last_commit } else { None }
    }
}

impl<D: Database> Mirror<D> {
    pub(super) fn new(database: D) -> Self {
        Self { database, connection: None, last_commit: None, table: None }
    }

    /// Does `work` in one transaction, again on a new connection if that could cure a failure.
    fn transact<T>(
        &mut self,
        view: &SinkView,
        creating: bool,
        work: impl Fn(&mut D::Connection, &Table) -> Attempt<T>,
    ) -> Result<T> {
        let locate = |error: Error| error.at(format!("sink {} in {}", view.name(), self.database.describe()));
        let is_first = self.table.is_none();
        let table = match &mut self.table {
            Some(table) => table,
            unopened => unopened.insert(Table::new(view, &D::DIALECT).map_err(locate)?),
        };
        if is_first && self.connection.is_none() {
            self.connection = Some(retry(FIRST_CONTACT, || self.database.connect()).map_err(locate)?);
        }
        let attempt = || {
            // The connection is put back only after a commit, so a failure drops it, and rolls back.
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => self.database.connect()?,
            };
            connection.begin(&table.name, creating)?;
            let outcome = work(&mut connection, table)?;
            connection.run("COMMIT", &[])?;
            self.connection = Some(connection);
            Ok(outcome)
        };
        retry(OUTAGE, attempt).map_err(locate)
    }
}

impl<D: Database> Sink for Mirror<D> {
    fn open(&mut self, view: &SinkView) -> Result<Option<u64>> {
        self.table = None;
        self.last_commit = self.transact(view, false, |connection, table| {
            let Some(entry) = look_up(connection, table)? else { return Ok(None) };
            connection.allow_publishing(table)?;
            Ok(entry.last_commit_of(view, table))
        })?;
        Ok(self.last_commit)
    }

    fn write(&mut self, commit: &SinkCommit) -> Result<()> {
        let expected = self.last_commit;
        self.transact(commit.view(), commit.is_snapshot(), |connection, table| {
            let entry = look_up(connection, table)?;
            match entry.as_ref().and_then(|entry| entry.last_commit_of(commit.view(), table)) {
                // An earlier attempt took effect, and only its reply was lost.
                Some(held) if held == commit.number() => return Ok(()),
                _ if commit.is_snapshot() => make_empty(connection, table, entry.as_ref())?,
                held if held != expected => return Err(taken_over().into()),
                _ => {}
            }
            apply(connection, table, commit)?;
            record_commit(connection, table, commit)
        })?;
        self.last_commit = Some(commit.number());
        Ok(())
    }
}

/// The table's entry, or `None` if there is no such table. One that no sink made is refused.
fn look_up(connection: &mut impl Connection, table: &Table) -> Attempt<Option<Entry>> {
    let ledger = connection.is_marked(LEDGER)?;
    if ledger == Some(false) || table.name.eq_ignore_ascii_case(LEDGER) {
        let message = format!("the name {LEDGER} is needed for the table where sinks record their commits");
        return Err(Error::new(ErrorKind::AlreadyExists, message).into());
    }

    let Some(marked) = connection.is_marked(&table.name)? else { return Ok(None) };
    let query = format!("SELECT definition, run, CAST(last_commit AS TEXT) FROM {LEDGER} WHERE name = $1");
    let row = if marked && ledger.is_some() { connection.run(&query, &[&table.name])? } else { None };
    let Some([definition, run, last_commit]) = row.and_then(|row| <[String; 3]>::try_from(row).ok()) else {
        let message = format!("{} already exists, and millpond did not make it", table.name);
        let error = Error::new(ErrorKind::AlreadyExists, message).with_hint("rename the view, or drop that table");
        return Err(error.into());
    };
    Ok(Some(Entry { definition, run, last_commit: last_commit.parse().ok() }))
}

/// Leaves an empty table. One of the right shape is kept, with any indexes and grants that it was given.
fn make_empty(connection: &mut impl Connection, table: &Table, entry: Option<&Entry>) -> Attempt<()> {
    let name = quote(&table.name);
    match entry {
        Some(entry) if entry.definition == table.definition => return clear(connection, table),
        Some(_) => connection.run_for_effect(&format!("DROP TABLE {name}"), &[])?,
        None => ensure_ledger(connection)?,
    }
    connection.run_for_effect(&format!("CREATE TABLE {name} ({})", table.definition), &[])?;
    connection.allow_publishing(table)
}

fn ensure_ledger(connection: &mut impl Connection) -> Attempt<()> {
    if connection.is_marked(LEDGER)?.is_some() {
        return Ok(());
    }
    let columns = "name TEXT PRIMARY KEY, definition TEXT NOT NULL, run TEXT NOT NULL, last_commit BIGINT NOT NULL";
    connection.run_for_effect(&format!("CREATE TABLE {LEDGER} ({columns}, {MARK})"), &[])
}

fn clear(connection: &mut impl Connection, table: &Table) -> Attempt<()> {
    connection.run_for_effect(&format!("DELETE FROM {}", quote(&table.name)), &[])
}

fn apply(connection: &mut impl Connection, table: &Table, commit: &SinkCommit) -> Attempt<()> {
    let replacing = !commit.is_snapshot() && !table.key.is_empty();
    for Part { batch, diffs } in commit.netted_parts(&table.key) {
        let (deleted, written): (Vec<usize>, Vec<usize>) = (0..diffs.len()).partition(|&row| diffs[row] < 0);
        if table.key.is_empty() {
            // With an empty key the table has at most one row, which any change replaces.
            clear(connection, table)?;
        } else {
            connection.delete(table, &batch, &deleted)?;
        }
        connection.insert(table, &batch, &written, replacing)?;
    }
    Ok(())
}

fn record_commit(connection: &mut impl Connection, table: &Table, commit: &SinkCommit) -> Attempt<()> {
    let upsert = format!(
        "INSERT INTO {LEDGER} VALUES ($1, $2, $3, CAST($4 AS BIGINT)) ON CONFLICT (name) \
         DO UPDATE SET definition = excluded.definition, run = excluded.run, last_commit = excluded.last_commit"
    );
    let number = commit.number().to_string();
    connection.run_for_effect(&upsert, &[&table.name, &table.definition, commit.view().run(), &number])
}

fn taken_over() -> Error {
    Error::new(ErrorKind::State, "the table no longer holds this run's last commit")
        .with_hint("another run has taken it over, or it was dropped or restored; run again to bring it up to date")
}
