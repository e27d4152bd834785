//! Merging state files into one that has only their live entries, on a thread of its own.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::census::Census;
use super::directory::{Directory, write_failure};
use super::live_state::for_each_live;
use super::state_file::{Extent, StateWriter};
use crate::runtime::Cancellation;
use crate::runtime::panic_error;
use crate::spill::Memory;
use crate::{Error, Result};

/// Dropping it gives the work up.
pub(super) struct Merge {
    thread: Option<JoinHandle<Result<(Extent, Census)>>>,
    cancellation: Cancellation,
    path: PathBuf,
    /// That of the files that it reads.
    pub(super) census: Census,
}

impl Merge {
    /// `census` is that of the files. The new one gets this `number`.
    pub(super) fn start(
        directory: Arc<Directory>,
        files: Vec<Extent>,
        census: Census,
        number: u64,
        memory: Memory,
    ) -> Result<Self> {
        let cancellation = Cancellation::default();
        let own_cancellation = cancellation.clone();
        let own_census = census.clone();
        let path = directory.state_path(number);
        let merge = move || {
            let failure = |cause| write_failure(&directory.state_path(number), cause);
            let check = || own_cancellation.check();
            let mut writer = StateWriter::create(&directory, number).map_err(failure)?;
            let mut merged = Census::default();
            for_each_live(&directory, &files, &own_census, &memory, &check, &mut |state| {
                check()?;
                merged.count_live((state.relation, state.id), state.entries.len());
                writer.write((state.relation, state.id), &state.entries).map_err(failure)
            })?;
            Ok((writer.sync().map_err(failure)?, merged))
        };
        let thread = thread::Builder::new().name("merge".to_owned()).spawn(merge);
        let thread = thread.map_err(|cause| Error::io("start a thread", cause))?;
        Ok(Self { thread: Some(thread), cancellation, path, census })
    }

    pub(super) fn is_finished(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Gives the new file, which is durable, and what it holds.
    pub(super) fn wait(mut self) -> Result<(Extent, Census)> {
        let thread = self.thread.take().expect("only this and dropping take it");
        thread.join().unwrap_or_else(|panic| Err(panic_error(&*panic)))
    }
}

impl Drop for Merge {
    fn drop(&mut self) {
        self.cancellation.cancel();
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
            _ = std::fs::remove_file(&self.path);
        }
    }
}
