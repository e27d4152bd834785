//! Aggregates over sessions, which grow and merge as events come.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Lifetime;
use super::closed::ClosedRows;
use crate::operators::group::{Aggregator, FrozenGroup, SaveAggregator, SaveOutput, state_of};
use crate::operators::state::{Freezer, SortedMap, SpillMap};
use crate::operators::{Data, Emitter, Grain, MOST_PENDING, Machine, Moment, Recorder, Save, Size, Update, Updates};
use crate::runtime::{Clock, Diff, Step};
use crate::spill::{Account, Pressure, decode, encode_into};

/// How many keys that are due are thawed at a time.
const CLOSED_AT_ONCE: usize = 1024;

/// The times of a session's last and first events. An event is a span of one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) end: i64,
    pub(crate) start: i64,
}

impl Span {
    /// The least span that ends at `end`, in the order of spans.
    fn first_ending_at(end: i64) -> Self {
        Self { end, start: i64::MIN }
    }
}

type Event<K, A> = (K, (Span, <A as Aggregator>::Input));
type Row<K, A> = ((K, Span), <A as Aggregator>::Output);

/// An aggregate over sessions. It gives each late event to `late`, with the grace that would have kept it.
///
/// It must run by step, to tell what is late. Its results come at the `grain` of whatever reads them.
pub(crate) struct Sessions<K, A: Aggregator, F> {
    gap: i64,
    lifetime: Lifetime,
    grain: Grain,
    late: F,
    clock: Clock,
    open: SpillMap<K, SortedMap<Span, Session<A>>>,
    held: Held<A>,
    /// When to look at a key: no later than its first session ends. Extending a session leaves this as it is.
    deadlines: SortedMap<(i64, K), ()>,
    /// The key and one instant of each session that has yet to be shown.
    touched: Vec<(K, i64)>,
    closed: ClosedRows<(K, Span), A::Output>,
    recorder: Recorder<Event<K, A>, (K, Span)>,
    unrecorded: Vec<(K, Span)>,
    save_output: Option<SaveOutput<A>>,
}

struct Session<A: Aggregator> {
    state: A::State,
    shown: Option<A::Output>,
    may_be_recorded: bool,
}

/// What the open sessions in memory hold.
struct Held<A> {
    aggregator: A,
    /// Without what that counts.
    size: Size,
}

impl<K: Data, A: Aggregator, F: FnMut(&K, i64, Step, i64)> Sessions<K, A, F> {
    pub(crate) fn new(aggregator: A, gap: i64, lifetime: Lifetime, grain: Grain, late: F) -> Self {
        Self {
            gap,
            lifetime,
            grain,
            late,
            clock: Clock::default(),
            open: SpillMap::default(),
            held: Held { aggregator, size: Size::default() },
            deadlines: SortedMap::default(),
            touched: Vec::new(),
            closed: ClosedRows::default(),
            recorder: Recorder::default(),
            unrecorded: Vec::new(),
            save_output: None,
        }
    }

    /// The stream time at which a session stops taking events.
    fn over(&self, end: i64) -> i64 {
        end.saturating_add(self.gap).saturating_add(1)
    }

    fn closes_at(&self, end: i64) -> i64 {
        self.lifetime.closes_at(self.over(end), end)
    }

    /// The key's open sessions that an event would join, and the session that they would form.
    fn neighbours(&self, entry: Option<usize>, event: Span) -> (SmallVec<[Span; 2]>, Span) {
        let mut near = SmallVec::new();
        let mut joined = event;
        let Some(entry) = entry else { return (near, joined) };
        let from = Span::first_ending_at(event.start.saturating_sub(self.gap));
        for (&span, _) in self.open[entry].range(from..) {
            if span.start > event.end.saturating_add(self.gap) {
                break;
            }
            near.push(span);
            joined = Span { end: joined.end.max(span.end), start: joined.start.min(span.start) };
        }
        (near, joined)
    }

