//! A stand-in for an aggregate that this process lacks.

use super::Fold;
use crate::expr::Outcome;
use crate::runtime::Diff;
use crate::value::{RowReader, RowWriter};

/// Another process of the cluster has added this function, and this one has not. It always fails.
pub(super) struct Missing {
    pub(super) name: String,
    pub(super) width: usize,
}

impl Fold for Missing {
    type State = ();

    fn add(&self, (): &mut (), inputs: &mut RowReader<'_>, _: Diff) {
        inputs.packed_values(self.width);
    }

    fn save(&self, (): &(), _: &mut RowWriter) {}

    fn merge(&self, (): &mut (), _: &mut RowReader<'_>) {}

    fn result(&self, (): &mut (), _: &mut RowWriter) -> Outcome<()> {
        Err(format!("this process has no function {}", self.name.to_uppercase()))
    }
}
