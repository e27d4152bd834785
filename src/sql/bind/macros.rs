//! PostgreSQL's functions about its catalog and a connection, which `macros.sql` defines.

use std::sync::LazyLock;

use super::Binder;
use super::scope::{NamedColumn, Scope};
use super::slot::Slot;
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Expr, ExprKind, TableCall};
use crate::sql::syntax::ast::{self, Body, Rows, SelectItem};
use crate::sql::syntax::{Expanded, Source, Span, parse_expanded};
use crate::value::DataType;

static STATEMENTS: LazyLock<Vec<Expanded>> = LazyLock::new(|| {
    let statements = parse_expanded(include_str!("macros.sql")).unwrap_or_default();
    statements.iter().filter_map(|parsed| parsed.expand(|_| None).ok()).collect()
});

#[derive(Clone, Copy)]
pub(super) struct Macro {
    name: &'static str,
    parameters: &'static [ast::Expr],
    body: &'static ast::Expr,
    source: &'static Source,
    /// Whether its body is an array, with a row for each item.
    gives_rows: bool,
}

impl Macro {
    fn named(name: &str) -> Option<Self> {
        STATEMENTS.iter().find_map(|Expanded { tree, source, .. }| {
            let ast::Statement::Query(query) = &tree.root else { return None };
            let Body::Select(select) = &query.body else { return None };
            let Rows::Function(kind, parameters) = &select.from.first()?.first.rows else { return None };
            select.items.iter().find_map(|item| match item {
                SelectItem::Expr { expr: body, alias: Some(own) } if own.is(name) => {
                    Some(Self { name: &own.text, parameters, body, source, gives_rows: kind.is("each_of") })
                }
                _ => None,
            })
        })
    }

    fn parameter_names(&self) -> impl Iterator<Item = &'static str> {
        self.parameters.iter().map(|parameter| self.source.slice(parameter.span))
    }
}

impl<'a> Binder<'a> {
    /// A function that a program has added hides the one with its name.
    pub(super) fn macro_named(&self, name: &str) -> Option<Macro> {
        if self.functions.has(name) || (name.starts_with('#') && !self.in_macro) { None } else { Macro::named(name) }
    }

    pub(super) fn call_macro(&mut self, called: Macro, trees: &'a [ast::Expr], span: Span) -> Result<Expr> {
        let value = self.macro_value(called, trees, span)?;
        Ok(if called.gives_rows { self.slot(Slot::Table(TableCall { array: value }), span) } else { value })
    }

    /// For a table function, that is the array of its rows.
    pub(super) fn macro_value(&mut self, called: Macro, trees: &'a [ast::Expr], span: Span) -> Result<Expr> {
        if trees.len() > called.parameters.len() {
            return Err(self.error(
                ErrorKind::Type,
                span,
                format!("{} does not take that many arguments", called.name),
            ));
        }
        let mut arguments = Vec::new();
        for (tree, parameter) in trees.iter().zip(called.parameter_names()) {
            let guess = match parameter {
                "oid" | "place" | "modifier" | "dimension" => DataType::BigInt,
                "pretty" | "missing_ok" | "with_system" => DataType::Boolean,
                _ => DataType::Varchar,
            };
            arguments.push(self.expr_like(tree, &guess)?);
        }
        if called.name == "current_setting" && arguments.len() == 1 {
            self.check_setting(&arguments[0], span)?;
        }
        let is_of_vector = trees.first().is_some_and(|tree| self.is_vector(tree, &arguments[0]));
        let value = match called.name {
            "generate_subscripts" if is_of_vector => self.expand_named("#vector_subscripts", arguments),
            _ => self.expand(called, arguments),
        };
        self.at(span, value)
    }

    /// A call of one that is for the binder, or that it knows.
    pub(super) fn expand_named(&mut self, name: &str, arguments: Vec<Expr>) -> Result<Expr> {
        let unknown = || Error::new(ErrorKind::UnknownFunction, format!("there is no function called {name}"));
        self.expand(Macro::named(name).ok_or_else(unknown)?, arguments)
    }

    fn expand(&mut self, called: Macro, arguments: Vec<Expr>) -> Result<Expr> {
        let mut columns = Vec::new();
        let padded = arguments.into_iter().chain(std::iter::repeat_with(Expr::null));
        for (name, argument) in called.parameter_names().zip(padded) {
            let argument = match name {
                "oid" => argument.cast(&DataType::BigInt)?,
                "text" => argument.cast(&DataType::Varchar)?,
                _ => argument,
            };
            columns.push(NamedColumn::new(None, name, argument));
        }
        let words = called.source.slice(called.body.span).split(|c: char| !c.is_alphanumeric() && c != '_');
        for word in words.collect::<std::collections::BTreeSet<_>>() {
            columns.extend(self.system_constant(word)?.map(|constant| NamedColumn::new(None, word, constant)));
        }

        let source = std::mem::replace(&mut self.source, called.source);
        let was_in_macro = std::mem::replace(&mut self.in_macro, true);
        let functions = self.functions.built_in().in_dialect(crate::Dialect::Standard);
        let functions = std::mem::replace(&mut self.functions, functions);
        let was_in_doubt = std::mem::replace(&mut self.is_in_doubt, false);
        let value = self.in_scope(&Scope { columns, qualifiers: Vec::new() }, |binder| binder.expr(called.body));
        self.is_in_doubt = was_in_doubt;
        self.functions = functions;
        self.in_macro = was_in_macro;
        self.source = source;
        // The place of an error is the call's, and not one in the definition.
        value.map_err(|error| Error::new(error.kind(), format!("in {}: {}", called.name, error.message())))
    }

    fn check_setting(&self, name: &Expr, span: Span) -> Result<()> {
        let Some(name) = name.as_text() else { return Ok(()) };
        let mut known = self.options.client.into_iter().flat_map(|client| client.settings.keys());
        if known.any(|known| known.eq_ignore_ascii_case(name)) {
            return Ok(());
        }
        Err(self.invalid(span, format!("there is no setting called {name}")))
    }

    /// `set_config(name, value, is_local)`, which gives the value. The statement's caller makes the change.
    pub(super) fn set_config(&mut self, trees: &'a [ast::Expr], span: Span) -> Result<Expr> {
        let [name, value, is_local] = trees else {
            return Err(self.error(ErrorKind::Type, span, "set_config takes a name, a value, and whether it is local"));
        };
        let change = [self.expr(name)?, self.expr(value)?.cast(&DataType::Varchar)?, self.predicate(is_local)?];
        let reads_row = |part: &Expr| matches!(part.kind, ExprKind::Column(_) | ExprKind::Outer { .. });
        if self.options.client.is_none() || self.is_view() || change.iter().any(|expr| expr.contains(reads_row)) {
            return Err(self.unsupported(span, "set_config, other than of constants and by a client of the server,"));
        }
        let value = change[1].clone();
        self.setting_changes.push(change);
        Ok(value)
    }
}
