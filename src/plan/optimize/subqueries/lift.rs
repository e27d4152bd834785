//! Lifts a subquery's references to the outer row above all its other operators.

use std::collections::HashSet;

use super::domain::Domain;
use super::{OWN, with_own_columns};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{AggregateCall, Expr, ExprKind, Functions};
use crate::plan::optimize::Context;
use crate::plan::optimize::predicates::{filtered, terms_of};
use crate::plan::scalar::{
    all_of, as_equality, coalesce, columns_in, contains, equal, has_lambda, has_outer, needs_guard, renumbered, size,
    substituted, without_widening,
};
use crate::plan::{Aggregate, JoinKind, JoinTiming, Node, Over, Plan, TopN};
use crate::value::{RowWriter, Value};

/// The largest expression that is carried upwards. Each projection above it may copy it several times.
const MAX_CARRIED_SIZE: usize = 200;

/// A subquery as a filter and a projection, which may read the outer row, of a plan that does not.
pub(super) struct Lifted {
    pub(super) plan: Plan,
    pub(super) terms: Vec<Expr>,
    pub(super) outputs: Vec<Expr>,
}

/// A subquery whose rows for one outer row are those with certain values in their first columns.
pub(super) struct Keyed {
    plan: Plan,
    /// For each of those columns, its value in the outer row, and whether NULL matches NULL.
    keys: Vec<(Expr, bool)>,
    /// Terms that read only the outer row.
    conditions: Vec<Expr>,
}

pub(super) struct Lifter<'a> {
    pub(super) domain: Domain,
    /// A stream's domain grows with its events, so it is used only where nothing else will do.
    is_for_stream: bool,
    /// The recursions whose rows have gained the domain's columns.
    recursions: HashSet<u32>,
    context: Context<'a>,
}

pub(super) fn reads_own(expr: &Expr) -> bool {
    contains(expr, &|part| matches!(part.kind, ExprKind::Outer { depth: OWN, .. }))
}

/// The two sides of an equality between the subquery's row and the outer row, and whether NULL matches NULL.
fn as_correlation(term: &Expr) -> Option<(&Expr, &Expr, bool)> {
    let (a, b, nulls_match) = as_equality(term)?;
    if term.is_volatile() {
        return None;
    }
    let is_split =
        |(inner, outer): &(&Expr, &Expr)| !reads_own(inner) && reads_own(outer) && columns_in([*outer]).is_empty();
    [(a, b), (b, a)].into_iter().find(is_split).map(|(inner, outer)| (inner, outer, nulls_match))
}

/// References to the plan's columns, from `first` on.
pub(super) fn columns_of(plan: &Plan, first: usize) -> Vec<Expr> {
    (first..plan.width()).map(|column| plan.column(column)).collect()
}

impl Lifted {
    fn plain(plan: Plan) -> Self {
        Self { outputs: columns_of(&plan, 0), terms: Vec::new(), plan }
    }

    /// The columns that have one value for each outer row.
    pub(super) fn equated_columns(&self) -> Vec<usize> {
        self.terms.iter().filter_map(|term| without_widening(as_correlation(term)?.0).as_column()).collect()
    }

    /// Joins the subquery to rows that hold the outer columns at these positions. Also returns its outputs there.
    pub(super) fn join_to(self, left: Plan, kind: JoinKind, position: impl Fn(usize) -> usize) -> (Plan, Vec<Expr>) {
        let width = left.width();
        let local = |expr| with_own_columns(renumbered(expr, |column| column + width), &position);
        let timing = if left.is_stream() { JoinTiming::Lookup } else { JoinTiming::Always };
        let condition = all_of(self.terms.into_iter().map(local).collect());
        let joined = left.join(self.plan.collect(), kind, condition, timing);
        (joined, self.outputs.into_iter().map(local).collect())
    }

    /// Applies at once the terms that it can, and carries the others upwards.
    pub(super) fn filter(mut self, terms: Vec<Expr>) -> Self {
        let mut own = Vec::new();
        for term in terms.into_iter().map(|term| substituted(term, &self.outputs)) {
            let is_guarded = !self.terms.is_empty() && needs_guard(&term);
            if reads_own(&term) || is_guarded { self.terms.push(term) } else { own.push(term) }
        }
        Self { plan: filtered(self.plan, own), ..self }
    }
}

impl Keyed {
    pub(super) fn key_count(&self) -> usize {
        self.keys.len()
    }

    /// Applies an operator that keeps the rows of different keys apart, and keeps the keys in front.
    pub(super) fn lifted_with(self, operator: impl FnOnce(Plan) -> Plan) -> Lifted {
        let plan = operator(self.plan);
        let outputs = columns_of(&plan, self.keys.len());
        let mut terms = self.conditions;
        for (key, (outer, nulls_match)) in self.keys.into_iter().enumerate() {
            terms.push(equal(plan.column(key), outer, nulls_match));
        }
        Lifted { plan, terms, outputs }
    }
}

