//! A keyed table's changes as events.

use timely::dataflow::operators::Concat;

use super::builder::Builder;
use super::chunk::{Chunk, Chunks, pack_with};
use crate::operators::{Changelog, Rounds, Update, by_key};
use crate::plan::ChangeTime;
use crate::plan::physical::Operator;
use crate::runtime::Step;
use crate::value::{Batch, Column, DataType, Row, Value, Values};

/// A key, its row, and whether that was deleted.
type Change = (Row, Row, bool);

pub(super) fn render<'scope>(
    builder: &mut Builder<'scope, '_>,
    operator: &Operator,
    key: &[usize],
    time: &ChangeTime,
    table: Chunks<'scope>,
) -> Chunks<'scope> {
    let input = builder.plan.input(operator, 0);
    let table = table.concat(builder.previous_rows(input.types()));
    let key = key.to_vec();
    let rows = pack_with(table, move |chunk| {
        let key = chunk.batch.select(key.iter().copied());
        chunk.updates(|writer, row| (writer.pack(key.columns(), row), writer.pack(chunk.batch.columns(), row)))
    });

    let types = input.types();
    let rounds = builder.context.rounds.clone();
    let row_time = match time {
        ChangeTime::Row(time) => Some(builder.scalars(input, [time])),
        ChangeTime::Step(_) => None,
    };
    let unpack = move |changes: Vec<Update<Change>>| {
        let rows = Batch::unpack(&types, changes.iter().map(|((_, row, _), ..)| row));
        let mut chunk = Chunk::of_updates(rows, &changes);
        let deleted = Values::Boolean(changes.iter().map(|((.., deleted), ..)| *deleted).collect());
        let times = match &row_time {
            Some(time) => time.eval_only(&chunk),
            None => step_times(&rounds, &chunk.steps),
        };

        // `__deleted`, and then the hidden columns of a stream.
        chunk.batch.push_column(Column::new(DataType::Boolean, deleted, Vec::new()));
        chunk.batch.push_column(times);
        chunk.batch.push_column(chunk.step_numbers());
        chunk.batch.push_column(Column::repeat(&DataType::Varchar, &"".into(), chunk.len()));
        vec![chunk]
    };
    // It holds nothing between steps, so the statistics do not list it.
    let context = builder.context_of(operator);
    context.run("changelog", rows, by_key, Changelog::new(Some(context.account.clone())), unpack).output
}

/// The event time of each step's last record. The steps are of one round.
fn step_times(rounds: &Rounds, steps: &[Step]) -> Column {
    let round = steps.first().and_then(|step| rounds.at(*step)).unwrap_or_default();
    Column::from_values(&DataType::BigInt, steps.iter().map(|step| Value::from(round.time_of(*step))))
}
