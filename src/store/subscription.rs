//! A bounded queue of one relation's changes.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::Changes;
use super::rows::Packed;
use crate::plan::Relation;
use crate::render::ChangeList;
use crate::runtime::{Problem, contain};
use crate::value::Field;
use crate::{Error, ErrorKind, Result};

/// In bytes.
const DEFAULT_CAPACITY: usize = 16 << 20;
/// How long a push query is given to catch up with the commits that are visible, before it is said to have nothing.
const CATCH_UP_TIME: Duration = Duration::from_secs(2);

/// The changes of a stream or table, commit by commit. Iterating waits for the next, and [`recv`](Self::recv) awaits it.
///
/// A table's subscription starts with its current rows, as insertions, even if there are none. After that come only
/// commits that changed something. The iterator ends when the relation or the engine is dropped. If the relation is
/// replaced by one with the same columns and key, the difference comes as one commit. If it fails, its error comes.
///
/// The engine never waits for a subscriber. One that falls further behind than its [capacity](Self::set_capacity)
/// gets an error of kind [`Lagged`](ErrorKind::Lagged) and then nothing more, so what it has seen never has a gap.
/// Subscribe again to start from a new snapshot.
///
/// ```
/// let mut engine = millpond::Engine::builder().workers(1).build()?;
/// engine.execute("CREATE TABLE stock (item VARCHAR PRIMARY KEY, count INT); INSERT INTO stock VALUES ('tea', 5);")?;
/// engine.commit()?;
/// let mut changes = engine.subscribe("stock")?.skip(1);
/// engine.delete("stock", "tea")?;
/// engine.commit()?;
/// assert_eq!(changes.next().unwrap()?.deserialize::<(String, i32)>()?, [(("tea".to_owned(), 5), -1)]);
/// # Ok::<(), millpond::Error>(())
/// ```
pub struct Subscription {
    relation: Arc<Relation>,
    channel: Arc<Channel>,
    on_drop: Option<Box<dyn FnOnce() + Send + Sync>>,
}

/// The engine's end of a [`Subscription`]. Dropping it ends the subscription.
pub(crate) struct Sender {
    pub(super) relation: Arc<Relation>,
    channel: Weak<Channel>,
}

struct Channel {
    queue: Mutex<Queue>,
    arrived: Condvar,
}

#[derive(Default)]
struct Queue {
    /// Each with its size in bytes.
    commits: VecDeque<(Changes, usize)>,
    bytes: usize,
    capacity: usize,
    /// How many more rows a `LIMIT` allows.
    rows_left: Option<usize>,
    /// Given once `commits` is empty.
    failure: Option<Error>,
    ended: bool,
    /// How many rounds a push query has still to compute.
    rounds_behind: usize,
    waker: Option<Waker>,
}

impl Queue {
    fn poll(&mut self) -> Poll<Option<Result<Changes>>> {
        match self.commits.pop_front() {
            Some((changes, bytes)) => {
                self.bytes -= bytes;
                Poll::Ready(Some(contain(|| self.within_limit(changes))))
            }
            None if self.ended => Poll::Ready(self.failure.take().map(Err)),
            None => Poll::Pending,
        }
    }

    fn within_limit(&mut self, mut changes: Changes) -> Changes {
        if let Some(rows_left) = &mut self.rows_left {
            *rows_left -= changes.packed.truncate(*rows_left);
            if *rows_left == 0 {
                *self = Self { ended: true, ..Self::default() };
            }
        }
        changes
    }

    fn is_waiting(&mut self) -> bool {
        self.commits.is_empty() && !self.ended
    }

    fn end(&mut self, failure: Option<Error>) {
        if !self.ended {
            self.ended = true;
            self.failure = failure;
        }
    }
}

impl Channel {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) fn channel(relation: &Arc<Relation>) -> (Sender, Subscription) {
    let queue = Mutex::new(Queue { capacity: DEFAULT_CAPACITY, ..Queue::default() });
    let channel = Arc::new(Channel { queue, arrived: Condvar::new() });
    let sender = Sender { relation: relation.clone(), channel: Arc::downgrade(&channel) };
    (sender, Subscription { relation: relation.clone(), channel, on_drop: None })
}

