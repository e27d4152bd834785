//! From an event to rows.

use std::sync::atomic::{AtomicI64, Ordering};

use super::encoding;
use super::event::{ColumnSchema, Event, Message};
use crate::format::rows::RowBuilder;
use crate::format::schema::{Reserved, SourceKind};
use crate::runtime::TRUNCATE;
use crate::value::Json;

/// What the PostgreSQL connector sends for a large value that an update left alone, as text and in base64.
const UNAVAILABLE: [&str; 2] = ["\"__debezium_unavailable_value\"", "\"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==\""];

const NEEDS_WHOLE_ROW: &str = "have the database log whole rows (REPLICA IDENTITY FULL in PostgreSQL)";

/// Joins the two rows of an update into one step. Neighbouring updates must only differ, so the order does not matter.
static NEXT_UPDATE: AtomicI64 = AtomicI64::new(0);

/// Adds the rows of one event. `key` and `time` are its topic record's.
pub(in crate::format) fn push_event(
    rows: &mut RowBuilder,
    text: &str,
    key: Option<Json<'_>>,
    line: u64,
    time: Option<i64>,
) {
    let outcome = match Json::parse(text).map(Event::new) {
        Ok(None) => Ok(()),
        Ok(Some(event)) => Change { rows, event: &event, key, text, line, time }.push(),
        Err(flaw) => Err(format!("cannot read the change event: {flaw}")),
    };
    if let Err(message) = outcome {
        rows.reject(line, message, text.to_owned());
    }
}

struct Change<'a> {
    rows: &'a mut RowBuilder,
    event: &'a Event<'a>,
    key: Option<Json<'a>>,
    text: &'a str,
    line: u64,
    time: Option<i64>,
}

impl Change<'_> {
    fn push(mut self) -> Result<(), String> {
        let op = self.event.op.ok_or("the record has no `op`, so it is not one of Debezium's change events")?.text();
        let after = self.event.after.filter(|after| after.is_object());
        match (op.as_ref(), self.rows.schema.kind) {
            ("c" | "r" | "u", _) if after.is_none() => return Err("the change event has no row in `after`".into()),
            ("c" | "r", _) => self.fill(after)?,
            // A message in the database's log, which belongs to no table.
            ("m", _) => return Ok(()),
            ("t", _) => self.rows.set_reserved(Reserved::Diff, TRUNCATE),
            ("u" | "d", SourceKind::Stream) => self.rows.set_reserved(Reserved::Deleted, true),
            ("u" | "d", SourceKind::Multiset) if self.event.before.is_none() => {
                return Err(format!("the change event has no `before`; declare a PRIMARY KEY, or {NEEDS_WHOLE_ROW}"));
            }
            ("d", _) => {
                self.fill(self.event.before)?;
                self.rows.set_reserved(Reserved::Deleted, true);
            }
            ("u", _) => self.update(after)?,
            _ => return Err(format!("the change event has the unknown op {op:?}")),
        }
        self.end_row();
        Ok(())
    }

    /// Leaves the new row in hand, after removing the old one unless the new one replaces it by its key.
    fn update(&mut self, after: Option<Json<'_>>) -> Result<(), String> {
        self.fill(after)?;
        let new_key = self.rows.key();
        // Half an update is worse than none.
        if self.event.before.is_none() || self.rows.has_fault() {
            return Ok(());
        }

        self.rows.abandon_row();
        self.fill(self.event.before)?;
        let moves = self.rows.key().is_some_and(|old_key| Some(old_key) != new_key);
        if self.rows.schema.kind == SourceKind::Multiset || moves {
            let update = NEXT_UPDATE.fetch_add(1, Ordering::Relaxed);
            self.rows.set_reserved(Reserved::Deleted, true);
            self.rows.set_reserved(Reserved::Commit, update);
            self.end_row();
            self.rows.set_reserved(Reserved::Commit, update);
        } else {
            self.rows.abandon_row();
        }
        self.fill(after)
    }

    /// Fills the row in hand from `row`, and what that lacks from the record's key.
    fn fill(&mut self, row: Option<Json<'_>>) -> Result<(), String> {
        if let Some(row) = row {
            self.fill_missing(row, &self.event.columns)?;
        }
        if let Some(key) = self.key.and_then(Message::new) {
            self.fill_missing(key.payload, &key.fields)?;
        }
        Ok(())
    }

    fn fill_missing(&mut self, row: Json<'_>, columns: &[ColumnSchema<'_>]) -> Result<(), String> {
        for (index, (name, value)) in row.members().enumerate() {
            let is_wanted = |&slot: &usize| slot < self.rows.schema.declared().len() && !self.rows.is_set(slot);
            let Some(slot) = self.rows.schema.slot_named(&name).filter(is_wanted) else { continue };
            if UNAVAILABLE.contains(&value.raw()) {
                return Err(format!("column {name}: the change event leaves out its value; {NEEDS_WHOLE_ROW}"));
            }
            // The schema nearly always has the row's order, so the search starts there.
            let column = columns.iter().skip(index).chain(columns).find(|(field, _)| field.text() == name);
            let schema = column.map(|(_, schema)| *schema);
            self.rows.read(
                slot,
                || value.text().into_owned(),
                |to, spelling| encoding::read(value, schema, to, spelling),
            );
        }
        Ok(())
    }

    fn end_row(&mut self) {
        self.rows.end_row(self.line, self.time, || self.text.to_owned());
    }
}
