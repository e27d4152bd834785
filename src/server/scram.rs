//! SCRAM-SHA-256, as RFC 5802 and RFC 7677 have it, against several passwords at once.
//!
//! They share a salt, so the client need not say which it has, and learns nothing of the others.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use hmac::{Hmac, KeyInit, Mac};
use pgwire::api::auth::sasl::scram::{SCRAM_ITERATIONS, gen_salted_password};
use sha2::{Digest, Sha256};

use super::failure::{Answer, Failure, state};
use super::security::{Access, random};
use crate::Result;

const SALT_BYTES: usize = 16;
const NONCE_BYTES: usize = 18;

/// The start of a first message that binds the exchange to the server's certificate.
const BINDS: &str = "p=tls-server-end-point";

pub(super) struct Passwords {
    salt: [u8; SALT_BYTES],
    /// Each salted and hashed.
    known: Vec<(Vec<u8>, Access)>,
}

/// An exchange between the server's challenge and the client's proof.
pub(super) struct Challenge {
    pub(super) text: String,
    /// What the client must repeat before its proof.
    expected: String,
    /// The messages so far, which the proof signs.
    transcript: String,
}

impl Passwords {
    pub(super) fn new(passwords: &[(&str, Access)]) -> Result<Self> {
        let salt = random()?;
        let salted =
            |&(password, access): &(&str, Access)| (gen_salted_password(password, &salt, SCRAM_ITERATIONS), access);
        Ok(Self { salt, known: passwords.iter().map(salted).collect() })
    }

    /// `certificate` is the digest that binding takes, if that was offered, and `binds` whether the client chose it.
    pub(super) fn challenge(&self, first: &[u8], certificate: Option<&[u8]>, binds: bool) -> Answer<Challenge> {
        let first = str::from_utf8(first).map_err(|_| malformed())?;
        let (binding, rest) = first.split_once(',').ok_or_else(malformed)?;
        let (identity, bare) = rest.split_once(',').ok_or_else(malformed)?;
        let bound = match (binding, certificate) {
            (BINDS, Some(digest)) if binds => digest,
            // With `y` the client says that it saw no offer. If there was one, somebody has taken it out.
            ("n", _) | ("y", None) if !binds => &[],
            _ => return Err(malformed()),
        };
        let theirs = bare.split(',').nth(1).and_then(|nonce| nonce.strip_prefix("r=")).ok_or_else(malformed)?;

        let nonce = format!("{theirs}{}", BASE64.encode(random::<NONCE_BYTES>()?));
        let text = format!("r={nonce},s={},i={SCRAM_ITERATIONS}", BASE64.encode(self.salt));
        let channel = BASE64.encode([format!("{binding},{identity},").as_bytes(), bound].concat());
        Ok(Challenge { expected: format!("c={channel},r={nonce}"), transcript: format!("{bare},{text}"), text })
    }

    /// What the client's password allows, and the message that proves that the server knows it too.
    pub(super) fn verify(&self, challenge: &Challenge, last: &[u8]) -> Answer<(Access, String)> {
        let last = str::from_utf8(last).map_err(|_| malformed())?;
        let (repeated, proof) = last.rsplit_once(",p=").ok_or_else(malformed)?;
        let proof = BASE64.decode(proof).map_err(|_| malformed())?;
        let signed = format!("{},{repeated}", challenge.transcript);

        let is_proven = |salted: &[u8]| {
            let stored_key = Sha256::digest(hmac(salted, b"Client Key"));
            let signature = hmac(&stored_key, signed.as_bytes());
            let client_key: Vec<u8> = proof.iter().zip(signature).map(|(proof, signature)| proof ^ signature).collect();
            Sha256::digest(client_key) == stored_key
        };
        match self.known.iter().find(|(salted, _)| is_proven(salted)) {
            Some((salted, access)) if repeated == challenge.expected => {
                Ok((*access, format!("v={}", BASE64.encode(hmac(&hmac(salted, b"Server Key"), signed.as_bytes())))))
            }
            _ => Err(Failure::fatal(state::INVALID_PASSWORD, "password authentication failed")),
        }
    }
}

fn hmac(key: &[u8], message: &[u8]) -> Vec<u8> {
    // It takes a key of any length.
    let keyed = Hmac::<Sha256>::new_from_slice(key);
    keyed.map(|mac| mac.chain_update(message).finalize().into_bytes().to_vec()).unwrap_or_default()
}

fn malformed() -> Failure {
    Failure::fatal(state::PROTOCOL_VIOLATION, "the SCRAM message is malformed, or does not fit the mechanism")
}
