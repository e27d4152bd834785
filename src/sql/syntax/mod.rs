//! Text to syntax trees: a lexer, and a recursive-descent parser with precedence climbing for expressions.

pub(super) mod ast;
mod call;
mod connection;
mod connection_command;
mod constraint;
mod copy;
mod cursor;
mod definition;
mod expression;
mod from;
mod grouping;
mod index;
mod lexer;
mod literal;
mod parser;
mod primary;
mod query;
mod script;
mod source;
mod statement;
mod types;
mod write;

pub(crate) use connection_command::{ConnectionCommand, Movement};
pub(super) use expression::MAX_HEIGHT;
pub(super) use parser::keywords;
#[cfg(feature = "cli")]
pub(crate) use script::is_complete;
pub(super) use script::{Expanded, parse_expanded};
pub(crate) use script::{Parsed, parse};
pub(super) use source::{Source, Span};
pub(super) use statement::unknown_listing;
pub(super) use types::{built_in_types, is_reserved_type, quoted_type, weak_type};
