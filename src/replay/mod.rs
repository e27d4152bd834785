//! Running a script from its inputs to its outputs.
//!
//! The whole script is bound and planned first, which says what each source must keep. The inputs are then checked,
//! the outputs opened, and the engine started. The calling thread sequences the inputs, and does little else: decoding,
//! computing and writing each have threads of their own.

mod actions;
mod assertions;
mod builder;
#[cfg(feature = "cli")]
mod changelogs;
#[cfg(feature = "cli")]
mod command;
mod custom;
mod demand;
#[cfg(feature = "cli")]
mod echo;
mod event;
mod inputs;
#[cfg(feature = "kafka")]
mod kafka;
mod options;
mod output;
mod paths;
#[cfg(feature = "postgres")]
mod postgres;
mod run;
mod running;
mod script;
mod standing;
pub mod study;
mod supervisor;
mod supplies;
mod undeclared;
mod warnings;

pub use builder::Replay;
#[cfg(feature = "cli")]
pub(crate) use changelogs::{Compaction, Difference};
pub use event::{Event, Report};
pub use options::OnError;
#[cfg(feature = "postgres")]
pub use postgres::detach;
pub use running::Running;