impl<'a> Lifter<'a> {
    /// For a subquery that reads these columns of `left`.
    pub(super) fn new(left: &Plan, columns: Vec<usize>, context: Context<'a>) -> Self {
        Self { domain: Domain::of(left, columns), is_for_stream: left.is_stream(), recursions: HashSet::new(), context }
    }

    pub(super) fn is_correlated(&self, plan: &Plan) -> bool {
        plan.descendants().any(|plan| match &*plan.node {
            Node::RecursiveRows { id } => self.recursions.contains(id),
            node => node.expressions().into_iter().any(reads_own),
        })
    }

    pub(super) fn lift(&mut self, plan: Plan) -> Result<Lifted> {
        if !self.is_correlated(&plan) {
            return Ok(Lifted::plain(plan));
        }
        Ok(match *plan.node {
            Node::Filter { mut input, predicate } => {
                // A temporal filter cannot become part of a join.
                let stays = |term: &Expr| term.reads_clock() && !has_outer(term) && !self.is_correlated(&input);
                let (timed, terms): (Vec<Expr>, Vec<Expr>) = terms_of(predicate).into_iter().partition(stays);
                input = filtered(input, timed);
                // Inputs that are related only through the outer row would otherwise make a cross product.
                let needs_domain = !self.is_for_stream && self.is_product(&input);
                let input = self.lift_for_inlining(input, needs_domain)?;
                input.filter(terms)
            }
            Node::Project { input, expressions } => {
                let input = self.lift_for_inlining(input, false)?;
                let outputs = expressions.into_iter().map(|expr| substituted(expr, &input.outputs)).collect();
                Lifted { outputs, ..input }
            }
            Node::Collect { input } => {
                let input = self.lift(input)?;
                Lifted { plan: input.plan.collect(), ..input }
            }
            Node::Join(join) => self.lift_join(join)?,
            Node::Aggregate(Aggregate { windowing: Some(_), .. }) | Node::AssignWindows { .. } | Node::Changelog(_) => {
                return Err(unsupported("a WINDOW clause"));
            }
            Node::Aggregate(aggregate) if aggregate.group.is_empty() => {
                let positions = self.domain.positions();
                let plan = self.aggregate_for(self.domain.plan.clone(), aggregate, positions)?;
                self.by_domain(plan)
            }
            Node::RecursiveRows { id } => {
                self.by_domain(Plan::recursive_rows(id, [&self.domain.plan.columns[..], &plan.columns].concat()))
            }
            node @ (Node::Union { .. } | Node::SetOperation { .. } | Node::Recursive { .. }) => {
                self.lift_inputs(node)?
            }
            node => self.lift_by_group(node)?,
        })
    }

    /// Lifts a plan whose outputs are then copied into other expressions.
    pub(super) fn lift_for_inlining(&mut self, plan: Plan, needs_domain: bool) -> Result<Lifted> {
        let lifted = self.lift(plan)?;
        let is_awkward = |expr: &Expr| size(expr) > MAX_CARRIED_SIZE || has_lambda(expr) || expr.is_volatile();
        if needs_domain || lifted.outputs.iter().any(is_awkward) {
            return Ok(self.by_domain(self.with_domain(lifted)));
        }
        Ok(lifted)
    }

    /// Whether the plan joins two inputs of more than one row with no key.
    fn is_product(&self, plan: &Plan) -> bool {
        let is_large = |side: &Plan| !side.is_unique_on(&[], self.context.relations);
        match &*plan.node {
            Node::Project { input, .. } | Node::Filter { input, .. } => self.is_product(input),
            Node::Join(join) if join.kind == JoinKind::Inner && join.timing == JoinTiming::Always => {
                (join.keys.is_empty() && is_large(&join.left) && is_large(&join.right))
                    || self.is_product(&join.left)
                    || self.is_product(&join.right)
            }
            _ => false,
        }
    }

    /// The domain's columns, then the subquery's for each row of the domain.
    pub(super) fn with_domain(&self, lifted: Lifted) -> Plan {
        if let Some(domain_columns) = self.domain_within(&lifted)
            && !lifted.outputs.iter().any(reads_own)
        {
            return lifted.plan.project([domain_columns, lifted.outputs].concat()).collect();
        }
        let Lifted { plan, mut terms, mut outputs } = lifted;
        for expr in terms.iter_mut().chain(&mut outputs) {
            self.domain.localize(expr, self.domain.width());
        }
        let pairs = self.domain.plan.clone().join(plan.collect(), JoinKind::Inner, None, JoinTiming::Always);
        filtered(pairs, terms).project([columns_of(&self.domain.plan, 0), outputs].concat())
    }

    /// The subquery's own expressions for the domain's columns, if it has been joined to the domain already and its
    /// terms say nothing more.
    fn domain_within(&self, lifted: &Lifted) -> Option<Vec<Expr>> {
        if lifted.terms.len() != self.domain.width() {
            return None;
        }
        let mut columns = Vec::new();
        for (term, reference) in lifted.terms.iter().zip(self.domain.references()) {
            let (inner, outer, nulls_match) = as_correlation(term)?;
            if !nulls_match || *outer != reference {
                return None;
            }
            columns.push(inner.clone());
        }
        let holds_domain = |plan: &Plan| *plan == self.domain.plan || matches!(*plan.node, Node::RecursiveRows { .. });
        if lifted.plan.descendants().any(holds_domain) { Some(columns) } else { None }
    }

