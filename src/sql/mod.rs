//! SQL text to plans.
//!
//! Take `CREATE TABLE totals AS SELECT region, SUM(amount) FROM sales GROUP BY region`. [`parse`] gives its syntax
//! tree, whose nodes know their places in the text. [`bind`] looks `sales` up in the [`Catalog`], types each
//! expression, and builds a plan that mirrors the text: get, aggregate, project. It also decides that the view is a
//! table whose key is `region`. The result is a [`Statement`], which the engine carries out and the catalog then
//! records. Binding has no effects, so a statement that fails leaves nothing behind.
//!
//! Definitions are gathered in a [`DdlBatch`], which has them planned and yields a [`CatalogChange`]. A
//! [`ScriptBinder`] does that for a whole script, which may have been edited since it made the catalog.

mod bind;
mod catalog;
mod change;
mod ddl;
mod edit;
mod entry;
mod history;
mod implied;
mod index;
mod outline;
mod predecessors;
mod properties;
mod statement;
mod syntax;
mod system;

pub(crate) use bind::bind;
pub(crate) use catalog::{Catalog, unknown_relation};
pub(crate) use change::{CatalogChange, Planned};
pub(crate) use ddl::DdlBatch;
pub(crate) use edit::ScriptBinder;
pub(crate) use entry::{Entry, TopicLayout};
pub(crate) use history::Issuer;
pub(crate) use implied::Implied;
pub(crate) use properties::Properties;
pub(crate) use statement::{
    BindOptions, Bound, CopyOptions, Inferred, Lacking, OnConflict, Query, Returning, Savepoint, Setting, Standing,
    Statement,
};
#[cfg(feature = "server")]
pub(crate) use syntax::Movement;
#[cfg(feature = "cli")]
pub(crate) use syntax::is_complete;
pub(crate) use syntax::{ConnectionCommand, Parsed, parse};
pub(crate) use system::Client;
