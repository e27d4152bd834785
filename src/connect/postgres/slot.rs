//! Replication slots, and what a server and a role need to have one.

use postgres_protocol::escape::escape_literal;
use serde::Deserialize;

use super::Lsn;
use super::connection::Connection;
use super::describe::cured_by;
use super::position::Identity;
use crate::connect::retry::{Attempt, Failure};
use crate::{Error, ErrorKind};

/// The first version that says whether a slot has lost its log.
const OLDEST_VERSION: u32 = 13;

#[derive(Deserialize)]
struct Settings {
    version: u32,
    wal_level: String,
    max_wal_senders: u32,
    may_replicate: bool,
}

#[derive(Deserialize)]
pub(super) struct Slot {
    /// The process that holds it.
    holder: Option<u32>,
    /// It sends nothing that was committed before this. `None` until it has been made.
    confirmed: Option<String>,
    pub(super) has_lost_log: bool,
}

pub(super) fn check_may_replicate(connection: &mut Connection, role: &str) -> Attempt<()> {
    // Hosted databases give the right through a role of their own.
    let query = "SELECT current_setting('server_version_num')::int / 10000 AS version, \
        current_setting('wal_level') AS wal_level, current_setting('max_wal_senders')::int AS max_wal_senders, \
        EXISTS (SELECT FROM pg_roles WHERE rolname = current_user AND (rolsuper OR rolreplication) \
            OR rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER')) AS may_replicate";
    let Some(settings) = connection.query_as::<Settings>(query)?.pop() else { return Ok(()) };
    let refusal = if settings.version < OLDEST_VERSION {
        Error::new(ErrorKind::Unsupported, format!("following needs PostgreSQL {OLDEST_VERSION} or later"))
    } else if settings.wal_level != "logical" {
        needs_setting(format!("the server's wal_level is {}", settings.wal_level), "wal_level = logical")
    } else if settings.max_wal_senders == 0 {
        needs_setting("the server's max_wal_senders is 0".to_owned(), "max_wal_senders = 10")
    } else if !settings.may_replicate {
        cured_by(format!("{role} may not replicate"), format!("ALTER ROLE {role} REPLICATION"))
    } else {
        return Ok(());
    };
    Err(refusal.into())
}

fn needs_setting(problem: String, setting: &str) -> Error {
    let hint = format!("in the database, run: ALTER SYSTEM SET {setting}; and then restart the server");
    Error::new(ErrorKind::Invalid, problem).with_hint(hint)
}

/// On a replication connection. With the end of the log.
pub(super) fn identify(connection: &mut Connection) -> Attempt<(Identity, Lsn)> {
    let [system, timeline, end, database] = connection.query_row("IDENTIFY_SYSTEM")?;
    Ok((Identity { server: format!("{system} {database}"), timeline }, end.parse()?))
}

impl Slot {
    /// Fails, for now, while another connection holds it.
    pub(super) fn find_free(connection: &mut Connection, name: &str) -> Attempt<Option<Self>> {
        let query = format!(
            "SELECT active_pid AS holder, confirmed_flush_lsn AS confirmed, \
             wal_status IS NOT DISTINCT FROM 'lost' AS has_lost_log FROM pg_replication_slots WHERE slot_name = {}",
            escape_literal(name)
        );
        match connection.query_as::<Self>(&query)?.pop() {
            Some(Self { holder: Some(process), .. }) => {
                let problem = format!("the slot {name} is held by the server's process {process}");
                let hint = format!("if no millpond is using it, run: SELECT pg_terminate_backend({process});");
                Err(Failure::new(Error::new(ErrorKind::Io, problem).with_hint(hint), true))
            }
            slot => Ok(slot),
        }
    }

    /// Whether it still has all that was committed from here on.
    pub(super) fn reaches_back_to(&self, position: Lsn) -> bool {
        self.confirmed.as_ref().and_then(|text| text.parse::<Lsn>().ok()).is_some_and(|start| start <= position)
    }
}

pub(super) fn check_has_room(connection: &mut Connection) -> Attempt<()> {
    let query = "SELECT count(slot_name) < most, most + 10 FROM CAST(current_setting('max_replication_slots') AS int) most \
        LEFT JOIN pg_replication_slots ON true GROUP BY most";
    let [has_room, more] = connection.query_row(query)?;
    if has_room != "t" {
        let setting = format!("max_replication_slots = {more}");
        return Err(needs_setting("the server has no free replication slot".to_owned(), &setting).into());
    }
    Ok(())
}

pub(super) fn remove(connection: &mut Connection, name: &str) -> Attempt<()> {
    connection.query(&format!("SELECT pg_drop_replication_slot({})", escape_literal(name))).map(drop)
}
