//! What each worker runs.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Operator;
use timely::worker::Worker;

use super::graph::{Node, NodeId, Site};
use super::output::{Share, Sink};
use super::packet::{Packet, Packets};
use super::pending::Piece;
use crate::operators::{Context, Grain, Inlet, Meter, Pool, Rounds, Update};
use crate::runtime::{Problem, Program, Round, Step};
use crate::spill::Memory;

/// What one worker has made of a round.
pub(super) struct Reply {
    /// One for each sink.
    pub(super) shares: Vec<Share>,
    pub(super) problems: Vec<Update<Problem>>,
    pub(super) state_bytes: usize,
}

/// What has reached a sink in this round.
type Arrived = Rc<RefCell<Vec<Packet>>>;

/// The step before which a node's output is complete.
type Frontier = Rc<Cell<Step>>;

/// One worker's copy of the graph. It has one round at a time.
pub(super) struct TypedProgram {
    rounds: Rounds,
    inlets: Vec<Inlet<Packet>>,
    meters: Vec<Meter>,
    outputs: Vec<(Arc<dyn Sink>, Arrived)>,
    /// Those of the sinks, and of each node that nothing reads. A round is over when it has passed them all.
    frontiers: Vec<Frontier>,
}

impl TypedProgram {
    pub(super) fn new(worker: &mut Worker, nodes: &[Node], sinks: &[(NodeId, Arc<dyn Sink>)], memory: &Memory) -> Self {
        let rounds = Rounds::default();
        worker.dataflow(|scope| {
            let by_commit = Context::new(&rounds, Grain::default(), &Pool::that_only_counts(memory), None);
            let mut site =
                Site { scope, context: by_commit.clone(), built: Vec::new(), inlets: Vec::new(), meters: Vec::new() };
            let mut is_read = vec![false; nodes.len()];
            for node in nodes {
                site.context = if node.by_step { by_commit.by_step() } else { by_commit.clone() };
                let packets = (node.build)(&mut site);
                site.built.push(packets);
                for &input in &node.inputs {
                    is_read[input] = true;
                }
            }

            let mut outputs = Vec::new();
            let mut frontiers = Vec::new();
            for (node, sink) in sinks {
                let arrived = Arrived::default();
                outputs.push((sink.clone(), arrived.clone()));
                frontiers.push(drain(site.built[*node].clone(), Some(arrived)));
                is_read[*node] = true;
            }
            // Their output is dropped, but their problems belong to the commit, so it waits for them too.
            for node in (0..nodes.len()).filter(|&node| !is_read[node]) {
                frontiers.push(drain(site.built[node].clone(), None));
            }
            Self { rounds, inlets: site.inlets, meters: site.meters, outputs, frontiers }
        })
    }
}

/// Takes a node's output out of the dataflow, into `arrived` if there is one.
fn drain(output: Packets<'_>, arrived: Option<Arrived>) -> Frontier {
    let passed = Frontier::default();
    let shared = passed.clone();
    output.sink(Pipeline, "Sink", move |(input, frontier)| {
        input.for_each(|_, packets| {
            let packets = std::mem::take(packets);
            if let Some(arrived) = &arrived {
                arrived.borrow_mut().extend(packets);
            }
        });
        shared.set(frontier.frontier().first().copied().unwrap_or(Step::MAX));
    });
    passed
}

impl Program for TypedProgram {
    type Command = (Arc<Round>, Vec<Piece>);
    type Reply = Reply;

    fn is_ready_for(&self, _: &Self::Command) -> bool {
        self.rounds.oldest().is_none()
    }

    fn handle(&mut self, _: &mut Worker, (round, pieces): Self::Command) {
        self.rounds.begin(round.clone());
        for (input, packets) in pieces {
            self.inlets[input].send(round.start, packets());
        }
        for inlet in &self.inlets {
            inlet.advance(round.end);
        }
    }

    fn poll(&mut self) -> Option<Reply> {
        let round = self.rounds.oldest()?;
        if self.frontiers.iter().any(|frontier| frontier.get() < round.end) {
            return None;
        }
        Some(Reply {
            shares: self.outputs.iter().map(|(sink, packets)| sink.prepare(packets.take())).collect(),
            problems: self.rounds.settle(),
            state_bytes: self.meters.iter().map(|meter| meter.get().bytes).sum(),
        })
    }
}
