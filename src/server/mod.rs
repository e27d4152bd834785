//! Serves an engine to PostgreSQL clients.
//!
//! ```
//! use millpond::Engine;
//! use millpond::server::Server;
//!
//! let mut engine = Engine::builder().workers(1).build()?;
//! engine.execute("CREATE TABLE accounts (id INT PRIMARY KEY, cents BIGINT);")?;
//! let server = Server::builder("127.0.0.1:0").bind()?.serve(&engine)?;
//! assert!(server.address().ip().is_loopback());
//! // Clients are served until `server` is dropped.
//! # Ok::<(), millpond::Error>(())
//! ```
//!
//! Each connection has a thread and an engine session of its own. Reads go to snapshots, and only that thread ever
//! waits for its socket, so a client can delay nobody but itself.

mod accept;
mod backend;
mod block;
mod clients;
mod command;
mod connection;
mod copy;
mod cursor;
mod declared;
mod extended;
mod failure;
mod interruption;
mod memory;
mod metrics;
mod prepared;
mod scram;
mod security;
mod session;
mod settings;
mod startup;
mod values;
mod wire;

use std::fmt;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;

use self::accept::Acceptor;
use self::clients::Clients;
use self::security::{Access, Security};
use crate::{Engine, Error, ErrorKind, Result};

const DEFAULT_MAX_CONNECTIONS: usize = 500;
const DEFAULT_MAX_QUERY_MEMORY: u64 = 2 << 30;

/// Sockets beyond the limit of connections. They carry cancellations, and the refusal that a full server gives.
const SPARE_SOCKETS: usize = 64;

/// A running server. Dropping it closes its connections and rolls back their open transactions.
pub struct Server {
    postgres: Acceptor,
    metrics: Option<Acceptor>,
    clients: Arc<Clients>,
}

/// The options of a [`Server`].
#[must_use]
pub struct ServerBuilder {
    address: String,
    password: Option<String>,
    read_only_password: Option<String>,
    /// The certificate chain and the key.
    tls: Option<(PathBuf, PathBuf)>,
    metrics: Option<String>,
    allow_external: bool,
    max_connections: usize,
    max_query_memory: u64,
}

/// A server that has its addresses. Clients that connect wait until it [serves](Self::serve).
#[must_use]
pub struct Listener {
    postgres: TcpListener,
    metrics: Option<TcpListener>,
    security: Security,
    allow_external: bool,
    max_connections: usize,
    max_query_memory: u64,
}

impl Server {
    /// Starts to describe a server that listens on `address`, such as `127.0.0.1:5433`. Port 0 is any free port.
    pub fn builder(address: impl Into<String>) -> ServerBuilder {
        ServerBuilder {
            address: address.into(),
            password: None,
            read_only_password: None,
            tls: None,
            metrics: None,
            allow_external: false,
            max_connections: DEFAULT_MAX_CONNECTIONS,
            max_query_memory: DEFAULT_MAX_QUERY_MEMORY,
        }
    }

    /// Where clients connect.
    pub fn address(&self) -> SocketAddr {
        self.postgres.address()
    }

    /// Where metrics are served, if they are.
    pub fn metrics_address(&self) -> Option<SocketAddr> {
        self.metrics.as_ref().map(Acceptor::address)
    }

    /// Has the end of each request unpark the calling thread.
    #[cfg(feature = "cli")]
    pub(crate) fn wake_after_requests(&self) {
        self.clients.after_request.listen();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // A connection's thread is waited for, and does not look at its socket while it computes.
        self.clients.cancel_all();
    }
}

impl ServerBuilder {
    /// Requires this password of every user, through SCRAM-SHA-256. Any address but loopback needs one.
    pub fn password(self, password: impl Into<String>) -> Self {
        Self { password: Some(password.into()), ..self }
    }

    /// Lets in clients that have this password too, and refuses all their writes and definitions.
    ///
    /// If it is the only password, then no client can write.
    pub fn read_only_password(self, password: impl Into<String>) -> Self {
        Self { read_only_password: Some(password.into()), ..self }
    }

