//! Aggregates that take values in an order: the first, the top few, or all of them.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::fold::{merge_counted, read_present, save_counted};
use super::sorted::{Entries, Sorted};
use super::{Accumulators, AggregateCall, Fold, Strategy};
use crate::expr::Outcome;
use crate::expr::eval::check_size;
use crate::operators::Size;
use crate::runtime::Diff;
use crate::spill::Account;
use crate::value::{DataType, Row, RowReader, RowWriter, Value};

/// What to make of the values that are taken.
#[derive(Clone, PartialEq)]
pub(super) enum Output {
    /// The one value, or NULL.
    Value,
    Array,
    /// An array in the opposite order to that of taking.
    ReversedArray,
    /// An array, but NULL in place of an empty one.
    ArrayOrNull,
    /// Text with a separator, or NULL for no values.
    Joined(String),
}

/// Which values a call takes. A row's inputs are the keys that rank it, and then its value.
#[derive(Clone)]
pub(super) struct Selection {
    pub(super) keys: usize,
    pub(super) value_type: DataType,
    pub(super) output: Output,
    pub(super) limit: usize,
    pub(super) descending: bool,
    pub(super) distinct: bool,
    /// How many of the last inputs must not be NULL for the row to count.
    pub(super) required: usize,
}

impl Selection {
    /// Every value that is not NULL, in ascending order, or only the first if the output is one value.
    pub(super) fn new(call: &AggregateCall, output: Output) -> Self {
        let keys = call.inputs().len() - 1;
        let value_type = call.arguments[0].data_type.clone();
        let limit = if output == Output::Value { 1 } else { usize::MAX };
        Self { keys, value_type, output, limit, descending: false, distinct: call.distinct, required: 1 }
    }

    pub(super) fn accumulators(self, strategy: Strategy) -> Box<dyn Accumulators> {
        match strategy {
            Strategy::AppendOnly if self.output == Output::Value => Winner(self).accumulators(),
            Strategy::AppendOnly if self.distinct && self.keys > 0 => FirstSeen(self).accumulators(),
            _ => Ranking { selection: self, trims: strategy == Strategy::AppendOnly }.accumulators(),
        }
    }

    /// One row's inputs, if the row counts.
    #[inline]
    fn read<'a>(&self, inputs: &mut RowReader<'a>) -> Option<&'a [u8]> {
        let mut last = *inputs;
        let all = inputs.packed_values(self.keys + 1);
        last.packed_values(self.keys + 1 - self.required);
        for _ in 0..self.required {
            read_present(&mut last)?;
        }
        Some(all)
    }

    fn value<'a>(&self, entry: &'a Row) -> RowReader<'a> {
        let mut reader = entry.reader();
        reader.packed_values(self.keys);
        reader
    }

    /// The values that the result shows, from the entries in ascending order.
    fn take(&self, entries: Entries<'_>) -> Outcome<Vec<Value>> {
        let entries: Entries = if self.descending { Box::new(entries.rev()) } else { entries };
        let separator_bytes = if let Output::Joined(separator) = &self.output { separator.len() } else { 0 };
        let mut seen = HashSet::default();
        let mut values = Vec::new();
        let mut bytes = 0;
        for (entry, copies) in entries {
            let packed = self.value(entry).packed();
            let copies = if self.distinct { Diff::from(seen.insert(packed)) } else { copies };
            for _ in 0..copies {
                bytes += packed.len() + separator_bytes;
                check_size(bytes)?;
                values.push(self.value(entry).value(&self.value_type));
                if values.len() == self.limit {
                    return Ok(values);
                }
            }
        }
        Ok(values)
    }

    /// Writes the result, from the entries in ascending order.
    fn write(&self, entries: Entries<'_>, writer: &mut RowWriter) -> Outcome<()> {
        let mut values = self.take(entries)?;
        writer.value(&match &self.output {
            Output::Value => values.pop().into(),
            Output::ArrayOrNull | Output::Joined(_) if values.is_empty() => Value::Null,
            Output::Array | Output::ArrayOrNull => Value::Array(values),
            Output::ReversedArray => Value::Array(values.into_iter().rev().collect()),
            Output::Joined(separator) => {
                values.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(separator).into()
            }
        });
        Ok(())
    }
}

/// The entries in order: all of them, or, if it `trims`, only those that the result shows.
struct Ranking {
    selection: Selection,
    trims: bool,
}

