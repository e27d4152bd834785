//! Which outputs a replay has, from its options and its script.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::destination::Target;
use super::layout::Layout;
use crate::plan::{Definition, RelationId};
use crate::replay::event::Event;
use crate::replay::options::Options;
use crate::replay::script::Script;
use crate::setting::CHANGES;
use crate::sql::{Catalog, Entry, Statement};
use crate::{Error, ErrorKind, Result};

#[derive(Default)]
pub(in crate::replay) struct Requests {
    /// The relation of each of the replay's targets.
    pub(super) targeted: Vec<Arc<Entry>>,
    pub(super) dumped: Vec<Arc<Entry>>,
    /// To Kafka.
    pub(super) produced: Vec<Arc<Entry>>,
    pub(super) printed: Vec<Printed>,
    /// What is written by key, and what goes where its columns cannot change.
    pub(in crate::replay) keyed: BTreeSet<RelationId>,
    pub(in crate::replay) fixed: BTreeSet<RelationId>,
    asserted: Vec<RelationId>,
    pull_queries: usize,
}

pub(super) struct Printed {
    pub(super) view: Arc<Entry>,
    /// Whether it is shown as it changes, and not at the end.
    pub(super) shows_changes: bool,
}

impl Requests {
    pub(in crate::replay) fn of(options: &Options, script: &Script) -> Result<Self> {
        let mut requests = Self::default();
        for (name, target) in &options.targets {
            let entry = script.find(name)?;
            if let Target::File(layout, _) = target {
                check_layout(*layout, entry, &script.catalog)?;
                requests.fixed.insert(entry.relation.id);
            }
            if matches!(target, Target::File(Layout::Upserts, _) | Target::Database(_) | Target::Sink(_)) {
                requests.keyed.insert(entry.relation.id);
            }
            requests.targeted.push(entry.clone());
        }
        requests.add_topics(options, script)?;
        for topic in requests.dumped.iter().chain(&requests.produced) {
            requests.fixed.insert(topic.relation.id);
            requests.keyed.insert(topic.relation.id);
        }
        for action in &script.actions {
            match &action.statement {
                Statement::Assert { target, .. } => requests.asserted.push(target.relation.id),
                Statement::Select(_) | Statement::Explain { .. } => requests.pull_queries += 1,
                _ => {}
            }
        }
        if options.observer.is_listening() {
            requests.add_printed(options, script);
        }
        Ok(requests)
    }

    pub(in crate::replay) fn watched(&self) -> BTreeSet<RelationId> {
        let printed = self.printed.iter().map(|printed| &printed.view);
        let entries = self.targeted.iter().chain(&self.dumped).chain(&self.produced).chain(printed);
        entries.map(|entry| entry.relation.id).chain(self.asserted.iter().copied()).collect()
    }

    pub(in crate::replay) fn prints_one_result(&self) -> bool {
        self.printed.len() + self.pull_queries == 1
    }

    fn add_topics(&mut self, options: &Options, script: &Script) -> Result<()> {
        for entry in results(script) {
            if options.dump_out.is_some() {
                let relation = &entry.relation;
                if relation.is_stream() || relation.key.is_some() || !entry.topic.key.is_empty() {
                    self.dumped.push(entry.clone());
                } else {
                    let warning = format!(
                        "{} is left out of the dump, because a topic needs a table to have a key",
                        relation.name
                    );
                    options.observer.tell(Event::Warning(&warning))?;
                }
            }
            if options.writes_to_kafka() && entry.properties.text("KAFKA_TOPIC").is_some() {
                self.produced.push(entry.clone());
            }
        }
        Ok(())
    }

    /// Push queries are printed unless they go elsewhere. If nothing at all was asked for, so are the last views.
    fn add_printed(&mut self, options: &Options, script: &Script) {
        for (view, _) in script.push_queries() {
            if self.targeted.iter().all(|entry| entry.relation.id != view.relation.id) {
                self.printed.push(Printed { view: view.clone(), shows_changes: true });
            }
        }
        if !self.watched().is_empty() || self.pull_queries > 0 || options.dump_out.is_some() || options.is_live {
            return;
        }
        let read: BTreeSet<&RelationId> = script.catalog.entries().flat_map(|entry| &entry.reads).collect();
        for view in results(script).into_iter().filter(|entry| !read.contains(&entry.relation.id)) {
            self.printed
                .push(Printed { view: view.clone(), shows_changes: view.relation.is_stream() || options.follow });
        }
    }
}

/// What a script computes: its views, and the streams that standing inserts feed, but not those inserts.
fn results(script: &Script) -> Vec<&Arc<Entry>> {
    let fed: BTreeSet<RelationId> = script.catalog.entries().filter_map(|entry| entry.feeds).collect();
    let is_result = |entry: &&Arc<Entry>| entry.is_listed() && (!entry.is_source() || fed.contains(&entry.relation.id));
    let mut results: Vec<_> = script.catalog.entries().filter(is_result).collect();
    results.sort_by_cached_key(|entry| script.place_of(entry));
    results
}

/// The columns that a view would have to select to have a key.
pub(super) fn missing_key(view: &Entry, catalog: &Catalog) -> Vec<String> {
    match &view.relation.definition {
        Definition::View(plan) if view.relation.key.is_none() && !plan.is_stream() => plan.missing_key(catalog),
        _ => Vec::new(),
    }
}

fn check_layout(layout: Layout, entry: &Entry, catalog: &Catalog) -> Result<()> {
    let relation = &entry.relation;
    if layout != Layout::Upserts || (relation.key.is_some() && !relation.is_stream()) {
        return layout.fields(relation).map(drop);
    }
    let why = if relation.is_stream() { "is a stream" } else { "has no key" };
    let missing = missing_key(entry, catalog);
    let hint = if missing.is_empty() {
        format!("write it with {CHANGES}")
    } else {
        format!("select {} too, or write it with {CHANGES}", missing.join(", "))
    };
    Err(Error::new(ErrorKind::Invalid, format!("{} {why}, so it has no upserts", relation.name)).with_hint(hint))
}
