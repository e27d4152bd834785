//! The limit on memory, and the files that take what does not fit.
//!
//! Each holder of state has an [`Account`] with the process's [`Memory`], and says there how much it holds. Once all
//! together hold too much, each writes some of its own out as [`Block`]s. A block frees its room when it is dropped.
//!
//! A read or a write that fails [aborts](crate::runtime::abort) the work in hand, since state is read from places that
//! have no way to return an error.

mod account;
mod block;
mod codec;
mod disk;
mod file;
mod memory;
mod pressure;
mod reservation;
mod space;
mod stored;
mod system;

pub(crate) use account::{Account, Traffic};
pub(crate) use block::{Block, Place, UNIT};
pub(crate) use codec::{Portable, decode, encode, encode_into};
pub(crate) use disk::{Disk, RealDisk};
pub(crate) use memory::{Memory, MemoryOptions};
pub(crate) use pressure::{Debt, Pressure};
pub(crate) use reservation::Reservation;
pub(crate) use stored::Stored;
pub(crate) use system::boot_time;
