//! The description of a dataflow, which every worker then builds for itself.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex};

use differential_dataflow::AsCollection;
use timely::dataflow::operators::Concatenate;

use super::output::Sink;
use super::packet::{Packet, Packets, unwrap, wrap};
use super::pending::Pending;
use crate::error::{Error, ErrorKind};
use crate::operators::{Collection, Context, Inlet, Machine, Meter, Scope, Update, by_key, map_containers};
use crate::runtime::{Step, StreamTime};

/// Identifies a node by its place in the graph. Its inputs come before it.
pub(super) type NodeId = usize;

type Build = dyn for<'scope> Fn(&mut Site<'scope>) -> Packets<'scope> + Send + Sync;

pub(super) struct Node {
    pub(super) inputs: Vec<NodeId>,
    /// Whether the node is a stream or lies below one, and so keeps its steps apart.
    pub(super) by_step: bool,
    pub(super) stream_time: StreamTime,
    pub(super) build: Box<Build>,
}

/// Where one worker builds its copy of the graph.
pub(super) struct Site<'scope> {
    pub(super) scope: Scope<'scope>,
    /// That of the node being built.
    pub(super) context: Context,
    /// The output of each node so far.
    pub(super) built: Vec<Packets<'scope>>,
    pub(super) inlets: Vec<Inlet<Packet>>,
    pub(super) meters: Vec<Meter>,
}

impl<'scope> Site<'scope> {
    /// A node's updates, each made into something else.
    pub(super) fn read<A: Clone + 'static, B: Clone + 'static>(
        &self,
        node: NodeId,
        convert: impl Fn(A, Step) -> B + 'static,
    ) -> Collection<'scope, B> {
        let convert_all = move |packets| {
            unwrap::<Update<A>>(packets)
                .into_iter()
                .map(|(data, step, diff)| (convert(data, step), step, diff))
                .collect()
        };
        map_containers(self.built[node].clone(), "Read", convert_all).as_collection()
    }

    /// Runs a machine, and makes each of its outputs into something else, or nothing.
    pub(super) fn run_routed<M: Machine, D: 'static>(
        &mut self,
        input: Collection<'scope, M::Input>,
        route: impl Fn(&M::Input) -> u64 + 'static,
        machine: M,
        convert: impl Fn(M::Output, Step) -> Option<D> + 'static,
    ) -> Packets<'scope> {
        let finish = move |updates: Vec<Update<M::Output>>| {
            let converted =
                updates.into_iter().filter_map(|(data, step, diff)| Some((convert(data, step)?, step, diff)));
            wrap(converted.collect())
        };
        let running = self.context.for_another().run("typed operator", input, route, machine, finish);
        self.meters.push(running.meter);
        running.output
    }

    /// The same, for an input that is routed by its key.
    pub(super) fn run<K: std::hash::Hash + 'static, V: 'static, M: Machine<Input = (K, V)>, D: 'static>(
        &mut self,
        input: Collection<'scope, (K, V)>,
        machine: M,
        convert: impl Fn(M::Output, Step) -> Option<D> + 'static,
    ) -> Packets<'scope> {
        self.run_routed(input, by_key, machine, convert)
    }
}

/// A dataflow that is being described. Its methods make the inputs that everything else derives from.
#[derive(Default)]
pub struct Graph {
    pub(super) nodes: RefCell<Vec<Node>>,
    pub(super) sinks: RefCell<Vec<(NodeId, Arc<dyn Sink>)>>,
    pub(super) pending: Arc<Mutex<Pending>>,
    pub(super) memory_limit: Cell<Option<u64>>,
    /// The first mistake in the description.
    pub(super) error: RefCell<Option<Error>>,
}

impl Graph {
    /// Limits the process's memory to this many bytes. The default is 80% of the machine's or the container's.
    ///
    /// A typed dataflow's state does not spill, so a commit fails once that is too large for the limit.
    pub fn memory_limit(&self, bytes: u64) {
        self.memory_limit.set(Some(bytes));
    }

    /// Adds a node whose stream time is that of all its inputs.
    pub(super) fn add(
        &self,
        inputs: &[NodeId],
        is_stream: bool,
        build: impl for<'scope> Fn(&mut Site<'scope>) -> Packets<'scope> + Send + Sync + 'static,
    ) -> NodeId {
        let stream_time = self.stream_time(inputs);
        let nodes = &mut *self.nodes.borrow_mut();
        nodes.push(Node { inputs: inputs.to_vec(), by_step: is_stream, stream_time, build: Box::new(build) });
        nodes.len() - 1
    }

    /// Adds a node that turns each update into any number of others.
    pub(super) fn flat_map<A: Clone + 'static, I: IntoIterator<Item: 'static>>(
        &self,
        input: NodeId,
        is_stream: bool,
        logic: impl Fn(A, Step) -> I + Send + Sync + 'static,
    ) -> NodeId {
        let logic = Arc::new(logic);
        self.add(&[input], is_stream, move |site| {
            let logic = logic.clone();
            map_containers(site.built[input].clone(), "FlatMap", move |packets| {
                let updates = unwrap::<Update<A>>(packets);
                let mut mapped = Vec::with_capacity(updates.len());
                for (data, step, diff) in updates {
                    mapped.extend(logic(data, step).into_iter().map(|item| (item, step, diff)));
                }
                wrap(mapped)
            })
        })
    }

    pub(super) fn union(&self, inputs: [NodeId; 2], is_stream: bool) -> NodeId {
        self.add(&inputs, is_stream, move |site| site.scope.concatenate(inputs.map(|input| site.built[input].clone())))
    }

    pub(super) fn stream_time(&self, of: &[NodeId]) -> StreamTime {
        let nodes = self.nodes.borrow();
        let mut sources: Vec<_> = of.iter().flat_map(|&node| nodes[node].stream_time.sources.iter().copied()).collect();
        sources.sort_unstable();
        sources.dedup();
        let delay = of.iter().map(|&node| nodes[node].stream_time.delay).max().unwrap_or(0);
        StreamTime { sources, delay, reach: 0 }
    }

    /// The stream time of nodes that must have event times.
    pub(super) fn event_time(&self, of: &[NodeId]) -> StreamTime {
        if of.iter().any(|&node| self.stream_time(&[node]).sources.is_empty()) {
            self.refuse("a window or an interval join needs event times: make its input with Graph::timed_stream");
        }
        self.stream_time(of)
    }

    pub(super) fn set_stream_time(&self, node: NodeId, stream_time: StreamTime) {
        self.nodes.borrow_mut()[node].stream_time = stream_time;
    }

    /// Notes that a node holds its output back, so that what reads it waits as long.
    pub(super) fn delay(&self, node: NodeId, by: i64) {
        let delay = &mut self.nodes.borrow_mut()[node].stream_time.delay;
        *delay = delay.saturating_add(by);
    }

    /// Notes a mistake in the description, for `Dataflow::build` to return.
    pub(super) fn refuse(&self, message: impl Into<String>) {
        self.error.borrow_mut().get_or_insert(Error::new(ErrorKind::Invalid, message));
    }
}
