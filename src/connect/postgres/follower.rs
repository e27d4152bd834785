//! The thread that runs sessions, until it is stopped or one cannot be repeated.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};

use super::database::Database;
use super::delivery::{Delivery, Interruption, Outbox};
use super::session::Session;
use super::table::Wanted;
use crate::connect::retry::{Backoff, Failure, OUTAGE};
use crate::runtime::panic_error;
use crate::{Error, ErrorKind, Result};

/// How many deliveries may wait for the engine.
const QUEUED: usize = 8;

/// After a session that has lasted this long, the next one starts at once.
const STEADY: Duration = Duration::from_secs(5);

/// Dropping it stops the thread, and waits for that.
pub(crate) struct Follower {
    deliveries: Receiver<Delivery>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Follower {
    /// It goes on after the last transaction that has become a step.
    pub(crate) fn start(database: Arc<Database>, sources: Vec<Wanted>) -> Result<Self> {
        let (sender, deliveries) = bounded(QUEUED);
        let stop = Arc::new(AtomicBool::new(false));
        let mut outbox = Outbox { sender, stop: stop.clone(), position: database.status.position() };
        let name = database.new_name()?;
        database.status.note_followed(&name, &sources);
        let work = move || {
            if let Some(last) = run_sessions(&database, &sources, &name, &mut outbox) {
                _ = outbox.send(last);
            }
            database.remove_if_temporary(&name);
        };
        let thread = thread::Builder::new().name("postgres".to_owned()).spawn(work);
        let thread = thread.map_err(|cause| Error::io("start a thread", cause))?;
        Ok(Self { deliveries, stop, thread: Some(thread) })
    }

    pub(crate) fn next(&mut self, wait: Duration) -> Result<Option<Delivery>> {
        match self.deliveries.recv_timeout(wait) {
            Ok(delivery) => Ok(Some(delivery)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(match self.thread.take().map(JoinHandle::join) {
                Some(Err(panic)) => panic_error(&*panic),
                _ => Error::new(ErrorKind::Worker, "the follower has stopped"),
            }),
        }
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            _ = thread.join();
        }
    }
}

/// Gives what is still to be delivered at the end.
fn run_sessions(database: &Database, sources: &[Wanted], name: &str, outbox: &mut Outbox) -> Option<Delivery> {
    let mut backoff = Backoff::default();
    let mut broken_slot = None;
    for number in 0_u32.. {
        let started = Instant::now();
        let temporary_slot = format!("{name}_{}_{number}", std::process::id());
        let mut session = Session { database, sources, outbox, name, temporary_slot, broken_slot: &mut broken_slot };
        match session.run().err()? {
            _ if outbox.is_stopped() => break,
            Interruption::Failed(failures) => return Some(Delivery::Failed(failures)),
            Interruption::Failure(failure) => {
                if let Err(error) = put_up_with(failure, database) {
                    return Some(Delivery::End(Err(error.at(database.to_string()))));
                }
            }
            Interruption::Redefined => {}
            Interruption::Stale(place, reason) => {
                database.status.tell_once(format!("{}: {reason}", sources[place].table));
                outbox.position.mark_stale(&sources[place].relation);
            }
            Interruption::BrokenSlot(error) => broken_slot = Some(error),
        }
        outbox.send(Delivery::Restart).ok()?;
        if started.elapsed() > STEADY {
            backoff = Backoff::default();
        }
        thread::park_timeout(backoff.next_pause());
    }
    None
}

/// One that follows waits for the database for as long as it takes.
fn put_up_with(failure: Failure, database: &Database) -> Result<()> {
    if failure.is_transient && database.status.note_lost() {
        database.status.tell(format!("lost {database}, and trying again: {}", failure.error.message()));
    }
    let patience = if database.mode.follow { Duration::MAX } else { OUTAGE };
    failure.tolerate(database.status.lost_for(), patience)
}
