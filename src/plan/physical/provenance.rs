//! Which saved state of a view's old plan is right for its new one.
//!
//! An operator's state is right if it would be the same had the new plan run from the start. So each operator's rows,
//! and each of its columns, get a number that stands for how they come from the sources' records. Equal numbers mean
//! equal contents. A table is known only by its name, because a lookup or a changelog takes it as it is at each step.

use std::collections::{BTreeMap, HashMap};

use super::{AggregateMachine, Join, JoinMachine, Operator, OperatorKind, PhysicalPlan, SpreadMachine, StateId};
use crate::expr::{AggregateCall, Expr, ExprKind, Function};
use crate::plan::{ChangeTime, Definition, Relation, RelationId, Reshape};
use crate::runtime::StreamTime;
use crate::value::{DataType, Decimal, Value};

type Number = usize;

/// The numbers of some rows.
#[derive(Clone, Default)]
struct Meaning {
    rows: Number,
    columns: Vec<Number>,
}

/// Those of one catalog: of each relation's operators, the last of which gives its rows.
#[derive(Default)]
pub(crate) struct Meanings(BTreeMap<RelationId, Vec<Meaning>>);

/// Gives the same number to the same description, in any catalog.
#[derive(Default)]
pub(crate) struct Provenance {
    numbers: HashMap<String, Number>,
    /// The columns that a source has gained, with their value in the records before.
    gained: HashMap<Number, Expr>,
}

/// A piece of state that goes on in a new plan.
#[derive(Clone, Debug)]
pub(crate) struct Carried {
    pub(crate) from: StateId,
    pub(crate) to: StateId,
    /// For rows that have gained columns.
    pub(crate) reshape: Option<Reshape>,
}

impl Provenance {
    /// Adds a relation after all that it reads. `timing` stands for how a source's event times are found.
    pub(crate) fn add(&mut self, known: &mut Meanings, relation: &Relation, plan: &PhysicalPlan, timing: &str) {
        let mut meanings: Vec<Meaning> = Vec::new();
        let is_view = matches!(relation.definition, Definition::View(_));
        if is_view {
            for operator in &plan.operators {
                let inputs: Vec<&Meaning> = operator.inputs.iter().map(|&input| &meanings[input]).collect();
                let meaning = self.of_operator(operator, &inputs, known);
                meanings.push(meaning);
            }
        }
        if !is_view || !relation.is_stream() {
            meanings.push(self.by_name(relation, timing));
        }
        known.0.insert(relation.id, meanings);
    }

    /// Notes what the columns that a stream has gained would have held all along.
    pub(crate) fn note_gained(&mut self, new: &Meanings, old: &Relation, source: &Relation) {
        let Some(meaning) = new.0[&source.id].last() else { return };
        for (number, column) in meaning.columns.iter().zip(Reshape::between(old, source).columns) {
            if column.as_literal().is_some() {
                self.gained.insert(*number, column);
            }
        }
    }

    /// The state that goes on from one plan to the other, and whether that is all that either has.
    pub(crate) fn carried(
        &self,
        (old_id, old_plan, old): (RelationId, &PhysicalPlan, &Meanings),
        (new_id, new_plan, new): (RelationId, &PhysicalPlan, &Meanings),
    ) -> (Vec<Carried>, bool) {
        let (old, new) = (saved(old_plan, &old.0[&old_id]), saved(new_plan, &new.0[&new_id]));
        let mut carried = Vec::new();
        let mut is_whole = true;
        for later in &new {
            match old.iter().find_map(|earlier| Some((earlier, self.fit(earlier, later)?))) {
                Some((earlier, reshape)) => {
                    let pairs = earlier.states.iter().zip(&later.states);
                    carried.extend(pairs.map(|(&from, &to)| Carried { from, to, reshape: reshape.clone() }));
                }
                None => is_whole = false,
            }
        }
        is_whole &= old.iter().all(|earlier| new.iter().any(|later| self.fit(earlier, later).is_some()));
        (carried, is_whole)
    }

    /// `None` if the state does not fit, and else any change that its rows need.
    fn fit(&self, old: &Saved<'_>, new: &Saved<'_>) -> Option<Option<Reshape>> {
        let is_history = |saved: &Saved<'_>| saved.operator.kind == OperatorKind::History;
        if old.rows != new.rows || is_history(old) != is_history(new) {
            return None;
        }
        if old.held == new.held {
            return Some(None);
        }
        if !is_history(old) || !old.held.iter().all(|column| new.held.contains(column)) {
            return None;
        }
        let column = |(number, data_type): (&Number, DataType)| match old.held.iter().position(|own| own == number) {
            Some(at) => Expr::column(at, old.operator.columns[at].data_type.clone()).cast(&data_type).ok(),
            None => self.gained.get(number).cloned(),
        };
        let columns = new.held.iter().zip(new.operator.types()).map(column).collect::<Option<_>>()?;
        Some(Some(Reshape { from: old.operator.types(), columns }))
    }

