//! What a process is told about its cluster.

use std::fmt;
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::{Error, ErrorKind, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The processes that share an engine's work and state, and which of them this one is.
///
/// Process 0 reads, writes and answers. The others only compute. With a [secret](Self::secret), their traffic is
/// encrypted and authenticated.
///
/// ```
/// use millpond::{Cluster, Engine};
///
/// let cluster = Cluster::new(["127.0.0.1:7101", "127.0.0.1:7102"], 1);
/// // This process would now call `follow`, and process 0 `build`.
/// let builder = Engine::builder().workers(4).cluster(cluster);
/// ```
#[derive(Clone)]
pub struct Cluster {
    pub(super) hosts: Vec<String>,
    pub(super) process: usize,
    pub(super) secret: Option<Vec<u8>>,
    /// The script's SHA-256.
    pub(super) script: [u8; 32],
    pub(super) timeout: Duration,
}

impl Cluster {
    /// `hosts` has each process's `host:port`, in the same order everywhere, and `process` is this one's place in it.
    pub fn new(hosts: impl IntoIterator<Item = impl Into<String>>, process: usize) -> Self {
        let hosts = hosts.into_iter().map(Into::into).collect();
        Self { hosts, process, secret: None, script: [0; 32], timeout: DEFAULT_TIMEOUT }
    }

    /// What every process must prove that it knows. It is never sent. It is required unless all hosts are on loopback.
    pub fn secret(self, secret: impl Into<Vec<u8>>) -> Self {
        let secret = secret.into();
        Self { secret: if secret.is_empty() { None } else { Some(secret) }, ..self }
    }

    /// The script that every process must have been given.
    pub(crate) fn script(self, text: &str) -> Self {
        Self { script: Sha256::digest(text).into(), ..self }
    }

    /// How long to wait for the others at the start. The default is 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// This process's place among the hosts.
    pub(crate) fn process(&self) -> usize {
        self.process
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.process >= self.hosts.len() {
            let message =
                format!("there is no process {} among {} hosts, counted from 0", self.process, self.hosts.len());
            return Err(Error::new(ErrorKind::Usage, message));
        }
        Ok(())
    }

    /// Names a process in messages.
    pub(super) fn name(&self, process: usize) -> String {
        format!("process {process} ({})", self.hosts[process])
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("hosts", &self.hosts).field("process", &self.process).finish_non_exhaustive()
    }
}
