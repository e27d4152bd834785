//! What is left of windows that have closed.

use std::collections::BTreeMap;

use super::Lifetime;
use crate::operators::state::heap_bytes;
use crate::operators::{Emitter, Moment, Size};
use crate::runtime::{Clock, Step};

/// The rows of closed windows, by window end, for as long as they may yet be deleted or saved.
pub(super) struct ClosedRows<D> {
    rows: BTreeMap<i64, Vec<D>>,
    pub(super) size: Size,
}

impl<D> Default for ClosedRows<D> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), size: Size::default() }
    }
}

impl<D: Clone + 'static> ClosedRows<D> {
    /// Takes the row of a window that closes at `step`.
    pub(super) fn close(&mut self, lifetime: &Lifetime, end: i64, row: D, step: Step, output: &mut Emitter<D>) {
        if lifetime.emit_final {
            output.emit(row.clone(), step, 1);
        }
        if lifetime.keep_closed || lifetime.retention.is_some() {
            self.size += Self::size_of(&row);
            self.rows.entry(end).or_default().push(row);
        }
    }

    /// Deletes the rows whose retention runs out before the step `before`.
    pub(super) fn delete(
        &mut self,
        lifetime: &Lifetime,
        clock: &Clock,
        moment: Moment<'_>,
        before: Step,
        output: &mut Emitter<D>,
    ) {
        while let Some(oldest) = self.rows.first_entry()
            && let Some(step) = clock.reaches(lifetime.deleted_at(*oldest.key())).map(|step| moment.of(step))
            && step < before
        {
            for row in oldest.remove() {
                self.size -= Self::size_of(&row);
                output.emit(row, step, -1);
            }
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &D> {
        self.rows.values().flatten()
    }

    fn size_of(row: &D) -> Size {
        Size { rows: 1, bytes: size_of::<D>() + heap_bytes(row) }
    }
}
