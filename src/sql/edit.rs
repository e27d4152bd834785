//! A script against a catalog that it may have made before: what is new runs, and what was edited replaces.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::history::{Act, Digest, History, Issuer, StandingInsert, Subject};
use super::outline::Outline;
use super::{
    BindOptions, Catalog, CatalogChange, DdlBatch, Entry, Implied, Inferred, Lacking, Parsed, Planned, Properties,
    Setting, Statement, parse,
};
use crate::Result;
use crate::expr::Functions;
use crate::plan::Planner;

pub(crate) struct ScriptBinder {
    batch: DdlBatch,
    /// As it was before statements that a `ROLLBACK` will undo.
    kept: Option<DdlBatch>,
    stored: Catalog,
    history: Arc<History>,
    outline: Outline,
    /// For each act on each subject.
    is_done: BTreeMap<Subject, Vec<bool>>,
    /// The views of stored queries that no statement has taken yet.
    queries: Vec<Planned>,
    /// The standing inserts that its statements so far stand for.
    inserts: Vec<StandingInsert>,
    edited_types: Vec<String>,
}

impl ScriptBinder {
    /// `rebuilt` has the names, in lower case, of relations that may start afresh.
    pub(crate) fn new(
        script: &[Parsed],
        whole: &CatalogChange,
        functions: &Functions,
        rebuilt: BTreeSet<String>,
    ) -> Result<Self> {
        let stored = whole.to_catalog(functions.clone());
        let mut batch = DdlBatch::new(stored.clone(), Issuer::Script);
        let outline = Outline::of(script, &mut batch.catalog)?;
        let queries: Vec<Planned> = whole.created.iter().filter(|planned| planned.query.is_some()).cloned().collect();
        batch.predecessors.rebuilt = Some(rebuilt);
        for query in queries.iter().filter(|query| stored.get(&query.entry.relation.name).is_none()) {
            batch.predecessors.catalog.insert(query.entry.clone());
        }

        let history = stored.environment.history.clone();
        let is_done =
            outline.acts.iter().map(|(subject, acts)| (subject.clone(), history.which_are_done(subject, acts)));
        let is_done = is_done.collect();
        Ok(Self {
            batch,
            kept: None,
            stored,
            history,
            outline,
            is_done,
            queries,
            inserts: Vec::new(),
            edited_types: Vec::new(),
        })
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        self.batch.catalog()
    }

    /// The place in the script of each relation's last definition, by its name in lower case.
    pub(crate) fn places(&self) -> BTreeMap<String, usize> {
        self.outline.names().into_iter().zip(0..).collect()
    }

    /// Whether a `ROLLBACK` undoes the statement with this number.
    pub(crate) fn is_undone(&self, number: usize) -> bool {
        self.outline.lines[number].is_undone
    }

    /// The names of the relations that the script defines.
    pub(crate) fn defined_names(&self) -> Vec<String> {
        self.outline.names()
    }

    /// Whether the script declares a relation, or an earlier run has.
    pub(crate) fn declares(&self, name: &str) -> bool {
        self.outline.creates(name) || self.stored.get(name).is_some()
    }

    /// Goes on to the statement with this number, and undoes what a `ROLLBACK` before it does.
    pub(crate) fn enter(&mut self, number: usize) {
        if self.is_undone(number) {
            self.kept.get_or_insert_with(|| self.batch.clone());
        } else if let Some(kept) = self.kept.take() {
            let undone = std::mem::replace(&mut self.batch, kept);
            self.batch.skip_ids_before(undone.catalog.generation());
        }
    }

    pub(crate) fn imply(&mut self, source: Implied) -> Result<()> {
        self.batch.imply(source)
    }

    /// What the statement that has been entered would do.
    pub(crate) fn peek(&self, parsed: &Parsed, options: BindOptions<'_>) -> Result<Statement> {
        self.batch.peek(parsed, options)
    }

    /// Fails unless that statement, if it is a query, can have a view.
    pub(crate) fn try_standing(&self, parsed: &Parsed, options: BindOptions<'_>) -> Result<()> {
        match self.peek(parsed, options)? {
            Statement::Push { view, .. } => Planned::new(view, self.catalog(), Planner::default()).map(drop),
            _ => Ok(()),
        }
    }

    /// Binds that statement, which has this number.
    pub(crate) fn bind(&mut self, number: usize, parsed: &Parsed, options: BindOptions<'_>) -> Result<Statement> {
        let line = &self.outline.lines[number];
        if line.is_undone {
            return self.batch.bind(parsed, options);
        }
        match (line.insert, line.subjects.clone().as_slice()) {
            (Some(digest), _) => self.insert(parsed, digest, options),
            (None, []) => self.other(parsed, options),
            (None, [(subject, at)]) if self.outline.acts[subject][*at] != Act::Drop => {
                self.definition(parsed, subject, *at, options)
            }
            (None, subjects) => self.drop(parsed, subjects, options),
        }
    }

