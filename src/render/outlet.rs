//! Where a relation's changes leave its dataflow: for other views, and for the driver.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Operator;

use super::chunk::{Chunk, Chunks};
use super::protocol::{Order, Watch};
use super::sorted_changes::{Change, SortedChanges};
use crate::operators::state::Sorter;
use crate::operators::{Context, Inlet, Protection, Update, concatenated, consolidate};
use crate::plan::{Relation, RelationId};
use crate::runtime::{Diff, Round, Step};
use crate::value::{Batch, DataType, PackedRows, Row};

/// An event is packed as its `$record`, its `$index`, its columns and its time, so that bytes sort in event order.
const ORDERING_COLUMNS: usize = 2;

/// Changes take about this many times the memory of their columns, while they are packed and sorted.
const PACKING_COST: usize = 3;

/// A round may always have so many.
const USUAL_BYTES: usize = 4 << 20;

pub(super) struct Outlet {
    /// The views that read the relation, on this worker.
    pub(super) readers: Vec<(RelationId, Rc<Inlet<Chunk>>)>,
    pub(super) watch: Watch,
    /// Whether its updates are sent to the driver as they are, for push queries.
    pub(super) is_tapped: bool,
    /// Every change before this step has passed.
    pub(super) frontier: Step,
    /// The end of the last round that has reached the relation.
    pub(super) busy_until: Step,
    skips: Vec<Skip>,
    is_stream: bool,
    /// The columns of a watched row.
    columns: Vec<usize>,
    /// Of the rounds that are still to be taken, if it is watched or tapped.
    held: Vec<Chunk>,
    held_bytes: usize,
    /// By the end of their round, the changes of one that has too many to hold.
    overflow: BTreeMap<Step, Sorter<(Step, Row)>>,
    context: Context,
    protection: Protection,
}

/// A reader that may go on `to` a step, once the frontier has passed the rounds that it comes `after`.
struct Skip {
    reader: Rc<Inlet<Chunk>>,
    after: Step,
    to: Step,
}

impl Outlet {
    /// `visible` of the chunks' columns are shown, and a stream's hidden ones follow them.
    pub(super) fn new(chunks: Chunks<'_>, visible: usize, is_stream: bool, context: Context) -> Rc<RefCell<Self>> {
        let start = context.rounds.end();
        let columns = if is_stream {
            let row_time = visible;
            (row_time + 1..=row_time + ORDERING_COLUMNS).chain(0..=row_time).collect()
        } else {
            (0..visible).collect()
        };
        let outlet = Rc::new(RefCell::new(Self {
            readers: Vec::new(),
            watch: Watch::Off,
            is_tapped: false,
            frontier: start,
            busy_until: start,
            skips: Vec::new(),
            is_stream,
            columns,
            held: Vec::new(),
            held_bytes: 0,
            overflow: BTreeMap::new(),
            context,
            protection: Protection::new(),
        }));

        let shared = outlet.clone();
        chunks.sink(Pipeline, "Outlet", move |(input, frontier)| {
            let outlet = &mut *shared.borrow_mut();
            input.for_each(|capability, chunks| {
                let round_start = capability.least().copied().unwrap_or(outlet.frontier);
                outlet.pass_on(round_start, chunks);
            });
            outlet.advance(frontier.frontier().first().copied().unwrap_or(Step::MAX));
        });
        outlet
    }

    fn pass_on(&mut self, round_start: Step, chunks: &mut Vec<Chunk>) {
        for (_, reader) in &self.readers {
            reader.send(round_start, chunks.clone());
        }
        if self.watch != Watch::Off || self.is_tapped {
            self.held_bytes += chunks.iter().map(Chunk::bytes).sum::<usize>();
            self.held.extend(chunks.drain(..).filter(|chunk| chunk.len() > 0));
            if self.held_bytes > USUAL_BYTES
                && !self.is_tapped
                && self.context.account.has_outgrown(PACKING_COST * self.held_bytes)
            {
                self.sort_held();
            }
            self.hold(round_start);
        }
        chunks.clear();
    }

    fn hold(&mut self, step: Step) {
        self.protection.hold(step, || self.held_bytes + self.overflow.values().map(Sorter::bytes).sum::<usize>());
    }

