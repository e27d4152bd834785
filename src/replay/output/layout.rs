//! Which records a file has for a relation's changes, and which columns follow the relation's own.

use crate::engine::Committed;
use crate::plan::Relation;
use crate::render::{ChangeList, unpack_changes};
use crate::runtime::Diff;
use crate::value::{Batch, Column, DataType, Field, Row, Values, same_name};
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
    take: impl FnMut(&[Span<'_>]) -> Result<()>,
) -> Result<()> {
    for_spans_of(commits.iter().filter_map(|commit| Some((commit.number, commit.list_of(relation)?))), take)
}

/// The same, for lists that each come with the number of a commit.
pub(super) fn for_spans_of<'a>(
    lists: impl Iterator<Item = (u64, &'a ChangeList)>,
    mut take: impl FnMut(&[Span<'_>]) -> Result<()>,
) -> Result<()> {
    let mut spans = Vec::new();
    for (commit, list) in lists {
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
