//! Subscriptions and push queries, which last as long as someone listens.

use std::sync::Arc;

use super::Writer;
use crate::Result;
use crate::plan::{Planner, Relation};
use crate::runtime::Round;
use crate::sql::{Entry, Planned};
use crate::store::{Guard, Subscription};

impl Writer {
    pub(in crate::engine) fn subscribe(&mut self, name: &str) -> Result<Subscription> {
        let relation = self.views.catalog().find(name)?.relation.clone();
        self.store.snapshot().catalog().check_readable(&[relation.id])?;
        if self.views.is_unwatched(&relation) {
            self.settle()?;
            self.views.subscribe(&relation, self.pipeline.compute())?;
        }
        Ok(self.store.subscribe(&relation))
    }

    /// Starts a push query. It takes no step, and leaves nothing in the log.
    pub(in crate::engine) fn push_query(&mut self, view: Entry, guard: Guard) -> Result<Subscription> {
        self.views.catalog().check_has(&view.reads)?;
        let planner = Planner { is_durable: false, ..self.views.planner() };
        let query = Planned::new(Arc::new(view), self.views.catalog(), planner)?;
        self.settle()?;
        let tables = self.views.tables_to_start_from(&query, &[])?;
        self.views.tap_for(&query, self.pipeline.compute())?;

        let sequence = self.sequencer.resumption();
        let (start, end) = (sequence.next_step - 1, sequence.next_step);
        let now = self.sequencer.read_clock();
        let first = Round { start, end, commit_ends: vec![end], silent: Some(start), now, ..sequence.blank_round() };
        let alarm = self.alarm.clone();
        let subscription =
            self.pipeline.progress().queries.start(query, (tables, self.store.snapshot()), first, guard, alarm)?;
        self.shape_rounds();
        Ok(subscription)
    }

    /// It must be settled.
    pub(in crate::engine) fn add_sink(&mut self, relation: &Relation) -> Result<()> {
        self.views.add_sink(relation, self.pipeline.compute())
    }

    /// Stops the work that was done for subscribers who have gone. No commit may be open.
    pub(in crate::engine) fn drop_unheard(&mut self) -> Result<()> {
        let tapped = self.pipeline.progress().queries.lineages_read();
        if self.views.has_unheard(&tapped) {
            self.pipeline.drain()?;
            self.views.drop_unheard(&tapped, self.pipeline.compute())?;
            self.shape_rounds();
        }
        Ok(())
    }
}
