//! The kinds of files, and how a name or the first bytes tell them apart.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use crate::{Error, ErrorKind};

pub(super) const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";

/// The format of a file.
///
/// ```
/// use millpond::Format;
///
/// assert_eq!("tsv".parse(), Ok(Format::Tsv));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Comma-separated values, with a header.
    Csv,
    /// Tab-separated values, with a header.
    Tsv,
    /// One JSON object on each line.
    JsonLines,
    /// One JSON array of objects.
    Json,
    /// Apache Parquet. It needs the `parquet` feature.
    Parquet,
    /// An Apache Avro container file. It needs the `avro` feature.
    Avro,
}

impl Format {
    /// The format that a file's extension names, looking past `.gz` and `.zst`.
    pub(crate) fn of_path(path: &Path) -> Option<Self> {
        let inner = if Compression::of_path(path).is_some() { Path::new(path.file_stem()?) } else { path };
        inner.extension()?.to_str()?.parse().ok()
    }

    /// The format that the first bytes of a file give away.
    pub(crate) fn of_content(head: &[u8]) -> Option<Self> {
        let text = head.strip_prefix(UTF8_BOM).unwrap_or(head).trim_ascii_start();
        let after_bracket = text.get(1..).unwrap_or_default().trim_ascii_start();
        match (text.first(), after_bracket.first()) {
            // The byte after the magic number tells Parquet from a header that starts with those letters.
            _ if head.starts_with(b"PAR1\x15") => Some(Self::Parquet),
            _ if head.starts_with(b"Obj\x01") => Some(Self::Avro),
            (Some(b'{'), Some(b'"')) => Some(Self::JsonLines),
            (Some(b'['), Some(b'{')) => Some(Self::Json),
            _ => None,
        }
    }

    pub(crate) fn is_text(self) -> bool {
        !matches!(self, Self::Parquet | Self::Avro)
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.to_ascii_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "tsv" | "tab" => Ok(Self::Tsv),
            "jsonl" | "ndjson" | "jsonlines" => Ok(Self::JsonLines),
            "json" => Ok(Self::Json),
            "parquet" | "pq" => Ok(Self::Parquet),
            "avro" => Ok(Self::Avro),
            _ => Err(Error::new(ErrorKind::Usage, format!("{name:?} is not a file format"))
                .with_hint("the formats are csv, tsv, jsonl, json, parquet and avro")),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::JsonLines => "jsonl",
            Self::Json => "json",
            Self::Parquet => "parquet",
            Self::Avro => "avro",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub(crate) fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    pub(crate) fn of_content(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // A frame of zstd, or one of its skippable frames.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }
}

/// The refusal of something that this build leaves out.
pub(crate) fn missing_feature(feature: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Unsupported, format!("this build of millpond does not include {feature}"))
        .with_hint(format!("build it with the `{feature}` feature"))
}
