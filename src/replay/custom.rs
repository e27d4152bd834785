//! A user's [`Source`] as an input.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::connect::main_mark;
use crate::engine::RecordMaker;
use crate::runtime::{NO_TIME, Records, Rejected};
use crate::sequence::{Consumed, Input, InputBatch, Next, Opener, Reader, WrittenRecords, WrittenRow, input_name};
use crate::sql::{Catalog, Entry};
use crate::value::{Value, to_values};
use crate::{Error, ErrorKind, Fetched, Result, Source, SourceRecord};

const LEAST_PAUSE: Duration = Duration::from_millis(1);

pub(super) struct CustomReader {
    source: Box<dyn Source>,
    maker: RecordMaker,
    follow: bool,
    /// How many records it has given, in this process and those before.
    fetched: u64,
}

impl CustomReader {
    pub(super) fn open(
        entry: &Entry,
        catalog: &Catalog,
        mut source: Box<dyn Source>,
        opener: &Opener,
    ) -> Result<Input> {
        let name = input_name("source", entry);
        let unreadable =
            |_| Error::new(ErrorKind::State, format!("the position of {} cannot be read", entry.relation.name));
        let fetched = match opener.position(&name) {
            Some(position) => position.parse().map_err(unreadable)?,
            None => 0,
        };
        if fetched > 0 {
            source.resume(fetched).map_err(|error| error.at(&entry.relation.name))?;
        }
        let reader =
            Box::new(Self { source, maker: RecordMaker::new(entry, catalog)?, follow: opener.follow, fetched });
        // Only its records show whether it has event times, so it starts in the earlier of its two possible places.
        Ok(Input { name, sources: vec![entry.relation.clone()], timed: entry.relation.is_stream(), reader })
    }

    fn row(&self, record: &SourceRecord) -> Result<WrittenRow> {
        let values = to_values(&record.values, self.maker.relation.visible_columns())?;
        let row =
            self.maker.record(self.maker.whole_row(values.into_iter().enumerate())?, record.deleted, record.time)?;
        self.maker.check(std::slice::from_ref(&row))?;
        Ok(row)
    }

    fn decode(&self, fetched: &[SourceRecord]) -> Records {
        let mut records = WrittenRecords::new(&self.maker.relation);
        let mut rejected = Vec::new();
        for (record, line) in fetched.iter().zip(self.fetched + 1..) {
            match self.row(record) {
                Ok(row) => records.push(row, line),
                Err(error) => {
                    let record = Value::Struct(record.values.clone()).to_string();
                    rejected.push(Rejected { before_row: records.len(), line, message: error.to_string(), record });
                }
            }
        }
        let mut records = Records { rejected, ..records.finish() };
        if records.times.iter().all(|&time| time == NO_TIME) {
            records.times.clear();
        }
        records
    }
}

impl Reader for CustomReader {
    fn next(&mut self, wait: Duration) -> Result<Next> {
        let started = Instant::now();
        let fetched = match self.source.fetch(wait)? {
            Fetched::Records(fetched) if !fetched.is_empty() => fetched,
            Fetched::End => return Ok(Next::End),
            Fetched::Records(_) | Fetched::Idle => {
                // A source that does not wait by itself must not make the replay spin.
                std::thread::sleep(wait.min(LEAST_PAUSE).saturating_sub(started.elapsed()));
                return Ok(if self.follow { Next::CaughtUp } else { Next::Pending });
            }
        };
        let parts = vec![Arc::new(self.decode(&fetched))];
        let before = self.fetched;
        self.fetched += fetched.len() as u64;
        let after = self.fetched;
        let position = Box::new(move |consumed| match consumed {
            Consumed::Some { rows, rejected, .. } => main_mark(before + (rows + rejected) as u64),
            Consumed::All => main_mark(after),
        });
        Ok(Next::Batch(InputBatch::new(self.maker.relation.name.as_str().into(), parts, position)))
    }
}
