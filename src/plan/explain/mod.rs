//! Shows a physical plan to people: as a tree of text, or as a graph for Graphviz.

mod aggregates;
mod columns;
mod dot;
mod outline;
mod state;
mod title;
mod tree;

pub(crate) use aggregates::{KeptAggregate, aggregates_of};
pub(crate) use dot::explain_dot;
pub(crate) use tree::explain;
