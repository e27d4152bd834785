//! Carrying out DDL. New relations are tried before anything is logged, so that a statement that fails leaves no trace.

use std::collections::BTreeSet;
use std::mem::take;
use std::sync::Arc;

use crossbeam_channel::{RecvTimeoutError, bounded};

use super::Writer;
use crate::Result;
use crate::durable::Receipt;
use crate::engine::mailbox::{Purpose, stopped};
use crate::engine::records::for_successor;
use crate::engine::roster::Redefinition;
use crate::engine::seeds::Seeds;
use crate::engine::succession::{Succession, has_had_records};
use crate::operators::Fuse;
use crate::plan::RelationId;
use crate::runtime::SourceId;
use crate::sequence::{Resumption, Sequenced, Written};
use crate::sql::{CatalogChange, Entry, Planned};
use crate::store::{CANCEL_CHECK, Guard};

/// Who asks for a change.
pub(in crate::engine) enum Asker<'a> {
    /// With the names that may lose their history.
    Script(&'a BTreeSet<String>),
    /// With the writes of its transaction, which are in the same step.
    Session(&'a Guard, Vec<Written>),
}

impl Writer {
    /// Makes all that was recovered visible, and goes on with the sources' files, which may have grown.
    pub(in crate::engine) fn open_to_sessions(&mut self, rebuilt: &BTreeSet<String>) -> Result<()> {
        let with_files = self.views.catalog().entries().filter(|entry| entry.properties.text("PATH").is_some());
        self.unread_files = with_files.map(|entry| entry.relation.id).collect();
        self.catch_up(rebuilt)?;
        if self.sequencer.has_started() { self.settle() } else { Ok(()) }
    }

    /// After a restart, tries the failed views on the tables as they are now, and brings the clock up to date.
    pub(in crate::engine) fn catch_up(&mut self, rebuilt: &BTreeSet<String>) -> Result<()> {
        let mut untried: BTreeSet<RelationId> = self.views.catalog().failures().keys().copied().collect();
        while let Some(first) = untried.pop_first() {
            let group = self.failed_with(first);
            untried.retain(|id| group.iter().all(|view| view.id() != *id));
            let is_named = group.iter().any(|view| rebuilt.contains(&view.entry.relation.name.to_lowercase()));
            let needs_only_tables = |view: &Planned| !view.entry.relation.is_stream() && !view.plan.reads_streams();
            if self.views.demand.stored.is_none() && (is_named || group.iter().all(needs_only_tables)) {
                let change = CatalogChange::restarting(group, self.views.catalog());
                // If they fail again, they stay as they were.
                _ = self.define(&change, Asker::Script(rebuilt));
                self.pipeline.progress().check()?;
            }
        }
        self.catch_up_with_clock()
    }

    /// Carries out DDL, and gives what the user should know of it and the number of its commit.
    ///
    /// That is a step, in which new views take in the current rows of their tables, unless a script has yet to start.
    pub(in crate::engine) fn define(&mut self, change: &CatalogChange, asker: Asker<'_>) -> Result<(Vec<String>, u64)> {
        let has_started = self.sequencer.has_started();
        let (rebuilt, guard, writes) = match asker {
            Asker::Script(_) if !has_started || !change.has_relations() => {
                self.define_at_once(change)?;
                return Ok((Vec::new(), self.sequencer.open_commit()));
            }
            Asker::Script(rebuilt) => (Some(rebuilt), &Guard::default(), Vec::new()),
            Asker::Session(guard, writes) => {
                self.views.demand.check(change, self.views.catalog())?;
                self.claims.check(change, self.views.catalog())?;
                (None, guard, writes)
            }
        };
        if has_started {
            self.settle()?;
        }
        let catalog = self.views.readers_catalog(change);
        let writes = writes.into_iter().map(|written| for_successor(written, &catalog)).collect::<Result<Vec<_>>>()?;
        self.check_writes(&writes)?;

        let begun = self.sequencer.resumption().begun;
        let notices = change.created.iter().filter_map(|view| self.missed_events(&view.entry, &begun)).collect();
        let succession = Succession::of(change, &self.views.whole(), self.views.catalog().failures(), &begun, rebuilt)?;
        let mut seeds = self.views.seeds(&change.created)?;
        let saved = self.save(&succession.givers())?;
        seeds.inherited = succession.inheritance(saved, &seeds.tables, &self.sequencer.resumption().blank_round())?;
        self.try_out(change, &seeds, guard)?;
        drop(seeds);

        if rebuilt.is_none() {
            self.read_files_later(&change.created);
        }
        self.replace_relations(change).map_err(|error| self.fail(error))?;
        Ok((notices, self.take_step(writes, None, None)?))
    }

    /// The sources whose files are still to be read, less those that have been dropped since.
    pub(in crate::engine) fn take_unread_files(&mut self) -> Vec<Arc<Entry>> {
        let unread = take(&mut self.unread_files);
        unread.into_iter().filter_map(|id| self.views.catalog().by_id(id).cloned()).collect()
    }

    /// Keeps a source as it is, and from any other input, until the claim is dropped.
    pub(in crate::engine) fn claim(&mut self, source: &Entry) -> Result<Arc<()>> {
        self.claims.add(source, self.views.demand.followed.contains(&source.relation.id))
    }

    /// For a change that no rows can be affected by.
    fn define_at_once(&mut self, change: &CatalogChange) -> Result<()> {
        if let Some(journal) = &mut self.journal {
            journal.record(change);
        }
        self.install(change).map_err(|error| self.fail(error))?;
        self.store.show_environment(self.views.catalog()).map_err(|error| self.fail(error))
    }

    /// Carries out a change with no trial, between two commits.
    pub(super) fn install(&mut self, change: &CatalogChange) -> Result<()> {
        for id in self.views.removed_by(change) {
            self.pipeline.compute().remove(id)?;
        }
        for planned in &change.created {
            self.views.start(planned, self.pipeline.compute())?;
        }
        self.pipeline.redefine(self.redefinition(change));
        self.adopt(change);
        Ok(())
    }

    /// Runs the new relations beside the old, for the rounds that give them their first rows, and logs the outcome.
    fn try_out(&mut self, change: &CatalogChange, seeds: &Seeds, guard: &Guard) -> Result<()> {
        let mut fuses = Vec::new();
        for planned in &change.created {
            fuses.extend(self.views.start(planned, self.pipeline.compute()).map_err(|error| self.fail(error))?);
        }
        let (reply, answer) = bounded(1);
        let mut rounds = Vec::new();
        let mut parts = seeds.parts().peekable();
        while let Some(feeds) = parts.next() {
            let round = self.sequencer.seed(Vec::new());
            rounds.push((round.clone(), self.sequencer.resumption()));
            if let Err(cancelled) = guard.check(0) {
                fuses.iter().for_each(|fuse| fuse.blow(round.round.start, cancelled.clone()));
            }
            if parts.peek().is_none() || fuses.iter().any(Fuse::has_blown) {
                self.pipeline.send(Sequenced { feeds, ..round }, Purpose::Trial(self.redefinition(change), reply))?;
                break;
            }
            self.pipeline.send(Sequenced { feeds, ..round }, Purpose::Seed)?;
        }

        let step = self.sequencer.resumption().next_step - 1;
        let verdict = loop {
            match (answer.recv_timeout(CANCEL_CHECK), guard.check(0)) {
                (Ok(verdict), _) => break verdict,
                (Err(RecvTimeoutError::Disconnected), _) => break Err(stopped()),
                (_, Err(cancelled)) => fuses.iter().for_each(|fuse| fuse.blow(step, cancelled.clone())),
                (_, Ok(())) => {}
            }
        };
        self.pipeline.drain()?;
        self.log_trial(rounds, verdict.is_ok().then_some((change, seeds))).map_err(|error| self.fail(error))?;
        if verdict.is_err() {
            for planned in change.created.iter().rev() {
                self.pipeline.compute().remove(planned.id()).map_err(|error| self.fail(error))?;
            }
        }
        verdict
    }

    /// Logs a trial's rounds, each with where the sequence stood after it. They are empty unless its change `stands`.
    fn log_trial(
        &mut self,
        rounds: Vec<(Sequenced, Resumption)>,
        stands: Option<(&CatalogChange, &Seeds)>,
    ) -> Result<()> {
        let Some(journal) = &mut self.journal else { return Ok(()) };
        let Some((change, seeds)) = stands else {
            rounds.into_iter().for_each(|(round, sequence)| drop(journal.append(round, sequence)));
            return Ok(());
        };
        journal.record(change);
        // The parts are read again, and one at most waits for the disk. The last is durable once the next round is.
        let mut receipt = None;
        for ((round, sequence), feeds) in rounds.into_iter().zip(seeds.parts()) {
            let earlier = receipt.replace(journal.append_continued(Sequenced { feeds, ..round }, sequence));
            earlier.map_or(Ok(()), Receipt::wait)?;
        }
        seeds.tables.check()
    }

    /// Takes away what a change drops, once what it creates is running.
    fn replace_relations(&mut self, change: &CatalogChange) -> Result<()> {
        for id in self.views.removed_by(change).into_iter().filter(|&id| change.get(id).is_none()) {
            self.pipeline.compute().remove(id)?;
        }
        self.adopt(change);
        Ok(())
    }

    fn redefinition(&self, change: &CatalogChange) -> Redefinition {
        Redefinition { catalog: self.views.readers_catalog(change), created: change.created.clone() }
    }

    fn adopt(&mut self, change: &CatalogChange) {
        let failures = self.views.catalog().failures().len();
        self.views.adopt(change);
        self.overlay = None;
        let sources = self.views.catalog().entries().filter(|entry| entry.is_source());
        self.sequencer.times_mut().retain(&sources.map(|source| source.relation.origin).collect());
        self.shape_rounds();
        if self.views.catalog().failures().len() != failures {
            self.note_failures();
        }
    }

    /// A failed view, with the failed ones that it reads or is read by, and so on, in order.
    fn failed_with(&self, first: RelationId) -> Vec<Planned> {
        let mut group = BTreeSet::from([first]);
        loop {
            let is_read =
                |view: &Planned| group.iter().any(|id| self.views.installed()[id].entry.reads.contains(&view.id()));
            let mut others = self.views.failed().filter(|view| !group.contains(&view.id()));
            let Some(next) = others.find(|view| view.entry.reads_any(&group) || is_read(view)) else { break };
            let id = next.id();
            drop(others);
            group.insert(id);
        }
        group.iter().map(|id| self.views.installed()[id].clone()).collect()
    }

    /// Notes the new sources that name a file, unless it has been read for the source that they replace.
    fn read_files_later(&mut self, created: &[Planned]) {
        for new in created.iter().map(|planned| &planned.entry).filter(|entry| entry.properties.text("PATH").is_some())
        {
            let old = new.replaces.and_then(|id| self.views.catalog().by_id(id));
            let is_read = |old: &Arc<Entry>| {
                old.relation.origin == new.relation.origin && !self.unread_files.contains(&old.relation.id)
            };
            if !old.is_some_and(is_read) {
                self.unread_files.insert(new.relation.id);
            }
        }
    }

    /// Tells the user that a new view, which is about to be added, sees only a stream's later events.
    fn missed_events(&self, view: &Entry, begun: &[SourceId]) -> Option<String> {
        if view.replaces.is_some() {
            return None;
        }
        let catalog = self.views.catalog();
        let read = view.reads.iter().filter_map(|&id| catalog.by_id(id));
        let mut streams = read.filter(|read| read.relation.is_stream());
        let stream = streams.find(|stream| has_had_records(stream.relation.id, catalog, begun))?;
        Some(format!("{} sees only the events that come to {} from now on", view.relation.name, stream.relation.name))
    }
}
