//! Messages and simple queries on one connection.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::{Buf, BytesMut};
use postgres_protocol::message::frontend;
use serde::de::DeserializeOwned;

use super::socket::Socket;
use crate::connect::retry::{Attempt, Failure};
use crate::{Error, ErrorKind};

/// How long a server may be silent when an answer is due, before it counts as lost.
pub(super) const SILENCE: Duration = Duration::from_secs(30);

/// A message's tag and its length.
const HEADER_BYTES: usize = 5;
/// PostgreSQL's own limit.
const MAX_MESSAGE_BYTES: usize = 1 << 30;
const BUFFER_BYTES: usize = 256 << 10;

/// Where much is to come, a reader that has found less than this in the socket lets more gather for that long.
const BULK_BYTES: usize = 64 << 10;
const GATHERING: Duration = Duration::from_millis(1);

/// The starts of the SQLSTATE codes that another try may cure: a lost connection, a deadlock, a shutdown or start-up,
/// too many clients, a standby, an object in use, and the timeouts of an idle or a long transaction, a lock and a statement.
const TRANSIENT_CODES: [&str; 10] = ["08", "40", "57P", "53300", "25006", "55006", "25P03", "25P04", "55P03", "57014"];

/// Each value as text, with NULL as the empty text.
pub(super) type TextRow = Vec<String>;

pub(super) struct Connection {
    pub(super) socket: Socket,
    buffer: Vec<u8>,
    /// The part of the buffer that has been received, and not taken.
    unread: Range<usize>,
    /// How many bytes have come since [`poll_in_bulk`](Self::poll_in_bulk) last went to the socket.
    found: usize,
    heard_at: Instant,
    /// How long [`receive`](Self::receive) puts up with silence. `None` where locks or a long scan may hold up the answer.
    pub(super) patience: Option<Duration>,
    /// Once it is set, waiting fails.
    stop: Arc<AtomicBool>,
}

impl Connection {
    pub(super) fn new(socket: Socket, stop: Arc<AtomicBool>) -> Self {
        let buffer = vec![0; BUFFER_BYTES];
        Self { socket, buffer, unread: 0..0, found: 0, heard_at: Instant::now(), patience: Some(SILENCE), stop }
    }

    pub(super) fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Attempt<()> {
        let mut message = BytesMut::new();
        write(&mut message)?;
        let stream = self.socket.stream();
        stream.write_all(&message)?;
        Ok(stream.flush()?)
    }

    /// Sends statements, whose answers are still to be received.
    pub(super) fn begin_query(&mut self, sql: &str) -> Attempt<()> {
        self.heard_at = Instant::now();
        self.send(|message| frontend::query(sql, message))
    }

    /// Runs statements, and gives the rows of them all.
    pub(super) fn query(&mut self, sql: &str) -> Attempt<Vec<TextRow>> {
        self.begin_query(sql)?;
        self.finish_query()
    }

    /// Receives until the server is ready again. It is so after a statement's error too.
    pub(super) fn finish_query(&mut self) -> Attempt<Vec<TextRow>> {
        let mut rows = Vec::new();
        loop {
            match self.receive() {
                Ok((b'Z', _)) => return Ok(rows),
                Ok((b'D', body)) => rows.push(text_row(body).ok_or_else(malformed)?),
                Ok(_) => {}
                Err(failure) if failure.is_transient => return Err(failure),
                Err(failure) => {
                    while self.receive().is_ok_and(|(tag, _)| tag != b'Z') {}
                    return Err(failure);
                }
            }
        }
    }

    /// Runs a query that has one row.
    pub(super) fn query_row<const COLUMNS: usize>(&mut self, sql: &str) -> Attempt<[String; COLUMNS]> {
        let row = self.query(sql)?.pop().ok_or_else(malformed)?;
        row.try_into().map_err(|_| malformed())
    }

    /// Runs a query, and reads each row by the names of its columns.
    pub(super) fn query_as<T: DeserializeOwned>(&mut self, sql: &str) -> Attempt<Vec<T>> {
        let rows = self.query(&format!("SELECT pg_catalog.to_json(found) FROM ({sql}) found"))?;
        rows.iter().map(|row| serde_json::from_str(&row.concat()).map_err(|_| malformed())).collect()
    }

    /// Waits for the next message, and gives its tag and its body. An error that the server sends is a failure.
    #[inline]
    pub(super) fn receive(&mut self) -> Attempt<(u8, &[u8])> {
        while !self.has_message()? {
            self.poll()?;
        }
        let start = self.unread.start;
        self.unread.start += self.next_length()?.unwrap_or_default();
        match (self.buffer[start], &self.buffer[start + HEADER_BYTES..self.unread.start]) {
            (b'E', fields) => Err(reported(fields)),
            message => Ok(message),
        }
    }

