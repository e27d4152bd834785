//! The first rows of each group.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::builder::Builder;
use super::chunk::{Chunk, Chunks, pack_with};
use super::scalars::SortKeys;
use crate::expr::Strategy;
use crate::operators::group::{Ranks, Top};
use crate::operators::{Update, by_key};
use crate::plan::Ranking;
use crate::plan::physical::{Operator, TopN};
use crate::runtime::{Round, Step};
use crate::value::{Batch, Column, PackedRows, Row, RowWriter};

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
    let ranks = Ranks {
        offset: top.offset,
        last: top.limit.map_or(u64::MAX, |limit| limit.saturating_add(top.offset)),
        ties: matches!(top.ranking, Some(Ranking::Rank | Ranking::DenseRank)),
        dense: top.ranking == Some(Ranking::DenseRank),
        shown: top.ranking.is_some(),
    };

    let context = builder.context_of(operator);
    let may_forget = top.strategy == Strategy::AppendOnly;
    let rows = pack_with(rows, move |chunk| {
        let mut writer = RowWriter::default();
        let groups = Batch::new(group.eval(chunk), chunk.len()).pack();
        let sort_key = sort_keys.packer(chunk);
        let sort_keys: Vec<Row> = (0..chunk.len()).map(|row| sort_key(&mut writer, row)).collect();
        let is_beaten = match chunk.steps.first().and_then(|&step| context.rounds.at(step)) {
            Some(round) if may_forget && !ranks.dense && !context.grain.is_steps() => {
                beaten(&groups, &sort_keys, &chunk.steps, &round, ranks.last)
            }
            _ => vec![false; chunk.len()],
        };

        let mut rows = PackedRows::new(chunk.batch.columns());
        let keyed = groups.into_iter().zip(sort_keys).enumerate().filter(|(row, _)| !is_beaten[*row]);
        keyed.map(|(row, (group, key))| ((group, (key, rows.get(row))), chunk.steps[row], chunk.diffs[row])).collect()
    });

    let types = input.types();
    let unpack = move |updates: Vec<Update<Ranked>>| {
        let mut batch = Batch::unpack(&types, updates.iter().map(|((_, (row, _)), ..)| row));
        if ranks.shown {
            batch.push_column(Column::big_ints(updates.iter().map(|((_, (_, rank)), ..)| *rank as i64).collect()));
        }
        vec![Chunk::of_updates(batch, &updates)]
    };

    let setup = builder.setup("top-n", operator).with_strategy(top.strategy).keyed_by(&top.group);
    builder.run_saved(setup, rows, by_key, Top::new(ranks, may_forget), unpack)
}

/// Which rows have `last` others of their group and their commit before them, and so can never be shown.
///
/// Dropping those where they are spares packing them, and spreads the work of a hot group over the workers.
fn beaten(groups: &[Row], sort_keys: &[Row], steps: &[Step], round: &Round, last: u64) -> Vec<bool> {
    let mut is_beaten = vec![false; groups.len()];
    let Some(last) = usize::try_from(last).ok().filter(|last| (1..groups.len()).contains(last)) else {
        return is_beaten;
    };

    let mut members: HashMap<(&Row, Step), SmallVec<[u32; 4]>> = HashMap::default();
    let mut commit = 0..0;
    for (row, (group, step)) in (0..).zip(groups.iter().zip(steps)) {
        if !commit.contains(step) {
            commit = round.commit_steps(*step);
        }
        members.entry((group, commit.end)).or_default().push(row);
    }
    for rows in members.values_mut().filter(|rows| rows.len() > last) {
        let (_, cutoff, rest) = rows.select_nth_unstable_by_key(last - 1, |&row| &sort_keys[row as usize]);
        for &mut row in rest {
            is_beaten[row as usize] = sort_keys[row as usize] > sort_keys[*cutoff as usize];
        }
    }
    is_beaten
}
