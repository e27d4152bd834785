//! Files: from a path to an ordered series of records, and from batches to bytes on disk.
//!
//! A [`FileReader`] has a thread that reads blocks and cuts them at record ends (`text`, `binary`). A [`DecodePool`]
//! decodes them side by side, and the reader hands them out in order. The files come from a fixed list (`series`), or,
//! where they are followed or resumed, from what has become of them (`live`).

mod binary;
mod buffer;
mod compressor;
mod decoded;
mod infer;
mod input;
mod live;
mod open;
mod output;
mod pattern;
mod pipe;
mod pool;
mod position;
mod raw;
mod reader;
mod rotation;
mod series;
mod stamp;
mod stream;
mod task;
#[cfg(test)]
mod tests;
mod text;
mod writer;

pub(crate) use self::decoded::DecodedBlock;
#[cfg(feature = "cli")]
pub(crate) use self::infer::infer_columns_as_text;
pub(crate) use self::infer::{infer_columns, infer_undeclared};
pub(crate) use self::input::FileInput;
pub(crate) use self::open::ReadMode;
pub(crate) use self::output::WriteMode;
pub(crate) use self::pattern::is_read_in_folder;
pub(crate) use self::pool::DecodePool;
pub(crate) use self::reader::{FileReader, Next};
pub(crate) use self::writer::{FileWriter, WriteOptions};
