//! The relations of a `FROM` clause.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use super::input::{Input, Marks};
use super::output::Output;
use super::scope::NamedColumn;
use super::stage::{Place, Stage};
use super::{Binder, Purpose};
use crate::error::{ErrorKind, Result};
use crate::expr::{Expr, Function, TableCall};
use crate::plan::{JoinKind, Node, Plan};
use crate::sql::Entry;
use crate::sql::syntax::ast::{self, Name};
use crate::sql::system::{Schema, find_relation};
use crate::value::DataType;
use crate::wording::count;

impl<'a> Binder<'a> {
    pub(super) fn rows_from(&mut self, list: &'a [ast::Joined]) -> Result<Input> {
        if let [ast::Joined { first, joins }] = list
            && joins.is_empty()
        {
            return self.item_of(first, self.has_one_input && self.query_depth == 1);
        }
        let mut rows = None;
        for joined in list {
            rows = Some(match rows {
                None => self.joined(None, joined)?,
                Some(left) if reads_left(&joined.first) => self.joined(Some(left), joined)?,
                Some(left) => {
                    let right = self.joined(None, joined)?;
                    self.cross_join(left, right, joined.first.span)?
                }
            });
        }
        Ok(rows.unwrap_or_else(Input::unit))
    }

    fn joined(&mut self, left: Option<Input>, joined: &'a ast::Joined) -> Result<Input> {
        let mut rows = match left {
            Some(left) => self.lateral_join(left, &joined.first, JoinKind::Inner, &ast::Constraint::None)?,
            None => self.item(&joined.first)?,
        };
        for join in &joined.joins {
            rows = self.join(rows, join)?;
        }
        Ok(rows)
    }

    pub(super) fn item(&mut self, item: &'a ast::FromItem) -> Result<Input> {
        self.item_of(item, false)
    }

    /// An item that `is_alone` is all that its statement reads.
    fn item_of(&mut self, item: &'a ast::FromItem, is_alone: bool) -> Result<Input> {
        let stem;
        let (output, name) = match &item.rows {
            ast::Rows::Named(name) => (self.named_rows(name, is_alone)?, Some(name)),
            ast::Rows::File(path) => {
                stem = Name { text: stem_of(&path.text).to_owned(), span: path.span };
                (self.file_rows(path, is_alone)?, Some(&stem))
            }
            ast::Rows::System(schema, name) => (self.system_rows(*schema, name)?, Some(name)),
            ast::Rows::Function(name, _) if name.is("pg_get_keywords") => (self.keywords(), Some(name)),
            ast::Rows::Query(query) | ast::Rows::Lateral(query) => (self.sorted_subquery(query)?, None),
            ast::Rows::Windowed(windowed) => {
                let rows = self.windowed_rows(windowed)?;
                return self.aliased_join(rows, item);
            }
            ast::Rows::Joined(joined) => {
                let rows = self.joined(None, joined)?;
                return self.aliased_join(rows, item);
            }
            ast::Rows::Function(name, arguments) => return self.explode(Input::unit(), item, name, arguments),
        };
        let output = self.renamed(output, &item.columns)?;
        Ok(Input::of(output, item.alias.as_ref().or(name).map(|name| name.text.as_str())))
    }

    /// An alias takes the place of the names of the relations in a join.
    fn aliased_join(&self, mut rows: Input, item: &ast::FromItem) -> Result<Input> {
        if let Some(column) = item.columns.first() {
            return Err(self.unsupported(column.span, "renaming the columns of a join"));
        }
        if let Some(alias) = &item.alias {
            rows.scope.columns.retain(|column| !column.needs_qualifier);
            for column in &mut rows.scope.columns {
                column.qualifier = Some(alias.text.clone());
            }
            rows.scope.qualifiers = vec![alias.text.clone()];
        }
        Ok(rows)
    }

    /// Gives new names to a query's first columns.
    pub(super) fn renamed(&self, mut output: Output, names: &[Name]) -> Result<Output> {
        if let Some(extra) = names.get(output.visible) {
            let message = format!("there are more names than the {}", count(output.visible as u64, "column"));
            return Err(self.invalid(extra.span, message));
        }
        output.plan = output.plan.named(names.iter().map(|name| &name.text));
        Ok(output)
    }

    fn named_rows(&mut self, name: &Name, is_alone: bool) -> Result<Output> {
        if let Some(output) = self.common_table(name)? {
            return Ok(output);
        }
        if self.catalog.get(&name.text).is_none() && find_relation(Schema::PgCatalog, &name.text).is_some() {
            return self.system_rows(Schema::PgCatalog, name);
        }
        let entry = self.entry(name).map_err(|error| match error.hint() {
            None if name.text.contains(['.', '/']) => error.with_hint("a file's path goes in single quotes"),
            None => error.suggest(&name.text, self.common_tables.iter().map(|table| table.name.text.as_str())),
            Some(_) => error,
        })?;
        Ok(self.rows_of(entry, is_alone))
    }

    fn file_rows(&mut self, path: &Name, is_alone: bool) -> Result<Output> {
        let Some(entry) = self.catalog.file(&path.text) else {
            let error = self.error(ErrorKind::Unsupported, path.span, "no file can be read here");
            return Err(error.with_hint("declare a table for it: CREATE TABLE t WITH (PATH='…')"));
        };
        Ok(self.rows_of(entry, is_alone))
    }

