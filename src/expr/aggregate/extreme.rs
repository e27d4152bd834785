//! `MIN` and `MAX`.

use std::cmp::Ordering;

use super::Fold;
use super::fold::{add_packed, for_each_present, merge_counted, read_present};
use crate::expr::Outcome;
use crate::operators::Size;
use crate::operators::state::Extremes;
use crate::runtime::Diff;
use crate::spill::Account;
use crate::value::{Column, Row, RowReader, RowWriter, SortOrder, Value, Values, compare_doubles};

/// The append-only strategy: the one value that beat all others, by comparing as `wins` to them.
pub(super) struct Best {
    pub(super) wins: Ordering,
}

impl Best {
    /// Finds each group's best number first, so that only those are packed.
    fn add_numbers<T: Copy + Into<Value>>(
        &self,
        states: &mut [Option<Row>],
        (groups, diffs): (&[u32], &[Diff]),
        numbers: (&[T], &[bool]),
        compare: impl Fn(T, T) -> Ordering,
    ) {
        let mut bests: Vec<Option<T>> = vec![None; states.len()];
        for_each_present(&mut bests, groups, numbers, diffs, |best, number, _| {
            if best.is_none_or(|best| compare(number, best) == self.wins) {
                *best = Some(number);
            }
        });
        let mut writer = RowWriter::default();
        for (state, best) in states.iter_mut().zip(bests) {
            writer.value(&best.into());
            self.add(state, &mut writer.finish().reader(), 1);
        }
    }
}

impl Fold for Best {
    type State = Option<Row>;

    fn add(&self, best: &mut Option<Row>, inputs: &mut RowReader<'_>, _: Diff) {
        let Some(value) = read_present(inputs) else { return };
        if best.as_ref().is_none_or(|best| value.cmp(best.bytes()) == self.wins) {
            *best = Some(Row::from_bytes(value));
        }
    }

    fn add_columns(&self, states: &mut [Option<Row>], groups: &[u32], inputs: &[Column], diffs: &[Diff]) {
        let nulls = inputs[0].nulls();
        match inputs[0].values() {
            Values::Int(numbers) => self.add_numbers(states, (groups, diffs), (numbers, nulls), |a, b| a.cmp(&b)),
            Values::Double(numbers) => self.add_numbers(states, (groups, diffs), (numbers, nulls), compare_doubles),
            _ => add_packed(self, states, groups, inputs, diffs),
        }
    }

    fn save(&self, best: &Option<Row>, writer: &mut RowWriter) {
        match best {
            Some(best) => writer.packed(best.bytes()),
            None => writer.null(),
        }
    }

    fn merge(&self, best: &mut Option<Row>, saved: &mut RowReader<'_>) {
        self.add(best, saved, 1);
    }

    fn result(&self, best: &mut Option<Row>, writer: &mut RowWriter) -> Outcome<()> {
        self.save(best, writer);
        Ok(())
    }

    fn size(&self, best: &Option<Row>) -> Size {
        Size { rows: 0, bytes: best.as_ref().map_or(0, Row::heap_bytes) }
    }
}

/// The multiset strategy: all live values, as sort keys.
pub(super) struct LiveBest {
    /// It puts the result last. Writing a sort key in this order again gives back its value.
    pub(super) order: SortOrder,
}

impl Fold for LiveBest {
    type State = Extremes<Row>;

    fn add(&self, live: &mut Extremes<Row>, inputs: &mut RowReader<'_>, diff: Diff) {
        let Some(value) = read_present(inputs) else { return };
        let mut writer = RowWriter::default();
        writer.sorted_value(value, self.order);
        live.update(writer.finish(), diff);
    }

    fn save(&self, live: &Extremes<Row>, writer: &mut RowWriter) {
        for (key, diff) in live.updates() {
            writer.int(diff);
            writer.sorted_value(key.bytes(), self.order);
        }
        writer.null();
    }

    fn merge(&self, live: &mut Extremes<Row>, saved: &mut RowReader<'_>) {
        merge_counted(self, live, saved);
    }

    fn result(&self, live: &mut Extremes<Row>, writer: &mut RowWriter) -> Outcome<()> {
        match live.greatest() {
            Some(key) => writer.sorted_value(key.bytes(), self.order),
            None => writer.null(),
        }
        Ok(())
    }

    fn spill(&self, live: &mut Extremes<Row>, account: &Account) {
        live.spill(account);
    }

    fn size(&self, live: &Extremes<Row>) -> Size {
        Size { rows: live.len(), bytes: live.bytes() }
    }
}
