//! How a record's key or payload is written.

use crate::format::options::{Options, TopicFormat};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy)]
pub(super) struct Part {
    pub(super) format: TopicFormat,
    pub(super) delimiter: u8,
    /// Whether a single column stands by itself, with no object around it.
    pub(super) is_bare: bool,
}

impl Part {
    pub(super) fn key(options: &Options, columns: usize) -> Self {
        let format = match options.key.format.unwrap_or(TopicFormat::Kafka) {
            TopicFormat::Kafka if columns > 1 => TopicFormat::Json,
            format => format,
        };
        Self { format, delimiter: options.key.delimiter.unwrap_or(b','), is_bare: columns == 1 }
    }

    pub(super) fn payload(options: &Options, columns: usize) -> Result<Self> {
        let format = options.value.format.unwrap_or(TopicFormat::Json);
        if format == TopicFormat::Kafka && columns > 1 {
            let message = format!("the KAFKA format holds one value, but there are {columns} columns outside the key");
            return Err(Error::new(ErrorKind::Invalid, message).with_hint("use VALUE_FORMAT='JSON'"));
        }
        let delimiter = options.value.delimiter.or(options.delimiter).unwrap_or(b',');
        Ok(Self { format, delimiter, is_bare: columns == 1 && options.wrap_single_value == Some(false) })
    }
}
