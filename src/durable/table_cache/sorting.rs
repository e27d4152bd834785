//! The thread that sorts a cache's tails into its runs.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::contents::Contents;
use super::manifest::Manifest;
use crate::Result;
use crate::durable::directory::{Directory, write_failure};
use crate::runtime::Cancellation;
use crate::runtime::contain;
use crate::spill::{Account, Memory};

pub(super) enum Request {
    /// The tails before this one are complete.
    SortUntil(u64),
    /// From now on, the directory has a manifest.
    Announce,
    /// Makes the runs durable, and ends. No tail may be left.
    Close,
}

/// Dropping it waits for a close, and gives any other work up.
pub(super) struct Sorting {
    requests: Option<Sender<Request>>,
    cancellation: Cancellation,
    is_closing: bool,
    thread: Option<JoinHandle<()>>,
}

struct Sorted {
    directory: Arc<Directory>,
    manifest: Manifest,
    contents: Contents,
    file: File,
    account: Account,
    scratch: Account,
    is_announced: bool,
    cancellation: Cancellation,
}

impl Sorting {
    pub(super) fn start(directory: Arc<Directory>, manifest: Manifest, memory: &Memory) -> io::Result<Self> {
        let file = directory.create_cache_runs(manifest.runs)?;
        let cancellation = Cancellation::default();
        let mut sorted = Sorted {
            account: Account::writing(file.try_clone()?, &directory.memory()),
            scratch: Account::open(memory),
            directory,
            manifest,
            contents: Contents::default(),
            file,
            is_announced: false,
            cancellation: cancellation.clone(),
        };
        let (sender, requests) = unbounded();
        let thread = thread::Builder::new().name("cache".to_owned()).spawn(move || sorted.serve(&requests))?;
        Ok(Self { requests: Some(sender), cancellation, is_closing: false, thread: Some(thread) })
    }

    /// Fails if the thread has.
    pub(super) fn ask(&mut self, request: Request) -> io::Result<()> {
        self.is_closing |= matches!(request, Request::Close);
        let sent = self.requests.as_ref().and_then(|requests| requests.send(request).ok());
        sent.ok_or_else(|| io::Error::other("the cache is no longer sorted"))
    }
}

impl Drop for Sorting {
    fn drop(&mut self) {
        if !self.is_closing {
            self.cancellation.cancel();
        }
        self.requests = None;
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }
}

impl Sorted {
    /// After a failure, the last manifest still holds.
    fn serve(&mut self, requests: &Receiver<Request>) {
        while let Ok(first) = requests.recv() {
            let mut until = self.manifest.first_tail;
            for request in [first].into_iter().chain(requests.try_iter()) {
                match request {
                    Request::SortUntil(tail) => until = tail,
                    Request::Announce => self.is_announced = true,
                    Request::Close => self.manifest.is_closed = true,
                }
            }
            // The manifest on disk names these runs, so their room must not be used again before it is replaced.
            let announced = self.contents.clone();
            if !matches!(contain(|| self.sort(until)), Ok(Ok(()))) {
                self.account.keep_blocks();
                return;
            }
            drop(announced);
        }
        self.account.keep_blocks();
    }

    fn sort(&mut self, until: u64) -> Result<()> {
        let tails = self.manifest.first_tail..until;
        let check = || self.cancellation.check();
        self.contents.take_in(&self.directory, tails.clone(), &self.scratch, check, |runs, changes| {
            runs.add(changes.into_entries().take_while(|_| check().is_ok()), &self.account);
        })?;
        self.manifest.first_tail = until;
        self.replace_tails(tails).map_err(|cause| write_failure(&self.directory.path, cause))
    }

    fn replace_tails(&self, mut tails: Range<u64>) -> io::Result<()> {
        if self.manifest.is_closed {
            self.file.sync_data()?;
        }
        if self.is_announced {
            self.directory.replace_cache_manifest(&self.manifest.to_frame(&self.contents))?;
        }
        tails.try_for_each(|tail| fs::remove_file(self.directory.cache_path(tail)))
    }
}
