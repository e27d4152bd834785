//! Aggregates of how often each value occurs.

use super::Fold;
use super::fold::{merge_counted, read_present};
use super::sorted::Sorted;
use crate::expr::Outcome;
use crate::expr::eval::{check_size, record_size};
use crate::operators::Size;
use crate::runtime::Diff;
use crate::spill::Account;
use crate::value::{DataType, Row, RowReader, RowWriter, Value};

/// A map from each value of this type to its count.
pub(super) struct Histogram(pub(super) DataType);

impl Fold for Histogram {
    type State = Sorted;

    fn add(&self, counts: &mut Sorted, inputs: &mut RowReader<'_>, diff: Diff) {
        if let Some(value) = read_present(inputs) {
            counts.update(Row::from_bytes(value), diff);
        }
    }

    fn save(&self, counts: &Sorted, writer: &mut RowWriter) {
        counts.save(writer);
    }

    fn merge(&self, counts: &mut Sorted, saved: &mut RowReader<'_>) {
        merge_counted(self, counts, saved);
    }

    fn result(&self, counts: &mut Sorted, writer: &mut RowWriter) -> Outcome<()> {
        let map =
            Value::Map(counts.iter().map(|(value, count)| (value.reader().value(&self.0), count.into())).collect());
        check_size(record_size(&map))?;
        writer.value(&map);
        Ok(())
    }

    fn size(&self, counts: &Sorted) -> Size {
        counts.size()
    }
}

/// The commonest value, and the least of those that are equally common.
pub(super) struct Mode;

#[derive(Default)]
pub(super) struct Frequencies {
    counts: Sorted,
    /// Each value after its negated count, so that the mode comes first.
    by_count: Sorted,
}

fn by_count_entry(count: Diff, value: &[u8]) -> Row {
    let mut writer = RowWriter::default();
    writer.int(-count);
    writer.packed(value);
    writer.finish()
}

impl Fold for Mode {
    type State = Frequencies;

    fn add(&self, state: &mut Frequencies, inputs: &mut RowReader<'_>, diff: Diff) {
        let Some(value) = read_present(inputs) else { return };
        let now = state.counts.update(Row::from_bytes(value), diff);
        let before = now - diff;
        if before > 0 {
            state.by_count.update(by_count_entry(before, value), -1);
        }
        if now > 0 {
            state.by_count.update(by_count_entry(now, value), 1);
        }
    }

    fn save(&self, state: &Frequencies, writer: &mut RowWriter) {
        state.counts.save(writer);
    }

    fn merge(&self, state: &mut Frequencies, saved: &mut RowReader<'_>) {
        merge_counted(self, state, saved);
    }

    fn result(&self, state: &mut Frequencies, writer: &mut RowWriter) -> Outcome<()> {
        match state.by_count.iter().next().map(|(entry, _)| entry.reader()) {
            Some(mut entry) => {
                let _negated_count = entry.int();
                writer.packed(entry.packed());
            }
            None => writer.null(),
        }
        Ok(())
    }

    fn spill(&self, state: &mut Frequencies, account: &Account) {
        state.counts.spill(account);
        state.by_count.spill(account);
    }

    fn size(&self, state: &Frequencies) -> Size {
        Size { rows: state.counts.len(), bytes: state.counts.size().bytes + state.by_count.size().bytes }
    }
}
