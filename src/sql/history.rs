//! Which definitions have taken effect, so that a script that is run again runs only what is new or edited.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::Standing;
use super::syntax::{Expanded, ast};

/// Stands for a statement's text with its variables replaced, whatever its layout, its comments and its words' case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Digest([u8; 16]);

impl Digest {
    pub(super) fn of(statement: &Expanded) -> Self {
        Self::of_text(&statement.canonical())
    }

    /// A `SELECT` has another view for each way in which it can stand.
    pub(super) fn of_query(statement: &Expanded, standing: Option<Standing>) -> Self {
        let suffix = match standing {
            None => "",
            Some(Standing::Listed) => "; listed",
            Some(Standing::Sorted) => "; sorted",
        };
        Self::of_text(&(statement.canonical() + suffix))
    }

    fn of_text(text: &str) -> Self {
        let hash = Sha256::digest(text);
        Self(std::array::from_fn(|index| hash[index]))
    }
}

/// Where statements come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Issuer {
    /// A script, which may be run again on the same state.
    Script,
    Session,
    /// Either: format 1 does not say.
    Format1,
}

/// What a definition is about. Names are in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Subject {
    Relation(String),
    Type(String),
    Index(String),
}

/// What a statement does to its subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Act {
    Create(Digest),
    Alter(Digest),
    /// Every wording of it is the same, so that no edit makes it run again.
    Drop,
}

impl Act {
    /// Those of a statement. A standing insert has none.
    pub(super) fn all_of(statement: &Expanded) -> Vec<(Subject, Self)> {
        use ast::Statement as Tree;
        let relation = |name: &ast::Name| Subject::Relation(name.text.to_lowercase());
        let named_type = |name: &ast::Name| Subject::Type(name.text.to_lowercase());
        match &statement.tree.root {
            Tree::Create(create) => vec![(relation(&create.name), Self::Create(Digest::of(statement)))],
            Tree::Alter(alter) => vec![(relation(&alter.name), Self::Alter(Digest::of(statement)))],
            Tree::Drop { names, .. } => names.iter().map(|name| (relation(name), Self::Drop)).collect(),
            Tree::Terminate(name) => vec![(relation(name), Self::Drop)],
            Tree::CreateType { name, .. } => vec![(named_type(name), Self::Create(Digest::of(statement)))],
            Tree::DropType { name, .. } => vec![(named_type(name), Self::Drop)],
            Tree::CreateIndex(ast::CreateIndex { table, key, .. }) => {
                vec![(Subject::Index(key.name_on(&table.text).to_lowercase()), Self::Create(Digest::of(statement)))]
            }
            Tree::DropIndex { name, .. } => vec![(Subject::Index(name.text.to_lowercase()), Self::Drop)],
            _ => Vec::new(),
        }
    }

    pub(super) fn is_create(&self) -> bool {
        matches!(self, Self::Create(_))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct History {
    /// The acts of the last script that created each subject.
    pub(super) scripted: BTreeMap<Subject, Vec<Act>>,
    /// Those of sessions, whose authors may add them to the script afterwards, and of scripts that only alter or drop.
    pub(super) others: BTreeMap<Subject, Vec<Act>>,
    pub(super) inserts: Vec<StandingInsert>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct StandingInsert {
    pub(super) digest: Digest,
    pub(super) name: String,
    pub(super) issuer: Issuer,
}

impl History {
    /// Notes an act that is not part of a script's own definition of its subject.
    pub(super) fn note(&mut self, subject: Subject, act: Act, issuer: Issuer) {
        let acts = self.others.entry(subject.clone()).or_default();
        // A session's earlier definitions no longer hold, and what it drops leaves no trace.
        if issuer == Issuer::Session && !matches!(act, Act::Alter(_)) {
            acts.retain(|earlier| *earlier == Act::Drop);
        }
        if !acts.contains(&act) && (issuer != Issuer::Session || act != Act::Drop) {
            acts.push(act);
        }
        if acts.is_empty() {
            self.others.remove(&subject);
        }
    }

    /// For each of a script's acts on a subject, whether it has had its effect.
    pub(super) fn which_are_done(&self, subject: &Subject, acts: &[Act]) -> Vec<bool> {
        let others = self.others.get(subject).map_or(&[][..], Vec::as_slice);
        if !acts.iter().any(Act::is_create) {
            return acts.iter().map(|act| others.contains(act)).collect();
        }
        let old = self.scripted.get(subject).map_or(&[][..], Vec::as_slice);
        let drops = |acts: &[Act]| acts.iter().filter(|act| **act == Act::Drop).count();
        let definitions = |acts: &[Act]| acts.iter().copied().filter(|act| *act != Act::Drop).collect::<Vec<_>>();
        let only_lacks_drops =
            definitions(acts) == definitions(old) && drops(acts) <= drops(old) && acts.last() == old.last();
        let unchanged = match acts.starts_with(old) {
            true => old.len(),
            false if only_lacks_drops => acts.len(),
            false => 0,
        };
        let is_adopted = |act: &Act| *act != Act::Drop && others.contains(act) && !old.contains(act);
        let done = unchanged.max(acts.iter().rposition(is_adopted).map_or(0, |last| last + 1));

        // A `DROP` that has made way for a `CREATE` once is spared when that is edited.
        let is_spared = |at: usize| {
            acts[at] == Act::Drop && drops(&acts[..at]) < drops(old) && acts[at..].iter().any(Act::is_create)
        };
        (0..acts.len()).map(|at| at < done || is_spared(at)).collect()
    }
}
