//! One replay, from its setting up to its report.

use std::collections::BTreeSet;
use std::mem::take;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::actions::Action;
use super::demand::{LaterViews, Needs};
use super::event::{Event, Report};
use super::inputs::{is_any_mended, open_inputs};
use super::options::{OnError, Options};
use super::output::{Outputs, Requests, open_outputs, write_stats};
use super::paths::check_paths;
use super::script::Script;
use super::supervisor::Supervisor;
use super::warnings::{input_warnings, watch_lookups};
use crate::durable::{Recovery, STOPPED, marks_at_stop, roll_back};
use crate::engine::{Driver, Fed, Feeder, Outlet, Until, lock};
use crate::plan::RelationId;
use crate::sequence::Merge;
use crate::setting::CLOSE;
use crate::sql::{Entry, Statement};
use crate::{Engine, Error, ErrorKind, Outcome, Result, Stats};

const DEFAULT_COMMIT_STEPS: u64 = 100_000;

type Read<'a> = &'a mut dyn FnMut(&mut Run) -> Result<()>;

pub(super) struct Run {
    driver: Driver,
    /// Whether its engine answers queries already, though its state is still to be waited for.
    pub(super) is_loading: bool,
    feeder: Feeder,
    supervisor: Supervisor,
    options: Options,
    script: Script,
    pub(super) outputs: Arc<Mutex<Outputs>>,
    inputs: InputState,
    /// Whether it was asked to stop before its inputs ended.
    stopped: bool,
    prints_one_result: bool,
    has_windows: bool,
    commit_every: u64,
    /// Whether the last run stopped at a failing expression.
    was_stopped: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum InputState {
    Unread,
    /// All that existed has been read.
    Replayed,
    Closed,
}

impl Run {
    /// Everything that can be refused is checked before any file is changed.
    pub(super) fn prepare(mut options: Options) -> Result<Self> {
        options.check()?;
        let recovery = options.engine.recovery()?;
        options.attach_upstream(recovery.as_ref())?;
        let script = Script::bind(&options, options.engine.upstream.as_deref(), recovery.as_ref())?;
        let requests = Requests::of(&options, &script)?;
        let later_views = match recovery {
            _ if options.is_live => LaterViews::AnyTime,
            Some(_) => LaterViews::OnRestart,
            None => LaterViews::Never,
        };
        let has_failed_views = recovery.as_ref().is_some_and(Recovery::has_failed_views);
        let mut needs = Needs::of(&script, &requests, later_views, has_failed_views);

        let marks = recovery.as_ref().map(|recovery| recovery.marks().clone());
        let at_stop = marks.as_ref().and_then(marks_at_stop);
        let was_stopped = at_stop.is_some();
        // A correction that was appended undoes the failure only if it is in the same commit.
        let awaits_correction =
            options.on_error == OnError::Stop && at_stop.is_some_and(|marks| !is_any_mended(&options, &script, marks));
        let has_file = |source: &&Entry| options.file_of(&source.relation.name, &source.properties).is_some();
        let finite = script.sources().filter(has_file).filter(|_| !options.is_endless());
        let finite_files: BTreeSet<_> = finite.map(|source| source.relation.id).collect();

        let mut merge = open_inputs(&mut options, &script, &needs, marks)?;
        check_paths(&options, &[])?;
        if recovery.as_ref().is_some_and(Recovery::has_closed_windows) {
            check_nothing_follows(&options, &script, &mut merge)?;
        }
        watch_lookups(needs.lookups, &finite_files, &script.catalog, &mut merge);
        if options.follow {
            // The reader of a database goes along with whatever becomes of its sources.
            let is_fixed = |id: &RelationId| script.entry(*id).is_some_and(|source| source.postgres_table().is_none());
            needs.demand.followed = merge.open_sources().into_iter().filter(is_fixed).collect();
        }
        // One that is followed is always somewhat behind.
        let has_new_input = !options.follow && !matches!(merge.progress(), (read, Some(all)) if read == all);
        let has_work = has_new_input || was_stopped || script.change.is_some() || script.has_actions_left();
        let mut feeder = Feeder::new(merge, options.commit_wait());
        feeder.holds_commit = awaits_correction;

        let outputs = open_outputs(&mut options, &script, &requests, recovery.as_ref())?;
        let mut supervisor = Supervisor::new(outputs.failure(), options.observer.clone());
        if let Some(flag) = &options.stop {
            supervisor.stop_when(flag.clone());
        }
        let outputs = Arc::new(Mutex::new(outputs));

        // Each assertion is about one step's change.
        let commit_every =
            options.commit_every.unwrap_or(if script.has_assertions() { 1 } else { DEFAULT_COMMIT_STEPS });
        let first_commit_every = if awaits_correction { u64::MAX } else { commit_every };
        let may_answer_early = options.is_live && !has_work;
        let started = Driver::start(
            &options.engine,
            recovery,
            needs.demand,
            outputs.clone(),
            first_commit_every,
            may_answer_early,
        );
        let defined = started.and_then(|mut driver| {
            let is_loading = driver.is_loading();
            if !is_loading {
                define(&mut driver, &options, &script, &outputs)?;
            }
            Ok((driver, is_loading))
        });
        let (driver, is_loading) = defined.map_err(|error| forget_failed_rounds(&options, &outputs, error))?;
        Ok(Self {
            driver,
            is_loading,
            feeder,
            commit_every,
            was_stopped,
            supervisor,
            options,
            script,
            outputs,
            inputs: InputState::Unread,
            stopped: false,
            prints_one_result: requests.prints_one_result(),
            has_windows: !needs.windowed.is_empty(),
        })
    }