    /// Notes what the script has done, for its next run.
    pub(crate) fn finish(mut self) -> DdlBatch {
        // One that was taken out of the script which declares its stream is an edit too.
        let is_own = |insert: &&StandingInsert| insert.issuer == Issuer::Script;
        let removed = self.history.inserts.iter().filter(is_own).filter_map(|insert| self.edited_insert(insert));
        let dropped = removed.cloned().collect();
        self.batch.apply(&Statement::Define { dropped, created: Vec::new() });

        let history = self.batch.history();
        let is_superseded = |old: &StandingInsert| self.inserts.iter().any(|insert| insert.name == old.name);
        history.inserts.retain(|old| !is_superseded(old));
        history.inserts.extend(self.inserts);
        for (subject, acts) in self.outline.acts {
            if !acts.iter().any(Act::is_create) {
                acts.into_iter().for_each(|act| history.note(subject.clone(), act, Issuer::Script));
                continue;
            }
            if history.scripted.get(&subject) != Some(&acts) {
                history.others.remove(&subject);
            }
            history.scripted.insert(subject, acts);
        }
        self.batch
    }

    fn definition(
        &mut self,
        parsed: &Parsed,
        subject: &Subject,
        at: usize,
        options: BindOptions<'_>,
    ) -> Result<Statement> {
        let acts = &self.outline.acts[subject];
        let is_first = acts[at].is_create() && (at == 0 || acts[at - 1] == Act::Drop);
        if acts[at].is_create()
            && (self.has_lost(subject) || self.uses_edited_type(parsed) || self.is_inferred_again(subject))
        {
            let is_done = self.is_done.entry(subject.clone()).or_default();
            for (later, act) in acts.iter().enumerate().skip(at) {
                is_done[later] &= *act == Act::Drop;
            }
        }
        if self.is_done[subject][at] {
            return Ok(Statement::NO_CHANGE);
        }

        // `IF NOT EXISTS` leaves alone only what another has made.
        let is_own = self.history.scripted.contains_key(subject) || !parsed.canonical().contains(" IF NOT EXISTS ");
        match subject {
            Subject::Type(name) if is_first && is_own && self.stored.environment.types.contains_key(name) => {
                self.batch.apply(&Statement::Set(Setting::Type(name.clone(), None)));
                self.edited_types.push(name.clone());
                self.batch.bind(parsed, options)
            }
            Subject::Index(name) if is_first && is_own && self.stored.index(name).is_some() => {
                let quoted = name.replace('"', "\"\"");
                self.batch.bind(&parse(&format!("DROP INDEX IF EXISTS \"{quoted}\""), None)?[0], options)?;
                self.batch.bind(parsed, options)
            }
            Subject::Relation(name) if is_first && is_own => match self.batch.predecessors.catalog.get(name).cloned() {
                Some(old) => self.edit(parsed, &old, options),
                None => self.batch.bind(parsed, options),
            },
            _ => self.batch.bind(parsed, options),
        }
    }

    /// Replaces a stored relation, unless the statement means what that one's did.
    fn edit(&mut self, parsed: &Parsed, old: &Entry, options: BindOptions<'_>) -> Result<Statement> {
        let name = &old.relation.name;
        let is_rebuilt = self.batch.predecessors.rebuilt.iter().any(|names| names.contains(&name.to_lowercase()));
        let stored_columns = |_: &str, _: Lacking, _: &Properties| {
            let relation = &old.relation;
            let is_followed = old.postgres_table().is_some();
            let mut stored = Inferred::from(relation.visible_columns().to_vec());
            if is_followed {
                stored.key = relation.key_names();
            }
            Ok((old.inferred || is_followed).then_some(stored))
        };
        let mut options = BindOptions { replaces: true, name: Some(name), ..options };
        if old.is_source() && !is_rebuilt {
            options.infer = Some(&stored_columns);
        }
        match self.batch.peek(parsed, old.reading.applied_to(options)) {
            Ok(statement) if statement.is_no_change() => Ok(statement),
            _ => self.batch.bind(parsed, options),
        }
    }

    fn drop(&mut self, parsed: &Parsed, subjects: &[(Subject, usize)], options: BindOptions<'_>) -> Result<Statement> {
        let mut spared = Vec::new();
        for (subject @ (Subject::Relation(name) | Subject::Type(name) | Subject::Index(name)), at) in subjects {
            if self.is_done[subject][*at] || (matches!(subject, Subject::Relation(_)) && self.batch.abandon(name)) {
                spared.push(name.clone());
            }
        }
        if spared.len() == subjects.len() {
            return Ok(Statement::NO_CHANGE);
        }
        self.batch.bind(parsed, BindOptions { spared: &spared, ..options })
    }

