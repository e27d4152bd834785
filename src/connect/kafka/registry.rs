//! A client of the schema registry's REST API.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use ureq::Agent;
use ureq::http::{Request, StatusCode, Uri};
use ureq::tls::{Certificate, TlsConfig};

use crate::connect::retry::{Attempt, FIRST_CONTACT, Failure, OUTAGE, retry};
use crate::connect::trust::{crypto_provider, system_roots};
use crate::format::SchemaRegistry;
use crate::{Error, ErrorKind, Result};

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const TIMEOUT: Duration = Duration::from_secs(10);
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// The registry's codes for a missing subject, version and schema.
const NOT_FOUND_CODES: RangeInclusive<u32> = 40401..=40403;

pub(super) struct Registry {
    /// With no user, password or final slash.
    url: String,
    authorization: Option<String>,
    agent: Agent,
    has_answered: AtomicBool,
}

#[derive(Deserialize)]
struct SchemaReply {
    schema: String,
    #[serde(default)]
    references: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct IdReply {
    id: u32,
}

#[derive(Deserialize)]
struct ErrorReply {
    error_code: u32,
    message: String,
}

impl Registry {
    /// `user` is `NAME:PASSWORD`, for a URL that has none.
    pub(super) fn new(url: &str, user: Option<&str>) -> Result<Self> {
        let invalid =
            || Error::new(ErrorKind::Usage, "the schema registry's URL must be http[s]://[USER:PASSWORD@]HOST[:PORT]");
        let Some((scheme @ ("http" | "https"), rest)) = url.split_once("://") else { return Err(invalid()) };
        let (user, rest) = match rest.rsplit_once('@') {
            Some((user, rest)) => (Some(percent_decode_str(user).collect::<Vec<u8>>()), rest),
            None => (user.map(|user| user.as_bytes().to_vec()), rest),
        };
        let url = format!("{scheme}://{}", rest.trim_end_matches('/'));
        url.parse::<Uri>().map_err(|_| invalid())?;

        let mut tls = TlsConfig::builder().unversioned_rustls_crypto_provider(crypto_provider());
        if scheme == "https" {
            tls = tls.root_certs(system_roots().iter().map(|root| Certificate::from_der(root).to_owned()).into());
        }
        let config = Agent::config_builder().tls_config(tls.build()).timeout_global(Some(TIMEOUT));
        Ok(Self {
            url,
            authorization: user.map(|user| format!("Basic {}", STANDARD.encode(user))),
            agent: config.http_status_as_error(false).max_redirects(0).build().into(),
            has_answered: AtomicBool::new(false),
        })
    }

    fn fetch(&self, path: &str) -> Result<Option<String>> {
        let Some(reply) = self.call::<SchemaReply>(path, None)? else { return Ok(None) };
        if !reply.references.is_empty() {
            let message = "a schema that refers to other subjects is not supported";
            return Err(Error::new(ErrorKind::Unsupported, message).at(format!("{}/{path}", self.url)));
        }
        Ok(Some(reply.schema))
    }

    /// Gets `path`, or posts `body` to it. `None` if the registry knows no such subject or schema.
    fn call<T: DeserializeOwned>(&self, path: &str, body: Option<&str>) -> Result<Option<T>> {
        let url = format!("{}/{path}", self.url);
        let patience = if self.has_answered.load(Ordering::Relaxed) { OUTAGE } else { FIRST_CONTACT };
        let attempt = || {
            let (status, reply) = self.exchange(&url, body)?;
            self.has_answered.store(true, Ordering::Relaxed);
            interpret(status, &reply)
        };
        retry(patience, attempt).map_err(|error| error.at(&url))
    }

    fn exchange(&self, url: &str, body: Option<&str>) -> Attempt<(StatusCode, Vec<u8>)> {
        let mut request = Request::builder().uri(url).header("Accept", MEDIA_TYPE);
        if let Some(authorization) = &self.authorization {
            request = request.header("Authorization", authorization);
        }
        let exchange = || -> Result<_, ureq::Error> {
            let mut response = match body {
                Some(body) => self.agent.run(request.method("POST").header("Content-Type", MEDIA_TYPE).body(body)?)?,
                None => self.agent.run(request.body(())?)?,
            };
            Ok((response.status(), response.body_mut().read_to_vec()?))
        };
        let unreachable = |cause| Error::caused(ErrorKind::Io, "cannot reach the schema registry", cause);
        exchange().map_err(|cause| Failure::new(unreachable(cause), true))
    }
}

fn interpret<T: DeserializeOwned>(status: StatusCode, reply: &[u8]) -> Attempt<Option<T>> {
    if status.is_success() {
        let foreign = |cause| Error::caused(ErrorKind::Io, "the reply is not a schema registry's", cause);
        return Ok(serde_json::from_slice(reply).map_err(foreign)?);
    }
    let message = match serde_json::from_slice(reply) {
        // A plain 404 means a wrong URL, not a missing subject, version or schema.
        Ok(ErrorReply { error_code, .. }) if NOT_FOUND_CODES.contains(&error_code) => return Ok(None),
        Ok(ErrorReply { message, .. }) => format!("the schema registry answered {status}: {message}"),
        Err(_) => format!("the schema registry answered {status}"),
    };
    let is_transient = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
    Err(Failure::new(Error::new(ErrorKind::Io, message), is_transient))
}

impl SchemaRegistry for Registry {
    /// An unknown id is the fault of the record, and so is [`ErrorKind::Data`].
    fn schema(&self, id: u32) -> Result<String> {
        let unknown = || Error::new(ErrorKind::Data, format!("the schema registry has no schema with the id {id}"));
        self.fetch(&format!("schemas/ids/{id}"))?.ok_or_else(unknown)
    }

    fn newest(&self, subject: &str) -> Result<Option<String>> {
        self.fetch(&format!("subjects/{}/versions/latest", utf8_percent_encode(subject, ESCAPED)))
    }

    fn register(&self, subject: &str, schema: &str) -> Result<u32> {
        let path = format!("subjects/{}/versions", utf8_percent_encode(subject, ESCAPED));
        let reply = self.call::<IdReply>(&path, Some(&serde_json::json!({ "schema": schema }).to_string()))?;
        let refused = || Error::new(ErrorKind::Io, format!("the schema registry gave no id for the subject {subject}"));
        reply.map(|reply| reply.id).ok_or_else(refused)
    }
}
