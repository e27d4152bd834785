//! Sessions' push queries. Each runs on a thread of its own, behind the commits, so that none holds up a writer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::alarm::Alarm;
use crate::operators::{Budget, Fuse, Update, in_batches};
use crate::plan::{PhysicalPlan, Relation, RelationId};
use crate::render::Standalone;
use crate::runtime::{Round, STACK_BYTES, contain};
use crate::sql::{Catalog, Planned};
use crate::store::{Guard, Snapshot, Subscriber, Subscription, subscription};
use crate::value::{Batch, Column, DataType, Row, Value};
use crate::{Error, ErrorKind, Result};

/// How much input may wait for one query when another round comes, and what a round counts for besides its rows.
const MAX_BACKLOG_BYTES: usize = 64 << 20;
const ROUND_BYTES: usize = 512;
/// How many rows are unpacked at a time.
const BATCH_ROWS: usize = 8192;

/// Clones share the queries.
#[derive(Clone, Default)]
pub(super) struct PushQueries(Arc<Mutex<Vec<Running>>>);

struct Running {
    plan: Arc<PhysicalPlan>,
    /// The relations as its plan knows them.
    reads: Vec<Arc<Relation>>,
    queue: Sender<Result<Work>>,
    link: Arc<Link>,
}

/// What a query's thread shares with the engine.
struct Link {
    subscriber: Subscriber,
    fuse: Fuse,
    backlog: AtomicUsize,
}

struct Work {
    round: Arc<Round>,
    first_commit: u64,
    inputs: Vec<(Arc<Relation>, Tapped)>,
    bytes: usize,
}

/// A query's first round, and the tables whose rows it starts from. It keeps every row that is replaced from now on.
struct First {
    round: Round,
    tables: Vec<Arc<Relation>>,
    snapshot: Snapshot,
}

/// Some updates of one relation.
#[derive(Clone)]
pub(super) struct Tapped {
    pub(super) updates: Arc<Vec<Update<Row>>>,
    /// Otherwise the rows are a reader's, and have only the visible ones.
    pub(super) has_all_columns: bool,
}

impl PushQueries {
    /// Starts a query from the rows that these of its tables have, at a `round` of one step before the engine's next.
    pub(super) fn start(
        &self,
        query: Planned,
        (tables, snapshot): (Vec<Arc<Relation>>, Snapshot),
        round: Round,
        guard: Guard,
        alarm: Arc<Alarm>,
    ) -> Result<Subscription> {
        let (subscriber, subscription) = subscription(&query.entry.relation);
        let fuse = Fuse::from(guard.max_bytes.map(|bytes| Budget { bytes, excess: Guard::excess(bytes) }));
        let link = Arc::new(Link { subscriber, fuse, backlog: AtomicUsize::new(0) });
        let (queue, works) = unbounded();
        let read = query.entry.reads.iter().filter_map(|&id| snapshot.catalog().by_id(id));
        let reads = read.map(|entry| entry.relation.clone()).collect();
        let running = Running { plan: query.plan.clone(), reads, queue, link: link.clone() };

        link.subscriber.fall_behind(1);
        let run = move || {
            let outcome = contain(|| link.serve(&query, First { round, tables, snapshot }, &works, &guard, &alarm));
            if let Err(error) | Ok(Err(error)) = outcome {
                link.subscriber.fail(error);
            }
        };
        let thread = thread::Builder::new().name("push query".to_owned()).stack_size(STACK_BYTES);
        thread.spawn(run).map_err(|cause| Error::io("start a thread", cause))?;
        self.lock().push(running);
        Ok(subscription)
    }

    /// Gives each query a round, with the updates of the lineages that it reads.
    pub(super) fn forward(&self, round: &Arc<Round>, first_commit: u64, tapped: &BTreeMap<RelationId, Vec<Tapped>>) {
        for query in self.open().iter() {
            let of = |read: &Arc<Relation>| -> Vec<_> {
                tapped.get(&read.lineage).into_iter().flatten().map(|part| (read.clone(), part.clone())).collect()
            };
            let inputs: Vec<_> = query.reads.iter().flat_map(of).collect();
            let updates = inputs.iter().flat_map(|(_, part)| part.updates.iter());
            let bytes = ROUND_BYTES + updates.map(|update| size_of_val(update) + update.0.heap_bytes()).sum::<usize>();
            if query.link.backlog.fetch_add(bytes, Ordering::Relaxed) > MAX_BACKLOG_BYTES {
                let error = Error::new(ErrorKind::Lagged, "the push query has fallen too far behind its input");
                query.link.subscriber.fail(error.with_hint("make it a view, and subscribe to that"));
                continue;
            }
            query.link.subscriber.fall_behind(1);
            _ = query.queue.send(Ok(Work { round: round.clone(), first_commit, inputs, bytes }));
        }
    }

