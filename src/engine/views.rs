//! The relations that the workers run: adding them, watching them, and taking them away.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::demand::Demand;
use super::seeds::{Inheritance, Seeds};
use crate::operators::{Budget, Fuse};
use crate::plan::{KnownSize, PhysicalPlan, Planner, Relation, RelationId};
use crate::render::{Compute, Feed, Installation, Watch};
use crate::sequence::Merge;
use crate::sql::{Catalog, CatalogChange, Entry, Planned};
use crate::store::Store;
use crate::{Error, ErrorKind, Result};

pub(super) struct Views {
    pub(super) demand: Arc<Demand>,
    planner: Planner,
    /// What any one view may hold within a round.
    budget: Option<Budget>,
    store: Store,
    catalog: Catalog,
    /// Those that have failed are among them, though the workers no longer run them.
    installed: BTreeMap<RelationId, Planned>,
    /// The lineages of streams that are watched only for their subscribers, and of what push queries read.
    subscribed: BTreeSet<RelationId>,
    tapped: BTreeSet<RelationId>,
    /// Keyed tables that have room for `ROWTIME`, though no view has read it so far.
    untimed: BTreeSet<RelationId>,
    /// How many relations the workers know to have had all their records.
    ended: usize,
}

impl Views {
    pub(super) fn new(demand: Arc<Demand>, planner: Planner, budget: Option<Budget>, store: Store) -> Self {
        Self {
            demand,
            planner,
            budget,
            catalog: store.snapshot().catalog().clone(),
            store,
            installed: BTreeMap::new(),
            subscribed: BTreeSet::new(),
            tapped: BTreeSet::new(),
            untimed: BTreeSet::new(),
            ended: 0,
        }
    }

    pub(super) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub(super) fn installed(&self) -> &BTreeMap<RelationId, Planned> {
        &self.installed
    }

    /// All that is installed, as the change from an empty catalog.
    pub(super) fn whole(&self) -> CatalogChange {
        CatalogChange::creating(self.installed.values().cloned().collect(), &self.catalog)
    }

    /// The catalog that readers get after a change.
    pub(super) fn readers_catalog(&self, change: &CatalogChange) -> Catalog {
        let mut whole = self.whole();
        whole.absorb(change);
        whole.readers_catalog(self.catalog.functions().clone())
    }

    pub(super) fn planner(&self) -> Planner {
        self.planner
    }

    /// The plan that a relation runs, or else the one that it would get in this catalog.
    pub(super) fn plan_of(&self, entry: &Arc<Entry>, catalog: &Catalog) -> Result<Planned> {
        match self.installed.get(&entry.relation.id) {
            Some(planned) if Arc::ptr_eq(&planned.entry.relation, &entry.relation) => Ok(planned.clone()),
            _ => {
                let catalog = catalog.sized_for([entry].into_iter(), &|table| self.size_of(table));
                Planned::new(entry.clone(), &catalog, self.planner)
            }
        }
    }

    /// An empty table tells nothing, since it has yet to be filled.
    pub(super) fn size_of(&self, table: &Entry) -> Option<KnownSize> {
        let rows = self.store.snapshot().table_len(table.relation.id) as u64;
        (rows > 0).then_some(KnownSize { rows, is_final: false })
    }

    /// Has the workers run a new relation, and gives a view's fuse. It is not among the relations until it is adopted.
    pub(super) fn start(&self, planned: &Planned, compute: &Compute) -> Result<Option<Fuse>> {
        let relation = &planned.entry.relation;
        let id = relation.id;
        let plan = self.demand.narrowed(relation, self.planner).map_or_else(|| planned.plan.clone(), Arc::new);
        let fuse = (!planned.entry.is_source()).then(|| Fuse::from(self.budget.clone()));
        compute.install(Installation {
            id,
            name: relation.name.clone(),
            visible: relation.visible,
            plan,
            feeds: planned.entry.feeds,
            fuse: fuse.clone(),
        })?;

        let is_watched = self.demand.watches(relation);
        if is_watched && planned.query.is_some() {
            compute.watch(id, Watch::Steps)?;
        } else if is_watched || self.demand.stores(relation) || self.subscribed.contains(&relation.lineage) {
            compute.watch(id, Watch::Commits)?;
        }
        if self.tapped.contains(&relation.lineage) {
            compute.tap(id, true)?;
        }
        Ok(fuse)
    }

