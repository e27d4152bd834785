//! What the follower, the reader of its deliveries and the sessions that wait for it know of one another.

use std::collections::{BTreeSet, VecDeque};
use std::mem::take;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Lsn;
use super::position::{Position, lsn_in};
use super::table::Wanted;
use crate::connect::Marks;
use crate::plan::RelationId;
use crate::setting::FOLLOW;
use crate::{Error, ErrorKind, Result};

/// Past this many, only the latest sample of the log's end is replaced, so the lag in seconds errs on the high side.
const MAX_SAMPLES: usize = 3600;

#[derive(Default)]
pub(crate) struct Status {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Every transaction before this is a step.
    sequenced: Lsn,
    /// All the marks that go with that.
    position: Position,
    /// The publication and the sources of the follower that is running.
    followed: (String, Vec<Wanted>),
    /// Every transaction before this would outlast a kill.
    acknowledged: Lsn,
    /// The sources that have caught up once. `None` until the first have.
    loaded: Option<BTreeSet<RelationId>>,
    has_ended: bool,
    /// Where the log ended at some moments, for as long as that has not been reached.
    samples: VecDeque<(Instant, Lsn)>,
    /// The furthest position that a session has waited for, since the follower last asked.
    awaited: Lsn,
    lost_at: Option<Instant>,
    notices: Vec<String>,
    /// The notices that are given only once.
    told: BTreeSet<String>,
}

impl Status {
    pub(crate) fn note_sequenced(&self, marks: &Marks) {
        let mut state = self.lock();
        state.position.0.extend(marks.clone());
        let Some(position) = lsn_in(marks) else { return };
        state.sequenced = position;
        state.samples.retain(|(_, end)| *end > position);
        self.changed.notify_all();
    }

    pub(crate) fn acknowledge(&self, marks: &Marks) {
        if let Some(position) = lsn_in(marks) {
            self.lock().acknowledged = position;
        }
    }

    pub(crate) fn note_loaded(&self, sources: BTreeSet<RelationId>) {
        self.lock().loaded = Some(sources);
        self.changed.notify_all();
    }

    pub(crate) fn note_ended(&self) {
        self.lock().has_ended = true;
        self.changed.notify_all();
    }

    /// Waits a while for all that was committed before a position, and says whether that has become steps.
    pub(super) fn has_reached(&self, position: Lsn, wait: Duration) -> Result<bool> {
        self.note_awaited(position.as_goal());
        let follows_nothing = |state: &State| state.loaded.as_ref().is_some_and(BTreeSet::is_empty);
        self.wait_for(wait, |state| state.sequenced >= position.as_goal() || follows_nothing(state))
    }

    /// The same, for a source's first rows.
    pub(crate) fn has_loaded(&self, source: RelationId, wait: Duration) -> Result<bool> {
        self.wait_for(wait, |state| state.loaded.as_ref().is_some_and(|loaded| loaded.contains(&source)))
    }

    /// How much of the log has not been taken in, and for how long the oldest of that has been known of.
    pub(crate) fn lag(&self) -> (u64, Duration) {
        let state = self.lock();
        let bytes = state.samples.back().map_or(0, |(_, end)| end.0.saturating_sub(state.sequenced.0));
        let since = state.samples.front().map(|(time, _)| *time).or(state.lost_at);
        (bytes, since.map_or(Duration::ZERO, |time| time.elapsed()))
    }

    pub(crate) fn is_connected(&self) -> bool {
        let state = self.lock();
        state.lost_at.is_none() && !state.has_ended
    }

    pub(crate) fn take_notices(&self) -> Vec<String> {
        take(&mut self.lock().notices)
    }

    pub(super) fn is_following(&self) -> bool {
        let state = self.lock();
        !state.has_ended && !state.loaded.as_ref().is_some_and(BTreeSet::is_empty)
    }

    pub(super) fn position(&self) -> Position {
        self.lock().position.clone()
    }

    pub(super) fn followed(&self) -> (String, Vec<Wanted>) {
        self.lock().followed.clone()
    }

    pub(super) fn note_followed(&self, publication: &str, sources: &[Wanted]) {
        self.lock().followed = (publication.to_owned(), sources.to_vec());
    }

    pub(super) fn acknowledged(&self) -> Lsn {
        self.lock().acknowledged
    }

    pub(super) fn take_awaited(&self) -> Lsn {
        take(&mut self.lock().awaited)
    }

    fn note_awaited(&self, position: Lsn) {
        let mut state = self.lock();
        state.awaited = state.awaited.max(position);
    }

    pub(super) fn note_end_of_log(&self, end: Lsn) {
        let mut state = self.lock();
        if end > state.sequenced && state.samples.back().is_none_or(|(_, last)| end > *last) {
            state.samples.truncate(MAX_SAMPLES);
            state.samples.push_back((Instant::now(), end));
        }
    }

    /// For when positions so far may be of a log that is no more.
    pub(super) fn forget_positions(&self) {
        let mut state = self.lock();
        state.sequenced = Lsn::default();
        state.acknowledged = Lsn::default();
        state.samples.clear();
    }

    /// Says whether that is news.
    pub(super) fn note_lost(&self) -> bool {
        let mut state = self.lock();
        let is_news = state.lost_at.is_none();
        state.lost_at.get_or_insert_with(Instant::now);
        is_news
    }

    /// Says whether it had been lost.
    pub(super) fn note_connected(&self) -> bool {
        self.lock().lost_at.take().is_some()
    }

    pub(super) fn lost_for(&self) -> Duration {
        self.lock().lost_at.map_or(Duration::ZERO, |time| time.elapsed())
    }

    pub(super) fn tell(&self, notice: String) {
        self.lock().notices.push(notice);
    }

    pub(super) fn tell_once(&self, notice: String) {
        if self.lock().told.insert(notice.clone()) {
            self.tell(notice);
        }
    }

    fn wait_for(&self, wait: Duration, is_reached: impl Fn(&State) -> bool) -> Result<bool> {
        let waited = self.changed.wait_timeout_while(self.lock(), wait, |state| !is_reached(state) && !state.has_ended);
        let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if state.has_ended && !is_reached(&state) {
            return Err(
                Error::new(ErrorKind::Usage, "the database is not being followed").with_hint(format!("add {FOLLOW}"))
            );
        }
        Ok(is_reached(&state))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
