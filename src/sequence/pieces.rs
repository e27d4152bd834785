//! Finding where steps begin and end in one input's batches.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::runtime::Records;

/// Neighbouring rows of one part of a batch, or a mark between rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Piece {
    pub(super) role: Role,
    pub(super) part: usize,
    pub(super) rows: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Each row is a step.
    Singles,
    /// The first rows of a step.
    Opens,
    /// More rows of the last step that was opened.
    Continues,
    /// The part's next rejected record.
    Rejected,
    BatchEnd,
}

/// An input's pieces, in order. A batch with no transaction and no rejected record is two, whatever its size.
#[derive(Default)]
pub(super) struct Pieces {
    queue: VecDeque<Piece>,
    /// The part and the `__commit` of the last row, which the next one may share.
    transaction: Option<(usize, i64)>,
    /// How many pieces at the back are in a step that may still grow.
    withheld: usize,
}

impl Pieces {
    /// The first piece, if all of its step is known.
    pub(super) fn front(&mut self) -> Option<&mut Piece> {
        if self.queue.len() > self.withheld { self.queue.front_mut() } else { None }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub(super) fn pop(&mut self) -> Option<Piece> {
        self.queue.pop_front()
    }

    /// The pieces of the step that the first one opens.
    pub(super) fn first_step(&self) -> impl ExactSizeIterator<Item = &Piece> + Clone {
        let rest = self.queue.iter().enumerate().skip(1);
        let rest = rest.take_while(|(_, piece)| !matches!(piece.role, Role::Opens | Role::Singles));
        let last = rest.filter(|(_, piece)| piece.role == Role::Continues).last().map_or(0, |(index, _)| index);
        self.queue.range(..=last)
    }

    /// Ends the last step, because nothing more has come.
    pub(super) fn release(&mut self) {
        self.transaction = None;
        self.withheld = 0;
    }

    /// `is_across` says that the records of different parts can be in one transaction.
    pub(super) fn push_batch(&mut self, parts: &[Arc<Records>], is_across: bool) {
        match parts {
            [records] if records.transactions.is_empty() => self.push_plain(records),
            _ => self.push_interleaved(parts, is_across),
        }
        if self.transaction.is_none() {
            self.release();
        }
        self.push_mark(Role::BatchEnd, 0);
    }

    fn push_plain(&mut self, records: &Records) {
        let mut start = 0;
        for rejected in &records.rejected {
            self.push_singles(rejected.before_row - start);
            self.push_mark(Role::Rejected, 0);
            start = rejected.before_row;
        }
        self.push_singles(records.batch.len() - start);
    }

    fn push_singles(&mut self, rows: usize) {
        if rows > 0 {
            self.release();
            self.queue.push_back(Piece { role: Role::Singles, part: 0, rows });
        }
    }

    /// A line that feeds several sources is still one record, and so one step.
    fn push_interleaved(&mut self, parts: &[Arc<Records>], is_across: bool) {
        let mut cursors = vec![Cursor::default(); parts.len()];
        let mut previous = None;
        loop {
            let heads = parts.iter().zip(&cursors).enumerate();
            let heads = heads.filter_map(|(part, (records, cursor))| Some((cursor.head(records)?, part)));
            let Some(((line, is_rejected), part)) = heads.min() else { return };
            let cursor = &mut cursors[part];
            if is_rejected {
                cursor.rejected += 1;
                self.push_mark(Role::Rejected, part);
                continue;
            }
            let owner = if is_across { 0 } else { part };
            let transaction = parts[part].transactions.get(cursor.row).copied().flatten().map(|id| (owner, id));
            let shares_line = previous.is_some_and(|(last_line, last_part)| last_line == line && last_part != part);
            let shares_transaction = transaction.is_some() && transaction == self.transaction;
            self.push_row(part, shares_line || shares_transaction);
            if !shares_line {
                self.transaction = transaction;
            }
            previous = Some((line, part));
            cursor.row += 1;
        }
    }

    fn push_row(&mut self, part: usize, continues: bool) {
        match self.queue.back_mut() {
            Some(last) if continues && last.part == part && last.rows > 0 => last.rows += 1,
            _ => {
                let role = if continues { Role::Continues } else { Role::Opens };
                self.queue.push_back(Piece { role, part, rows: 1 });
                self.withheld = if continues { self.withheld + 1 } else { 1 };
            }
        }
    }

    fn push_mark(&mut self, role: Role, part: usize) {
        self.queue.push_back(Piece { role, part, rows: 0 });
        if self.withheld > 0 {
            self.withheld += 1;
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Cursor {
    row: usize,
    rejected: usize,
}

impl Cursor {
    /// The next record's line, and whether it was rejected.
    fn head(&self, records: &Records) -> Option<(u64, bool)> {
        match records.rejected.get(self.rejected) {
            Some(rejected) if rejected.before_row <= self.row => Some((rejected.line, true)),
            _ if self.row < records.batch.len() => Some((records.lines.get(self.row).copied().unwrap_or(0), false)),
            _ => None,
        }
    }
}
