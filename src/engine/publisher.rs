//! The thread that receives settled rounds, and shows their commits to readers, push queries and outputs.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, at, bounded, never, select_biased};

use super::alarm::Alarm;
use super::caching::Caching;
use super::delivery::{Committed, Delivery, Failed, Listener, lock};
use super::demand::Demand;
use super::lateness::LateLog;
use super::mailbox::{Mailbox, Message, Purpose, SentRound};
use super::progress::{Progress, Tally};
use super::push::Tapped;
use super::roster::{Redefinition, Roster, rows_of_predecessor};
use super::state_limit::{Excess, Holdings, StateLimit};
use super::stats::OperatorStats;
use crate::durable::StateQueue;
use crate::plan::{Relation, RelationId};
use crate::render::{Outcomes, Settled, SettledCommit, location_of};
use crate::runtime::{Problem, Step, catch_panic};
use crate::sql::{Catalog, Planned};
use crate::store::Store;
use crate::{Error, Result};

/// With the one that is being published, this bounds the rounds in flight.
const QUEUED_ROUNDS: usize = 2;

pub(super) struct Publisher {
    pub(super) outcomes: Outcomes,
    pub(super) store: Store,
    pub(super) demand: Arc<Demand>,
    pub(super) roster: Roster,
    pub(super) listener: Option<Listener>,
    pub(super) progress: Arc<Progress>,
    pub(super) alarm: Arc<Alarm>,
    pub(super) limit: Option<StateLimit>,
    pub(super) late_log: LateLog,
    /// `None` if there is no durable state.
    pub(super) state_queue: Option<StateQueue>,
    /// `None` also if no session can ask.
    pub(super) caching: Option<Caching>,
    /// What has come of the rounds that lead up to a trial.
    pub(super) seeded: Option<Settled>,
}

impl Publisher {
    pub(super) fn spawn(self) -> Result<(Mailbox, JoinHandle<()>)> {
        let (sender, messages) = bounded(QUEUED_ROUNDS);
        let thread = thread::Builder::new().name("publisher".to_owned()).spawn(move || self.run(&messages));
        Ok((Mailbox(sender), thread.map_err(|cause| Error::io("start a thread", cause))?))
    }

    /// It goes on after a failure, so that nobody who sends to it is left waiting.
    fn run(mut self, messages: &Receiver<Message>) {
        let failures = self.outcomes.failures();
        loop {
            let warning_due = self.late_log.next_due().map_or_else(never, at);
            let outcome = select_biased! {
                recv(messages) -> message => match message {
                    Ok(Message::Round(round)) => catch_panic("the publisher", || self.publish(*round)),
                    Ok(Message::ListOperators(reply)) => {
                        _ = reply.send(self.operators());
                        Ok(())
                    }
                    Ok(Message::WatchKeys(view, reply)) => {
                        _ = reply.send(self.roster.watch_keys(view, &self.store.snapshot()));
                        Ok(())
                    }
                    Ok(Message::Stop) | Err(_) => return,
                },
                recv(failures) -> _ => self.outcomes.check(),
                recv(warning_due) -> _ => self.tell_of_late_records(),
            };
            if let Err(error) = outcome {
                self.progress.fail(error);
            }
        }
    }

    fn operators(&self) -> Vec<OperatorStats> {
        let is_running = |id| self.roster.catalog.by_id(id).is_some() && !self.roster.has_failed(id);
        self.outcomes.operators().iter().filter(|operator| is_running(operator.view)).map(OperatorStats::new).collect()
    }

