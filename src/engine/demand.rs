//! What is wanted of an engine's relations, so that nothing else is kept and nothing that is wanted is taken away.

use std::collections::{BTreeMap, BTreeSet};

use arc_swap::ArcSwap;

use crate::expr::Expr;
use crate::plan::{PhysicalPlan, Planner, Relation, RelationId};
use crate::sql::{Catalog, CatalogChange};
use crate::{Error, ErrorKind, Result};

/// Outputs know their relations by name, in lower case, since a relation may be replaced.
#[derive(Default)]
pub(crate) struct Demand {
    /// Whether the engine is open to any statement.
    pub(crate) has_sessions: bool,
    /// The tables whose rows are kept. `None` is all of them.
    pub(crate) stored: Option<BTreeSet<RelationId>>,
    /// The relations whose changes the listener takes.
    pub(crate) watched: BTreeSet<String>,
    /// Those of them that are written by key, and those that go to a file or a topic, whose columns cannot change.
    pub(crate) keyed: BTreeSet<String>,
    pub(crate) fixed: BTreeSet<String>,
    /// Those that have been given a sink since the start, and so are both watched and written by key.
    pub(crate) added: ArcSwap<BTreeSet<String>>,
    /// The sources whose inputs are read while sessions run.
    pub(crate) followed: BTreeSet<RelationId>,
    /// The sources and streams that no statement writes to, and that therefore end with their inputs.
    pub(crate) unwritten: BTreeSet<RelationId>,
    /// The columns to keep of each source. One that is not named keeps all, as a durable table must.
    pub(crate) columns: BTreeMap<RelationId, Vec<usize>>,
    /// For some of those that are keyed tables, a test that passes the rows to keep.
    pub(crate) rows: BTreeMap<RelationId, Expr>,
}

impl Demand {
    pub(super) fn everything() -> Self {
        Self { has_sessions: true, ..Self::default() }
    }

    /// The plan of a source of which not all is kept.
    pub(crate) fn narrowed(&self, source: &Relation, planner: Planner) -> Option<PhysicalPlan> {
        let plan = planner.source(source, self.columns.get(&source.id)?.clone());
        Some(match self.rows.get(&source.id) {
            Some(wanted) => plan.sifted(wanted.clone()),
            None => plan,
        })
    }

    pub(super) fn stores(&self, relation: &Relation) -> bool {
        !relation.is_stream() && self.stored.as_ref().is_none_or(|stored| stored.contains(&relation.id))
    }

    pub(super) fn watches(&self, relation: &Relation) -> bool {
        let name = relation.name.to_lowercase();
        self.watched.contains(&name) || self.added.load().contains(&name)
    }

    pub(super) fn needs_key_of(&self, relation: &Relation) -> bool {
        let name = relation.name.to_lowercase();
        self.keyed.contains(&name) || self.added.load().contains(&name)
    }

    /// Only the writer may, and no round may be in flight.
    pub(super) fn add_sink(&self, relation: &Relation) {
        let mut added = BTreeSet::clone(&self.added.load());
        added.insert(relation.name.to_lowercase());
        self.added.store(added.into());
    }

    /// Refuses a session's change to what the inputs and outputs rest on.
    pub(super) fn check(&self, change: &CatalogChange, before: &Catalog) -> Result<()> {
        let hint = "edit the script, and start it again";
        if let Some(source) =
            change.dropped.iter().filter(|id| self.followed.contains(id)).find_map(|&id| before.by_id(id))
        {
            let message = format!("{} cannot be changed or dropped while its input is followed", source.relation.name);
            return Err(Error::new(ErrorKind::Usage, message).with_hint(hint));
        }
        let is_reshaped = |new: &&Relation| before.get(&new.name).is_some() && before.of_lineage(new).is_none();
        let created = change.created.iter().map(|planned| &*planned.entry.relation);
        match created.filter(is_reshaped).find(|new| self.fixed.contains(&new.name.to_lowercase())) {
            Some(Relation { name, .. }) => {
                let message =
                    format!("{name} is being written to a file or a topic, so it must keep its columns and its key");
                Err(Error::new(ErrorKind::Usage, message).with_hint("give the new definition another name"))
            }
            None => Ok(()),
        }
    }
}
