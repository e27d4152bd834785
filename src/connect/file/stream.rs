//! One file's content: decompressed and, if it is text, in UTF-8 with `\n` ending each line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::buffer::Buffer;
use super::input::Origin;
use super::raw::RawInput;
use super::rotation::Rotation;
use crate::format::{Compression, Format, Options};
use crate::{Error, ErrorKind, Result};

type Bytes = Box<dyn Read + Send>;

/// Enough to tell formats and line ends apart.
const PEEK_BYTES: usize = 16 << 10;

/// How many bytes it takes to tell the magic numbers apart.
const MAGIC_BYTES: usize = 4;

/// How the files start that are not read, what they are, and what to do about it.
const REFUSED: [(&[u8], &str, &str); 5] = [
    (b"PK\x03\x04", "a workbook or a zip archive", "save it as CSV, or unpack it"),
    (b"\xd0\xcf\x11\xe0", "a workbook", "save it as CSV"),
    (b"\xfd7zXZ\0", "compressed with xz", "use gzip or zstd"),
    (b"BZh91AY&SY", "compressed with bzip2", "use gzip or zstd"),
    (b"\x04\x22\x4d\x18", "compressed with LZ4", "use gzip or zstd"),
];

pub(super) struct Stream {
    pub(super) name: Arc<str>,
    pub(super) format: Format,
    /// Whether a read may wait for a writer.
    pub(super) is_pipe: bool,
    pub(super) is_compressed: bool,
    /// What the text was in the file.
    pub(super) encoding: &'static Encoding,
    pub(super) raw: RawInput,
    bytes: Bytes,
    /// Whether the stream's bytes are the file's own.
    is_plain: bool,
}

/// Why a read gave no more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    /// It has all that was asked for, or all that there is so far.
    ForNow,
    End,
    /// A compressed file ends in the middle.
    CutShort,
}

impl Stream {
    /// `None` if a growing file is still too short to tell what it is.
    pub(super) fn open(
        origin: &Origin,
        fallback: Option<Format>,
        options: &Options,
        raw: RawInput,
    ) -> io::Result<Option<Self>> {
        let counted = raw.progress.load(Relaxed);
        match Self::layer(origin, fallback, options, raw.clone()) {
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                raw.progress.store(counted, Relaxed);
                Ok(None)
            }
            stream => stream.map(Some),
        }
    }

    /// Stacks the readers that the file's first bytes call for.
    fn layer(origin: &Origin, fallback: Option<Format>, options: &Options, mut raw: RawInput) -> io::Result<Self> {
        let mut bytes: Bytes = match origin {
            Origin::Pipe(pipe) => Box::new(pipe.clone()),
            Origin::Path(path) => {
                raw.file = Some(Arc::new(File::open(path)?));
                Box::new(raw.clone())
            }
        };
        let is_pipe = raw.file.is_none();
        let mut is_plain = !is_pipe;
        let mut head = peek(&mut bytes)?;
        let compression = Compression::of_content(&head);
        if let Some(compression) = compression {
            // Only its real end shows that it is whole. If it grows, it is opened again.
            raw.stop_growing();
            bytes = decompress(bytes, compression)?;
            head = peek(&mut bytes)?;
            is_plain = false;
        }
        let name = origin.name();
        refuse_archive(&name, &head)?;

        let named = options.file_format.or(format_of_name(&name)).or(fallback);
        let is_text = head.is_empty() || named.or(Format::of_content(&head)).is_none_or(Format::is_text);
        let mut encoding = UTF_8;
        if is_text {
            if head.starts_with(&[0; MAGIC_BYTES]) {
                bytes = after_hole(bytes)?;
                head = peek(&mut bytes)?;
                is_plain = false;
            }
            encoding = Encoding::for_bom(&head).map(|(marked, _)| marked).or(options.encoding).unwrap_or(UTF_8);
            if encoding != UTF_8 {
                bytes = transcode(bytes, encoding);
                head = peek(&mut bytes)?;
                is_plain = false;
            }
            if ends_lines_with_cr(&head) {
                bytes = Box::new(CrAsNewline(bytes));
                is_plain = false;
            }
        }

        // A file with no bytes has no records in any format, but only the readers of text know that.
        let format = if head.is_empty() { None } else { named.or(Format::of_content(&head)) };
        let format = format.unwrap_or(Format::Csv);
        Ok(Self { name, format, is_pipe, is_compressed: compression.is_some(), encoding, raw, bytes, is_plain })
    }

    /// Appends up to `wanted` bytes: from a pipe, only those at hand. Gives how many, and why no more.
    pub(super) fn fill(&mut self, buffer: &mut Buffer, wanted: usize) -> Result<(usize, Stop)> {
        let room = buffer.room(wanted);
        let mut filled = 0;
        let outcome = loop {
            match self.bytes.read(&mut room[filled..]) {
                Ok(0) => break Ok(Stop::End),
                Ok(len) => {
                    filled += len;
                    if self.is_pipe || filled == wanted {
                        break Ok(Stop::ForNow);
                    }
                }
                Err(cause) => match cause.kind() {
                    io::ErrorKind::Interrupted => {}
                    io::ErrorKind::WouldBlock => break Ok(Stop::ForNow),
                    io::ErrorKind::UnexpectedEof => break Ok(Stop::CutShort),
                    _ => break Err(read_failure(&self.name, cause)),
                },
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
        if self.is_plain {
            self.raw.seek(offset).map_err(|cause| read_failure(&self.name, cause))?;
            self.bytes = Box::new(self.raw.clone());
        }
        Ok(self.is_plain)
    }

    /// The whole stream as a file, for formats that are not read from front to back.
    pub(super) fn into_file(mut self) -> Result<File> {
        self.raw.stop_growing();
        self.rewound_file().map_err(|cause| read_failure(&self.name, cause))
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
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer)
    }
}

/// The error of a file that cannot be read. A refusal of what it holds travels inside the cause.
pub(super) fn read_failure(name: &str, cause: io::Error) -> Error {
    cause.downcast().unwrap_or_else(|cause| Error::io(format!("read {name}"), cause))
}

fn refuse_archive(name: &str, head: &[u8]) -> io::Result<()> {
    let Some((_, what, cure)) = REFUSED.iter().find(|(magic, ..)| head.starts_with(magic)) else { return Ok(()) };
    Err(io::Error::other(Error::new(ErrorKind::Unsupported, format!("{name} is {what}")).with_hint(*cure)))
}

/// A rotated file has the format of the name that it had.
fn format_of_name(name: &str) -> Option<Format> {
    Format::of_path(Path::new(name)).or_else(|| Format::of_path(Path::new(&Rotation::of(name)?.origin)))
}

/// Passes over the zeros that begin a truncated log, whose writer has gone on at its old offset.
fn after_hole(bytes: Bytes) -> io::Result<Bytes> {
    let mut bytes = BufReader::new(bytes);
    loop {
        let zeros = bytes.fill_buf()?.iter().take_while(|&&byte| byte == 0).count();
        if zeros == 0 {
            return Ok(Box::new(bytes));
        }
        bytes.consume(zeros);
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

pub(super) fn transcode(bytes: Bytes, encoding: &'static Encoding) -> Bytes {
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
