//! Guesses at sizes. Views are planned before they see their data, so keys and filters must guide them.

use crate::expr::{Expr, ExprKind, Function};
use crate::plan::scalar::{Columns, without_widening};
use crate::plan::{JoinKind, Node, Plan, Relations};

/// How many rows of a table are taken to refer to each row of another, or to share a value that is no key.
pub(super) const FAN_OUT: f64 = 10.0;

/// The share of rows that is taken to pass an equality, an inequality, and any other test.
const EQUAL_SHARE: f64 = 0.1;
const NOT_EQUAL_SHARE: f64 = 0.9;
const UNKNOWN_SHARE: f64 = 0.5;

/// Some joined inputs' rows.
#[derive(Clone)]
pub(super) struct Estimate {
    pub(super) rows: f64,
    /// Each set of columns that identifies a row, with how many values it had before any filter.
    pub(super) keys: Vec<(Columns, f64)>,
}

impl Estimate {
    /// The share of another side's rows that find a match here, if none of them finds two.
    pub(super) fn share_matched(&self, equated: &Columns) -> Option<f64> {
        let (_, values) = self.keys.iter().find(|(key, _)| key.is_subset(equated))?;
        Some((self.rows / values).min(1.0))
    }

    /// The result of a join that equates these columns of each side, and whether it can be larger than both.
    pub(super) fn join(&self, other: &Self, [own, others]: &[Columns; 2]) -> (Self, bool) {
        match (other.share_matched(others), self.share_matched(own)) {
            (Some(share), Some(other_share)) => {
                let rows = (self.rows * share).min(other.rows * other_share);
                (Self { rows, keys: [self.keys.as_slice(), &other.keys].concat() }, false)
            }
            (Some(share), None) => (Self { rows: self.rows * share, keys: self.keys.clone() }, false),
            (None, Some(share)) => (Self { rows: other.rows * share, keys: other.keys.clone() }, false),
            (None, None) => (Self { rows: self.rows * other.rows / FAN_OUT, keys: Vec::new() }, true),
        }
    }
}

/// The key of an input. A source that declares none is taken to lead with its identifier, as most do.
pub(super) fn likely_key(plan: &Plan, relations: &dyn Relations) -> Option<Vec<usize>> {
    plan.key(relations).or_else(|| leading_column(plan).map(|column| vec![column]))
}

fn leading_column(plan: &Plan) -> Option<usize> {
    match &*plan.node {
        Node::Get { columns, .. } => columns.iter().position(|&column| column == 0),
        Node::Filter { input, .. } | Node::Collect { input } => leading_column(input),
        Node::Project { input, expressions } => {
            let leading = leading_column(input)?;
            expressions.iter().position(|expr| without_widening(expr).as_column() == Some(leading))
        }
        _ => None,
    }
}

/// The share of its source's rows that an input keeps.
pub(super) fn share_kept(plan: &Plan) -> f64 {
    match &*plan.node {
        Node::Filter { input, predicate } => share_kept(input) * selectivity(predicate),
        Node::Project { input, .. } | Node::Collect { input } => share_kept(input),
        Node::Join(join) if join.kind == JoinKind::Semi => share_kept(&join.left) / FAN_OUT,
        Node::Join(join) if join.kind != JoinKind::Inner => share_kept(&join.left),
        _ => 1.0,
    }
}

fn selectivity(predicate: &Expr) -> f64 {
    let ExprKind::Call { function, arguments } = &predicate.kind else { return UNKNOWN_SHARE };
    match function {
        Function::And => arguments.iter().map(selectivity).product(),
        Function::Or => 1.0 - arguments.iter().map(|term| 1.0 - selectivity(term)).product::<f64>(),
        Function::Not => 1.0 - selectivity(&arguments[0]),
        Function::Equal | Function::Same | Function::IsNull | Function::Like => EQUAL_SHARE,
        Function::In => (EQUAL_SHARE * (arguments.len() - 1) as f64).min(UNKNOWN_SHARE),
        Function::NotEqual => NOT_EQUAL_SHARE,
        _ => UNKNOWN_SHARE,
    }
}
