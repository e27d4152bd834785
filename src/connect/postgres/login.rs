//! Starting a session on a new connection.

use bytes::Buf;
use postgres::Config;
use postgres::config::ChannelBinding as Demand;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256};
use postgres_protocol::message::frontend;

use super::connection::{Connection, malformed};
use crate::connect::binding_digest;
use crate::connect::retry::{Attempt, Failure};
use crate::{Error, ErrorKind};

/// What a role's or a database's own settings could change of how values are written, or of how long work may take.
const PINNED: [(&str, &str); 10] = [
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, YMD"),
    ("TimeZone", "UTC"),
    ("IntervalStyle", "postgres"),
    ("bytea_output", "hex"),
    ("extra_float_digits", "3"),
    ("statement_timeout", "0"),
    ("idle_in_transaction_session_timeout", "0"),
    ("default_transaction_read_only", "off"),
    ("jit", "off"),
];

/// The timeout is how long a dead connection holds the slot. Row security would hide rows from only the snapshot.
const FOR_REPLICATION: [(&str, &str); 3] =
    [("replication", "database"), ("wal_sender_timeout", "15s"), ("row_security", "off")];

// What a server's authentication message says.
const ACCEPTED: u32 = 0;
const WANTS_PASSWORD: u32 = 3;
const WANTS_MD5: u32 = 5;
const WANTS_SASL: u32 = 10;

pub(super) fn log_in(connection: &mut Connection, config: &Config, replicates: bool) -> Attempt<()> {
    let user = match config.get_user() {
        Some(user) => user.to_owned(),
        None => whoami::username().map_err(std::io::Error::from)?,
    };
    let mut parameters = vec![("user", user.as_str())];
    parameters.extend(config.get_dbname().map(|name| ("database", name)));
    parameters.extend(config.get_options().map(|options| ("options", options)));
    parameters.extend(config.get_application_name().map(|name| ("application_name", name)));
    if replicates {
        parameters.extend(FOR_REPLICATION);
    }
    connection.send(|message| frontend::startup_message(parameters, message))?;
    authenticate(connection, config, &user)?;
    connection.finish_query()?;

    // A pooler would refuse these in the first message.
    let settings = PINNED.map(|(name, value)| format!("SET {name} = '{value}';"));
    connection.query(&settings.concat()).map(drop)
}

fn authenticate(connection: &mut Connection, config: &Config, user: &str) -> Attempt<()> {
    let password = || config.get_password().ok_or_else(|| refused("the server wants a password, and there is none"));
    let (request, details) = next_request(connection)?;
    match request {
        WANTS_SASL => scram(connection, &details, password()?, config.get_channel_binding())?,
        _ if config.get_channel_binding() == Demand::Require => return Err(unbound()),
        ACCEPTED => return Ok(()),
        WANTS_PASSWORD => {
            let password = password()?;
            connection.send(|message| frontend::password_message(password, message))?;
        }
        WANTS_MD5 => {
            let hash = md5_hash(user.as_bytes(), password()?, details.try_into().map_err(|_| malformed())?);
            connection.send(|message| frontend::password_message(hash.as_bytes(), message))?;
        }
        _ => return Err(refused("the server wants a kind of authentication that is not supported")),
    }
    match next_request(connection)? {
        (ACCEPTED, _) => Ok(()),
        _ => Err(malformed()),
    }
}

fn scram(connection: &mut Connection, mechanisms: &[u8], password: &[u8], demand: Demand) -> Attempt<()> {
    let offers_binding = mechanisms.split(|&byte| byte == 0).any(|name| name == SCRAM_SHA_256_PLUS.as_bytes());
    let digest = connection.socket.certificate().and_then(|certificate| binding_digest(certificate));
    let (mechanism, binding) = match digest {
        _ if demand == Demand::Disable => (SCRAM_SHA_256, ChannelBinding::unsupported()),
        Some(digest) if offers_binding => (SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(digest)),
        _ if demand == Demand::Require => return Err(unbound()),
        Some(_) => (SCRAM_SHA_256, ChannelBinding::unrequested()),
        None => (SCRAM_SHA_256, ChannelBinding::unsupported()),
    };

    let mut exchange = ScramSha256::new(password, binding);
    connection.send(|message| frontend::sasl_initial_response(mechanism, exchange.message(), message))?;
    exchange.update(&next_request(connection)?.1)?;
    connection.send(|message| frontend::sasl_response(exchange.message(), message))?;
    Ok(exchange.finish(&next_request(connection)?.1)?)
}

fn next_request(connection: &mut Connection) -> Attempt<(u32, Vec<u8>)> {
    let (b'R', mut body) = connection.receive()? else { return Err(malformed()) };
    Ok((body.try_get_u32().map_err(|_| malformed())?, body.to_vec()))
}

fn unbound() -> Failure {
    refused("the server does not bind the channel, which the URL requires")
}

fn refused(reason: &str) -> Failure {
    Error::new(ErrorKind::Io, reason).into()
}
