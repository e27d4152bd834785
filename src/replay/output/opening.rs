//! Making each output that was requested, and sharing them out among threads.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::destination::{Output, Target, is_file};
use super::digest::Digest;
use super::dump::Dump;
use super::file::ChangeFile;
use super::layout::Layout;
use super::open::OpenOutput;
use super::outputs::{Held, Limits, Outputs};
use super::pool::WriterPool;
use super::position::{Position, Start};
use super::print::{PrintedChanges, PrintedTable, Printer};
use super::problems::Problems;
use super::requests::{Printed, Requests};
use super::sink::{SinkOutput, describe};
use super::whole::{Contents, DurableEvents, TableFile};
use crate::connect::database_sink;
use crate::connect::file::{FileWriter, WriteMode, WriteOptions};
use crate::durable::{Recovery, Spool, new_run};
use crate::replay::assertions::Assertions;
use crate::replay::options::{OnError, Options};
use crate::replay::script::Script;
use crate::sql::Entry;
use crate::{Result, Sink};

/// Takes the targets out of the `options`.
pub(in crate::replay) fn open_outputs(
    options: &mut Options,
    script: &Script,
    requests: &Requests,
    recovery: Option<&Recovery>,
) -> Result<Outputs> {
    let targets = std::mem::take(&mut options.targets);
    let screen = options.screen.take();
    let run = match recovery {
        Some(recovery) => recovery.run().to_owned(),
        None => new_run()?,
    };
    let threads = options.engine.worker_count()?;
    let opener = OutputOpener { options, script, recovery, run, threads, held: RefCell::default() };
    let mut pool = WriterPool::new(options.observer.clone());

    // Sinks go first: they are the likeliest to refuse, and no file should have been emptied by then. Each has a thread.
    let mut files = Vec::new();
    for (view, (_, target)) in requests.targeted.iter().zip(targets) {
        match target {
            Target::File(layout, path) => files.push((view, layout, path)),
            Target::Database(url) => pool.spawn(vec![opener.sink(view, database_sink(&url)?, true)?])?,
            Target::Sink(sink) => pool.spawn(vec![opener.sink(view, sink, true)?])?,
            Target::Digest(sum) => {
                let digest = Box::new(Digest { relation: view.relation.clone(), sum });
                pool.spawn(vec![OpenOutput::new(digest, Position::default(), vec![view.relation.clone()])])?;
            }
        }
    }
    #[cfg(feature = "kafka")]
    if let Some(kafka) = &options.kafka {
        for view in &requests.produced {
            let sink = crate::replay::kafka::sink(kafka, view, options.engine.memory())?;
            pool.spawn(vec![opener.sink(view, sink, false)?])?;
        }
    }

    let mut shown = match (screen, requests.printed.as_slice()) {
        (Some(screen), [Printed { view, .. }]) if options.follow && !view.relation.is_stream() => {
            vec![opener.sink(view, screen(view), false)?]
        }
        _ => opener.printers(requests)?,
    };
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
    let problems = opener.problems()?;
    let limits = opener.limits(requests);
    let watched = requests.watched().into_iter().filter_map(|id| script.entry(id));
    let names = watched.map(|entry| entry.relation.name.to_lowercase()).collect();
    Ok(Outputs::new(pool, opener.run, problems, Assertions::of(script), limits, names, opener.held.into_inner()))
}

struct OutputOpener<'a> {
    options: &'a Options,
    script: &'a Script,
    recovery: Option<&'a Recovery>,
    /// The name that sinks know this history of commits by.
    run: String,
    threads: usize,
    held: RefCell<Held>,
}

