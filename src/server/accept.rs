//! A listening socket, with a thread for each connection.

use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::{Error, Result};

/// As much as a main thread has, because planning recurses as deeply as a statement nests.
const STACK_BYTES: usize = 8 << 20;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

/// Dropping it closes every connection, and waits for their threads.
pub(super) struct Acceptor {
    address: SocketAddr,
    stopping: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Acceptor {
    /// `task` gives the work of each connection. One that comes while `limit` others are open is closed at once.
    pub(super) fn start<Task: FnOnce() + Send + 'static>(
        listener: TcpListener,
        limit: usize,
        task: impl FnMut(Arc<TcpStream>) -> Task + Send + 'static,
    ) -> Result<Self> {
        let failure = |cause| Error::io("start the server", cause);
        let address = listener.local_addr().map_err(failure)?;
        let stopping = Arc::new(AtomicBool::new(false));
        let thread_stopping = stopping.clone();
        let builder = thread::Builder::new().name("millpond-accept".into());
        let thread = builder.spawn(move || accept(&listener, limit, &thread_stopping, task)).map_err(failure)?;
        Ok(Self { address, stopping, thread: Some(thread) })
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.address
    }
}

fn accept<Task: FnOnce() + Send + 'static>(
    listener: &TcpListener,
    limit: usize,
    stopping: &AtomicBool,
    mut task: impl FnMut(Arc<TcpStream>) -> Task,
) {
    let mut open: Vec<(Weak<TcpStream>, JoinHandle<()>)> = Vec::new();
    for socket in listener.incoming() {
        if stopping.load(Ordering::SeqCst) {
            break;
        }
        open.retain(|(_, thread)| !thread.is_finished());
        let Ok(socket) = socket else {
            // Most likely there are no file descriptors left, until some connection closes.
            thread::sleep(PAUSE_AFTER_FAILURE);
            continue;
        };
        if open.len() >= limit {
            continue;
        }
        // Only the task owns the socket, so that it closes as soon as the task ends, or if no thread can start.
        let socket = Arc::new(socket);
        let handle = Arc::downgrade(&socket);
        let builder = thread::Builder::new().name("millpond-client".into()).stack_size(STACK_BYTES);
        if let Ok(thread) = builder.spawn(task(socket)) {
            open.push((handle, thread));
        }
    }

    for (socket, _) in &open {
        if let Some(socket) = socket.upgrade() {
            _ = socket.shutdown(Shutdown::Both);
        }
    }
    for (_, thread) in open {
        _ = thread.join();
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        self.stopping.store(true, Ordering::SeqCst);
        let mut own = self.address;
        if own.ip().is_unspecified() {
            own.set_ip(if own.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        // Only a connection wakes a thread that waits in `accept`.
        if let Ok(_waker) = TcpStream::connect(own)
            && let Some(thread) = self.thread.take()
        {
            _ = thread.join();
        }
    }
}
