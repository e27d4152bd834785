//! The net effect of a table's changes on each of its keys.

use foldhash::HashSet;

use super::change_list::ChangeList;
use crate::operators::consolidate;
use crate::operators::state::Sorter;
use crate::runtime::Diff;
use crate::spill::Account;
use crate::value::{Row, RowWriter};

type Change = (Row, Diff);

/// For each key that the changes leave changed: its last row if it is gone, and after those, the new rows.
pub(crate) fn upserts(changes: &ChangeList, key: &[usize]) -> ChangeList {
    match changes.account() {
        None => in_memory(changes.iter().collect(), key).into(),
        Some(_) if changes.iter().all(|(_, diff)| diff > 0) && changes.iter().is_sorted() => changes.clone(),
        Some(account) => by_sorting(changes, key, account),
    }
}

fn in_memory(mut changes: Vec<Change>, key: &[usize]) -> Vec<Change> {
    // A push query's changes are those of every step, and may cancel.
    if !changes.is_sorted_by_key(|(row, diff)| (*diff > 0, row)) || has_both_signs(&changes) {
        consolidate(&mut changes);
        changes.sort_by_key(|(_, diff)| *diff > 0);
    }
    let (removed, added) = by_sign(&changes);
    if removed.is_empty() || added.is_empty() {
        return changes;
    }
    let mut writer = RowWriter::default();
    let rewritten: HashSet<Row> = added.iter().map(|(row, _)| writer.select(row.bytes(), key)).collect();
    changes.retain(|(row, diff)| *diff > 0 || !rewritten.contains(&writer.select(row.bytes(), key)));
    changes
}

fn by_sign(changes: &[Change]) -> (&[Change], &[Change]) {
    changes.split_at(changes.partition_point(|(_, diff)| *diff < 0))
}

/// Whether some row both goes and comes, in changes that are sorted by sign and then by row.
fn has_both_signs(changes: &[Change]) -> bool {
    let (removed, added) = by_sign(changes);
    let mut added = added.iter().peekable();
    removed.iter().any(|(row, _)| {
        while added.next_if(|(other, _)| other < row).is_some() {}
        added.peek().is_some_and(|(other, _)| other == row)
    })
}

fn by_sorting(changes: &ChangeList, key: &[usize], account: &Account) -> ChangeList {
    let mut writer = RowWriter::default();
    let mut by_key = Sorter::new(account);
    by_key.extend(changes.iter().map(|(row, diff)| ((writer.select(row.bytes(), key), row), diff)));

    let mut by_key = by_key.into_entries().peekable();
    let of_next_key = || {
        let ((key, row), diff) = by_key.next()?;
        let mut own = vec![(row, diff)];
        while let Some(((_, row), diff)) = by_key.next_if(|((other, _), _)| *other == key) {
            own.push((row, diff));
        }
        if own.iter().any(|(_, diff)| *diff > 0) {
            own.retain(|(_, diff)| *diff > 0);
        }
        Some(own)
    };
    let mut by_row = Sorter::new(account);
    by_row.extend(std::iter::from_fn(of_next_key).flatten());
    ChangeList::of_sorted(by_row.into_entries(), account)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seeds::for_seeds;
    use crate::value::Value;

    #[test]
    fn changes_on_disk_have_the_effect_of_those_in_memory() {
        for_seeds(5, |rng| {
            let row = |rng: &mut fastrand::Rng| Row::from_values(&[rng.i64(0..3), rng.i64(0..4000)].map(Value::Int));
            let changes: Vec<_> = (0..10_000).map(|_| (row(rng), if rng.bool() { 1 } else { -1 })).collect();
            let on_disk = ChangeList::of(changes.clone(), &Account::cramped());
            assert!(on_disk.in_memory().is_none());
            assert!(upserts(&on_disk, &[1]).into_changes().eq(in_memory(changes, &[1])));
        });
    }
}
