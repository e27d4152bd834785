//! The files that hold the operators' state, as a series of changes to it. They only grow, until they are merged.

use std::io;

use serde::{Deserialize, Serialize};

use super::bytes::{Cursor, put_number};
use super::directory::{Directory, OpenFile};
use super::disk::MOST_UNSYNCED_BYTES;
use super::frame::{Frames, HEADER_BYTES, Header, put_frame};
use super::saved::{Saver, put_piece, read_piece};
use crate::Result;
use crate::plan::RelationId;
use crate::render::{SavedState, bytes_of};
use crate::runtime::Diff;
use crate::value::Row;

/// About how much memory the entries of a frame take.
pub(super) const FRAME_BYTES: usize = 2 << 20;

/// A file, as far as it counts.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Extent {
    pub(super) number: u64,
    pub(super) length: u64,
}

pub(super) enum StateFrame {
    /// The relation loses all that earlier frames have of it.
    Cleared(RelationId),
    Changes(SavedState),
}

pub(super) struct StateWriter {
    file: OpenFile,
    extent: Extent,
    synced: u64,
    buffer: Vec<u8>,
}

impl StateWriter {
    pub(super) fn create(directory: &Directory, number: u64) -> io::Result<Self> {
        let file = directory.create_state(number)?;
        Ok(Self { file, extent: Extent { number, length: HEADER_BYTES }, synced: 0, buffer: Vec::new() })
    }

    /// What follows the extent is cut off. The log has it, and gives it again.
    pub(super) fn resume(directory: &Directory, extent: Extent) -> io::Result<Self> {
        let file = directory.reopen(directory.state_path(extent.number), extent.length)?;
        Ok(Self { file, extent, synced: extent.length, buffer: Vec::new() })
    }

    pub(super) fn clear(&mut self, relation: RelationId) -> io::Result<()> {
        self.append(|out| put_number(out, relation.into()))
    }

    pub(super) fn write(&mut self, saver: Saver, entries: &[((Row, Row), Diff)]) -> io::Result<()> {
        let frame_len = entries.len().div_ceil(bytes_of(entries).div_ceil(FRAME_BYTES).max(1)).max(1);
        entries.chunks(frame_len).try_for_each(|entries| self.append(|out| put_piece(out, saver, entries)))
    }

    /// Makes all that has been written durable.
    pub(super) fn sync(&mut self) -> io::Result<Extent> {
        if self.synced < self.extent.length {
            self.file.sync()?;
            self.synced = self.extent.length;
        }
        Ok(self.extent)
    }

    fn append(&mut self, payload: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        self.buffer.clear();
        put_frame(&mut self.buffer, payload);
        self.file.write(&self.buffer)?;
        self.extent.length += self.buffer.len() as u64;
        if self.extent.length - self.synced > MOST_UNSYNCED_BYTES {
            self.sync()?;
        }
        Ok(())
    }
}

/// Visits the frames of some files, in order.
pub(super) fn for_each_frame(
    directory: &Directory,
    files: &[Extent],
    mut visit: impl FnMut(StateFrame) -> Result<()>,
) -> Result<()> {
    for extent in files {
        let mut frames = Frames::open(directory.state_path(extent.number))?;
        if frames.header != Header::current(extent.number) {
            return Err(frames.damaged("it is another file than its name says"));
        }
        while frames.offset < extent.length {
            let frame = read_frame(&frames.expect_next()?);
            visit(frame.ok_or_else(|| frames.damaged("its state cannot be read"))?)?;
        }
        if frames.offset != extent.length {
            return Err(frames.damaged("no frame ends where its checkpoint does"));
        }
    }
    Ok(())
}

fn read_frame(payload: &[u8]) -> Option<StateFrame> {
    let mut rest = Cursor(payload);
    let relation = rest.number()?;
    if rest.is_empty() {
        Some(StateFrame::Cleared(relation))
    } else {
        read_piece(Cursor(payload)).map(StateFrame::Changes)
    }
}
