//! Decoding that the thread which reads a file leaves to others.

use super::DecodedBlock;
use crate::Result;

/// Large enough that handing a block to another thread costs little, and small enough to stay in its cache.
pub(super) const BLOCK_BYTES: usize = 256 << 10;

/// What an input has to give.
pub(super) enum NextTask {
    Ready(Task),
    /// Everything that exists so far has been read.
    Quiet,
    End,
}

pub(super) enum Task {
    Block(Box<dyn FnOnce() -> Result<DecodedBlock> + Send>),
    /// Gives many blocks, until the receiver returns false.
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    RowGroup(RowGroupTask),
}

pub(super) type RowGroupTask = Box<dyn FnOnce(&mut dyn FnMut(DecodedBlock) -> bool) -> Result<()> + Send>;