    fn number(&mut self, description: String) -> Number {
        let next = self.numbers.len();
        *self.numbers.entry(description).or_insert(next)
    }

    fn by_name(&mut self, relation: &Relation, timing: &str) -> Meaning {
        let rows = match relation.is_stream() {
            true => self.number(format!("stream {}", relation.origin)),
            false => self.number(format!("table {}", relation.name.to_lowercase())),
        };
        let mut columns = Vec::new();
        for (at, field) in relation.columns.iter().enumerate() {
            let timing = if at == relation.visible { timing } else { "" };
            let name = field.name.to_lowercase();
            let data_type = widest(&field.data_type);
            columns.push(self.number(format!("{rows} {name:?} {data_type} {timing}")));
        }
        Meaning { rows, columns }
    }

    fn of_operator(&mut self, operator: &Operator, inputs: &[&Meaning], known: &Meanings) -> Meaning {
        let passed: Vec<Number> = inputs.iter().flat_map(|input| input.columns.iter().copied()).collect();
        let input_rows: Vec<Number> = inputs.iter().map(|input| input.rows).collect();
        let kind = match &operator.kind {
            OperatorKind::Read { relation, columns } => {
                let read = known.0[relation].last().cloned().unwrap_or_default();
                return Meaning { rows: read.rows, columns: columns.iter().map(|&at| read.columns[at]).collect() };
            }
            OperatorKind::Collect | OperatorKind::History => return inputs[0].clone(),
            OperatorKind::Project { expressions } => {
                let column = |expr: &Expr| {
                    let expr = plain(expr, &passed);
                    expr.as_column().unwrap_or_else(|| self.number(format!("{expr:?}")))
                };
                return Meaning { rows: inputs[0].rows, columns: expressions.iter().map(column).collect() };
            }
            OperatorKind::Union => {
                let of_all = |at: usize| inputs.iter().map(|input| input.columns[at]).collect::<Vec<_>>();
                let columns = (0..operator.columns.len()).map(|at| self.number(format!("union {:?}", of_all(at))));
                return Meaning { columns: columns.collect(), rows: self.number(format!("union of {input_rows:?}")) };
            }
            kind => plain_kind(kind.clone(), inputs, &passed),
        };

        let (passed, compared) = match &kind {
            OperatorKind::Aggregate(_) => (&[][..], &[][..]),
            OperatorKind::Join(join) if !matches!(join.machine, JoinMachine::AsOf { .. }) => {
                (if join.kind.shows_right() { &passed[..] } else { &inputs[0].columns[..] }, &[][..])
            }
            OperatorKind::Filter { .. }
            | OperatorKind::Clock(_)
            | OperatorKind::Explode { .. }
            | OperatorKind::AssignWindows { .. }
            | OperatorKind::Changelog { .. } => (&passed[..], &[][..]),
            // The rest compare whole rows.
            _ => (&[][..], &passed[..]),
        };
        let rows = self.number(format!("{kind:?} {input_rows:?} {compared:?}"));
        let mut columns = passed.to_vec();
        // Both sides of a join may be of one stream.
        if matches!(kind, OperatorKind::Join(_)) {
            for column in columns.iter_mut().skip(inputs[0].columns.len()) {
                *column = self.number(format!("{rows} right {column}"));
            }
        }
        for added in 0..operator.columns.len() - passed.len() {
            columns.push(self.number(format!("{rows} adds {added}")));
        }
        Meaning { rows, columns }
    }
}

/// An operator that saves state.
struct Saved<'a> {
    operator: &'a Operator,
    states: Vec<StateId>,
    rows: Number,
    /// The columns of the rows that it keeps.
    held: Vec<Number>,
}

fn saved<'a>(plan: &'a PhysicalPlan, meanings: &[Meaning]) -> Vec<Saved<'a>> {
    let mut all = Vec::new();
    for (operator, meaning) in plan.operators.iter().zip(meanings).filter(|(operator, _)| operator.saved.is_some()) {
        let held = match operator.kind {
            OperatorKind::Aggregate(_) => Vec::new(),
            _ => operator.inputs.iter().flat_map(|&input| meanings[input].columns.iter().copied()).collect(),
        };
        let states = plan.saved_by(operator).into_iter().map(|saved| saved.id).collect();
        all.push(Saved { operator, states, rows: meaning.rows, held });
    }
    all
}