    /// `now` is the stream time before the event's step. Restored sessions come with none, and stay as they were.
    fn add(
        &mut self,
        update: Update<(K, (Span, A::Input))>,
        now: Option<i64>,
        shown_at: Step,
        output: &mut Emitter<Row<K, A>>,
    ) {
        let ((key, (event, input)), step, diff) = update;
        let hash = self.open.hash(&key);
        let found = self.open.find(hash, &key);
        let joinable = if now.is_some() { found } else { None };
        let (near, joined) = self.neighbours(joinable, event);
        if let Some(now) = now
            && now >= self.closes_at(joined.end)
            && now != i64::MAX
        {
            let grace_needed = now.saturating_sub(self.over(joined.end)).saturating_add(1);
            (self.late)(&key, event.end, step, grace_needed);
            return;
        }

        // A session that only grows keeps its deadline.
        if near.is_empty() {
            self.deadlines.get_or_insert((joined.end, key.clone()), || ());
        }
        let entry = found.unwrap_or_else(|| self.open.insert(hash, key, SortedMap::default()));
        let (key, sessions) = self.open.entry_mut(entry);
        self.held.size -= size_of_sessions(sessions);
        // Takes the neighbours out, retracts what they showed, and merges their states.
        let mut merged = None;
        let mut is_touched = false;
        for span in near {
            let Some(Session { state, shown, may_be_recorded }) = sessions.remove(&span) else { continue };
            if may_be_recorded {
                self.recorder.forget(|| (key.clone(), span));
            }
            match shown {
                Some(old) => output.emit(((key.clone(), span), old), shown_at, -1),
                None => is_touched = true,
            }
            match &mut merged {
                Some(merged) => self.held.aggregator.merge(merged, state),
                None => merged = Some(state),
            }
        }
        // Puts them back as one session, with the event.
        let create = || Session {
            state: merged.unwrap_or_else(|| self.held.aggregator.create()),
            shown: None,
            may_be_recorded: !self.recorder.is_on(),
        };
        let session = sessions.get_or_insert(joined, create);
        self.held.aggregator.add(&mut session.state, input, diff);
        self.held.size += size_of_sessions(sessions);
        if self.recorder.is_on() {
            self.unrecorded.push((key.clone(), joined));
        }
        if !is_touched && !self.lifetime.emit_final {
            self.touched.push((key.clone(), joined.end));
        }
    }

    fn show(&mut self, step: Step, output: &mut Emitter<Row<K, A>>) {
        for (key, instant) in self.touched.drain(..) {
            let Some(entry) = self.open.find(self.open.hash(&key), &key) else { continue };
            // Only restored sessions can share an instant.
            self.open[entry].visit_mut(Span::first_ending_at(instant).., |span, session| {
                if span.start > instant {
                    return ControlFlow::Break(());
                }
                if session.shown.is_none() {
                    session.shown = self.held.aggregator.output(&mut session.state);
                    if let Some(new) = &session.shown {
                        output.emit(((key.clone(), *span), new.clone()), step, 1);
                    }
                }
                ControlFlow::Continue(())
            });
        }
    }

    /// The step at which a session closes, if that is before the step `before`.
    fn due(&self, end: i64, before: Step) -> Option<Step> {
        self.clock.closes(self.closes_at(end)).filter(|step| *step < before)
    }

    /// Closes and deletes what is due before the step `before`.
    fn expire(&mut self, moment: Moment<'_>, before: Step, output: &mut Emitter<Row<K, A>>) {
        let mut thawed: usize = 0;
        while let Some(&(end, _)) = self.deadlines.first_key()
            && let Some(step) = self.due(end, before)
        {
            if self.open.has_spilled() && thawed.is_multiple_of(CLOSED_AT_ONCE) {
                let next = self.deadlines.iter().map(|(deadline, _)| deadline).take(CLOSED_AT_ONCE);
                let keys: Vec<&K> =
                    next.take_while(|(end, _)| self.due(*end, before).is_some()).map(|(_, key)| key).collect();
                self.open.thaw(keys.into_iter(), &mut self.held);
            }
            thawed += 1;

            let Some(((_, key), ())) = self.deadlines.pop_first() else { break };
            // At the end of the input, a key that has been thawed is done with at once.
            let through = if moment.round.closing == Some(step) { i64::MAX } else { end };
            self.close_through(key, through, moment.of(step), output);
        }
        self.closed.delete(&self.lifetime, &self.clock, moment, before, &mut self.recorder, output);
    }

