//! The files of a state directory: a header, and then frames with checksums. Every version of the format has these.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use crate::{Error, ErrorKind, Result};

/// The version of the format that is written.
pub(super) const VERSION: u32 = 2;

const MAGIC: &[u8; 8] = b"millpond";
/// The magic, the version, the generation and a checksum.
pub(super) const HEADER_BYTES: u64 = 24;
const CHECKSUM_BYTES: usize = 4;
/// A frame's length, and the checksum of that.
const PREFIX_BYTES: usize = size_of::<u64>() + CHECKSUM_BYTES;
const FRAMING_BYTES: u64 = (PREFIX_BYTES + CHECKSUM_BYTES) as u64;

/// What a file says of itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Header {
    pub(super) version: u32,
    /// The number of the checkpoint that it is, or that it follows.
    pub(super) generation: u64,
}

impl Header {
    pub(super) fn current(generation: u64) -> Self {
        Self { version: VERSION, generation }
    }

    pub(super) fn to_bytes(self) -> Vec<u8> {
        let mut bytes = [MAGIC.as_slice(), &self.version.to_le_bytes(), &self.generation.to_le_bytes()].concat();
        bytes.extend(checksum(&bytes));
        bytes
    }

    /// Without a look at the checksum, which a later version may have moved.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let (version, rest) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
        Some(Self { version: u32::from_le_bytes(*version), generation: u64::from_le_bytes(*rest.first_chunk()?) })
    }
}

/// Appends a frame with whatever `payload` appends.
pub(super) fn put_frame(out: &mut Vec<u8>, payload: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len() + PREFIX_BYTES;
    out.resize(start, 0);
    payload(out);
    let length = ((out.len() - start) as u64).to_le_bytes();
    out[start - PREFIX_BYTES..start].copy_from_slice(&[length.as_slice(), &checksum(&length)].concat());
    out.extend(checksum(&out[start..]));
}

pub(super) fn checksum(bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
    crc32fast::hash(bytes).to_le_bytes()
}

pub(super) fn damaged(path: &Path, what: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::State, format!("{} is damaged: {what}", path.display()))
        .with_hint("restore the state directory from a copy, or start again with a new one")
}

/// Reads a file's frames in order.
pub(super) struct Frames {
    pub(super) path: PathBuf,
    pub(super) header: Header,
    /// The end of the last whole frame.
    pub(super) offset: u64,
    length: u64,
    file: BufReader<File>,
}

impl Frames {
    pub(super) fn open(path: PathBuf) -> Result<Self> {
        let failure = |cause: io::Error| match cause.kind() {
            io::ErrorKind::NotFound => damaged(&path, "it is missing"),
            _ => read_failure(&path, cause),
        };
        let file = File::open(&path).map_err(failure)?;
        let length = file.metadata().map_err(failure)?.len();
        let mut file = BufReader::new(file);
        let mut bytes = Vec::new();
        file.by_ref().take(HEADER_BYTES).read_to_end(&mut bytes).map_err(failure)?;

        let header = Header::parse(&bytes).ok_or_else(|| damaged(&path, "it does not begin as millpond's files do"))?;
        if header.version > VERSION {
            let message =
                format!("{} has format version {}, and this millpond reads {VERSION}", path.display(), header.version);
            return Err(Error::new(ErrorKind::State, message).with_hint("use the newer millpond that wrote it"));
        }
        if bytes != header.to_bytes() {
            return Err(damaged(&path, "its header fails its checksum"));
        }
        Ok(Self { path, header, offset: HEADER_BYTES, length, file })
    }

    /// The next payload. `None` at the end, and at a last write that was torn.
    pub(super) fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let Some(room) = (self.length - self.offset).checked_sub(FRAMING_BYTES) else { return Ok(None) };
        let length: [u8; 8] = self.read_array()?;
        let length_checksum = self.read_array()?;
        if length_checksum != checksum(&length) {
            return self.check_torn(length_checksum).map(|()| None);
        }
        let length = u64::from_le_bytes(length);
        if length > room {
            return Ok(None);
        }

        let mut payload = vec![0; length as usize];
        self.read(&mut payload)?;
        let payload_checksum = self.read_array()?;
        if payload_checksum != checksum(&payload) {
            return self.check_torn(payload_checksum).map(|()| None);
        }
        self.offset += length + FRAMING_BYTES;
        Ok(Some(payload))
    }

    /// The next payload of a file that is written whole, and so is never torn.
    pub(super) fn expect_next(&mut self) -> Result<Vec<u8>> {
        self.next()?.ok_or_else(|| self.damaged("it is cut short"))
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.offset == self.length
    }

    pub(super) fn damaged(&self, what: impl std::fmt::Display) -> Error {
        damaged(&self.path, what)
    }

    /// After a power cut a file may have its new length, but zeros where the last bytes should be. Anything else
    /// behind a wrong checksum is damage.
    fn check_torn(&mut self, wrong_checksum: [u8; CHECKSUM_BYTES]) -> Result<()> {
        let mut is_blank = wrong_checksum.ends_with(&[0]);
        while is_blank {
            let rest = self.file.fill_buf().map_err(|cause| read_failure(&self.path, cause))?;
            if rest.is_empty() {
                return Ok(());
            }
            is_blank = rest.iter().all(|&byte| byte == 0);
            let length = rest.len();
            self.file.consume(length);
        }
        Err(self.damaged(format_args!("the frame at byte {} fails its checksum", self.offset)))
    }

    fn read_array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read(&mut bytes)?;
        Ok(bytes)
    }

    fn read(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.file.read_exact(bytes).map_err(|cause| read_failure(&self.path, cause))
    }
}

fn read_failure(path: &Path, cause: io::Error) -> Error {
    Error::io(format_args!("read {}", path.display()), cause)
}
