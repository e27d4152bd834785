//! One destination of commits: as it is asked for, and once it is open.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::layout::Layout;
use crate::engine::Committed;
use crate::sql::{Catalog, Entry};
use crate::{Result, Sink};

/// Where one relation was asked to go.
pub(in crate::replay) enum Target {
    File(Layout, PathBuf),
    Database(String),
    Sink(Box<dyn Sink>),
    /// A number that stands for all its commits.
    Digest(Arc<AtomicU64>),
}

pub(super) trait Output: Send {
    fn write(&mut self, commits: &[Committed]) -> Result<()>;

    /// Whether a commit that it has been given is there for good.
    fn is_sink(&self) -> bool {
        false
    }

    /// Whether a sink holds this commit already.
    fn holds(&self, _commit: u64) -> bool {
        false
    }

    /// Goes on with another relation of its name, from that one's first commit. False if it cannot.
    fn switch_to(&mut self, _view: &Entry, _catalog: &Catalog) -> bool {
        false
    }

    /// Shows what it holds back, because another result is about to be shown.
    fn pause(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes what it has been given durable, and gives the length to resume from.
    fn sync(&mut self) -> Result<u64> {
        Ok(0)
    }

    /// Unless the input `is_whole`, what stands for the whole answer is left unwritten.
    fn finish(self: Box<Self>, is_whole: bool) -> Result<()>;
}

/// Not the standard stream, a device or a pipe.
pub(in crate::replay) fn is_file(path: &Path) -> bool {
    path != Path::new("-") && fs::metadata(path).map_or(true, |metadata| metadata.is_file())
}
