//! Following a PostgreSQL database by logical replication.
//!
//! A [`Follower`] thread works in sessions. Each `describe`s the tables, takes a `snapshot` of those whose rows it does
//! not have, and then reads the `stream` of changes. Whatever the stream cannot convey ends the session: a lost
//! connection, a lost slot, a rewritten column, a partition that came or went. The next one then finds what it lacks.
//!
//! The `postgres` crate cannot open a replication connection, so this has a small blocking client of its own.

mod address;
mod changes;
mod connection;
mod database;
mod delivery;
mod describe;
mod follower;
mod login;
mod lsn;
mod messages;
mod position;
mod publication;
mod session;
mod slot;
mod snapshot;
mod socket;
mod status;
mod stream;
mod table;
mod tls;
mod types;
mod watch;

pub(super) use address::Address;
pub(super) use connection::refusal;
pub(crate) use database::{Database, Mode};
pub(crate) use delivery::{Delivery, Transactions};
pub(crate) use follower::Follower;
pub(crate) use lsn::Lsn;
pub(crate) use position::position_marks;
pub(crate) use table::Wanted;
