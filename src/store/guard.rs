//! What stops a query that runs too long or grows too large.

use std::sync::Arc;
use std::time::Duration;

use crate::wording::size_text;
use crate::{Error, ErrorKind, Result};

/// How soon a statement that is waiting notices that it has been cancelled.
pub(crate) const CANCEL_CHECK: Duration = Duration::from_millis(20);

#[derive(Clone, Default)]
pub(crate) struct Guard {
    pub(crate) max_bytes: Option<u64>,
    pub(crate) is_cancelled: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

impl Guard {
    pub(crate) fn excess(limit: u64) -> Error {
        let message = format!("the query needs more memory than its limit of {}", size_text(limit));
        Error::new(ErrorKind::Limit, message).with_hint("look for a join that lacks its condition")
    }

    /// Whether a query that holds this many bytes may go on.
    pub(crate) fn check(&self, bytes: usize) -> Result<()> {
        if let Some(limit) = self.max_bytes
            && bytes as u64 > limit
        {
            return Err(Self::excess(limit));
        }
        match &self.is_cancelled {
            Some(is_cancelled) if is_cancelled() => Err(Error::new(ErrorKind::Cancelled, "the query was cancelled")),
            _ => Ok(()),
        }
    }
}
