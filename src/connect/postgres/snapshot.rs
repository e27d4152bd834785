//! Reading tables whole, as they were at one moment.

use std::time::{Duration, Instant};

use super::Lsn;
use super::connection::Connection;
use super::delivery::{Delivery, Interruption, Outbox, Progress};
use super::status::Status;
use super::table::Table;
use crate::connect::retry::{Attempt, Failure};
use crate::format::postgres::TableRows;
use crate::{Error, ErrorKind};

const BEGIN: &str = "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ";

/// The user is told why nothing happens, once a slot has taken this long.
const LONG_WAIT: Duration = Duration::from_secs(5);

/// A transaction on a connection, until it is finished.
pub(super) struct Snapshot<'a>(&'a mut Connection);

impl<'a> Snapshot<'a> {
    /// One that has no position in the log.
    pub(super) fn begin(connection: &'a mut Connection, tables: &[&Table]) -> Attempt<Self> {
        connection.patience = None;
        connection.query(BEGIN)?;
        Self::holding(connection, tables)
    }

    /// Makes a slot, which is the only way to learn a snapshot's position. It waits for the transactions that are open.
    pub(super) fn with_slot(
        connection: &'a mut Connection,
        slot: &str,
        tables: &[&Table],
        status: &Status,
    ) -> Attempt<(Self, Lsn)> {
        connection.patience = None;
        connection.query(BEGIN)?;
        connection.begin_query(&format!("CREATE_REPLICATION_SLOT {slot} LOGICAL pgoutput USE_SNAPSHOT"))?;
        let started = Instant::now();
        while !connection.poll()? {
            if started.elapsed() > LONG_WAIT {
                status.tell_once("the snapshot waits for transactions that are open in the database".to_owned());
            }
        }
        let created = connection.finish_query()?;
        let position = created.first().and_then(|row| row.get(1)).map_or("", String::as_str).parse()?;
        Ok((Self::holding(connection, tables)?, position))
    }

    /// Locks the tables against `TRUNCATE` and rewrites, after which a snapshot sees them empty.
    fn holding(connection: &'a mut Connection, tables: &[&Table]) -> Attempt<Self> {
        let mut sql: String = tables.iter().map(|table| format!("{} LIMIT 0; ", table.query())).collect();
        let leaves = tables.iter().flat_map(|table| &table.description.leaves);
        let leaves: Vec<String> = leaves.map(|leaf| leaf.oid.to_string()).collect();
        sql += &format!(
            "SELECT oid::regclass FROM pg_class WHERE oid = ANY ('{{{}}}') AND relfilenode NOT IN (0, pg_relation_filenode(oid))",
            leaves.join(",")
        );
        match connection.query(&sql)?.pop() {
            None => Ok(Self(connection)),
            Some(table) => {
                let message = format!("{} was rewritten while its snapshot was taken", table.concat());
                Err(Failure::new(Error::new(ErrorKind::Io, message), true))
            }
        }
    }

    /// Sends the pieces that replace all rows of the source at `place`.
    pub(super) fn copy(&mut self, place: usize, table: &Table, outbox: &mut Outbox) -> Progress<()> {
        let failed = |error: Error| Interruption::Failed(vec![(table.source.relation.id, error)]);
        let mut rows = TableRows::new(&table.source.schema);
        rows.push_truncation(0);
        self.0.begin_query(&format!("COPY ({}) TO STDOUT", table.query()))?;
        loop {
            while !self.0.has_message()? {
                self.0.poll_in_bulk()?;
            }
            match self.0.receive()? {
                (b'd', line) => rows.push_copied(line).map_err(failed)?,
                (b'Z', _) => break,
                _ => {}
            }
            if rows.is_full() {
                outbox.send(Delivery::Piece(place, rows.take().map_err(failed)?))?;
            }
        }
        Ok(outbox.send(Delivery::Piece(place, rows.take().map_err(failed)?))?)
    }

    pub(super) fn finish(self) -> Attempt<()> {
        self.0.query("COMMIT").map(drop)
    }
}
