//! `WITH (SORT=true)`: an input replayed in event-time order.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::sorter::Sorter;
use super::{Consumed, InputBatch, Next, Reader};
use crate::connect::{Marks, main_mark};
use crate::runtime::{Records, contain};
use crate::spill::{Account, Memory};
use crate::{Error, ErrorKind, Result};

/// A run is at most this part of the memory for state, within these sizes.
const RUN_PARTS: u64 = 8;
const LEAST_RUN_BYTES: u64 = 1 << 20;
const MOST_RUN_BYTES: u64 = 48 << 20;

/// The mark that holds, while a sort is given out, the marks that its reader has after it.
const SORTED_TO: &str = "sorted to";

/// Reads all that exists of an input, and gives its unreadable records and then the rest in order of time.
/// What is added later, when following, is passed on as it comes.
pub(crate) struct Sorted {
    reader: Box<dyn Reader>,
    origin: Arc<str>,
    sorter: Sorter,
    phase: Phase,
    position: Position,
    /// The reader's marks that are held back until all the sorted records have been given.
    reached: Marks,
    /// Where an earlier process stood.
    resumed: Position,
    /// Whether it had got to the sorted records.
    was_giving: bool,
}

enum Phase {
    Gathering,
    Giving { follows: bool },
    Given { follows: bool },
    Passing,
}

/// A sort cannot be entered in the middle, so it is done again from its start. This is its main mark.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Position {
    /// In format 1, the reader's main marks before and after the records that are sorted together.
    from: Option<String>,
    to: Option<String>,
    /// How many of the records can be read, and how many in all have been given.
    rows: u64,
    given: u64,
}

impl Sorted {
    /// `open` makes the reader, from marks of its own.
    pub(crate) fn open(
        origin: &str,
        marks: Option<Marks>,
        memory: &Memory,
        open: impl Fn(Option<Marks>) -> Result<Box<dyn Reader>>,
    ) -> Result<Self> {
        let mut from = marks.clone().unwrap_or_default();
        let resumed: Position = match from.remove("") {
            Some(text) => serde_json::from_str(&text).map_err(|_| changed(origin))?,
            None => Position::default(),
        };
        let reached = match from.remove(SORTED_TO) {
            Some(text) => Some(serde_json::from_str::<Marks>(&text).map_err(|_| changed(origin))?),
            None => resumed.to.as_ref().map(main_mark),
        };
        from.extend(resumed.from.iter().flat_map(main_mark));

        let was_giving = reached.is_some();
        if let Some(reached) = reached {
            let mut to = from.clone();
            to.extend(reached);
            to.retain(|_, mark| !mark.is_empty());
            // A reader refuses an input that has changed before its marks.
            open(Some(to))?;
        }
        Ok(Self {
            reader: open(marks.and(Some(from)))?,
            origin: origin.into(),
            sorter: Sorter::new(
                (memory.part(RUN_PARTS) as u64).clamp(LEAST_RUN_BYTES, MOST_RUN_BYTES),
                Account::open(memory),
            ),
            phase: Phase::Gathering,
            position: Position { from: resumed.from.clone(), ..Position::default() },
            reached: Marks::new(),
            resumed,
            was_giving,
        })
    }

    fn gather(&mut self, wait: Duration) -> Result<Next> {
        let follows = match self.reader.next(wait)? {
            Next::Batch(mut batch) => {
                self.reached.extend((batch.position)(Consumed::All));
                let mut records = batch.parts.pop().map(Arc::unwrap_or_clone).unwrap_or_default();
                let mut rejected = std::mem::take(&mut records.rejected);
                self.position.rows += records.batch.len() as u64;
                if !records.batch.is_empty() {
                    contain(|| self.sorter.push(records))?;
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
        if self.was_giving && self.resumed.rows != self.position.rows {
            return Err(changed(&self.origin));
        }
        self.phase = Phase::Giving { follows };
        let reached = serde_json::json!(self.reached).to_string();
        let mut marks = main_mark(
            Position { given: self.resumed.given.max(self.position.given), ..self.position.clone() }.to_text(),
        );
        marks.insert(SORTED_TO.to_owned(), reached);
        Ok(Next::Batch(InputBatch::moving(marks)))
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
        } else if skipped > 0 {
            records = records.take(&(skipped as u32..count as u32).collect::<Vec<_>>());
        }
        let position = Box::new(move |consumed| {
            let more = match consumed {
                Consumed::Some { rows, rejected, .. } => rows + rejected,
                Consumed::All => count - skipped,
            };
            main_mark(Position { given: position.given + more as u64, ..position.clone() }.to_text())
        });
        Next::Batch(InputBatch::new(origin, vec![Arc::new(records)], position))
    }

    /// A batch with no records, which moves the marks past the sort.
    fn last_batch(&mut self) -> InputBatch {
        let mut marks = std::mem::take(&mut self.reached);
        marks.extend(["", SORTED_TO].map(|name| (name.to_owned(), String::new())));
        InputBatch::moving(marks)
    }
}

impl Reader for Sorted {
    fn next(&mut self, wait: Duration) -> Result<Next> {
        match self.phase {
            Phase::Gathering => self.gather(wait),
            Phase::Giving { follows } => match contain(|| self.sorter.pop())? {
                Some(records) => Ok(self.give(records, self.origin.clone())),
                None => {
                    self.phase = Phase::Given { follows };
                    Ok(Next::Batch(self.last_batch()))
                }
            },
            Phase::Given { follows } => {
                self.phase = Phase::Passing;
                Ok(if follows { Next::CaughtUp } else { Next::End })
            }
            Phase::Passing => self.reader.next(wait),
        }
    }

    fn inner(&self) -> Option<&dyn Reader> {
        Some(&*self.reader)
    }
}

impl Position {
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
