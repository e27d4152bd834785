//! Steps in which only time passes, and what rounds must carry of time.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::Writer;
use crate::plan::PhysicalPlan;
use crate::runtime::{SourceId, StreamTime};
use crate::sequence::time_text;
use crate::setting::NOW;
use crate::value::time::MICROS_PER_MILLI;
use crate::{Error, ErrorKind, Result};

impl Writer {
    /// Commits a step if the alarm `has_rung`, and one if sources have been quiet for the timeout.
    pub(in crate::engine) fn pass_time(&mut self, has_rung: bool, idle_timeout: Option<Duration>) -> Result<()> {
        self.pipeline.progress().check()?;
        let lulls = match idle_timeout {
            Some(timeout) => {
                let plans = self.plans();
                self.quiet.due_lulls(closing_times(&plans), timeout, &mut self.sequencer)
            }
            None => Vec::new(),
        };
        if !has_rung && lulls.is_empty() {
            return Ok(());
        }
        self.submit()?;
        self.sequencer.lull(lulls);
        self.end_commit()
    }

    /// Whether quiet sources had windows left for the clock to close, when time last passed.
    pub(in crate::engine) fn may_close_windows(&self) -> bool {
        self.quiet.may_close
    }

    /// Takes a step if temporal filters have been left at an earlier process's time.
    pub(super) fn catch_up_with_clock(&mut self) -> Result<()> {
        let (then, now) = (self.sequencer.resumption().now, self.sequencer.read_clock());
        if !self.sequencer.is_clock_monotonic || !self.sequencer.has_started() || now == then {
            return Ok(());
        }
        if now < then && self.views.catalog().functions().fixed_time().is_some() {
            let message =
                format!("the views' clock has come to {}, and cannot go back", time_text(then / MICROS_PER_MILLI));
            return Err(Error::new(ErrorKind::State, message)
                .with_hint(format!("give {NOW} a later time, or start with a new state directory")));
        }
        self.sequencer.step(0);
        Ok(())
    }

    /// Rounds carry the event times that the views need, and are as long as all the views allow.
    pub(super) fn shape_rounds(&mut self) {
        let plans = self.plans();
        let carried = plans.iter().flat_map(|plan| plan.timed_sources()).collect();
        let with_grace = closing_times(&plans).flat_map(|time| time.sources).collect();
        let unguarded =
            self.views.catalog().entries().filter(|entry| entry.properties.flag("ALLOW_FUTURE") == Some(true));
        let future: BTreeSet<SourceId> = unguarded.map(|source| source.relation.origin).collect();
        self.sequencer.times_mut().set_uses(&carried, &with_grace, &future);
        self.sequencer.allow_for_fan_out(plans.iter().map(|plan| plan.fan_out()).max().unwrap_or(1));
        self.sequencer.is_clock_monotonic = plans.iter().any(|plan| plan.follows_clock());
        self.alarm.note_news();
    }

    fn plans(&self) -> Vec<Arc<PhysicalPlan>> {
        let views = self.views.installed().values().map(|planned| planned.plan.clone());
        views.chain(self.pipeline.progress().queries.plans()).collect()
    }
}

fn closing_times(plans: &[Arc<PhysicalPlan>]) -> impl Iterator<Item = StreamTime> {
    plans.iter().flat_map(|plan| &plan.operators).filter_map(|operator| operator.closing_time())
}
