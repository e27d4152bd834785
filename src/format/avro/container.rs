//! Avro's container files: a header with the schema, and blocks of records.
//!
//! The blocks are framed here, since `arrow-avro`'s file reader works on one thread and takes a file that was cut short
//! for a whole one, and its writer cannot add to a file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::ops::Range;
use std::sync::Arc;

use arrow_avro::compression::CompressionCodec;
use arrow_avro::reader::{HeaderInfo, read_header_info};

use super::encode::{DatumEncoder, Precision, record_schema};
use super::records::{RecordDecoder, Run};
use super::schema::WriterSchema;
use super::types::columns;
use super::varint::{read_size, write_bytes, write_long};
use crate::error::AnyError;
use crate::format::{Options, SourceSchema};
use crate::runtime::Records;
use crate::value::{Batch, Field};
use crate::{Error, ErrorKind, Result};

const MAGIC: &[u8] = b"Obj\x01";

/// Ends each block. It is fixed, so that equal runs write equal files, and a later run can add to one.
const SYNC_MARKER: &[u8; 16] = b"\x8bmillpond\xf3\x1d\xa6\x52\xc9\x07\xe4";

const FILE_RECORD_NAME: &str = "millpond.Row";

const ROWS_PER_WRITTEN_BLOCK: usize = 4096;

/// How many records are gathered to be decoded together, unless their bytes reach the caller's limit first.
const ROWS_PER_GROUP: u64 = 16 << 10;

/// The largest block that is read, once it is uncompressed.
const MAX_BLOCK_BYTES: usize = 512 << 20;

/// How many more records than bytes a block may have. Only a record with no content takes no bytes.
const MAX_EMPTY_RECORDS: usize = 1 << 20;

pub(crate) fn container_columns(file: File, options: &Options) -> Result<Vec<Field>> {
    let (_, schema) = read_header(&mut BufReader::new(file))?;
    Ok(columns(&schema, options))
}

pub(crate) struct ContainerReader {
    input: BufReader<File>,
    codec: Option<CompressionCodec>,
    sync_marker: [u8; 16],
    decoder: Arc<RecordDecoder>,
    /// Whether the source can take all the columns.
    column_check: Result<()>,
    /// How many records the blocks so far have.
    count: u64,
}

/// Neighbouring blocks, which any thread can decode.
pub(crate) struct BlockGroup {
    /// How many records come before the first that is wanted, and before the next group.
    pub(crate) numbers: Range<u64>,
    blocks: Vec<Block>,
    codec: Option<CompressionCodec>,
    decoder: Arc<RecordDecoder>,
}

struct Block {
    count: usize,
    compressed: Vec<u8>,
}

impl ContainerReader {
    pub(crate) fn open(file: File, source: &SourceSchema) -> Result<Self> {
        let mut input = BufReader::new(file);
        let (header, schema) = read_header(&mut input)?;
        let codec = header.compression().map_err(damaged)?;
        let column_check = source.check_no_new_column(&columns(&schema, &source.options));
        let decoder = Arc::new(RecordDecoder::new(schema, source)?);
        Ok(Self { input, codec, sync_marker: header.sync(), decoder, column_check, count: 0 })
    }

    pub(crate) fn check_columns(&self) -> Result<()> {
        self.column_check.clone()
    }

    /// About `size` bytes of the blocks with records that follow the first `used`.
    pub(crate) fn group_after(&mut self, used: u64, size: usize) -> Result<Option<BlockGroup>> {
        let mut blocks = Vec::new();
        let mut gathered = 0;
        while gathered < size && self.count.saturating_sub(used) < ROWS_PER_GROUP {
            let Some(block) = self.next_block().map_err(unreadable_block)? else { break };
            self.count = self.count.saturating_add(block.count as u64);
            if block.count > 0 && self.count > used {
                gathered += block.compressed.len();
                blocks.push(block);
            }
        }
        if blocks.is_empty() {
            return Ok(None);
        }
        let decoder = Arc::clone(&self.decoder);
        Ok(Some(BlockGroup { numbers: used..self.count, blocks, codec: self.codec, decoder }))
    }

    /// How much of the file has been read, from 0 to 1.
    pub(crate) fn share_read(&mut self) -> f64 {
        match (self.input.stream_position(), self.input.get_ref().metadata()) {
            (Ok(offset), Ok(metadata)) => offset as f64 / metadata.len() as f64,
            _ => 0.0,
        }
    }

    fn next_block(&mut self) -> io::Result<Option<Block>> {
        if self.input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let count = read_size(&mut self.input)?;
        let size = read_size(&mut self.input)?;
        if size > MAX_BLOCK_BYTES {
            return Err(too_large());
        }
        // The buffer grows as bytes come, so a damaged size costs no more than the file has.
        let mut compressed = Vec::new();
        (&mut self.input).take(size as u64).read_to_end(&mut compressed)?;

        let mut sync_marker = [0; 16];
        self.input.read_exact(&mut sync_marker)?;
        if sync_marker != self.sync_marker {
            return Err(io::Error::other("a block does not end with the file's marker"));
        }
        Ok(Some(Block { count, compressed }))
    }
}

