//! The program's handle on a running dataflow.

use std::sync::{Arc, Mutex};

use super::graph::Graph;
use super::lock;
use super::output::Sink;
use super::pending::{Pending, Piece};
use super::program::{Reply, TypedProgram};
use crate::error::{Error, Result};
use crate::runtime::{self, Problem, Replies, Round, Workers, catch_panic, net_problems};
use crate::spill::{Memory, MemoryOptions, RealDisk};

/// A running dataflow. Dropping it stops its workers.
pub struct Dataflow {
    workers: Workers<(Arc<Round>, Vec<Piece>)>,
    replies: Replies<Reply>,
    pending: Arc<Mutex<Pending>>,
    sinks: Vec<Arc<dyn Sink>>,
    commits: u64,
    /// Why the views could not take a commit. They may then have a part of it.
    failure: Option<Error>,
}

/// What a commit did, beyond changing the views.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Commit {
    /// Counted from 0.
    pub number: u64,
    /// Late events, removals of rows that were not there, and recursions that did not settle.
    pub problems: Vec<Problem>,
    /// About how much the operators hold afterwards. What a key or a value owns is counted by its serialized size.
    pub state_bytes: usize,
}

/// An open transaction of a [`Dataflow`].
pub struct Transaction {
    pending: Arc<Mutex<Pending>>,
}

impl Transaction {
    /// Makes the writes of `write` part of the transaction. Only a thread other than the transaction's own needs it.
    pub fn include<T>(&self, write: impl FnOnce() -> T) -> T {
        lock(&self.pending).join_transaction();
        let result = write();
        lock(&self.pending).leave_transaction();
        result
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        lock(&self.pending).discard_transaction();
    }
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
        Ok((Self { workers, replies, pending: graph.pending, sinks: own_sinks, commits: 0, failure: None }, handles))
    }

    /// Makes all that `work` writes one step, and commits if it gives `Ok`. After an `Err` or a panic, none of it is kept.
    ///
    /// What other threads write meanwhile is not part of it, unless they [say so](Transaction::include).
    ///
    /// ```
    /// use millpond::typed::Dataflow;
    /// use millpond::{Error, ErrorKind};
    ///
    /// let (mut flow, (accounts, view)) = Dataflow::build(1, |graph| {
    ///     let (input, accounts) = graph.table::<char, i64>();
    ///     (input, accounts.view())
    /// })?;
    /// accounts.upsert('a', 50);
    /// let transfer = flow.transaction(|_| {
    ///     accounts.upsert('a', 30);
    ///     let other = view.get(&'b').ok_or(Error::new(ErrorKind::Data, "there is no account b"))?;
    ///     accounts.upsert('b', other + 20);
    ///     Ok::<_, Error>(())
    /// });
    /// assert!(transfer.is_err());
    /// flow.commit()?;
    /// assert_eq!(view.rows(), [('a', 50)]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn transaction<T, E: From<Error>>(
        &mut self,
        work: impl FnOnce(&Transaction) -> Result<T, E>,
    ) -> Result<(T, Commit), E> {
        let transaction = Transaction { pending: self.pending.clone() };
        lock(&self.pending).join_transaction();
        let value = work(&transaction)?;
        lock(&self.pending).keep_transaction();
        Ok((value, self.commit()?))
    }

    /// Applies the writes since the last commit, and returns once every view shows them.
    ///
    /// If a closure panics, this and every later call is an error of the kind [`Worker`](crate::ErrorKind::Worker). If a
    /// count of rows overflows, they are of the kind [`Limit`](crate::ErrorKind::Limit).
    pub fn commit(&mut self) -> Result<Commit> {
        self.settle(false)
    }

    /// Commits and ends the input, which closes every window and interval. The views stay readable.
    pub fn finish(mut self) -> Result<Commit> {
        self.settle(true)
    }

    fn settle(&mut self, closes: bool) -> Result<Commit> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let (round, pieces) = lock(&self.pending).take(closes);
        // The pieces go to the workers in turn.
        let workers = self.workers.len();
        let mut dealt: Vec<Vec<Piece>> = (0..workers).map(|_| Vec::new()).collect();
        for (number, piece) in pieces.into_iter().enumerate() {
            dealt[number % workers].push(piece);
        }
        let round = Arc::new(round);
        self.workers.send(dealt.into_iter().map(|pieces| (round.clone(), pieces)))?;

        let mut replies = self.replies.next()?;
        let deliver = || {
            // From the last, because each sink's share is popped from the end of every reply.
            for sink in self.sinks.iter().rev() {
                sink.deliver(replies.iter_mut().filter_map(|reply| reply.shares.pop()).collect());
            }
            Ok(())
        };
        catch_panic("a sink", deliver).inspect_err(|error| self.failure = Some(error.clone()))?;
        self.commits += 1;
        Ok(Commit {
            number: self.commits - 1,
            state_bytes: replies.iter().map(|reply| reply.state_bytes).sum(),
            problems: net_problems(replies.into_iter().flat_map(|reply| reply.problems).collect()),
        })
    }
}
