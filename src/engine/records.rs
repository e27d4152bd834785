//! Values as the records of a source, with their diffs and event times.

use std::sync::Arc;

use jiff::Timestamp;

use crate::format::SourceSchema;
use crate::plan::Relation;
use crate::runtime::{Diff, NO_TIME, TOMBSTONE};
use crate::sequence::{Written, WrittenRow, source_schema};
use crate::sql::Entry;
use crate::value::Value;
use crate::{Error, ErrorKind, Result};

/// Makes the records of one source.
pub(crate) struct RecordMaker {
    pub(crate) relation: Arc<Relation>,
    schema: SourceSchema,
}

impl RecordMaker {
    pub(crate) fn new(entry: &Entry) -> Result<Self> {
        Ok(Self { relation: entry.relation.clone(), schema: source_schema(entry)? })
    }

    pub(super) fn written(&self, rows: Vec<WrittenRow>) -> Written {
        Written { relation: self.relation.clone(), rows }
    }

    /// A record with the time that it has itself, or else `given`, or else none.
    pub(crate) fn record(&self, values: Vec<Value>, is_deletion: bool, given: Option<i64>) -> Result<WrittenRow> {
        if !is_deletion {
            let time = self.schema.time_of(&values, given)?.unwrap_or(NO_TIME);
            return Ok(WrittenRow { values, diff: 1, time });
        }
        if self.relation.is_stream() {
            let message = format!("nothing can be deleted from the stream {}", self.relation.name);
            return Err(
                Error::new(ErrorKind::Invalid, message).with_hint("declare a table, or send a compensating event")
            );
        }
        // A deletion needs no more than its key, so it may lack the time column.
        let time = self.schema.time_of(&values, given).unwrap_or(given).unwrap_or(NO_TIME);
        Ok(WrittenRow { values, diff: self.removal_diff(1), time })
    }

    /// A statement's new row.
    pub(super) fn insertion(&self, values: Vec<Value>) -> Result<WrittenRow> {
        self.record(values, false, None).map(stamped)
    }

    /// The same, from the visible columns and then `ROWTIME`.
    pub(super) fn timed_insertion(&self, mut values: Vec<Value>) -> Result<WrittenRow> {
        let given = values.pop().and_then(|time| time.as_i64());
        self.record(values, false, given).map(stamped)
    }

    /// A statement's deletion of a key, or in a table with no key of some copies of a row.
    pub(super) fn deletion(&self, values: Vec<Value>, copies: Diff) -> Result<WrittenRow> {
        let record = stamped(self.record(values, true, None)?);
        Ok(WrittenRow { diff: self.removal_diff(copies), ..record })
    }

    fn removal_diff(&self, copies: Diff) -> Diff {
        if self.relation.key.is_some() { TOMBSTONE } else { -copies }
    }
}

/// A statement's record has the clock's time if it has no other.
fn stamped(mut record: WrittenRow) -> WrittenRow {
    if record.time == NO_TIME {
        record.time = Timestamp::now().as_millisecond();
    }
    record
}
