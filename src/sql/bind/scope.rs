//! The names that an expression can use.

use super::Binder;
use super::slot::Slot;
use crate::error::{Error, ErrorKind, Result};
use crate::expr::Expr;
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{self, Name};
use crate::value::{DataType, SortOrder, same_name};

/// The columns of a `FROM` clause.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub(super) columns: Vec<NamedColumn>,
    /// The names or aliases of its relations.
    pub(super) qualifiers: Vec<String>,
}

#[derive(Clone)]
pub(super) struct NamedColumn {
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
pub(super) struct QueryFrame<'a> {
    pub(super) scope: Scope,
    pub(super) event: Option<Event>,
    pub(super) slots: Vec<(Slot, Span)>,
    /// The aliases of the select list so far. Columns come first.
    pub(super) aliases: Vec<(&'a Name, Expr)>,
    /// Once they are bound, the grouping expressions.
    pub(super) groups: Option<Vec<Expr>>,
    pub(super) named_windows: &'a [(Name, ast::Over)],
    pub(super) is_windowed: bool,
    pub(super) has_group_by: bool,
    /// The order of a sorted subquery or view that it reads.
    pub(super) input_order: Vec<(Expr, SortOrder)>,
    /// Inside `WHERE` or an aggregate, where a name means a column of the input if it can.
    pub(super) reads_input: bool,
    /// The parameters of the enclosing lambdas.
    pub(super) variables: Vec<(&'a Name, DataType)>,
}

impl Event {
    /// How many hidden columns a stream has.
    pub(super) const WIDTH: usize = 3;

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

    pub(super) fn columns(self) -> [Expr; Self::WIDTH] {
        [self.time(), self.record(), self.index()]
    }
}

impl NamedColumn {
    pub(super) fn new(qualifier: Option<&str>, name: &str, expr: Expr) -> Self {
        Self {
            qualifier: qualifier.map(str::to_owned),
            name: name.to_owned(),
            expr,
            hidden: false,
            needs_qualifier: false,
        }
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
        let fits = |column: &NamedColumn| same_name(&column.name, name) && column.is_under(qualifier);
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
        for column in &mut self.columns {
            if column.hidden && same_name(&column.name, name) {
                column.needs_qualifier = true;
            }
        }
        self.columns.push(NamedColumn::new(None, name, expr).hidden());
    }
}

impl<'a> Binder<'a> {
    pub(super) fn frame(&self) -> &QueryFrame<'a> {
        &self.frames[self.frames.len() - 1]
    }

    pub(super) fn frame_mut(&mut self) -> &mut QueryFrame<'a> {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    /// Binds something that reads the columns of `scope`.
    pub(super) fn in_scope<T>(&mut self, scope: &Scope, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.frames.push(QueryFrame { scope: scope.clone(), ..QueryFrame::default() });
        let result = bind(self);
        self.frames.pop();
        result
    }
}

impl QueryFrame<'_> {
    /// Whether grouping has hidden this column, so that an alias of the same name must be meant.
    pub(super) fn is_out_of_reach(&self, column: &Expr) -> bool {
        !self.reads_input && self.groups.as_ref().is_some_and(|groups| !groups.contains(column))
    }

    pub(super) fn alias_called(&self, name: &Name) -> Option<&Expr> {
        self.aliases.iter().find(|(alias, _)| name.is(&alias.text)).map(|(_, expr)| expr)
    }
}
