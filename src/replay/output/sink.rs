//! A [`Sink`] as an output: it gets each commit that it does not hold.

use std::sync::Arc;

use super::destination::Output;
use super::requests::missing_key;
use crate::durable::Recovery;
use crate::engine::{Committed, Standpoint};
use crate::plan::Relation;
use crate::render::ChangeList;
use crate::runtime::catch_panic;
use crate::sql::{Catalog, Entry};
use crate::{Error, ErrorKind, Result, Sink, SinkCommit, SinkView};

pub(super) struct SinkOutput {
    sink: Box<dyn Sink>,
    view: SinkView,
    relation: Arc<Relation>,
    /// The last commit that the sink holds. With none, it needs a snapshot.
    held: Option<u64>,
    /// The last commit so far, which may have been left out for being empty.
    latest: Option<u64>,
    /// Whether the commit that defines its relation has come. Until then the sink may hold an earlier one's rows.
    has_begun: bool,
    /// Whether it can be opened again for other columns.
    can_switch: bool,
}

impl SinkOutput {
    pub(super) fn open(
        mut sink: Box<dyn Sink>,
        view: SinkView,
        relation: Arc<Relation>,
        can_switch: bool,
        recovery: Option<&Recovery>,
    ) -> Result<Self> {
        let held = catch_panic("a sink", || sink.open(&view))?;
        let logged = recovery.map_or(0..0, Recovery::logged_commits);
        if let Some(held) = held
            && held >= logged.end
        {
            let message = format!("the sink of {} holds commit {held}, which this run has not made", relation.name);
            return Err(Error::new(ErrorKind::State, message)
                .with_hint("use the newest copy of the state directory, or a new one"));
        }
        // A table's sink that has missed commits which are no longer kept starts again from a snapshot.
        let held = held.filter(|held| held + 1 >= logged.start || relation.is_stream());
        let has_begun = relation.is_stream();
        Ok(Self { sink, view, relation, held, latest: None, has_begun, can_switch })
    }

    /// For an engine that is running. Whatever it has held, it starts again from a snapshot.
    pub(super) fn open_at(mut sink: Box<dyn Sink>, standpoint: Standpoint<'_>, run: &str) -> Result<Self> {
        let Standpoint { entry, catalog, commit, rows } = standpoint;
        let view = describe(entry, catalog, run);
        catch_panic("a sink", || sink.open(&view))?;
        let relation = entry.relation.clone();
        let mut output = Self { sink, view, relation, held: None, latest: None, has_begun: true, can_switch: true };
        catch_panic("a sink", || output.send(commit, rows))?;
        Ok(output)
    }

    fn send(&mut self, number: u64, changes: ChangeList) -> Result<()> {
        let commit = SinkCommit::new(&self.view, number, changes);
        self.sink.write(&if self.held.is_none() { commit.into_snapshot() } else { commit })?;
        self.held = Some(number);
        Ok(())
    }
}

impl Output for SinkOutput {
    fn write(&mut self, commits: &[Committed]) -> Result<()> {
        for commit in commits {
            if !self.has_begun {
                let lineage = commit.redefined.as_ref().and_then(|(catalog, _)| catalog.of_lineage(&self.relation));
                if lineage.is_none() {
                    continue;
                }
                self.has_begun = true;
                self.held = self.held.filter(|&held| held >= commit.number);
            }
            let changes = commit.list_of(&self.relation);
            let has_changes = changes.is_some_and(|list| !list.is_empty());
            if self.held.is_none_or(|held| commit.number > held && has_changes) {
                self.send(commit.number, changes.cloned().unwrap_or_default())?;
            }
            self.latest = Some(commit.number);
        }
        Ok(())
    }

    fn is_sink(&self) -> bool {
        true
    }

    fn holds(&self, commit: u64) -> bool {
        self.held >= Some(commit)
    }

    fn switch_to(&mut self, view: &Entry, catalog: &Catalog) -> bool {
        let described = describe(view, catalog, self.view.run());
        // A view that the sink refuses, such as one with no key, stops only this output.
        if !self.can_switch || self.sink.open(&described).is_err() {
            return false;
        }
        self.view = described;
        self.relation = view.relation.clone();
        self.held = None;
        self.has_begun = true;
        true
    }

    fn sync(&mut self) -> Result<u64> {
        // An empty commit moves the sink's own record on, so that it is never behind a checkpoint.
        if let Some(latest) = self.latest
            && self.latest > self.held
        {
            self.send(latest, ChangeList::default())?;
        }
        Ok(0)
    }

    fn finish(mut self: Box<Self>, _: bool) -> Result<()> {
        self.sync().map(drop)
    }
}

pub(super) fn describe(view: &Entry, catalog: &Catalog, run: &str) -> SinkView {
    SinkView::new(view.relation.clone(), run).with_missing_key(missing_key(view, catalog))
}
