//! What a name in an expression stands for.

use super::Binder;
use super::scope::NamedColumn;
use super::slot::Slot;
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Expr, ExprKind};
use crate::plan::ROWTIME;
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::Name;
use crate::value::DataType;

/// The functions about a connection that are written without parentheses, unless a column has that name.
const BARE_FUNCTIONS: [&str; 6] =
    ["user", "current_user", "session_user", "current_role", "current_catalog", "current_schema"];

impl Binder<'_> {
    /// What a name such as `a`, `t.a` or `t.a.field` stands for, and the column's own names if it is one.
    pub(super) fn resolve(&mut self, path: &[Name], span: Span) -> Result<NamedColumn> {
        // `a.b` is a relation's column if it can be, and only otherwise a column's field.
        if let [qualifier, name, fields @ ..] = path
            && let Some(found) = self.resolve_column(Some(qualifier), name, fields, span)?
        {
            return Ok(found);
        }
        match self.resolve_column(None, &path[0], &path[1..], span)? {
            Some(found) => Ok(found),
            None if path.len() == 1 && self.frame().scope.has_qualifier(&path[0]) => self.whole_row(&path[0]),
            None if path.len() == 1 && BARE_FUNCTIONS.iter().any(|name| path[0].is(name)) => {
                let value = self.expand_named(&path[0].text, Vec::new());
                Ok(NamedColumn::new(None, &path[0].text.to_lowercase(), self.at(span, value)?))
            }
            None => Err(self.unknown_column(path, span)),
        }
    }

    /// A relation's name alone stands for its row, as a struct.
    fn whole_row(&self, relation: &Name) -> Result<NamedColumn> {
        let columns =
            self.frame().scope.columns.iter().filter(|column| column.is_under(Some(relation)) && !column.hidden);
        let row = Expr::make_struct(columns.map(|column| (column.name.clone(), column.expr.clone())).collect());
        Ok(NamedColumn::new(None, &relation.text, self.at(relation.span, row)?))
    }

    /// Looks for a column from the innermost query outwards, and then takes these fields of it.
    fn resolve_column(
        &mut self,
        qualifier: Option<&Name>,
        name: &Name,
        fields: &[Name],
        span: Span,
    ) -> Result<Option<NamedColumn>> {
        for levels_out in 0..self.frames.len() {
            let found = match levels_out {
                0 => self.resolve_here(qualifier, name, span)?,
                _ => self.resolve_outer(levels_out, qualifier, name, span)?,
            };
            let Some(mut found) = found else { continue };
            if !fields.is_empty() && !matches!(found.expr.data_type, DataType::Struct(_)) {
                continue;
            }
            for field in fields {
                found = self.field_of(found.expr, field)?;
            }
            return Ok(Some(found));
        }
        Ok(None)
    }

    /// A struct's field, under the name that its type gives it.
    pub(super) fn field_of(&self, owner: Expr, field: &Name) -> Result<NamedColumn> {
        let fields = if let DataType::Struct(fields) = &owner.data_type { &fields[..] } else { &[] };
        let name = fields.iter().find(|known| field.is(&known.name)).map_or(&field.text, |known| &known.name).clone();
        Ok(NamedColumn::new(None, &name, self.at(field.span, owner.field(&field.text))?))
    }

    /// A column of an enclosing query. Its aliases and lambdas are out of sight.
    fn resolve_outer(
        &self,
        levels_out: usize,
        qualifier: Option<&Name>,
        name: &Name,
        span: Span,
    ) -> Result<Option<NamedColumn>> {
        let scope = &self.frames[self.frames.len() - 1 - levels_out].scope;
        let Some(at) = self.at(span, scope.find(qualifier, &name.text))? else { return Ok(None) };
        let mut found = scope.columns[at].clone();
        found.expr.rewrite(&mut |node| {
            if let ExprKind::Column(column) = node.kind {
                node.kind = ExprKind::Outer { depth: levels_out - 1, column };
            }
        });
        Ok(Some(found))
    }

    /// In the innermost query a name is a lambda's parameter, else a window's bound, else a column, else an alias.
    fn resolve_here(&mut self, qualifier: Option<&Name>, name: &Name, span: Span) -> Result<Option<NamedColumn>> {
        let frame = self.frame();
        let is_bare = qualifier.is_none();
        if is_bare && let Some(at) = frame.variables.iter().rposition(|(variable, _)| name.is(&variable.text)) {
            let variable = Expr { kind: ExprKind::Variable(at), data_type: frame.variables[at].1.clone() };
            return Ok(Some(NamedColumn::new(None, &name.text, variable)));
        }

        let alias = if is_bare { frame.alias_called(name).cloned() } else { None };
        let column = match frame.scope.find(qualifier, &name.text) {
            // An alias settles which of several columns is meant.
            Err(_) if alias.is_some() => None,
            found => self.at(span, found)?.map(|at| &frame.scope.columns[at]),
        };

        if frame.is_windowed
            && let Some((bound, own_name)) = Slot::window_bound(name)
        {
            let means_bound = match column {
                // The input has a column of that name, as a windowed view does.
                Some(_) => is_bare && !frame.reads_input,
                None => qualifier.is_none_or(|qualifier| frame.scope.has_qualifier(qualifier)),
            };
            if means_bound {
                return Ok(Some(NamedColumn::new(None, own_name, self.slot(bound, span))));
            }
        }

        if let Some(column) = column
            && (alias.is_none() || !frame.is_out_of_reach(&column.expr))
        {
            return Ok(Some(column.clone()));
        }
        match alias {
            Some(alias) => Ok(Some(NamedColumn::new(None, &name.text, self.copy(&alias, span)?))),
            None => Ok(None),
        }
    }

    fn unknown_column(&self, path: &[Name], span: Span) -> Error {
        let scopes = || self.frames.iter().rev().map(|frame| &frame.scope);
        let (qualifier, name) = if path.len() > 1 { (Some(&path[0]), &path[1]) } else { (None, &path[0]) };
        if let Some(qualifier) = qualifier
            && !scopes().any(|scope| scope.has_qualifier(qualifier))
        {
            return self.unknown_qualifier(qualifier);
        }
        let message = match qualifier {
            Some(qualifier) => format!("{qualifier} has no column called {name}"),
            None => format!("there is no column called {name}"),
        };
        let error = self.error(ErrorKind::UnknownColumn, span, message);
        if name.is(ROWTIME) {
            error.with_hint("only streams have a ROWTIME, and source tables inside views: select it there, as a column")
        } else if Slot::window_bound(name).is_some() {
            error.with_hint("only a query with a WINDOW clause has it")
        } else if name.is("ROWPARTITION") || name.is("ROWOFFSET") {
            self.unsupported(span, &name.text.to_uppercase())
        } else if name.is("__deleted") {
            error.with_hint("a changelog has it: CREATE STREAM changes AS SELECT * FROM the table, and query that")
        } else {
            let columns = scopes().flat_map(|scope| &scope.columns).filter(|column| column.is_under(qualifier));
            let aliases = self.frame().aliases.iter().map(|(alias, _)| alias.text.as_str());
            error.suggest(&name.text, columns.map(|column| column.name.as_str()).chain(aliases))
        }
    }

    pub(super) fn unknown_qualifier(&self, name: &Name) -> Error {
        let known = self.frames.iter().flat_map(|frame| &frame.scope.qualifiers);
        let error = self.error(ErrorKind::UnknownRelation, name.span, format!("nothing in FROM is called {name}"));
        error.suggest(&name.text, known.map(String::as_str))
    }
}
