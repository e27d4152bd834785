//! The columns of a source that declares none.

use super::buffer::Buffer;
use super::input::Origin;
use super::raw::RawInput;
use super::stream::{Stop, Stream, read_failure};
use super::task::BLOCK_BYTES;
use super::{FileInput, binary};
use crate::format::{Changes, Format, Inference, MAX_COLUMNS, Options, Sample, Typing, count_lines, head_len};
use crate::value::{Field, MAX_RECORD_BYTES};
use crate::{Error, ErrorKind, Result};

/// How much of a text file is looked at.
#[derive(Clone, Copy)]
struct Share {
    bytes: usize,
    records: usize,
}

const OF_FIRST_FILE: Share = Share { bytes: 2 << 20, records: 20_000 };

/// There may be thousands of them.
const OF_LATER_FILES: Share = Share { bytes: BLOCK_BYTES, records: 100 };

/// A read from a pipe that gives less than this has emptied it.
const PIPE_BUFFER_BYTES: usize = 4096;

/// A slow pipe is not waited on for more than its first few lines.
const PIPE_LINES: u64 = 2;

/// The columns of all the files and their folders, without the reserved ones.
pub(crate) fn infer_columns(input: &FileInput, options: &Options) -> Result<Vec<Field>> {
    infer(input, options, Typing::Full).map(|(columns, _)| columns)
}

/// The same for an input that no statement declares, and whether its records only add rows.
pub(crate) fn infer_undeclared(input: &FileInput) -> Result<(Vec<Field>, bool)> {
    let (columns, changes) = infer(input, &Options::default(), Typing::Full)?;
    if changes.has_tombstones {
        let message =
            format!("{} has the column __deleted, so its records are those of a table with a key", input.name());
        let hint = "declare it with its key: CREATE TABLE t (PRIMARY KEY (id)) WITH (PATH='…')";
        return Err(Error::new(ErrorKind::Invalid, message).with_hint(hint));
    }
    Ok((columns, !changes.has_diffs))
}

/// As [`infer_columns`], but whatever the file holds as text stays text, so that it can be written out unchanged.
#[cfg(feature = "cli")]
pub(crate) fn infer_columns_as_text(input: &FileInput, options: &Options) -> Result<Vec<Field>> {
    infer(input, options, Typing::KeepText).map(|(columns, _)| columns)
}

/// The columns that inference would find in a file that starts with `head`, if it were not the first.
pub(super) fn later_columns(head: &[u8], format: Format, options: &Options) -> Result<Vec<Field>> {
    let mut inference = Inference::of_later_file(options);
    inference.see_text(Sample { head, format, records: OF_LATER_FILES.records })?;
    Ok(inference.finish())
}

fn infer(input: &FileInput, options: &Options, typing: Typing) -> Result<(Vec<Field>, Changes)> {
    let refusal = |kind, why: &str| {
        Error::new(kind, format!("cannot infer columns from {}, which has {why}", input.name()))
            .with_hint("declare the columns")
    };
    let pattern = input.pattern()?;
    let mut inference = Inference::new(options, typing);
    for origin in input.origins()? {
        inference.see_folders(&origin.partitions(pattern.as_ref()));
        see_file(&mut inference, input, origin, options)?;
    }

    if !inference.has_columns() {
        let flaw = inference.first_flaw().map(|flaw| format!(" ({flaw})")).unwrap_or_default();
        return Err(refusal(ErrorKind::Data, &format!("no readable record{flaw}")));
    }
    let changes = inference.changes();
    let columns = inference.finish();
    if columns.len() > MAX_COLUMNS {
        return Err(refusal(ErrorKind::Limit, &format!("more than {MAX_COLUMNS} of them")));
    }
    Ok((columns, changes))
}

fn see_file(inference: &mut Inference<'_>, input: &FileInput, origin: Origin, options: &Options) -> Result<()> {
    let name = origin.name();
    let stream = Stream::open(&origin.for_sampling(), input.format, options, RawInput::default());
    let Some(mut stream) = stream.map_err(|cause| read_failure(&name, cause))? else { return Ok(()) };
    if !stream.format.is_text() {
        inference.see_fields(binary::columns(stream, options)?);
        return Ok(());
    }

    let share = if inference.has_columns() { OF_LATER_FILES } else { OF_FIRST_FILE };
    let mut head = Buffer::default();
    let is_whole_file = read_sample(&mut stream, &mut head, share.bytes, options)?;
    // Half a value would give its column a wrong type for good, but it is better than none.
    let may_be_unfinished = input.may_grow && !stream.is_compressed && count_lines(&head) > 1;
    let len = if is_whole_file && !may_be_unfinished { head.len() } else { head_len(&head) };
    let sample = Sample { head: &head[..len], format: stream.format, records: share.records };
    inference.see_text(sample).map_err(|error| error.at(&*name))
}

/// Reads at least one whole record, and gives whether the file has ended.
fn read_sample(stream: &mut Stream, head: &mut Buffer, mut wanted: usize, options: &Options) -> Result<bool> {
    let least_lines = PIPE_LINES + options.skip_last.unwrap_or(0) as u64;
    loop {
        let (len, stop) = stream.fill(head, BLOCK_BYTES)?;
        if stop != Stop::ForNow {
            return Ok(stop == Stop::End);
        }
        // A program that copies a file into a pipe stops within a line, and one that is waiting for events does not.
        let is_waiting =
            stream.is_pipe && len < PIPE_BUFFER_BYTES && head.ends_with(b"\n") && count_lines(head) >= least_lines;
        if is_waiting || head.len() >= wanted {
            if Sample::has_record(&head[..head_len(head)], stream.format) || head.len() > MAX_RECORD_BYTES {
                return Ok(false);
            }
            // Doubling keeps the search for the end of a long record linear.
            wanted = wanted.max(MAX_RECORD_BYTES.min(2 * head.len()));
        }
    }
}
