//! An engine's settings, and what follows from them.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::upstream::Upstream;
use crate::durable::Recovery;
use crate::expr::Functions;
use crate::plan::{Planner, Rewrites};
use crate::render::{Compute, Outcomes};
use crate::runtime::{Cluster, MAX_WORKERS, check_worker_count};
use crate::spill::{Disk, Memory, MemoryOptions, RealDisk};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) workers: Option<usize>,
    pub(crate) functions: Functions,
    pub(super) max_state: Option<u64>,
    pub(super) memory_options: MemoryOptions,
    /// It is made from those when it is first needed.
    pub(super) memory: OnceLock<Memory>,
    pub(crate) state: Option<PathBuf>,
    pub(super) checkpoint_every: Option<u64>,
    pub(crate) cluster: Option<Cluster>,
    pub(super) idle_timeout: Option<Duration>,
    /// The names, in lower case, of relations that may lose their history.
    pub(crate) rebuilt: BTreeSet<String>,
    pub(super) rewrites: Rewrites,
    pub(crate) upstream: Option<Arc<dyn Upstream>>,
    /// In place of the real one.
    pub(super) disk: Option<Arc<dyn Disk>>,
}

impl Settings {
    pub(crate) fn worker_count(&self) -> Result<usize> {
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_WORKERS);
        check_worker_count(self.workers.unwrap_or_else(cores))
    }

    pub(crate) fn memory(&self) -> &Memory {
        self.memory.get_or_init(|| {
            let mut options = self.memory_options.clone();
            if !self.is_follower() {
                options.folder = options.folder.or_else(|| self.state.clone());
            }
            Memory::new(options, self.disk())
        })
    }

    fn disk(&self) -> Arc<dyn Disk> {
        self.disk.clone().unwrap_or_else(|| Arc::new(RealDisk))
    }

    /// A folder that cannot be used is refused now, and not hours later when state first spills.
    fn check_temp_dir(&self) -> Result<()> {
        let Some(folder) = &self.memory_options.folder else { return Ok(()) };
        let file = std::fs::create_dir_all(folder).and_then(|()| self.memory().temporary_file());
        file.map(drop).map_err(|cause| Error::io(format_args!("use {} for temporary files", folder.display()), cause))
    }

    /// Sessions can replace a relation at any time, and its state must then be at hand.
    pub(crate) fn planner(&self, has_sessions: bool) -> Planner {
        Planner { is_durable: self.state.is_some() || has_sessions, rewrites: self.rewrites, ..Planner::default() }
    }

    /// Whether this is a process of a cluster that only computes.
    pub(crate) fn is_follower(&self) -> bool {
        self.cluster.as_ref().is_some_and(|cluster| cluster.process() != 0)
    }

    pub(crate) fn follow(&self) -> Result<()> {
        match &self.cluster {
            Some(cluster) if self.is_follower() => {
                self.check_temp_dir()?;
                Compute::follow(cluster, self.worker_count()?, self.functions.clone(), self.memory())
            }
            _ => Err(Error::new(ErrorKind::Usage, "only a cluster's processes other than 0 can follow")),
        }
    }

    /// Checks the settings, and locks and checks the state directory if there is one. It changes nothing in that.
    pub(crate) fn recovery(&self) -> Result<Option<Recovery>> {
        self.worker_count()?;
        if self.is_follower() {
            return Err(Error::new(ErrorKind::Usage, "only process 0 of a cluster runs statements"));
        }
        self.check_temp_dir()?;
        let Some(directory) = &self.state else { return Ok(None) };
        Recovery::open(directory, self.disk(), self.planner(false), &self.functions).map(Some)
    }

    pub(super) fn start_workers(&self) -> Result<(Compute, Outcomes)> {
        match &self.cluster {
            Some(cluster) => Compute::lead(cluster, self.worker_count()?, self.functions.clone(), self.memory()),
            None => Compute::start(self.worker_count()?, self.functions.clone(), self.memory()),
        }
    }
}
