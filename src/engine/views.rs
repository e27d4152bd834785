//! The relations that the workers run: adding them, watching them, and taking them away.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::plan::{PhysicalPlan, Planner, Relation, RelationId};
use crate::render::{Compute, Feed, Installation, Watch};
use crate::runtime::Records;
use crate::sql::{Catalog, CatalogChange, Entry, Planned};
use crate::store::Store;
use crate::value::Row;
use crate::{Error, ErrorKind, Result};

/// Sessions' push queries have ids from here up. They are in no catalog, and are not durable.
const FIRST_QUERY_ID: RelationId = 1 << 31;

/// What is wanted of an engine's relations, so that nothing else is kept.
#[derive(Clone, Default)]
pub(crate) struct Demand {
    /// The tables that statements read. `None` is all of them, in an engine that is open to any statement.
    pub(crate) stored: Option<BTreeSet<RelationId>>,
    /// The relations whose changes the listener takes.
    pub(crate) watched: BTreeSet<RelationId>,
    /// The columns to keep of each source. One that is not named keeps all, as a durable table must.
    pub(crate) columns: BTreeMap<RelationId, Vec<usize>>,
}

impl Demand {
    pub(super) fn everything() -> Self {
        Self::default()
    }

    fn stores(&self, relation: &Relation) -> bool {
        !relation.is_stream() && self.stored.as_ref().is_none_or(|stored| stored.contains(&relation.id))
    }
}

pub(super) struct Views {
    demand: Demand,
    planner: Planner,
    store: Store,
    catalog: Catalog,
    installed: BTreeMap<RelationId, Planned>,
    /// Push queries, and streams that are watched only for their subscribers.
    subscribed: BTreeSet<RelationId>,
    next_query: RelationId,
    /// Keyed tables that have room for `ROWTIME`, though no view has read it so far.
    untimed: BTreeSet<RelationId>,
}

impl Views {
    pub(super) fn new(demand: Demand, planner: Planner, store: Store, catalog: Catalog) -> Self {
        Self {
            demand,
            planner,
            store,
            catalog,
            installed: BTreeMap::new(),
            subscribed: BTreeSet::new(),
            next_query: FIRST_QUERY_ID,
            untimed: BTreeSet::new(),
        }
    }

    pub(super) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Readers also get the views of a script's queries, since the plans of those on streams name them.
    pub(super) fn readers_catalog(&self) -> Catalog {
        let mut catalog = self.catalog.clone();
        for planned in self.installed.values().filter(|planned| planned.query.is_some()) {
            catalog.insert(planned.entry.clone());
        }
        catalog
    }

    pub(super) fn planner(&self) -> Planner {
        self.planner
    }

    /// The plan that a relation runs, or else the one that it would get in this catalog.
    pub(super) fn plan_of(&self, entry: &Arc<Entry>, catalog: &Catalog) -> Result<Planned> {
        match self.installed.get(&entry.relation.id) {
            Some(planned) if Arc::ptr_eq(&planned.entry.relation, &entry.relation) => Ok(planned.clone()),
            _ => Planned::new(entry.clone(), catalog, self.planner),
        }
    }

    /// How many updates one record can become.
    pub(super) fn fan_out(&self) -> u64 {
        self.installed.values().map(|planned| planned.plan.fan_out()).max().unwrap_or(1)
    }

    /// Carries out a change, between two commits.
    pub(super) fn apply(&mut self, change: &CatalogChange, compute: &Compute) -> Result<()> {
        for &id in &change.dropped {
            self.remove_with_queries(id, compute)?;
        }
        for planned in &change.created {
            self.install(planned.clone(), compute)?;
        }
        change.apply_to(&mut self.catalog);
        Ok(())
    }

    /// The rows that new views start from. Those of tables that are new as well reach them through the workers.
    ///
    /// A view gets every table that its statement reads, so that the log can be replayed under any plan of it.
    pub(super) fn seeds(&self, created: &[Planned]) -> Result<Vec<Feed>> {
        let snapshot = self.store.snapshot();
        let mut seeds = Vec::new();
        for view in created {
            for table in view.entry.reads.iter().filter_map(|id| self.installed.get(id)) {
                let rows: Vec<_> = snapshot.rows(table.id(), Row::EMPTY).collect();
                if rows.is_empty() {
                    continue;
                }
                if reads_row_times(&view.plan, &table.entry.relation) {
                    let name = &table.entry.relation.name;
                    let message = format!("the ROWTIME of the rows that {name} already holds is not kept");
                    return Err(
                        Error::new(ErrorKind::Unsupported, message).with_hint("use a column that holds their time")
                    );
                }
                seeds.push(Feed::Seed { view: view.id(), table: table.id(), rows });
            }
        }
        Ok(seeds)
    }

