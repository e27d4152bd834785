//! Looking out for what the stream does not say: changed definitions, and how far the log has grown.

use std::time::{Duration, Instant};

use super::Lsn;
use super::connection::Connection;
use super::delivery::{Interruption, Progress};
use super::status::Status;
use super::table::{Table, describe_sources};
use crate::connect::retry::Attempt;
use crate::value::postgres::Oid;

const INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Watch<'a> {
    /// An ordinary one, beside that of the stream.
    connection: &'a mut Connection,
    tables: &'a [Table],
    publication: &'a str,
    role: &'a str,
    status: &'a Status,
    /// Where the log ended at the last look, and when the tables were last described.
    end: Lsn,
    described_at: Lsn,
    looked_at: Instant,
}

impl<'a> Watch<'a> {
    pub(super) fn new(
        connection: &'a mut Connection,
        tables: &'a [Table],
        publication: &'a str,
        role: &'a str,
        status: &'a Status,
    ) -> Self {
        let start = Lsn::default();
        Self {
            connection,
            tables,
            publication,
            role,
            status,
            end: start,
            described_at: start,
            looked_at: Instant::now(),
        }
    }

    pub(super) fn end_of_log(&self) -> Lsn {
        self.end
    }

    pub(super) fn look_now(&mut self) -> Attempt<()> {
        let [end] = self.connection.query_row("SELECT pg_current_wal_flush_lsn()")?;
        self.end = end.parse()?;
        self.status.note_end_of_log(self.end);
        self.looked_at = Instant::now();
        self.flush_to(self.status.take_awaited())
    }

    /// Only what is flushed is sent, and a quiet database is slow to flush what is no commit. So this makes an empty one.
    fn flush_to(&mut self, position: Lsn) -> Attempt<()> {
        if position > self.end {
            self.connection
                .query(&format!("SELECT txid_current() WHERE pg_current_wal_insert_lsn() >= '{position}'"))?;
        }
        Ok(())
    }

    pub(super) fn look_if_due(&mut self) -> Attempt<()> {
        if self.looked_at.elapsed() < INTERVAL { Ok(()) } else { self.look_now() }
    }

    /// Describes the tables again, if the log has grown since they last were.
    pub(super) fn check_all(&mut self) -> Progress<()> {
        if self.described_at < self.end {
            self.check(self.tables.iter().collect())?;
            self.described_at = self.end;
        }
        Ok(())
    }

    /// For when the stream defines a table. One that is not known may be a new partition.
    pub(super) fn check_fed_by(&mut self, leaf: Oid) -> Progress<()> {
        let is_fed = |table: &&Table| table.description.leaves.iter().any(|own| own.oid == leaf);
        let fed: Vec<&Table> = self.tables.iter().filter(is_fed).collect();
        self.check(if fed.is_empty() { self.tables.iter().collect() } else { fed })
    }

    fn check(&mut self, tables: Vec<&Table>) -> Progress<()> {
        let sources = tables.iter().map(|table| &table.source);
        let now = describe_sources(self.connection, sources, self.publication, self.role)?;
        for (old, new) in tables.into_iter().zip(now.ok_or(Interruption::Redefined)?) {
            if new.fingerprint() != old.fingerprint() {
                return Err(Interruption::Redefined);
            }
            new.lacking_columns().into_iter().for_each(|notice| self.status.tell_once(notice));
        }
        Ok(())
    }
}
