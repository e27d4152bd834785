//! What is left of windows that have closed.

use super::Lifetime;
use crate::operators::state::{Deadlines, heap_bytes};
use crate::operators::{Data, Emitter, Moment, Recorder, Size};
use crate::runtime::{Clock, Step};
use crate::spill::{Account, Pressure};

/// The rows of closed windows, each after its window's end, for as long as they may yet be deleted or saved.
pub(super) struct ClosedRows<K, V> {
    rows: Deadlines<(i64, (K, V))>,
    account: Option<Account>,
}

impl<K: Data, V: Data> Default for ClosedRows<K, V> {
    fn default() -> Self {
        Self { rows: Deadlines::new(|(_, row)| heap_bytes(row)), account: None }
    }
}

impl<K: Data, V: Data> ClosedRows<K, V> {
    /// Takes the row of a window that closes at `step`.
    pub(super) fn close(
        &mut self,
        lifetime: &Lifetime,
        end: i64,
        row: (K, V),
        step: Step,
        output: &mut Emitter<(K, V)>,
    ) {
        if lifetime.emit_final {
            output.emit(row.clone(), step, 1);
        }
        if lifetime.keep_closed || lifetime.retention.is_some() {
            self.rows.push((end, row));
            // The windows that close at once may be any number that had spilled.
            if let Some(account) = self.account.as_ref().filter(|account| account.lacks_room_for(self.rows.bytes())) {
                self.rows.write_out(account);
            }
        }
    }

    /// Deletes the rows whose retention runs out before the step `before`.
    pub(super) fn delete<I>(
        &mut self,
        lifetime: &Lifetime,
        clock: &Clock,
        moment: Moment<'_>,
        before: Step,
        recorder: &mut Recorder<I, K>,
        output: &mut Emitter<(K, V)>,
    ) {
        let due = |end: i64| {
            clock.reaches(lifetime.deleted_at(end)).map(|step| moment.of(step)).filter(|step| *step < before)
        };
        while let Some((end, row)) = self.rows.pop_if(|(end, _)| due(*end).is_some())
            && let Some(step) = due(end)
        {
            recorder.forget(|| row.0.clone());
            output.emit(row, step, -1);
        }
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = (K, V)> {
        self.rows.items().map(|(_, row)| row)
    }

    pub(super) fn size(&self) -> Size {
        Size { rows: self.rows.len(), bytes: self.rows.bytes() }
    }

    pub(super) fn spill(&mut self, pressure: Pressure<'_>) {
        self.account = Some(pressure.account.clone());
        self.rows.spill(pressure);
    }
}
