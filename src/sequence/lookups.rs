//! Records whose times run backwards, where that can change what a lookup finds.
//!
//! Inputs are merged by event time, and a lookup meets its table as it then is. So order matters only where an event
//! and a change to the table pass each other, or where a key gets an earlier row after a later one.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::times::time_text;
use crate::plan::{Relation, RelationId};
use crate::runtime::{NO_TIME, Records};
use crate::value::PackedRows;
use crate::{Error, ErrorKind};

/// The sources behind each side of a lookup.
pub(crate) struct Lookup {
    pub(crate) view: String,
    pub(crate) events: BTreeSet<RelationId>,
    pub(crate) table: BTreeSet<RelationId>,
}

/// What to do about such a record.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OnDisorder {
    Stop,
    Count,
    Accept,
}

#[derive(Default)]
pub(crate) struct LookupOrder(BTreeMap<RelationId, Watched>);

struct Watched {
    view: String,
    action: OnDisorder,
    /// The sources on the other side.
    rivals: BTreeSet<RelationId>,
    is_table: bool,
    latest: i64,
    /// The latest time of each key of a table, by its hash. It is kept only where there is an end to it.
    keys: HashMap<u64, i64>,
    count: u64,
}

impl LookupOrder {
    pub(crate) fn watch(&mut self, lookup: &Lookup, action: impl Fn(RelationId) -> OnDisorder) {
        for (own, others, is_table) in [(&lookup.events, &lookup.table, false), (&lookup.table, &lookup.events, true)] {
            for &source in own {
                let watched = self.0.entry(source).or_insert_with(|| Watched {
                    view: lookup.view.clone(),
                    action: action(source),
                    rivals: BTreeSet::new(),
                    is_table: false,
                    latest: NO_TIME,
                    keys: HashMap::default(),
                    count: 0,
                });
                watched.rivals.extend(others);
                watched.is_table |= is_table;
            }
        }
    }

    /// How many of a source's records have run backwards.
    pub(crate) fn count(&self, source: RelationId) -> u64 {
        self.0.get(&source).map_or(0, |watched| watched.count)
    }

    /// Notes rows that are about to be sequenced, and gives the first at which the replay must stop.
    #[inline]
    pub(super) fn screen(&mut self, source: &Relation, records: &Records, rows: Range<usize>) -> Option<usize> {
        let rivals = self.0.get(&source.id)?.rivals.iter().filter_map(|id| self.0.get(id));
        let rival = rivals.map(|rival| rival.latest).max().unwrap_or(NO_TIME);
        let watched = self.0.get_mut(&source.id)?;
        let has_keys =
            watched.is_table && watched.action == OnDisorder::Stop && !source.is_stream() && source.version().is_none();
        let keys = source.key.as_ref().filter(|_| has_keys).map(|key| records.batch.select(key.iter().copied()));
        let mut keys = keys.as_ref().map(|keys| PackedRows::new(keys.columns()));

        for (row, &time) in rows.clone().zip(records.times.get(rows)?).filter(|(_, time)| **time != NO_TIME) {
            // At one time, a table's record goes before the events.
            let mut matters = time < rival || (time == rival && watched.is_table);
            if let Some(keys) = &mut keys {
                let latest = watched.keys.entry(FixedState::default().hash_one(keys.get(row).bytes())).or_insert(time);
                matters |= time < *latest;
                *latest = time.max(*latest);
            }
            match watched.action {
                _ if time >= watched.latest => watched.latest = time,
                OnDisorder::Stop if matters => return Some(row),
                OnDisorder::Count if matters => watched.count += 1,
                _ => {}
            }
        }
        None
    }

    pub(super) fn refusal(&self, source: &Relation, time: i64) -> Error {
        let Watched { view, latest, .. } = &self.0[&source.id];
        let message = format!(
            "the event time of {} runs backwards, from {} to {}, so the lookup in {view} could meet its table as of another time",
            source.name,
            time_text(*latest),
            time_text(time),
        );
        Error::new(ErrorKind::Data, message).with_hint(
            "replay it in order WITH (SORT=true), use an ASOF JOIN, or accept the file's order WITH (SORT=false)",
        )
    }
}
