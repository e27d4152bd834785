//! One replay, from its setting up to its report.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::demand::{Future, Lookup, Needs};
use super::feeder::{Fed, Feeder};
use super::output::{Outputs, Requests, write_stats};
use super::script::{Action, Script, is_read, is_write};
use super::{Event, Replay, Report};
use crate::engine::{Amendment, WINDOWS_CLOSED, lock};
use crate::sequence::{Filled, Merge, Sequencer};
use crate::sql::{Catalog, Statement};
use crate::wording::count;
use crate::{Engine, Error, ErrorKind, Outcome, Result, Stats};

const DEFAULT_COMMIT_STEPS: u64 = 100_000;
/// The mark that says how many records there had been when the input was closed.
const CLOSED: &str = "closed";

pub(super) struct Run {
    pub(super) engine: Engine,
    pub(super) feeder: Feeder,
    replay: Replay,
    script: Script,
    outputs: Arc<Mutex<Outputs>>,
    lookups: Vec<Lookup>,
    prints_one_result: bool,
    has_windows: bool,
    has_replayed: bool,
    has_closed: bool,
    stopped: bool,
}

impl Run {
    /// Everything that can be refused is checked before any file is changed.
    pub(super) fn prepare(mut replay: Replay) -> Result<Self> {
        replay.check()?;
        let recovery = replay.engine.recovery()?;
        let mut script = Script::bind(&replay, recovery.as_ref())?;
        let future = match recovery {
            _ if replay.is_live => Future::Live,
            Some(_) => Future::Durable,
            None => Future::Fixed,
        };
        let requests = Requests::of(&replay, &script)?;
        let needs = Needs::of(&script, requests.watched(), future)?;
        let mut merge = replay.open_inputs(&script, &needs, recovery.as_ref().map(|found| found.marks().clone()))?;
        replay.check_paths()?;
        if recovery.as_ref().is_some_and(|found| found.marks().contains_key(WINDOWS_CLOSED)) {
            check_nothing_follows(&replay, &script, &mut merge)?;
        }
        let lookups = timed_lookups(needs.lookups, &mut merge);

        let prints_one_result = requests.prints_one_result();
        let outputs = Outputs::open(&mut replay, &script, &requests, recovery.as_ref())?;
        let feeder = Feeder::new(merge, &replay, outputs.failure());
        let outputs = Arc::new(Mutex::new(outputs));
        let engine = replay.engine.start(recovery, needs.demand, Some(outputs.clone()))?;
        let catalog = script.amendment.catalog.clone();
        let amendment = std::mem::replace(&mut script.amendment, Amendment::new(catalog));
        let (has_replayed, has_closed, stopped) = (false, replay.is_endless(), false);
        let run = Self {
            engine,
            feeder,
            replay,
            script,
            outputs,
            lookups,
            prints_one_result,
            has_windows: !needs.windowed.is_empty(),
            has_replayed,
            has_closed,
            stopped,
        };
        run.set_up(amendment).map(|()| run)
    }

    fn set_up(&self, amendment: Amendment) -> Result<()> {
        let mut writer = self.engine.shared.writer()?;
        let has_assertions =
            self.script.actions.iter().any(|action| matches!(action.statement, Statement::Assert { .. }));
        let default = if has_assertions { 1 } else { DEFAULT_COMMIT_STEPS };
        writer.sequencer.commit_every(self.replay.commit_every.unwrap_or(default));
        writer.mark_outputs()?;
        if writer.sequencer.has_records() {
            for notice in amendment.created.iter().filter_map(|view| writer.missed_events(view)) {
                self.replay.observer.tell(Event::Warning(&notice))?;
            }
        }
        if amendment.is_empty() { Ok(()) } else { writer.amend(amendment) }
    }

