//! Results and progress, as a run reports them.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use millpond::{Event, Format, Result, Rows, TextOptions};

use crate::grid::Grid;
use crate::terminal;

/// A run that is over sooner shows no progress bar.
const BAR_DELAY: Duration = Duration::from_millis(300);
const ROWS_PER_PIECE: usize = 1000;

/// Prints aligned tables on a terminal, and CSV or the chosen format elsewhere.
pub struct Printer {
    /// `None` for aligned tables.
    text: Option<TextOptions>,
    /// The result that was printed last, if more of it may follow.
    unfinished: Option<(Option<String>, Grid)>,
    has_printed: bool,
    /// When to show a progress bar. `None` for never.
    bar_due: Option<Instant>,
    bar: Option<ProgressBar>,
}

impl Printer {
    pub fn new(format: Option<Format>, spreadsheet_safe: bool) -> Self {
        // `--format` may be meant for a binary input, and results are text.
        let format = match format {
            Some(Format::JsonLines | Format::Json) => Format::JsonLines,
            Some(Format::Tsv) => Format::Tsv,
            _ => Format::Csv,
        };
        let text = if io::stdout().is_terminal() {
            None
        } else {
            Some(TextOptions::new(format).spreadsheet_safe(spreadsheet_safe))
        };
        Self { text, unfinished: None, has_printed: false, bar_due: None, bar: None }
    }

    /// Shows progress too, if standard error is a terminal.
    pub fn with_progress(mut self) -> Self {
        if io::stderr().is_terminal() {
            self.bar_due = Some(Instant::now() + BAR_DELAY);
        }
        self
    }

    pub fn handle(&mut self, event: Event<'_>) -> Result<()> {
        match event {
            Event::Progress { records, bytes, total_bytes, .. } => self.show_progress(records, bytes, total_bytes),
            Event::Warning(warning) => {
                self.hide_bar();
                terminal::warn(warning);
            }
            Event::Rows { name, rows, more, only, .. } => {
                self.hide_bar();
                // With no title, a script's only result is a file that other programs can read.
                let title = if only && self.text.is_some() { None } else { name };
                self.print(title, rows, more)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Prints a result under its title, or the next piece of the last one.
    pub fn print(&mut self, title: Option<&str>, rows: &Rows, more: bool) -> Result<()> {
        let continued = self.unfinished.take().filter(|(last, _)| last.as_deref() == title);
        let is_new = continued.is_none();
        if is_new {
            self.begin_result(title)?;
        }
        let (title, mut grid) = continued.unwrap_or_else(|| (title.map(str::to_owned), Grid::new(rows.columns())));
        match self.text {
            Some(options) => rows.write_to(io::stdout().lock(), options.header(is_new))?,
            None => print_grid(&mut grid, rows, &AtomicBool::new(false))?,
        }
        if more {
            self.unfinished = Some((title, grid));
        }
        Ok(())
    }

    /// Prints a blank line after the last result, and the title of the next.
    fn begin_result(&mut self, title: Option<&str>) -> Result<()> {
        if self.has_printed {
            terminal::write("\n")?;
        }
        self.has_printed = true;
        if let Some(title) = title {
            terminal::print(terminal::harmless(title))?;
        }
        Ok(())
    }

    fn show_progress(&mut self, records: u64, bytes: u64, total_bytes: Option<u64>) {
        if self.bar_due.is_none_or(|due| Instant::now() < due) {
            return;
        }
        let template = match total_bytes {
            Some(_) => "{bar:30} {percent:>3}%  {msg}, {bytes_per_sec}, {eta} left",
            None => "{spinner} {msg}",
        };
        let bar = self.bar.get_or_insert_with(|| ProgressBar::no_length().with_position(bytes));
        bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
        bar.set_length(total_bytes.unwrap_or(u64::MAX));
        bar.set_position(bytes);
        bar.set_message(terminal::count(records, "record"));
    }

    /// Clears the bar's line for other text. The bar comes back once that has paused.
    pub fn hide_bar(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
        if let Some(due) = &mut self.bar_due {
            *due = Instant::now() + BAR_DELAY;
        }
    }
}

/// Prints rows until they end or the user interrupts.
pub fn print_grid(grid: &mut Grid, rows: &Rows, interrupted: &AtomicBool) -> Result<()> {
    let mut rows = rows.iter().peekable();
    loop {
        terminal::write(grid.draw(rows.by_ref().take(ROWS_PER_PIECE)))?;
        if rows.peek().is_none() || interrupted.load(Ordering::Relaxed) {
            return Ok(());
        }
    }
}
