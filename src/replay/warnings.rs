//! What the user should know about the inputs, once they have been read.

use std::collections::BTreeSet;

use crate::plan::RelationId;
use crate::sequence::{Lookup, Merge, OnDisorder};
use crate::sql::Catalog;
use crate::wording::count;

/// Has the merge look at the order of the sources of lookups that are merged by event time.
///
/// It stops only between the sources that are `finite_files`, since no other input can be sorted.
pub(super) fn watch_lookups(
    lookups: Vec<Lookup>,
    finite_files: &BTreeSet<RelationId>,
    catalog: &Catalog,
    merge: &mut Merge,
) {
    for mut lookup in lookups {
        lookup.events.retain(|&source| merge.is_timed(source));
        lookup.table.retain(|&source| merge.is_timed(source));
        if lookup.events.is_empty() || lookup.table.is_empty() {
            continue;
        }
        let can_be_sorted = lookup.events.is_subset(finite_files) && lookup.table.is_subset(finite_files);
        merge.lookups.watch(&lookup, |source| {
            match catalog.by_id(source).and_then(|source| source.properties.flag("SORT")) {
                Some(false) => OnDisorder::Accept,
                None if can_be_sorted => OnDisorder::Stop,
                _ => OnDisorder::Count,
            }
        });
    }
}

pub(super) fn input_warnings(merge: &Merge, catalog: &Catalog) -> Vec<String> {
    let mut warnings = merge.take_notices();
    warnings.extend(merge.warnings());

    let tombstones: u64 = merge.inputs().map(|input| input.reader.skipped_tombstones()).sum();
    if tombstones > 0 {
        warnings.push(format!("skipped {}, because nothing is deleted from a stream", count(tombstones, "tombstone")));
    }

    for source in catalog.entries() {
        let records = merge.lookups.count(source.relation.id);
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
