//! A connection between two processes. With a secret, it is encrypted and authenticated by the Noise protocol.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex, PoisonError};

use sha2::{Digest, Sha256};
use snow::{Builder, HandshakeState, StatelessTransportState};

/// Both ends are known by a shared key alone, and fresh keys keep recorded traffic safe if that is stolen later.
const PATTERN: &str = "Noise_NNpsk0_25519_ChaChaPoly_SHA256";

/// The longest message that Noise has, and what its tag takes of that.
const MAX_MESSAGE_BYTES: usize = u16::MAX as usize;
const TAG_BYTES: usize = 16;

/// Clones share the connection. One thread may read while another writes.
#[derive(Clone)]
pub(in crate::runtime) struct Channel {
    socket: Arc<TcpStream>,
    cipher: Option<Arc<Cipher>>,
}

struct Cipher {
    keys: StatelessTransportState,
    /// How many messages have been sent.
    sent: Mutex<u64>,
    incoming: Mutex<Incoming>,
}

#[derive(Default)]
struct Incoming {
    received: u64,
    /// What is left of the last message.
    plain: io::Cursor<Vec<u8>>,
}

impl Channel {
    /// Shows that both ends have the secret, and have seen the same `prologue`. `None` if they do not.
    pub(super) fn open(
        socket: TcpStream,
        is_caller: bool,
        secret: Option<&[u8]>,
        prologue: &[u8],
    ) -> io::Result<Option<Self>> {
        let key: [u8; 32] = Sha256::digest(secret.unwrap_or_default()).into();
        let builder =
            Builder::new(PATTERN.parse().map_err(failure)?).psk(0, &key).and_then(|builder| builder.prologue(prologue));
        let built =
            builder.and_then(|builder| if is_caller { builder.build_initiator() } else { builder.build_responder() });
        let mut handshake = built.map_err(failure)?;
        if !shake_hands(&mut handshake, &socket)? {
            return Ok(None);
        }
        let keys = handshake.into_stateless_transport_mode().map_err(failure)?;
        let cipher = secret.map(|_| Arc::new(Cipher { keys, sent: Mutex::new(0), incoming: Mutex::default() }));
        Ok(Some(Self { socket: Arc::new(socket), cipher }))
    }

    pub(super) fn socket(&self) -> &TcpStream {
        &self.socket
    }
}

fn shake_hands(handshake: &mut HandshakeState, socket: &TcpStream) -> io::Result<bool> {
    let mut buffer = vec![0; MAX_MESSAGE_BYTES];
    while !handshake.is_handshake_finished() {
        if handshake.is_my_turn() {
            let len = handshake.write_message(&[], &mut buffer).map_err(failure)?;
            send(socket, &buffer[..len])?;
        } else if handshake.read_message(&receive(socket)?, &mut buffer).is_err() {
            // An empty message tells the other end, which would otherwise take this for a lost connection.
            _ = send(socket, &[]);
            return Ok(false);
        }
    }
    Ok(true)
}

fn send(mut socket: &TcpStream, message: &[u8]) -> io::Result<()> {
    socket.write_all(&[&(message.len() as u16).to_be_bytes(), message].concat())
}

fn receive(mut socket: &TcpStream) -> io::Result<Vec<u8>> {
    let mut len = [0; 2];
    socket.read_exact(&mut len)?;
    let mut message = vec![0; u16::from_be_bytes(len).into()];
    socket.read_exact(&mut message)?;
    Ok(message)
}

fn failure(cause: snow::Error) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

impl Read for Channel {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(cipher) = &self.cipher else { return (&*self.socket).read(buffer) };
        let incoming = &mut *cipher.incoming.lock().unwrap_or_else(PoisonError::into_inner);
        while incoming.plain.position() == incoming.plain.get_ref().len() as u64 {
            let message = receive(&self.socket)?;
            let mut plain = vec![0; message.len()];
            let len = cipher.keys.read_message(incoming.received, &message, &mut plain).map_err(failure)?;
            plain.truncate(len);
            *incoming = Incoming { received: incoming.received + 1, plain: io::Cursor::new(plain) };
        }
        incoming.plain.read(buffer)
    }
}

impl Write for Channel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(cipher) = &self.cipher else { return (&*self.socket).write(bytes) };
        let plain = &bytes[..bytes.len().min(MAX_MESSAGE_BYTES - TAG_BYTES)];
        let mut message = vec![0; plain.len() + TAG_BYTES];
        let mut sent = cipher.sent.lock().unwrap_or_else(PoisonError::into_inner);
        cipher.keys.write_message(*sent, plain, &mut message).map_err(failure)?;
        *sent += 1;
        send(&self.socket, &message)?;
        Ok(plain.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
