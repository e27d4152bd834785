//! A database whose tables feed sources, and what can be asked of it outside a session.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use postgres_protocol::escape::{escape_identifier, escape_literal};
use rustls::ClientConfig;

use super::address::Address;
use super::connection::Connection;
use super::describe::describe;
use super::login::log_in;
use super::slot::Slot;
use super::socket::Socket;
use super::status::Status;
use super::table::{Table, Wanted, describe_sources};
use super::{Lsn, publication, slot, types};
use crate::connect::retry::{Attempt, FIRST_CONTACT, retry};
use crate::sql::{Inferred, Lacking};
use crate::value::find_field;
use crate::{Error, Field, Result};

/// The start of the name of every slot and publication that is made here.
const PREFIX: &str = "millpond_";
const TEMPORARY_PREFIX: &str = "millpond_temporary_";

#[derive(Clone, Default)]
pub(crate) struct Mode {
    pub(crate) follow: bool,
    /// What tells the state directory from any other, if there is one.
    pub(crate) state: Option<String>,
}

impl Mode {
    /// If not, one snapshot is all that is read.
    pub(crate) fn replicates(&self) -> bool {
        self.follow || self.state.is_some()
    }
}

pub(crate) struct Database {
    address: Address,
    tls: Arc<ClientConfig>,
    pub(crate) mode: Mode,
    pub(crate) status: Status,
    /// A connection that is kept for the next question, with its role.
    idle: Mutex<Option<(Connection, String)>>,
}

impl Database {
    /// Nothing is contacted yet.
    pub(crate) fn new(url: &str, mode: Mode) -> Result<Self> {
        let address = Address::parse(url)?;
        let tls = Arc::new(address.tls.client_config()?);
        Ok(Self { address, tls, mode, status: Status::default(), idle: Mutex::default() })
    }

    /// The key of a table, and its columns, if those are lacking too.
    pub(crate) fn infer(&self, table: &str, lacking: Lacking) -> Result<Inferred> {
        self.ask(|connection, _| {
            let description = describe(connection, table, "")?;
            let key = description.keys.iter().find(|key| key.is_identity).map(|key| key.columns.clone());
            let mut columns: Vec<Field> = Vec::new();
            let wanted = if lacking == Lacking::Key { &[][..] } else { &description.columns };
            for column in wanted {
                let is_unsent = column.is_generated && self.mode.replicates();
                if !is_unsent && find_field(&columns, &column.name).is_none() {
                    columns.push(Field::new(&column.name, types::infer(connection, &description, column)?));
                }
            }
            Ok(Inferred { columns, key: key.unwrap_or_default() })
        })
    }

    /// Finds what would keep a source from being read, and changes nothing.
    pub(crate) fn check(&self, source: &Wanted) -> Result<()> {
        let publication = self.durable_name().unwrap_or_default();
        self.ask(|connection, role| {
            if self.mode.replicates() {
                slot::check_may_replicate(connection, role)?;
            }
            self.table_of(source, connection, role, &publication).map(drop)
        })
    }

    /// A position that is past every transaction which has committed so far.
    pub(crate) fn end_of_log(&self) -> Result<Lsn> {
        // What has not been flushed is not sent, and is then worth waiting for only if it may be a commit.
        let query = "SELECT CASE current_setting('synchronous_commit') \
            WHEN 'off' THEN pg_current_wal_insert_lsn() ELSE pg_current_wal_flush_lsn() END";
        let [end] = self.ask(|connection, _| connection.query_row(query))?;
        end.parse()
    }

    /// Waits a while for all that was committed before a position to become steps, and says whether it has.
    pub(crate) fn has_reached(&self, position: Lsn, wait: Duration) -> Result<bool> {
        if !self.status.has_reached(position, wait)? {
            return Ok(false);
        }
        // The stream passes over a change to a definition, which the follower notices only later.
        let (publication, sources) = self.status.followed();
        let known = self.status.position();
        let look = |connection: &mut Connection, role: &str| describe_sources(connection, &sources, &publication, role);
        let is_current = !self.status.is_following()
            || self.ask(look)?.is_some_and(|tables| tables.iter().all(|table| known.is_current(table)));
        if !is_current {
            std::thread::sleep(wait);
        }
        Ok(is_current)
    }

