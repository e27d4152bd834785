//! Opening a cluster's connections by a deadline. Each process calls those before it, and is called by those after it.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::thread;
use std::time::{Duration, Instant};

use super::channel::Channel;
use super::config::Cluster;
use super::greeting::{Greeting, Verdict};
use crate::{Error, ErrorKind, Result};

const RETRY_PAUSE: Duration = Duration::from_millis(10);

/// How long a caller that may be a stranger has to introduce itself.
const GREETING_TIME: Duration = Duration::from_secs(2);

/// A longer timeout could overflow the deadline.
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

/// A process's connections, by the other process's number.
pub(super) struct Connections {
    pub(super) data: Vec<Option<Channel>>,
    pub(super) control: Vec<Option<Channel>>,
}

struct Handshake<'a> {
    cluster: &'a Cluster,
    workers: usize,
    /// Those of each process.
    addresses: Vec<Vec<SocketAddr>>,
    deadline: Instant,
}

pub(super) fn connect(cluster: &Cluster, workers: usize) -> Result<Connections> {
    cluster.check()?;
    let deadline = Instant::now() + cluster.timeout.min(MAX_TIMEOUT);
    let handshake = Handshake { cluster, workers, addresses: addresses(cluster)?, deadline };
    let listener = handshake.listen()?;

    let unconnected = || cluster.hosts.iter().map(|_| None).collect();
    let mut connections = Connections { data: unconnected(), control: unconnected() };
    for process in 0..cluster.process {
        connections.data[process] = Some(handshake.call(process, false)?);
        if process == 0 {
            connections.control[process] = Some(handshake.call(process, true)?);
        }
    }
    while let Some(missing) = handshake.missing_caller(&connections) {
        if Instant::now() >= deadline {
            return Err(failure(format!("{} did not call within {:?}", cluster.name(missing), cluster.timeout)));
        }
        match listener.accept() {
            Ok((stream, _)) => handshake.answer(stream, &mut connections)?,
            Err(_) => thread::sleep(RETRY_PAUSE),
        }
    }
    Ok(connections)
}

impl Handshake<'_> {
    fn listen(&self) -> Result<TcpListener> {
        let process = self.cluster.process;
        let cannot_listen = |cause| Error::io(format_args!("listen on {}", self.cluster.hosts[process]), cause);
        let listener = TcpListener::bind(self.addresses[process].as_slice()).map_err(cannot_listen)?;
        listener.set_nonblocking(true).map_err(cannot_listen)?;
        Ok(listener)
    }

    /// Tries each address of a process in turn, until it answers.
    fn call(&self, process: usize, is_control: bool) -> Result<Channel> {
        let name = self.cluster.name(process);
        let mut last_cause = io::Error::from(io::ErrorKind::TimedOut);
        for address in self.addresses[process].iter().cycle() {
            let time_left = self.deadline.saturating_duration_since(Instant::now());
            if time_left.is_zero() {
                break;
            }
            let attempt = TcpStream::connect_timeout(address, time_left)
                .and_then(|stream| self.greet(stream, true, is_control, time_left));
            match attempt {
                Ok(Verdict::Accepted(other, channel)) if other.process as usize == process => return Ok(channel),
                Ok(Verdict::Accepted(other, _)) => {
                    return Err(failure(format!("{name} says that it is process {}", other.process)));
                }
                Ok(Verdict::Refused(reason)) => return Err(failure(reason)),
                Err(cause) => last_cause = cause,
            }
            thread::sleep(RETRY_PAUSE);
        }
        Err(failure(format!("{name} did not answer within {:?}: {last_cause}", self.cluster.timeout)))
    }

    /// The first later process that has not opened all its connections to this one.
    fn missing_caller(&self, connections: &Connections) -> Option<usize> {
        let is_leader = self.cluster.process == 0;
        let is_missing = |&process: &usize| {
            connections.data[process].is_none() || (is_leader && connections.control[process].is_none())
        };
        (self.cluster.process + 1..self.cluster.hosts.len()).find(is_missing)
    }

    fn answer(&self, stream: TcpStream, connections: &mut Connections) -> Result<()> {
        let (other, channel) = match self.greet(stream, false, false, GREETING_TIME) {
            Ok(Verdict::Accepted(other, channel)) => (other, channel),
            Ok(Verdict::Refused(reason)) => return Err(failure(reason)),
            // Whatever else finds the port is passed over.
            Err(_) => return Ok(()),
        };
        let slots = if other.is_control { &mut connections.control } else { &mut connections.data };
        match slots.get_mut(other.process as usize) {
            Some(slot @ None) => *slot = Some(channel),
            _ => return Err(failure(format!("two processes have the number {}", other.process))),
        }
        Ok(())
    }

    fn greet(&self, stream: TcpStream, is_caller: bool, is_control: bool, timeout: Duration) -> io::Result<Verdict> {
        stream.set_nonblocking(false)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(timeout.max(RETRY_PAUSE)))?;
        let greeting = Greeting::new(self.cluster, self.workers, is_control)?;
        let verdict = greeting.exchange(stream, is_caller, self.cluster.secret.as_deref())?;
        if let Verdict::Accepted(_, channel) = &verdict {
            channel.socket().set_read_timeout(None)?;
        }
        Ok(verdict)
    }
}

fn addresses(cluster: &Cluster) -> Result<Vec<Vec<SocketAddr>>> {
    let mut addresses: Vec<Vec<SocketAddr>> = Vec::new();
    for host in &cluster.hosts {
        let resolved =
            host.to_socket_addrs().map_err(|cause| Error::io(format_args!("resolve the host {host}"), cause))?;
        addresses.push(resolved.collect());
    }
    let remote = addresses.iter().position(|host| host.iter().any(|address| !address.ip().is_loopback()));
    if let Some(process) = remote
        && cluster.secret.is_none()
    {
        let message = format!("a cluster needs a shared secret, because {} is not on loopback", cluster.name(process));
        return Err(Error::new(ErrorKind::Usage, message));
    }
    Ok(addresses)
}

fn failure(message: String) -> Error {
    Error::new(ErrorKind::Worker, format!("cannot form the cluster: {message}"))
}
