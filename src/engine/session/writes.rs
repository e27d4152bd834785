//! A session's writes.

use std::borrow::Cow;
use std::sync::Arc;

use super::Session;
use crate::engine::records::RecordMaker;
use crate::engine::write::Write;
use crate::engine::writer::Mark;
use crate::expr::Expr;
use crate::sequence::{Written, WrittenRow};
use crate::spill::Reservation;
use crate::sql::{Entry, Returning, Statement};
use crate::store::{Rows, evaluate_constant, evaluate_over};
use crate::value::{Batch, Value};
use crate::{Error, ErrorKind, Result};

type Show<'a> = &'a mut dyn FnMut(&Written) -> Result<()>;

impl Session {
    /// Carries out what `make` gives for the source with this name.
    pub(in crate::engine) fn write_to(
        &mut self,
        name: &str,
        make: impl FnOnce(&Entry, &Arc<RecordMaker>, &mut Reservation) -> Result<Write>,
    ) -> Result<u64> {
        self.aborting(|session| {
            let entry = session.writable(name)?;
            let maker = session.maker(&entry)?;
            let write = make(&entry, &maker, &mut session.reservation)?;
            session.write(write, None)
        })
    }

    fn writable(&self, name: &str) -> Result<Arc<Entry>> {
        let entry = self.catalog().find(name)?.clone();
        if !entry.is_source() || entry.read_only {
            let what = if entry.read_only { "a read-only source" } else { "a view" };
            return Err(Error::new(ErrorKind::Invalid, format!("{name} is {what}, and cannot be written to")));
        }
        Ok(entry)
    }

    pub(super) fn maker(&mut self, entry: &Entry) -> Result<Arc<RecordMaker>> {
        let id = entry.relation.id;
        let catalog = self.catalog();
        if !self.makers.get(&id).is_some_and(|maker| maker.is_current(entry, &catalog)) {
            self.makers.retain(|&id, _| catalog.by_id(id).is_some());
            self.makers.insert(id, Arc::new(RecordMaker::new(entry, &catalog)?));
        }
        Ok(self.makers[&id].clone())
    }

    /// A statement that has a target, ready to be carried out.
    pub(super) fn write_of(&mut self, statement: Statement, parameters: Vec<Value>) -> Result<Write> {
        let Some(target) = statement.target() else { unreachable!("only a write is given") };
        let maker = self.maker(target)?;
        Ok(match statement {
            Statement::Insert { rows, .. } => self.constant_rows(&maker, &rows, &parameters)?,
            Statement::InsertQuery { query, .. } => Write::Query { maker, query: Box::new(query), parameters },
            Statement::Update { rows, .. } => Write::Update { maker, rows, parameters },
            Statement::Delete { rows, .. } => Write::Delete { maker, rows, parameters },
            Statement::Upsert { insert, conflict } => Write::Upsert {
                maker,
                insert: self.write_of(*insert, parameters.clone())?.into(),
                conflict,
                parameters,
            },
            _ => unreachable!("RETURNING has been taken off"),
        })
    }

    /// Adds a write to the open transaction, or else makes it a step. Gives the number of rows that it affects.
    pub(in crate::engine) fn write(&mut self, write: Write, bookmark: Option<Mark>) -> Result<u64> {
        self.write_and_show(write, bookmark, &mut |_| Ok(()))
    }

    /// The same, but gives the values of `RETURNING` for those rows.
    pub(super) fn write_returning(
        &mut self,
        write: Write,
        returning: Returning,
        parameters: &[Value],
        bookmark: Option<Mark>,
    ) -> Result<Rows> {
        let functions = self.catalog().functions().clone();
        let deletes = matches!(write, Write::Delete { .. });
        let mut values = Batch::default();
        self.write_and_show(write, bookmark, &mut |Written { relation, rows }| {
            let affected = rows.iter().filter(|row| deletes || row.diff > 0);
            let copies = |row: Cow<'_, WrittenRow>| {
                std::iter::repeat_n(row.values.clone(), row.diff.unsigned_abs().max(1) as usize)
            };
            let rows: Vec<_> = affected.flat_map(copies).collect();
            values = evaluate_over(&returning.values, &rows, &relation.visible_types(), parameters, &functions)?;
            Ok(())
        })?;
        Ok(Rows::from_batch(returning.columns, &values))
    }

    /// `show` gets the rows before they are committed, and its error undoes them.
    fn write_and_show(&mut self, write: Write, bookmark: Option<Mark>, show: Show<'_>) -> Result<u64> {
        if self.in_transaction() {
            return self.write_in_transaction(write, show);
        }
        let reads = write.reads();
        if reads.is_some() {
            self.read_files()?;
        }
        // Nothing can come between a statement and its step, so it never has to be run again.
        let mut writer = self.shared.writer()?;
        let (written, count, overlay) = match write {
            Write::Rows(written) => {
                let count = written.rows.len() as u64;
                (written, count, None)
            }
            _ => {
                let overlay = writer.current_tables(&reads.unwrap_or_default())?.guarded(&self.guard);
                let (written, count) = write.evaluate(overlay.tables(), &mut self.reservation)?;
                let overlay = overlay.with(std::slice::from_ref(&written));
                (written, count, overlay)
            }
        };
        show(&written)?;
        let commit = writer.write(vec![written], overlay, bookmark)?;
        drop(writer);
        self.note_write(commit);
        Ok(count)
    }

    /// From its first write on, a transaction sees one commit.
    pub(super) fn begin_writing(&mut self) -> Result<()> {
        let Some(transaction) = &self.transaction else { return Ok(()) };
        if transaction.read_only {
            return Err(read_only());
        }
        // A script's inputs are read just before its first statement that reads.
        if !transaction.is_pinned() && !self.is_script {
            self.pin()?;
        }
        Ok(())
    }

    fn write_in_transaction(&mut self, write: Write, show: Show<'_>) -> Result<u64> {
        self.begin_writing()?;
        let tables = write.reads().map(|reads| self.tables(&reads)).transpose()?;
        let Some(transaction) = &mut self.transaction else { return Ok(0) };
        let count = match (write, tables) {
            (Write::Rows(written), _) => {
                let count = written.rows.len() as u64;
                transaction.add_rows(written);
                count
            }
            (write, Some(tables)) => transaction.write(write, &tables, &mut self.reservation)?,
            (_, None) => unreachable!("any other write reads"),
        };
        transaction.check_last_write()?;
        transaction.last_write().map_or(Ok(()), show)?;
        Ok(count)
    }

    fn constant_rows(&mut self, maker: &RecordMaker, rows: &[Vec<Expr>], parameters: &[Value]) -> Result<Write> {
        let snapshot = self.shared.store.snapshot();
        let functions = snapshot.catalog().functions();
        let functions = functions.at(Some(functions.now()));
        let insertion = |row: &Vec<Expr>| {
            let values = row.iter().map(|expr| evaluate_constant(expr, parameters, &functions));
            maker.timed_insertion(values.collect::<Result<_>>()?)
        };
        maker.gathered(rows.iter().map(insertion), &mut self.reservation).map(Write::Rows)
    }

    pub(in crate::engine) fn note_write(&mut self, commit: u64) {
        let first = self.unreported.as_ref().map_or(commit, |commits| *commits.start());
        self.unreported = Some(first..=commit);
    }
}

pub(super) fn read_only() -> Error {
    Error::new(ErrorKind::ReadOnly, "a READ ONLY transaction cannot write")
}
