//! `WITH (SORT=true)`: an input replayed in event-time order.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::sorter::{Sorter, take_records};
use super::{Consumed, InputBatch, Next, Reader};
use crate::runtime::Records;
use crate::{Error, ErrorKind, Result};

const SORT_MEMORY: u64 = 48 << 20;

/// Reads all that exists of an input, and gives its unreadable records and then the rest in order of time.
/// What is added later, when following, is passed on as it comes.
pub(crate) struct Sorted {
    reader: Box<dyn Reader>,
    origin: Arc<str>,
    sorter: Sorter,
    phase: Phase,
    position: Position,
    /// Where an earlier process stood.
    resumed: Position,
}

enum Phase {
    Gathering,
    Giving { follows: bool },
    Passing,
}

/// A sort cannot be entered in the middle, so it is done again from its start.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Position {
    /// The reader's positions before and after the records that are sorted together.
    from: Option<String>,
    to: Option<String>,
    /// How many of them can be read, and how many in all have been given.
    rows: u64,
    given: u64,
}

impl Sorted {
    /// `open` makes the reader, from a position of its own.
    pub(crate) fn open(
        origin: &str,
        position: Option<&str>,
        open: impl Fn(Option<&str>) -> Result<Box<dyn Reader>>,
    ) -> Result<Self> {
        let resumed: Position = match position {
            Some(text) => serde_json::from_str(text).map_err(|_| changed(origin))?,
            None => Position::default(),
        };
        if resumed.to.is_some() {
            // A reader refuses an input that has changed before its position.
            open(resumed.to.as_deref())?;
        }
        Ok(Self {
            reader: open(resumed.from.as_deref())?,
            origin: origin.into(),
            sorter: Sorter::new(SORT_MEMORY),
            phase: Phase::Gathering,
            position: Position { from: resumed.from.clone(), ..Position::default() },
            resumed,
        })
    }

    fn gather(&mut self, wait: Duration) -> Result<Next> {
        let follows = match self.reader.next(wait)? {
            Next::Batch(mut batch) => {
                self.position.to = Some((batch.position)(Consumed::All));
                let mut records = Arc::unwrap_or_clone(batch.parts.remove(0));
                let mut rejected = std::mem::take(&mut records.rejected);
                self.position.rows += records.batch.len() as u64;
                if !records.batch.is_empty() {
                    self.sorter.push(records).map_err(|cause| self.failure(&cause))?;
                }
                for rejected in &mut rejected {
                    rejected.before_row = 0;
                }
                return Ok(self.give(Records { rejected, ..Records::default() }, batch.origin));
            }
            Next::CaughtUp => true,
            Next::End => false,
            other => return Ok(other),
        };
        if self.resumed.to.is_some() && self.resumed.rows != self.position.rows {
            return Err(changed(&self.origin));
        }
        self.phase = Phase::Giving { follows };
        Ok(Next::Pending)
    }

    /// Leaves out what an earlier process has had.
    fn give(&mut self, mut records: Records, origin: Arc<str>) -> Next {
        let count = records.batch.len() + records.rejected.len();
        let skipped = (self.resumed.given.saturating_sub(self.position.given) as usize).min(count);
        let mut position = self.position.clone();
        position.given += skipped as u64;
        self.position.given += count as u64;
        if skipped == count {
            return Next::Pending;
        }
        if !records.rejected.is_empty() {
            records.rejected.drain(..skipped);
            position.to = None;
        } else if skipped > 0 {
            records = take_records(&records, &(skipped as u32..count as u32).collect::<Vec<_>>());
        }
        let position = Box::new(move |consumed| {
            let more = match consumed {
                Consumed::Some { rows, rejected, .. } => rows + rejected,
                Consumed::All => count - skipped,
            };
            Position { given: position.given + more as u64, ..position.clone() }.to_text()
        });
        Next::Batch(InputBatch { origin, parts: vec![Arc::new(records)], position })
    }

    /// A batch with no records, which moves the position past the sort.
    fn last_batch(&mut self) -> InputBatch {
        let position = Position::at(self.position.to.take().or(self.position.from.take()));
        InputBatch {
            origin: self.origin.clone(),
            parts: vec![Arc::default()],
            position: Box::new(move |_| position.clone()),
        }
    }

    fn failure(&self, cause: &std::io::Error) -> Error {
        Error::io(format_args!("sort {} in a temporary file", self.origin), cause)
            .with_hint("set TMPDIR to a folder with room for the file")
    }
}

impl Reader for Sorted {
    fn next(&mut self, wait: Duration) -> Result<Next> {
        match self.phase {
            Phase::Gathering => self.gather(wait),
            Phase::Giving { follows } => match self.sorter.pop().map_err(|cause| self.failure(&cause))? {
                Some(records) => Ok(self.give(records, self.origin.clone())),
                None if self.position.to.is_some() => Ok(Next::Batch(self.last_batch())),
                None => {
                    self.phase = Phase::Passing;
                    Ok(if follows { Next::CaughtUp } else { Next::End })
                }
            },
            Phase::Passing => Ok(match self.reader.next(wait)? {
                Next::Batch(InputBatch { origin, parts, position }) => {
                    let position = Box::new(move |consumed| Position::at(Some(position(consumed))));
                    Next::Batch(InputBatch { origin, parts, position })
                }
                other => other,
            }),
        }
    }

    fn progress(&self) -> (u64, Option<u64>) {
        self.reader.progress()
    }

    fn warnings(&self) -> Vec<String> {
        self.reader.warnings()
    }
}

impl Position {
    fn at(from: Option<String>) -> String {
        Self { from, ..Self::default() }.to_text()
    }

    fn to_text(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

fn changed(origin: &str) -> Error {
    Error::new(
        ErrorKind::State,
        format!("{origin} or its SORT option has changed since its sorted replay was cut short"),
    )
    .with_hint("put it back as it was until the replay has finished, or start again with a new state directory")
}
