//! The sources that a [`Feed`](super::Feed) is reading into.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use crate::plan::RelationId;
use crate::sql::{Catalog, CatalogChange, Entry};
use crate::{Error, ErrorKind, Result};

/// A claim ends when it is dropped, which needs no turn at the writer.
#[derive(Default)]
pub(super) struct Claims(BTreeMap<RelationId, Weak<()>>);

impl Claims {
    /// `is_followed` is whether a replay reads into it.
    pub(super) fn add(&mut self, source: &Entry, is_followed: bool) -> Result<Arc<()>> {
        let name = &source.relation.name;
        if !source.is_source() {
            return Err(Error::new(ErrorKind::Invalid, format!("{name} is a view, and so can have no input")));
        }
        let has_own = source.properties.text("PATH").is_some() || source.postgres_table().is_some();
        if has_own || is_followed || self.has(source.relation.id) {
            return Err(Error::new(ErrorKind::Usage, format!("{name} has an input already")));
        }

        let claim = Arc::new(());
        self.0.retain(|_, claim| claim.strong_count() > 0);
        self.0.insert(source.relation.id, Arc::downgrade(&claim));
        Ok(claim)
    }

    /// Refuses a change that would take a source away from under its feed.
    pub(super) fn check(&self, change: &CatalogChange, before: &Catalog) -> Result<()> {
        let Some(source) = change.dropped.iter().filter(|&&id| self.has(id)).find_map(|&id| before.by_id(id)) else {
            return Ok(());
        };
        let message = format!("{} cannot be changed or dropped while a file is read into it", source.relation.name);
        Err(Error::new(ErrorKind::Usage, message).with_hint("stop that first"))
    }

    fn has(&self, source: RelationId) -> bool {
        self.0.get(&source).is_some_and(|claim| claim.strong_count() > 0)
    }
}
