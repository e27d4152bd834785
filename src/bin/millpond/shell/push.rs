//! Showing a push query until Ctrl-C.

use std::collections::BTreeMap;
use std::iter::repeat_n;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::{Duration, Instant};

use millpond::{Changes, DataType, Field, Result, Subscription, Value};

use crate::grid::Grid;
use crate::terminal;

/// How often the screen is redrawn at most, and how soon Ctrl-C is noticed.
const FRAME: Duration = Duration::from_millis(50);

/// The header's two lines, the status line, and the one that the cursor is on.
const OTHER_LINES: usize = 4;

const LINE_UP: &str = "\x1b[A";
const CLEAR_BELOW: &str = "\r\x1b[J";
const NO_WRAPPING: &str = "\x1b[?7l";
const WRAPPING: &str = "\x1b[?7h";

/// On a screen with a known number of lines, a table is updated in place. Otherwise changes are listed as they come.
pub fn watch(mut subscription: Subscription, screen_lines: Option<usize>, interrupted: &AtomicBool) -> Result<()> {
    let columns = subscription.columns().to_vec();
    let mut renderer: Box<dyn Renderer> = match screen_lines {
        Some(lines) if !subscription.is_stream() => Box::new(LiveTable::new(columns, lines)),
        _ => Box::new(Listing::new(columns, !subscription.is_stream())),
    };
    let mut drawn = Instant::now();
    while !interrupted.load(Ordering::Relaxed) {
        match subscription.next_timeout(FRAME) {
            Poll::Ready(Some(changes)) => renderer.apply(changes?),
            Poll::Ready(None) => return renderer.draw(),
            Poll::Pending => {}
        }
        if drawn.elapsed() >= FRAME {
            renderer.draw()?;
            drawn = Instant::now();
        }
    }
    // The terminal has echoed the Ctrl-C.
    terminal::write("\n")
}

trait Renderer {
    fn apply(&mut self, changes: Changes);

    /// Shows what has been applied since the last time.
    fn draw(&mut self) -> Result<()>;
}

struct Listing {
    grid: Grid,
    has_diffs: bool,
    waiting: Vec<Vec<Value>>,
}

impl Listing {
    fn new(mut columns: Vec<Field>, has_diffs: bool) -> Self {
        if has_diffs {
            columns.push(Field::new("__diff", DataType::BigInt));
        }
        Self { grid: Grid::new(&columns), has_diffs, waiting: Vec::new() }
    }
}

impl Renderer for Listing {
    fn apply(&mut self, changes: Changes) {
        for (mut row, diff) in changes {
            if self.has_diffs {
                row.push(Value::Int(diff));
            }
            self.waiting.push(row);
        }
    }

    fn draw(&mut self) -> Result<()> {
        terminal::write(self.grid.draw(self.waiting.drain(..)))
    }
}

struct LiveTable {
    columns: Vec<Field>,
    copies: BTreeMap<Vec<Value>, i64>,
    len: i64,
    /// The newest commit, until it is drawn.
    undrawn: Option<u64>,
    max_rows: usize,
    lines_drawn: usize,
}

impl LiveTable {
    fn new(columns: Vec<Field>, screen_lines: usize) -> Self {
        let max_rows = screen_lines.saturating_sub(OTHER_LINES).max(1);
        Self { columns, copies: BTreeMap::new(), len: 0, undrawn: None, max_rows, lines_drawn: 0 }
    }
}

impl Renderer for LiveTable {
    fn apply(&mut self, changes: Changes) {
        self.undrawn = Some(changes.commit());
        for (row, diff) in changes {
            self.len += diff;
            let copies = self.copies.remove(&row).unwrap_or(0) + diff;
            if copies > 0 {
                self.copies.insert(row, copies);
            }
        }
    }

    fn draw(&mut self) -> Result<()> {
        let Some(commit) = self.undrawn.take() else { return Ok(()) };
        let rows = self.copies.iter().flat_map(|(row, copies)| repeat_n(row, *copies as usize));
        let table = Grid::new(&self.columns).draw(rows.take(self.max_rows).cloned());
        let len = terminal::count(self.len as u64, "row");
        let shown = if self.len as usize > self.max_rows { format!("{} of {len}", self.max_rows) } else { len };
        let frame = format!("{table}({shown} at commit {commit}; Ctrl-C to stop)\n");

        let back = LINE_UP.repeat(self.lines_drawn);
        self.lines_drawn = frame.lines().count();
        // A line that wrapped would throw off the count of lines to go back.
        terminal::write(format!("{back}{CLEAR_BELOW}{NO_WRAPPING}{frame}{WRAPPING}"))
    }
}
