//! Messages over one socket, with or without TLS.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use pgwire::messages::extendedquery::{MESSAGE_TYPE_BYTE_FLUSH, MESSAGE_TYPE_BYTE_PARSE, MESSAGE_TYPE_BYTE_SYNC};
use pgwire::messages::simplequery::MESSAGE_TYPE_BYTE_QUERY;
use pgwire::messages::{DecodeContext, Message, PgWireFrontendMessage, ProtocolVersion};
use rustls::{ServerConfig, ServerConnection};
use socket2::{SockRef, TcpKeepalive};

use super::failure::{Answer, Failure, state};
use super::memory::{Account, Hold};

/// The largest record, with room for the statement around it.
pub(super) const MAX_MESSAGE_BYTES: usize = 65 << 20;
const MAX_STARTUP_BYTES: usize = 10_000;
const STARTUP_TIME: Duration = Duration::from_secs(10);
/// A client that takes no byte of a result for this long is dropped.
const STUCK_TIME: Duration = Duration::from_secs(60);
/// After this long a silence, the system checks that the client's machine is still there.
const KEEPALIVE_TIME: Duration = Duration::from_secs(60);
const BUFFER_BYTES: usize = 32 << 10;
/// An output buffer that a large row has grown beyond this is freed.
const MAX_KEPT_OUTPUT_BYTES: usize = 4 * BUFFER_BYTES;
/// A message's length counts these bytes of its own, but not the tag before them.
const LENGTH_BYTES: usize = 4;

/// How far the conversation has come, which decides how a message is framed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Negotiating,
    Starting,
    Authenticating,
    Ready,
}

pub(super) struct Wire {
    socket: Socket,
    tls: Option<Box<ServerConnection>>,
    phase: Phase,
    scratch: Box<[u8]>,
    input: BytesMut,
    /// For the last message, which the caller may still have.
    input_hold: Hold,
    output: BytesMut,
}

/// A socket whose reads end at a deadline, however slowly the bytes trickle in.
struct Socket {
    stream: Arc<TcpStream>,
    deadline: Option<Instant>,
}

