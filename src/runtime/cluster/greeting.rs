//! What two processes say when they meet, to show that they run the same thing and know the secret.

use std::hash::BuildHasher;
use std::io::{self, Read, Write};
use std::net::TcpStream;

use sha2::{Digest, Sha256};

use super::channel::Channel;
use super::config::Cluster;

const MAGIC: &[u8; 8] = b"millpond";

/// The length of a digest and a nonce.
const DIGEST_BYTES: usize = 32;

/// What each end says first.
#[derive(Clone, Copy)]
pub(super) struct Greeting {
    pub(super) process: u32,
    pub(super) is_control: bool,
    workers: u32,
    version: [u8; DIGEST_BYTES],
    hosts: [u8; DIGEST_BYTES],
    script: [u8; DIGEST_BYTES],
    nonce: [u8; DIGEST_BYTES],
}

/// The outcome of greeting a peer that did answer.
pub(super) enum Verdict {
    Accepted(Greeting, Channel),
    Refused(String),
}

impl Greeting {
    pub(super) fn new(cluster: &Cluster, workers: usize, is_control: bool) -> io::Result<Self> {
        let mut nonce = [0; DIGEST_BYTES];
        getrandom::fill(&mut nonce).map_err(|cause| io::Error::other(cause.to_string()))?;
        // Keys are routed by a hash that holds for only one build and target, so a sample of it is part of the version.
        let sample = foldhash::fast::FixedState::default().hash_one((1_u64, "millpond"));
        Ok(Self {
            process: cluster.process as u32,
            is_control,
            workers: workers as u32,
            version: Sha256::digest(format!("{} {sample}", env!("CARGO_PKG_VERSION"))).into(),
            hosts: Sha256::digest(cluster.hosts.len().to_be_bytes()).into(),
            script: cluster.script,
            nonce,
        })
    }

    /// Exchanges greetings, and then shows that both ends know the secret.
    pub(super) fn exchange(
        &self,
        mut stream: TcpStream,
        is_caller: bool,
        secret: Option<&[u8]>,
    ) -> io::Result<Verdict> {
        stream.write_all(&self.bytes())?;
        let other = Self::read(&mut stream)?;
        // It has both nonces, so no handshake can be replayed, and no greeting changed on its way.
        let prologue = if is_caller { [self.bytes(), other.bytes()] } else { [other.bytes(), self.bytes()] }.concat();
        let difference = match (Channel::open(stream, is_caller, secret, &prologue)?, self.difference(&other)) {
            (Some(channel), None) => return Ok(Verdict::Accepted(other, channel)),
            (Some(_), Some(difference)) => difference,
            (None, _) => "has another secret".to_owned(),
        };
        Ok(Verdict::Refused(format!("process {} {difference}", other.process)))
    }

    fn bytes(&self) -> Vec<u8> {
        let numbers = [self.process, self.is_control.into(), self.workers].map(u32::to_be_bytes).concat();
        [MAGIC.as_slice(), &numbers, &self.version, &self.hosts, &self.script, &self.nonce].concat()
    }

    fn read(stream: &mut TcpStream) -> io::Result<Self> {
        if read_array(stream)? != *MAGIC {
            return Err(io::Error::other("it is not a millpond process"));
        }
        Ok(Self {
            process: u32::from_be_bytes(read_array(stream)?),
            is_control: u32::from_be_bytes(read_array(stream)?) != 0,
            workers: u32::from_be_bytes(read_array(stream)?),
            version: read_array(stream)?,
            hosts: read_array(stream)?,
            script: read_array(stream)?,
            nonce: read_array(stream)?,
        })
    }

    /// Why the other process cannot be in this one's cluster.
    fn difference(&self, other: &Self) -> Option<String> {
        if self.version != other.version {
            Some("runs another version or build of millpond".to_owned())
        } else if self.hosts != other.hosts {
            Some("was given another number of hosts".to_owned())
        } else if self.script != other.script {
            Some("was given another script".to_owned())
        } else if self.workers != other.workers {
            Some(format!("has {} workers where this one has {}", other.workers, self.workers))
        } else if self.process == other.process {
            Some("has the same number as this one".to_owned())
        } else {
            None
        }
    }
}

fn read_array<const N: usize>(stream: &mut TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes)?;
    Ok(bytes)
}
