//! From a file's row groups to records.

use std::fs::File;
use std::ops::Range;

use arrow_array::RecordBatch;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};

use super::conversion::Conversion;
use super::damaged;
use super::layout::{FileColumn, Layout, fixed_width};
use super::shared_file::SharedFile;
use crate::format::columnar;
use crate::format::schema::SourceSchema;
use crate::runtime::Records;
use crate::value::{Column, DataType, Field, MAX_RECORD_BYTES, Notation, Value, to_json};
use crate::{Error, ErrorKind, Result};

const BATCH_ROWS: usize = 16 << 10;

pub(crate) fn parquet_columns(file: File) -> Result<Vec<Field>> {
    let layout = Layout::read(&SharedFile::new(file).map_err(damaged)?, |_| false)?;
    layout.columns.iter().try_for_each(FileColumn::refuse_opaque)?;
    Ok(layout.fields())
}

/// `None` unless it is a Parquet file that can be read.
pub(crate) fn parquet_rows(file: File) -> Option<u64> {
    let layout = Layout::read(&SharedFile::new(file).ok()?, |_| false).ok()?;
    layout.metadata.metadata().file_metadata().num_rows().try_into().ok()
}

/// Any thread may decode any row group.
pub(crate) struct ParquetReader {
    file: SharedFile,
    layout: Layout,
    schema: SourceSchema,
    /// Each column that is read, with the slot that it fills, in the file's order.
    projection: Vec<(usize, usize)>,
    /// The slots that the file has no column for.
    absent: Vec<usize>,
    /// How many rows come before each row group, and then how many there are.
    starts: Vec<u64>,
}

impl ParquetReader {
    pub(crate) fn open(file: File, schema: &SourceSchema) -> Result<Self> {
        if schema.options.debezium {
            return Err(Error::new(ErrorKind::Unsupported, "ENVELOPE='debezium' reads JSON and Avro, but not Parquet"));
        }
        let file = SharedFile::new(file).map_err(damaged)?;
        let is_declared_text =
            |name: &str| schema.slot_named(name).is_some_and(|slot| schema.slots[slot].data_type == DataType::Varchar);
        let layout = Layout::read(&file, is_declared_text)?;
        let columns = columns_of_slots(&layout, schema)?;
        let mut schema = schema.clone();
        for (slot, column) in
            columns.iter().enumerate().filter_map(|(slot, &column)| Some((slot, &layout.columns[column?])))
        {
            if schema.slots[slot].data_type != column.field.data_type {
                column.refuse_opaque()?;
            }
            // Nobody has chosen to round a wide decimal to the places that inference gave it.
            schema.slots[slot].exact |= schema.takes_all_columns && column.conversion != Conversion::None;
        }
        let absent = (0..columns.len()).filter(|&slot| columns[slot].is_none()).collect();
        let projection = projection(&layout, &schema, &columns);

        let mut rows = 0_u64;
        let mut starts = vec![rows];
        for group in layout.metadata.metadata().row_groups() {
            rows = rows.saturating_add(group.num_rows().max(0) as u64);
            starts.push(rows);
        }
        Ok(Self { file, layout, schema, projection, absent, starts })
    }

    pub(crate) fn check_columns(&self) -> Result<()> {
        self.schema.check_no_new_column(&self.layout.fields())
    }

    pub(crate) fn rows(&self) -> u64 {
        self.starts[self.starts.len() - 1]
    }

    /// The row group that follows the first `used` rows, and how many rows there are by its end.
    pub(crate) fn group_after(&self, used: u64) -> Option<(usize, u64)> {
        let next = self.starts.partition_point(|&start| start <= used);
        self.starts.get(next).map(|&end| (next - 1, end))
    }

