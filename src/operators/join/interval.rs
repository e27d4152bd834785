//! The `WITHIN` join of two streams.

use std::any::Any;
use std::convert::Infallible;
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::condition::{Condition, Outcomes, Probe};
use super::{Joined, Side, Wanted, pair_copies};
use crate::operators::state::{Deadlines, Freezer, MOST_FROZEN_ROWS, SortedMap, Spill, SpillMap, heap_bytes};
use crate::operators::{Data, Emitter, Machine, Moment, Recorder, Save, Size, Update, Updates};
use crate::runtime::{Clock, Diff, Step, StreamTime};
use crate::spill::{Account, Pressure};

/// How many events that have expired are thawed at a time.
const EXPIRED_AT_ONCE: usize = 1024;

/// A pair matches if `left - before <= right <= left + after`. All in milliseconds.
#[derive(Clone)]
pub(crate) struct Bounds {
    pub(crate) before: i64,
    pub(crate) after: i64,
    pub(crate) grace: Option<i64>,
    pub(crate) stream_time: StreamTime,
}

/// An event of either side.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Event<L, R> {
    pub(crate) time: i64,
    pub(crate) side: Side<L, R>,
    /// True only for an event from a checkpoint.
    pub(crate) is_matched: bool,
}

/// An event's time, and a number that tells it from others.
type Place = (i64, u64);

#[derive(Serialize, Deserialize)]
struct Held<V> {
    value: V,
    copies: Diff,
    is_matched: bool,
}

/// The positions of the sides among a join's deadlines.
const LEFT: usize = 0;
const RIGHT: usize = 1;

type Events<V> = SortedMap<Place, Held<V>>;

/// The join of events that are close in time. It must run by step, and gives each late event to `late`, with the
/// grace that would have kept it.
pub(crate) struct IntervalJoin<K, L, R, F> {
    bounds: Bounds,
    wanted: Wanted,
    condition: Option<Condition<K, L, R>>,
    late: F,
    clock: Clock,
    events: SpillMap<K, (Events<L>, Events<R>)>,
    /// For each side, the place, hash and key of each event. Empty if only the end of the input expires them.
    deadlines: [Deadlines<(Place, u32, K)>; 2],
    /// How many events have come, which gives each a place of its own.
    arrivals: u64,
    held: Size,
    recorder: Recorder<(K, Event<L, R>)>,
}

impl<K: Data, L: Data, R: Data, F: FnMut(&K, &Event<L, R>, Step, i64)> IntervalJoin<K, L, R, F> {
    pub(crate) fn new(bounds: Bounds, wanted: Wanted, condition: Option<Condition<K, L, R>>, late: F) -> Self {
        Self {
            bounds,
            wanted,
            condition,
            late,
            clock: Clock::default(),
            events: SpillMap::default(),
            deadlines: [LEFT, RIGHT].map(|_| Deadlines::new(|(.., key): &(Place, u32, K)| heap_bytes(key))),
            arrivals: 0,
            held: Size::default(),
            recorder: Recorder::default(),
        }
    }

    /// `now` is the stream time before the event's step, or `None` for an event from a checkpoint.
    fn add(
        &mut self,
        hash: u32,
        update: Update<(K, Event<L, R>)>,
        now: Option<i64>,
        output: &mut Emitter<(K, Joined<L, R>)>,
    ) {
        let ((key, event), step, diff) = update;
        let (side, back, ahead) = match event.side {
            Side::Left(_) => (LEFT, self.bounds.before, self.bounds.after),
            Side::Right(_) => (RIGHT, self.bounds.after, self.bounds.before),
        };
        let earliest = event.time.saturating_sub(back);
        let latest = event.time.saturating_add(ahead);
        self.arrivals += 1;
        let place = (event.time, self.arrivals);
        if let Some(grace) = self.bounds.grace {
            if let Some(now) = now
                && now > latest.saturating_add(grace)
            {
                (self.late)(&key, &event, step, now.saturating_sub(latest));
                return;
            }
            self.deadlines[side].push((place, hash, key.clone()));
        }

        let entry = self.events.find_or_insert(hash, key, Default::default);
        let (key, (lefts, rights)) = self.events.entry_mut(entry);
        // An event from a checkpoint has made its pairs already.
        let can_match = now.is_some() && earliest <= latest;
        let near = (earliest, 0)..=(latest, u64::MAX);
        let mut emit = |left: &L, right: &R, copies: Diff| {
            output.emit((key.clone(), Joined::Pair(left.clone(), right.clone())), step, pair_copies(diff, copies));
        };
        let mut is_matched = event.is_matched;
        match event.side {
            Side::Left(value) => {
                if can_match {
                    let candidates = |visit: &mut dyn FnMut(&R, Diff)| {
                        rights.range(near.clone()).for_each(|(_, right)| visit(&right.value, right.copies));
                    };
                    let probe = Probe { key, row: &value, step, diff };
                    let mut outcomes = Outcomes::of_left(self.condition.as_mut(), probe, candidates);
                    rights.visit_mut(near, |&place, right| {
                        if outcomes.next_passes() {
                            emit(&value, &right.value, right.copies);
                            right.mark_matched(key, place, Side::Right, &mut self.recorder);
                            is_matched = true;
                        }
                        ControlFlow::Continue(())
                    });
                }
                let held = Held { value, copies: diff, is_matched };
                self.recorder.add(|| held.saved(key, place, Side::Left), diff);
                hold(lefts, place, held, &mut self.held);
            }
            Side::Right(value) => {
                if can_match {
                    let candidates = |visit: &mut dyn FnMut(&L, Diff)| {
                        lefts.range(near.clone()).for_each(|(_, left)| visit(&left.value, left.copies));
                    };
                    let probe = Probe { key, row: &value, step, diff };
                    let mut outcomes = Outcomes::of_right(self.condition.as_mut(), probe, candidates);
                    lefts.visit_mut(near, |&place, left| {
                        if outcomes.next_passes() {
                            emit(&left.value, &value, left.copies);
                            left.mark_matched(key, place, Side::Left, &mut self.recorder);
                            is_matched = true;
                        }
                        ControlFlow::Continue(())
                    });
                }
                let held = Held { value, copies: diff, is_matched };
                self.recorder.add(|| held.saved(key, place, Side::Right), diff);
                hold(rights, place, held, &mut self.held);
            }
        }
    }

