//! The views that a study compares.

use super::comparison::Aggregate;
use crate::plan::{KeptAggregate, aggregates_of};
use crate::replay::script::Script;
use crate::sql::Planned;
use crate::value::same_name;
use crate::{Error, ErrorKind, Result};

pub(super) struct Subject {
    /// That of the relation which has the aggregates. It may be a part of the `view`.
    pub(super) relation: String,
    pub(super) view: String,
    pub(super) aggregates: Vec<Aggregate>,
    pub(super) source_tables: Vec<String>,
}

impl Subject {
    /// Those of a script with these names, or all if there is no name.
    pub(super) fn all(script: &Script, names: &[String]) -> Result<Vec<Self>> {
        let mut subjects = Vec::new();
        for planned in script.relations().iter().filter(|planned| !planned.entry.is_source()) {
            subjects.extend(Self::of(planned, script)?);
        }
        for name in names {
            let view = &script.find(name)?.relation.name;
            if subjects.iter().all(|subject| subject.view != *view) {
                return Err(Error::new(ErrorKind::Invalid, format!("{view} has no aggregate to study")));
            }
        }
        if subjects.is_empty() {
            return Err(Error::new(ErrorKind::Invalid, "no view of the script has an aggregate to study"));
        }
        subjects.retain(|subject| names.is_empty() || names.iter().any(|name| same_name(name, &subject.view)));
        Ok(subjects)
    }

    fn of(Planned { entry, plan, .. }: &Planned, script: &Script) -> Result<Option<Self>> {
        let catalog = &script.catalog;
        let cheapest = aggregates_of(plan, catalog)?;
        if cheapest.is_empty() {
            return Ok(None);
        }
        let described = |KeptAggregate { call, strategy, retracted_by }| Aggregate {
            call,
            strategy: strategy.to_string(),
            retracted_by,
        };

        let upstream = catalog.upstream(entry.reads.clone()).into_iter().filter_map(|id| catalog.by_id(id));
        let tables = upstream.filter(|source| source.is_source() && !source.relation.is_stream());
        let whole = catalog.entries().find(|view| view.sorted_part == Some(entry.relation.id)).unwrap_or(entry);
        Ok(Some(Self {
            relation: entry.relation.name.clone(),
            view: whole.relation.name.clone(),
            aggregates: cheapest.into_iter().map(described).collect(),
            source_tables: tables.map(|table| table.relation.name.clone()).collect(),
        }))
    }
}
