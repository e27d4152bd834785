//! Aggregates over sessions, which grow and merge as events come.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Lifetime;
use super::closed::ClosedRows;
use crate::operators::group::{Aggregator, SaveAggregator};
use crate::operators::state::{KeyMap, SortedMap};
use crate::operators::{Data, Emitter, Grain, Machine, Moment, Save, Size, Update, Updates};
use crate::runtime::{Clock, Diff, Step};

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

type Row<K, A> = ((K, Span), <A as Aggregator>::Output);

/// An aggregate over sessions. It gives each late event to `late`, with the grace that would have kept it.
///
/// It must run by step, to tell what is late. Its results come at the `grain` of whatever reads them.
pub(crate) struct Sessions<K, A: Aggregator, F> {
    aggregator: A,
    gap: i64,
    lifetime: Lifetime,
    grain: Grain,
    late: F,
    clock: Clock,
    open: KeyMap<K, SortedMap<Span, Session<A>>>,
    open_size: Size,
    /// When to look at a key: no later than its first session ends. Extending a session leaves this as it is.
    deadlines: BTreeSet<(i64, K)>,
    /// The key and one instant of each session that has yet to be shown.
    touched: Vec<(K, i64)>,
    closed: ClosedRows<Row<K, A>>,
}

struct Session<A: Aggregator> {
    state: A::State,
    shown: Option<A::Output>,
}

impl<K: Data, A: Aggregator, F: FnMut(&K, i64, Step, i64)> Sessions<K, A, F> {
    pub(crate) fn new(aggregator: A, gap: i64, lifetime: Lifetime, grain: Grain, late: F) -> Self {
        Self {
            aggregator,
            gap,
            lifetime,
            grain,
            late,
            clock: Clock::default(),
            open: KeyMap::default(),
            open_size: Size::default(),
            deadlines: BTreeSet::new(),
            touched: Vec::new(),
            closed: ClosedRows::default(),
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
            self.deadlines.insert((joined.end, key.clone()));
        }
        let entry = found.unwrap_or_else(|| self.open.insert(hash, key, SortedMap::default()));
        let (key, sessions) = self.open.entry_mut(entry);
        self.open_size -= size_of_sessions(sessions);
        // Takes the neighbours out, retracts what they showed, and merges their states.
        let mut merged = None;
        let mut is_touched = false;
        for span in near {
            let Some(Session { state, shown }) = sessions.remove(&span) else { continue };
            match shown {
                Some(old) => output.emit(((key.clone(), span), old), shown_at, -1),
                None => is_touched = true,
            }
            match &mut merged {
                Some(merged) => self.aggregator.merge(merged, state),
                None => merged = Some(state),
            }
        }
        // Puts them back as one session, with the event.
        let create = || Session { state: merged.unwrap_or_else(|| self.aggregator.create()), shown: None };
        let session = sessions.get_or_insert(joined, create);
        self.aggregator.add(&mut session.state, input, diff);
        self.open_size += size_of_sessions(sessions);
        if !is_touched && !self.lifetime.emit_final {
            self.touched.push((key.clone(), joined.end));
        }
    }

    fn show(&mut self, step: Step, output: &mut Emitter<Row<K, A>>) {
        for (key, instant) in self.touched.drain(..) {
            let Some(entry) = self.open.find(self.open.hash(&key), &key) else { continue };
            let later = self.open[entry].range_mut(Span::first_ending_at(instant)..);
            // Only restored sessions can share an instant.
            for (span, session) in later.take_while(|(span, _)| span.start <= instant) {
                if session.shown.is_some() {
                    continue;
                }
                session.shown = self.aggregator.output(&mut session.state);
                if let Some(new) = &session.shown {
                    output.emit(((key.clone(), *span), new.clone()), step, 1);
                }
            }
        }
    }

    /// Closes and deletes what is due before the step `before`.
    fn expire(&mut self, moment: Moment<'_>, before: Step, output: &mut Emitter<Row<K, A>>) {
        while let Some(&(end, _)) = self.deadlines.first()
            && let Some(step) = self.clock.closes(self.closes_at(end))
            && step < before
            && let Some((_, key)) = self.deadlines.pop_first()
        {
            self.close_through(key, end, moment.of(step), output);
        }
        self.closed.delete(&self.lifetime, &self.clock, moment, before, output);
    }

    /// Closes a key's sessions that end at or before `end`, and sets a deadline for its next one.
    fn close_through(&mut self, key: K, end: i64, step: Step, output: &mut Emitter<Row<K, A>>) {
        let Some(entry) = self.open.find(self.open.hash(&key), &key) else { return };
        let sessions = &mut self.open[entry];
        self.open_size -= size_of_sessions(sessions);
        while let Some(span) = first_span(sessions) {
            if span.end > end {
                self.deadlines.insert((span.end, key));
                break;
            }
            let Some(Session { mut state, shown }) = sessions.remove(&span) else { break };
            // A session can close within the commit that last changed it, before its turn to be shown.
            let is_unshown = shown.is_none() && !self.lifetime.emit_final;
            if let Some(result) = shown.or_else(|| self.aggregator.output(&mut state)) {
                let row = ((key.clone(), span), result);
                if is_unshown {
                    output.emit(row.clone(), step, 1);
                }
                self.closed.close(&self.lifetime, span.end, row, step, output);
            }
            self.aggregator.destroy(state);
        }
        if sessions.is_empty() {
            self.open.remove(entry);
        } else {
            self.open_size += size_of_sessions(sessions);
        }
    }
}

fn first_span<S>(sessions: &SortedMap<Span, S>) -> Option<Span> {
    sessions.iter().next().map(|(span, _)| *span)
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
        }
        self.show(shown_at, output);
    }

    fn end_round(&mut self, moment: Moment<'_>, output: &mut Emitter<Self::Output>) {
        self.expire(moment.at_grain(&self.grain), moment.round.end, output);
        self.clock = Clock::default();
    }

    fn size(&self) -> Size {
        // The tree of deadlines is taken to be half full.
        let indexes = Size { rows: 0, bytes: self.open.bytes() + self.deadlines.len() * size_of::<(i64, K)>() * 2 };
        [self.open_size, indexes, self.closed.size, self.aggregator.size()].into_iter().sum()
    }
}

impl<K: Data, A: SaveAggregator, F: FnMut(&K, i64, Step, i64) + 'static> Save for Sessions<K, A, F> {
    fn save(&self, save: &mut dyn FnMut(Self::Input, Diff)) {
        for (key, sessions) in self.open.entries() {
            for (span, session) in sessions.iter() {
                self.aggregator.save(&session.state, &mut |input, diff| save((key.clone(), (*span, input)), diff));
            }
        }
        for ((key, span), output) in self.closed.iter() {
            save((key.clone(), (*span, self.aggregator.save_output(output))), 1);
        }
    }
}
