//! The commits that the cache's runs do not have yet, in the order in which they were shown.

use std::io;

use super::listing::Listing;
use crate::Result;
use crate::durable::bytes::{Cursor, decode_changes, encode_changes, put_json, put_number};
use crate::durable::directory::{Directory, OpenFile};
use crate::durable::frame::{Frames, put_frame};
use crate::plan::RelationId;
use crate::runtime::Diff;
use crate::value::Row;

const LISTING: u8 = 0;
const CHANGES: u8 = 1;
const COMMIT: u8 = 2;

const BUFFERED_BYTES: usize = 1 << 20;

pub(super) enum TailFrame {
    Listing(Listing),
    Changes(RelationId, Vec<(Row, Diff)>),
    /// The frames before it count.
    Commit(u64),
}

pub(super) struct TailWriter {
    file: OpenFile,
    pub(super) number: u64,
    pub(super) length: usize,
    buffer: Vec<u8>,
}

impl TailWriter {
    pub(super) fn create(directory: &Directory, number: u64) -> io::Result<Self> {
        Ok(Self { file: directory.create_cache_tail(number)?, number, length: 0, buffer: Vec::new() })
    }

    pub(super) fn list(&mut self, listing: &Listing) {
        self.put(LISTING, |out| put_json(out, listing));
    }

    pub(super) fn add(&mut self, table: RelationId, changes: &[(Row, Diff)]) -> io::Result<()> {
        self.put(CHANGES, |out| {
            put_number(out, table.into());
            out.extend(encode_changes(changes.iter()));
        });
        if self.buffer.len() >= BUFFERED_BYTES { self.flush() } else { Ok(()) }
    }

    /// The commit then outlasts the process, though not the machine.
    pub(super) fn commit(&mut self, number: u64) -> io::Result<()> {
        self.put(COMMIT, |out| put_number(out, number));
        self.flush()
    }

    fn put(&mut self, kind: u8, payload: impl FnOnce(&mut Vec<u8>)) {
        put_frame(&mut self.buffer, |out| {
            out.push(kind);
            payload(out);
        });
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.write(&self.buffer)?;
        self.length += self.buffer.len();
        self.buffer.clear();
        Ok(())
    }
}

/// Visits the frames of a tail, up to its last whole commit.
pub(super) fn for_each_frame(
    directory: &Directory,
    number: u64,
    mut visit: impl FnMut(TailFrame) -> Result<()>,
) -> Result<()> {
    let mut frames = Frames::open(directory.cache_path(number))?;
    let mut end = frames.offset;
    while let Some(payload) = frames.next()? {
        if payload.starts_with(&[COMMIT]) {
            end = frames.offset;
        }
    }

    let mut frames = Frames::open(directory.cache_path(number))?;
    while frames.offset < end {
        let frame = read_frame(&frames.expect_next()?);
        visit(frame.ok_or_else(|| frames.damaged("a frame cannot be read"))?)?;
    }
    Ok(())
}

fn read_frame(payload: &[u8]) -> Option<TailFrame> {
    let mut bytes = Cursor(payload);
    match bytes.number()? {
        LISTING => bytes.json().map(TailFrame::Listing),
        CHANGES => Some(TailFrame::Changes(bytes.number()?, decode_changes(bytes.0)?)),
        COMMIT => bytes.number().map(TailFrame::Commit),
        _ => None,
    }
}
