//! Records to the changes of a keyed table.
//!
//! Records are exchanged and kept as columns, and a new row passes on as it came.

mod block;
pub(super) mod history;
mod rows;
pub(super) mod table;
mod versions;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use differential_dataflow::AsCollection;

use self::block::Splitter;
use self::rows::KeyedRows;
use self::table::{GapReporter, KeyedTable, SharedTable};
use super::builder::Builder;
use super::chunk::{Chunks, as_chunks, pack_with};
use super::exchange::Dealer;
use crate::operators::{Ended, map_containers};
use crate::plan::physical::{Operator, TableLayout};
use crate::value::Field;

pub(super) fn render<'scope>(
    builder: &mut Builder<'scope, '_>,
    operator: &Operator,
    layout: &TableLayout,
    version: Option<usize>,
    records: Chunks<'scope>,
) -> Chunks<'scope> {
    let dealer = Dealer::new(builder.scope, 0);
    let splitter = Splitter { layout: layout.clone(), version, types: operator.types(), dealer };
    let setup = builder.setup("upsert", operator);
    let [key_types, value_types] = [&layout.key, &layout.value].map(|columns| splitter.types_of(columns));
    let table = KeyedTable {
        rows: KeyedRows::new(&key_types, &value_types, version.is_some(), &setup.context.account),
        layout: layout.clone(),
        width: operator.columns.len(),
        report_gaps: gap_reporter(builder, operator, layout),
        is_done: if operator.saved.is_some() { Ended::default() } else { builder.end_of(operator, 0) },
        blocks: Vec::new(),
        cleared: None,
        changes: Vec::new(),
        causes: Vec::new(),
    };
    let table = SharedTable(Rc::new(RefCell::new(table)));
    builder.share(table.clone());

    let of_records = splitter.clone();
    let mut blocks = pack_with(records, move |chunk| of_records.split(chunk));
    if let Some(entries) = builder.restored(&setup) {
        let restored = map_containers(entries, "Restore", move |entries| splitter.split_saved(&entries));
        blocks = blocks.concat(restored.as_collection());
    }
    builder.run_saving(setup, blocks, |block| block.route, table, as_chunks)
}

fn gap_reporter(builder: &Builder<'_, '_>, operator: &Operator, layout: &TableLayout) -> GapReporter {
    let fields_of = |columns: &[usize]| -> Arc<[Field]> {
        columns.iter().map(|&column| operator.columns[column].clone()).collect()
    };
    let reporter = builder.reporter(fields_of(&layout.key));
    let fields = fields_of(&layout.value);
    let table = builder.name().to_owned();
    Box::new(move |key, gaps, step| {
        let message = format!(
            "column {}: the record leaves it unchanged, but {table} has no row with that key; \
             have the database log whole rows (REPLICA IDENTITY FULL in PostgreSQL)",
            fields[gaps.positions[0]].name
        );
        reporter.refused(message, Some(&gaps.origin), &key.row_values(0), step);
    })
}