    /// What a change takes away, each before all that it reads.
    pub(super) fn removed_by(&self, change: &CatalogChange) -> Vec<RelationId> {
        let dropped = BTreeSet::from_iter(change.dropped.iter().copied());
        let queries =
            self.installed.values().filter(|planned| planned.query.is_some() && planned.entry.reads_any(&dropped));
        let removed: BTreeSet<RelationId> = queries.map(Planned::id).chain(dropped.iter().copied()).collect();
        removed.into_iter().rev().collect()
    }

    /// Notes a change that the workers have carried out.
    pub(super) fn adopt(&mut self, change: &CatalogChange) {
        let mut failures = self.catalog.failures().clone();
        for id in self.removed_by(change) {
            self.installed.remove(&id);
            self.untimed.remove(&id);
            failures.remove(&id);
        }
        for planned in &change.created {
            let relation = &planned.entry.relation;
            let is_keyed_source = planned.entry.is_source() && !relation.is_stream() && relation.key.is_some();
            let has_room = self.demand.columns.get(&relation.id).is_none_or(|kept| kept.contains(&relation.visible));
            if is_keyed_source && has_room && !self.tapped.contains(&relation.lineage) {
                self.untimed.insert(relation.id);
            }
            self.keep_times_for(planned);
            self.installed.insert(relation.id, planned.clone());
        }
        change.apply_to(&mut self.catalog);
        self.catalog.set_failures(failures);
    }

    /// Tells the workers which relations have had all their records. They must have been sent all that was sequenced.
    pub(super) fn note_ends(&mut self, inputs: &Merge, compute: &Compute) -> Result<()> {
        let open = inputs.open_sources();
        let ended = self.demand.unwritten.difference(&open);
        if open.is_empty() || ended.clone().count() == self.ended {
            return Ok(());
        }
        let ended: BTreeSet<RelationId> = ended.copied().collect();
        self.ended = ended.len();
        compute.end(ended)
    }

    /// Stops the work for the views that have failed. A source keeps its rows.
    pub(super) fn reap(&mut self, failures: BTreeMap<RelationId, Error>, compute: &Compute) -> Result<()> {
        let is_running =
            |id: RelationId| !self.catalog.failures().contains_key(&id) && !self.catalog.are_sources(&[id]);
        for id in failures.keys().rev().copied().filter(|&id| is_running(id)) {
            compute.remove(id)?;
        }
        self.catalog.set_failures(failures);
        Ok(())
    }

    pub(super) fn failed(&self) -> impl Iterator<Item = &Planned> {
        self.catalog.failures().keys().filter_map(|id| self.installed.get(id)).filter(|view| !view.entry.is_source())
    }

    /// The rows that new views start from. Those of tables that are new as well reach them through the workers.
    ///
    /// A view gets every table that its statement reads, so that the log can be replayed under any plan of it.
    pub(super) fn seeds(&self, created: &[Planned]) -> Result<Seeds> {
        let mut reads = Vec::new();
        for view in created {
            reads.extend(self.tables_to_start_from(view, created)?.iter().map(|table| (view.id(), table.id)));
        }
        Ok(Seeds { tables: self.store.snapshot(), reads, inherited: Inheritance::default() })
    }

    /// The installed tables that a new view reads, and that have rows.
    pub(super) fn tables_to_start_from(&self, view: &Planned, created: &[Planned]) -> Result<Vec<Arc<Relation>>> {
        let snapshot = self.store.snapshot();
        let is_new = |id: &RelationId| created.binary_search_by_key(id, Planned::id).is_ok();
        let mut tables = Vec::new();
        for read in view.entry.reads.iter().filter(|id| !is_new(id)).filter_map(|id| self.installed.get(id)) {
            let table = &read.entry.relation;
            self.catalog.check_readable(&[table.id])?;
            if snapshot.table_len(table.id) == 0 {
                continue;
            }
            if reads_row_times(&view.plan, table) {
                let message = format!("the ROWTIME of the rows that {} already holds is not kept", table.name);
                return Err(Error::new(ErrorKind::Unsupported, message).with_hint("use a column that holds their time"));
            }
            tables.push(table.clone());
        }
        Ok(tables)
    }

