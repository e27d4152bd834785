//! What a study finds.

use serde::Serialize;

use crate::Latency;

/// One view in both strategies, which gave the same answer at every commit.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Its name. That of a `SELECT` is `query_1`, `query_2` and so on.
    pub view: String,
    /// How many workers ran it.
    pub workers: usize,
    /// How many steps a commit had.
    pub commit_size: u64,
    /// How many records the sources had that it reads.
    pub records: u64,
    /// Its aggregates.
    pub aggregates: Vec<Aggregate>,
    /// The tables among those sources, which are all that can take a record back.
    pub source_tables: Vec<String>,
    /// With each aggregate in its cheapest strategy.
    pub cheapest: Measurement,
    /// With each keeping all its live values.
    pub multiset: Measurement,
}

/// An aggregate's call, or a top-N.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Aggregate {
    /// As `EXPLAIN` shows it.
    pub call: String,
    /// The cheapest that is correct: `invertible`, `append-only` or `multiset`.
    pub strategy: String,
    /// The nearest source or operator that takes back rows of its input, such as `table orders`.
    pub retracted_by: Option<String>,
}

/// The cost of a view in one strategy. Times include reading its sources, and the views that it reads.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Measurement {
    /// The median of the turns, with commits following each other as fast as they can.
    pub records_per_second: f64,
    /// From a commit's first record until it is published, with no other commit under way. Only the commits of inputs
    /// are timed, so it is `None` if all records are the script's own.
    pub commit_latency_ms: Option<Latency>,
    /// The most of `state`.
    pub peak_state_bytes: u64,
    /// What the view's own operators held, at up to about 200 of its commits.
    pub state: Vec<StateSample>,
}

/// A view's state after a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StateSample {
    /// How many records had been read.
    pub records: u64,
    /// In memory and on disk.
    pub bytes: u64,
}
