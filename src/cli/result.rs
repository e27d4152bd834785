//! One result on a terminal, which may come in pieces.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};

use super::grid::Grid;
use super::terminal;
use crate::{Field, Result, Rows, Value};

const ROWS_PER_PIECE: usize = 1000;

#[derive(Clone, Copy)]
pub(super) struct Style {
    /// With more rows than this, only the ends are shown. With `None`, every row is shown as it comes.
    pub(super) max_rows: Option<usize>,
    /// Whether each column of a row has a line.
    pub(super) is_expanded: bool,
}

pub(super) struct ShownResult {
    grid: Grid,
    style: Style,
    /// The rows that wait for the end.
    first: Vec<Vec<Value>>,
    last: VecDeque<Vec<Value>>,
    len: u64,
}

impl ShownResult {
    pub(super) fn new(columns: &[Field], style: Style) -> Self {
        Self { grid: Grid::new(columns), style, first: Vec::new(), last: VecDeque::new(), len: 0 }
    }

    /// It stops early if the user interrupts.
    pub(super) fn add(&mut self, rows: &Rows, interrupted: &AtomicBool) -> Result<()> {
        let Some(max_rows) = self.style.max_rows else { return self.print_all(rows, interrupted) };
        let for_first = (max_rows.div_ceil(2) - self.first.len()).min(rows.len());
        self.first.extend(rows.iter().take(for_first));
        self.last.extend(rows.iter_from(rows.len().saturating_sub(max_rows / 2).max(for_first)));
        self.last.drain(..self.last.len().saturating_sub(max_rows / 2));
        self.len += rows.len() as u64;
        Ok(())
    }

    /// Shows what has waited. If rows were left out, it gives a remark that says so.
    pub(super) fn finish(mut self) -> Result<Option<String>> {
        if self.style.max_rows.is_none() {
            return Ok(None);
        }
        let mut first = std::mem::take(&mut self.first);
        let last = Vec::from(std::mem::take(&mut self.last));
        let shown = first.len() + last.len();
        if shown as u64 == self.len {
            first.extend(last);
            return terminal::write(self.draw(0, first)).map(|()| None);
        }
        if self.style.is_expanded {
            terminal::write(self.draw(0, first) + "…\n" + &self.draw(self.len - last.len() as u64, last))?;
        } else {
            terminal::write(self.grid.draw_ends(&first, &last))?;
        }
        Ok(Some(format!("{}, of which {shown} are shown", terminal::count(self.len, "row"))))
    }

    fn print_all(&mut self, rows: &Rows, interrupted: &AtomicBool) -> Result<()> {
        let mut rows = rows.iter().peekable();
        loop {
            let piece: Vec<_> = rows.by_ref().take(ROWS_PER_PIECE).collect();
            let before = self.len;
            self.len += piece.len() as u64;
            terminal::write(self.draw(before, piece))?;
            if rows.peek().is_none() || interrupted.load(Ordering::Relaxed) {
                return Ok(());
            }
        }
    }

    /// The rows that follow so many.
    fn draw(&mut self, before: u64, rows: Vec<Vec<Value>>) -> String {
        if self.style.is_expanded {
            rows.iter().zip(before + 1..).map(|(row, number)| self.grid.draw_expanded(number, row)).collect()
        } else {
            self.grid.draw(rows)
        }
    }
}
