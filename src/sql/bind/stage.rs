//! A plan that grows clause by clause.
//!
//! A [`Stage`] *realizes* each expression over the plan as it stands: grouping expressions and slots become the
//! columns that hold them. A slot that has no operator by then is out of place, which is how `WHERE SUM(x) > 1` comes
//! to be refused.

use std::collections::HashMap;

use super::Binder;
use super::slot::{Slot, slot_column, slot_of};
use crate::error::{Error, Result};
use crate::expr::Expr;
use crate::plan::{Node, Plan};
use crate::sql::syntax::Span;
use crate::value::Field;

/// A plan under construction.
pub(super) struct Stage {
    pub(super) plan: Plan,
    /// What each slot that has an operator has become.
    pub(super) placed: HashMap<usize, Expr>,
    /// After grouping, all that is left of the input.
    pub(super) grouped: Option<Grouped>,
}

pub(super) struct Grouped {
    /// They are the plan's first columns.
    pub(super) expressions: Vec<Expr>,
    pub(super) input: Vec<Field>,
}

/// Where an expression stands.
#[derive(Clone, Copy)]
pub(super) struct Place {
    name: &'static str,
    pub(super) span: Span,
}

impl Place {
    pub(super) fn new(name: &'static str, span: Span) -> Self {
        Self { name, span }
    }
}

impl Stage {
    pub(super) fn new(plan: Plan) -> Self {
        Self { plan, placed: HashMap::new(), grouped: None }
    }

    /// Puts an operator on top of the plan.
    pub(super) fn push(&mut self, build: impl FnOnce(Plan) -> Plan) {
        self.plan = build(std::mem::replace(&mut self.plan, Plan::values(Vec::new(), Vec::new())));
    }

    pub(super) fn try_push(&mut self, build: impl FnOnce(Plan) -> Result<Plan>) -> Result<()> {
        self.plan = build(std::mem::replace(&mut self.plan, Plan::values(Vec::new(), Vec::new())))?;
        Ok(())
    }

    /// Records that the plan's last columns are these slots.
    pub(super) fn fill(&mut self, slots: &[usize]) {
        let first = self.plan.width() - slots.len();
        for (&slot, column) in slots.iter().zip(first..) {
            self.placed.insert(slot, self.plan.column(column));
        }
    }

    /// The column that holds this expression, if the rows have been grouped by it.
    fn group_of(&self, expr: &Expr) -> Option<usize> {
        // A literal stays one, since some functions need a constant.
        if expr.as_literal().is_some() {
            return None;
        }
        self.grouped.as_ref()?.expressions.iter().position(|group| group == expr)
    }
}

