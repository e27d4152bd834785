//! Results and progress, as a run reports them.

use std::io::{self, IsTerminal};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::flags::Outputs;
use super::live_table::LiveTable;
use super::result::{ShownResult, Style};
use super::terminal;
use crate::engine::plan_columns;
use crate::format::TextEncoder;
use crate::{Event, Format, Result, Rows, SinkCommit};

/// A run that is over sooner shows no progress bar.
const BAR_DELAY: Duration = Duration::from_millis(300);

/// Prints aligned tables on a terminal, and CSV or the chosen format elsewhere.
pub(super) struct Printer {
    /// `None` for aligned tables.
    format: Option<Format>,
    spreadsheet_safe: bool,
    pub(super) style: Style,
    /// The result that was printed last, if more of it may follow.
    unfinished: Option<(Option<String>, ShownResult)>,
    has_printed: bool,
    live: Option<LiveTable>,
    /// When to show a progress bar. `None` for never.
    bar_due: Option<Instant>,
    bar: Option<ProgressBar>,
}

impl Printer {
    pub(super) fn new(format: Option<Format>, outputs: &Outputs) -> Self {
        // `--format` may be meant for a binary input, and results are text.
        let format = match format {
            _ if io::stdout().is_terminal() => None,
            Some(Format::JsonLines | Format::Json) => Some(Format::JsonLines),
            Some(Format::Tsv) => Some(Format::Tsv),
            _ => Some(Format::Csv),
        };
        Self {
            format,
            spreadsheet_safe: outputs.spreadsheet_safe,
            style: Style { max_rows: (outputs.max_rows > 0).then_some(outputs.max_rows), is_expanded: false },
            unfinished: None,
            has_printed: false,
            live: None,
            bar_due: None,
            bar: None,
        }
    }

    /// Shows each row as it comes, for results that have no end to wait for.
    pub(super) fn without_end(mut self) -> Self {
        self.style.max_rows = None;
        self
    }

    /// Shows progress too, if standard error is a terminal.
    pub(super) fn with_progress(mut self) -> Self {
        if io::stderr().is_terminal() {
            self.bar_due = Some(Instant::now() + BAR_DELAY);
        }
        self
    }

    pub(super) fn handle(&mut self, event: Event<'_>) -> Result<()> {
        match event {
            Event::Progress { records, bytes, total_bytes } => match &mut self.live {
                Some(table) => table.refresh()?,
                None => self.show_progress(records, bytes, total_bytes),
            },
            Event::Warning(warning) => {
                self.make_way()?;
                terminal::warn(warning);
            }
            Event::Problem(_) => {}
            Event::Rows { name, rows, more, only } => {
                self.make_way()?;
                // With no title, a script's only result is a file that other programs can read.
                let title = if only && self.format.is_some() { None } else { name };
                self.print(title, rows, more)?;
            }
        }
        Ok(())
    }

    /// From now on this table stands below all else.
    pub(super) fn show_in_place(&mut self, table: LiveTable) {
        self.hide_bar();
        self.live = Some(table);
    }

    pub(super) fn update(&mut self, commit: &SinkCommit) -> Result<()> {
        let Some(table) = &mut self.live else { return Ok(()) };
        table.apply(commit.number(), commit.changes());
        table.refresh()
    }

    /// Shows all that has waited.
    pub(super) fn finish(&mut self) -> Result<()> {
        self.hide_bar();
        self.finish_result()?;
        self.live.as_mut().map_or(Ok(()), LiveTable::draw)
    }

    /// Prints a result under its title, or the next piece of the last one.
    pub(super) fn print(&mut self, title: Option<&str>, rows: &Rows, more: bool) -> Result<()> {
        let continued = self.unfinished.take_if(|(last, _)| last.as_deref() == title);
        let is_new = continued.is_none();
        if is_new {
            self.finish_result()?;
            self.begin_result(title)?;
        }
        let (title, mut result) = continued.unwrap_or_else(|| (title.map(str::to_owned), self.new_result(rows)));
        match self.format {
            Some(format) => {
                let encoder = TextEncoder::new(format, rows.columns(), self.spreadsheet_safe)?;
                rows.encode_to(&mut io::stdout().lock(), &encoder, is_new)?;
            }
            None => result.add(rows, &AtomicBool::new(false))?,
        }
        self.unfinished = Some((title, result));
        if more { Ok(()) } else { self.finish_result() }
    }

    /// For a terminal. A plan is shown whole.
    pub(super) fn new_result(&self, rows: &Rows) -> ShownResult {
        let style =
            if rows.columns() == plan_columns() { Style { max_rows: None, is_expanded: false } } else { self.style };
        ShownResult::new(rows.columns(), style)
    }

    fn finish_result(&mut self) -> Result<()> {
        let Some((_, result)) = self.unfinished.take() else { return Ok(()) };
        if self.format.is_none()
            && let Some(remark) = result.finish()?
        {
            terminal::print(format_args!("({remark}; --max-rows 0 shows all)"))?;
        }
        Ok(())
    }

    fn make_way(&mut self) -> Result<()> {
        self.hide_bar();
        self.live.as_mut().map_or(Ok(()), LiveTable::erase)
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
        bar.set_message(terminal::count(records, "record"));
        bar.set_length(total_bytes.unwrap_or(u64::MAX));
        bar.set_position(bytes);
    }

    /// Clears the bar's line for other text. The bar comes back once that has paused.
    fn hide_bar(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
        if let Some(due) = &mut self.bar_due {
            *due = Instant::now() + BAR_DELAY;
        }
    }
}
