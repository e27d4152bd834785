//! Prometheus metrics, over as much HTTP as a scraper needs.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::accept::Acceptor;
use super::clients::Clients;
use crate::{Engine, Lag, OperatorStats, Result, Stats};

const MAX_SCRAPERS: usize = 16;
const MAX_REQUEST_BYTES: u64 = 8 << 10;
const SOCKET_TIMEOUT: Duration = Duration::from_secs(5);
const WORKERS_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) fn serve(listener: TcpListener, engine: Engine, clients: Arc<Clients>) -> Result<Acceptor> {
    let last_operators = Arc::new(Mutex::default());
    Acceptor::start(listener, MAX_SCRAPERS, move |socket| {
        let engine = engine.session();
        let clients = clients.clone();
        let last_operators = last_operators.clone();
        move || _ = answer(&socket, || report(&stats_of(&engine, &last_operators), &clients))
    })
}

/// Lag matters most while the workers are busy, so their own figures are then those of an earlier scrape.
fn stats_of(engine: &Engine, last_operators: &Mutex<Vec<OperatorStats>>) -> Stats {
    let last = || last_operators.lock().unwrap_or_else(PoisonError::into_inner);
    let earlier = last().clone();
    let stats = engine.stats_within(WORKERS_TIMEOUT, earlier);
    last().clone_from(&stats.operators);
    stats
}

fn answer(mut socket: &TcpStream, report: impl FnOnce() -> String) -> io::Result<()> {
    socket.set_read_timeout(Some(SOCKET_TIMEOUT))?;
    socket.set_write_timeout(Some(SOCKET_TIMEOUT))?;
    let (status, body) = if asks_for_metrics(socket)? {
        ("200 OK", report())
    } else {
        ("404 Not Found", "Only GET /metrics is served here.\n".to_owned())
    };
    let headers = format!("Content-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: {}", body.len());
    socket.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\nConnection: close\r\n\r\n{body}").as_bytes())
}

/// Reads the head of a request, up to its empty line.
fn asks_for_metrics(socket: &TcpStream) -> io::Result<bool> {
    let mut head = Vec::new();
    for line in BufReader::new(socket.take(MAX_REQUEST_BYTES)).lines() {
        let line = line?;
        if line.is_empty() {
            break;
        }
        head.push(line);
    }
    let Some(request_line) = head.first() else { return Ok(false) };
    let mut words = request_line.split([' ', '?']);
    Ok(words.next() == Some("GET") && words.next() == Some("/metrics"))
}

fn report(stats: &Stats, clients: &Clients) -> String {
    let latency = &stats.commit_latency_ms;
    let quantiles = [("0.5", latency.p50), ("0.99", latency.p99), ("1", latency.max)];
    let problems = [("rejected", stats.rejected), ("late", stats.late)];
    let by_view = |measure: fn(&OperatorStats) -> u64| {
        let mut totals: BTreeMap<&str, u64> = BTreeMap::new();
        for operator in &stats.operators {
            *totals.entry(&operator.view).or_default() += measure(operator);
        }
        totals
    };
    [
        single("records_total", "Records that have been read or written.", stats.records),
        single("commits_total", "Commits.", stats.commits),
        labelled("problems_total", "Records that were not fully used.", "kind", problems),
        labelled(
            "commit_latency_seconds",
            "Time from a commit's input to its output.",
            "quantile",
            quantiles.map(|(quantile, millis)| (quantile, millis / 1e3)),
        ),
        single("lag_records", "Records that have been read, and are not committed yet.", stats.pending_records),
        single("lag_bytes", "Bytes of followed files that have not been read yet.", stats.unread_bytes),
        labelled("state_rows", "Rows that a view's operators hold.", "view", by_view(|operator| operator.state_rows)),
        labelled(
            "state_bytes",
            "Bytes that a view's operators hold.",
            "view",
            by_view(|operator| operator.state_bytes),
        ),
        labelled(
            "state_disk_bytes",
            "Those of them that have spilled to disk.",
            "view",
            by_view(|operator| operator.disk_bytes),
        ),
        single("memory_limit_bytes", "The limit on the process's memory.", stats.memory_limit),
        single("memory_bytes", "Bytes of all state that are in memory.", stats.memory_bytes),
        single("disk_bytes", "Bytes of all state that have spilled to disk.", stats.disk_bytes),
        single("disk_reads_total", "Reads of state that had spilled.", stats.disk_reads),
        single("disk_read_bytes_total", "Bytes that those took.", stats.disk_read_bytes),
        labelled(
            "view_failed",
            "Views that have failed.",
            "view",
            stats.failed_views.iter().map(|view| (view.as_str(), 1)),
        ),
        single("failed_views", "How many views have failed.", stats.failed_views.len()),
        single("connections", "Connected clients.", clients.len()),
        single("client_bytes", "Bytes of the shared allowance that clients hold.", clients.memory.borrowed()),
        stats.postgres.as_ref().map(of_postgres).unwrap_or_default(),
    ]
    .concat()
}

fn of_postgres(lag: &Lag) -> String {
    [
        single("postgres_lag_bytes", "Bytes of the followed database's log that have not been taken in.", lag.bytes),
        single("postgres_lag_seconds", "For how long the sources have been behind it.", lag.seconds),
        single("postgres_connected", "Whether it can be reached.", u8::from(lag.is_connected)),
    ]
    .concat()
}

fn heading(name: &str, help: &str) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    format!("# HELP millpond_{name} {help}\n# TYPE millpond_{name} {kind}\n")
}

fn single(name: &str, help: &str, value: impl Display) -> String {
    format!("{}millpond_{name} {value}\n", heading(name, help))
}

fn labelled<'a>(
    name: &str,
    help: &str,
    label: &str,
    samples: impl IntoIterator<Item = (&'a str, impl Display)>,
) -> String {
    let mut text = heading(name, help);
    for (label_value, sample) in samples {
        let escaped = label_value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        text += &format!("millpond_{name}{{{label}=\"{escaped}\"}} {sample}\n");
    }
    text
}
