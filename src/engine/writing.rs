//! The public ways to write, and to commit.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use serde::Serialize;

use super::api::Engine;
use super::outcome::Outcome;
use super::records::numbered;
use super::write::Write;
use crate::runtime::Problem;
use crate::sql::Parsed;
use crate::store::listed_parameters;
use crate::{Error, ErrorKind, Result};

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
    /// Adds an event to a stream, or a row to a table. A struct or a map gives columns by name, a tuple by position.
    pub fn insert<T: Serialize + ?Sized>(&mut self, source: &str, record: &T) -> Result<()> {
        self.insert_all(source, [record]).map(drop)
    }

    /// Adds several records as one step, and gives their number.
    pub fn insert_all(&mut self, source: &str, records: impl IntoIterator<Item: Serialize>) -> Result<u64> {
        self.0.write_to(source, |_, maker, reservation| maker.insertions(records, reservation).map(Write::Rows))
    }

    /// Deletes a key from a table. From a table with no key, it removes one copy of a row.
    pub fn delete<T: Serialize + ?Sized>(&mut self, table: &str, key: &T) -> Result<()> {
        self.delete_all(table, [key]).map(drop)
    }

    /// Deletes several keys as one step, and gives their number.
    pub fn delete_all(&mut self, table: &str, keys: impl IntoIterator<Item: Serialize>) -> Result<u64> {
        self.0.write_to(table, |_, maker, reservation| {
            let deletions = keys.into_iter().map(|key| maker.deletion(maker.row_with_key(&key)?, 1));
            maker.gathered(numbered(deletions), reservation).map(Write::Rows)
        })
    }

    /// Makes these the rows of a table, in one step that has only the difference. Gives how many rows it added,
    /// changed or removed.
    ///
    /// ```
    /// let mut engine = millpond::Engine::builder().workers(1).build()?;
    /// engine.execute("CREATE TABLE stock (item VARCHAR PRIMARY KEY, count INT);")?;
    /// engine.replace("stock", [("jam", 1), ("rice", 2), ("tea", 3)])?;
    /// assert_eq!(engine.replace("stock", [("rice", 2), ("tea", 4)])?, 2);
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn replace(&mut self, table: &str, rows: impl IntoIterator<Item: Serialize>) -> Result<u64> {
        self.0.write_to(table, |_, maker, reservation| Write::replacement(maker, maker.insertions(rows, reservation)?))
    }

    /// Runs an `INSERT`, `UPDATE`, `DELETE` or `TRUNCATE`, with `parameters` as for [`query`](Self::query). Gives the
    /// number of rows that it affected.
    pub fn write(&mut self, sql: &str, parameters: impl Serialize) -> Result<u64> {
        Ok(match self.run_one(sql, check_is_write, &|count| listed_parameters(&parameters, count))? {
            Outcome::Rows(returned) => returned.len() as u64,
            Outcome::Done { rows, .. } => rows.unwrap_or(0),
            Outcome::Subscription(_) => 0,
        })
    }

    /// Waits until all that this session has written is visible, and durable if there is a state directory.
    ///
    /// After SQL's `BEGIN`, it does what `COMMIT` does.
    pub fn commit(&mut self) -> Result<Commit> {
        self.0.check_may_end_transaction()?;
        let number = self.0.commit()?;
        Ok(Commit { number, problems: self.0.take_problems() })
    }

    /// Makes all that `work` writes one step, and commits it if `work` gives `Ok`. After an `Err` or a panic, none of it
    /// is kept. `work` gets this session, whose queries see its own writes.
    ///
    /// A transaction takes no lock. If another session has changed what it read or wrote, it fails with
    /// [`ErrorKind::Conflict`], and can be run again.
    ///
    /// ```
    /// use millpond::{Engine, Error, ErrorKind};
    ///
    /// let mut engine = Engine::builder().workers(1).build()?;
    /// engine.execute("CREATE TABLE accounts (id INT PRIMARY KEY, cents INT); INSERT INTO accounts VALUES (1, 50);")?;
    /// let transfer = engine.transaction(|tx| {
    ///     tx.write("UPDATE accounts SET cents = cents - $1 WHERE id = $2", (20, 1))?;
    ///     match tx.write("UPDATE accounts SET cents = cents + $1 WHERE id = $2", (20, 2))? {
    ///         0 => Err(Error::new(ErrorKind::Data, "there is no account 2")),
    ///         _ => Ok(()),
    ///     }
    /// });
    /// assert!(transfer.is_err());
    /// assert_eq!(engine.query("SELECT cents FROM accounts", ())?.deserialize::<i32>()?, [50]);
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn transaction<T, E: From<Error>>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<(T, Commit), E> {
        self.0.begin_scoped()?;
        let outcome = catch_unwind(AssertUnwindSafe(|| work(self)));
        if !matches!(outcome, Ok(Ok(_))) {
            self.0.rollback();
        }
        let value = outcome.unwrap_or_else(|panic| resume_unwind(panic))?;
        let number = self.0.commit()?;
        Ok((value, Commit { number, problems: self.0.take_problems() }))
    }

    /// Whether this session has written or defined anything, outside a transaction that is still open, since it last
    /// called [`commit`](Self::commit).
    pub fn has_written(&self) -> bool {
        self.0.has_unreported_writes()
    }

    /// Whether a transaction is open: that of [`transaction`](Self::transaction), or of SQL's `BEGIN`.
    pub fn in_transaction(&self) -> bool {
        self.0.in_transaction()
    }

    #[cfg(any(feature = "cli", feature = "server"))]
    pub(crate) fn rollback(&mut self) {
        self.0.rollback();
    }
}

fn check_is_write(statement: &Parsed) -> Result<()> {
    if statement.writes_rows() {
        return Ok(());
    }
    let error = Error::new(ErrorKind::Usage, format!("{} writes no rows", statement.command()));
    Err(statement.locate(error.with_hint("Engine::query answers a query, and Engine::run takes any statement")))
}
