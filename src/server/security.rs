//! The server's passwords and certificate.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::scram::Passwords;
use crate::connect::binding_digest;
use crate::error::AnyError;
use crate::{Error, ErrorKind, Result};

/// What a client may do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Full,
    ReadOnly,
}

pub(super) struct Security {
    /// `None` if there is none.
    pub(super) passwords: Option<Passwords>,
    pub(super) tls: Option<Arc<ServerConfig>>,
    /// That of the certificate, if a client can bind its password to it.
    pub(super) digest: Option<Vec<u8>>,
}

impl Security {
    pub(super) fn new(passwords: &[(&str, Access)], tls: Option<&(PathBuf, PathBuf)>) -> Result<Self> {
        if passwords.iter().any(|(password, _)| password.is_empty()) {
            return Err(Error::new(ErrorKind::Usage, "the password is empty"));
        }
        if matches!(passwords, [(one, _), (other, _)] if one == other) {
            return Err(Error::new(ErrorKind::Usage, "the read-only password is the same as the other"));
        }
        let passwords = if passwords.is_empty() { None } else { Some(Passwords::new(passwords)?) };
        let mut security = Self { passwords, tls: None, digest: None };
        if let Some((certificate, key)) = tls {
            let pem = std::fs::read(certificate).map_err(|cause| unusable(certificate, cause))?;
            security.tls = Some(Arc::new(tls_config(&pem, certificate, key)?));
            security.digest = CertificateDer::from_pem_slice(&pem).ok().and_then(|own| binding_digest(&own));
        }
        Ok(security)
    }
}

/// Bytes that nobody can guess.
pub(super) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|_| Error::new(ErrorKind::Io, "the system gives no random numbers"))?;
    Ok(bytes)
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but the alternative is a large C build")]
fn tls_config(pem: &[u8], certificate: &Path, key: &Path) -> Result<ServerConfig> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    let chain = chain.map_err(|cause| unusable(certificate, cause))?;
    let private_key = PrivateKeyDer::from_pem_file(key).map_err(|cause| unusable(key, cause))?;
    ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private_key))
        .map_err(|cause| unusable(certificate, cause))
}

fn unusable(path: &Path, cause: impl Into<AnyError>) -> Error {
    Error::caused(ErrorKind::Io, format_args!("cannot use {} for TLS", path.display()), cause)
}
