//! Putting events in their tumbling or hopping windows.

use std::mem::take;

use super::builder::Builder;
use super::chunk::{Chunk, Chunks, map_chunks};
use super::scalars::Scalars;
use crate::expr::Expr;
use crate::operators::window::{Hops, Lifetime};
use crate::plan::physical::Operator;
use crate::plan::{Window, WindowShape};
use crate::value::time::time_zone;
use crate::value::{Column, Values};

/// The most windows that are assigned in one chunk.
const WINDOW_ROWS: usize = 16_384;

pub(super) fn assign<'scope>(
    builder: &Builder<'scope, '_>,
    operator: &Operator,
    time: &Expr,
    window: &Window,
    events: Chunks<'scope>,
) -> Chunks<'scope> {
    let WindowShape::Hopping { size, advance, time_zone: zone } = &window.shape else {
        unreachable!("sessions are not assigned in advance")
    };
    let hops = Hops { size: *size, advance: *advance, zone: zone.as_deref().and_then(|name| time_zone(name).ok()) };
    let mut assigner = hops.assigner(lifetime(window), builder.context.rounds.clone());
    let time = builder.scalars(builder.plan.input(operator, 0), [time]);

    map_chunks(events, "AssignWindows", move |chunk| {
        let (chunk, times) = with_times(&chunk, &time);
        let mut chunks = Vec::new();
        let mut windows = Windows::default();
        for (row, (&event_time, &step)) in times.iter().zip(chunk.steps.iter()).enumerate() {
            let lateness = assigner.assign(event_time, step, |start, end| windows.push(row, start, end));
            if let Some(grace_needed) = lateness {
                let values = chunk.batch.row_values(row);
                time.reporter.late("its window had closed", event_time, grace_needed, &values, step);
            }
            if windows.rows.len() >= WINDOW_ROWS.max(chunk.len()) || row + 1 == chunk.len() {
                chunks.push(take(&mut windows).of(&chunk));
            }
        }
        chunks
    })
}

/// When the windows close, for an operator that emits as it goes and forgets what has closed.
pub(super) fn lifetime(window: &Window) -> Lifetime {
    Lifetime {
        grace: window.grace,
        retention: window.retention,
        stream_time: window.closing_time(),
        emit_final: false,
        keep_closed: false,
    }
}

/// The rows that have a time, and those times. The others cannot be placed, and are reported.
pub(super) fn with_times(chunk: &Chunk, time: &Scalars) -> (Chunk, Vec<i64>) {
    let times = time.eval_only(chunk);
    if let Values::Int(all) = times.values()
        && !times.has_nulls()
    {
        return (chunk.clone(), all.clone());
    }
    for row in (0..chunk.len()).filter(|&row| times.is_null(row)) {
        time.reporter.failure_in("the event has no time, which a window or WITHIN needs".to_owned(), chunk, row);
    }
    let known = (0..chunk.len()).filter_map(|row| times.int(row)).collect();
    (chunk.filter(|row| !times.is_null(row)), known)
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
