//! One file's bytes: decompressed and, if they are text, in UTF-8 with `\n` ending each line.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::buffer::Buffer;
use super::input::Origin;
use super::position::identity;
use crate::format::{Compression, Format, Options, wide_encoding};
use crate::{Error, ErrorKind, Result};

type Bytes = Box<dyn Read + Send>;

/// Enough to tell formats, encodings and line ends apart.
const PEEK_BYTES: usize = 16 << 10;

/// The length of the longest magic number that is looked for.
const MAGIC_BYTES: usize = 4;

/// How a zip archive starts, which an `.xlsx` workbook is, and how an `.xls` workbook does.
const ARCHIVE_MAGICS: [&[u8]; 2] = [b"PK\x03\x04", b"\xd0\xcf\x11\xe0"];

pub(super) struct Stream {
    pub(super) name: Arc<str>,
    pub(super) format: Format,
    /// Whether a read may wait for a writer.
    pub(super) is_pipe: bool,
    pub(super) is_transcoded: bool,
    bytes: Bytes,
    raw: RawInput,
    /// Whether the stream's bytes are the file's own.
    is_plain: bool,
}

/// How to read the bytes that a stream is made from.
#[derive(Clone, Default)]
pub(super) struct RawInput {
    /// Counts them.
    progress: Arc<AtomicU64>,
    /// While it is set, the end of a file is `WouldBlock`, after which every layer can go on.
    is_growing: Arc<AtomicBool>,
    file: Option<Arc<File>>,
}

impl Stream {
    /// `None` if a growing file is still too short to tell what it is.
    pub(super) fn open(
        origin: &Origin,
        fallback: Option<Format>,
        options: &Options,
        raw: RawInput,
    ) -> Result<Option<Self>> {
        let counted = raw.progress.load(Relaxed);
        match Self::layer(origin, fallback, options, raw.clone()) {
            Ok(stream) => stream.map(Some),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                raw.progress.store(counted, Relaxed);
                Ok(None)
            }
            Err(cause) => Err(Error::io(format!("read {}", origin.name()), &cause)),
        }
    }

    /// Stacks the readers that the file's first bytes call for. The inner error is a refusal of what they show.
    fn layer(
        origin: &Origin,
        fallback: Option<Format>,
        options: &Options,
        mut raw: RawInput,
    ) -> io::Result<Result<Self>> {
        let mut bytes: Bytes = match origin {
            Origin::Pipe(pipe) => Box::new(pipe.clone()),
            Origin::Path(path) => {
                raw.file = Some(Arc::new(File::open(path)?));
                Box::new(raw.clone())
            }
        };
        let mut head = peek(&mut bytes)?;
        let compression = Compression::of_content(&head);
        if let Some(compression) = compression {
            bytes = decompress(bytes, compression)?;
            head = peek(&mut bytes)?;
        }

        let name = origin.name();
        let named = options.file_format.or(Format::of_path(Path::new(&*name))).or(fallback);
        let is_text = named.or(Format::of_content(&head)).is_none_or(Format::is_text);
        let encoding = if is_text { wide_encoding(&head).or(options.encoding) } else { None };
        let encoding = encoding.filter(|&encoding| encoding != UTF_8);
        if let Some(encoding) = encoding {
            bytes = transcode(bytes, encoding);
            head = peek(&mut bytes)?;
        }
        let has_old_line_ends = is_text && ends_lines_with_cr(&head);
        if has_old_line_ends {
            bytes = Box::new(CrAsNewline(bytes));
        }

        if ARCHIVE_MAGICS.iter().any(|magic| head.starts_with(magic)) {
            let error = Error::new(ErrorKind::Unsupported, format!("{name} is a workbook or a zip archive"));
            return Ok(Err(error.with_hint("save it as CSV, or unpack it")));
        }
        let format = named.or(Format::of_content(&head)).unwrap_or(Format::Csv);
        let is_pipe = raw.file.is_none();
        let is_plain = !is_pipe && compression.is_none() && encoding.is_none() && !has_old_line_ends;
        Ok(Ok(Self { name, format, is_pipe, is_transcoded: encoding.is_some(), bytes, raw, is_plain }))
    }

    /// Appends up to `wanted` bytes: from a pipe, only those at hand. Gives how many, and whether that was the end.
    pub(super) fn fill(&mut self, buffer: &mut Buffer, wanted: usize) -> Result<(usize, bool)> {
        let room = buffer.room(wanted);
        let mut filled = 0;
        let outcome = loop {
            match self.bytes.read(&mut room[filled..]) {
                Ok(0) => break Ok(true),
                Ok(len) => {
                    filled += len;
                    if self.is_pipe || filled == wanted {
                        break Ok(false);
                    }
                }
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => break Ok(false),
                Err(cause) => break Err(self.failure(&cause)),
            }
        };
        buffer.grow(filled);
        if self.is_pipe {
            self.raw.progress.fetch_add(filled as u64, Relaxed);
        }
        Ok((filled, outcome?))
    }

    /// Goes on from `offset`, if the stream can do that without reading.
    pub(super) fn seek(&mut self, offset: u64) -> Result<bool> {
        let mut file = match self.raw.file.as_deref() {
            Some(file) if self.is_plain => file,
            _ => return Ok(false),
        };
        let before = file.stream_position().map_err(|cause| self.failure(&cause))?;
        file.seek(SeekFrom::Start(offset)).map_err(|cause| self.failure(&cause))?;
        // The counter wraps too, so a move backwards lowers it.
        self.raw.progress.fetch_add(offset.wrapping_sub(before), Relaxed);
        self.bytes = Box::new(self.raw.clone());
        Ok(true)
    }

    /// The whole stream as a file, for formats that are not read from front to back.
    pub(super) fn into_file(mut self) -> Result<File> {
        self.raw.is_growing.store(false, Relaxed);
        self.rewound_file().map_err(|cause| self.failure(&cause))
    }

    /// The file itself if its bytes are the stream's, and else a temporary copy of those.
    fn rewound_file(&mut self) -> io::Result<File> {
        let mut file = match &self.raw.file {
            Some(file) if self.is_plain => file.try_clone()?,
            _ => {
                let mut copy = tempfile::tempfile()?;
                io::copy(&mut self.bytes, &mut copy)?;
                copy
            }
        };
        file.rewind()?;
        Ok(file)
    }

    /// Whether a followed file has been cut short, or `path` now names another.
    pub(super) fn is_replaced(&self, path: &Path) -> bool {
        let Some(mut file) = self.raw.file.as_deref() else { return false };
        let (Ok(open), Ok(named), Ok(offset)) = (file.metadata(), path.metadata(), file.stream_position()) else {
            return false;
        };
        open.len() < offset || identity(&open) != identity(&named)
    }

    fn failure(&self, cause: &io::Error) -> Error {
        Error::io(format!("read {}", self.name), cause)
    }
}