    fn sort_held(&mut self) {
        self.held_bytes = 0;
        for chunk in std::mem::take(&mut self.held) {
            let Some(round) = self.context.rounds.at(chunk.steps[0]) else { continue };
            let Some(changes) = self.protection.run(round.end - 1, || self.changes(&round, vec![chunk])) else {
                continue;
            };
            let sorter = self.overflow.entry(round.end).or_insert_with(|| Sorter::new(&self.context.account));
            self.protection.run(round.end - 1, || sorter.extend(changes.into_iter()));
        }
        self.context.pool.relieve(self.frontier);
    }

    fn advance(&mut self, frontier: Step) {
        self.frontier = self.frontier.max(frontier);
        for (_, reader) in &self.readers {
            reader.advance(self.frontier);
        }
        self.make_skips();
    }

    /// Lets one reader go on to the end of a round that does not reach this relation.
    pub(super) fn skip(&mut self, reader: &Rc<Inlet<Chunk>>, to: Step) {
        self.skips.push(Skip { reader: reader.clone(), after: self.busy_until, to });
        self.make_skips();
    }

    fn make_skips(&mut self) {
        for skip in self.skips.extract_if(.., |skip| skip.after <= self.frontier) {
            skip.reader.advance(skip.to);
        }
    }

    /// How its changes are put together, if it is watched.
    pub(super) fn order(&self) -> Option<Order> {
        match self.watch {
            Watch::Off => None,
            _ if self.is_stream => Some(Order::Events),
            Watch::Steps => Some(Order::ByStep),
            Watch::Commits => Some(Order::ByCommit),
        }
    }

    /// Takes what it has of a round that the frontier has passed: the watched changes, and the tapped updates.
    pub(super) fn take(&mut self, round: &Round) -> (SortedChanges, Vec<Update<Row>>) {
        let chunks: Vec<Chunk> = self.held.extract_if(.., |chunk| chunk.steps[0] < round.end).collect();
        self.held_bytes = self.held.iter().map(Chunk::bytes).sum();
        let overflow = self.overflow.remove(&round.end);
        self.hold(round.end);
        let taken = self.protection.run(round.end - 1, || {
            let tapped = if self.is_tapped { concatenated(chunks.iter().map(Chunk::pack)) } else { Vec::new() };
            let watched = if self.watch == Watch::Off { Vec::new() } else { self.changes(round, chunks) };
            let Some(mut sorter) = overflow else { return (SortedChanges::Listed(watched), tapped) };
            sorter.extend(watched.into_iter());
            (SortedChanges::Spilled(Box::new(sorter)), tapped)
        });
        self.context.pool.check_disk();
        taken.unwrap_or_default()
    }

    fn changes(&self, round: &Round, chunks: Vec<Chunk>) -> Vec<Change> {
        let by_commit = self.order() == Some(Order::ByCommit);
        let mut changes = Vec::new();
        for chunk in chunks {
            let batch = chunk.batch.select(self.columns.iter().copied());
            let mut rows = PackedRows::new(batch.columns());
            // Neighbouring rows are mostly of one commit, which spares a search for each.
            let mut commit = 0..0;
            changes.extend(chunk.steps.iter().zip(chunk.diffs.iter()).enumerate().map(|(row, (&step, &diff))| {
                if by_commit && !commit.contains(&step) {
                    commit = round.commit_steps(step);
                }
                let step = if by_commit { commit.end - 1 } else { step };
                ((step, rows.get(row)), diff)
            }));
        }
        consolidate(&mut changes);
        changes
    }
}

/// The visible columns of a relation's changes, and then a stream's `ROWTIME`.
pub(crate) fn unpack_changes<'a>(relation: &Relation, changes: impl IntoIterator<Item = &'a (Row, Diff)>) -> Batch {
    let (skipped, shown) =
        if relation.is_stream() { (ORDERING_COLUMNS, relation.visible + 1) } else { (0, relation.visible) };
    let mut types = vec![DataType::Null; skipped];
    types.extend(relation.columns[..shown].iter().map(|field| field.data_type.clone()));
    Batch::unpack(&types, changes.into_iter().map(|(row, _)| row)).select(skipped..types.len())
}
