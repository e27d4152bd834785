//! Rows in PostgreSQL's text format, as `COPY` and logical replication give them.

#[cfg_attr(not(feature = "server"), allow(dead_code))]
pub(crate) mod escapes;
#[cfg(feature = "postgres")]
mod rows;

#[cfg(feature = "postgres")]
pub(crate) use rows::{Cell, TableRows};
