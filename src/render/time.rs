//! The nodes that read event time: window assignment and changelogs.

use super::builder::Builder;
use super::chunk::{map_chunks, pack_with};
use super::scalars::Reporter;
use super::{Chunk, Chunks};
use crate::expr::{Expr, time_zone};
use crate::operators::window::{Hops, Lifetime};
use crate::operators::{self, Rounds, Update, by_key};
use crate::plan::{ChangeTime, Changelog, Join, JoinTiming, Node, Plan, Window, WindowShape};
use crate::runtime::{SourceId, Step, StreamTime};
use crate::value::{Batch, Column, DataType, Row, Value, Values};

/// The most windows that are assigned in one chunk.
const WINDOW_ROWS: usize = 16_384;

/// The sources whose event times the plan's operators read.
pub(crate) fn timed_sources(plan: &Plan) -> Vec<SourceId> {
    let sources = plan.descendants().flat_map(|plan| match &*plan.node {
        Node::AssignWindows { window, .. } => stream_time(window).sources,
        Node::Aggregate(aggregate) => {
            aggregate.windowing.iter().flat_map(|each| stream_time(&each.window).sources).collect()
        }
        Node::Join(Join { timing: JoinTiming::Within(interval), .. }) if interval.grace.is_some() => {
            interval.stream_time.sources.clone()
        }
        Node::Changelog(Changelog { time: ChangeTime::Step(sources), .. }) => sources.clone(),
        _ => Vec::new(),
    });
    sources.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// The most windows that the plan puts one event in.
pub(crate) fn windows_per_event(plan: &Plan) -> u64 {
    let windows = plan.descendants().filter_map(|plan| match &*plan.node {
        Node::AssignWindows { window: Window { shape: WindowShape::Hopping { size, advance, .. }, .. }, .. } => {
            Some(operators::window::windows_per_event(*size, *advance))
        }
        _ => None,
    });
    windows.max().unwrap_or(1)
}

/// A window that only the end of the input closes needs no stream time.
fn stream_time(window: &Window) -> StreamTime {
    if window.grace.or(window.retention).is_some() { window.stream_time.clone() } else { StreamTime::default() }
}

/// The rows that have a time, and those times. The others cannot be placed, and are reported.
pub(super) fn timed(chunk: &Chunk, times: &Column, reporter: &Reporter) -> (Chunk, Vec<i64>) {
    if let (Values::Int(times), false) = (times.values(), times.has_nulls()) {
        return (chunk.clone(), times.clone());
    }
    for row in (0..chunk.len()).filter(|&row| times.is_null(row)) {
        let message = "the event has no time, which a window or WITHIN needs".to_owned();
        reporter.failure(message, &chunk.batch.row_values(row), chunk.steps[row], chunk.diffs[row]);
    }
    (chunk.filter(|row| !times.is_null(row)), (0..chunk.len()).filter_map(|row| times.int(row)).collect())
}

impl<'scope, 'plan> Builder<'scope, 'plan> {
    pub(super) fn lifetime(&self, window: &Window, emit_final: bool) -> Lifetime {
        let (grace, retention) = (window.grace, window.retention);
        Lifetime { grace, retention, stream_time: stream_time(window), emit_final, keep_closed: self.is_durable }
    }

    pub(super) fn assign_windows(&mut self, input: &'plan Plan, time: &Expr, window: &Window) -> Chunks<'scope> {
        let WindowShape::Hopping { size, advance, time_zone: zone } = &window.shape else {
            unreachable!("sessions are not assigned in advance")
        };
        let hops = Hops { size: *size, advance: *advance, zone: zone.as_deref().and_then(|name| time_zone(name).ok()) };
        let mut assigner = hops.assigner(self.lifetime(window, false), self.context.rounds.clone());
        let time = self.scalars(input, [time]);
        map_chunks(self.render(input), "AssignWindows", move |chunk| {
            let (chunk, times) = timed(&chunk, &time.eval(&chunk)[0], &time.reporter);
            let mut chunks = Vec::new();
            let mut windows = Windows::default();
            for (row, (&event_time, &step)) in times.iter().zip(chunk.steps.iter()).enumerate() {
                if let Some(grace_needed) =
                    assigner.assign(event_time, step, |start, end| windows.push(row, start, end))
                {
                    time.reporter.late(
                        "its window had closed",
                        event_time,
                        grace_needed,
                        &chunk.batch.row_values(row),
                        step,
                    );
                }
                if windows.rows.len() >= WINDOW_ROWS.max(chunk.len()) || row + 1 == chunk.len() {
                    chunks.push(std::mem::take(&mut windows).of(&chunk));
                }
            }
            chunks
        })
    }

    pub(super) fn changelog(&mut self, changelog: &'plan Changelog) -> Chunks<'scope> {
        let (input, key) = (&changelog.input, changelog.key.clone());
        let rows = pack_with(self.table(input), move |chunk| {
            let key = chunk.batch.select(key.iter().copied());
            chunk.updates(|writer, row| (writer.pack(key.columns(), row), writer.pack(chunk.batch.columns(), row)))
        });
        let (types, rounds) = (input.types(), self.context.rounds.clone());
        let row_time =
            if let ChangeTime::Row(time) = &changelog.time { Some(self.scalars(input, [time])) } else { None };
        let unpack = move |events: Vec<Update<(Row, Row, bool)>>| {
            let mut chunk = Chunk::of_updates(Batch::unpack(&types, events.iter().map(|event| &event.0.1)), &events);
            let deleted = Values::Boolean(events.iter().map(|event| event.0.2).collect());
            let added = [
                Column::new(DataType::Boolean, deleted, Vec::new()),
                row_time.as_ref().map_or_else(|| step_times(&rounds, &chunk.steps), |time| time.eval(&chunk).remove(0)),
                step_numbers(&chunk),
                Column::repeat(&DataType::Varchar, &"".into(), chunk.len()),
            ];
            added.into_iter().for_each(|column| chunk.batch.push_column(column));
            vec![chunk]
        };
        self.context.by_step().run("changelog", rows, by_key, operators::Changelog::default(), unpack).output
    }
}

pub(super) fn step_numbers(chunk: &Chunk) -> Column {
    Column::big_ints(chunk.steps.iter().map(|step| *step as i64).collect())
}

/// The highest event time of each step's records. The steps are of one round.
fn step_times(rounds: &Rounds, steps: &[Step]) -> Column {
    let round = steps.first().and_then(|step| rounds.at(*step)).unwrap_or_default();
    Column::from_values(&DataType::BigInt, steps.iter().map(|step| Value::from(round.time_of(*step))))
}

/// Rows of a chunk, each with one of its windows.
#[derive(Default)]
struct Windows {
    rows: Vec<u32>,
    starts: Vec<i64>,
    ends: Vec<i64>,
}

impl Windows {
    #[inline]
    fn push(&mut self, row: usize, start: i64, end: i64) {
        self.rows.push(row as u32);
        self.starts.push(start);
        self.ends.push(end);
    }

    fn of(self, chunk: &Chunk) -> Chunk {
        let is_one_each = self.rows.iter().copied().eq(0..chunk.len() as u32);
        let mut chunk = if is_one_each { chunk.clone() } else { chunk.take(&self.rows) };
        chunk.batch.push_column(Column::big_ints(self.starts));
        chunk.batch.push_column(Column::big_ints(self.ends));
        chunk
    }
}
