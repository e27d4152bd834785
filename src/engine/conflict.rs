//! `INSERT … ON CONFLICT`: what becomes of new rows whose keys are taken.

use foldhash::HashSet;

use super::records::RecordMaker;
use crate::plan::{Relation, duplicate_key};
use crate::sequence::WrittenRow;
use crate::sql::OnConflict;
use crate::store::{Snapshot, evaluate_over};
use crate::value::{Row, Value};
use crate::{Error, ErrorKind, Result};

/// The rows to write in place of these, in their order. An update that changes a key has a deletion before it.
pub(super) fn resolve(
    proposed: Vec<WrittenRow>,
    conflict: &OnConflict,
    maker: &RecordMaker,
    parameters: &[Value],
    tables: &Snapshot,
) -> Result<Vec<WrittenRow>> {
    let table = &maker.relation;
    let mut seen = HashSet::default();
    let mut rows = Vec::new();
    let mut pairs = Vec::new();
    for row in proposed {
        let keys = conflict.keys.iter().filter_map(|columns| Some((columns, key_of(table, columns, &row.values)?)));
        let keys: Vec<_> = keys.collect();
        let is_repeated = keys.iter().any(|key| seen.contains(key));
        let held = keys.iter().find_map(|(columns, key)| holder(table, columns, key, tables));
        match (held, &conflict.update) {
            (_, Some(_)) if is_repeated => {
                return Err(Error::new(ErrorKind::Data, "ON CONFLICT DO UPDATE cannot affect a row a second time"));
            }
            (None, _) if !is_repeated => rows.push(Some(row)),
            (Some(held), Some(_)) => {
                pairs.push([held, row.values].concat());
                rows.push(None);
            }
            _ => continue,
        }
        seen.extend(keys);
    }

    let mut updates = updates(pairs, conflict, maker, parameters, tables)?.into_iter();
    Ok(rows
        .into_iter()
        .flat_map(|row| row.map_or_else(|| updates.next().unwrap_or_default(), |row| vec![row]))
        .collect())
}

/// For each pair of a held row and a proposed one, the records that update it, which may be none.
fn updates(
    pairs: Vec<Vec<Value>>,
    conflict: &OnConflict,
    maker: &RecordMaker,
    parameters: &[Value],
    tables: &Snapshot,
) -> Result<Vec<Vec<WrittenRow>>> {
    let Some((values, filter)) = &conflict.update else { return Ok(Vec::new()) };
    let table = &maker.relation;
    let types = [table.visible_types(), table.visible_types()].concat();
    let evaluate = |exprs, rows: &[Vec<Value>]| evaluate_over(exprs, rows, &types, parameters, tables.functions());
    let verdicts = evaluate(std::slice::from_ref(filter), &pairs)?;
    let is_wanted = |pair: usize| verdicts.column(0).get(pair) == Value::Boolean(true);
    let wanted: Vec<usize> = (0..pairs.len()).filter(|&pair| is_wanted(pair)).collect();
    let new_rows = evaluate(values, &wanted.iter().map(|&pair| pairs[pair].clone()).collect::<Vec<_>>())?;

    let mut records = vec![Vec::new(); pairs.len()];
    let mut moved_to = HashSet::default();
    for (at, &pair) in wanted.iter().enumerate() {
        let old = &pairs[pair][..table.visible];
        let new = new_rows.row_values(at);
        let key = table.key.as_deref().unwrap_or_default();
        if table.key.is_none() || key.iter().any(|&column| old[column] != new[column]) {
            if let Some(new_key) = table.key.as_ref().and_then(|key| key_of(table, key, &new))
                && (holder(table, key, &new_key, tables).is_some() || !moved_to.insert(new_key))
            {
                return Err(duplicate_key(&table.name, &table.columns, key, &new));
            }
            records[pair].push(maker.deletion(old.to_vec(), 1)?);
        }
        records[pair].push(maker.insertion(new)?);
    }
    Ok(records)
}

/// `None` if it can conflict with no other. In the table's own key, NULL is a value like any.
fn key_of(table: &Relation, columns: &[usize], row: &[Value]) -> Option<Row> {
    match table.constraints().unique.iter().find(|unique| unique.columns == columns) {
        Some(unique) if table.key.as_deref() != Some(columns) => unique.key_of(row),
        _ => Some(Row::from_values(columns.iter().map(|&column| &row[column]))),
    }
}

fn holder(table: &Relation, columns: &[usize], key: &Row, tables: &Snapshot) -> Option<Vec<Value>> {
    let row = match table.key.as_deref() == Some(columns) {
        true => tables.rows(table.id, key.clone()).next()?.0,
        false => tables.first_in_index(table.id, columns, key.clone())?,
    };
    Some(row.values(&table.visible_types()))
}
