//! What the catalog knows of one stream or table.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Properties;
use crate::plan::{Definition, Relation, RelationId};
use crate::value::{Dialect, SortOrder, same_name};

/// A relation with all that its statement said about it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// A view's plan is as it was bound.
    pub(crate) relation: Arc<Relation>,
    /// `KEY_FORMAT`, `VALUE_FORMAT` and their delimiters are filled in from `FORMAT` or a view's first source.
    pub(crate) properties: Properties,
    pub(crate) topic: TopicLayout,
    /// The relations that its plan reads.
    pub(crate) reads: Vec<RelationId>,
    /// For a standing `INSERT INTO`, the stream that also gets this view's events. Such a view is no output itself.
    pub(crate) feeds: Option<RelationId>,
    /// Whether its columns came from its input.
    pub(crate) inferred: bool,
    /// `CREATE SOURCE …`: statements may not write to it.
    pub(crate) read_only: bool,
    /// For `EMIT FINAL` rows, the column with the window's end and what to add to it for the window's last instant.
    pub(super) last_instant: Option<(usize, i64)>,
    /// Further names that ksqlDB has for columns: `s_id` for a joined `s.id`, and `windowstart` whatever its alias.
    pub(super) synonyms: Vec<(String, usize)>,
    /// The visible columns that a view is sorted by.
    pub(super) order: Vec<(usize, SortOrder)>,
    /// For a top-N view that is sorted by more than it shows, the view that it reads, which has those columns too.
    pub(crate) sorted_part: Option<RelationId>,
    /// Whether it is such a part of another view, and so no output itself.
    pub(crate) is_part: bool,
    pub(super) dialect: Dialect,
    /// The columns of sources that its as-of joins take their times from.
    pub(super) as_of_times: Vec<(RelationId, usize)>,
    /// The statement that made it.
    pub(crate) text: Arc<str>,
}

/// Where the visible columns go in a topic record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TopicLayout {
    pub(crate) key: Vec<usize>,
    pub(crate) value: Vec<usize>,
    /// The columns that hold a window's start and end. They are also in `value` if the query selected them.
    pub(crate) window: Option<(usize, usize)>,
}

impl Entry {
    pub(crate) fn is_source(&self) -> bool {
        matches!(self.relation.definition, Definition::Source { .. })
    }

    /// Whether users know it as a stream or a table. A standing insert and a view's part are neither.
    pub(crate) fn is_listed(&self) -> bool {
        self.feeds.is_none() && !self.is_part
    }

    pub(crate) fn reads_any(&self, relations: &BTreeSet<RelationId>) -> bool {
        self.reads.iter().any(|id| relations.contains(id))
    }

    /// `KAFKA_TOPIC`, else the relation's name.
    pub(crate) fn topic_name(&self) -> &str {
        self.properties.text("KAFKA_TOPIC").unwrap_or(&self.relation.name)
    }

    /// The visible column with this name.
    pub(crate) fn column_named(&self, name: &str) -> Option<usize> {
        let own = self.relation.visible_columns().iter().position(|field| same_name(&field.name, name));
        let synonym = || self.synonyms.iter().find(|(synonym, _)| same_name(synonym, name));
        own.or_else(|| synonym().map(|(_, column)| *column))
    }

    /// The column that `WITH (TIMESTAMP='…')` names.
    pub(crate) fn time_column(&self) -> Option<usize> {
        self.column_named(self.properties.text("TIMESTAMP")?)
    }
}
