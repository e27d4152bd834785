//! Recursion.

use std::sync::Arc;

use differential_dataflow::AsCollection;
use timely::order::Product;

use super::graph::{NodeId, Site};
use super::packet::{Packets, typed, wrap};
use super::{Data, Table};
use crate::operators::{
    Collection, Iteration, MAX_COPIES, MAX_ITERATIONS, Meter, Update, enter, iterate, map_containers,
};
use crate::runtime::{Diff, Problem, ProblemKind, Step, abort};
use crate::{Error, ErrorKind};

/// The rows that a recursion has found so far.
type SoFar<'inner> = Packets<'inner, Product<Step, u64>>;

type Build<D> = dyn for<'inner> Fn(&Site<'_>, &SoFar<'inner>) -> Iteration<'inner, D> + Send + Sync;

/// Rows within [`Table::iterate`]: those found so far, or something derived from them.
#[derive(Clone)]
pub struct Loop<K: 'static, V: 'static> {
    /// The tables from outside that it reads.
    tables: Vec<NodeId>,
    build: Arc<Build<(K, V)>>,
}

impl<K: Data, V: Data> Loop<K, V> {
    /// Gives each row a new key and value.
    pub fn map<K2: Data, V2: Data>(self, map: impl Fn(K, V) -> (K2, V2) + Send + Sync + 'static) -> Loop<K2, V2> {
        self.flat_map(move |key, value| [map(key, value)])
    }

    /// Keeps the rows that pass.
    pub fn filter(self, keep: impl Fn(&K, &V) -> bool + Send + Sync + 'static) -> Self {
        self.flat_map(move |key, value| keep(&key, &value).then_some((key, value)))
    }

    /// Turns each row into any number of rows.
    pub fn flat_map<K2: Data, V2: Data, I: IntoIterator<Item = (K2, V2)>>(
        self,
        map: impl Fn(K, V) -> I + Send + Sync + 'static,
    ) -> Loop<K2, V2> {
        let map = Arc::new(map);
        let input = self.build;
        Loop::new(self.tables, move |site, so_far| {
            let map = map.clone();
            input(site, so_far).flat_map(move |(key, value)| map(key, value))
        })
    }

    /// Every pair of a value and one of the table's, with the same key.
    pub fn join<W: Data>(self, table: Table<'_, K, W>) -> Loop<K, (V, W)> {
        let input = self.build;
        let table = table.node;
        Loop::new([self.tables, vec![table]].concat(), move |site, so_far| {
            let own = input(site, so_far);
            let rows = bounded::<(K, W)>(site, table);
            own.join(enter(&site.context, rows, so_far.scope()))
        })
    }

    /// Each key's least value, which lets a search for shortest paths settle in a graph with cycles.
    pub fn min(self) -> Self {
        let input = self.build;
        Self::new(self.tables, move |site, so_far| {
            input(site, so_far).reduce(|_, values, least| {
                // Differential gives the values in order.
                if let Some((value, _)) = values.iter().find(|(_, copies)| *copies > 0) {
                    least.push((V::clone(value), 1));
                }
            })
        })
    }

    fn new(
        tables: Vec<NodeId>,
        build: impl for<'inner> Fn(&Site<'_>, &SoFar<'inner>) -> Iteration<'inner, (K, V)> + Send + Sync + 'static,
    ) -> Self {
        Self { tables, build: Arc::new(build) }
    }
}

impl<K: Data, V: Data> Table<'_, K, V> {
    /// The least set that holds this table's rows and all that `derive` makes of the set itself. It stays right when
    /// rows are deleted. One that has not settled after 10,000 iterations is cut off, and is a problem of the commit. A
    /// change of 2<sup>40</sup> copies or more to a table that it reads fails the commit.
    ///
    /// ```
    /// # use millpond::typed::Dataflow;
    /// let (mut flow, (edges, paths)) = Dataflow::build(2, |graph| {
    ///     let (input, edges) = graph.multiset::<char, char>();
    ///     let paths = edges.iterate(|paths| paths.map(|from, to| (to, from)).join(edges).map(|_, path| path));
    ///     (input, paths.view())
    /// })?;
    /// for (from, to) in [('a', 'b'), ('b', 'c'), ('c', 'a')] {
    ///     edges.update(from, to, 1);
    /// }
    /// flow.commit()?;
    /// assert_eq!(paths.rows().len(), 9);
    ///
    /// edges.update('c', 'a', -1);
    /// flow.commit()?;
    /// assert_eq!(paths.rows(), [('a', 'b'), ('a', 'c'), ('b', 'c')]);
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn iterate(self, derive: impl FnOnce(Loop<K, V>) -> Loop<K, V>) -> Self {
        let base = self.node;
        let derived = derive(Loop::new(Vec::new(), |_, so_far| typed(so_far.clone())));
        let node = self.graph.add(&[derived.tables.as_slice(), &[base]].concat(), false, move |site| {
            let rounds = site.context.rounds.clone();
            let unsettled = move |row: &(K, V), step, diff: Diff| {
                let message = format!("the loop does not settle within the limit of {MAX_ITERATIONS} iterations");
                let problem = Problem::new(ProblemKind::Expression, "dataflow", message, format!("{row:?}"));
                rounds.report(problem, step, diff);
            };
            let meter = Meter::default();
            site.meters.push(meter.clone());
            let base = bounded(site, base);
            let result = iterate(
                &site.context,
                base,
                false,
                &meter,
                |so_far| (derived.build)(site, &map_containers(so_far.inner, "Wrap", wrap)),
                unsettled,
            );
            map_containers(result.inner, "Wrap", wrap)
        });
        Self::new(self.graph, node)
    }
}

/// A table's rows for a recursion, where differential adds up their counts with no check for overflow.
fn bounded<'scope, D: Data>(site: &Site<'scope>, table: NodeId) -> Collection<'scope, D> {
    let check = |updates: Vec<Update<D>>| {
        if updates.iter().any(|(_, _, diff)| diff.unsigned_abs() >= MAX_COPIES.unsigned_abs()) {
            abort(Error::new(ErrorKind::Limit, format!("a recursion takes fewer than {MAX_COPIES} copies of a row")));
        }
        updates
    };
    map_containers(typed(site.built[table].clone()).inner, "Bound", check).as_collection()
}
