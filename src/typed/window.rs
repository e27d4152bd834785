//! Windows of event time.

use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::event::{Event, report_late};
use super::packet::{unwrap, wrap};
use super::reduce::Windowing;
use super::{Data, Grouped, Stream};
use crate::operators::window::{Hops, Lifetime, MAX_WINDOWS, Span, windows_per_event};
use crate::operators::{Update, map_containers};

/// How events are grouped in time. With no grace and no retention, windows stay open until the input ends.
///
/// Event times are whole milliseconds, and so must a size and an advance be.
#[derive(Clone, Debug)]
pub struct Window {
    /// The size, or a session's gap.
    length: Duration,
    /// `None` for a session.
    advance: Option<Duration>,
    grace: Option<i64>,
    retention: Option<i64>,
    time_zone: Option<String>,
    emit_final: bool,
}

/// Event times are whole milliseconds, so this is how far apart two can be that lie within the duration.
pub(super) fn millis_within(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

/// For a wait, which must not end early.
pub(super) fn millis_at_least(duration: Duration) -> i64 {
    millis_within(duration).saturating_add(i64::from(has_fraction(duration)))
}

fn has_fraction(duration: Duration) -> bool {
    Duration::from_millis(duration.subsec_millis().into()).subsec_nanos() != duration.subsec_nanos()
}

impl Window {
    /// Windows of one size that follow each other, aligned to 1970.
    pub fn tumbling(size: Duration) -> Self {
        Self::hopping(size, size)
    }

    /// Windows of one size that begin every `advance`.
    pub fn hopping(size: Duration, advance: Duration) -> Self {
        Self { advance: Some(advance), ..Self::session(size) }
    }

    /// Runs of a key's events that are no more than `gap` apart.
    pub fn session(gap: Duration) -> Self {
        Self { length: gap, advance: None, grace: None, retention: None, time_zone: None, emit_final: false }
    }

    /// Closes a window and frees its working state once stream time is this far past it. Later events are late.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace: Some(millis_at_least(grace)), ..self }
    }

    /// Deletes a window's row once stream time is this far past its end.
    pub fn retention(self, retention: Duration) -> Self {
        Self { retention: Some(millis_at_least(retention)), ..self }
    }

    /// Aligns windows to midnight in a zone such as `Asia/Tokyo`.
    pub fn time_zone(self, name: impl Into<String>) -> Self {
        Self { time_zone: Some(name.into()), ..self }
    }

    /// Shows a window's row only once it has closed. The grace is zero unless it is given.
    pub fn emit_final(self) -> Self {
        Self { emit_final: true, ..self }
    }

    /// `None` for sessions, and a message if the windows are not valid.
    fn hops(&self) -> Result<Option<Hops>, String> {
        let Some(advance) = self.advance else { return Ok(None) };
        let is_uneven = |length: &Duration| has_fraction(*length) && millis_within(*length) < i64::MAX;
        if let Some(length) = [self.length, advance].into_iter().find(is_uneven) {
            return Err(format!(
                "a window cannot have a length of {length:?}, since event times are whole milliseconds"
            ));
        }
        let size = millis_within(self.length);
        let advance = millis_within(advance);
        if !(1..=size).contains(&advance) {
            return Err("a window's advance must be at least a millisecond, and no more than its size".to_owned());
        }
        if windows_per_event(size, advance) > MAX_WINDOWS {
            return Err(format!("an event would be in more than the limit of {MAX_WINDOWS} windows"));
        }
        let zone = match &self.time_zone {
            Some(name) => Some(TimeZone::get(name).map_err(|_| format!("there is no time zone {name}"))?),
            None => None,
        };
        Ok(Some(Hops { size, advance, zone }))
    }
}

/// A key within a window. Times are milliseconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Windowed<K> {
    /// The events' key.
    pub key: K,
    /// The first instant.
    pub start: i64,
    /// The first instant after the window, or the time of a session's last event.
    pub end: i64,
}

impl<K> Windowed<K> {
    /// Makes a key to look up in a view.
    pub fn new(key: K, start: i64, end: i64) -> Self {
        Self { key, start, end }
    }
}

impl<'graph, K: Data, V: Data> Stream<'graph, K, V> {
    /// Groups the values by key and by window, for an aggregate.
    ///
    /// ```
    /// # use millpond::typed::{Dataflow, Window, Windowed};
    /// # use std::time::Duration;
    /// let (mut flow, (clicks, counts)) = Dataflow::build(2, |graph| {
    ///     let (input, clicks) = graph.timed_stream::<char, i64>(|time| *time);
    ///     (input, clicks.window(Window::tumbling(Duration::from_secs(1)).grace(Duration::ZERO)).count().view())
    /// })?;
    /// for time in [100, 900, 1200, 950] {
    ///     clicks.push('a', time);
    /// }
    /// let commit = flow.commit()?;
    /// assert_eq!(counts.get(&Windowed::new('a', 0, 1000)), Some(2));
    /// assert_eq!(commit.problems[0].grace_needed, Some(201));
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn window(self, window: Window) -> Grouped<'graph, Windowed<K>, V> {
        let graph = self.graph;
        let input = self.node;
        let lifetime = Lifetime {
            grace: if window.emit_final { window.grace.or(Some(0)) } else { window.grace },
            retention: window.retention,
            stream_time: graph.event_time(&[input]),
            emit_final: window.emit_final,
            keep_closed: false,
        };
        let hops = window.hops().unwrap_or_else(|mistake| {
            graph.refuse(mistake);
            None
        });
        let windowing = Windowing {
            lifetime: lifetime.clone(),
            session_gap: if hops.is_none() { Some(millis_within(window.length)) } else { None },
            span: |key: &Windowed<K>| Span { start: key.start, end: key.end },
            with_span: |key, span| Windowed::new(key.key, span.start, span.end),
        };
        let node = graph.add(&[input], true, move |site| {
            let rounds = site.context.rounds.clone();
            let mut assigner = hops.clone().map(|hops| hops.assigner(lifetime.clone(), rounds.clone()));
            map_containers(site.built[input].clone(), "AssignWindows", move |packets| {
                let mut rows = Vec::new();
                for ((key, value, origin), step, diff) in unwrap::<Update<Event<K, V>>>(packets) {
                    let mut place =
                        |start, end| rows.push(((Windowed::new(key.clone(), start, end), value.clone()), step, diff));
                    // Until it has joined a session, an event's window is its own instant.
                    let Some(assigner) = &mut assigner else {
                        place(origin.time, origin.time);
                        continue;
                    };
                    if let Some(grace_needed) = assigner.assign(origin.time, step, place) {
                        report_late(&rounds, &(key, value), origin.time, step, grace_needed);
                    }
                }
                wrap(rows)
            })
        });
        let mut grouped = Grouped::new(graph, node, true);
        grouped.windowing = Some(Arc::new(windowing));
        grouped
    }
}
