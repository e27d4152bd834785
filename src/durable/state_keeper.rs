//! The thread that writes the changes to saved state as they come, so that a checkpoint has little left to write.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender, bounded};

use super::census::Census;
use super::directory::{Directory, write_failure};
use super::merge::Merge;
use super::state_file::{Extent, StateWriter};
use crate::render::{OperatorDelta, StateDelta};
use crate::runtime::contain;
use crate::spill::Memory;
use crate::{Error, ErrorKind, Result};

const QUEUED_DELTAS: usize = 2;

/// Files are merged once this share of them is dead. Past the second share, the end of a run waits for that.
const DEAD_TO_MERGE: f64 = 0.5;
const DEAD_TO_WAIT: f64 = 0.75;

/// Files that are no larger than this are merged within a checkpoint.
const MOST_MERGED_AT_ONCE_BYTES: u64 = 256 << 10;

/// The way to the thread. It can be had before that has started.
#[derive(Clone)]
pub(crate) struct StateQueue(Sender<Request>);

/// Both ends of that.
pub(super) struct Channel {
    pub(super) queue: StateQueue,
    requests: Receiver<Request>,
}

enum Request {
    Write(StateDelta),
    Seal { is_last: bool, reply: Sender<Result<Sealed>> },
    Stop,
}

/// The durable files that hold all the changes so far.
pub(super) struct Sealed {
    pub(super) files: Vec<Extent>,
    /// Those that the last checkpoint may have had instead.
    pub(super) replaced: Vec<PathBuf>,
    pub(super) is_merging: bool,
}

pub(super) struct StateKeeper {
    queue: StateQueue,
    thread: Option<JoinHandle<()>>,
    /// The threads that may still be removing files.
    removals: Vec<JoinHandle<()>>,
}

struct Files {
    directory: Arc<Directory>,
    memory: Memory,
    /// From the oldest. While there is a merge, they are what it reads.
    closed: Vec<Extent>,
    open: Option<StateWriter>,
    next_number: u64,
    /// Without the files that are being merged.
    census: Census,
    merge: Option<Merge>,
    /// Whether the last process was killed and left most state dead. This one may be too, so its first checkpoint waits.
    is_wait_owed: bool,
}

impl Channel {
    pub(super) fn new() -> Self {
        let (sender, requests) = bounded(QUEUED_DELTAS);
        Self { queue: StateQueue(sender), requests }
    }
}

impl StateQueue {
    /// It blocks while the disk is behind. A failure is told at the next checkpoint, since the log has all until then.
    pub(crate) fn write(&self, delta: StateDelta) {
        if !delta.cleared.is_empty() || !delta.changes.is_empty() {
            _ = self.0.send(Request::Write(delta));
        }
    }
}

impl StateKeeper {
    /// Goes on after the files of a checkpoint, of which `census` has been taken.
    pub(super) fn start(
        directory: Arc<Directory>,
        memory: Memory,
        mut closed: Vec<Extent>,
        census: Census,
        channel: Channel,
    ) -> io::Result<Self> {
        let next_number = closed.iter().map(|file| file.number + 1).max().unwrap_or(0);
        let open = closed.pop().map(|last| StateWriter::resume(&directory, last)).transpose()?;
        let is_wait_owed = census.dead_share() > DEAD_TO_WAIT;
        let files = Files { directory, memory, closed, open, next_number, census, merge: None, is_wait_owed };
        let thread = thread::Builder::new().name("state".to_owned()).spawn(move || files.serve(&channel.requests))?;
        Ok(Self { queue: channel.queue, thread: Some(thread), removals: Vec::new() })
    }

    /// A merge that takes long goes on, and a later call has its result. After one that `is_last`, it is given up.
    pub(super) fn seal(&self, is_last: bool) -> Result<Sealed> {
        let (reply, answer) = bounded(1);
        _ = self.queue.0.send(Request::Seal { is_last, reply });
        answer.recv().unwrap_or_else(|_| Err(Error::new(ErrorKind::Worker, "the writing of state stopped")))
    }

