//! Pull queries: the same operators, run once on the calling thread.

use std::sync::Arc;

use timely::WorkerConfig;
use timely::communication::allocator::{Allocator, Thread};
use timely::worker::Worker;

use super::builder::Builder;
use super::change_list::ChangeList;
use super::chunk::{CHUNK_ROWS, Chunk, pack_with};
use super::dataflow::render;
use super::protocol::OperatorDelta;
use crate::error::Result;
use crate::expr::Functions;
use crate::operators::state::Sorter;
use crate::operators::{Context, Emitter, Grain, Machine, Moment, Pool, Rounds, Size, Updates, in_batches};
use crate::plan::physical::OperatorKind;
use crate::plan::{PhysicalPlan, RelationId};
use crate::runtime::{Diff, Problem, Round, contain, net_problems};
use crate::spill::{Account, Memory};
use crate::value::{DataType, Row};

/// What a plan is run from, besides tables.
pub(crate) struct Start {
    /// Its only step is 0.
    pub(crate) round: Round,
    pub(crate) state: Vec<OperatorDelta>,
}

impl Start {
    /// One step holds all the rows, and ends the input.
    pub(crate) fn of_query() -> Self {
        Self { round: Round { end: 1, commit_ends: vec![1], closing: Some(0), ..Round::default() }, state: Vec::new() }
    }
}

/// The sorted rows of a plan over tables, whose visible columns `tables` gives.
///
/// `may_go_on` is asked between pieces of work, with about how many bytes are held.
pub(crate) fn evaluate<'a>(
    plan: &PhysicalPlan,
    functions: &Functions,
    start: Start,
    tables: &dyn Fn(RelationId) -> Box<dyn Iterator<Item = (Row, Diff)> + 'a>,
    memory: &Memory,
    may_go_on: &dyn Fn(usize) -> Result<()>,
) -> Result<(ChangeList, Vec<Problem>)> {
    let run = || {
        let mut worker = Worker::new(WorkerConfig::default(), Allocator::Thread(Thread::default()), None);
        let context = Context::new(&Rounds::weighing(), Grain::default(), &Pool::new(memory), None);
        let (answer, mut handles) = worker.dataflow(|scope| {
            let mut builder = Builder::new(scope, context.clone(), plan, functions, None);
            let rows = pack_with(render(&mut builder, None), Chunk::pack);
            let answer = context.run("result", rows, |_| 0, Answer::new(&context.account), |nothing| nothing);
            (answer.machine, builder.finish())
        });

        let round = Arc::new(start.round);
        context.rounds.begin(round.clone());
        for OperatorDelta { id, changes, .. } in start.state {
            for entries in in_batches(changes.into_changes(), CHUNK_ROWS) {
                handles.restore(0, id, entries);
                worker.step();
            }
        }
        for import in &handles.imports {
            let types = types_read(plan, import.relation);
            let mut batches = in_batches(tables(import.relation), CHUNK_ROWS).peekable();
            while let Some(rows) = batches.next() {
                import.inlet.send(0, Chunk::of_table(0, &types, &rows));
                // They may be any number, and can spill only once they have reached a machine.
                if batches.peek().is_some() {
                    worker.step();
                    may_go_on(context.rounds.weight())?;
                }
            }
            import.inlet.advance(round.end);
        }
        handles.advance(&round);

        while !answer.borrow().is_whole {
            worker.step();
            may_go_on(context.rounds.weight())?;
        }
        let sorted = answer.replace(Answer::new(&context.account)).rows.into_entries();
        let rows = ChangeList::of(sorted, &context.account);
        Ok((rows, net_problems(context.rounds.settle())))
    };
    contain(run)?
}

/// Gathers the result.
struct Answer {
    rows: Sorter<Row>,
    is_whole: bool,
}

impl Answer {
    fn new(account: &Account) -> Self {
        Self { rows: Sorter::new(account), is_whole: false }
    }
}

impl Machine for Answer {
    type Input = Row;
    type Output = ();

    fn apply(&mut self, _: Moment<'_>, updates: &mut Updates<Row>, _: &mut Emitter<()>) {
        self.rows.extend(updates.map(|(row, _, copies)| (row, copies)));
    }

    fn end_round(&mut self, _: Moment<'_>, _: &mut Emitter<()>) {
        self.is_whole = true;
    }

    /// The sorter answers for its own memory.
    fn size(&self) -> Size {
        Size::default()
    }
}

/// The types of a table's columns as far as the last that the plan reads. Those that it passes over have none.
fn types_read(plan: &PhysicalPlan, table: RelationId) -> Vec<DataType> {
    let mut types = Vec::new();
    for operator in &plan.operators {
        if let OperatorKind::Read { relation, columns } = &operator.kind
            && *relation == table
        {
            for (&column, field) in columns.iter().zip(operator.columns.iter()) {
                types.resize(types.len().max(column + 1), DataType::Null);
                types[column] = field.data_type.clone();
            }
        }
    }
    types
}
