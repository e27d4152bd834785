//! CSV and its relatives: any delimiter, with double quotes around fields that need them.

mod decode;
mod header;
mod record;
mod scan;
mod write;

pub(super) use self::decode::CsvDecoder;
pub(super) use self::header::Header;
#[cfg(feature = "server")]
pub(crate) use self::record::split_first;
pub(crate) use self::record::unquote;
pub(super) use self::record::{records, split};
#[cfg(feature = "server")]
pub(crate) use self::scan::{first_record, whole_records};
pub(crate) use self::write::write_field;
#[cfg(feature = "server")]
pub(crate) use self::write::write_quoted;
