//! `millpond study`.

pub(super) mod chart;
pub(super) mod report;

use std::path::Path;

use indicatif::ProgressBar;

use super::arguments;
use super::signals::{self, SIGINT, SIGTERM};
use super::terminal;
use crate::study::Study;
use crate::{Error, ErrorKind, Event, Result};

pub(super) fn study(options: &arguments::Study) -> Result<()> {
    let mut engine = options.memory.add_to(options.language.engine());
    if let Some(time) = options.now {
        engine = engine.now(time);
    }
    let replay = options.inputs.add_to(options.script.text().replay()?.engine(engine))?;
    let replay = replay.keep_open(options.keep_open).on_error(options.on_error.into()).on_event(|event| {
        if let Event::Warning(warning) = event {
            terminal::warn(warning);
        }
        Ok(())
    });

    let mut study = Study::new(replay.stop_when(signals::flag_for(&[SIGINT, SIGTERM])?))
        .workers(options.workers.iter().map(|&workers| workers.into()))
        .commit_sizes(options.commit_every.iter().copied())
        .reporting_to([&options.json, &options.svg].into_iter().flatten().cloned().collect());
    for view in &options.view {
        study = study.view(view);
    }
    if let Some(turns) = options.turns {
        study = study.turns(turns.into());
    }
    // It is drawn only on a terminal.
    let bar = ProgressBar::no_length();
    let comparisons = study.run_telling(&mut |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    });
    bar.finish_and_clear();
    let comparisons = comparisons?;

    // The tables come first, so that a file which cannot be written does not lose all that was measured.
    if [&options.json, &options.svg].into_iter().flatten().all(|path| path != Path::new("-")) {
        terminal::write(report::tables(&comparisons))?;
    }
    if let Some(path) = &options.json {
        let json = serde_json::to_string_pretty(&comparisons);
        save(path, json.map_err(|cause| Error::caused(ErrorKind::Io, "cannot write JSON", cause))?)?;
    }
    if let Some(path) = &options.svg {
        save(path, chart::state_over_time(&comparisons)?)?;
    }
    Ok(())
}

fn save(path: &Path, text: String) -> Result<()> {
    if path == Path::new("-") {
        return terminal::print(text.trim_end());
    }
    std::fs::write(path, text.trim_end().to_owned() + "\n")
        .map_err(|cause| Error::io(format_args!("write {}", path.display()), cause))
}
