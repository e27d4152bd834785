use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::quoted_text;
use crate::{Error, ErrorKind};

/// Whose meaning SQL has, where PostgreSQL and DuckDB differ from ksqlDB. `docs/functions.md` lists those places.
///
/// ```
/// use millpond::{Dialect, Engine};
///
/// let whole = |dialect| -> millpond::Result<Vec<i64>> {
///     let engine = Engine::builder().workers(1).dialect(dialect).build()?;
///     engine.reader().snapshot().query("SELECT CAST(1.7 AS INT)", ())?.deserialize()
/// };
/// assert_eq!(whole(Dialect::Standard)?, [2]);
/// assert_eq!(whole(Dialect::Ksqldb)?, [1]);
/// # Ok::<(), millpond::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Dialect {
    /// The casts and functions of PostgreSQL and DuckDB.
    #[default]
    Standard,
    /// Those of ksqlDB.
    Ksqldb,
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Standard => "standard",
            Self::Ksqldb => "ksqldb",
        })
    }
}

impl FromStr for Dialect {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found =
            [Self::Standard, Self::Ksqldb].into_iter().find(|known| known.to_string().eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            Error::new(
                ErrorKind::Invalid,
                format!("the dialects are 'standard' and 'ksqldb', not {}", quoted_text(name)),
            )
        })
    }
}