    /// Of these sources and all that reads them, one whose results depend on where their steps end within a commit.
    pub(super) fn first_to_see_steps(&self, sources: Vec<RelationId>) -> Option<&Relation> {
        let reached: BTreeSet<_> = self.catalog.downstream(sources).iter().map(|entry| entry.relation.id).collect();
        let sees_steps = |Planned { entry, plan, query, .. }: &&Planned| match query {
            Some(_) => entry.reads_any(&reached),
            None if !reached.contains(&entry.relation.id) => false,
            None => plan.sees_steps() || entry.feeds.is_some() || self.tapped.contains(&entry.relation.lineage),
        };
        self.installed.values().find(sees_steps).map(|planned| &*planned.entry.relation)
    }

    /// Has the workers send the updates of all that a push query reads.
    pub(super) fn tap_for(&mut self, query: &Planned, compute: &Compute) -> Result<()> {
        self.keep_times_for(query);
        for read in query.entry.reads.iter().filter_map(|id| self.installed.get(id)) {
            if self.tapped.insert(read.entry.relation.lineage) {
                compute.tap(read.id(), true)?;
            }
        }
        Ok(())
    }

    /// Whether a subscriber to this relation would get nothing, because the workers keep its changes to themselves.
    pub(super) fn is_unwatched(&self, relation: &Relation) -> bool {
        relation.is_stream() && !self.demand.watches(relation) && !self.subscribed.contains(&relation.lineage)
    }

    /// Watches a stream for as long as it has subscribers.
    pub(super) fn subscribe(&mut self, stream: &Relation, compute: &Compute) -> Result<()> {
        self.subscribed.insert(stream.lineage);
        compute.watch(stream.id, Watch::Commits)
    }

    /// Sends a relation's changes to the listener from now on, whether or not it has subscribers.
    pub(super) fn add_sink(&mut self, relation: &Relation, compute: &Compute) -> Result<()> {
        self.demand.add_sink(relation);
        self.subscribed.remove(&relation.lineage);
        compute.watch(relation.id, Watch::Commits)
    }

    /// Whether it does work for subscribers who have gone, or for push queries other than those that read `tapped`.
    pub(super) fn has_unheard(&self, tapped: &BTreeSet<RelationId>) -> bool {
        !self.tapped.is_subset(tapped) || self.subscribed.iter().any(|lineage| !self.store.has_subscribers(*lineage))
    }

    pub(super) fn drop_unheard(&mut self, tapped: &BTreeSet<RelationId>, compute: &Compute) -> Result<()> {
        let unwatched: Vec<_> =
            self.subscribed.extract_if(.., |lineage| !self.store.has_subscribers(*lineage)).collect();
        let untapped: Vec<_> = self.tapped.extract_if(.., |lineage| !tapped.contains(lineage)).collect();
        for relation in self.installed.values().map(|planned| &planned.entry.relation) {
            if unwatched.contains(&relation.lineage) {
                compute.watch(relation.id, Watch::Off)?;
            }
            if untapped.contains(&relation.lineage) {
                compute.tap(relation.id, false)?;
            }
        }
        Ok(())
    }

    /// Leaves out event times that a table would store, and that nothing could read.
    pub(super) fn prune_times(&self, feeds: &mut [Feed]) {
        for feed in feeds {
            if let Feed::Records { relation, records, .. } = feed
                && self.untimed.contains(relation)
                && !records.times.is_empty()
            {
                let untimed = records.without_times();
                *records = Arc::new(untimed);
            }
        }
    }

    fn keep_times_for(&mut self, view: &Planned) {
        for table in view.entry.reads.iter().filter_map(|id| self.installed.get(id)) {
            if reads_row_times(&view.plan, &table.entry.relation) {
                self.untimed.remove(&table.id());
            }
        }
    }
}

pub(super) fn reads_row_times(plan: &PhysicalPlan, table: &Relation) -> bool {
    !table.is_stream()
        && plan.reads().any(|(relation, columns)| relation == table.id && columns.contains(&table.visible))
}
