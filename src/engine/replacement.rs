//! The difference between a table and a new snapshot of it.

use std::sync::Arc;

use foldhash::HashMap;

use super::records::RecordMaker;
use crate::Result;
use crate::plan::Relation;
use crate::runtime::{Diff, Records};
use crate::sequence::{Written, WrittenRecords, WrittenRows};
use crate::spill::Reservation;
use crate::store::Snapshot;
use crate::value::Row;

/// The records that make the table equal to the `snapshot`, and how many rows they add, change or remove.
pub(super) fn difference(
    maker: &RecordMaker,
    snapshot: &[Arc<Records>],
    tables: &Snapshot,
    reservation: &mut Reservation,
) -> Result<(Written, u64)> {
    let table = &maker.relation;
    reservation.grow(snapshot.iter().map(|part| WrittenRows::cost_of(part)).sum())?;
    let rows: Vec<Row> = snapshot.iter().flat_map(|part| part.batch.pack()).collect();
    let last_of_key = last_of_each_key(table, snapshot);
    let mut is_wanted = vec![table.key.is_none(); rows.len()];
    for &last in last_of_key.values() {
        is_wanted[last] = true;
    }

    // What is left here after the table has been read is what it lacks.
    let mut lacking: HashMap<&Row, Diff> = HashMap::with_capacity_and_hasher(rows.len(), Default::default());
    for (row, _) in rows.iter().zip(&is_wanted).filter(|(_, is_wanted)| **is_wanted) {
        *lacking.entry(row).or_default() += 1;
    }

    let types = table.visible_types();
    let mut removals = WrittenRecords::new(table);
    let mut count = 0;
    for (row, mut copies) in tables.rows(table.id, Row::EMPTY) {
        if let Some(wanted) = lacking.get_mut(&row) {
            let kept = copies.min(*wanted);
            *wanted -= kept;
            copies -= kept;
        }
        if copies == 0 {
            continue;
        }
        let values = row.values(&types);
        let key = table.key.as_ref().map(|key| Row::from_values(key.iter().map(|&column| &values[column])));
        if key.is_none_or(|key| !last_of_key.contains_key(&key)) {
            let removal = maker.deletion(values, copies)?;
            reservation.grow(removal.cost())?;
            removals.push(removal, removals.len() as u64 + 1);
            count += copies.unsigned_abs();
        }
    }

    let mut take_if_lacking = |number: usize| match lacking.get_mut(&rows[number]) {
        Some(wanted) if is_wanted[number] && *wanted > 0 => {
            *wanted -= 1;
            true
        }
        _ => false,
    };
    let mut parts = vec![Arc::new(removals.finish())];
    let mut first = 0;
    for part in snapshot {
        let added: Vec<u32> =
            (0..part.batch.len() as u32).filter(|&row| take_if_lacking(first + row as usize)).collect();
        count += added.len() as u64;
        first += part.batch.len();
        parts.push(Arc::new(part.take(&added)));
    }
    Ok((Written { relation: table.clone(), rows: WrittenRows::Columns(parts) }, count))
}

/// The number of the row that stands for each key: as ever, the later of two wins. Empty for a table with no key.
fn last_of_each_key(table: &Relation, snapshot: &[Arc<Records>]) -> HashMap<Row, usize> {
    let Some(key) = &table.key else { return HashMap::default() };
    snapshot.iter().flat_map(|part| part.batch.select(key.iter().copied()).pack()).zip(0..).collect()
}
