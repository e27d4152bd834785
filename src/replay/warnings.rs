//! What the user should know about the inputs, once they have been read.

use std::collections::BTreeSet;

use super::demand::Lookup;
use crate::plan::RelationId;
use crate::sequence::Merge;
use crate::sql::Catalog;
use crate::wording::count;

/// Has the merge count the records that are out of order, in the sources of lookups that are merged by event time.
pub(super) fn watch_lookups(lookups: Vec<Lookup>, merge: &mut Merge) {
    for Lookup { events, table } in lookups {
        let timed = |sources: BTreeSet<RelationId>| -> Vec<RelationId> {
            sources.into_iter().filter(|&source| merge.is_timed(source)).collect()
        };
        let sides = [timed(events), timed(table)];
        if sides.iter().all(|sources| !sources.is_empty()) {
            for source in sides.concat() {
                merge.count_disorder(source);
            }
        }
    }
}

pub(super) fn input_warnings(merge: &Merge, catalog: &Catalog) -> Vec<String> {
    let mut warnings: Vec<String> = merge.inputs().flat_map(|input| input.reader.warnings()).collect();

    let tombstones: u64 = merge.inputs().map(|input| input.reader.skipped_tombstones()).sum();
    if tombstones > 0 {
        warnings.push(format!("skipped {}, because nothing is deleted from a stream", count(tombstones, "tombstone")));
    }

    for source in catalog.entries() {
        let records = merge.disorder(source.relation.id);
        if records > 0 {
            warnings.push(format!(
                "the event time of {} runs backwards at {}, so a lookup may have met its table as of another time: \
                 replay it WITH (SORT=true), or use an ASOF JOIN",
                source.relation.name,
                count(records, "record")
            ));
        }
    }
    warnings
}