    /// Runs the script's statements, and what exists of the inputs.
    pub(super) fn play(&mut self) -> Result<()> {
        let actions = std::mem::take(&mut self.script.actions);
        let (all_writes, mut writes) = (actions.iter().filter(|action| is_write(&action.statement)).count(), 0);
        for (index, action) in actions.into_iter().enumerate() {
            if is_read(&action.statement) {
                self.replay_inputs()?;
            }
            if self.has_replayed && writes == all_writes {
                self.close()?;
            }
            self.stopped |= self.feeder.is_asked_to_stop();
            if self.stopped {
                return Ok(());
            }
            if is_write(&action.statement) {
                writes += 1;
                self.engine.bookmark = Some(Script::bookmark(&action, writes));
            }
            if index >= self.script.done {
                self.act(action)?;
            }
        }
        if self.engine.in_transaction() {
            return Err(
                Error::new(ErrorKind::Invalid, "the script ends in a transaction").with_hint("add COMMIT, or ROLLBACK")
            );
        }
        self.replay_inputs()?;
        self.close()
    }

    fn act(&mut self, Action { parsed, statement, .. }: Action) -> Result<()> {
        let shows = matches!(statement, Statement::Select(_) | Statement::Explain { .. } | Statement::Assert { .. });
        if is_read(&statement) {
            let mut writer = self.engine.shared.writer()?;
            if shows { writer.settle()? } else { writer.end_commit()? }
        }
        let outcome = match statement {
            Statement::Push { .. } => return Ok(()),
            Statement::Assert { target, values, tombstone } => {
                return lock(&self.outputs)?
                    .assertions
                    .check(&target, &values, tombstone)
                    .map_err(|error| parsed.locate(error));
            }
            statement => self.engine.carry_out(&parsed, statement, Vec::new()),
        };
        let observer = &self.replay.observer;
        match outcome.map_err(|error| self.engine.locate(&parsed, error))? {
            Outcome::Rows(rows) => {
                lock(&self.outputs)?.pause()?;
                observer.tell(Event::Rows { name: None, rows: &rows, more: false, only: self.prints_one_result })
            }
            Outcome::Done { notices, .. } => {
                notices.iter().try_for_each(|notice| observer.tell(Event::Warning(notice)))
            }
            _ => Ok(()),
        }
    }

    fn replay_inputs(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_replayed, true) { Ok(()) } else { self.feed(false) }
    }

    /// Takes records as they arrive, until they end, nothing more is wanted, or it is asked to stop.
    pub(super) fn follow(&mut self) -> Result<()> {
        self.feeder.stop_flags.extend(lock(&self.outputs)?.satisfied.clone());
        if self.replay.follow && !self.stopped { self.feed(true) } else { Ok(()) }
    }

    fn feed(&mut self, waits: bool) -> Result<()> {
        match self.feeder.feed(&self.engine, waits)? {
            Fed::All => {}
            Fed::Stopped => self.stopped = true,
            Fed::Unreadable(problem) => {
                self.engine.shared.writer().and_then(|mut writer| writer.submit().and_then(|()| writer.drain()))?;
                return Err(lock(&self.outputs)?.stop_at(problem));
            }
        }
        Ok(())
    }

    /// Ends the input, unless more may follow or an earlier process has ended it.
    fn close(&mut self) -> Result<()> {
        if self.stopped || std::mem::replace(&mut self.has_closed, true) {
            return Ok(());
        }
        let mut writer = self.engine.shared.writer()?;
        let records = writer.sequencer.resumption().records.to_string();
        if writer.marks().is_none_or(|marks| marks.get(CLOSED) != Some(&records)) {
            writer.sequencer.close();
            writer.mark(CLOSED.to_owned(), records);
            if self.has_windows {
                writer.mark(WINDOWS_CLOSED.to_owned(), String::new());
            }
        }
        Ok(())
    }

    /// Commits what is left, and finishes the outputs. After a failure, they keep the commits before it.
    pub(super) fn finish(self, outcome: Result<()>) -> Result<Report> {
        let is_whole = !self.stopped || self.replay.follow;
        let finished =
            outcome.and_then(|()| self.commit_last(is_whole)).and_then(|()| lock(&self.outputs)?.finish(is_whole));
        if let Err(error) = finished {
            // The first error is the one to report.
            _ = self.engine.shared.writer().and_then(|mut writer| writer.submit().and_then(|()| writer.drain()));
            _ = lock(&self.outputs).and_then(|mut outputs| outputs.finish(false));
            _ = self.stats();
            return Err(error);
        }
        Ok(Report { stats: self.stats()?, stopped: self.stopped, warnings: self.warnings()? })
    }

    fn commit_last(&self, is_whole: bool) -> Result<()> {
        let mut writer = self.engine.shared.writer()?;
        // A commit that was cut short stays open in the log, so that a resumed run has the commits of an unbroken one.
        if is_whole || self.replay.engine.state_directory().is_none() {
            writer.end_commit()?;
        }
        writer.rest()
    }

    fn stats(&self) -> Result<Stats> {
        let stats = Stats { sequencing_share: self.feeder.sequencing_share(), ..self.engine.stats() };
        self.replay.stats.as_ref().map_or(Ok(()), |path| write_stats(path, &stats))?;
        Ok(stats)
    }

    fn warnings(&self) -> Result<Vec<String>> {
        let (merge, mut warnings) = (&self.feeder.merge, Vec::new());
        for input in merge.inputs() {
            warnings.extend(input.reader.warnings());
        }
        let tombstones: u64 = merge.inputs().map(|input| input.reader.skipped_tombstones()).sum();
        if tombstones > 0 {
            warnings
                .push(format!("skipped {}, because nothing is deleted from a stream", count(tombstones, "tombstone")));
        }
        warnings.extend(disorder_warnings(&self.lookups, merge, &self.script.amendment.catalog));
        warnings.extend(lock(&self.outputs)?.summary());
        Ok(warnings)
    }
}

