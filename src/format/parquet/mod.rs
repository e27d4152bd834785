//! Parquet, read and written through the `parquet` crate's Arrow interface.

mod conversion;
mod layout;
mod reader;
mod shared_file;
mod variant;
mod writer;

use std::fmt::Display;

pub(crate) use self::reader::{ParquetReader, parquet_columns, parquet_rows};
pub(crate) use self::writer::ParquetWriter;
use crate::{Error, ErrorKind};

fn damaged(cause: impl Display) -> Error {
    Error::new(ErrorKind::Data, format!("cannot read the file as Parquet: {cause}"))
}
