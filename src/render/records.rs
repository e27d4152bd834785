//! Decoded records as the first chunks of a dataflow.

use std::ops::Range;

use super::chunk::Chunk;
use super::protocol::{Installation, Numbering};
use crate::plan::physical::OperatorKind;
use crate::runtime::{Diff, NO_TIME, Records};
use crate::value::{Column, DataType, Value, Values};

/// What one relation's records get besides their own columns.
pub(super) struct RecordLayout {
    /// For `ROWTIME`, and then for a stream's `$record` and `$index`, whether anything reads it.
    hidden: Vec<bool>,
    /// Whether one more column says where each removal came from, so that a table with no key can name a bad one.
    locates_removals: bool,
}

impl RecordLayout {
    pub(super) fn of(Installation { visible, plan, .. }: &Installation) -> Self {
        let is_read = |column: usize| match &plan.operators[0].kind {
            OperatorKind::Records { kept } => kept.contains(&column),
            // A view that is a stream can be written to as well.
            _ => true,
        };
        let output = plan.output();
        Self {
            hidden: (*visible..output.columns.len()).map(is_read).collect(),
            locates_removals: matches!(output.kind, OperatorKind::CountCopies { .. }),
        }
    }

    pub(super) fn chunk(&self, records: &Records, rows: Range<usize>, numbering: Numbering, origin: &str) -> Chunk {
        let len = rows.len();
        let (steps, numbers) = match numbering {
            Numbering::Consecutive { first } => ((first..first + len as u64).collect(), None),
            Numbering::Listed { steps, records } => (steps, Some(records)),
        };
        let numbers = numbers.as_ref().unwrap_or(&steps);
        let diffs = records.diffs.get(rows.clone()).map_or_else(|| vec![1; len], <[Diff]>::to_vec);

        let mut batch = records.batch.slice(rows.clone());
        for (position, &is_read) in self.hidden.iter().enumerate() {
            batch.push_column(match position {
                _ if !is_read => Column::unread(len),
                0 => event_times(records.times.get(rows.clone()), len),
                1 => Column::big_ints(numbers.iter().map(|number| *number as i64).collect()),
                _ => Column::repeat(&DataType::Varchar, &"".into(), len),
            });
        }
        if self.locates_removals {
            batch.push_column(origins(records, rows, origin, |row| diffs[row] <= 0));
        } else if let Some(unchanged) = records.unchanged.get(rows.clone()) {
            // A keyed table's records get two more columns: where each partial one came from, and what it leaves out.
            let list =
                |columns: &Vec<u32>| Value::Array(columns.iter().map(|&column| Value::Int(column.into())).collect());
            batch.push_column(origins(records, rows, origin, |row| !unchanged[row].is_empty()));
            batch.push_column(Column::from_values(&DataType::array(DataType::BigInt), unchanged.iter().map(list)));
        }
        Chunk::new(batch, steps, diffs)
    }
}

/// The columns that a record leaves unchanged, with its file and line, from those after the table's `width`.
pub(super) fn unchanged_of(chunk: &Chunk, width: usize, record: usize) -> Option<(Vec<usize>, String)> {
    let [origins, unchanged] = &chunk.batch.columns()[width..] else { return None };
    let Value::Array(unchanged) = unchanged.get(record) else { return None };
    let columns = unchanged.iter().filter_map(Value::as_i64).map(|column| column as usize).collect();
    Some((columns, origins.get(record).to_string()))
}

fn event_times(times: Option<&[i64]>, len: usize) -> Column {
    let times = times.map_or_else(|| vec![NO_TIME; len], <[i64]>::to_vec);
    let nulls = times.iter().map(|time| *time == NO_TIME).collect();
    Column::new(DataType::BigInt, Values::Int(times), nulls)
}

/// The file and line of each of `rows` that is wanted, counted from the first of them.
fn origins(records: &Records, rows: Range<usize>, origin: &str, is_wanted: impl Fn(usize) -> bool) -> Column {
    let place = |(index, row): (usize, usize)| match records.lines.get(row) {
        _ if !is_wanted(index) => String::new(),
        Some(line) => format!("{origin}:{line}"),
        None => origin.to_owned(),
    };
    Column::new(DataType::Varchar, Values::Text(rows.enumerate().map(place).collect()), Vec::new())
}