impl Ranking {
    fn trim(&self, entries: &mut Sorted) {
        let Selection { limit, descending, distinct, .. } = self.selection;
        loop {
            let held = if distinct { entries.len() } else { entries.copies() as usize };
            if held <= limit {
                return;
            }
            let worst = if descending { entries.iter().next() } else { entries.iter().next_back() };
            let Some((entry, copies)) = worst else { return };
            let removed = if distinct { copies } else { copies.min((held - limit) as Diff) };
            entries.update(entry.clone(), -removed);
        }
    }
}

impl Fold for Ranking {
    type State = Sorted;

    fn add(&self, entries: &mut Sorted, inputs: &mut RowReader<'_>, diff: Diff) {
        if let Some(entry) = self.selection.read(inputs) {
            entries.update(Row::from_bytes(entry), diff);
            if self.trims {
                self.trim(entries);
            }
        }
    }

    fn save(&self, entries: &Sorted, writer: &mut RowWriter) {
        entries.save(writer);
    }

    fn merge(&self, entries: &mut Sorted, saved: &mut RowReader<'_>) {
        merge_counted(self, entries, saved);
    }

    fn result(&self, entries: &mut Sorted, writer: &mut RowWriter) -> Outcome<()> {
        self.selection.write(entries.iter(), writer)
    }

    fn spill(&self, entries: &mut Sorted, account: &Account) {
        entries.spill(account);
    }

    fn size(&self, entries: &Sorted) -> Size {
        entries.size()
    }
}

/// The append-only strategy for one value: the entry that beat all others.
struct Winner(Selection);

impl Fold for Winner {
    type State = Option<Row>;

    #[inline]
    fn add(&self, winner: &mut Option<Row>, inputs: &mut RowReader<'_>, _: Diff) {
        let Some(entry) = self.0.read(inputs) else { return };
        let beats = |best: &Row| if self.0.descending { entry > best.bytes() } else { entry <= best.bytes() };
        if winner.as_ref().is_none_or(beats) {
            *winner = Some(Row::from_bytes(entry));
        }
    }

    fn save(&self, winner: &Option<Row>, writer: &mut RowWriter) {
        save_counted(winner.iter().map(|entry| (entry, 1)), writer);
    }

    fn merge(&self, winner: &mut Option<Row>, saved: &mut RowReader<'_>) {
        merge_counted(self, winner, saved);
    }

    fn result(&self, winner: &mut Option<Row>, writer: &mut RowWriter) -> Outcome<()> {
        match winner {
            Some(entry) => writer.packed(self.0.value(entry).packed()),
            None => writer.null(),
        }
        Ok(())
    }

    fn size(&self, winner: &Option<Row>) -> Size {
        Size { rows: 0, bytes: winner.as_ref().map_or(0, Row::heap_bytes) }
    }
}

/// The append-only strategy for a set in ascending order: each value's first entry.
struct FirstSeen(Selection);

#[derive(Default)]
struct Firsts {
    by_value: BTreeMap<Row, Row>,
    row_bytes: usize,
}

impl Fold for FirstSeen {
    type State = Firsts;

    fn add(&self, firsts: &mut Firsts, inputs: &mut RowReader<'_>, _: Diff) {
        let Some(entry) = self.0.read(inputs).map(Row::from_bytes) else { return };
        let value = Row::from_bytes(self.0.value(&entry).packed());
        match firsts.by_value.get_mut(&value) {
            Some(first) if *first <= entry => {}
            Some(first) => {
                firsts.row_bytes = firsts.row_bytes + entry.heap_bytes() - first.heap_bytes();
                *first = entry;
            }
            None => {
                firsts.row_bytes += value.heap_bytes() + entry.heap_bytes();
                firsts.by_value.insert(value, entry);
            }
        }
    }

    fn save(&self, firsts: &Firsts, writer: &mut RowWriter) {
        save_counted(firsts.by_value.values().map(|entry| (entry, 1)), writer);
    }

    fn merge(&self, firsts: &mut Firsts, saved: &mut RowReader<'_>) {
        merge_counted(self, firsts, saved);
    }

    fn result(&self, firsts: &mut Firsts, writer: &mut RowWriter) -> Outcome<()> {
        let mut entries: Vec<_> = firsts.by_value.values().map(|entry| (entry, 1)).collect();
        entries.sort_unstable();
        self.0.write(Box::new(entries.into_iter()), writer)
    }

    fn size(&self, firsts: &Firsts) -> Size {
        const SLOTS_PER_NODE: usize = 11;
        const USUAL_ENTRIES_PER_NODE: usize = 7;
        let rows = firsts.by_value.len();
        let slots = rows.div_ceil(USUAL_ENTRIES_PER_NODE) * SLOTS_PER_NODE;
        Size { rows, bytes: slots * size_of::<(Row, Row)>() + firsts.row_bytes }
    }
}
