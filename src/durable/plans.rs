//! Which stored plans go on, and whether the saved state fits them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::census::Census;
use super::checkpoint::{Checkpoint, ListedOperator, listed_operators};
use super::frame::damaged;
use crate::expr::Functions;
use crate::plan::{Definition, Node, OverCall, Planner};
use crate::sql::{Catalog, CatalogChange, Entry, Planned};
use crate::{Error, ErrorKind, Result};

/// Applies a stored change to the catalog, and makes its plans fit to run.
///
/// What holds a stream's history or saves state keeps the plan that it was stored with. A view over tables holds
/// nothing that cannot be recomputed, so it is planned afresh and gains from whatever the planner has learned.
pub(super) fn adopt(
    change: &mut CatalogChange,
    catalog: &mut Catalog,
    planner: Planner,
    directory: &Path,
) -> Result<()> {
    change.apply_to(catalog);
    for planned in &mut change.created {
        check_functions(&planned.entry, catalog.functions()).map_err(|error| no_longer_runs(directory, &error))?;
        if planned.plan.reads_streams() || !planned.plan.saved_operators().is_empty() {
            continue;
        }
        // A view that today's planner refuses still opens, as it was.
        if let Ok(fresh) = Planned::new(planned.entry.clone(), catalog, planner) {
            planned.plan = fresh.plan;
        }
    }
    Ok(())
}

pub(super) fn no_longer_runs(directory: &Path, cause: &Error) -> Error {
    let message = format!("a view that is stored in {} no longer runs: {}", directory.display(), cause.message());
    Error::new(ErrorKind::State, message)
        .with_hint("register the functions that it uses, or start with a new state directory")
}

/// Refuses state that was saved by any other operator than the one that would get it.
pub(super) fn check_state(checkpoint: &Checkpoint, census: &Census, path: &Path) -> Result<()> {
    let by_id = |operators: Vec<ListedOperator>| -> BTreeMap<_, _> {
        operators
            .into_iter()
            .map(|listed| ((listed.relation, listed.operator.id), listed.operator.fingerprint))
            .collect()
    };
    let saved = by_id(checkpoint.manifest.operators.clone());
    let planned = by_id(listed_operators(&checkpoint.catalog));

    let ids: BTreeSet<_> = saved.keys().chain(planned.keys()).collect();
    if let Some(&key) = ids.into_iter().find(|key| saved.get(key) != planned.get(key)) {
        let (relation, id) = key;
        let name = checkpoint.catalog.get(relation).map_or("a relation", |planned| &planned.entry.relation.name);
        let [saved, planned] =
            [saved.get(&key), planned.get(&key)].map(|found| found.map_or("nothing", String::as_str));
        let message =
            format!("state {id} of {name} in {} was saved for {saved}, but its plan has {planned}", path.display());
        return Err(Error::new(ErrorKind::State, message)
            .with_hint("use the millpond that wrote it, or start with a new state directory"));
    }
    if census.savers.keys().any(|saver| !saved.contains_key(saver)) {
        return Err(damaged(path, "it has state for an operator that no plan has"));
    }
    Ok(())
}

/// A plan names the user's own functions, which this process must have added again with the same types.
fn check_functions(entry: &Entry, functions: &Functions) -> Result<()> {
    let Definition::View(plan) = &entry.relation.definition else { return Ok(()) };
    let mut expressions = Vec::new();
    let mut aggregates = Vec::new();
    for plan in plan.descendants() {
        for expr in plan.node.expressions() {
            expr.visit(&mut |part| expressions.push(part));
        }
        match &*plan.node {
            Node::Aggregate(aggregate) => aggregates.extend(&aggregate.calls),
            Node::Over(over) => aggregates.extend(over.calls.iter().filter_map(|call| match call {
                OverCall::Aggregate { call, .. } => Some(call),
                _ => None,
            })),
            _ => {}
        }
    }
    expressions.into_iter().try_for_each(|expr| functions.check_call(expr))?;
    aggregates.into_iter().try_for_each(|call| functions.check_aggregate(call))
}
