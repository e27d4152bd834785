//! Parquet and Avro files, whose records are known by their numbers.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Position;
use super::blocks::BLOCK_BYTES;
use super::position::{changed_input, extend_checksum};
use super::series::Step;
use super::stream::Stream;
use crate::format::{Format, SourceSchema, Target};
use crate::value::Field;
use crate::{Error, ErrorKind, Result};

pub(super) struct BinaryFile {
    pub(super) position: Position,
    name: Arc<str>,
    file: File,
    container: Container,
    progress: Arc<AtomicU64>,
    /// The progress at the file's start, and its size.
    extent: (u64, u64),
}

enum Container {
    #[cfg(feature = "avro")]
    Avro(Box<crate::format::avro::ContainerReader>),
    #[cfg(feature = "parquet")]
    Parquet(Arc<crate::format::parquet::ParquetReader>),
}

impl BinaryFile {
    pub(super) fn open(
        stream: Stream,
        target: &Target,
        start: Position,
        keeps_positions: bool,
        progress: &Arc<AtomicU64>,
    ) -> Result<Self> {
        let (name, format) = (Arc::clone(&stream.name), stream.format);
        let Target::Source(schema) = target else {
            return Err(Error::new(ErrorKind::Usage, format!("a dump is JSON Lines, but {name} is {format}")));
        };
        let file = stream.into_file()?;
        let failed = |cause| Error::io(format!("read {name}"), &cause);
        let size = file.metadata().map_err(failed)?.len();
        let checksum = if keeps_positions { checksum(&file, size, start.checksum).map_err(failed)? } else { 0 };
        let container =
            Container::open(file.try_clone().map_err(failed)?, format, schema).map_err(|error| error.at(&*name))?;
        let (position, extent) = (Position { offset: size, checksum, ..start }, (progress.load(Relaxed), size));
        Ok(Self { position, name, file, container, progress: Arc::clone(progress), extent })
    }

    /// Goes on from where an earlier run stopped. An Avro file may have grown since.
    pub(super) fn resume(&mut self, saved: Position) -> Result<()> {
        let checksum = match saved.offset == self.position.offset {
            true => Ok(self.position.checksum),
            false => checksum(&self.file, saved.offset, self.position.start_checksum),
        };
        if checksum.map_err(|cause| Error::io(format!("read {}", self.name), &cause))? != saved.checksum {
            return Err(changed_input(&self.name));
        }
        self.position.lines = saved.lines;
        Ok(())
    }

    pub(super) fn next(&mut self) -> Result<Step> {
        let (name, start) = (Arc::clone(&self.name), self.position);
        let next = self.container.task_after(start, name).map_err(|error| error.at(&*self.name))?;
        let share = next.as_ref().map_or(1.0, |(_, _, share)| *share);
        self.progress.store(self.extent.0 + (self.extent.1 as f64 * share) as u64, Relaxed);
        let Some((task, records, _)) = next else { return Ok(Step::End) };
        self.position.lines = records;
        Ok(Step::Task(task))
    }
}

impl Container {
    #[cfg_attr(not(any(feature = "avro", feature = "parquet")), expect(unused_variables))]
    fn open(file: File, format: Format, schema: &SourceSchema) -> Result<Self> {
        match format {
            #[cfg(feature = "avro")]
            Format::Avro => crate::format::avro::ContainerReader::open(file, schema).map(Box::new).map(Self::Avro),
            #[cfg(feature = "parquet")]
            Format::Parquet => {
                crate::format::parquet::ParquetReader::open(file, schema).map(Arc::new).map(Self::Parquet)
            }
            _ => Err(crate::format::missing_feature(format)),
        }
    }

    /// The decoding of the next records after `start`, the number of the last, and the share of the file read by then.
    #[cfg_attr(not(any(feature = "avro", feature = "parquet")), expect(unused_variables))]
    fn task_after(&mut self, start: Position, origin: Arc<str>) -> Result<Option<(super::series::Task, u64, f64)>> {
        #[cfg(any(feature = "avro", feature = "parquet"))]
        let chunk = move |records, numbers: std::ops::Range<u64>| super::DecodedBlock {
            origin: Arc::clone(&origin),
            parts: vec![Arc::new(records)],
            start: Position { lines: numbers.start, ..start },
            end: Position { lines: numbers.end, ..start },
            text: None,
        };
        match *self {
            #[cfg(feature = "avro")]
            Self::Avro(ref mut reader) => Ok(reader.block_after(start.lines, BLOCK_BYTES)?.map(|block| {
                let (numbers, share) = (block.numbers.clone(), reader.share_read());
                let end = numbers.end;
                (super::series::Task::Block(Box::new(move || chunk(block.decode(), numbers))), end, share)
            })),
            #[cfg(feature = "parquet")]
            Self::Parquet(ref reader) => Ok(reader.group_after(start.lines).map(|(group, end)| {
                let (share, reader) = (end as f64 / reader.rows() as f64, Arc::clone(reader));
                let task = super::series::Task::RowGroup(Box::new(move |give| {
                    reader.decode(group, start.lines, |records, numbers| give(chunk(records, numbers)))
                }));
                (task, end, share)
            })),
        }
    }
}

/// The columns that a file declares.
pub(super) fn columns(stream: Stream) -> Result<Vec<Field>> {
    let name = Arc::clone(&stream.name);
    let columns = match stream.format {
        #[cfg(feature = "avro")]
        Format::Avro => crate::format::avro::container_columns(stream.into_file()?),
        #[cfg(feature = "parquet")]
        Format::Parquet => crate::format::parquet::parquet_columns(stream.into_file()?),
        format => Err(crate::format::missing_feature(format)),
    };
    columns.map_err(|error| error.at(&*name))
}

/// Extends a checksum by the start of a file, and leaves the file's cursor where it was.
fn checksum(mut file: &File, len: u64, mut checksum: u32) -> io::Result<u32> {
    let cursor = file.stream_position()?;
    file.rewind()?;
    let mut bytes = BufReader::with_capacity(BLOCK_BYTES, file.take(len));
    while let block @ [_, ..] = bytes.fill_buf()? {
        let len = block.len();
        checksum = extend_checksum(checksum, block);
        bytes.consume(len);
    }
    file.seek(io::SeekFrom::Start(cursor)).map(|_| checksum)
}
