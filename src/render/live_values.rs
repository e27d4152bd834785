//! The first stage of a `MIN` or `MAX` that takes retractions: each worker's greatest live value in each group.
//!
//! The rows have the grouping columns, and then the value.

use differential_dataflow::AsCollection;

use super::aggregator::Payload;
use super::builder::{Builder, Setup};
use super::chunk::{Chunks, pack_with};
use crate::operators::group::{Extreme, Reduce};
use crate::operators::{Collection, Update, by_value};
use crate::value::{DataType, PackedRows, Row, RowWriter, SortOrder, Values, stored_as_int};

#[derive(Clone, Copy)]
pub(super) struct LiveValues {
    /// Which part of the aggregate's calls it feeds.
    pub(super) part: usize,
    pub(super) group_width: usize,
    pub(super) order: SortOrder,
}

impl LiveValues {
    /// Gives the input of a `CallAggregator`.
    pub(super) fn render<'scope>(
        self,
        builder: &mut Builder<'scope, '_>,
        setup: Setup,
        value_type: &DataType,
        rows: Chunks<'scope>,
    ) -> Collection<'scope, (Row, Row)> {
        // A checkpoint holds sort keys.
        if matches!(value_type, stored_as_int!()) && setup.saved.is_none() {
            self.of_integers(builder, setup, rows)
        } else {
            self.of_sort_keys(builder, setup, rows)
        }
    }

    fn of_sort_keys<'scope>(
        self,
        builder: &mut Builder<'scope, '_>,
        setup: Setup,
        rows: Chunks<'scope>,
    ) -> Collection<'scope, (Row, Row)> {
        let Self { part, group_width, order } = self;
        let values = pack_with(rows, move |chunk| {
            let (keys, value) = chunk.batch.columns().split_at(group_width);
            let mut keys = PackedRows::new(keys);
            let mut values = PackedRows::new(value);
            let is_own_sort_key = !order.descending && !value[0].has_nulls();
            chunk.updates(|writer, row| {
                if is_own_sort_key {
                    return (keys.get(row), values.get(row));
                }
                writer.sort_key(&value[0], row, order);
                (keys.get(row), writer.finish())
            })
        });
        let as_inputs = move |mut lasts: Vec<Update<(Row, Row)>>| {
            let mut writer = RowWriter::default();
            for ((_, last), ..) in &mut lasts {
                Payload::Inputs { part }.write(&mut writer);
                writer.sorted_value(last.bytes(), order);
                *last = writer.finish();
            }
            lasts
        };
        builder.run_saved(setup, values, by_value, Reduce::new(Extreme::default()), as_inputs).as_collection()
    }

    /// Integers take half the memory of sort keys. None is left to stand for NULL, so a group's NULLs are a group of
    /// their own, whose key has a NULL added.
    fn of_integers<'scope>(
        self,
        builder: &mut Builder<'scope, '_>,
        setup: Setup,
        rows: Chunks<'scope>,
    ) -> Collection<'scope, (Row, Row)> {
        let Self { part, group_width, order } = self;
        let reversal: i64 = if order.descending { !0 } else { 0 };
        let values = pack_with(rows, move |chunk| {
            let columns = chunk.batch.columns();
            let mut keys = PackedRows::new(&columns[..group_width]);
            let value = &columns[group_width];
            chunk.updates(|writer, row| match value.values() {
                Values::Int(integers) if !value.is_null(row) => (keys.get(row), integers[row] ^ reversal),
                _ => (writer.pack(columns, row), 0),
            })
        });
        let as_inputs = move |lasts: Vec<Update<(Row, i64)>>| {
            let mut writer = RowWriter::default();
            let as_input = |((key, last), step, diff): Update<(Row, i64)>| {
                let group = key.reader().packed_values(group_width);
                Payload::Inputs { part }.write(&mut writer);
                if group == key.bytes() {
                    writer.int(last ^ reversal)
                } else {
                    writer.null()
                }
                ((Row::from_bytes(group), writer.finish()), step, diff)
            };
            lasts.into_iter().map(as_input).collect()
        };
        builder.run(setup, values, by_value, Reduce::new(Extreme::default()), as_inputs).as_collection()
    }
}
