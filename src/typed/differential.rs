//! Differential dataflow's own operators, between ours.

use differential_dataflow::{AsCollection, VecCollection};

use super::graph::{NodeId, Site};
use super::packet::{Packets, typed, wrap};
use super::{Data, Graph, Stream, Table};
use crate::operators::{Update, align, map_containers};
use crate::runtime::{Diff, Step, abort};
use crate::{Error, ErrorKind};

/// Rows as differential dataflow has them. Times rise from commit to commit, and within one from step to step.
pub type Collection<'scope, D> = VecCollection<'scope, u64, D, isize>;

impl<'graph, K: Data, V: Data> Table<'graph, K, V> {
    /// The table that differential dataflow's operators make of this one.
    ///
    /// `build` runs once on each worker. A commit returns when its collection has caught up. If an operator panics, or
    /// a row has a negative count, the commit fails. The operators' state is not in `state_bytes`, and no limit on
    /// memory or on iterations applies to it.
    ///
    /// ```
    /// # use millpond::typed::Dataflow;
    /// let (mut flow, (scores, best)) = Dataflow::build(2, |graph| {
    ///     let (input, scores) = graph.multiset::<char, u32>();
    ///     let best = scores.differential(|scores| scores.reduce(|_, sorted, best| best.push((*sorted[0].0, 1))));
    ///     (input, best.view())
    /// })?;
    /// scores.update('a', 72, 1);
    /// scores.update('a', 68, 1);
    /// flow.commit()?;
    /// assert_eq!(best.get(&'a'), Some(68));
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn differential<K2: Data, V2: Data>(
        self,
        build: impl for<'scope> Fn(Collection<'scope, (K, V)>) -> Collection<'scope, (K2, V2)> + Send + Sync + 'static,
    ) -> Table<'graph, K2, V2> {
        let input = self.node;
        add(self.graph, &[input], move |site| leave(site, build(enter(site, input))))
    }

    /// The same for two tables.
    pub fn differential_with<K2: Data, V2: Data, K3: Data, V3: Data>(
        self,
        other: Table<'graph, K2, V2>,
        build: impl for<'scope> Fn(Collection<'scope, (K, V)>, Collection<'scope, (K2, V2)>) -> Collection<'scope, (K3, V3)>
        + Send
        + Sync
        + 'static,
    ) -> Table<'graph, K3, V3> {
        let first = self.node;
        let second = other.node;
        add(self.graph, &[first, second], move |site| leave(site, build(enter(site, first), enter(site, second))))
    }
}

impl<'graph, K: Data, V: Data> Stream<'graph, K, V> {
    /// [`Table::differential`], for every event so far.
    pub fn differential<K2: Data, V2: Data>(
        self,
        build: impl for<'scope> Fn(Collection<'scope, (K, V)>) -> Collection<'scope, (K2, V2)> + Send + Sync + 'static,
    ) -> Table<'graph, K2, V2> {
        self.collect().differential(build)
    }
}

fn add<'graph, K: Data, V: Data>(
    graph: &'graph Graph,
    inputs: &[NodeId],
    build: impl for<'scope> Fn(&mut Site<'scope>) -> Packets<'scope> + Send + Sync + 'static,
) -> Table<'graph, K, V> {
    let node = graph.add(inputs, false, build);
    let refusal = |row: &(K, V), copies| {
        let message = format!("a differential collection has {copies} copies of {row:?}, which no table can have");
        Error::new(ErrorKind::Invalid, message)
    };
    graph.check_counts(node, false, |row| row, 0..=Diff::MAX, refusal);
    Table::new(graph, node)
}

/// Where nothing tells a commit's steps apart, differential sees them as one time.
fn enter<'scope, D: Data>(site: &Site<'scope>, input: NodeId) -> Collection<'scope, D> {
    let too_many = |_| abort(Error::new(ErrorKind::Limit, format!("a count of rows is more than {}", isize::MAX)));
    let convert = move |(row, step, diff): Update<D>| (row, step, isize::try_from(diff).unwrap_or_else(too_many));
    let updates = align(&site.context, typed(site.built[input].clone())).inner;
    map_containers(updates, "Enter", move |updates| updates.into_iter().map(convert).collect()).as_collection()
}

fn leave<'scope, D: Data>(site: &Site<'scope>, output: Collection<'scope, D>) -> Packets<'scope> {
    let convert = |(row, step, diff): (D, Step, isize)| (row, step, diff as Diff);
    let updates = map_containers(output.inner, "Leave", move |updates| updates.into_iter().map(convert).collect());
    map_containers(align(&site.context, updates.as_collection()).inner, "Wrap", wrap)
}
