//! Sinks and topics, through the real binary. The ignored tests need the servers that `scripts/` starts.
#![cfg(all(feature = "cli", any(feature = "kafka", feature = "postgres", feature = "sqlite")))]

#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod database;
#[cfg(feature = "kafka")]
mod kafka;
pub mod support;

#[cfg(feature = "postgres")]
pub use database::postgres::postgres_turn;
