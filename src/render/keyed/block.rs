//! A keyed table's records on their way to the workers that hold their keys.

use serde::{Deserialize, Serialize};

use crate::operators::Update;
use crate::plan::physical::TableLayout;
use crate::render::chunk::{Chunk, rows_where};
use crate::render::exchange::Dealer;
use crate::render::records::unchanged_of;
use crate::render::saved::StoredRow;
use crate::runtime::{TOMBSTONE, TRUNCATE, gather, is_removal};
use crate::value::{Batch, DataType, Row, RowReader, Value};

/// Some records for one worker, in order.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::render) struct Block {
    pub(super) route: u64,
    /// Their keys, steps and diffs.
    pub(super) records: Chunk,
    /// The values of those that delete nothing.
    pub(super) values: Batch,
    /// Empty unless the table has versions. A record with none has an empty row.
    pub(super) versions: Vec<Row>,
    /// Empty unless some record has any.
    pub(super) gaps: Vec<Option<Gaps>>,
}

/// The values that a record leaves as they are.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Gaps {
    /// Among those of the row's value.
    pub(super) positions: Vec<usize>,
    /// The file and line of the record.
    pub(super) origin: String,
}

impl Block {
    pub(super) fn concat(blocks: Vec<Self>) -> Self {
        let records = Chunk::concat(&blocks.iter().map(|block| &block.records).collect::<Vec<_>>());
        let values = Batch::concat(&blocks.iter().map(|block| &block.values).collect::<Vec<_>>());
        let has_gaps = blocks.iter().any(|block| !block.gaps.is_empty());
        let mut versions = Vec::new();
        let mut gaps = Vec::new();
        for mut block in blocks {
            versions.append(&mut block.versions);
            if has_gaps {
                block.gaps.resize(block.records.len(), None);
                gaps.append(&mut block.gaps);
            }
        }
        Self { route: 0, records, values, versions, gaps }
    }

    /// One block in which each step's records with negative diffs come before its others, if any has such a diff.
    pub(super) fn with_removals_first(blocks: Vec<Self>) -> Vec<Self> {
        if !blocks.iter().flat_map(|block| block.records.diffs.iter()).any(|&diff| is_removal(diff)) {
            return blocks;
        }

        let Self { records, values, versions, gaps, .. } = Self::concat(blocks);
        // The records that have values keep their order.
        let mut order: Vec<u32> = (0..records.len() as u32).collect();
        order.sort_by_key(|&record| (records.steps[record as usize], !is_removal(records.diffs[record as usize])));
        let records = records.take(&order);
        vec![Self { route: 0, records, values, versions: gather(&versions, &order), gaps: gather(&gaps, &order) }]
    }
}

/// Splits records into a block for each worker.
#[derive(Clone)]
pub(super) struct Splitter {
    pub(super) layout: TableLayout,
    pub(super) version: Option<usize>,
    pub(super) types: Vec<DataType>,
    pub(super) dealer: Dealer,
}

impl Splitter {
    pub(super) fn split(&self, chunk: &Chunk) -> Vec<Update<Block>> {
        let columns =
            |columns: &[usize]| chunk.batch.select(columns.iter().copied()).as_if_packed(&self.types_of(columns));
        let mut versions = Vec::new();
        if let Some(column) = self.version.map(|column| chunk.batch.column(column)) {
            let present = |(row, version)| if column.is_null(row) { Row::EMPTY } else { version };
            versions.extend(column.pack().into_iter().enumerate().map(present));
        }
        let mut gaps = Vec::new();
        if chunk.batch.columns().len() > self.types.len() {
            gaps.extend((0..chunk.len()).map(|record| self.gaps(chunk, record)));
        }
        self.deal(&chunk.with(columns(&self.layout.key)), &columns(&self.layout.value), &versions, &gaps)
    }

    /// From a checkpoint's keys, each with its [`StoredRow`].
    pub(super) fn split_saved(&self, entries: &[Update<(Row, Row)>]) -> Vec<Update<Block>> {
        let has_versions = self.version.is_some();
        let stored: Vec<_> = entries.iter().map(|((_, row), ..)| StoredRow::read(row.bytes(), has_versions)).collect();
        let keys = Batch::unpack(&self.types_of(&self.layout.key), entries.iter().map(|((key, _), ..)| key));
        let steps = entries.iter().map(|(_, step, _)| *step).collect();
        let diffs = stored.iter().map(|row| if row.value.is_some() { 1 } else { TOMBSTONE }).collect();

        let nulls = Row::from_values(self.layout.value.iter().map(|_| &Value::Null));
        let readers = stored.iter().map(|row| RowReader::new(row.value.unwrap_or(nulls.bytes())));
        let values = Batch::read(&self.types_of(&self.layout.value), readers.collect());
        let mut versions = Vec::new();
        if has_versions {
            versions.extend(stored.iter().map(|row| Row::from_bytes(row.version.unwrap_or_default())));
        }
        self.deal(&Chunk::new(keys, steps, diffs), &values, &versions, &[])
    }

    pub(super) fn types_of(&self, columns: &[usize]) -> Vec<DataType> {
        columns.iter().map(|&column| self.types[column].clone()).collect()
    }

    /// Here every record has `values`.
    fn deal(&self, records: &Chunk, values: &Batch, versions: &[Row], gaps: &[Option<Gaps>]) -> Vec<Update<Block>> {
        let block = |(route, own): (u64, Vec<u32>)| {
            let versions = gather(versions, &own);
            let gaps = gather(gaps, &own);
            let records = if own.len() == records.len() { records.clone() } else { records.take(&own) };
            let own = gather(&own, &rows_where(own.len(), |position| records.diffs[position] > 0));
            let values = if own.len() == values.len() { values.clone() } else { values.take(&own) };
            let step = *records.steps.first()?;
            Some((Block { route, records, values, versions, gaps }, step, 1))
        };
        let shares = self.dealer.shares(&records.batch, |record| records.diffs[record] == TRUNCATE);
        shares.into_iter().filter_map(block).collect()
    }

    /// What a record leaves unchanged of the values that the table holds, from the two columns that follow its own.
    fn gaps(&self, chunk: &Chunk, record: usize) -> Option<Gaps> {
        let (unchanged, origin) = unchanged_of(chunk, self.types.len(), record)?;
        let is_unchanged = |&position: &usize| unchanged.contains(&self.layout.value[position]);
        let positions: Vec<usize> = (0..self.layout.value.len()).filter(is_unchanged).collect();
        if positions.is_empty() { None } else { Some(Gaps { positions, origin }) }
    }
}
