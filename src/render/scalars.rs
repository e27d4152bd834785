//! Expressions at work in a view, where a failure becomes a problem.

use std::sync::Arc;

use super::ambient::{AmbientColumns, Site};
use super::chunk::Chunk;
use crate::expr::{AggregateCall, Evaluator, Expr, Function, Functions};
use crate::operators::Rounds;
use crate::runtime::{Diff, Problem, ProblemKind, Step};
use crate::value::{Batch, Column, Field, JsonWriter, Notation, Row, RowWriter, SortOrder, Value};
use crate::wording::abridged;

/// How much of a failing expression a problem quotes.
const QUOTED_CHARS: usize = 120;

/// Reports the problems of one view with rows of some columns.
#[derive(Clone)]
pub(super) struct Reporter {
    /// `None` in a pull query.
    site: Option<Site>,
    rounds: Rounds,
    columns: Arc<[Field]>,
}

/// Where the problems of a view are said to be.
pub(crate) fn location_of(view: &str) -> String {
    format!("view {view}")
}

impl Reporter {
    pub(super) fn new(site: Option<Site>, rounds: Rounds, columns: Arc<[Field]>) -> Self {
        Self { site, rounds, columns }
    }

    /// The values of a packed row of its columns.
    pub(super) fn values_of(&self, row: &Row) -> Vec<Value> {
        row.values(self.columns.iter().map(|field| &field.data_type))
    }

    pub(super) fn failure(&self, message: String, values: &[Value], step: Step, diff: Diff) {
        self.rounds.report(self.problem(ProblemKind::Expression, message, values), step, diff);
    }

    /// A failure on one row of a chunk.
    pub(super) fn failure_in(&self, message: String, chunk: &Chunk, row: usize) {
        self.failure(message, &chunk.batch.row_values(row), chunk.steps[row], chunk.diffs[row]);
    }

    pub(super) fn late(&self, what_closed: &str, time: i64, grace_needed: i64, values: &[Value], step: Step) {
        let message = format!("the event of {} came after {what_closed}", Value::of_event_time(time));
        let problem = Problem { grace_needed: Some(grace_needed), ..self.problem(ProblemKind::Late, message, values) };
        self.rounds.report(problem, step, 1);
    }

    /// A record that its table cannot take, with the file and line that it came from if those are known.
    pub(super) fn refused(&self, message: String, origin: Option<&str>, values: &[Value], step: Step) {
        let mut problem = self.problem(ProblemKind::Unreadable, message, values);
        if let Some(origin) = origin {
            origin.clone_into(&mut problem.location);
        }
        self.rounds.report(problem, step, 1);
    }

    fn problem(&self, kind: ProblemKind, message: String, values: &[Value]) -> Problem {
        let shown = self.columns.iter().zip(values).filter(|(field, _)| !field.name.starts_with('$'));
        let mut record = Vec::new();
        let members = shown.map(|(field, value)| (field.name.as_str(), value, &field.data_type));
        JsonWriter::new(Notation::File, &mut record).object(members);
        let location = self.site.as_ref().map_or("the query".to_owned(), |site| location_of(&site.view));
        Problem::new(kind, location, message, String::from_utf8_lossy(&record))
    }
}

/// Some expressions over the same rows.
pub(super) struct Scalars {
    expressions: Vec<Scalar>,
    ambient: Option<AmbientColumns>,
    pub(super) reporter: Reporter,
}

enum Scalar {
    Column(usize),
    Computed(Expr, Evaluator),
}

