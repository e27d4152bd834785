//! The dialect of a statement, and the refusal to guess it.
//!
//! A script with a `KAFKA_TOPIC` may have been written for ksqlDB. If it names no dialect, each cast, call and operator
//! is built in both, and refused if they differ.

use super::Binder;
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Expr, Function, Functions};
use crate::setting::DIALECT;
use crate::sql::syntax::ast;
use crate::sql::{BindOptions, Catalog, Parsed, Setting, Statement};
use crate::value::{DataType, Dialect};

/// Whether nobody has said which dialect a statement is in, and it may be either.
pub(super) fn is_in_doubt(parsed: &Parsed, tree: &ast::Statement, catalog: &Catalog, options: BindOptions<'_>) -> bool {
    if options.dialect.or(catalog.functions.chosen_dialect()).is_some() {
        return false;
    }
    // A definition is also in doubt if an earlier call declared the topics.
    let is_definition = matches!(tree, ast::Statement::Create(_));
    let has_topics = || catalog.entries().any(|entry| entry.properties.text("KAFKA_TOPIC").is_some());
    parsed.is_among_topics || (is_definition && has_topics())
}

impl Binder<'_> {
    /// Builds something from its operands in the statement's dialect.
    pub(super) fn in_dialect<T: PartialEq, O: Clone>(
        &self,
        operands: O,
        build: impl Fn(&Functions, O) -> Result<T>,
    ) -> Result<T> {
        if !self.is_in_doubt {
            return build(&self.functions, operands);
        }
        let in_ksqldb = build(&self.functions.in_dialect(Dialect::Ksqldb), operands.clone());
        match (build(&self.functions, operands), in_ksqldb) {
            (Ok(standard), Ok(ksqldb)) if standard == ksqldb => Ok(standard),
            (standard, Err(_)) => standard,
            (_, Ok(_)) => Err(two_meanings()),
        }
    }

    pub(super) fn apply(&self, function: Function, mut operands: Vec<Expr>) -> Result<Expr> {
        self.among_instants(&mut operands)?;
        self.in_dialect(operands, |functions, operands| functions.dialect().operator(function.clone(), operands))
    }

    pub(super) fn coerce(&self, value: Expr, to: &DataType) -> Result<Expr> {
        let value = self.localized(value, to)?;
        self.in_dialect(value, |functions, value| functions.dialect().coerce(value, to))
    }

    /// `SET` or `RESET`.
    pub(super) fn setting(&self, name: &str, value: &Option<String>) -> Result<Statement> {
        let is_utc =
            |zone: &String| ["UTC", "GMT", "Etc/UTC", "DEFAULT"].iter().any(|utc| utc.eq_ignore_ascii_case(zone));
        Ok(Statement::Set(match name {
            "dialect" => Setting::Dialect(self.at(self.span, value.as_deref().map(str::parse).transpose())?),
            "timezone" if !value.as_ref().is_none_or(is_utc) => {
                return Err(self.unsupported(self.span, "a time zone other than UTC").with_hint("use AT TIME ZONE"));
            }
            _ => Setting::Property(name.to_owned(), value.clone()),
        }))
    }
}

fn two_meanings() -> Error {
    Error::new(
        ErrorKind::Invalid,
        "this means one thing in ksqlDB and another in standard SQL, and there is a KAFKA_TOPIC",
    )
    .with_hint(format!("choose with SET dialect = 'ksqldb' or SET dialect = 'standard', or with {DIALECT}"))
}
