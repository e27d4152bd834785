//! Gives joins on inequalities the shapes in which a change costs only the rows that it changes.

use super::pairs::Pairs;
use crate::expr::{AggregateCall, AggregateFunction, Expr, Function, Strategy};
use crate::plan::optimize::in_place_of;
use crate::plan::scalar::{
    all_of, columns_in, has_lambda, needs_guard, null_of, renumbered, size, substituted, test, truth,
};
use crate::plan::{
    Aggregate, Frame, Inequality, Join, JoinKey, JoinKind, JoinTiming, Node, Over, OverCall, Plan, Relations,
};
use crate::value::{DataType, SortOrder};

/// The aggregates that pass over NULLs, and do not mind the order of their rows.
const RUNNING_AGGREGATES: [&str; 5] = ["AVG", "COUNT", "MAX", "MIN", "SUM"];

/// The largest expression that takes in the definitions of its columns, and the largest of those.
const MAX_ABSORBED_SIZE: usize = 32;

/// Moves an inequality that can overflow, such as `a.t < b.t + 5`, from above an inner join into it.
pub(in crate::plan::optimize) fn absorb(plan: Plan) -> Plan {
    in_place_of(plan.map_inputs(absorb), |mut plan| {
        let Node::Filter { input, predicate } = &mut *plan.node else { return plan };
        if absorb_into(input, predicate) { input.take() } else { plan }
    })
}

/// False if the plan is no such join, perhaps under projections, or the predicate is no such inequality.
fn absorb_into(plan: &mut Plan, predicate: &Expr) -> bool {
    match &mut *plan.node {
        Node::Project { input, expressions } => {
            let is_small = |expr: &Expr| size(expr) <= MAX_ABSORBED_SIZE && !has_lambda(expr);
            is_small(predicate)
                && columns_in([predicate]).iter().all(|&column| is_small(&expressions[column]))
                && absorb_into(input, &substituted(predicate.clone(), expressions))
        }
        Node::Join(join) => {
            let is_inequality = |term| Inequality::of(term, join.left.width()).is_some();
            let is_plain =
                join.kind == JoinKind::Inner && matches!(join.timing, JoinTiming::Always | JoinTiming::Lookup);
            if !is_plain || !predicate.conjuncts().into_iter().all(is_inequality) {
                return false;
            }
            let terms = join.condition.iter().chain([predicate]).flat_map(Expr::conjuncts);
            join.condition = all_of(terms.cloned().collect());
            true
        }
        _ => false,
    }
}

impl Pairs {
    /// A side that has one row for each key and is not read only filters, as in `v > (SELECT AVG(v) …)`.
    pub(super) fn as_filter(&self, relations: &dyn Relations) -> Option<Plan> {
        let reads_right = columns_in(self.reader.expressions()).last() >= Some(&self.join.left.width());
        if reads_right || !self.join.unique_sides(relations)[1] {
            return None;
        }
        let mut reader = self.reader.clone();
        *reader.inputs_mut()[0] = Plan::new(Node::Join(Join { kind: JoinKind::Semi, ..self.join.clone() }));
        Some(Plan::new(reader))
    }

    /// For each left row, aggregates of all the right rows on one side of it.
    pub(super) fn as_running_aggregate(&self, relations: &dyn Relations) -> Option<Plan> {
        let Node::Aggregate(Aggregate { group, calls, .. }) = &self.reader else { return None };
        let width = self.join.left.width();
        let bound = self.join.only_inequality()?;
        let grouped: Vec<usize> = group.iter().map(Expr::as_column).collect::<Option<_>>()?;
        let is_of_right = |argument: &Expr| {
            columns_in([argument]).iter().all(|&column| column >= width)
                && !needs_guard(argument)
                && !argument.is_volatile()
        };
        let can_run = |call: &AggregateCall| {
            let is_plain = !call.distinct && call.filter.is_none() && call.order.is_empty();
            is_plain && RUNNING_AGGREGATES.contains(&call.function.0.as_str()) && call.arguments.iter().all(is_of_right)
        };
        let is_by_left_row = !grouped.is_empty()
            && grouped.iter().all(|&column| column < width)
            && self.join.left.is_unique_on(&grouped, relations);
        if !is_by_left_row || !calls.iter().all(can_run) || bound.left.data_type != bound.right.data_type {
            return None;
        }

        let compared = renumbered(bound.right.clone(), |column| column + width);
        let nearest = if bound.is_less { "MIN" } else { "MAX" };
        let is_nearest = |call: &AggregateCall| call.function.0 == nearest && call.arguments == [compared.clone()];
        if !calls.iter().all(is_nearest) {
            return Some(running(&self.join, bound, group, calls));
        }
        let Inequality { left: left_time, right: right_time, is_less: forward, is_strict: strict } = bound;
        let timing = JoinTiming::AsOf { left_time, right_time, strict, forward };
        let joined = Plan::new(Node::Join(Join { condition: None, timing, ..self.join.clone() }));
        Some(joined.project(group.iter().cloned().chain(calls.iter().map(|_| compared.clone())).collect()))
    }
}

