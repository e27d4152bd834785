//! A PostgreSQL database as a replay's input.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::demand::Needs;
use super::script::Script;
use crate::connect::postgres::{Database, Mode, Wanted};
use crate::engine::Upstream;
use crate::plan::RelationId;
use crate::sequence::{Input, Opener, PostgresReader, wanted};
use crate::setting::FOLLOW;
use crate::sql::{Catalog, Entry, Inferred, Lacking};
use crate::{Engine, Error, ErrorKind, Lag, Result};

/// Removes what following has made in the database at `url`, and says what that was.
///
/// With a `state` directory, that is its replication slot and its publication. A slot keeps the server from freeing its
/// log, so remove it when a pipeline ends for good. The directory stays usable: its next run reads the tables again.
/// With none, it is the publications that runs with no state have left behind when they were killed.
///
/// ```no_run
/// for object in millpond::detach("postgres://app@db/shop", Some("state".as_ref()))? {
///     println!("removed {object}");
/// }
/// # Ok::<(), millpond::Error>(())
/// ```
pub fn detach(url: &str, state: Option<&Path>) -> Result<Vec<String>> {
    let mut recovery = None;
    if let Some(path) = state {
        if !path.is_dir() {
            return Err(Error::new(ErrorKind::Usage, format!("there is no state directory at {}", path.display())));
        }
        recovery = Engine::builder().state(path).0.recovery()?;
    }
    let state = recovery.as_ref().map(|recovery| recovery.run().to_owned());
    Database::new(url, Mode { follow: false, state })?.detach()
}

/// Refuses sources that could not be read. It changes nothing in the database.
pub(super) fn open_input(database: &Arc<Database>, script: &Script, needs: &Needs, opener: &Opener) -> Result<Input> {
    let mut sources = Vec::new();
    for entry in script.sources() {
        let Some(source) = wanted(entry, &script.catalog)? else { continue };
        database.check(&source).map_err(|error| error.at(&entry.relation.name))?;
        sources.push(Wanted { schema: needs.narrowed(entry, source.schema), ..source });
    }
    database.hang_up();
    Ok(PostgresReader::open(database, sources, opener))
}

impl Upstream for Database {
    fn infer(&self, table: &str, lacking: Lacking) -> Result<Inferred> {
        self.infer(table, lacking)
    }

    fn check(&self, source: &Entry, catalog: &Catalog) -> Result<()> {
        if !self.mode.follow {
            let message = format!("the database has been read already, so {} would get no rows", source.relation.name);
            return Err(
                Error::new(ErrorKind::Usage, message).with_hint(format!("add {FOLLOW}, or put this in the script"))
            );
        }
        wanted(source, catalog)?.map_or(Ok(()), |source| self.check(&source))
    }

    fn position(&self) -> Result<String> {
        Ok(self.end_of_log()?.to_string())
    }

    fn has_reached(&self, position: &str, wait: Duration) -> Result<bool> {
        self.has_reached(position.parse()?, wait)
    }

    fn has_loaded(&self, source: RelationId, wait: Duration) -> Result<bool> {
        self.status.has_loaded(source, wait)
    }

    fn lag(&self) -> Lag {
        let (bytes, time) = self.status.lag();
        Lag { bytes, seconds: time.as_secs_f64(), is_connected: self.status.is_connected() }
    }
}
