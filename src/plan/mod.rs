//! Plans: the logical one with its properties and rewrites, then the physical one, and `explain`.
//!
//! The binder builds a logical [`Plan`] that mirrors the query's text. The [`Planner`] has it rewritten, which settles
//! join keys and order, the columns that are kept and each aggregate's strategy. It then lowers the result to a
//! [`PhysicalPlan`], which names every operator that will run.

mod build;
mod constraints;
mod explain;
mod inequality;
mod limits;
mod naming;
mod node;
mod optimize;
mod origins;
pub(crate) mod physical;
mod planner;
mod properties;
mod relation;
mod reshape;
mod rewrites;
mod scalar;
mod temporal;
mod text;
mod walk;

pub(crate) use constraints::{Constraints, Enforcer, Rule, Unique, duplicate_key};
pub(crate) use explain::{KeptAggregate, aggregates_of, explain, explain_dot};
pub(crate) use inequality::Inequality;
pub(crate) use limits::{with_deep_stack, with_stack_for};
pub(crate) use node::*;
pub(crate) use optimize::optimize;
pub(crate) use physical::PhysicalPlan;
pub(crate) use planner::{Planner, Strategies};
pub(crate) use relation::*;
pub(crate) use reshape::{Reshape, is_widening};
pub(crate) use rewrites::Rewrites;
pub(crate) use temporal::ClockTest;
