//! What a script's statements are about, found before any is bound.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::history::{Act, Digest, Subject};
use super::syntax::ast::{self, Body};
use super::{Catalog, ConnectionCommand, Parsed, Setting, Statement};
use crate::Result;

#[derive(Default)]
pub(super) struct Outline {
    /// One for each statement.
    pub(super) lines: Vec<Line>,
    /// The acts on each subject, in order.
    pub(super) acts: BTreeMap<Subject, Vec<Act>>,
}

#[derive(Default)]
pub(super) struct Line {
    /// Its subjects, each with the number of its act among theirs.
    pub(super) subjects: Vec<(Subject, usize)>,
    /// Set for an `INSERT` of a query, which may be a standing one.
    pub(super) insert: Option<Digest>,
    /// Whether a `ROLLBACK` undoes it.
    pub(super) is_undone: bool,
}

impl Outline {
    /// Takes the variables and settings that the script sets out of the `catalog`, since it sets them on every run.
    pub(super) fn of(script: &[Parsed], catalog: &mut Catalog) -> Result<Self> {
        let undone = undone_statements(script);
        let mut outline = Self::default();
        let mut current = catalog.clone();
        for (number, parsed) in script.iter().enumerate() {
            let expanded = current.expand(parsed)?;
            let mut line = Line { is_undone: undone.contains(&number), ..Line::default() };
            match &expanded.tree.root {
                _ if line.is_undone => {}
                ast::Statement::Variable { name, value } => {
                    current.apply(&Statement::Set(Setting::Variable(name.text.clone(), value.clone())));
                    Arc::make_mut(&mut catalog.environment.variables).remove(&name.text.to_lowercase());
                }
                ast::Statement::Setting { name, .. } => {
                    _ = Arc::make_mut(&mut catalog.environment.settings).remove(name)
                }
                ast::Statement::Insert { rows, .. } if !matches!(rows.body, Body::Values(_)) => {
                    line.insert = Some(Digest::of(&expanded));
                }
                _ => {
                    for (subject, act) in Act::all_of(&expanded) {
                        let acts = outline.acts.entry(subject.clone()).or_default();
                        line.subjects.push((subject, acts.len()));
                        acts.push(act);
                    }
                }
            }
            outline.lines.push(line);
        }
        Ok(outline)
    }

    pub(super) fn creates(&self, relation: &str) -> bool {
        let acts = self.acts.get(&Subject::Relation(relation.to_lowercase()));
        acts.is_some_and(|acts| acts.iter().any(Act::is_create))
    }

    /// The names of the relations that it defines, in order.
    pub(super) fn names(&self) -> Vec<String> {
        let subjects = self.lines.iter().flat_map(|line| &line.subjects);
        let name = |(subject, at): &(Subject, usize)| match subject {
            Subject::Relation(name) if self.acts[subject][*at].is_create() => Some(name.clone()),
            _ => None,
        };
        subjects.filter_map(name).collect()
    }

    pub(super) fn has_insert(&self, digest: Digest) -> bool {
        self.lines.iter().any(|line| line.insert == Some(digest))
    }
}

/// The numbers of the statements between a `BEGIN` and its `ROLLBACK`.
fn undone_statements(script: &[Parsed]) -> BTreeSet<usize> {
    let mut undone = BTreeSet::new();
    let mut begun = None;
    for (number, parsed) in script.iter().enumerate() {
        match parsed.connection_command() {
            Some(ConnectionCommand::Begin { .. }) => begun = begun.or(Some(number)),
            Some(ConnectionCommand::Commit) => begun = None,
            Some(ConnectionCommand::Rollback) => {
                undone.extend(begun.take().into_iter().flat_map(|first| first + 1..number))
            }
            _ => {}
        }
    }
    undone
}
