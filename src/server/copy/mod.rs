//! The data of `COPY`, in CSV or in PostgreSQL's own text format.

mod escapes;
mod format;
mod reader;

pub(super) use self::format::CopyFormat;
pub(super) use self::reader::CopyReader;
