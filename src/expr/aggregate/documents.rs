//! Rows gathered into one array or object of JSON.

use foldhash::HashSet;

use super::fold::merge_counted;
use super::sorted::Sorted;
use super::{AggregateCall, Fold};
use crate::expr::Outcome;
use crate::expr::json_layout::Layout;
use crate::operators::Size;
use crate::runtime::Diff;
use crate::value::{DataType, Row, RowReader, RowWriter};

/// A row's inputs are the keys that rank it, and then a value, or a name and a value.
pub(super) struct Gathered {
    keys: usize,
    types: Vec<DataType>,
    distinct: bool,
    layout: Layout,
    result: DataType,
}

impl Gathered {
    pub(super) fn new(call: &AggregateCall, layout: Layout) -> Self {
        let types: Vec<_> = call.arguments.iter().map(|argument| argument.data_type.clone()).collect();
        Self {
            keys: call.inputs().len() - types.len(),
            types,
            distinct: call.distinct,
            layout,
            result: call.data_type.clone(),
        }
    }
}

impl Fold for Gathered {
    type State = Sorted;

    fn add(&self, rows: &mut Sorted, inputs: &mut RowReader<'_>, diff: Diff) {
        rows.update(Row::from_bytes(inputs.packed_values(self.keys + self.types.len())), diff);
    }

    fn save(&self, rows: &Sorted, writer: &mut RowWriter) {
        rows.save(writer);
    }

    fn merge(&self, rows: &mut Sorted, saved: &mut RowReader<'_>) {
        merge_counted(self, rows, saved);
    }

    fn result(&self, rows: &mut Sorted, writer: &mut RowWriter) -> Outcome<()> {
        if rows.len() == 0 {
            writer.null();
            return Ok(());
        }
        let mut seen = HashSet::default();
        let shown = rows.iter().flat_map(|(row, copies)| {
            let mut reader = row.reader();
            reader.packed_values(self.keys);
            let values = reader.packed_values(self.types.len());
            let copies = if self.distinct { Diff::from(seen.insert(values)) } else { copies };
            (0..copies).map(move |_| values)
        });
        let parts = shown.flat_map(|values| RowReader::new(values).values(&self.types).into_iter().zip(&self.types));
        writer.value(&self.layout.build(self.types.len() > 1, parts, &self.result)?);
        Ok(())
    }

    fn size(&self, rows: &Sorted) -> Size {
        rows.size()
    }
}