    /// Evicts the events that the stream time `now` has expired.
    fn expire(&mut self, now: i64, output: &mut Emitter<(K, Joined<L, R>)>) {
        let grace = self.bounds.grace.unwrap_or_default();
        for (side, ahead) in [(LEFT, self.bounds.after), (RIGHT, self.bounds.before)] {
            let last_alive = |((time, _), ..): &(Place, u32, K)| time.saturating_add(ahead).saturating_add(grace);
            while let Some(first) = self.deadlines[side].pop_if(|event| last_alive(event) < now) {
                let mut more = Vec::new();
                if self.events.has_spilled() {
                    let expired = std::iter::from_fn(|| self.deadlines[side].pop_if(|event| last_alive(event) < now));
                    more.extend(expired.take(EXPIRED_AT_ONCE));
                    self.events.thaw([&first].into_iter().chain(&more).map(|(.., key)| key), &mut self.held);
                }
                for event in [first].into_iter().chain(more) {
                    let last_alive = last_alive(&event);
                    self.evict(event, side, last_alive, output);
                    self.events.relieve(&mut self.held);
                }
            }
        }
    }

    /// Forgets an event. An outer join emits it now if it never had a match.
    fn evict(
        &mut self,
        (place, hash, key): (Place, u32, K),
        side: usize,
        last_alive: i64,
        output: &mut Emitter<(K, Joined<L, R>)>,
    ) {
        let Some(entry) = self.events.find(hash, &key) else { return };
        let (lefts, rights) = &mut self.events[entry];
        let (alone, copies) = if side == LEFT {
            let Some(left) = release(lefts, place, &mut self.held) else { return };
            self.recorder.add(|| left.saved(&key, place, Side::Left), -left.copies);
            (self.wanted.left(&left.value, left.is_matched), left.copies)
        } else {
            let Some(right) = release(rights, place, &mut self.held) else { return };
            self.recorder.add(|| right.saved(&key, place, Side::Right), -right.copies);
            (self.wanted.right(&right.value, right.is_matched), right.copies)
        };
        if lefts.is_empty() && rights.is_empty() {
            self.held.bytes -= lefts.bytes() + rights.bytes();
            self.events.remove(entry);
        }
        if let Some(row) = alone
            && let Some(step) = self.clock.reaches(last_alive + 1)
        {
            output.emit((key, row), step, copies);
        }
    }

    /// The input has ended, so no match can come any more.
    fn close(&mut self, step: Step, output: &mut Emitter<(K, Joined<L, R>)>) {
        self.events.take_all(&mut self.held, |key, (lefts, rights), held| {
            lefts.scan(.., |&place, left| {
                self.recorder.add(|| left.saved(&key, place, Side::Left), -left.copies);
                if let Some(row) = self.wanted.left(&left.value, left.is_matched) {
                    output.emit((key.clone(), row), step, left.copies);
                }
            });
            rights.scan(.., |&place, right| {
                self.recorder.add(|| right.saved(&key, place, Side::Right), -right.copies);
                if let Some(row) = self.wanted.right(&right.value, right.is_matched) {
                    output.emit((key.clone(), row), step, right.copies);
                }
            });
            held.discard((lefts, rights));
        });
        self.deadlines.iter_mut().for_each(Deadlines::clear);
    }
}