    fn publish(&mut self, sent: SentRound) -> Result<()> {
        self.progress.check()?;
        let mut settled = self.outcomes.next()?;
        if let Some(queue) = &self.state_queue {
            queue.write(take(&mut settled.delta));
        }
        if let Some(earlier) = self.seeded.take() {
            settled.absorb(earlier);
        }
        let is_new = !matches!(sent.purpose, Purpose::Restore | Purpose::Repeat);
        let mut tapped = BTreeMap::new();
        for redefinition in &sent.redefinitions {
            self.adopt(redefinition, &settled, &mut tapped);
        }
        match sent.purpose {
            Purpose::New(Some(receipt)) => receipt.wait()?,
            Purpose::Save(reply) => _ = reply.send(take(&mut settled.saved)),
            Purpose::Seed => {
                self.seeded = Some(settled);
                self.progress.advance(Tally::default(), 0, None);
                return Ok(());
            }
            Purpose::Trial(redefinition, reply) => {
                let verdict = self.judge(&redefinition, &settled);
                match verdict {
                    Ok(()) => self.adopt(&redefinition, &settled, &mut tapped),
                    Err(_) => self.discard(&redefinition),
                }
                _ = reply.send(verdict);
            }
            // A checkpoint's rows had their problems reported when they were new.
            Purpose::Restore => settled.commits.iter_mut().for_each(|commit| commit.problems.clear()),
            Purpose::New(None) | Purpose::Repeat => {}
        }

        settled.failures.extend(sent.failures);
        let causes = self.find_failures(&mut settled);
        let mut failed = self.fail(causes)?;
        self.leave_out_failed(&mut settled);
        self.alarm.set(settled.alarm);
        if self.listener.is_some() {
            let late = if is_new { take(&mut settled.late) } else { BTreeMap::new() };
            self.late_log.note(&settled.round, &sent.feeds, late, &self.roster.catalog);
        }
        for (id, updates) in take(&mut settled.tapped) {
            if let Some(entry) = self.roster.catalog.by_id(id) {
                tapped
                    .entry(entry.relation.lineage)
                    .or_default()
                    .push(Tapped { updates: updates.into(), has_all_columns: true });
            }
        }

        let Settled { round, commits, .. } = settled;
        let steps = round.start..round.end;
        let first_commit = sent.first_commit;
        let mut delivery = Delivery { failed: failed.clone(), steps, first_commit, is_new, ..Delivery::default() };
        self.show(commits, sent.unreadable, &mut delivery)?;
        self.progress.queries.forward(&round, first_commit, &tapped);
        let mut tally = Tally::of(&delivery, self.demand.has_sessions);
        let first_commit = first_commit + delivery.commits.len() as u64;
        self.deliver(delivery)?;

        let too_large = self.enforce_limit()?;
        if !too_large.is_empty() {
            failed.extend_from_slice(&too_large);
            self.deliver(Delivery {
                failed: too_large,
                steps: round.end..round.end,
                first_commit,
                is_new,
                ..Delivery::default()
            })?;
        }
        self.tell_of_late_records()?;
        tally.add_failures(&failed, first_commit - u64::from(!round.commit_ends.is_empty()));
        self.progress.advance(tally, sent.records, is_new.then(|| sent.sent_at.elapsed()));
        self.store.tidy();
        Ok(())
    }

