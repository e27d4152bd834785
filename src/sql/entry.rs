//! What the catalog knows of one stream or table.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{BindOptions, Properties};
use crate::plan::{Definition, Relation, RelationId};
use crate::value::{Dialect, SortOrder, same_name};

/// The name of each column that a query's view has only so that a screen can sort by it.
pub(super) const SORT_COLUMN: &str = "$sort";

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
    /// Whether its columns came from its input, or at least their types.
    pub(crate) inferred: bool,
    /// Whether their names came from there too.
    #[serde(default)]
    pub(crate) takes_all_columns: bool,
    /// Whether no statement has declared it. Queries take such a stream for a table of its events.
    #[serde(default)]
    pub(crate) is_implied: bool,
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
    /// The installed relation that it takes the place of.
    pub(crate) replaces: Option<RelationId>,
    /// The columns that a source's earlier definitions lacked, and that its files may lack too.
    pub(crate) gained: Vec<usize>,
    pub(super) reading: Reading,
    /// The columns of sources that its as-of joins take their times from.
    pub(super) as_of_times: Vec<(RelationId, usize)>,
    /// The statement that made it.
    pub(crate) text: Arc<str>,
}

/// What decided the meaning of a statement, besides its text and the catalog.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Reading {
    pub(super) dialect: Dialect,
    pub(super) endless: bool,
    pub(super) is_format_1: bool,
}

impl Reading {
    /// For binding a statement again as it was bound.
    pub(super) fn applied_to(self, options: BindOptions<'_>) -> BindOptions<'_> {
        let Self { dialect, endless, is_format_1 } = self;
        BindOptions { dialect: Some(dialect), endless, is_format_1, is_stored: true, ..options }
    }
}

/// Where the visible columns go in a topic record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TopicLayout {
    pub(crate) key: Vec<usize>,
    pub(crate) value: Vec<usize>,
    /// The columns that hold a window's start and end. They are also in `value` if the query selected them.
    pub(crate) window: Option<(usize, usize)>,
    /// Whether those windows are sessions.
    #[serde(default)]
    pub(crate) has_sessions: bool,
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

    /// For binding its statement again as it was bound.
    pub(super) fn bind_options(&self) -> BindOptions<'_> {
        self.reading.applied_to(BindOptions { name: Some(&self.relation.name), ..BindOptions::default() })
    }

    /// Whether both name the same file, topic and table of a database.
    pub(crate) fn has_input_of(&self, other: &Self) -> bool {
        ["PATH", "KAFKA_TOPIC", "POSTGRES_TABLE"]
            .iter()
            .all(|name| self.properties.text(name) == other.properties.text(name))
    }

    /// The table of a database that feeds it.
    pub(crate) fn postgres_table(&self) -> Option<&str> {
        self.properties.postgres_table()
    }

    /// `KAFKA_TOPIC`, else the relation's name.
    pub(crate) fn topic_name(&self) -> &str {
        self.properties.text("KAFKA_TOPIC").unwrap_or(&self.relation.name)
    }

    /// How many of its columns are to be shown, and what its rows are sorted by.
    #[cfg(feature = "cli")]
    pub(crate) fn sorting(&self) -> (usize, &[(usize, SortOrder)]) {
        (self.relation.visible_columns().iter().take_while(|field| field.name != SORT_COLUMN).count(), &self.order)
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
