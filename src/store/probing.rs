//! Joins by key in a pull query: the smaller side is run first, and only its keys are read of the larger.

use std::collections::BTreeSet;

use super::execution::{Needed, Run};
use super::key_terms::column_of;
use crate::Result;
use crate::expr::{Expr, ExprKind, Function};
use crate::plan::{Aggregate, Join, JoinKey, JoinKind, JoinTiming, Node, Plan};
use crate::value::{DataType, Value};

/// How many times fewer its rows must be, for looking each up to beat reading the other side whole.
const LEAST_RATIO: usize = 4;

/// Their values are held in memory.
const MOST_PROBES: usize = 1 << 17;

/// An expression over some rows, and the values that it has in all those that matter.
struct Probe {
    operand: Expr,
    values: Vec<Expr>,
}

impl Run<'_> {
    /// Narrows the scans below each join to the rows that can have a match.
    pub(super) fn narrow_joins(&mut self, plan: &Plan) -> Result<()> {
        let join = match &*plan.node {
            Node::Join(join) if join.timing == JoinTiming::Always => join,
            // Its step cannot be run by itself.
            Node::Recursive { .. } => return Ok(()),
            _ => return plan.inputs().into_iter().try_for_each(|input| self.narrow_joins(input)),
        };
        let starts_left =
            self.estimates(&join.left)?.into_iter().min() <= self.estimates(&join.right)?.into_iter().min();
        let (first, second) = if starts_left { (&join.left, &join.right) } else { (&join.right, &join.left) };
        self.narrow_joins(first)?;

        let needs_unmatched = match join.kind {
            _ if starts_left => join.kind.preserves_right(),
            JoinKind::Inner | JoinKind::Right | JoinKind::Semi => false,
            JoinKind::Left | JoinKind::Full | JoinKind::Anti | JoinKind::Mark => true,
        };
        let most = (self.estimates(second)?.into_iter().sum::<usize>() / LEAST_RATIO).min(MOST_PROBES);
        let is_repeatable = !first.descendants().flat_map(|plan| plan.node.expressions()).any(Expr::is_random);
        if !needs_unmatched && is_repeatable && self.estimates(first)?.into_iter().sum::<usize>() <= most {
            let probes = self.probes(join, starts_left, most)?;
            self.push(second, probes);
        }
        self.narrow_joins(second)
    }

    /// The values of the keys on one side, as demands on the other, unless there are more than `most`.
    fn probes(&self, join: &Join, is_from_left: bool, most: usize) -> Result<Vec<Probe>> {
        let pair = |key: &JoinKey| {
            if is_from_left { (key.left.clone(), key.right.clone()) } else { (key.right.clone(), key.left.clone()) }
        };
        let pairs = join.keys.iter().filter(|key| !key.nulls_match).map(pair);
        let (known, operands): (Vec<Expr>, Vec<Expr>) =
            pairs.filter(|(known, operand)| !known.is_random() && column_of(operand).is_some()).unzip();
        if known.is_empty() {
            return Ok(Vec::new());
        }
        let keys = if is_from_left { &join.left } else { &join.right }.clone().project(known);
        let rows = self.rows_of(&keys, Needed::first(most + 1))?;
        if rows.len() > most {
            return Ok(Vec::new());
        }

        let types = keys.types();
        let rows: Vec<Vec<Value>> = rows.iter().map(|(row, _)| row.values(&types)).collect();
        let probe = |(index, operand): (usize, Expr)| {
            let values: BTreeSet<&Value> = rows.iter().map(|row| &row[index]).collect();
            Probe {
                operand,
                values: values.into_iter().map(|value| Expr::literal(value.clone(), types[index].clone())).collect(),
            }
        };
        Ok(operands.into_iter().enumerate().map(probe).collect())
    }

    /// Hands probes down to the scans whose columns they are about.
    fn push(&mut self, plan: &Plan, probes: Vec<Probe>) {
        let defined_by = |definition: &dyn Fn(usize) -> Option<Expr>, probes: Vec<Probe>| -> Vec<Probe> {
            probes.into_iter().filter_map(|probe| probe.below(definition)).collect()
        };
        match &*plan.node {
            _ if probes.is_empty() => {}
            Node::Get { relation, .. } => {
                let condition = |Probe { operand, values }| {
                    Expr::call(Function::In, [vec![operand], values].concat(), DataType::Boolean)
                };
                self.scans.to_mut()[*relation as usize].narrow(&mut probes.into_iter().map(condition).collect());
            }
            Node::Filter { input, .. } | Node::Distinct { input } => self.push(input, probes),
            Node::Project { input, expressions }
            | Node::Aggregate(Aggregate { input, group: expressions, windowing: None, .. }) => {
                self.push(input, defined_by(&|column| expressions.get(column).cloned(), probes));
            }
            Node::Join(join) if join.timing == JoinTiming::Always && !join.kind.preserves_right() => {
                let width = join.left.width();
                let (left, right) = probes.into_iter().partition(|probe| column_of(&probe.operand) < Some(width));
                self.push(&join.left, left);
                if join.kind == JoinKind::Inner {
                    self.push(&join.right, defined_by(&|column| Some(join.right.column(column - width)), right));
                }
            }
            _ => {}
        }
    }
}

impl Probe {
    /// The same demand of an operator's input, if its column's `definition` there is no more than another column.
    fn below(mut self, definition: &dyn Fn(usize) -> Option<Expr>) -> Option<Self> {
        let definition = definition(column_of(&self.operand)?)?;
        self.operand.rewrite(&mut |part| {
            if matches!(part.kind, ExprKind::Column(_)) {
                part.clone_from(&definition);
            }
        });
        column_of(&self.operand).map(|_| self)
    }
}
