//! A replay that goes on behind a live engine.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use super::event::Report;
use super::output::Outputs;
use super::run::Run;
use crate::connect::database_sink;
use crate::engine::{Outlet, lock};
use crate::runtime::{Wakeup, catch_panic};
use crate::{Engine, Error, ErrorKind, Result, Sink};

/// The inputs and outputs of an engine that [`Replay::start`](crate::Replay::start) gave. Dropping it finishes them.
///
/// ```
/// let (mut engine, running) = millpond::Replay::new("CREATE TABLE shops (id INT PRIMARY KEY, town VARCHAR);")
///     .input_reader("shops", "shops.csv", "id,town\n1,Leeds\n".as_bytes())
///     .start()?;
/// engine.insert("shops", &(2, "York"))?;
/// assert_eq!(engine.query("SELECT * FROM shops", ())?.len(), 2);
/// assert_eq!(running.finish()?.stats.records, 2);
/// # Ok::<(), millpond::Error>(())
/// ```
pub struct Running {
    outlet: Outlet,
    outputs: Arc<Mutex<Outputs>>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<Result<Report>>>,
    has_ended: Arc<AtomicBool>,
    pub(crate) at_end: Wakeup,
}

impl Running {
    pub(super) fn start(mut run: Run) -> Result<(Engine, Self)> {
        let is_loading = run.is_loading;
        if !is_loading && let Err(error) = catch_up(&mut run) {
            // It can only give the same error back.
            _ = run.finish(Err(error.clone()));
            return Err(error);
        }
        let engine = run.engine();
        let stop = Arc::new(AtomicBool::new(false));
        run.stop_when(stop.clone());
        let mut running = Self {
            outlet: run.outlet(),
            outputs: run.outputs.clone(),
            stop: stop.clone(),
            thread: None,
            has_ended: Arc::default(),
            at_end: Wakeup::default(),
        };

        let play = move || {
            let caught_up = if is_loading { catch_up(&mut run) } else { Ok(()) };
            let outcome = caught_up.and_then(|()| keep_running(&mut run, &stop));
            run.finish(outcome)
        };
        let has_ended = running.has_ended.clone();
        let at_end = running.at_end.clone();
        let thread = thread::Builder::new().name("replay".to_owned()).spawn(move || {
            let report = catch_panic("the replay", play);
            has_ended.store(true, Ordering::SeqCst);
            at_end.wake();
            report
        });
        running.thread = Some(thread.map_err(|cause| Error::io("start a thread", cause))?);
        Ok((engine, running))
    }

    /// Adds a sink, as [`Replay::sink`](crate::Replay::sink) does at the start. It is given a table's rows before this
    /// returns, and a stream's events from now on.
    ///
    /// With a state directory, a stream can only be given its sink at the start, so that a crash loses no event.
    pub fn add_sink(&self, name: &str, sink: impl Sink + 'static) -> Result<()> {
        self.add(name, Box::new(sink))
    }

    /// The same for [`Replay::database`](crate::Replay::database).
    pub fn add_database(&self, name: &str, url: &str) -> Result<()> {
        self.add(name, database_sink(url)?)
    }

    /// Waits until the outputs have been given every commit that has returned.
    pub fn wait_for_outputs(&self) -> Result<()> {
        lock(&self.outputs)?.wait()
    }

    /// Whether it has failed. [`finish`](Self::finish) then says why.
    pub fn is_finished(&self) -> bool {
        self.has_ended.load(Ordering::SeqCst)
    }

    /// Stops following, commits, and finishes the outputs. They get none of the engine's later commits.
    pub fn finish(mut self) -> Result<Report> {
        self.join()
    }

    fn add(&self, name: &str, sink: Box<dyn Sink>) -> Result<()> {
        self.outlet.add_sink(name, |standpoint| lock(&self.outputs)?.add_sink(sink, standpoint))
    }

    fn join(&mut self) -> Result<Report> {
        self.stop.store(true, Ordering::Relaxed);
        let report = self.thread.take().and_then(|thread| {
            thread.thread().unpark();
            thread.join().ok()
        });
        report.unwrap_or_else(|| Err(Error::new(ErrorKind::Worker, "the replay has ended")))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.join();
    }
}

impl fmt::Debug for Running {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Running").field("is_finished", &self.is_finished()).finish_non_exhaustive()
    }
}

fn catch_up(run: &mut Run) -> Result<()> {
    run.play()?;
    run.commit()?;
    run.start_clock()
}

/// Follows the inputs, and then stays for the outputs, which sessions' commits still reach.
fn keep_running(run: &mut Run, is_stopped: &AtomicBool) -> Result<()> {
    run.follow()?;
    run.commit()?;
    run.wait_for(is_stopped)
}
