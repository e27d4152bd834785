//! The stream's changes as the records of sources, gathered into transactions.

use foldhash::HashMap;

use super::Lsn;
use super::delivery::{Delivery, Interruption, Progress, Transactions};
use super::messages::{Change, Relation, Tuple};
use super::position::position_marks;
use super::table::Table;
use crate::Error;
use crate::format::postgres::{Cell, TableRows};
use crate::runtime::{Records, TOMBSTONE};
use crate::value::postgres::Oid;

pub(super) struct Changes<'a> {
    tables: &'a [Table],
    /// For each of those, whether a snapshot will stand for its changes.
    is_skipped: Vec<bool>,
    /// For each table that holds rows, the sources that it feeds.
    layouts: HashMap<Oid, Vec<Layout>>,
    rows: Vec<TableRows>,
    /// Those of the whole transactions among the rows.
    ends: Vec<Lsn>,
    position: Lsn,
    delivered: Lsn,
    /// Whether the open transaction is being delivered in pieces.
    is_in_pieces: bool,
    /// Whether all transactions are pieces of one step, which another ends.
    are_merged: bool,
    pub(super) ready: Vec<Delivery>,
}

/// Where a source's columns are in a table's tuples.
struct Layout {
    source: usize,
    columns: Vec<usize>,
    /// For each of the source's columns, whether old tuples have it.
    in_old: Vec<bool>,
}

impl<'a> Changes<'a> {
    pub(super) fn new(tables: &'a [Table], is_skipped: Vec<bool>, position: Lsn, are_merged: bool) -> Self {
        Self {
            tables,
            is_skipped,
            layouts: HashMap::default(),
            rows: tables.iter().map(|table| TableRows::new(&table.source.schema)).collect(),
            ends: Vec::new(),
            position,
            delivered: position,
            is_in_pieces: are_merged,
            are_merged,
            ready: Vec::new(),
        }
    }

    /// All that was committed before this has been gathered.
    pub(super) fn position(&self) -> Lsn {
        self.position
    }

    /// Between two transactions.
    pub(super) fn pass(&mut self, position: Lsn) {
        self.position = self.position.max(position);
    }

    pub(super) fn define(&mut self, relation: &Relation) -> Progress<()> {
        let layouts = self.sources_of(&[relation.oid]).into_iter().map(|source| {
            Layout::new(source, &self.tables[source], relation)
                .ok_or(Interruption::Stale(source, "its columns or its replica identity were changed"))
        });
        self.layouts.insert(relation.oid, layouts.collect::<Progress<_>>()?);
        Ok(())
    }

    pub(super) fn add(&mut self, change: &Change<'_>) -> Progress<()> {
        let line = self.ends.len() as u64;
        let mut is_full = false;
        for layout in self.layouts.get(&change.table).into_iter().flatten() {
            let rows = &mut self.rows[layout.source];
            layout.add(change, &self.tables[layout.source], rows, line)?;
            is_full |= rows.is_full();
        }
        if is_full { self.spill_over() } else { Ok(()) }
    }

    pub(super) fn truncate(&mut self, truncated: &[Oid]) -> Progress<()> {
        for source in self.sources_of(truncated) {
            if !self.tables[source].description.leaves.iter().all(|leaf| truncated.contains(&leaf.oid)) {
                return Err(Interruption::Stale(source, "one of its partitions was truncated"));
            }
            self.rows[source].push_truncation(self.ends.len() as u64);
        }
        Ok(())
    }

    pub(super) fn commit(&mut self, end: Lsn) -> Progress<()> {
        self.position = end;
        if self.are_merged {
            return Ok(());
        }
        if self.is_in_pieces {
            self.deliver_pieces()?;
            self.ready.push(Delivery::EndOfStep(position_marks(end)));
            self.delivered = end;
            self.is_in_pieces = false;
            return Ok(());
        }
        self.ends.push(end);
        if self.rows.iter().any(TableRows::is_half_full) { self.deliver() } else { Ok(()) }
    }

    /// Makes all that it has ready, between two transactions.
    pub(super) fn deliver(&mut self) -> Progress<()> {
        if self.are_merged {
            return self.deliver_pieces();
        }
        if self.position > self.delivered {
            let parts = self.take_rows()?;
            self.deliver_whole(parts);
        }
        Ok(())
    }

