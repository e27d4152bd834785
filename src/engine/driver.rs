//! All that a replay can do to an engine.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use super::api::Engine;
use super::delivery::{Failed, Listen};
use super::demand::Demand;
use super::feeder::{Fed, Feeder, Until};
use super::outcome::Outcome;
use super::outlet::Outlet;
use super::session::Session;
use super::settings::Settings;
use super::shared::Shared;
use super::writer::{Asker, Mark, Writer};
use crate::durable::Recovery;
use crate::plan::RelationId;
use crate::sequence::Merge;
use crate::sql::{CatalogChange, Parsed, Statement};
use crate::{Dialect, Error, Result};

/// An engine whose statements are bound in advance, and whose commits go to a listener.
pub(crate) struct Driver(Session);

impl Driver {
    /// Starts an engine that commits after every so many steps. The listener gets all that is recovered, too.
    pub(crate) fn start(
        settings: &Settings,
        recovery: Option<Recovery>,
        demand: Demand,
        listener: Arc<Mutex<dyn Listen>>,
        commit_every: u64,
        may_answer_early: bool,
    ) -> Result<Self> {
        let opening = Box::new(move |writer: &mut Writer| {
            writer.commit_every(commit_every);
            writer.mark_outputs()
        });
        let shared = Shared::start(settings, recovery, demand, Some(listener), may_answer_early, opening)?;
        let mut session = Session::new(shared);
        session.is_script = true;
        Ok(Self(session))
    }

    /// Whether sessions are answered from cached tables, and all else waits for the state to load.
    pub(crate) fn is_loading(&self) -> bool {
        self.0.shared.store.shows_cached()
    }

    /// Installs the script's new definitions, and gives what the user should know of them. The names that are `rebuilt`
    /// may lose their history.
    pub(crate) fn define(&mut self, change: Option<&CatalogChange>, rebuilt: &BTreeSet<String>) -> Result<Vec<String>> {
        let mut writer = self.0.shared.writer()?;
        let defined = change.map(|change| writer.define(change, Asker::Script(rebuilt))).transpose()?;
        writer.catch_up(rebuilt)?;
        Ok(defined.map(|(notices, _)| notices).unwrap_or_default())
    }

    pub(crate) fn commit_every(&mut self, steps: u64) -> Result<()> {
        self.0.shared.writer()?.commit_every(steps);
        Ok(())
    }

    /// Sets a mark, which becomes durable with the next round.
    pub(crate) fn mark(&mut self, name: &str, value: &str) -> Result<()> {
        self.0.shared.writer()?.mark(name, value);
        Ok(())
    }

    /// From now on, time passes also when no input comes.
    pub(crate) fn start_clock(&self) -> Result<()> {
        self.0.shared.start_ticker()
    }

    pub(crate) fn stop_clock(&self) {
        self.0.shared.stop_ticker();
    }

    /// The views that have failed, in order.
    pub(crate) fn failures(&self) -> Vec<Failed> {
        let catalog = self.0.catalog();
        let failed = |(id, error): (&RelationId, &Error)| {
            Some(Failed { relation: catalog.by_id(*id)?.relation.clone(), error: error.clone() })
        };
        catalog.failures().iter().filter_map(failed).collect()
    }

    /// Fails if the sources hold more than the limit on state.
    pub(crate) fn check_room(&self) -> Result<()> {
        self.0.shared.progress.check_room()
    }

    /// Reads inputs. `should_stop` is asked between rounds, and other sessions may write then.
    pub(crate) fn feed(
        &mut self,
        feeder: &mut Feeder,
        until: Until,
        should_stop: &mut dyn FnMut(&Merge) -> Result<bool>,
    ) -> Result<Fed> {
        feeder.feed(&*self.0.shared, until, should_stop)
    }

    /// How far to read for so many more commits to be full.
    pub(crate) fn after_commits(&self, commits: u64) -> Result<Until> {
        Ok(Until::Steps(self.0.shared.writer()?.sequencer().steps_after(commits)))
    }

    /// Tells the inputs that want to know how far they are durable, unless a commit is open.
    pub(crate) fn acknowledge(&mut self, feeder: &mut Feeder) -> Result<()> {
        feeder.acknowledge(&mut *self.0.shared.writer()?)
    }

    /// Carries out a statement. If that makes a step, the `bookmark` is durable exactly if the step is.
    pub(crate) fn execute(&mut self, parsed: &Parsed, statement: Statement, bookmark: Option<Mark>) -> Result<Outcome> {
        self.0.execute(parsed, statement, Vec::new(), bookmark)
    }

    pub(crate) fn in_transaction(&self) -> bool {
        self.0.in_transaction()
    }

    /// Ends the open commit.
    pub(crate) fn end_commit(&mut self) -> Result<()> {
        self.0.shared.writer()?.end_commit()
    }

    /// Waits until the listener has had every commit that has ended.
    pub(crate) fn drain(&mut self) -> Result<()> {
        self.0.shared.writer()?.drain()
    }

    /// Adds the step that ends the input, which closes every window.
    pub(crate) fn close_input(&mut self, has_windows: bool) -> Result<()> {
        self.0.shared.writer()?.close_input(has_windows);
        Ok(())
    }

    /// Makes every step and the listener's position durable, for the next run to go on from.
    pub(crate) fn shut_down(&mut self) -> Result<()> {
        self.0.shared.writer()?.shut_down()
    }

    /// Fails if the engine has.
    pub(crate) fn check(&self) -> Result<()> {
        self.0.shared.writer().map(drop)
    }

    /// Has a failure of the engine unpark the calling thread.
    pub(crate) fn wake_at_failure(&self) {
        self.0.shared.progress.at_failure.listen();
    }

    pub(crate) fn outlet(&self) -> Outlet {
        Outlet(self.0.shared.clone())
    }

    /// A session of its own, which is open to any statement.
    pub(crate) fn engine(&self, dialect: Option<Dialect>) -> Engine {
        Engine::new(self.0.shared.clone(), dialect)
    }
}
