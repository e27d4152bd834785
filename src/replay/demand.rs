//! What a script's plans need of its sources.

use std::collections::{BTreeMap, BTreeSet};

use super::actions::Action;
use super::output::Requests;
use super::script::Script;
use crate::engine::Demand;
use crate::format::SourceSchema;
use crate::plan::physical::{Join, JoinMachine, OperatorKind, wanted_rows};
use crate::plan::{Definition, Relation, RelationId};
use crate::sequence::Lookup;
use crate::sql::{Entry, Planned, Statement};

pub(super) struct Needs {
    pub(super) demand: Demand,
    /// The columns of each source that have to be decoded. One that is not named needs all.
    pub(super) decoded: BTreeMap<RelationId, Vec<usize>>,
    /// For each source whose events reach a window or an interval join, the name of such a view.
    pub(super) windowed: BTreeMap<RelationId, String>,
    pub(super) lookups: Vec<Lookup>,
}

/// Whether views may be added later.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LaterViews {
    Never,
    /// They will start from the tables' rows and see no past event.
    OnRestart,
    AnyTime,
}

impl Needs {
    pub(super) fn of(script: &Script, requests: &Requests, later_views: LaterViews, has_failed_views: bool) -> Self {
        let watched = requests.watched();
        let stored = stored_tables(script);
        let mut decoded = columns_read(script, &watched, &stored);
        decoded.retain(|&id, _| match later_views {
            LaterViews::Never => true,
            LaterViews::OnRestart => script.entry(id).is_some_and(|entry| entry.relation.is_stream()),
            LaterViews::AnyTime => false,
        });

        // A view that will be dropped may read any column until then.
        let columns = if script.outlives_views { BTreeMap::new() } else { decoded.clone() };
        let mut rows = wanted_rows(script.relations().iter().map(|planned| &*planned.plan));
        rows.retain(|id, _| {
            let is_needed_whole = !columns.contains_key(id) || watched.contains(id) || stored.contains(id);
            !is_needed_whole && script.entry(*id).is_some_and(has_whole_records)
        });
        // A view that is replaced or tried again starts from its tables, and gives the difference from its own rows.
        let has_sessions = later_views == LaterViews::AnyTime;
        let stored = if has_sessions || script.outlives_views || has_failed_views { None } else { Some(stored) };
        let names = |ids: &BTreeSet<RelationId>| {
            ids.iter().filter_map(|&id| script.entry(id)).map(|entry| entry.relation.name.to_lowercase()).collect()
        };
        let demand = Demand {
            has_sessions,
            stored,
            watched: names(&watched),
            keyed: names(&requests.keyed),
            fixed: names(&requests.fixed),
            added: Default::default(),
            followed: BTreeSet::new(),
            unwritten: if has_sessions { BTreeSet::new() } else { unwritten(script) },
            columns,
            rows,
        };
        Self { demand, decoded, windowed: windowed_sources(script), lookups: lookups(script) }
    }

    /// A source's schema, with only the columns that have to be decoded.
    pub(super) fn narrowed(&self, source: &Entry, schema: SourceSchema) -> SourceSchema {
        match self.decoded.get(&source.relation.id) {
            Some(columns) => schema.reading(columns),
            None => schema,
        }
    }
}

/// The tables that statements read, and those that views which are new to a state directory start from.
fn stored_tables(script: &Script) -> BTreeSet<RelationId> {
    let mut stored: BTreeSet<RelationId> =
        script.actions.iter().flat_map(|action| action.statement.tables_read()).collect();
    // In a transaction, a view is worked out from its tables.
    if script.actions.iter().any(|action| matches!(action.statement, Statement::Begin { .. })) {
        stored.extend(
            script.catalog.upstream(stored.iter().copied().filter(|&id| script.catalog.by_id(id).is_some()).collect()),
        );
    }
    if let Some(change) = &script.change {
        let read = change.created.iter().flat_map(|view| &view.entry.reads);
        stored.extend(read.filter(|&&id| change.get(id).is_none()));
    }
    stored
}

