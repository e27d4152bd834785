//! All that a replay can do to an engine.

use std::sync::{Arc, Mutex};

use super::api::Engine;
use super::delivery::Listen;
use super::feeder::{Fed, Feeder, Until};
use super::session::Session;
use super::settings::Settings;
use super::shared::Shared;
use super::statement::Outcome;
use super::views::Demand;
use super::writer::Mark;
use crate::durable::Recovery;
use crate::sequence::Merge;
use crate::sql::{CatalogChange, Parsed, Statement};
use crate::{Dialect, Result};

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
    ) -> Result<Self> {
        let shared = Shared::start(settings, recovery, demand, Some(listener))?;
        let mut writer = shared.writer()?;
        writer.commit_every(commit_every);
        writer.mark_outputs()?;
        drop(writer);
        Ok(Self(Session::new(shared)))
    }

    /// Installs definitions, and gives what the user should know of them.
    pub(crate) fn define(&mut self, change: &CatalogChange) -> Result<Vec<String>> {
        self.0.shared.writer()?.define(change)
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

    /// A session of its own, which is open to any statement.
    pub(crate) fn engine(&self, dialect: Option<Dialect>) -> Engine {
        Engine::new(self.0.shared.clone(), dialect)
    }
}
