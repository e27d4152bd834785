//! The two sides of a join, laid next to each other, and the names that they leave in scope.

use super::Binder;
use super::input::Input;
use super::scope::{Event, NamedColumn, Scope};
use crate::error::{ErrorKind, Result};
use crate::expr::{Expr, ExprKind, Function};
use crate::plan::{JoinKind, Plan};
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{Constraint, Name};
use crate::value::same_name;

/// Two sides about to be joined. Expressions read the left plan's columns and then the right's.
pub(super) struct Pair {
    pub(super) left: Side,
    pub(super) right: Side,
    pub(super) scope: Scope,
    pub(super) kind: JoinKind,
    /// How many of the scope's columns come from the side that was written first.
    pub(super) written_first: usize,
    pub(super) span: Span,
}

impl Pair {
    pub(super) fn are_tables(&self) -> bool {
        !self.left.plan.is_stream() && !self.right.plan.is_stream()
    }
}

pub(super) struct Side {
    pub(super) plan: Plan,
    pub(super) event: Option<Event>,
    pub(super) key: Option<Vec<Vec<Expr>>>,
}

impl Side {
    /// A side whose columns come after `offset` others, and its names.
    fn of(rows: Input, offset: usize) -> (Self, Scope) {
        let Input { plan, mut scope, event, mut marks } = rows;
        for column in &mut scope.columns {
            shift_columns(&mut column.expr, offset);
        }
        for expr in marks.key.iter_mut().flatten().flatten() {
            shift_columns(expr, offset);
        }
        let event = if plan.is_stream() { event.map(|event| event.shifted(offset)) } else { None };
        (Self { plan, event, key: marks.key }, scope)
    }
}

impl Binder<'_> {
    /// Lays two sides next to each other. A lookup needs its stream on the left, so `may_swap` puts it there.
    pub(super) fn pair(&self, first: Input, second: Input, kind: JoinKind, may_swap: bool, span: Span) -> Result<Pair> {
        for qualifier in &second.scope.qualifiers {
            if first.scope.qualifiers.iter().any(|taken| same_name(taken, qualifier)) {
                let error = self.invalid(span, format!("{qualifier} is in FROM twice"));
                return Err(error.with_hint("give each an alias of its own"));
            }
        }

        let swaps = may_swap && kind.shows_right() && !first.plan.is_stream() && second.plan.is_stream();
        let first_offset = if swaps { second.plan.width() } else { 0 };
        let second_offset = if swaps { 0 } else { first.plan.width() };
        let (first, mut scope) = Side::of(first, first_offset);
        let (second, second_scope) = Side::of(second, second_offset);

        // The names stay in the order of the text, which is the order that `*` gives.
        let written_first = scope.columns.len();
        scope.columns.extend(second_scope.columns);
        scope.qualifiers.extend(second_scope.qualifiers);
        if !swaps {
            return Ok(Pair { left: first, right: second, scope, kind, written_first, span });
        }
        let kind = match kind {
            JoinKind::Left => JoinKind::Right,
            JoinKind::Right => JoinKind::Left,
            other => other,
        };
        Ok(Pair { left: second, right: first, scope, kind, written_first, span })
    }

    /// The columns that `USING` or `NATURAL` equates. Each pair becomes one column of the scope.
    pub(super) fn merge_columns(&self, pair: &mut Pair, constraint: &Constraint) -> Result<Vec<[Expr; 2]>> {
        let mut second = Scope { columns: pair.scope.columns.split_off(pair.written_first), qualifiers: Vec::new() };
        let names = match constraint {
            Constraint::Using(names) => names.clone(),
            Constraint::Natural => self.shared_names(&pair.scope, &second, pair.span)?,
            Constraint::On(_) | Constraint::None => Vec::new(),
        };
        let mut equated = Vec::new();
        for name in &names {
            let (at, a) = self.take_column(&mut pair.scope, name)?;
            let (_, b) = self.take_column(&mut second, name)?;
            // The sides of a lookup may have been swapped.
            let is_left = a.as_column().is_none_or(|column| column < pair.left.plan.width());
            let merged = match pair.kind {
                JoinKind::Full => self.at(name.span, Expr::operator(Function::Coalesce, vec![a.clone(), b.clone()]))?,
                JoinKind::Right => b.clone(),
                JoinKind::Left if !is_left => b.clone(),
                _ => a.clone(),
            };
            pair.scope.columns.insert(at, NamedColumn::new(None, &pair.scope.columns[at].name, merged));
            equated.push([a, b]);
        }
        pair.written_first = pair.scope.columns.len();
        pair.scope.columns.extend(second.columns);
        Ok(equated)
    }

    fn shared_names(&self, first: &Scope, second: &Scope, span: Span) -> Result<Vec<Name>> {
        let shown = |scope: &Scope| -> Vec<Name> {
            let columns = scope.columns.iter().filter(|column| !column.hidden && !column.needs_qualifier);
            columns.map(|column| Name { text: column.name.clone(), span }).collect()
        };
        let others = shown(second);
        let mut names = shown(first);
        names.retain(|name| others.iter().any(|other| name.is(&other.text)));
        if names.is_empty() {
            return Err(self.invalid(span, "the two sides have no column name in common"));
        }
        Ok(names)
    }

    /// Finds a column of one side, and leaves it to be reached only through its qualifier.
    fn take_column(&self, side: &mut Scope, name: &Name) -> Result<(usize, Expr)> {
        let at = self.at(name.span, side.find(None, &name.text))?.ok_or_else(|| {
            let error =
                self.error(ErrorKind::UnknownColumn, name.span, format!("{name} must be a column of both sides"));
            error.suggest(&name.text, side.columns.iter().map(|column| column.name.as_str()))
        })?;
        side.columns[at].needs_qualifier = true;
        Ok((at, side.columns[at].expr.clone()))
    }
}

/// Makes an expression read the same columns once `by` others come before them.
fn shift_columns(expr: &mut Expr, by: usize) {
    expr.rewrite(&mut |node| {
        if let ExprKind::Column(column) = &mut node.kind {
            *column += by;
        }
    });
}
