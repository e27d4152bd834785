//! Room for the rows of a step, which cannot spill before the step is taken.

use super::memory::Memory;
use crate::Result;
use crate::setting::MEMORY_LIMIT;

/// One that holds less is never refused, so that a large transaction starves no small one.
const ALWAYS_GRANTED_BYTES: usize = 1 << 20;

/// State spills to make the room. It is given back when this is dropped.
pub(crate) struct Reservation {
    memory: Memory,
    bytes: usize,
}

impl Reservation {
    pub(crate) fn new(memory: &Memory) -> Self {
        Self { memory: memory.clone(), bytes: 0 }
    }

    pub(crate) fn grow(&mut self, bytes: usize) -> Result<()> {
        self.memory.reserve(bytes);
        self.bytes += bytes;
        if self.bytes > ALWAYS_GRANTED_BYTES && self.memory.is_overbooked() {
            let error = self.memory.exhaustion("the transaction", self.bytes);
            return Err(error.with_hint(format!("write fewer rows at once, or raise {MEMORY_LIMIT}")));
        }
        Ok(())
    }

    /// Leaves it empty.
    pub(crate) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(&self.memory))
    }

    pub(crate) fn release(&mut self) {
        if self.bytes > 0 {
            self.memory.unreserve(std::mem::take(&mut self.bytes));
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.release();
    }
}