    /// Runs the script's statements, and what exists of the inputs.
    pub(super) fn play(&mut self) -> Result<()> {
        self.play_with(&mut |run| run.feed(Until::CaughtUp).map(drop))
    }

    /// The same, where `read` reads the inputs.
    pub(super) fn play_with(&mut self, read: Read<'_>) -> Result<()> {
        if take(&mut self.is_loading) {
            define(&mut self.driver, &self.options, &self.script, &self.outputs)?;
        }
        let actions = take(&mut self.script.actions);
        let mut writes_left = actions.iter().filter(|action| action.is_write()).count();
        for (index, action) in actions.into_iter().enumerate() {
            if action.is_read() {
                self.replay_inputs(read)?;
            }
            // A query that nothing can follow sees the closed windows.
            if writes_left == 0 {
                self.close_inputs()?;
            }
            self.stopped |= self.supervisor.is_asked_to_stop();
            if self.stopped {
                return Ok(());
            }
            if action.is_write() {
                writes_left -= 1;
            }
            if index >= self.script.done {
                self.act(action)?;
            }
        }

        if self.driver.in_transaction() {
            let error = Error::new(ErrorKind::Invalid, "the script ends in a transaction");
            return Err(error.with_hint("add COMMIT, or ROLLBACK"));
        }
        self.replay_inputs(read)?;
        self.close_inputs()
    }

    /// Takes records as they arrive, until they end, nothing more is wanted, or it is asked to stop.
    pub(super) fn follow(&mut self) -> Result<()> {
        if let Some(satisfied) = lock(&self.outputs)?.satisfied() {
            self.supervisor.stop_when(satisfied);
        }
        if !self.options.follow || self.stopped {
            return Ok(());
        }
        self.start_clock()?;
        self.feed(Until::Ended).map(drop)
    }

    /// Reads so many commits, and waits until they are published. Gives whether there may be more.
    pub(super) fn read_commits(&mut self, commits: u64) -> Result<bool> {
        let is_paused = self.feed(self.driver.after_commits(commits)?)?;
        self.driver.drain()?;
        Ok(is_paused)
    }

    /// From now on, time passes also when no input comes.
    pub(super) fn start_clock(&self) -> Result<()> {
        self.driver.start_clock()
    }

    /// Makes every step so far visible.
    pub(super) fn commit(&mut self) -> Result<()> {
        self.driver.end_commit()?;
        self.driver.drain()?;
        self.driver.acknowledge(&mut self.feeder)
    }

    /// A session of the engine.
    pub(super) fn engine(&self) -> Engine {
        self.driver.engine(self.script.dialect)
    }

    pub(super) fn outlet(&self) -> Outlet {
        self.driver.outlet()
    }

    pub(super) fn stop_when(&mut self, flag: Arc<AtomicBool>) {
        self.supervisor.stop_when(flag);
    }

    /// Sleeps until the flag is set and the thread is unparked, or until the engine or an output fails.
    pub(super) fn wait_for(&self, flag: &AtomicBool) -> Result<()> {
        self.supervisor.wake_at_failure();
        self.driver.wake_at_failure();
        while !flag.load(Ordering::Relaxed) {
            self.supervisor.check()?;
            self.driver.check()?;
            std::thread::park();
        }
        Ok(())
    }

    /// Commits what is left, and finishes the outputs. After a failure, they keep the commits before it.
    pub(super) fn finish(mut self, outcome: Result<()>) -> Result<Report> {
        if !self.options.is_live {
            self.driver.stop_clock();
        }
        if let Err(error) = outcome.and_then(|()| self.shut_down()) {
            // The first error is the one to report.
            _ = self.driver.drain();
            _ = lock(&self.outputs).and_then(|mut outputs| outputs.finish(false));
            _ = self.stats();
            _ = self.supervisor.tell_notices(self.feeder.merge());
            drop(self.driver);
            return Err(forget_failed_rounds(&self.options, &self.outputs, error));
        }
        let stats = self.stats()?;
        let mut warnings = input_warnings(self.feeder.merge(), &self.script.catalog);
        warnings.extend(lock(&self.outputs)?.summary());
        // A live engine's sessions have been told, and it was theirs to act on.
        if !self.options.is_live
            && let Some(failed) = self.driver.failures().into_iter().next()
        {
            self.options.observer.warn(&warnings)?;
            return Err(failed.error);
        }
        Ok(Report { stats, stopped: self.stopped, warnings })
    }

