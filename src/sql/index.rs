//! A catalog's indexes: other keys by which pull queries find a table's rows.

use serde::{Deserialize, Serialize};

use super::{Catalog, Entry};
use crate::value::{find_field, same_name};

/// An index that is not `UNIQUE`. It goes by names, so that it outlives a new definition of its table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlainIndex {
    pub(super) name: String,
    pub(super) table: String,
    pub(super) columns: Vec<String>,
}

/// An index of either kind, on its table as that is now.
pub(crate) struct Index<'a> {
    pub(super) name: &'a str,
    pub(super) table: &'a Entry,
    pub(crate) columns: Vec<usize>,
    pub(super) is_unique: bool,
}

impl Catalog {
    /// A table's `UNIQUE` constraints, and then the plain indexes whose columns it still has.
    pub(crate) fn indexes_of<'a>(&'a self, table: &'a Entry) -> impl Iterator<Item = Index<'a>> {
        let relation = &table.relation;
        let unique = relation.constraints().unique.iter().map(move |unique| Index {
            name: &unique.name,
            table,
            columns: unique.columns.clone(),
            is_unique: true,
        });
        let own = self.environment.indexes.values().filter(|index| same_name(&index.table, &relation.name));
        unique.chain(own.filter_map(move |index| {
            let columns = index.columns.iter().map(|name| find_field(relation.visible_columns(), name));
            Some(Index { name: &index.name, table, columns: columns.collect::<Option<_>>()?, is_unique: false })
        }))
    }

    pub(super) fn indexes(&self) -> impl Iterator<Item = Index<'_>> {
        self.entries().filter(|entry| !entry.relation.is_stream()).flat_map(|table| self.indexes_of(table))
    }

    pub(super) fn index(&self, name: &str) -> Option<Index<'_>> {
        self.indexes().find(|index| same_name(index.name, name))
    }
}
