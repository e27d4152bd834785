//! Input that can be read only once, though its start is wanted twice: to infer columns, and for its records.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

/// A reader of a pipe. It begins with what was sampled before.
#[derive(Clone)]
pub(super) struct Pipe {
    pub(super) name: Arc<str>,
    shared: Arc<Mutex<Shared>>,
    offset: usize,
    is_sampling: bool,
}

struct Shared {
    reader: Box<dyn Read + Send>,
    sample: Vec<u8>,
    /// All that it had, once it has been asked for again.
    copy: Option<File>,
}

impl Pipe {
    pub(super) fn new(name: String, reader: impl Read + Send + 'static) -> Self {
        let shared = Arc::new(Mutex::new(Shared { reader: Box::new(reader), sample: Vec::new(), copy: None }));
        Self { name: name.into(), shared, offset: 0, is_sampling: false }
    }

    /// Another pipe with the same bytes. This one must only have been sampled, and any earlier copy be done with.
    pub(super) fn again(&self, new_file: impl FnOnce() -> io::Result<File>) -> io::Result<Self> {
        let shared = &mut *self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        let copy = match &mut shared.copy {
            Some(copy) => copy,
            None => {
                let mut copy = new_file()?;
                io::copy(&mut shared.sample.as_slice().chain(&mut shared.reader), &mut copy)?;
                shared.copy.insert(copy)
            }
        };
        copy.rewind()?;
        Ok(Self::new(self.name.to_string(), copy.try_clone()?))
    }

    /// A reader that keeps what it reads for the others.
    pub(super) fn for_sampling(self) -> Self {
        Self { is_sampling: true, ..self }
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut shared = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        let len = match shared.sample.get(self.offset..) {
            Some(mut sampled @ [_, ..]) => sampled.read(buffer)?,
            _ => {
                let len = shared.reader.read(buffer)?;
                if self.is_sampling {
                    shared.sample.extend_from_slice(&buffer[..len]);
                }
                len
            }
        };
        self.offset = self.offset.saturating_add(len);
        Ok(len)
    }
}

/// Opens at the first read, since opening a named pipe waits for its writer.
pub(super) struct NamedPipe {
    path: PathBuf,
    file: Option<File>,
}

impl NamedPipe {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, file: None }
    }
}

impl Read for NamedPipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.file {
            Some(file) => file.read(buffer),
            None => self.file.insert(File::open(&self.path)?).read(buffer),
        }
    }
}
