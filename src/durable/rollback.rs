//! Taking rounds out of the log again, when a run has stopped at a failing expression in them.

use std::path::Path;
use std::sync::Arc;

use super::checkpoint::Checkpoint;
use super::directory::{Directory, write_failure};
use super::frame::Frames;
use super::log::{LogSummary, Note, put_entry};
use crate::Result;
use crate::connect::Marks;
use crate::runtime::Step;
use crate::spill::RealDisk;

/// The mark that holds all the marks as they were before the log was cut. It is empty once a run has gone past.
pub(crate) const STOPPED: &str = "stopped";

/// Cuts the log before the round that starts at `step`. No sink may have had a commit from that round on.
pub(crate) fn roll_back(path: &Path, step: Step) -> Result<()> {
    let directory = Directory::lock(path, Arc::new(RealDisk))?;
    let frames = Frames::open(directory.checkpoint_path())?;
    let header = frames.header;
    let start = Checkpoint::read(frames)?.manifest.note;
    let mut reached = LogSummary::read(&directory, header, &start, Step::MAX)?.latest.marks;
    reached.remove(STOPPED);
    let kept = LogSummary::read(&directory, header, &start, step)?;

    let marks = Marks::from([(STOPPED.to_owned(), serde_json::json!(reached).to_string())]);
    let cut = || {
        let mut entry = Vec::new();
        put_entry(&mut entry, &Note::new(marks, kept.latest.sequence), None, |_| {})?;
        let mut log = directory.resume_log(header.generation, kept.length)?;
        log.write(&entry)?;
        log.sync()
    };
    cut().map_err(|cause| write_failure(path, cause))
}

/// The marks that the last run had reached, if it was rolled back.
pub(crate) fn marks_at_stop(marks: &Marks) -> Option<Marks> {
    serde_json::from_str(marks.get(STOPPED)?).ok()
}
