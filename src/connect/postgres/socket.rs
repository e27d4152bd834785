//! The way to a server: TCP, with or without TLS, or a Unix socket.

use std::io::{self, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use postgres::Config;
use postgres::config::{Host, SslMode};
use postgres_protocol::message::frontend;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use socket2::{SockRef, TcpKeepalive};

use super::address::{CONNECT_TIMEOUT, DEFAULT_PORT};

/// How long a read blocks, and so how soon a request to stop is noticed.
pub(super) const TICK: Duration = Duration::from_millis(100);

const READ_BYTES: usize = 128 << 10;

pub(super) enum Socket {
    Plain(TcpStream),
    Tls(Box<StreamOwned<ClientConnection, Buffered>>),
    #[cfg(unix)]
    Unix(std::os::unix::net::UnixStream),
}

/// TLS would otherwise make a system call for every few messages.
pub(super) struct Buffered(BufReader<TcpStream>);

impl Socket {
    /// Tries the hosts in order.
    pub(super) fn connect(config: &Config, tls: &Arc<ClientConfig>) -> io::Result<Self> {
        let hosts = config.get_hosts().len().max(config.get_hostaddrs().len());
        let mut outcome = Self::connect_to(0, config, tls);
        for host in 1..hosts {
            outcome = outcome.or_else(|_| Self::connect_to(host, config, tls));
        }
        outcome
    }

    fn connect_to(host: usize, config: &Config, tls: &Arc<ClientConfig>) -> io::Result<Self> {
        let ports = config.get_ports();
        let port = *ports.get(host).or(ports.first()).unwrap_or(&DEFAULT_PORT);
        let address = config.get_hostaddrs().get(host).map(ToString::to_string);
        let name = match config.get_hosts().get(host) {
            Some(Host::Tcp(name)) => name.clone(),
            #[cfg(unix)]
            Some(Host::Unix(folder)) => {
                let stream = std::os::unix::net::UnixStream::connect(folder.join(format!(".s.PGSQL.{port}")))?;
                stream.set_read_timeout(Some(TICK))?;
                return Ok(Self::Unix(stream));
            }
            None => address.clone().unwrap_or_default(),
        };

        let places = (address.as_deref().unwrap_or(&name), port).to_socket_addrs()?;
        let mut stream = connect_tcp(places, config)?;
        if !starts_tls(&mut stream, config.get_ssl_mode())? {
            stream.set_read_timeout(Some(TICK))?;
            return Ok(Self::Plain(stream));
        }

        let name = ServerName::try_from(name).map_err(|cause| io::Error::new(io::ErrorKind::InvalidInput, cause))?;
        let mut session = ClientConnection::new(tls.clone(), name).map_err(io::Error::other)?;
        while session.is_handshaking() {
            session.complete_io(&mut stream)?;
        }
        stream.set_read_timeout(Some(TICK))?;
        let buffered = Buffered(BufReader::with_capacity(READ_BYTES, stream));
        Ok(Self::Tls(Box::new(StreamOwned::new(session, buffered))))
    }

    pub(super) fn certificate(&self) -> Option<&CertificateDer<'static>> {
        match self {
            Self::Tls(stream) => stream.conn.peer_certificates()?.first(),
            _ => None,
        }
    }

    /// Whether more has arrived than has been read.
    pub(super) fn has_buffered(&self) -> bool {
        matches!(self, Self::Tls(stream) if !stream.sock.0.buffer().is_empty() || !stream.conn.wants_read())
    }

    pub(super) fn stream(&mut self) -> &mut dyn Duplex {
        match self {
            Self::Plain(stream) => stream,
            Self::Tls(stream) => stream,
            #[cfg(unix)]
            Self::Unix(stream) => stream,
        }
    }
}

pub(super) trait Duplex: Read + Write {}

impl<T: Read + Write> Duplex for T {}

fn connect_tcp(places: impl Iterator<Item = SocketAddr>, config: &Config) -> io::Result<TcpStream> {
    let timeout = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
    let mut outcome = Err(io::Error::other("the host has no address"));
    for place in places {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&place, timeout));
    }
    let stream = outcome?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(timeout))?;
    stream.set_write_timeout(Some(timeout))?;
    SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(config.get_keepalives_idle()))?;
    Ok(stream)
}

/// Asks for TLS, and says whether the server agrees.
fn starts_tls(stream: &mut TcpStream, mode: SslMode) -> io::Result<bool> {
    if mode == SslMode::Disable {
        return Ok(false);
    }
    let mut request = BytesMut::new();
    frontend::ssl_request(&mut request);
    stream.write_all(&request)?;
    let mut answer = [0];
    stream.read_exact(&mut answer)?;
    if answer != *b"S" && mode != SslMode::Prefer {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "the server has no TLS"));
    }
    Ok(answer == *b"S")
}

impl Read for Buffered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Buffered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.get_mut().flush()
    }
}
