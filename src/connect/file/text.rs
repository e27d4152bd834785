//! Cuts one text file into blocks of whole records.

use std::sync::Arc;

use super::DecodedBlock;
use super::buffer::Buffer;
use super::infer::later_columns;
use super::position::{Position, changed_input};
use super::stream::{Stop, Stream};
use super::task::{BLOCK_BYTES, NextTask, Task};
use crate::format::{Extent, Guesses, Target, TextDecoder, count_lines, head_len};
use crate::setting::CLOSE;
use crate::value::MAX_RECORD_BYTES;
use crate::{Error, ErrorKind, Result};

/// How many lines of an unfinished input may go by before the lack of a header is an error.
const LINES_BEFORE_HEADER: u64 = 20;

/// What may become of a file.
#[derive(Clone, Copy)]
pub(super) struct Outlook {
    /// Whether it will be looked at again in this run.
    pub(super) is_followed: bool,
    /// Whether it will be in this run or a later one.
    pub(super) may_grow: bool,
    pub(super) keeps_positions: bool,
}

pub(super) struct TextFile {
    pub(super) stream: Stream,
    /// The place of `buffer`'s first byte.
    pub(super) position: Position,
    pub(super) guesses: Option<Arc<Guesses>>,
    /// Those of the file that this one has taken the place of.
    pub(super) predecessor: Option<Arc<Guesses>>,
    target: Target,
    outlook: Outlook,
    buffer: Buffer,
    decoder: Option<Arc<TextDecoder>>,
    stop: Stop,
    /// Whether the last read got less than it asked for.
    is_drained: bool,
    /// Whether a last line that had no line end was taken for a whole record.
    awaits_line_end: bool,
    /// Whether any of its records has been given, in any run.
    has_begun: bool,
    /// The last byte that has been used, and is no space.
    last_byte: Option<u8>,
}

impl TextFile {
    pub(super) fn new(stream: Stream, target: Target, outlook: Outlook) -> Self {
        Self {
            stream,
            position: Position::default(),
            guesses: None,
            predecessor: None,
            target,
            outlook,
            buffer: Buffer::default(),
            decoder: None,
            stop: Stop::ForNow,
            is_drained: false,
            awaits_line_end: false,
            has_begun: false,
            last_byte: None,
        }
    }

    /// Reads as far as the first record. There is no decoder after it if there is no record yet, or none at all.
    pub(super) fn read_header(&mut self) -> Result<()> {
        while self.decoder.is_none() {
            if self.read_more()? == 0 && self.stop == Stop::ForNow {
                return Ok(());
            }
            let len = if self.is_finished() { self.buffer.len() } else { head_len(&self.buffer) };
            let has_more = self.stop == Stop::ForNow;
            let header_may_follow = self.stream.is_pipe && has_more && count_lines(&self.buffer) < LINES_BEFORE_HEADER;
            match self.guess(&self.buffer[..len]) {
                Ok(Some((guesses, start))) => {
                    self.use_guesses(Arc::new(guesses))?;
                    self.skip(start);
                }
                Ok(None) if !has_more => return Ok(()),
                Err(error) if !header_may_follow => return Err(error.at(&*self.stream.name)),
                _ => {}
            }
        }
        Ok(())
    }

    fn guess(&self, head: &[u8]) -> Result<Option<(Guesses, usize)>> {
        let format = self.stream.format;
        let found = Guesses::of(head, format, &self.target, self.predecessor.as_deref())?;
        // A pipe is the very input that the columns came from.
        if let Some((guesses, start)) = &found
            && let Some(schema) = self.target.taking_all_columns()
            && !self.stream.is_pipe
            && !self.has_begun
            && !schema.has_envelope()
            && !guesses.has_inherited_header(*start, &self.target)
        {
            schema.check_no_new_column(&later_columns(head, format, &self.target.options())?)?;
        }
        Ok(found)
    }

