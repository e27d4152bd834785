//! What new definitions take over from those that they replace, and the refusal to lose what they cannot.

use std::collections::{BTreeMap, BTreeSet};

use super::heir::{Circumstances, Heir, has_same_records};
use super::seeds::Inheritance;
use crate::expr::Functions;
use crate::plan::RelationId;
use crate::plan::physical::{Meanings, Provenance};
use crate::render::OperatorDelta;
use crate::runtime::{Round, SourceId, contain};
use crate::setting::rebuild;
use crate::spill::Account;
use crate::sql::{Catalog, CatalogChange, Planned};
use crate::store::Snapshot;
use crate::{Error, ErrorKind, Result};

#[derive(Default)]
pub(crate) struct Succession(Vec<Heir>);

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
        let old_catalog = before.readers_catalog(Functions::default());
        let catalog = whole.readers_catalog(Functions::default());
        let mut provenance = Provenance::default();
        let before = meanings(&mut provenance, before);
        let after = meanings(&mut provenance, &whole);
        for (old, new) in pairs.iter().filter(|(old, new)| has_same_records(old, new) && new.entry.relation.is_stream())
        {
            provenance.note_gained(&after, &old.entry.relation, &new.entry.relation);
        }

        let named = rebuilt.into_iter().flatten().filter_map(|name| catalog.get(name));
        let accepted =
            catalog.downstream(named.flat_map(|entry| entry.sorted_part.into_iter().chain([entry.relation.id])));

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
            let has_history = has_had_records(old.id(), &old_catalog, begun);
            if !is_whole && has_history && !accepted.iter().any(|entry| entry.relation.id == new.id()) {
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
    pub(super) fn inheritance(
        &self,
        mut saved: Vec<OperatorDelta>,
        tables: &Snapshot,
        times: &Round,
    ) -> Result<Inheritance> {
        let account = Account::open(tables.memory());
        let mut inheritance = Inheritance::default();
        for heir in &self.0 {
            let state = saved.extract_if(.., |piece| piece.relation == heir.old.id()).collect();
            contain(|| heir.inherit(state, Circumstances { tables, times, account: &account }, &mut inheritance))??;
        }
        Ok(inheritance)
    }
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
    let rebuild = rebuild(&shown(edited));
    match is_script {
        true => {
            Error::new(ErrorKind::State, message).with_hint(format!("put it back, or accept the loss with {rebuild}"))
        }
        false => Error::new(ErrorKind::Invalid, message).with_hint(format!(
            "to accept the loss, use DROP … CASCADE and create them again, or edit the script and give {rebuild}"
        )),
    }
}

/// Whether any source of this relation has had a record.
pub(super) fn has_had_records(relation: RelationId, catalog: &Catalog, begun: &[SourceId]) -> bool {
    let mut reached = catalog.upstream(vec![relation]).into_iter().filter_map(|id| catalog.by_id(id));
    reached.any(|entry| begun.contains(&entry.relation.origin))
}