/// Puts the rows of both sides in one order, so that the right rows which a left row meets are those before it.
fn running(join: &Join, bound: Inequality, group: &[Expr], calls: &[AggregateCall]) -> Plan {
    let width = join.left.width();
    let arguments = calls.iter().flat_map(|call| &call.arguments);
    let arguments: Vec<Expr> =
        arguments.map(|argument| renumbered(argument.clone(), |column| column - width)).collect();
    let nulls = |expressions: &[Expr]| expressions.iter().map(|expr| null_of(&expr.data_type)).collect::<Vec<_>>();

    // The columns are the keys, the compared value, a marker that only right rows have, the group and the arguments.
    let numbered = |name: &str, count: usize| (1..=count).map(|number| format!("{name}{number}")).collect::<Vec<_>>();
    let names = [
        numbered("key", join.keys.len()),
        vec!["place".to_owned(), "is_right".to_owned()],
        numbered("group", group.len()),
        numbered("value", arguments.len()),
    ]
    .concat();
    let side = |rows: &Plan, key_of: fn(&JoinKey) -> &Expr, rest: Vec<Expr>| {
        let rows =
            rows.clone().collect().project(join.keys.iter().map(key_of).cloned().chain(rest).collect()).named(&names);
        let needed = (0..=join.keys.len()).filter(|&column| join.keys.get(column).is_none_or(|key| !key.nulls_match));
        let is_present = |column| test(Function::Not, vec![test(Function::IsNull, vec![rows.column(column)])]);
        let can_match = all_of(needed.map(is_present).collect()).unwrap_or(truth(true));
        rows.filter(can_match)
    };
    let of_left = [vec![bound.left, null_of(&DataType::Boolean)], group.to_vec(), nulls(&arguments)].concat();
    let of_right = [vec![bound.right, truth(true)], nulls(group), arguments].concat();
    let rows =
        Plan::union(vec![side(&join.left, |key| &key.left, of_left), side(&join.right, |key| &key.right, of_right)]);

    let value = join.keys.len();
    let marker = rows.column(value + 1);
    let group = value + 2..value + 2 + group.len();
    let mut arguments = (group.end..).map(|column| rows.column(column));
    let count = AggregateCall {
        function: AggregateFunction("COUNT".to_owned()),
        data_type: DataType::BigInt,
        arguments: Vec::new(),
        distinct: false,
        filter: None,
        order: Vec::new(),
        strategy: Strategy::Multiset,
    };
    let over_preceding = |call: &AggregateCall| {
        let argument = if call.arguments.is_empty() { None } else { arguments.next() };
        let call = AggregateCall { arguments: vec![argument.unwrap_or(marker.clone())], ..call.clone() };
        OverCall::Aggregate { call, frame: Frame::Rows { start: None, end: Some(0) } }
    };
    let calls: Vec<OverCall> = calls.iter().chain([&count]).map(over_preceding).collect();
    let order = vec![
        (rows.column(value), SortOrder { descending: bound.is_less, nulls_first: false }),
        (marker.clone(), SortOrder { descending: false, nulls_first: bound.is_strict }),
    ];
    let partition = (0..value).map(|key| rows.column(key)).collect();
    let results = rows.width()..rows.width() + calls.len() - 1;
    let totals = Plan::new(Node::Over(Over { input: rows, partition, order, calls }));

    let has_match = test(Function::Greater, vec![totals.column(results.end), Expr::literal(0, DataType::BigInt)]);
    totals
        .filter(test(Function::And, vec![test(Function::IsNull, vec![marker]), has_match]))
        .select(group.chain(results))
}
