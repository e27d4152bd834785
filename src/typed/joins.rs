//! Joins, all on equal keys.

use std::time::Duration;

use super::event::{Event, Origin, report_late};
use super::table::Keys;
use super::window::{millis_at_least, millis_within};
use super::{Data, Stream, Table};
use crate::operators::join::{self, AsOfJoin, Bounds, HashJoin, IntervalJoin, Joined, Lookup, Side, Wanted};

/// Both sides of a result, either of which may be absent.
type Sides<L, R> = (Option<L>, Option<R>);

fn sides<L, R>(joined: Joined<L, R>) -> Sides<L, R> {
    match joined {
        Joined::Pair(left, right) => (Some(left), Some(right)),
        Joined::LeftAlone(left) | Joined::LeftMatched(left) => (Some(left), None),
        Joined::RightAlone(right) => (None, Some(right)),
    }
}

/// A kind of join.
struct Kind<L, R, O> {
    wanted: Wanted,
    /// The value that it makes of a result.
    shape: fn(Sides<L, R>) -> Option<O>,
}

fn inner<L, R>() -> Kind<L, R, (L, R)> {
    Kind { wanted: Wanted::pairs(false, false), shape: |(left, right)| left.zip(right) }
}

fn left<L, R>() -> Kind<L, R, (L, Option<R>)> {
    Kind { wanted: Wanted::pairs(true, false), shape: |(left, right)| Some((left?, right)) }
}

fn right<L, R>() -> Kind<L, R, (Option<L>, R)> {
    Kind { wanted: Wanted::pairs(false, true), shape: |(left, right)| Some((left, right?)) }
}

fn full<L, R>() -> Kind<L, R, Sides<L, R>> {
    Kind { wanted: Wanted::pairs(true, true), shape: Some }
}