impl Binder<'_> {
    /// The column that stands for a slot. Equal slots share one, and so are computed once.
    pub(super) fn slot(&mut self, slot: Slot, span: Span) -> Expr {
        let data_type = slot.data_type();
        let slots = &mut self.frame_mut().slots;
        if let Some(at) = slots.iter().position(|(known, _)| *known == slot) {
            return slot_column(at, data_type);
        }
        slots.push((slot, span));
        slot_column(slots.len() - 1, data_type)
    }

    /// Whether the expression holds a slot that passes the test.
    pub(super) fn has_slot(&self, expr: &Expr, test: impl Fn(&Slot) -> bool) -> bool {
        expr.contains(|node| slot_of(node).is_some_and(|slot| test(&self.frame().slots[slot].0)))
    }

    /// Rewrites an expression over the columns of the stage, adding the subqueries that it needs.
    pub(super) fn realize(&mut self, stage: &mut Stage, expr: &mut Expr, place: Place) -> Result<()> {
        if let Some(column) = stage.group_of(expr) {
            *expr = stage.plan.column(column);
        } else if let Some(slot) = slot_of(expr) {
            *expr = self.realize_slot(stage, slot, place)?;
        } else if let (Some(column), Some(grouped)) = (expr.as_column(), &stage.grouped) {
            return Err(self.not_grouped(grouped, column, place.span));
        } else {
            for child in expr.children_mut() {
                self.realize(stage, child, place)?;
            }
        }
        Ok(())
    }

    pub(super) fn filter(&mut self, stage: &mut Stage, mut predicate: Expr, place: Place) -> Result<()> {
        self.realize(stage, &mut predicate, place)?;
        stage.push(|plan| plan.filter(predicate));
        Ok(())
    }

    /// Refuses an expression that needs any operator.
    pub(super) fn forbid_slots(&self, expr: &Expr, place: &str) -> Result<()> {
        let mut first = None;
        expr.visit(&mut |node| first = first.or(slot_of(node)));
        match first {
            Some(slot) => Err(self.out_of_place(slot, place)),
            None => Ok(()),
        }
    }

    fn realize_slot(&mut self, stage: &mut Stage, slot: usize, place: Place) -> Result<Expr> {
        if !stage.placed.contains_key(&slot) {
            let (Slot::Subquery(plan, test), span) = self.frame().slots[slot].clone() else {
                return Err(self.out_of_place(slot, place.name));
            };
            self.add_subquery(stage, plan, test, Place { span, ..place })?;
            stage.fill(&[slot]);
        }
        Ok(stage.placed[&slot].clone())
    }

    fn out_of_place(&self, slot: usize, place: &str) -> Error {
        let (slot, span) = &self.frame().slots[slot];
        let error = self.invalid(*span, format!("{} cannot be used in {place}", slot.description()));
        match (slot, place) {
            (Slot::Aggregate(_) | Slot::WindowStart | Slot::WindowEnd, "WHERE") => error.with_hint("use HAVING"),
            (Slot::Over(..), "WHERE" | "HAVING") => error.with_hint("use QUALIFY"),
            _ => error,
        }
    }

    pub(super) fn not_grouped(&self, grouped: &Grouped, column: usize, span: Span) -> Error {
        let named = self.frame().scope.columns.iter().find(|named| named.expr.as_column() == Some(column));
        let name = named.map_or(&grouped.input[column].name, |named| &named.name);
        self.invalid(span, format!("{name} is neither in GROUP BY nor inside an aggregate"))
    }

    /// Gives operators to the table functions in these expressions. Those at one level advance together.
    pub(super) fn add_table_calls(&mut self, stage: &mut Stage, exprs: &[&Expr]) -> Result<()> {
        let mut waiting = Vec::new();
        for expr in exprs {
            waiting_slots(stage, expr, &mut waiting);
        }
        let mut slots = Vec::new();
        let mut calls = Vec::new();
        for slot in waiting {
            if let (Slot::Table(call), span) = &self.frame().slots[slot] {
                slots.push(slot);
                calls.push((call.clone(), *span));
            }
        }
        if calls.is_empty() {
            return Ok(());
        }

        // Table functions in their arguments go first.
        let arrays: Vec<&Expr> = calls.iter().map(|(call, _)| &call.array).collect();
        self.add_table_calls(stage, &arrays)?;
        for (call, span) in &mut calls {
            self.realize(stage, &mut call.array, Place::new("a table function", *span))?;
        }
        // Grouped rows are no longer events.
        let event = if stage.grouped.is_none() { self.frame().event } else { None };
        let index = event.map(|event| event.index);
        let calls = calls.into_iter().map(|(call, _)| call).collect();
        stage.push(|input| Plan::new(Node::Explode { input, calls, index }));
        stage.fill(&slots);
        Ok(())
    }
}

/// The slots in an expression that have no operator yet.
fn waiting_slots(stage: &Stage, expr: &Expr, found: &mut Vec<usize>) {
    if stage.group_of(expr).is_some() {
        return;
    }
    if let Some(slot) = slot_of(expr)
        && !stage.placed.contains_key(&slot)
        && !found.contains(&slot)
    {
        found.push(slot);
    }
    for child in expr.children() {
        waiting_slots(stage, child, found);
    }
}