impl BlockGroup {
    pub(crate) fn decode(self) -> Result<Records> {
        let mut runs = Vec::with_capacity(self.blocks.len());
        for Block { count, compressed } in self.blocks {
            let bytes = decompress(self.codec, compressed).map_err(unreadable_block)?;
            if count > bytes.len() + MAX_EMPTY_RECORDS {
                return Err(damaged("a block counts more records than it can hold"));
            }
            runs.push(Run { count, bytes });
        }
        self.decoder.decode(&runs, self.numbers).map_err(damaged)
    }
}

fn read_header(input: &mut BufReader<File>) -> Result<(HeaderInfo, WriterSchema)> {
    let header = read_header_info(input).map_err(damaged)?;
    let schema = WriterSchema::parse(&header.writer_schema().map_err(damaged)?.json_string)?;
    Ok((header, schema))
}

fn decompress(codec: Option<CompressionCodec>, block: Vec<u8>) -> io::Result<Vec<u8>> {
    match codec {
        None => Ok(block),
        Some(CompressionCodec::Deflate) => read_bounded(flate2::bufread::DeflateDecoder::new(block.as_slice())),
        Some(CompressionCodec::ZStandard) => read_bounded(zstd::Decoder::with_buffer(block.as_slice())?),
        Some(CompressionCodec::Snappy) => decompress_snappy(&block),
        Some(other) => Err(io::Error::other(format!("its codec is {other:?}, not deflate, Snappy or zstd"))),
    }
}

fn read_bounded(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(MAX_BLOCK_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BLOCK_BYTES { Err(too_large()) } else { Ok(bytes) }
}

/// The checksum of the uncompressed bytes follows the compressed ones.
fn decompress_snappy(block: &[u8]) -> io::Result<Vec<u8>> {
    let (compressed, checksum) = block.split_last_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
    if snap::raw::decompress_len(compressed)? > MAX_BLOCK_BYTES {
        return Err(too_large());
    }
    let bytes = snap::raw::Decoder::new().decompress_vec(compressed)?;
    if crc32fast::hash(&bytes) != u32::from_be_bytes(*checksum) {
        return Err(io::Error::other("a block does not match its checksum"));
    }
    Ok(bytes)
}

pub(crate) struct ContainerWriter {
    schema: String,
    encoder: DatumEncoder,
}

impl ContainerWriter {
    pub(crate) fn new(fields: &[Field]) -> Result<Self> {
        Self::with_precision(fields, Precision::Micros)
    }

    /// For adding to a file that begins with `start`. If its header says that times are milliseconds, they stay so.
    pub(crate) fn continuing(fields: &[Field], start: impl Read) -> Result<Self> {
        let in_millis = Self::with_precision(fields, Precision::Millis)?;
        let mut header = Vec::new();
        in_millis.header(&mut header);
        let mut found = Vec::new();
        start.take(header.len() as u64).read_to_end(&mut found).map_err(damaged)?;
        if found == header { Ok(in_millis) } else { Self::new(fields) }
    }

    fn with_precision(fields: &[Field], precision: Precision) -> Result<Self> {
        Ok(Self {
            schema: record_schema(fields, precision, FILE_RECORD_NAME),
            encoder: DatumEncoder::of_records(fields, precision)?,
        })
    }

    pub(crate) fn header(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(MAGIC);
        let metadata = [("avro.schema", self.schema.as_str()), ("avro.codec", "null")];
        write_long(metadata.len() as i64, out);
        for (name, content) in metadata {
            write_bytes(name.as_bytes(), out);
            write_bytes(content.as_bytes(), out);
        }
        write_long(0, out);
        out.extend_from_slice(SYNC_MARKER);
    }

    pub(crate) fn write(&mut self, batch: &Batch, out: &mut Vec<u8>) -> Result<()> {
        for start in (0..batch.len()).step_by(ROWS_PER_WRITTEN_BLOCK) {
            let rows = batch.slice(start..batch.len().min(start + ROWS_PER_WRITTEN_BLOCK));
            let data = self.encoder.encode(&rows)?;
            write_long(rows.len() as i64, out);
            write_bytes(data.bytes(), out);
            out.extend_from_slice(SYNC_MARKER);
        }
        Ok(())
    }
}

fn too_large() -> io::Error {
    io::Error::other(format!("a block is larger than {} MiB", MAX_BLOCK_BYTES >> 20))
}

fn unreadable_block(cause: io::Error) -> Error {
    if cause.kind() == io::ErrorKind::UnexpectedEof { damaged("a block is cut short") } else { damaged(cause) }
}

fn damaged(cause: impl Into<AnyError>) -> Error {
    Error::caused(ErrorKind::Data, "cannot read the file as Avro", cause)
}