    fn use_guesses(&mut self, guesses: Arc<Guesses>) -> Result<()> {
        let at_file = |error: Error| error.at(&*self.stream.name);
        let decoder = TextDecoder::new(&guesses, &self.target, self.stream.encoding).map_err(at_file)?;
        if self.outlook.keeps_positions {
            decoder.check_resumable().map_err(at_file)?;
        }
        self.decoder = Some(Arc::new(decoder));
        self.guesses = Some(guesses);
        Ok(())
    }

    /// Goes on from `saved`, unless the file does not have what was read before it. That is checked unless `is_trusted`.
    pub(super) fn resume(&mut self, saved: Position, guesses: Option<Arc<Guesses>>, is_trusted: bool) -> Result<bool> {
        self.has_begun = true;
        match guesses {
            Some(guesses) => self.use_guesses(guesses)?,
            None => self.read_header()?,
        }
        if is_trusted && self.position.offset == 0 && self.buffer.is_empty() && self.stream.seek(saved.offset)? {
            self.position = saved;
        }
        loop {
            self.skip(saved.offset.saturating_sub(self.position.offset).min(self.buffer.len() as u64) as usize);
            if self.position.offset >= saved.offset || self.read_more()? == 0 {
                break;
            }
        }
        if !self.position.has_bytes_of(&saved) {
            return Ok(false);
        }

        self.position = saved;
        self.awaits_line_end = saved.is_mid_line && self.decoder.as_ref().is_some_and(|decoder| decoder.has_lines());
        if self.awaits_line_end && self.buffer.is_empty() && !self.stream.is_pipe {
            self.read_more()?;
        }
        self.finish_line()?;
        Ok(true)
    }

    pub(super) fn next(&mut self) -> Result<NextTask> {
        self.read_header()?;
        let Some(decoder) = self.decoder.clone() else {
            if self.is_finished() {
                self.target.notes().warn("empty file", || format!("{} is empty", self.stream.name));
            }
            return Ok(if self.stop == Stop::ForNow { NextTask::Quiet } else { NextTask::End });
        };
        loop {
            self.finish_line()?;
            let len = self.ready_len(&decoder);
            if len > 0 {
                return Ok(NextTask::Ready(self.take(len, decoder)));
            }
            if self.stop != Stop::ForNow {
                if self.stop == Stop::End {
                    let last_byte = self.buffer.trim_ascii_end().last().copied().or(self.last_byte);
                    decoder.check_end(last_byte).map_err(|error| error.at(&*self.stream.name))?;
                }
                return Ok(NextTask::End);
            }
            if std::mem::take(&mut self.is_drained) {
                return Ok(NextTask::Quiet);
            }
            self.read_more()?;
        }
    }

    /// What the user should know of the end of the file, if that may hold a record which has not been given.
    pub(super) fn held_back(&self) -> Option<String> {
        let place = format!("{}:{}", self.stream.name, self.position.lines + 1);
        if self.stop == Stop::CutShort {
            return Some(format!("{place}: the compressed file ends too soon, and its rest is waited for"));
        }
        let left = match &self.decoder {
            Some(decoder) if decoder.has_lines() => &self.buffer[..decoder.without_footer(&self.buffer)],
            _ => &self.buffer,
        };
        if self.is_finished() || left.iter().all(|byte| byte.is_ascii_whitespace() || b",]".contains(byte)) {
            return None;
        }
        Some(match &self.decoder {
            Some(decoder) if decoder.whole_records(left) == left.len() => format!(
                "{place}: the last row looks like totals, and is held back until another follows; \
                 WITH (SKIP_LAST=1) leaves it out, and (SKIP_LAST=0) takes it"
            ),
            _ => format!(
                "{place}: the last line may be unfinished, and is held back until it ends; {CLOSE} takes it as it is"
            ),
        })
    }

    /// Whether all of the file has been read, and it will get no more.
    fn is_finished(&self) -> bool {
        self.stop == Stop::End && (!self.outlook.may_grow || self.stream.is_compressed)
    }