    /// Ends the queries that cannot go on in this catalog. `replaced` has the lineages whose definitions have changed.
    pub(super) fn review(&self, catalog: &Catalog, replaced: &BTreeSet<RelationId>) {
        self.lock().retain_mut(|query| {
            let end = query.reads.iter().find_map(|read| match catalog.of_lineage(read) {
                None => Some(catalog.reshaping_of(read)),
                Some(_) if replaced.contains(&read.lineage) && !read.is_stream() && query.plan.assumes_growth() => {
                    let error = Error::new(ErrorKind::Conflict, format!("{} has been replaced", read.name));
                    Some(Some(error.with_hint("run the query again")))
                }
                Some(now) => catalog.check_readable(&[now.relation.id]).err().map(Some),
            });
            if let Some(Some(error)) = &end {
                _ = query.queue.send(Err(error.clone()));
            }
            end.is_none()
        });
    }

    /// Ends them all, once they have computed what they have been given.
    pub(super) fn close(&self, failure: Option<&Error>) {
        for query in self.lock().drain(..) {
            if let Some(failure) = failure {
                _ = query.queue.send(Err(failure.clone()));
            }
        }
    }

    pub(super) fn plans(&self) -> Vec<Arc<PhysicalPlan>> {
        self.open().iter().map(|query| query.plan.clone()).collect()
    }

    pub(super) fn lineages_read(&self) -> BTreeSet<RelationId> {
        self.open().iter().flat_map(|query| &query.reads).map(|read| read.lineage).collect()
    }

    /// The bytes that each holds, if it has a limit.
    pub(super) fn held(&self) -> Vec<u64> {
        self.open().iter().map(|query| query.link.fuse.held()).collect()
    }

    pub(super) fn stop_largest(&self, error: Error) {
        if let Some(query) = self.open().iter().max_by_key(|query| query.link.fuse.held()) {
            query.link.subscriber.fail(error);
        }
    }

    fn open(&self) -> MutexGuard<'_, Vec<Running>> {
        let mut queries = self.lock();
        queries.retain(|query| query.link.subscriber.is_open());
        queries
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Running>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl First {
    /// Sends the rows, and gives the work that is left of the round.
    fn send_to(self, dataflow: &mut Standalone, may_go_on: &dyn Fn() -> Result<()>) -> Result<Work> {
        let round = Arc::new(self.round);
        dataflow.begin(&round);
        for table in &self.tables {
            let updates = self.snapshot.rows(table.id, Row::EMPTY).map(|(row, copies)| (row, round.start, copies));
            for updates in in_batches(updates, BATCH_ROWS) {
                dataflow.send(&round, table.id, unpack(table, &updates, false), &updates);
                may_go_on()?;
            }
        }
        self.snapshot.check()?;
        Ok(Work { round, first_commit: self.snapshot.commit(), inputs: Vec::new(), bytes: 0 })
    }
}

impl Link {
    fn serve(
        &self,
        query: &Planned,
        first: First,
        works: &Receiver<Result<Work>>,
        guard: &Guard,
        alarm: &Alarm,
    ) -> Result<()> {
        let view = &query.entry.relation;
        let First { round, snapshot, .. } = &first;
        let functions = snapshot.catalog().functions();
        let mut dataflow =
            Standalone::new(view, &query.plan, functions, self.fuse.clone(), round.start, snapshot.memory());
        let may_go_on = || match self.subscriber.is_open() {
            true => guard.check(0),
            false => Err(Error::new(ErrorKind::Cancelled, "the subscription has ended")),
        };

        let mut owes_rows = !view.is_stream();
        let mut now = first.round.now;
        let first = first.send_to(&mut dataflow, &may_go_on);
        for work in std::iter::once(first).chain(works) {
            let Work { mut round, first_commit, inputs, bytes } = work?;
            if round.now < now {
                Arc::make_mut(&mut round).now = now;
            }
            now = round.now;
            dataflow.begin(&round);
            for (relation, Tapped { updates, has_all_columns }) in inputs {
                for updates in updates.chunks(BATCH_ROWS) {
                    dataflow.send(&round, relation.id, unpack(&relation, updates, has_all_columns), updates);
                }
            }

            for (commit, number) in dataflow.run(&round, &may_go_on)?.into_iter().zip(first_commit..) {
                let rows = commit.changes.into_iter().next().map(|(_, rows)| rows).unwrap_or_default();
                if std::mem::take(&mut owes_rows) || !rows.is_empty() || !commit.problems.is_empty() {
                    self.subscriber.send_rows(number, rows, commit.problems);
                }
            }
            alarm.set(dataflow.alarm());
            self.backlog.fetch_sub(bytes, Ordering::Relaxed);
            self.subscriber.fall_behind(-1);
        }
        Ok(())
    }
}

fn unpack(relation: &Relation, updates: &[Update<Row>], has_all_columns: bool) -> Batch {
    let types: Vec<DataType> = relation.columns.iter().map(|field| field.data_type.clone()).collect();
    let (packed, hidden) = types.split_at(if has_all_columns { types.len() } else { relation.visible });
    let mut batch = Batch::unpack(packed, updates.iter().map(|(row, ..)| row));
    for data_type in hidden {
        batch.push_column(Column::repeat(data_type, &Value::Null, updates.len()));
    }
    batch
}
