//! A user's [`Source`] as an input.

use std::time::{Duration, Instant};

use crate::connect::{Effect, Marks, main_mark};
use crate::engine::RecordMaker;
use crate::runtime::{NO_TIME, Records, Rejected, TOMBSTONE, TRUNCATE, catch_panic};
use crate::sequence::{Input, InputBatch, LogReader, Next, Opener, Reader, WrittenRecords, WrittenRow, input_name};
use crate::sql::{Catalog, Entry};
use crate::value::{Value, find_name};
use crate::{Error, ErrorKind, Fetched, Result, Source, SourceRecord};

const CULPRIT: &str = "a source";

const LEAST_PAUSE: Duration = Duration::from_millis(1);

/// The mark beside the count of records that has the position of the last transaction, unless a lone record came after.
const POSITION: &str = "position";

pub(super) struct CustomReader {
    source: Box<dyn Source>,
    makers: Vec<RecordMaker>,
    follow: bool,
    /// How many records it has given, in this process and those before.
    fetched: u64,
    gives_transactions: bool,
}

/// The records of one batch for one source.
struct Part {
    rows: WrittenRecords,
    transactions: Vec<Option<i64>>,
    rejected: Vec<Rejected>,
}

impl CustomReader {
    pub(super) fn open(
        entries: &[&Entry],
        catalog: &Catalog,
        mut source: Box<dyn Source>,
        opener: &Opener,
    ) -> Result<Input> {
        let Some(first) = entries.first() else {
            return Err(Error::new(ErrorKind::Usage, "a source of your own must feed at least one stream or table"));
        };
        let name = input_name("source", first);
        let marks = opener.marks_of(&name);
        let unreadable =
            |_| Error::new(ErrorKind::State, format!("the position of {} cannot be read", first.relation.name));
        let fetched = marks.get("").map_or(Ok(0), |count| count.parse().map_err(unreadable))?;
        let resumed = catch_panic(CULPRIT, || match marks.get(POSITION) {
            Some(position) => source.seek(position),
            None if fetched > 0 => source.resume(fetched),
            None => Ok(()),
        });
        resumed.map_err(|error| error.at(&first.relation.name))?;

        let makers = entries.iter().map(|entry| RecordMaker::new(entry, catalog)).collect::<Result<_>>()?;
        let reader = Box::new(Self { source, makers, follow: opener.follow, fetched, gives_transactions: false });
        let sources: Vec<_> = entries.iter().map(|entry| entry.relation.clone()).collect();
        // Only its records show whether it has event times, so it starts in the earlier of its two possible places.
        Ok(Input { name, timed: sources.iter().all(|source| source.is_stream()), sources, reader })
    }

    /// Each of the `steps` has its records, and its position or the empty text. A record's line is its number.
    fn batch<'a>(&mut self, steps: impl Iterator<Item = (&'a [SourceRecord], &'a str)>) -> InputBatch {
        let new_part = |maker: &RecordMaker| Part {
            rows: WrittenRecords::new(&maker.relation),
            transactions: Vec::new(),
            rejected: Vec::new(),
        };
        let mut parts: Vec<Part> = self.makers.iter().map(new_part).collect();
        let mut ends = Vec::new();
        for (records, position) in steps {
            self.add_step(records, &mut parts);
            ends.push((self.fetched, position.to_owned()));
        }

