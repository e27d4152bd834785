//! Commands from process 0 to the workers of the others, and their replies.

use std::io::{BufReader, BufWriter, Write};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::channel::Channel;
use super::config::Cluster;
use super::link::{Network, lost};
use crate::runtime::mailbox::{Mail, Mailbox, Status};
use crate::runtime::worker::{STACK_BYTES, contain};
use crate::{Error, Result};

/// A quiet connection carries a message this often, so that a host that vanishes is noticed.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long a peer may be silent before it counts as lost.
const MAX_SILENCE: Duration = Duration::from_secs(15);

const BUFFER_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
enum Message<T> {
    /// A command for a worker, or its reply. Workers are numbered within their process.
    Item(usize, T),
    Heartbeat,
    /// The last message, with the failure that ended the work.
    End(Option<Error>),
}

/// Sends what `next` gives until it ends. `next` waits no longer than a heartbeat.
fn spawn_writer<T: Serialize>(
    stream: &Channel,
    mut next: impl FnMut() -> Message<T> + Send + 'static,
) -> Result<JoinHandle<()>> {
    let mut writer = BufWriter::with_capacity(BUFFER_BYTES, with_timeouts(stream)?);
    spawn(move || {
        loop {
            let message = next();
            let is_sent = bincode::serialize_into(&mut writer, &message).is_ok() && writer.flush().is_ok();
            if !is_sent || matches!(message, Message::End(_)) {
                return;
            }
        }
    })
}

/// Takes items until the peer ends or is lost.
fn read<T: DeserializeOwned>(stream: Channel, peer: &str, mut take: impl FnMut(usize, T)) -> Result<()> {
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, stream);
    loop {
        match bincode::deserialize_from(&mut reader).map_err(|_| lost(peer))? {
            Message::Item(worker, item) => take(worker, item),
            Message::Heartbeat => {}
            Message::End(None) => return Ok(()),
            Message::End(Some(failure)) => return Err(failure),
        }
    }
}

/// Another handle to the connection, whose reads and writes give up on a silent peer.
fn with_timeouts(stream: &Channel) -> Result<Channel> {
    let failed = |cause| Error::io("set up a connection of the cluster", cause);
    stream.socket().set_read_timeout(Some(MAX_SILENCE)).map_err(failed)?;
    stream.socket().set_write_timeout(Some(MAX_SILENCE)).map_err(failed)?;
    Ok(stream.clone())
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    // Plans are encoded and decoded recursively.
    let builder = thread::Builder::new().name("cluster".to_owned()).stack_size(STACK_BYTES);
    builder.spawn(work).map_err(|cause| Error::io("start a thread", cause))
}

/// Process 0's ends of the connections to the others. Dropping it tells them to stop.
pub(in crate::runtime) struct Followers<C> {
    workers: Vec<RemoteWorker<C>>,
    writers: Vec<JoinHandle<()>>,
}

struct RemoteWorker<C> {
    /// Its number within its process.
    index: usize,
    /// The queue of that process's writer.
    commands: Sender<(usize, C)>,
}

impl<C> Default for Followers<C> {
    fn default() -> Self {
        Self { workers: Vec::new(), writers: Vec::new() }
    }
}

impl<C> Followers<C> {
    /// How many workers the other processes have together.
    pub(in crate::runtime) fn workers(&self) -> usize {
        self.workers.len()
    }

    /// `worker` is counted from the first of process 1.
    pub(in crate::runtime) fn send_to(&self, worker: usize, command: C) {
        if let Some(worker) = self.workers.get(worker) {
            _ = worker.commands.send((worker.index, command));
        }
    }
}

impl<C: Serialize + Send + 'static> Followers<C> {
    /// Starts a writer of commands and a reader of replies for each other process, which has `workers` workers.
    /// Each reader's thread first calls `prepare`.
    pub(in crate::runtime) fn lead<R: DeserializeOwned + Send + 'static>(
        cluster: &Cluster,
        network: &Network,
        workers: usize,
        mailbox: &Mailbox<R>,
        prepare: impl Fn() + Clone + Send + 'static,
    ) -> Result<Self> {
        let mut followers = Self::default();
        for (process, stream) in network.control.iter().enumerate() {
            let Some(stream) = stream else { continue };
            followers.start_writer(stream, workers, Arc::clone(&mailbox.status))?;

            let stream = with_timeouts(stream)?;
            let name = cluster.name(process);
            let mailbox = mailbox.clone();
            let prepare = prepare.clone();
            spawn(move || {
                prepare();
                let deliver = |worker, reply| mailbox.reply(process * workers + worker, reply);
                let outcome = contain(|| read(stream, &name, deliver)).flatten();
                // A follower has no reason of its own to end.
                mailbox.fail(outcome.err().unwrap_or_else(|| lost(&name)));
            })?;
        }
        Ok(followers)
    }

    fn start_writer(&mut self, stream: &Channel, workers: usize, status: Arc<Status>) -> Result<()> {
        let (sender, commands) = unbounded();
        let next_message = move || match commands.recv_timeout(HEARTBEAT) {
            Ok((worker, command)) => Message::<C>::Item(worker, command),
            Err(RecvTimeoutError::Timeout) => Message::Heartbeat,
            Err(RecvTimeoutError::Disconnected) => Message::End(status.failure()),
        };
        self.writers.push(spawn_writer(stream, next_message)?);
        self.workers.extend((0..workers).map(|index| RemoteWorker { index, commands: sender.clone() }));
        Ok(())
    }
}

impl<C> Drop for Followers<C> {
    fn drop(&mut self) {
        // Each writer sends its last message when its queue closes.
        self.workers.clear();
        for writer in self.writers.drain(..) {
            _ = writer.join();
        }
    }
}

/// Passes the commands of process 0 to `deliver`, and the replies of this one's `workers` back, until process 0 stops.
pub(in crate::runtime) fn follow<C: DeserializeOwned, R: Serialize + Send + 'static>(
    cluster: &Cluster,
    leader: &Channel,
    workers: usize,
    status: Arc<Status>,
    replies: Receiver<Mail<R>>,
    deliver: impl FnMut(usize, C),
) -> Result<()> {
    let first_worker = cluster.process * workers;
    spawn_writer(leader, move || match replies.recv_timeout(HEARTBEAT) {
        Ok(Mail::Reply { worker, reply }) => Message::Item(worker - first_worker, reply),
        Err(RecvTimeoutError::Timeout) => Message::Heartbeat,
        Ok(Mail::Failed) | Err(RecvTimeoutError::Disconnected) => Message::End(status.failure()),
    })?;
    // Whether the work has succeeded is for process 0 to say: a peer that stops first is no failure.
    read(with_timeouts(leader)?, &cluster.name(0), deliver)
}