    fn rows_of(&mut self, entry: &'a Entry, is_alone: bool) -> Output {
        self.first_read.get_or_insert(entry);
        let output = self.sorted_scan(entry);
        let is_table = match self.purpose {
            // A lookup has no meaning inside a recursion, so streams are tables of their events there.
            _ if self.in_recursion => true,
            _ if !entry.is_implied => false,
            Purpose::Stream => false,
            // With nothing to be joined to, a stream has the table's answer, and in the order of the file.
            Purpose::Pull | Purpose::Push => !is_alone,
            Purpose::View => true,
        };
        if is_table { output.into_table() } else { output }
    }

    pub(super) fn entry(&self, name: &Name) -> Result<&'a Arc<Entry>> {
        self.at(name.span, self.catalog.find(&name.text))
    }

    pub(super) fn scan_as(&self, entry: &Entry, qualifier: &Name) -> Input {
        Input::of(self.scan(entry), Some(&qualifier.text))
    }

    /// A view with its order. A pull query finds the columns that a view only sorts by in that view's part.
    fn sorted_scan(&self, entry: &Entry) -> Output {
        let output = self.scan(entry);
        match entry.sorted_part.and_then(|part| self.catalog.by_id(part)) {
            _ if self.options.is_format_1 => output,
            Some(part) if self.purpose == Purpose::Pull => Output {
                plan: self.scan(part).plan.named(output.columns().iter().map(|field| &field.name)),
                order: part.order.clone(),
                ..output
            },
            _ => Output { order: entry.order.clone(), ..output },
        }
    }

    fn scan(&self, entry: &Entry) -> Output {
        let relation = &entry.relation;
        let mut plan = Plan::get(relation);
        // Readers have only the visible columns of a table.
        if self.purpose == Purpose::Pull && !relation.is_stream() {
            plan.node = Node::Get { relation: relation.id, columns: (0..relation.visible).collect() }.into();
            plan.columns = relation.visible_columns().into();
        }
        Output {
            topic_key: Some(entry.topic.key.clone()).filter(|key| !key.is_empty()),
            window: entry.topic.window,
            has_sessions: entry.topic.has_sessions,
            last_instant: entry.last_instant,
            synonyms: entry.synonyms.clone(),
            ..Output::new(plan, relation.visible)
        }
    }

    /// Each left row with each value of a function such as `UNNEST`.
    pub(super) fn explode(
        &mut self,
        left: Input,
        item: &ast::FromItem,
        name: &Name,
        arguments: &'a [ast::Expr],
    ) -> Result<Input> {
        let Input { plan, mut scope, event, marks } = left;
        let mut stage = Stage::new(plan);
        let call = self.in_scope(&scope, |binder| {
            let call = binder.row_source(name, arguments);
            let mut call = binder.at(item.span, call)?;
            binder.realize(&mut stage, &mut call.array, Place::new("FROM", item.span))?;
            Ok(call)
        })?;
        if let Some(extra) = item.columns.get(1) {
            return Err(self.invalid(extra.span, format!("{name} gives only one column")));
        }
        let index = event.map(|event| event.index);
        let plan = Plan::new(Node::Explode { input: stage.plan, calls: vec![call], index });
        let qualifier = item.alias.as_ref().unwrap_or(name);
        let column = item.columns.first().unwrap_or(qualifier);
        scope.columns.push(NamedColumn::new(Some(&qualifier.text), &column.text, plan.column(plan.width() - 1)));
        scope.qualifiers.push(qualifier.text.clone());
        self.check_height(&plan, item.span)?;
        // A table's key no longer tells its rows apart.
        let marks = if plan.is_stream() { marks } else { Marks::default() };
        Ok(Input { plan, scope, event, marks })
    }

    /// A table function, or any function that gives an array.
    fn row_source(&mut self, name: &Name, arguments: &'a [ast::Expr]) -> Result<TableCall> {
        if self.functions.is_table_function(&name.text) {
            let arguments = self.exprs(arguments)?;
            return self.functions.table_call(&name.text, arguments);
        }
        let value = match self.macro_named(&name.text) {
            Some(called) => self.macro_value(called, arguments, name.span)?,
            None => self.scalar_call(&name.text, arguments)?,
        };
        match value {
            // Queries of the catalog are written for PostgreSQL, where these give their array as one value.
            _ if self.reads_system && name.text.to_lowercase().ends_with("_to_array") => {
                Ok(TableCall { array: Expr::operator(Function::MakeArray, vec![value])? })
            }
            array @ Expr { data_type: DataType::Array(_), .. } => Ok(TableCall { array }),
            _ => Err(self.error(ErrorKind::Type, name.span, format!("{name} gives neither rows nor an array"))),
        }
    }
}

/// Whether an item of `FROM` may read the columns of those before it.
pub(super) fn reads_left(item: &ast::FromItem) -> bool {
    matches!(item.rows, ast::Rows::Lateral(_) | ast::Rows::Function(..))
}

/// What qualifies a file's columns if it has no alias: `flights` for `data/flights.csv.gz`.
fn stem_of(path: &str) -> &str {
    Path::new(path).file_prefix().and_then(OsStr::to_str).unwrap_or(path)
}
