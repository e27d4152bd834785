//! What a new definition inherits from the installed one that has its name.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Catalog, Entry};
use crate::value::find_field;

#[derive(Clone, Default)]
pub(crate) struct Predecessors {
    /// What is installed, less what has been dropped by name since.
    pub(super) catalog: Catalog,
    /// For a script, the names that are to be rebuilt, in lower case. Any other of its sources that names another file
    /// goes on where it was, since the file may only have moved.
    pub(super) rebuilt: Option<BTreeSet<String>>,
}

impl Predecessors {
    pub(super) fn link(&self, entry: &mut Entry) {
        let Some(old) = self.catalog.get(&entry.relation.name) else { return };
        entry.replaces = Some(old.relation.id);
        if entry.relation.has_shape_of(&old.relation) {
            Arc::make_mut(&mut entry.relation).lineage = old.relation.lineage;
        }
        if self.has_same_records(old, entry) {
            Arc::make_mut(&mut entry.relation).origin = old.relation.origin;
            let is_gained = |&at: &usize| {
                let before = find_field(old.relation.visible_columns(), &entry.relation.columns[at].name);
                before.is_none_or(|before| old.gained.contains(&before))
            };
            entry.gained = (0..entry.relation.visible).filter(is_gained).collect();
        }
    }

    fn has_same_records(&self, old: &Entry, new: &Entry) -> bool {
        let may_have_moved =
            self.rebuilt.as_ref().is_some_and(|names| !names.contains(&new.relation.name.to_lowercase()));
        old.is_source()
            && new.is_source()
            && old.relation.kind == new.relation.kind
            && (new.has_input_of(old) || may_have_moved)
            && (new.relation.is_stream() || new.relation.can_hold_rows_of(&old.relation))
    }
}
