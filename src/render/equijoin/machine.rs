//! The join that keeps its own sides.

use std::any::Any;

use super::results::{Cause, Results, Source};
use super::side::{self, Arrivals, Side};
use crate::operators::join::pair_copies;
use crate::operators::state::{Address, KeySet, NONE, RowStore};
use crate::operators::{Division, Emitter, Ended, Machine, Moment, Size, Updates};
use crate::render::chunk::Chunk;
use crate::render::exchange::Parcel;
use crate::render::join_side::Hand;
use crate::runtime::Step;
use crate::spill::Pressure;
use crate::value::{Batch, DataType};

/// A join of any kind. Within a step the right side goes first, so that an event meets a table as it is after the step.
pub(super) struct EquiJoin {
    keys: KeySet,
    sides: [Side; 2],
    ends: [Ended; 2],
    results: Results,
    /// While a round has begun and its rows have not all met.
    meeting: Option<Meeting>,
}

struct Meeting {
    arrivals: [Option<Arrivals>; 2],
    /// Those of the left side's arrivals, and then those of the right's.
    keys: Batch,
    /// How far each side's rows can be taken before more must be read from disk.
    fetched: [usize; 2],
}

impl EquiJoin {
    pub(super) fn new(key_types: &[DataType], sides: [Side; 2], ends: [Ended; 2], results: Results) -> Self {
        Self { keys: KeySet::new(key_types, &sides[0].account), sides, ends, results, meeting: None }
    }

    /// `None` if the round has no rows.
    fn admit(&mut self, moment: Moment<'_>) -> Option<Meeting> {
        // The left side's keys are looked up last, so that one which it does not keep finds those of this round.
        let [right, left] = [Hand::Right, Hand::Left].map(|hand| {
            let can_match_later = !self.ends[hand.other() as usize].get();
            self.sides[hand as usize].admit(moment, &mut self.keys, can_match_later)
        });
        for side in &mut self.sides {
            side.admit_keys(self.keys.len());
        }

        let arrivals = [left, right];
        let keys: Vec<&Batch> = arrivals.iter().flatten().map(|arrivals| &arrivals.rows.batch).collect();
        if keys.is_empty() { None } else { Some(Meeting { keys: Batch::concat(&keys), arrivals, fetched: [0; 2] }) }
    }

    /// Reads what is on disk of the state that the next rows of both sides will meet.
    fn prefetch(&mut self, meeting: &mut Meeting) {
        if !self.sides[0].account.has_spilled() {
            meeting.fetched = [usize::MAX; 2];
            return;
        }
        let next_keys = |hand: Hand| {
            let most = self.sides[hand.other() as usize].keys_to_prefetch();
            meeting.arrivals[hand as usize].as_ref().map_or(&[][..], |arrivals| arrivals.next_keys(most))
        };
        let keys = Hand::BOTH.map(next_keys);
        for hand in Hand::BOTH {
            let own = hand as usize;
            self.sides[own].prefetch(keys[own], keys[hand.other() as usize]);
            meeting.fetched[own] =
                meeting.arrivals[own].as_ref().map_or(0, |arrivals| arrivals.taken) + keys[own].len();
        }
    }

    /// Takes one side's rows as far as a step, or until the results are a chunk's worth.
    fn take(&mut self, hand: Hand, meeting: &mut Meeting, until: Step, output: &mut Emitter<Chunk>) {
        let lefts = meeting.arrivals[0].as_ref().map_or(0, |arrivals| arrivals.rows.len());
        let first_key = if hand == Hand::Left { 0 } else { lefts };
        let Some(arrivals) = &mut meeting.arrivals[hand as usize] else { return };
        let [left, right] = &mut self.sides;
        let (own, other) = if hand == Hand::Left { (left, right) } else { (right, left) };
        let mut listing = Listing { results: &mut self.results, keys: &meeting.keys, output };
        while let Some(step) = arrivals.next_step()
            && step <= until
            && arrivals.taken < meeting.fetched[hand as usize]
            && !listing.results.is_full()
        {
            own.fetch(arrivals.key_ahead());
            other.fetch(arrivals.key_ahead());
            let cause = Cause { key: (first_key + arrivals.taken) as u32, step };
            meet(own, other, arrivals, cause, &mut listing);
            arrivals.taken += 1;
        }
    }

    fn flush(&mut self, meeting: &Meeting, output: &mut Emitter<Chunk>) {
        let nothing = Batch::default();
        let sources = [0, 1].map(|side| self.sides[side].source(meeting.arrivals[side].as_ref(), &nothing));
        self.results.flush(&meeting.keys, sources, output);
    }
}

/// The results of a meeting, with what it takes to emit them in the middle of one row's.
struct Listing<'a> {
    results: &'a mut Results,
    keys: &'a Batch,
    output: &'a mut Emitter<Chunk>,
}

impl Listing<'_> {
    /// For a row of the side `own`, which meets very many of the `other` side's.
    #[inline(always)]
    fn flush_if_overfull(&mut self, own: &Side, arrivals: &Arrivals, other: &RowStore) {
        if self.results.is_overfull() {
            let sources = own.hand.in_order(own.source(Some(arrivals), &arrivals.values), Source::Store(other));
            self.results.flush(self.keys, sources, self.output);
        }
    }
}

