//! Loading a state directory, behind an engine that may already answer queries.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use crossbeam_channel::bounded;

use super::caching::Caching;
use super::progress::Progress;
use super::writer::Writer;
use crate::durable::Recovery;
use crate::store::Store;
use crate::{Error, ErrorKind, Result};

/// What the writer does once it has any state, and before any session has a turn.
pub(super) type Opening = Box<dyn FnOnce(&mut Writer) -> Result<()> + Send>;

pub(super) struct Loading {
    pub(super) recovery: Recovery,
    pub(super) checkpoint_every: Option<u64>,
    pub(super) caching: Caching,
    pub(super) is_cluster: bool,
    pub(super) opening: Opening,
}

impl Loading {
    pub(super) fn run(self, writer: &mut Writer) -> Result<()> {
        let directory = self.recovery.path().to_owned();
        let recovered = writer.recover(self.recovery, self.checkpoint_every);
        recovered.map_err(|error| if self.is_cluster { error } else { blame_state(&directory, error) })?;
        self.caching.take_over()?;
        (self.opening)(writer)
    }

    /// Runs it on a thread, which has the writer's turn by the time that this returns. A failure is the engine's.
    pub(super) fn spawn(
        self,
        writer: Arc<Mutex<Writer>>,
        store: Store,
        progress: Arc<Progress>,
    ) -> Result<JoinHandle<()>> {
        let (has_turn, wait) = bounded::<()>(0);
        let load = move || {
            let mut writer = writer.lock().unwrap_or_else(PoisonError::into_inner);
            drop(has_turn);
            match self.run(&mut writer) {
                Ok(()) => store.show_published(),
                Err(error) => _ = progress.fail(error),
            }
        };
        let thread = thread::Builder::new().name("load".to_owned()).spawn(load);
        _ = wait.recv();
        thread.map_err(|cause| Error::io("start a thread", cause))
    }
}

/// Only the operators can read their own state, and they take it on trust once its checksum is right. So a worker
/// that fails while it is loaded points at the state, unless the failure may be the loss of another process.
fn blame_state(directory: &Path, error: Error) -> Error {
    if error.kind() != ErrorKind::Worker {
        return error;
    }
    Error::caused(ErrorKind::State, format_args!("cannot load the state in {}", directory.display()), error)
}
