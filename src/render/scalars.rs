//! Expressions at work in a view, where a failure becomes a problem.

use std::rc::Rc;
use std::sync::Arc;

use super::Chunk;
use crate::expr::{Evaluator, Expr, Functions};
use crate::operators::Rounds;
use crate::runtime::{Diff, Problem, ProblemKind, Step};
use crate::value::{Batch, Column, Field, Value, Values};
use crate::wording::abridged;

/// Reports the problems of one view with rows of some columns.
#[derive(Clone)]
pub(super) struct Reporter {
    pub(super) location: Rc<str>,
    pub(super) rounds: Rounds,
    pub(super) columns: Arc<[Field]>,
}

impl Reporter {
    pub(super) fn problem(&self, kind: ProblemKind, message: String, values: &[Value]) -> Problem {
        let shown = self.columns.iter().zip(values).filter(|(field, _)| !field.name.starts_with('$'));
        let fields: serde_json::Map<_, _> = shown.map(|(field, value)| (field.name.clone(), json(value))).collect();
        Problem::new(kind, &*self.location, message, serde_json::Value::Object(fields).to_string())
    }

    pub(super) fn failure(&self, message: String, values: &[Value], step: Step, diff: Diff) {
        self.rounds.report(self.problem(ProblemKind::Expression, message, values), step, diff);
    }

    pub(super) fn late(&self, what_closed: &str, time: i64, grace_needed: i64, values: &[Value], step: Step) {
        let message = format!("the event of {} came after {what_closed}", Value::Timestamp(time));
        let problem = Problem { grace_needed: Some(grace_needed), ..self.problem(ProblemKind::Late, message, values) };
        self.rounds.report(problem, step, 1);
    }
}

fn json(value: &Value) -> serde_json::Value {
    match value {
        Value::Null => serde_json::Value::Null,
        Value::Boolean(truth) => (*truth).into(),
        Value::Int(n) => (*n).into(),
        Value::Double(x) if x.is_finite() => (x + 0.0).into(),
        Value::Array(items) => items.iter().map(json).collect(),
        other => other.to_string().into(),
    }
}

/// Some expressions over the same rows.
pub(super) struct Scalars {
    expressions: Vec<Scalar>,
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
        let compile = |expr: &Expr| match expr.as_column() {
            Some(column) => Scalar::Column(column),
            None => Scalar::Computed(expr.clone(), Evaluator::new(expr, functions)),
        };
        Self { expressions: expressions.into_iter().map(compile).collect(), reporter }
    }

    pub(super) fn eval(&self, chunk: &Chunk) -> Vec<Column> {
        self.expressions.iter().map(|scalar| self.eval_one(scalar, chunk)).collect()
    }

    /// The chunk with the expressions' values as its columns.
    pub(super) fn project(&self, chunk: &Chunk) -> Chunk {
        chunk.with(Batch::new(self.eval(chunk), chunk.len()))
    }

    /// The rows for which the only expression is true.
    pub(super) fn filter(&self, chunk: &Chunk) -> Chunk {
        where_true(chunk, &self.eval_one(&self.expressions[0], chunk))
    }

    fn eval_one(&self, scalar: &Scalar, chunk: &Chunk) -> Column {
        let (expr, evaluator) = match scalar {
            Scalar::Column(column) => return chunk.batch.column(*column).clone(),
            Scalar::Computed(expr, evaluator) => (expr, evaluator),
        };
        let mut failures = Vec::new();
        let column = evaluator.eval(&chunk.batch, &mut failures);
        let text =
            if failures.is_empty() { String::new() } else { abridged(&expr.display(&self.reporter.columns), 120) };
        for failure in failures {
            let (row, message) = (failure.row, format!("{}, in {text}", failure.message));
            self.reporter.failure(message, &chunk.batch.row_values(row), chunk.steps[row], chunk.diffs[row]);
        }
        column
    }
}

pub(super) fn where_true(chunk: &Chunk, condition: &Column) -> Chunk {
    match (condition.values(), condition.nulls()) {
        (Values::Boolean(truths), []) => chunk.filter(|row| truths[row]),
        (Values::Boolean(truths), nulls) => chunk.filter(|row| truths[row] & !nulls[row]),
        _ => chunk.take(&[]),
    }
}