    /// Whether [`receive`](Self::receive) would return at once.
    #[inline]
    pub(super) fn has_message(&self) -> Attempt<bool> {
        Ok(self.next_length()?.is_some_and(|length| length <= self.unread.len()))
    }

    /// As [`poll`](Self::poll). A reader that waits at the socket is woken for each message, at the server's cost.
    pub(super) fn poll_in_bulk(&mut self) -> Attempt<bool> {
        if !self.socket.has_buffered() && std::mem::take(&mut self.found) < BULK_BYTES {
            std::thread::sleep(GATHERING);
        }
        self.poll()
    }

    /// Waits a moment for more bytes, and says whether any came.
    pub(super) fn poll(&mut self) -> Attempt<bool> {
        if self.stop.load(Ordering::Relaxed) {
            return Err(stopped());
        }
        self.make_room()?;
        match self.socket.stream().read(&mut self.buffer[self.unread.end..]) {
            Ok(0) => Err(io::Error::other("the server has closed the connection").into()),
            Ok(bytes) => {
                self.unread.end += bytes;
                self.found = self.found.saturating_add(bytes);
                self.heard_at = Instant::now();
                Ok(true)
            }
            Err(cause) if is_timeout(&cause) => match self.patience {
                Some(patience) if self.silent_for() > patience => {
                    Err(io::Error::other(format!("the server has been silent for {} s", patience.as_secs())).into())
                }
                _ => Ok(false),
            },
            Err(cause) => Err(cause.into()),
        }
    }

    /// Ends the session, and waits a while for the server to have ended it too, which frees its slot.
    pub(super) fn close(&mut self, wait: Duration) -> Attempt<()> {
        self.terminate()?;
        let started = Instant::now();
        while started.elapsed() < wait {
            match self.socket.stream().read(&mut self.buffer) {
                Ok(1..) => {}
                Err(cause) if is_timeout(&cause) => {}
                _ => break,
            }
        }
        Ok(())
    }

    fn terminate(&mut self) -> Attempt<()> {
        self.send(|message| {
            frontend::terminate(message);
            Ok(())
        })
    }

    pub(super) fn silent_for(&self) -> Duration {
        self.heard_at.elapsed()
    }

    /// That of the next message with its tag, once its header has come.
    #[inline]
    fn next_length(&self) -> Attempt<Option<usize>> {
        let Some(&[_, length @ ..]) = self.buffer[self.unread.clone()].first_chunk::<HEADER_BYTES>() else {
            return Ok(None);
        };
        match u32::from_be_bytes(length) as usize + 1 {
            length @ HEADER_BYTES..=MAX_MESSAGE_BYTES => Ok(Some(length)),
            _ => Err(malformed()),
        }
    }

    fn make_room(&mut self) -> Attempt<()> {
        let needed = self.next_length()?.unwrap_or_default().max(self.unread.len() + 1).max(BUFFER_BYTES);
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        self.buffer.resize(needed, 0);
        self.buffer.shrink_to(needed);
        Ok(())
    }
}

impl Drop for Connection {
    /// The server would otherwise log a broken connection.
    fn drop(&mut self) {
        _ = self.terminate();
    }
}

fn is_timeout(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut | io::ErrorKind::Interrupted)
}

fn text_row(mut body: &[u8]) -> Option<TextRow> {
    let columns = body.try_get_u16().ok()?;
    let mut row = Vec::new();
    for _ in 0..columns {
        let length = body.try_get_i32().ok()?.max(0);
        row.push(String::from_utf8_lossy(body.split_off(..length as usize)?).into_owned());
    }
    Some(row)
}

/// From the fields of an error message, each of which is a letter and a text.
fn reported(fields: &[u8]) -> Failure {
    let field = |letter: u8| {
        let text = fields.split(|&byte| byte == 0).find_map(|field| field.strip_prefix(&[letter]));
        text.map(String::from_utf8_lossy)
    };
    refusal(&field(b'C').unwrap_or_default(), &field(b'M').unwrap_or_default(), field(b'D').as_deref())
}

/// An error that a server has sent, given its SQLSTATE.
pub(in crate::connect) fn refusal(code: &str, message: &str, detail: Option<&str>) -> Failure {
    let message = match detail {
        Some(detail) => format!("{message} ({detail})"),
        None => message.to_owned(),
    };
    Failure::new(Error::new(ErrorKind::Io, message), TRANSIENT_CODES.iter().any(|start| code.starts_with(start)))
}

pub(super) fn malformed() -> Failure {
    Error::new(ErrorKind::Io, "the server does not speak PostgreSQL's protocol").into()
}

pub(super) fn stopped() -> Failure {
    Failure::new(Error::new(ErrorKind::Cancelled, "following has been stopped"), true)
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        // A refused certificate comes as invalid data.
        let is_lost = !matches!(cause.kind(), io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput);
        Self::new(Error::new(ErrorKind::Io, cause.to_string()).with_source(cause), is_lost)
    }
}
