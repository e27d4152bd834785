//! The files of one input, one after another.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::binary::BinaryFile;
use super::input::Origin;
use super::position::{changed_input, extend_stamp};
use super::stream::{RawInput, Stream};
use super::task::NextTask;
use super::text::TextFile;
use super::{FileInput, Position};
use crate::format::Target;
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Debug, Default)]
pub(crate) struct ReadMode {
    /// Whether to wait for more at the end.
    pub(crate) follow: bool,
    /// Whether blocks must be able to give positions.
    pub(crate) positions: bool,
    pub(crate) resume: Option<Position>,
}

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
    Text(TextFile),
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
        let saved = mode.resume.take();
        let start = Position::default();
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
            // Opening a pipe waits for its writer, so that is left to the reading thread.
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
        if self.mode.follow { None } else { self.origins.iter().map(size).sum() }
    }

    pub(super) fn next(&mut self) -> Result<NextTask> {
        loop {
            if self.file.is_none() {
                self.file = self.open_file()?;
            }
            let may_grow = self.mode.follow && !self.is_pipe();
            let (next, position) = match &mut self.file {
                Some(OpenFile::Text(file)) => (file.next(&self.target)?, file.position),
                Some(OpenFile::Binary(file)) => (file.next()?, file.position),
                None if !may_grow => return Ok(NextTask::End),
                None => (NextTask::Quiet, self.start),
            };
            match next {
                NextTask::End => {
                    self.file = None;
                    self.start = position.next_file();
                }
                NextTask::Quiet if may_grow && self.find_new_files()? => {}
                next => return Ok(next),
            }
        }
    }

    /// Whether a glob has new matches. The file in hand is then complete.
    fn find_new_files(&mut self) -> Result<bool> {
        self.check_not_replaced()?;
        let known = self.origins.len();
        for origin in self.input.origins()? {
            match self.origins[..known].binary_search_by(|other| other.path().cmp(&origin.path())) {
                Ok(_) => {}
                Err(place) if place == known => self.origins.push(origin),
                Err(_) => {
                    let message = format!("{} has appeared before files that were already read", origin.name());
                    return Err(Error::new(ErrorKind::Io, message).with_hint("give new files names that sort last"));
                }
            }
        }
        let has_new_files = self.origins.len() > known;
        if has_new_files {
            self.is_growing.store(false, Relaxed);
        }
        Ok(has_new_files)
    }

    fn check_not_replaced(&self) -> Result<()> {
        if let Some(OpenFile::Text(file)) = &self.file
            && let Some(Origin::Path(path)) = self.origins.get(self.start.file)
            && file.stream.is_replaced(path)
        {
            let message = format!("{} was cut short or replaced while it was followed", path.display());
            return Err(Error::new(ErrorKind::Io, message)
                .with_hint("a followed file may only grow; for new files, use a glob"));
        }
        Ok(())
    }

    /// Opens the file at `start`, and reads its header. `None` if there is no such file, or nothing in it yet.
    fn open_file(&mut self) -> Result<Option<OpenFile>> {
        let Some((stream, position)) = self.open_stream()? else { return Ok(None) };
        if !stream.format.is_text() {
            let file = BinaryFile::open(stream, &self.target, position, self.mode.positions, &self.progress)?;
            return Ok(Some(OpenFile::Binary(file)));
        }
        let mut file = TextFile::new(stream, position, self.mode.positions);
        file.read_header(&self.target)?;
        Ok(Some(OpenFile::Text(file)))
    }

    fn open_stream(&mut self) -> Result<Option<(Stream, Position)>> {
        let Some(origin) = self.origins.get(self.start.file) else { return Ok(None) };
        let position = Position { stamp: extend_stamp(self.start.stamp, origin), ..self.start };
        let is_last = self.start.file + 1 == self.origins.len();
        self.is_growing.store(self.mode.follow && is_last, Relaxed);
        let raw = RawInput::new(&self.progress, &self.is_growing);
        let stream = Stream::open(origin, self.input.format, &self.target.options(), raw)?;
        Ok(stream.map(|stream| (stream, position)))
    }

    /// Goes on from where an earlier run stopped, unless what that run read has changed.
    fn resume(&mut self, saved: Position) -> Result<()> {
        let changed = changed_input(&self.input.name());
        let earlier = self.origins.get(..saved.file).ok_or_else(|| changed.clone())?;
        let stamp = earlier.iter().fold(0, extend_stamp);
        let is_unchanged = saved.stamp != 0
            && self.origins.get(saved.file).is_some_and(|origin| extend_stamp(stamp, origin) == saved.stamp);

        // If the stamp holds, the earlier files are taken on trust. Otherwise they are read again for their checksum.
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
            let mut file = TextFile::new(stream, position, true);
            file.skip_until(u64::MAX)?;
            self.start = file.position.next_file();
        }

        self.file = self.open_file()?;
        if self.start.checksum != saved.start_checksum {
            return Err(changed);
        }
        match &mut self.file {
            Some(OpenFile::Text(file)) => file.resume(saved, is_unchanged),
            Some(OpenFile::Binary(file)) => file.resume(saved),
            None => Err(changed),
        }
    }
}
