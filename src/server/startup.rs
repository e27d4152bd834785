//! From a new socket to a client that is known and ready.

use pgwire::api::auth::sasl::{SCRAM_SHA_256_METHOD, SCRAM_SHA_256_PLUS_METHOD};
use pgwire::messages::response::{GssEncResponse, SslResponse};
use pgwire::messages::startup::{
    Authentication, BackendKeyData, NegotiateProtocolVersion, ParameterStatus, PasswordMessageFamily, SecretKey,
    Startup,
};
use pgwire::messages::{PgWireFrontendMessage as Incoming, ProtocolVersion, SslNegotiationMetaMessage as Negotiation};

use super::clients::{CancelKey, Clients, Registration};
use super::failure::{Answer, Failure, state, without_nul};
use super::scram::Passwords;
use super::security::{Access, Security};
use super::settings::Settings;
use super::wire::{Phase, Wire};

/// `None` if the connection only carried a cancellation.
pub(super) fn greet<'a>(
    wire: &mut Wire,
    security: &Security,
    clients: &'a Clients,
) -> Answer<Option<(Registration<'a>, Settings)>> {
    negotiate_encryption(wire, security)?;
    wire.enter(Phase::Starting)?;
    let startup = match wire.receive()? {
        Incoming::Startup(startup) => startup,
        Incoming::CancelRequest(request) => {
            if let Some(secret) = request.secret_key.as_i32() {
                clients.cancel(CancelKey { number: request.pid, secret });
            }
            return Ok(None);
        }
        _ => return Err(unexpected()),
    };
    if security.tls.is_some() && !wire.is_encrypted() {
        return Err(Failure::fatal(state::INVALID_AUTHORIZATION_SPECIFICATION, "this server requires TLS"));
    }
    negotiate_version(wire, &startup)?;
    wire.enter(Phase::Authenticating)?;
    let access = match &security.passwords {
        Some(passwords) => authenticate(wire, passwords, security.digest.as_deref())?,
        None => Access::Full,
    };
    let registration = clients.admit()?;
    let settings = Settings::new(&startup.parameters, registration.key.number, access)?;
    wire.send(Authentication::Ok)?;
    for (name, value) in settings.reported() {
        wire.send(ParameterStatus::new(name.to_owned(), without_nul(&value)))?;
    }
    wire.send(BackendKeyData::new(registration.key.number, SecretKey::I32(registration.key.secret)))?;
    wire.enter(Phase::Ready)?;
    Ok(Some((registration, settings)))
}

fn negotiate_encryption(wire: &mut Wire, security: &Security) -> Answer<()> {
    loop {
        match (wire.receive()?, &security.tls) {
            (Incoming::SslNegotiation(Negotiation::PostgresSsl(_)), Some(config)) => {
                wire.send(SslResponse::Accept)?;
                return wire.start_tls(config.clone());
            }
            (Incoming::SslNegotiation(Negotiation::PostgresSsl(_)), None) => wire.send(SslResponse::Refuse)?,
            (Incoming::SslNegotiation(Negotiation::PostgresGss(_)), _) => wire.send(GssEncResponse::Refuse)?,
            // The decoder has left that message to be read in the next phase.
            _ => return Ok(()),
        }
    }
}

/// Tells a client that asks for more that the server speaks 3.0, with no extension.
fn negotiate_version(wire: &mut Wire, startup: &Startup) -> Answer<()> {
    if startup.protocol_number_major != 3 {
        return Err(Failure::fatal(state::FEATURE_NOT_SUPPORTED, "the server speaks only version 3 of the protocol"));
    }
    let extensions: Vec<String> = startup.parameters.keys().filter(|name| name.starts_with("_pq_.")).cloned().collect();
    if startup.protocol_number_minor > 0 || !extensions.is_empty() {
        wire.send(NegotiateProtocolVersion::new(ProtocolVersion::PROTOCOL3_0.into(), extensions))?;
    }
    Ok(())
}

/// `digest` is that of the server's certificate.
fn authenticate(wire: &mut Wire, passwords: &Passwords, digest: Option<&[u8]>) -> Answer<Access> {
    let mut methods = Vec::new();
    if digest.is_some() {
        methods.push(SCRAM_SHA_256_PLUS_METHOD.to_owned());
    }
    methods.push(SCRAM_SHA_256_METHOD.to_owned());
    wire.send(Authentication::SASL(methods.clone()))?;

    let first = receive_secret(wire)?.into_sasl_initial_response()?;
    if !methods.contains(&first.auth_method) {
        return Err(unexpected());
    }
    let binds = first.auth_method == SCRAM_SHA_256_PLUS_METHOD;
    let challenge = passwords.challenge(&first.data.ok_or_else(unexpected)?, digest, binds)?;
    wire.send(Authentication::SASLContinue(challenge.text.clone().into()))?;
    let proof = receive_secret(wire)?.into_sasl_response()?;
    let (access, signature) = passwords.verify(&challenge, &proof.data)?;
    wire.send(Authentication::SASLFinal(signature.into()))?;
    Ok(access)
}

fn receive_secret(wire: &mut Wire) -> Answer<PasswordMessageFamily> {
    if let Incoming::PasswordMessageFamily(message) = wire.receive()? { Ok(message) } else { Err(unexpected()) }
}

pub(super) fn unexpected() -> Failure {
    Failure::fatal(state::PROTOCOL_VIOLATION, "the protocol does not allow that message here")
}
