//! The server's password and certificate.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pgwire::api::auth::Password;
use pgwire::api::auth::sasl::scram::{SCRAM_ITERATIONS, ScramServerAuth, gen_salted_password};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::{Error, ErrorKind, Result};

const SALT_BYTES: usize = 16;

pub(super) struct Security {
    /// Salted and hashed.
    pub(super) password: Option<Password>,
    pub(super) scram: ScramServerAuth,
    pub(super) tls: Option<Arc<ServerConfig>>,
}

impl Security {
    pub(super) fn new(password: Option<&str>, tls: Option<&(PathBuf, PathBuf)>) -> Result<Self> {
        let mut security = Self { password: password.map(salt).transpose()?, scram: ScramServerAuth::new(), tls: None };
        if let Some((certificate, key)) = tls {
            let pem = std::fs::read(certificate).map_err(|cause| unusable(certificate, cause))?;
            security.tls = Some(Arc::new(tls_config(&pem, certificate, key)?));
            // Some kinds of signature define no channel binding, and then plain SCRAM is offered alone.
            _ = security.scram.configure_certificate(&pem);
        }
        Ok(security)
    }
}

fn salt(password: &str) -> Result<Password> {
    if password.is_empty() {
        return Err(Error::new(ErrorKind::Usage, "the password is empty"));
    }
    let salt = random::<SALT_BYTES>()?;
    Ok(Password::new(Some(salt.to_vec()), gen_salted_password(password, &salt, SCRAM_ITERATIONS)))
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

fn unusable(path: &Path, cause: impl Display) -> Error {
    Error::new(ErrorKind::Io, format!("cannot use {} for TLS: {cause}", path.display()))
}