impl OutputOpener<'_> {
    fn sink(&self, view: &Entry, sink: Box<dyn Sink>, can_switch: bool) -> Result<OpenOutput> {
        let relation = view.relation.clone();
        let described = describe(view, &self.script.catalog, &self.run);
        // A table's sink says what it holds, or else starts from a snapshot. A stream's may know nothing.
        let position = if relation.is_stream() {
            Position::lenient(format!("sink of {}", relation.name), self.recovery)
        } else {
            Position::default()
        };
        let output = SinkOutput::open(sink, described, relation.clone(), can_switch, self.recovery)?;
        Ok(OpenOutput::new(Box::new(output), position, vec![relation]))
    }

    /// Where a table's rows wait for the end. They count towards the limit on state.
    fn contents(&self, table: &Entry) -> Contents {
        let contents = Contents::new(&table.relation, self.options.engine.memory());
        self.held.borrow_mut().push((table.relation.lineage, contents.bytes.clone()));
        contents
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
            let table = TableFile { file: create(WriteMode::Whole)?, contents: self.contents(view) };
            return Ok(OpenOutput::new(Box::new(table), Position::default(), vec![view.relation.clone()]));
        }

        let what = format!("{} of {}", layout.name(), relation.name);
        let start = if relation.is_stream() { Start::FromNow } else { Start::FromCheckpoint };
        let position = Position::of_file(&what, path, start, self.recovery)?;
        position.check_lineage(relation, path)?;
        let output: Box<dyn Output> = match (layout, self.recovery) {
            (Layout::Rows, Some(recovery)) if is_file(path) => {
                let spool = recovery.spool(position.name(), position.length)?;
                Box::new(DurableEvents { spool, file: create(WriteMode::Whole)? })
            }
            (Layout::Rows, _) => Box::new(create(WriteMode::Whole)?),
            _ => Box::new(create(position.mode(path))?),
        };
        Ok(OpenOutput::new(output, position, vec![relation.clone()]))
    }

    fn dump(&self, views: &[Arc<Entry>], path: &Path) -> Result<OpenOutput> {
        let position = Position::of_file("dump", path, Start::FromCheckpoint, self.recovery)?;
        let dump = Dump::new(views, || FileWriter::lines(path, position.mode(path)))?;
        Ok(OpenOutput::new(Box::new(dump), position, views.iter().map(|view| view.relation.clone()).collect()))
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
                let table = PrintedTable { printer, contents: self.contents(view) };
                return Ok(OpenOutput::new(Box::new(table), Position::default(), vec![view.relation.clone()]));
            }
            let spool = if would_interleave { Some(Spool::temporary(self.options.engine.memory())?) } else { None };
            let position = Position::lenient(format!("printing of {}", view.relation.name), self.recovery);
            Ok(OpenOutput::new(Box::new(PrintedChanges::new(printer, spool)), position, vec![view.relation.clone()]))
        };
        requests.printed.iter().map(open).collect()
    }

    /// Any session of a live engine can make an expression fail, so there only an unreadable input stops the run.
    fn problems(&self) -> Result<Problems> {
        let stops = self.options.on_error == OnError::Stop && !self.options.is_live;
        let observer = self.options.observer.clone();
        let Some(path) = &self.options.rejects else {
            return Ok(Problems::new(stops, None, Position::lenient("problems".to_owned(), self.recovery), observer));
        };
        let position = Position::of_file("rejects", path, Start::FromNow, self.recovery)?;
        let rejects = FileWriter::lines(path, position.mode(path))?;
        Ok(Problems::new(stops, Some(rejects), position, observer))
    }

    fn limits(&self, requests: &Requests) -> Limits {
        let limited = self.script.push_queries().filter_map(|(view, limit)| Some((view.relation.lineage, limit?)));
        let left: BTreeMap<_, _> = limited.collect();
        let is_all_limited = !left.is_empty()
            && requests
                .watched()
                .iter()
                .all(|&id| self.script.entry(id).is_some_and(|entry| left.contains_key(&entry.relation.lineage)));
        let satisfied = if is_all_limited && !self.options.is_live { Some(Arc::default()) } else { None };
        Limits { left, satisfied }
    }
}