        let marks_after = move |line: u64| {
            let Some((count, position)) = ends[..ends.partition_point(|(end, _)| *end <= line)].last() else {
                return Marks::new();
            };
            let mut marks = main_mark(count);
            marks.insert(POSITION.to_owned(), position.clone());
            marks
        };
        let origin = self.makers[0].relation.name.as_str().into();
        InputBatch::of_transactions(origin, parts.into_iter().map(Part::finish).collect(), marks_after)
    }

    fn add_step(&mut self, records: &[SourceRecord], parts: &mut [Part]) {
        // Steps of one record each are taken in runs, which is faster.
        let step = self.gives_transactions.then_some(self.fetched as i64);
        let mut rows = Vec::new();
        // Unreadable records go first, so that one which stops the run leaves no half of a transaction.
        for record in records {
            match self.row(record) {
                Ok(row) => rows.push(row),
                Err(error) => {
                    self.fetched += 1;
                    let record = match &record.record {
                        Value::Array(values) => Value::Struct(values.clone()).to_string(),
                        other => other.to_string(),
                    };
                    let before_row = parts[0].rows.len();
                    parts[0].rejected.push(Rejected {
                        before_row,
                        line: self.fetched,
                        message: error.to_string(),
                        record,
                    });
                }
            }
        }
        for (part, row) in rows {
            self.fetched += 1;
            parts[part].rows.push(row, self.fetched);
            parts[part].transactions.extend(step.map(Some));
        }
    }

    /// With the place of its source.
    fn row(&self, record: &SourceRecord) -> Result<(usize, WrittenRow)> {
        let part = self.part_of(record)?;
        let maker = &self.makers[part];
        let columns = maker.relation.visible_columns();
        let row = match record.effect {
            Effect::Truncation => {
                WrittenRow { diff: TRUNCATE, ..maker.record(vec![Value::Null; columns.len()], true, record.time)? }
            }
            effect => {
                let values = match effect {
                    Effect::DeletionOfKey => maker.row_with_key(&record.record)?,
                    _ => maker.row_of(&record.record)?,
                };
                let row = maker.record(values, effect != Effect::Insertion, record.time)?;
                // A row may come and go within a transaction.
                WrittenRow { diff: row.diff.max(TOMBSTONE), ..row }
            }
        };
        maker.check(std::slice::from_ref(&row))?;
        Ok((part, row))
    }

    fn part_of(&self, record: &SourceRecord) -> Result<usize> {
        match &record.target {
            Some(name) => {
                find_name(self.makers.iter().map(|maker| maker.relation.name.as_str()), name).ok_or_else(|| {
                    Error::new(ErrorKind::Data, format!("the record is of {name}, which its source does not feed"))
                })
            }
            None if self.makers.len() == 1 => Ok(0),
            None => {
                Err(Error::new(ErrorKind::Data, "the record names no stream or table, and its source feeds several"))
            }
        }
    }
}

impl Part {
    fn finish(self) -> Records {
        let mut records = Records { rejected: self.rejected, transactions: self.transactions, ..self.rows.finish() };
        if records.times.iter().all(|&time| time == NO_TIME) {
            records.times.clear();
        }
        records
    }
}

impl Reader for CustomReader {
    fn next(&mut self, wait: Duration) -> Result<Next> {
        let started = Instant::now();
        Ok(match catch_panic(CULPRIT, || self.source.fetch(wait))? {
            Fetched::Records(records) if !records.is_empty() => {
                Next::Batch(self.batch(records.chunks(1).map(|record| (record, ""))))
            }
            Fetched::Transactions(transactions) if !transactions.is_empty() => {
                if transactions.iter().any(|transaction| transaction.position.is_empty()) {
                    return Err(Error::new(ErrorKind::Usage, "a transaction's position must not be empty"));
                }
                self.gives_transactions = true;
                Next::Batch(self.batch(transactions.iter().map(|one| (one.records.as_slice(), one.position.as_str()))))
            }
            Fetched::End => Next::End,
            Fetched::Records(_) | Fetched::Transactions(_) | Fetched::Idle => {
                // A source that does not wait by itself must not make the replay spin.
                std::thread::sleep(wait.min(LEAST_PAUSE).saturating_sub(started.elapsed()));
                if self.follow { Next::CaughtUp } else { Next::Pending }
            }
        })
    }

    fn as_log(&mut self) -> Option<&mut dyn LogReader> {
        if self.gives_transactions { Some(self) } else { None }
    }
}

impl LogReader for CustomReader {
    fn acknowledge(&mut self, marks: &Marks) -> Result<()> {
        match marks.get(POSITION) {
            Some(position) if !position.is_empty() => catch_panic(CULPRIT, || self.source.acknowledge(position)),
            _ => Ok(()),
        }
    }

    fn commits_at_once(&self) -> bool {
        true
    }
}