    fn insert(&mut self, parsed: &Parsed, digest: Digest, options: BindOptions<'_>) -> Result<Statement> {
        let history = self.history.clone();
        let known = history.inserts.iter().find(|known| known.digest == digest && !self.has_taken(&known.name));
        let (name, statement) = match known {
            Some(known) if !self.has_lost(&Subject::Relation(known.name.to_lowercase())) => {
                (known.name.clone(), Statement::NO_CHANGE)
            }
            Some(known) => {
                (known.name.clone(), self.batch.bind(parsed, BindOptions { name: Some(&known.name), ..options })?)
            }
            None => {
                let statement = self.batch.peek(parsed, BindOptions { replaces: true, is_stored: true, ..options })?;
                let Some(new) = statement.standing_insert() else { return Ok(statement) };
                match self.predecessor_of(parsed, new, options) {
                    Some(old) => (old.relation.name.clone(), self.edit(parsed, &old, options)?),
                    None => (new.relation.name.clone(), self.batch.bind(parsed, options)?),
                }
            }
        };
        let name = statement.standing_insert().map_or(name, |insert| insert.relation.name.clone());
        self.inserts.push(StandingInsert { digest, name, issuer: Issuer::Script });
        Ok(statement)
    }

    /// The installed insert that a new statement stands for: one that means the same, or else one that it is an edit of.
    fn predecessor_of(&self, parsed: &Parsed, new: &Entry, options: BindOptions<'_>) -> Option<Arc<Entry>> {
        let is_wanted = |name: &str| {
            let mut known = self.history.inserts.iter().filter(|known| known.name == name);
            self.has_taken(name) || known.any(|known| self.outline.has_insert(known.digest))
        };
        let is_same = |old: &&Arc<Entry>| {
            let options = BindOptions { replaces: true, name: Some(&old.relation.name), ..options };
            self.batch.peek(parsed, old.reading.applied_to(options)).is_ok_and(|statement| statement.is_no_change())
        };
        let mut free = self.catalog().entries().filter(|old| old.feeds == new.feeds && !is_wanted(&old.relation.name));
        let edited = self.history.inserts.iter().filter_map(|known| self.edited_insert(known));
        let edited = || edited.filter(|old| old.feeds == new.feeds).min_by_key(|old| old.reads != new.reads);
        free.find(is_same).or_else(edited).cloned()
    }

    /// An insert that no statement of the script stands for, if the script declares its stream.
    fn edited_insert(&self, known: &StandingInsert) -> Option<&Arc<Entry>> {
        let insert = self.catalog().get(&known.name)?;
        let target = self.catalog().by_id(insert.feeds?)?;
        let is_gone = !self.outline.has_insert(known.digest) && !self.has_taken(&known.name);
        (is_gone && self.outline.creates(&target.relation.name)).then_some(insert)
    }

    fn has_taken(&self, insert: &str) -> bool {
        self.inserts.iter().any(|taken| taken.name == insert)
    }

    /// A query goes on with its stored view, or with the successor of that if it reads what has been replaced.
    fn other(&mut self, parsed: &Parsed, options: BindOptions<'_>) -> Result<Statement> {
        if self.queries.is_empty() {
            return self.batch.bind(parsed, options);
        }
        let digest = Digest::of_query(&self.catalog().expand(parsed)?, options.standing);
        let is_own = |view: &Planned| view.query.as_ref().is_some_and(|query| query.digest == digest);
        let Some(at) = self.queries.iter().position(is_own) else { return self.batch.bind(parsed, options) };
        let view = self.queries.remove(at);
        match view.query_statement() {
            Some(statement) if self.catalog().check_has(&view.entry.reads).is_ok() => Ok(statement),
            _ => {
                let options = BindOptions { name: Some(&view.entry.relation.name), ..options };
                self.batch.bind(parsed, view.entry.reading.applied_to(options))
            }
        }
    }

    /// Whether what was stored has gone with a relation that this run has dropped or replaced.
    fn has_lost(&self, subject: &Subject) -> bool {
        let is_in = |catalog: &Catalog| match subject {
            Subject::Relation(name) => catalog.get(name).is_some(),
            Subject::Index(name) => catalog.index(name).is_some(),
            Subject::Type(_) => true,
        };
        is_in(&self.stored) && !is_in(self.catalog())
    }

    /// Whether it is a source whose columns are to be taken from its database once more.
    fn is_inferred_again(&self, subject: &Subject) -> bool {
        let Subject::Relation(name) = subject else { return false };
        self.batch.predecessors.rebuilt.iter().any(|names| names.contains(name))
            && self.stored.get(name).is_some_and(|source| source.postgres_table().is_some())
    }

    fn uses_edited_type(&self, parsed: &Parsed) -> bool {
        self.edited_types.iter().any(|name| parsed.mentions(name))
    }
}
