//! Starting a set of workers, sending them commands, and gathering their replies.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender, unbounded};
use serde::Serialize;
use serde::de::DeserializeOwned;
use timely::CommunicationConfig;
use timely::communication::allocator::AllocatorBuilder;
use timely::worker::Worker;

use super::cluster::{self, Cluster, Followers, Network};
use super::mailbox::{Mail, Mailbox, Status};
use super::worker::{Program, STACK_BYTES, WorkerChannels};
use crate::{Error, ErrorKind, Result};

/// The most workers that an engine may have.
pub(crate) const MAX_WORKERS: usize = 1024;

/// Sends commands to the workers. Dropping it stops them.
pub(crate) struct Workers<C> {
    local: Vec<LocalWorker<C>>,
    followers: Followers<C>,
    network: Option<Network>,
    status: Arc<Status>,
}

struct LocalWorker<C> {
    commands: Sender<C>,
    thread: JoinHandle<()>,
}

/// Gathers the workers' replies.
pub(crate) struct Replies<R> {
    receiver: Receiver<Mail<R>>,
    /// Each worker's replies that have come before those of the slowest.
    early: Vec<VecDeque<R>>,
    status: Arc<Status>,
}

type Started<P> = (Workers<<P as Program>::Command>, Replies<<P as Program>::Reply>);

pub(crate) fn check_worker_count(count: usize) -> Result<usize> {
    match count {
        0 => Err(Error::new(ErrorKind::Usage, "there must be at least one worker")),
        1..=MAX_WORKERS => Ok(count),
        _ => Err(Error::new(ErrorKind::Limit, format!("{count} workers are more than the limit of {MAX_WORKERS}"))),
    }
}

/// Starts `count` workers, each with a program of its own.
pub(crate) fn start<P: Program>(
    count: usize,
    program: impl Fn(&mut Worker) -> P + Send + Sync + 'static,
) -> Result<Started<P>> {
    check_worker_count(count)?;
    let config = if count == 1 { CommunicationConfig::Thread } else { CommunicationConfig::Process(count) };
    let (allocators, _) = config.try_build().map_err(|message| Error::new(ErrorKind::Worker, message))?;
    let (mailbox, receiver) = Mailbox::new();
    let workers = spawn(allocators, &mailbox, program)?;
    let replies = Replies::new(&workers, receiver);
    Ok((workers, replies))
}

/// Starts `count` workers in process 0 of a cluster, and leads as many in each other process.
///
/// A thread that will decode their replies first calls `prepare`.
pub(crate) fn lead<P: Program<Command: Serialize, Reply: DeserializeOwned>>(
    cluster: &Cluster,
    count: usize,
    program: impl Fn(&mut Worker) -> P + Send + Sync + 'static,
    prepare: impl Fn() + Clone + Send + 'static,
) -> Result<Started<P>> {
    let (mailbox, receiver) = Mailbox::new();
    let (mut workers, network) = join(cluster, count, &mailbox, program)?;
    let network = workers.network.insert(network);
    workers.followers = Followers::lead(cluster, network, count, &mailbox, prepare)?;
    let replies = Replies::new(&workers, receiver);
    Ok((workers, replies))
}

/// Runs `count` workers in another process of a cluster, until process 0 stops.
pub(crate) fn follow<P: Program<Command: DeserializeOwned, Reply: Serialize>>(
    cluster: &Cluster,
    count: usize,
    program: impl Fn(&mut Worker) -> P + Send + Sync + 'static,
) -> Result<()> {
    let (mailbox, receiver) = Mailbox::new();
    let (mut workers, network) = join(cluster, count, &mailbox, program)?;
    let network = workers.network.insert(network);
    let leader = network.control[0].take();
    let leader = leader.ok_or_else(|| Error::new(ErrorKind::Usage, "process 0 leads a cluster, and cannot follow"))?;
    let deliver = |worker, command| workers.send_to(worker, command);
    cluster::follow(cluster, &leader, count, Arc::clone(&workers.status), receiver, deliver)
}

