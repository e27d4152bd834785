//! Constructors, which work out a node's columns and kind.
//!
//! A computed column is nameless unless its maker names it. Planning ends by naming such columns after their contents.

use super::{
    Aggregate, Apply, ApplyKind, Join, JoinKind, JoinTiming, Node, OverCall, Plan, Relation, RelationKind, WindowShape,
    event_columns,
};
use crate::expr::{AggregateCall, Expr};
use crate::value::{DataType, Field, Value};

/// A window's start and its end.
const WINDOW_COLUMNS: usize = 2;

impl Plan {
    /// Any node that has inputs. Leaves have constructors of their own.
    pub(crate) fn new(node: Node) -> Self {
        Self { columns: columns_of(&node).into(), kind: kind_of(&node), node: Box::new(node) }
    }

    /// All the columns of a relation, hidden ones included.
    pub(crate) fn get(relation: &Relation) -> Self {
        let node = Node::Get { relation: relation.id, columns: (0..relation.columns.len()).collect() };
        Self { node: Box::new(node), columns: relation.columns.as_slice().into(), kind: relation.kind }
    }

    pub(crate) fn values(columns: Vec<Field>, rows: Vec<Vec<Value>>) -> Self {
        Self { node: Box::new(Node::Values { rows }), columns: columns.into(), kind: RelationKind::Table }
    }

    pub(crate) fn recursive_rows(id: u32, columns: Vec<Field>) -> Self {
        Self { node: Box::new(Node::RecursiveRows { id }), columns: columns.into(), kind: RelationKind::Table }
    }

    pub(crate) fn project(self, expressions: Vec<Expr>) -> Self {
        Self::new(Node::Project { input: self, expressions })
    }

    /// These columns, in this order.
    pub(crate) fn select(self, columns: impl IntoIterator<Item = usize>) -> Self {
        let columns: Vec<usize> = columns.into_iter().collect();
        if columns.iter().copied().eq(0..self.width()) {
            return self;
        }
        let expressions = columns.into_iter().map(|column| self.column(column)).collect();
        self.project(expressions)
    }

    /// A projection, unless the expressions are just the columns in their order.
    pub(super) fn project_if_needed(self, expressions: Vec<Expr>) -> Self {
        match expressions.iter().map(Expr::as_column).collect::<Option<Vec<usize>>>() {
            Some(columns) => self.select(columns),
            None => self.project(expressions),
        }
    }

    /// All the columns, then these.
    pub(crate) fn extend(self, expressions: impl IntoIterator<Item = Expr>) -> Self {
        let expressions = (0..self.width()).map(|column| self.column(column)).chain(expressions).collect();
        self.project(expressions)
    }

    /// Renames the first columns.
    pub(crate) fn named(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut columns = self.columns.to_vec();
        for (column, name) in columns.iter_mut().zip(names) {
            column.name = name.into();
        }
        self.columns = columns.into();
        self
    }

    pub(crate) fn filter(self, predicate: Expr) -> Self {
        Self::new(Node::Filter { input: self, predicate })
    }

    pub(crate) fn union(inputs: Vec<Plan>) -> Self {
        Self::new(Node::Union { inputs })
    }

    /// A stream's events as a table, or a table as it is.
    pub(crate) fn collect(self) -> Self {
        if self.is_stream() { Self::new(Node::Collect { input: self }) } else { self }
    }

    pub(crate) fn distinct(self) -> Self {
        Self::new(Node::Distinct { input: self })
    }

    /// A join whose keys are yet to be found in its condition.
    pub(crate) fn join(self, right: Plan, kind: JoinKind, condition: Option<Expr>, timing: JoinTiming) -> Self {
        Self::new(Node::Join(Join { left: self, right, kind, keys: Vec::new(), condition, timing }))
    }

    pub(crate) fn apply(self, right: Plan, kind: ApplyKind) -> Self {
        Self::new(Node::Apply(Apply { left: self, right, kind }))
    }

    /// An aggregate with no window.
    pub(crate) fn aggregate(self, group: Vec<Expr>, calls: Vec<AggregateCall>) -> Self {
        Self::new(Node::Aggregate(Aggregate { input: self, group, calls, windowing: None }))
    }

    /// How many columns there are.
    pub(crate) fn width(&self) -> usize {
        self.columns.len()
    }
}

impl Aggregate {
    pub(crate) fn has_sessions(&self) -> bool {
        self.windowing.as_ref().is_some_and(|windowing| matches!(windowing.window.shape, WindowShape::Session { .. }))
    }

    /// How many columns come before those of the calls.
    pub(crate) fn key_width(&self) -> usize {
        if self.has_sessions() { self.group.len() + WINDOW_COLUMNS } else { self.group.len() }
    }
}

