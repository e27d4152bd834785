//! The `WITHIN` join of two streams.

use std::any::Any;
use std::iter;

use serde::{Deserialize, Serialize};

use super::condition::{Condition, Outcomes};
use super::{Joined, Side, Wanted, pair_copies};
use crate::operators::state::{Deadlines, KeyMap, SortedMap, heap_bytes};
use crate::operators::{Data, Emitter, Machine, Moment, Save, Size, Update, Updates};
use crate::runtime::{Clock, Diff, Step, StreamTime};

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

struct Held<V> {
    value: V,
    copies: Diff,
    is_matched: bool,
}

/// The positions of the sides among a join's deadlines.
const LEFT: usize = 0;
const RIGHT: usize = 1;

type Sides<L, R> = (SortedMap<Place, Held<L>>, SortedMap<Place, Held<R>>);

/// The join of events that are close in time. It must run by step, and gives each late event to `late`, with the
/// grace that would have kept it.
pub(crate) struct IntervalJoin<K, L, R, F> {
    bounds: Bounds,
    wanted: Wanted,
    condition: Option<Condition<K, L, R>>,
    late: F,
    clock: Clock,
    events: KeyMap<K, Sides<L, R>>,
    /// For each side, the place, hash and key of each event. Empty if only the end of the input expires them.
    deadlines: [Deadlines<(Place, u32, K)>; 2],
    /// How many events have come, which gives each a place of its own.
    arrivals: u64,
    held: Size,
}

impl<K: Data, L: Data, R: Data, F: FnMut(&K, &Event<L, R>, Step, i64)> IntervalJoin<K, L, R, F> {
    pub(crate) fn new(bounds: Bounds, wanted: Wanted, condition: Option<Condition<K, L, R>>, late: F) -> Self {
        Self {
            bounds,
            wanted,
            condition,
            late,
            clock: Clock::default(),
            events: KeyMap::default(),
            deadlines: Default::default(),
            arrivals: 0,
            held: Size::default(),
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
                    // Searched only if there is a condition to ask.
                    let candidates = iter::once(near.clone()).flat_map(|near| rights.range(near));
                    let pairs = candidates.map(|(_, right)| (&value, &right.value, pair_copies(diff, right.copies)));
                    let mut outcomes = Outcomes::of(pairs, self.condition.as_mut(), key, step);
                    for (_, right) in rights.range_mut(near) {
                        if outcomes.next_passes() {
                            emit(&value, &right.value, right.copies);
                            right.is_matched = true;
                            is_matched = true;
                        }
                    }
                }
                hold(lefts, place, Held { value, copies: diff, is_matched }, &mut self.held);
            }
            Side::Right(value) => {
                if can_match {
                    let candidates = iter::once(near.clone()).flat_map(|near| lefts.range(near));
                    let pairs = candidates.map(|(_, left)| (&left.value, &value, pair_copies(diff, left.copies)));
                    let mut outcomes = Outcomes::of(pairs, self.condition.as_mut(), key, step);
                    for (_, left) in lefts.range_mut(near) {
                        if outcomes.next_passes() {
                            emit(&left.value, &value, left.copies);
                            left.is_matched = true;
                            is_matched = true;
                        }
                    }
                }
                hold(rights, place, Held { value, copies: diff, is_matched }, &mut self.held);
            }
        }
    }

    /// Evicts the events that the stream time `now` has expired.
    fn expire(&mut self, now: i64, output: &mut Emitter<(K, Joined<L, R>)>) {
        let grace = self.bounds.grace.unwrap_or_default();
        for (side, ahead) in [(LEFT, self.bounds.after), (RIGHT, self.bounds.before)] {
            while let Some(&((time, _), ..)) = self.deadlines[side].first()
                && let last_alive = time.saturating_add(ahead).saturating_add(grace)
                && last_alive < now
                && let Some(due) = self.deadlines[side].pop()
            {
                self.evict(due, side, last_alive, output);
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
            (self.wanted.left(&left.value, left.is_matched), left.copies)
        } else {
            let Some(right) = release(rights, place, &mut self.held) else { return };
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
        for (key, (lefts, rights)) in std::mem::take(&mut self.events).into_entries() {
            for (_, left) in lefts.iter() {
                if let Some(row) = self.wanted.left(&left.value, left.is_matched) {
                    output.emit((key.clone(), row), step, left.copies);
                }
            }
            for (_, right) in rights.iter() {
                if let Some(row) = self.wanted.right(&right.value, right.is_matched) {
                    output.emit((key.clone(), row), step, right.copies);
                }
            }
        }
        self.deadlines = Default::default();
        self.held = Size::default();
    }
}

fn hold<V: Data>(events: &mut SortedMap<Place, Held<V>>, place: Place, event: Held<V>, size: &mut Size) {
    size.bytes -= events.bytes();
    let value_bytes = heap_bytes(&events.get_or_insert(place, || event).value);
    *size += Size { rows: 1, bytes: events.bytes() + value_bytes };
}

fn release<V: Data>(events: &mut SortedMap<Place, Held<V>>, place: Place, size: &mut Size) -> Option<Held<V>> {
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
        let hashes = self.events.hashes(updates.as_slice().iter().map(|((key, _), ..)| key));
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
        Size { rows: self.held.rows, bytes: self.held.bytes + self.events.bytes() + deadlines }
    }

    fn visit_groups(&self, visit: &mut dyn FnMut(&dyn Any, usize)) {
        for (key, (lefts, rights)) in self.events.entries() {
            visit(key, lefts.len() + rights.len());
        }
    }
}

impl<K: Data, L: Data, R: Data, F: FnMut(&K, &Event<L, R>, Step, i64) + 'static> Save for IntervalJoin<K, L, R, F> {
    fn save(&self, save: &mut dyn FnMut(Self::Input, Diff)) {
        for (key, (lefts, rights)) in self.events.entries() {
            let mut save = |&(time, _): &Place, side, is_matched, copies| {
                save((key.clone(), Event { time, side, is_matched }), copies);
            };
            for (place, left) in lefts.iter() {
                save(place, Side::Left(left.value.clone()), left.is_matched, left.copies);
            }
            for (place, right) in rights.iter() {
                save(place, Side::Right(right.value.clone()), right.is_matched, right.copies);
            }
        }
    }
}
