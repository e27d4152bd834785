//! Changes that wait in a file: the events of a stream's `--output` in a state directory, or results that are held back.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::bytes::{decode_changes, encode_changes};
use super::disk::{private_file, sync_directory};
use super::frame::checksum;
use crate::runtime::Diff;
use crate::spill::{Memory, RealDisk};
use crate::value::Row;
use crate::{Error, ErrorKind, Result};

pub(crate) struct Spool {
    file: File,
    /// For messages.
    name: String,
    length: u64,
}

impl Spool {
    pub(crate) fn temporary(memory: &Memory) -> Result<Self> {
        let file = memory.temporary_file().map_err(|cause| memory.failure("make", cause))?;
        Ok(Self { file, name: "a temporary file".to_owned(), length: 0 })
    }

    /// The events of one output in a state directory. It goes on after the first `length` bytes, which must be there.
    pub(super) fn resume(directory: &Path, output: &str, length: u64) -> Result<Self> {
        let mut spool =
            Self::open(&directory.join(format!("spool-{:08x}", crc32fast::hash(output.as_bytes()))), length)?;
        // Damage is found now, and not at the end of the run.
        spool.read(|_| Ok(()))?;
        sync_directory(&RealDisk, directory).map_err(|cause| spool.failure("write", cause))?;
        spool.file.set_len(length).map_err(|cause| spool.failure("write", cause))?;
        Ok(spool)
    }

    pub(super) fn open(path: &Path, length: u64) -> Result<Self> {
        let name = path.display().to_string();
        let file = private_file().read(true).write(true).create(length == 0).truncate(false).open(path);
        let file = file.map_err(|cause| Error::io(format_args!("open {name}"), cause))?;
        Ok(Self { file, name, length })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub(crate) fn push<'a>(&mut self, changes: impl Iterator<Item = &'a (Row, Diff)>) -> Result<()> {
        let payload = encode_changes(changes);
        if payload.is_empty() {
            return Ok(());
        }
        let block = [&(payload.len() as u64).to_le_bytes()[..], &checksum(&payload), &payload].concat();
        let written = self.file.seek(SeekFrom::Start(self.length)).and_then(|_| self.file.write_all(&block));
        written.map_err(|cause| self.failure("write", cause))?;
        self.length += block.len() as u64;
        Ok(())
    }

    /// Makes it durable, and gives the length to resume from.
    pub(crate) fn sync(&self) -> Result<u64> {
        self.file.sync_data().map_err(|cause| self.failure("write", cause))?;
        Ok(self.length)
    }

    pub(crate) fn read(&mut self, mut visit: impl FnMut(&[(Row, Diff)]) -> Result<()>) -> Result<()> {
        self.file.rewind().map_err(|cause| self.failure("read", cause))?;
        let mut blocks = BufReader::new(&self.file).take(self.length);
        while blocks.limit() > 0 {
            visit(&read_block(&mut blocks).map_err(|cause| self.failure("read", cause))?)?;
        }
        Ok(())
    }

    pub(crate) fn clear(&mut self) {
        self.length = 0;
    }

    fn failure(&self, action: &str, cause: io::Error) -> Error {
        match cause.kind() {
            io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => {
                Error::new(ErrorKind::State, format!("{} is damaged", self.name))
                    .with_hint("restore the state directory from a copy, or write the output to a new path")
            }
            _ => Error::io(format_args!("{action} {}", self.name), cause),
        }
    }
}

fn read_block(blocks: &mut impl Read) -> io::Result<Vec<(Row, Diff)>> {
    let mut length = [0; 8];
    blocks.read_exact(&mut length)?;
    let mut expected = [0; 4];
    blocks.read_exact(&mut expected)?;
    let mut payload = Vec::new();
    blocks.take(u64::from_le_bytes(length)).read_to_end(&mut payload)?;

    if checksum(&payload) != expected {
        return Err(io::ErrorKind::InvalidData.into());
    }
    decode_changes(&payload).ok_or_else(|| io::ErrorKind::InvalidData.into())
}
