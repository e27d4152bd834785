//! Which records a file has for a relation's changes, and which columns follow the relation's own.

use foldhash::HashSet;

use crate::engine::Committed;
use crate::operators::consolidate;
use crate::plan::Relation;
use crate::render::unpack_changes;
use crate::runtime::Diff;
use crate::value::{Batch, Column, DataType, Field, Row, RowWriter, Values, same_name};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::replay) enum Layout {
    /// A table's rows, or a stream's events.
    Rows,
    Changes,
    Upserts,
}

/// Neighbouring changes of one commit.
#[derive(Clone, Copy)]
pub(super) struct Span<'a> {
    pub(super) commit: u64,
    pub(super) changes: &'a [(Row, Diff)],
}

impl Layout {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Rows => "output",
            Self::Changes => "changes",
            Self::Upserts => "upserts",
        }
    }

    pub(super) fn fields(self, relation: &Relation) -> Result<Vec<Field>> {
        let commit = Field::new("__commit", DataType::BigInt);
        let added = match self {
            Self::Rows => Vec::new(),
            Self::Changes => vec![commit, Field::new("__diff", DataType::BigInt)],
            Self::Upserts => vec![commit, Field::new("__deleted", DataType::Boolean)],
        };
        let own = relation.visible_columns();
        if let Some(clash) = own.iter().find(|own| added.iter().any(|field| same_name(&field.name, &own.name))) {
            let message =
                format!("{} has a column {}, which its {} would have too", relation.name, clash.name, self.name());
            return Err(Error::new(ErrorKind::Invalid, message).with_hint("give the column another name with AS"));
        }
        Ok([own, &added].concat())
    }

    pub(super) fn batch(self, relation: &Relation, spans: &[Span<'_>]) -> Batch {
        let changes = || spans.iter().flat_map(|span| span.changes);
        let mut batch = unpack_changes(relation, changes()).select(0..relation.visible);
        if self != Self::Rows {
            let commits = spans.iter().flat_map(|span| std::iter::repeat_n(span.commit as i64, span.changes.len()));
            batch.push_column(Column::big_ints(commits.collect()));
            batch.push_column(match self {
                Self::Upserts => {
                    let deleted = Values::Boolean(changes().map(|(_, diff)| *diff < 0).collect());
                    Column::new(DataType::Boolean, deleted, Vec::new())
                }
                _ => Column::big_ints(changes().map(|(_, diff)| *diff).collect()),
            });
        }
        batch
    }
}

/// Gives `take` one relation's changes in each commit that has some, in order. It gets as many at once as are in memory.
pub(super) fn for_spans(
    relation: &Relation,
    commits: &[Committed],
    mut take: impl FnMut(&[Span<'_>]) -> Result<()>,
) -> Result<()> {
    let mut spans = Vec::new();
    for (commit, list) in commits.iter().filter_map(|commit| Some((commit.number, commit.list_of(relation)?))) {
        match list.in_memory() {
            Some([]) => {}
            Some(changes) => spans.push(Span { commit, changes }),
            None => {
                if !spans.is_empty() {
                    take(&std::mem::take(&mut spans))?;
                }
                list.parts().try_for_each(|part| take(&[Span { commit, changes: &part }]))?;
            }
        }
    }
    if spans.is_empty() { Ok(()) } else { take(&spans) }
}

/// For each key that a table's changes leave changed: its last row if it is gone, and after those, the new rows.
pub(in crate::replay) fn upserts(changes: &[(Row, Diff)], key: &[usize]) -> Vec<(Row, Diff)> {
    let mut changes = changes.to_vec();
    // A push query's changes are those of every step, and may cancel.
    if !changes.is_sorted_by_key(|(row, diff)| (*diff > 0, row)) || has_both_signs(&changes) {
        consolidate(&mut changes);
        changes.sort_by_key(|(_, diff)| *diff > 0);
    }
    let (removed, added) = changes.split_at(changes.partition_point(|(_, diff)| *diff < 0));
    if removed.is_empty() || added.is_empty() {
        return changes;
    }
    let mut writer = RowWriter::default();
    let rewritten: HashSet<Row> = added.iter().map(|(row, _)| writer.select(row.bytes(), key)).collect();
    changes.retain(|(row, diff)| *diff > 0 || !rewritten.contains(&writer.select(row.bytes(), key)));
    changes
}

/// Whether some row both goes and comes, in changes that are sorted by sign and then by row.
fn has_both_signs(changes: &[(Row, Diff)]) -> bool {
    let (removed, added) = changes.split_at(changes.partition_point(|(_, diff)| *diff < 0));
    let mut added = added.iter().peekable();
    removed.iter().any(|(row, _)| {
        while added.next_if(|(other, _)| other < row).is_some() {}
        added.peek().is_some_and(|(other, _)| other == row)
    })
}
