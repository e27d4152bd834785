//! What comes of running a statement.

use crate::store::{Rows, Subscription};

/// The result of a statement.
#[derive(Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// It has no result to show.
    #[non_exhaustive]
    Done {
        /// Its first words, such as `INSERT` or `CREATE TABLE`.
        tag: &'static str,
        /// How many rows it inserted, updated or deleted.
        rows: Option<u64>,
        /// What the user should know.
        notices: Vec<String>,
    },
    /// The answer to a pull query, or to `SHOW`, `DESCRIBE` or `EXPLAIN`.
    Rows(Rows),
    /// A push query, which runs until this is dropped.
    Subscription(Subscription),
}
