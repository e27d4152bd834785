//! Format 1 counted `TIME` and `TIMESTAMP` in milliseconds. This rewrites its values in microseconds.

use std::sync::Arc;

use crate::render::Feed;
use crate::sequence::Sequenced;
use crate::value::time::MICROS_PER_MILLI;
use crate::value::{Batch, Column, DataType, Row, RowReader, RowWriter, SortOrder, Value};

use crate::durable::rounds::TypesOf;

pub(super) fn has_times(data_type: &DataType) -> bool {
    data_type.contains(DataType::has_clock)
}

fn in_micros(mut value: Value) -> Value {
    value.for_each_scalar(&mut |scalar| {
        if let Value::Time(count) | Value::Timestamp(count) = scalar {
            *count = count.saturating_mul(MICROS_PER_MILLI);
        }
    });
    value
}

pub(super) fn convert_round(round: &mut Sequenced, types_of: TypesOf<'_>) {
    for feed in &mut round.feeds {
        match feed {
            Feed::Records { records, .. } => {
                let batch = &mut Arc::get_mut(records).expect("records that were just read are not shared").batch;
                *batch = Batch::new(batch.columns().iter().map(convert_column).collect(), batch.len());
            }
            Feed::Seed { table, rows, .. } => {
                let types = types_of(*table).unwrap_or_default();
                for (row, _) in rows {
                    *row = convert_row(row, &types);
                }
            }
            Feed::Restore(_) | Feed::Previous { .. } => {}
        }
    }
}

fn convert_column(column: &Column) -> Column {
    if !has_times(column.data_type()) {
        return column.clone();
    }
    Column::from_values(column.data_type(), (0..column.len()).map(|row| in_micros(column.get(row))))
}

/// Converts the values that a row starts with, and keeps any others.
pub(super) fn convert_row(row: &Row, types: &[DataType]) -> Row {
    let mut converter = Converter::new(row.bytes());
    converter.values(types);
    converter.finish()
}

/// Copies a packed row piece by piece.
pub(super) struct Converter<'a> {
    pub(super) reader: RowReader<'a>,
    pub(super) writer: RowWriter,
}

impl<'a> Converter<'a> {
    pub(super) fn new(packed: &'a [u8]) -> Self {
        Self { reader: RowReader::new(packed), writer: RowWriter::default() }
    }

    /// Copies an integer, or the NULL in its place.
    pub(super) fn int(&mut self) -> Option<i64> {
        let packed = self.reader.packed();
        self.writer.packed(packed);
        RowReader::new(packed).int()
    }

    pub(super) fn value(&mut self, data_type: &DataType) {
        if has_times(data_type) {
            self.writer.value(&in_micros(self.reader.value(data_type)));
        } else {
            self.writer.packed(self.reader.packed());
        }
    }

    pub(super) fn values<'t>(&mut self, types: impl IntoIterator<Item = &'t DataType>) {
        for data_type in types {
            self.value(data_type);
        }
    }

    pub(super) fn sort_key(&mut self, data_type: &DataType, order: SortOrder) {
        let mut plain = RowWriter::default();
        plain.sorted_value(self.reader.sort_key(order), order);
        let value = in_micros(plain.finish().reader().value(data_type));
        self.writer.sort_key(&Column::repeat(data_type, &value, 1), 0, order);
    }

    /// Copies the rest as it is.
    pub(super) fn finish(mut self) -> Row {
        self.writer.packed(self.reader.rest());
        self.writer.finish()
    }
}