    /// Removing a large file takes a while. One that stays is removed at the next start.
    pub(super) fn remove(&mut self, paths: Vec<PathBuf>) {
        let remove = move || paths.into_iter().for_each(|path| _ = std::fs::remove_file(path));
        self.removals.retain(|thread| !thread.is_finished());
        self.removals.extend(thread::Builder::new().name("remove".to_owned()).spawn(remove));
    }
}

impl Drop for StateKeeper {
    fn drop(&mut self) {
        _ = self.queue.0.send(Request::Stop);
        for thread in self.removals.drain(..).chain(self.thread.take()) {
            _ = thread.join();
        }
    }
}

impl Files {
    /// Nothing is written after a failure.
    fn serve(mut self, requests: &Receiver<Request>) {
        let mut outcome = Ok(());
        for request in requests {
            match request {
                Request::Write(delta) => outcome = outcome.and_then(|()| contain(|| self.write(delta))?),
                Request::Seal { is_last, reply } => {
                    let sealed = outcome.and_then(|()| self.seal(is_last));
                    outcome = sealed.as_ref().map(drop).map_err(Error::clone);
                    _ = reply.send(sealed);
                }
                Request::Stop => return,
            }
        }
    }

    fn write(&mut self, delta: StateDelta) -> Result<()> {
        self.try_write(delta).map_err(|cause| write_failure(&self.directory.path, cause))
    }

    fn try_write(&mut self, StateDelta { cleared, changes }: StateDelta) -> io::Result<()> {
        for relation in cleared {
            if self.census.has(relation) || self.merge.is_some() {
                self.writer()?.clear(relation)?;
                self.census.clear(relation);
            }
        }
        for OperatorDelta { relation, id, changes } in changes {
            for entries in changes.parts() {
                self.writer()?.write((relation, id), &entries)?;
                self.census.count((relation, id), &entries);
            }
        }
        Ok(())
    }

    fn writer(&mut self) -> io::Result<&mut StateWriter> {
        match &mut self.open {
            Some(writer) => Ok(writer),
            none => {
                self.next_number += 1;
                Ok(none.insert(StateWriter::create(&self.directory, self.next_number - 1)?))
            }
        }
    }

    fn seal(&mut self, is_last: bool) -> Result<Sealed> {
        let open = self.open.as_mut().map(StateWriter::sync).transpose();
        let mut open = open.map_err(|cause| write_failure(&self.directory.path, cause))?;
        let may_wait = std::mem::take(&mut self.is_wait_owed) || is_last;
        let mut replaced = self.take_merged(may_wait)?;
        if self.merge.is_none() && self.dead_share() > DEAD_TO_MERGE {
            self.closed.extend(open.take());
            self.open = None;
            let census = std::mem::take(&mut self.census);
            self.merge = Some(Merge::start(
                self.directory.clone(),
                self.closed.clone(),
                census,
                self.next_number,
                self.memory.clone(),
            )?);
            self.next_number += 1;
            replaced.extend(self.take_merged(may_wait)?);
        }
        Ok(Sealed {
            files: self.closed.iter().copied().chain(open).collect(),
            replaced,
            is_merging: self.merge.is_some(),
        })
    }

    /// That of all files. More may have died since a merge began than before.
    fn dead_share(&self) -> f64 {
        match &self.merge {
            Some(merge) => merge.census.clone().followed_by(&self.census).dead_share(),
            None => self.census.dead_share(),
        }
    }

    /// Puts the result of a merge in the place of its files, if it is there or worth waiting for, and gives their paths.
    fn take_merged(&mut self, may_wait: bool) -> Result<Vec<PathBuf>> {
        let is_awaited = may_wait && self.dead_share() > DEAD_TO_WAIT;
        let is_small = self.closed.iter().map(|file| file.length).sum::<u64>() <= MOST_MERGED_AT_ONCE_BYTES;
        let Some(merge) = self.merge.take_if(|merge| is_awaited || is_small || merge.is_finished()) else {
            return Ok(Vec::new());
        };
        let (file, census) = merge.wait()?;
        self.census = census.followed_by(&self.census);
        let replaced = std::mem::replace(&mut self.closed, vec![file]);
        Ok(replaced.iter().map(|file| self.directory.state_path(file.number)).collect())
    }
}
