//! The operators of a physical plan, as plain data. Their columns are laid out as the logical plan's are.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Aggregate;
use crate::expr::{Expr, Strategy, TableCall};
use crate::plan::{
    ChangeTime, ClockTest, Inequality, Interval, JoinKey, JoinKind, OverCall, Ranking, RelationId, SetOperator, Unique,
    Window,
};
use crate::runtime::StreamTime;
use crate::value::{Batch, Column, DataType, Field, SortOrder, Value};

/// An operator's position in its plan.
pub(crate) type OperatorId = usize;

/// Names a piece of one relation's saved state.
pub(crate) type StateId = u32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Operator {
    pub(crate) kind: OperatorKind,
    pub(crate) inputs: Vec<OperatorId>,
    pub(crate) columns: Arc<[Field]>,
    pub(crate) is_stream: bool,
    /// Whether it keeps steps apart, whatever reads the view. Otherwise it does so only for a reader that needs that.
    pub(crate) by_step: bool,
    /// Whether a recursion's own rows pass through it. It then runs once for each iteration, on differential's operators.
    pub(crate) is_iterated: bool,
    /// Set if its state is saved in checkpoints.
    pub(crate) saved: Option<StateId>,
    pub(crate) input_properties: InputProperties,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum OperatorKind {
    /// A source's records as they come. Columns that are not `kept` are left unread.
    Records {
        kept: Vec<usize>,
    },
    /// Turns each record of a keyed table whose row no view wants into the deletion of its key.
    Sift {
        predicate: Expr,
    },
    /// The row of each key, which a record replaces. With a `version`, only one that is no older does.
    Upsert {
        layout: TableLayout,
        version: Option<usize>,
    },
    /// The copies of each row in a table with no key. It refuses to remove more than there are.
    CountCopies {
        layout: TableLayout,
    },
    /// Keeps from a source table the steps that would break these.
    Unique {
        constraints: Vec<Unique>,
    },
    /// These columns of another relation, counting hidden ones.
    Read {
        relation: RelationId,
        columns: Vec<usize>,
    },
    Values {
        rows: Vec<Vec<Value>>,
    },
    Project {
        expressions: Vec<Expr>,
    },
    Filter {
        predicate: Expr,
    },
    /// A comparison that changes as the clock moves.
    Clock(ClockTest),
    Explode {
        calls: Vec<TableCall>,
        index: Option<usize>,
    },
    Union,
    /// Events as rows, which takes no work.
    Collect,
    /// Passes events on and keeps them, so that a restart can rebuild the operators that read them.
    History,
    Changelog {
        key: Vec<usize>,
        time: ChangeTime,
    },
    Distinct,
    SetOperation {
        operator: SetOperator,
        all: bool,
    },
    Join(Join),
    AssignWindows {
        time: Expr,
        window: Window,
    },
    Aggregate(Aggregate),
    TopN(TopN),
    Over(Over),
    /// Its inputs are the base, and the step that derives more rows.
    Recursive {
        all: bool,
    },
    /// The rows so far of the recursion whose step this is in.
    RowsSoFar,
}

/// Which of a source table's columns its state holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TableLayout {
    pub(crate) key: Vec<usize>,
    pub(crate) value: Vec<usize>,
    /// Those that anything reads.
    pub(crate) kept: Vec<usize>,
}

