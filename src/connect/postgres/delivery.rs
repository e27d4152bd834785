//! What a follower hands over, and why its session may end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam_channel::{SendTimeoutError, Sender};

use super::Lsn;
use super::connection::stopped;
use super::position::{Position, position_marks};
use super::socket::TICK;
use crate::connect::Marks;
use crate::connect::retry::{Attempt, Failure};
use crate::plan::RelationId;
use crate::runtime::Records;
use crate::{Error, Result};

pub(crate) enum Delivery {
    Transactions(Transactions),
    /// Some records of a step that goes on, for the source at this place.
    Piece(usize, Records),
    /// The pieces so far, which may be none, are a step that moves these marks.
    EndOfStep(Marks),
    /// The pieces so far are void.
    Restart,
    /// All that had been committed when the follower started has been delivered.
    CaughtUp,
    /// These sources cannot be followed. Nothing comes after this.
    Failed(Vec<(RelationId, Error)>),
    /// Nor after this.
    End(Result<()>),
}

/// Some whole transactions, or none.
pub(crate) struct Transactions {
    /// For each source. A record's line is the place of its transaction in `ends`.
    pub(crate) parts: Vec<Records>,
    pub(crate) ends: Vec<Lsn>,
    /// No other transaction was committed before this.
    pub(crate) position: Lsn,
}

/// Why a session has ended early.
pub(super) enum Interruption {
    Failure(Failure),
    Failed(Vec<(RelationId, Error)>),
    /// A table is not as it was described.
    Redefined,
    /// The stream does not say enough of a change to the source at this place.
    Stale(usize, &'static str),
    /// The server cannot decode the slot's log.
    BrokenSlot(Error),
}

pub(super) type Progress<T> = Result<T, Interruption>;

impl From<Failure> for Interruption {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        Self::Failure(error.into())
    }
}

/// The follower's end of the channel.
pub(super) struct Outbox {
    pub(super) sender: Sender<Delivery>,
    pub(super) stop: Arc<AtomicBool>,
    /// As it is once all that was sent has been taken.
    pub(super) position: Position,
}

impl Outbox {
    pub(super) fn send(&mut self, delivery: Delivery) -> Attempt<()> {
        self.send_while(delivery, || Ok(()))
    }

    /// Calls `meanwhile` from time to time, for as long as the engine is too busy to take it.
    pub(super) fn send_while(
        &mut self,
        mut delivery: Delivery,
        mut meanwhile: impl FnMut() -> Attempt<()>,
    ) -> Attempt<()> {
        let moved = match &delivery {
            Delivery::Transactions(transactions) => position_marks(transactions.position),
            Delivery::EndOfStep(marks) => marks.clone(),
            _ => Marks::new(),
        };
        loop {
            match self.sender.send_timeout(delivery, TICK) {
                Ok(()) => break,
                Err(SendTimeoutError::Timeout(unsent)) if !self.is_stopped() => delivery = unsent,
                Err(_) => return Err(stopped()),
            }
            meanwhile()?;
        }
        self.position.0.extend(moved);
        Ok(())
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}
