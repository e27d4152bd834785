//! Writes batches to a file in any format.

use std::path::Path;

use super::output::{Output, WriteMode};
#[cfg(feature = "avro")]
use crate::format::avro::ContainerWriter;
#[cfg(feature = "parquet")]
use crate::format::parquet::ParquetWriter;
use crate::format::{Format, TextEncoder, missing_feature};
use crate::value::{Batch, Field};
use crate::{Error, ErrorKind, Result};

/// How much is gathered before it is written, where it need not wait for the end of a commit.
const BUFFER_BYTES: usize = 256 << 10;

/// A file that grows by commits gets each in one write, unless it is larger than this.
const COMMIT_BUFFER_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct WriteOptions {
    /// For where the extension does not say. The default is CSV.
    pub(crate) format: Option<Format>,
    pub(crate) spreadsheet_safe: bool,
    pub(crate) mode: WriteMode,
}

pub(crate) struct FileWriter {
    output: Output,
    body: Body,
    buffer: Vec<u8>,
}

enum Body {
    Lines {
        encoder: TextEncoder,
        /// How many rows of nothing but NULLs end the file so far.
        null_rows: usize,
    },
    JsonArray {
        encoder: TextEncoder,
        has_items: bool,
    },
    #[cfg(feature = "avro")]
    Avro(Box<ContainerWriter>),
    #[cfg(feature = "parquet")]
    Parquet(Box<ParquetWriter>),
}

impl FileWriter {
    pub(crate) fn create(path: &Path, fields: &[Field], options: WriteOptions) -> Result<Self> {
        let format = Format::of_path(path).or(options.format).unwrap_or(Format::Csv);
        let mode = match (format, options.mode) {
            (Format::Parquet, WriteMode::Resume { .. }) => return Err(cannot_resume_parquet()),
            // Without its footer, a Parquet file is no use to anyone.
            (Format::Parquet, _) => WriteMode::Whole,
            (_, mode) => mode,
        };
        let has_header_already = matches!(mode, WriteMode::Resume { length: 1.. });
        let body = match format {
            #[cfg(feature = "avro")]
            Format::Avro if has_header_already && path.exists() => {
                let start = super::stream::decompressed(path);
                let start = start.map_err(|cause| Error::io(format_args!("read {}", path.display()), cause))?;
                Body::Avro(Box::new(ContainerWriter::continuing(fields, start)?))
            }
            _ => Body::new(format, fields, options)?,
        };
        let mut buffer = Vec::new();
        if !has_header_already {
            body.header(&mut buffer);
        }
        Ok(Self { output: Output::create(path, mode)?, body, buffer })
    }

    /// A file of lines that the caller encodes, whatever its name.
    pub(crate) fn lines(path: &Path, mode: WriteMode) -> Result<Self> {
        let body = Body::Lines { encoder: TextEncoder::new(Format::JsonLines, &[], false)?, null_rows: 0 };
        Ok(Self { output: Output::create(path, mode)?, body, buffer: Vec::new() })
    }

    /// The encoder for `write_encoded`, if the format is one of lines.
    pub(crate) fn encoder(&self) -> Option<TextEncoder> {
        if let Body::Lines { encoder, .. } = &self.body { Some(encoder.clone()) } else { None }
    }

