//! The logical plan, as plain data. Columns are known by position.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{RelationId, RelationKind};
use crate::expr::{AggregateCall, Expr, Strategy, TableCall};
use crate::runtime::StreamTime;
use crate::value::{DataType, Field, SortOrder, Value};

/// An operator with its inputs, and what is known of its output.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) node: Box<Node>,
    /// The output. The names serve only `explain` and messages.
    pub(crate) columns: Arc<[Field]>,
    /// A stream's rows keep their own steps and are never retracted.
    pub(crate) kind: RelationKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Node {
    /// These columns of a named relation, counting hidden ones.
    Get {
        relation: RelationId,
        columns: Vec<usize>,
    },
    /// A constant table.
    Values {
        rows: Vec<Vec<Value>>,
    },
    Project {
        input: Plan,
        expressions: Vec<Expr>,
    },
    Filter {
        input: Plan,
        predicate: Expr,
    },
    /// The input's columns, then one for each call. Calls advance together, and shorter ones are padded with NULL.
    /// `index` is the input's `$index` column, which is extended with each row's position.
    Explode {
        input: Plan,
        calls: Vec<TableCall>,
        index: Option<usize>,
    },
    /// `UNION ALL` of inputs of one kind, with the same types.
    Union {
        inputs: Vec<Plan>,
    },
    /// A stream's events as the rows of a table.
    Collect {
        input: Plan,
    },
    /// A keyed table's changes as a stream: its columns, `__deleted`, then the hidden columns of a stream.
    Changelog(Changelog),
    /// One copy of each row.
    Distinct {
        input: Plan,
    },
    /// `INTERSECT` or `EXCEPT` of two tables with the same types.
    SetOperation {
        left: Plan,
        right: Plan,
        operator: SetOperator,
        all: bool,
    },
    Join(Join),
    /// A join whose right side may read the left row through `ExprKind::Outer`. None is left after planning.
    Apply(Apply),
    /// The input's columns, then `windowstart` and `windowend`: one row for each tumbling or hopping window that is
    /// still open. An event is reported as late for the others.
    AssignWindows {
        input: Plan,
        time: Expr,
        window: Window,
    },
    Aggregate(Aggregate),
    TopN(TopN),
    /// The input's columns, then one for each window function.
    Over(Over),
    /// The least table that holds `base` and what `step` derives from it. `all` keeps duplicates.
    Recursive {
        id: u32,
        base: Plan,
        step: Plan,
        all: bool,
    },
    /// Inside the `step` of the `Recursive` with this id, its rows so far.
    RecursiveRows {
        id: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum SetOperator {
    Intersect,
    Except,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Changelog {
    pub(crate) input: Plan,
    pub(crate) key: Vec<usize>,
    pub(crate) time: ChangeTime,
}

/// The `ROWTIME` of a changelog's events.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum ChangeTime {
    /// The time of the step, which a record of one of these sources made.
    Step(Vec<RelationId>),
    /// Computed from the row: the last instant of an `EMIT FINAL` window.
    Row(Expr),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Join {
    pub(crate) left: Plan,
    pub(crate) right: Plan,
    pub(crate) kind: JoinKind,
    pub(crate) keys: Vec<JoinKey>,
    /// What else a pair must satisfy, over the left columns and then the right.
    pub(crate) condition: Option<Expr>,
    pub(crate) timing: JoinTiming,
}

/// Which rows a join gives. Unless said otherwise they have the left columns, then the right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    /// The left rows that have a match, with only their own columns.
    Semi,
    /// The left rows that have none, with only their own columns.
    Anti,
    /// Every left row, then a `BOOLEAN` that says whether it has a match. It is never NULL.
    Mark,
}

/// Two expressions of one type, each over its own side, that are equal in every pair.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct JoinKey {
    pub(crate) left: Expr,
    pub(crate) right: Expr,
    /// Whether NULL matches NULL, as in `IS NOT DISTINCT FROM`.
    pub(crate) nulls_match: bool,
}

/// When rows meet. Times are expressions over their own side, of a type that is stored as an integer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum JoinTiming {
    /// Both sides are kept, and a change to either revises the result. The inner join of two streams is a stream.
    Always,
    /// Each left event meets the right table as it stands after the event's step. Not for `Right` or `Full`.
    Lookup,
    /// Two streams. After both sides' columns comes a `BIGINT`: the step that emitted the row.
    Within(Interval),
    /// Each left row meets the right row with the highest time at or before its own, or before it if `strict`.
    /// `Inner` or `Left`, with no `condition`. These times may be of any one type. If it looks `forward`, they are
    /// taken in the opposite order.
    AsOf { left_time: Expr, right_time: Expr, strict: bool, forward: bool },
}

/// A pair matches if `left_time - before <= right_time <= left_time + after`. All in milliseconds.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Interval {
    pub(crate) left_time: Expr,
    pub(crate) right_time: Expr,
    pub(crate) before: i64,
    pub(crate) after: i64,
    /// With none, nothing expires before the input ends.
    pub(crate) grace: Option<i64>,
    pub(crate) stream_time: StreamTime,
}

/// Runs `right` for each left row. If `left` is a stream, this is a lookup.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Apply {
    pub(crate) left: Plan,
    pub(crate) right: Plan,
    pub(crate) kind: ApplyKind,
}