    /// Closes a key's sessions that end at or before `end`, and sets a deadline for its next one.
    fn close_through(&mut self, key: K, end: i64, step: Step, output: &mut Emitter<Row<K, A>>) {
        let Some(entry) = self.open.seek(&key, &mut self.held) else { return };
        let sessions = &mut self.open[entry];
        self.held.size -= size_of_sessions(sessions);
        while let Some(&span) = sessions.first_key() {
            if span.end > end {
                self.deadlines.get_or_insert((span.end, key), || ());
                break;
            }
            let Some(Session { mut state, shown, .. }) = sessions.remove(&span) else { break };
            // A session can close within the commit that last changed it, before its turn to be shown.
            let is_unshown = shown.is_none() && !self.lifetime.emit_final;
            if let Some(result) = shown.or_else(|| self.held.aggregator.output(&mut state)) {
                if let Some(save_output) = self.save_output {
                    self.recorder.replace((key.clone(), span), (key.clone(), (span, save_output(&result))));
                }
                let row = ((key.clone(), span), result);
                if is_unshown {
                    output.emit(row.clone(), step, 1);
                }
                self.closed.close(&self.lifetime, span.end, row, step, output);
            }
            self.held.aggregator.destroy(state);
        }
        if sessions.is_empty() {
            self.open.remove(entry);
        } else {
            self.held.size += size_of_sessions(sessions);
        }
    }
}

impl<A: Aggregator> Freezer<SortedMap<Span, Session<A>>> for Held<A> {
    fn spill_if_large(&mut self, sessions: &mut SortedMap<Span, Session<A>>, account: &Account) -> bool {
        let mut stays = false;
        sessions.scan_mut(|_, session| stays |= self.aggregator.stays(&mut session.state, account));
        stays
    }

    fn freeze(&mut self, sessions: &SortedMap<Span, Session<A>>, bytes: &mut Vec<u8>) {
        let frozen = |(span, session): (&Span, &Session<A>)| {
            (*span, (self.aggregator.inputs(&session.state), session.shown.clone()))
        };
        encode_into(&sessions.iter().map(frozen).collect::<Vec<_>>(), bytes);
    }

    fn thaw(&mut self, bytes: &[u8]) -> SortedMap<Span, Session<A>> {
        let frozen: Vec<(Span, FrozenGroup<A>)> = decode(bytes);
        let session = |(span, (inputs, shown))| {
            (span, Session { state: state_of(&mut self.aggregator, inputs), shown, may_be_recorded: true })
        };
        let sessions = frozen.into_iter().map(session).collect();
        self.size += size_of_sessions(&sessions);
        sessions
    }

    fn discard(&mut self, mut sessions: SortedMap<Span, Session<A>>) {
        self.size -= size_of_sessions(&sessions);
        while let Some((_, session)) = sessions.pop_last() {
            self.aggregator.destroy(session.state);
        }
    }

    fn shrink<'a>(&mut self, keys: impl Iterator<Item = &'a mut SortedMap<Span, Session<A>>>) {
        self.aggregator.shrink(keys.flat_map(SortedMap::values_mut).map(|session| &mut session.state).collect());
    }

    fn rows(&self) -> usize {
        self.size.rows + self.aggregator.size().rows
    }
}

fn size_of_sessions<S>(sessions: &SortedMap<Span, S>) -> Size {
    Size { rows: sessions.len(), bytes: sessions.bytes() }
}

