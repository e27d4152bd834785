//! What new definitions take over from those that they replace, and the refusal to lose what they cannot.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::views::reads_row_times;
use crate::expr::Functions;
use crate::plan::physical::{Carried, Meanings, Provenance};
use crate::plan::{RelationId, Reshape, duplicate_key};
use crate::render::{self, Feed, SavedState, Start, convert_table};
use crate::runtime::{Diff, Round, SourceId};
use crate::sql::{CatalogChange, Planned};
use crate::store::Snapshot;
use crate::value::{Batch, Row};
use crate::{Error, ErrorKind, Result};

#[derive(Default)]
pub(crate) struct Succession(Vec<Heir>);

struct Heir {
    old: Planned,
    new: Planned,
    /// For a view. A source table takes all its rows.
    carried: Vec<Carried>,
}

impl Succession {
    /// `before` is what is installed, with its failures. `rebuilt` has the names under which a script may lose history.
    /// A session has none.
    pub(crate) fn of(
        change: &CatalogChange,
        before: &CatalogChange,
        failures: &BTreeMap<RelationId, Error>,
        begun: &[SourceId],
        rebuilt: Option<&BTreeSet<String>>,
    ) -> Result<Self> {
        let predecessor = |new: &Planned| before.get(new.entry.replaces?);
        let pairs: Vec<_> = change.created.iter().filter_map(|new| Some((predecessor(new)?, new))).collect();
        if pairs.is_empty() {
            return Ok(Self::default());
        }
        let mut whole = before.clone();
        whole.absorb(change);
        let (old_catalog, catalog) =
            (before.readers_catalog(Functions::default()), whole.readers_catalog(Functions::default()));
        let mut provenance = Provenance::default();
        let (before, after) = (meanings(&mut provenance, before), meanings(&mut provenance, &whole));
        for (old, new) in pairs.iter().filter(|(old, new)| has_same_records(old, new) && new.entry.relation.is_stream())
        {
            provenance.note_gained(&after, &old.entry.relation, &new.entry.relation);
        }

        let named = rebuilt.into_iter().flatten().filter_map(|name| catalog.get(name));
        let accepted =
            catalog.downstream(named.flat_map(|entry| entry.sorted_part.into_iter().chain([entry.relation.id])));
        let has_had_records = |old: &Planned| {
            let mut reached = old_catalog.upstream(vec![old.id()]).into_iter().filter_map(|id| old_catalog.by_id(id));
            reached.any(|entry| begun.contains(&entry.relation.origin))
        };

        let mut heirs = Vec::new();
        for (old, new) in pairs {
            let has_failed = failures.contains_key(&old.id());
            let is_stateless = |planned: &Planned| planned.plan.saved_operators().is_empty();
            let (carried, is_whole) = match old.entry.is_source() || new.entry.is_source() || has_failed {
                true => (
                    Vec::new(),
                    has_same_records(old, new) || (is_stateless(old) && (!has_failed || is_stateless(new))),
                ),
                false => provenance.carried((old.id(), &old.plan, &before), (new.id(), &new.plan, &after)),
            };
            if !is_whole && has_had_records(old) && !accepted.iter().any(|entry| entry.relation.id == new.id()) {
                let edited = catalog.upstream(vec![new.id()]).into_iter().filter_map(|id| change.get(id));
                return Err(loss(old, edited.min_by_key(|planned| planned.id()).unwrap_or(new), rebuilt.is_some()));
            }
            if !has_failed {
                heirs.push(Heir { old: old.clone(), new: new.clone(), carried });
            }
        }
        Ok(Self(heirs))
    }

    /// The relations whose saved state it needs.
    pub(super) fn givers(&self) -> Vec<RelationId> {
        self.0.iter().filter(|heir| !heir.old.plan.saved_operators().is_empty()).map(|heir| heir.old.id()).collect()
    }

    /// What the new relations start from. `times` is a round at the times that the old ones have come to.
    pub(super) fn feeds(&self, saved: Vec<SavedState>, tables: &Snapshot, times: &Round) -> Result<Vec<Feed>> {
        let functions = tables.catalog().functions();
        let mut by_relation: BTreeMap<RelationId, Vec<SavedState>> = BTreeMap::new();
        for piece in saved {
            by_relation.entry(piece.relation).or_default().push(piece);
        }
        let mut feeds = Vec::new();
        for heir in &self.0 {
            let state = by_relation.remove(&heir.old.id()).unwrap_or_default();
            let mut taken = HashSet::default();
            for piece in &state {
                if has_same_records(&heir.old, &heir.new) {
                    feeds.push(Feed::Restore(heir.converted_table(piece, &mut taken, functions)?));
                }
                let fitting = heir.carried.iter().filter(|carried| carried.from == piece.id);
                feeds.extend(fitting.map(|carried| Feed::Restore(heir.moved(piece, carried, functions))));
            }
            feeds.extend(
                heir.logged_rows(state, tables, times)?.map(|rows| Feed::Previous { view: heir.new.id(), rows }),
            );
        }
        Ok(feeds)
    }
}