/// The operator without what does not decide its rows, and with numbers in place of positions.
fn plain_kind(mut kind: OperatorKind, inputs: &[&Meaning], passed: &[Number]) -> OperatorKind {
    let make_plain = |expr: &mut Expr| *expr = plain(expr, passed);
    let plain_call = |call: &mut AggregateCall| {
        call.expressions_mut().for_each(make_plain);
        call.data_type = widest(&call.data_type);
    };
    match &mut kind {
        OperatorKind::Filter { predicate } => make_plain(predicate),
        OperatorKind::Clock(test) => make_plain(&mut test.value),
        OperatorKind::Explode { calls, index } => {
            calls.iter_mut().for_each(|call| make_plain(&mut call.array));
            *index = index.map(|at| passed[at]);
        }
        OperatorKind::AssignWindows { time, window } => {
            make_plain(time);
            window.stream_time = StreamTime::default();
        }
        OperatorKind::Changelog { key, time } => {
            key.iter_mut().for_each(|at| *at = passed[*at]);
            match time {
                ChangeTime::Step(sources) => sources.clear(),
                ChangeTime::Row(time) => make_plain(time),
            }
        }
        OperatorKind::Join(join) => make_join_plain(join, inputs, passed),
        OperatorKind::TopN(top) => {
            top.group.iter_mut().chain(top.order.iter_mut().map(|(key, _)| key)).for_each(make_plain);
        }
        OperatorKind::Aggregate(aggregate) => {
            aggregate.group.iter_mut().for_each(make_plain);
            aggregate.calls.iter_mut().for_each(plain_call);
            for stage in &mut aggregate.spread {
                stage.saved = None;
                if let SpreadMachine::DistinctValues(call) = &mut stage.machine {
                    call.arguments.clear();
                    call.order.clear();
                    call.data_type = widest(&call.data_type);
                }
            }
            if let AggregateMachine::FixedWindows(windowing) | AggregateMachine::Sessions { windowing, .. } =
                &mut aggregate.machine
            {
                make_plain(&mut windowing.time);
                windowing.window.stream_time = StreamTime::default();
            }
        }
        _ => {}
    }
    kind
}

fn make_join_plain(join: &mut Join, inputs: &[&Meaning], passed: &[Number]) {
    let make_plain = |left: &mut Expr, right: &mut Expr| {
        *left = plain(left, &inputs[0].columns);
        *right = plain(right, &inputs[1].columns);
    };
    for key in &mut join.keys {
        make_plain(&mut key.left, &mut key.right);
    }
    match &mut join.machine {
        JoinMachine::Interval(interval) => {
            make_plain(&mut interval.left_time, &mut interval.right_time);
            interval.stream_time = StreamTime::default();
        }
        JoinMachine::AsOf { left_time, right_time, .. } => make_plain(left_time, right_time),
        JoinMachine::Conditional | JoinMachine::Extreme => join.machine = JoinMachine::Hash,
        _ => {}
    }
    // They only repeat the condition.
    join.bounds.clear();
    join.indexed = None;
    join.broadcast = None;
    let side = |(at, number): (usize, &Number)| 2 * number + usize::from(at >= inputs[0].columns.len());
    let by_side: Vec<Number> = passed.iter().enumerate().map(side).collect();
    for condition in join.pair_condition.iter_mut().chain(&mut join.filter) {
        *condition = plain(condition, &by_side);
    }
}

/// An expression over the numbers of its columns, which is the same if one of them is widened in a way that keeps its bytes.
fn plain(expr: &Expr, columns: &[Number]) -> Expr {
    let mut expr = expr.clone();
    expr.set_random_arguments(&[]);
    expr.rewrite(&mut |part| {
        let own_type = std::mem::replace(&mut part.data_type, DataType::Null);
        part.data_type = widest(&own_type);
        match &mut part.kind {
            ExprKind::Column(at) => *at = columns[*at],
            ExprKind::Literal(Value::Null) => part.data_type = DataType::Null,
            ExprKind::Call { function: Function::Cast(_), arguments }
                if own_type == DataType::BigInt && arguments[0].data_type == own_type =>
            {
                *part = arguments.remove(0);
            }
            _ => {}
        }
    });
    expr
}

/// One type for all that are packed alike.
fn widest(data_type: &DataType) -> DataType {
    match *data_type {
        DataType::Int => DataType::BigInt,
        DataType::Decimal { scale, .. } => DataType::Decimal { precision: Decimal::MAX_PRECISION, scale },
        _ => data_type.clone(),
    }
}