    /// Numbers a round's commits and shows them to readers. The `delivery` gets them, with their unreadable records.
    fn show(
        &mut self,
        commits: Vec<SettledCommit>,
        unreadable: Vec<(Step, Problem)>,
        delivery: &mut Delivery,
    ) -> Result<()> {
        let mut unreadable = unreadable.into_iter().peekable();
        for (SettledCommit { end, mut changes, problems }, number) in commits.into_iter().zip(delivery.first_commit..) {
            let earlier = std::iter::from_fn(|| unreadable.next_if(|(step, _)| *step < end));
            let problems = earlier.map(|(_, problem)| problem).chain(problems).collect();
            let shown = self.store.snapshot();
            let created = self.roster.publish(&shown, &mut changes);
            shown.check()?;
            let catalog = &self.roster.catalog;

            let mut for_readers = Vec::new();
            let mut for_outputs = Vec::new();
            for (id, rows) in changes {
                let Some(relation) = catalog.by_id(id).map(|entry| &entry.relation) else { continue };
                if let Some(limit) = &mut self.limit
                    && self.demand.stores(relation)
                {
                    limit.note(id, &rows);
                }
                match (self.demand.has_sessions || self.demand.stores(relation), self.demand.watches(relation)) {
                    (true, true) => {
                        for_readers.push((id, rows.clone()));
                        for_outputs.push((relation.lineage, rows));
                    }
                    (true, false) => for_readers.push((id, rows)),
                    (false, _) => for_outputs.push((relation.lineage, rows)),
                }
            }
            for_outputs.sort_by_key(|(lineage, _)| *lineage);

            let new_tables = created.as_ref().map(|created| {
                let relations = created.iter().map(|entry| entry.relation.clone());
                (catalog.clone(), relations.filter(|relation| self.demand.stores(relation)).collect())
            });
            if let Some(caching) = &self.caching {
                caching.note_commit(&shown, number, new_tables.as_ref(), &for_readers)?;
            }
            drop(shown);
            // With no sessions, nobody asks for the number of the commit.
            if self.demand.has_sessions || new_tables.is_some() || !for_readers.is_empty() {
                self.store.publish(number, new_tables, for_readers);
            }
            if let Some(limit) = &mut self.limit
                && created.is_some()
            {
                limit.count_again(catalog, &self.store.snapshot());
            }
            let redefined = created.map(|created| (catalog.clone(), created));
            delivery.commits.push(Committed { number, changes: for_outputs, problems, redefined });
        }
        delivery.unreadable = unreadable.map(|(_, problem)| problem).collect();
        delivery.has_open_errors = self.outcomes.open.has_errors();
        Ok(())
    }

    fn deliver(&self, delivery: Delivery) -> Result<()> {
        self.listener.as_ref().map_or(Ok(()), |listener| lock(listener)?.receive(delivery))
    }

    fn tell_of_late_records(&mut self) -> Result<()> {
        match (&self.listener, self.late_log.take_warnings()) {
            (Some(listener), warnings) if !warnings.is_empty() => lock(listener)?.warn(&warnings),
            _ => Ok(()),
        }
    }
}

/// Redefinitions.
impl Publisher {
    /// Whether new relations have taken in their first rows, and within the limit.
    fn judge(&mut self, redefinition: &Redefinition, settled: &Settled) -> Result<()> {
        let is_new = |id: RelationId| redefinition.created.iter().any(|planned| planned.id() == id);
        if let Some((_, cause)) = settled.failures.iter().filter(|(id, _)| is_new(*id)).min_by_key(|(id, _)| *id) {
            return Err(cause.clone());
        }
        let catalog = self.roster.catalog_after(redefinition);
        match self.excess_in(&catalog, redefinition.created.iter().map(Planned::id).collect())? {
            Some(Excess { holders, error, .. }) if holders.iter().any(|&id| is_new(id)) => Err(error),
            _ => Ok(()),
        }
    }

    fn discard(&mut self, redefinition: &Redefinition) {
        for planned in &redefinition.created {
            self.outcomes.open.discard(planned.id(), &location_of(&planned.entry.relation.name));
        }
    }

    /// Push queries get all the rows of a table that replaces one of theirs, so the old ones are added to `tapped`.
    fn adopt(
        &mut self,
        redefinition: &Redefinition,
        settled: &Settled,
        tapped: &mut BTreeMap<RelationId, Vec<Tapped>>,
    ) {
        self.roster.adopt(redefinition);
        self.progress.set_failures(self.roster.catalog.failures().clone());
        let relations = || redefinition.created.iter().map(|planned| &planned.entry.relation);
        self.progress.queries.review(&self.roster.catalog, &relations().map(|new| new.lineage).collect());

        let read = self.progress.queries.lineages_read();
        let shown = self.store.snapshot();
        for table in relations().filter(|new| read.contains(&new.lineage)) {
            let updates = rows_of_predecessor(table, &shown).map(|(row, copies)| (row, settled.round.start, -copies));
            tapped
                .entry(table.lineage)
                .or_default()
                .push(Tapped { updates: Arc::new(updates.collect()), has_all_columns: false });
        }
        for planned in &redefinition.created {
            self.late_log.add_view(planned);
        }
    }
}

