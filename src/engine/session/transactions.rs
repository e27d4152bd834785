//! How a session's transactions begin and end.

use super::Session;
use super::definitions::followed_in;
use crate::engine::overlay::Overlay;
use crate::engine::transaction::Transaction;
use crate::engine::writer::{Mark, Writer};
use crate::runtime::Problem;
use crate::sql::Savepoint;
use crate::{Error, ErrorKind, Result};

impl Session {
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

    /// Begins the transaction of a closure.
    pub(in crate::engine) fn begin_scoped(&mut self) -> Result<()> {
        if self.in_transaction() {
            let error = Error::new(ErrorKind::Usage, "the session has a transaction open already");
            return Err(error.with_hint("a SAVEPOINT lets a part of one be undone"));
        }
        self.transaction.insert(Transaction::default()).is_scoped = true;
        Ok(())
    }

    pub(in crate::engine) fn check_may_end_transaction(&self) -> Result<()> {
        if self.transaction.as_ref().is_some_and(|transaction| transaction.is_scoped) {
            let error = Error::new(ErrorKind::Usage, "this transaction ends when its closure returns");
            return Err(error.with_hint("return Ok to commit it, or Err to discard it"));
        }
        Ok(())
    }

    /// Commits any transaction, and waits until all of this session's writes are visible. Gives the commit's number.
    pub(in crate::engine) fn commit(&mut self) -> Result<u64> {
        let has_effects = self.transaction.as_ref().is_some_and(Transaction::has_effects);
        let notices = self.commit_transaction(None)?;
        self.warnings.add(notices);
        match &self.unreported {
            // Its commit has been waited for, and another would be for other sessions' writes alone.
            Some(commits) if has_effects => Ok(*commits.end()),
            _ => self.shared.commit(),
        }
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
        let overlay = overlay.filter(has_targets).and_then(|overlay| overlay.with(&writes));
        self.note_write(writer.write(writes, overlay, bookmark)?);
        Ok(Vec::new())
    }
}
