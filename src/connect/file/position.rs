//! Where a reader stands, and how it notices that what it has read has changed.

use std::fs::Metadata;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use super::input::Origin;
use crate::format::count_lines;
use crate::{Error, ErrorKind, Result};

/// A place between two records of an input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Position {
    /// How many files of a glob come before this one.
    pub(super) file: usize,
    /// The bytes of this file that have been used. In a binary format, that is all that it had.
    pub(super) offset: u64,
    /// The lines before `offset`, or in a binary format the records that have been used.
    pub(super) lines: u64,
    /// Whether `offset` is within a line.
    pub(super) is_mid_line: bool,
    /// The CRC-32 of every byte that has been used, in this file and those before it.
    pub(super) checksum: u32,
    /// The same, of the files before this one alone.
    pub(super) start_checksum: u32,
    /// Sums up the names, sizes and times of those files. While it holds, they need not be read again.
    /// Zero never holds.
    pub(super) stamp: u32,
}

impl Position {
    /// A form that later versions will read.
    pub(crate) fn to_text(self) -> String {
        let Self { file, offset, lines, is_mid_line, checksum, start_checksum, stamp } = self;
        format!("{file} {offset} {lines} {} {checksum} {start_checksum} {stamp}", u8::from(is_mid_line))
    }

    pub(crate) fn from_text(text: &str) -> Result<Self> {
        Self::parse(text).ok_or_else(|| Error::new(ErrorKind::State, format!("{text:?} is not a position in a file")))
    }

    fn parse(text: &str) -> Option<Self> {
        let parts: Vec<&str> = text.split(' ').collect();
        let [file, offset, lines, is_mid_line, checksum, start_checksum, stamp] = parts[..] else { return None };
        Some(Self {
            file: file.parse().ok()?,
            offset: offset.parse().ok()?,
            lines: lines.parse().ok()?,
            is_mid_line: is_mid_line.parse::<u64>().ok()? == 1,
            checksum: checksum.parse().ok()?,
            start_checksum: start_checksum.parse().ok()?,
            stamp: stamp.parse().ok()?,
        })
    }

    /// Moves past some text. The checksum costs time, so it is kept only if `is_checked`.
    pub(super) fn advance(&mut self, text: &[u8], is_checked: bool) {
        self.offset += text.len() as u64;
        self.lines += count_lines(text);
        if let Some(&last) = text.last() {
            self.is_mid_line = last != b'\n';
        }
        if is_checked {
            self.checksum = extend_checksum(self.checksum, text);
        }
    }

    /// The start of the next file.
    pub(super) fn next_file(self) -> Self {
        let Self { checksum, stamp, .. } = self;
        Self { file: self.file + 1, checksum, start_checksum: checksum, stamp, ..Self::default() }
    }
}

pub(super) fn extend_checksum(checksum: u32, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(checksum);
    hasher.update(bytes);
    hasher.finalize()
}

/// Adds a file as it is now to the stamp of those before it.
pub(super) fn extend_stamp(stamp: u32, origin: &Origin) -> u32 {
    let Some(metadata) = origin.path().and_then(|path| path.metadata().ok()) else { return 0 };
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let facts = (origin.name(), metadata.len(), modified, identity(&metadata), last_change(&metadata));
    extend_checksum(stamp, format!("{facts:?}").as_bytes())
}

/// What tells a file from another of the same name.
#[cfg(unix)]
pub(super) fn identity(metadata: &Metadata) -> impl PartialEq + std::fmt::Debug {
    std::os::unix::fs::MetadataExt::ino(metadata)
}

#[cfg(not(unix))]
pub(super) fn identity(metadata: &Metadata) -> impl PartialEq + std::fmt::Debug {
    metadata.created().ok()
}

/// Unlike the time of modification, no program can set this back.
#[cfg(unix)]
fn last_change(metadata: &Metadata) -> Option<(i64, i64)> {
    use std::os::unix::fs::MetadataExt;
    Some((metadata.ctime(), metadata.ctime_nsec()))
}

#[cfg(not(unix))]
fn last_change(_: &Metadata) -> Option<(i64, i64)> {
    None
}

pub(super) fn changed_input(name: &str) -> Error {
    Error::new(ErrorKind::State, format!("{name} has changed in the part that was already read"))
        .with_hint("an input may only grow: restore it, or start again with a new state directory")
}
