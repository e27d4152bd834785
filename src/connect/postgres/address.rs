//! Connection URLs. No error here quotes one, since any part of a mistyped URL may be a password.

use std::error::Error as _;
use std::fmt;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use postgres::Config;
use postgres::config::{Host, SslMode};

use super::tls::{Checks, Tls};
use crate::connect::retry::OUTAGE;
use crate::{Error, ErrorKind, Result};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) const DEFAULT_PORT: u16 = 5432;

pub(in crate::connect) struct Address {
    pub(in crate::connect) config: Config,
    pub(in crate::connect) tls: Tls,
}

impl Address {
    /// TLS options are taken out here, because the driver knows only some of them.
    pub(in crate::connect) fn parse(url: &str) -> Result<Self> {
        let url = url.split_once(':').and_then(|(_scheme, rest)| rest.strip_prefix("//"));
        let url = url.ok_or_else(|| invalid("// must follow the scheme"))?;
        let (credentials, rest) = match url.rsplit_once('@') {
            Some((credentials, _)) if credentials.contains(['/', '?']) => return Err(invalid("its @ is ambiguous")),
            Some((credentials, rest)) => (format!("{}@", credentials.replace('@', "%40")), rest),
            None => (String::new(), url),
        };
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));

        let mut tls = Tls::default();
        let mut mode = SslMode::Prefer;
        let mut driver_options = Vec::new();
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
            match name {
                "sslmode" => {
                    let (ssl_mode, checks) = parse_mode(&value)?;
                    mode = ssl_mode;
                    tls.checks = checks;
                }
                "sslrootcert" => tls.roots = Some(value.into()),
                "sslcert" => tls.certificate = Some(value.into()),
                "sslkey" => tls.key = Some(value.into()),
                _ => driver_options.push(option),
            }
        }

        let driver_url = format!("postgres://{credentials}{place}?{}", driver_options.join("&"));
        let mut config = driver_url.parse::<Config>().map_err(|cause| match cause.source() {
            // The driver's reason names an option, which may be the rest of a password with an `&` in it.
            Some(reason) if !query.contains("password") => invalid(reason),
            _ => invalid("an option is wrong"),
        })?;
        config.ssl_mode(mode);
        fill_defaults(&mut config);
        Ok(Self { config, tls })
    }
}

fn parse_mode(mode: &str) -> Result<(SslMode, Checks)> {
    Ok(match mode {
        "disable" => (SslMode::Disable, Checks::Nothing),
        "allow" | "prefer" => (SslMode::Prefer, Checks::Nothing),
        "require" => (SslMode::Require, Checks::Nothing),
        "verify-ca" => (SslMode::Require, Checks::Authority),
        "verify-full" => (SslMode::Require, Checks::AuthorityAndName),
        _ => return Err(invalid("sslmode must be disable, prefer, require, verify-ca or verify-full")),
    })
}

fn fill_defaults(config: &mut Config) {
    if config.get_password().is_none()
        && let Ok(password) = std::env::var("PGPASSWORD")
    {
        config.password(password);
    }
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        config.host("localhost");
    }
    if config.get_application_name().is_none() {
        config.application_name("millpond");
    }
    // Without these, a host that vanishes is waited for for hours.
    config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT));
    config.tcp_user_timeout(config.get_tcp_user_timeout().copied().unwrap_or(OUTAGE));
    config.keepalives_idle(config.get_keepalives_idle().min(OUTAGE));
}

fn invalid(reason: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Usage, format!("the PostgreSQL URL cannot be read: {reason}")).with_hint(
        "write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with %2F for /, %3F for ? and %40 for @ in a part",
    )
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("postgres://")?;
        match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => f.write_str(name)?,
            #[cfg(unix)]
            Some(Host::Unix(folder)) => write!(f, "{}", folder.display())?,
            None => {}
        }
        let port = self.config.get_ports().first().unwrap_or(&DEFAULT_PORT);
        write!(f, ":{port}/{}", self.config.get_dbname().unwrap_or_default())
    }
}
