//! Syntax trees to statements and plans. Plans mirror the text, and the planner improves them.
//!
//! One [`Binder`] serves one statement, and each file adds the methods for one part of the language. The data that
//! they hand to each other is in `scope` (names), `input` (a `FROM` clause), `slot` and `stage` (a `SELECT` while it
//! is built) and `output` (a finished query).

mod alter;
mod assert;
mod call;
mod cast;
mod constraints;
mod correlation;
mod define;
mod dialect;
mod equality;
mod expression;
mod from;
mod grouping;
mod index;
mod input;
mod insert;
mod inspect;
mod join;
mod join_key;
mod lateral;
mod limits;
mod macros;
mod output;
mod over;
mod pair;
mod parameter;
mod postgres_names;
mod projection;
mod query;
mod read;
mod recursion;
mod replace;
mod resolve;
mod returning;
mod row;
mod scope;
mod select;
mod set_operation;
mod slot;
mod stage;
mod subquery;
mod system;
mod timed_join;
mod types;
mod values;
mod view;
mod window_frame;
mod windowed_rows;
mod write;
mod zone;

use std::collections::HashMap;

pub(super) use self::replace::bind_again;

use self::query::CommonTable;
use self::scope::QueryFrame;
use super::syntax::{Expanded, Source, Span, ast, unknown_listing};
use super::{BindOptions, Bound, Catalog, ConnectionCommand, Entry, Parsed, Savepoint, Setting, Statement};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Expr, Functions};
use crate::plan::with_stack_for;
use crate::value::DataType;

/// Resolves a statement's names and checks its types. The catalog is not changed: see [`Catalog::apply`].
pub(crate) fn bind(parsed: &Parsed, catalog: &Catalog, options: BindOptions<'_>) -> Result<Bound> {
    let expanded = catalog.expand(parsed)?;
    let is_in_doubt = dialect::is_in_doubt(parsed, &expanded.tree.root, catalog, options);
    let BindOptions {
        endless,
        is_stored,
        replaces,
        name,
        spared,
        predecessors,
        parameters,
        client,
        dialect,
        is_format_1,
        is_implied,
        standing,
        ..
    } = options;
    let bound = match &expanded.tree.root {
        // Only a source needs `infer`, which may not leave this thread.
        ast::Statement::Create(create) if create.query.is_none() => {
            bind_expanded(&expanded, catalog, options, is_in_doubt)
        }
        _ => with_stack_for(expanded.tree.depth, || {
            let options = BindOptions {
                endless,
                is_stored,
                replaces,
                name,
                spared,
                predecessors,
                infer: None,
                parameters,
                client,
                dialect,
                is_format_1,
                is_implied,
                standing,
            };
            bind_expanded(&expanded, catalog, options, is_in_doubt)
        })?,
    };
    bound.map_err(|error| parsed.locate(error))
}

fn bind_expanded(expanded: &Expanded, catalog: &Catalog, options: BindOptions<'_>, is_in_doubt: bool) -> Result<Bound> {
    let mut binder = Binder {
        catalog,
        functions: catalog.functions.in_dialect(options.dialect.unwrap_or(catalog.functions.dialect())),
        is_in_doubt,
        options,
        source: &expanded.source,
        span: expanded.span,
        purpose: Purpose::Pull,
        frames: Vec::new(),
        common_tables: Vec::new(),
        parameters: options.parameters.to_vec(),
        recursions: 0,
        in_recursion: false,
        copied: 0,
        first_read: None,
        field_spellings: HashMap::new(),
        is_definition: matches!(expanded.tree.root, ast::Statement::Create(_) | ast::Statement::Alter(_)),
        query_depth: 0,
        has_one_input: expanded.tree.inputs == 1,
        in_macro: false,
        reads_system: false,
        casts_to_oids: false,
        setting_changes: Vec::new(),
    };
    let statement = binder.statement(&expanded.tree.root)?;
    let has_oid_arrays = binder.casts_to_oids && binder.first_read.is_none();
    let Binder { parameters, reads_system, setting_changes, .. } = binder;
    let parameters = parameters.into_iter().map(text_if_untyped).collect();
    Ok(Bound { statement, parameters, reads_system, has_oid_arrays, setting_changes })
}

/// A parameter or a column that nothing has given a type is text.
fn text_if_untyped(data_type: DataType) -> DataType {
    if data_type == DataType::Null { DataType::Varchar } else { data_type }
}

struct Binder<'a> {
    catalog: &'a Catalog,
    /// In the statement's dialect.
    functions: Functions,
    /// Whether that is only a guess.
    is_in_doubt: bool,
    options: BindOptions<'a>,
    source: &'a Source,
    /// The whole statement.
    span: Span,
    purpose: Purpose,
    /// The query being bound comes last, after those whose rows it can read.
    frames: Vec<QueryFrame<'a>>,
    common_tables: Vec<CommonTable<'a>>,
    /// `Null` where a type is not known yet.
    parameters: Vec<DataType>,
    /// How many recursive queries have been bound, which numbers them.
    recursions: u32,
    /// Whether the further rows of a recursive query are being bound.
    in_recursion: bool,
    /// The size of all that was duplicated, which a short text can make exponential.
    copied: usize,
    /// The first relation that the statement reads, whose formats a view inherits.
    first_read: Option<&'a Entry>,
    /// The first spelling of each field of a constructed struct, so that case makes no two expressions differ.
    field_spellings: HashMap<String, &'a str>,
    is_definition: bool,
    /// How many queries are being bound, one inside another.
    query_depth: usize,
    /// Whether its `FROM` clauses have just one name or path.
    has_one_input: bool,
    in_macro: bool,
    /// As in [`Bound`].
    reads_system: bool,
    casts_to_oids: bool,
    setting_changes: Vec<[Expr; 3]>,
}