    /// Gives the records of a row group that follow the file's first `used`, for as long as `give` returns true.
    pub(crate) fn decode(
        &self,
        group: usize,
        used: u64,
        mut give: impl FnMut(Records, Range<u64>) -> bool,
    ) -> Result<()> {
        let mut batches = self.batches(group)?;
        let mut start = self.starts[group];
        let group_end = self.starts[group + 1];
        while start < group_end {
            let batch = batches.next().ok_or_else(|| damaged("a column is shorter than its row group"))?;
            let batch = batch.map_err(damaged)?;
            let end = group_end.min(start.saturating_add(batch.num_rows() as u64));
            let wanted = start.max(used)..end;
            if !wanted.is_empty() {
                let batch = batch.slice((wanted.start - start) as usize, (wanted.end - wanted.start) as usize);
                if !give(self.records(&batch, wanted.clone())?, wanted) {
                    break;
                }
            }
            start = end;
        }
        Ok(())
    }

    fn batches(&self, group: usize) -> Result<ParquetRecordBatchReader> {
        let descriptor = self.layout.metadata.parquet_schema();
        let leaves = self.projection.iter().flat_map(|&(column, _)| self.layout.columns[column].leaves.clone());
        // The reader makes room for a whole batch of fixed-length values, even if all are NULL.
        let row_bytes: usize = leaves.clone().map(|leaf| fixed_width(descriptor.column(leaf).self_type())).sum();
        let batch_rows = (MAX_RECORD_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS);

        ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.clone(), self.layout.metadata.clone())
            .with_row_groups(vec![group])
            .with_projection(ProjectionMask::leaves(descriptor, leaves))
            .with_batch_size(batch_rows)
            .build()
            .map_err(damaged)
    }

    fn records(&self, batch: &RecordBatch, numbers: Range<u64>) -> Result<Records> {
        let mut found = vec![Column::unread(batch.num_rows()); self.schema.slots.len()];
        for &slot in &self.absent {
            found[slot] = self.schema.absent_column(slot, batch.num_rows());
        }
        for (index, &(column, slot)) in self.projection.iter().enumerate() {
            let FileColumn { stored, conversion, .. } = &self.layout.columns[column];
            let read = columnar::column_for(&self.schema, slot, batch.column(index), stored);
            found[slot] = read.and_then(|column| conversion.apply(column)).map_err(damaged)?;
        }
        let draft = columnar::draft(&self.schema, &found, numbers);
        Ok(draft.finish(&self.schema, |row| self.record_text(&found, row)))
    }

    /// The cells of a row that were read, as JSON.
    fn record_text(&self, found: &[Column], row: usize) -> String {
        let mut fields = Vec::new();
        let mut values = Vec::new();
        for (slot, column) in self.schema.slots.iter().zip(found) {
            if *column.data_type() != DataType::Null {
                fields.push(Field::new(&slot.name, column.data_type().clone()));
                values.push(column.get(row));
            }
        }
        to_json(&Value::Struct(values), &DataType::Struct(fields.into()), Notation::File)
    }
}

/// The file's column for each slot.
fn columns_of_slots(layout: &Layout, schema: &SourceSchema) -> Result<Vec<Option<usize>>> {
    let names = || layout.columns.iter().map(|column| column.field.name.as_str());
    let column_of_slot = columnar::columns_of_slots(schema, names().map(str::to_owned))?;
    match (0..schema.slots.len()).find(|&slot| column_of_slot[slot].is_none() && !schema.is_optional(slot)) {
        Some(slot) => {
            let name = &schema.slots[slot].name;
            Err(Error::new(ErrorKind::Data, format!("the file has no column {name}")).suggest(name, names()))
        }
        None => Ok(column_of_slot),
    }
}

/// Each column that must be read, with its slot, in the file's order.
fn projection(layout: &Layout, schema: &SourceSchema, column_of_slot: &[Option<usize>]) -> Vec<(usize, usize)> {
    let mut projection = Vec::new();
    for (slot, &column) in column_of_slot.iter().enumerate() {
        if let Some(column) = column
            && columnar::must_read(&layout.columns[column].stored, &schema.slots[slot])
        {
            projection.push((column, slot));
        }
    }
    projection.sort_unstable();
    projection
}