/// Meets a cluster's other processes, and starts this one's workers.
fn join<P: Program>(
    cluster: &Cluster,
    count: usize,
    mailbox: &Mailbox<P::Reply>,
    program: impl Fn(&mut Worker) -> P + Send + Sync + 'static,
) -> Result<(Workers<P::Command>, Network)> {
    check_worker_count(count)?;
    let failures = mailbox.clone();
    let (network, allocators) = Network::open(cluster, count, Arc::new(move |error| failures.fail(error)))?;
    Ok((spawn(allocators, mailbox, program)?, network))
}

fn spawn<P: Program>(
    allocators: Vec<AllocatorBuilder>,
    mailbox: &Mailbox<P::Reply>,
    program: impl Fn(&mut Worker) -> P + Send + Sync + 'static,
) -> Result<Workers<P::Command>> {
    let program = Arc::new(program);
    let mut workers =
        Workers { local: Vec::new(), followers: Followers::default(), network: None, status: mailbox.status.clone() };
    // Timely's workers wait for each other as they start, so none starts before all have their threads.
    let (start_sender, start_signal) = unbounded();
    for (index, allocator) in allocators.into_iter().enumerate() {
        let (sender, commands) = unbounded();
        let channels = WorkerChannels { commands, mailbox: mailbox.clone() };
        let program = Arc::clone(&program);
        let start_signal = start_signal.clone();
        let run = move || {
            if start_signal.recv().is_ok() {
                channels.supervise(allocator, &*program);
            }
        };
        let thread =
            thread::Builder::new().name(format!("worker-{index}")).stack_size(STACK_BYTES).spawn(run).map_err(
                |cause| Error::io(format_args!("start worker {index}"), cause).with_hint("use fewer workers"),
            )?;
        workers.local.push(LocalWorker { commands: sender, thread });
    }
    for _ in &workers.local {
        _ = start_sender.send(());
    }
    Ok(workers)
}

impl<C> Workers<C> {
    /// In all processes.
    pub(crate) fn len(&self) -> usize {
        self.local.len() + self.followers.workers()
    }

    /// Gives each worker, in order, its command.
    pub(crate) fn send(&self, commands: impl IntoIterator<Item = C>) -> Result<()> {
        self.status.check()?;
        for (worker, command) in (0..self.len()).zip(commands) {
            self.send_to(worker, command);
        }
        Ok(())
    }

    /// A worker that has gone reports its own failure.
    fn send_to(&self, worker: usize, command: C) {
        match self.local.get(worker) {
            Some(local) => {
                _ = local.commands.send(command);
                local.thread.thread().unpark();
            }
            None => self.followers.send_to(worker - self.local.len(), command),
        }
    }
}

impl<C> Drop for Workers<C> {
    fn drop(&mut self) {
        self.status.ignore_failures();
        drop(std::mem::take(&mut self.followers));
        self.status.stop();
        for worker in &self.local {
            worker.thread.thread().unpark();
        }
        for worker in self.local.drain(..) {
            _ = worker.thread.join();
        }
    }
}

impl<R> Replies<R> {
    fn new<C>(workers: &Workers<C>, receiver: Receiver<Mail<R>>) -> Self {
        Self { receiver, early: (0..workers.len()).map(|_| VecDeque::new()).collect(), status: workers.status.clone() }
    }

    /// Fails if a worker has.
    pub(crate) fn check(&self) -> Result<()> {
        self.status.check()
    }

    /// It gets a message when [`Self::check`] may have begun to fail.
    pub(crate) fn failures(&self) -> Receiver<()> {
        self.status.rings.clone()
    }

    /// Waits for the next reply of every worker.
    pub(crate) fn next(&mut self) -> Result<Vec<R>> {
        while self.early.iter().any(VecDeque::is_empty) {
            self.check()?;
            let Ok(Mail::Reply { worker, reply }) = self.receiver.recv() else { return Err(self.status.error()) };
            self.early[worker].push_back(reply);
        }
        Ok(self.early.iter_mut().filter_map(VecDeque::pop_front).collect())
    }
}
