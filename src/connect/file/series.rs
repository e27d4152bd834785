//! The files of one input, one after another.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::binary::BinaryFile;
use super::blocks::Blocks;
use super::input::Origin;
use super::position::{changed_input, extend_stamp};
use super::stream::{Source, Stream};
use super::{DecodedBlock, FileInput, Position, ReadMode};
use crate::format::Target;
use crate::{Error, ErrorKind, Result};

pub(super) enum Step {
    Task(Task),
    /// Everything that exists so far has been read.
    Quiet,
    End,
}

/// Decoding that another thread can do.
pub(super) enum Task {
    Block(Box<dyn FnOnce() -> DecodedBlock + Send>),
    /// Gives many chunks, until the receiver returns false.
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    RowGroup(RowGroupTask),
}

pub(super) type RowGroupTask = Box<dyn FnOnce(&mut dyn FnMut(DecodedBlock) -> bool) -> Result<()> + Send>;

pub(super) struct Series {
    input: FileInput,
    origins: Vec<Origin>,
    target: Target,
    mode: ReadMode,
    progress: Arc<AtomicU64>,
    is_growing: Arc<AtomicBool>,
    /// Where the file in hand starts, or else the next one.
    start: Position,
    file: Option<OpenFile>,
}

enum OpenFile {
    Text(Blocks),
    Binary(BinaryFile),
}

impl Series {
    /// Opens the first file, so that a wrong path, a wrong header or changed input is reported before any work.
    pub(super) fn open(
        input: &FileInput,
        target: Target,
        mut mode: ReadMode,
        progress: Arc<AtomicU64>,
    ) -> Result<Self> {
        let origins = if mode.follow { input.origins()? } else { input.some_origins()? };
        let (saved, start) = (mode.resume.take(), Position::default());
        mode.positions |= saved.is_some();
        let mut series = Self {
            input: input.clone(),
            origins,
            target,
            mode,
            progress,
            is_growing: Arc::default(),
            start,
            file: None,
        };
        match saved.filter(|saved| *saved != start) {
            Some(saved) => series.resume(saved)?,
            None if series.is_pipe() => {}
            None => series.file = series.open_file()?,
        }
        Ok(series)
    }

    pub(super) fn is_pipe(&self) -> bool {
        matches!(self.origins.as_slice(), [Origin::Pipe(_)])
    }

    /// The size of the input, if it is known.
    pub(super) fn total_bytes(&self) -> Option<u64> {
        let size = |origin: &Origin| Some(origin.path()?.metadata().ok()?.len());
        self.origins.iter().map(size).sum::<Option<u64>>().filter(|_| !self.mode.follow)
    }

    pub(super) fn next(&mut self) -> Result<Step> {
        loop {
            if self.file.is_none() {
                self.file = self.open_file()?;
            }
            let may_grow = self.mode.follow && !self.is_pipe();
            let (step, position) = match &mut self.file {
                Some(OpenFile::Text(blocks)) => (blocks.next(&self.target)?, blocks.position),
                Some(OpenFile::Binary(file)) => (file.next()?, file.position),
                None if !may_grow => return Ok(Step::End),
                None => (Step::Quiet, self.start),
            };
            match step {
                Step::End => (self.file, self.start) = (None, position.next_file()),
                Step::Quiet if may_grow && self.find_new_files()? => {}
                step => return Ok(step),
            }
        }
    }

    /// Whether a glob has new matches. The file in hand is then complete.
    fn find_new_files(&mut self) -> Result<bool> {
        if let (Some(OpenFile::Text(blocks)), Some(Origin::Path(path))) =
            (&self.file, self.origins.get(self.start.file))
            && blocks.stream.is_replaced(path)
        {
            let message = format!("{} was cut short or replaced while it was followed", path.display());
            return Err(Error::new(ErrorKind::Io, message)
                .with_hint("a followed file may only grow; for new files, use a glob"));
        }
        let (known, origins) = (self.origins.len(), self.input.origins()?);
        for origin in origins {
            match self.origins[..known].binary_search_by(|other| other.path().cmp(&origin.path())) {
                Ok(_) => {}
                Err(place) if place == known => self.origins.push(origin),
                Err(_) => {
                    let message = format!("{} has appeared before files that were already read", origin.name());
                    return Err(Error::new(ErrorKind::Io, message).with_hint("give new files names that sort last"));
                }
            }
        }
        if self.origins.len() > known {
            self.is_growing.store(false, Relaxed);
        }
        Ok(self.origins.len() > known)
    }

    /// Opens the file at `start`, and reads its header. `None` if there is no such file, or nothing in it yet.
    fn open_file(&mut self) -> Result<Option<OpenFile>> {
        let Some((stream, position)) = self.open_stream()? else { return Ok(None) };
        if !stream.format.is_text() {
            return BinaryFile::open(stream, &self.target, position, self.mode.positions, &self.progress)
                .map(OpenFile::Binary)
                .map(Some);
        }
        let mut blocks = Blocks::new(stream, position, self.mode.positions);
        blocks.read_header(&self.target)?;
        Ok(Some(OpenFile::Text(blocks)))
    }

    fn open_stream(&mut self) -> Result<Option<(Stream, Position)>> {
        let Some(origin) = self.origins.get(self.start.file) else { return Ok(None) };
        let position = Position { stamp: extend_stamp(self.start.stamp, origin), ..self.start };
        self.is_growing.store(self.mode.follow && self.start.file + 1 == self.origins.len(), Relaxed);
        let source = Source::new(&self.progress, &self.is_growing);
        Ok(Stream::open(origin, self.input.format, &self.target.options(), source)?.map(|stream| (stream, position)))
    }

    fn resume(&mut self, saved: Position) -> Result<()> {
        let changed = changed_input(&self.input.name());
        let earlier = self.origins.get(..saved.file).ok_or_else(|| changed.clone())?;
        let stamp = earlier.iter().fold(0, extend_stamp);
        let is_unchanged = saved.stamp != 0
            && self.origins.get(saved.file).is_some_and(|origin| extend_stamp(stamp, origin) == saved.stamp);
        if is_unchanged {
            self.start = Position {
                file: saved.file,
                checksum: saved.start_checksum,
                start_checksum: saved.start_checksum,
                stamp,
                ..self.start
            };
        }
        while self.start.file < saved.file {
            let (stream, position) = self.open_stream()?.ok_or_else(|| changed.clone())?;
            let mut blocks = Blocks::new(stream, position, true);
            blocks.pass_over_until(u64::MAX)?;
            self.start = blocks.position.next_file();
        }
        self.file = self.open_file()?;
        match &mut self.file {
            _ if self.start.checksum != saved.start_checksum => Err(changed),
            Some(OpenFile::Text(blocks)) => blocks.resume(saved, is_unchanged),
            Some(OpenFile::Binary(file)) => file.resume(saved),
            None => Err(changed),
        }
    }
}
