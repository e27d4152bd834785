//! What the workers are told, and what they reply. In a cluster all of it crosses the network.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::change_list::{ChangeList, bytes_of};
use super::sorted_changes::SortedChanges;
use crate::Error;
use crate::expr::Strategy;
use crate::operators::{Fuse, Size, Update, Work};
use crate::plan::physical::StateId;
use crate::plan::{PhysicalPlan, RelationId};
use crate::runtime::{Diff, Problem, Records, Round, Step};
use crate::spill::Traffic;
use crate::value::Row;

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Command {
    Install(Installation),
    Remove(RelationId),
    Watch(RelationId, Watch),
    Tap(RelationId, bool),
    /// These relations get no more records, and no view is added.
    End(BTreeSet<RelationId>),
    FindLargestGroups,
    /// From now on, replies say how saved state changes.
    Record,
    Round {
        round: Arc<Round>,
        feeds: Vec<Feed>,
        /// The relations that any worker has feeds for.
        fed: Vec<RelationId>,
        saves: Option<Saving>,
    },
}

/// What a reply is to hold of the state after its round. No commit may be open then.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Saving {
    /// All of that of some relations.
    Relations(Vec<RelationId>),
    /// Every change that no reply has had yet.
    Changes,
}

/// A relation to add.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Installation {
    pub(crate) id: RelationId,
    pub(crate) name: String,
    /// How many of the plan's columns are shown. The hidden ones follow them.
    pub(crate) visible: usize,
    pub(crate) plan: Arc<PhysicalPlan>,
    /// The stream that this view's events also go to, for a standing `INSERT INTO`.
    pub(crate) feeds: Option<RelationId>,
    /// A source has none, since nothing could go on without it.
    pub(crate) fuse: Option<Fuse>,
}

/// Whether a relation's changes are sent to the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Watch {
    Off,
    /// A table's changes are consolidated over each commit.
    Commits,
    /// A table's changes are consolidated only within each step.
    Steps,
}

/// Some of a round's input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Feed {
    /// `origin` names the file in problems.
    Records { relation: RelationId, records: Arc<Records>, rows: Range<usize>, numbering: Numbering, origin: Arc<str> },
    /// A table's rows, for a view that was added after them. They come at the round's first step.
    Seed { view: RelationId, table: RelationId, rows: Vec<(Row, Diff)> },
    /// State from a checkpoint, or from the relation that this one replaces. The round must be one silent step.
    Restore(SavedState),
    /// For a changelog that replaces another, the retractions of the rows that the other ended at. The same holds.
    Previous { view: RelationId, rows: Vec<(Row, Diff)> },
}

impl Feed {
    /// The relation whose dataflow takes it.
    pub(super) fn relation(&self) -> RelationId {
        match *self {
            Self::Records { relation, .. } | Self::Restore(SavedState { relation, .. }) => relation,
            Self::Seed { view, .. } | Self::Previous { view, .. } => view,
        }
    }

    /// About how much memory its rows take on their way through a dataflow.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Records { records, rows, .. } => rows.len() * (records.bytes() / records.batch.len().max(1)),
            Self::Seed { rows, .. } | Self::Previous { rows, .. } => bytes_of(rows),
            Self::Restore(state) => bytes_of(&state.entries),
        }
    }
}

/// The step and the number of each record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Numbering {
    /// Each record is a step.
    Consecutive {
        first: Step,
    },
    Listed {
        steps: Vec<Step>,
        records: Vec<u64>,
    },
}

/// Keys and values, with their diffs.
pub(crate) type SavedRows = Vec<((Row, Row), Diff)>;

/// Some of one operator's state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedState {
    pub(crate) relation: RelationId,
    pub(crate) id: StateId,
    pub(crate) entries: SavedRows,
}

/// How saved state has changed.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct StateDelta {
    /// The relations that have been added or removed, and have lost any that they had before.
    pub(crate) cleared: Vec<RelationId>,
    pub(crate) changes: Vec<OperatorDelta>,
}

/// The changes are in order. One with a diff of 0 takes away the earlier entries of its key whose values begin with its own.
#[derive(Serialize, Deserialize)]
pub(crate) struct OperatorDelta {
    pub(crate) relation: RelationId,
    pub(crate) id: StateId,
    pub(crate) changes: ChangeList<(Row, Row)>,
}

/// One worker's part of a round's outcome.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Reply {
    /// Only from the first worker.
    pub(super) round: Option<Arc<Round>>,
    /// For each watched relation that the round has reached.
    pub(super) changes: Vec<Watched>,
    pub(super) tapped: Vec<(RelationId, Vec<Update<Row>>)>,
    pub(super) problems: Vec<Update<Problem>>,
    /// The views among those that have failed, in this round or before.
    pub(super) failures: Vec<(RelationId, Error)>,
    /// When the clock next changes a view.
    pub(super) alarm: Option<i64>,
    /// The operators, if they are others than in the last reply.
    pub(super) operators: Option<Vec<OperatorSizes>>,
    /// For each relation that the round has reached, those of its operators.
    pub(super) measures: Vec<(RelationId, Vec<Measure>)>,
    /// If it was asked for, as the changes that lead to it from nothing.
    pub(super) saved: Vec<OperatorDelta>,
    pub(super) delta: StateDelta,
}

/// One operator on one worker.
#[derive(Serialize, Deserialize)]
pub(super) struct Measure {
    pub(super) size: Size,
    pub(super) traffic: Traffic,
    pub(super) work: Work,
    /// If they were asked for.
    pub(super) largest_groups: Option<LargestGroups>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Watched {
    pub(super) relation: RelationId,
    pub(super) order: Order,
    pub(super) changes: SortedChanges,
}

/// How a watched relation's changes are put together.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Order {
    Events,
    ByStep,
    ByCommit,
}

/// Keys as text, each with its number of rows.
pub(super) type LargestGroups = Vec<(String, usize)>;

/// An operator's size and work, over all workers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct OperatorSizes {
    pub(crate) view: RelationId,
    pub(crate) view_name: String,
    pub(crate) operator: String,
    pub(crate) strategy: Option<Strategy>,
    pub(crate) is_stateful: bool,
    pub(crate) work: Work,
    pub(crate) rows: usize,
    /// In memory and on disk.
    pub(crate) bytes: usize,
    pub(crate) traffic: Traffic,
    pub(crate) peak_bytes: usize,
    /// As of the last round after `Compute::find_largest_groups`.
    pub(crate) largest_groups: LargestGroups,
}
