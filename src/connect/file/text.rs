//! Cuts one text file into blocks of whole records.

use std::sync::Arc;

use super::buffer::Buffer;
use super::position::changed_input;
use super::stream::Stream;
use super::task::{BLOCK_BYTES, NextTask, Task};
use super::{DecodedBlock, Position};
use crate::format::{Target, TextDecoder, count_lines};
use crate::value::MAX_RECORD_BYTES;
use crate::{Error, ErrorKind, Result};

/// How many lines of an unfinished input may go by before the lack of a header is an error.
const LINES_BEFORE_HEADER: u64 = 20;

/// Enough to hold the last line of most files.
const TAIL_BYTES: usize = 1024;

pub(super) struct TextFile {
    pub(super) stream: Stream,
    /// The place of `buffer`'s first byte.
    pub(super) position: Position,
    buffer: Buffer,
    decoder: Option<Arc<TextDecoder>>,
    is_at_end: bool,
    /// Whether the last read got less than it asked for.
    is_drained: bool,
    keeps_positions: bool,
    /// Whether an earlier run took a last line that had no line end for a whole record.
    awaits_line_end: bool,
    /// The last bytes that have been used, without the spaces after them.
    tail: Vec<u8>,
}

impl TextFile {
    pub(super) fn new(stream: Stream, position: Position, keeps_positions: bool) -> Self {
        Self {
            stream,
            position,
            buffer: Buffer::default(),
            decoder: None,
            is_at_end: false,
            is_drained: false,
            keeps_positions,
            awaits_line_end: false,
            tail: Vec::new(),
        }
    }

    /// Reads as far as the first record. There is no decoder after it if there is no record yet, or none at all.
    pub(super) fn read_header(&mut self, target: &Target) -> Result<()> {
        while self.decoder.is_none() {
            if self.read_more()? == 0 && !self.is_at_end {
                return Ok(());
            }
            let head = if self.is_at_end { &self.buffer } else { &self.buffer[..head_len(&self.buffer)] };
            let header_may_follow = self.stream.is_pipe && !self.is_at_end && count_lines(head) < LINES_BEFORE_HEADER;
            match TextDecoder::open(head, self.stream.format, target) {
                Ok(Some((decoder, start))) => {
                    if self.keeps_positions {
                        decoder.check_resumable().map_err(|error| error.at(&*self.stream.name))?;
                    }
                    self.decoder = Some(Arc::new(decoder));
                    self.skip(start);
                }
                Ok(None) if self.is_at_end => return Ok(()),
                Err(error) if !header_may_follow => return Err(error.at(&*self.stream.name)),
                _ => {}
            }
        }
        Ok(())
    }

    /// Goes on from where an earlier run stopped. Unless the file is known to be as it was, that is checked.
    pub(super) fn resume(&mut self, saved: Position, is_unchanged: bool) -> Result<()> {
        let is_in_buffer = saved.offset <= self.position.offset + self.buffer.len() as u64;
        if is_unchanged && !is_in_buffer && self.stream.seek(saved.offset)? {
            self.position = saved;
            self.is_at_end = false;
            self.buffer.consume(self.buffer.len());
        }
        self.skip_until(saved.offset)?;
        if self.position.offset != saved.offset || self.position.checksum != saved.checksum {
            return Err(changed_input(&self.stream.name));
        }

        self.awaits_line_end = saved.is_mid_line && self.decoder.as_ref().is_some_and(|decoder| decoder.has_lines());
        if self.awaits_line_end && self.buffer.is_empty() && !self.stream.is_pipe {
            self.read_more()?;
        }
        self.finish_line()
    }

    /// Reads up to an offset, or to the end, for the checksum alone.
    pub(super) fn skip_until(&mut self, offset: u64) -> Result<()> {
        loop {
            let wanted = offset.saturating_sub(self.position.offset);
            self.skip(wanted.min(self.buffer.len() as u64) as usize);
            if self.position.offset >= offset || self.read_more()? == 0 {
                return Ok(());
            }
        }
    }

    pub(super) fn next(&mut self, target: &Target) -> Result<NextTask> {
        self.read_header(target)?;
        let Some(decoder) = self.decoder.clone() else {
            if !self.is_at_end {
                return Ok(NextTask::Quiet);
            }
            target.notes().warn("empty file", || format!("{} is empty", self.stream.name));
            self.skip(self.buffer.len());
            return Ok(NextTask::End);
        };
        loop {
            self.finish_line()?;
            let len = self.ready_len(&decoder);
            if len > 0 {
                self.warn_of_replacements(len, target);
                return Ok(NextTask::Ready(self.take(len, decoder)));
            }
            if self.is_at_end {
                self.skip(self.buffer.len());
                decoder.check_end(&self.tail).map_err(|error| error.at(&*self.stream.name))?;
                return Ok(NextTask::End);
            }
            if std::mem::take(&mut self.is_drained) {
                return Ok(NextTask::Quiet);
            }
            self.read_more()?;
        }
    }

