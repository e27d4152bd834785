//! The rows that new views start from, in parts that each make a round.

use crate::plan::RelationId;
use crate::render::Feed;
use crate::runtime::Diff;
use crate::store::Snapshot;
use crate::value::Row;

/// About how much memory a part takes.
pub(super) const PART_BYTES: usize = 2 << 20;

pub(super) struct Seeds {
    pub(super) tables: Snapshot,
    /// Each view with a table whose rows it gets.
    pub(super) reads: Vec<(RelationId, RelationId)>,
    /// What the views take over from those that they replace.
    pub(super) inherited: Vec<Feed>,
}

impl Seeds {
    /// There is at least one, and they are the same each time.
    pub(super) fn parts(&self) -> impl Iterator<Item = Vec<Feed>> {
        let rows_of =
            |&read: &(RelationId, RelationId)| self.tables.rows(read.1, Row::EMPTY).map(move |row| (read, row));
        let mut rows = self.reads.iter().flat_map(rows_of).peekable();
        let mut first = Some(self.inherited.clone());
        std::iter::from_fn(move || {
            let mut feeds = first.take().or_else(|| rows.peek().map(|_| Vec::new()))?;
            let mut bytes = 0;
            while bytes < PART_BYTES
                && let Some(&(read @ (view, table), _)) = rows.peek()
            {
                let mut own = Vec::new();
                while let Some((_, row)) = rows.next_if(|(next, _)| *next == read && bytes < PART_BYTES) {
                    bytes += size_of::<(Row, Diff)>() + row.0.heap_bytes();
                    own.push(row);
                }
                feeds.push(Feed::Seed { view, table, rows: own });
            }
            Some(feeds)
        })
    }
}
