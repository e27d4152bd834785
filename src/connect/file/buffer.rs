//! The buffer that a file is read into.

use std::ops::Deref;

/// Bytes that have been read and not yet used. Unlike a `Vec`, it need not clear its spare room before each read.
#[derive(Default)]
pub(super) struct Buffer {
    bytes: Vec<u8>,
    len: usize,
}

impl Buffer {
    /// Room to read into, after the bytes so far.
    pub(super) fn room(&mut self, wanted: usize) -> &mut [u8] {
        if self.bytes.len() < self.len + wanted {
            let mut larger = vec![0; (self.len + wanted).next_power_of_two()];
            larger[..self.len].copy_from_slice(self);
            self.bytes = larger;
        }
        &mut self.bytes[self.len..self.len + wanted]
    }

    /// Takes in the start of the room.
    pub(super) fn grow(&mut self, len: usize) {
        self.len += len;
    }

    /// Drops the first bytes.
    pub(super) fn consume(&mut self, len: usize) {
        self.bytes.copy_within(len..self.len, 0);
        self.len -= len;
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}
