//! A table that is redrawn in place as it changes.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::iter::repeat_n;
use std::time::{Duration, Instant};

use super::grid::Grid;
use super::terminal;
use crate::value::{Column, Row, RowWriter, SortOrder};
use crate::{Field, Result, Value};

/// How often the screen is redrawn at most.
pub(super) const FRAME: Duration = Duration::from_millis(50);

/// The header's two lines, the status line, and the one that the cursor is on.
const OTHER_LINES: usize = 4;

const LINE_UP: &str = "\x1b[A";
const CLEAR_BELOW: &str = "\r\x1b[J";
const NO_WRAPPING: &str = "\x1b[?7l";
const WRAPPING: &str = "\x1b[?7h";

pub(super) struct LiveTable {
    columns: Vec<Field>,
    /// How many of those are shown. The others are only sorted by.
    shown: usize,
    order: Vec<(usize, SortOrder)>,
    /// Each row after its sort key.
    copies: BTreeMap<(Row, Vec<Value>), i64>,
    len: u64,
    /// The newest commit, and whether the screen shows it.
    commit: Option<u64>,
    is_drawn: bool,
    drawn_at: Option<Instant>,
    lines_drawn: usize,
}

impl LiveTable {
    pub(super) fn new(columns: &[Field], shown: usize, order: &[(usize, SortOrder)]) -> Self {
        Self {
            columns: columns.to_vec(),
            shown,
            order: order.to_vec(),
            copies: BTreeMap::new(),
            len: 0,
            commit: None,
            is_drawn: false,
            drawn_at: None,
            lines_drawn: 0,
        }
    }

    pub(super) fn apply(&mut self, commit: u64, changes: impl Iterator<Item = (Vec<Value>, i64)>) {
        self.commit = Some(commit);
        self.is_drawn = false;
        let mut writer = RowWriter::default();
        for (row, diff) in changes {
            for &(column, order) in &self.order {
                writer.sort_key(&Column::repeat(&self.columns[column].data_type, &row[column], 1), 0, order);
            }
            self.len = self.len.saturating_add_signed(diff);
            match self.copies.entry((writer.finish(), row)) {
                Entry::Occupied(copies) if *copies.get() == -diff => _ = copies.remove(),
                entry => *entry.or_default() += diff,
            }
        }
    }

    /// Draws it if it has changed, unless the last frame is still fresh.
    pub(super) fn refresh(&mut self) -> Result<()> {
        if self.drawn_at.is_some_and(|drawn| drawn.elapsed() < FRAME) { Ok(()) } else { self.draw() }
    }

    pub(super) fn draw(&mut self) -> Result<()> {
        let Some(commit) = self.commit else { return Ok(()) };
        if self.is_drawn {
            return Ok(());
        }
        let max_rows = terminal::lines().saturating_sub(OTHER_LINES).max(1);
        let rows = self.copies.iter().flat_map(|((_, row), copies)| repeat_n(&row[..self.shown], *copies as usize));
        let table = Grid::new(&self.columns[..self.shown]).draw(rows.take(max_rows).map(<[Value]>::to_vec));
        let len = terminal::count(self.len, "row");
        let shown = if self.len > max_rows as u64 { format!("{max_rows} of {len}") } else { len };
        let frame = format!("{table}({shown} at commit {commit}; Ctrl-C to stop)\n");

        let back = LINE_UP.repeat(self.lines_drawn);
        self.lines_drawn = frame.lines().count();
        self.is_drawn = true;
        self.drawn_at = Some(Instant::now());
        // A line that wrapped would throw off the count of lines to go back.
        terminal::write(format!("{back}{CLEAR_BELOW}{NO_WRAPPING}{frame}{WRAPPING}"))
    }

    /// Makes way for other text, below which it is drawn again.
    pub(super) fn erase(&mut self) -> Result<()> {
        self.is_drawn = false;
        match std::mem::take(&mut self.lines_drawn) {
            0 => Ok(()),
            lines => terminal::write(LINE_UP.repeat(lines) + CLEAR_BELOW),
        }
    }
}
