//! Parquet and Avro files, whose records are known by their numbers.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::DecodedBlock;
use super::position::Position;
use super::stream::{Stream, read_failure};
#[cfg(feature = "avro")]
use super::task::BLOCK_BYTES;
use super::task::{NextTask, Task};
#[cfg(feature = "avro")]
use crate::format::avro::{ContainerReader, container_columns};
#[cfg(feature = "parquet")]
use crate::format::parquet::{ParquetReader, parquet_columns};
use crate::format::{Format, Options, SourceSchema, Target, missing_feature};
use crate::runtime::Records;
use crate::value::Field;
use crate::{Error, ErrorKind, Result};

pub(super) struct BinaryFile {
    pub(super) position: Position,
    name: Arc<str>,
    file: File,
    size: u64,
    reader: Reader,
    /// The bytes read of the whole input.
    progress: Arc<AtomicU64>,
    progress_at_start: u64,
}

enum Reader {
    #[cfg(feature = "avro")]
    Avro(Box<ContainerReader>),
    #[cfg(feature = "parquet")]
    Parquet(Arc<ParquetReader>),
}

/// The decoding of a file's next records.
struct Portion {
    task: Task,
    /// The number of its last record.
    end: u64,
    /// How much of the file has been read by then, from 0 to 1.
    share_read: f64,
}

impl BinaryFile {
    pub(super) fn open(stream: Stream, target: &Target, is_checked: bool, progress: &Arc<AtomicU64>) -> Result<Self> {
        let name = Arc::clone(&stream.name);
        let format = stream.format;
        let Target::Source(schema) = target else {
            return Err(Error::new(ErrorKind::Usage, format!("a dump is JSON Lines, but {name} is {format}")));
        };
        let file = stream.into_file()?;
        let failed = |cause| Error::io(format!("read {name}"), cause);
        let size = file.metadata().map_err(failed)?.len();
        let position = if is_checked { position_after(&file, size).map_err(failed)? } else { Position::default() };
        let reader =
            Reader::open(file.try_clone().map_err(failed)?, format, schema).map_err(|error| error.at(&*name))?;
        Ok(Self {
            position,
            name,
            file,
            size,
            reader,
            progress: Arc::clone(progress),
            progress_at_start: progress.load(Relaxed),
        })
    }

    /// Goes on from `saved`, unless the file does not have the bytes that it had then. An Avro file may have grown.
    pub(super) fn resume(&mut self, saved: Position) -> Result<bool> {
        let found = match saved.offset == self.size {
            true => self.position,
            false => position_after(&self.file, saved.offset).map_err(|cause| read_failure(&self.name, cause))?,
        };
        self.position.lines = saved.lines;
        Ok(found.has_bytes_of(&saved))
    }

    /// Refuses a column that a source with inferred ones would drop.
    pub(super) fn check_columns(&self) -> Result<()> {
        self.reader.check_columns().map_err(|error| error.at(&*self.name))
    }

    pub(super) fn next(&mut self) -> Result<NextTask> {
        let portion = self.reader.portion_after(self.position, Arc::clone(&self.name));
        let Some(portion) = portion.map_err(|error| error.at(&*self.name))? else {
            self.report_progress(1.0);
            return Ok(NextTask::End);
        };
        self.report_progress(portion.share_read);
        self.position.lines = portion.end;
        Ok(NextTask::Ready(portion.task))
    }

    fn report_progress(&self, share_read: f64) {
        self.progress.store(self.progress_at_start + (self.size as f64 * share_read) as u64, Relaxed);
    }
}

#[cfg_attr(not(any(feature = "avro", feature = "parquet")), expect(unused_variables))]
impl Reader {
    fn open(file: File, format: Format, schema: &SourceSchema) -> Result<Self> {
        match format {
            #[cfg(feature = "avro")]
            Format::Avro => Ok(Self::Avro(Box::new(ContainerReader::open(file, schema)?))),
            #[cfg(feature = "parquet")]
            Format::Parquet => Ok(Self::Parquet(Arc::new(ParquetReader::open(file, schema)?))),
            _ => Err(missing_feature(format)),
        }
    }

    fn check_columns(&self) -> Result<()> {
        match *self {
            #[cfg(feature = "avro")]
            Self::Avro(ref reader) => reader.check_columns(),
            #[cfg(feature = "parquet")]
            Self::Parquet(ref reader) => reader.check_columns(),
        }
    }

    fn portion_after(&mut self, start: Position, name: Arc<str>) -> Result<Option<Portion>> {
        match *self {
            #[cfg(feature = "avro")]
            Self::Avro(ref mut reader) => avro_portion(reader, start, name),
            #[cfg(feature = "parquet")]
            Self::Parquet(ref reader) => Ok(parquet_portion(Arc::clone(reader), start, name)),
        }
    }
}

#[cfg(feature = "avro")]
fn avro_portion(reader: &mut ContainerReader, start: Position, name: Arc<str>) -> Result<Option<Portion>> {
    let Some(group) = reader.group_after(start.lines, BLOCK_BYTES)? else { return Ok(None) };
    let end = group.numbers.end;
    let decode = move || {
        let numbers = group.numbers.clone();
        let records = group.decode().map_err(|error| error.at(&*name))?;
        Ok(numbered_block(&name, start, records, numbers))
    };
    Ok(Some(Portion { task: Task::Block(Box::new(decode)), end, share_read: reader.share_read() }))
}

#[cfg(feature = "parquet")]
fn parquet_portion(reader: Arc<ParquetReader>, start: Position, name: Arc<str>) -> Option<Portion> {
    let (group, end) = reader.group_after(start.lines)?;
    let share_read = end as f64 / reader.rows() as f64;
    let task = Task::RowGroup(Box::new(move |give| {
        let give_block = |records, numbers| give(numbered_block(&name, start, records, numbers));
        reader.decode(group, start.lines, give_block).map_err(|error| error.at(&*name))
    }));
    Some(Portion { task, end, share_read })
}

/// The block of the records that follow the first `numbers.start` of the file that `position` is in.
#[cfg_attr(not(any(feature = "avro", feature = "parquet")), expect(dead_code))]
fn numbered_block(name: &Arc<str>, position: Position, records: Records, numbers: Range<u64>) -> DecodedBlock {
    DecodedBlock {
        origin: Arc::clone(name),
        parts: vec![Arc::new(records)],
        start: Position { lines: numbers.start, ..position },
        end: Position { lines: numbers.end, ..position },
        text: None,
        bookmark: None,
    }
}

/// The columns that a file declares.
#[cfg_attr(not(feature = "avro"), expect(unused_variables))]
pub(super) fn columns(stream: Stream, options: &Options) -> Result<Vec<Field>> {
    let name = Arc::clone(&stream.name);
    let columns = match stream.format {
        #[cfg(feature = "avro")]
        Format::Avro => container_columns(stream.into_file()?, options),
        #[cfg(feature = "parquet")]
        Format::Parquet => parquet_columns(stream.into_file()?),
        format => Err(missing_feature(format)),
    };
    columns.map_err(|error| error.at(&*name))
}

/// The place in a file of `len` bytes before any record is used. It leaves the file's cursor where it was.
fn position_after(mut file: &File, len: u64) -> io::Result<Position> {
    let cursor = file.stream_position()?;
    file.rewind()?;
    let position = Position::after(file, len)?;
    file.seek(SeekFrom::Start(cursor))?;
    Ok(Position { lines: 0, ..position })
}
