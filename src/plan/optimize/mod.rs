//! Rewrites a bound plan into the one that is lowered to a physical plan.
//!
//! Every rewrite keeps a plan's columns, kind and rows. It also keeps two things that a batch planner need not think
//! of: which records are late, and which state of a table each event meets. An expression that can fail may come to
//! see fewer rows, but not more; `scalar::needs_guard` gives the one exception.

mod choices;
mod joins;
mod predicates;
mod projections;
mod prune;
mod pushdown;
mod subqueries;
mod support;

use joins::{alternatives, conditions, inequalities, pairs, reduction};
pub(super) use support::check_clock;

use super::limits::with_stack_for;
use super::{Node, Plan, Relations, Rewrites, naming};
use crate::error::Result;
use crate::expr::{Expr, Functions};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    /// `WITH (STRATEGY='multiset')`.
    pub(crate) force_multiset: bool,
    pub(crate) rewrites: Rewrites,
}

/// What rewrites may consult.
#[derive(Clone, Copy)]
struct Context<'a> {
    relations: &'a dyn Relations,
    functions: &'a Functions,
    rewrites: Rewrites,
}

/// A plan with the same columns, kind and rows, with no `Apply`, and with every choice made.
pub(crate) fn optimize(plan: Plan, relations: &dyn Relations, functions: &Functions, options: Options) -> Result<Plan> {
    plan.check_size()?;
    with_stack_for(plan.depth(), || {
        rewrite(plan, Context { relations, functions, rewrites: options.rewrites }, options)
    })?
}

fn rewrite(mut plan: Plan, context: Context<'_>, options: Options) -> Result<Plan> {
    let columns = plan.columns.clone();
    choices::set_stream_times(&mut plan, context.relations);
    fold_constants(&mut plan, context.functions);
    plan = pushdown::push_down(plan, context);
    if plan.descendants().any(|plan| matches!(*plan.node, Node::Apply(_))) {
        plan = subqueries::decorrelate(plan, context)?;
        plan = pushdown::push_down(plan, context);
    }
    // Outer joins that have become inner ones can now be ordered with their neighbours.
    let joins = plan.descendants().filter(|plan| matches!(*plan.node, Node::Join(_))).count();
    if joins > 1 {
        plan = pushdown::push_down(plan, context);
    }

    if options.rewrites.identify_events {
        identify_events(&mut plan);
    }
    if options.rewrites.narrow_joins && joins > 0 {
        plan = inequalities::absorb(plan);
    }
    plan = projections::fuse(prune::prune(plan, context.relations));
    if joins > 0 {
        plan = reshape_joins(plan, context);
    }
    fold_constants(&mut plan, context.functions);
    support::check(&plan)?;
    choices::set_strategies(&mut plan, context.relations, options);
    naming::name_columns(&mut plan);
    plan.columns = columns;
    plan.check_size()?;
    Ok(plan)
}

/// The rewrites that go by which columns are read, and so need a pruned plan.
fn reshape_joins(mut plan: Plan, context: Context<'_>) -> Plan {
    let mut has_changed = pairs::spare(&mut plan, context);
    if context.rewrites.use_sizes {
        has_changed |= reduction::reduce(&mut plan, context.relations);
    }
    if has_changed {
        plan = projections::fuse(prune::prune(plan, context.relations));
    }
    if context.rewrites.narrow_joins { alternatives::split(conditions::separate(plan)) } else { plan }
}

/// Two events that were alike once their columns are pruned could get one random value on two workers.
fn identify_events(plan: &mut Plan) {
    plan.for_each_mut(|plan| {
        let [input] = plan.inputs()[..] else { return };
        if input.is_stream() && plan.node.expressions().into_iter().any(Expr::is_random) {
            let columns: Vec<Expr> = (0..input.width()).map(|column| input.column(column)).collect();
            for expr in plan.node.expressions_mut() {
                expr.set_random_arguments(&columns);
            }
        }
    });
}

fn fold_constants(plan: &mut Plan, functions: &Functions) {
    plan.for_each_mut(|plan| {
        for expr in plan.node.expressions_mut().into_iter().filter(|expr| !expr.children().is_empty()) {
            *expr = std::mem::replace(expr, Expr::null()).fold_constants(functions);
        }
    });
}

/// Applies a rewrite that may rebuild the top of a plan, and gives the result the original's names and kind.
fn in_place_of(plan: Plan, rewrite: impl FnOnce(Plan) -> Plan) -> Plan {
    let columns = plan.columns.clone();
    let was_stream = plan.is_stream();
    let mut plan = rewrite(plan);
    debug_assert!(plan.columns.iter().map(|field| &field.data_type).eq(columns.iter().map(|field| &field.data_type)));
    debug_assert!(plan.is_stream() || !was_stream);
    plan.columns = columns;
    if was_stream { plan } else { plan.collect() }
}
