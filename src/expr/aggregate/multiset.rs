//! The multiset strategy for a fold that does not keep its values itself.

use super::Fold;
use super::fold::{merge_counted, save_one};
use crate::expr::Outcome;
use crate::operators::Size;
use crate::operators::state::{Bag, Spill};
use crate::runtime::Diff;
use crate::spill::Account;
use crate::value::{Row, RowReader, RowWriter};

/// Keeps the live inputs beside another fold's state. With `distinct`, that fold sees each of them once.
pub(super) struct Multiset<F> {
    pub(super) fold: F,
    /// How many values a row's inputs are.
    pub(super) width: usize,
    pub(super) distinct: bool,
}

#[derive(Default)]
pub(super) struct Live<S> {
    inputs: Bag<Row>,
    size: Size,
    inner: S,
}

impl<F: Fold> Fold for Multiset<F> {
    type State = Live<F::State>;

    fn add(&self, live: &mut Self::State, inputs: &mut RowReader<'_>, diff: Diff) {
        let mut again = *inputs;
        let rows_before = live.size.rows;
        live.inputs.update(Row::from_bytes(inputs.packed_values(self.width)), diff, (), &mut live.size);
        // The number of different rows changes just when a row's first copy comes or its last goes.
        let diff = if self.distinct { live.size.rows as Diff - rows_before as Diff } else { diff };
        if diff != 0 {
            self.fold.add(&mut live.inner, &mut again, diff);
        }
    }

    fn save(&self, live: &Self::State, writer: &mut RowWriter) {
        live.inputs.for_each(|row, copies| save_one(row, copies, writer));
        writer.null();
    }

    fn merge(&self, live: &mut Self::State, saved: &mut RowReader<'_>) {
        merge_counted(self, live, saved);
    }

    fn result(&self, live: &mut Self::State, writer: &mut RowWriter) -> Outcome<()> {
        self.fold.result(&mut live.inner, writer)
    }

    fn spill(&self, live: &mut Self::State, account: &Account) {
        live.inputs.spill(account, &mut live.size);
        self.fold.spill(&mut live.inner, account);
    }

    fn size(&self, live: &Self::State) -> Size {
        let mut size = live.size;
        size += self.fold.size(&live.inner);
        size
    }
}