impl TableLayout {
    /// Puts what it holds in its places among the table's columns, of which there are `width`.
    pub(crate) fn whole_rows(&self, keys: &Batch, values: &Batch, width: usize) -> Batch {
        let mut columns = vec![Column::unread(keys.len()); width];
        let held = self.key.iter().chain(&self.value);
        for (&index, column) in held.zip(keys.columns().iter().chain(values.columns())) {
            columns[index] = column.clone();
        }
        Batch::new(columns, keys.len())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Join {
    pub(crate) kind: JoinKind,
    pub(crate) keys: Vec<JoinKey>,
    pub(crate) machine: JoinMachine,
    /// What the machine asks about each pair, because that decides which rows stand alone.
    pub(crate) pair_condition: Option<Expr>,
    /// An inner join's condition, which is a filter on whole columns afterwards.
    pub(crate) filter: Option<Expr>,
    /// Up to two terms of the condition, by which each key's rows are kept in order and searched.
    #[serde(default)]
    pub(crate) bounds: Vec<Inequality>,
    /// The input, if any, that reads a source table whose key the `keys` are, in order. Wherever that table runs beside
    /// the join, its rows are looked up there and not kept again.
    #[serde(default)]
    pub(crate) indexed: Option<usize>,
    /// The input, if any, that every worker gets all of. The other is then spread evenly, however hot its keys.
    #[serde(default)]
    pub(crate) broadcast: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum JoinMachine {
    /// Keeps both sides by key.
    Hash,
    /// The same, and counts each row's matches under the bounds and the pair condition.
    Conditional,
    /// Keeps the left rows in the order of its one bound, which is its whole condition, and of the right only that.
    Extreme,
    /// Keeps only the right side.
    Lookup,
    Interval(Interval),
    AsOf {
        left_time: Expr,
        right_time: Expr,
        strict: bool,
        forward: bool,
    },
    /// Differential's join, inside a recursion.
    Iterated,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TopN {
    pub(crate) group: Vec<Expr>,
    pub(crate) order: Vec<(Expr, SortOrder)>,
    pub(crate) offset: u64,
    pub(crate) limit: Option<u64>,
    pub(crate) ranking: Option<Ranking>,
    pub(crate) strategy: Strategy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Over {
    pub(crate) partition: Vec<Expr>,
    pub(crate) order: Vec<(Expr, SortOrder)>,
    pub(crate) calls: Vec<OverCall>,
}

/// What the planner knew of a stateful operator's inputs. It serves `explain` and warnings, and changes nothing that runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct InputProperties {
    /// Whether the rows that it keeps pile up for as long as events come.
    pub(crate) grows: bool,
    /// For a multiset aggregate or top-N, what takes its rows back.
    pub(crate) retracted_by: Option<String>,
    /// For a lookup, the sources of its events.
    pub(crate) event_sources: Vec<RelationId>,
    /// For a join, whether nothing but its condition keeps any of many rows from meeting any of many others.
    #[serde(default)]
    pub(crate) is_quadratic: bool,
}

impl Operator {
    pub(super) fn new(kind: OperatorKind, inputs: Vec<OperatorId>, columns: Arc<[Field]>, is_stream: bool) -> Self {
        Self {
            kind,
            inputs,
            columns,
            is_stream,
            by_step: is_stream,
            is_iterated: false,
            saved: None,
            input_properties: InputProperties::default(),
        }
    }

    pub(crate) fn types(&self) -> Vec<DataType> {
        self.columns.iter().map(|field| field.data_type.clone()).collect()
    }

    /// The stream time that closes its windows or expires its events, if it has any.
    pub(crate) fn closing_time(&self) -> Option<StreamTime> {
        let of_interval = || self.interval().map(Interval::closing_time);
        self.window().map(Window::closing_time).or_else(of_interval).filter(|time| !time.sources.is_empty())
    }

    /// The windows that it assigns or aggregates.
    pub(crate) fn window(&self) -> Option<&Window> {
        match &self.kind {
            OperatorKind::AssignWindows { window, .. } => Some(window),
            OperatorKind::Aggregate(aggregate) => Some(&aggregate.machine.windowing()?.window),
            _ => None,
        }
    }

    /// The bounds of an interval join.
    pub(crate) fn interval(&self) -> Option<&Interval> {
        match &self.kind {
            OperatorKind::Join(Join { machine: JoinMachine::Interval(interval), .. }) => Some(interval),
            _ => None,
        }
    }
}

impl Join {
    /// Whether equal keys decide which rows stand alone, and with any bounds which pairs reach its filter.
    pub(crate) fn is_on_equal_keys(&self) -> bool {
        let is_plain = self.pair_condition.is_none() && (self.bounds.is_empty() || self.kind == JoinKind::Inner);
        is_plain && matches!(self.machine, JoinMachine::Hash | JoinMachine::Conditional | JoinMachine::Lookup)
    }

    /// What a pair must satisfy besides its keys, wherever that is tested.
    pub(crate) fn condition(&self) -> Option<&Expr> {
        self.pair_condition.as_ref().or(self.filter.as_ref())
    }
}