impl<'graph, K: Data, V: Data> Table<'graph, K, V> {
    /// Every pair of values with the same key. A change on either side revises the result.
    ///
    /// ```
    /// # use millpond::typed::Dataflow;
    /// let (mut flow, (pets, cities, homes)) = Dataflow::build(2, |graph| {
    ///     let (pets_input, pets) = graph.table::<char, u32>();
    ///     let (cities_input, cities) = graph.table::<u32, String>();
    ///     let by_owner = pets.map(|pet, owner| (owner, pet));
    ///     (pets_input, cities_input, by_owner.join(cities).map(|_, pet_and_city| pet_and_city).view())
    /// })?;
    /// pets.upsert('a', 7);
    /// cities.upsert(7, "Oslo".into());
    /// cities.upsert(7, "Rome".into());
    /// flow.commit()?;
    /// assert_eq!(homes.rows(), [('a', "Rome".into())]);
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn join<W: Data>(self, other: Table<'graph, K, W>) -> Table<'graph, K, (V, W)> {
        self.join_as(other, inner())
    }

    /// The join, and this table's rows that have no match.
    pub fn left_join<W: Data>(self, other: Table<'graph, K, W>) -> Table<'graph, K, (V, Option<W>)> {
        self.join_as(other, left())
    }

    /// The join, and the other table's rows that have no match.
    pub fn right_join<W: Data>(self, other: Table<'graph, K, W>) -> Table<'graph, K, (Option<V>, W)> {
        self.join_as(other, right())
    }

    /// The join, and the rows of both tables that have no match.
    pub fn full_join<W: Data>(self, other: Table<'graph, K, W>) -> Table<'graph, K, (Option<V>, Option<W>)> {
        self.join_as(other, full())
    }

    /// Each row with the other table's newest row of its key at or before its time, if there is one, whatever the
    /// order of arrival.
    pub fn as_of_join<W: Data>(
        self,
        other: Table<'graph, K, W>,
        time: impl Fn(&V) -> i64 + Send + Sync + 'static,
        other_time: impl Fn(&W) -> i64 + Send + Sync + 'static,
    ) -> Table<'graph, K, (V, Option<W>)> {
        let lefts = self.map(move |key, value| (key, (time(&value), value))).node;
        let rights = other.map(move |key, value| (key, (other_time(&value), value))).node;
        let node = self.graph.add(&[lefts, rights], false, move |site| {
            let lefts = site.read(lefts, |(key, (time, value)): (K, (i64, V)), _| (key, (time, Side::Left(value))));
            let rights = site.read(rights, |(key, (time, value)): (K, (i64, W)), _| (key, (time, Side::Right(value))));
            site.run(lefts.concat(rights), AsOfJoin::new(false, true), |(key, joined), _| {
                let (left, right) = sides(joined);
                Some((key, (left?, right)))
            })
        });
        Table::new(self.graph, node)
    }

    fn join_as<W: Data, O: Data>(
        self,
        other: Table<'graph, K, W>,
        Kind { wanted, shape }: Kind<V, W, O>,
    ) -> Table<'graph, K, O> {
        let (lefts, rights) = (self.node, other.node);
        let node = self.graph.add(&[lefts, rights], false, move |site| {
            let lefts = site.read(lefts, |(key, value): (K, V), _| (key, Side::Left(value)));
            let rights = site.read(rights, |(key, value): (K, W), _| (key, Side::Right(value)));
            site.run(lefts.concat(rights), HashJoin::new(wanted, Default::default()), move |(key, joined), _| {
                Some((key, shape(sides(joined))?))
            })
        });
        let is_unique = self.keys == Keys::Unique && other.keys == Keys::Unique;
        Table::new(self.graph, node).having(if is_unique { Keys::Unique } else { Keys::Unknown })
    }
}

/// How close in time two events must be to match. The bounds are included.
#[derive(Clone, Copy, Debug)]
pub struct Within {
    before: i64,
    after: i64,
    grace: Option<i64>,
}

impl Within {
    /// The other stream's event may be up to `before` earlier than this stream's, or up to `after` later.
    pub fn new(before: Duration, after: Duration) -> Self {
        Self { before: millis_within(before), after: millis_within(after), grace: None }
    }

    /// Forgets an event once stream time is this far past its interval. Later events are late. With no grace,
    /// an inner join keeps all events, and an outer join takes a grace of zero.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace: Some(millis_at_least(grace)), ..self }
    }
}

impl<'graph, K: Data, V: Data> Stream<'graph, K, V> {
    /// Each event with the table's values for its key, as they stand after the event's step. Later changes to the
    /// table revise nothing.
    pub fn lookup<W: Data>(self, table: Table<'graph, K, W>) -> Stream<'graph, K, (V, W)> {
        self.lookup_as(table, inner())
    }

    /// The lookup, and the events that have no match.
    pub fn left_lookup<W: Data>(self, table: Table<'graph, K, W>) -> Stream<'graph, K, (V, Option<W>)> {
        self.lookup_as(table, left())
    }

    /// Every pair of events with the same key that are close in time.
    ///
    /// ```
    /// # use millpond::typed::{Dataflow, Within};
    /// # use std::time::Duration;
    /// let (mut flow, (clicks, buys, pairs)) = Dataflow::build(2, |graph| {
    ///     let (clicks_input, clicks) = graph.timed_stream::<char, i64>(|time| *time);
    ///     let (buys_input, buys) = graph.timed_stream::<char, i64>(|time| *time);
    ///     (clicks_input, buys_input, clicks.join_within(buys, Within::new(Duration::ZERO, Duration::from_secs(1))).events())
    /// })?;
    /// clicks.push('a', 0);
    /// buys.push('a', 1000);
    /// buys.push('a', 1001);
    /// flow.commit()?;
    /// assert_eq!(pairs.take(), [('a', (0, 1000))]);
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn join_within<W: Data>(self, other: Stream<'graph, K, W>, within: Within) -> Stream<'graph, K, (V, W)> {
        self.join_as(other, within, inner())
    }

    /// The pairs, and once no match can come any more, this stream's events that had none.
    pub fn left_join_within<W: Data>(
        self,
        other: Stream<'graph, K, W>,
        within: Within,
    ) -> Stream<'graph, K, (V, Option<W>)> {
        self.join_as(other, within, left())
    }

    /// The pairs, and once no match can come any more, the other stream's events that had none.
    pub fn right_join_within<W: Data>(
        self,
        other: Stream<'graph, K, W>,
        within: Within,
    ) -> Stream<'graph, K, (Option<V>, W)> {
        self.join_as(other, within, right())
    }

    /// The pairs, and once no match can come any more, the events of both streams that had none.
    pub fn full_join_within<W: Data>(
        self,
        other: Stream<'graph, K, W>,
        within: Within,
    ) -> Stream<'graph, K, (Option<V>, Option<W>)> {
        self.join_as(other, within, full())
    }

