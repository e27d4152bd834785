//! Making each output that was requested, and sharing them out among threads.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::destination::{Output, Target, is_file};
use super::dump::Dump;
use super::file::ChangeFile;
use super::layout::Layout;
use super::outputs::{Limits, Outputs};
use super::pool::{OpenOutput, WriterPool};
use super::position::{Position, Start};
use super::print::{PrintedChanges, PrintedTable, Printer};
use super::problems::Problems;
use super::requests::{Printed, Requests, missing_key};
use super::sink::SinkOutput;
use super::whole::{Contents, DurableEvents, TableFile};
use crate::connect::database_sink;
use crate::connect::file::{FileWriter, WriteMode, WriteOptions};
use crate::durable::{Recovery, Spool, new_run};
use crate::replay::assertions::Assertions;
use crate::replay::options::{OnError, Options};
use crate::replay::script::Script;
use crate::sql::Entry;
use crate::{Result, Sink, SinkView};

/// Takes the targets out of the `options`.
pub(in crate::replay) fn open_outputs(
    options: &mut Options,
    script: &Script,
    requests: &Requests,
    recovery: Option<&Recovery>,
) -> Result<Outputs> {
    let targets = std::mem::take(&mut options.targets);
    let run = match recovery {
        Some(recovery) => recovery.run().to_owned(),
        None => new_run()?,
    };
    let threads = options.engine.worker_count()?;
    let opener = OutputOpener { options, script, recovery, run, threads };
    let mut pool = WriterPool::default();

    // Sinks go first: they are the likeliest to refuse, and no file should have been emptied by then. Each has a thread.
    let mut files = Vec::new();
    for (view, (_, target)) in requests.targeted.iter().zip(targets) {
        match target {
            Target::File(layout, path) => files.push((view, layout, path)),
            Target::Database(url) => pool.spawn(vec![opener.sink(view, database_sink(&url)?)?])?,
            Target::Sink(sink) => pool.spawn(vec![opener.sink(view, sink)?])?,
        }
    }
    #[cfg(feature = "kafka")]
    if let Some(kafka) = &options.kafka {
        for view in &requests.produced {
            pool.spawn(vec![opener.sink(view, crate::replay::kafka::sink(kafka, view)?)?])?;
        }
    }

    let mut shown = opener.printers(requests)?;
    let mut opened = Vec::new();
    if let Some(path) = &options.dump_out {
        opened.push((path, opener.dump(&requests.dumped, path)?));
    }
    for (view, layout, path) in &files {
        opened.push((path, opener.file(view, *layout, path)?));
    }

    // All that goes to the standard stream shares a thread, so that results follow one another.
    let mut shares: Vec<Vec<OpenOutput>> = (0..threads).map(|_| Vec::new()).collect();
    for (index, (path, output)) in opened.into_iter().enumerate() {
        if is_file(path) {
            shares[index % threads].push(output);
        } else {
            shown.push(output);
        }
    }
    for outputs in shares {
        pool.spawn(outputs)?;
    }
    pool.spawn(shown)?;
    Ok(Outputs::new(pool, opener.problems()?, Assertions::of(script), opener.limits(requests)))
}

struct OutputOpener<'a> {
    options: &'a Options,
    script: &'a Script,
    recovery: Option<&'a Recovery>,
    /// The name that sinks know this history of commits by.
    run: String,
    threads: usize,
}

