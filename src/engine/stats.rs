//! Counts and timings.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use crate::render::OperatorSizes;

/// What an engine has done since it started.
///
/// ```
/// # let mut engine = millpond::Engine::builder().workers(1).build()?;
/// # engine.execute("CREATE TABLE stock (item VARCHAR PRIMARY KEY, count INT); INSERT INTO stock VALUES ('tea', 5);")?;
/// engine.commit()?;
/// let stats = engine.stats();
/// assert_eq!(stats.records, 1);
/// assert_eq!((stats.operators[0].view.as_str(), stats.operators[0].state_rows), ("stock", 1));
/// # Ok::<(), millpond::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// Records that were read or written, less the unreadable.
    pub records: u64,
    /// Commits that were published.
    pub commits: u64,
    /// Times that a record was left out of a window or an interval that had closed.
    pub late: u64,
    /// Unreadable records and failed expressions.
    pub rejected: u64,
    /// Bytes of the inputs that a replay has still to read, where it knows.
    pub unread_bytes: u64,
    /// How far the sources are behind a PostgreSQL database, if one is followed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub postgres: Option<Lag>,
    /// Records that have been sent to the workers, and not yet published.
    pub pending_records: u64,
    /// The time since the start.
    pub seconds: f64,
    /// The time from the sequencing of a commit's last step until it was published.
    pub commit_latency_ms: Latency,
    /// The limit on this process's memory.
    pub memory_limit: u64,
    /// Bytes of state that this process has in memory: that of operators, readers' tables and outputs.
    pub memory_bytes: u64,
    /// Bytes of that state that it has spilled to disk.
    pub disk_bytes: u64,
    /// How often it has read some of that back.
    pub disk_reads: u64,
    /// How many bytes that was.
    pub disk_read_bytes: u64,
    /// The views that have failed, and have not been dropped or replaced since.
    pub failed_views: Vec<String>,
    /// Every operator that holds state.
    pub operators: Vec<OperatorStats>,
    /// Those that hold none, such as filters and projections.
    pub stateless_operators: Vec<OperatorStats>,
}

/// How far sources are behind the database that they follow. The end of its log is looked up once a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Lag {
    /// Bytes of its log that have not been taken in.
    pub bytes: u64,
    /// For how long they have been behind, or without a connection.
    pub seconds: f64,
    /// False while a lost connection is being tried again.
    pub is_connected: bool,
}

/// Percentiles, in milliseconds, to within 2%.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Latency {
    /// The median.
    pub p50: f64,
    /// The 99th percentile.
    pub p99: f64,
    /// The longest.
    pub max: f64,
}

/// The state and the work of one operator, over all workers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct OperatorStats {
    /// The view or source that it belongs to.
    pub view: String,
    /// What it does.
    pub operator: String,
    /// For an aggregate, `invertible`, `append-only` or `multiset`.
    pub strategy: Option<String>,
    /// How many rows it holds.
    pub state_rows: u64,
    /// How many bytes they take, in memory and on disk.
    pub state_bytes: u64,
    /// How many of those are in memory.
    pub memory_bytes: u64,
    /// How many have spilled to disk.
    pub disk_bytes: u64,
    /// How often it has read some of them back.
    pub disk_reads: u64,
    /// How many bytes that was.
    pub disk_read_bytes: u64,
    /// The most bytes that it has held.
    pub peak_bytes: u64,
    /// How many changes of rows it has taken. Those that were folded before an aggregate's exchange count as one.
    pub rows_in: u64,
    /// How many it has given.
    pub rows_out: u64,
    /// The time that it has taken, with the packing and the routing of its input, in microseconds.
    pub micros: u64,
    #[serde(skip)]
    pub(super) is_stateful: bool,
    /// The keys of the groups that hold the most rows, with those rows' number.
    #[serde(skip)]
    pub(super) largest_groups: Vec<(String, usize)>,
}

impl OperatorStats {
    pub(super) fn new(sizes: &OperatorSizes) -> Self {
        Self {
            view: sizes.view_name.clone(),
            operator: sizes.operator.clone(),
            strategy: sizes.strategy.map(|strategy| strategy.to_string()),
            state_rows: sizes.rows as u64,
            state_bytes: sizes.bytes as u64,
            memory_bytes: (sizes.bytes as u64).saturating_sub(sizes.traffic.disk_bytes),
            disk_bytes: sizes.traffic.disk_bytes,
            disk_reads: sizes.traffic.reads,
            disk_read_bytes: sizes.traffic.read_bytes,
            peak_bytes: sizes.peak_bytes as u64,
            rows_in: sizes.work.rows_in,
            rows_out: sizes.work.rows_out,
            micros: sizes.work.time.as_micros() as u64,
            is_stateful: sizes.is_stateful,
            largest_groups: sizes.largest_groups.clone(),
        }
    }
}

/// A histogram of microseconds, whose size does not grow with the number of commits.
#[derive(Default)]
pub(crate) struct Latencies {
    counts: BTreeMap<u64, u64>,
    max: Duration,
}

impl Latencies {
    const SIGNIFICANT_BITS: u32 = 7;

    pub(crate) fn add(&mut self, latency: Duration, commits: u64) {
        if commits > 0 {
            let micros = latency.as_micros() as u64;
            let dropped = (u64::BITS - micros.leading_zeros()).saturating_sub(Self::SIGNIFICANT_BITS);
            *self.counts.entry(micros >> dropped << dropped).or_default() += commits;
            self.max = self.max.max(latency);
        }
    }

    pub(crate) fn summary(&self) -> Latency {
        Latency { p50: self.percentile(50), p99: self.percentile(99), max: self.max.as_micros() as f64 / 1e3 }
    }

    fn percentile(&self, percent: u64) -> f64 {
        let rank = (self.counts.values().sum::<u64>() * percent).div_ceil(100);
        let mut seen = 0;
        for (&micros, count) in &self.counts {
            seen += count;
            if seen >= rank {
                return micros as f64 / 1e3;
            }
        }
        0.0
    }
}
