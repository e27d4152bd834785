//! A session's waits for the database that is followed.

use std::sync::Arc;
use std::time::Duration;

use super::Session;
use crate::Result;
use crate::engine::upstream::{Upstream, no_upstream};
use crate::plan::RelationId;

/// How soon a wait notices that it has been cancelled.
const CANCEL_CHECK: Duration = Duration::from_millis(20);

impl Session {
    pub(super) fn upstream(&self) -> Result<&Arc<dyn Upstream>> {
        self.shared.upstream.as_ref().ok_or_else(no_upstream)
    }

    /// Until the views have all that the database had committed before a position, or with none by now.
    pub(super) fn wait_for_position(&self, position: Option<String>) -> Result<()> {
        let upstream = self.upstream()?;
        let position = match position {
            Some(position) => position,
            None => upstream.position()?,
        };
        self.wait_for(|| upstream.has_reached(&position, CANCEL_CHECK))
    }

    /// Until sources that have just been defined have their rows, or have failed.
    pub(super) fn wait_for_rows(&self, sources: &[RelationId]) -> Result<()> {
        for &source in sources {
            self.wait_for(|| {
                let tables = self.shared.store.snapshot();
                tables.catalog().check_readable(&[source])?;
                Ok(tables.catalog().by_id(source).is_none() || self.upstream()?.has_loaded(source, CANCEL_CHECK)?)
            })?;
        }
        Ok(())
    }

    fn wait_for(&self, is_sequenced: impl Fn() -> Result<bool>) -> Result<()> {
        while !is_sequenced()? {
            self.guard.check(0)?;
            self.shared.progress.check()?;
        }
        self.shared.commit().map(drop)
    }
}