    /// Plans a session's push query, under an id of its own. It ends with the process, so it saves nothing.
    pub(super) fn plan_push_query(&mut self, mut view: Entry) -> Result<Planned> {
        let id = self.next_query;
        self.next_query = id.checked_add(1).unwrap_or(FIRST_QUERY_ID);
        Arc::make_mut(&mut view.relation).id = id;
        Planned::new(Arc::new(view), &self.catalog, Planner { is_durable: false, ..self.planner })
    }

    pub(super) fn install(&mut self, mut planned: Planned, compute: &Compute) -> Result<()> {
        let id = planned.id();
        let relation = planned.entry.relation.clone();
        let kept = self.demand.columns.get(&id);
        if let Some(kept) = kept {
            planned.plan = Arc::new(self.planner.source(&relation, kept.clone()));
        }
        compute.install(Installation {
            id,
            name: relation.name.clone(),
            visible: relation.visible,
            plan: planned.plan.clone(),
            feeds: planned.entry.feeds,
        })?;

        let is_keyed_source = planned.entry.is_source() && !relation.is_stream() && relation.key.is_some();
        if is_keyed_source && kept.is_none_or(|kept| kept.contains(&relation.visible)) {
            self.untimed.insert(id);
        }
        for table in planned.entry.reads.iter().filter_map(|id| self.installed.get(id)) {
            if reads_row_times(&planned.plan, &table.entry.relation) {
                self.untimed.remove(&table.id());
            }
        }

        let is_stored = self.demand.stores(&relation);
        if is_stored {
            self.store.keep(&relation);
        }
        let is_watched = self.demand.watched.contains(&id) || is_session_query(id);
        if is_watched && is_query(&planned) {
            compute.watch(id, Watch::Steps)?;
        } else if is_watched || is_stored {
            compute.watch(id, Watch::Commits)?;
        }
        self.installed.insert(id, planned);
        Ok(())
    }

    /// Whether a subscriber to this relation would get nothing, because the workers keep its changes to themselves.
    pub(super) fn is_unwatched(&self, relation: &Relation) -> bool {
        relation.is_stream() && !self.demand.watched.contains(&relation.id) && !self.subscribed.contains(&relation.id)
    }

    /// Notes a relation that is watched, or a query that runs, only for as long as it has subscribers.
    pub(super) fn note_subscribed(&mut self, id: RelationId) {
        self.subscribed.insert(id);
    }

    /// Those of them whose subscribers have all gone.
    pub(super) fn unheard(&self) -> Vec<RelationId> {
        self.subscribed.iter().copied().filter(|id| !self.store.has_subscribers(*id)).collect()
    }

    pub(super) fn unsubscribe(&mut self, id: RelationId, compute: &Compute) -> Result<()> {
        self.subscribed.remove(&id);
        if is_session_query(id) { self.remove(id, compute) } else { compute.watch(id, Watch::Off) }
    }

    /// Leaves out event times that a table would store, and that nothing could read.
    pub(super) fn prune_times(&self, feeds: &mut [Feed]) {
        for feed in feeds {
            if let Feed::Records { relation, records, .. } = feed
                && self.untimed.contains(relation)
                && !records.times.is_empty()
            {
                let untimed =
                    Records { batch: records.batch.clone(), diffs: records.diffs.clone(), ..Records::default() };
                *records = Arc::new(untimed);
            }
        }
    }

    fn remove_with_queries(&mut self, id: RelationId, compute: &Compute) -> Result<()> {
        let readers = self.installed.values().filter(|planned| is_query(planned) && planned.entry.reads.contains(&id));
        let queries: Vec<RelationId> = readers.map(Planned::id).collect();
        for query in queries {
            self.remove(query, compute)?;
        }
        self.remove(id, compute)
    }

    fn remove(&mut self, id: RelationId, compute: &Compute) -> Result<()> {
        // The store lets go of a named relation when it gets the catalog that lacks it.
        if self.installed.remove(&id).is_some_and(|planned| is_query(&planned)) {
            self.store.forget(id);
        }
        self.subscribed.remove(&id);
        self.untimed.remove(&id);
        compute.remove(id)
    }
}

pub(super) fn is_session_query(id: RelationId) -> bool {
    id >= FIRST_QUERY_ID
}

fn is_query(planned: &Planned) -> bool {
    planned.query.is_some() || is_session_query(planned.id())
}

fn reads_row_times(plan: &PhysicalPlan, table: &Relation) -> bool {
    plan.reads().any(|(relation, columns)| relation == table.id && columns.contains(&table.visible))
}
