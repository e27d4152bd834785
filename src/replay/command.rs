//! What only the `millpond` command asks of a replay.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::builder::Replay;
use super::options::{Options, Screen};
use crate::connect::file::FileInput;

impl Replay {
    /// Writes the statistics as JSON at the end.
    pub(crate) fn stats(self, path: impl Into<PathBuf>) -> Self {
        Self(Options { stats: Some(path.into()), ..self.0 })
    }

    /// For a script that has been read from standard input, which then has nothing for a source.
    pub(crate) fn without_standard_input(mut self) -> Self {
        self.0.supplies.reuse(Path::new("-"), FileInput::reader("standard input", UsedUp));
        self
    }

    /// While following, keeps a last `SELECT` current.
    pub(crate) fn live_result(self, has_live_result: bool) -> Self {
        Self(Options { has_live_result, ..self.0 })
    }

    pub(crate) fn screen(self, screen: Screen) -> Self {
        Self(Options { screen: Some(screen), ..self.0 })
    }
}

struct UsedUp;

impl Read for UsedUp {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("it held the script, so give that with -c or in a file"))
    }
}