    /// Requires TLS of every client. Both files are in PEM.
    pub fn tls(self, certificate_chain: impl Into<PathBuf>, private_key: impl Into<PathBuf>) -> Self {
        Self { tls: Some((certificate_chain.into(), private_key.into())), ..self }
    }

    /// Serves Prometheus metrics at `/metrics` on this address, over plain HTTP and with no password.
    pub fn metrics(self, address: impl Into<String>) -> Self {
        Self { metrics: Some(address.into()), ..self }
    }

    /// Whether clients' SQL may name this machine's files, other hosts, and a followed database's tables. By default it
    /// may not.
    pub fn allow_external(self, allow_external: bool) -> Self {
        Self { allow_external, ..self }
    }

    /// How many clients are served at once. The default is 500.
    pub fn max_connections(self, max_connections: usize) -> Self {
        Self { max_connections, ..self }
    }

    /// About how many bytes one query may hold while it computes. The default is 2 GiB.
    pub fn max_query_memory(self, bytes: u64) -> Self {
        Self { max_query_memory: bytes, ..self }
    }

    /// Checks the options, and takes the addresses.
    pub fn bind(self) -> Result<Listener> {
        let addresses = resolve(&self.address)?;
        let passwords = [(&self.password, Access::Full), (&self.read_only_password, Access::ReadOnly)];
        let passwords: Vec<_> =
            passwords.iter().filter_map(|(password, access)| Some((password.as_deref()?, *access))).collect();
        if passwords.is_empty() && !addresses.iter().all(|address| address.ip().to_canonical().is_loopback()) {
            let message = format!("{} is not a loopback address, so the server needs a password", self.address);
            return Err(Error::new(ErrorKind::Usage, message));
        }
        Ok(Listener {
            security: Security::new(&passwords, self.tls.as_ref())?,
            postgres: listen(&self.address, &addresses)?,
            metrics: self.metrics.map(|address| listen(&address, &resolve(&address)?)).transpose()?,
            allow_external: self.allow_external,
            max_connections: self.max_connections,
            max_query_memory: self.max_query_memory,
        })
    }
}

impl Listener {
    /// Starts to answer clients from the engine's data, on threads of its own.
    pub fn serve(self, engine: &Engine) -> Result<Server> {
        let clients = Arc::new(Clients::new(self.max_connections));
        let metrics = match self.metrics {
            Some(listener) => Some(metrics::serve(listener, engine.session(), clients.clone())?),
            None => None,
        };

        let mut root = engine.session();
        root.set_max_query_memory(self.max_query_memory);
        let security = Arc::new(self.security);
        let shared_clients = clients.clone();
        let max_sockets = self.max_connections.saturating_add(SPARE_SOCKETS);
        let postgres = Acceptor::start(self.postgres, max_sockets, move |socket| {
            let engine = if self.allow_external { root.session() } else { root.restricted_session() };
            let security = security.clone();
            let clients = shared_clients.clone();
            move || connection::serve(socket, engine, &security, &clients)
        })?;
        Ok(Server { postgres, metrics, clients })
    }
}

fn resolve(address: &str) -> Result<Vec<SocketAddr>> {
    let unusable =
        |cause| Error::caused(ErrorKind::Usage, format_args!("{address} is not a HOST:PORT to listen on"), cause);
    Ok(address.to_socket_addrs().map_err(unusable)?.collect())
}

fn listen(name: &str, addresses: &[SocketAddr]) -> Result<TcpListener> {
    TcpListener::bind(addresses).map_err(|cause| Error::io(format_args!("listen on {name}"), cause))
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address()).finish_non_exhaustive()
    }
}

impl fmt::Debug for ServerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerBuilder").field("address", &self.address).finish_non_exhaustive()
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").field("socket", &self.postgres).finish_non_exhaustive()
    }
}
