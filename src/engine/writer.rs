//! The one place where steps enter: it owns the sequencer, and sends its rounds to the workers.

use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::Sender;

use super::durability::Durability;
use super::progress::Progress;
use super::publisher::{Errand, RoundTicket, Ticket};
use super::transaction::Overlay;
use super::views::Views;
use super::{Demand, EngineBuilder, Listener};
use crate::render::Compute;
use crate::sequence::{Filled, Merge, Sequenced, Sequencer};
use crate::sql::{Catalog, Entry};
use crate::store::Store;
use crate::{Error, ErrorKind, Result};

pub(crate) struct Writer {
    pub(crate) sequencer: Sequencer,
    pub(crate) catalog: Catalog,
    pub(super) compute: Compute,
    pub(super) workers: usize,
    pub(super) views: Views,
    pub(super) store: Store,
    pub(super) progress: Arc<Progress>,
    pub(super) tickets: Sender<Ticket>,
    pub(super) listener: Option<Listener>,
    pub(super) durability: Option<Durability>,
    /// The source tables as they will be once every step has settled, if a statement has needed that.
    pub(super) overlay: Option<Overlay>,
    /// Sources whose `PATH` is still to be read.
    pub(super) unread_files: Vec<Arc<Entry>>,
    /// A catalog that readers see with the next commit.
    pub(super) unpublished: Option<Catalog>,
    rounds: u64,
}

impl Writer {
    pub(super) fn new(
        compute: Compute,
        settings: &EngineBuilder,
        demand: Demand,
        listener: Option<Listener>,
        (store, progress, tickets): (Store, Arc<Progress>, Sender<Ticket>),
    ) -> Result<Self> {
        let workers = settings.worker_count()?;
        Ok(Self {
            sequencer: Sequencer::new(workers),
            catalog: Catalog::new(settings.functions.clone()),
            compute,
            workers,
            views: Views::new(demand),
            store,
            progress,
            tickets,
            listener,
            durability: None,
            overlay: None,
            unread_files: Vec::new(),
            unpublished: None,
            rounds: 0,
        })
    }

    /// Takes what the inputs have ready, up to the end of a round, or with `one_commit` of a commit.
    pub(crate) fn fill(&mut self, merge: &mut Merge, one_commit: bool) -> Result<Filled> {
        let one_commit = one_commit || self.is_checkpoint_due();
        let filled = merge.fill(&mut self.sequencer, one_commit);
        if self.durability.is_some() {
            merge.positions().for_each(|(input, position)| self.mark(input, position));
        }
        let unread =
            merge.inputs().map(|input| input.reader.progress()).filter_map(|(read, all)| all?.checked_sub(read));
        let unread = unread.sum();
        self.progress.adjust(|stats| stats.unread_bytes = unread);
        if filled == Ok(Filled::Full) {
            self.submit()?;
        }
        filled
    }

    /// Ends the open commit, and sends it off.
    pub(crate) fn end_commit(&mut self) -> Result<()> {
        self.sequencer.end_commit();
        self.submit()?;
        self.drop_unheard()
    }

    /// Ends the open commit, and waits until it is visible.
    pub(crate) fn settle(&mut self) -> Result<()> {
        self.end_commit()?;
        self.drain()
    }

    /// Waits for the rounds that have been sent.
    pub(crate) fn drain(&self) -> Result<()> {
        self.progress.wait_for_rounds(self.rounds)
    }

    /// Whether every step is visible.
    pub(super) fn is_settled(&self) -> bool {
        !self.sequencer.has_open_steps() && !self.sequencer.has_round() && self.progress.rounds() == self.rounds
    }

    /// Sends the steps so far to the workers. It blocks only while too many rounds are in flight.
    pub(crate) fn submit(&mut self) -> Result<()> {
        if self.sequencer.has_round() { self.submit_round() } else { Ok(()) }
    }

    /// Has the operators look for their largest groups, which they do in a round.
    pub(super) fn find_largest_groups(&mut self) -> Result<()> {
        self.settle()?;
        self.compute.find_largest_groups()?;
        self.submit_round()?;
        self.drain()
    }

    fn submit_round(&mut self) -> Result<()> {
        let mut sequenced = self.sequencer.finish_round();
        self.views.lighten(&mut sequenced.feeds);
        let logged = self.log(Some(&sequenced));
        self.send(sequenced, Errand::Publish(logged))?;
        self.checkpoint_if_due().map_err(|error| self.fail(error))
    }

    pub(super) fn send(&mut self, sequenced: Sequenced, errand: Errand) -> Result<()> {
        let Sequenced { round, feeds, first_commit, records, unreadable } = sequenced;
        let catalog = self.unpublished.take_if(|_| !round.commit_ends.is_empty());
        let submit = if matches!(errand, Errand::Save(_)) { Compute::submit_and_save } else { Compute::submit };
        let ticket = RoundTicket { first_commit, records, unreadable, errand, sequenced_at: Instant::now(), catalog };
        submit(&mut self.compute, round, feeds).map_err(|error| self.fail(error))?;
        self.rounds += 1;
        self.progress.adjust(|stats| stats.pending_records += records);
        let sent = self.tickets.send(Ticket::Round(Box::new(ticket)));
        sent.map_err(|_| self.fail(Error::new(ErrorKind::Worker, "the engine has stopped")))?;
        self.progress.check()
    }

    /// Gives up, when the workers or the state directory are no longer in step with the sequencer.
    pub(crate) fn fail(&self, error: Error) -> Error {
        let error = self.progress.fail(error);
        self.store.close(Some(error.clone()));
        error
    }
}
