//! The rows that new views start from, in parts that each make a round.

use serde::Serialize;

use crate::operators::in_weighed_batches;
use crate::plan::RelationId;
use crate::render::{ChangeList, Feed, OperatorDelta, SavedState, bytes_of};
use crate::runtime::Diff;
use crate::store::Snapshot;
use crate::value::Row;

/// About how much memory a part takes.
pub(super) const PART_BYTES: usize = 2 << 20;
const FEEDS_PER_PART: usize = 4;

pub(super) struct Seeds {
    pub(super) tables: Snapshot,
    /// Each view with a table whose rows it gets.
    pub(super) reads: Vec<(RelationId, RelationId)>,
    pub(super) inherited: Inheritance,
}

/// What new relations take over from those that they replace.
#[derive(Default)]
pub(super) struct Inheritance {
    pub(super) state: Vec<OperatorDelta>,
    /// For each changelog, the retractions of the rows that its table had.
    pub(super) previous: Vec<(RelationId, ChangeList)>,
}

impl Seeds {
    /// There is at least one, and they are the same each time.
    pub(super) fn parts(&self) -> impl Iterator<Item = Vec<Feed>> {
        let mut feeds = self.feeds().peekable();
        let mut is_first = true;
        std::iter::from_fn(move || {
            if !std::mem::take(&mut is_first) {
                feeds.peek()?;
            }
            let mut part = Vec::new();
            let mut bytes = 0;
            while bytes < PART_BYTES
                && let Some(feed) = feeds.next()
            {
                bytes += feed.bytes();
                part.push(feed);
            }
            Some(part)
        })
    }

    fn feeds(&self) -> impl Iterator<Item = Feed> {
        let state = self.inherited.state.iter().flat_map(|&OperatorDelta { relation, id, ref changes }| {
            in_pieces(changes.iter()).map(move |entries| Feed::Restore(SavedState { relation, id, entries }))
        });
        let previous = self
            .inherited
            .previous
            .iter()
            .flat_map(|&(view, ref rows)| in_pieces(rows.iter()).map(move |rows| Feed::Previous { view, rows }));
        let rows = self.reads.iter().flat_map(|&(view, table)| {
            in_pieces(self.tables.rows(table, Row::EMPTY)).map(move |rows| Feed::Seed { view, table, rows })
        });
        state.chain(previous).chain(rows)
    }
}

/// Each is enough for a feed.
pub(super) fn in_pieces<T: Serialize + 'static>(
    rows: impl Iterator<Item = (T, Diff)>,
) -> impl Iterator<Item = Vec<(T, Diff)>> {
    in_weighed_batches(rows, usize::MAX, PART_BYTES / FEEDS_PER_PART, |row| bytes_of(std::slice::from_ref(row)))
}
