//! An output that is open: which commits it gets, and how it stops and goes on again when its view fails or is replaced.

use std::sync::Arc;

use super::destination::Output;
use super::position::Position;
use crate::Result;
use crate::engine::{Committed, Delivery, Failed};
use crate::plan::Relation;
use crate::replay::event::Observer;
use crate::value::same_name;

pub(super) struct OpenOutput {
    pub(super) output: Box<dyn Output>,
    pub(super) position: Position,
    /// What it writes. Only a dump has several.
    relations: Vec<Arc<Relation>>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Writing,
    /// Its view has failed. A new definition's difference can follow on, unless the output `is_ahead`: an earlier
    /// process, in which the view went on, has written more.
    Failed {
        is_ahead: bool,
    },
    /// Its name now stands for a relation that it cannot write.
    Ended,
}

impl OpenOutput {
    pub(super) fn new(output: Box<dyn Output>, position: Position, relations: Vec<Arc<Relation>>) -> Self {
        Self { output, position, relations, state: State::Writing }
    }

    /// Whether it has had every change.
    pub(super) fn is_current(&self) -> bool {
        self.state == State::Writing
    }

    pub(super) fn take(&mut self, delivery: &Delivery, observer: &Observer) -> Result<()> {
        let is_own = |failed: &Failed| {
            let Relation { name, lineage, .. } = &*failed.relation;
            self.relations.iter().any(|own| same_name(&own.name, name) && own.lineage <= *lineage)
        };
        if self.state == State::Writing && delivery.failed.iter().any(is_own) {
            let is_ahead = self.position.is_past(delivery.steps.start) || self.output.holds(delivery.first_commit);
            self.state = State::Failed { is_ahead };
        }

        // A definition's commit is the first of its round.
        if let Some(first) = delivery.commits.first() {
            self.follow_definition(first, delivery, observer)?;
        }
        if self.state == State::Writing && self.position.advance(delivery.steps.end) && !delivery.commits.is_empty() {
            self.output.write(&delivery.commits)?;
        }
        Ok(())
    }

    fn follow_definition(&mut self, commit: &Committed, delivery: &Delivery, observer: &Observer) -> Result<()> {
        let ([own], Some((catalog, _))) = (self.relations.as_slice(), &commit.redefined) else { return Ok(()) };
        let Some(new) = commit.successor_of(own).filter(|new| new.relation.lineage >= own.lineage) else {
            return Ok(());
        };
        let has_had_it = self.position.is_past(delivery.steps.start) || self.output.holds(commit.number);
        let can_go_on = match new.relation.lineage == own.lineage {
            true => matches!(self.state, State::Writing | State::Failed { is_ahead: false }) || has_had_it,
            false => self.output.switch_to(new, catalog),
        };
        if !can_go_on {
            let was_ended = std::mem::replace(&mut self.state, State::Ended) == State::Ended;
            let warning =
                format!("an output of {} has stopped, because it cannot go on from the new definition", own.name);
            return if was_ended { Ok(()) } else { observer.warn(&[warning]) };
        }
        self.position.note_lineage(new.relation.lineage);
        self.relations = vec![new.relation.clone()];
        self.state = State::Writing;
        Ok(())
    }
}
