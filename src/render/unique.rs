//! `UNIQUE`: a table's records pass through one worker, which keeps back any step that would make a duplicate.
//!
//! A step is judged by its outcome, so rows may swap their values within one.

use std::collections::BTreeSet;
use std::mem::take;

use super::builder::Builder;
use super::chunk::{Chunk, Chunks, as_chunks, emit, pack_with};
use super::exchange::{Dealer, Parcel};
use super::records::unchanged_of;
use super::saved::layout_of;
use super::scalars::Reporter;
use crate::operators::state::{Plain, Spill, SpillMap};
use crate::operators::{Division, Emitter, Machine, Moment, Size, Update, Updates, map_containers};
use crate::plan::physical::{Operator, OperatorKind, TableLayout};
use crate::plan::{Unique, duplicate_key};
use crate::runtime::{Diff, TRUNCATE};
use crate::spill::{Account, Pressure};
use crate::value::{Batch, DataType, Field, Row, RowWriter, Value};

/// The machine's inputs.
const RECORDS: usize = 0;
const RESTORED: usize = 1;

pub(super) fn render<'scope>(
    builder: &mut Builder<'scope, '_>,
    operator: &Operator,
    constraints: &[Unique],
    records: Chunks<'scope>,
) -> Chunks<'scope> {
    let table = builder.plan.output();
    let (layout, _) = layout_of(table).expect("it stands before a table");
    let dealer = Dealer::new(builder.scope, RECORDS);
    let mut parcels = pack_with(records, move |chunk| dealer.to_first(chunk));
    // It saves nothing, since it can start again from the table's rows.
    if let Some(entries) = builder.restored(&builder.setup("unique", table)) {
        let dealer = Dealer::new(builder.scope, RESTORED);
        let types = operator.types();
        let layout = layout.clone();
        let rows = map_containers(entries, "Restore", move |entries| vec![saved_rows(&entries, &layout, &types)]);
        parcels = parcels.concat(pack_with(rows, move |chunk| dealer.to_first(chunk)));
    }

    let guard = UniqueGuard {
        table: builder.name().to_owned(),
        fields: operator.columns.to_vec(),
        types: operator.types(),
        layout: layout.clone(),
        has_key: matches!(table.kind, OperatorKind::Upsert { .. }),
        constraints: constraints.to_vec(),
        reporter: builder.reporter(operator.columns.clone()),
        held: SpillMap::default(),
        holders: SpillMap::default(),
        row_bytes: Size::default(),
        arrived: Vec::new(),
    };
    builder.run(builder.setup("unique", operator), parcels, Parcel::route, guard, as_chunks)
}

/// The entries of a table with no versions, as records.
fn saved_rows(entries: &[Update<(Row, Row)>], layout: &TableLayout, types: &[DataType]) -> Chunk {
    let types_of = |columns: &[usize]| columns.iter().map(|&column| types[column].clone()).collect::<Vec<_>>();
    let keys = Batch::unpack(&types_of(&layout.key), entries.iter().map(|((key, _), ..)| key));
    let values = Batch::unpack(&types_of(&layout.value), entries.iter().map(|((_, value), ..)| value));
    Chunk::of_updates(layout.whole_rows(&keys, &values, types.len()), entries)
}

/// One of the table's rows, packed with NULL in the columns that no constraint is about, and its copies.
type Held = (Row, Diff);

impl Spill for Held {
    fn size(&self) -> Size {
        Size { rows: 0, bytes: self.0.heap_bytes() }
    }

    fn is_large(&self) -> bool {
        false
    }

    fn spill(&mut self, _: &Account, _: &mut Size) {}
}

/// A record, as its chunk and its number there.
type Record<'a> = (&'a Chunk, usize);

struct UniqueGuard {
    table: String,
    fields: Vec<Field>,
    types: Vec<DataType>,
    layout: TableLayout,
    has_key: bool,
    constraints: Vec<Unique>,
    reporter: Reporter,
    /// By the table's key, or with none by the whole row.
    held: SpillMap<Row, Held>,
    /// How many rows have each key of a constraint, which follows the number of that.
    holders: SpillMap<Row, Diff>,
    /// What the rows of `held` own.
    row_bytes: Size,
    arrived: Vec<Parcel>,
}

