//! Named streams and tables.

use serde::{Deserialize, Serialize};

use super::{Constraints, Plan};
use crate::value::{DataType, Field};

/// Identifies a relation for the life of an engine. A source's is also its `SourceId`.
pub(crate) type RelationId = u32;

/// The hidden `BIGINT` column that holds a record's event time, or NULL if it has none.
pub(crate) const ROWTIME: &str = "ROWTIME";
/// The hidden `BIGINT` column that holds the number of the record that caused an event.
pub(crate) const RECORD: &str = "$record";
/// The hidden `VARCHAR` column that orders the events that one record caused. It is empty until `Explode` adds to it.
pub(crate) const INDEX: &str = "$index";

/// The hidden columns of every stream, in order. Events sort by the last two, and then by their columns.
pub(crate) fn event_columns() -> [Field; 3] {
    [Field::new(ROWTIME, DataType::BigInt), Field::new(RECORD, DataType::BigInt), Field::new(INDEX, DataType::Varchar)]
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum RelationKind {
    Stream,
    Table,
}

/// A named stream or table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Relation {
    pub(crate) id: RelationId,
    pub(crate) name: String,
    pub(crate) kind: RelationKind,
    /// The visible columns, then the hidden ones: [`event_columns`] for a stream, `ROWTIME` for a source table, and
    /// none for a table view.
    pub(crate) columns: Vec<Field>,
    /// How many columns are visible.
    pub(crate) visible: usize,
    /// The visible columns that identify a table's row, or that are a stream's topic key. A table with an empty key
    /// has at most one row, and one with `None` is a plain multiset.
    pub(crate) key: Option<Vec<usize>>,
    pub(crate) definition: Definition,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Definition {
    /// Fed with records, and with the events of any standing `INSERT INTO … SELECT`.
    Source {
        /// The column whose highest value wins in a keyed table.
        version: Option<usize>,
        constraints: Constraints,
    },
    /// Gives the relation's columns, hidden ones included.
    View(Plan),
}

/// The relations that plans refer to.
pub(crate) trait Relations: Sync {
    /// A relation that some plan reads, and that therefore exists.
    fn relation(&self, id: RelationId) -> &Relation;

    /// The views whose events a standing `INSERT INTO` adds to this stream.
    fn feeders(&self, stream: RelationId) -> Vec<RelationId>;
}

impl Relation {
    pub(crate) fn visible_columns(&self) -> &[Field] {
        &self.columns[..self.visible]
    }

    /// What a source demands of its rows. A view demands nothing.
    pub(crate) fn constraints(&self) -> &Constraints {
        static NONE: Constraints = Constraints::NONE;
        if let Definition::Source { constraints, .. } = &self.definition { constraints } else { &NONE }
    }

    pub(crate) fn is_stream(&self) -> bool {
        self.kind == RelationKind::Stream
    }
}