    fn act(&mut self, action: Action) -> Result<()> {
        if action.is_read() {
            self.driver.end_commit()?;
            // What it shows must follow the changes that the outputs show.
            if !action.is_write() || self.driver.in_transaction() {
                self.driver.drain()?;
            }
        }

        let reads_failed = action.is_read()
            && self.driver.failures().iter().any(|failed| action.relations_used().contains(&failed.relation.id));
        let Action { parsed, statement, bookmark, .. } = action;
        let outcome = match statement {
            // The rest of the script goes on, and the failure is reported at its end.
            Statement::Select(_) | Statement::Assert { .. } if reads_failed => return Ok(()),
            Statement::Define { .. } => return Ok(()),
            // Its view is one of the outputs.
            Statement::Push { .. } => return Ok(()),
            Statement::Assert { target, values, tombstone } => {
                let checked = lock(&self.outputs)?.assertions.check(&target, &values, tombstone);
                return checked.map_err(|error| parsed.locate(error));
            }
            statement => self.driver.execute(&parsed, statement, bookmark)?,
        };
        match outcome {
            Outcome::Rows(rows) => {
                lock(&self.outputs)?.pause()?;
                self.options.observer.tell(Event::Rows {
                    name: None,
                    rows: &rows,
                    more: false,
                    only: self.prints_one_result,
                })
            }
            Outcome::Done { notices, .. } => self.options.observer.warn(&notices),
            _ => Ok(()),
        }
    }

    fn replay_inputs(&mut self, read: Read<'_>) -> Result<()> {
        if self.inputs != InputState::Unread {
            return Ok(());
        }
        self.inputs = InputState::Replayed;
        read(self)?;
        if self.was_stopped && !self.stopped {
            self.driver.mark(STOPPED, "")?;
            self.driver.commit_every(self.commit_every)?;
            self.feeder.holds_commit = false;
        }
        Ok(())
    }

    /// Gives whether it has only paused.
    fn feed(&mut self, until: Until) -> Result<bool> {
        // Such a run may not end for months.
        let tells_at_once = self.options.follow || self.options.is_live;
        let review = &mut |inputs: &Merge| {
            if tells_at_once {
                self.supervisor.tell_notices(inputs)?;
            }
            self.supervisor.review(inputs)
        };
        match self.driver.feed(&mut self.feeder, until, review)? {
            Fed::All if tells_at_once => self.supervisor.tell_notices(self.feeder.merge())?,
            Fed::All => {}
            Fed::Paused => return Ok(true),
            Fed::Stopped => self.stopped = true,
            Fed::Unreadable(problem) => {
                self.driver.drain()?;
                return Err(lock(&self.outputs)?.stop_at(problem));
            }
        }
        Ok(false)
    }

    /// Ends the inputs once they have been read, unless more may follow.
    fn close_inputs(&mut self) -> Result<()> {
        if self.inputs != InputState::Replayed || self.stopped || self.options.is_endless() {
            return Ok(());
        }
        self.inputs = InputState::Closed;
        self.driver.close_input(self.has_windows)
    }

    fn shut_down(&mut self) -> Result<()> {
        let is_whole = !self.stopped || self.options.follow;
        // A commit that was cut short stays open in the log, so that a resumed run has the commits of an unbroken one.
        if is_whole || self.options.engine.state.is_none() {
            self.driver.end_commit()?;
        }
        self.driver.acknowledge(&mut self.feeder)?;
        self.driver.shut_down()?;
        if !self.options.is_live {
            self.driver.check_room()?;
        }
        lock(&self.outputs)?.finish(is_whole)
    }

    fn stats(&self) -> Result<Stats> {
        let stats = self.engine().stats();
        if let Some(path) = &self.options.stats {
            write_stats(path, &stats)?;
        }
        Ok(stats)
    }
}

fn define(driver: &mut Driver, options: &Options, script: &Script, outputs: &Mutex<Outputs>) -> Result<()> {
    options.observer.warn(&driver.define(script.change.as_ref(), &options.engine.rebuilt)?)?;
    lock(outputs)?.tell_of_failures(&driver.failures())
}

/// If a failing expression has stopped the run, takes its round out of the state again, so that its input can be mended.
///
/// The engine must have gone. Gives the error to report.
fn forget_failed_rounds(options: &Options, outputs: &Mutex<Outputs>, error: Error) -> Error {
    match (&options.engine.state, lock(outputs).ok().and_then(|outputs| outputs.stopped_at())) {
        (Some(directory), Some(step)) => roll_back(directory, step).err().unwrap_or(error),
        _ => error,
    }
}

/// Closing has ended every window for good, so a later record could only be lost.
fn check_nothing_follows(options: &Options, script: &Script, inputs: &mut Merge) -> Result<()> {
    let may_grow = options.follow || options.is_live || script.has_writes_left();
    if !may_grow && inputs.is_exhausted()? {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::State,
        format!("an earlier run ended the input with {CLOSE}, and its windows can take no more"),
    )
    .with_hint(format!("start again with a new state directory, and leave {CLOSE} out until the last run")))
}