    /// Removes the slot and the publication of the state, or with none the publications of runs that were killed.
    ///
    /// Says what it has removed.
    pub(crate) fn detach(&self) -> Result<Vec<String>> {
        self.ask(|connection, _| {
            let mut removed = Vec::new();
            let condition = match self.durable_name() {
                Some(name) => {
                    if Slot::find_free(connection, &name)?.is_some() {
                        slot::remove(connection, &name)?;
                        removed.push(format!("the slot {name}"));
                    }
                    format!("pubname = {}", escape_literal(&name))
                }
                None => format!(
                    "pubname ~ '^{TEMPORARY_PREFIX}[0-9a-f]{{16}}$' AND pg_has_role(pubowner, 'USAGE') \
                     AND NOT EXISTS (SELECT FROM pg_replication_slots WHERE starts_with(slot_name, pubname))"
                ),
            };
            for name in connection.query(&format!("SELECT pubname FROM pg_publication WHERE {condition}"))?.concat() {
                publication::remove(connection, &escape_identifier(&name))?;
                removed.push(format!("the publication {name}"));
            }
            Ok(removed)
        })
    }

    /// Closes the connection that was kept for questions.
    pub(crate) fn hang_up(&self) {
        *self.idle.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// For a follower's publication and slot.
    pub(super) fn new_name(&self) -> Result<String> {
        if let Some(name) = self.durable_name() {
            return Ok(name);
        }
        let random = getrandom::u64().map_err(|cause| std::io::Error::other(cause.to_string()));
        let random = random.map_err(|cause| Error::io("get random bytes", cause))?;
        Ok(format!("{TEMPORARY_PREFIX}{random:016x}"))
    }

    /// Unlike a slot, a publication cannot be temporary. If this fails, `detach` finds it later.
    pub(super) fn remove_if_temporary(&self, publication: &str) {
        if self.mode.follow
            && self.mode.state.is_none()
            && let Ok((mut connection, _)) = self.connect(&Arc::default())
        {
            connection.patience = Some(FIRST_CONTACT);
            _ = publication::remove(&mut connection, publication);
        }
    }

    pub(super) fn table_of(
        &self,
        source: &Wanted,
        connection: &mut Connection,
        role: &str,
        publication: &str,
    ) -> Attempt<Table> {
        let table = Table::new(source, describe(connection, &source.table, publication)?, role)?;
        if self.mode.replicates() {
            table.check_can_be_followed(role)?;
        }
        Ok(table)
    }

    /// With its role, ready for SQL.
    pub(super) fn connect(&self, stop: &Arc<AtomicBool>) -> Attempt<(Connection, String)> {
        let mut connection = self.open(stop, false)?;
        let [role] = connection.query_row("SELECT quote_ident(current_user)")?;
        Ok((connection, role))
    }

    pub(super) fn connect_to_replicate(&self, stop: &Arc<AtomicBool>) -> Attempt<Connection> {
        self.open(stop, true)
    }

    fn open(&self, stop: &Arc<AtomicBool>, replicates: bool) -> Attempt<Connection> {
        let mut connection = Connection::new(Socket::connect(&self.address.config, &self.tls)?, stop.clone());
        log_in(&mut connection, &self.address.config, replicates)?;
        Ok(connection)
    }

    fn durable_name(&self) -> Option<String> {
        self.mode.state.as_ref().map(|state| format!("{PREFIX}{state}"))
    }

    fn ask<T>(&self, mut question: impl FnMut(&mut Connection, &str) -> Attempt<T>) -> Result<T> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        retry(FIRST_CONTACT, || {
            let kept = idle().take();
            let (mut connection, role) = match kept {
                Some(kept) => kept,
                None => self
                    .connect(&Arc::default())
                    .map_err(|failure| failure.of(format_args!("cannot connect to {self}")))?,
            };
            let answer = question(&mut connection, &role)?;
            *idle() = Some((connection, role));
            Ok(answer)
        })
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}