    pub(crate) fn write(&mut self, batch: &Batch) -> Result<()> {
        let start = self.buffer.len();
        match &mut self.body {
            Body::Lines { encoder, .. } => encoder.encode(batch, &mut self.buffer),
            Body::JsonArray { encoder, has_items } => {
                let mut lines = Vec::new();
                encoder.encode(batch, &mut lines);
                for line in lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
                    self.buffer.extend_from_slice(if *has_items { b",\n" } else { b"\n" });
                    self.buffer.extend_from_slice(line);
                    *has_items = true;
                }
            }
            #[cfg(feature = "avro")]
            Body::Avro(container) => container.write(batch, &mut self.buffer)?,
            #[cfg(feature = "parquet")]
            Body::Parquet(writer) => writer.write(batch, &mut self.buffer)?,
        }
        self.after_write(start)
    }

    /// Writes whole lines that are encoded already.
    pub(crate) fn write_encoded(&mut self, lines: &[u8]) -> Result<()> {
        let start = self.buffer.len();
        self.buffer.extend_from_slice(lines);
        self.after_write(start)
    }

    /// Shows what has been written, and gives the file's length.
    pub(crate) fn flush(&mut self) -> Result<u64> {
        self.drain()?;
        self.output.flush()
    }

    /// Makes what has been flushed durable.
    pub(crate) fn sync(&mut self) -> Result<()> {
        match self.body {
            #[cfg(feature = "parquet")]
            Body::Parquet(_) => Err(cannot_resume_parquet()),
            _ => self.output.sync(),
        }
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        match self.body {
            // At the very end of a file, such rows would be read as what a spreadsheet leaves there.
            Body::Lines { ref encoder, null_rows: 2.. } if !self.output.grows_by_commits() && !encoder.is_narrow() => {
                self.buffer.push(b'\n');
            }
            Body::Lines { ref encoder, null_rows: 1.. } if self.output.appears_whole() => {
                encoder.keep_last_null(&mut self.buffer);
            }
            Body::JsonArray { .. } => self.buffer.extend_from_slice(b"\n]\n"),
            #[cfg(feature = "parquet")]
            Body::Parquet(writer) => writer.finish(&mut self.buffer)?,
            _ => {}
        }
        self.output.write(&self.buffer)?;
        self.output.finish()
    }

    /// `start` is where the new bytes begin in the buffer.
    fn after_write(&mut self, start: usize) -> Result<()> {
        if let Body::Lines { encoder, null_rows } = &mut self.body {
            let (rows, is_all) = encoder.trailing_empty_rows(&self.buffer[start..]);
            *null_rows = if is_all { *null_rows + rows } else { rows };
        }
        if self.buffer.len() >= if self.output.grows_by_commits() { COMMIT_BUFFER_BYTES } else { BUFFER_BYTES } {
            self.drain()?;
        }
        Ok(())
    }

    fn drain(&mut self) -> Result<()> {
        // The end of the last line may still have to change.
        let kept = usize::from(self.output.appears_whole() && !self.buffer.is_empty());
        let len = self.buffer.len() - kept;
        self.output.write(&self.buffer[..len])?;
        self.buffer.drain(..len);
        Ok(())
    }
}

impl Body {
    fn new(format: Format, fields: &[Field], options: WriteOptions) -> Result<Self> {
        Ok(match format {
            // An array that grew by commits would never be closed, so a growing `.json` file is JSON Lines.
            Format::Json if options.mode == WriteMode::Whole => {
                Self::JsonArray { encoder: TextEncoder::new(format, fields, false)?, has_items: false }
            }
            _ if format.is_text() => {
                Self::Lines { encoder: TextEncoder::new(format, fields, options.spreadsheet_safe)?, null_rows: 0 }
            }
            #[cfg(feature = "avro")]
            Format::Avro => Self::Avro(Box::new(ContainerWriter::new(fields)?)),
            #[cfg(feature = "parquet")]
            Format::Parquet => Self::Parquet(Box::new(ParquetWriter::new(fields)?)),
            _ => return Err(missing_feature(format)),
        })
    }

    fn header(&self, out: &mut Vec<u8>) {
        match self {
            Self::Lines { encoder, .. } => encoder.header(out),
            Self::JsonArray { .. } => out.push(b'['),
            #[cfg(feature = "avro")]
            Self::Avro(container) => container.header(out),
            #[cfg(feature = "parquet")]
            Self::Parquet(_) => {}
        }
    }
}

fn cannot_resume_parquet() -> Error {
    Error::new(ErrorKind::Usage, "a Parquet file cannot grow from one run to the next")
        .with_hint("with durable state, write changes as CSV, JSON Lines or Avro")
}