/// Closing has ended every window for good, so a later record could only be lost.
fn check_nothing_follows(replay: &Replay, script: &Script, merge: &mut Merge) -> Result<()> {
    let (mut probe, mut filled) = (Sequencer::new(1), Filled::Pending);
    let may_grow = replay.follow || replay.is_live || script.has_writes_left();
    while !may_grow && filled == Filled::Pending {
        merge.wait(Duration::from_millis(100))?;
        filled = merge.fill(&mut probe, false)?;
    }
    if filled == Filled::Ended && !probe.has_records() && probe.finish_round().unreadable.is_empty() {
        return Ok(());
    }
    Err(Error::new(ErrorKind::State, "an earlier run ended the input with --close, and its windows can take no more")
        .with_hint("start again with a new state directory, and leave --close out until the last run"))
}

/// The lookups whose two sides both have event times, and so are merged by them. Their disorder gets counted.
fn timed_lookups(mut lookups: Vec<Lookup>, merge: &mut Merge) -> Vec<Lookup> {
    lookups.retain_mut(|Lookup { events, table }| {
        events.retain(|&source| merge.is_timed(source));
        table.retain(|&source| merge.is_timed(source));
        !events.is_empty() && !table.is_empty()
    });
    lookups
        .iter()
        .flat_map(|lookup| lookup.events.union(&lookup.table))
        .for_each(|&source| merge.count_disorder(source));
    lookups
}

fn disorder_warnings(lookups: &[Lookup], merge: &Merge, catalog: &Catalog) -> Vec<String> {
    let sources: BTreeSet<u32> =
        lookups.iter().flat_map(|lookup| lookup.events.union(&lookup.table)).copied().collect();
    let warning = |source| {
        let (name, records) = (&catalog.by_id(source)?.relation.name, Some(merge.disorder(source)).filter(|&n| n > 0)?);
        Some(format!(
            "the event time of {name} runs backwards at {}, so a lookup may have met its table as of another time: \
             replay it WITH (SORT=true), or use an ASOF JOIN",
            count(records, "record")
        ))
    };
    sources.into_iter().filter_map(warning).collect()
}
