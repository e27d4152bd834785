//! Syntax trees. Chains of `AND`, `OR`, joins and set operations are flat, so their length costs no stack.

use std::fmt;

use super::{ConnectionCommand, Span};
use crate::expr::Function;
use crate::plan::{JoinKind, RelationKind, SetOperator, WindowShape};
use crate::sql::CopyOptions;
use crate::sql::system::Schema;
use crate::value::{DataType, SortOrder, same_name};

#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub(crate) text: String,
    pub(crate) span: Span,
}

impl Name {
    pub(crate) fn is(&self, other: &str) -> bool {
        same_name(&self.text, other)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[derive(Debug)]
pub(crate) enum Statement {
    Create(Create),
    CreateType {
        name: Name,
        definition: Type,
        if_not_exists: bool,
    },
    CreateIndex(CreateIndex),
    Alter(Alter),
    /// A `VIEW` has no kind.
    Drop {
        names: Vec<Name>,
        kind: Option<RelationKind>,
        if_exists: bool,
        cascade: bool,
    },
    DropType {
        name: Name,
        if_exists: bool,
    },
    DropIndex {
        name: Name,
        if_exists: bool,
    },
    Terminate(Name),
    Insert {
        target: Name,
        alias: Option<Name>,
        columns: Vec<Name>,
        options: Vec<Property>,
        rows: Box<Query>,
        conflict: Option<Box<OnConflict>>,
    },
    Returning {
        write: Box<Statement>,
        items: Vec<SelectItem>,
    },
    Update {
        target: Name,
        alias: Option<Name>,
        assignments: Vec<(Name, Expr)>,
        filter: Option<Expr>,
    },
    Delete {
        target: Name,
        alias: Option<Name>,
        filter: Option<Expr>,
    },
    /// Of these an engine takes only the ends of a transaction.
    Connection(ConnectionCommand),
    /// `SHOW` of something that is no listing.
    ShowSetting(Name),
    /// `WAIT FOR LSN position`, or with none `WAIT FOR POSTGRES`.
    Wait(Option<Expr>),
    Query(Box<Query>),
    Show(Listing),
    Describe(Name),
    DescribeQuery(Box<Query>),
    DescribeFunction(Name),
    Explain {
        subject: Explained,
        analyze: bool,
    },
    Variable {
        name: Name,
        value: Option<String>,
    },
    /// `SET`, `RESET` or `UNSET` of one of the engine's properties.
    Setting {
        name: String,
        value: Option<String>,
        /// What a server does instead.
        for_connection: Option<ConnectionCommand>,
    },
    AssertValues {
        target: Name,
        columns: Vec<Name>,
        values: Vec<Expr>,
        tombstone: bool,
    },
    AssertRelation(Create),
    CopyIn {
        target: Name,
        columns: Vec<Name>,
        options: CopyOptions,
    },
    CopyOut {
        query: Box<Query>,
        options: CopyOptions,
    },
}

impl Statement {
    /// What a write calls the relation that it writes to.
    pub(crate) fn target_alias(&self) -> Option<&Name> {
        match self {
            Self::Insert { target, alias, .. }
            | Self::Update { target, alias, .. }
            | Self::Delete { target, alias, .. } => Some(alias.as_ref().unwrap_or(target)),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub(crate) struct OnConflict {
    pub(crate) target: ConflictTarget,
    /// The assignments of `DO UPDATE`, and its `WHERE`.
    pub(crate) update: Option<Vec<(Name, Expr)>>,
    pub(crate) filter: Option<Expr>,
    pub(crate) span: Span,
}

#[derive(Debug)]
pub(crate) enum ConflictTarget {
    Any,
    Columns(Vec<Name>),
    Constraint(Name),
}

#[derive(Debug)]
pub(crate) struct Create {
    pub(crate) name: Name,
    /// A `VIEW` has no kind: its query decides.
    pub(crate) kind: Option<RelationKind>,
    pub(crate) or_replace: bool,
    pub(crate) if_not_exists: bool,
    pub(crate) read_only: bool,
    pub(crate) columns: Vec<ColumnDefinition>,
    pub(crate) key: Vec<Name>,
    pub(crate) checks: Vec<Check>,
    pub(crate) unique: Vec<IndexKey>,
    pub(crate) options: Vec<Property>,
    pub(crate) query: Option<Box<Query>>,
}

#[derive(Debug)]
pub(crate) struct ColumnDefinition {
    pub(crate) name: Name,
    /// With none, it comes from the input or the query.
    pub(crate) data_type: Option<Type>,
    pub(crate) not_null: bool,
    pub(crate) default: Option<Expr>,
}

#[derive(Debug)]
pub(crate) struct Check {
    pub(crate) name: Option<Name>,
    pub(crate) condition: Expr,
}

/// The columns of an index, or of a `UNIQUE` constraint.
#[derive(Debug)]
pub(crate) struct IndexKey {
    pub(crate) name: Option<Name>,
    pub(crate) columns: Vec<Name>,
    pub(crate) is_unique: bool,
}

impl IndexKey {
    /// Its own name, or else one after its table and its columns.
    pub(crate) fn name_on(&self, table: &str) -> String {
        if let Some(name) = &self.name {
            return name.text.clone();
        }
        let columns: Vec<&str> = self.columns.iter().map(|column| column.text.as_str()).collect();
        format!("{table}_{}_{}", columns.join("_"), if self.is_unique { "key" } else { "idx" })
    }
}

#[derive(Debug)]
pub(crate) struct CreateIndex {
    pub(crate) table: Name,
    pub(crate) key: IndexKey,
    pub(crate) if_not_exists: bool,
}

/// One option of a `WITH` clause.
#[derive(Debug)]
pub(crate) struct Property {
    pub(crate) name: Name,
    pub(crate) value: String,
    pub(crate) span: Span,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Listing {
    Relations(Option<RelationKind>),
    Queries,
    Indexes,
    Topics,
    Types,
    Functions,
    Variables,
    Properties,
}

#[derive(Debug)]
pub(crate) enum Explained {
    Everything,
    View(Name),
    Statement(Box<Statement>),
}

#[derive(Debug)]
pub(crate) enum Type {
    Plain(DataType),
    /// `NUMERIC` or `DECIMAL`, with no scale.
    Numeric,
    /// A time with fewer than six digits in its fraction, such as `TIMESTAMP(0)`. Only a cast heeds the number.
    Coarse(DataType, u32),
    Array(Box<Type>),
    Map(Box<Type>, Box<Type>),
    Struct(Vec<(Name, Type)>),
    /// From `CREATE TYPE`, or a built-in type whose name that may take.
    Named(Name),
}

#[derive(Debug)]
pub(crate) struct Query {
    pub(crate) with: Vec<CommonTable>,
    pub(crate) body: Body,
    pub(crate) order: Vec<OrderItem>,
    pub(crate) limit: Option<Expr>,
    pub(crate) with_ties: bool,
    pub(crate) offset: Option<Expr>,
    pub(crate) emit: Option<(Emit, Span)>,
    pub(crate) span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Emit {
    Changes,
    Final,
}

#[derive(Debug)]
pub(crate) struct CommonTable {
    pub(crate) name: Name,
    pub(crate) columns: Vec<Name>,
    /// Whether it is under `WITH RECURSIVE` and reads itself.
    pub(crate) recursive: bool,
    pub(crate) query: Box<Query>,
}

#[derive(Debug)]
pub(crate) enum Body {
    Select(Box<Select>),
    Values(Vec<Vec<Expr>>),
    Nested(Box<Query>),
    /// Applied from left to right.
    Chain(Box<Body>, Vec<SetStep>),
}

#[derive(Debug)]
pub(crate) struct SetStep {
    /// `None` is `UNION`.
    pub(crate) operator: Option<SetOperator>,
    pub(crate) all: bool,
    pub(crate) body: Body,
    pub(crate) span: Span,
}

#[derive(Debug, Default)]
pub(crate) struct Select {
    pub(crate) distinct: bool,
    pub(crate) distinct_on: Vec<Expr>,
    pub(crate) items: Vec<SelectItem>,
    pub(crate) from: Vec<Joined>,
    pub(crate) window: Option<TimeWindow>,
    pub(crate) filter: Option<Expr>,
    pub(crate) group: Option<GroupBy>,
    pub(crate) partition: Vec<Expr>,
    pub(crate) having: Option<Expr>,
    pub(crate) named_windows: Vec<(Name, Over)>,
    pub(crate) qualify: Option<Expr>,
    pub(crate) span: Span,
}

#[derive(Debug)]
pub(crate) enum SelectItem {
    Expr {
        expr: Expr,
        alias: Option<Name>,
    },
    Star {
        qualifier: Option<Name>,
        except: Vec<Name>,
        span: Span,
    },
    /// `expr->*`.
    Fields(Expr),
}

#[derive(Debug)]
pub(crate) enum GroupBy {
    All,
    /// Each set lists positions in `expressions`. A plain `GROUP BY` has one set.
    Sets {
        expressions: Vec<Expr>,
        sets: Vec<Vec<usize>>,
    },
}

#[derive(Debug)]
pub(crate) struct OrderItem {
    pub(crate) expr: Expr,
    pub(crate) order: SortOrder,
}

/// ksqlDB's `WINDOW` clause, in milliseconds.
#[derive(Debug)]
pub(crate) struct TimeWindow {
    pub(crate) shape: WindowShape,
    pub(crate) grace: Option<i64>,
    pub(crate) retention: Option<i64>,
    pub(crate) span: Span,
}

#[derive(Debug)]
pub(crate) struct Joined {
    pub(crate) first: FromItem,
    pub(crate) joins: Vec<Join>,
}

#[derive(Debug)]
pub(crate) struct FromItem {
    pub(crate) rows: Rows,
    pub(crate) alias: Option<Name>,
    pub(crate) columns: Vec<Name>,
    pub(crate) span: Span,
}

#[derive(Debug)]
pub(crate) enum Rows {
    Named(Name),
    /// A path in quotes.
    File(Name),
    /// A relation of `pg_catalog` or `information_schema`, named with that.
    System(Schema, Name),
    Query(Box<Query>),
    Lateral(Box<Query>),
    Joined(Box<Joined>),
    Function(Name, Vec<Expr>),
    Windowed(Box<WindowedRows>),
}

/// `TUMBLE` or `HOP`.
#[derive(Debug)]
pub(crate) struct WindowedRows {
    pub(crate) input: FromItem,
    pub(crate) time: Expr,
    /// Only `HOP` has one.
    pub(crate) slide: Option<Expr>,
    pub(crate) size: Expr,
    pub(crate) offset: Option<Expr>,
}

#[derive(Debug)]
pub(crate) struct Join {
    pub(crate) right: FromItem,
    pub(crate) kind: JoinKind,
    pub(crate) as_of: bool,
    pub(crate) within: Option<Within>,
    pub(crate) constraint: Constraint,
    pub(crate) span: Span,
}

/// In milliseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Within {
    pub(crate) before: i64,
    pub(crate) after: i64,
    pub(crate) grace: Option<i64>,
}

#[derive(Debug)]
pub(crate) enum Constraint {
    None,
    On(Expr),
    Using(Vec<Name>),
    Natural,
}

#[derive(Debug)]
pub(crate) struct Expr {
    pub(crate) kind: Box<ExprKind>,
    pub(crate) span: Span,
}

#[derive(Debug)]
pub(crate) enum ExprKind {
    Null,
    Boolean(bool),
    Number(String),
    Text(String),
    Bytes(Vec<u8>),
    /// Counted from 0.
    Parameter(usize),
    /// A column, perhaps after its relation, and perhaps before fields of a struct.
    Path(Vec<Name>),
    Operator(Function, Vec<Expr>),
    Call(Box<Call>),
    Cast {
        value: Expr,
        to: Type,
        lenient: bool,
    },
    Between {
        value: Expr,
        low: Expr,
        high: Expr,
    },
    Case {
        subject: Option<Expr>,
        branches: Vec<(Expr, Expr)>,
        otherwise: Option<Expr>,
    },
    Field(Expr, Name),
    Struct(Vec<(Name, Expr)>),
    /// `(a, b)`.
    Row(Vec<Expr>),
    Lambda(Vec<Name>, Expr),
    Subquery(Box<Query>),
    Exists(Box<Query>),
    /// `value <comparison> ANY (query)`.
    Any {
        value: Expr,
        comparison: Function,
        query: Box<Query>,
    },
    /// `value <comparison> ANY (array)`.
    AnyElement {
        value: Expr,
        comparison: Function,
        array: Expr,
    },
}

#[derive(Debug)]
pub(crate) struct Call {
    pub(crate) name: Name,
    pub(crate) arguments: Vec<Expr>,
    pub(crate) distinct: bool,
    pub(crate) order: Vec<OrderItem>,
    pub(crate) within_group: bool,
    pub(crate) ignore_nulls: bool,
    pub(crate) filter: Option<Expr>,
    pub(crate) over: Option<Over>,
}

#[derive(Debug, Default)]
pub(crate) struct Over {
    /// The named window that this one extends.
    pub(crate) base: Option<Name>,
    pub(crate) partition: Vec<Expr>,
    pub(crate) order: Vec<OrderItem>,
    pub(crate) frame: Option<Frame>,
}

#[derive(Debug)]
pub(crate) struct Frame {
    pub(crate) unit: FrameUnit,
    pub(crate) start: FrameBound,
    pub(crate) end: FrameBound,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum FrameUnit {
    Rows,
    Range,
    Groups,
}

#[derive(Debug)]
pub(crate) enum FrameBound {
    Unbounded,
    Preceding(Expr),
    CurrentRow,
    Following(Expr),
}

impl Type {
    /// Whether it is or holds a `NUMERIC` with no scale.
    pub(crate) fn has_numeric(&self) -> bool {
        match self {
            Self::Numeric => true,
            Self::Array(element) => element.has_numeric(),
            Self::Map(key, value) => key.has_numeric() || value.has_numeric(),
            Self::Struct(fields) => fields.iter().any(|(_, field)| field.has_numeric()),
            Self::Plain(_) | Self::Coarse(..) | Self::Named(_) => false,
        }
    }
}

impl Query {
    pub(super) fn of(body: Body, span: Span) -> Self {
        Self {
            with: Vec::new(),
            body,
            order: Vec::new(),
            limit: None,
            with_ties: false,
            offset: None,
            emit: None,
            span,
        }
    }
}

impl Call {
    pub(super) fn plain(name: Name, arguments: Vec<Expr>) -> Self {
        let order = Vec::new();
        Self {
            name,
            arguments,
            distinct: false,
            order,
            within_group: false,
            ignore_nulls: false,
            filter: None,
            over: None,
        }
    }
}

impl Expr {
    /// The items of `(a, b)`, or else the expression alone.
    pub(super) fn into_row(self) -> Vec<Expr> {
        match *self.kind {
            ExprKind::Row(items) => items,
            _ => vec![self],
        }
    }
}

#[derive(Debug)]
pub(crate) struct Alter {
    pub(crate) name: Name,
    pub(crate) kind: RelationKind,
    pub(crate) added: Vec<ColumnDefinition>,
    pub(crate) checks: Vec<Check>,
    pub(crate) unique: Vec<IndexKey>,
    pub(crate) retyped: Vec<(Name, Type)>,
}