/// What becomes of a query's rows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// They are read once, from what readers see of tables.
    Pull,
    Push,
    View,
    /// A view that has to be a stream.
    Stream,
}

impl<'a> Binder<'a> {
    fn statement(&mut self, statement: &'a ast::Statement) -> Result<Statement> {
        use ast::Statement as Tree;
        match statement {
            Tree::Create(create) => self.create(create),
            Tree::CreateType { name, definition, if_not_exists } => self.create_type(name, definition, *if_not_exists),
            Tree::CreateIndex(create) => self.create_index(create),
            Tree::DropIndex { name, if_exists } => self.drop_index(name, *if_exists),
            Tree::Alter(alter) => self.alter(alter),
            Tree::Drop { names, kind, if_exists, cascade } => self.drop(names, *kind, *if_exists, *cascade),
            Tree::DropType { name, if_exists } => self.drop_type(name, *if_exists),
            Tree::Terminate(name) => self.terminate(name),
            Tree::Insert { target, alias, columns, options, rows, conflict } => {
                let insert = self.insert(target, columns, options, rows)?;
                match conflict {
                    Some(conflict) => self.on_conflict(insert, alias.as_ref().unwrap_or(target), conflict),
                    None => Ok(insert),
                }
            }
            Tree::Returning { write, items } => self.returning(write, items),
            Tree::Update { target, alias, assignments, filter } => {
                self.update(target, alias.as_ref(), assignments, filter.as_ref())
            }
            Tree::Delete { target, alias, filter } => self.delete(target, alias.as_ref(), filter.as_ref()),
            Tree::Connection(command) => self.connection_command(command),
            Tree::ShowSetting(name) => Err(unknown_listing(self.source, name)),
            Tree::Query(query) => self.read(query),
            Tree::Wait(position) => self.wait(position.as_ref()),
            Tree::Show(listing) => Ok(self.show(*listing)),
            Tree::Describe(name) => self.describe(name),
            Tree::DescribeQuery(query) => self.describe_query(query),
            Tree::DescribeFunction(name) => self.describe_function(name),
            Tree::Explain { subject, analyze } => self.explain(subject, *analyze),
            Tree::Variable { name, value } => Ok(Statement::Set(Setting::Variable(name.text.clone(), value.clone()))),
            Tree::Setting { name, value, .. } => self.setting(name, value),
            Tree::AssertValues { target, columns, values, tombstone } => {
                self.assert_values(target, columns, values, *tombstone)
            }
            Tree::AssertRelation(expected) => self.assert_relation(expected),
            Tree::CopyIn { target, columns, options } => self.copy_in(target, columns, options),
            Tree::CopyOut { query, options } => {
                Ok(Statement::CopyOut { query: self.read(query)?.into(), options: options.clone() })
            }
        }
    }

    /// An engine has transactions, but no connection.
    fn connection_command(&self, command: &ConnectionCommand) -> Result<Statement> {
        match command {
            &ConnectionCommand::Begin { read_only, repeatable_read, .. } => {
                Ok(Statement::Begin { read_only, repeatable_read })
            }
            ConnectionCommand::Commit => Ok(Statement::Commit),
            ConnectionCommand::Rollback => Ok(Statement::Rollback),
            ConnectionCommand::Savepoint(name) => Ok(Statement::Savepoint(Savepoint::Make, name.clone())),
            ConnectionCommand::Release(name) => Ok(Statement::Savepoint(Savepoint::Release, name.clone())),
            ConnectionCommand::RollbackTo(name) => Ok(Statement::Savepoint(Savepoint::RollBackTo, name.clone())),
            _ => Err(self.error(ErrorKind::Unsupported, self.span, "only a client of the server can send this")),
        }
    }

    fn is_view(&self) -> bool {
        matches!(self.purpose, Purpose::View | Purpose::Stream)
    }

    fn error(&self, kind: ErrorKind, span: Span, message: impl Into<String>) -> Error {
        self.source.error(kind, span, message)
    }

    fn invalid(&self, span: Span, message: impl Into<String>) -> Error {
        self.error(ErrorKind::Invalid, span, message)
    }

    fn unsupported(&self, span: Span, what: &str) -> Error {
        self.error(ErrorKind::Unsupported, span, format!("{what} is not supported"))
    }

    /// Gives a place to the errors of layers that know nothing of the text.
    fn at<T>(&self, span: Span, result: Result<T>) -> Result<T> {
        result.map_err(|error| self.source.locate(error, span))
    }
}
