//! The columns of a source that declares none.

use super::buffer::Buffer;
use super::stream::{RawInput, Stream};
use super::text::head_len;
use super::{FileInput, binary};
use crate::format::{MAX_COLUMNS, Options, Typing, count_lines, infer_text};
use crate::value::{Field, MAX_RECORD_BYTES};
use crate::{Error, ErrorKind, Result};

/// How much of a text file shows its columns.
const SAMPLE_BYTES: usize = 2 << 20;

const SAMPLE_READ_BYTES: usize = SAMPLE_BYTES / 8;

/// A read from a pipe that gives less than this has emptied it.
const PIPE_BUFFER_BYTES: usize = 4096;

/// A slow pipe is not waited on for more than its first few lines.
const PIPE_LINES: u64 = 2;

/// The columns of the first file that has any, without the reserved ones.
pub(crate) fn infer_columns(input: &FileInput, options: &Options) -> Result<Vec<Field>> {
    infer(input, options, Typing::Full)
}

/// The same, but whatever the file holds as text stays text, so that it can be written out unchanged.
pub(crate) fn infer_columns_as_text(input: &FileInput, options: &Options) -> Result<Vec<Field>> {
    infer(input, options, Typing::KeepText)
}

fn infer(input: &FileInput, options: &Options, typing: Typing) -> Result<Vec<Field>> {
    let refusal = |kind, why: &str| {
        Error::new(kind, format!("cannot infer columns from {}, which has {why}", input.name()))
            .with_hint("declare the columns")
    };
    let mut last_failure = String::new();
    for origin in input.some_origins()? {
        let Some(mut stream) = Stream::open(&origin.for_sampling(), input.format, options, RawInput::default())? else {
            continue;
        };
        let columns = match stream.format {
            format if format.is_text() => infer_text(&sample(&mut stream)?, format, options, typing),
            _ => Ok(binary::columns(stream)?),
        };
        match columns {
            Ok(columns) if columns.len() > MAX_COLUMNS => {
                return Err(refusal(ErrorKind::Limit, &format!("more than {MAX_COLUMNS} of them")));
            }
            Ok(columns) if columns.is_empty() => {}
            Ok(columns) => return Ok(columns),
            Err(why) => last_failure = format!(" ({why})"),
        }
    }
    Err(refusal(ErrorKind::Data, &format!("no readable record{last_failure}")))
}

fn sample(stream: &mut Stream) -> Result<Vec<u8>> {
    let mut head = Buffer::default();
    loop {
        let (len, is_at_end) = stream.fill(&mut head, SAMPLE_READ_BYTES)?;
        if is_at_end {
            return Ok(head.to_vec());
        }
        // A program that copies a file into a pipe stops within a line, and one that is waiting for events does not.
        let is_waiting =
            stream.is_pipe && len < PIPE_BUFFER_BYTES && head.ends_with(b"\n") && count_lines(&head) >= PIPE_LINES;
        let is_enough = head.len() >= SAMPLE_BYTES && head_len(&head) > 0;
        if is_waiting || is_enough || head.len() > MAX_RECORD_BYTES {
            return Ok(head[..head_len(&head)].to_vec());
        }
    }
}
