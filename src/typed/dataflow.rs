//! The program's handle on a running dataflow.

use std::sync::{Arc, Mutex};

use super::graph::Graph;
use super::lock;
use super::output::Sink;
use super::pending::{Pending, Piece};
use super::program::{Reply, TypedProgram};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{self, Problem, Replies, Round, Workers, net_problems};
use crate::spill::{Memory, MemoryOptions, RealDisk};

/// A running dataflow. Dropping it stops its workers.
pub struct Dataflow {
    workers: Workers<(Arc<Round>, Vec<Piece>)>,
    replies: Replies<Reply>,
    pending: Arc<Mutex<Pending>>,
    sinks: Vec<Arc<dyn Sink>>,
    commits: u64,
}

/// What a commit did, beyond changing the views.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Commit {
    /// Counted from 0.
    pub number: u64,
    /// Late events, removals of rows that were not there, and recursions that did not settle.
    pub problems: Vec<Problem>,
    /// What the operators hold afterwards. Memory that your own types own is not counted, except for a `String`'s.
    pub state_bytes: usize,
}

impl Dataflow {
    /// Starts the dataflow that `describe` makes, and returns it with what `describe` returns: its inputs and views.
    pub fn build<T>(workers: usize, describe: impl FnOnce(&Graph) -> T) -> Result<(Self, T)> {
        let graph = Graph::default();
        let handles = describe(&graph);
        if let Some(error) = graph.error.into_inner() {
            return Err(error);
        }
        let mut nodes = graph.nodes.into_inner();
        let sinks = graph.sinks.into_inner();
        // A node that keeps steps apart needs them apart in its inputs, which come before it.
        for node in (0..nodes.len()).rev() {
            for input in nodes[node].inputs.clone() {
                nodes[input].by_step |= nodes[node].by_step;
            }
        }
        let own_sinks = sinks.iter().map(|(_, sink)| sink.clone()).collect();
        let memory = Memory::new(
            MemoryOptions { limit: graph.memory_limit.get(), ..MemoryOptions::default() },
            Arc::new(RealDisk),
        );
        let (workers, replies) =
            runtime::start(workers, move |worker| TypedProgram::new(worker, &nodes, &sinks, &memory))?;
        Ok((Self { workers, replies, pending: graph.pending, sinks: own_sinks, commits: 0 }, handles))
    }

    /// Makes the writes of `write` one step, which nothing sees in part. Otherwise each write is a step.
    pub fn transaction<T>(&mut self, write: impl FnOnce() -> T) -> T {
        let step = lock(&self.pending).next_step();
        lock(&self.pending).transaction = Some(step);
        let result = write();
        lock(&self.pending).transaction = None;
        result
    }

    /// Applies the writes since the last commit, and returns once every view shows them.
    ///
    /// If a closure panics on a worker, this and every later call is an error of the kind [`ErrorKind::Worker`].
    pub fn commit(&mut self) -> Result<Commit> {
        self.settle(false)
    }

    /// Commits and ends the input, which closes every window and interval. The views stay readable.
    pub fn finish(mut self) -> Result<Commit> {
        self.settle(true)
    }

    fn settle(&mut self, closes: bool) -> Result<Commit> {
        let (round, pieces) = {
            let pending = &mut *lock(&self.pending);
            if pending.transaction.is_some() {
                let message = "a transaction was interrupted, so its writes are incomplete";
                return Err(Error::new(ErrorKind::Usage, message));
            }
            pending.take(closes)
        };
        // The pieces go to the workers in turn.
        let workers = self.workers.len();
        let mut dealt: Vec<Vec<Piece>> = (0..workers).map(|_| Vec::new()).collect();
        for (number, piece) in pieces.into_iter().enumerate() {
            dealt[number % workers].push(piece);
        }
        let round = Arc::new(round);
        self.workers.send(dealt.into_iter().map(|pieces| (round.clone(), pieces)))?;

        let mut replies = self.replies.next()?;
        // From the last, because each sink's share is popped from the end of every reply.
        for sink in self.sinks.iter().rev() {
            sink.deliver(replies.iter_mut().filter_map(|reply| reply.shares.pop()).collect());
        }
        self.commits += 1;
        Ok(Commit {
            number: self.commits - 1,
            state_bytes: replies.iter().map(|reply| reply.state_bytes).sum(),
            problems: net_problems(replies.into_iter().flat_map(|reply| reply.problems).collect()),
        })
    }
}