impl<K: Data, A: Aggregator, F: FnMut(&K, i64, Step, i64) + 'static> Machine for Sessions<K, A, F> {
    type Input = (K, (Span, A::Input));
    type Output = Row<K, A>;

    fn begin_round(&mut self, moment: Moment<'_>) {
        self.clock = Clock::new(moment.round, &self.lifetime.stream_time);
    }

    fn apply(&mut self, moment: Moment<'_>, updates: &mut Updates<Self::Input>, output: &mut Emitter<Self::Output>) {
        // Latest first, so that an event is not late if others of its step bridge it to an open session.
        for of_step in updates.as_mut_slice().chunk_by_mut(|a, b| a.1 == b.1) {
            of_step.sort_by_key(|((_, (span, _)), ..)| Reverse(*span));
        }
        if self.open.has_spilled() {
            self.open.thaw(updates.as_slice().iter().map(|((key, _), ..)| key), &mut self.held);
        }
        let moment = moment.at_grain(&self.grain);
        let mut cursor = 0;
        let mut shown_at = updates.as_slice().first().map_or(0, |update| moment.of(update.1));
        for update in updates {
            let step = update.1;
            if step > shown_at {
                self.show(shown_at, output);
                shown_at = moment.of(step);
            }
            self.expire(moment, step, output);
            let now = if moment.is_silent(step) { None } else { Some(self.clock.before(step, &mut cursor)) };
            self.add(update, now, shown_at, output);
            self.open.relieve(&mut self.held);
        }
        self.show(shown_at, output);
    }

    fn end_round(&mut self, moment: Moment<'_>, output: &mut Emitter<Self::Output>) {
        self.expire(moment.at_grain(&self.grain), moment.round.end, output);
        self.clock = Clock::default();
    }

    fn size(&self) -> Size {
        let deadlines = Size { rows: 0, bytes: self.deadlines.bytes() };
        [self.open.size(), deadlines, self.held.size, self.held.aggregator.size(), self.closed.size()].into_iter().sum()
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        if self.open.spill(pressure, &mut self.held) {
            self.deadlines.spill(pressure.account, |_, ()| 0);
        }
        self.closed.spill(pressure);
    }
}

impl<K: Data, A: SaveAggregator, F: FnMut(&K, i64, Step, i64) + 'static> Save for Sessions<K, A, F> {
    type Slot = (K, Span);

    fn save(&mut self, save: &mut dyn FnMut(Self::Input, Diff)) {
        self.open.for_each(&mut self.held, |key, sessions, held| {
            for (span, session) in sessions.iter() {
                held.aggregator.save(&session.state, &mut |input, diff| save((key.clone(), (*span, input)), diff));
            }
        });
        for ((key, span), output) in self.closed.rows() {
            save((key, (span, A::save_output(&output))), 1);
        }
    }

    fn record_to(&mut self, recorder: Recorder<Self::Input, Self::Slot>) {
        self.recorder = recorder;
        self.save_output = Some(A::save_output);
    }

    fn record_pending(&mut self, all: bool) {
        if !all && self.unrecorded.len() < MOST_PENDING {
            return;
        }
        let mut unrecorded = std::mem::take(&mut self.unrecorded);
        unrecorded.sort_unstable();
        unrecorded.dedup();
        let hashes = self.open.thaw(unrecorded.iter().map(|(key, _)| key), &mut self.held);
        for ((key, span), hash) in unrecorded.into_iter().zip(hashes) {
            // One that has grown is listed again, and one that has closed was recorded then.
            let Some(session) = self.open.find(hash, &key).and_then(|entry| self.open[entry].get_mut(&span)) else {
                continue;
            };
            session.may_be_recorded = true;
            self.recorder.forget(|| (key.clone(), span));
            let mut record = |input, diff| self.recorder.add(|| (key.clone(), (span, input)), diff);
            self.held.aggregator.save(&session.state, &mut record);
        }
    }
}