impl Wire {
    pub(super) fn new(stream: Arc<TcpStream>, account: &Account) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(STUCK_TIME))?;
        SockRef::from(&*stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE_TIME))?;
        Ok(Self {
            socket: Socket { stream, deadline: Some(Instant::now() + STARTUP_TIME) },
            tls: None,
            phase: Phase::Negotiating,
            scratch: vec![0; BUFFER_BYTES].into(),
            input: BytesMut::new(),
            input_hold: account.empty_hold(),
            output: BytesMut::new(),
        })
    }

    pub(super) fn enter(&mut self, phase: Phase) -> io::Result<()> {
        self.phase = phase;
        if phase == Phase::Ready {
            self.socket.deadline = None;
            self.socket.stream.set_read_timeout(None)?;
        }
        Ok(())
    }

    pub(super) fn start_tls(&mut self, config: Arc<ServerConfig>) -> Answer<()> {
        self.flush()?;
        // They would otherwise pass for bytes that came through TLS.
        if !self.input.is_empty() {
            return Err(Failure::fatal(state::PROTOCOL_VIOLATION, "unencrypted data followed the request for TLS"));
        }
        self.tls = Some(Box::new(ServerConnection::new(config).map_err(io::Error::other)?));
        Ok(())
    }

    pub(super) fn is_encrypted(&self) -> bool {
        self.tls.is_some()
    }

    /// Whether the next message, after any `Flush`, is a `Sync` that has arrived.
    ///
    /// It may `wait` for one message, since a client expects no answer before it has sent either.
    pub(super) fn is_sync_next(&mut self, wait: bool) -> io::Result<bool> {
        if wait {
            self.fill(1)?;
        }
        let mut tags = self.input.iter().step_by(1 + LENGTH_BYTES);
        Ok(tags.find(|tag| **tag != MESSAGE_TYPE_BYTE_FLUSH) == Some(&MESSAGE_TYPE_BYTE_SYNC))
    }

    /// Waits for a message. What has been sent is flushed only if there is a wait, so a pipeline gets one reply.
    pub(super) fn receive(&mut self) -> Answer<PgWireFrontendMessage> {
        self.input_hold.release();
        let is_tagged = matches!(self.phase, Phase::Authenticating | Phase::Ready);
        let tag_bytes = if is_tagged { 1 } else { 0 };
        let header = tag_bytes + LENGTH_BYTES;
        self.fill(header)?;
        let len = u32::from_be_bytes(std::array::from_fn(|index| self.input[tag_bytes + index])) as usize;
        let limit = if self.phase == Phase::Ready { MAX_MESSAGE_BYTES } else { MAX_STARTUP_BYTES };
        if !(LENGTH_BYTES..=limit).contains(&len) {
            let message = format!("a message has {len} bytes, and the limit is {limit}");
            return Err(Failure::fatal(state::PROGRAM_LIMIT_EXCEEDED, message));
        }

        self.input_hold.grow(len).map_err(Failure::into_fatal)?;
        let end = tag_bytes + len;
        self.fill(end)?;
        if is_tagged && !has_valid_text(self.input[0], &self.input[header..end]) {
            return Err(Failure::fatal(state::CHARACTER_NOT_IN_REPERTOIRE, "the statement is not valid UTF-8"));
        }

        let mut context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
        context.awaiting_frontend_ssl = self.phase == Phase::Negotiating;
        context.awaiting_frontend_startup = !is_tagged;
        let message = PgWireFrontendMessage::decode(&mut self.input, &context)?;
        if len > BUFFER_BYTES {
            // A copy of what is left lets go of the large allocation.
            self.input = BytesMut::from(&self.input[..]);
        }
        message.ok_or_else(|| Failure::fatal(state::PROTOCOL_VIOLATION, "a message is cut short"))
    }

    fn fill(&mut self, len: usize) -> io::Result<()> {
        while self.input.len() < len {
            self.flush()?;
            self.read()?;
        }
        Ok(())
    }

    fn read(&mut self) -> io::Result<()> {
        let read = match &mut self.tls {
            Some(tls) => rustls::Stream::new(&mut **tls, &mut self.socket).read(&mut self.scratch),
            None => self.socket.read(&mut self.scratch),
        };
        match read {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(len) => self.input.extend_from_slice(&self.scratch[..len]),
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
        Ok(())
    }

    /// Fails if the connection has closed. It does not wait.
    pub(super) fn check_open(&mut self) -> io::Result<()> {
        // The end of the stream shows only after whatever was sent before it.
        if self.input.len() > MAX_STARTUP_BYTES {
            return Err(io::Error::other("too many messages wait behind a query that has no end"));
        }
        self.socket.stream.set_nonblocking(true)?;
        let read = self.read();
        self.socket.stream.set_nonblocking(false)?;
        match read {
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(()),
            other => other,
        }
    }

    pub(super) fn send(&mut self, message: impl Message) -> Answer<()> {
        message.encode(&mut self.output)?;
        if self.output.len() >= BUFFER_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        if self.output.is_empty() {
            return Ok(());
        }
        let written = match &mut self.tls {
            Some(tls) => {
                let mut stream = rustls::Stream::new(&mut **tls, &mut self.socket);
                stream.write_all(&self.output).and_then(|()| stream.flush())
            }
            None => self.socket.write_all(&self.output),
        };
        self.output.clear();
        if self.output.capacity() > MAX_KEPT_OUTPUT_BYTES {
            self.output = BytesMut::new();
        }
        if written.is_err() {
            // Part of a message may have gone, so nothing can follow it.
            _ = self.socket.stream.shutdown(std::net::Shutdown::Both);
        }
        written
    }
}

/// Whether the SQL in a `Query` or a `Parse` is UTF-8. The decoder would replace bad bytes without a word.
fn has_valid_text(tag: u8, body: &[u8]) -> bool {
    let mut strings = body.split(|byte| *byte == 0);
    let sql = match tag {
        MESSAGE_TYPE_BYTE_QUERY => strings.next(),
        MESSAGE_TYPE_BYTE_PARSE => strings.nth(1),
        _ => None,
    };
    sql.is_none_or(|sql| str::from_utf8(sql).is_ok())
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(deadline) = self.deadline {
            let left = deadline.checked_duration_since(Instant::now()).ok_or(io::ErrorKind::TimedOut)?;
            self.stream.set_read_timeout(Some(left))?;
        }
        (&*self.stream).read(buffer)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self.stream).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