impl<V: Clone> Held<V> {
    /// As a checkpoint has it.
    fn saved<K: Clone, L, R>(&self, key: &K, (time, _): Place, side: fn(V) -> Side<L, R>) -> (K, Event<L, R>) {
        (key.clone(), Event { time, side: side(self.value.clone()), is_matched: self.is_matched })
    }

    #[inline]
    fn mark_matched<K: Clone, L, R>(
        &mut self,
        key: &K,
        place: Place,
        side: fn(V) -> Side<L, R>,
        recorder: &mut Recorder<(K, Event<L, R>)>,
    ) {
        if !self.is_matched {
            recorder.add(|| self.saved(key, place, side), -self.copies);
            self.is_matched = true;
            recorder.add(|| self.saved(key, place, side), self.copies);
        }
    }
}

impl<V: Data> Spill for Events<V> {
    fn size(&self) -> Size {
        let mut size = Size { rows: self.len(), bytes: self.bytes() };
        self.scan(.., |_, event| size.bytes += heap_bytes(&event.value));
        size
    }

    fn is_large(&self) -> bool {
        self.len() > MOST_FROZEN_ROWS
    }

    fn spill(&mut self, account: &Account, _: &mut Size) {
        self.spill(account, |_, event| heap_bytes(&event.value));
    }
}

fn hold<V: Data>(events: &mut Events<V>, place: Place, event: Held<V>, size: &mut Size) {
    size.bytes -= events.bytes();
    let value_bytes = heap_bytes(&events.get_or_insert(place, || event).value);
    *size += Size { rows: 1, bytes: events.bytes() + value_bytes };
}

fn release<V: Data>(events: &mut Events<V>, place: Place, size: &mut Size) -> Option<Held<V>> {
    let bytes_before = events.bytes();
    let event = events.remove(&place)?;
    *size -= Size { rows: 1, bytes: bytes_before - events.bytes() + heap_bytes(&event.value) };
    Some(event)
}

impl<K: Data, L: Data, R: Data, F: FnMut(&K, &Event<L, R>, Step, i64) + 'static> Machine for IntervalJoin<K, L, R, F> {
    type Input = (K, Event<L, R>);
    type Output = (K, Joined<L, R>);

    fn begin_round(&mut self, moment: Moment<'_>) {
        self.clock = Clock::new(moment.round, &self.bounds.stream_time);
    }

    fn apply(&mut self, moment: Moment<'_>, updates: &mut Updates<Self::Input>, output: &mut Emitter<Self::Output>) {
        let hashes = self.events.thaw(updates.as_slice().iter().map(|((key, _), ..)| key), &mut self.held);
        let mut cursor = 0;
        let mut expired_at = i64::MIN;
        for (index, update) in updates.enumerate() {
            let now = self.clock.before(update.1, &mut cursor);
            if now > expired_at {
                expired_at = now;
                self.expire(now, output);
            }
            let now = if moment.is_silent(update.1) { None } else { Some(now) };
            self.add(self.events.fetch(&hashes, index), update, now, output);
            self.events.relieve(&mut self.held);
            if output.is_backed_up() {
                return;
            }
        }
    }

    fn end_round(&mut self, moment: Moment<'_>, output: &mut Emitter<Self::Output>) {
        self.expire(self.clock.before(moment.round.end, &mut 0), output);
        if let Some(step) = moment.round.closing {
            self.close(step, output);
        }
        self.clock = Clock::default();
    }

    fn size(&self) -> Size {
        let deadlines = self.deadlines.iter().map(Deadlines::bytes).sum::<usize>();
        [self.held, self.events.size(), Size { rows: 0, bytes: deadlines }].into_iter().sum()
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        self.events.spill(pressure, &mut self.held);
        self.deadlines.iter_mut().for_each(|deadlines| deadlines.spill(pressure));
    }

    fn visit_groups(&mut self, visit: &mut dyn FnMut(&dyn Any, usize)) {
        self.events.for_each(&mut self.held, |key, (lefts, rights), _| visit(key, lefts.len() + rights.len()));
    }
}

impl<K: Data, L: Data, R: Data, F: FnMut(&K, &Event<L, R>, Step, i64) + 'static> Save for IntervalJoin<K, L, R, F> {
    type Slot = Infallible;

    fn save(&mut self, save: &mut dyn FnMut(Self::Input, Diff)) {
        self.events.for_each(&mut self.held, |key, (lefts, rights), _| {
            lefts.scan(.., |&place, left| save(left.saved(key, place, Side::Left), left.copies));
            rights.scan(.., |&place, right| save(right.saved(key, place, Side::Right), right.copies));
        });
    }

    fn record_to(&mut self, recorder: Recorder<Self::Input>) {
        self.recorder = recorder;
    }
}
