//! `run`, `explain` and `detach`.

use std::sync::{Arc, Mutex, PoisonError};

use millpond::{Error, ErrorKind, Replay, Report, Result};

use crate::arguments::{Explain, Run};
use crate::signals::{self, SIGINT, SIGTERM};
use crate::terminal;

pub fn run(Run { script, options }: &Run) -> Result<()> {
    let printer = Arc::new(Mutex::new(options.printer().with_progress()));
    let shared = printer.clone();
    let report = options
        .replay(Some(script))?
        .stop_when(signals::flag_for(&[SIGINT, SIGTERM])?)
        .on_event(move |event| shared.lock().unwrap_or_else(PoisonError::into_inner).handle(event))
        .run();
    printer.lock().unwrap_or_else(PoisonError::into_inner).hide_bar();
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

pub fn explain(Explain { script, dot, keep_open, language, inputs }: &Explain) -> Result<()> {
    let replay = inputs.add_to(Replay::from_file(script)?.engine(language.engine()))?.keep_open(*keep_open);
    let text = if *dot { replay.explain_dot()? } else { replay.explain()? };
    terminal::print(text.trim_end())
}

#[cfg(feature = "postgres")]
pub fn detach(options: &crate::arguments::Detach) -> Result<()> {
    match millpond::detach(&options.postgres, options.state.as_deref())?.as_slice() {
        [] => terminal::print("there is nothing to remove"),
        removed => terminal::print(format_args!("removed {}", removed.join(" and "))),
    }
}

pub fn print_warnings(report: &Report) {
    for warning in &report.warnings {
        terminal::warn(warning);
    }
}
