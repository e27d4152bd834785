//! The server for PostgreSQL's clients.

use std::path::PathBuf;
use std::sync::Arc;

use millpond::server::ServerBuilder;
use millpond::{Engine, Result};
use pyo3::prelude::*;

use crate::database::Shared;
use crate::owned::{Close, Owned};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct ServerOptions {
    address: String,
    password: Option<String>,
    read_only_password: Option<String>,
    tls: Option<(PathBuf, PathBuf)>,
    metrics: Option<String>,
    allow_external: bool,
}

impl ServerOptions {
    fn builder(self) -> ServerBuilder {
        let mut server = millpond::server::Server::builder(self.address).allow_external(self.allow_external);
        if let Some(password) = self.password {
            server = server.password(password);
        }
        if let Some(password) = self.read_only_password {
            server = server.read_only_password(password);
        }
        if let Some((certificate, key)) = self.tls {
            server = server.tls(certificate, key);
        }
        if let Some(address) = self.metrics {
            server = server.metrics(address);
        }
        server
    }
}

#[pyclass(frozen)]
pub(crate) struct Server {
    #[pyo3(get)]
    host: String,
    #[pyo3(get)]
    port: u16,
    #[pyo3(get)]
    metrics_port: Option<u16>,
    server: Arc<Owned<millpond::server::Server>>,
}

impl Server {
    pub(crate) fn start(options: ServerOptions, engine: &Engine, shared: &Shared) -> Result<Self> {
        let server = options.builder().bind()?.serve(engine)?;
        Ok(Self {
            host: server.address().ip().to_string(),
            port: server.address().port(),
            metrics_port: server.metrics_address().map(|address| address.port()),
            server: shared.own(server)?,
        })
    }
}

#[pymethods]
impl Server {
    fn close(&self, py: Python<'_>) {
        py.detach(|| self.server.close());
    }
}
