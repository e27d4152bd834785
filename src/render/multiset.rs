//! Records to the changes of a table with no key.

use super::builder::Builder;
use super::chunk::{Chunk, Chunks, pack_with};
use crate::operators::{CountGuard, Update, Write};
use crate::plan::physical::{Operator, TableLayout};
use crate::runtime::{Diff, TRUNCATE};
use crate::value::{Batch, Column, DataType, PackedRows, Row, Value};

pub(super) fn render<'scope>(
    builder: &mut Builder<'scope, '_>,
    operator: &Operator,
    layout: &TableLayout,
    records: Chunks<'scope>,
) -> Chunks<'scope> {
    let visible = layout.key.len();
    let workers = builder.scope.peers();
    let writes = pack_with(records, move |chunk| writes(chunk, visible, workers));

    let reporter = builder.reporter(operator.columns[..visible].into());
    let name = builder.name().to_owned();
    let refuse = move |row: &Row, origin: Option<Box<str>>, step, diff: Diff, copies: Diff| {
        let message = match diff {
            ..0 => format!("the record removes {} of a row, but {name} holds {copies}", diff.unsigned_abs()),
            _ => format!("{name} cannot hold that many copies of a row"),
        };
        reporter.refused(message, origin.as_deref(), &reporter.values_of(row), step);
    };

    // A row is unpacked only as far as it is read.
    let read = layout.kept.iter().rfind(|&&column| column < visible).map_or(0, |last| last + 1);
    let types = operator.types()[..read].to_vec();
    let unpack = move |updates: Vec<Update<Row>>| {
        let mut columns = Batch::unpack(&types, updates.iter().map(|(row, ..)| row)).columns().to_vec();
        columns.resize(visible, Column::unread(updates.len()));
        // Copies of a row are not told apart, so it has no one time.
        columns.push(Column::repeat(&DataType::BigInt, &Value::Null, updates.len()));
        vec![Chunk::of_updates(Batch::new(columns, updates.len()), &updates)]
    };
    let setup = builder.setup("multiset table", operator);
    builder.run_saved(setup, writes, Write::route, CountGuard::new(refuse), unpack)
}

/// Each removal comes with its file and line, from the chunk's last column.
fn writes(chunk: &Chunk, visible: usize, workers: usize) -> Vec<Update<Write<Row, Option<Box<str>>>>> {
    let columns = chunk.batch.columns();
    let mut rows = PackedRows::new(&columns[..visible]);
    let mut writes = Vec::with_capacity(chunk.len());
    for (row, (&step, &diff)) in chunk.steps.iter().zip(chunk.diffs.iter()).enumerate() {
        if diff == TRUNCATE {
            writes.extend(Write::clear(workers).map(|clear| (clear, step, 0)));
            continue;
        }
        let origin = if diff <= 0 { columns[columns.len() - 1].get(row).as_str().map(Box::from) } else { None };
        writes.push((Write::Row((rows.get(row), origin)), step, diff));
    }
    writes
}