impl Scalars {
    pub(super) fn new<'a>(
        expressions: impl IntoIterator<Item = &'a Expr>,
        functions: &Functions,
        reporter: Reporter,
    ) -> Self {
        let written: Vec<&Expr> = expressions.into_iter().collect();
        let mut runnable: Vec<Expr> = written.iter().copied().cloned().collect();
        let Reporter { site, rounds, columns } = &reporter;
        let ambient =
            site.as_ref().and_then(|site| AmbientColumns::for_expressions(&mut runnable, columns.len(), rounds, site));
        let compile = |(written, runnable): (&Expr, &Expr)| match runnable.as_column() {
            Some(column) => Scalar::Column(column),
            None => Scalar::Computed(written.clone(), Evaluator::new(runnable, functions)),
        };
        Self { expressions: written.into_iter().zip(&runnable).map(compile).collect(), ambient, reporter }
    }

    pub(super) fn eval(&self, chunk: &Chunk) -> Vec<Column> {
        let extended = self.ambient.as_ref().map(|ambient| ambient.extend(chunk));
        let batch = extended.as_ref().unwrap_or(&chunk.batch);
        self.expressions.iter().map(|scalar| self.eval_one(scalar, batch, chunk)).collect()
    }

    /// The values of the only expression.
    pub(super) fn eval_only(&self, chunk: &Chunk) -> Column {
        self.eval(chunk).swap_remove(0)
    }

    /// The chunk with the expressions' values as its columns.
    pub(super) fn project(&self, chunk: &Chunk) -> Chunk {
        chunk.with(Batch::new(self.eval(chunk), chunk.len()))
    }

    /// The rows for which the only expression is true.
    pub(super) fn filter(&self, chunk: &Chunk) -> Chunk {
        chunk.where_true(&self.eval_only(chunk))
    }

    fn eval_one(&self, scalar: &Scalar, batch: &Batch, chunk: &Chunk) -> Column {
        let (expr, evaluator) = match scalar {
            Scalar::Column(column) => return batch.column(*column).clone(),
            Scalar::Computed(expr, evaluator) => (expr, evaluator),
        };
        let mut failures = Vec::new();
        let column = evaluator.eval(batch, &mut failures);
        if !failures.is_empty() {
            let text = abridged(&expr.display(&self.reporter.columns), QUOTED_CHARS);
            for failure in failures {
                self.reporter.failure_in(format!("{}, in {text}", failure.message), chunk, failure.row);
            }
        }
        column
    }
}

/// The keys of an `ORDER BY`.
pub(super) struct SortKeys {
    keys: Scalars,
    orders: Vec<SortOrder>,
}

impl SortKeys {
    pub(super) fn new(order: &[(Expr, SortOrder)], functions: &Functions, reporter: Reporter) -> Self {
        let keys = Scalars::new(order.iter().map(|(key, _)| key), functions, reporter);
        Self { keys, orders: order.iter().map(|(_, order)| *order).collect() }
    }

    /// Packs the keys of a chunk's rows as bytes that sort in this order.
    pub(super) fn packer(&self, chunk: &Chunk) -> impl Fn(&mut RowWriter, usize) -> Row + use<'_> {
        let keys = self.keys.eval(chunk);
        move |writer, row| {
            for (column, order) in keys.iter().zip(&self.orders) {
                writer.sort_key(column, row, *order);
            }
            writer.finish()
        }
    }
}

/// What an aggregate call takes from each row: its filter's verdict if it has one, and then its inputs. One with an
/// order is wanted as the `BYTES` of its sort key.
pub(super) fn call_inputs(call: &AggregateCall) -> Vec<(Expr, Option<SortOrder>)> {
    let Some(filter) = &call.filter else { return call.inputs() };
    // An input must not fail on a row that the filter leaves out.
    let guarded = |input: Expr| {
        if !input.can_fail() {
            return input;
        }
        let data_type = input.data_type.clone();
        let null = Expr::literal(Value::Null, data_type.clone());
        Expr::call(Function::Case, vec![filter.clone(), input, null], data_type)
    };
    let mut inputs = vec![(filter.clone(), None)];
    inputs.extend(call.inputs().into_iter().map(|(input, order)| (guarded(input), order)));
    inputs
}

/// One value as `BYTES` that sort in `order`.
pub(super) fn sort_key_bytes(writer: &mut RowWriter, column: &Column, row: usize, order: SortOrder) -> Value {
    writer.sort_key(column, row, order);
    Value::Bytes(writer.finish().bytes().to_vec())
}
