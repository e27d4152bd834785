//! `run`, `explain` and `detach`.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::arguments::{Explain, Run, Text};
use super::live_table::LiveTable;
use super::printer::Printer;
use super::signals::{self, SIGINT, SIGTERM};
use super::terminal;
use crate::sql::Entry;
use crate::{Error, ErrorKind, Report, Result, Sink, SinkCommit};

pub(super) fn run(Run { script, options }: &Run) -> Result<()> {
    let printer = options.printer().with_progress();
    let printer = Arc::new(Mutex::new(if options.progress.follow { printer.without_end() } else { printer }));
    let text = script.text();
    let is_terminal = io::stdout().is_terminal();
    // A program that reads what a script's file prints gets its SELECT answered once.
    let mut replay = options.replay(text)?.live_result(is_terminal || !matches!(text, Text::File(_)));
    if is_terminal {
        let printer = printer.clone();
        replay = replay.screen(Box::new(move |view| Screen::of(view, printer)));
    }

    let shared = printer.clone();
    let stop = signals::flag_for(&[SIGINT, SIGTERM])?;
    let report = replay.stop_when(stop).on_event(move |event| lock(&shared).handle(event)).run();
    lock(&printer).finish()?;
    let report = report?;
    print_warnings(&report);

    // A signal is how following is meant to end.
    if report.stopped && !options.progress.follow {
        let resumable = if options.resources.state.is_some() { "; run the same command to go on" } else { "" };
        let message = format!("stopped after {}{resumable}", terminal::count(report.stats.records, "record"));
        return Err(Error::new(ErrorKind::Cancelled, message));
    }
    Ok(())
}

/// Gives a table's commits to the printer, which shows it in place.
struct Screen(Arc<Mutex<Printer>>);

impl Screen {
    fn of(view: &Entry, printer: Arc<Mutex<Printer>>) -> Box<dyn Sink> {
        let (shown, order) = view.sorting();
        lock(&printer).show_in_place(LiveTable::new(view.relation.visible_columns(), shown, order));
        Box::new(Self(printer))
    }
}

impl Sink for Screen {
    fn write(&mut self, commit: &SinkCommit) -> Result<()> {
        lock(&self.0).update(commit)
    }
}

fn lock(printer: &Mutex<Printer>) -> MutexGuard<'_, Printer> {
    printer.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn explain(Explain { script, dot, keep_open, language, inputs }: &Explain) -> Result<()> {
    let replay = inputs.add_to(script.text().replay()?.engine(language.engine()))?.keep_open(*keep_open);
    let text = if *dot { replay.explain_dot()? } else { replay.explain()? };
    terminal::print(text.trim_end())
}

#[cfg(feature = "postgres")]
pub(super) fn detach(options: &crate::cli::arguments::Detach) -> Result<()> {
    match crate::detach(&options.postgres, options.state.as_deref())?.as_slice() {
        [] => terminal::print("there is nothing to remove"),
        removed => terminal::print(format_args!("removed {}", removed.join(" and "))),
    }
}

pub(super) fn print_warnings(report: &Report) {
    for warning in &report.warnings {
        terminal::warn(warning);
    }
}