impl OutputOpener<'_> {
    fn sink(&self, view: &Entry, sink: Box<dyn Sink>) -> Result<OpenOutput> {
        let relation = view.relation.clone();
        let described =
            SinkView::new(relation.clone(), &self.run).with_missing_key(missing_key(view, &self.script.catalog));
        // A table's sink says what it holds, or else starts from a snapshot. A stream's may know nothing.
        let position = if relation.is_stream() {
            Position::lenient(format!("sink of {}", relation.name), self.recovery)
        } else {
            Position::default()
        };
        Ok(OpenOutput { output: Box::new(SinkOutput::open(sink, described, relation, self.recovery)?), position })
    }

    fn file(&self, view: &Entry, layout: Layout, path: &Path) -> Result<OpenOutput> {
        let relation = &view.relation;
        let create = |mode| -> Result<ChangeFile> {
            let Options { format, spreadsheet_safe, .. } = *self.options;
            let writer =
                FileWriter::create(path, &layout.fields(relation)?, WriteOptions { format, spreadsheet_safe, mode })?;
            Ok(ChangeFile::new(relation.clone(), layout, writer, self.threads))
        };
        if layout == Layout::Rows && !relation.is_stream() {
            let table = TableFile { file: create(WriteMode::Whole)?, contents: Contents::default() };
            return Ok(OpenOutput { output: Box::new(table), position: Position::default() });
        }

        let name = format!("{} of {} in {}", layout.name(), relation.name, path.display());
        let start = if relation.is_stream() { Start::FromNow } else { Start::FromCheckpoint };
        let position = Position::exact(name.clone(), start, self.recovery)?;
        let output: Box<dyn Output> = match (layout, self.recovery) {
            (Layout::Rows, Some(recovery)) if is_file(path) => {
                let spool = recovery.spool(&name, position.length)?;
                Box::new(DurableEvents { spool, file: create(WriteMode::Whole)? })
            }
            (Layout::Rows, _) => Box::new(create(WriteMode::Whole)?),
            _ => Box::new(create(position.mode(path))?),
        };
        Ok(OpenOutput { output, position })
    }

    fn dump(&self, views: &[Arc<Entry>], path: &Path) -> Result<OpenOutput> {
        let position = Position::exact(format!("dump in {}", path.display()), Start::FromCheckpoint, self.recovery)?;
        let dump = Dump::new(views, || FileWriter::lines(path, position.mode(path)))?;
        Ok(OpenOutput { output: Box::new(dump), position })
    }

    fn printers(&self, requests: &Requests) -> Result<Vec<OpenOutput>> {
        let changing = requests.printed.iter().filter(|printed| printed.shows_changes).count();
        let would_interleave = changing > 1 && !self.options.follow && !self.options.is_live;
        let open = |Printed { view, shows_changes }: &Printed| -> Result<OpenOutput> {
            let printer = Printer {
                relation: view.relation.clone(),
                observer: self.options.observer.clone(),
                is_only_result: requests.prints_one_result(),
            };
            if !shows_changes {
                let table = PrintedTable { printer, contents: Contents::default() };
                return Ok(OpenOutput { output: Box::new(table), position: Position::default() });
            }
            let spool = if would_interleave { Some(Spool::temporary()?) } else { None };
            let position = Position::lenient(format!("printing of {}", view.relation.name), self.recovery);
            Ok(OpenOutput { output: Box::new(PrintedChanges::new(printer, spool)), position })
        };
        requests.printed.iter().map(open).collect()
    }

    /// Any session of a live engine can make an expression fail, so there only an unreadable input stops the run.
    fn problems(&self) -> Result<Problems> {
        let stops = self.options.on_error == OnError::Stop && !self.options.is_live;
        let Some(path) = &self.options.rejects else {
            return Ok(Problems::new(stops, None, Position::lenient("problems".to_owned(), self.recovery)));
        };
        let position = Position::exact(format!("rejects in {}", path.display()), Start::FromNow, self.recovery)?;
        let rejects = FileWriter::lines(path, position.mode(path))?;
        Ok(Problems::new(stops, Some(rejects), position))
    }

    fn limits(&self, requests: &Requests) -> Limits {
        let limited = self.script.push_queries().filter_map(|(view, limit)| Some((view.relation.id, limit?)));
        let left: BTreeMap<_, _> = limited.collect();
        let is_all_limited = !left.is_empty() && requests.watched().iter().all(|id| left.contains_key(id));
        let satisfied = if is_all_limited && !self.options.is_live { Some(Arc::default()) } else { None };
        Limits { left, satisfied }
    }
}