    /// Transcoding leaves U+FFFD for bytes that it cannot read.
    fn warn_of_replacements(&self, len: usize, target: &Target) {
        if self.stream.is_transcoded && memchr::memmem::find(&self.buffer[..len], "\u{fffd}".as_bytes()).is_some() {
            let warning = || format!("{} has bytes that are not in its encoding, now U+FFFD", self.stream.name);
            target.notes().warn("replacement", warning);
        }
    }

    /// How much of the buffer can be decoded now.
    fn ready_len(&self, decoder: &TextDecoder) -> usize {
        if self.is_at_end {
            return decoder.last_records(&self.buffer);
        }
        let whole = decoder.whole_records(&self.buffer);
        // What empty rows mean depends on whether the file ends with them.
        if self.buffer.len() < MAX_RECORD_BYTES / 2 { decoder.without_empty_rows(&self.buffer[..whole]) } else { whole }
    }

    fn take(&mut self, len: usize, decoder: Arc<TextDecoder>) -> Task {
        let block = self.buffer[..len].to_vec();
        let start = self.position;
        self.skip(len);
        let end = self.position;
        let origin = Arc::clone(&self.stream.name);
        let keeps_positions = self.keeps_positions;
        Task::Block(Box::new(move || {
            let parts = decoder.decode(&block, start.lines + 1).into_iter().map(Arc::new).collect();
            let text = if keeps_positions { Some((Arc::new(block), decoder)) } else { None };
            Ok(DecodedBlock { origin, parts, start, end, text })
        }))
    }

    /// Adds to the buffer, and gives the number of bytes added.
    fn read_more(&mut self) -> Result<usize> {
        let len = self.buffer.len();
        if len > MAX_RECORD_BYTES {
            let message = format!("this record is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20);
            let location = format!("{}:{}", self.stream.name, self.position.lines + 1);
            let error = Error::new(ErrorKind::Limit, message).at(location);
            return Err(error.with_hint("a quote or a bracket here may never be closed"));
        }

        // Doubling keeps the search for the end of a long record linear.
        let wanted = if len < BLOCK_BYTES / 2 { BLOCK_BYTES - len } else { len.min(MAX_RECORD_BYTES + 1 - len) };
        let mut filled = 0;
        while !self.is_at_end && filled < wanted {
            let asked = (wanted - filled).min(BLOCK_BYTES);
            let (more, is_at_end) = self.stream.fill(&mut self.buffer, asked)?;
            filled += more;
            self.is_at_end = is_at_end;
            self.is_drained = more < asked;
            // A pipe gives what it has. Within a long record, only a line end is worth a look.
            let may_end_record = len < BLOCK_BYTES || self.buffer[self.buffer.len() - more..].ends_with(b"\n");
            if self.is_drained && (may_end_record || !self.stream.is_pipe) {
                break;
            }
        }
        Ok(filled)
    }

    /// Skips the end of the line that an earlier run took for whole. If the line has grown instead, that run was wrong.
    fn finish_line(&mut self) -> Result<()> {
        if !self.awaits_line_end {
            return Ok(());
        }
        if self.buffer.starts_with(b"\r") {
            self.skip(1);
        }
        match self.buffer.first() {
            None => {}
            Some(b'\n') => {
                self.skip(1);
                self.awaits_line_end = false;
            }
            Some(_) => return Err(changed_input(&self.stream.name)),
        }
        Ok(())
    }

    /// Moves past the start of the buffer.
    fn skip(&mut self, len: usize) {
        self.position.advance(&self.buffer[..len], self.keeps_positions);
        if let used @ [_, ..] = self.buffer[..len].trim_ascii_end() {
            used[used.len().saturating_sub(TAIL_BYTES)..].clone_into(&mut self.tail);
        }
        self.buffer.consume(len);
    }
}

/// How much of an unfinished file can show its layout: whole lines, unless it is one long JSON array.
pub(super) fn head_len(bytes: &[u8]) -> usize {
    let lines = memchr::memrchr(b'\n', bytes).map_or(0, |newline| newline + 1);
    let is_array = matches!(bytes.iter().find(|byte| byte.is_ascii_graphic()), Some(b'[')) && bytes.contains(&b'{');
    if is_array { bytes.len() } else { lines }
}
