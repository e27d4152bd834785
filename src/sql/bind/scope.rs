//! The names that an expression can use.

use super::Binder;
use super::stage::Slot;
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Expr, ExprKind};
use crate::plan::ROWTIME;
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{self, Name};
use crate::value::{DataType, same_name};

/// The columns of a `FROM` clause.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub(super) columns: Vec<Named>,
    /// The names or aliases of its relations.
    pub(super) qualifiers: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Named {
    pub(super) qualifier: Option<String>,
    pub(super) name: String,
    /// Over the columns of the plan.
    pub(super) expr: Expr,
    /// Left out of `*`, and overridden by any column of its name that is not hidden.
    pub(super) hidden: bool,
    /// Found only through its qualifier, because the bare name stands for something of the whole join.
    pub(super) needs_qualifier: bool,
}

/// Where a stream's hidden columns are.
#[derive(Clone, Copy)]
pub(super) struct Event {
    pub(super) time: usize,
    pub(super) record: usize,
    pub(super) index: usize,
}

/// What is known while the expressions of one query are bound.
#[derive(Default)]
pub(super) struct Frame<'a> {
    pub(super) scope: Scope,
    pub(super) event: Option<Event>,
    pub(super) slots: Vec<(Slot, Span)>,
    /// The aliases of the select list so far. Columns come first.
    pub(super) aliases: Vec<(&'a Name, Expr)>,
    /// Once they are bound, the grouping expressions.
    pub(super) groups: Option<Vec<Expr>>,
    pub(super) named_windows: &'a [(Name, ast::Over)],
    pub(super) is_windowed: bool,
    /// Inside `WHERE` or an aggregate, where a name means a column of the input if it can.
    pub(super) reads_input: bool,
    /// The parameters of the enclosing lambdas.
    pub(super) variables: Vec<(&'a Name, DataType)>,
}

impl Event {
    pub(super) fn at(time: usize) -> Self {
        Self { time, record: time + 1, index: time + 2 }
    }

    pub(super) fn shifted(self, by: usize) -> Self {
        Self { time: self.time + by, record: self.record + by, index: self.index + by }
    }

    pub(super) fn time(self) -> Expr {
        Expr::column(self.time, DataType::BigInt)
    }

    pub(super) fn record(self) -> Expr {
        Expr::column(self.record, DataType::BigInt)
    }

    pub(super) fn index(self) -> Expr {
        Expr::column(self.index, DataType::Varchar)
    }

    pub(super) fn columns(self) -> [Expr; 3] {
        [self.time(), self.record(), self.index()]
    }
}

impl Named {
    pub(super) fn new(qualifier: Option<&str>, name: &str, expr: Expr) -> Self {
        let (qualifier, name) = (qualifier.map(str::to_owned), name.to_owned());
        Self { qualifier, name, expr, hidden: false, needs_qualifier: false }
    }

    pub(super) fn hidden(self) -> Self {
        Self { hidden: true, ..self }
    }

    pub(super) fn is_under(&self, qualifier: Option<&Name>) -> bool {
        match qualifier {
            Some(wanted) => self.qualifier.as_ref().is_some_and(|own| wanted.is(own)),
            None => !self.needs_qualifier,
        }
    }
}

impl Scope {
    /// The position of the column with this name.
    pub(super) fn find(&self, qualifier: Option<&Name>, name: &str) -> Result<Option<usize>> {
        let fits = |column: &Named| same_name(&column.name, name) && column.is_under(qualifier);
        let mut found: Vec<usize> = (0..self.columns.len()).filter(|&at| fits(&self.columns[at])).collect();
        if found.iter().any(|&at| !self.columns[at].hidden) {
            found.retain(|&at| !self.columns[at].hidden);
        }
        if found.len() < 2 {
            return Ok(found.pop());
        }
        let error = Error::new(ErrorKind::Invalid, format!("the column {name} is ambiguous"));
        let owners = found.iter().filter_map(|&at| self.columns[at].qualifier.as_ref());
        let choices: Vec<String> = owners.map(|owner| format!("{owner}.{name}")).collect();
        Err(if choices.len() > 1 { error.with_hint(format!("write {}", choices.join(" or "))) } else { error })
    }

    pub(super) fn has_qualifier(&self, name: &Name) -> bool {
        self.qualifiers.iter().any(|qualifier| name.is(qualifier))
    }

    /// Makes the bare name stand for a new hidden column, unless a visible one has it.
    pub(super) fn override_hidden(&mut self, name: &str, expr: Expr) {
        let overridden = self.columns.iter_mut().filter(|column| column.hidden && same_name(&column.name, name));
        overridden.for_each(|column| column.needs_qualifier = true);
        self.columns.push(Named::new(None, name, expr).hidden());
    }
}

/// The same expression, once `by` columns come before those that it reads.
pub(super) fn shifted(mut expr: Expr, by: usize) -> Expr {
    expr.rewrite(&mut |node| {
        if let ExprKind::Column(column) = &mut node.kind {
            *column += by;
        }
    });
    expr
}

/// Whether any node of the expression passes the test.
pub(super) fn contains(expr: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    let mut found = false;
    expr.visit(&mut |node| found |= test(node));
    found
}

impl<'a> Binder<'a> {
    pub(super) fn frame(&self) -> &Frame<'a> {
        &self.frames[self.frames.len() - 1]
    }

    pub(super) fn frame_mut(&mut self) -> &mut Frame<'a> {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    /// Binds something that reads the columns of `scope`.
    pub(super) fn in_scope<T>(&mut self, scope: &Scope, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.frames.push(Frame { scope: scope.clone(), ..Frame::default() });
        let result = bind(self);
        self.frames.pop();
        result
    }

    /// What a name such as `a`, `t.a` or `t.a.field` stands for, and the column's own names if it is one.
    pub(super) fn resolve(&mut self, path: &[Name], span: Span) -> Result<Named> {
        let readings = (0..path.len().min(2)).rev().map(|at| (at.checked_sub(1).map(|at| &path[at]), &path[at..]));
        for (qualifier, rest) in readings {
            for level in (0..self.frames.len()).rev() {
                let found = self.resolve_at(level, qualifier, &rest[0], span)?;
                let is_struct = |found: &Named| matches!(found.expr.data_type, DataType::Struct(_));
                if let Some(found) = found.filter(|found| rest.len() == 1 || is_struct(found)) {
                    return rest[1..].iter().try_fold(found, |owner, field| self.field_of(owner.expr, field));
                }
            }
        }
        Err(self.unknown_column(path, span))
    }

    /// A struct's field, under the name that its type gives it.
    pub(super) fn field_of(&self, owner: Expr, field: &Name) -> Result<Named> {
        let fields = if let DataType::Struct(fields) = &owner.data_type { &fields[..] } else { &[] };
        let name = fields.iter().find(|known| field.is(&known.name)).map_or(&field.text, |known| &known.name).clone();
        Ok(Named::new(None, &name, self.at(field.span, owner.field(&field.text))?))
    }

    fn resolve_at(&mut self, level: usize, qualifier: Option<&Name>, name: &Name, span: Span) -> Result<Option<Named>> {
        let frame = &self.frames[level];
        let Some(depth) = (self.frames.len() - 1 - level).checked_sub(1) else {
            return self.resolve_here(qualifier, name, span);
        };
        let found = self.at(span, frame.scope.find(qualifier, &name.text))?;
        Ok(found.map(|at| frame.scope.columns[at].clone()).map(|mut column| {
            column.expr.rewrite(&mut |node| {
                if let ExprKind::Column(column) = node.kind {
                    node.kind = ExprKind::Outer { depth, column };
                }
            });
            column
        }))
    }

    fn resolve_here(&mut self, qualifier: Option<&Name>, name: &Name, span: Span) -> Result<Option<Named>> {
        let frame = self.frame();
        let is_bare = qualifier.is_none();
        if let Some(at) = frame.variables.iter().rposition(|(variable, _)| is_bare && name.is(&variable.text)) {
            let variable = Expr { kind: ExprKind::Variable(at), data_type: frame.variables[at].1.clone() };
            return Ok(Some(Named::new(None, &name.text, variable)));
        }
        let alias = frame.aliases.iter().find(|(alias, _)| is_bare && name.is(&alias.text)).map(|(_, expr)| expr);
        let column = match frame.scope.find(qualifier, &name.text) {
            Err(_) if alias.is_some() => None,
            found => self.at(span, found)?.map(|at| &frame.scope.columns[at]),
        };
        if let Some((bound, own_name)) = Slot::window_bound(name).filter(|_| frame.is_windowed)
            && column.map_or(qualifier.is_none_or(|q| frame.scope.has_qualifier(q)), |_| is_bare && !frame.reads_input)
        {
            return Ok(Some(Named::new(None, own_name, self.slot(bound, span))));
        }
        match (column, alias.cloned()) {
            (Some(column), alias) if alias.is_none() || !frame.is_out_of_reach(&column.expr) => {
                Ok(Some(column.clone()))
            }
            (_, Some(alias)) => Ok(Some(Named::new(None, &name.text, self.copy(&alias, span)?))),
            _ => Ok(None),
        }
    }

    fn unknown_column(&self, path: &[Name], span: Span) -> Error {
        let scopes = || self.frames.iter().rev().map(|frame| &frame.scope);
        let (qualifier, name) = if path.len() > 1 { (Some(&path[0]), &path[1]) } else { (None, &path[0]) };
        if let Some(qualifier) = qualifier.filter(|qualifier| !scopes().any(|scope| scope.has_qualifier(qualifier))) {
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

impl Frame<'_> {
    /// Whether grouping has hidden this column, so that an alias of the same name must be meant.
    fn is_out_of_reach(&self, column: &Expr) -> bool {
        let is_grouped = |groups: &Vec<Expr>| groups.contains(column);
        !self.reads_input && self.groups.as_ref().is_some_and(|groups| !is_grouped(groups))
    }
}
