//! Results that go to the caller, as events.

use std::sync::Arc;

use super::destination::Output;
use super::layout::for_spans;
use super::whole::Contents;
use crate::durable::Spool;
use crate::engine::Committed;
use crate::plan::Relation;
use crate::render::unpack_changes;
use crate::replay::event::{Event, Observer};
use crate::runtime::Diff;
use crate::value::{Column, DataType, Field, Row};
use crate::{Result, Rows};

/// Shows one relation under its name.
pub(super) struct Printer {
    pub(super) relation: Arc<Relation>,
    pub(super) observer: Observer,
    pub(super) is_only_result: bool,
}

impl Printer {
    fn show(&self, rows: &Rows, more: bool) -> Result<()> {
        self.observer.tell(Event::Rows { name: Some(&self.relation.name), rows, more, only: self.is_only_result })
    }

    fn show_changes<'a>(&self, changes: impl Iterator<Item = &'a (Row, Diff)> + Clone, more: bool) -> Result<()> {
        let mut fields = self.relation.visible_columns().to_vec();
        let mut batch = unpack_changes(&self.relation, changes.clone()).select(0..fields.len());
        if !self.relation.is_stream() {
            fields.push(Field::new("__diff", DataType::BigInt));
            batch.push_column(Column::big_ints(changes.map(|(_, diff)| *diff).collect()));
        }
        self.show(&Rows::from_batch(fields, &batch), more)
    }
}

/// A table's final rows.
pub(super) struct PrintedTable {
    pub(super) printer: Printer,
    pub(super) contents: Contents,
}

impl Output for PrintedTable {
    fn write(&mut self, commits: &[Committed]) -> Result<()> {
        self.contents.apply(&self.printer.relation, commits)
    }

    fn finish(self: Box<Self>, is_whole: bool) -> Result<()> {
        if !is_whole {
            return Ok(());
        }
        let Self { printer, contents } = *self;
        contents.into_sorted(|rows, more| printer.show(&Rows::new(printer.relation.visible_columns(), rows), more))
    }
}

/// A stream's events, or a table's changes.
pub(super) struct PrintedChanges {
    printer: Printer,
    /// Holds them back, where they would be interleaved with another result.
    spool: Option<Spool>,
    /// Whether the last piece promised more. `None` before the first.
    is_open: Option<bool>,
}

impl PrintedChanges {
    pub(super) fn new(printer: Printer, spool: Option<Spool>) -> Self {
        Self { printer, spool, is_open: None }
    }

    fn close(&mut self, even_if_empty: bool) -> Result<()> {
        if let Some(spool) = &mut self.spool
            && !spool.is_empty()
        {
            spool.read(|changes| self.printer.show_changes(changes.iter(), true))?;
            spool.clear();
            self.is_open = Some(true);
        }
        if self.is_open.unwrap_or(even_if_empty) {
            self.is_open = Some(false);
            self.printer.show_changes([].iter(), false)?;
        }
        Ok(())
    }
}

impl Output for PrintedChanges {
    fn write(&mut self, commits: &[Committed]) -> Result<()> {
        for_spans(&self.printer.relation, commits, |spans| {
            let changes = spans.iter().flat_map(|span| span.changes);
            match &mut self.spool {
                Some(spool) => spool.push(changes),
                None => {
                    self.is_open = Some(true);
                    self.printer.show_changes(changes, true)
                }
            }
        })
    }

    fn pause(&mut self) -> Result<()> {
        self.close(false)
    }

    fn finish(mut self: Box<Self>, is_whole: bool) -> Result<()> {
        self.close(is_whole)
    }
}