    /// How much of the buffer can be decoded now.
    fn ready_len(&self, decoder: &TextDecoder) -> usize {
        if self.is_finished() || (self.stop == Stop::End && decoder.is_array()) {
            return decoder.without_footer(&self.buffer);
        }
        if self.stop == Stop::End {
            return decoder.without_footer(&self.buffer).min(decoder.finished_records(&self.buffer));
        }
        let whole = match self.is_drained && !self.stream.is_pipe {
            true => decoder.finished_records(&self.buffer),
            false => decoder.whole_records(&self.buffer),
        };
        // What the last rows mean depends on whether the file ends with them.
        let may_wait = self.buffer.len() < MAX_RECORD_BYTES / 2;
        if may_wait { decoder.without_possible_footer(&self.buffer[..whole]) } else { whole }
    }

    fn take(&mut self, len: usize, decoder: Arc<TextDecoder>) -> Task {
        let extent = match self.stop {
            Stop::End if self.has_begun => Extent::End,
            Stop::End => Extent::Whole,
            Stop::ForNow | Stop::CutShort => Extent::Part,
        };
        let keeps_positions = self.outlook.keeps_positions;
        let block = self.buffer[..len].to_vec();
        let start = self.position;
        self.position.advance(&block, keeps_positions || self.outlook.is_followed);
        self.consume(len);
        self.has_begun = true;
        self.awaits_line_end = self.position.is_mid_line && decoder.has_lines();

        let end = self.position;
        let origin = Arc::clone(&self.stream.name);
        Task::Block(Box::new(move || {
            let parts = decoder.decode(&block, start.lines + 1, extent).into_iter().map(Arc::new).collect();
            let text = if keeps_positions { Some((Arc::new(block), decoder)) } else { None };
            Ok(DecodedBlock { origin, parts, start, end, text, bookmark: None })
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
        while self.stop == Stop::ForNow && filled < wanted {
            let asked = (wanted - filled).min(BLOCK_BYTES);
            let (more, stop) = self.stream.fill(&mut self.buffer, asked)?;
            filled += more;
            self.stop = stop;
            self.is_drained = more < asked;
            // A pipe gives what it has. Within a long record, only a line end is worth a look.
            let may_end_record = len < BLOCK_BYTES || self.buffer[self.buffer.len() - more..].ends_with(b"\n");
            if self.is_drained && (may_end_record || !self.stream.is_pipe) {
                break;
            }
        }
        if self.stop == Stop::CutShort && (!self.outlook.is_followed || self.stream.is_pipe) {
            let message = format!("cannot read {}: the compressed file has been cut short", self.stream.name);
            return Err(Error::new(ErrorKind::Io, message));
        }
        Ok(filled)
    }

    /// Skips the end of the line that was taken for whole. If the line has grown instead, that was wrong.
    fn finish_line(&mut self) -> Result<()> {
        if !self.awaits_line_end {
            return Ok(());
        }
        self.skip(self.buffer.iter().take_while(|&&byte| byte == b'\r').count());
        match self.buffer.first() {
            None => {}
            Some(b'\n') => {
                self.skip(1);
                self.awaits_line_end = false;
            }
            // Nothing can lengthen a whole JSON object, so what follows one stands by itself.
            Some(_) if self.decoder.as_ref().is_some_and(|decoder| decoder.is_json()) => self.awaits_line_end = false,
            Some(_) => return Err(changed_input(&self.stream.name)),
        }
        Ok(())
    }

    /// Moves past bytes that are no records, or were given by an earlier run.
    fn skip(&mut self, len: usize) {
        self.position.pass(&self.buffer[..len], self.outlook.keeps_positions || self.outlook.is_followed);
        self.consume(len);
    }

    fn consume(&mut self, len: usize) {
        self.last_byte = self.buffer[..len].trim_ascii_end().last().copied().or(self.last_byte);
        self.buffer.consume(len);
    }
}
