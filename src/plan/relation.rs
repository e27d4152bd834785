//! Named streams and tables.

use serde::{Deserialize, Serialize};

use super::{Constraints, Plan};
use crate::value::{DataType, Field};

/// Identifies one definition of a relation for the life of an engine.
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
    /// The first of the definitions, each replacing the last, that have had this name, these columns and this key.
    /// Outputs and subscribers know it by that.
    pub(crate) lineage: RelationId,
    /// The first of the definitions of a source that have had the same records. That is its `SourceId`.
    pub(crate) origin: RelationId,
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
    /// Whether the key comes from a `FULL JOIN`, so that two rows can share one that has a NULL.
    pub(crate) key_may_repeat: bool,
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

/// What is known of a relation's rows before a view reads them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KnownSize {
    /// A rough count.
    pub(crate) rows: u64,
    /// Whether it will grow no larger, because its input is a file that is read once.
    pub(crate) is_final: bool,
}

/// The relations that plans refer to.
pub(crate) trait Relations: Sync {
    /// A relation that some plan reads, and that therefore exists.
    fn relation(&self, id: RelationId) -> &Relation;

    /// The views whose events a standing `INSERT INTO` adds to this stream.
    fn feeders(&self, stream: RelationId) -> Vec<RelationId>;

    fn size(&self, id: RelationId) -> Option<KnownSize>;
}

impl Relation {
    /// Gives it an id, and makes it the successor of nothing.
    pub(crate) fn renumber(&mut self, id: RelationId) {
        self.id = id;
        self.lineage = id;
        self.origin = id;
    }

    /// Whether the rows of one can pass for those of the other.
    pub(crate) fn has_shape_of(&self, other: &Self) -> bool {
        self.kind == other.kind && self.visible_columns() == other.visible_columns() && self.key == other.key
    }

    pub(crate) fn version(&self) -> Option<usize> {
        if let Definition::Source { version, .. } = self.definition { version } else { None }
    }

    /// Its key's columns, unless they are its first anyway, so that its packed rows sort by key as they are.
    pub(crate) fn displaced_key(&self) -> &[usize] {
        let key = self.key.as_deref().unwrap_or_default();
        if key.iter().copied().eq(0..key.len()) { &[] } else { key }
    }

    pub(crate) fn visible_types(&self) -> Vec<DataType> {
        self.visible_columns().iter().map(|field| field.data_type.clone()).collect()
    }

    pub(crate) fn key_names(&self) -> Vec<String> {
        self.key.iter().flatten().map(|&column| self.columns[column].name.clone()).collect()
    }

    pub(crate) fn visible_columns(&self) -> &[Field] {
        &self.columns[..self.visible]
    }

    /// What a source demands of its rows. A view demands nothing.
    pub(crate) fn has_unique(&self) -> bool {
        !self.constraints().unique.is_empty()
    }

    pub(crate) fn constraints(&self) -> &Constraints {
        static NONE: Constraints = Constraints::NONE;
        if let Definition::Source { constraints, .. } = &self.definition { constraints } else { &NONE }
    }

    pub(crate) fn is_stream(&self) -> bool {
        self.kind == RelationKind::Stream
    }
}
