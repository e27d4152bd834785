//! Bounds on the size and depth of plans, so that no statement exhausts memory or the stack of a later stage.

use super::Binder;
use crate::error::{ErrorKind, Result};
use crate::expr::Expr;
use crate::plan::{Node, Plan};
use crate::sql::syntax::{MAX_HEIGHT, Span};

const MAX_PLAN_HEIGHT: usize = 500;
/// How many nodes of expressions one statement may duplicate.
const MAX_COPIED: usize = 1_000_000;
/// An operator costs later stages as much as this many nodes of an expression.
const OPERATOR_SIZE: usize = 50;

impl Binder<'_> {
    /// Refuses a plan that has grown too deep. Whatever adds levels in a loop calls it each time round.
    pub(super) fn check_height(&self, plan: &Plan, span: Span) -> Result<()> {
        if plan.depth() <= MAX_PLAN_HEIGHT {
            return Ok(());
        }
        let error =
            self.error(ErrorKind::Limit, span, format!("a query may chain at most {MAX_PLAN_HEIGHT} operators"));
        Err(error.with_hint("split it into several views"))
    }

    /// Duplicates an expression that the text uses more than once.
    pub(super) fn copy(&mut self, expr: &Expr, span: Span) -> Result<Expr> {
        let Measures { size, height } = measure(expr);
        if height > MAX_HEIGHT {
            let message = format!("an expression may chain at most {MAX_HEIGHT} operators");
            return Err(self.error(ErrorKind::Limit, span, message));
        }
        self.spend(size, span)?;
        Ok(expr.clone())
    }

    /// Accounts for a duplicate of a plan.
    pub(super) fn spend_on(&mut self, plan: &Plan, span: Span) -> Result<()> {
        let size = |plan: &Plan| match &*plan.node {
            Node::Values { rows } => rows.len(),
            node => node.expressions().into_iter().map(|expr| measure(expr).size).sum(),
        };
        self.spend(plan.descendants().map(|plan| OPERATOR_SIZE + size(plan)).sum(), span)
    }

    /// Accounts for duplicates of this many nodes.
    pub(super) fn spend(&mut self, size: usize, span: Span) -> Result<()> {
        self.copied += size;
        if self.copied <= MAX_COPIED {
            return Ok(());
        }
        let error = self.error(ErrorKind::Limit, span, "this statement is too large once its parts are written out");
        Err(error.with_hint("split it into several views"))
    }
}

struct Measures {
    size: usize,
    height: usize,
}

/// Walks an expression without recursion.
fn measure(root: &Expr) -> Measures {
    let mut measures = Measures { size: 0, height: 0 };
    let mut pending = vec![(root, 1)];
    while let Some((node, depth)) = pending.pop() {
        measures.size += 1;
        measures.height = measures.height.max(depth);
        pending.extend(node.children().iter().map(|child| (child, depth + 1)));
    }
    measures
}
