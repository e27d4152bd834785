//! Values as the records of a source, with their defaults, constraints, diffs and event times.

use std::sync::Arc;

use serde::Serialize;

use crate::expr::Functions;
use crate::format::SourceSchema;
use crate::plan::{Relation, RelationId, Reshape};
use crate::runtime::{Diff, NO_TIME, Records, TOMBSTONE};
use crate::sequence::{Written, WrittenRow, WrittenRows, source_schema};
use crate::spill::Reservation;
use crate::sql::{Catalog, Entry};
use crate::value::time::MICROS_PER_MILLI;
use crate::value::{Batch, Column, Field, Spelling, Value, conform, to_values};
use crate::{Error, ErrorKind, Result};

const RESERVED_AT_ONCE: usize = 64;

/// Makes the records of one source.
pub(crate) struct RecordMaker {
    pub(crate) relation: Arc<Relation>,
    schema: SourceSchema,
    /// For their clock.
    functions: Functions,
    /// That of the catalog that it was made from.
    generation: RelationId,
}

impl RecordMaker {
    pub(crate) fn new(entry: &Entry, catalog: &Catalog) -> Result<Self> {
        let schema = source_schema(entry, catalog)?;
        Ok(Self {
            relation: entry.relation.clone(),
            schema,
            functions: catalog.functions().clone(),
            generation: catalog.generation(),
        })
    }

    pub(super) fn is_current(&self, entry: &Entry, catalog: &Catalog) -> bool {
        Arc::ptr_eq(&self.relation, &entry.relation) && self.generation == catalog.generation()
    }

    /// A row from a user's values for some of its columns. The others have their defaults.
    pub(crate) fn whole_row(&self, given: impl Iterator<Item = (usize, Option<Value>)>) -> Result<Vec<Value>> {
        let columns = self.relation.visible_columns();
        let mut row = vec![None; columns.len()];
        let mut spelling = Spelling { notes: Some(self.schema.notes().clone()), ..Spelling::default() };
        for (column, value) in given {
            let Field { name, data_type } = &columns[column];
            spelling.is_exact = self.schema.is_exact(column);
            let fitted = value.map(|value| conform(value, data_type, &spelling)).transpose();
            row[column] = fitted.map_err(|error| error.at(format!("column {name}")))?;
        }
        let value = |(column, value): (usize, Option<Value>)| value.map_or_else(|| self.default_value(column), Ok);
        row.into_iter().enumerate().map(value).collect()
    }

    /// The same from one of the user's types, which has the whole row.
    pub(crate) fn row_of<T: Serialize + ?Sized>(&self, record: &T) -> Result<Vec<Value>> {
        self.whole_row(to_values(record, self.relation.visible_columns())?.into_iter().enumerate())
    }

    /// The same for one that has the key, or in a table with no key the whole row.
    pub(crate) fn row_with_key<T: Serialize + ?Sized>(&self, key: &T) -> Result<Vec<Value>> {
        let Some(positions) = &self.relation.key else { return self.row_of(key) };
        let columns: Vec<Field> = positions.iter().map(|&column| self.relation.columns[column].clone()).collect();
        self.whole_row(positions.iter().copied().zip(to_values(key, &columns)?))
    }

    pub(super) fn insertions(
        &self,
        records: impl IntoIterator<Item: Serialize>,
        reservation: &mut Reservation,
    ) -> Result<Written> {
        let rows = records.into_iter().map(|record| self.insertion(self.row_of(&record)?));
        self.gathered(numbered(rows), reservation)
    }

    /// The records of a batch that comes after so many rows.
    #[cfg(feature = "arrow")]
    pub(super) fn records_of_arrow(&self, batch: &arrow_array::RecordBatch, first: u64) -> Result<Records> {
        crate::format::arrow_records(&self.schema, batch, first).map(|records| self.as_written(records))
    }

    /// Decoded records, with the times and the diffs that a statement's have.
    pub(super) fn as_written(&self, mut records: Records) -> Records {
        let now = self.now();
        records.times.resize(records.batch.len(), NO_TIME);
        records.times.iter_mut().filter(|time| **time == NO_TIME).for_each(|time| *time = now);
        // The rows keep their order, so a deletion does not go first.
        records.diffs.iter_mut().filter(|diff| **diff < 0).for_each(|diff| *diff = self.removal_diff(-*diff));
        records
    }

    /// What has been lost of all the values that it has been given, such as the places of a decimal.
    pub(super) fn warnings(&self) -> Vec<String> {
        self.schema.warnings()
    }