/// Lists what a side's next row gives, and keeps it.
#[inline(always)]
fn meet(own: &mut Side, other: &mut Side, arrivals: &Arrivals, cause: Cause, listing: &mut Listing<'_>) {
    let row = arrivals.taken;
    let key = arrivals.numbers[row];
    let diff = arrivals.rows.diffs[row];
    let address = arrivals.first + row as Address;
    if let Some(kept) = &mut own.rows {
        kept.link(key, address, diff);
    }
    if key == NONE {
        listing.results.single(cause, own.hand, address, false, diff);
        return;
    }

    if listing.results.wants_pairs()
        && let Some(kept) = &mut other.rows
    {
        if let Some(spans) = other.ordered.as_ref().and_then(|ordered| ordered.of(key))
            && let Some(ordered) = &own.ordered
        {
            spans.for_each_meeting(&ordered.spanned(&arrivals.values, row), &mut |_, copies, found| {
                listing.results.pair(cause, own.hand, address, *found, pair_copies(diff, copies));
                listing.flush_if_overfull(own, arrivals, kept.rows());
            });
        } else {
            kept.read(key, |store, found| {
                for &(found, copies) in found {
                    listing.results.pair(cause, own.hand, address, found, pair_copies(diff, copies));
                }
                other.ordered.iter_mut().for_each(|ordered| ordered.note_read(key, store, found));
                listing.flush_if_overfull(own, arrivals, store);
            });
        }
    }
    if let Some(ordered) = &mut own.ordered {
        ordered.add(key, &arrivals.values, row, address, diff);
    }
    if let Some(totals) = &other.totals {
        listing.results.single(cause, own.hand, address, totals.get(key as usize) > 0, diff);
    }

    // A key's first row matches all the other side's, and they are alone again after its last.
    if let Some(is_matched) = own.add_to_total(key, diff)
        && let Some(kept) = &mut other.rows
    {
        kept.read(key, |store, found| {
            for &(found, copies) in found {
                listing.results.single(cause, other.hand, found, is_matched, copies);
                listing.results.single(cause, other.hand, found, !is_matched, -copies);
            }
            listing.flush_if_overfull(own, arrivals, store);
        });
    }
}

impl Machine for EquiJoin {
    type Input = Parcel;
    type Output = Chunk;

    const DIVISION: Division = Division::Anywhere;

    fn begin_round(&mut self, _: Moment<'_>) {
        self.sides.iter_mut().for_each(Side::begin_round);
    }

    fn apply(&mut self, _: Moment<'_>, parcels: &mut Updates<Parcel>, _: &mut Emitter<Chunk>) {
        parcels.for_each(|(parcel, ..)| self.sides[parcel.input].arrived.push(parcel.chunk));
    }

    fn catch_up(&mut self, moment: Moment<'_>, output: &mut Emitter<Chunk>) -> bool {
        let Some(mut meeting) = self.meeting.take().or_else(|| self.admit(moment)) else { return true };
        // What was read ahead has gone while it paused.
        meeting.fetched = [0; 2];
        loop {
            let [left, right] = meeting.arrivals.each_ref().map(|own| own.as_ref().and_then(Arrivals::next_step));
            let (hand, until) = match (left, right) {
                (None, None) => break,
                (Some(left), Some(right)) if left < right => (Hand::Left, right - 1),
                (Some(_), None) => (Hand::Left, Step::MAX),
                (left, Some(_)) => (Hand::Right, left.unwrap_or(Step::MAX)),
            };
            if meeting.arrivals[hand as usize].as_ref().is_some_and(|own| own.taken >= meeting.fetched[hand as usize]) {
                self.flush(&meeting, output);
                self.prefetch(&mut meeting);
            }
            self.take(hand, &mut meeting, until, output);
            if self.results.is_full() {
                self.flush(&meeting, output);
                if output.is_backed_up() {
                    self.meeting = Some(meeting);
                    return false;
                }
            }
        }
        self.flush(&meeting, output);
        true
    }

    fn end_round(&mut self, _: Moment<'_>, _: &mut Emitter<Chunk>) {
        if self.ends.iter().all(Ended::get) {
            self.sides.iter_mut().for_each(Side::forget_totals);
        }
        side::compact(&mut self.keys, &mut self.sides);
    }

    fn size(&self) -> Size {
        side::size(&self.keys, &self.sides)
    }

    fn spill(&mut self, pressure: Pressure<'_>) {
        side::spill(&mut self.keys, &mut self.sides, pressure);
    }

    fn part_of(parcel: &Parcel) -> u64 {
        side::part_of(parcel.input)
    }

    fn rows_in(parcel: &Parcel) -> usize {
        parcel.chunk.len()
    }

    fn rows_out(chunk: &Chunk) -> usize {
        chunk.len()
    }

    fn visit_groups(&mut self, visit: &mut dyn FnMut(&dyn Any, usize)) {
        side::visit_groups(&self.keys, &self.sides, visit);
    }
}
