//! The operators that look at one row at a time.

use std::fmt::Write;
use std::sync::Arc;

use super::builder::Builder;
use super::chunk::{Chunk, Transform};
use crate::plan::physical::{Operator, OperatorKind};
use crate::runtime::{Diff, TOMBSTONE};
use crate::value::{Batch, Column, DataType, Field, Value, Values};

/// The most rows that are exploded into one chunk.
const EXPLODED_ROWS: usize = 16_384;

/// What a `Project`, a `Filter`, a `Sift` or an `Explode` does to a chunk.
pub(super) fn transform(builder: &Builder<'_, '_>, operator: &Operator) -> Transform {
    let input = builder.plan.input(operator, 0);
    match &operator.kind {
        OperatorKind::Project { expressions } => {
            let expressions = builder.scalars(input, expressions);
            Box::new(move |chunk| vec![expressions.project(&chunk)])
        }
        OperatorKind::Filter { predicate } => {
            let predicate = builder.scalars(input, [predicate]);
            Box::new(move |chunk| vec![predicate.filter(&chunk)])
        }
        OperatorKind::Sift { predicate } => {
            let predicate = builder.scalars(input, [predicate]);
            Box::new(move |chunk| vec![sifted(&predicate.eval_only(&chunk), chunk)])
        }
        &OperatorKind::Explode { ref calls, index } => {
            let arrays = builder.scalars(input, calls.iter().map(|call| &call.array));
            let added = operator.columns[input.columns.len()..].to_vec();
            Box::new(move |chunk| explode(&chunk, &arrays.eval(&chunk), &added, index))
        }
        _ => unreachable!("any other operator has state, or several inputs"),
    }
}

/// Each record whose row is not `wanted` deletes its key instead.
fn sifted(wanted: &Column, records: Chunk) -> Chunk {
    let is_wanted =
        |row: usize| matches!(wanted.values(), Values::Boolean(truths) if truths[row] & !wanted.is_null(row));
    let sifted = |(row, &diff): (usize, &Diff)| if is_wanted(row) { diff } else { diff.min(TOMBSTONE) };
    Chunk { diffs: Arc::new(records.diffs.iter().enumerate().map(sifted).collect()), ..records }
}

/// A row of the input, and a position in its arrays.
#[derive(Clone, Copy)]
struct Place {
    row: u32,
    item: usize,
}

fn explode(chunk: &Chunk, arrays: &[Column], added: &[Field], index: Option<usize>) -> Vec<Chunk> {
    let mut places = Vec::new();
    for row in 0..chunk.len() as u32 {
        let longest = arrays.iter().map(|array| items(array, row).len()).max().unwrap_or(0);
        places.extend((0..longest).map(|item| Place { row, item }));
    }

    let exploded = |places: &[Place]| {
        let rows: Vec<u32> = places.iter().map(|place| place.row).collect();
        let repeated = chunk.take(&rows);
        let mut columns = repeated.batch.columns().to_vec();
        if let Some(index) = index {
            columns[index] = extended_index(&columns[index], places);
        }
        for (array, field) in arrays.iter().zip(added) {
            // An array that is shorter than the others is padded with NULL.
            let value = |place: &Place| items(array, place.row).get(place.item).cloned().unwrap_or_default();
            columns.push(Column::from_values(&field.data_type, places.iter().map(value)));
        }
        repeated.with(Batch::new(columns, places.len()))
    };
    places.chunks(EXPLODED_ROWS).map(exploded).collect()
}

fn items(array: &Column, row: u32) -> &[Value] {
    if let Values::Boxed(values) = array.values()
        && !array.is_null(row as usize)
        && let Value::Array(items) = &values[row as usize]
    {
        return items;
    }
    &[]
}

/// Digits of fixed width sort as numbers do, however many explosions there have been.
fn extended_index(index: &Column, places: &[Place]) -> Column {
    let extended = places.iter().enumerate().map(|(row, place)| {
        let mut text = index.get(row).as_str().unwrap_or_default().to_owned();
        _ = write!(text, "{:07x}", place.item);
        text
    });
    Column::new(DataType::Varchar, Values::Text(extended.collect()), Vec::new())
}