    fn lookup_as<W: Data, O: Data>(
        self,
        table: Table<'graph, K, W>,
        Kind { wanted, shape }: Kind<V, W, O>,
    ) -> Stream<'graph, K, O> {
        let (events, rows) = (self.node, table.node);
        let node = self.graph.add(&[events, rows], true, move |site| {
            let events = site.read(events, |(key, value, origin): Event<K, V>, _| (key, Side::Left((value, origin))));
            let rows = site.read(rows, |(key, value): (K, W), _| (key, Side::Right(value)));
            site.run(events.concat(rows), Lookup::<_, _, _>::new(wanted, None), move |(key, joined), _| {
                let (event, row) = sides(joined);
                let (value, origin) = event?;
                Some((key, shape((Some(value), row))?, origin))
            })
        });
        self.graph.set_stream_time(node, self.graph.stream_time(&[events]));
        Stream::new(self.graph, node)
    }

    fn join_as<W: Data, O: Data>(
        self,
        other: Stream<'graph, K, W>,
        within: Within,
        Kind { wanted, shape }: Kind<V, W, O>,
    ) -> Stream<'graph, K, O> {
        let (lefts, rights) = (self.node, other.node);
        let is_outer = wanted.left_alone || wanted.right_alone;
        let grace = if is_outer { within.grace.or(Some(0)) } else { within.grace };
        let stream_time = self.graph.event_time(&[lefts, rights]);
        let bounds = Bounds { before: within.before, after: within.after, grace, stream_time };
        let node = self.graph.add(&[lefts, rights], true, move |site| {
            let event = |origin: Origin, side| join::Event { time: origin.time, side, is_matched: false };
            let lefts =
                site.read(lefts, move |(key, value, at): Event<K, V>, _| (key, event(at, Side::Left((value, at)))));
            let rights =
                site.read(rights, move |(key, value, at): Event<K, W>, _| (key, event(at, Side::Right((value, at)))));
            let rounds = site.context.rounds.clone();
            let late =
                move |key: &K, event: &join::Event<(V, Origin), (W, Origin)>, step, grace_needed| match &event.side {
                    Side::Left((value, _)) => report_late(&rounds, &(key, value), event.time, step, grace_needed),
                    Side::Right((value, _)) => report_late(&rounds, &(key, value), event.time, step, grace_needed),
                };
            let machine = IntervalJoin::new(bounds.clone(), wanted, None, late);
            site.run(lefts.concat(rights), machine, move |(key, joined), step| {
                let (left, right) = sides(joined);
                let (left, left_at) = left.unzip();
                let (right, right_at) = right.unzip();
                let origin = match (left_at, right_at) {
                    (Some(left_at), Some(right_at)) => left_at.of_pair(right_at),
                    // An event without a match comes when it expires, and keeps its own time.
                    _ => Origin::of_step(step, left_at.or(right_at).map(|at| at.time)),
                };
                Some((key, shape((left, right))?, origin))
            })
        });
        if is_outer {
            self.graph.delay(node, within.before.max(within.after).saturating_add(grace.unwrap_or_default()));
        }
        Stream::new(self.graph, node)
    }
}