    fn keyed_by_domain(&self, plan: Plan) -> Keyed {
        Keyed { plan, keys: self.domain.references().map(|outer| (outer, true)).collect(), conditions: Vec::new() }
    }

    /// A plan whose first columns are the domain's.
    pub(super) fn by_domain(&self, plan: Plan) -> Lifted {
        self.keyed_by_domain(plan).lifted_with(|plan| plan)
    }

    /// Prepares for an operator with these expressions. Where the correlation is by equalities, their inner sides are
    /// the keys, and the subquery is computed without the outer rows.
    pub(super) fn keyed(&self, lifted: Lifted, expressions: &[&Expr]) -> Keyed {
        // The terms are equalities with the outer row, conditions on the outer row alone, and the subquery's own.
        let mut inner = Vec::new();
        let mut keys = Vec::new();
        let mut conditions = Vec::new();
        let mut own = Vec::new();
        for term in &lifted.terms {
            match as_correlation(term) {
                Some((column, outer, nulls_match)) => {
                    inner.push(column.clone());
                    keys.push((outer.clone(), nulls_match));
                }
                None if columns_in([term]).is_empty() => conditions.push(term.clone()),
                None => own.push(term.clone()),
            }
        }
        // Without the domain, what needs a guard would also be computed for keys that no outer row has.
        let computed = || own.iter().chain(&lifted.outputs).chain(expressions.iter().copied());
        let is_guarded = !self.is_for_stream && !lifted.terms.is_empty() && computed().any(needs_guard);
        if is_guarded || computed().any(reads_own) {
            return self.keyed_by_domain(self.with_domain(lifted));
        }
        Keyed { plan: filtered(lifted.plan, own).project([inner, lifted.outputs].concat()), keys, conditions }
    }

    /// Lifts an operator that has one input and can work on each key's rows apart.
    fn lift_by_group(&mut self, mut node: Node) -> Result<Lifted> {
        let input = self.lift(node.inputs_mut()[0].take())?;
        let keyed = self.keyed(input, &node.expressions());
        let keys = keyed.key_count();
        for expr in node.expressions_mut() {
            self.domain.localize(expr, keys);
        }
        Ok(keyed.lifted_with(|input| {
            match &mut node {
                Node::Aggregate(Aggregate { group, .. })
                | Node::TopN(TopN { group, .. })
                | Node::Over(Over { partition: group, .. }) => {
                    group.splice(0..0, (0..keys).map(|key| input.column(key)));
                }
                Node::Explode { index: Some(index), .. } => *index += keys,
                _ => {}
            }
            *node.inputs_mut()[0] = input;
            Plan::new(node)
        }))
    }

    /// Lifts an operator that works on whole rows of several inputs.
    fn lift_inputs(&mut self, mut node: Node) -> Result<Lifted> {
        if let Node::Recursive { id, .. } = node {
            self.recursions.insert(id);
        }
        for input in node.inputs_mut() {
            let lifted = self.lift(input.take())?;
            *input = self.with_domain(lifted);
        }
        Ok(self.by_domain(Plan::new(node)))
    }

    /// The left columns, then the results of an aggregate with no groups. A left row that matches nothing gets the
    /// results of empty input, which for `COUNT` is not NULL.
    pub(super) fn aggregate_for(
        &mut self,
        left: Plan,
        aggregate: Aggregate,
        position: impl Fn(usize) -> usize,
    ) -> Result<Plan> {
        let defaults: Vec<Expr> =
            aggregate.calls.iter().map(|call| result_of_nothing(call, self.context.functions)).collect();
        let grouped = self.lift_by_group(Node::Aggregate(aggregate))?;
        let kind = if grouped.terms.is_empty() { JoinKind::Inner } else { JoinKind::Left };
        let mut columns = columns_of(&left, 0);
        let (joined, results) = grouped.join_to(left, kind, position);
        for (result, default) in results.into_iter().zip(defaults) {
            let needs_default = kind == JoinKind::Left && default.as_literal().is_some_and(|value| !value.is_null());
            columns.push(if needs_default { coalesce(result, default) } else { result });
        }
        Ok(joined.project(columns))
    }
}

/// What an aggregate gives for no rows.
fn result_of_nothing(call: &AggregateCall, functions: &Functions) -> Expr {
    let mut states = call.accumulators(functions);
    states.push();
    let mut writer = RowWriter::default();
    let value = match states.result(0, &mut writer) {
        Ok(()) => writer.finish().reader().value(&call.data_type),
        Err(_) => Value::Null,
    };
    Expr::literal(value, call.data_type.clone())
}

pub(super) fn unsupported(what: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{what} cannot depend on a column of an enclosing query"))
        .with_hint("make it a view of its own, and put the condition on that view")
}
