//! Which rows are in a row's frame, and whose frames a change is in.

use std::cmp::Ordering;
use std::ops::Range;

use super::partition::{Change, Entry, Rows, peers};
use crate::value::compare_doubles;

/// The rows around a row. A bound of `None` is unbounded, and a negative one precedes.
#[derive(Clone, Copy)]
pub(crate) enum Frame {
    Rows { start: Option<i64>, end: Option<i64> },
    Groups { start: Option<i64>, end: Option<i64> },
    Range { start: Option<Distance>, end: Option<Distance>, descending: bool },
}

/// A distance along the sort key. To measure one, an entry's first argument must be the key's value, of the same type.
#[derive(Clone, Copy)]
pub(crate) enum Distance {
    /// No distance, whatever the keys: the rows that tie.
    Peers,
    Int(i128),
    /// In units of the key's scale.
    Decimal(i128),
    Double(f64),
}

impl Distance {
    /// Where `other` sorts against the point that is this far from `origin`. From NULL, only NULL is at any distance.
    fn compare(self, other: &Entry, origin: &Entry, descending: bool) -> Ordering {
        let mut others = other.arguments.reader();
        let mut origins = origin.arguments.reader();
        let sign = if descending { -1 } else { 1 };
        let exact = |other: i128, origin: i128, distance: i128| {
            other.cmp(&origin.saturating_add(distance.saturating_mul(sign)))
        };
        let by_value = match self {
            Self::Peers => None,
            Self::Int(distance) => {
                others.int().zip(origins.int()).map(|(other, origin)| exact(other.into(), origin.into(), distance))
            }
            Self::Decimal(distance) => {
                others.decimal().zip(origins.decimal()).map(|(other, origin)| exact(other, origin, distance))
            }
            Self::Double(distance) => {
                let pair = others.double().zip(origins.double());
                pair.map(|(other, origin)| compare_doubles(other, origin + distance * sign as f64))
            }
        };
        match by_value {
            Some(order) if descending => order.reverse(),
            Some(order) => order,
            None => other.sort_key.cmp(&origin.sort_key),
        }
    }
}

/// The position that is `offset` rows away, or the nearest end of the partition.
fn moved(position: usize, offset: i128, rows: &Rows) -> usize {
    (position as i128 + offset).clamp(0, rows.len() as i128) as usize
}

/// Where the run of rows that tie begins, that is `offset` runs away from the one at a position. The nearest end of the
/// partition if there is none.
fn run_start(rows: &Rows, position: usize, offset: i64) -> usize {
    let start_of = |position: usize| peers(rows, rows.get(position)).start;
    let mut start = if position < rows.len() { start_of(position) } else { position };
    for _ in 0..offset.unsigned_abs() {
        start = match start {
            1.. if offset < 0 => start_of(start - 1),
            _ if offset > 0 && start < rows.len() => peers(rows, rows.get(start)).end,
            _ => break,
        };
    }
    start
}

impl Frame {
    /// Whether every row's frame is the whole partition.
    pub(crate) fn is_whole(self) -> bool {
        matches!(
            self,
            Self::Rows { start: None, end: None }
                | Self::Groups { start: None, end: None }
                | Self::Range { start: None, end: None, .. }
        )
    }

    /// The frame of the row at a position.
    pub(crate) fn of(self, rows: &Rows, position: usize) -> Range<usize> {
        let (start, end) = match self {
            Self::Rows { start, end } => (
                start.map(|start| moved(position, start.into(), rows)),
                end.map(|end| moved(position, i128::from(end) + 1, rows)),
            ),
            Self::Groups { start, end } => {
                (start.map(|start| run_start(rows, position, start)), end.map(|end| run_start(rows, position, end + 1)))
            }
            Self::Range { start, end, descending } => {
                let origin = rows.get(position);
                (
                    start.map(|start| rows.partition_point(&|other| start.compare(other, origin, descending).is_lt())),
                    end.map(|end| rows.partition_point(&|other| end.compare(other, origin, descending).is_le())),
                )
            }
        };
        let start = start.unwrap_or(0);
        start..end.unwrap_or(rows.len()).max(start)
    }

    /// The rows whose frames may hold other rows after a change than before it.
    pub(crate) fn touched_by(self, rows: &Rows, change: &Change) -> Range<usize> {
        // The frame's end decides which is the first such row, and its start which is the last.
        let (first, last) = match self {
            // A change between a row and its frame moves the frame.
            Self::Rows { start, end } => (
                end.map(|end| moved(change.position, -i128::from(end.max(0)), rows)),
                start.map(|start| moved(change.position, 1 - i128::from(start.min(0)), rows)),
            ),
            // So does a run that comes or goes. One that has gone lies between two others.
            Self::Groups { start, end } => (
                end.map(|end| run_start(rows, change.position, -1 - end.max(0))),
                start.map(|start| run_start(rows, change.position, 2 - start.min(0))),
            ),
            Self::Range { start, end, descending } => (
                end.map(|end| rows.partition_point(&|origin| end.compare(&change.entry, origin, descending).is_gt())),
                start.map(|start| {
                    rows.partition_point(&|origin| start.compare(&change.entry, origin, descending).is_ge())
                }),
            ),
        };
        first.unwrap_or(0)..last.unwrap_or(rows.len())
    }
}
