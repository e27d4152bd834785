//! The tables of one commit, by id.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::table::Table;
use crate::plan::RelationId;

/// How many neighbouring ids share a page.
const PAGE_IDS: RelationId = 32;

type Page = BTreeMap<RelationId, Table>;

/// A map that is cheap to clone and then change, as every commit does.
///
/// Its pages are shared between clones. So a commit copies a pointer for each page, and the tables of only those pages
/// that it changes, where one plain map would copy every table.
#[derive(Clone, Default)]
pub(super) struct Tables {
    /// None is empty.
    pages: BTreeMap<RelationId, Arc<Page>>,
}

impl Tables {
    pub(super) fn get(&self, id: RelationId) -> Option<&Table> {
        self.pages.get(&page_of(id))?.get(&id)
    }

    pub(super) fn get_mut(&mut self, id: RelationId) -> Option<&mut Table> {
        let page = self.pages.get_mut(&page_of(id))?;
        // A commit also has changes of streams, for which no page should be copied.
        if !page.contains_key(&id) {
            return None;
        }
        Arc::make_mut(page).get_mut(&id)
    }

    pub(super) fn insert(&mut self, id: RelationId, table: Table) {
        let page = self.pages.entry(page_of(id)).or_default();
        Arc::make_mut(page).insert(id, table);
    }

    pub(super) fn remove(&mut self, id: RelationId) {
        let Some(page) = self.pages.get_mut(&page_of(id)) else { return };
        Arc::make_mut(page).remove(&id);
        if page.is_empty() {
            self.pages.remove(&page_of(id));
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (RelationId, &Table)> {
        self.pages.values().flat_map(|page| page.iter()).map(|(id, table)| (*id, table))
    }
}

fn page_of(id: RelationId) -> RelationId {
    id / PAGE_IDS
}