/// What an `Apply` adds to each left row: one column, unless said otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum ApplyKind {
    /// The right side's only value: NULL if it has no row, and a problem if it has several.
    Scalar,
    Exists,
    /// `ANY`: the three-valued `OR` of this comparison over all right rows. It reads the left columns, then the
    /// right. `IN` is `= ANY`, and `ALL` is the negation of `ANY` of the negated comparison.
    Any(Expr),
    /// All the right columns, in one row for each right row. If there is none, `outer` gives one row of NULLs.
    Lateral {
        outer: bool,
    },
}

/// The grouping columns, then a session's `windowstart` and `windowend`, then one column for each call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Aggregate {
    pub(crate) input: Plan,
    /// With none and no window, there is one row even on empty input.
    pub(crate) group: Vec<Expr>,
    pub(crate) calls: Vec<AggregateCall>,
    pub(crate) windowing: Option<Windowing>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Windowing {
    pub(crate) window: Window,
    /// For a session, the event's time. Otherwise the input is under `AssignWindows`, and this is its `windowend`,
    /// which must also be the last of the grouping expressions.
    pub(crate) time: Expr,
    /// `EMIT FINAL`: a row appears only when its window closes.
    pub(crate) emit_final: bool,
}

/// A `WINDOW` clause, in milliseconds.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Window {
    pub(crate) shape: WindowShape,
    /// With none, and no retention, nothing closes before the input ends.
    pub(crate) grace: Option<i64>,
    pub(crate) retention: Option<i64>,
    pub(crate) stream_time: StreamTime,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum WindowShape {
    /// Tumbling if `advance == size`. With a time zone, windows follow its local clock.
    Hopping {
        size: i64,
        advance: i64,
        time_zone: Option<String>,
    },
    Session {
        gap: i64,
    },
}

/// The first rows of each group. With a `ranking`, the rank follows the input's columns as a `BIGINT`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct TopN {
    pub(crate) input: Plan,
    pub(crate) group: Vec<Expr>,
    /// Rows that tie here are ordered by their columns.
    pub(crate) order: Vec<(Expr, SortOrder)>,
    /// Rows of this rank or lower are skipped.
    pub(crate) offset: u64,
    /// How many ranks after the offset are kept.
    pub(crate) limit: Option<u64>,
    pub(crate) ranking: Option<Ranking>,
    pub(crate) strategy: Strategy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Ranking {
    RowNumber,
    Rank,
    DenseRank,
}

/// Window functions that share a `PARTITION BY` and an `ORDER BY`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Over {
    pub(crate) input: Plan,
    pub(crate) partition: Vec<Expr>,
    /// Rows that tie here are ordered by their columns.
    pub(crate) order: Vec<(Expr, SortOrder)>,
    pub(crate) calls: Vec<OverCall>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum OverCall {
    Rank(Ranking),
    PercentRank,
    CumeDist,
    Ntile(u64),
    /// `LEAD`, or `LAG` if the `BIGINT` `offset` is negative.
    Shift {
        value: Expr,
        offset: Expr,
        default: Expr,
    },
    /// `FIRST_VALUE` and `NTH_VALUE` count from 1, and `LAST_VALUE` is -1.
    Nth {
        value: Expr,
        nth: i64,
        frame: Frame,
    },
    Aggregate {
        call: AggregateCall,
        frame: Frame,
    },
}

/// The rows around a row. A bound of `None` is unbounded, and a negative one precedes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Frame {
    Rows {
        start: Option<i64>,
        end: Option<i64>,
    },
    /// Counts runs of rows that tie.
    Groups {
        start: Option<i64>,
        end: Option<i64>,
    },
    /// Distances along the sort key, in its own units: an `Int` (days for a date, microseconds for a timestamp),
    /// a `Double` or a `Decimal`. `Value::Int(0)` is the current row's peers, whatever the keys.
    Range {
        start: Option<Value>,
        end: Option<Value>,
    },
}

impl Window {
    /// The stream time that closes windows. Those that only the end of the input closes need none.
    pub(crate) fn closing_time(&self) -> StreamTime {
        let Some(wait) = self.grace.or(self.retention) else { return StreamTime::default() };
        let length = match self.shape {
            WindowShape::Hopping { size, .. } => size,
            WindowShape::Session { gap } => gap.saturating_add(1),
        };
        StreamTime { reach: length.saturating_add(wait), ..self.stream_time.clone() }
    }
}

impl Interval {
    /// The stream time that expires events. With no grace, only the end of the input does.
    pub(crate) fn closing_time(&self) -> StreamTime {
        let Some(grace) = self.grace else { return StreamTime::default() };
        let length = self.before.max(self.after).max(0).saturating_add(1);
        StreamTime { reach: length.saturating_add(grace), ..self.stream_time.clone() }
    }
}

impl Plan {
    pub(crate) fn types(&self) -> Vec<DataType> {
        self.columns.iter().map(|field| field.data_type.clone()).collect()
    }

    pub(crate) fn is_stream(&self) -> bool {
        self.kind == RelationKind::Stream
    }

    /// A reference to one of this plan's columns.
    pub(crate) fn column(&self, index: usize) -> Expr {
        Expr::column(index, self.columns[index].data_type.clone())
    }
}