/// Failures.
impl Publisher {
    fn find_failures(&mut self, settled: &mut Settled) -> Vec<(RelationId, Error)> {
        let mut causes = take(&mut settled.failures);
        causes.sort_by_key(|(id, _)| *id);
        let shown = self.store.snapshot();
        let mut lens = BTreeMap::new();
        for (id, changes) in settled.commits.iter().flat_map(|commit| &commit.changes) {
            let len = lens.entry(*id).or_insert_with(|| shown.table_len(*id) as i128);
            let is_view = self.roster.catalog.by_id(*id).is_some_and(|entry| !entry.is_source());
            if is_view && let Err(cause) = self.roster.check(*id, changes, len) {
                causes.push((*id, cause));
            }
        }
        causes
    }

    fn fail(&mut self, causes: Vec<(RelationId, Error)>) -> Result<Vec<Failed>> {
        let failed = self.roster.fail(causes);
        if !failed.is_empty() {
            let catalog = &self.roster.catalog;
            // The rows that an output has are kept, for their difference from those of a new definition.
            // So are a source's, which its next definition starts from.
            let relations = failed.iter().map(|failed| failed.relation.clone());
            let is_kept = |relation: &Relation| self.demand.watches(relation) || catalog.are_sources(&[relation.id]);
            let freed: Vec<_> = relations.filter(|relation| !is_kept(relation)).collect();
            self.store.show_failures(catalog.failures(), &freed);
            self.progress.queries.review(catalog, &BTreeSet::new());
            self.progress.set_failures(catalog.failures().clone());
            self.caching.as_ref().map_or(Ok(()), |caching| caching.note_failures(&self.store.snapshot()))?;
        }
        Ok(failed)
    }

    fn leave_out_failed(&mut self, settled: &mut Settled) {
        for view in self.roster.catalog.failures().keys().filter_map(|&id| self.roster.catalog.by_id(id)) {
            let id = view.relation.id;
            let location = location_of(&view.relation.name);
            self.outcomes.open.discard(id, &location);
            for commit in &mut settled.commits {
                commit.changes.retain(|(own, _)| *own != id);
                commit.problems.retain(|problem| problem.location != location);
            }
        }
    }

    fn excess_in(&mut self, catalog: &Catalog, fresh: Vec<RelationId>) -> Result<Option<Excess>> {
        let Some(limit) = &mut self.limit else { return Ok(None) };
        let outputs = self.listener.as_ref().map(|listener| lock(listener)?.held_bytes()).transpose()?;
        let tables = self.store.snapshot();
        let queries = self.progress.queries.held();
        let outputs = outputs.unwrap_or_default();
        Ok(limit.excess(&Holdings { catalog, outcomes: &self.outcomes, tables, fresh, outputs, queries }))
    }

    /// Fails the largest views until state is within its limit. If a source is larger than any, it takes no more rows.
    fn enforce_limit(&mut self) -> Result<Vec<Failed>> {
        let mut failed = Vec::new();
        if self.limit.is_none() {
            return Ok(failed);
        }
        // Until then a table also holds the rows that have just left it.
        self.store.tidy();
        let mut refusal = None;
        while let Some(Excess { largest, error, .. }) =
            self.excess_in(&self.roster.catalog.clone(), self.roster.unpublished())?
        {
            match largest {
                None => self.progress.queries.stop_largest(error),
                Some(id) if !self.roster.catalog.are_sources(&[id]) => failed.extend(self.fail(vec![(id, error)])?),
                Some(_) => {
                    refusal = Some(error);
                    break;
                }
            }
        }
        self.progress.set_excess(refusal);
        Ok(failed)
    }
}
