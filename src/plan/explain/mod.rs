//! Shows a physical plan to people: as a tree of text, or as a graph for Graphviz.

mod columns;
mod dot;
mod outline;
mod state;
mod title;
mod tree;

pub(crate) use dot::explain_dot;
pub(crate) use tree::explain;