    fn default_value(&self, column: usize) -> Result<Value> {
        let Relation { name, columns, key, .. } = &*self.relation;
        let is_key = !self.relation.is_stream() && key.as_ref().is_some_and(|key| key.contains(&column));
        if is_key && !self.schema.enforcer.has_default(column) {
            let message = format!("the record has no {}, which is in the key of {name}", columns[column].name);
            return Err(Error::new(ErrorKind::Data, message));
        }
        Ok(self.schema.enforcer.default_value(column))
    }

    /// Fails at the first new row that breaks a constraint.
    pub(crate) fn check(&self, rows: &[WrittenRow]) -> Result<()> {
        if !self.schema.enforcer.has_rules() {
            return Ok(());
        }
        let new_rows = || rows.iter().filter(|row| row.diff > 0);
        let column = |(at, field): (usize, &Field)| {
            Column::from_values(&field.data_type, new_rows().map(|row| row.values[at].clone()))
        };
        let columns = self.relation.visible_columns().iter().enumerate().map(column).collect();
        match self.schema.enforcer.breaches(&Batch::new(columns, new_rows().count())).into_iter().next() {
            Some((_, breach)) => Err(breach),
            None => Ok(()),
        }
    }

    /// Checks rows as well, and grows the `reservation` as they are made.
    pub(super) fn gathered(
        &self,
        rows: impl Iterator<Item = Result<WrittenRow>>,
        reservation: &mut Reservation,
    ) -> Result<Written> {
        let mut all = Vec::with_capacity(rows.size_hint().0.min(RESERVED_AT_ONCE));
        let mut unreserved = 0;
        for row in rows {
            let row = row?;
            unreserved += row.cost();
            all.push(row);
            if all.len() % RESERVED_AT_ONCE == 0 {
                reservation.grow(std::mem::take(&mut unreserved))?;
            }
        }
        reservation.grow(unreserved)?;
        self.written(all)
    }

    fn written(&self, rows: Vec<WrittenRow>) -> Result<Written> {
        self.check(&rows)?;
        Ok(Written { relation: self.relation.clone(), rows: WrittenRows::Values(rows) })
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
        self.record(values, false, None).map(|record| self.stamped(record))
    }

    /// The same, from the visible columns and then `ROWTIME`.
    pub(super) fn timed_insertion(&self, mut values: Vec<Value>) -> Result<WrittenRow> {
        let given = values.pop().and_then(|time| time.as_i64());
        self.record(values, false, given).map(|record| self.stamped(record))
    }

    /// A statement's deletion of a key, or in a table with no key of some copies of a row.
    pub(super) fn deletion(&self, values: Vec<Value>, copies: Diff) -> Result<WrittenRow> {
        let record = self.stamped(self.record(values, true, None)?);
        Ok(WrittenRow { diff: self.removal_diff(copies), ..record })
    }

    fn removal_diff(&self, copies: Diff) -> Diff {
        if self.relation.key.is_some() { TOMBSTONE } else { -copies }
    }

    /// A statement's record has the clock's time if it has no other.
    fn stamped(&self, mut record: WrittenRow) -> WrittenRow {
        if record.time == NO_TIME {
            record.time = self.now();
        }
        record
    }

    fn now(&self) -> i64 {
        self.functions.now().div_euclid(MICROS_PER_MILLI)
    }
}

/// Rows for a source as it is in this catalog, where it may have been altered since they were made.
pub(super) fn for_successor(written: Written, catalog: &Catalog) -> Result<Written> {
    let old = &written.relation;
    if catalog.by_id(old.id).is_some() {
        return Ok(written);
    }
    match catalog.get(&old.name) {
        Some(new) if new.relation.origin == old.origin => converted(written, new, catalog),
        _ => Err(Error::new(ErrorKind::Conflict, format!("{} has been dropped or replaced", old.name))),
    }
}

/// Rows for one definition of a source, as rows for a later one.
pub(super) fn converted(Written { relation, rows }: Written, new: &Entry, catalog: &Catalog) -> Result<Written> {
    let mut rows = rows.into_values();
    let reshape = Reshape::between(&relation, &new.relation);
    let old_values: Vec<Vec<Value>> = rows.iter_mut().map(|row| std::mem::take(&mut row.values)).collect();
    let batch = reshape.batch(&Batch::from_values(&reshape.from, &old_values), catalog.functions());
    for (at, row) in rows.iter_mut().enumerate() {
        row.values = batch.row_values(at);
    }
    RecordMaker::new(new, catalog)?.written(rows)
}

/// Has an error name its row, unless there is only one.
pub(super) fn numbered(rows: impl Iterator<Item = Result<WrittenRow>>) -> impl Iterator<Item = Result<WrittenRow>> {
    let is_alone = rows.size_hint().1 == Some(1);
    rows.enumerate().map(move |(index, row)| match row {
        Err(error) if !is_alone => Err(error.within(format!("row {}", index + 1))),
        row => row,
    })
}
