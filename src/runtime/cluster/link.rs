//! Timely's networking, over connections whose loss is an error and not a panic.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender, bounded};
use timely::communication::Hooks;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::allocator::{AllocatorBuilder, ProcessBuilder};

use super::channel::Channel;
use super::config::Cluster;
use super::handshake;
use crate::{Error, ErrorKind, Result};

type OnFailure = Arc<dyn Fn(Error) + Send + Sync>;

pub(super) fn lost(name: &str) -> Error {
    Error::new(ErrorKind::Worker, format!("lost the connection to {name}"))
}

/// This process's connections. Drop it after its workers have stopped.
pub(in crate::runtime) struct Network {
    pub(in crate::runtime) control: Vec<Option<Channel>>,
    data: Vec<Channel>,
    _workers_stopped: Sender<()>,
}

impl Network {
    /// Meets the other processes, and returns what this one's workers talk through.
    pub(in crate::runtime) fn open(
        cluster: &Cluster,
        workers: usize,
        on_failure: OnFailure,
    ) -> Result<(Self, Vec<AllocatorBuilder>)> {
        let handshake::Connections { data, control } = handshake::connect(cluster, workers)?;
        let failed = |cause| Error::io("start the cluster's networking", cause);
        let (stopped_sender, workers_stopped) = bounded(0);
        let handles = data.iter().flatten().cloned().collect();
        let mut links = Vec::new();
        for (process, stream) in data.into_iter().enumerate() {
            // There is no stream to this process itself.
            links.push(stream.map(|stream| Link {
                stream,
                name: cluster.name(process),
                on_failure: Arc::clone(&on_failure),
                workers_stopped: workers_stopped.clone(),
            }));
        }

        let hooks = Hooks::default();
        let local = ProcessBuilder::new_typed_vector(workers, hooks.refill.clone(), None);
        let (builders, guard) =
            initialize_networking_from_sockets(local, links, cluster.process, workers, hooks).map_err(failed)?;
        // Its drop would wait for every peer to close properly. The threads end when the connections are shut down.
        std::mem::forget(guard);
        let network = Self { control, data: handles, _workers_stopped: stopped_sender };
        Ok((network, builders.into_iter().map(AllocatorBuilder::Tcp).collect()))
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        for stream in &self.data {
            _ = stream.socket().shutdown(Shutdown::Both);
        }
    }
}

/// A connection that timely's networking threads use.
struct Link {
    stream: Channel,
    name: String,
    on_failure: OnFailure,
    /// Disconnects when this process's workers have stopped.
    workers_stopped: Receiver<()>,
}

impl Link {
    /// Timely would panic, print, and make the workers panic too. So its thread waits here until they have stopped,
    /// and then unwinds without a word.
    fn give_up(&self) -> ! {
        (self.on_failure)(lost(&self.name));
        _ = self.workers_stopped.recv();
        std::panic::resume_unwind(Box::new(()))
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.stream.read(buffer) {
                Ok(len @ 1..) => return Ok(len),
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                _ => self.give_up(),
            }
        }
    }
}

impl Write for Link {
    /// What cannot be written is dropped: the reading side reports the loss.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        _ = self.stream.write_all(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Link {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Self {
            stream: self.stream.clone(),
            name: self.name.clone(),
            on_failure: Arc::clone(&self.on_failure),
            workers_stopped: self.workers_stopped.clone(),
        })
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.stream.socket().set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        _ = self.stream.socket().shutdown(how);
        Ok(())
    }
}
