//! Parquet, read and written through the `parquet` crate's Arrow interface.

mod conversion;
mod layout;
mod reader;
mod shared_file;
mod variant;
mod writer;

pub(crate) use self::reader::{ParquetReader, parquet_columns, parquet_rows};
pub(crate) use self::writer::ParquetWriter;
use crate::error::AnyError;
use crate::{Error, ErrorKind};

fn damaged(cause: impl Into<AnyError>) -> Error {
    Error::caused(ErrorKind::Data, "cannot read the file as Parquet", cause)
}