impl Sender {
    /// Queues a commit that holds `bytes`. One commit always fits, so that a reader who keeps up never lags.
    pub(super) fn send(&self, changes: Changes, bytes: usize) {
        let bytes = bytes + size_of::<Changes>();
        self.update(|queue| {
            if queue.ended {
                return;
            }
            if queue.bytes > queue.capacity {
                let message = format!("the subscriber to {} fell too far behind", self.relation.name);
                let hint = "subscribe again to start from the current rows";
                queue.commits = VecDeque::new();
                queue.bytes = 0;
                queue.end(Some(Error::new(ErrorKind::Lagged, message).with_hint(hint)));
                return;
            }
            queue.bytes += bytes;
            queue.commits.push_back((changes, bytes));
        });
    }

    /// Queues a push query's commit.
    pub(crate) fn send_rows(&self, commit: u64, rows: ChangeList, problems: Vec<Problem>) {
        let bytes =
            rows.bytes() + problems.iter().map(|problem| size_of_val(problem) + problem.record.len()).sum::<usize>();
        let mut changes = Changes::new(self.relation.clone(), commit, Packed::Listed(Arc::new(rows)));
        changes.problems = problems;
        self.send(changes, bytes);
    }

    /// Notes that a push query has been given a round, or with -1 that it has finished one.
    pub(crate) fn fall_behind(&self, rounds: isize) {
        self.update(|queue| queue.rounds_behind = queue.rounds_behind.saturating_add_signed(rounds));
    }

    pub(crate) fn fail(&self, error: Error) {
        self.update(|queue| queue.end(Some(error)));
    }

    /// Whether the subscription is still there, and has not ended.
    pub(crate) fn is_open(&self) -> bool {
        self.channel.upgrade().is_some_and(|channel| !channel.lock().ended)
    }

    /// Changes the queue, and wakes the subscriber once the lock is released.
    fn update(&self, change: impl FnOnce(&mut Queue)) {
        let Some(channel) = self.channel.upgrade() else { return };
        let mut queue = channel.lock();
        change(&mut queue);
        let waker = queue.waker.take();
        drop(queue);
        match waker {
            Some(waker) => waker.wake(),
            None => channel.arrived.notify_one(),
        }
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        self.update(|queue| queue.end(None));
    }
}

impl Subscription {
    /// Ends it after this many rows.
    pub(crate) fn limited(self, rows: u64) -> Self {
        let mut queue = self.channel.lock();
        queue.rows_left = Some(rows.try_into().unwrap_or(usize::MAX));
        queue.ended |= rows == 0;
        drop(queue);
        self
    }

    /// Sets what to do when the user lets go of it.
    pub(crate) fn on_drop(&mut self, action: impl FnOnce() + Send + Sync + 'static) {
        self.on_drop = Some(Box::new(action));
    }

    /// The names and types of the columns.
    pub fn columns(&self) -> &[Field] {
        self.relation.visible_columns()
    }

    /// Whether it carries a stream's events, and not changes to a table.
    pub fn is_stream(&self) -> bool {
        self.relation.is_stream()
    }

    /// Sets how many bytes of changes may be waiting when another commit comes. The default is 16 MiB.
    pub fn set_capacity(&mut self, bytes: usize) {
        self.channel.lock().capacity = bytes;
    }

    /// Like `next`, but gives [`Poll::Pending`] if nothing comes in time. With a zero timeout it does not wait
    /// for a new commit. A push query that is still computing an earlier one is given up to two seconds more.
    pub fn next_timeout(&mut self, timeout: Duration) -> Poll<Option<Result<Changes>>> {
        let mut queue = self.channel.lock();
        queue.waker = None;
        let waited = self.channel.arrived.wait_timeout_while(queue, timeout, Queue::is_waiting);
        let (queue, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let is_catching_up = |queue: &mut Queue| queue.is_waiting() && queue.rounds_behind > 0;
        let waited = self.channel.arrived.wait_timeout_while(queue, CATCH_UP_TIME, is_catching_up);
        waited.unwrap_or_else(PoisonError::into_inner).0.poll()
    }

    /// Like `next`, for any async runtime. If the future is dropped before it is ready, nothing is lost.
    pub async fn recv(&mut self) -> Option<Result<Changes>> {
        std::future::poll_fn(|context| self.poll_next(context)).await
    }

    /// The same as a poll, from which a runtime's own kind of stream can be made.
    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<Changes>>> {
        let mut queue = self.channel.lock();
        let next = queue.poll();
        queue.waker = if next.is_pending() { Some(context.waker().clone()) } else { None };
        next
    }
}

impl Iterator for Subscription {
    type Item = Result<Changes>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Poll::Ready(next) = self.next_timeout(Duration::MAX) {
                return next;
            }
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.channel.lock().end(None);
        if let Some(action) = self.on_drop.take() {
            action();
        }
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Subscription").field(&self.relation.name).finish()
    }
}
