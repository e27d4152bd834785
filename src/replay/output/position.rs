//! Where each output goes on from after a restart.

use std::path::Path;

use super::destination::is_file;
use crate::connect::file::WriteMode;
use crate::durable::Recovery;
use crate::runtime::Step;
use crate::sequence::Marks;
use crate::{Error, ErrorKind, Result};

/// How far an output has come.
#[derive(Default)]
pub(super) struct Position {
    /// The name of its mark. One with none is given every round, and starts afresh in each process.
    name: Option<String>,
    /// The end of the last round that it has had.
    end: Step,
    /// Of its file after that round, as an earlier process left it.
    pub(super) length: u64,
}

/// What an output gets that is new to a state directory.
#[derive(Clone, Copy)]
pub(super) enum Start {
    /// All that is recovered, which begins with its table's rows.
    FromCheckpoint,
    /// None of a stream's past.
    FromNow,
}

impl Position {
    /// For an output that must not miss a commit.
    pub(super) fn exact(name: String, start: Start, recovery: Option<&Recovery>) -> Result<Self> {
        let Some(recovery) = recovery else { return Ok(Self::default()) };
        let logged = recovery.logged_steps();
        let Some(mark) = recovery.marks().get(&name) else {
            let end = match start {
                Start::FromCheckpoint => 0,
                Start::FromNow => logged.end,
            };
            return Ok(Self { name: Some(name), end, length: 0 });
        };
        match parse_mark(mark) {
            Some((end, length)) if end >= logged.start => Ok(Self { name: Some(name), end, length }),
            _ => {
                let message = format!("the output \"{name}\" has missed commits that are no longer kept");
                Err(Error::new(ErrorKind::State, message)
                    .with_hint("an earlier run left it out: write it to a new path"))
            }
        }
    }

    /// For an output that has nothing to mend, and so can take up again from now if it has missed commits.
    pub(super) fn lenient(name: String, recovery: Option<&Recovery>) -> Self {
        let now = recovery.map_or(0, |recovery| recovery.logged_steps().end);
        Self::exact(name.clone(), Start::FromNow, recovery).unwrap_or(Self { name: Some(name), end: now, length: 0 })
    }

    /// Moves past a round, and says whether the output has still to be given it.
    pub(super) fn advance(&mut self, end: Step) -> bool {
        let is_new = end > self.end;
        self.end = self.end.max(end);
        is_new
    }

    /// Adds its mark, now that its file is durable up to this length.
    pub(super) fn mark(&self, length: u64, marks: &mut Marks) {
        if let Some(name) = &self.name {
            marks.insert(name.clone(), format!("{} {length}", self.end));
        }
    }

    /// For a file that grows by commits.
    pub(super) fn mode(&self, path: &Path) -> WriteMode {
        if self.name.is_some() && is_file(path) {
            WriteMode::Resume { length: self.length }
        } else {
            WriteMode::Growing
        }
    }
}

fn parse_mark(mark: &str) -> Option<(Step, u64)> {
    let (end, length) = mark.split_once(' ')?;
    Some((end.parse().ok()?, length.parse().ok()?))
}