impl UniqueGuard {
    /// Takes in the records of one step, or else reports a duplicate and stays as it was.
    fn admit(&mut self, step: &mut [Record<'_>]) -> bool {
        // In the order that the table takes them.
        step.sort_by_key(|&(chunk, row)| chunk.diffs[row] >= 0 || chunk.diffs[row] == TRUNCATE);
        let mut undo = Vec::new();
        for &record in &*step {
            self.write(record, &mut undo);
        }

        let Some((number, values)) = undo.iter().find_map(|(identity, _)| self.broken_by(identity)) else {
            return true;
        };
        let unique = &self.constraints[number];
        let error = duplicate_key(&self.table, &self.fields, &unique.columns, &values);
        let is_duplicate = |row: &Vec<Value>| unique.key_of(row) == unique.key_of(&values);
        let record = step.iter().map(|&(chunk, row)| chunk.batch.row_values(row)).rfind(is_duplicate);
        let (chunk, row) = step[0];
        self.reporter.refused(error.message().to_owned(), None, record.as_ref().unwrap_or(&values), chunk.steps[row]);
        for (identity, old) in undo.into_iter().rev() {
            self.replace(identity, old);
        }
        false
    }

    /// Does what the table will do with a record, and notes what that replaces.
    fn write(&mut self, (chunk, row): Record<'_>, undo: &mut Vec<(Row, Option<Held>)>) {
        let diff = chunk.diffs[row];
        if diff == TRUNCATE {
            self.holders = SpillMap::default();
            self.held.take_all(&mut self.row_bytes, |identity, held, bytes| {
                *bytes -= held.size();
                undo.push((identity, Some(held)));
            });
            return;
        }

        let identity = self.identity_of((chunk, row));
        let old = self.held.seek(&identity, &mut self.row_bytes).map(|entry| &self.held[entry]);
        let mut values = self.constrained_values((chunk, row));
        let unchanged = unchanged_of(chunk, self.types.len(), row).map_or_else(Vec::new, |(columns, _)| columns);
        match old {
            Some((old, _)) if !unchanged.is_empty() => {
                let old = old.values(&self.types);
                unchanged.iter().for_each(|&column| values[column] = old[column].clone());
            }
            // The table refuses a record that has gaps and no row to fill them from.
            None if unchanged.iter().any(|column| self.layout.value.contains(column)) => return,
            _ => {}
        }

        let copies = match self.has_key {
            true => Some(Diff::from(diff > 0)),
            false => diff.checked_add(old.map_or(0, |(_, copies)| *copies)),
        };
        // It also refuses one that removes more copies than there are.
        let Some(copies @ 0..) = copies else { return };
        let new = (copies > 0).then(|| (Row::from_values(&values), copies));
        undo.push((identity.clone(), self.replace(identity, new)));
    }

    fn identity_of(&self, (chunk, row): Record<'_>) -> Row {
        Row::from_values(&self.layout.key.iter().map(|&column| chunk.batch.column(column).get(row)).collect::<Vec<_>>())
    }

    fn constrained_values(&self, (chunk, row): Record<'_>) -> Vec<Value> {
        let mut values = vec![Value::Null; self.types.len()];
        for &column in self.constraints.iter().flat_map(|unique| &unique.columns) {
            values[column] = chunk.batch.column(column).get(row);
        }
        values
    }

    /// A row's keys in `holders`, each with the number of its constraint.
    fn keys_of(&self, values: &[Value]) -> Vec<(usize, Row)> {
        let mut writer = RowWriter::default();
        let key = |(number, unique): (usize, &Unique)| {
            let key = unique.key_of(values)?;
            writer.int(number as i64);
            writer.packed(key.bytes());
            Some((number, writer.finish()))
        };
        self.constraints.iter().enumerate().filter_map(key).collect()
    }

    /// Reads at once all that some records will need of what has spilled.
    fn thaw(&mut self, records: &[Record<'_>]) {
        let identities: Vec<Row> = records.iter().map(|&record| self.identity_of(record)).collect();
        let hashes = self.held.thaw(identities.iter(), &mut self.row_bytes);
        let old = identities.iter().zip(hashes).filter_map(|(identity, hash)| self.held.find(hash, identity));
        let old = old.map(|entry| self.held[entry].0.values(&self.types));
        let new = records.iter().map(|&record| self.constrained_values(record));
        let keys: Vec<_> = old.chain(new).flat_map(|values| self.keys_of(&values)).collect();
        self.holders.thaw(keys.iter().map(|(_, key)| key), &mut Plain);
    }

    fn replace(&mut self, identity: Row, new: Option<Held>) -> Option<Held> {
        let old = self.held.seek(&identity, &mut self.row_bytes).map(|entry| self.held.remove(entry).1);
        if let Some(old @ (row, copies)) = &old {
            self.count(row, -copies.min(&2));
            self.row_bytes -= old.size();
        }
        if let Some(new) = new {
            // Two copies are too many already, and more could overflow.
            self.count(&new.0, new.1.min(2));
            self.row_bytes += new.size();
            let hash = self.held.hash(&identity);
            self.held.insert(hash, identity, new);
        }
        old
    }

    fn count(&mut self, row: &Row, diff: Diff) {
        for (_, key) in self.keys_of(&row.values(&self.types)) {
            let hash = self.holders.hash(&key);
            match self.holders.seek(&key, &mut Plain) {
                Some(entry) if self.holders[entry] == -diff => _ = self.holders.remove(entry),
                Some(entry) => self.holders[entry] += diff,
                None => _ = self.holders.insert(hash, key, diff),
            }
        }
    }

    /// The number of the first constraint that a row breaks, with that row.
    fn broken_by(&mut self, identity: &Row) -> Option<(usize, Vec<Value>)> {
        let entry = self.held.seek(identity, &mut self.row_bytes)?;
        let values = self.held[entry].0.values(&self.types);
        let keys = self.keys_of(&values);
        let is_shared =
            |(_, key): &(usize, Row)| self.holders.seek(key, &mut Plain).is_some_and(|entry| self.holders[entry] > 1);
        keys.into_iter().find(is_shared).map(|(number, _)| (number, values))
    }
}

impl Machine for UniqueGuard {
    type Input = Parcel;
    type Output = Chunk;

    const DIVISION: Division = Division::ByStep;

    fn apply(&mut self, _: Moment<'_>, parcels: &mut Updates<Parcel>, _: &mut Emitter<Chunk>) {
        self.arrived.extend(parcels.map(|(parcel, ..)| parcel));
    }

    fn end_round(&mut self, _: Moment<'_>, output: &mut Emitter<Chunk>) {
        let arrived = take(&mut self.arrived);
        let chunks_of =
            |input: usize| arrived.iter().filter(move |parcel| parcel.input == input).map(|parcel| &parcel.chunk);
        let records_of = |input| chunks_of(input).flat_map(|chunk| (0..chunk.len()).map(move |row| (chunk, row)));
        if self.held.has_spilled() {
            self.thaw(&records_of(RESTORED).chain(records_of(RECORDS)).collect::<Vec<_>>());
        }
        for record in records_of(RESTORED) {
            self.write(record, &mut Vec::new());
        }

        let step_of = |&(chunk, row): &Record<'_>| chunk.steps[row];
        let mut records: Vec<Record<'_>> = records_of(RECORDS).collect();
        records.sort_by_key(step_of);
        let mut refused = BTreeSet::new();
        for step in records.chunk_by_mut(|a, b| step_of(a) == step_of(b)) {
            if !self.admit(step) {
                refused.insert(step_of(&step[0]));
            }
        }
        for chunk in chunks_of(RECORDS) {
            emit(chunk.filter(|row| !refused.contains(&chunk.steps[row])), output);
        }
    }

    fn size(&self) -> Size {
        let bytes = self.held.size().bytes + self.holders.size().bytes + self.row_bytes.bytes;
        Size { rows: self.held.total_len(), bytes }
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        self.held.spill(pressure, &mut self.row_bytes);
        self.holders.spill(pressure, &mut Plain);
    }

    fn rows_in(parcel: &Parcel) -> usize {
        parcel.chunk.len()
    }

    fn rows_out(chunk: &Chunk) -> usize {
        chunk.len()
    }
}
