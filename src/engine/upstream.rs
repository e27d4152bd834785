//! A database whose tables feed sources, as sessions see it.

use std::time::Duration;

use crate::plan::RelationId;
use crate::setting::POSTGRES;
use crate::sql::{Catalog, Entry, Inferred, Lacking};
use crate::{Error, ErrorKind, Result};

pub(crate) trait Upstream: Send + Sync {
    fn infer(&self, table: &str, lacking: Lacking) -> Result<Inferred>;

    /// Refuses a source that could not be followed from now on.
    fn check(&self, source: &Entry, catalog: &Catalog) -> Result<()>;

    /// A position in its log that is past all that it has committed so far.
    fn position(&self) -> Result<String>;

    /// Waits a while for all before a position to become steps, and says whether it has.
    fn has_reached(&self, position: &str, wait: Duration) -> Result<bool>;

    /// The same, for a source's first rows.
    fn has_loaded(&self, source: RelationId, wait: Duration) -> Result<bool>;

    fn lag(&self) -> super::Lag;
}

/// For whatever needs such a database, where there is none.
pub(crate) fn no_upstream() -> Error {
    Error::new(ErrorKind::Usage, "no PostgreSQL database has been given").with_hint(format!("give one with {POSTGRES}"))
}