impl Heir {
    /// `taken` has the keys of the earlier pieces, each with the number of its `UNIQUE` constraint.
    fn converted_table(
        &self,
        piece: &SavedState,
        taken: &mut HashSet<(usize, Row)>,
        functions: &Functions,
    ) -> Result<SavedState> {
        let (old, new) = (&self.old.entry.relation, &self.new.entry.relation);
        let reshape = Reshape::new(&old.columns, new, new.columns.len());
        let convert = |rows: &Batch| reshape.batch(rows, functions);
        let (entries, rows) = convert_table(&piece.entries, self.old.plan.output(), self.new.plan.output(), &convert);
        for (number, unique) in new.constraints().unique.iter().enumerate() {
            // A table with such a constraint has no versions, and so each entry is one of the rows.
            for (row, (_, copies)) in entries.iter().enumerate() {
                let values = rows.row_values(row);
                if unique.key_of(&values).is_some_and(|key| *copies > 1 || !taken.insert((number, key))) {
                    return Err(duplicate_key(&new.name, &new.columns, &unique.columns, &values));
                }
            }
        }
        match new.constraints().enforcer(functions).breaches(&rows).into_iter().next() {
            Some((_, breach)) => Err(breach.of(format_args!("a row that {} holds does not fit", new.name))),
            None => Ok(SavedState { relation: new.id, id: piece.id, entries }),
        }
    }

    fn moved(&self, piece: &SavedState, carried: &Carried, functions: &Functions) -> SavedState {
        let entries = match &carried.reshape {
            Some(reshape) => {
                let rows: Vec<_> = piece.entries.iter().map(|((row, _), copies)| (row.clone(), *copies)).collect();
                reshape.rows(&rows, functions).into_iter().map(|(row, copies)| ((row, Row::EMPTY), copies)).collect()
            }
            None => piece.entries.clone(),
        };
        SavedState { relation: self.new.id(), id: carried.to, entries }
    }

    /// For a changelog, the retractions of the rows that its table has now, so that only differences become events.
    fn logged_rows(
        &self,
        state: Vec<SavedState>,
        tables: &Snapshot,
        times: &Round,
    ) -> Result<Option<Vec<(Row, Diff)>>> {
        let (Some(old_table), Some(new_table)) = (self.old.plan.logged_table(), self.new.plan.logged_table()) else {
            return Ok(None);
        };
        let (old, new) = (&self.old.entry.relation, &self.new.entry.relation);
        let reshape = Reshape::new(&old.columns[..old.visible - 1], new, new.visible - 1);
        let has_own_columns = reshape.from == old_table.output().types()
            && reshape.columns.iter().map(|column| &column.data_type).eq(&new_table.output().types());
        let mut read = self.old.entry.reads.iter().filter_map(|&id| tables.catalog().by_id(id));
        if !has_own_columns || read.any(|table| reads_row_times(&old_table, &table.relation)) {
            return Ok(None);
        }

        let functions = tables.catalog().functions();
        let round = Round { end: 1, commit_ends: vec![1], silent: Some(0), ..times.clone() };
        let rows_of = |table| Box::new(tables.rows(table, Row::EMPTY)) as Box<dyn Iterator<Item = _>>;
        let (rows, _) =
            render::evaluate(&old_table, functions, Start { round, state }, &rows_of, tables.memory(), &|_| Ok(()))?;
        Ok(Some(reshape.rows(&rows, functions).into_iter().map(|(row, copies)| (row, -copies)).collect()))
    }
}

fn has_same_records(old: &Planned, new: &Planned) -> bool {
    new.entry.is_source() && new.entry.relation.origin == old.entry.relation.origin
}

fn meanings(provenance: &mut Provenance, whole: &CatalogChange) -> Meanings {
    let mut known = Meanings::default();
    for Planned { entry, plan, .. } in &whole.created {
        let timing = format!("{:?}", ["TIMESTAMP", "TIMESTAMP_FORMAT"].map(|option| entry.properties.text(option)));
        provenance.add(&mut known, &entry.relation, plan, &timing);
    }
    known
}

/// `edited` is the first new definition upstream of the `loser`.
fn loss(loser: &Planned, edited: &Planned, is_script: bool) -> Error {
    let shown = |planned: &Planned| planned.entry.relation.name.trim_end_matches("$sorted").to_owned();
    let what = match loser.entry.is_source() {
        true => "its rows".to_owned(),
        false => format!("the history that {} has gathered", shown(loser)),
    };
    let message = format!("the new definition of {} would lose {what}", shown(edited));
    match is_script {
        true => Error::new(ErrorKind::State, message)
            .with_hint(format!("put it back, or accept the loss with --rebuild {}", shown(edited))),
        false => Error::new(ErrorKind::Invalid, message).with_hint(format!(
            "to accept the loss, use DROP … CASCADE and create them again, or edit the script and give --rebuild {}",
            shown(edited)
        )),
    }
}
