//! Files: from a path to an ordered series of records, and from batches to bytes on disk.
//!
//! A [`FileReader`] has a thread that reads blocks and cuts them at record ends (`series`, `text`, `binary`). A
//! [`DecodePool`] decodes them side by side, and the reader hands them out in order.

mod binary;
mod buffer;
mod compressor;
mod decoded;
mod infer;
mod input;
mod output;
mod pipe;
mod pool;
mod position;
mod reader;
mod series;
mod stream;
mod task;
#[cfg(test)]
mod tests;
mod text;
mod writer;

pub(crate) use self::decoded::DecodedBlock;
pub(crate) use self::infer::{infer_columns, infer_columns_as_text};
pub(crate) use self::input::FileInput;
pub(crate) use self::output::WriteMode;
pub(crate) use self::pool::DecodePool;
pub(crate) use self::position::Position;
pub(crate) use self::reader::{FileReader, Next};
pub(crate) use self::series::ReadMode;
pub(crate) use self::writer::{FileWriter, WriteOptions};
