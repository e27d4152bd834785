//! `pg_catalog` and `information_schema`: the catalog as relations, which PostgreSQL's clients query.
//!
//! A query gets each as a constant table, made when it is bound. `relations.txt` has their columns.

mod client;
mod information;
mod objects;
mod rows;
mod schema;

pub(crate) use client::Client;
pub(super) use rows::System;
pub(super) use schema::{Schema, find_relation};
