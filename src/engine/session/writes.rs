//! A session's writes and transactions.

use std::sync::Arc;

use super::Session;
use super::definitions::followed_in;
use crate::engine::overlay::Overlay;
use crate::engine::records::RecordMaker;
use crate::engine::transaction::Transaction;
use crate::engine::write::Write;
use crate::engine::writer::{Mark, Writer};
use crate::expr::Expr;
use crate::runtime::Problem;
use crate::sequence::{Written, WrittenRow};
use crate::sql::{Entry, Returning, Savepoint, Statement};
use crate::store::{Rows, evaluate_constant, evaluate_over};
use crate::value::{Batch, Value};
use crate::{Error, ErrorKind, Result};

type Show<'a> = &'a mut dyn FnMut(&Written) -> Result<()>;

impl Session {
    pub(in crate::engine) fn maker(&mut self, entry: &Entry) -> Result<Arc<RecordMaker>> {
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
            let copies =
                |row: &WrittenRow| std::iter::repeat_n(row.values.clone(), row.diff.unsigned_abs().max(1) as usize);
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
                let mut overlay = writer.current_tables(&reads.unwrap_or_default())?.guarded(&self.guard);
                let (written, count) = write.evaluate(overlay.tables(), &mut self.reservation)?;
                overlay.apply(&written);
                (written, count, Some(overlay))
            }
        };
        show(&written)?;
        let commit = writer.write(vec![written], overlay, bookmark)?;
        drop(writer);
        self.note_write(commit);
        Ok(count)
    }

    pub(in crate::engine) fn in_transaction(&self) -> bool {
        self.transaction.is_some()
    }

    pub(in crate::engine) fn begin(&mut self, read_only: bool, repeatable_read: bool) {
        let mut transaction = Transaction::default();
        transaction.read_only = read_only;
        transaction.repeatable_read = repeatable_read;
        transaction.is_unchecked = self.is_script;
        self.transaction = Some(transaction);
    }

    pub(in crate::engine) fn rollback(&mut self) {
        self.transaction = None;
        self.reservation.release();
    }

    /// Gives the number of savepoints that there are afterwards.
    pub(in crate::engine) fn savepoint(&mut self, action: Savepoint, name: &str) -> Result<usize> {
        match &mut self.transaction {
            Some(transaction) => transaction.savepoint(action, name),
            None => Err(Error::new(ErrorKind::Usage, "only a transaction has savepoints").with_hint("BEGIN first")),
        }
    }

    /// Does something that writes. If that fails, the open transaction can only be rolled back.
    /// With none open, the room for its rows is given back.
    pub(in crate::engine) fn aborting<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.check_not_aborted()?;
        let outcome = work(self);
        match &mut self.transaction {
            Some(transaction) => transaction.is_aborted |= outcome.is_err(),
            None => self.reservation.release(),
        }
        outcome
    }

    pub(in crate::engine) fn check_not_aborted(&self) -> Result<()> {
        if self.transaction.as_ref().is_some_and(|transaction| transaction.is_aborted) {
            return Err(Error::new(ErrorKind::Aborted, "a write has failed, so the transaction is aborted")
                .with_hint("ROLLBACK"));
        }
        Ok(())
    }

    /// The problems of the commits that this session has written to since it last asked.
    pub(in crate::engine) fn take_problems(&mut self) -> Vec<Problem> {
        self.unreported.take().map_or_else(Vec::new, |commits| self.shared.progress.problems(commits))
    }

    /// Ends the transaction, whatever comes of it. Gives what the user should know of its definitions.
    pub(in crate::engine) fn commit_transaction(&mut self, bookmark: Option<Mark>) -> Result<Vec<String>> {
        let Some(transaction) = self.transaction.take() else { return Ok(Vec::new()) };
        let _room = self.reservation.take();
        if transaction.is_aborted {
            return Err(Error::new(ErrorKind::Aborted, "a write has failed, so the transaction has been rolled back"));
        }
        if !transaction.has_effects() {
            return Ok(Vec::new());
        }
        let shared = self.shared.clone();
        let followed = transaction.definitions.as_ref().map(|own| followed_in(&own.batch)).unwrap_or_default();
        let outcome = self.commit_with(transaction, &mut *shared.writer()?, bookmark);
        // After a conflict too, so that another try sees what it conflicted with.
        let is_conflict = |error: &Error| matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Unique);
        if !self.is_script && outcome.as_ref().err().is_none_or(is_conflict) {
            shared.commit()?;
        }
        let notices = outcome?;
        self.wait_for_rows(&followed)?;
        Ok(notices)
    }

    fn commit_with(
        &mut self,
        transaction: Transaction,
        writer: &mut Writer,
        bookmark: Option<Mark>,
    ) -> Result<Vec<String>> {
        let settled_commit = writer.is_settled().then(|| self.shared.store.snapshot().commit());
        let mut overlay = None;
        if let Some(tables) = transaction.tables_to_check(settled_commit) {
            let current = overlay.insert(writer.current_tables(&tables)?);
            transaction.validate(current.tables().clone().guarded(&self.guard))?;
        }
        if let Some(own) = &transaction.definitions {
            let batch = self.rebased(own, writer)?;
            return self.commit_definitions(&batch, transaction.into_writes()?, writer);
        }

        let writes = transaction.into_writes()?;
        let has_targets =
            |overlay: &Overlay| writes.iter().all(|own| overlay.tables().catalog().by_id(own.relation.id).is_some());
        let mut overlay = overlay.filter(has_targets);
        if let Some(overlay) = &mut overlay {
            writes.iter().for_each(|written| overlay.apply(written));
        }
        self.note_write(writer.write(writes, overlay, bookmark)?);
        Ok(Vec::new())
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

    pub(super) fn note_write(&mut self, commit: u64) {
        let first = self.unreported.as_ref().map_or(commit, |commits| *commits.start());
        self.unreported = Some(first..=commit);
    }
}

pub(super) fn read_only() -> Error {
    Error::new(ErrorKind::ReadOnly, "a READ ONLY transaction cannot write")
}