impl RawInput {
    pub(super) fn new(progress: &Arc<AtomicU64>, is_growing: &Arc<AtomicBool>) -> Self {
        Self { progress: Arc::clone(progress), is_growing: Arc::clone(is_growing), file: None }
    }
}

impl Read for RawInput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(mut file) = self.file.as_deref() else { return Ok(0) };
        let len = file.read(buffer)?;
        if len == 0 && !buffer.is_empty() && self.is_growing.load(Relaxed) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        self.progress.fetch_add(len as u64, Relaxed);
        Ok(len)
    }
}

/// The first bytes, which stay to be read.
fn peek(bytes: &mut Bytes) -> io::Result<Vec<u8>> {
    // A pipe may stop after a line that is shorter than any magic number, and must not be waited for then.
    let is_enough = |head: &[u8]| head.len() >= MAGIC_BYTES || matches!(head, [b' '..=b'~', .., b'\n']);
    let mut head = vec![0; PEEK_BYTES];
    let mut len = 0;
    while !is_enough(&head[..len]) {
        match bytes.read(&mut head[len..]) {
            Ok(0) => break,
            Ok(more) => len += more,
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    head.truncate(len);
    let rest = std::mem::replace(bytes, Box::new(io::empty()));
    *bytes = Box::new(Cursor::new(head.clone()).chain(rest));
    Ok(head)
}

/// The content of a file that may be compressed.
#[cfg(feature = "avro")]
pub(super) fn decompressed(path: &Path) -> io::Result<Bytes> {
    let mut bytes: Bytes = Box::new(File::open(path)?);
    match Compression::of_content(&peek(&mut bytes)?) {
        Some(compression) => decompress(bytes, compression),
        None => Ok(bytes),
    }
}

fn decompress(bytes: Bytes, compression: Compression) -> io::Result<Bytes> {
    match compression {
        Compression::Gzip => Ok(Box::new(flate2::read::MultiGzDecoder::new(bytes))),
        #[cfg(feature = "zstd")]
        Compression::Zstd => Ok(Box::new(zstd::Decoder::new(bytes)?)),
        #[cfg(not(feature = "zstd"))]
        Compression::Zstd => Err(io::Error::other(crate::format::missing_feature("zstd"))),
    }
}

fn transcode(bytes: Bytes, encoding: &'static Encoding) -> Bytes {
    Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).bom_override(true).strip_bom(true).build(bytes))
}

/// Whether the first line ends with a lone carriage return, as on an old Mac.
fn ends_lines_with_cr(head: &[u8]) -> bool {
    let mut is_quoted = false;
    let first_end = head.iter().position(|&byte| {
        is_quoted ^= byte == b'"';
        !is_quoted && matches!(byte, b'\r' | b'\n')
    });
    first_end.is_some_and(|end| matches!(head[end..], [b'\r', next, ..] if next != b'\n' && next != b'\r'))
}

struct CrAsNewline(Bytes);

impl Read for CrAsNewline {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        for byte in &mut buffer[..len] {
            if *byte == b'\r' {
                *byte = b'\n';
            }
        }
        Ok(len)
    }
}
