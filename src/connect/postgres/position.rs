//! How far the sources have come, as marks.

use super::Lsn;
use super::table::Table;
use crate::connect::{Marks, main_mark};
use crate::plan::Relation;

/// The mark that says whose log the position is in.
const SERVER: &str = "server";
const TIMELINE: &str = "timeline";
/// The start of the mark that has the fingerprint of a source's table, from when its snapshot was taken.
const TABLE: &str = "table ";
/// In place of a fingerprint: the source has rows, but has missed changes.
const STALE: &str = "stale";

/// Tells one database's log from any other.
#[derive(Clone, Debug)]
pub(super) struct Identity {
    /// The cluster's number and the database's name.
    pub(super) server: String,
    /// It changes with a restore or a failover.
    pub(super) timeline: String,
}

#[derive(Clone, Default)]
pub(super) struct Position(pub(super) Marks);

/// Those of a position up to which every source has had its changes.
pub(crate) fn position_marks(position: Lsn) -> Marks {
    main_mark(position)
}

pub(super) fn lsn_in(marks: &Marks) -> Option<Lsn> {
    marks.get("")?.parse().ok()
}

impl Position {
    pub(super) fn lsn(&self) -> Option<Lsn> {
        lsn_in(&self.0)
    }

    pub(super) fn is_of_another_server(&self, identity: &Identity) -> bool {
        self.0.get(SERVER).is_some_and(|server| *server != identity.server)
    }

    pub(super) fn is_on_timeline_of(&self, identity: &Identity) -> bool {
        self.0.get(TIMELINE) == Some(&identity.timeline)
    }

    pub(super) fn has_had_rows(&self, table: &Table) -> bool {
        self.0.contains_key(&mark_of(&table.source.relation))
    }

    /// Whether the stream can bring a table's source up to date.
    pub(super) fn is_current(&self, table: &Table) -> bool {
        self.0.get(&mark_of(&table.source.relation)) == Some(&table.fingerprint())
    }

    /// The marks that say that any source but these will miss what follows.
    pub(super) fn leaving_out_all_but(&self, tables: &[Table]) -> Marks {
        let is_followed = |name: &str| tables.iter().any(|table| mark_of(&table.source.relation) == name);
        let others = self.0.keys().filter(|name| name.starts_with(TABLE) && !is_followed(name));
        others.map(|name| (name.clone(), STALE.to_owned())).collect()
    }

    pub(super) fn mark_stale(&mut self, source: &Relation) {
        self.0.insert(mark_of(source), STALE.to_owned());
    }
}

/// The marks for after a snapshot of these tables.
pub(super) fn snapshot_marks(position: Lsn, identity: &Identity, tables: &[&Table]) -> Marks {
    let mut marks = position_marks(position);
    marks.insert(SERVER.to_owned(), identity.server.clone());
    marks.insert(TIMELINE.to_owned(), identity.timeline.clone());
    marks.extend(tables.iter().map(|table| (mark_of(&table.source.relation), table.fingerprint())));
    marks
}

fn mark_of(source: &Relation) -> String {
    format!("{TABLE}{}", source.origin)
}