/// Whether it is a keyed table whose records need nothing of the rows that they replace.
fn has_whole_records(source: &Entry) -> bool {
    let table = &source.relation;
    !table.is_stream()
        && table.key.is_some()
        && table.version().is_none()
        && !table.has_unique()
        && source.properties.text("ENVELOPE").is_none()
        && source.postgres_table().is_none()
}

fn unwritten(script: &Script) -> BTreeSet<RelationId> {
    let written: BTreeSet<RelationId> =
        script.actions.iter().filter_map(Action::target).map(|target| target.relation.origin).collect();
    let entries = script.relations().iter().map(|planned| &planned.entry);
    let take_records = entries.filter(|entry| entry.is_source() || entry.relation.is_stream());
    take_records.filter(|entry| !written.contains(&entry.relation.origin)).map(|entry| entry.relation.id).collect()
}

/// For each source, the columns that some plan, output or statement reads.
fn columns_read(
    script: &Script,
    watched: &BTreeSet<RelationId>,
    stored: &BTreeSet<RelationId>,
) -> BTreeMap<RelationId, Vec<usize>> {
    let mut read: BTreeMap<RelationId, BTreeSet<usize>> = BTreeMap::new();
    for source in script.sources() {
        let id = source.relation.id;
        read.insert(id, own_columns(&source.relation, watched.contains(&id), stored.contains(&id)));
    }
    for (relation, columns) in script.relations().iter().flat_map(|planned| planned.plan.reads()) {
        if let Some(read) = read.get_mut(&relation) {
            read.extend(columns);
        }
    }
    read.into_iter().map(|(source, columns)| (source, columns.into_iter().collect())).collect()
}

/// The columns that a source needs even if no view reads it.
fn own_columns(source: &Relation, is_watched: bool, is_stored: bool) -> BTreeSet<usize> {
    if source.is_stream() {
        return if is_watched { (0..source.columns.len()).collect() } else { BTreeSet::new() };
    }
    match (&source.key, &source.definition) {
        (Some(key), Definition::Source { version, .. }) if !is_watched && !is_stored => {
            key.iter().chain(version).copied().collect()
        }
        _ => (0..source.visible).collect(),
    }
}

fn windowed_sources(script: &Script) -> BTreeMap<RelationId, String> {
    let mut windowed = BTreeMap::new();
    for Planned { entry, plan, .. } in script.relations() {
        let of_windows = plan.operators.iter().filter_map(|operator| Some(&operator.window()?.stream_time));
        let of_joins = plan.operators.iter().filter_map(|operator| Some(&operator.interval()?.stream_time));
        for source in of_windows.chain(of_joins).flat_map(|time| &time.sources) {
            windowed.entry(script.source_of(*source)).or_insert_with(|| entry.relation.name.clone());
        }
    }
    windowed
}

fn lookups(script: &Script) -> Vec<Lookup> {
    let mut lookups = Vec::new();
    for Planned { entry, plan, .. } in script.relations() {
        for operator in &plan.operators {
            if let OperatorKind::Join(Join { machine: JoinMachine::Lookup, .. }) = operator.kind {
                let events =
                    operator.input_properties.event_sources.iter().map(|&origin| script.source_of(origin)).collect();
                lookups.push(Lookup {
                    view: entry.relation.name.clone(),
                    events,
                    table: sources_behind(script, plan.relations_below(operator.inputs[1])),
                });
            }
        }
    }
    lookups
}

fn sources_behind(script: &Script, mut pending: BTreeSet<RelationId>) -> BTreeSet<RelationId> {
    let mut sources = BTreeSet::new();
    // A relation reads only earlier ones, so none comes up again once it has been the last.
    while let Some(entry) = pending.pop_last().and_then(|id| script.entry(id)) {
        if entry.is_source() {
            sources.insert(entry.relation.id);
        }
        pending.extend(&entry.reads);
    }
    sources
}