impl JoinKind {
    /// Whether the right side's columns are in the output.
    pub(crate) fn shows_right(self) -> bool {
        matches!(self, Self::Inner | Self::Left | Self::Right | Self::Full)
    }

    /// Whether a left row with no match is padded with NULLs.
    pub(crate) fn preserves_left(self) -> bool {
        matches!(self, Self::Left | Self::Full)
    }

    /// Whether a right row with no match is padded with NULLs.
    pub(crate) fn preserves_right(self) -> bool {
        matches!(self, Self::Right | Self::Full)
    }
}

impl OverCall {
    pub(crate) fn data_type(&self) -> DataType {
        match self {
            Self::Rank(_) | Self::Ntile(_) => DataType::BigInt,
            Self::PercentRank | Self::CumeDist => DataType::Double,
            Self::Shift { value, .. } | Self::Nth { value, .. } => value.data_type.clone(),
            Self::Aggregate { call, .. } => call.data_type.clone(),
        }
    }
}

fn kind_of(node: &Node) -> RelationKind {
    let is_stream = match node {
        Node::Project { input, .. }
        | Node::Filter { input, .. }
        | Node::Explode { input, .. }
        | Node::AssignWindows { input, .. }
        | Node::Apply(Apply { left: input, .. }) => input.is_stream(),
        Node::Union { inputs } => inputs.iter().all(Plan::is_stream),
        Node::Changelog(_) => true,
        Node::Join(join) => match join.timing {
            JoinTiming::Lookup | JoinTiming::Within(_) => true,
            JoinTiming::Always => join.kind == JoinKind::Inner && join.left.is_stream() && join.right.is_stream(),
            JoinTiming::AsOf { .. } => false,
        },
        _ => false,
    };
    if is_stream { RelationKind::Stream } else { RelationKind::Table }
}

pub(super) fn columns_of(node: &Node) -> Vec<Field> {
    if let Node::Project { input, expressions } = node {
        return expressions.iter().map(|expr| field_of(expr, input)).collect();
    }
    let mut columns = match node {
        Node::Aggregate(aggregate) => aggregate.group.iter().map(|expr| field_of(expr, &aggregate.input)).collect(),
        _ => node.inputs().first().map_or_else(Vec::new, |input| input.columns.to_vec()),
    };
    match node {
        Node::Explode { calls, .. } => columns.extend(calls.iter().map(|call| match &call.array.data_type {
            DataType::Array(element) => nameless(DataType::clone(element)),
            _ => nameless(DataType::Null),
        })),
        Node::Changelog(_) => {
            columns.push(Field::new("__deleted", DataType::Boolean));
            columns.extend(event_columns());
        }
        Node::Join(join) => columns.extend(joined_columns(join)),
        Node::Apply(Apply { right, kind: ApplyKind::Scalar, .. }) => columns.push(right.columns[0].clone()),
        Node::Apply(Apply { right, kind: ApplyKind::Lateral { .. }, .. }) => columns.extend_from_slice(&right.columns),
        Node::Apply(_) => columns.push(nameless(DataType::Boolean)),
        Node::AssignWindows { .. } => columns.extend(window_columns()),
        Node::Aggregate(aggregate) => {
            if aggregate.has_sessions() {
                columns.extend(window_columns());
            }
            columns.extend(aggregate.calls.iter().map(|call| nameless(call.data_type.clone())));
        }
        Node::TopN(top) if top.ranking.is_some() => columns.push(nameless(DataType::BigInt)),
        Node::Over(over) => columns.extend(over.calls.iter().map(|call| nameless(call.data_type()))),
        _ => {}
    }
    columns
}

/// What follows a join's left columns.
fn joined_columns(join: &Join) -> Vec<Field> {
    let mut columns = if join.kind.shows_right() { join.right.columns.to_vec() } else { Vec::new() };
    if join.kind == JoinKind::Mark {
        columns.push(nameless(DataType::Boolean));
    }
    if matches!(join.timing, JoinTiming::Within(_)) {
        columns.push(Field::new("$step", DataType::BigInt));
    }
    columns
}

fn field_of(expr: &Expr, input: &Plan) -> Field {
    match expr.as_column() {
        Some(column) => input.columns[column].clone(),
        None => nameless(expr.data_type.clone()),
    }
}

fn nameless(data_type: DataType) -> Field {
    Field::new("", data_type)
}

fn window_columns() -> [Field; WINDOW_COLUMNS] {
    [Field::new("windowstart", DataType::BigInt), Field::new("windowend", DataType::BigInt)]
}