    /// For an open transaction that has grown too large to wait for its end.
    fn spill_over(&mut self) -> Progress<()> {
        if self.is_in_pieces {
            return self.deliver_pieces();
        }
        let open = self.ends.len() as u64;
        let split = |records: &Records| records.split_at(records.lines.partition_point(|&line| line < open), 0);
        let (whole, begun): (Vec<Records>, Vec<Records>) = self.take_rows()?.iter().map(split).unzip();
        self.deliver_whole(whole);
        self.ready.extend(pieces(begun));
        self.is_in_pieces = true;
        Ok(())
    }

    fn deliver_whole(&mut self, parts: Vec<Records>) {
        let ends = std::mem::take(&mut self.ends);
        self.ready.push(Delivery::Transactions(Transactions { parts, ends, position: self.position }));
        self.delivered = self.position;
    }

    fn deliver_pieces(&mut self) -> Progress<()> {
        let parts = self.take_rows()?;
        self.ready.extend(pieces(parts));
        Ok(())
    }

    fn take_rows(&mut self) -> Progress<Vec<Records>> {
        let take = |(rows, table): (&mut TableRows, &Table)| rows.take().map_err(|error| failed(table, error));
        self.rows.iter_mut().zip(self.tables).map(take).collect()
    }

    /// The places of the sources that some of these tables feed.
    fn sources_of(&self, leaves: &[Oid]) -> Vec<usize> {
        let is_fed = |table: &Table| table.description.leaves.iter().any(|leaf| leaves.contains(&leaf.oid));
        (0..self.tables.len()).filter(|&source| !self.is_skipped[source] && is_fed(&self.tables[source])).collect()
    }
}

impl Layout {
    /// `None` if the changes that follow are not of the table as it was described.
    fn new(source: usize, table: &Table, relation: &Relation) -> Option<Self> {
        let mut columns = Vec::new();
        for own in table.columns() {
            let place = relation.columns.iter().position(|sent| sent.name == own.name && sent.type_oid == own.type_oid);
            columns.push(place?);
        }
        let in_old: Vec<bool> = columns.iter().map(|&place| relation.columns[place].identifies).collect();
        let finds_old_rows = match &table.source.relation.key {
            Some(key) => key.iter().all(|&column| in_old[column]),
            None => !in_old.contains(&false),
        };
        finds_old_rows.then_some(Self { source, columns, in_old })
    }

    fn add(
        &self,
        Change { old, new, .. }: &Change<'_>,
        table: &Table,
        rows: &mut TableRows,
        line: u64,
    ) -> Progress<()> {
        let columns = 0..self.columns.len();
        let old_cell = |column: usize| match old {
            Some(old) if self.in_old[column] => self.cell(old, column),
            _ => Cell::Unchanged,
        };
        let new_cell = |column: usize| match new.as_ref().map(|new| self.cell(new, column)) {
            Some(Cell::Unchanged) => old_cell(column),
            Some(cell) => cell,
            None => Cell::Null,
        };

        let key = table.source.relation.key.as_deref();
        let keeps_key = new.is_some() && key.is_some_and(|key| key.iter().all(|&at| old_cell(at) == new_cell(at)));
        if old.is_some() && !keeps_key {
            // The values would have to come from the row of the old key, which may be with another worker.
            if columns.clone().any(|column| new_cell(column) == Cell::Unchanged && rows.reads(column)) {
                return Err(Interruption::Stale(
                    self.source,
                    "a key was changed, and a large value was not sent with it",
                ));
            }
            let identifying = |column| match key {
                Some(key) if !key.contains(&column) => Cell::Null,
                _ => old_cell(column),
            };
            rows.push(columns.clone().map(identifying), TOMBSTONE, line).map_err(|error| failed(table, error))?;
        }
        if new.is_some() {
            rows.push(columns.map(new_cell), 1, line).map_err(|error| failed(table, error))?;
        }
        Ok(())
    }

    fn cell<'a>(&self, tuple: &Tuple<'a>, column: usize) -> Cell<'a> {
        tuple.get(self.columns[column]).copied().unwrap_or(Cell::Null)
    }
}

fn pieces(parts: Vec<Records>) -> impl Iterator<Item = Delivery> {
    let filled = parts.into_iter().enumerate().filter(|(_, records)| !records.batch.is_empty());
    filled.map(|(source, records)| Delivery::Piece(source, records))
}

fn failed(table: &Table, error: Error) -> Interruption {
    Interruption::Failed(vec![(table.source.relation.id, error)])
}
