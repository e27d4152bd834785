//! The first rows of each group.

use super::builder::Builder;
use super::chunk::{Chunk, Chunks, pack_with};
use super::scalars::SortKeys;
use crate::expr::Strategy;
use crate::operators::group::{Ranks, Top};
use crate::operators::{Update, by_key};
use crate::plan::Ranking;
use crate::plan::physical::{Operator, TopN};
use crate::value::{Batch, Column, Row};

/// A group, and one of its rows with the row's rank.
type Ranked = (Row, (Row, u64));

pub(super) fn render<'scope>(
    builder: &mut Builder<'scope, '_>,
    operator: &Operator,
    top: &TopN,
    rows: Chunks<'scope>,
) -> Chunks<'scope> {
    let input = builder.plan.input(operator, 0);
    let group = builder.scalars(input, &top.group);
    let sort_keys = SortKeys::new(&top.order, builder.functions, builder.reporter(input.columns.clone()));
    let rows = pack_with(rows, move |chunk| {
        let group = group.eval(chunk);
        let sort_key = sort_keys.packer(chunk);
        chunk.updates(|writer, row| {
            let sort_key = sort_key(writer, row);
            (writer.pack(&group, row), (sort_key, writer.pack(chunk.batch.columns(), row)))
        })
    });

    let ranks = Ranks {
        offset: top.offset,
        last: top.limit.map_or(u64::MAX, |limit| limit.saturating_add(top.offset)),
        ties: matches!(top.ranking, Some(Ranking::Rank | Ranking::DenseRank)),
        dense: top.ranking == Some(Ranking::DenseRank),
        shown: top.ranking.is_some(),
    };
    let types = input.types();
    let unpack = move |updates: Vec<Update<Ranked>>| {
        let mut batch = Batch::unpack(&types, updates.iter().map(|((_, (row, _)), ..)| row));
        if ranks.shown {
            batch.push_column(Column::big_ints(updates.iter().map(|((_, (_, rank)), ..)| *rank as i64).collect()));
        }
        vec![Chunk::of_updates(batch, &updates)]
    };

    let setup = builder.setup("top-n", operator).with_strategy(top.strategy).keyed_by(&top.group);
    builder.run_saved(setup, rows, by_key, Top::new(ranks, top.strategy == Strategy::AppendOnly), unpack)
}
